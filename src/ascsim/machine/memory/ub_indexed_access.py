"""Out-of-line indexed UB accesses: gathers, scatters and strided blocks.

The value is passed in the staging register, and the element offsets in `shadow.offsets`.
"""

import contextlib
from collections.abc import Iterator

from ascsim import ir
from ascsim.machine.memory import ub_masked_access
from ascsim.sanitizer.bounds import buffer_table
from ascsim.sanitizer.definedness import ub_shadow
from ascsim.sanitizer.messages import ub_bounds
from ascsim.sanitizer.pipe_races import timestamps, ub_fast_path
from ascsim.state import byte_mask
from ascsim.state.block_addresses import get_block_index
from ascsim.state.emit_context import emit_fatal_upcall, get_core_state, is_checking_enabled
from ascsim.state.fault_deduplication import report_once
from ascsim.state.layout.registers import BLOCK, VL
from ascsim.state.layout.unified_buffer import UB_BYTES
from ascsim.target.access_classes import AccessClass

_PARAMETERS = ir.u64, byte_mask.BYTE_MASK_TYPE, ir.u32, ir.u32
_STRIDED_PARAMETERS = ir.u64, ir.i64, byte_mask.BYTE_MASK_TYPE, ir.u32, ir.u32
_MAX_STRIDE = 1 << 27
_BLOCKS_IN_REGISTER = VL // BLOCK
_UNROLL_FACTOR = 4
# The number of consecutive blocks that can be scanned, or opened, at the cost of processing one lane.
_SCANNED_PER_LANE, _OPENED_PER_LANE = 16, 3


def _set_strided_offsets(pointer: ir.Value, stride: ir.Value) -> None:
    with ir.if_unlikely(pointer % BLOCK != 0):
        emit_fatal_upcall(ub_bounds.raise_misaligned, pointer, BLOCK)
    clamped = ir.maximum(ir.minimum(stride, _MAX_STRIDE), -_MAX_STRIDE)
    get_core_state().shadow.offsets[0] = ir.const(ir.i32, range(_BLOCKS_IN_REGISTER)) * clamped.cast(ir.i32)


@ir.out_of_line(*_STRIDED_PARAMETERS)
def read_blocks(
    pointer: ir.Value, stride: ir.Value, active_bytes: ir.Value, descriptor: ir.Value, register_id: ir.Value
) -> None:
    with ir.if_else(stride == BLOCK) as otherwise:
        ub_masked_access.read(pointer, active_bytes, BLOCK, descriptor, register_id)
        otherwise()
        _set_strided_offsets(pointer, stride)
        gather(pointer, active_bytes, descriptor, register_id, element_bytes=BLOCK, lanes=_BLOCKS_IN_REGISTER)


@ir.out_of_line(*_STRIDED_PARAMETERS)
def write_blocks(
    pointer: ir.Value, stride: ir.Value, active_bytes: ir.Value, descriptor: ir.Value, register_id: ir.Value
) -> None:
    with ir.if_else(stride == BLOCK) as otherwise:
        ub_masked_access.write(pointer, active_bytes, BLOCK, descriptor, register_id)
        otherwise()
        _set_strided_offsets(pointer, stride)
        scatter(pointer, active_bytes, descriptor, register_id, element_bytes=BLOCK, lanes=_BLOCKS_IN_REGISTER)


