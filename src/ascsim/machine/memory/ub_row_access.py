"""Fast path that checks many short UB rows as one access. If it does not apply, the caller checks each row."""

from collections.abc import Iterator
from typing import NamedTuple

from ascsim import ir
from ascsim.sanitizer.bounds import buffer_table
from ascsim.sanitizer.pipe_races import access_descriptor, timestamps, ub_fast_path
from ascsim.state import byte_mask
from ascsim.state.emit_context import get_codegen_options, get_core_state, is_checking_enabled
from ascsim.state.layout.registers import BLOCK, VL


class UbRows(NamedTuple):
    pointer: ir.Value
    active_bytes: ir.Value  # byte mask of the accessed bytes of each row
    stride: ir.Value
    row_count: ir.Value


_PARAMETERS = ir.u64, byte_mask.BYTE_MASK_TYPE, ir.u64, ir.u64, ir.u32


def is_fast_path_valid(rows: UbRows, descriptor: ir.Operand) -> ir.Value:
    """Return whether `rows` are block-aligned, inside their buffer, race-free and, for a read, defined."""
    # A trace records each row separately.
    return ir.const(ir.boolean, 0) if get_codegen_options().traced else _is_fast_path_valid(*rows, descriptor)


@ir.out_of_line(*_PARAMETERS, returns=ir.boolean)
def _is_fast_path_valid(
    pointer: ir.Value, active_bytes: ir.Value, stride: ir.Value, row_count: ir.Value, descriptor: ir.Value
) -> ir.Value:
    rows = UbRows(pointer, active_bytes, stride, row_count)
    size = (row_count - 1) * stride + byte_mask.get_bit_length(active_bytes)
    is_regular = (
        ((pointer | stride) % BLOCK == 0) & (((stride | row_count) >> 24) == 0) & (row_count != 0) & active_bytes.any()
    )
    is_valid = ir.LocalVariable(is_regular & buffer_table.is_in_bounds(pointer, size))
    if is_checking_enabled():
        with ir.if_then(is_valid.value):
            is_valid.value = ~ub_fast_path.may_conflict(
                descriptor, _get_block_index(pointer), _get_block_index(pointer + size + BLOCK - 1)
            )
        with ir.if_then(is_valid.value & ~access_descriptor.is_ub_write(descriptor)):
            undefined = ir.LocalVariable(ir.const(ub_fast_path.BLOCK_MASKS_TYPE, 0))
            for block in _iterate_first_blocks(rows):
                undefined.value |= get_core_state().shadow.undefined.vector(block, VL // BLOCK)
            is_valid.value = ~(undefined.value.bitcast(ir.u64) & active_bytes).any()
    return is_valid.value


def record_access(rows: UbRows, descriptor: ir.Operand) -> None:
    """Record an access to `rows` that passed `is_fast_path_valid`. Written bytes become defined."""
    if is_checking_enabled():
        _record_access(*rows, descriptor)


@ir.out_of_line(*_PARAMETERS)
def _record_access(
    pointer: ir.Value, active_bytes: ir.Value, stride: ir.Value, row_count: ir.Value, descriptor: ir.Value
) -> None:
    rows, masks, words = (
        UbRows(pointer, active_bytes, stride, row_count),
        active_bytes.bitcast(ir.u32),
        get_core_state().shadow.undefined,
    )
    timestamps.record_rows(access_descriptor.get_access_class(descriptor), _iterate_first_blocks(rows), masks)
    with ir.if_then(access_descriptor.is_ub_write(descriptor)):
        for block in _iterate_first_blocks(rows):
            words[block] = words.vector(block, VL // BLOCK) & ~masks


def _iterate_first_blocks(rows: UbRows) -> Iterator[ir.Value]:
    for row in ir.for_range(rows.row_count):
        yield _get_block_index(rows.pointer + row * rows.stride)


def _get_block_index(pointer: ir.Value) -> ir.Value:
    return (pointer.cast(ir.u32) // BLOCK).cast(ir.i32)
