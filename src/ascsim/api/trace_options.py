"""The `trace` and `profile` arguments of `load` and `Core`."""

import os
from pathlib import Path

from ascsim.frontend.build_options import has_source_suffix
from ascsim.report.trace.options import Trace
lazy from ascsim.runtime.trace_session import TraceSession

type TraceArgument = Trace | str | os.PathLike[str] | None


def create_trace_session(trace: TraceArgument, profile: bool) -> TraceSession | None:
    if trace is None and not profile:
        return None

    if not isinstance(trace, Trace | str | os.PathLike | None):
        raise TypeError(f"trace must be the path of the page to write, or an ascsim.Trace, got {trace!r}")
    if trace is not None:
        trace = trace if isinstance(trace, Trace) else Trace(trace)
        page = Path(trace.path)
        if has_source_suffix(page) or page.is_dir():
            raise ValueError(f"the trace page would overwrite {page}")
        if not page.parent.is_dir():
            raise ValueError(f"the directory {page.parent} for the trace page does not exist")
    return TraceSession(trace)
