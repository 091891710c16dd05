"""The happens-before relation within a core, as vector clocks with one component per access class.

`shadow.clocks` holds the current epoch of each class. `pipes.synchronized_clocks[a]` is the vector clock of class a.
Synchronization is a release of a clock by one pipe and its acquisition by another, as in ThreadSanitizer.
A `pipe` parameter is a `Pipe`, or a run-time value that holds its number.
"""

import ctypes

from ascsim import ir, probes
from ascsim.sanitizer.messages.limits import report_limit
from ascsim.sanitizer.pipe_races import gm_archive
from ascsim.sanitizer.pipe_races.class_sets import (
    CLASS_SET_TYPE,
    SCALAR_CLASSES,
    find_later_classes,
    get_class_pipe,
    get_first_class,
    get_pipe_classes,
    make_pipe_value,
)
from ascsim.state.emit_context import get_core_state, is_checking_enabled
from ascsim.state.fault_deduplication import report_once
from ascsim.state.layout.access_cursors import close_cursors
from ascsim.state.layout.fields import get_ctype
from ascsim.state.layout.global_memory import RecentAccessRing
from ascsim.state.layout.pipe_order import CLOCK_WIDTH, VectorClock
from ascsim.state.layout.shadow_memory import EPOCH_STEP, ShadowMemory
from ascsim.target.access_classes import AccessClass
from ascsim.target.pipes import Pipe

VECTOR_CLOCK_TYPE = ir.i32[CLOCK_WIDTH]
MAX_EPOCH = 1 << 30


def release_clock(pipe: Pipe | ir.Value) -> ir.Value:
    """Return a vector clock that covers all accesses issued to `pipe` so far, and all that `pipe` has acquired."""
    return _release_for_classes(get_pipe_classes(pipe)) if is_checking_enabled() else ir.const(VECTOR_CLOCK_TYPE, 0)


def acquire_clock(pipe: Pipe | ir.Value, clock: ir.Value) -> None:
    """Order all later accesses of `pipe` after the vector clock `clock`."""
    if is_checking_enabled():
        # The scalar unit issues every instruction, so its wait blocks all pipes.
        _acquire_for_classes(
            ir.select(make_pipe_value(pipe) == Pipe.S, get_pipe_classes(Pipe.ALL), get_pipe_classes(pipe)), clock
        )


def add_happens_before(source: Pipe | ir.Value, target: Pipe | ir.Value) -> None:
    """Order later accesses of `target` after earlier ones of `source`, like a flag that is set and then awaited."""
    acquire_clock(target, release_clock(source))


def add_pipe_barrier(pipe: Pipe | ir.Value = Pipe.ALL) -> None:
    probes.record_sync(probes.SyncOperation.BARRIER, pipe)
    add_happens_before(pipe, pipe)


def complete_scalar_reads() -> None:
    """Order all later accesses after the scalar reads so far, because the scalar unit has waited for their values."""
    clocks, synchronized_clocks = get_core_state().shadow.clocks, get_core_state().pipes.synchronized_clocks
    epoch = clocks[AccessClass.SCALAR_LOAD]
    with ir.if_then(epoch > synchronized_clocks[AccessClass.SCALAR_STORE][AccessClass.SCALAR_LOAD]):
        close_cursors(get_core_state().shadow.access_cursors)
        get_core_state().gm.extensible_rings = 0
        acquire_clock(Pipe.S, ir.const(VECTOR_CLOCK_TYPE, 0).with_lane(AccessClass.SCALAR_LOAD, epoch))


def suppress_follow_up_races(conflicting_class: ir.Value, access_class: ir.Value) -> None:
    """Add the synchronization that a reported race lacks, so that other races with that cause are not reported."""
    with ir.if_else(get_class_pipe(conflicting_class) == get_class_pipe(access_class)) as otherwise:
        # The barrier belongs before the current access, so it excludes that access's epoch.
        epoch = (
            get_core_state().shadow.clocks[conflicting_class]
            - (conflicting_class == access_class).cast(ir.i32) * EPOCH_STEP
        )
        clock = ir.const(VECTOR_CLOCK_TYPE, 0).with_lane(conflicting_class, epoch)
        _acquire_for_classes((1 << access_class).cast(CLASS_SET_TYPE), clock)
        otherwise()
        add_happens_before(get_class_pipe(conflicting_class), get_class_pipe(access_class))


