"""Detects spin loops at run time, so that a polling core yields to the other cores."""

import enum
import time
import zlib

from ascsim.machine.sync.mailboxes import POLL_WINDOW
from ascsim.runtime.execution.fibers import Fiber

POLLING_TIMEOUT_SECONDS = 5.0  # of uninterrupted polling, after which a deadlock is reported
_MAX_POLLED_BYTES = 64 << 10
_MAX_STATE_HASHES = 256
_SPIN_WINDOW_THRESHOLD = 4  # consecutive read windows with the same address range


class SchedulingAction(enum.Enum):
    CONTINUE = enum.auto()
    WAIT_FOR_TURN = enum.auto()  # a core with a lower ticket may still write the polled value
    YIELD = enum.auto()


class SpinDetector:
    """The spin detection state of one core."""

    def __init__(self, fiber: Fiber) -> None:
        self._fiber = fiber
        self._task = -1
        self._read_range = range(0)
        self._repeat_count = 0
        self._state_hashes: set[tuple[int, int]] = set()
        self.has_progressed = True  # the launch clears it when the core yields

    def may_be_counted_loop(self) -> bool:
        """Test whether the repeated reads are outside a marked polling loop, so that the loop may terminate."""
        return self._repeat_count >= _SPIN_WINDOW_THRESHOLD and not self._fiber.core.state.raw.poll_depth

    def check_read_window(self) -> SchedulingAction:
        launch = self._fiber.core.state.launch
        read_range = range(launch.lowest_read, launch.highest_read + 1)
        is_repeat = (
            read_range == self._read_range
            and len(read_range) <= _MAX_POLLED_BYTES
            and launch.polling_read_count > POLL_WINDOW
        )
        self._read_range, self._repeat_count = read_range, self._repeat_count + 1 if is_repeat else 0
        self.has_progressed |= not is_repeat
        if self._repeat_count < _SPIN_WINDOW_THRESHOLD:
            return SchedulingAction.CONTINUE
        return (
            SchedulingAction.WAIT_FOR_TURN if self._repeat_count == _SPIN_WINDOW_THRESHOLD else SchedulingAction.YIELD
        )

    def check_state_repetition(self) -> SchedulingAction:
        """Detect a spin loop with uninstrumented reads: the core has the same stack and UB at two timer ticks."""
        core = self._fiber.core
        if core.state.launch.task != self._task or len(self._state_hashes) > _MAX_STATE_HASHES:
            self._task, self._state_hashes = core.state.launch.task, set()
            return SchedulingAction.CONTINUE
        stack_hash = self._fiber.hash_stack()
        # Hashing UB is slow, so it is included only after the stack hash has repeated.
        state_hash = stack_hash, zlib.crc32(core.ub.data) if (stack_hash, 0) in self._state_hashes else 0
        if state_hash not in self._state_hashes:
            self._state_hashes.add(state_hash)
            self.has_progressed |= not self._repeat_count
            return SchedulingAction.CONTINUE
        return SchedulingAction.WAIT_FOR_TURN if core.state.launch.has_pending_predecessors else SchedulingAction.YIELD


class PollingTimeout:
    """Deadlock timeout. Expires after `POLLING_TIMEOUT_SECONDS` in which every scheduled task has only polled."""

    def __init__(self) -> None:
        self._start_time: float | None = None

    def reset(self) -> None:
        self._start_time = None

    def has_expired(self) -> bool:
        self._start_time = self._start_time or time.monotonic()
        return time.monotonic() - self._start_time > POLLING_TIMEOUT_SECONDS
