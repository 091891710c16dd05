"""Fast path for masked or strided calls: all repeats are checked up front, and the loop only moves data."""

from collections.abc import Iterator

from ascsim import ir
from ascsim.isa.tensor.iteration.operand_access import rescale_mask
from ascsim.machine.memory import ub_row_access
from ascsim.sanitizer.bounds import buffer_table
from ascsim.sanitizer.pipe_races.access_descriptor import AccessKind
from ascsim.state import byte_mask
from ascsim.state.layout.registers import BLOCK, VL
from ascsim.target.pipes import Pipe

_BYTES = ir.u8[VL]


def _get_operand_rows(iterator: ir.StructView, cursor: ir.StructView) -> ub_row_access.UbRows:
    """Return the complete repeats of an operand as rows. With a block stride of 0, a row is one block."""
    active_bytes = ir.LocalVariable(cursor.active_mask.vector())
    with ir.if_then(cursor.block_stride == 0):
        active_bytes.value = ir.reduce("or", active_bytes.value.bitcast(ir.u32)).cast(ir.u64).splat(1).resize(4)
    row_count = ir.select(cursor.repeat_stride == 0, 1, iterator.total >> ir.count_trailing_zeros(iterator.lanes))
    return ub_row_access.UbRows(cursor.address, active_bytes.value, cursor.repeat_stride, row_count)


def _iterate_cursors(iterator: ir.StructView) -> Iterator[tuple[ir.StructView, ir.Value]]:
    """Yield each operand's cursor and whether it is a source, with the sources first."""
    for n in ir.for_range(iterator.operand_count):
        index = iterator.operand_count - 1 - n
        yield iterator.cursors[index], index >= iterator.result_count


def _get_access_descriptor(is_source: ir.Value) -> ir.Value:
    return ir.select(
        is_source,
        ir.const(ir.u32, AccessKind.from_pipe(Pipe.V, False).descriptor_bits),
        AccessKind.from_pipe(Pipe.V, True).descriptor_bits,
    )


def check_all_repeats(iterator: ir.StructView, are_disjoint: ir.Value) -> None:
    """Check all repeats at once if possible, and set `checked_repeats`. Overlapping operands are staged."""
    flags = iterator.flags.vector()
    is_eligible, is_full = (
        ir.LocalVariable(iterator.has_undefined_scalar == 0),
        ~(flags ^ byte_mask.make_prefix_mask(iterator.lanes)).any(),
    )
    active_bytes, width = (
        ir.LocalVariable(flags),
        ir.LocalVariable(8),
    )  # cached, because operands rarely differ in width
    for cursor, is_source in _iterate_cursors(iterator):
        is_eligible.value &= (cursor.block_stride == BLOCK) | ((cursor.block_stride == 0) & is_source)
        with ir.if_then(cursor.width != width.value):
            active_bytes.value, width.value = rescale_mask(flags, cursor.width, 8), cursor.width
        cursor.active_mask[0] = active_bytes.value
        with ir.if_then(is_eligible.value):
            is_eligible.value = ub_row_access.is_fast_path_valid(
                _get_operand_rows(iterator, cursor), _get_access_descriptor(is_source)
            ) & (cursor.width != 1)
    with ir.if_then(is_eligible.value):
        iterator.checked_repeats = iterator.total >> ir.count_trailing_zeros(iterator.lanes)
        iterator.run_count = ir.select(iterator.result_count != 0, iterator.checked_repeats, 1)
        for cursor, is_source in _iterate_cursors(iterator):
            ub_row_access.record_access(_get_operand_rows(iterator, cursor), _get_access_descriptor(is_source))
            # Inactive lanes may hold any value for a lane function, but not for a cross-lane operation.
            has_all_lanes = is_full | (is_source & (iterator.result_count != 0))
            cursor.is_in_ub = is_in_ub = has_all_lanes & are_disjoint & (cursor.block_stride == BLOCK)
            cursor.staged.undefined[0] = byte_mask.make_empty_mask()
            with ir.if_then(~is_in_ub):
                cursor.active_byte_mask[0], iterator.run_count = byte_mask.to_bytes(cursor.active_mask.vector()), 1


def _get_repeat_host_address(iterator: ir.StructView, cursor: ir.StructView) -> ir.Value:
    return buffer_table.get_host_address(cursor.address + iterator.repeat * cursor.repeat_stride)


def stage_repeat(iterator: ir.StructView) -> None:
    """Select the current repeat as the run, or all repeats if they are processed directly in UB."""
    for cursor, is_source in _iterate_cursors(iterator):
        cursor.host = address = _get_repeat_host_address(iterator, cursor)
        with ir.if_then(cursor.is_in_ub == 0):
            cursor.host = ir.address_of(cursor.staged, "data")
            with ir.if_then(is_source):
                blocks = (ir.load(ir.u8[BLOCK], address + n * cursor.block_stride) for n in range(VL // BLOCK))
                cursor.staged.data[0] = ir.concat(*blocks) & cursor.active_byte_mask.vector()


def write_back_repeat(iterator: ir.StructView) -> None:
    for n in ir.for_range(iterator.result_count):
        cursor = iterator.cursors[n]
        with ir.if_then(cursor.is_in_ub == 0):
            address, active = _get_repeat_host_address(iterator, cursor), cursor.active_byte_mask.vector()
            ir.store(address, (cursor.staged.data.vector() & active) | (ir.load(_BYTES, address) & ~active))
