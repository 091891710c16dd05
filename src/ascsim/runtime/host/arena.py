"""Address ranges for device memory, which are mapped only during launches and copies.

At other times the pages are moved to a second range, so an access from host code raises SIGSEGV. Linux moves an
aligned GiB by changing one page table entry, whereas mprotect would visit each resident page.
"""

import ctypes
import mmap
import os
from collections import defaultdict
from ctypes import c_int, c_size_t, c_ssize_t

MARGIN_BYTES = 4 << 20  # after each allocation, so that a wrong offset is not inside the next one
_DENSE_MARGIN_BYTES = 128 << 10
_STAGGER_BYTES = 17 * mmap.PAGESIZE  # so that a wrong offset that is a power of two is not inside another allocation
_SPARSE_BYTES = 4 << 30  # slots beyond this offset have the dense margin, which keeps the arena quick to move
_GROWTH_BYTES = 1 << 30
_MAX_BYTES = 1 << 40
# Above the tagged UB pointers, and below the addresses that Linux chooses for executables and mappings.
_FIRST_ADDRESS = 0x4800_0000_0000
_MREMAP_MAYMOVE, _MREMAP_FIXED = 1, 2

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.argtypes = c_size_t, c_size_t, c_int, c_int, c_int, c_size_t
_libc.mremap.argtypes = c_size_t, c_size_t, c_size_t, c_int, c_size_t
_libc.madvise.argtypes = c_size_t, c_size_t, c_int
_libc.munmap.argtypes = c_size_t, c_size_t
_libc.mmap.restype = _libc.mremap.restype = c_ssize_t


def _check_result(result: int) -> int:
    if result == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


class Arena:
    """One mapping, divided into slots whose sizes are powers of two. It is not thread-safe."""

    def __init__(self, index: int, *, huge_pages: bool) -> None:
        """`index` selects the address range, and is unique in the process."""
        self._base = _FIRST_ADDRESS + 2 * index * _MAX_BYTES
        self._current_base = self._base + _MAX_BYTES
        self._huge_pages = huge_pages
        self._mapped_bytes, self._used_bytes = 0, MARGIN_BYTES
        self._slot_sizes: dict[int, int] = {}
        self._free_slots: dict[int, list[int]] = defaultdict(list)

    def set_accessible(self, accessible: bool) -> None:
        """Map the pages at the addresses that `allocate` returns, or move them away."""
        base, size = self._base + (0 if accessible else _MAX_BYTES), self._mapped_bytes
        if size:
            _check_result(_libc.mremap(self._current_base, size, size, _MREMAP_MAYMOVE | _MREMAP_FIXED, base))
        self._current_base = base

    def allocate(self, size: int) -> int:
        """Return the address of `size` zeroed bytes. Raise `OSError` if the arena cannot grow."""
        margins = max(MARGIN_BYTES, size), _DENSE_MARGIN_BYTES
        sparse, dense = (1 << (size + margin - 1).bit_length() for margin in margins)
        slot_size = sparse if self._free_slots[sparse] or self._used_bytes < _SPARSE_BYTES else dense
        if self._free_slots[slot_size]:
            return self._free_slots[slot_size].pop()
        address = self._base + self._used_bytes
        stride = slot_size + (0 if self._huge_pages else _STAGGER_BYTES)
        self._grow_mapping(self._used_bytes + stride)
        self._used_bytes += stride
        self._slot_sizes[address] = slot_size
        return address

    def discard_pages(self, address: int) -> None:
        _libc.madvise(address - self._base + self._current_base, self._slot_sizes[address], mmap.MADV_DONTNEED)

    def release_slot(self, address: int) -> None:
        """Allow `allocate` to return `address` again."""
        self.discard_pages(address)
        self._free_slots[self._slot_sizes[address]].append(address)

    def _grow_mapping(self, required_bytes: int) -> None:
        size = -(-required_bytes // _GROWTH_BYTES) * _GROWTH_BYTES
        if size > _MAX_BYTES:
            raise OSError(f"an arena is limited to {_MAX_BYTES} bytes, got {size}")
        if not self._mapped_bytes:
            flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_NORESERVE
            protection = mmap.PROT_READ | mmap.PROT_WRITE
            address = _check_result(_libc.mmap(self._current_base, size, protection, flags, -1, 0))
            if address != self._current_base:
                _libc.munmap(address, size)
                raise OSError(f"the address {self._current_base:#x} is not available")
            if not self._huge_pages:
                _libc.madvise(address, size, mmap.MADV_NOHUGEPAGE)
        elif size > self._mapped_bytes:
            _check_result(_libc.mremap(self._current_base, self._mapped_bytes, size, 0, 0))
        self._mapped_bytes = size
