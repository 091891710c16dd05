"""Happens-before analysis of conflicting global memory ranges, which yields the `core-race` faults."""

import bisect
import ctypes
import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascsim.sanitizer.core_races.cache_lines import widen_to_lines
from ascsim.sanitizer.core_races.happens_before import HappensBeforeGraph, LogicalTime, UnorderedCopyInterval
from ascsim.sanitizer.core_races.overlap_search import (
    MAX_CONFLICT_PAIRS,
    RANGE_DTYPE,
    RangeArray,
    drop_repeated_ranges,
    filter_overlapping_writes,
    find_adjacent_pairs,
    find_conflicting_pairs,
)
from ascsim.sanitizer.messages.formatting import describe_gm_range
from ascsim.sanitizer.messages.limits import make_limit_warning
from ascsim.state.allocation_table import AllocationTable
from ascsim.state.api_references import (
    CROSS_CORE_SET_FLAG,
    CROSS_CORE_WAIT_FLAG,
    DATA_COPY_PAD,
    SET_ATOMIC_ADD,
    WRITE_PAST_CACHE,
    FaultText,
)
from ascsim.state.faults import ByteRange, Fault, StepQuery
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.global_memory import (
    AHEAD_OF_WAIT,
    ATOMIC,
    CACHED,
    LOG_CAPACITY,
    MAX_EXACT_LOGS,
    SCALAR,
    SUMMARY,
    WRITES,
    AccessRange,
)
from ascsim.state.layout.launch import MAX_POLL_BYTES
from ascsim.state.layout.scalar_cache import LINE_BYTES
from ascsim.state.layout.upcall_request import IMPLICIT_ARGUMENT_COUNT

type IndexPair = tuple[int, int]  # indices into a RangeArray
type Conflicts = dict[IndexPair, tuple[int, int]]

_ChecksumRoutine = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * IMPLICIT_ARGUMENT_COUNT, ctypes.POINTER(AccessRange))

_PAIR_LIMIT = f"{MAX_CONFLICT_PAIRS:,} overlapping pairs of accesses between barriers"
_READ_LIMIT = f"{MAX_EXACT_LOGS * LOG_CAPACITY:,} irregular runs of global memory in a block"


