"""The happens-before relation across launch-wide barriers, which a line in a data cache can outlive."""

import bisect
from array import array
from collections import defaultdict
from collections.abc import Iterable

from ascsim.sanitizer.core_races.happens_before import HappensBeforeGraph, LogicalTime


class PhaseOrder:
    """The happens-before relation of a whole launch. A phase is the interval between two launch-wide barriers."""

    def __init__(self) -> None:
        self._barrier_times: defaultdict[int, array[int]] = defaultdict(lambda: array("I"))  # by block
        self._graphs: dict[int, HappensBeforeGraph] = {}
        self._phase = 0

    def end_phase(self, graph: HappensBeforeGraph, barrier_times: Iterable[LogicalTime]) -> None:
        if not graph.is_empty():
            self._graphs[self._phase] = graph
        for block, time in barrier_times:
            self._barrier_times[block].append(time)
        self._phase += 1

    def precedes(self, earlier: LogicalTime, later: LogicalTime) -> bool:
        """Return whether `earlier` happens before `later`, which must be in another block."""
        first, second = (bisect.bisect_left(self._barrier_times[block], time) for block, time in (earlier, later))
        return first < second or (
            first == second and first in self._graphs and self._graphs[first].precedes(earlier, later)
        )
