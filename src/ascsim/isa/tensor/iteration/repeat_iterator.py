"""The instruction-independent part of the element-wise loop, which is compiled once.

The iterator yields runs of lanes, for the calls that short_run.py declines. Contiguous, fully defined repeats form one
run that is processed directly in UB, and checked and timestamped once. Other defined repeats are checked together
(strided_fast_path.py) and run one by one. The remaining repeats are staged in registers, with their shadow.
"""

from ctypes import Structure, c_uint8, c_uint64

from ascsim import ir
from ascsim.isa.tensor.iteration import strided_fast_path
from ascsim.isa.tensor.iteration.active_lanes import Extent
from ascsim.isa.tensor.iteration.operand_access import ShadowRole, load_repeat, rescale_mask, store_repeat
from ascsim.machine.memory import ub_access
from ascsim.sanitizer.bounds import buffer_table
from ascsim.state import byte_mask, emit_context, tagged_pointer
from ascsim.state.fault_deduplication import check_or_warn
from ascsim.state.layout.registers import BLOCK, VL, RegisterSlot
from ascsim.state.layout.unified_buffer import UB_BLOCK_COUNT
from ascsim.target.pipes import Pipe

MAX_OPERANDS = 6
MAX_STEP_LANES = 32  # every run is a multiple of this many lanes


class OperandCursor(Structure):
    _fields_ = (
        ("staged", RegisterSlot),
        *((name, c_uint64) for name in ("address", "width", "block_stride", "repeat_stride", "role")),
        ("host", c_uint64),  # host address of the current run
        # The remaining fields belong to strided_fast_path.py.
        ("is_in_ub", c_uint64),
        ("active_mask", c_uint64 * 4),  # bit mask of the active bytes of a repeat
        ("padding", c_uint64 * 5),  # keeps every slot on a cache line
        ("active_byte_mask", c_uint8 * VL),  # the same mask, expanded to one byte per bit
    )


class RepeatIterator(Structure):
    _fields_ = (
        ("cursors", OperandCursor * MAX_OPERANDS),  # the results, then the sources
        *((name, c_uint64) for name in ("result_count", "operand_count", "lanes", "total")),
        ("flags", c_uint64 * 4),
        ("has_undefined_scalar", c_uint64),  # a scalar operand is undefined
        ("origin", c_uint64),
        ("has_barrier", c_uint64),  # the loads of each repeat are ordered after the stores of the previous one
        ("repeat", c_uint64),  # index of the first repeat of the current run
        ("run_length", c_uint64),  # lane count of the current run
        ("active_length", c_uint64),  # its lanes that are stored, unless they have 4 bits
        ("is_complete", c_uint64),  # the run is the last one, and needs no write-back
        ("run_count", c_uint64),  # number of such runs, one repeat stride apart
        ("is_staged", c_uint64),
        ("checked_repeats", c_uint64),  # number of repeats that the strided fast path has checked
        ("has_overrun", c_uint64),  # the run exceeds the count, so the bytes after a 4-bit result need restoring
    )


def _get_extent(iterator: ir.StructView) -> Extent:
    return Extent(iterator.lanes, iterator.total, iterator.flags.vector())


def _get_repeat_address(cursor: ir.StructView, repeat: ir.Value) -> ir.Value:
    start: ir.Value = cursor.address + repeat * cursor.repeat_stride
    return start


def _get_byte_size(cursor: ir.StructView, lanes: ir.Value) -> ir.Value:
    width: ir.Value = cursor.width
    return (lanes * width + 7) // 8


def _get_block_index(cursor: ir.StructView, repeat: ir.Value, index: ir.Value) -> ir.Value:
    stride: ir.Value = cursor.block_stride
    return (_get_repeat_address(cursor, repeat) + index * stride) // BLOCK % UB_BLOCK_COUNT


def _get_active_blocks(cursor: ir.StructView, active: ir.Value) -> ir.Value:
    return rescale_mask(active, cursor.width, 8).bitcast(ir.u32) != 0


