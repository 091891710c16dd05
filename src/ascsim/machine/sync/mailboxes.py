"""Signals between the cores of a launch. The scheduler serializes the upcalls that use this module.

Arrivals are grouped by a key. When a group is complete, a signal is appended to each recipient's mailbox, and each wait
removes one signal.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from ascsim.sanitizer.core_races.detector import CoreRaceDetector
from ascsim.sanitizer.core_races.happens_before import LogicalTime
from ascsim.sanitizer.streams.operations import GangRequirement
from ascsim.state import upcalls
from ascsim.state.core_instance import CoreInstance
from ascsim.state.faults import Fault
from ascsim.state.finding_codes import FindingCode
from ascsim.target.dav3510 import VECTOR_CORE_COUNT


class CoreBlocked(Fault):
    """The core is blocked. Its upcall is retried when it is woken; if it is never woken, this fault is reported."""

    def __init__(self, message: str, help: str = "") -> None:
        super().__init__(FindingCode.DEADLOCK, message, help=help)


class SerializationRequired(Exception):
    """The core must be suspended until all earlier tasks of the launch have finished."""


@dataclass
class Mailbox:
    signals: deque[LogicalTime | None] = field(default_factory=deque)
    waiting: list[int] = field(default_factory=list)


class CrossCoreSync:
    """The cross-core synchronization state of one launch."""

    def __init__(self, races: CoreRaceDetector | None = None) -> None:
        self.race_detector = races
        self.woken_tasks: list[int] = []  # task indices, consumed by the scheduler
        self.mailboxes: defaultdict[Hashable, Mailbox] = defaultdict(Mailbox)
        self.counters: defaultdict[Hashable, int] = defaultdict(int)
        self.unawaited_flags: dict[int, Fault | None] = {}  # by flag; None once some core has waited for it
        self.gang_requirement: GangRequirement | None = None
        self._is_oversubscribed = False
        self._waking_tasks: set[int] = set()
        self._arrivals: defaultdict[Hashable, list[tuple[CoreInstance, LogicalTime | None]]] = defaultdict(list)

    def arrive(
        self,
        core: CoreInstance,
        key: Hashable,
        required_count: int,
        recipients: Iterable[Hashable],
        *,
        is_barrier: bool = False,
        is_within_block: bool = False,
    ) -> None:
        """Count the core's nth arrival at `key` toward the nth signal to `recipients`.

        With `is_barrier`, the core performs no access between its arrival and that signal.
        """
        launch = core.state.launch
        if not (self.gang_requirement or is_within_block or launch.is_batch_mode) and launch.last_block:
            self.gang_requirement = GangRequirement(get_task_count(core), core.state.request.site)
        self.counters[key, get_task_index(core)] += 1
        round_key = key, self.counters[key, get_task_index(core)]
        arrivals = self._arrivals[round_key]
        arrivals.append((core, self.race_detector.release_time(core) if self.race_detector else None))
        if len(arrivals) == required_count:
            del self._arrivals[round_key]
            if self.race_detector and required_count > VECTOR_CORE_COUNT and not self._is_oversubscribed:
                self._is_oversubscribed = True
                core.record_fault(_make_oversubscription_fault(core, required_count))
            signal_time = None
            if self.race_detector and is_barrier:
                self.race_detector.add_barrier(
                    [core for core, _ in arrivals], is_launch_wide=required_count == get_task_count(core)
                )
            elif self.race_detector:
                signal_time = self.race_detector.merge_times(time for _, time in arrivals if time)
            for name in recipients:
                mailbox = self.mailboxes[name]
                mailbox.signals.append(signal_time)
                if mailbox.waiting:
                    self._waking_tasks.add(get_task_index(core))
                self.woken_tasks += mailbox.waiting
                mailbox.waiting.clear()

    def wait(self, core: CoreInstance, name: Hashable, reason: str, help: str = "") -> None:
        """Remove one signal from the mailbox `name`, or raise `CoreBlocked` with `reason` and `help`."""
        mailbox, task = self.mailboxes[name], get_task_index(core)
        # The last task to reach a barrier is queued behind those that it woke, so all resume in block order.
        if not mailbox.signals or task in self._waking_tasks:
            self._waking_tasks.discard(task)
            (self.woken_tasks if mailbox.signals else mailbox.waiting).append(task)
            raise CoreBlocked(f"{upcalls.get_instruction_name(core)} never returns: {reason}", help)
        signal_time = mailbox.signals.popleft()
        if self.race_detector and signal_time:
            self.race_detector.acquire_times(core, [signal_time])


def _make_oversubscription_fault(core: CoreInstance, core_count: int) -> Fault:
    return Fault(
        FindingCode.DEADLOCK,
        f"{upcalls.get_instruction_name(core)} involves {core_count} vector cores, "
        f"but the device reports {VECTOR_CORE_COUNT}, so the others cannot start",
        help="take the block count from GetCoreNumAiv or aclrtGetDeviceInfo",
    )


def get_cross_core_sync(core: CoreInstance) -> CrossCoreSync:
    """Return the synchronization state of the core's launch. A core outside a launch gets a private one."""
    if not isinstance(core.cross_core_sync, CrossCoreSync):
        core.cross_core_sync = CrossCoreSync()
    return core.cross_core_sync


def get_task_index(core: CoreInstance) -> int:
    return int(core.state.launch.task)


def get_task_count(core: CoreInstance) -> int:
    launch = core.state.launch
    return int((launch.last_block + 1) << launch.has_two_vector_cores)


def request_serialization(core: CoreInstance) -> None:
    raise SerializationRequired


POLL_WINDOW = 4096


class PollingWindowElapsed(Exception):
    """The core has made POLL_WINDOW consecutive small reads of global memory, and no other access to it."""


def report_polling_window(core: CoreInstance) -> None:
    if core.cross_core_sync:
        raise PollingWindowElapsed
