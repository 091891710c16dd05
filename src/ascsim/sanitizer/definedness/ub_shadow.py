"""Definedness shadow memory of UB: one bit per undefined byte, and one origin per 32-byte block.

Sizes and pointers are values of any integer type. These functions do not check bounds; the caller must.
"""

import contextlib

from ascsim import ir, probes
from ascsim.sanitizer.bounds import buffer_table
from ascsim.sanitizer.definedness.propagation import ShadowedValue
from ascsim.sanitizer.messages import undefined_data
from ascsim.state import byte_mask, tagged_pointer
from ascsim.state.block_addresses import (
    count_blocks,
    get_block_index,
    get_block_offset,
    make_block_mask,
    round_down_to_block,
)
from ascsim.state.emit_context import get_call_site, get_core_state, is_checking_enabled
from ascsim.state.fault_deduplication import report_once
from ascsim.state.layout.registers import BLOCK, VL
from ascsim.state.layout.shadow_memory import ORIGIN_BLOCK_SHIFT, ORIGIN_CAUSE_SHIFT, READ_BEYOND_BUFFER, READ_UNWRITTEN
from ascsim.state.layout.unified_buffer import UB_BLOCK_COUNT

_SCAN_WIDTH = 16


def cast_to_size(size: ir.Value | int) -> ir.Value:
    return size.cast(ir.u64) if isinstance(size, ir.Value) else ir.const(ir.u64, size)


def mark_defined(pointer: ir.Value, size: ir.Value | int) -> None:
    if is_checking_enabled():
        with _skip_if_block_defined(pointer, size):
            _fill_shadow(tagged_pointer.get_ub_offset(pointer), cast_to_size(size), 0)


def _skip_if_block_defined(pointer: ir.Value, size: ir.Value | int) -> contextlib.AbstractContextManager[object]:
    """Skip the body at run time if the constant `size` bytes at `pointer` lie in one fully defined block.

    This avoids an out-of-line call per scalar access.
    """
    if not isinstance(size, int):
        return contextlib.nullcontext()
    return ir.if_then(
        ~buffer_table.is_within_one_block(pointer, size)
        | (get_core_state().shadow.undefined[get_block_index(pointer) % UB_BLOCK_COUNT] != 0)
    )


def mark_undefined(pointer: ir.Value, size: ir.Value | int, origin: ir.Value | None = None) -> None:
    """Mark `size` bytes as undefined, with `origin` (default: the current site) as their origin."""
    if is_checking_enabled():
        _mark_undefined(pointer, cast_to_size(size), get_call_site() if origin is None else origin)


def copy_shadow(destination: ir.Value, source: ir.Value, size: ir.Value | int) -> None:
    """Copy the shadow of `size` bytes within UB."""
    if is_checking_enabled():
        _copy_shadow(destination, source, cast_to_size(size))


def propagate_undefined(
    destination: ir.Value, size: ir.Value | int, source: ir.Value, source_size: ir.Value | int
) -> None:
    """Mark all `size` bytes at `destination` as undefined if any of the `source_size` bytes at `source` is."""
    if is_checking_enabled():
        _propagate_undefined(destination, cast_to_size(size), source, cast_to_size(source_size))


