"""The host API of acl.h, platform.h and kernel_tests.h. `HostApi` has one method per C function, of the same name.

There is one device. Stream operations execute at once, and `StreamTracker` reports those that rely on that order.
"""

import ctypes
import itertools
import threading
import time
from collections.abc import Callable, Sequence
from ctypes import c_float, c_int32, c_int64, c_uint64
from dataclasses import replace
from typing import Any

from ascsim.runtime.execution.launch import BlockEntryPoints, Launch, LaunchConfig
from ascsim.runtime.host.device_definedness import DeviceDefinedness
from ascsim.runtime.host.device_heap import DeviceHeap
from ascsim.runtime.host.stream_tracker import StreamTracker
from ascsim.runtime.settings import Settings
from ascsim.sanitizer.bounds.write_watch import WriteWatch
from ascsim.sanitizer.streams.operations import Extent, StreamOperation
from ascsim.state.allocation_table import AllocationTable, DisjointAllocationTable
from ascsim.state.faults import Fault, make_unsupported_fault
from ascsim.state.finding_codes import FindingCode
from ascsim.target.dav3510 import CUBE_CORE_COUNT, VECTOR_CORE_COUNT
from ascsim.target.memory_spaces import LOCAL_MEMORIES, MemorySpace

INVALID_PARAMETER, INVALID_DEVICE, OUT_OF_MEMORY = 107000, 107001, 207001
# The API layer returns these, before it calls the runtime layer, which returns the statuses above.
_INVALID_API_ARGUMENT, _REPEATED_INITIALIZATION = 100000, 100002
_RUNS_ON_HOST = 1
_CORE_COUNTS = {101: CUBE_CORE_COUNT, 102: CUBE_CORE_COUNT, 201: VECTOR_CORE_COUNT}  # by aclrtDevAttr
# For each aclrtMemcpyKind, whether it states that the destination and the source are device memory.
_DEVICE_SIDES = {
    **dict.fromkeys((0, 4), (False, False)),
    **dict.fromkeys((1, 5), (True, False)),
    2: (False, True),
    **dict.fromkeys((3, 6, 7), (True, True)),
}
# By CoreMemType.
_MEMORY_SPACES = {0: MemorySpace.L0A, 1: MemorySpace.L0B, 2: MemorySpace.L0C, 3: MemorySpace.L1, 5: MemorySpace.UB}

type LaunchMemory = tuple[AllocationTable, WriteWatch | None]


class AclError(Exception):
    """Makes the host call return the error code `status`, as the vendor's runtime does."""

    def __init__(self, message: str, status: int = INVALID_PARAMETER) -> None:
        super().__init__(message)
        self.status = status


class ProgramAborted(Exception):
    """A fatal fault was recorded, and the program must terminate."""


class _CallState(threading.local):
    name = ""
    site = 0
    callers: list[int]
    status = 0
    error_message: bytes | None = None


# Maps a function's key and argument words to its result words; see operators/tiling/library/registry.py.
type TilingLibrary = Callable[[str, Sequence[int]], Sequence[int]]


