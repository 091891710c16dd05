"""The happens-before state of a core: vector clocks, flags and mutexes."""

from typing import Annotated

from ascsim.state.layout.fields import I32, U8, U32, U64, Array, Struct
from ascsim.target.core_kinds import VECTOR_CORE
from ascsim.target.pipes import EVENT_ID_COUNT, MUTEX_COUNT, PIPES, Pipe

# The kind of core that `CoreState` describes. Every clock width, class set and conflict table derives from it.
CORE_KIND = VECTOR_CORE
CLOCK_WIDTH = CORE_KIND.clock_width
FLAG_COUNT = len(PIPES) * len(PIPES) * EVENT_ID_COUNT

type VectorClock = Annotated[Array[I32], CLOCK_WIDTH]  # one epoch per access class; all zeros orders nothing


def decode_flag_index(flag_index: int) -> tuple[Pipe, Pipe, int]:
    """Return the source pipe, target pipe and event id of an index into the flag arrays."""
    pair_index, event_id = divmod(flag_index, EVENT_ID_COUNT)
    source_index, target_index = divmod(pair_index, len(PIPES))
    return PIPES[source_index], PIPES[target_index], event_id


class PipeOrderState[V = int](Struct[V]):
    has_unordered_scalar_access: U32  # whether some scalar access may be unordered with the next vector access
    vf_depth: U32
    auto_sync: U32
    flags_set: Annotated[Array[U8], FLAG_COUNT]
    flags_awaited: Annotated[Array[U8], FLAG_COUNT]  # whether a wait was issued before its set
    blocked_wait_count: U32  # the number of nonzero entries in `flags_awaited`
    mutex_depths: Annotated[Array[U8], MUTEX_COUNT]
    # The vector clocks come last, next to the shadow memory, which begins on a cache line.
    # [a][b]: accesses of b up to this epoch happen before the next access of a.
    synchronized_clocks: Annotated[Array[VectorClock], CLOCK_WIDTH]
    last_barrier_clock: VectorClock  # the current epochs at the last LocalMemBar
    # The synchronized clock of each class at its last access before that barrier.
    acquired_clocks: Annotated[Array[VectorClock], CLOCK_WIDTH]


class FlagState[V = int](Struct[V]):
    clock: VectorClock  # released by the last set
    site: U64
    blocked_epoch: I32  # the target pipe's epoch at a wait that preceded its set
    padding: I32


class MutexState[V = int](Struct[V]):
    clock: VectorClock  # the join of the clocks released by all unlocks
    site: U64
    waiter_site: U64  # the first lock that found the mutex held
    pipe: U32  # the last pipe that locked it
    padding: U32
