"""The routines whose calls frontend/ir_passes/undefined_results.py inserts."""

from ascsim import ir
from ascsim.isa.simt.thread_context import are_threads_running
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.memory import scalar_access
from ascsim.machine.threads import scheduler
from ascsim.sanitizer.messages import threads
from ascsim.sanitizer.thread_races.stamps import get_group
from ascsim.state import tagged_pointer
from ascsim.state.emit_context import get_call_site, is_checking_enabled
from ascsim.state.fault_deduplication import report_once
from ascsim.target.dav3510 import WARP_SIZE


def mark_result(is_undefined: ir.Value, source_lane: ir.Value | None = None) -> None:
    """Set the flag of the running thread. The origin is that of `source_lane`, or else the current site."""
    if is_checking_enabled():
        group = get_group()
        group.undefined_flags[group.current] = is_undefined
        with ir.if_unlikely(is_undefined):
            source = None if source_lane is None else (group.current & -WARP_SIZE) + source_lane
            group.undefined_origins[group.current] = (
                get_call_site() if source is None else group.undefined_origins[source]
            )


def get_undefined_operands() -> ir.Value:
    """Return the mask of the lanes that passed an undefined operand to the latest collective of this warp."""
    return get_group().undefined_lanes[get_group().current // WARP_SIZE]


@instruction(Overload("op::set_result_undefined(bool is_undefined)"), attributes=presets.SIMT_INTERNAL)
def set_result_undefined(is_undefined: ir.Value) -> None:
    if is_checking_enabled():
        with ir.if_then(are_threads_running()):
            get_group().undefined_flags[get_group().current] = is_undefined


@instruction(Overload("bool op::is_result_undefined()"), attributes=presets.SIMT_INTERNAL)
def is_result_undefined() -> int:
    if is_checking_enabled():
        with ir.if_then(are_threads_running()):
            ir.ret(get_group().undefined_flags[get_group().current].cast(ir.u64))
    return 0


@instruction(Overload("op::check_undefined_store(uint64_t pointer)"), attributes=presets.SIMT_INTERNAL)
def check_undefined_store(pointer: ir.Value) -> None:
    if is_checking_enabled():
        with ir.if_then(~(scheduler.is_on_thread_stack(pointer) | scalar_access.is_on_core_stack(pointer))):
            origin = get_group().undefined_origins[get_group().current]
            report_once(threads.report_undefined_store, origin, tagged_pointer.is_ub_pointer(pointer))
