"""Cores run in parallel, but operations whose order is observable run in block order, as on one host thread."""

from ascsim import ir
from ascsim.machine.sync import mailboxes
from ascsim.state import emit_context
from ascsim.state.layout.launch import MAX_POLL_BYTES


def wait_for_earlier_blocks() -> None:
    """Block until all earlier tasks have finished. Call before atomics, output and cross-core synchronization."""
    with ir.if_unlikely(emit_context.get_core_state().launch.has_pending_predecessors != 0):
        emit_context.emit_upcall(mailboxes.request_serialization)


def track_polling(address: ir.Value, size: ir.Value, write: bool) -> None:
    """Count consecutive small reads of global memory, to detect a core that polls for another core's write."""
    launch = emit_context.get_core_state().launch
    if write:
        launch.polling_read_count = 0
        return
    read_count = ir.select(size > MAX_POLL_BYTES, 0, launch.polling_read_count + 1)
    is_window_start = read_count % mailboxes.POLL_WINDOW == 1
    launch.polling_read_count = read_count
    launch.lowest_read = ir.select(is_window_start | (address < launch.lowest_read), address, launch.lowest_read)
    launch.highest_read = ir.select(is_window_start | (address > launch.highest_read), address, launch.highest_read)
    with ir.if_unlikely((read_count % mailboxes.POLL_WINDOW == 0) & (read_count != 0)):
        emit_context.emit_upcall(mailboxes.report_polling_window)
