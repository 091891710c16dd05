"""The options of a run."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # not `lazy`: `dataclass` evaluates annotations, which would import NumPy at start-up
    from ascsim.report.suppressions import Suppressions
    from ascsim.runtime.trace_session import TraceSession


@dataclass(frozen=True)
class Settings:
    check: bool = True
    auto_sync: bool = True
    threads: int | None = None  # the number of host threads; None for one per CPU
    saturate: bool = False  # the initial overflow mode: saturation, or else infinity and NaN
    report: Path | None = None  # the JSON file for a program's findings
    trace_session: TraceSession | None = None  # for a profile or a trace page; the code must be built `traced`
    extra_ub: int = 0  # bytes of the reserved part of UB that kernels may use too
    suppressions: Suppressions | None = None

    def __post_init__(self) -> None:
        if self.threads is not None and self.threads < 1:
            raise ValueError(f"threads must be at least 1, got {self.threads}")

    @property
    def host_thread_count(self) -> int:
        if self.trace_session and self.trace_session.trace:
            return 1  # so that the trace limits truncate every run at the same step
        return self.threads or len(os.sched_getaffinity(0))