def _may_overlap(
    iterator: ir.StructView, first: ir.StructView, second: ir.StructView, is_contiguous: ir.Value
) -> ir.Value:
    """Return whether the address ranges of the two operands may overlap."""

    def get_end(cursor: ir.StructView) -> ir.Value:
        last = _get_extent(iterator).repeat_count - 1
        lanes = ir.select(is_contiguous, iterator.total - last * iterator.lanes, iterator.lanes)
        last_block: ir.Value = (_get_byte_size(cursor, lanes) - 1) // BLOCK * cursor.block_stride
        return (_get_repeat_address(cursor, last) + last_block + BLOCK).cast(ir.u32)

    may_overlap: ir.Value = (first.address.cast(ir.u32) < get_end(second)) & (
        second.address.cast(ir.u32) < get_end(first)
    )
    return may_overlap


@ir.out_of_line(ir.u64, ir.u64, ir.u64)
def _check_overlap(address: ir.Value, result: ir.Value, source: ir.Value) -> None:
    iterator, written = ir.StructView(RepeatIterator, address), ir.allocate_stack_bytes(UB_BLOCK_COUNT)
    dst, src = iterator.cursors[result], iterator.cursors[source]
    accumulates = (source == iterator.operand_count - 1) & ((dst.repeat_stride == 0) | (src.repeat_stride == 0))
    low, high = buffer_table.get_buffer_bounds(src.address)  # bytes outside the buffer do not count as read
    ir.fill(written, 0, UB_BLOCK_COUNT)
    for repeat in ir.for_range(_get_extent(iterator).repeat_count):
        reads, writes = (
            _get_active_blocks(cursor, _get_extent(iterator).get_active_lanes(repeat)) for cursor in (src, dst)
        )
        targets = _get_block_index(dst, repeat, ir.const(ir.u64, range(8)))
        for index in ir.for_range(8):
            block = _get_block_index(src, repeat, index)
            with ir.if_then(reads[index] & (low <= block * BLOCK) & (high > block * BLOCK)):
                is_independent = accumulates | (ir.load(ir.u8, written + block) == 0)
                message = "repeat {} reads UB address {}, which an earlier repeat has written: a forbidden overlap"
                emit_context.check_or_abort(
                    is_independent | (iterator.has_barrier != 0), message, repeat, block * BLOCK
                )
                check_or_warn(is_independent, message, repeat, block * BLOCK)
                shifted = writes & (targets == block) & (ir.const(ir.u64, range(8)) != index)
                check_or_warn(  # a repeat loads all of its sources before it stores
                    (src.width != dst.width) | ~shifted.any(),
                    "a source at UB address {} partly overlaps dst at {}: in a repeat they must be equal or disjoint",
                    src.address.cast(ir.u32),
                    dst.address.cast(ir.u32),
                )
        for index in ir.for_range(8):
            with ir.if_then(writes[index]):
                ir.store(written + targets[index], ir.const(ir.u8, 1))


def _coincide_per_repeat(iterator: ir.StructView, dst: ir.StructView, src: ir.StructView) -> ir.Value:
    """Return whether operands with equal start addresses coincide in each repeat, and the repeats are disjoint."""
    has_same_layout = (dst.width == src.width) & (dst.repeat_stride == src.repeat_stride) & (src.block_stride == BLOCK)
    active_size = _get_byte_size(dst, byte_mask.get_bit_length(iterator.flags.vector()))
    coincide: ir.Value = has_same_layout & (dst.block_stride == BLOCK) & (dst.repeat_stride >= active_size)
    return coincide