@ir.out_of_line(CLASS_SET_TYPE, returns=VECTOR_CLOCK_TYPE)
def _release_for_classes(classes: ir.Value) -> ir.Value:
    get_core_state().gm.extensible_rings = 0
    synchronized_clock = get_core_state().pipes.synchronized_clocks[get_first_class(classes)].vector()
    clock = ir.select(classes.bitcast(ir.boolean), get_core_state().shadow.clocks.vector(), synchronized_clock)
    return ir.select(classes != 0, clock, 0)


@ir.out_of_line(CLASS_SET_TYPE, VECTOR_CLOCK_TYPE)
def _acquire_for_classes(classes: ir.Value, clock: ir.Value) -> None:
    clock = ir.minimum(clock, get_core_state().shadow.clocks.vector())  # `clock` may predate a reset
    for access_class in ir.for_each_set_bit(classes):
        synchronized_clock = get_core_state().pipes.synchronized_clocks[access_class]
        synchronized_clock[0] = ir.maximum(synchronized_clock.vector(), clock)
    _update_scalar_access_flag()


def _update_scalar_access_flag() -> None:
    clocks = get_core_state().pipes.synchronized_clocks
    vector_unit_clock = ir.minimum(clocks[AccessClass.VEC_LOAD].vector(), clocks[AccessClass.VEC_STORE].vector())
    get_core_state().pipes.has_unordered_scalar_access = (find_later_classes(vector_unit_clock) & SCALAR_CLASSES) != 0


@ir.out_of_line(CLASS_SET_TYPE, CLASS_SET_TYPE)
def add_local_barrier(sources: ir.Value, targets: ir.Value) -> None:
    """Inside a VF, order later accesses of the class set `targets` after earlier ones of the class set `sources`."""
    pipes, clocks = get_core_state().pipes, get_core_state().shadow.clocks
    clock = ir.LocalVariable(ir.select(sources.bitcast(ir.boolean), clocks.vector(), 0))
    # Order is transitive through a class only if that class has made an access since it acquired a clock.
    for access_class in ir.for_each_set_bit(find_later_classes(pipes.last_barrier_clock.vector())):
        pipes.acquired_clocks[access_class][0] = pipes.synchronized_clocks[access_class].vector()
    pipes.last_barrier_clock[0] = clocks.vector()
    for source in ir.for_each_set_bit(sources):
        clock.value = ir.maximum(clock.value, pipes.acquired_clocks[source].vector())
    _acquire_for_classes(targets, clock.value)
    reset_clocks_before_overflow()


def reset_clocks_before_overflow() -> None:
    """Reset all clocks to 0 once an epoch reaches MAX_EPOCH. Races across the reset are not detected."""
    with ir.if_unlikely(_has_reached_epoch(MAX_EPOCH)):
        _reset_clocks_within_block()


def reset_clocks_between_blocks() -> None:
    """Reset the clocks early, where no race is lost, so that each block has at least half of the epochs."""
    with ir.if_unlikely(_has_reached_epoch(MAX_EPOCH // 2)):
        _reset_clocks()


def _has_reached_epoch(epoch: int) -> ir.Value:
    return (get_core_state().shadow.clocks.vector().as_unsigned() >= epoch).any()


@ir.out_of_line(attributes="cold")
def _reset_clocks_within_block() -> None:
    limit = f"{MAX_EPOCH // 2 // EPOCH_STEP:,} accesses of one kind in a block"
    report_once(report_limit, limit, "a race between an earlier and a later access is not reported")
    _reset_clocks()


@ir.out_of_line(attributes="cold")
def _reset_clocks() -> None:
    pipes, shadow = get_core_state().pipes, get_core_state().shadow
    ir.fill(shadow.timestamps.address(), 0, ShadowMemory.timestamps.size)
    for clock_table in (pipes.synchronized_clocks, pipes.acquired_clocks):
        ir.fill(clock_table.address(), 0, CLOCK_WIDTH * ctypes.sizeof(get_ctype(VectorClock)))
    for mutex in ir.for_range(shadow.mutexes.length):
        shadow.mutexes[mutex].clock[0] = ir.const(VECTOR_CLOCK_TYPE, 0)
    shadow.clocks[0] = pipes.last_barrier_clock[0] = ir.const(VECTOR_CLOCK_TYPE, 0)
    gm_archive.clear_archives()
    for access_class in ir.for_range(CLOCK_WIDTH):
        ir.fill(shadow.recent_accesses[access_class].timestamps.address(), 0, RecentAccessRing.timestamps.size)
