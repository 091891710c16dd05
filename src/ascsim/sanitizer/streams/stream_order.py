"""Vector clocks of streams, events and the host, and the checks between the operations that they leave unordered."""

import bisect
from collections import defaultdict, deque
from collections.abc import Callable, Iterator

from ascsim.sanitizer.streams.operations import Extent, GangRequirement, StreamOperation
from ascsim.state.faults import Fault
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.global_memory import ATOMIC, WRITES
from ascsim.target.dav3510 import VECTOR_CORE_COUNT

type VectorClock = dict[int, int]  # for each stream, the number of its operations that happen before

_MAX_UNINDEXED_OPERATIONS = 64


class _PendingWork:
    """The operations of one stream that the host has not waited for, each with its position in the stream."""

    def __init__(self) -> None:
        self.unindexed: deque[tuple[int, StreamOperation]] = deque()
        self.gangs: dict[GangRequirement, tuple[int, VectorClock, int]] = {}  # position, clock and site of the launch
        self._latest: dict[Extent, tuple[int, str, int]] = {}  # position, name and site of the operation
        # By whether they write, and by the bit length of their span; sorted by address.
        self._levels: defaultdict[tuple[int, int], list[Extent]] = defaultdict(list)

    def index_operations(self) -> None:
        while self.unindexed:
            position, operation = self.unindexed.popleft()
            for extent in operation.get_extents():
                if extent not in self._latest:
                    level = self._levels[extent.kind & WRITES, (extent.end - extent.begin).bit_length()]
                    bisect.insort(level, extent, key=_get_begin)
                self._latest[extent] = position, operation.name, operation.site

    def find_conflicts(self, extent: Extent, ordered_count: int) -> Iterator[tuple[Extent, int, int, str, int]]:
        """Yield each conflicting extent after `ordered_count` operations, a common byte, and its operation."""
        for (is_write, bit_length), level in self._levels.items():
            if is_write or extent.kind & WRITES:
                first = bisect.bisect_left(level, extent.begin - (1 << bit_length), key=_get_begin)
                for other in level[first : bisect.bisect_left(level, extent.end, key=_get_begin)]:
                    is_candidate = self._latest[other][0] > ordered_count and not extent.kind & other.kind & ATOMIC
                    if is_candidate and (address := extent.find_common_byte(other)) is not None:
                        yield other, address, *self._latest[other]


def _get_begin(extent: Extent) -> int:
    return extent.begin


def _join_into(clock: VectorClock, other: VectorClock) -> None:
    clock.update({stream: count for stream, count in other.items() if count > clock.get(stream, 0)})


