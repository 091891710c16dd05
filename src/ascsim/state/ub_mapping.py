"""Host memory for one UB, mapped at every address that a tagged pointer can hold."""

import ctypes
import gc
import mmap
import os
import threading

from ascsim.state import tagged_pointer
from ascsim.state.layout.unified_buffer import MARGIN, SLOT_COUNT, TAG_COUNT, UB_BYTES, UNTAGGED

_MAP_FIXED, _MAP_FIXED_NOREPLACE = 0x10, 0x100000
_MFD_CLOEXEC = 1

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_size_t
_libc.mmap.argtypes = (ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long)
_libc.munmap.argtypes = (ctypes.c_size_t, ctypes.c_size_t)


def _map_aliases(file_descriptor: int, slot: int) -> list[int]:
    """Map `file_descriptor` once per tag and return the addresses, or an empty list if any range is occupied."""
    protection, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED | _MAP_FIXED_NOREPLACE
    mapped: list[int] = []
    for tag in range(UNTAGGED, TAG_COUNT):
        address = tagged_pointer.make_pointer(0, tagged_pointer.encode_slot(slot), tag)
        if _libc.mmap(address, UB_BYTES, protection, flags, file_descriptor, 0) != address:
            _unmap_aliases(mapped)
            return []
        mapped.append(address)
    return mapped


def _unmap_aliases(addresses: list[int]) -> None:
    for address in addresses:
        _libc.munmap(address, UB_BYTES)


class _SlotAllocator:
    """The mapping slots of this process. Each selects one address range per tag."""

    def __init__(self) -> None:
        self._used_slots: set[int] = set()
        self._lock = threading.Lock()

    def acquire_slot(self, file_descriptor: int) -> tuple[int, list[int]]:
        """Map `file_descriptor` in a free slot, and return the slot and the addresses of its aliases."""
        for _ in range(2):
            with self._lock:
                for slot in range(SLOT_COUNT):
                    if slot not in self._used_slots and (aliases := _map_aliases(file_descriptor, slot)):
                        self._used_slots.add(slot)
                        return slot, aliases
            gc.collect()  # unreachable cores in reference cycles may still hold slots
        raise MemoryError(f"no address space for another core: at most {SLOT_COUNT} can exist at once")

    def release_slot(self, slot: int) -> None:
        self._used_slots.discard(slot)  # takes no lock: a finalizer may call this during `acquire_slot`


class UbMapping:
    """The memory of one UB, mapped at `host` and at the addresses of its slot's tagged pointers."""

    _slots = _SlotAllocator()

    def __init__(self) -> None:
        # Routines access UB through a separate mapping with `MARGIN` bytes on both sides.
        size = UB_BYTES + 2 * MARGIN
        file_descriptor = _libc.memfd_create(b"ascsim-ub", _MFD_CLOEXEC)  # conda's Python builds lack `os.memfd_create`
        if file_descriptor < 0:
            raise OSError(ctypes.get_errno(), "memfd_create failed for the UB mapping")
        try:
            os.ftruncate(file_descriptor, UB_BYTES)
            self._reserved = mmap.mmap(-1, size + 2 * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE)
            self.host = ctypes.addressof(ctypes.c_char.from_buffer(self._reserved)) + max(MARGIN, mmap.PAGESIZE)
            _libc.mmap(
                self.host, UB_BYTES, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED | _MAP_FIXED, file_descriptor, 0
            )
            self.slot, self._aliases = self._slots.acquire_slot(file_descriptor)
        finally:
            os.close(file_descriptor)

    def close(self) -> None:
        """Unmap the aliases and release the slot. The mapping at `host` lives as long as this object."""
        _unmap_aliases(self._aliases)
        self._slots.release_slot(self.slot)
