"""The functions that runtime/native/interpreter.cpp calls."""

import ctypes
import functools
import sys
import threading
from dataclasses import replace
from types import FrameType
from typing import Any

from ascsim.api.extensions import process_memory
from ascsim.api.kernels.argument_marshalling import increment_version, is_torch_tensor
from ascsim.frontend.build_errors import BuildError
from ascsim.operators.tiling import library as tiling_library
from ascsim.report.errors import raise_or_warn
from ascsim.report.findings import collect_findings
from ascsim.runtime.host.acl_api import HostApi, LaunchMemory, ProgramAborted
from ascsim.runtime.settings import Settings
from ascsim.sanitizer.bounds.write_watch import WriteWatch
from ascsim.state.allocation_table import Allocation, AllocationTable, DisjointAllocationTable
from ascsim.state.layout.native_runtime import Backtrace
from ascsim.support.symbolizer import find_library_path
from ascsim.toolchain.cc_driver import get_abi_symbol, read_recorded_options

_RUNTIME_FRAME_COUNT = 2  # of the runtime library, before the caller of ascsim_host_call


class _ExtensionHostApi(HostApi):
    """All memory of the process counts as global memory. It handles one call at a time."""

    def __init__(self) -> None:
        super().__init__(Settings(), tiling_library.call_function)
        self._lock = threading.RLock()
        self._caller: FrameType | None = None
        self._watched_tensors: list[tuple[WriteWatch, range, Any]] = []

    def handle_call(self, name: str, arguments: Any, sites: list[int], caller: FrameType | None) -> int:
        __tracebackhide__ = True
        with self._lock:
            self._caller, status = caller, 0
            if name == "launch":
                self._settings = replace(self._settings, **_read_library_settings(find_library_path(arguments[1])))
            try:
                status = self.dispatch_call(name, arguments, sites)
            except ProgramAborted:
                pass  # its fault is reported below
            finally:
                self._streams.synchronize()  # PyTorch orders its streams and its allocator itself
                for watch, addresses, tensor in self._watched_tensors:
                    if watch.is_written(addresses):
                        increment_version(tensor)
                faults, self.faults, self._watched_tensors, self._caller = self.faults, [], [], None
        if faults:
            raise_or_warn(collect_findings(faults))
        return status

    def _describe_memory(self, table: DisjointAllocationTable, arguments: int, argument_count: int) -> LaunchMemory:
        buffers = process_memory.list_reachable_buffers(self._caller)
        allocations: dict[range, Allocation] = {}
        for index, address in enumerate((ctypes.c_uint64 * argument_count).from_address(arguments)):
            owners = (addresses for addresses, _ in buffers if address in addresses)
            # `torch.from_numpy` makes a storage of a part of an array.
            if storage := process_memory.find_recorded_storage(address) or max(owners, key=len, default=None):
                allocations.setdefault(storage, Allocation(storage.start, len(storage), f"argument {index + 1}"))
        tensors = [(addresses, value) for addresses, value in buffers if is_torch_tensor(value)]
        watch = WriteWatch([], [addresses for addresses, _ in tensors]) if tensors else None
        self._watched_tensors = [(watch, *each) for each in tensors if watch]
        # A pointer takes its bounds from the last of the allocations that start at or before it.
        mappings = process_memory.list_mappings()
        return AllocationTable([*mappings, *table.allocations, *allocations.values()]), watch

    def _check_access(self, address: int, count: int, role: str, *, on_device: bool = False) -> None:
        super()._check_access(address, count, role)  # a CPU tensor is both host and device memory


_HOST_API = _ExtensionHostApi()


def handle_host_call(name: str, arguments: int, backtrace: int) -> int:
    """Raises `KernelError`, and `BuildError` for a library from another installation."""
    __tracebackhide__ = True
    sites = Backtrace.from_address(backtrace).get_return_addresses()[_RUNTIME_FRAME_COUNT:] or [0]
    words = ctypes.cast(arguments, ctypes.POINTER(ctypes.c_uint64))
    return _HOST_API.handle_call(name, words, sites, sys._getframe().f_back)


def defer_exception(error: BaseException, is_python_thread: bool) -> type[BaseException]:
    """Return a class whose only instance is `error`, since `PyThreadState_SetAsyncExc` takes a class."""
    deferred = type(type(error).__name__, (BaseException,), {"__new__": lambda *_: error.with_traceback(None)})
    if not is_python_thread:  # no Python code follows on this thread
        main_thread = ctypes.c_ulong(threading.main_thread().ident or 0)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(main_thread, ctypes.py_object(deferred))
    return deferred


@functools.cache
def _read_library_settings(path: str) -> dict[str, Any]:
    library = ctypes.CDLL(path)
    if not hasattr(library, get_abi_symbol()):
        raise BuildError(f"{path} was built by another installation of ascsim, or for another CPU; build it again")
    auto_sync, extra_ub_kib = read_recorded_options(functools.partial(hasattr, library))
    return {"auto_sync": auto_sync, "extra_ub": extra_ub_kib << 10}
