"""Finds `stale-cache` faults between cores: accesses that are ordered, but not with a line's fill or write-back."""

import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ascsim.sanitizer.core_races.happens_before import LogicalTime
from ascsim.sanitizer.core_races.overlap_search import (
    RANGE_DTYPE,
    IntegerArray,
    RangeArray,
    expand_counts,
    expand_rows,
    get_spans,
)
from ascsim.sanitizer.core_races.phase_order import PhaseOrder
from ascsim.sanitizer.messages import stale_cache
from ascsim.sanitizer.messages.formatting import describe_gm_range
from ascsim.state.allocation_table import AllocationTable
from ascsim.state.faults import Fault
from ascsim.state.layout.global_memory import ATOMIC, CACHED, SUMMARY, WRITES
from ascsim.state.layout.scalar_cache import LINE_BYTES, LineResidency


class _LineAccess(NamedTuple):
    """The part of a logged range that lies in one line."""

    byte_mask: int
    block: int
    first: int
    last: int
    kind: int
    site: int

    @property
    def start_time(self) -> LogicalTime:
        return self.block, self.first

    @property
    def end_time(self) -> LogicalTime:
        return self.block, self.last

    @property
    def is_polling(self) -> bool:
        return self.kind & (WRITES | ATOMIC) == ATOMIC


def _find_overlaps(ranges: RangeArray, begins: IntegerArray) -> tuple[IntegerArray, IntegerArray]:
    """Return the index pairs of `ranges` and of the lines at the sorted `begins` that overlap their rows."""
    lows, highs = get_spans(ranges)
    firsts, stops = begins.searchsorted(lows - LINE_BYTES, side="right"), begins.searchsorted(highs)
    near = np.flatnonzero(firsts < stops)
    strides, sizes = ranges["stride"][near], ranges["size"][near]
    owners, lows, highs = expand_rows(ranges, near, strides - sizes < LINE_BYTES, highs)
    firsts = begins.searchsorted(lows - LINE_BYTES, side="right")
    indices, steps = expand_counts(begins.searchsorted(highs) - firsts)
    return owners[indices], firsts[indices] + steps


def select_overlapping_ranges(logs: list[bytes], line_begins: Sequence[int]) -> bytes:
    """Return a log of the ranges that overlap the lines at `line_begins`."""
    ranges = np.frombuffer(b"".join(logs), RANGE_DTYPE)
    begins = np.array(line_begins, np.int64)
    owners, _ = _find_overlaps(ranges, np.unique(begins))
    return ranges[np.unique(owners)].tobytes()