def propagate_undefined_lanes(destination: ir.Value, source: ir.Value, size: ir.Value | int, lane_size: int) -> None:
    """Mark each lane of `lane_size` bytes at `destination` as undefined if the same lane of `source` is."""
    if is_checking_enabled():
        _propagate_undefined_lanes(destination, source, cast_to_size(size), lane_count=VL // lane_size)


def is_range_defined(pointer: ir.Value, size: ir.Value | int) -> ir.Value:
    """Return whether all `size` bytes are defined and in the pointer's buffer. Always true without checks."""
    return (
        _find_first_undefined(pointer, cast_to_size(size)) == cast_to_size(size)
        if is_checking_enabled()
        else ir.const(ir.boolean, 1)
    )


def find_undefined_origin(pointer: ir.Value, size: ir.Value) -> ir.Value:
    """Return the origin of the first undefined byte among `size` bytes, or 0 if there is none."""
    origin = ir.LocalVariable(0)
    if is_checking_enabled():
        offset = _find_first_undefined(pointer, size)
        with ir.if_unlikely(offset != size):
            origin.value = get_read_origin(pointer + offset)
    return origin.value


def count_defined_prefix(pointer: ir.Value, size: ir.Value) -> ir.Value:
    """Return the number of bytes before the first undefined one. The range must consist of whole blocks."""
    return _find_first_mismatch(pointer, size, 0)


def is_range_undefined(pointer: ir.Value, size: ir.Value) -> ir.Value:
    """Return whether all `size` bytes are undefined. The range must consist of whole blocks."""
    return _find_first_mismatch(pointer, size, -1) == size


@ir.out_of_line(ir.u64, ir.u64, ir.u32, returns=ir.u64)
def _find_first_mismatch(pointer: ir.Value, size: ir.Value, undefined_mask: ir.Value) -> ir.Value:
    """Return the offset of the first byte whose shadow bit differs from `undefined_mask` (0 or all ones)."""
    words, first = (
        get_core_state().shadow.undefined,
        get_block_index(tagged_pointer.get_ub_offset(pointer)).as_unsigned(),
    )
    for block in ir.for_range(get_block_index(size), step=16):
        for index in ir.for_each_set_bit(
            (words.vector(first + block, 16) != undefined_mask).bitcast(ir.u16).cast(ir.u64)
        ):
            byte_index = ir.count_trailing_zeros(words[first + block + index] ^ undefined_mask).cast(ir.u64)
            ir.ret(ir.minimum((block + index) * BLOCK + byte_index, size))
    return size


def check_defined(pointer: ir.Value, size: ir.Value | int, use: str) -> None:
    """Report `undefined-data` unless all `size` bytes are defined. `use` names the sink: "global memory"."""
    if is_checking_enabled():
        with _skip_if_block_defined(pointer, size):
            _check_defined(pointer, cast_to_size(size), ir.define_string_constant(use))


def check_defined_lanes(value: ShadowedValue, use: str, active_bytes: ir.Value | None = None) -> None:
    """Report `undefined-data` unless the `active_bytes` of `value` are defined. `use` names the sink."""
    if is_checking_enabled():
        undefined_mask = value.undefined if active_bytes is None else value.undefined & active_bytes
        with ir.if_unlikely(undefined_mask.any()):
            _report_lanes(undefined_mask, value.data.type.lanes, value.origin, ir.define_string_constant(use))


@ir.out_of_line(byte_mask.BYTE_MASK_TYPE, ir.u32, ir.u64, ir.u64, attributes="cold")
def _report_lanes(undefined_mask: ir.Value, lane_count: ir.Value, origin: ir.Value, use: ir.Value) -> None:
    report_once(
        undefined_data.report_undefined_lanes,
        use,
        lane_count,
        origin,
        *(undefined_mask[index] for index in range(4)),
        related_site=_get_origin_site(origin),
    )


@ir.out_of_line(ir.u64, ir.u64, ir.u64)
def _check_defined(pointer: ir.Value, size: ir.Value, use: ir.Value) -> None:
    offset = _find_first_undefined(pointer, size)
    with ir.if_unlikely(offset != size):
        origin = get_read_origin(pointer + offset)
        report_once(
            undefined_data.report_undefined_bytes,
            use,
            pointer,
            size,
            offset,
            origin,
            related_site=_get_origin_site(origin),
        )


def _get_origin_site(origin: ir.Value) -> ir.Value:
    return origin & ((1 << ORIGIN_BLOCK_SHIFT) - 1)


def find_first_set_byte(undefined_mask: ir.Value) -> ir.Value:
    """Return the index (u64) of the lowest set bit of a byte mask."""
    return ir.count_trailing_zeros(undefined_mask.bitcast(ir.unsigned(VL))).cast(ir.u64)


def load_undefined_mask(address: ir.Value) -> ir.Value:
    """Return the undefined byte mask of the 256 bytes from the i64 `address`."""
    words, block = get_core_state().shadow.undefined, get_block_index(address)
    return ir.intrinsic("fshr", words.vector(block + 1, 8), words.vector(block, 8), address.cast(ir.u32)).bitcast(
        ir.u64
    )


@ir.out_of_line(ir.u64, returns=ir.u64)
def get_read_origin(pointer: ir.Value) -> ir.Value:
    """Return the origin that a read at the current site assigns to the undefined byte at `pointer`."""
    address, (begin, end) = tagged_pointer.get_ub_offset(pointer), buffer_table.get_buffer_bounds(pointer)
    block = get_block_index(address).as_unsigned() % UB_BLOCK_COUNT
    with ir.if_then((address < begin) | (address >= end)):
        ir.ret(
            get_call_site()
            | (buffer_table.get_pointer_tag(pointer) << ORIGIN_BLOCK_SHIFT)
            | (READ_BEYOND_BUFFER << ORIGIN_CAUSE_SHIFT)
        )
    stored_origin = get_core_state().shadow.origins[block]
    probes.record_undefined_read(block, stored_origin)
    return ir.select(
        stored_origin != 0,
        stored_origin,
        get_call_site() | (block << ORIGIN_BLOCK_SHIFT) | (READ_UNWRITTEN << ORIGIN_CAUSE_SHIFT),
    )


def set_origin(block: ir.Value, origin: ir.Value) -> None:
    """Set the origin of `block`. An unassigned register has `origin` 0, for which the current site is recorded."""
    get_core_state().shadow.origins[block] = ir.select(
        origin != 0, origin, get_call_site() | undefined_data.UNASSIGNED_ORIGIN
    )
    get_core_state().ub.has_origins = 1


@ir.out_of_line(ir.i64, byte_mask.BYTE_MASK_TYPE, byte_mask.BYTE_MASK_TYPE, ir.u64)
def store_undefined_mask(address: ir.Value, active_bytes: ir.Value, undefined_mask: ir.Value, origin: ir.Value) -> None:
    """Store `undefined_mask` and `origin` for the `active_bytes` among the 256 bytes from `address`."""
    words, block = get_core_state().shadow.undefined, get_block_index(address)
    undefined = byte_mask.align_to_blocks(undefined_mask & active_bytes, address)
    words[block] = (words.vector(block, 16) & ~byte_mask.align_to_blocks(active_bytes, address)) | undefined
    for index in ir.for_each_set_bit((undefined != 0).bitcast(ir.u16).cast(ir.i64)):
        set_origin(block + index, origin)


@ir.out_of_line(ir.i64, ir.i64, ir.u32)
def _fill_shadow(begin: ir.Value, size: ir.Value, undefined_mask: ir.Value) -> None:
    words, end = get_core_state().shadow.undefined, begin + size

    def blend(block: ir.Value, mask: ir.Value) -> None:
        words[block] = (words[block] & ~mask) | (undefined_mask & mask)

    with ir.if_then(end - round_down_to_block(begin) <= BLOCK):
        blend(get_block_index(begin), make_block_mask(get_block_offset(begin), end - round_down_to_block(begin)))
        ir.ret()
    first = count_blocks(begin)
    ir.fill(words.address(first), undefined_mask.cast(ir.u8), (get_block_index(end) - first) * 4)
    with ir.if_then(get_block_offset(begin) != 0):
        blend(get_block_index(begin), (-1 << get_block_offset(begin)).cast(ir.u32))
    with ir.if_then(get_block_offset(end) != 0):
        blend(get_block_index(end), ~(-1 << get_block_offset(end)).cast(ir.u32))


@ir.out_of_line(ir.u64, ir.u64, ir.u64)
def _mark_undefined(pointer: ir.Value, size: ir.Value, origin: ir.Value) -> None:
    address, table, tag = (
        tagged_pointer.get_ub_offset(pointer),
        get_core_state().buffers,
        buffer_table.resolve_tag(pointer),
    )
    first, stop = get_block_index(address), count_blocks(address + size)
    buffer_table.extend_dirty_range(address + size)
    probes.record_ub_reset(pointer, size)
    _fill_shadow(address, size, -1)
    is_whole = (table.size[tag] != 0) & (size >= table.size[tag].cast(ir.u64))
    with ir.if_else(is_whole & (origin == get_call_site())) as otherwise:  # hot: runs once per tile
        table.invalidated_site[tag] = origin
        with ir.if_then(get_core_state().ub.has_origins != 0):
            ir.fill(get_core_state().shadow.origins.address(first), 0, (stop - first) * 8)
        otherwise()
        for block in ir.for_range(stop, start=first):
            set_origin(block, origin)


def make_out_of_bounds_mask(pointer: ir.Value) -> ir.Value:
    """Return the mask of the bytes, among the 256 from `pointer`, that lie outside the pointer's buffer."""
    begin, end = buffer_table.get_buffer_bounds(pointer)
    return byte_mask.make_prefix_mask(begin - tagged_pointer.get_ub_offset(pointer)) | ~byte_mask.make_prefix_mask(
        end - tagged_pointer.get_ub_offset(pointer)
    )


def has_undefined_bytes(first: ir.Value, stop: ir.Value) -> ir.Value:
    """Return whether the blocks `first` to `stop` (i64, exclusive) contain an undefined byte."""
    words, tail = get_core_state().shadow.undefined, stop - ((stop - first) & (_SCAN_WIDTH - 1))
    in_tail = ir.const(ir.i32, range(_SCAN_WIDTH)) < (stop - tail).cast(ir.i32)
    merged = ir.LocalVariable(ir.select(in_tail, words.vector(tail, _SCAN_WIDTH), 0))
    for block in ir.for_range(tail, start=first, step=_SCAN_WIDTH):
        merged.value |= words.vector(block, _SCAN_WIDTH)
    return merged.value.any()


@ir.out_of_line(ir.u64, ir.u64, returns=ir.u64)
def _find_first_undefined(pointer: ir.Value, size: ir.Value) -> ir.Value:
    """Return the offset of the first undefined byte, or `size` if there is none."""
    address, words = tagged_pointer.get_ub_offset(pointer), get_core_state().shadow.undefined
    with ir.if_then(buffer_table.is_in_bounds(pointer, size)):
        with ir.if_then(get_block_offset(address) + size <= BLOCK):
            undefined_mask = words[get_block_index(address)].cast(ir.u64) >> get_block_offset(address).as_unsigned()
            ir.ret(ir.minimum(ir.count_trailing_zeros(undefined_mask), size))
        with ir.if_then(~has_undefined_bytes(get_block_index(address), count_blocks(address + size))):
            ir.ret(size)
    for offset in ir.for_range(size, step=VL):
        undefined_mask = (
            load_undefined_mask(address + offset) | make_out_of_bounds_mask(pointer + offset)
        ) & byte_mask.make_prefix_mask(size - offset)
        with ir.if_then(undefined_mask.any()):
            ir.ret(offset + find_first_set_byte(undefined_mask))
    return size


@ir.out_of_line(ir.u64, ir.u64, ir.u64)
def _copy_shadow(destination: ir.Value, source: ir.Value, size: ir.Value) -> None:
    with ir.if_else(is_range_defined(source, size)) as otherwise:
        mark_defined(destination, size)
        otherwise()
        for offset in ir.for_range(size, step=VL):
            active_bytes = byte_mask.make_prefix_mask(size - offset)
            undefined_mask = (
                load_undefined_mask(tagged_pointer.get_ub_offset(source + offset))
                | make_out_of_bounds_mask(source + offset)
            ) & active_bytes
            origin = get_read_origin(source + offset + find_first_set_byte(undefined_mask) % VL)
            store_undefined_mask(
                tagged_pointer.get_ub_offset(destination + offset), active_bytes, undefined_mask, origin
            )


@ir.out_of_line(ir.u64, ir.u64, ir.u64, ir.u64)
def _propagate_undefined(destination: ir.Value, size: ir.Value, source: ir.Value, source_size: ir.Value) -> None:
    offset = _find_first_undefined(source, source_size)
    with ir.if_then((offset != source_size) & (size != 0)):
        _mark_undefined(destination, size, get_read_origin(source + offset))


@ir.out_of_line(ir.u64, ir.u64, ir.u64)
def _propagate_undefined_lanes(destination: ir.Value, source: ir.Value, size: ir.Value, *, lane_count: int) -> None:
    for offset in ir.for_range(size, step=VL):
        pointer = source + offset
        undefined_mask = (
            load_undefined_mask(tagged_pointer.get_ub_offset(pointer)) | make_out_of_bounds_mask(pointer)
        ) & byte_mask.make_prefix_mask(size - offset)
        with ir.if_then(undefined_mask.any()):
            undefined_lanes = byte_mask.expand_to_lanes(undefined_mask, lane_count)
            store_undefined_mask(
                tagged_pointer.get_ub_offset(destination + offset),
                undefined_lanes,
                undefined_lanes,
                get_read_origin(pointer + find_first_set_byte(undefined_mask)),
            )
