"""Faults of SIMT threads: races, barriers and the limits of a call."""

from ascsim.sanitizer.messages import formatting
from ascsim.state.core_instance import CoreInstance
from ascsim.state.faults import Fault
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.simt import BuiltIn, ThreadAccess
from ascsim.state.layout.unified_buffer import UB_BYTES
from ascsim.state.thread_group import describe_thread, get_thread_group
from ascsim.target.dav3510 import MAX_THREAD_COUNT, WARP_SIZE


def _describe_access(kind: int) -> str:
    return "reads" if kind < ThreadAccess.WRITE else "writes" if kind < ThreadAccess.ATOMIC else "atomically updates"


def report_race(
    core: CoreInstance, thread: int, kind: int, other: int, other_kind: int, other_site: int, address: int, size: int
) -> None:
    if 0 <= (offset := address - core.state.ub.host) < UB_BYTES:
        location = formatting.describe_ub_range(core, offset, size)
    else:
        location = f"{formatting.describe_gm_range(core.allocations, address, size)} in global memory"
    other_access = f"{describe_thread(core, other)} {_describe_access(other_kind)} them"
    message = f"{describe_thread(core, thread)} {_describe_access(kind)} {location}, {other_access}"
    advice = "call asc_syncthreads() between the two accesses"
    if core.state.request.site == other_site or min(kind, other_kind) >= ThreadAccess.WRITE:
        advice = f"give each thread bytes of its own, make both accesses atomic, or {advice}"
    related = [(other_site, f"{other_access} here")]
    core.record_fault(
        Fault(FindingCode.THREAD_RACE, f"{message}, and nothing orders the two", related=related, help=advice)
    )


def report_divergent_barrier(core: CoreInstance) -> None:
    group, thread_count = get_thread_group(core), core.state.simt.built_ins[BuiltIn.THREAD_COUNT]
    absent = next(n for n in range(thread_count) if group.finished_lanes[n // WARP_SIZE] >> n % WARP_SIZE & 1)
    waiting, returned = describe_thread(core, group.barrier_thread), describe_thread(core, absent)
    message = (
        f"only {group.barrier_count} of {thread_count} threads reach this barrier, so the block hangs: "
        f"{waiting} waits here, but {returned} has returned"
    )
    notes = (
        (group.previous_barrier_site, f"the last barrier that {returned} reached"),
        (group.launch.site, "the threads are started here"),
    )
    advice = "make every thread execute each barrier: move it out of the branch, and do not return before it"
    related = [(site, note) for site, note in notes if site]
    core.record_fault(Fault(FindingCode.DIVERGENT_BARRIER, message, related=related, help=advice))


def report_undefined_store(core: CoreInstance, origin: int, is_ub: int) -> None:
    """Report the store of an undefined result. In UB it is a warning, since the value may never be read."""
    thread = describe_thread(core, get_thread_group(core).current)
    fault = Fault(
        FindingCode.UNDEFINED_DATA,
        f"{thread} stores an undefined value to {'UB' if is_ub else 'global memory'}",
        related=[(origin, "it depends on the result of this call")],
        help="a shuffle from an inactive lane, and an atomic add of half or bfloat16_t, return an undefined value",
        severity="warning" if is_ub else "error",
    )
    core.record_fault(fault)


def raise_invalid_block_size(core: CoreInstance, width: int, height: int, depth: int) -> None:
    size = f"{width}" if height == depth == 1 else f"{width} x {height} x {depth}"
    raise Fault(FindingCode.BAD_ARGUMENT, f"a block must have 1 to {MAX_THREAD_COUNT} threads, got {size}")


def raise_launch_bound_exceeded(core: CoreInstance, bound: int) -> None:
    thread_count = core.state.simt.built_ins[BuiltIn.THREAD_COUNT]
    raise Fault(
        FindingCode.BAD_ARGUMENT,
        f"the block has {thread_count} threads, but the function's launch bound is {bound}",
        get_thread_group(core).launch.site,
        [(core.state.request.site, "the function is defined here")],
        f"start fewer threads, or declare the function with __launch_bounds__({thread_count})",
    )


def report_ub_limit(core: CoreInstance, size: int, limit: int) -> None:
    """Report more than `limit` bytes of UB. It is a warning if the excess is an allocator's and is unwritten."""
    arrays = core.state.arrays
    is_declared = arrays.bottom + arrays.top + arrays.dynamic_size > limit
    is_harmless = not is_declared and core.get_undefined_mask(limit, size - limit).all()
    message = f"the kernel allocates {size} bytes of UB, but SIMT code allows {limit}"
    advice = "use less UB: 8 KiB are reserved, and the data cache of the threads needs at least 32 KiB"
    core.record_fault(
        Fault(FindingCode.UB_EXHAUSTED, message, help=advice, severity="warning" if is_harmless else "error")
    )


def report_undeclared_ub(core: CoreInstance, address: int, size: int) -> None:
    thread = describe_thread(core, get_thread_group(core).current)
    message = f"{thread} accesses {formatting.format_byte_range(address, size)} of UB, beyond the kernel's part of it"
    advice = "the data cache of the threads lies there; pass the size of an extern __ubuf__ array in the launch"
    core.record_fault(Fault(FindingCode.UB_BOUNDS, message, help=advice))
