"""The Python side of a launch: upcalls, blocked cores, timer ticks, crashes and the collection of faults."""

from ascsim.machine.sync.mailboxes import (
    CoreBlocked,
    CrossCoreSync,
    PollingWindowElapsed,
    SerializationRequired,
    get_task_count,
    get_task_index,
)
from ascsim.runtime.execution.crash_report import create_crash_fault
from ascsim.runtime.execution.deadlock_report import create_deadlock_fault
from ascsim.runtime.execution.fibers import Fiber
from ascsim.runtime.execution.launcher import Launcher
from ascsim.runtime.execution.scheduler import NO_TICKET, AllTasksBlocked, Scheduler
from ascsim.runtime.execution.spin_detection import PollingTimeout, SchedulingAction, SpinDetector
from ascsim.runtime.native_library import load_native_library
from ascsim.runtime.progress import ProgressLine
from ascsim.runtime.settings import Settings
from ascsim.sanitizer.core_races.detector import CoreRaceDetector, drop_race_consequences
from ascsim.sanitizer.streams.operations import StreamOperation
from ascsim.state import upcalls
from ascsim.state.allocation_table import AllocationTable
from ascsim.state.core_instance import CoreInstance
from ascsim.state.faults import Fault
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.native_runtime import SuspendReason


class _CoreContext:
    """A core and its fiber. It runs consecutive tasks until one of them blocks."""

    def __init__(self, fiber: Fiber) -> None:
        self.core, self.fiber = fiber.core, fiber
        self.spin_detector = SpinDetector(self.fiber)
        self.fault_tickets: list[int] = []  # the scheduler ticket of each of the core's faults
        self.wait_fault: Fault | None = None  # reported if the task is never woken


