"""Happens-before between the threads of a block, as one vector clock per warp.

A barrier orders all threads, and a warp collective the lanes of its warp. A fence releases the earlier accesses of its
warp; any later atomic operation or volatile read acquires them, whatever its address. That can hide a race, but it
never invents one.
"""

from ascsim import ir
from ascsim.sanitizer.thread_races import stamps
from ascsim.sanitizer.thread_races.stamps import get_group, get_shadow
from ascsim.state.emit_context import get_core_state
from ascsim.state.layout.simt import WARP_COUNT, BuiltIn, ThreadAccess
from ascsim.target.dav3510 import WARP_SIZE

_CLOCKS_TYPE = ir.u16[WARP_COUNT]


def reset_clocks() -> None:
    shadow = get_shadow()
    shadow.barrier_clock = 1  # an empty stamp has clock 0, so it precedes every access
    shadow.clocks[0], shadow.released_clocks[0] = ir.const(_CLOCKS_TYPE, 1), ir.const(_CLOCKS_TYPE, 0)
    warp_count = (get_core_state().simt.built_ins[BuiltIn.THREAD_COUNT] + WARP_SIZE - 1) // WARP_SIZE
    ir.fill(shadow.acquired_clocks.address(), 0, warp_count.cast(ir.u64) * _CLOCKS_TYPE.size)


def clear_fences() -> None:
    ir.fill(get_shadow().has_warp_fenced.address(), 0, WARP_COUNT)


def select_thread(thread: ir.Value) -> None:
    shadow, warp = get_shadow(), thread // WARP_SIZE
    shadow.stamp = stamps.make_stamp(thread, shadow.clocks[warp])
    shadow.write_kind = shadow.has_warp_fenced[warp].cast(ir.u32) + ThreadAccess.WRITE


def get_latest_clock() -> ir.Value:
    return ir.reduce("umax", get_shadow().clocks.vector())


def add_barrier() -> None:
    shadow, clock = get_shadow(), get_latest_clock() + 1
    shadow.barrier_clock, shadow.clocks[0] = clock.cast(ir.u32), clock.splat(WARP_COUNT)
    clear_fences()


def add_warp_collective(warp: ir.Value) -> None:
    shadow = get_shadow()
    shadow.acquired_clocks[warp][warp] = shadow.clocks[warp] = shadow.clocks[warp] + 1


def release_accesses() -> None:
    shadow, warp = get_shadow(), get_group().current // WARP_SIZE
    shadow.released_clocks[0] = ir.maximum(shadow.released_clocks.vector(), shadow.acquired_clocks[warp].vector())
    shadow.released_clocks[warp] = shadow.clocks[warp] = shadow.clocks[warp] + 1
    shadow.has_warp_fenced[warp] = shadow.has_fenced = 1
    select_thread(get_group().current)


def acquire_accesses() -> None:
    shadow = get_shadow()
    with ir.if_then(shadow.has_fenced != 0):
        acquired = shadow.acquired_clocks[get_group().current // WARP_SIZE]
        acquired[0] = ir.maximum(acquired.vector(), shadow.released_clocks.vector())


def may_be_unordered(previous: ir.Value, stamp: ir.Value) -> ir.Value:
    """Return whether neither program order nor a barrier orders the access `previous` before `stamp`."""
    is_recent = stamps.get_clock(previous) >= get_shadow().barrier_clock
    return is_recent & (stamps.get_thread(previous ^ stamp) != 0)


def is_unordered(previous: ir.Value, stamp: ir.Value) -> ir.Value:
    acquired = get_shadow().acquired_clocks[stamps.get_warp(stamp)][stamps.get_warp(previous)]
    return may_be_unordered(previous, stamp) & (stamps.get_clock(previous) >= acquired.cast(ir.u32))
