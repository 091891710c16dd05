"""Passes the host calls of a program to the check of the order between streams."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence

from ascsim.runtime.host.device_heap import DeviceHeap
from ascsim.runtime.host.pinned_guard import PinnedGuard
from ascsim.sanitizer.messages.formatting import describe_allocation, format_byte_range
from ascsim.sanitizer.streams.operations import Extent, StreamOperation
from ascsim.sanitizer.streams.stream_order import StreamOrder
from ascsim.state.faults import Fault
from ascsim.state.layout.global_memory import WRITES


class StreamTracker:
    """The order of one program's streams. If it is not enabled, no operation is ever pending."""

    def __init__(
        self,
        device_heap: DeviceHeap,
        pinned_heap: DeviceHeap,
        record_fault: Callable[[Fault], None],
        *,
        is_enabled: bool,
    ) -> None:
        self._device_heap, self._pinned_heap, self._record_fault = device_heap, pinned_heap, record_fault
        self._is_enabled = is_enabled
        self._order, self._guard, self._lock = StreamOrder(), PinnedGuard(), threading.RLock()

    def explain_access(self, address: int) -> Fault | None:
        return self._guard.explain_access(address)

    def record_event(self, event: int, stream: int) -> None:
        with self._lock:
            self._order.record_event(event, stream)

    def wait_for_event(self, stream: int, event: int) -> None:
        with self._lock:
            self._order.wait_for_event(stream, event)

    def synchronize(self, handle: int | None = None) -> None:
        """Make the host wait for the stream or event `handle`, or for all streams."""
        with self._lock:
            self._order.synchronize(handle)
            self._guard.release_completed(self._order.is_complete)

    def submit(self, stream: int | None, operation: StreamOperation) -> None:
        """Append `operation` to `stream`. If that is None, the host performs it at once."""
        with self._lock:
            faults = self._order.submit(stream, operation, self._describe_byte) if self._is_enabled else []
            for fault in faults:
                self._record_fault(fault)
            if faults:
                self._guard.release_completed(self._order.is_complete)

    @contextlib.contextmanager
    def track_transfer(self, stream: int | None, name: str, site: int, extents: Sequence[Extent]) -> Iterator[None]:
        """Submit the copy or fill that the block performs."""
        address_ranges = [range(extent.begin, extent.end) for extent in extents]
        pinned = [self._pinned_heap.find_allocation(extent.begin) for extent in extents]
        has_pageable_side = not all(
            allocation or self._device_heap.find_allocation(extent.begin)
            for allocation, extent in zip(pinned, extents, strict=True)
        )
        with self._lock:
            self.submit(stream, StreamOperation(name, site, list(extents)))
            with self._guard.allow_access(*address_ranges):
                yield
            if stream is None or not self._is_enabled:
                return
            if has_pageable_side:  # the vendor's runtime then returns only when the copy is complete
                self.synchronize(stream)
                return
            position = self._order.get_position(stream)
            for allocation, addresses, extent in zip(pinned, address_ranges, extents, strict=True):
                if allocation:
                    is_written = bool(extent.kind & WRITES)
                    self._guard.add_copy(allocation, addresses, stream, position, site, is_written=is_written)

    def _describe_byte(self, address: int) -> str:
        allocation = self._device_heap.find_allocation(address) or self._pinned_heap.find_allocation(address)
        if not allocation:
            return "host memory"
        return f"{format_byte_range(address - allocation.address, 1)} of {describe_allocation(allocation)}"