class HostApi:
    def __init__(self, settings: Settings, tiling_library: TilingLibrary) -> None:
        self.faults: list[Fault] = []
        self._tiling_library = tiling_library
        self._settings = settings
        self._device_heap, self._pinned_heap = DeviceHeap(), DeviceHeap()
        self._definedness = DeviceDefinedness(self._device_heap, is_enabled=settings.check)
        self._streams = StreamTracker(
            self._device_heap, self._pinned_heap, self._record_fault, is_enabled=settings.check
        )
        self._kind_by_handle: dict[int, str] = {}
        self._time_by_event: dict[int, float] = {}
        self._handle_counter = itertools.count(0x1000, 0x10)
        self._call = _CallState()
        self._is_initialized = False
        self._launches: set[Launch] = set()

    def collect_faults(self) -> list[Fault]:
        """Return the faults so far, including those of launches that are still running."""
        partial = [fault for launch in list(self._launches) for fault in launch.get_partial_faults()]
        return list(dict.fromkeys([*self.faults, *partial]))

    def explain_access(self, address: int) -> Fault | None:
        """Return the fault, without a site, for a host access to `address` if that is protected."""
        if not (allocation := self._device_heap.find_allocation(address)):
            return self._streams.explain_access(address)
        offset = address - allocation.address
        return Fault(
            FindingCode.GM_BOUNDS,
            f"host code accesses device memory, at offset {offset} of an allocation of {allocation.size} bytes",
            related=[(allocation.site, "allocated here")],
            help="only kernels can dereference a pointer from aclrtMalloc; copy the data with aclrtMemcpy",
        )

    def dispatch_call(self, name: str, arguments: Any, sites: list[int]) -> int:
        """Call the method `name`. `sites` are the return addresses, innermost first. Raises `ProgramAborted`."""
        method = getattr(self, name)
        self._call.name, self._call.site, self._call.callers = name, sites[0], sites[1:]
        try:
            return method(*arguments[: method.__code__.co_argcount - 1]) or 0
        except AclError as error:
            self._call.status, self._call.error_message = error.status, f"{name}: {error}".encode()
            return error.status
        except Fault as fault:
            fault.site, fault.callers = sites[0], sites[1:]
            fault.message = t"{name}: {fault.message}"
            fault.is_fatal = True
            self.faults.append(fault)
            raise ProgramAborted from None

    def _record_fault(self, fault: Fault) -> None:
        """Record a fault of the current call that does not stop the program."""
        fault.site, fault.callers = self._call.site, self._call.callers
        self.faults.append(fault)

    def launch(
        self,
        begin: int,
        body: int,
        end: int,
        closure: int,
        blocks: int,
        ub_bytes: int,
        stream: int,
        arguments: int,
        argument_count: int,
    ) -> None:
        try:
            self._require_handle(stream, "stream", optional=True)
            config = LaunchConfig(c_int64(blocks).value, c_int64(ub_bytes).value)
        except (ValueError, AclError) as error:
            raise Fault(FindingCode.BAD_ARGUMENT, str(error)) from None
        with self._device_heap.map_memory() as table:
            memory, watch = self._describe_memory(table, arguments, argument_count)
            entry_points, shadows = BlockEntryPoints(begin, body, end), self._definedness.get_table()
            operation = StreamOperation("a launch", self._call.site)
            launch = Launch(entry_points, closure, config, self._settings, memory, watch, shadows, operation)
            self._launches.add(launch)
            self.faults += launch.run()
            self._launches.remove(launch)
        if launch.has_failed:
            raise ProgramAborted
        self._streams.submit(stream, operation)

    def _describe_memory(self, table: DisjointAllocationTable, arguments: int, argument_count: int) -> LaunchMemory:
        """`table` is the device heap. `arguments` is an array of the launch's pointers, with 0 for other arguments."""
        # A trace refers to the table after the launch.
        return table.copy() if self._settings.trace_session else table, None

    def report_unsupported(self, feature: int) -> None:
        fault = make_unsupported_fault(feature, self._call.site)
        fault.is_fatal = True
        self.faults.append(fault)
        raise ProgramAborted

    def call_tiling_library(self, key: int, words: int, word_count: int, results: int) -> None:
        arguments = list((ctypes.c_int64 * word_count).from_address(words)) if word_count else []
        try:
            values = self._tiling_library(ctypes.string_at(key).decode(), arguments)
        except ValueError as error:
            raise Fault(FindingCode.BAD_ARGUMENT, str(error)) from None
        except NotImplementedError as error:
            raise Fault(FindingCode.UNSUPPORTED, str(error)) from None
        _store_result(results, (ctypes.c_int64 * len(values))(*values))

    # The device

    def aclInit(self) -> None:
        if self._is_initialized:
            raise AclError("already initialized; call aclFinalize first", _REPEATED_INITIALIZATION)
        self._is_initialized = True

    def aclFinalize(self) -> None:
        """Reset the initialization state. Memory is released at process exit."""
        self._is_initialized = False

    def aclrtSynchronizeDevice(self) -> None:
        self._streams.synchronize()

    def aclrtSetDevice(self, device: int) -> None:
        if device:
            raise AclError(f"device must be 0, the only device, got {c_int32(device).value}", INVALID_DEVICE)

    def aclrtResetDevice(self, device: int) -> None:
        self.aclrtSetDevice(device)
        self._streams.synchronize()

    def aclrtGetDevice(self, result: int) -> None:
        _store_result(result, c_int32(0))

    def aclrtGetDeviceCount(self, result: int) -> None:
        _store_result(result, c_int32(1))

    def aclrtGetRunMode(self, result: int) -> None:
        _store_result(result, c_int32(_RUNS_ON_HOST))

    def aclrtGetDeviceInfo(self, device: int, attribute: int, result: int) -> None:
        self.aclrtSetDevice(device)
        if attribute not in _CORE_COUNTS:
            raise Fault(FindingCode.UNSUPPORTED, f"ascsim does not model device attribute {attribute}")
        _store_result(result, c_int64(_CORE_COUNTS[attribute]))

    def aclrtSetDeviceSatMode(self, keeps_infinity: int) -> None:
        self._settings = replace(self._settings, saturate=not keeps_infinity)

    def aclrtGetLastError(self) -> int:
        status, self._call.status = self._call.status, 0
        return status

    def aclGetRecentErrMsg(self) -> int | None:
        return ctypes.cast(ctypes.c_char_p(self._call.error_message), ctypes.c_void_p).value

    def GetCoreMemSize(self, memory: int, reserved: int) -> int:
        if memory not in _MEMORY_SPACES:
            raise Fault(FindingCode.UNSUPPORTED, "ascsim models only the sizes of UB, L1 and L0")
        space = _MEMORY_SPACES[memory]
        return LOCAL_MEMORIES[space].usable_size - reserved * (space is MemorySpace.UB)

    def GetCoreMemBw(self) -> None:
        raise Fault(FindingCode.UNSUPPORTED, "ascsim does not model time or bandwidth")

    def GetResCubeGroupWorkSpaceSize(self) -> None:
        raise Fault(FindingCode.UNSUPPORTED, "ascsim does not model cube code")

    def CalcTschNumBlocks(self, slice_count: int, cube_count: int, vector_count: int) -> int:
        return -(-slice_count // (vector_count // cube_count)) if 0 < cube_count <= vector_count else slice_count

    # Contexts, streams and events

    def _create_handle(self, result: int, kind: str) -> None:
        handle = next(self._handle_counter)
        _store_result(result, c_uint64(handle))
        self._kind_by_handle[handle] = kind

    def _require_handle(self, handle: int, kind: str, *, optional: bool = False) -> None:
        if not optional:
            _require_pointer(handle, kind)
        if handle and self._kind_by_handle.get(handle) != kind:
            raise AclError(f"the {kind} was never created, or has been destroyed")

    def _destroy_handle(self, handle: int, kind: str) -> None:
        self._require_handle(handle, kind)
        del self._kind_by_handle[handle]

    def aclrtCreateContext(self, result: int, device: int) -> None:
        self.aclrtSetDevice(device)
        self._create_handle(result, "context")

    def aclrtSetCurrentContext(self, context: int) -> None:
        self._require_handle(context, "context")

    def aclrtDestroyContext(self, context: int) -> None:
        self._destroy_handle(context, "context")
        self._streams.synchronize()

    def aclrtCreateStream(self, result: int) -> None:
        self._create_handle(result, "stream")

    def aclrtSynchronizeStream(self, stream: int) -> None:
        self._require_handle(stream, "stream", optional=True)
        self._streams.synchronize(stream)

    def aclrtDestroyStream(self, stream: int) -> None:
        self._destroy_handle(stream, "stream")
        self._streams.synchronize(stream)

    def aclrtCreateEvent(self, result: int) -> None:
        self._create_handle(result, "event")

    def aclrtRecordEvent(self, event: int, stream: int) -> None:
        self._require_handle(stream, "stream", optional=True)
        self._require_handle(event, "event")
        self._streams.record_event(event, stream)
        self._time_by_event[event] = time.perf_counter()

    def aclrtSynchronizeEvent(self, event: int) -> None:
        self._require_handle(event, "event")
        self._streams.synchronize(event)

    def aclrtStreamWaitEvent(self, stream: int, event: int) -> None:
        self._require_handle(stream, "stream", optional=True)
        self._require_handle(event, "event")
        self._streams.wait_for_event(stream, event)

    def aclrtEventElapsedTime(self, result: int, start: int, end: int) -> None:
        """Store the elapsed host time in milliseconds, which is unrelated to the time on hardware."""
        if not {start, end} <= self._time_by_event.keys():
            raise AclError("both events must have been recorded")
        _store_result(result, c_float(1000 * (self._time_by_event[end] - self._time_by_event[start])))

    def aclrtDestroyEvent(self, event: int) -> None:
        self._destroy_handle(event, "event")

    # Memory

    def _allocate_memory(self, heap: DeviceHeap, result: int, size: int) -> int:
        if not size:
            raise AclError("size must be positive, got 0", _INVALID_API_ARGUMENT)
        _require_pointer(result, "output pointer")
        try:
            address = heap.allocate(size, self._call.site, protected=heap is self._device_heap)
        except OSError, OverflowError:
            raise AclError(f"{size} bytes are not available", OUT_OF_MEMORY) from None
        _store_result(result, c_uint64(address))
        return address

    def _free_memory(self, heap: DeviceHeap, address: int) -> None:
        _require_pointer(address, "pointer")
        if (allocation := heap.find_allocation(address)) and allocation.address == address and not allocation.freed:
            extent = Extent.make_contiguous(address, allocation.size, is_write=True)
            self._streams.submit(None, StreamOperation(self._call.name, self._call.site, [extent], is_free=True))
        if not heap.free(address, self._call.site):
            raise AclError("the pointer is not the start of a live allocation of the matching kind")

    def aclrtMalloc(self, result: int, size: int) -> None:
        self._definedness.add_allocation(self._allocate_memory(self._device_heap, result, size), size)

    def aclrtFree(self, address: int) -> None:
        self._free_memory(self._device_heap, address)
        self._definedness.remove_allocation(address)

    def aclrtMallocHost(self, result: int, size: int) -> None:
        self._allocate_memory(self._pinned_heap, result, size)

    def aclrtFreeHost(self, address: int) -> None:
        self._free_memory(self._pinned_heap, address)

    def GmAlloc(self, size: int) -> int:
        """Allocate unprotected device memory. A failure is a fault, because kernel tests do not check the result."""
        try:
            return self._device_heap.allocate(size, self._call.site)
        except OSError, OverflowError:
            raise Fault(FindingCode.BAD_ARGUMENT, f"{size} bytes are not available") from None

    def GmFree(self, address: int) -> None:
        self._streams.synchronize()  # kernel tests have no streams
        if address and not self._device_heap.free(address, self._call.site):
            raise Fault(FindingCode.BAD_ARGUMENT, "the pointer is not the start of a live allocation from GmAlloc")

    def _check_access(self, address: int, count: int, role: str, *, on_device: bool = False) -> None:
        allocation = self._device_heap.find_allocation(address) or self._pinned_heap.find_allocation(address)
        if allocation is None:
            if on_device:  # the vendor's runtime takes the direction from the pointers, so the copy is done
                message = f"{self._call.name}: kind states that the {role} is device memory, but it is host memory"
                self._record_fault(Fault(FindingCode.BAD_ARGUMENT, message, severity="warning"))
        elif allocation.freed:
            raise Fault(
                FindingCode.GM_BOUNDS, f"the {role} has been freed", related=[(allocation.freed_site, "freed here")]
            )
        elif not allocation.address <= address <= allocation.end - count:
            extent = f"{count} bytes at offset {address - allocation.address} of an allocation of {allocation.size}"
            raise Fault(FindingCode.GM_BOUNDS, f"the {role} is {extent}", related=[(allocation.site, "allocated here")])

    def aclrtMemcpy(self, destination: int, destination_size: int, source: int, count: int, kind: int) -> None:
        self._copy_memory(destination, destination_size, source, count, kind, None)

    def aclrtMemcpyAsync(
        self, destination: int, destination_size: int, source: int, count: int, kind: int, stream: int
    ) -> None:
        self._require_handle(stream, "stream", optional=True)
        self._copy_memory(destination, destination_size, source, count, kind, stream)

    def aclrtMemset(self, destination: int, destination_size: int, value: int, count: int) -> None:
        self._fill_memory(destination, destination_size, value, count, None)

    def aclrtMemsetAsync(self, destination: int, destination_size: int, value: int, count: int, stream: int) -> None:
        self._require_handle(stream, "stream", optional=True)
        self._fill_memory(destination, destination_size, value, count, stream)

    def _copy_memory(
        self, destination: int, destination_size: int, source: int, count: int, kind: int, stream: int | None
    ) -> None:
        if not count:
            return
        _require_pointer(destination, "destination")
        _require_pointer(source, "source")
        if kind not in _DEVICE_SIDES:
            raise AclError(f"kind must be an aclrtMemcpyKind, got {c_int32(kind).value}", _INVALID_API_ARGUMENT)
        _check_destination_size(destination_size, count, "destMax")
        to_device, from_device = _DEVICE_SIDES[kind]
        self._check_access(destination, count, "destination", on_device=to_device)
        self._check_access(source, count, "source", on_device=from_device)
        extents = [
            Extent.make_contiguous(destination, count, is_write=True),
            Extent.make_contiguous(source, count, is_write=False),
        ]
        with (
            self._device_heap.map_memory(),
            self._streams.track_transfer(stream, self._call.name, self._call.site, extents),
        ):
            ctypes.memmove(destination, source, count)
        if fault := self._definedness.record_copy(destination, source, count):
            self._record_fault(fault)

    def _fill_memory(self, destination: int, destination_size: int, value: int, count: int, stream: int | None) -> None:
        if not count:
            return
        _require_pointer(destination, "destination")
        _check_destination_size(destination_size, count, "maxCount")
        self._check_access(destination, count, "destination")
        extents = [Extent.make_contiguous(destination, count, is_write=True)]
        with (
            self._device_heap.map_memory(),
            self._streams.track_transfer(stream, self._call.name, self._call.site, extents),
        ):
            ctypes.memset(destination, value & 0xFF, count)
        self._definedness.mark_defined(destination, count)


def _check_destination_size(destination_size: int, count: int, parameter_name: str) -> None:
    if count > destination_size:
        raise AclError(
            f"count ({count} bytes) exceeds the destination size {parameter_name} ({destination_size} bytes)"
        )


def _require_pointer(address: int, role: str) -> None:
    if not address:
        raise AclError(f"the {role} is null", _INVALID_API_ARGUMENT)


def _store_result(address: int, value: Any) -> None:
    _require_pointer(address, "output pointer")
    # memmove releases the GIL, so a crash on an invalid pointer can still be reported.
    ctypes.memmove(address, ctypes.byref(value), ctypes.sizeof(value))