@dataclass(frozen=True)
class RaceAnalysis:
    """One analysis of the ranges that were logged between two launch-wide barriers."""

    allocations: AllocationTable
    happens_before: HappensBeforeGraph
    unordered_copies: Mapping[int, list[UnorderedCopyInterval]]  # by block, in order of time
    waits: Mapping[int, list[tuple[int, int]]]  # by block: the time before each wait for other cores, and its site
    polling_sites: set[int]  # reads that the runtime has observed polling
    checksum_routine: int  # the address of the native function that recomputes a range's checksum

    def check_races(self, logs: list[bytes]) -> list[Fault]:
        """Return the faults for all data races in `logs`, which are in an order consistent with happens-before."""
        faults = self._check_shared_bytes(logs)
        return faults + self._check_shared_lines(logs, faults)

    def _check_shared_lines(self, logs: list[bytes], byte_races: list[Fault]) -> list[Fault]:
        """Return the faults for cached stores to a line that another core writes, unless `byte_races` has the sites."""
        parts = (np.frombuffer(log, RANGE_DTYPE) for log in logs)
        writes = np.concatenate([part[(part["kind"] & WRITES) != 0] for part in parts])
        is_cached = (writes["kind"] & CACHED) != 0
        if not is_cached.any():
            return []
        widened, owners = widen_to_lines(writes[is_cached], self.allocations)
        cached_indices, uncached_indices = np.flatnonzero(is_cached)[owners], np.flatnonzero(~is_cached)
        log_order, uncached = np.append(cached_indices, uncached_indices).argsort(kind="stable"), writes[~is_cached]
        ranges = np.concatenate([widened, uncached])[log_order]
        if self.happens_before.is_empty():  # the order of the log then depends on the host threads
            ranges = ranges[np.lexsort((ranges["first"], ranges["block"]))]
        if len(conflicts := find_conflicting_pairs(ranges)) == MAX_CONFLICT_PAIRS:
            conflicts = find_adjacent_pairs(ranges)
        reported = {frozenset((fault.site, site)) for fault in byte_races for site, _ in fault.related[:1]}
        kinds, sites, faults = ranges["kind"].tolist(), ranges["site"].tolist(), []
        candidates = (
            (a, b)
            for a, b in conflicts
            if (kinds[a] | kinds[b]) & CACHED and frozenset((sites[a], sites[b])) not in reported
        )
        for pair, first, second in self._find_unordered_pairs(ranges, candidates, set()):
            reported.add(frozenset(sites[index] for index in pair))
            store, other = (first, second) if first["kind"] & CACHED else (second, first)
            faults.append(_make_shared_line_fault(store, other, self.allocations, conflicts[pair][0]))
        return faults

    def _check_shared_bytes(self, logs: list[bytes]) -> list[Fault]:
        ranges = filter_overlapping_writes(logs)
        conflicts = find_conflicting_pairs(ranges)
        if (
            len(conflicts) == MAX_CONFLICT_PAIRS
            and self.happens_before.is_empty()
            and not _is_synchronizing(ranges).any()
        ):
            ranges = drop_repeated_ranges(ranges)
            conflicts = find_conflicting_pairs(ranges)
        if not conflicts:
            return []
        if len(conflicts) < MAX_CONFLICT_PAIRS:
            return self._report_races(ranges, conflicts, set())
        if not _has_non_atomic_conflict(ranges):
            return []
        # Edges from polling are inferred from all pairs, and need not agree with the order of the log.
        is_polling = _is_synchronizing(ranges) | np.isin(ranges["site"], list(self.polling_sites))
        if not (self.happens_before.is_empty() or is_polling.any()):
            return self._report_races(ranges, find_adjacent_pairs(ranges), set())
        return self._report_truncated_races(ranges, conflicts)

    def _report_truncated_races(self, ranges: RangeArray, conflicts: Conflicts) -> list[Fault]:
        """Return the faults when the search reaches MAX_CONFLICT_PAIRS, with a warning per truncated site."""
        # The edges from atomics and polling are incomplete, so the blocks that use them are excluded.
        is_read, is_small = (ranges["kind"] & (WRITES | SUMMARY)) == 0, ranges["size"] <= MAX_POLL_BYTES
        small_reads = ranges[is_read & is_small]
        polling_sites = self.polling_sites & set(small_reads["site"].tolist())
        is_excluded = _is_synchronizing(ranges) | np.isin(ranges["site"], list(polling_sites))
        excluded_blocks = set(ranges["block"][is_excluded])
        faults: dict[object, Fault] = {}
        # Each further pass drops the site with the most pairs, so that it cannot mask races of other sites.
        while True:
            for fault in self._report_races(ranges, conflicts, excluded_blocks):
                faults[fault.site, fault.severity, *(site for site, _ in fault.related)] = fault
            if len(conflicts) < MAX_CONFLICT_PAIRS:
                return list(faults.values())
            sites, conflict_indices = ranges["site"], np.ravel(list(conflicts))
            site = Counter(sites[conflict_indices].tolist()).most_common(1)[0][0]
            faults[site] = make_limit_warning(_PAIR_LIMIT, "a core-race may go unreported", site)
            ranges = ranges[sites != site]
            conflicts = find_conflicting_pairs(ranges) if ranges.size else {}

    def _report_races(self, ranges: RangeArray, conflicts: Conflicts, excluded_blocks: set[int]) -> list[Fault]:
        """Return the faults for the races among `conflicts`, except those that involve `excluded_blocks`."""
        self._add_polling_edges(ranges, conflicts)
        is_intact = functools.cache(lambda index: _is_write_intact(ranges[index], self.checksum_routine))
        races = [*self._find_unordered_pairs(ranges, conflicts, excluded_blocks)]
        # A value written after a racing read depends on timing, so equal values there are not benign.
        racing_read_bytes = {conflicts[pair] for pair, _, second in races if not second["kind"] & WRITES}
        faults: dict[object, Fault] = {}
        for pair, first, second in races:
            if second["kind"] & SUMMARY:
                unchecked = "a later read may race with this write by another core"
                faults[first["site"]] = make_limit_warning(_READ_LIMIT, unchecked, int(first["site"]))
                continue
            begin, end = conflicts[pair]
            is_benign = (begin, end) not in racing_read_bytes and (
                _are_identical_writes(first, second) or all(map(is_intact, pair))
            )
            key = first["site"], second["site"], is_benign
            fault = _make_race_fault(first, second, describe_gm_range(self.allocations, begin, end - begin), is_benign)
            fault.byte_range = ByteRange("gm", begin, end)
            fault.set_queries(*(_make_range_query(access_range, fault.byte_range) for access_range in (first, second)))
            if key in faults:
                faults[key].count += 1
                faults[key].repeats.append(fault)
            else:
                faults[key] = fault
                if not is_benign and _are_ordered(first, second, self.happens_before):
                    self._add_pipe_note(fault, first, second)
        return list(faults.values())

    def _add_pipe_note(self, fault: Fault, first: Any, second: Any) -> None:
        """Name the signal or the wait that would order the two ranges if it were on another pipe."""
        for access_range in (first, second):
            if intervals := self._find_unordered_copies(access_range):
                _add_flag_note(fault, intervals[0], int(access_range["block"]))
                return
        for access_range in (first, second):
            if wait := self._find_overtaken_wait(access_range):
                fault.related.append(
                    (wait[1], "this wait blocks only its own pipe, which the access is not ordered after")
                )
                fault.help = "wait on the pipe that makes the access, or on PIPE_S, which blocks all pipes"
                return

    def _find_overtaken_wait(self, access_range: Any) -> tuple[int, int] | None:
        if not (access_range["kind"] & AHEAD_OF_WAIT and (waits := self.waits.get(int(access_range["block"])))):
            return None
        return waits[bisect.bisect_left(waits, (int(access_range["first"]),)) - 1]

    def _find_unordered_pairs(
        self, ranges: RangeArray, pairs: Iterable[IndexPair], excluded_blocks: set[int]
    ) -> Iterator[tuple[IndexPair, Any, Any]]:
        """Yield each pair that happens-before does not order, with its two ranges, a write first."""
        for pair in pairs:
            first, second = sorted(
                (ranges[index] for index in pair),
                key=lambda access_range: (not access_range["kind"] & WRITES, access_range["block"]),
            )
            is_exempt = first["kind"] & second["kind"] & ATOMIC or {first["block"], second["block"]} & excluded_blocks
            if not (is_exempt or self._precedes(first, second) or self._precedes(second, first)):
                yield pair, first, second

    def _find_unordered_copies(self, access_range: Any) -> list[UnorderedCopyInterval]:
        intervals = (
            self.unordered_copies.get(int(access_range["block"]), [])
            if (access_range["kind"] & (WRITES | SCALAR)) == WRITES
            else []
        )
        return [interval for interval in intervals if interval.first <= access_range["first"] <= interval.signal_time]

    def _precedes(self, earlier: Any, later: Any) -> bool:
        block, time = _get_start_time(earlier)
        for interval in self._find_unordered_copies(earlier):
            time = interval.signal_time + 1
        # A poll is ordered after the write that it waits for, on any pipe.
        wait = None if _is_synchronizing(later) else self._find_overtaken_wait(later)
        return self.happens_before.precedes(
            (block, time), (int(later["block"]), wait[0]) if wait else _get_end_time(later)
        )

    def _add_polling_edges(self, ranges: RangeArray, conflicts: Iterable[IndexPair]) -> None:
        pairs = [
            (ranges[a], ranges[b]) for pair in conflicts for a, b in (pair, pair[::-1]) if ranges["kind"][a] & WRITES
        ]
        for writer, reader in pairs:
            if _is_synchronizing(reader):
                self.happens_before.add_edge(_get_start_time(writer), _get_start_time(reader))
        reads = [pair for pair in pairs if not pair[1]["kind"] & WRITES and pair[1]["size"] <= MAX_POLL_BYTES]
        unordered_reads = [pair for pair in reads if not _are_ordered(*pair, self.happens_before)]
        for writer, reader in unordered_reads:
            if reader["site"] in self.polling_sites:
                self.happens_before.add_edge(_get_start_time(writer), _get_start_time(reader))