def _check_alignment(iterator: ir.StructView, operand: ir.StructView) -> None:
    """Require 32-byte alignment. The Ascend 950 needs less for the packed bits of a comparison or a selector."""
    with ir.if_unlikely(operand.address % BLOCK != 0):
        alignment = ir.maximum(
            iterator.lanes // 8, ir.select(operand.role == ShadowRole.SELECTOR, ir.const(ir.u64, 16), 8)
        )
        with ir.if_else((operand.width == 1) & ((operand.address & (alignment - 1)) == 0)) as otherwise:
            message = "the bit mask is at UB address {}, but the manual requires 32-byte alignment"
            check_or_warn(ir.const(ir.boolean, 0), message, operand.address.cast(ir.u32))
            otherwise()
            ub_access.check_alignment(operand.address)


def _analyze_layout(iterator: ir.StructView) -> tuple[ir.Value, ir.Value]:
    """Check the operands. Return whether the repeats are contiguous, and whether operands are disjoint or equal."""
    is_dense = ir.LocalVariable(
        ~(iterator.flags.vector() ^ byte_mask.make_prefix_mask(iterator.lanes)).any()
        & (iterator.has_undefined_scalar == 0)
    )
    for n in ir.for_range(iterator.operand_count):
        cursor = iterator.cursors[n]
        _check_alignment(iterator, cursor)
        is_adjacent = (cursor.repeat_stride * 8 == iterator.lanes * cursor.width) | (iterator.total <= iterator.lanes)
        is_dense.value &= (cursor.block_stride == BLOCK) & is_adjacent
    is_contiguous, are_disjoint = is_dense.value, ir.LocalVariable(True, ir.boolean)
    for n in ir.for_range(iterator.result_count):
        dst = iterator.cursors[n]
        with ir.if_unlikely((dst.block_stride == 0) & (dst.role != ShadowRole.BYTES)):
            blocks = _get_active_blocks(dst, _get_extent(iterator).get_active_lanes(ir.const(ir.u64, 0))).bitcast(ir.u8)
            emit_context.check_or_abort((blocks & (blocks - 1)) == 0, "dstBlkStride must not be 0")
        for m in ir.for_range(iterator.operand_count, start=iterator.result_count):
            src = iterator.cursors[m]
            has_same_start = dst.address.cast(ir.u32) == src.address.cast(ir.u32)
            may_overlap = ~(has_same_start & is_contiguous & (dst.width <= src.width)) & _may_overlap(
                iterator, dst, src, is_contiguous
            )
            with ir.if_unlikely(may_overlap), ir.if_then(~(has_same_start & _coincide_per_repeat(iterator, dst, src))):
                are_disjoint.value = False
                if emit_context.is_checking_enabled():
                    _check_overlap(ir.address_of(iterator), n, m)
    return is_contiguous, are_disjoint.value


def _is_in_bounds_and_defined(iterator: ir.StructView, lanes: ir.Value) -> ir.Value:
    """Return whether `lanes` lanes are in bounds in every operand, and defined in every source."""
    is_valid = ir.LocalVariable(True, ir.boolean)
    for n in ir.for_range(iterator.operand_count):
        cursor = iterator.cursors[n]
        size, address, (low, high) = (
            _get_byte_size(cursor, lanes),
            tagged_pointer.get_ub_offset(cursor.address),
            buffer_table.get_buffer_bounds(cursor.address),
        )
        is_valid.value &= (address >= low) & (address + size <= high)
        if emit_context.is_checking_enabled():
            with ir.if_then(is_valid.value & (n >= iterator.result_count)):
                is_valid.value = ub_access.is_range_defined(cursor.address, size)
    return is_valid.value


