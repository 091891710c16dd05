"""Bitmaps for scalar stores at irregular addresses, which would take 64 bytes of the log each."""

import mmap
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from ascsim.sanitizer.core_races.cache_lines import find_enclosing_begins
from ascsim.sanitizer.core_races.overlap_search import RANGE_DTYPE, IntegerArray, RangeArray, expand_counts, get_spans
from ascsim.state.allocation_table import AllocationTable
from ascsim.state.layout.global_memory import ATOMIC, CACHED, SCALAR, WRITES
from ascsim.state.layout.scalar_cache import LINE_BYTES

_WINDOW_BYTES = 1 << 16  # an offset in a window is a uint16
_MAX_ROWS = 4  # random addresses form short strided ranges by chance
_MIN_GROUP_RANGES = 64
_NO_BLOCK, _SEVERAL_BLOCKS = -1, -2


def _unpack_offsets(bitmap: npt.NDArray[np.uint8], element_size: int) -> IntegerArray:
    """Return the byte offsets of the elements whose bit is set in `bitmap`."""
    flags = np.unpackbits(bitmap, bitorder="little")
    return np.flatnonzero(flags) * element_size


@dataclass
class PackedStores:
    """Stores of one block, site, size and kind to one allocation, with no synchronization between them."""

    template: RangeArray  # one range, at the start of the allocation, with the times and the checksum of them all
    windows: dict[int, npt.NDArray[Any]]  # by address: uint16 offsets, or a uint8 bitmap of elements if that is smaller

    def get_offsets(self, window: int) -> IntegerArray:
        packed = self.windows[window]
        if packed.dtype == np.uint16:
            return packed.astype(np.int64)
        return _unpack_offsets(packed, int(self.template["size"][0]))

    def make_ranges(self, addresses: IntegerArray) -> RangeArray:
        ranges = np.repeat(self.template, addresses.size)
        ranges["begin"] = addresses
        return ranges

    def iterate_logs(self) -> Iterator[bytes]:
        for window in self.windows:
            yield self.make_ranges(window + self.get_offsets(window)).tobytes()


