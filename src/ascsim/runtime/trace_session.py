"""Collects the probe data of profiled or traced launches, and writes the profile and the trace page."""

import ctypes
import functools
import sys
import threading
from collections.abc import Iterator, Sequence

import numpy as np

from ascsim.probes.collector import ProbeCollector
from ascsim.report.profile import Profile
from ascsim.report.trace import serialization
from ascsim.report.trace.options import MAX_BYTES, Trace
from ascsim.state.core_instance import CoreInstance
from ascsim.state.faults import Fault, StepPosition
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.probes import TraceLimits
from ascsim.support import symbolizer
lazy from ascsim.report.trace import html_writer


class TraceSession:
    """The profile accumulates over all launches. The page contains the launches since it was last written."""

    def __init__(self, trace: Trace | None, *, prints_profile: bool = False) -> None:
        self.trace, self.profile, self._prints_profile = trace, Profile(), prints_profile
        self._lock = threading.RLock()
        self._collectors_by_launch: dict[object, list[ProbeCollector]] = {}
        self._budget = TraceLimits()
        self._is_checked = True
        self._resolve_site = functools.cache(
            lambda site: (*symbolizer.symbolize_sites([site])[site], symbolizer.UNKNOWN_LOCATION)[0]
        )
        self._begin_page()

    def _begin_page(self) -> None:
        self._budget.steps, self._budget.bytes = self.trace.steps if self.trace else 0, MAX_BYTES
        self._page_profile, self._launch_count = Profile(), 0
        self._tracks: list[serialization.Track] = []
        self._repeats: list[Fault] = []

    def attach_core(self, launch: object, core: CoreInstance, task_count: int) -> None:
        with self._lock:
            collectors = self._collectors_by_launch.setdefault(launch, [])
            self._launch_count += not collectors
            collector = ProbeCollector(
                core, collectors[0].launch if collectors else self._launch_count, task_count, self._matches_filter
            )
            collectors.append(collector)
        self._is_checked = core.checked
        if trace := self.trace:
            probes = collector.probes
            probes.limits_address, probes.skip = ctypes.addressof(self._budget), trace.skip
            probes.selected_core = 0 if trace.core is None else trace.core + 1
            probes.has_line_filter, probes.has_vf_filter = trace.line is not None, trace.vf is not None

    def _matches_filter(self, site: int, is_vf: bool) -> bool:
        assert self.trace
        location = self._resolve_site(site)
        if not (location.file and location.line):
            return False
        return self.trace.has_vf(location.function) if is_vf else self.trace.has_line(location.file, location.line)

    def collect_launch(self, launch: object, faults: Sequence[Fault] = ()) -> None:
        """Take the probe data of `launch`. Call this before its cores are reused."""
        with self._lock:
            for collector in self._collectors_by_launch.pop(launch, []):
                rows, peaks = collector.take_counter_rows(), collector.get_peak_bytes()
                self.profile.add_counts(rows, peaks)
                if self.trace:
                    self._page_profile.add_counts(rows, peaks)
                    self._tracks += _create_tracks(collector, peaks)
                    self._repeats += collector.repeats
                    for fault in faults:
                        _set_position(fault, collector)

    def write_page(self, faults: Sequence[Fault]) -> None:
        """Write the trace page, if tracing is enabled, and start a new one."""
        with self._lock:
            if not self.trace:
                return
            tracks = sorted(self._tracks, key=lambda track: (track.launch, track.core))
            is_full = self._budget.steps <= 0 or self._budget.bytes <= 0
            recording = html_writer.Recording(
                self.trace, tracks, self._page_profile, faults, self._repeats, self._is_checked, is_full
            )
            self._begin_page()
            html_writer.write_trace_page(recording)
        if self.trace.conditions and not tracks:
            print(f"warning: the trace is empty: no instruction ran {self.trace.conditions}", file=sys.stderr)

    def finish(self, faults: Sequence[Fault]) -> None:
        """Write the page and the profile at program exit. After Ctrl-C, a launch may still be running."""
        for launch in list(self._collectors_by_launch):
            self.collect_launch(launch)
        self.write_page(faults)
        if self._prints_profile:
            print(self.profile, end="\n\n" if faults else "\n", file=sys.stderr)


def _create_tracks(collector: ProbeCollector, peaks: np.ndarray) -> Iterator[serialization.Track]:
    core, allocations = collector.core, collector.core.allocations.allocations
    for block, log in serialization.split_by_block(collector.take_log_entries()).items():
        is_truncated = bool(collector.probes.is_recording) and block == core.state.launch.task
        names = serialization.BufferNames(core.buffer_names, collector.buffer_names, collector.argument_names)
        yield serialization.Track(collector.launch, block, log, allocations, names, int(peaks[block]), is_truncated)


def _set_position(fault: Fault, collector: ProbeCollector) -> None:
    """A fault that stopped a core gets that core's position. A race between cores is detected after the launch."""
    if fault.code == FindingCode.CORE_RACE:
        for occurrence in (fault, *fault.repeats):
            occurrence.position = StepPosition(collector.launch, 0, 0)
    elif fault.position is None and fault.block == collector.core.state.launch.task:
        collector.core.record_position(fault)
