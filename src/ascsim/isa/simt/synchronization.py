"""The block barrier and the fences."""

from ascsim.isa.simt.thread_context import SIMT, require_threads
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.threads import scheduler


@instruction(
    Overload("asc_syncthreads()", aliases=[f"{SIMT}ThreadBarrier"]),
    fidelity="Threads that wait at different barriers release each other. After a `divergent-barrier` they continue.",
    attributes=presets.SIMT_SYNC,
)
def synchronize_threads() -> None:
    """Wait until all threads of the block have reached a barrier. Their earlier accesses are then visible."""
    require_threads()
    scheduler.wait_at_barrier()


@instruction(
    Overload("asc_threadfence()", aliases=["asc_threadfence_block", f"{SIMT}ThreadFence"]),
    fidelity="The threads' data cache is not modeled, so a load is never stale. Both fences have the same effect.",
    attributes=presets.SIMT_SYNC,
)
def add_thread_fence() -> None:
    """Order the earlier accesses of this thread before its later ones, without waiting for other threads."""
    require_threads()
    scheduler.add_fence()
