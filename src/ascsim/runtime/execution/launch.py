"""A kernel launch. It runs in native code, and creates a `LaunchService` only if a core needs Python."""

import ctypes
from dataclasses import dataclass
from typing import NamedTuple

from ascsim.runtime.execution import worker_pool
from ascsim.runtime.execution.fibers import Fiber
from ascsim.runtime.execution.launch_service import LaunchService
from ascsim.runtime.execution.launcher import Launcher
from ascsim.runtime.native_library import load_native_library
from ascsim.runtime.settings import Settings
from ascsim.sanitizer.core_races import detector
from ascsim.sanitizer.definedness.gm_shadow_table import GmShadowTable
from ascsim.sanitizer.streams.operations import StreamOperation
from ascsim.state.allocation_table import AllocationTable
from ascsim.state.core_instance import CoreInstance
from ascsim.state.faults import Fault
from ascsim.state.layout.native_runtime import SuspendReason
from ascsim.state.layout.unified_buffer import USABLE_BYTES
from ascsim.target.dav3510 import MAX_BLOCK_COUNT, MAX_RESIDENT_CORES
lazy from ascsim.sanitizer.bounds.write_watch import WriteWatch

_FINISHED = int(SuspendReason.FINISHED)


class BlockEntryPoints(NamedTuple):
    """The addresses of the prologue, the body and the epilogue of a block."""

    begin: int
    body: int
    end: int


@dataclass(frozen=True)
class LaunchConfig:
    block_count: int
    ub_bytes: int = 0
    workspace_address: int = 0  # of the user workspace; 0 if unknown
    parameters_address: int = 0  # of the argument block in the hardware's layout; 0 if there is none
    simt_shape: tuple[int, ...] = (0,) * 6  # the grid and block sizes of a SIMT kernel that Python launches

    def __post_init__(self) -> None:
        if not 1 <= self.block_count <= MAX_BLOCK_COUNT:
            raise ValueError(f"a launch must have 1 to {MAX_BLOCK_COUNT} blocks, got {self.block_count}")
        if not 0 <= self.ub_bytes <= USABLE_BYTES:
            raise ValueError(f"a launch must have 0 to {USABLE_BYTES} bytes of dynamic UB, got {self.ub_bytes}")


class Launch:
    """`arguments` is the address of the packed arguments. `operation` receives what the launch accesses."""

    __slots__ = (
        "_allocations",
        "_arguments",
        "_config",
        "_entry_points",
        "_launcher",
        "_operation",
        "_service",
        "_settings",
        "_tables",
    )

    def __init__(
        self,
        entry_points: BlockEntryPoints,
        arguments: int,
        config: LaunchConfig,
        settings: Settings,
        allocations: AllocationTable,
        write_watch: WriteWatch | None = None,
        gm_shadows: GmShadowTable | None = None,
        operation: StreamOperation | None = None,
    ) -> None:
        self._operation = operation if settings.check else None
        self._entry_points, self._arguments, self._config = entry_points, arguments, config
        self._settings, self._allocations = settings, allocations
        self._tables = write_watch, gm_shadows if settings.check else None
        self._service: LaunchService | None = None

    @property
    def has_failed(self) -> bool:
        """Whether a fault stopped the launch before its end."""
        return self._service is not None and self._service.has_failed

    def get_partial_faults(self) -> list[Fault]:
        """Return the faults emitted so far, for a program that ends during this launch."""
        return self._service.get_partial_faults() if self._service else []

    def run(self, core: CoreInstance | None = None) -> list[Fault]:
        """Run all blocks and return their faults. A standalone VF passes its `core`, which the caller releases."""
        launcher = self._launcher = Launcher.acquire()
        configuration = self._entry_points, self._config, self._settings, self._tables, not self._operation
        if launcher.configuration != configuration:
            self._configure_launcher()
            launcher.configuration = None if any(self._tables) else configuration
        resident_fiber = launcher.set_fiber(0, Fiber.acquire(core)) if core else None
        try:
            return self._run_job()
        finally:
            # After a second Ctrl-C, a worker may still be using the cores.
            if self._service is None or self._service.release_cores(core):
                if core and (fiber := launcher.set_fiber(0, resident_fiber)):
                    fiber.release()
                launcher.release()

    def _run_job(self) -> list[Fault]:
        launcher, job = self._launcher, self._launcher.job
        job.arguments, job.is_serviced = self._arguments, self._settings.trace_session is not None
        self._allocations.attach_to(launcher.global_memory)
        if job.worker_count > 1:
            launcher.serve_worker = self._serve_pool_worker
            worker_pool.reserve_threads(job.worker_count - 1)
        try:
            reason = load_native_library().ascsim_run_launch(launcher.job_reference)
            if reason != _FINISHED:
                return self._get_service().finish_launch(reason)
        except BaseException:
            self._get_service().abort_launch()
            raise
        if self._operation:
            logs = [detector.copy_log(launcher.fibers[worker].core) for worker in range(job.joined_count)]
            self._operation.add_logs(logs, sum(map(len, logs)))
        return []

    def _configure_launcher(self) -> None:
        launcher, config, settings = self._launcher, self._config, self._settings
        launcher.configuration = None
        job, state = launcher.job, launcher.template
        job.begin, job.body, job.end = self._entry_points
        job.block_count = config.block_count
        job.worker_count = (
            1 if config.block_count == 1 else min(settings.host_thread_count, config.block_count, MAX_RESIDENT_CORES)
        )
        for fiber in launcher.fibers.values():
            if (fiber.core.checked, fiber.core.auto_sync) != (settings.check, settings.auto_sync):
                fiber.core.reset(settings.check, settings.auto_sync)
                fiber.bind_core(fiber.core)
        gm = launcher.global_memory
        ctypes.memset(ctypes.byref(gm), 0, ctypes.sizeof(gm))
        gm.logging = config.block_count > 1 or bool(self._operation)
        for table in self._tables:
            if table:
                table.attach_to(state)
        launch = state.launch
        launch.last_block = config.block_count - 1
        launch.workspace, launch.parameters = config.workspace_address, config.parameters_address
        state.arrays.dynamic_size = config.ub_bytes
        state.simt.shape[:] = config.simt_shape  # type: ignore[index, assignment]
        state.ub.usable = USABLE_BYTES + settings.extra_ub
        state.control.saturating_launch, state.pipes.auto_sync = settings.saturate, settings.auto_sync

    def _get_service(self) -> LaunchService:
        if self._service is None:
            with self._launcher.lock:
                self._service = self._service or LaunchService(
                    self._launcher, self._settings, self._allocations, self._operation
                )
        return self._service

    def _serve_pool_worker(self, worker: int, reason: int) -> None:
        self._get_service().run_pool_worker(worker, reason)
