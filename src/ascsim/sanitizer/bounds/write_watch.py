"""Ranges of global memory that are read-only, or for which writes by a kernel are recorded."""

import bisect
import ctypes
import itertools
from collections import Counter
from collections.abc import Sequence

from ascsim.state.layout.core_state import CoreState
from ascsim.state.layout.global_memory import WatchedRange


class WriteWatch:
    """A table of disjoint ranges. Bytes that are in both a `read_only` and a `writable` range are writable."""

    def __init__(self, read_only: Sequence[range], writable: Sequence[range]) -> None:
        read_only_steps, writable_steps = Counter[int](), Counter[int]()
        for steps, ranges in ((read_only_steps, read_only), (writable_steps, writable)):
            steps.update(item.start for item in ranges)
            steps.subtract(item.stop for item in ranges)
        entries, read_only_count, writable_count = [], 0, 0
        for begin, end in itertools.pairwise(sorted({*read_only_steps, *writable_steps})):
            read_only_count += read_only_steps[begin]
            writable_count += writable_steps[begin]
            if read_only_count or writable_count:
                entries.append(WatchedRange(begin, end, not writable_count))
        self._begins = [entry.begin for entry in entries]
        self._table = (WatchedRange * len(entries))(*entries)

    def attach_to(self, state: CoreState) -> None:
        state.gm.watched, state.gm.watched_count = ctypes.addressof(self._table), len(self._table)

    def is_written(self, addresses: range) -> bool:
        """Whether a kernel wrote any byte of `addresses`, which is one of the `writable` ranges."""
        first, stop = (bisect.bisect_left(self._begins, item) for item in (addresses.start, addresses.stop))
        return any(entry.is_written for entry in self._table[first:stop])
