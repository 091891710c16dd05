"""The short path of a tensor-level call that is one run in UB: a small count, or repeats with a prefix mask.

It is compiled for each combination of operand widths, so it has no loop over operands and no run-time descriptor.
"""

import functools
import operator
from collections.abc import Iterable

from ascsim import ir
from ascsim.isa.tensor.iteration.repeat_iterator import MAX_STEP_LANES, RepeatIterator
from ascsim.machine.memory.ub_short_access import MAX_CONTIGUOUS_BYTES, ShortAccess
from ascsim.sanitizer.bounds import buffer_table
from ascsim.sanitizer.pipe_races import vector_clocks
from ascsim.sanitizer.pipe_races.access_descriptor import AccessKind
from ascsim.state import byte_mask, emit_context
from ascsim.state.layout.registers import BLOCK, VL
from ascsim.target.pipes import Pipe

_MAX_REPEAT_STRIDE = 1 << 24


def try_begin_run(iterator: ir.StructView, widths: tuple[int, ...], result_count: int) -> ir.Value:
    """Check and record the whole call and select its only run, if possible. `widths` are in bits, results first."""
    # A trace records each repeat separately.
    if emit_context.get_codegen_options().traced or result_count > 1 or 4 in widths[:result_count]:
        return ir.const(ir.boolean, 0)
    return _try_begin_run(ir.address_of(iterator), widths=widths, has_result=bool(result_count))


def _return_false_unless(conditions: Iterable[ir.Value]) -> None:
    with ir.if_then(~functools.reduce(operator.and_, conditions)):
        ir.ret(ir.const(ir.boolean, 0))


@ir.out_of_line(ir.u64, returns=ir.boolean)
def _try_begin_run(address: ir.Value, *, widths: tuple[int, ...], has_result: bool) -> int:
    iterator, lanes = ir.StructView(RepeatIterator, address), 8 * VL // max(widths)
    cursors, total, flags = [iterator.cursors[n] for n in range(len(widths))], iterator.total, iterator.flags.vector()
    active_count, is_prefix = ir.LocalVariable(lanes), ir.LocalVariable(True, ir.boolean)
    with ir.if_then((flags ^ byte_mask.make_prefix_mask(lanes)).any()):
        active_count.value = byte_mask.get_bit_length(flags)
        is_prefix.value = flags.any() & ~(flags ^ byte_mask.make_prefix_mask(active_count.value)).any()
    are_adjacent = (cursor.repeat_stride == lanes * width // 8 for cursor, width in zip(cursors, widths, strict=True))
    is_dense = (total <= lanes) | functools.reduce(operator.and_, are_adjacent, active_count.value == lanes)
    length = ir.select(is_dense & (total > lanes), total, ir.minimum(total, active_count.value))  # of a row, in lanes
    row_count, padded_total = ir.select(is_dense, 1, total // lanes), (total + lanes - 1) & -lanes
    has_rows = (total == padded_total) & (has_result and min(widths) >= 8)
    _return_false_unless(
        [
            is_prefix.value & (total != 0) & (iterator.has_undefined_scalar == 0),
            ir.select(is_dense, total <= lanes * MAX_CONTIGUOUS_BYTES // VL, has_rows),
            (length == padded_total) | (total <= lanes) | has_result,
            *(cursor.block_stride == BLOCK for cursor in cursors),
        ]
    )

    accesses: list[ShortAccess] = []
    conditions = []
    for index, (cursor, width) in enumerate(zip(cursors, widths, strict=True)):
        is_result, stride = has_result and not index, cursor.repeat_stride
        size = ((padded_total if is_result and width == 1 else length) * width + 7) // 8
        is_one_row = is_dense | ((stride == 0) & (not is_result))
        access = ShortAccess(
            AccessKind.from_pipe(Pipe.V, is_result),
            cursor.address,
            size + (row_count - 1) * stride,
            ir.minimum(size, VL),
            ir.select(is_one_row, VL, stride),
        )
        conditions += [access.is_aligned_and_in_bounds(), is_one_row | (size <= stride) & (stride < _MAX_REPEAT_STRIDE)]
        if has_result and index:
            dst_begin, begin = accesses[0].pointer.cast(ir.u32).cast(ir.u64), cursor.address.cast(ir.u32).cast(ir.u64)
            has_same_rows = (stride == cursors[0].repeat_stride) & (widths[0] == width)
            conditions.append(
                (dst_begin + accesses[0].span <= begin)
                | (begin + access.span <= dst_begin)
                | ((begin == dst_begin) & ir.select(is_dense, ir.const(ir.boolean, widths[0] <= width), has_same_rows))
            )
        accesses.append(access)
    _return_false_unless(conditions)
    if emit_context.is_checking_enabled():
        vector_clocks.reset_clocks_before_overflow()
    _return_false_unless(access.is_race_free_and_defined() for access in accesses)

    for access in (*accesses[has_result:], *accesses[:has_result]):
        access.record()
    for cursor in cursors:
        cursor.host = buffer_table.get_host_address(cursor.address)
    iterator.repeat = iterator.is_staged = iterator.checked_repeats = 0
    iterator.run_count, iterator.active_length = row_count, length
    iterator.run_length, iterator.is_complete = (length + MAX_STEP_LANES - 1) & -MAX_STEP_LANES, 1
    if widths[0] == 1 or not has_result:  # a comparison writes whole repeats, and a cross-lane operation reads them
        iterator.run_length = padded_total
    if not has_result:
        with ir.if_then(length != padded_total):
            _stage_sources(iterator, cursors, accesses[0].span)
    return 1


def _stage_sources(iterator: ir.StructView, cursors: list[ir.StructView], size: ir.Value) -> None:
    """Copy the first `size` bytes of each source to its staging register, and clear the other bytes."""
    iterator.is_staged, is_active = 1, ir.const(ir.u8, range(VL)) < size.cast(ir.u8)
    for cursor in cursors:
        cursor.staged.data[0] = ir.select(is_active, ir.freeze(ir.load(ir.u8[VL], cursor.host)), 0)
        cursor.staged.undefined[0], cursor.host = byte_mask.make_empty_mask(), ir.address_of(cursor.staged, "data")