class _ActiveElements:
    """The elements that have an active byte. The constructor aborts the core if one is misaligned or outside UB.

    Checks are vectorized over all addresses where possible, which keeps the per-element loops short.
    """

    def __init__(self, pointer: ir.Value, active_bytes: ir.Value, size: int, lanes: int, is_write: bool) -> None:
        shadow = get_core_state().shadow
        self._pointer, self._size, self._word_count = pointer, size, -(-lanes // 64)
        self._max_scan_blocks = _SCANNED_PER_LANE * lanes
        masks = active_bytes.bitcast(ir.u32)
        self.active = (masks != 0 if size == BLOCK else byte_mask.to_lanes(active_bytes, VL // size))[:lanes]
        self.addresses: ir.Value = shadow.offsets.vector(0, lanes) + pointer.cast(ir.i32)
        shadow.offsets[0], shadow.masks[0] = self.addresses, masks
        self._store_active_lanes(self.active)
        is_invalid = self.active & ((self.addresses & ~(UB_BYTES - size)) != 0)
        with ir.if_unlikely(is_invalid.any()):
            lane = self.find_first_lane(is_invalid)
            _abort_invalid_element(self.get_pointer(lane), size, int(is_write), lane)
        low = ir.reduce("smin", ir.select(self.active, self.addresses, UB_BYTES))
        high = ir.reduce("smax", ir.select(self.active, self.addresses, 0))
        begin, end = buffer_table.get_buffer_bounds(pointer)
        self.block_range = get_block_index(low), get_block_index(high)  # inclusive
        self.are_inside = (low <= high) & (low.cast(ir.i64) >= begin) & (high.cast(ir.i64) < end)

    def _store_active_lanes(self, lanes: ir.Value) -> None:
        lane_bits = lanes.bitcast(ir.unsigned(lanes.type.lanes))
        ir.store(get_core_state().shadow.active_lanes.address(), lane_bits.cast(ir.unsigned(64 * self._word_count)))

    def __iter__(self) -> Iterator[tuple[ir.Value, ir.Value, ir.Value]]:
        """Emit a loop that yields each active element's lane, address, and byte mask within its block."""
        shadow = get_core_state().shadow
        for word in ir.for_range(self._word_count):
            for bit in ir.for_each_set_bit(shadow.active_lanes[word]):
                lane = word * 64 + bit
                address = shadow.offsets[lane].as_unsigned()
                mask = shadow.masks[lane] if self._size == BLOCK else ((1 << self._size) - 1) << (address % BLOCK)
                yield lane, address.cast(ir.u64), mask

    def restrict_lane(self, lane: ir.Value, mask: ir.Value) -> None:
        """Restrict `lane` to the bytes in `mask` for later loops. An element smaller than a block is removed."""
        if self._size == BLOCK:
            get_core_state().shadow.masks[lane] = mask
        else:
            get_core_state().shadow.active_lanes[lane // 64] &= ~(1 << (lane % 64))

    @staticmethod
    def find_first_lane(lanes: ir.Value) -> ir.Value:
        return ir.count_trailing_zeros(lanes.bitcast(ir.unsigned(lanes.type.lanes))).cast(ir.u64)

    def get_pointer(self, lane: ir.Value) -> ir.Value:
        address: ir.Value = get_core_state().shadow.offsets[lane]
        return self._pointer + (address - self._pointer.cast(ir.i32)).cast(ir.u64)

    def may_conflict(self, descriptor: ir.Value) -> ir.Value:
        low, high = self.block_range
        result = ir.LocalVariable(low <= high)
        with ir.if_then(result.value & (high - low < self._max_scan_blocks)):
            result.value = ub_fast_path.may_conflict(descriptor, low, high + 1)
        return result.value

    def check_races(self, descriptor: ir.Value, loads: ir.Value | int = 0) -> None:
        ub_fast_path.check_races_in_pieces(
            descriptor, self, self._size, self.block_range, self._max_scan_blocks, ir.coerce(ir.u64, loads)
        )

    def iterate_all_lanes(self) -> Iterator[tuple[ir.Value, ir.Value]]:
        """Emit an unrolled loop that yields the index and address of every lane, including inactive ones."""
        for first in ir.for_range(self.active.type.lanes, step=_UNROLL_FACTOR):
            for lane in (first + offset for offset in range(_UNROLL_FACTOR)):
                yield lane, get_core_state().shadow.offsets[lane].as_unsigned().cast(ir.u64)

    def fill_inactive_lanes(self) -> None:
        """Give each inactive lane the address of the first active lane."""
        offsets = get_core_state().shadow.offsets
        with ir.if_then(~self.active.all()):
            offsets[0] = ir.select(self.active, self.addresses, offsets[self.find_first_lane(self.active)])

    def open_blocks(self, access_class: AccessClass, time: ir.Value) -> ir.Value:
        """Prepare per-byte timestamps for the blocks of all lanes, and return whether all elements are defined."""
        (low, high), words = self.block_range, get_core_state().shadow.undefined
        is_narrow = high - low < _OPENED_PER_LANE * self.active.type.lanes
        undefined = ir.LocalVariable((~is_narrow).cast(ir.u32))
        with ir.if_then(is_narrow):
            timestamps.split_block_range(access_class, time, low, high + 1)
            undefined.value = ub_shadow.has_undefined_bytes(low.cast(ir.i64), high.cast(ir.i64) + 1).cast(ir.u32)
        with ir.if_then(undefined.value != 0):
            undefined.value = 0
            for _, address in self.iterate_all_lanes():
                timestamps.split_block(access_class, time, address // BLOCK)
                undefined.value |= words[address // BLOCK] >> (address % BLOCK).cast(ir.u32)
        return (undefined.value & ((1 << self._size) - 1)) == 0

    def find_lanes_outside_buffer(self) -> ir.Value:
        begin, end = (bound.cast(ir.i32) for bound in buffer_table.get_buffer_bounds(self._pointer))
        return self.active & ((self.addresses < begin) | (self.addresses >= end))


@ir.out_of_line(ir.u64, ir.u64, ir.boolean, ir.u64, attributes="cold noreturn")
def _abort_invalid_element(pointer: ir.Value, element_bytes: ir.Value, is_write: ir.Value, lane: ir.Value) -> None:
    with ir.if_then((pointer & (element_bytes - 1)) != 0):
        emit_fatal_upcall(ub_bounds.raise_misaligned, pointer, element_bytes, lane)
    emit_fatal_upcall(ub_bounds.raise_out_of_bounds, pointer, element_bytes, is_write, lane)


def _copy_element(destination: ir.Value, source: ir.Value, size: int) -> None:
    ir.store(destination, ir.load(ir.unsigned(8 * size), source))


def _copy_masked_element(destination: ir.Value, source: ir.Value, mask: ir.Value, element_bytes: int) -> None:
    if element_bytes < BLOCK:
        _copy_element(destination, source, element_bytes)
        return
    data = ir.load(ir.u8[BLOCK], source)
    with ir.if_else(mask == -1, likely=True) as otherwise:
        ir.store(destination, data)
        otherwise()
        ir.store(destination, ir.select(mask.bitcast(ir.boolean), data, ir.load(data.type, destination)))


@ir.out_of_line(*_PARAMETERS)
def gather(
    pointer: ir.Value,
    active_bytes: ir.Value,
    descriptor: ir.Value,
    register_id: ir.Value,
    *,
    element_bytes: int,
    lanes: int,
) -> None:
    shadow, ub_base, elements = (
        get_core_state().shadow,
        get_core_state().ub.host,
        _ActiveElements(pointer, active_bytes, element_bytes, lanes, False),
    )
    staged, (begin, end) = shadow.staging_register, buffer_table.get_buffer_bounds(pointer)
    ir.store(staged.data.address(), ir.const(ub_masked_access.REGISTER_BYTES_TYPE, 0))
    if is_checking_enabled():
        staged.undefined[0], time = byte_mask.make_empty_mask(), ub_masked_access.begin_load(register_id)
    if element_bytes < BLOCK:
        with ir.if_then(elements.are_inside):
            elements.fill_inactive_lanes()
            with (
                ir.if_then(elements.open_blocks(AccessClass.VEC_LOAD, time))
                if is_checking_enabled()
                else contextlib.nullcontext()
            ):
                for lane, address in elements.iterate_all_lanes():
                    _copy_element(staged.data.address(lane * element_bytes), ub_base + address, element_bytes)
                    if is_checking_enabled():
                        timestamps.record_element(AccessClass.VEC_LOAD, time, address, element_bytes)
                with ir.if_then(~elements.active.all()):
                    staged.data[0] = staged.data.vector() & byte_mask.to_bytes(active_bytes)
                if is_checking_enabled():
                    elements.check_races(descriptor)
                ir.ret()
    for lane, address, mask in elements:
        _copy_masked_element(staged.data.address(lane * element_bytes), ub_base + address, mask, element_bytes)
        if is_checking_enabled():
            is_outside, unwritten = address - begin >= end - begin, shadow.undefined[address // BLOCK] & mask
            with ir.if_else(~is_outside & (unwritten == 0), likely=True) as otherwise:
                timestamps.record_piece(AccessClass.VEC_LOAD, time, address, mask, element_bytes)
                otherwise()
                # Undefined bytes are excluded from race checks because using them is reported separately.
                undefined = ir.select(is_outside, mask, unwritten)
                staged.origin = ub_shadow.get_read_origin(elements.get_pointer(lane))
                staged.undefined[lane * element_bytes // 64] |= (undefined.cast(ir.u64) >> (address % BLOCK)) << (
                    lane * element_bytes % 64
                )
                elements.restrict_lane(lane, mask & ~undefined)
                if element_bytes == BLOCK:
                    timestamps.record_piece(AccessClass.VEC_LOAD, time, address, mask & ~undefined, element_bytes)
    if is_checking_enabled():
        elements.check_races(descriptor)


@ir.out_of_line(*_PARAMETERS)
def scatter(
    pointer: ir.Value,
    active_bytes: ir.Value,
    descriptor: ir.Value,
    register_id: ir.Value,
    *,
    element_bytes: int,
    lanes: int,
) -> None:
    shadow, ub_base, elements = (
        get_core_state().shadow,
        get_core_state().ub.host,
        _ActiveElements(pointer, active_bytes, element_bytes, lanes, True),
    )
    staged = shadow.staging_register
    with ir.if_unlikely(elements.block_range[1] * BLOCK >= get_core_state().buffers.end[0].cast(ir.i32)):
        buffer_table.record_slow_access(pointer, (elements.block_range[1] + 1) * BLOCK, ir.const(ir.boolean, 1))
    if is_checking_enabled():
        time = ub_masked_access.begin_store(register_id)
        with ir.if_unlikely(~elements.are_inside & elements.active.any()):
            lane = elements.find_first_lane(elements.find_lanes_outside_buffer())
            report_once(ub_bounds.report_overrun, elements.get_pointer(lane), element_bytes, lane, per_access=True)
        may_conflict, is_defined = elements.may_conflict(descriptor), ir.LocalVariable(False, ir.boolean)
        narrowed_descriptor = ir.LocalVariable(descriptor)
        if element_bytes < BLOCK:
            with ir.if_then(elements.active.all() | (may_conflict & elements.active.any())):
                elements.fill_inactive_lanes()
                is_defined.value = elements.open_blocks(AccessClass.VEC_STORE, time)
                with ir.if_then(may_conflict):  # consecutive scatters usually share blocks but not bytes
                    addresses = (address for _, address in elements.iterate_all_lanes())
                    narrowed_descriptor.value = ub_fast_path.exclude_own_class(
                        descriptor, AccessClass.VEC_STORE, addresses, element_bytes
                    )
        with ir.if_then(may_conflict):
            elements.check_races(narrowed_descriptor.value, staged.loads)
        if element_bytes < BLOCK:
            with ir.if_then(
                is_defined.value & elements.active.all() & ~(staged.undefined.vector() & active_bytes).any()
            ):
                for lane, address in elements.iterate_all_lanes():
                    _copy_element(ub_base + address, staged.data.address(lane * element_bytes), element_bytes)
                    with ir.if_unlikely(timestamps.record_element(AccessClass.VEC_STORE, time, address, element_bytes)):
                        _report_duplicate_index(elements.get_pointer(lane), lane, element_bytes)
                ir.ret()
    for lane, address, mask in elements:
        _copy_masked_element(ub_base + address, staged.data.address(lane * element_bytes), mask, element_bytes)
        if is_checking_enabled():
            with ir.if_then(shadow.undefined[address // BLOCK] != 0):
                shadow.undefined[address // BLOCK] &= ~mask
            is_duplicate = timestamps.record_piece(AccessClass.VEC_STORE, time, address, mask, element_bytes)
            with ir.if_unlikely(is_duplicate):
                _report_duplicate_index(elements.get_pointer(lane), lane, element_bytes)
    if is_checking_enabled():
        with ir.if_unlikely((staged.undefined.vector() & active_bytes).any()):
            for lane, address, mask in elements:
                shadow_bits = (staged.undefined[lane * element_bytes // 64] >> (lane * element_bytes % 64)) << (
                    address % BLOCK
                )
                shadow.undefined[address // BLOCK] = (shadow.undefined[address // BLOCK] & ~mask) | (
                    shadow_bits.cast(ir.u32) & mask
                )
                with ir.if_then((shadow_bits.cast(ir.u32) & mask) != 0):
                    ub_shadow.set_origin((address // BLOCK).cast(ir.i32), staged.origin)


@ir.out_of_line(ir.u64, ir.u64, ir.u64, attributes="cold")
def _report_duplicate_index(pointer: ir.Value, lane: ir.Value, element_bytes: ir.Value) -> None:
    report_once(ub_bounds.report_duplicate_index, pointer, lane, element_bytes, per_access=True)
