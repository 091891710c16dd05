"""The definedness of memory from aclrtMalloc, as host calls change it."""

import threading

from ascsim.runtime.host.device_heap import DeviceHeap
from ascsim.sanitizer.definedness.gm_shadow_table import GmShadow, GmShadowTable
from ascsim.sanitizer.messages.formatting import describe_allocation, format_byte_range
from ascsim.state.allocation_table import Allocation
from ascsim.state.faults import Fault
from ascsim.state.finding_codes import FindingCode


class DeviceDefinedness:
    """The shadows of the allocations in `heap`. The ranges that its methods take must have passed the bounds check."""

    def __init__(self, heap: DeviceHeap, *, is_enabled: bool) -> None:
        self._heap, self._is_enabled = heap, is_enabled
        self._lock = threading.Lock()
        self._table = GmShadowTable()
        self._snapshot: GmShadowTable | None = None

    def get_table(self) -> GmShadowTable:
        """Return a table for a launch, which later calls do not change."""
        with self._lock:
            self._snapshot = self._snapshot or self._table.copy()
            return self._snapshot

    def add_allocation(self, address: int, size: int) -> None:
        """Mark an allocation as undefined. It keeps its zeros: the vendor's samples compare unwritten output with 0."""
        if self._is_enabled:
            self._insert_shadow(address, GmShadow(size))

    def remove_allocation(self, address: int) -> None:
        with self._lock:
            self._table.discard(address)
            self._snapshot = None

    def mark_defined(self, address: int, size: int) -> None:
        allocation, shadow = self._find_shadow(address)
        if allocation and shadow and size == allocation.size:
            self.remove_allocation(address)  # kernels access memory without a shadow faster
        elif allocation and shadow:
            shadow.mark_defined(address - allocation.address, size)

    def record_copy(self, destination: int, source: int, size: int) -> Fault | None:
        """Propagate definedness. Return a warning if the host receives only unwritten bytes."""
        allocation, shadow = self._find_shadow(source)
        offset = source - allocation.address if allocation else 0
        if not (allocation and shadow) or shadow.find_first(offset, size, is_defined=False) is None:
            self.mark_defined(destination, size)
            return None
        target, target_shadow = self._find_shadow(destination)
        if not target:
            is_unwritten = shadow.find_first(offset, size, is_defined=True) is None
            return _make_unwritten_copy_warning(allocation, offset, size) if is_unwritten else None
        if not target_shadow and self._heap.is_protected(target.address):
            target_shadow = GmShadow(target.size)
            target_shadow.mark_defined(0, target.size)
            self._insert_shadow(target.address, target_shadow)
        if target_shadow:
            target_shadow.write_bits(destination - target.address, size, shadow.read_bits(offset, size))
        return None

    def _insert_shadow(self, address: int, shadow: GmShadow) -> None:
        with self._lock:
            self._table.insert(address, shadow)
            self._snapshot = None

    def _find_shadow(self, address: int) -> tuple[Allocation | None, GmShadow | None]:
        allocation = self._heap.find_allocation(address)
        return allocation, self._table.shadows.get(allocation.address) if allocation else None


def _make_unwritten_copy_warning(allocation: Allocation, offset: int, size: int) -> Fault:
    return Fault(
        FindingCode.UNDEFINED_DATA,
        f"this copies {format_byte_range(offset, size)} of {describe_allocation(allocation)} to the host, "
        "and nothing has written any of them",
        related=[(allocation.site, "allocated here")],
        help="check that a kernel has received this pointer and writes through it",
        severity="warning",
    )