def _run_in_ub(iterator: ir.StructView, lanes: ir.Value) -> None:
    padded_lane_count = (lanes + iterator.lanes - 1) & -iterator.lanes
    for n in ir.for_range(iterator.operand_count, start=iterator.result_count):
        src = iterator.cursors[n]
        src.host = ub_access.check_and_record_access(src.address, _get_byte_size(src, lanes), Pipe.V, False)
    for n in ir.for_range(iterator.result_count):
        dst = iterator.cursors[n]
        size = _get_byte_size(dst, ir.select(dst.width == 1, padded_lane_count, lanes))
        dst.host = ub_access.check_and_record_access(dst.address, size, Pipe.V, True)
        ub_access.mark_defined(dst.address, size)
        iterator.has_overrun = has_overrun = (lanes != padded_lane_count) & (dst.width == 4)
        with ir.if_then(has_overrun):
            dst.staged.data[0] = ir.load(ir.u8[VL], dst.host + size)
    is_bit_result = (iterator.result_count != 0) & (iterator.cursors[0].width == 1)
    iterator.run_length = ir.select(is_bit_result, padded_lane_count, (lanes + MAX_STEP_LANES - 1) & -MAX_STEP_LANES)
    iterator.active_length = lanes


@ir.out_of_line(ir.u64)
def begin_iteration(address: ir.Value) -> None:
    """Initialize the iterator at `address` and select its first run."""
    iterator = ir.StructView(RepeatIterator, address)
    iterator.repeat = iterator.run_length = iterator.is_staged = iterator.has_overrun = iterator.checked_repeats = 0
    iterator.run_count, iterator.is_complete = 1, 0
    with ir.if_then(iterator.total == 0):
        ir.ret()
    flags = iterator.flags.vector()
    with (
        ir.if_then(iterator.total == iterator.lanes),
        ir.if_then(flags.any() & ~(flags ^ byte_mask.make_prefix_mask(byte_mask.get_bit_length(flags))).any()),
    ):
        iterator.total, iterator.flags[0] = (
            byte_mask.get_bit_length(flags),
            byte_mask.make_prefix_mask(iterator.lanes),
        )  # a prefix mask of a single repeat is equivalent to a count
    is_contiguous, are_disjoint = _analyze_layout(iterator)
    with ir.if_then(is_contiguous & are_disjoint):
        # A count is often rounded up, which leaves undefined lanes in the last repeat only.
        lanes = ir.LocalVariable(
            ir.select(iterator.result_count == 1, iterator.total, iterator.total & -iterator.lanes)
        )
        for _ in ir.for_range(2):
            with ir.if_then(lanes.value.cast(ir.i64) > 0), ir.if_then(_is_in_bounds_and_defined(iterator, lanes.value)):
                _run_in_ub(iterator, lanes.value)
                ir.ret()
            lanes.value = (lanes.value - 1) & -iterator.lanes
    with ir.if_then(iterator.total >= 2 * iterator.lanes):
        strided_fast_path.check_all_repeats(iterator, are_disjoint)
    _stage_repeat(address)


@ir.out_of_line(ir.u64)
def advance_iteration(address: ir.Value) -> None:
    """Complete the current run and select the next. An empty run ends the iteration."""
    iterator = ir.StructView(RepeatIterator, address)
    with ir.if_then(iterator.has_overrun != 0):
        dst = iterator.cursors[0]
        ir.store(dst.host + _get_byte_size(dst, iterator.total), dst.staged.data.vector())
    with ir.if_else(iterator.repeat < iterator.checked_repeats) as otherwise:
        strided_fast_path.write_back_repeat(iterator)
        otherwise()
        with ir.if_then(iterator.is_staged != 0):
            _write_back_repeat(address)
    iterator.repeat += iterator.run_count * (
        (iterator.run_length + iterator.lanes - 1) >> ir.count_trailing_zeros(iterator.lanes)
    )
    iterator.run_length, iterator.run_count = 0, 1
    with ir.if_then(iterator.repeat * iterator.lanes < iterator.total):
        _stage_repeat(address)


