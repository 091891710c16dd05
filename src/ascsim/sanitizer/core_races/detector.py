"""Detection of data races between the cores of a launch, from each core's log of global memory ranges.

A launch that passes `are_disjoint_fast` does not import NumPy, which would double a small program's run time.
"""

import ctypes
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from ascsim.sanitizer.core_races.happens_before import HappensBeforeGraph, LogicalTime, UnorderedCopyInterval
from ascsim.sanitizer.core_races.phase_order import PhaseOrder
from ascsim.state.allocation_table import AllocationTable
from ascsim.state.core_instance import CoreInstance
from ascsim.state.faults import Fault
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.access_cursors import close_cursors
from ascsim.state.layout.global_memory import MAX_EXACT_LOGS, AccessRange
from ascsim.state.layout.native_runtime import LogQuery, LogSpan
from ascsim.state.layout.scalar_cache import LINE_COUNT, LineResidency
from ascsim.state.layout.upcall_request import IMPLICIT_ARGUMENT_COUNT
from ascsim.target.access_classes import AccessClass
lazy from ascsim.sanitizer.core_races.analysis import RaceAnalysis
lazy from ascsim.sanitizer.core_races.overlap_search import summarize_plain_reads
lazy from ascsim.sanitizer.core_races.packed_stores import PackedStores, StorePacker, unpack_shared_stores
lazy from ascsim.sanitizer.core_races.stale_lines import StaleLineAnalysis, select_overlapping_ranges
lazy from ascsim.sanitizer.pipe_races import gm_archive

type LogConsumer = Callable[[Iterable[bytes], int], None]  # takes logs, and the bytes that retaining them costs

_RANGE_BYTES = ctypes.sizeof(AccessRange)
_LogTest = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * (IMPLICIT_ARGUMENT_COUNT + 1))
_MIN_PRUNED_BYTES = 1 << 20


def copy_log(core: CoreInstance) -> bytes:
    return ctypes.string_at(ctypes.byref(core.state.shadow.log), core.state.gm.log_length * _RANGE_BYTES)


def flush_log(core: CoreInstance) -> None:
    """Move the core's native log to `core.access_logs`. Later accesses start new ranges."""
    gm = core.state.gm
    close_cursors(core.state.shadow.access_cursors)
    if gm.log_length:
        core.access_logs.append(copy_log(core))
        ctypes.memset(ctypes.byref(gm.open_ranges), 0, ctypes.sizeof(gm.open_ranges))
        gm.log_length = gm.pending_checksum_size = 0


def flush_full_log(core: CoreInstance) -> None:
    """Flush a full log. Beyond MAX_EXACT_LOGS, summarize its reads to bound the memory use of the block."""
    flush_log(core)
    if len(core.access_logs) > 1:
        if not isinstance(core.packed_stores, StorePacker):
            core.packed_stores = StorePacker(core.allocations)
        core.access_logs[-1] = core.packed_stores.pack_log(core.access_logs[-1])
        if not core.access_logs[-1]:
            core.access_logs.pop()
            return
    if len(core.access_logs) > MAX_EXACT_LOGS:
        core.access_logs[-1] = summarize_plain_reads(core.access_logs[-1], core.access_logs[-1 - MAX_EXACT_LOGS])


def flush_residencies(core: CoreInstance) -> None:
    """Move the core's native log of cache lines to `core.cache_residencies`."""
    state = core.state.gm.cache
    if state.residency_count:
        core.cache_residencies += map(
            LineResidency.from_buffer_copy, core.state.shadow.cache.residency_log[: state.residency_count]
        )
        state.residency_count = 0


def _list_cached_lines(core: CoreInstance) -> list[int]:
    lines = core.state.shadow.cache
    entries = (lines.entries[(lines.newest - age) % LINE_COUNT] for age in range(core.state.gm.cache.entry_count))
    return [entry.residency.begin for entry in entries if entry.is_valid]


