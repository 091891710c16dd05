"""Non-fatal faults. Python formats the first occurrence of each; native code counts the repeats."""

import zlib
from collections.abc import Callable

from ascsim import ir
from ascsim.ir.function_builder import get_current_builder
from ascsim.state import upcalls
from ascsim.state.emit_context import (
    UpcallHandler,
    emit_upcall,
    get_call_site,
    get_codegen_options,
    get_core_state,
    is_checking_enabled,
)
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.global_memory import ROW_HASH_MULTIPLIER
from ascsim.state.layout.probes import MAX_RECORDED_FINDINGS
from ascsim.state.layout.shadow_memory import FAULT_COUNTER_COUNT


def report_once(
    handler: UpcallHandler, *arguments: ir.Value | int | str, related_site: ir.Value | int = 0, per_access: bool = False
) -> None:
    """Emit an upcall to a `handler` that records one fault. It runs once per call site and `related_site`.

    If `per_access` is true, all blocks of one access count as one occurrence.
    """
    key = (
        get_call_site()
        + zlib.crc32(f"{handler.__module__}:{handler.__name__}".encode())
        + related_site * ROW_HASH_MULTIPLIER
    )
    with ir.if_then(is_new := _count_occurrence(key, int(per_access))):
        emit_upcall(handler, *arguments)
        get_core_state().fault_counters.reporting = 0
    if get_codegen_options().traced:
        _record_repeat(key, is_new, lambda: emit_upcall(handler, *arguments))


def check_or_report(condition: ir.Value, message: str, *values: ir.Value | int) -> None:
    """Report a non-fatal `bad-argument` error unless `condition` holds. `values` fill the `{}` in `message`."""
    get_current_builder().documented_constraints.append(f"{FindingCode.BAD_ARGUMENT}: {message}")
    if is_checking_enabled():
        with ir.if_unlikely(~condition):
            report_once(upcalls.record_constraint_fault, message, *values)


def check_or_warn(condition: ir.Value, message: str, *values: ir.Value | int) -> None:
    """Warn unless `condition` holds. Use it for documented constraints that the Ascend 950 does not need."""
    get_current_builder().documented_constraints.append(f"{FindingCode.BAD_ARGUMENT}: {message}")
    if is_checking_enabled():
        with ir.if_unlikely(~condition):
            report_once(upcalls.record_constraint_warning, message, *values)


@ir.out_of_line(ir.u64, ir.boolean, returns=ir.boolean, attributes="cold")
def _count_occurrence(key: ir.Value, per_access: ir.Value) -> int:
    counters = get_core_state().fault_counters
    get_core_state().vf.has_fault = 1
    access_time = ir.reduce("add", get_core_state().shadow.clocks.vector()).as_unsigned()
    for attempt in ir.for_range(FAULT_COUNTER_COUNT):
        entry = (((key * ROW_HASH_MULTIPLIER) >> 32) + attempt) % FAULT_COUNTER_COUNT
        with ir.if_then(counters.keys[entry] == key):
            counters.repeats[entry] += (~per_access | (counters.last_access_epochs[entry] != access_time)).cast(ir.u64)
            counters.last_access_epochs[entry] = access_time
            ir.ret(ir.const(ir.boolean, 0))
        with ir.if_then(counters.keys[entry] == 0):
            counters.keys[entry], counters.last_access_epochs[entry] = key, access_time
            counters.reporting = (entry + 1).cast(ir.u32)
            ir.ret(ir.const(ir.boolean, 1))
    return 1


def _record_repeat(key: ir.Value, is_new: ir.Value, report: Callable[[], object]) -> None:
    """Call `report` again at a finding's first traced occurrence, if its first occurrence was not traced."""
    with ir.if_unlikely(get_core_state().probes.is_recording != 0), ir.if_then(_add_finding_key(key) & ~is_new):
        get_core_state().probes.is_repeat = 1
        report()
        get_core_state().probes.is_repeat = 0


@ir.out_of_line(ir.u64, returns=ir.boolean, attributes="cold")
def _add_finding_key(key: ir.Value) -> int:
    """Return whether `key` was added. The table is larger than the number of findings that a page shows."""
    probes = get_core_state().probes
    for index in ir.for_range(probes.finding_count):
        with ir.if_then(probes.finding_keys[index] == key):
            ir.ret(ir.const(ir.boolean, 0))
    with ir.if_then(probes.finding_count == MAX_RECORDED_FINDINGS):
        ir.ret(ir.const(ir.boolean, 0))
    probes.finding_keys[probes.finding_count] = key
    probes.finding_count += 1
    return 1