@ir.out_of_line(ir.u64)
def _stage_repeat(address: ir.Value) -> None:
    iterator = ir.StructView(RepeatIterator, address)
    iterator.run_length, iterator.active_length, iterator.is_staged = iterator.lanes, iterator.lanes, 1
    with ir.if_then(iterator.repeat < iterator.checked_repeats):
        strided_fast_path.stage_repeat(iterator)
        ir.ret()
    active = _get_extent(iterator).get_active_lanes(iterator.repeat)
    for n in ir.for_range(iterator.operand_count):
        cursor = iterator.cursors[n]
        cursor.host = ir.address_of(cursor.staged, "data")
        with ir.if_then(n >= iterator.result_count):
            active_bytes = rescale_mask(active, cursor.width, 8)
            load_repeat(
                ir.address_of(cursor.staged),
                _get_repeat_address(cursor, iterator.repeat),
                cursor.block_stride,
                active_bytes,
            )


def _compute_undefined_masks(iterator: ir.StructView, active: ir.Value) -> tuple[ir.Value, ir.Value, ir.Value]:
    """Return the staged repeat's undefined lanes, its undefined bytes that were copied unchanged, and their origin."""
    lanes = ir.LocalVariable(ir.select(iterator.has_undefined_scalar != 0, active, 0))
    copied_undefined, selector, origin = (
        ir.LocalVariable(byte_mask.make_empty_mask()),
        ir.LocalVariable(byte_mask.make_empty_mask()),
        ir.LocalVariable(iterator.origin),
    )
    for n in ir.for_range(
        iterator.operand_count if emit_context.is_checking_enabled() else 0, start=iterator.result_count
    ):
        cursor = iterator.cursors[n]
        undefined = cursor.staged.undefined.vector()
        with ir.if_then(cursor.role == ShadowRole.SELECTOR):
            nonzero_lanes = rescale_mask((ir.load(ir.u8[VL], cursor.host) != 0).bitcast(ir.u64), 8, cursor.width)
            selector.value = ir.select(cursor.width == 1, ir.load(byte_mask.BYTE_MASK_TYPE, cursor.host), nonzero_lanes)
        with ir.if_unlikely(undefined.any()):
            selected_lanes = ir.select(cursor.role == ShadowRole.IF_SET, selector.value, ~selector.value)
            undefined_lanes = rescale_mask(undefined, 8, cursor.width) & ir.select(
                cursor.role >= ShadowRole.IF_SET, selected_lanes, active
            )
            lanes.value |= ir.select(cursor.role == ShadowRole.BYTES, 0, undefined_lanes)
            copied_undefined.value |= ir.select(cursor.role == ShadowRole.BYTES, undefined, 0)
            origin.value = ir.select(undefined_lanes.any(), cursor.staged.origin, origin.value)
    return lanes.value & active, copied_undefined.value, origin.value


@ir.out_of_line(ir.u64)
def _write_back_repeat(address: ir.Value) -> None:
    iterator = ir.StructView(RepeatIterator, address)
    active = _get_extent(iterator).get_active_lanes(iterator.repeat)
    undefined_lanes, copied_undefined, origin = _compute_undefined_masks(iterator, active)
    for n in ir.for_range(iterator.result_count):
        cursor = iterator.cursors[n]
        written = ir.LocalVariable(active)
        with ir.if_then(cursor.width == 1):  # the flags of a whole repeat are written, with zeros for inactive lanes
            ir.store(cursor.host, ir.load(byte_mask.BYTE_MASK_TYPE, cursor.host) & active)
            written.value = byte_mask.make_prefix_mask(iterator.lanes)
        cursor.staged.undefined[0], cursor.staged.origin, cursor.staged.loads = copied_undefined, origin, 0
        with ir.if_unlikely(undefined_lanes.any()):
            # A byte that packs several lanes is defined if one of them is: its other lanes are padding.
            defined_bytes = rescale_mask(active & ~undefined_lanes, cursor.width, 8)
            cursor.staged.undefined[0] = copied_undefined | (
                rescale_mask(undefined_lanes, cursor.width, 8) & ~defined_bytes
            )
        start = _get_repeat_address(cursor, iterator.repeat)
        store_repeat(
            ir.address_of(cursor.staged), start, cursor.block_stride, rescale_mask(written.value, cursor.width, 8)
        )