def are_disjoint_fast(logs: list[bytes], log_test: int) -> bool:
    """Return True if the logs provably have no conflict. `log_test` is the address of `disjointness.check_logs`."""
    spans = [
        LogSpan(ctypes.cast(ctypes.c_char_p(log), ctypes.c_void_p).value, len(log) // _RANGE_BYTES) for log in logs
    ]
    span_array = (LogSpan * len(spans))(*spans)
    query = LogQuery(ctypes.addressof(span_array), len(spans), 1)
    if logs:
        _LogTest(log_test)(*[None] * IMPLICIT_ARGUMENT_COUNT, ctypes.addressof(query))
    return bool(query.is_disjoint)


def drop_race_consequences(faults: list[Fault]) -> list[Fault]:
    """Drop the `undefined-data` faults of reads that race, which find memory unwritten only if they come first."""
    racing_sites = {
        site
        for fault in faults
        if fault.code == FindingCode.CORE_RACE and fault.severity == "error"
        for site in (fault.site, *(site for site, _ in fault.related))
    }
    return [fault for fault in faults if not (fault.unwritten_read_site and fault.unwritten_read_site in racing_sites)]


class CoreRaceDetector:
    """The race detector of one launch. A core that is passed to a method must not be running.

    The runtime reports synchronization through these methods. Happens-before edges from polling are inferred: an atomic
    read, a scalar atomic operation, and a small plain read at one of `polling_sites` happen after other cores' writes
    to the same bytes.
    """

    def __init__(self, allocations: AllocationTable, log_consumer: LogConsumer | None = None) -> None:
        self._allocations, self._log_consumer = allocations, log_consumer
        self.polling_sites: set[int] = set()
        self._happens_before = HappensBeforeGraph()
        self._unordered_copies: defaultdict[int, list[UnorderedCopyInterval]] = defaultdict(
            list
        )  # by block, in order of time
        self._logs: list[bytes] = []
        self._packed_stores: list[PackedStores] = []
        self._waits: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        self._residencies: list[LineResidency] = []
        self._phase_order = PhaseOrder()
        self._earlier_logs: list[bytes] = []  # of earlier phases, while a line from one may still be cached
        self._earlier_bytes, self._max_earlier_bytes = 0, _MIN_PRUNED_BYTES
        self._stale_faults: dict[tuple[int, int], Fault] = {}
        self._faults: list[Fault] = []
        self._checksum_routine = self._log_test = 0
        self._lock = threading.Lock()

    def collect_log(self, core: CoreInstance) -> None:
        """Take over the core's log, which may cover several blocks. Call before the core is released."""
        flush_log(core)
        flush_residencies(core)
        with self._lock:
            self._residencies += core.cache_residencies
            if core.packed_stores and isinstance(core.packed_stores, StorePacker):
                self._packed_stores += core.packed_stores.finish()
            self._logs += core.access_logs
            self._checksum_routine = self._checksum_routine or core.state.gm.checksum_routine
            self._log_test = self._log_test or core.state.gm.log_test
        core.access_logs, core.cache_residencies, core.packed_stores = [], [], None

    def release_time(self, core: CoreInstance) -> LogicalTime:
        """Return the logical time that covers all accesses of the core's block so far (a release operation)."""
        self.collect_log(core)
        time = core.state.gm.time
        core.state.gm.time += 1  # orders a release after a preceding acquire, even with no access between them
        core.state.gm.cache.acquire_time = core.state.gm.cache.release_time = time + 1
        return core.state.launch.task, time

    def exclude_unordered_copies(self, core: CoreInstance, epoch: int) -> None:
        """Exclude the core's copies to GM that are later than `epoch` from its next release operation."""
        ring = core.state.shadow.recent_accesses[AccessClass.COPY_OUT]
        if core.state.shadow.clocks[AccessClass.COPY_OUT] <= epoch:
            return
        unordered_times = [
            ring.ranges[index].first for index, entry_epoch in enumerate(ring.timestamps[:]) if entry_epoch > epoch
        ]
        if archived := gm_archive.find_oldest_after(core, AccessClass.COPY_OUT, epoch):
            unordered_times.append(archived.first)
        if unordered_times:
            self._unordered_copies[core.state.launch.task].append(
                UnorderedCopyInterval(min(unordered_times), core.state.gm.time, core.state.request.site)
            )

    def acquire_times(self, core: CoreInstance, release_times: Iterable[LogicalTime]) -> None:
        """Order the block's later accesses after `release_times` (an acquire operation)."""
        block, time = self.release_time(core)
        self._waits[block].append((time, core.state.request.site))
        for release_time in release_times:
            self._happens_before.add_edge(release_time, (block, time + 1))

    def merge_times(self, release_times: Iterable[LogicalTime]) -> LogicalTime:
        """Return a logical time that happens after all of `release_times`."""
        return self._happens_before.add_join_node(release_times)

    def add_barrier(self, cores: Sequence[CoreInstance], *, is_launch_wide: bool = False) -> None:
        """Add a barrier among `cores`. If `is_launch_wide`, the logs are checked and discarded instead."""
        times = [self.release_time(core) for core in cores]
        if is_launch_wide:
            self._end_phase(times)
            self._prune_earlier_logs(cores)
        else:
            self._happens_before.add_barrier(times)

    def finish_launch(self) -> list[Fault]:
        """Return the races of the launch. Call before the host modifies global memory."""
        self._end_phase([])
        self._check_residencies()
        racing_sites = {frozenset((fault.site, site)) for fault in self._faults for site, _ in fault.related[:1]}
        return self._faults + [
            fault for sites, fault in self._stale_faults.items() if frozenset(sites) not in racing_sites
        ]

    def _end_phase(self, barrier_times: list[LogicalTime]) -> None:
        logs, packed_stores, happens_before = self._logs, self._packed_stores, self._happens_before
        self._logs, self._packed_stores, self._happens_before = [], [], HappensBeforeGraph()
        if self._log_consumer:
            self._log_consumer(logs, sum(map(len, logs)))
            for packed in packed_stores:
                self._log_consumer(packed.iterate_logs(), 0)
        if packed_stores:
            logs = [*logs, unpack_shared_stores(packed_stores, logs)]
        if not are_disjoint_fast(logs, self._log_test):
            self._faults += RaceAnalysis(
                self._allocations,
                happens_before,
                self._unordered_copies,
                self._waits,
                self.polling_sites,
                self._checksum_routine,
            ).check_races(logs)
        self._phase_order.end_phase(happens_before, barrier_times)
        self._earlier_logs += logs
        self._earlier_bytes += sum(map(len, logs))

    def _prune_earlier_logs(self, cores: Sequence[CoreInstance]) -> None:
        """Once the logs of earlier phases are large, keep only their ranges in lines that `cores` still cache."""
        if self._earlier_bytes > self._max_earlier_bytes:
            self._check_residencies()
            lines = [begin for core in cores for begin in _list_cached_lines(core)]
            self._earlier_logs = [select_overlapping_ranges(self._earlier_logs, lines)] if lines else []
            self._earlier_bytes = sum(map(len, self._earlier_logs))
            self._max_earlier_bytes = max(2 * self._earlier_bytes, _MIN_PRUNED_BYTES)

    def _check_residencies(self) -> None:
        if residencies := self._residencies:
            self._residencies, analysis = [], StaleLineAnalysis(self._allocations, self._phase_order)
            for fault in analysis.check_residencies(residencies, self._earlier_logs):
                if (first := self._stale_faults.setdefault((fault.site, fault.related[0][0]), fault)) is not fault:
                    first.count += 1
