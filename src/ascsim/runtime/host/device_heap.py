"""The allocator of aclrtMalloc, aclrtMallocHost and GmAlloc."""

import contextlib
import ctypes
import mmap
import threading
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from ascsim.runtime.host.arena import MARGIN_BYTES, Arena
from ascsim.state.allocation_table import Allocation, DisjointAllocationTable

_REDZONE_BYTES = 64 << 10  # a kernel continues after an overrun into this part of the margin
_QUARANTINE_COUNT = 256


class DeviceHeap:
    """An allocator with a quarantine. Only one heap of a process may make protected allocations."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._table = DisjointAllocationTable(redzone_bytes=_REDZONE_BYTES)
        self._storage: dict[int, Arena | mmap.mmap] = {}
        # Freed addresses are not reused at once, so that a use after free is detected.
        self._quarantine: deque[int] = deque()
        self._small_arena, self._large_arena = Arena(0, huge_pages=False), Arena(1, huge_pages=True)
        self._user_count = 0

    def allocate(self, size: int, site: int, *, protected: bool = False) -> int:
        """Raise OSError or OverflowError for too large a `size`. `protected` memory is mapped only in `map_memory`."""
        # An arena reserves no swap space, so this mapping also tests whether the system has `size` bytes.
        mapping = mmap.mmap(-1, size + 2 * MARGIN_BYTES, flags=mmap.MAP_PRIVATE)
        storage: Arena | mmap.mmap = mapping
        address = ctypes.addressof(ctypes.c_char.from_buffer(mapping)) + MARGIN_BYTES
        with self._lock:
            if protected:
                arena = self._small_arena if size < MARGIN_BYTES else self._large_arena
                with contextlib.suppress(OSError):  # without the address space for an arena, it is unprotected
                    address, storage = arena.allocate(size), arena
            if storage is mapping and size < MARGIN_BYTES:
                mapping.madvise(mmap.MADV_NOHUGEPAGE)
            self._storage[address] = storage
            self._get_writable_table().insert(Allocation(address, size, site=site))
        return address

    def free(self, address: int, site: int) -> bool:
        with self._lock:
            allocation = self._table.find_nearest(address)
            if not allocation or allocation.address != address or allocation.freed:
                return False
            table = self._get_writable_table()
            table.remove(address)
            table.insert(replace(allocation, freed=True, freed_site=site))
            if isinstance(storage := self._storage[address], Arena):
                storage.discard_pages(address)
            else:
                storage.madvise(mmap.MADV_DONTNEED)
            self._quarantine.append(address)
            if len(self._quarantine) > _QUARANTINE_COUNT:
                table.remove(oldest := self._quarantine.popleft())
                if isinstance(storage := self._storage.pop(oldest), Arena):
                    storage.release_slot(oldest)
        return True

    @contextlib.contextmanager
    def map_memory(self) -> Iterator[DisjointAllocationTable]:
        """Map the protected memory, and yield a table that does not change until the block ends."""
        with self._lock:
            if not self._user_count:
                self._set_accessible(True)
            self._user_count += 1
            table = self._table
        try:
            yield table
        finally:
            with self._lock:
                self._user_count -= 1
                if not self._user_count:
                    self._set_accessible(False)

    def find_allocation(self, address: int) -> Allocation | None:
        """Return the live or freed allocation within `MARGIN_BYTES` of `address`, or None."""
        with self._lock:
            nearest = self._table.find_nearest(address)
        return nearest if nearest and nearest.address - MARGIN_BYTES <= address < nearest.end + MARGIN_BYTES else None

    def is_protected(self, address: int) -> bool:
        """Return whether host code cannot access the allocation that starts at `address`."""
        return isinstance(self._storage.get(address), Arena)

    def _set_accessible(self, accessible: bool) -> None:
        self._small_arena.set_accessible(accessible)
        self._large_arena.set_accessible(accessible)

    def _get_writable_table(self) -> DisjointAllocationTable:
        if self._user_count:  # a launch on another thread is reading the table
            self._table = self._table.copy()
        return self._table