class LaunchService:
    """Takes over a launch from native code. Each worker enters with the `SuspendReason` of its first core."""

    def __init__(
        self, launcher: Launcher, settings: Settings, allocations: AllocationTable, operation: StreamOperation | None
    ) -> None:
        self._operation = operation
        self._launcher, self._job, self._settings, self._allocations = launcher, launcher.job, settings, allocations
        self._scheduler = Scheduler(self._job)
        self._race_detector = (
            CoreRaceDetector(allocations, operation.add_logs if operation else None) if settings.check else None
        )
        self._peers = CrossCoreSync(self._race_detector)
        self._first_contexts: dict[int, _CoreContext] = {}  # by worker
        self._contexts: list[_CoreContext] = []
        self._parked_contexts: dict[int, _CoreContext] = {}
        self._polling_timeout, self._progress = PollingTimeout(), ProgressLine()
        self._fatal_fault: tuple[int, Fault] | None = None
        self._is_deadlocked = False
        self._worker_error: BaseException | None = None

    @property
    def has_failed(self) -> bool:
        """Whether a fault stopped the launch before its end."""
        return self._fatal_fault is not None

    def get_partial_faults(self) -> list[Fault]:
        """Return the faults emitted so far, for a program that ends during this launch."""
        return [fault for context in list(self._contexts) for fault in list(context.core.faults)]

    def finish_launch(self, reason: int) -> list[Fault]:
        """Run the remaining tasks of the launching thread, wait for the other workers, and return the faults."""
        self._run_tasks(0, reason)
        self._scheduler.join_workers()
        if self._worker_error:
            raise self._worker_error
        for worker in range(self._job.joined_count):  # some may have finished in native code
            self._get_first_context(worker)
        faults = self._collect_faults()
        if session := self._settings.trace_session:
            session.collect_launch(self, faults)
        return faults

    def abort_launch(self) -> None:
        self._scheduler.stop()
        self._scheduler.join_workers()
        if session := self._settings.trace_session:
            session.collect_launch(self)
            session.write_page([])

    def release_cores(self, standalone_core: CoreInstance | None) -> bool:
        """Prepare the cores for another launch, except the caller's own. Return False if a worker is still active."""
        self._progress.clear()
        if not self._scheduler.is_finished:
            return False
        resident_fibers = set(self._launcher.fibers.values())
        for context in self._contexts:
            if context.fiber not in resident_fibers:
                context.fiber.release()
                context.core.release()
            elif context.core is not standalone_core:
                context.core.reset_host_state()
        return True

    def run_pool_worker(self, worker: int, reason: int) -> None:
        try:
            self._run_tasks(worker, reason)
        except BaseException as error:
            self._worker_error = error
            self._scheduler.stop()

    def _run_tasks(self, worker: int, reason: int) -> None:
        library, scheduler = load_native_library(), self._scheduler
        idle_context: _CoreContext | None = self._get_first_context(worker)
        library.ascsim_set_preemption(True)
        try:
            task: int | None
            if idle_context and reason != SuspendReason.IDLE:
                if not self._run_until_blocked(idle_context, worker, reason):
                    idle_context = None
                task = scheduler.wait_for_next_task(worker, None)
            elif (task := library.ascsim_claim_task(scheduler.address, worker)) == -1:
                task = scheduler.wait_for_next_task(worker, None)
            while task is not None:
                if context := self._parked_contexts.pop(task, None):
                    context.core.state.launch.has_pending_predecessors = True
                    reason = SuspendReason.UPCALL if isinstance(context.wait_fault, CoreBlocked) else SuspendReason.TICK
                    has_ended = self._run_until_blocked(context, worker, reason, is_woken=True)
                else:
                    context, idle_context = idle_context or self._create_context(), None
                    reason = library.ascsim_start_fiber(context.fiber.address, scheduler.address, worker, task)
                    has_ended = self._run_until_blocked(context, worker, reason)
                idle_context = context if has_ended else idle_context
                task = scheduler.wait_for_next_task(worker, task if has_ended else None)
        except AllTasksBlocked:
            self._stop_on_deadlock()
        finally:
            library.ascsim_set_preemption(False)

    def _get_first_context(self, worker: int) -> _CoreContext:
        if worker not in self._first_contexts:
            if fiber := self._launcher.fibers.get(worker):
                context = self._adopt_fiber(fiber)  # native code has applied the template
            else:
                context = self._create_context()
                self._launcher.set_fiber(worker, context.fiber)
            self._first_contexts[worker] = context
        return self._first_contexts[worker]

    def _create_context(self) -> _CoreContext:
        fiber = Fiber.acquire(CoreInstance.acquire(self._settings.check, self._settings.auto_sync))
        load_native_library().ascsim_apply_template(fiber.address, self._scheduler.address)
        return self._adopt_fiber(fiber)

    def _adopt_fiber(self, fiber: Fiber) -> _CoreContext:
        core, context = fiber.core, _CoreContext(fiber)
        core.allocations, core.cross_core_sync, core.call_stack = (
            self._allocations,
            self._peers,
            fiber.capture_call_stack,
        )
        if session := self._settings.trace_session:
            session.attach_core(self, core, 2 * self._job.block_count)  # a block can have two vector cores
        self._contexts.append(context)
        return context

    def _run_until_blocked(self, context: _CoreContext, worker: int, reason: int, *, is_woken: bool = False) -> bool:
        """Run `context` until it has no task left (return True), or until it blocks or the launch stops (False)."""
        resume, fiber = load_native_library().ascsim_resume_fiber, context.fiber
        if is_woken and reason == SuspendReason.TICK:
            reason = resume(fiber.address)
        elif is_woken and not self._wait_for_turn(context, worker):
            return False
        while reason != SuspendReason.IDLE:
            if self._scheduler.is_stopped:
                return False
            try:
                if not self._handle_suspension(context, worker, reason):
                    return False
            except Fault as fault:
                if self._wait_for_turn(context, worker):
                    self._fatal_fault = self._job.tickets[worker], _attach_call_stack(fault, context)
                    self._scheduler.stop()
                return False
            reason = resume(fiber.address)
        self._polling_timeout.reset()
        context.wait_fault = None
        return True

    def _handle_suspension(self, context: _CoreContext, worker: int, reason: int) -> bool:
        """Handle a crash, a timer tick or an upcall. Return whether to resume the core immediately."""
        core = context.core
        if reason == SuspendReason.CRASH:
            fault = create_crash_fault(context.fiber.state.backtrace, context.fiber.guard_range)
            fault.site = core.state.raw.null_site or fault.site
            raise fault
        if reason == SuspendReason.TICK:
            self._progress.update(self._scheduler.started_count, self._job.task_count)
            return self._apply_scheduling_action(
                context.spin_detector.check_state_repetition(), context, worker, context.fiber.state.backtrace.pc + 1
            )
        try:
            upcalls.dispatch_upcall(core)
        except SerializationRequired:
            return self._wait_for_turn(context, worker)
        except PollingWindowElapsed:
            return self._apply_scheduling_action(
                context.spin_detector.check_read_window(), context, worker, core.state.request.site
            )
        except CoreBlocked as wait:
            self._polling_timeout.reset()
            self._park_context(context, worker, wait)
            return False
        finally:
            self._apply_upcall_effects(context, worker)
        return True

    def _apply_upcall_effects(self, context: _CoreContext, worker: int) -> None:
        core = context.core
        context.fault_tickets += [self._job.tickets[worker]] * (len(core.faults) - len(context.fault_tickets))
        if core.state.launch.has_two_vector_cores:
            self._job.task_count = get_task_count(core)
        if self._peers.woken_tasks and not core.state.launch.has_pending_predecessors:
            self._scheduler.wake_tasks(self._peers.woken_tasks)
            self._peers.woken_tasks.clear()

    def _wait_for_turn(self, context: _CoreContext, worker: int) -> bool:
        granted = self._scheduler.wait_for_turn(worker)
        context.core.state.launch.has_pending_predecessors = False
        return granted

    def _apply_scheduling_action(self, action: SchedulingAction, context: _CoreContext, worker: int, site: int) -> bool:
        if action is SchedulingAction.CONTINUE:
            return True
        if not self._wait_for_turn(context, worker):
            return False
        if action is SchedulingAction.WAIT_FOR_TURN:
            return True
        if self._race_detector:
            self._race_detector.polling_sites.add(site)
        if context.spin_detector.has_progressed:
            self._polling_timeout.reset()
        context.spin_detector.has_progressed = False
        self._park_context(
            context, worker, Fault(FindingCode.DEADLOCK, "this loop polls for a change that no core makes", site)
        )
        if self._polling_timeout.has_expired():
            self._polling_timeout.reset()
            if not context.spin_detector.may_be_counted_loop():
                self._stop_on_deadlock()
        self._scheduler.wake_tasks([get_task_index(context.core)])
        return False

    def _park_context(self, context: _CoreContext, worker: int, wait: Fault) -> None:
        task = get_task_index(context.core)
        context.wait_fault, self._parked_contexts[task] = wait.with_traceback(None), context
        self._scheduler.park_task(task, worker)

    def _stop_on_deadlock(self) -> None:
        self._is_deadlocked |= self._scheduler.stop()

    def _collect_faults(self) -> list[Fault]:
        ticketed_faults = [
            pair for context in self._contexts for pair in zip(context.fault_tickets, context.core.faults, strict=False)
        ]
        ticketed_faults.sort(key=lambda pair: pair[0])
        if self._is_deadlocked:
            waiting = {get_task_index(context.core): context for context in self._contexts if context.wait_fault}
            waits = {
                task: _attach_call_stack(context.wait_fault, context)
                for task, context in waiting.items()
                if context.wait_fault
            }
            self._fatal_fault = (
                NO_TICKET,
                create_deadlock_fault(waits, self._scheduler.started_count, self._job.task_count),
            )
        if self._fatal_fault:
            return _truncate_at_fatal_fault(ticketed_faults, *self._fatal_fault)
        faults = [*(fault for _, fault in ticketed_faults), *filter(None, self._peers.unawaited_flags.values())]
        if self._operation:
            self._operation.gang_requirement = self._peers.gang_requirement
        if self._race_detector and (self._job.task_count > 1 or self._operation):
            for context in self._contexts:
                self._race_detector.collect_log(context.core)
            faults = drop_race_consequences(faults + self._race_detector.finish_launch())
        return faults


def _attach_call_stack(fault: Fault, context: _CoreContext) -> Fault:
    fault.block = get_task_index(context.core)
    if fault.code != FindingCode.CRASH and not fault.callers:
        frames = context.fiber.capture_call_stack()
        fault.callers = frames[frames.index(fault.site) + 1 :] if fault.site in frames else []
    return fault


def _truncate_at_fatal_fault(ticketed_faults: list[tuple[int, Fault]], last_ticket: int, fatal: Fault) -> list[Fault]:
    """Drop the faults after `last_ticket` and reset the counts, because both depend on thread timing."""
    distinct: dict[object, Fault] = {}
    for ticket, fault in ticketed_faults:
        if ticket <= last_ticket:
            fault.count = 1
            distinct.setdefault((fault.code, fault.site, *(site for site, _ in fault.related)), fault)
    fatal.is_fatal = True
    return [*distinct.values(), fatal]