def _get_start_time(access_range: Any) -> LogicalTime:
    return int(access_range["block"]), int(access_range["first"])


def _get_end_time(access_range: Any) -> LogicalTime:
    return int(access_range["block"]), int(access_range["last"])


def _are_ordered(first: Any, second: Any, happens_before: HappensBeforeGraph) -> bool:
    return happens_before.precedes(_get_start_time(first), _get_end_time(second)) or happens_before.precedes(
        _get_start_time(second), _get_end_time(first)
    )


def _is_synchronizing(ranges: Any) -> Any:
    """Return whether a range, or each range of an array, is an atomic read or a scalar atomic operation."""
    return ((ranges["kind"] & ATOMIC) != 0) & (((ranges["kind"] & SCALAR) != 0) | ((ranges["kind"] & WRITES) == 0))


def _has_non_atomic_conflict(ranges: RangeArray) -> bool:
    """Return whether two ranges conflict that are not both atomic."""
    ranges = ranges.copy()
    ranges["kind"][(ranges["kind"] & ATOMIC) != 0] = WRITES | ATOMIC
    return bool(find_conflicting_pairs(ranges))


def _are_identical_writes(first: Any, second: Any) -> bool:
    compared_fields = ("begin", "size", "stride", "count", "checksum")
    return all((side["kind"] & (WRITES | ATOMIC)) == WRITES for side in (first, second)) and all(
        first[name] == second[name] for name in compared_fields
    )


