"""A stamp identifies one access in a u32: from the top, the thread, its warp's clock, a write bit and a site index."""

from ascsim import ir
from ascsim.state.emit_context import get_core_state
from ascsim.state.layout.simt import SITE_COUNT, ThreadGroup, ThreadShadow
from ascsim.target.dav3510 import WARP_SIZE

WRITE_BIT = SITE_COUNT
_CLOCK_SHIFT, _THREAD_SHIFT = 10, 21
MAX_CLOCK = (1 << (_THREAD_SHIFT - _CLOCK_SHIFT)) - 1


def get_group() -> ThreadGroup[ir.Value]:
    return ThreadGroup[ir.Value].view_at(get_core_state().simt.group)


def get_shadow() -> ThreadShadow[ir.Value]:
    return get_group().shadow


def make_stamp(thread: ir.Value, clock: ir.Value) -> ir.Value:
    return (thread << _THREAD_SHIFT) | (clock.cast(ir.u32) << _CLOCK_SHIFT)


def get_thread(stamp: ir.Value) -> ir.Value:
    return stamp >> _THREAD_SHIFT


def get_warp(stamp: ir.Value) -> ir.Value:
    return get_thread(stamp) // WARP_SIZE


def get_clock(stamp: ir.Value) -> ir.Value:
    return (stamp >> _CLOCK_SHIFT) & MAX_CLOCK


def is_write(stamp: ir.Value) -> ir.Value:
    return (stamp & WRITE_BIT) != 0


def get_site_index(stamp: ir.Value) -> ir.Value:
    return stamp % SITE_COUNT
