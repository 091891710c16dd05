"""The generated code that checks a write to global memory against the ranges of write_watch.py."""

import ctypes

from ascsim import ir
from ascsim.sanitizer.messages import gm_bounds
from ascsim.state.emit_context import emit_fatal_upcall, get_core_state
from ascsim.state.layout.global_memory import WatchedRange


def check_write(address: ir.Value, size: ir.Value) -> None:
    with ir.if_unlikely(get_core_state().gm.watched_count != 0):
        _check_write(address, size)


@ir.out_of_line(ir.u64, ir.u64)
def _check_write(address: ir.Value, size: ir.Value) -> None:
    def get_entry(index: ir.Value) -> WatchedRange[ir.Value]:
        return WatchedRange[ir.Value].view_at(get_core_state().gm.watched + index * ctypes.sizeof(WatchedRange))

    low, high = ir.LocalVariable(0), ir.LocalVariable(get_core_state().gm.watched_count)
    with ir.while_loop(lambda: low.value < high.value):
        middle = (low.value + high.value) >> 1
        is_before = get_entry(middle).end <= address
        low.value, high.value = ir.select(is_before, middle + 1, low.value), ir.select(is_before, high.value, middle)
    for index in ir.for_range(get_core_state().gm.watched_count, start=low.value):
        entry = get_entry(index)
        with ir.if_then(entry.begin >= address + size):
            ir.ret()
        with ir.if_unlikely(entry.is_read_only != 0):
            emit_fatal_upcall(gm_bounds.reject_read_only_write, address, size)
        with ir.if_unlikely(entry.is_written == 0):  # an unconditional store would contend among host threads
            entry.is_written = 1