def _is_write_intact(access_range: Any, checksum_routine: int) -> bool:
    """Return whether memory still matches the checksum of a plain write. Two intact writes wrote equal values."""
    if (access_range["kind"] & (WRITES | ATOMIC)) != WRITES:
        return False
    logged = AccessRange.from_buffer_copy(access_range.tobytes())
    recomputed = AccessRange.from_buffer_copy(logged)
    _ChecksumRoutine(checksum_routine)(*[None] * IMPLICIT_ARGUMENT_COUNT, recomputed)  # it uses none of them
    return bool(recomputed.checksum == logged.checksum)


def _make_range_query(access_range: Any, accessed: ByteRange) -> StepQuery:
    return StepQuery(
        accessed, blocks=(int(access_range["block"]),), gm_times=range(access_range["first"], access_range["last"] + 1)
    )


def _add_flag_note(fault: Fault, interval: UnorderedCopyInterval, block: int) -> None:
    query = StepQuery(blocks=(block,), gm_times=range(interval.signal_time + 1, interval.signal_time + 2))
    fault.add_related(interval.site, "the pipe that sets this flag has not waited for the copy out", query)
    fault.help = "set the flag on PIPE_MTE3, the pipe that makes the copy"


def _make_shared_line_fault(store: Any, other: Any, allocations: AllocationTable, address: int) -> Fault:
    store_core, other_core = int(store["block"]), int(other["block"])
    return Fault(
        FindingCode.CORE_RACE,
        f"cores {store_core} and {other_core} both write the {LINE_BYTES}-byte cache line that holds "
        f"{describe_gm_range(allocations, address, 1)}, and a scalar store writes back the whole line",
        int(store["site"]),
        [(int(other["site"]), f"core {other_core} writes to the line here")],
        t"give each core {LINE_BYTES}-byte lines of its own, or write with {DATA_COPY_PAD} or {WRITE_PAST_CACHE}",
        "warning" if other["kind"] & (SCALAR | CACHED | ATOMIC) == SCALAR else "error",
        store_core,
    )


def _make_race_fault(writer: Any, second: Any, location: str, is_benign: bool) -> Fault:
    writer_core, other_core = int(writer["block"]), int(second["block"])
    verb = "writes" if second["kind"] & WRITES else "reads"
    advice: FaultText
    if is_benign:
        message, advice = (
            f"cores {writer_core} and {other_core} both write the same values to {location}",
            "one core could do this alone",
        )
    elif second["kind"] & WRITES:
        message = f"cores {writer_core} and {other_core} both write {location}, and nothing orders them"
        advice = (
            t"give each core bytes of its own ({DATA_COPY_PAD} copies an exact length), "
            t"or accumulate with {SET_ATOMIC_ADD}"
        )
    else:
        message = f"core {writer_core} writes {location}, core {other_core} reads them, and nothing orders the two"
        advice = (
            t"call SyncAll() between the write and the read, or pair {CROSS_CORE_SET_FLAG} with {CROSS_CORE_WAIT_FLAG}"
        )
    related = [(int(second["site"]), f"core {other_core} {verb} them here")]
    return Fault(
        FindingCode.CORE_RACE,
        message,
        int(writer["site"]),
        related,
        advice,
        "warning" if is_benign else "error",
        writer_core,
    )
