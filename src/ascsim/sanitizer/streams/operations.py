"""Stream operations and the global memory that they access."""

import ctypes
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ascsim.state.layout.global_memory import ATOMIC, SUMMARY, WRITES, AccessRange

_LOGGED_FIELDS = struct.Struct("5q12xi8x")  # of AccessRange: begin, size, stride, count, site and kind
assert _LOGGED_FIELDS.size == ctypes.sizeof(AccessRange)
_MAX_UNPARSED_BYTES = 1 << 20


class GangRequirement(NamedTuple):
    """The `core_count` cores of a launch wait for each other at `site`, but need not start together."""

    core_count: int
    site: int


class Extent(NamedTuple):
    """`row_count` rows of `size` bytes, `stride` bytes apart. `site` is that of a kernel's access, or 0."""

    site: int
    kind: int  # WRITES and ATOMIC
    stride: int
    row_count: int
    begin: int
    size: int

    @classmethod
    def make_contiguous(cls, begin: int, size: int, *, is_write: bool) -> Extent:
        return cls(0, WRITES * is_write, 0, 1, begin, size)

    @property
    def end(self) -> int:
        return self.begin + (self.row_count - 1) * self.stride + self.size

    def find_common_byte(self, other: Extent) -> int | None:
        if other.row_count < self.row_count:
            return other.find_common_byte(self)
        period = other.stride or other.size
        for row in range(self.row_count):
            begin = self.begin + row * self.stride
            index = max((begin - other.begin - other.size) // period + 1, 0)  # the first row that ends after `begin`
            if index < other.row_count and (start := other.begin + index * period) < begin + self.size:
                return max(start, begin)
        return None


def _merge_extents(extents: Iterable[Extent]) -> list[Extent]:
    """Merge the extents of one site whose rows touch, such as the slices or the tiles of a launch's cores."""
    merged: list[Extent] = []
    for extent in sorted(extents):
        if merged and (last := merged[-1])[:4] == extent[:4] and extent.begin <= last.begin + last.size:
            size = max(last.size, extent.begin + extent.size - last.begin)
            if last.row_count == 1 or size <= last.stride:
                merged[-1] = last._replace(size=size)
                continue
        merged.append(extent)
    return merged


@dataclass(eq=False)
class StreamOperation:
    """A launch, a copy, a fill or a free. The logs of a launch are parsed only if other work may overlap it."""

    name: str
    site: int
    extents: list[Extent] = field(default_factory=list)
    is_free: bool = False
    gang_requirement: GangRequirement | None = None
    unparsed_bytes: int = 0
    _logs: list[Iterable[bytes]] = field(default_factory=list)

    def add_logs(self, logs: Iterable[bytes], byte_count: int) -> None:
        if self.unparsed_bytes > _MAX_UNPARSED_BYTES + len(self.extents) * _LOGGED_FIELDS.size:
            self.get_extents()
        self._logs.append(logs)
        self.unparsed_bytes += byte_count

    def get_extents(self) -> list[Extent]:
        if self._logs:
            for log in (log for logs in self._logs for log in logs):
                self.extents += _merge_extents(
                    Extent(site, kind & (WRITES | ATOMIC), 0, 1, begin, size * count)
                    if stride == size
                    else Extent(site, kind & (WRITES | ATOMIC), stride, count, begin, size)
                    for begin, size, stride, count, site, kind in _LOGGED_FIELDS.iter_unpack(log)
                    if not kind & SUMMARY
                )
            self.extents, self._logs, self.unparsed_bytes = _merge_extents(self.extents), [], 0
        return self.extents