class StreamOrder:
    """All host threads count as one, so a wait by any of them orders the later calls of all. It is not thread-safe."""

    def __init__(self) -> None:
        self._clocks: defaultdict[int, VectorClock] = defaultdict(dict)  # by stream or event
        self._host_clock: VectorClock = {}
        self._pending: dict[int, _PendingWork] = {}

    def is_complete(self, stream: int, position: int) -> bool:
        """Return whether the host has waited for operation number `position` of `stream`."""
        return self._host_clock.get(stream, 0) >= position

    def get_position(self, stream: int) -> int:
        return self._clocks[stream].get(stream, 0)

    def record_event(self, event: int, stream: int) -> None:
        self._clocks[event] = dict(self._clocks[stream])

    def wait_for_event(self, stream: int, event: int) -> None:
        _join_into(self._clocks[stream], self._clocks[event])

    def synchronize(self, handle: int | None) -> None:
        """Make the host wait for the stream or event `handle`, or for all streams if it is None."""
        clock = (
            {stream: self.get_position(stream) for stream in self._pending} if handle is None else self._clocks[handle]
        )
        _join_into(self._host_clock, clock)
        for stream in [stream for stream in self._pending if self.is_complete(stream, self.get_position(stream))]:
            del self._pending[stream]

    def submit(
        self, stream: int | None, operation: StreamOperation, describe_byte: Callable[[int], str]
    ) -> list[Fault]:
        """Check `operation` and append it to `stream`. If `stream` is None, the host performs it at once."""
        clock = self._host_clock if stream is None else self._clocks[stream]
        ordered = {other: max(clock.get(other, 0), self._host_clock.get(other, 0)) for other in self._pending}
        concurrent = {other: count for other, count in ordered.items() if count < self.get_position(other)}
        faults = self._check_deadlock(operation, concurrent)
        for other, ordered_count in concurrent.items():
            self._pending[other].index_operations()
            conflicts = (
                (extent, *conflict)
                for extent in operation.get_extents()
                for conflict in self._pending[other].find_conflicts(extent, ordered_count)
            )
            if conflict := max(conflicts, key=lambda conflict: conflict[3], default=None):
                extent, other_extent, address, position, name, site = conflict
                location = describe_byte(address)
                faults.append(_make_race_fault(operation, extent, location, name, site, other_extent, stream is None))
                # Continue as if it had waited, so that one missing synchronization gives one finding.
                if stream is None:
                    self.synchronize(other)
                    break
                _join_into(clock, {other: position})
        if stream is not None:
            position = clock[stream] = self.get_position(stream) + 1
            work = self._pending.setdefault(stream, _PendingWork())
            work.unindexed.append((position, operation))
            if operation.gang_requirement:
                work.gangs[operation.gang_requirement] = position, dict(clock), operation.site
            if len(work.unindexed) > _MAX_UNINDEXED_OPERATIONS:
                work.index_operations()
        return faults

    def _check_deadlock(self, operation: StreamOperation, concurrent: VectorClock) -> list[Fault]:
        """Check whether launches that wait between their cores can overlap and together need too many cores."""
        if not (gang := operation.gang_requirement):
            return []
        candidates = [
            (other.core_count, stream, *details)
            for stream, ordered_count in concurrent.items()
            for other, details in self._pending[stream].gangs.items()
            if details[0] > ordered_count
        ]
        core_count, related = gang.core_count, [(gang.site, "its cores wait for each other here")]
        chosen: list[tuple[int, int, VectorClock]] = []
        for count, stream, position, clock, site in sorted(candidates, key=lambda candidate: -candidate[0]):
            if all(clock.get(other, 0) < index and theirs.get(stream, 0) < position for other, index, theirs in chosen):
                chosen.append((stream, position, clock))
                core_count += count
                related.append((site, f"this launch on another stream needs {count} cores at once"))
        if not chosen or core_count <= VECTOR_CORE_COUNT:
            return []
        message = (
            f"launches on {len(chosen) + 1} streams wait between their cores and together need {core_count} of the "
            f"{VECTOR_CORE_COUNT} vector cores, so each can hold cores that another needs"
        )
        advice = "declare the kernels with __schedmode__(1), or order the launches with an event"
        return [Fault(FindingCode.DEADLOCK, message, related=related, help=advice)]


def _make_race_fault(
    operation: StreamOperation, extent: Extent, location: str, name: str, site: int, other: Extent, is_host: bool
) -> Fault:
    verb = "frees" if operation.is_free else "writes" if extent.kind & WRITES else "reads"
    other_verb, owner = "writing" if other.kind & WRITES else "reading", "a stream" if is_host else "another stream"
    related = [(site, "that is submitted here, and nothing waits for it")]
    related += [(other.site, f"its kernel is {other_verb} it here")] * bool(other.site)
    related += [(extent.site, f"this launch {verb} it here")] * bool(extent.site)
    advice = (
        "call aclrtSynchronizeStream on that stream first; aclrtMemcpy, aclrtMemset and aclrtFree do not wait for it"
        if is_host
        else "call aclrtRecordEvent on that stream and aclrtStreamWaitEvent on this one between them, or use one stream"
    )
    message = f"{operation.name} {verb} {location} while {name} on {owner} may still be {other_verb} it"
    return Fault(FindingCode.STREAM_RACE, message, related=related, help=advice)
