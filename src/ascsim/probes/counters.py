"""Profile counters: a row per instruction and call site, and the UB usage of each block."""

import ctypes

from ascsim import ir
from ascsim.probes import collector
from ascsim.state.emit_context import emit_upcall, get_call_site, get_core_state
from ascsim.state.layout.global_memory import ROW_HASH_MULTIPLIER
from ascsim.state.layout.probes import MAX_COUNTER_ROWS, CounterRow
from ascsim.state.layout.unified_buffer import UB_BLOCK_COUNT

_HASH_SLOT_COUNT = 2 * MAX_COUNTER_ROWS
_BLOCKS_PER_SUM = 128


def get_current_row() -> CounterRow[ir.Value]:
    """Return the counter row of the current step."""
    return get_core_state().probes.rows[get_core_state().probes.row]


def increment_counter(counter: str, amount: ir.Value | int) -> None:
    setattr(get_current_row(), counter, getattr(get_current_row(), counter) + amount)


def _compute_hash_slot(name: ir.Value) -> ir.Value:
    return (((get_call_site() ^ (name << 20)) * ROW_HASH_MULTIPLIER) >> 40) % _HASH_SLOT_COUNT


def _is_matching_row(row_index: ir.Value, name: ir.Value) -> ir.Value:
    candidate = get_core_state().probes.rows[row_index]
    is_match: ir.Value = (candidate.site == get_call_site()) & (candidate.name == name)
    return is_match


def find_row(name: ir.Value, has_filter: ir.Value) -> ir.Value:
    """Return the row index for `name` at this site. If `has_filter`, an upcall sets `is_selected` of a new row."""
    row_index = ir.LocalVariable(get_core_state().probes.index[_compute_hash_slot(name)].cast(ir.u32))
    with ir.if_unlikely(~_is_matching_row(row_index.value, name)):
        row_index.value = _find_or_add_row(name, has_filter)
    return row_index.value


@ir.out_of_line(ir.u64, ir.u8, returns=ir.u32)
def _find_or_add_row(name: ir.Value, has_filter: ir.Value) -> ir.Value:
    probes, slot = get_core_state().probes, ir.LocalVariable(_compute_hash_slot(name))
    with ir.if_unlikely(probes.rows_used == MAX_COUNTER_ROWS - 1):
        emit_upcall(collector.flush_rows)
    with ir.while_loop(lambda: probes.index[slot.value] != 0):
        row_index = probes.index[slot.value].cast(ir.u32)
        with ir.if_then(_is_matching_row(row_index, name)):
            ir.ret(row_index)
        slot.value = (slot.value + 1) % _HASH_SLOT_COUNT
    new_index: ir.Value = probes.rows_used + 1
    new_row = probes.rows[new_index]
    ir.fill(ir.address_of(new_row), 0, ctypes.sizeof(CounterRow))
    new_row.site, new_row.name = get_call_site(), name
    probes.rows_used, probes.index[slot.value] = new_index, new_index.cast(ir.u16)
    with ir.if_then(has_filter != 0):
        new_row.is_selected = emit_upcall(collector.is_site_selected, get_call_site(), name)
    return new_index


def mark_blocks_used(begin: ir.Value, end: ir.Value) -> None:
    """Mark UB blocks [`begin`, `end`) as used. Both indices are u64 and at most the block count."""
    with ir.if_then(begin < end):
        ir.fill(get_core_state().probes.used.address(begin), 1, end - begin)


def store_peak_usage() -> None:
    probes, total = get_core_state().probes, ir.LocalVariable(0, ir.u32)
    for block in ir.for_range(UB_BLOCK_COUNT, step=_BLOCKS_PER_SUM):
        total.value += ir.reduce("add", probes.used.vector(block, _BLOCKS_PER_SUM)).cast(ir.u32)
    ir.store(probes.peaks + get_core_state().launch.task.cast(ir.u64) * 4, total.value)
