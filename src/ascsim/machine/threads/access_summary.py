"""Passes the accesses of a SIMT call, merged into ranges, to the checks for races with other pipes and cores.

All threads together are one instruction of the V pipe, so those checks do not need the order of its accesses.
"""

from ascsim import ir, probes
from ascsim.sanitizer.core_races import access_log
from ascsim.sanitizer.definedness import gm_shadow
from ascsim.sanitizer.pipe_races import gm_races, ub_fast_path
from ascsim.sanitizer.pipe_races.access_descriptor import AccessKind
from ascsim.sanitizer.thread_races import race_check, shadow_pages, stamps, warp_clocks
from ascsim.sanitizer.thread_races.stamps import get_group, get_shadow
from ascsim.state.emit_context import get_core_state, override_call_site
from ascsim.state.layout.access_cursors import close_cursors
from ascsim.state.layout.global_memory import ATOMIC, SCALAR, WRITES
from ascsim.state.layout.simt import NO_THREAD, ThreadAccess
from ascsim.state.layout.unified_buffer import UB_BYTES
from ascsim.target.access_classes import AccessClass

THREAD_NAME = "a SIMT thread"  # the instruction name in findings
_LOAD, _STORE = (AccessKind(item).descriptor_bits for item in (AccessClass.VF_SCALAR_LOAD, AccessClass.VF_SCALAR_STORE))


def is_simt_vf() -> ir.Value:
    """Return whether a kernel has started the threads. Otherwise they are the kernel."""
    return get_group().launch.grid[0] == 0


def is_synchronizing(kind: ir.Value) -> ir.Value:
    return (kind == ThreadAccess.POLLING_READ) | (kind == ThreadAccess.SYNCHRONIZING_ATOMIC)


def prevent_clock_overflow(clock: ir.Value, limit: int = stamps.MAX_CLOCK) -> None:
    with ir.if_unlikely(clock >= limit):
        flush_shadow()


@ir.out_of_line()
def flush_shadow() -> None:
    """Check the recorded accesses against the other pipes, log them for the other cores, and forget them."""
    race_check.resolve_pending_race()
    close_cursors(get_core_state().shadow.access_cursors)
    start_time = get_core_state().gm.time = get_core_state().gm.time + 1
    # Plain accesses are logged last, since they may depend on what the synchronizing ones have acquired.
    for is_plain in ir.for_range(ir.const(ir.u32, 2), start=get_shadow().has_synchronizing_site ^ 1):

        def visit(index: ir.Value, address: ir.Value, size: ir.Value, is_plain: ir.Value = is_plain) -> None:
            with ir.if_then(is_synchronizing(shadow_pages.get_kind(index)) == (is_plain == 0)):
                _record_range(index, address, size, start_time)

        shadow_pages.sweep_ranges(visit)
    shadow_pages.clear_tables()
    warp_clocks.reset_clocks()
    with ir.if_then(get_group().current != NO_THREAD):
        warp_clocks.select_thread(get_group().current)


@ir.out_of_line(attributes="cold")
def publish_definedness() -> None:
    """Mark the global memory that the threads have written so far as defined, before another core runs."""

    def visit(index: ir.Value, address: ir.Value, size: ir.Value) -> None:
        with ir.if_then(shadow_pages.get_kind(index) >= ThreadAccess.WRITE):
            gm_shadow.check_and_record_access(address, size, WRITES)

    shadow_pages.sweep_ranges(visit)


@ir.out_of_line(ir.u32, ir.u64, ir.u64, ir.u32)
def _record_range(index: ir.Value, address: ir.Value, size: ir.Value, start_time: ir.Value) -> None:
    kind, offset = shadow_pages.get_kind(index), address - get_core_state().ub.host
    is_write, has_other_pipes = kind >= ThreadAccess.WRITE, is_simt_vf()
    descriptor = ir.select(is_write, ir.const(ir.u32, _STORE), _LOAD)
    with override_call_site(shadow_pages.get_site(index), THREAD_NAME):
        with ir.if_then(offset < UB_BYTES):
            probes.record_ub_range(offset, size, descriptor)
            with ir.if_then(has_other_pipes):
                ub_fast_path.check_and_record_range(descriptor, offset.cast(ir.i32), (offset + size).cast(ir.i32))
            ir.ret()
        is_atomic = (kind >= ThreadAccess.ATOMIC) | (kind == ThreadAccess.POLLING_READ)
        access_flags = is_write.cast(ir.u32) * WRITES | is_atomic.cast(ir.u32) * ATOMIC
        probes.record_gm_range(address, size, descriptor, access_flags)
        with ir.if_then(has_other_pipes):
            gm_races.check_and_record_access(address, size, descriptor, access_flags | SCALAR)
        with ir.if_then(is_write & gm_shadow.has_regions()):
            gm_shadow.check_and_record_access(address, size, WRITES)
        with ir.if_then(get_core_state().gm.logging != 0):
            # In the log, an atomic operation synchronizes only with the flag SCALAR.
            access_flags |= (kind != ThreadAccess.ATOMIC).cast(ir.u32) * SCALAR
            access_log.log_access(address, size, access_flags, address)
            with ir.if_then((get_shadow().has_fenced != 0) & ~is_synchronizing(kind)):
                access_log.backdate_range(start_time)
