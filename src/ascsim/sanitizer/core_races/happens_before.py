"""The happens-before relation between the logical times of different blocks."""

import bisect
import heapq
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

type LogicalTime = tuple[int, int]  # block index, and the number of global memory accesses so far

_MAX_CACHED_SEARCHES = 1024
_join_node_ids = itertools.count(-1, -1)  # never reused, because a release time may outlive its graph


class UnorderedCopyInterval(NamedTuple):
    """A release at `signal_time` that is not ordered after its block's copies to GM from time `first` on."""

    first: int
    signal_time: int
    site: int


class HappensBeforeGraph:
    """A directed graph of logical times. Times of one block are ordered implicitly."""

    def __init__(self) -> None:
        # By block, sorted: the time of the source, the edge's sequence number, and the target.
        self._edges: dict[int, list[tuple[int, int, LogicalTime]]] = defaultdict(list)
        self._edge_count = 0
        # The searches in progress, by block and first edge: the earliest times found so far, and the remaining steps.
        self._searches: dict[tuple[int, int], tuple[dict[int, int], Iterator[None]]] = {}

    def is_empty(self) -> bool:
        return not self._edge_count

    def add_edge(self, earlier: LogicalTime, later: LogicalTime) -> None:
        bisect.insort(self._edges[earlier[0]], (earlier[1], self._edge_count, later))
        self._edge_count += 1
        self._searches.clear()

    def add_join_node(self, nodes: Iterable[LogicalTime]) -> LogicalTime:
        """Return a new node, with a block index of its own, that happens after all of `nodes`."""
        join_node = next(_join_node_ids), 0
        for node in nodes:
            self.add_edge(node, join_node)
        return join_node

    def add_barrier(self, nodes: Sequence[LogicalTime]) -> None:
        """Order each block's accesses after its entry in `nodes` after all of `nodes`."""
        join_node = self.add_join_node(nodes)
        for block, time in nodes:
            self.add_edge(join_node, (block, time + 1))

    def precedes(self, earlier: LogicalTime, later: LogicalTime) -> bool:
        """Return whether `earlier` happens before `later`, which must be in another block."""
        key = earlier[0], self._find_first_edge(earlier)
        if key not in self._searches:
            if len(self._searches) == _MAX_CACHED_SEARCHES:
                self._searches.clear()
            earliest: dict[int, int] = {}
            self._searches[key] = earliest, self._search(earlier, earliest)
        (earliest, steps), (block, time) = self._searches[key], later
        return earliest.get(block, time + 1) <= time or any(earliest.get(block, time + 1) <= time for _ in steps)

    def _find_first_edge(self, node: LogicalTime) -> int:
        return bisect.bisect_left(self._edges[node[0]], (node[1],))

    def _search(self, start: LogicalTime, earliest: dict[int, int]) -> Iterator[None]:
        """Fill `earliest` with each block's earliest time that happens after `start`, and yield after each update.

        Older edges are followed first, so that a time shortly after `start` is found in a few steps.
        """
        frontier: list[tuple[int, int, int]] = []
        visited: set[tuple[int, int]] = set()

        def visit_edge(block: int, index: int) -> None:
            if index < len(self._edges[block]) and (block, index) not in visited:
                visited.add((block, index))
                heapq.heappush(frontier, (self._edges[block][index][1], block, index))

        visit_edge(start[0], self._find_first_edge(start))
        while frontier:
            _, source, index = heapq.heappop(frontier)
            visit_edge(source, index + 1)
            block, time = target = self._edges[source][index][2]
            if time < earliest.get(block, time + 1):
                earliest[block] = time
                visit_edge(block, self._find_first_edge(target))
                yield