def _clip_to_line(access_range: Sequence[int], line: LineResidency) -> _LineAccess:
    begin, size, stride, count, site, _, block, kind, first, last = access_range
    if stride == size:
        size, stride, count = size * count, size * count, 1
    byte_mask = 0
    for row in range(max((line.begin - begin) // stride, 0), min((line.end - 1 - begin) // stride + 1, count)):
        low, high = max(begin + row * stride, line.begin), min(begin + row * stride + size, line.end)
        byte_mask |= ~(-1 << max(high - low, 0)) << (low - line.begin)
    return _LineAccess(byte_mask, block, first, last, kind, site)


@dataclass(frozen=True)
class StaleLineAnalysis:
    allocations: AllocationTable
    order: PhaseOrder

    def check_residencies(self, residencies: list[LineResidency], logs: list[bytes]) -> Iterator[Fault]:
        """Yield a fault for each stale access. `logs` must have all accesses to the lines since they were filled."""
        by_begin: defaultdict[int, list[LineResidency]] = defaultdict(list)
        for line in sorted(residencies, key=lambda line: (line.block, line.fill_time)):
            by_begin[line.begin].append(line)
        ranges, begins = np.frombuffer(b"".join(logs), RANGE_DTYPE), np.array(sorted(by_begin))
        ranges = ranges[(ranges["kind"] & SUMMARY) == 0]
        owners, line_indices = _find_overlaps(ranges, begins)
        blocks, is_write = ranges["block"][owners], (ranges["kind"][owners] & WRITES) != 0
        some_block = np.zeros(begins.size, np.int64)
        some_block[line_indices] = blocks
        is_other_block = blocks != some_block[line_indices]
        shared = np.intersect1d(line_indices[is_other_block], line_indices[is_write])
        by_line = np.lexsort((ranges["first"][owners], blocks, line_indices))
        owners, line_indices = owners[by_line], line_indices[by_line]
        for index in shared.tolist():
            lines = by_begin[int(begins[index])]
            first, stop = line_indices.searchsorted([index, index + 1])
            accesses = [_clip_to_line(fields, lines[0]) for fields in ranges[owners[first:stop]].tolist()]
            by_block: defaultdict[int, list[_LineAccess]] = defaultdict(list)
            for access in accesses:
                if access.byte_mask:
                    by_block[access.block].append(access)
            for line in lines:
                for fault in self._check_residency(line, by_block):
                    fault.block = line.block
                    yield fault

    def _find_concurrent(self, line: LineResidency, accesses: list[_LineAccess]) -> Iterator[_LineAccess]:
        """Yield the `accesses` of another block that are ordered neither before the fill nor after the exit."""
        precedes = self.order.precedes
        start = bisect.bisect_left(
            accesses, True, key=lambda access: not precedes(access.start_time, (line.block, line.fill_time))
        )
        for access in map(accesses.__getitem__, range(start, len(accesses))):
            if precedes((line.block, line.exit_time), access.start_time):
                return
            if not precedes((line.block, line.exit_time), access.end_time):
                yield access

    def _check_residency(self, line: LineResidency, by_block: dict[int, list[_LineAccess]]) -> Iterator[Fault]:
        others = [
            access
            for block, accesses in by_block.items()
            if block != line.block
            for access in self._find_concurrent(line, accesses)
        ]
        if not others:
            return
        # The latest access of each kind stands for the earlier ones, except that the earliest store does.
        reads: dict[object, _LineAccess] = {}
        stores: dict[object, _LineAccess] = {}
        for access in by_block.get(line.block, ()):
            if access.kind & CACHED and access.first <= line.exit_time and access.last >= line.fill_time:
                if access.kind & WRITES:
                    stores.setdefault((access.site, access.byte_mask), access)
                else:
                    reads[access.site, access.byte_mask] = access
        for other in others:
            if fault := self._check_access(line, other, list(reads.values()), list(stores.values())):
                yield fault

    def _check_access(
        self, line: LineResidency, other: _LineAccess, reads: list[_LineAccess], stores: list[_LineAccess]
    ) -> Fault | None:
        def describe_first_byte(byte_mask: int) -> str:
            return describe_gm_range(self.allocations, line.begin + (byte_mask & -byte_mask).bit_length() - 1, 1)

        precedes, name = self.order.precedes, f"core {other.block}"
        if not other.kind & WRITES:
            for store in stores:
                common = store.byte_mask & other.byte_mask & line.dirty_bytes
                # A poll is ordered after the store that it waits for, so only another edge counts for it.
                read_time = (other.block, other.first - 1) if other.is_polling else other.end_time
                if common and store.first < line.release_time and precedes(store.start_time, read_time):
                    location = describe_first_byte(common)
                    return stale_cache.make_uncleaned_store_fault(location, name, store.site, other.site)
            return None
        for read in reads:
            common = read.byte_mask & other.byte_mask & line.late_bytes
            if common and precedes(other.start_time, (line.block, min(read.last, line.exit_time))):
                fault = stale_cache.make_stale_read_fault(describe_first_byte(common), name, read.site, other.site)
                # The loop may end after the line is evicted.
                fault.severity = "warning" if read.is_polling else "error"
                return fault
        for store in stores if line.dirty_bytes else ():
            # An unordered pair is a `core-race`.
            is_overwritten = precedes(other.start_time, store.end_time)
            lost = other.byte_mask & ~line.dirty_bytes if is_overwritten else other.byte_mask
            if lost and (is_overwritten or precedes(store.start_time, other.end_time)):
                return stale_cache.make_lost_write_fault(describe_first_byte(lost), name, store.site, other.site)
        return None
