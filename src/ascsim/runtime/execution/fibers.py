"""Fibers: the native stack and the saved context of each simulated core."""

import ctypes
import functools
import mmap
import zlib
from typing import ClassVar

from ascsim.runtime import native_library
from ascsim.state.core_instance import CoreInstance
from ascsim.state.layout.core_state import get_field_offset
from ascsim.state.layout.global_memory import GlobalMemory
from ascsim.state.layout.launch import LaunchState
from ascsim.state.layout.native_runtime import FiberState
from ascsim.state.layout.shadow_memory import ShadowMemory
lazy from ascsim.state.thread_group import find_thread_stack_end

STACK_BYTES = 8 << 20
_GUARD_BYTES = 4 << 20  # a frame with a large array could skip a single guard page
_LOG_OFFSET = get_field_offset("shadow") + int(getattr(ShadowMemory, "log").offset)  # noqa: B009


@functools.cache
def get_upcall_handler() -> int:
    return ctypes.cast(native_library.load_native_library().ascsim_suspend_for_upcall, ctypes.c_void_p).value or 0


class Fiber:
    """A guard region, a stack and a `FiberState` in one mapping. `acquire` reuses released fibers."""

    _free_list: ClassVar[list[Fiber]] = []
    core: CoreInstance

    def __init__(self) -> None:
        size = _GUARD_BYTES + STACK_BYTES + native_library.load_native_library().ascsim_get_fiber_size()
        mapping = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
        mapping.madvise(mmap.MADV_NOHUGEPAGE)
        self.state = FiberState.from_buffer(mapping, _GUARD_BYTES + STACK_BYTES)
        self.address = self.state.stack_end = ctypes.addressof(self.state)
        self.state.stack_size = STACK_BYTES
        bottom = self.address - STACK_BYTES
        self.guard_range = range(bottom - _GUARD_BYTES, bottom)
        ctypes.CDLL(None).mprotect(ctypes.c_void_p(self.guard_range.start), ctypes.c_size_t(_GUARD_BYTES), 0)

    @classmethod
    def acquire(cls, core: CoreInstance) -> Fiber:
        try:
            fiber = cls._free_list.pop()
        except IndexError:
            fiber = cls()
        fiber.bind_core(core)
        return fiber

    def bind_core(self, core: CoreInstance) -> None:
        """Connect the fiber and `core`, after each reset of the core."""
        self.core, state = core, self.state
        launch, gm = core.address + get_field_offset("launch"), core.address + get_field_offset("gm")
        state.core, state.task = core.address, launch + LaunchState.task.offset
        state.has_pending_predecessors = launch + LaunchState.has_pending_predecessors.offset
        state.log = core.address + _LOG_OFFSET
        state.log_length, state.log_test = gm + GlobalMemory.log_length.offset, gm + GlobalMemory.log_test.offset
        core.state.raw.stack_begin, core.state.raw.stack_size = self.guard_range.start, _GUARD_BYTES + STACK_BYTES

    def release(self) -> None:
        del self.core
        self._free_list.append(self)

    def capture_call_stack(self) -> list[int]:
        """Return the return addresses of the suspended core, innermost first."""
        native_library.load_native_library().ascsim_record_backtrace(self.address)
        return self.state.backtrace.get_return_addresses()

    def hash_stack(self) -> int:
        """Return a hash of the stack. After a timer tick, the stack also contains all CPU registers."""
        begin = self.state.stack_pointer
        end = find_thread_stack_end(self.core, begin) or self.address
        return zlib.crc32(ctypes.string_at(begin, end - begin))
