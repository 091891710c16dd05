"""Probes for the beginning and end of a block, a VF and a step (one instruction that the user called)."""

from ascsim import ir
from ascsim.probes import bank_conflicts, counters, trace_log
from ascsim.state.emit_context import get_call_site, get_core_state
from ascsim.state.layout.probes import ProbeState, TraceEvent
from ascsim.state.layout.registers import BLOCK
from ascsim.state.layout.unified_buffer import UNTAGGED

SCALAR_STEP_NAMES = ("scalar load", "scalar store")  # used instead of a routine's symbol
SIMT_STEP_NAME = "SIMT call"


def begin_step(name: ir.Value, *, on_registers: bool) -> None:
    probes = get_core_state().probes
    probes.steps += 1
    probes.row = counters.find_row(name, probes.has_line_filter)
    counters.increment_counter("executed", 1)
    if not on_registers:
        with ir.if_then(get_core_state().pipes.vf_depth == 0):
            bank_conflicts.reset_history()
        probes.banks.per_repeat = 0
    with ir.if_unlikely(probes.limits_address != 0):
        _begin_recording(name)


def is_block_recordable() -> ir.Value:
    """Return whether there is a trace that selects this block and has not reached a limit."""
    probes, limits = get_core_state().probes, trace_log.get_limits()
    is_recordable = ir.LocalVariable(
        (probes.selected_core == 0) | (probes.selected_core == get_core_state().launch.task.cast(ir.u64) + 1)
    )
    is_recordable.value &= probes.limits_address != 0
    with ir.if_then(is_recordable.value):
        is_recordable.value = (limits.steps > 0) & (limits.bytes > 0)
    return is_recordable.value


def _is_step_selected() -> ir.Value:
    probes = get_core_state().probes
    is_selected: ir.Value = (
        (is_block_recordable() & (probes.steps > probes.skip))
        & ((probes.has_line_filter == 0) | (counters.get_current_row().is_selected != 0))
        & ((probes.has_vf_filter == 0) | (probes.selected_vf_depth != 0))
    )
    return is_selected


def _log_pending_scalar_store() -> None:
    with ir.if_then(get_core_state().probes.has_pending_store != 0):
        get_core_state().probes.has_pending_store = 0
        trace_log.add_ub_changes(trace_log.AFTER)


def _mark_all_ub_changed() -> None:
    trace_log.mark_blocks_changed(ir.const(ir.u32, 0), get_core_state().buffers.end[UNTAGGED] // BLOCK)


@ir.out_of_line(ir.u64)
def _begin_recording(name: ir.Value) -> None:
    probes = get_core_state().probes
    _log_pending_scalar_store()
    probes.is_recording = _is_step_selected()
    with ir.if_then(trace_log.is_recording()):
        trace_log.get_limits().steps -= 1
        vf = ir.select(get_core_state().pipes.vf_depth != 0, probes.vfs, 0)
        gm_time, core_index = get_core_state().gm.time, get_core_state().launch.task
        trace_log.add_entry(
            TraceEvent.STEP,
            gm_time,
            address=get_call_site(),
            stride=name,
            count=probes.steps,
            size=vf,
            extra=core_index,
        )
        with ir.if_then(get_core_state().request.python_site != 0):  # Python writes UB directly
            _mark_all_ub_changed()
        trace_log.add_ub_changes(trace_log.BEFORE)
        trace_log.add_buffer_changes(trace_log.BEFORE)


def end_step(*, has_pending_store: bool = False) -> None:
    probes = get_core_state().probes
    with ir.if_unlikely(trace_log.is_recording()):
        if has_pending_store:
            probes.has_pending_store = 1
        else:
            trace_log.add_ub_changes(trace_log.AFTER)
            trace_log.add_buffer_changes(trace_log.AFTER)
    probes.row = probes.is_recording = probes.buffer_name = 0


def begin_block() -> None:
    probes = get_core_state().probes
    probes.epoch += 1
    probes.steps = probes.selected_vf_depth = probes.row = 0
    ir.fill(probes.used.address(), 0, ProbeState.used.size)
    counters.mark_blocks_used(
        ir.const(ir.u64, 0), get_core_state().arrays.bottom.cast(ir.u64) // BLOCK
    )  # the arguments of a standalone VF
    _mark_all_ub_changed()


def end_block() -> None:
    _log_pending_scalar_store()
    counters.store_peak_usage()


def enter_vf() -> None:
    probes, depth = get_core_state().probes, get_core_state().pipes.vf_depth
    with ir.if_then(depth == 1):
        probes.vfs += 1
        bank_conflicts.reset_history()
    with ir.if_unlikely((probes.has_vf_filter != 0) & (probes.selected_vf_depth == 0)):
        is_selected = probes.rows[counters.find_row(ir.const(ir.u64, 0), probes.has_vf_filter)].is_selected != 0
        probes.selected_vf_depth = ir.select(is_selected, depth, 0)


def leave_vf() -> None:
    probes = get_core_state().probes
    probes.selected_vf_depth = ir.select(
        probes.selected_vf_depth > get_core_state().pipes.vf_depth, 0, probes.selected_vf_depth
    )