class _Bitmap:
    """The `PackedStores` of a running block, as one bit per element of the allocation."""

    def __init__(self, template: RangeArray, allocation_size: int) -> None:
        self._template, self._base, self._size = template, int(template["begin"][0]), int(template["size"][0])
        self._window_length = _WINDOW_BYTES // self._size // 8
        length = (allocation_size // _WINDOW_BYTES + 1) * self._window_length
        self._bits = np.frombuffer(mmap.mmap(-1, length, flags=mmap.MAP_PRIVATE), np.uint8)
        self._windows: set[int] = set()

    def add_ranges(self, ranges: RangeArray) -> None:
        owners, rows = expand_counts(ranges["count"])
        begins, strides = ranges["begin"][owners], ranges["stride"][owners]
        offsets = begins + rows * strides - self._base
        np.bitwise_or.at(self._bits, offsets // self._size // 8, (1 << offsets // self._size % 8).astype(np.uint8))
        self._windows.update((offsets // _WINDOW_BYTES).tolist())
        self._template["checksum"] += ranges["checksum"].sum()
        self._template["last"] = ranges["last"].max()

    def finish(self) -> PackedStores:
        windows: dict[int, npt.NDArray[Any]] = {}
        for index in sorted(self._windows):
            bits = self._bits[index * self._window_length :][: self._window_length]
            offsets = _unpack_offsets(bits, self._size).astype(np.uint16)
            windows[self._base + index * _WINDOW_BYTES] = offsets if offsets.nbytes < bits.nbytes else bits.copy()
        return PackedStores(self._template, windows)


class StorePacker:
    """Packs the stores of one core's logs between two synchronizations."""

    def __init__(self, allocations: AllocationTable) -> None:
        self._allocations = allocations
        self._bitmaps: dict[tuple[int, ...], _Bitmap] = {}  # by block, allocation, site, size and kind
        self._finished: list[PackedStores] = []

    def pack_log(self, log: bytes) -> bytes:
        """Return `log` without the stores that were packed."""
        ranges = np.frombuffer(log, RANGE_DTYPE)
        bases, sizes = find_enclosing_begins(self._allocations, ranges["begin"])[0], ranges["size"]
        is_eligible = (ranges["kind"] & (WRITES | SCALAR | ATOMIC)) == (WRITES | SCALAR)
        is_eligible &= (ranges["count"] <= _MAX_ROWS) & np.isin(sizes, (1, 2, 4, 8))
        is_eligible &= ((ranges["begin"] - bases) | ranges["stride"]) % sizes == 0
        key_columns = [ranges["block"], bases, ranges["site"], sizes, ranges["kind"]]
        keys, is_kept = np.stack(key_columns), np.ones(sizes.size, bool)
        # Only large groups are visited, because a log of many short blocks has as many groups as ranges.
        group_keys, group_sizes = np.unique(keys.T[is_eligible], axis=0, return_counts=True)
        for key in group_keys[group_sizes >= _MIN_GROUP_RANGES]:
            is_member = is_eligible & (keys == key[:, None]).all(axis=0)
            allocation = self._allocations.find_nearest(int(key[1]))
            is_member &= get_spans(ranges)[1] <= (allocation.end if allocation else 0)
            if allocation and is_member.sum() >= _MIN_GROUP_RANGES:
                self._add_group(tuple(key.tolist()), ranges[is_member], allocation.end)
                is_kept &= ~is_member
        for ended in [key for key in self._bitmaps if key[0] != ranges["block"][-1]]:
            self._finished.append(self._bitmaps.pop(ended).finish())
        return ranges[is_kept].tobytes()

    def _add_group(self, key: tuple[int, ...], ranges: RangeArray, allocation_end: int) -> None:
        if key not in self._bitmaps:
            template = ranges[:1].copy()
            template["begin"], template["stride"], template["count"], template["checksum"] = key[1], key[3], 1, 0
            self._bitmaps[key] = _Bitmap(template, allocation_end - key[1])
        self._bitmaps[key].add_ranges(ranges)

    def finish(self) -> list[PackedStores]:
        return [*self._finished, *(bitmap.finish() for bitmap in self._bitmaps.values())]


def unpack_shared_stores(stores: list[PackedStores], logs: list[bytes]) -> bytes:
    """Return a log of those `stores` whose bytes, or cache lines, another block accesses in `stores` or `logs`."""
    by_window: defaultdict[int, list[PackedStores]] = defaultdict(list)
    for packed in stores:
        for window in packed.windows:
            by_window[window].append(packed)
    ranges = np.frombuffer(b"".join(logs), RANGE_DTYPE)
    lows, highs = get_spans(ranges)
    shared = []
    for window, members in by_window.items():
        near = ranges[(lows < window + _WINDOW_BYTES) & (highs > window)]
        templates = np.concatenate([packed.template for packed in members])
        is_cached = any(((part["kind"] & (CACHED | WRITES)) == (CACHED | WRITES)).any() for part in (templates, near))
        granule = LINE_BYTES if is_cached else int(templates["size"].max())
        owners = np.full(_WINDOW_BYTES // granule, _NO_BLOCK)
        for block in np.unique(near["block"]).tolist():
            is_in_block = near["block"] == block
            _claim_granules(owners, _find_granules(near[is_in_block], window, granule), block)
        for packed in members:
            _claim_granules(owners, packed.get_offsets(window) // granule, int(packed.template["block"][0]))
        for packed in members if (owners == _SEVERAL_BLOCKS).any() else ():
            offsets = packed.get_offsets(window)
            granules = offsets // granule
            is_shared = owners[granules] == _SEVERAL_BLOCKS
            shared.append(packed.make_ranges(window + offsets[is_shared]).tobytes())
    return b"".join(shared)


def _claim_granules(owners: IntegerArray, granules: IntegerArray, block: int) -> None:
    previous = owners[granules]
    owners[granules] = np.where((previous == _NO_BLOCK) | (previous == block), block, _SEVERAL_BLOCKS)


def _find_granules(ranges: RangeArray, window: int, granule: int) -> IntegerArray:
    """Return the indices of the pieces of `granule` bytes in `window` that `ranges` overlap."""
    offsets, strides, counts = ranges["begin"] - window, ranges["stride"], ranges["count"]
    first_rows, last_rows = -offsets // strides, (_WINDOW_BYTES - 1 - offsets) // strides
    first_rows, stop_rows = np.maximum(first_rows, 0), np.minimum(last_rows + 1, counts)
    owners, rows = expand_counts(stop_rows - first_rows)
    row_offsets = (first_rows[owners] + rows) * strides[owners]
    begins = offsets[owners] + row_offsets
    count, ends = _WINDOW_BYTES // granule, begins + ranges["size"][owners]
    firsts, stops = (
        np.bincount(np.clip(side, 0, count), minlength=count + 1) for side in (begins // granule, -(-ends // granule))
    )
    return np.flatnonzero((firsts - stops).cumsum())
