"""The Python representation of a core: its state, its UB and its recorded faults."""

import ctypes
import functools
import mmap
import os
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

lazy import numpy as np  # importing NumPy doubles a program's start-up time
lazy import numpy.typing as npt

from ascsim.state import tagged_pointer, ub_management
from ascsim.state.allocation_table import AllocationTable
from ascsim.state.faults import Fault
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.core_state import CoreState, get_field_offset
from ascsim.state.layout.registers import BLOCK
from ascsim.state.layout.scalar_cache import LineResidency
from ascsim.state.layout.unified_buffer import (
    FIRST_TAG,
    TAG_COUNT,
    UB_BYTES,
    UNTAGGED,
    USABLE_BYTES,
)
from ascsim.state.ub_mapping import UbMapping

_MAX_IDLE_CORES = 128
_NO_ALLOCATIONS = AllocationTable()


class CoreObserver(Protocol):
    """The callbacks of a traced core. `probes.collector.ProbeCollector` implements them."""

    def set_position(self, fault: Fault) -> None: ...
    def take_repeat(self, fault: Fault) -> bool: ...
    def mark_bytes_used(self, begin: int, end: int) -> None: ...


class _CorePool:
    """The idle cores of this process. List operations are atomic, so threads need no lock."""

    def __init__(self) -> None:
        self._idle_cores: list[CoreInstance] = []
        os.register_at_fork(after_in_child=self._idle_cores.clear)  # their UB mappings are shared with the parent

    def take_core(self) -> CoreInstance | None:
        try:
            return self._idle_cores.pop()
        except IndexError:
            return None

    def add_core(self, core: CoreInstance) -> None:
        if len(self._idle_cores) < _MAX_IDLE_CORES:
            self._idle_cores.append(core)


