"""The native side of a launch: its `Job`, and the cores that run it without Python until one needs a service."""

import ctypes
import mmap
import os
import threading
from collections.abc import Callable, Iterator
from typing import ClassVar

from ascsim.runtime.execution.fibers import Fiber, get_upcall_handler
from ascsim.state.layout.core_state import CoreState, get_field_offset
from ascsim.state.layout.native_runtime import ByteSpan, Job

# The fields that describe a core or its use of UB, not a launch. `begin_block` resets the latter.
_PER_CORE_FIELDS = (
    *("ub.host", "ub.slot_bits", "ub.prepared", "ub.has_origins", "raw.stack_begin", "raw.stack_size", "buffers"),
    *("arrays.count", "arrays.bottom", "arrays.top", "arrays.sealed", "arrays.ids", "arrays.pointers"),
    "simt.group",
)


def _iterate_template_spans() -> Iterator[ByteSpan]:
    """Yield the parts of `CoreState` that a launch copies from its template."""
    types, excluded = dict(CoreState._fields_), [(get_field_offset("shadow"), 0)]
    for path in _PER_CORE_FIELDS:
        name, _, member = path.partition(".")
        field = getattr(types[name], member) if member else getattr(CoreState, name)
        excluded.append((field.offset + (get_field_offset(name) if member else 0), field.size))
    start = 0
    for offset, size in sorted(excluded):
        if offset > start:
            yield ByteSpan(start, offset - start)
        start = offset + size


class Launcher:
    """Runs one launch at a time. Each core starts as a copy of `template`, in which all unset fields are zero."""

    _idle_launchers: ClassVar[list[Launcher]] = []
    by_job_address: ClassVar[dict[int, Launcher]] = {}

    def __init__(self) -> None:
        self.template: CoreState = CoreState.from_buffer(mmap.mmap(-1, ctypes.sizeof(CoreState), mmap.MAP_PRIVATE))
        self.template.request.handler = get_upcall_handler()
        # ctypes creates an object at each access to a nested struct.
        self.global_memory = self.template.gm
        self.job, spans = Job(core_template=ctypes.addressof(self.template)), list(_iterate_template_spans())
        for index, span in enumerate(spans):
            self.job.template_spans[index] = span
        self.job_address, self.job_reference = ctypes.addressof(self.job), ctypes.byref(self.job)
        self.fibers: dict[int, Fiber] = {}  # by worker; they stay with the launcher
        self.configuration: object = None  # identifies the values that `template` and `job` have kept
        self.serve_worker: Callable[[int, int], None] | None = None  # of the current launch
        self.lock = threading.Lock()
        self.by_job_address[self.job_address] = self

    @classmethod
    def acquire(cls) -> Launcher:
        try:
            return cls._idle_launchers.pop()
        except IndexError:
            return cls()

    def release(self) -> None:
        self.serve_worker = None
        self._idle_launchers.append(self)

    def set_fiber(self, worker: int, fiber: Fiber | None) -> Fiber | None:
        """Make `fiber` and its core those on which `worker` starts from now on. Return the previous fiber."""
        previous, self.job.fibers[worker] = self.fibers.pop(worker, None), fiber.address if fiber else 0
        if fiber:
            self.fibers[worker] = fiber
        return previous


# The UB mappings of their cores are shared with the parent.
os.register_at_fork(after_in_child=Launcher._idle_launchers.clear)
