"""Definitions that the SIMT instructions share."""

from ascsim import ir
from ascsim.state.emit_context import check_or_abort, get_core_state

SIMT = "AscendC::Simt::"


def are_threads_running() -> ir.Value:
    return get_core_state().simt.access_handler != 0


def require_threads() -> None:
    check_or_abort(are_threads_running(), "the caller must be a SIMT thread")
