"""Collection of one core's counters and trace log, and the upcall handlers of the probes."""

import ctypes
import os
from collections.abc import Callable

import numpy as np

from ascsim.state.core_instance import CoreInstance
from ascsim.state.faults import Fault, StepPosition, StepQuery
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.probes import CounterRow, LogEntry, ProbeState
from ascsim.state.layout.registers import BLOCK

LOG_ENTRY_DTYPE, COUNTER_ROW_DTYPE = np.dtype(LogEntry), np.dtype(CounterRow)


class ProbeCollector:
    def __init__(
        self, core: CoreInstance, launch: int, core_count: int, is_site_selected: Callable[[int, bool], bool]
    ) -> None:
        """Attach to `core`. `is_site_selected` receives a site and whether that site begins a VF."""
        self.core, self.launch, self.is_site_selected = core, launch, is_site_selected
        self.probes = core.state.probes
        ctypes.memset(ctypes.byref(self.probes), 0, ProbeState.epoch.offset)
        self._used = np.frombuffer(self.probes.used, np.uint8)
        self._peaks = np.zeros(core_count, np.uint32)
        self.probes.peaks = self._peaks.ctypes.data
        self._rows, self._log = bytearray(), bytearray()
        self.repeats: list[Fault] = []  # recorded occurrences of findings whose first occurrence was not recorded
        self.buffer_names: dict[tuple[int, int], str] = {}  # by allocation site and UB address
        self.argument_names: dict[int, str] = {}  # the kernel's pointer parameters, by their value
        core.collector = self

    def set_position(self, fault: Fault) -> None:
        row = self.probes.row
        fault.position = StepPosition(self.launch, self.probes.steps, self.probes.rows[row].site if row else 0)
        # A fault that names a site other than that of its request refers to an earlier step. A crash has no request.
        if not fault.query and fault.site != self.core.state.request.site and fault.code != FindingCode.CRASH:
            fault.query = StepQuery()

    def take_repeat(self, fault: Fault) -> bool:
        """Store `fault` and return True if it is a repeat that is reported only for the trace page."""
        if self.probes.is_repeat:
            self.repeats.append(fault)
        return bool(self.probes.is_repeat)

    def mark_bytes_used(self, begin: int, end: int) -> None:
        """Mark the UB bytes [`begin`, `end`), which Python allocated or wrote, as used."""
        self._used[begin // BLOCK : -(-end // BLOCK)] = 1

    def flush_rows(self) -> None:
        self._rows += ctypes.string_at(
            ctypes.byref(self.probes.rows[1]), self.probes.rows_used * COUNTER_ROW_DTYPE.itemsize
        )
        self.probes.rows_used = 0
        ctypes.memset(ctypes.byref(self.probes.index), 0, ProbeState.index.size)

    def flush_log(self) -> None:
        self._log += ctypes.string_at(ctypes.byref(self.probes.log), self.probes.logged * LOG_ENTRY_DTYPE.itemsize)
        self.probes.logged = 0

    def take_counter_rows(self) -> np.ndarray:
        self.flush_rows()
        rows, self._rows = self._rows, bytearray()
        return np.frombuffer(rows, COUNTER_ROW_DTYPE)

    def take_log_entries(self) -> np.ndarray:
        self.flush_log()
        log, self._log = self._log, bytearray()
        return np.frombuffer(log, LOG_ENTRY_DTYPE)

    def get_peak_bytes(self) -> np.ndarray:
        """Return the peak UB usage of each block of the launch, or 0 for a block that ran on another core."""
        # The last block may have aborted before it stored its peak.
        self._peaks[self.core.state.launch.task] = np.count_nonzero(self._used)
        return self._peaks * BLOCK


def _get_collector(core: CoreInstance) -> ProbeCollector:
    assert isinstance(core.collector, ProbeCollector), "a traced routine requires a ProbeCollector"
    return core.collector


def flush_rows(core: CoreInstance) -> None:
    _get_collector(core).flush_rows()


def flush_log(core: CoreInstance) -> None:
    _get_collector(core).flush_log()


def set_buffer_name(core: CoreInstance, site: int, address: int, name: int) -> None:
    _get_collector(core).buffer_names[site, address] = os.fsdecode(ctypes.string_at(name))


def set_argument_name(core: CoreInstance, name: int, address: int) -> None:
    _get_collector(core).argument_names.setdefault(address, os.fsdecode(ctypes.string_at(name)))


def is_site_selected(core: CoreInstance, site: int, name: int) -> int:
    return int(_get_collector(core).is_site_selected(site, not name))
