"""The host's side of the shadow memory of global memory. `gm_shadow.py` has the kernels' side."""

import bisect
import ctypes
import mmap
from array import array
from collections.abc import Buffer, Mapping
from typing import Self

from ascsim.state.layout.core_state import CoreState
from ascsim.state.layout.gm_shadow import ShadowRegion
from ascsim.state.layout.registers import BLOCK, VL

_REGION_WORDS = ctypes.sizeof(ShadowRegion) // 8
_SCAN_BYTES = 1 << 20


def _get_address(memory: mmap.mmap) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(memory))


class GmShadow:
    """The definedness of `size` bytes, which start as undefined. Only a workspace may receive undefined data."""

    def __init__(self, size: int, *, is_workspace: bool = False) -> None:
        self.size = size
        self._bits = mmap.mmap(-1, size // 8 + VL, flags=mmap.MAP_PRIVATE)  # native code reads whole vectors
        self._origins = mmap.mmap(-1, (size // BLOCK + 1) * 8, flags=mmap.MAP_PRIVATE) if is_workspace else None

    def make_region(self, address: int) -> ShadowRegion:
        origins = _get_address(self._origins) if self._origins else 0
        return ShadowRegion(address, address + self.size, _get_address(self._bits), origins)

    def load_bitmap(self, bitmap: Buffer) -> None:
        """Set the definedness of the first bytes from a `bitmap` with a bit per byte."""
        self._bits[: len(memoryview(bitmap))] = bitmap

    def read_bits(self, offset: int, size: int) -> int:
        """Return an integer whose bit i is set if byte `offset` + i is defined."""
        return int.from_bytes(self._bits[offset // 8 : (offset + size + 7) // 8], "little") >> offset % 8 & ~(
            -1 << size
        )

    def write_bits(self, offset: int, size: int, bits: int) -> None:
        """Set the definedness of `size` bytes from `bits`, as `read_bits` returns them."""
        first, stop, shift = offset // 8, (offset + size + 7) // 8, offset % 8
        kept = int.from_bytes(self._bits[first:stop], "little") & ~(~(-1 << size) << shift)
        self._bits[first:stop] = (kept | bits << shift).to_bytes(stop - first, "little")

    def mark_defined(self, offset: int, size: int) -> None:
        head = min(-offset % 8, size)
        whole, tail = divmod(size - head, 8)
        ctypes.memset(_get_address(self._bits) + (offset + head) // 8, 0xFF, whole)
        self.write_bits(offset, head, ~(-1 << head))
        self.write_bits(offset + size - tail, tail, ~(-1 << tail))

    def find_first(self, offset: int, size: int, *, is_defined: bool) -> int | None:
        """Return the offset of the first defined, or undefined, byte among `size` bytes from `offset`."""
        for start in range(offset, offset + size, _SCAN_BYTES):
            count = min(_SCAN_BYTES, offset + size - start)
            if bits := self.read_bits(start, count) ^ (0 if is_defined else ~(-1 << count)):
                return start + (bits & -bits).bit_length() - 1
        return None


def is_range_defined(state: CoreState, address: int, size: int) -> bool:
    """Return whether `size` bytes of one allocation are defined in the launch of the core with `state`."""
    gm = state.gm
    for region in (ShadowRegion * gm.shadow_region_count).from_address(gm.shadow_regions):
        if region.begin <= address < region.end:
            first, shift = divmod(address - region.begin, 8)
            bits = int.from_bytes(ctypes.string_at(region.defined_bits + first, size // 8 + 2), "little")
            return not ~bits >> shift & ~(-1 << size)
    return True


class GmShadowTable:
    """The shadows of disjoint allocations, by address. Do not update it during a launch."""

    def __init__(self, shadows: Mapping[int, GmShadow] = {}) -> None:
        self.shadows: dict[int, GmShadow] = {}
        self._regions = array("Q")
        for address, shadow in shadows.items():
            self.insert(address, shadow)

    def _find_position(self, address: int) -> int:
        positions = range(0, len(self._regions), _REGION_WORDS)
        return bisect.bisect_left(positions, address, key=self._regions.__getitem__) * _REGION_WORDS

    def insert(self, address: int, shadow: GmShadow) -> None:
        position, self.shadows[address] = self._find_position(address), shadow
        self._regions[position:position] = array("Q", bytes(shadow.make_region(address)))

    def discard(self, address: int) -> None:
        if self.shadows.pop(address, None):
            position = self._find_position(address)
            del self._regions[position : position + _REGION_WORDS]

    def copy(self) -> Self:
        table = type(self)()
        table.shadows, table._regions = self.shadows.copy(), self._regions[:]
        return table

    def attach_to(self, state: CoreState) -> None:
        gm = state.gm
        gm.shadow_regions, gm.shadow_region_count = self._regions.buffer_info()[0], len(self.shadows)
