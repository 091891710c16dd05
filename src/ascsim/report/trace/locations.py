"""Resolves the sites of a fault to the recorded steps that it refers to."""

import functools

import numpy as np

from ascsim.report.trace.overlaps import find_overlapping
from ascsim.report.trace.serialization import Track
from ascsim.state.faults import ByteRange, Fault, StepQuery
from ascsim.state.layout.probes import SyncOperation, TraceEvent
from ascsim.state.layout.registers import BLOCK


class TrackIndex:
    """Searches the log of one track. Step indices are relative to the track."""

    def __init__(self, track: Track, first_step: int, is_capped: bool) -> None:
        self.track, self.first_step, self.is_capped = track, first_step, is_capped
        self._get_writers = functools.cache(self._find_writers)

    @functools.cached_property
    def steps(self) -> np.ndarray:
        is_step = self.track.log["event"] == TraceEvent.STEP
        return np.asarray(self.track.log[is_step])

    @functools.cached_property
    def _step_of_entry(self) -> np.ndarray:
        return np.asarray(np.cumsum(self.track.log["event"] == TraceEvent.STEP) - 1)

    def find_number(self, number: int) -> int | None:
        index = self.count_until(number) - 1
        return index if index >= 0 and self.steps["count"][index] == number else None

    def count_until(self, number: int) -> int:
        """Return the number of recorded steps up to and including the core's step `number`."""
        return int(self.steps["count"].searchsorted(max(number, 0), side="right"))

    def find_matches(self, site: int, query: StepQuery, stop: int) -> np.ndarray:
        """Return the matching steps before the index `stop`, in order. A `site` of 0 is unknown and matches all."""
        log = self.track.log
        matches = np.flatnonzero(self.steps["address"][:stop] == site) if site else np.arange(stop)
        if query.accessed:
            entries = np.flatnonzero(np.isin(self._step_of_entry, matches))
            entries = find_overlapping(log, entries, query.accessed)
            if query.access_class is not None:
                details, events = log["detail"][entries], log["event"][entries]
                entries = entries[(details == query.access_class) & (events != TraceEvent.RESET)]
            matches = np.unique(self._step_of_entry[entries])
        if query.sync:
            sync, pipe, id, other = query.sync
            is_match = (log["event"] == TraceEvent.SYNC) & (log["detail"] == sync) & (log["address"] == id)
            is_match &= (log["count"] == other) & ((log["size"] == pipe) | (sync == SyncOperation.LOCK))
            matches = np.intersect1d(matches, self._step_of_entry[is_match])
        if query.gm_times:
            times = self.steps["data"].view(np.uint32)[:, 0]  # at the start of each step
            first, stop = times.searchsorted([query.gm_times[0], query.gm_times[-1]]).tolist()
            matches = matches[(matches >= first - 1) & (matches < stop)]
        return matches

    def find_slot_users(self, index: int) -> np.ndarray:
        """Return the steps that synchronize on a queue slot which is an operand of the step `index`."""
        log = self.track.log
        is_operand = (self._step_of_entry == index) & (log["event"] == TraceEvent.OPERAND)
        operands = log["address"][is_operand]
        is_queue = (log["event"] == TraceEvent.SYNC) & np.isin(
            log["detail"], (SyncOperation.HAND_OVER, SyncOperation.TAKE_OVER)
        )
        return np.asarray(self._step_of_entry[is_queue & np.isin(log["address"], operands)])

    def find_origin(self, site: int, query: StepQuery, reported: ByteRange | None, stop: int) -> int | None:
        """Follow undefined data backwards, from the step before `stop`, to the step at `site` that produced it."""
        log, index = self.track.log, stop - 1
        is_read = (log["event"] == TraceEvent.UNDEFINED_READ) & (log["stride"] == site)
        if query.accessed:
            is_read &= (log["extra"] == 0) | (log["address"] == query.accessed.begin)
        reads, read_steps = log[is_read], self._step_of_entry[is_read]
        at_site = np.flatnonzero(self.steps["address"] == site)
        origins = read_steps[reads["extra"] != 0] if query.accessed else at_site
        origin_set = set(origins.tolist())
        accessed = ByteRange("ub", reported.begin, reported.begin + 1) if reported else None
        while index >= 0 and index not in origin_set:
            if accessed:
                writers = self._get_writers(accessed)
                count = int(writers.searchsorted(index))
                if not count:
                    break
                index, accessed = int(writers[count - 1]), None
                continue
            count = int(read_steps.searchsorted(index, side="right"))
            if not count or not self._can_share_registers(int(read_steps[count - 1]), index):
                break
            index = int(read_steps[count - 1])
            address = int(reads["address"][read_steps.searchsorted(index)])
            accessed = ByteRange("ub", address, address + BLOCK)
        return _get_last(origins[origins <= index])

    def _can_share_registers(self, earlier: int, later: int) -> bool:
        vfs = self.steps["size"]
        return earlier == later or bool(vfs[earlier] and vfs[earlier] == vfs[later])

    def _find_writers(self, accessed: ByteRange) -> np.ndarray:
        log = self.track.log
        entries = np.flatnonzero((log["detail"] & 1 != 0) | (log["event"] == TraceEvent.RESET))  # odd streams write UB
        return np.unique(self._step_of_entry[find_overlapping(log, entries, accessed)])


