"""Worker thread pool. The launching thread also runs blocks, so a launch completes even if no worker starts.

The threads wait and run blocks in native code (native/workers.cpp). They enter Python only for a `LaunchService`.
"""

import ctypes
import os
import threading
import time
from pathlib import Path

from ascsim.runtime.execution.launcher import Launcher
from ascsim.runtime.native_library import load_native_library
from ascsim.state.layout.native_runtime import Assignment

_STOP_TIMEOUT_SECONDS = 0.5  # a worker that is busy with another thread's launch exits after that launch

_workers: list[tuple[threading.Thread, Assignment]] = []


def reserve_threads(thread_count: int) -> None:
    """Grow the pool to at least `thread_count` threads."""
    while len(_workers) < thread_count:
        assignment = Assignment()
        thread = threading.Thread(target=_serve_launches, args=(assignment,), name="ascsim-worker", daemon=True)
        thread.start()
        _workers.append((thread, assignment))


def _serve_launches(assignment: Assignment) -> None:
    library = load_native_library()
    while library.ascsim_run_pool_worker(ctypes.addressof(assignment)):
        try:
            if serve_worker := Launcher.by_job_address[assignment.job].serve_worker:
                serve_worker(assignment.worker, assignment.reason)
            del serve_worker  # it refers to the launch's memory
        finally:
            library.ascsim_leave_job(assignment.job)


def _stop_workers() -> None:
    """End the worker threads, because Python warns of a fork in a process that has several threads."""
    workers, _workers[:] = _workers[:], []
    for _, assignment in workers:
        load_native_library().ascsim_stop_pool_worker(ctypes.addressof(assignment))
    deadline = time.monotonic() + _STOP_TIMEOUT_SECONDS
    # Python counts the operating system's threads, which outlive `Thread.join`.
    for thread, _ in workers:
        while Path(f"/proc/self/task/{thread.native_id}").exists() and time.monotonic() < deadline:
            time.sleep(1e-4)


os.register_at_fork(before=_stop_workers, after_in_child=_workers.clear)
