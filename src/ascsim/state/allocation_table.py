"""The global memory allocations that a launch may access."""

import bisect
import copy
import itertools
import struct
from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter
from typing import Self

from ascsim.state import global_pointer
from ascsim.state.layout.global_memory import GM_TAG_COUNT, GlobalMemory

_TABLE_FIELDS = struct.Struct("6Q")  # faster than assigning them
_get_address = attrgetter("address")
# Each table starts at another tag, so that a tag that has outlived its launch is ignored.
take_first_tag = itertools.cycle([index * 3151 % GM_TAG_COUNT for index in range(251)]).__next__


@dataclass(frozen=True)
class Allocation:
    address: int
    size: int
    name: str = ""  # the kernel parameter's name, if the memory was passed from Python
    site: int = 0  # the call site of the allocation
    freed: bool = False
    freed_site: int = 0

    @property
    def end(self) -> int:
        return self.address + self.size


class AllocationTable:
    """Sorted allocations, shared by the cores of a launch. They may overlap; freed ones are kept for fault messages."""

    def __init__(self, allocations: Iterable[Allocation] = (), redzone_bytes: int = 0) -> None:
        self.redzone_bytes = redzone_bytes
        self.allocations = sorted(allocations, key=lambda allocation: allocation.address)
        live = self._list_live()
        self.begins = array("Q", [allocation.address for allocation in live])
        self.ends = array("Q", [allocation.end for allocation in live])
        self.max_ends = array("Q", itertools.accumulate(self.ends, max))
        self.first_tag = take_first_tag()

    def attach_to(self, gm: GlobalMemory) -> None:
        _TABLE_FIELDS.pack_into(
            gm,
            GlobalMemory.begins.offset,
            self.begins.buffer_info()[0],
            self.ends.buffer_info()[0],
            self.max_ends.buffer_info()[0],
            len(self.begins),
            self.first_tag,
            self.redzone_bytes,
        )

    def make_pointers(self) -> dict[Allocation, int]:
        """Return a tagged pointer to each allocation. Those beyond the first GM_TAG_COUNT have no tag."""
        return {
            each: global_pointer.add_tag(each.address, self.first_tag + index) if index < GM_TAG_COUNT else each.address
            for index, each in enumerate(self._list_live())
        }

    def get_live_allocation(self, index: int) -> Allocation:
        return self._list_live()[index]

    def _list_live(self) -> list[Allocation]:
        return [allocation for allocation in self.allocations if not allocation.freed]

    def find_nearest(self, address: int) -> Allocation | None:
        def get_distance(allocation: Allocation) -> tuple[int, bool, int]:
            return max(allocation.address - address, address - allocation.end + 1, 0), allocation.freed, -allocation.end

        return min(self._get_candidates(address), key=get_distance, default=None)

    def _get_candidates(self, address: int) -> list[Allocation]:
        return self.allocations


class DisjointAllocationTable(AllocationTable):
    """A table without overlaps, which can be searched and updated by bisection. Do not update it during a launch."""

    def insert(self, allocation: Allocation) -> None:
        bisect.insort(self.allocations, allocation, key=_get_address)
        if not allocation.freed:
            index = bisect.bisect(self.begins, allocation.address)
            self.begins.insert(index, allocation.address)
            self.ends.insert(index, allocation.end)
            self.max_ends, self.first_tag = self.ends, take_first_tag()

    def remove(self, address: int) -> None:
        """Remove the allocation that starts at `address`."""
        if not self.allocations.pop(bisect.bisect_left(self.allocations, address, key=_get_address)).freed:
            index = bisect.bisect_left(self.begins, address)
            del self.begins[index], self.ends[index]
            self.max_ends, self.first_tag = self.ends, take_first_tag()

    def copy(self) -> Self:
        table = copy.copy(self)
        table.allocations, table.begins, table.ends = self.allocations[:], self.begins[:], self.ends[:]
        table.max_ends = table.ends
        return table

    def _get_candidates(self, address: int) -> list[Allocation]:
        index = bisect.bisect(self.allocations, address, key=_get_address)
        return self.allocations[max(index - 1, 0) : index + 1]