class Locator:
    """Returns steps as indices into the whole recording."""

    def __init__(self, tracks: list[TrackIndex]) -> None:
        self._tracks = {(track.track.launch, track.track.core): track for track in tracks}

    def _get_track(self, fault: Fault, block: int | None = None) -> TrackIndex | None:
        return fault.position and self._tracks.get(
            (fault.position.launch, (fault.block or 0) if block is None else block)
        )

    def find_primary(self, fault: Fault) -> list[int]:
        """Return the step of `fault.site`; for a deadlock, one step for each core that waits there."""
        if fault.query:
            return self._find_steps(fault, fault.site, fault.query)
        step = self.find_last_started(fault) if has_step(fault) else None
        return [] if step is None else [step]

    def find_last_started(self, fault: Fault) -> int | None:
        """Return the last step that began before `fault` was detected."""
        if not (fault.position and (track := self._get_track(fault))):
            return None
        index = track.find_number(fault.position.number)
        return None if index is None else track.first_step + index

    def find_related(self, fault: Fault, related: tuple[int, str]) -> list[int]:
        if query := fault.related_queries.get(related):
            return self._find_steps(fault, related[0], query, precedes_primary=bool(query.accessed))
        if not related[0]:
            return []
        if fault.byte_range and (steps := self._find_steps(fault, related[0], StepQuery(fault.byte_range))):
            return steps
        return self._find_steps(fault, related[0], StepQuery())

    def _find_steps(self, fault: Fault, site: int, query: StepQuery, *, precedes_primary: bool = False) -> list[int]:
        if query.blocks:
            tracks = filter(None, (self._get_track(fault, block) for block in query.blocks))
            matches = [(track, _find_in_block(track, site, query)) for track in tracks]
        elif track := self._get_track(fault):
            matches = [(track, self._find_in_own_block(track, fault, site, query, precedes_primary))]
        else:
            return []
        return [track.first_step + index for track, index in matches if index is not None]

    def _find_in_own_block(
        self, track: TrackIndex, fault: Fault, site: int, query: StepQuery, precedes_primary: bool
    ) -> int | None:
        assert fault.position
        number, is_executing = fault.position.number, bool(fault.position.site)
        if track.is_capped and track.steps["count"][-1] < number:
            return None  # a later match may be among the unrecorded steps
        stop = track.count_until(number - (is_executing and not query.includes_current))
        if query.is_origin:
            return track.find_origin(site, query, fault.byte_range, stop) if site else None
        if precedes_primary and fault.query and (primary := self.find_primary(fault)):
            stop = primary[0] - track.first_step
        matches = track.find_matches(site, query, stop)
        if is_executing and (current := track.find_number(number)) is not None:
            same_slot = np.intersect1d(matches, track.find_slot_users(current))
            matches = same_slot if same_slot.size else matches
        return _get_last(matches)


def has_step(fault: Fault) -> bool:
    """Return whether `fault.site` is a step, recorded or not. Scalar code and host code are not."""
    return bool(fault.position and (fault.query or fault.position.site == fault.site))


def _find_in_block(track: TrackIndex, site: int, query: StepQuery) -> int | None:
    """Find an access in a race between cores, or the wait of a deadlocked core."""
    matches = track.find_matches(site, query, len(track.steps))
    if query.accessed:
        return _get_last(matches[:1])
    if query.gm_times or query.is_polling:
        return _get_last(matches)
    return _get_last(matches[matches == len(track.steps) - 1]) if track.track.is_truncated else None


def _get_last(indices: np.ndarray) -> int | None:
    return int(indices[-1]) if indices.size else None
