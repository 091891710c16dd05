"""Deterministic scheduling of a launch's tasks, independent of the number of host threads.

A slice is a task's execution from its start or wake-up to its end or its next wait. Each slice has a ticket: new tasks
first, while a core is available, then woken tasks in FIFO order. Slices run concurrently, but an order-dependent
operation waits for its turn, which begins when all slices with lower tickets have ended.
"""

import ctypes
import threading
from collections import deque
from collections.abc import Iterable

from ascsim.runtime.native_library import load_native_library
from ascsim.state.layout.native_runtime import Job
from ascsim.target.dav3510 import MAX_RESIDENT_CORES

NO_TICKET = 2**63 - 1
_SIGNAL_POLL_SECONDS = 0.05  # the main thread must handle signals while it waits


class AllTasksBlocked(Exception):
    """All started tasks are blocked, and no other task can start."""


class Scheduler:
    def __init__(self, job: Job) -> None:
        self.job, self.address = job, ctypes.addressof(job)
        self.is_stopped = False
        self._condition = threading.Condition(threading.Lock())
        # The remaining state is unused until a task first blocks. Before that, native code assigns the tasks.
        self._next_unstarted_task: int | None = None
        self._next_ticket = 0
        self._worker_by_task: dict[int, int] = {}  # a task that has blocked is pinned to its worker
        self._woken_tasks: deque[int] = deque()
        self._run_queues: dict[int, deque[tuple[int, int]]] = {}

    def join_workers(self) -> None:
        """Admit no more pool workers, wait until all have left, then stop the launch."""
        while not load_native_library().ascsim_join_workers(self.address):
            pass
        self.is_stopped = True

    @property
    def is_finished(self) -> bool:
        return self.is_stopped and not self.job.active_pool_workers

    def stop(self) -> bool:
        """Stop the launch. Return True for the first call only."""
        with self._condition:
            is_first, self.is_stopped = not self.is_stopped, True
            load_native_library().ascsim_close_task_queue(self.address)
            self._condition.notify_all()
            return is_first

    def wait_for_turn(self, worker: int) -> bool:
        """Wait until all lower tickets have ended. Return False if the launch was stopped."""
        while (
            not load_native_library().ascsim_wait_for_turn(self.address, self.job.tickets[worker])
            and not self.is_stopped
        ):
            pass
        return not self.is_stopped

    def park_task(self, task: int, worker: int) -> None:
        """Record that `task` is blocked. Call this and `wake_tasks` only in the caller's turn."""
        with self._condition:
            if self._next_unstarted_task is None:
                self._next_unstarted_task = self._next_ticket = load_native_library().ascsim_close_task_queue(
                    self.address
                )
            self._worker_by_task[task] = worker

    def wake_tasks(self, tasks: Iterable[int]) -> None:
        with self._condition:
            self._woken_tasks += tasks

    @property
    def started_count(self) -> int:
        return int(
            min(
                self.job.next_task if self._next_unstarted_task is None else self._next_unstarted_task,
                self.job.task_count,
            )
        )

    def wait_for_next_task(self, worker: int, finished_task: int | None) -> int | None:
        """End the slice of `worker` and return its next task, or None if it has no more. Raises `AllTasksBlocked`."""
        tickets = self.job.tickets
        with self._condition:
            if finished_task is not None:
                self._worker_by_task.pop(finished_task, None)
            run_queue = self._run_queues.setdefault(worker, deque())
            tickets[worker] = run_queue[0][0] if run_queue else NO_TICKET
            self._condition.notify_all()
            while self._next_unstarted_task is not None and not self.is_stopped:
                busy_count = sum(ticket != NO_TICKET for ticket in tickets[: self.job.worker_count])
                has_unstarted = self._next_unstarted_task < self.job.task_count
                if has_unstarted and not run_queue and len(self._worker_by_task) + busy_count < MAX_RESIDENT_CORES:
                    tickets[worker] = self._take_ticket()
                    self._next_unstarted_task += 1
                    return self._next_unstarted_task - 1
                # Any running slice can free a core for an unstarted task, so only one ticket can be issued ahead.
                while self._woken_tasks and not (has_unstarted and busy_count):
                    self._enqueue_task(self._woken_tasks.popleft())
                    busy_count += 1
                if run_queue:
                    return run_queue.popleft()[1]
                if self._worker_by_task and not busy_count:
                    raise AllTasksBlocked
                if not has_unstarted and worker not in self._worker_by_task.values():
                    break
                self._condition.wait(_SIGNAL_POLL_SECONDS)
        return None

    def _enqueue_task(self, task: int) -> None:
        worker, ticket = self._worker_by_task[task], self._take_ticket()
        self._run_queues.setdefault(worker, deque()).append((ticket, task))
        if self.job.tickets[worker] == NO_TICKET:
            self.job.tickets[worker] = ticket
        self._condition.notify_all()

    def _take_ticket(self) -> int:
        self._next_ticket += 1
        return self._next_ticket - 1
