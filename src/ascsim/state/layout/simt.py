"""The SIMT threads of a block: their scheduler and the shadow memory of their accesses."""

import enum
from typing import Annotated

from ascsim.state.layout.cxx_declarations import ClosureProcedure, ConstAddress
from ascsim.state.layout.fields import U8, U16, U32, U64, Array, Struct
from ascsim.target.dav3510 import MAX_THREAD_COUNT, WARP_SIZE

WARP_COUNT = MAX_THREAD_COUNT // WARP_SIZE
NO_THREAD = MAX_THREAD_COUNT
# The odd part staggers the tops of the stacks over the sets of the host's caches.
THREAD_STACK_BYTES = (256 << 10) + 576
WINDOW_COUNT = 64
SITE_COUNT = 512
BUCKET_COUNT = 1 << 16
PAGE_SHIFT = 8
MAX_PAGES = 1 << 20
MAX_CELL_BYTES = 1 << 30
MAX_COMPARED_BYTES = 32
RECENT_POLL_COUNT = 16


class BuiltIn(enum.IntEnum):
    """The index of a built-in variable in `SimtState.built_ins`. All but the last have the components x, y and z."""

    THREAD_INDEX, BLOCK_SIZE, BLOCK_INDEX, GRID_SIZE, THREAD_COUNT = range(0, 15, 3)


class ThreadAccess(enum.IntEnum):
    READ = 0
    VOLATILE_READ = 1
    POLLING_READ = 2  # the exit of a loop waits for it
    WRITE = 3
    RELEASE_WRITE = 4  # it follows a fence, so it may set a flag
    ATOMIC = 5
    SYNCHRONIZING_ATOMIC = 6  # it follows a fence, or the exit of a loop waits for it


class ThreadLaunch[V = int](Struct[V]):
    grid: Annotated[Array[U32], 3]  # zero for a SIMT VF, which has the grid of its kernel
    block: Annotated[Array[U32], 3]
    run_threads: ClosureProcedure  # the thread loop
    closure: ConstAddress
    site: U64  # of the launch in host code, or of the SIMT VF's call; may be 0 until the first thread starts


class AccessWindow[V = int](Struct[V]):
    """Accesses that start less than `size` bytes after the pointer `begin` are in bounds."""

    begin: U64
    size: U64


class SimtState[V = int](Struct[V]):
    built_ins: Annotated[Array[U32], BuiltIn.THREAD_COUNT + 1]
    shape: Annotated[Array[U32], 6]  # the grid and block sizes, if Python has launched the kernel
    access_handler: U64  # checks the accesses through raw pointers while threads run; otherwise 0
    # Scalar atomic operations call these in a thread. Through pointers, they do not link the scheduler.
    atomic_handler: U64
    spin_handler: U64
    group: U64  # the address of the `ThreadGroup`; 0 before the first SIMT call
    # Without checks, compiled code tests these inline. The reads come first, then the writes.
    windows: Annotated[Array[AccessWindow[V]], 2 * WINDOW_COUNT]


class AccessSite[V = int](Struct[V]):
    """A statement and its kind of access, with the allocation that it accessed last."""

    key: U64  # 8 * site + ThreadAccess; 0 for a free entry
    window: AccessWindow[V]
    host_begin: U64  # the host address of `window.begin`
    is_ub: U64
    bitmap: U64  # the undefined bits of UB, the defined bits of the allocation, or 0
    region_begin: U64  # the host address that bit 0 describes


class ShadowPage[V = int](Struct[V]):
    """The cells of 2**PAGE_SHIFT bytes. Each cell describes 2**`shift` bytes."""

    number: U64  # the host address >> PAGE_SHIFT
    cells: U64
    next: U32  # the index of the next page in its bucket, or 0
    shift: U32
    sweep: U64  # the last sweep that visited it


class ShadowCell[V = int](Struct[V]):
    """Stamps, as sanitizer/thread_races/stamps.py defines them; 0 for no access."""

    writer: U32
    reader: U32
    other: U32  # a second reader, or the write that an atomic `writer` has replaced


class PendingRace[V = int](Struct[V]):
    """Two unordered writes. They race unless the second, which has not been executed yet, preserves the bytes."""

    access: U64
    begin: U64
    size: U64
    stamp: U32
    previous_stamp: U32
    data: Annotated[Array[U8], MAX_COMPARED_BYTES]


class ThreadShadow[V = int](Struct[V]):
    stamp: U32  # of the running thread, without a site
    write_kind: U32  # of the running thread
    barrier_clock: U32
    has_fenced: U32
    has_synchronizing_site: U32
    site_count: U32
    page_count: U32
    cell_bytes: U64
    sweep: U64
    pending: PendingRace[V]
    clocks: Annotated[Array[U16], WARP_COUNT]
    released_clocks: Annotated[Array[U16], WARP_COUNT]
    has_warp_fenced: Annotated[Array[U8], WARP_COUNT]  # since the last barrier
    acquired_clocks: Annotated[Array[Array[U16]], WARP_COUNT, WARP_COUNT]
    used_sites: Annotated[Array[U16], SITE_COUNT]
    sites: Annotated[Array[AccessSite[V]], SITE_COUNT]
    buckets: Annotated[Array[U32], BUCKET_COUNT]
    pages: Annotated[Array[ShadowPage[V]], MAX_PAGES + 2]  # from index 1


class RecentPoll[V = int](Struct[V]):
    address: U64
    value: U64


class ThreadGroup[V = int](Struct[V]):
    """A context is the saved stack pointer of a suspended fiber."""

    launch: ThreadLaunch[V]
    function_site: U64  # the start of the function that the threads run
    stacks: U64
    cells: U64
    is_running: U32
    untagged_ub_limit: U32
    current: U32
    started_count: U32
    fiber_count: U32
    idle_count: U32
    ready_head: U32
    ready_tail: U32
    spinning_count: U32
    barrier_count: U32
    barrier_thread: U32  # the first to wait at the current barrier
    barrier_site: U64
    previous_barrier_site: U64
    core_context: U64  # of the core's own stack, once it has no thread left
    # A bit per lane.
    inactive_lanes: Annotated[Array[U32], WARP_COUNT]  # blocked or finished
    waiting_lanes: Annotated[Array[U32], WARP_COUNT]  # blocked in a warp collective
    finished_lanes: Annotated[Array[U32], WARP_COUNT]
    released_lanes: Annotated[Array[U32], WARP_COUNT]  # the participants of the latest collective
    undefined_lanes: Annotated[Array[U32], WARP_COUNT]  # those of them with an undefined operand
    recent_polls: Annotated[Array[RecentPoll[V]], RECENT_POLL_COUNT]
    ready: Annotated[Array[U16], MAX_THREAD_COUNT]  # a ring
    spinning: Annotated[Array[U16], MAX_THREAD_COUNT]
    spin_counts: Annotated[Array[U8], MAX_THREAD_COUNT]
    contexts: Annotated[Array[U64], MAX_THREAD_COUNT]
    idle_contexts: Annotated[Array[U64], MAX_THREAD_COUNT]
    positions: Annotated[Array[U32], MAX_THREAD_COUNT]  # see frontend/ir_passes/warp_positions.py
    operands: Annotated[Array[U64], MAX_THREAD_COUNT]
    released_operands: Annotated[Array[U64], MAX_THREAD_COUNT]
    # See frontend/ir_passes/undefined_results.py.
    undefined_flags: Annotated[Array[U8], MAX_THREAD_COUNT]
    undefined_origins: Annotated[Array[U64], MAX_THREAD_COUNT]  # the site of each thread's latest undefined result
    shadow: ThreadShadow[V]