class CoreInstance:
    """A simulated core. Creating one takes about 1 ms, so use the pool through `acquire` and `release`."""

    _pool = _CorePool()

    def __init__(self, checked: bool = True, auto_sync: bool = True) -> None:
        self._mapping = UbMapping()
        self._slot_bits = tagged_pointer.encode_slot(self._mapping.slot)
        weakref.finalize(self, self._mapping.close).atexit = False
        state_memory = mmap.mmap(-1, ctypes.sizeof(CoreState) + 64, flags=mmap.MAP_PRIVATE)
        state_memory.madvise(mmap.MADV_NOHUGEPAGE)  # most pages are never accessed
        self.state: CoreState = CoreState.from_buffer(state_memory, -get_field_offset("shadow") % 64)
        self.address = ctypes.addressof(self.state)
        self.state.ub.host, self.state.buffers.end[UNTAGGED] = self._mapping.host, UB_BYTES
        self.reset(checked, auto_sync)

    @functools.cached_property
    def ub(self) -> npt.NDArray[np.uint8]:
        view: Any = (ctypes.c_uint8 * UB_BYTES).from_address(self._mapping.host)
        view.owner = self._mapping
        return _view_as_array(view)

    @functools.cached_property
    def _undefined_bits(self) -> memoryview:
        return memoryview(self.state.shadow.undefined).cast("B")

    @functools.cached_property
    def _timestamps(self) -> npt.NDArray[np.int32]:
        return _view_as_array(self.state.shadow.timestamps)

    @classmethod
    def acquire(cls, checked: bool = True, auto_sync: bool = True) -> CoreInstance:
        """Return a pooled or new core with its UB and state reset."""
        if (core := cls._pool.take_core()) is None:
            return cls(checked, auto_sync)
        core.reset(checked, auto_sync)
        return core

    def release(self) -> None:
        self._pool.add_core(self)

    def reset(self, checked: bool, auto_sync: bool) -> None:
        state, shadow = self.state, self.state.shadow
        ub_management.reset_ub(state, self.address)
        ctypes.memset(self.address, 0, get_field_offset("shadow"))
        state.ub.host, state.ub.slot_bits = self._mapping.host, self._slot_bits
        state.ub.usable = USABLE_BYTES
        state.pipes.auto_sync = auto_sync
        clock_bytes = bytes(shadow.clocks) * len(state.pipes.synchronized_clocks)
        ctypes.memmove(ctypes.byref(state.pipes.synchronized_clocks), clock_bytes, len(clock_bytes))
        self.checked, self.auto_sync = checked, auto_sync
        self.reset_host_state()

    def reset_host_state(self) -> None:
        """Reset the attributes that only Python uses."""
        self.allocations = _NO_ALLOCATIONS
        # Set by the runtime. Returns the return addresses on the suspended core's stack, innermost first.
        self.call_stack: Callable[[], Sequence[int]] = tuple
        self.access_logs: list[bytes] = []  # full global memory access logs, until the core race detector collects them
        self.cache_residencies: list[LineResidency] = []  # likewise
        self.packed_stores: object = None  # opaque here; see core_races/packed_stores.py
        self.archive_memory: dict[int, mmap.mmap] = {}  # by access class; see pipe_races/gm_archive.py
        self.cross_core_sync: object = None  # opaque here; read it with `mailboxes.get_cross_core_sync`
        self.collector: CoreObserver | None = None  # required by traced routines
        self.buffer_names: dict[int, str] = {}
        self._faults: list[Fault] = []
        self._fault_by_counter: dict[int, Fault] = {}

    def attach_allocations(self, allocations: AllocationTable) -> None:
        """Set the global memory of a core outside a launch."""
        self.allocations = allocations
        allocations.attach_to(self.state.gm)

    def record_fault(self, fault: Fault) -> None:
        """Record `fault` for the report. Its block and site default to those of the current upcall."""
        request, counters = self.state.request, self.state.fault_counters
        fault.site = fault.site or request.site
        if fault.block is None:
            fault.block = self.state.launch.task
        self.record_position(fault)
        if self.collector and self.collector.take_repeat(fault):
            return
        frames = list(self.call_stack())
        if fault.site in frames and not fault.callers:
            fault.callers = frames[frames.index(fault.site) + 1 :]
        if counters.reporting:
            self._fault_by_counter[counters.reporting - 1] = fault
            counters.reporting = 0
        self._faults.append(fault)

    def record_position(self, fault: Fault) -> Fault:
        """In a traced run, store the core's current step in `fault`."""
        if self.collector:
            self.collector.set_position(fault)
        return fault

    @property
    def faults(self) -> list[Fault]:
        """The recorded faults, with their occurrence counts updated."""
        for entry, fault in list(self._fault_by_counter.items()):
            fault.count = 1 + self.state.fault_counters.repeats[entry]
        return self._faults

    def take_faults(self) -> list[Fault]:
        """Return and clear the recorded faults, and reset fault deduplication."""
        faults = self.faults
        if faults:
            ctypes.memset(ctypes.byref(self.state.fault_counters), 0, ctypes.sizeof(self.state.fault_counters))
            self._faults, self._fault_by_counter = [], {}
        return faults

    def make_pointer(self, address: int, tag: int = UNTAGGED) -> int:
        return tagged_pointer.make_pointer(address, self._slot_bits, tag)

    def allocate_buffer(self, size: int, site: int = 0, name: str = "") -> int:
        """Allocate `size` undefined bytes, 32-byte aligned, and return a tagged pointer.

        The buffer survives the next `begin_block`.
        """
        arrays, buffers = self.state.arrays, self.state.buffers
        begin = arrays.bottom
        end = ub_management.get_buffer_end(begin, size)
        if end > self.state.ub.usable:
            raise Fault(
                FindingCode.UB_EXHAUSTED,
                f"the arrays need {end} bytes of UB, but only {self.state.ub.usable} are usable",
                site,
            )
        arrays.bottom = end
        self._mark_dirty(begin, end)
        tag = next((tag for tag in range(FIRST_TAG, TAG_COUNT) if not buffers.size[tag]), None)
        if tag is None or not (size and self.checked):
            return self.make_pointer(begin)
        ub_management.assign_tag(buffers, tag, begin, end, size, site)
        self.buffer_names[tag] = name
        return self.make_pointer(begin, tag)

    def write_defined_bytes(self, address: int, data: bytes | npt.NDArray[Any]) -> None:
        """Write `data` at a UB address or pointer, mark it defined, and order it after all earlier accesses."""
        values = data if isinstance(data, bytes) else data.tobytes()
        begin, end = self._get_byte_range(address, len(values))
        ctypes.memmove(self._mapping.host + begin, values, len(values))
        self._mark_dirty(begin, end)
        whole_shadow_bytes = self._undefined_bits[-(-begin // 8) : end // 8]
        whole_shadow_bytes[:] = bytes(len(whole_shadow_bytes))
        for byte in _iterate_edge_bytes(begin, end):
            self._undefined_bits[byte // 8] &= 0xFF ^ (1 << (byte % 8))
        self._timestamps[:, begin // BLOCK : -(-end // BLOCK)] = 0

    def may_be_undefined(self, address: int, size: int) -> bool:
        """Return whether any byte of the range, rounded out to 8 bytes, is undefined. This does not use NumPy."""
        shadow_bits = self._read_shadow_bits(address, size)
        return self.checked and shadow_bits != bytes(len(shadow_bits))

    def get_undefined_mask(self, address: int, size: int) -> npt.NDArray[np.bool_]:
        """Return a boolean per byte of the range: whether it is undefined. All are false if checks are off."""
        shadow_bits = np.unpackbits(np.frombuffer(self._read_shadow_bits(address, size), np.uint8), bitorder="little")
        return np.asarray(shadow_bits[address % 8 :][:size].view(bool) & self.checked)

    def _read_shadow_bits(self, address: int, size: int) -> bytes:
        begin, end = self._get_byte_range(address, size)
        return self._undefined_bits[begin // 8 : -(-end // 8)].tobytes()

    @staticmethod
    def _get_byte_range(address: int, size: int) -> tuple[int, int]:
        begin = tagged_pointer.get_address_bits(address)
        if begin + size > UB_BYTES:
            raise Fault(FindingCode.UB_BOUNDS, f"{size} bytes at address {begin} exceed the UB size ({UB_BYTES} bytes)")
        return begin, begin + size

    def _mark_dirty(self, begin: int, end: int) -> None:
        if self.collector:
            self.collector.mark_bytes_used(begin, end)
        ub_management.extend_dirty_range(self.state.buffers, end)
        self.state.ub.prepared = 1


def _view_as_array(memory: Any) -> npt.NDArray[Any]:
    return np.asarray(memoryview(memory))


def _iterate_edge_bytes(begin: int, end: int) -> Iterator[int]:
    """Yield the addresses at both ends of [`begin`, `end`) whose shadow bits only partly fill a shadow byte."""
    yield from range(begin, min(-(-begin // 8) * 8, end))
    yield from range(max(end // 8 * 8, begin), end)
