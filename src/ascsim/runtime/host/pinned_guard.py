"""Protects the pinned host memory of asynchronous copies until the host has waited for them."""

import contextlib
import ctypes
import mmap
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ascsim.state.allocation_table import Allocation
from ascsim.state.faults import Fault
from ascsim.state.finding_codes import FindingCode

_libc = ctypes.CDLL(None)
_libc.mprotect.argtypes = ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int
_UNPROTECTED = mmap.PROT_READ | mmap.PROT_WRITE


class _Pages(NamedTuple):
    is_written: bool  # by the copy
    begin: int
    end: int
    stream: int


class PinnedGuard:
    """Only the pages whose allocated bytes all belong to a copy are protected. It is not thread-safe."""

    def __init__(self) -> None:
        self._copies: dict[_Pages, tuple[int, int]] = {}  # the position in its stream and the site of the latest copy

    def add_copy(
        self, allocation: Allocation, addresses: range, stream: int, position: int, site: int, *, is_written: bool
    ) -> None:
        begin, end = addresses.start + -addresses.start % mmap.PAGESIZE, addresses.stop
        end += -end % mmap.PAGESIZE if end == allocation.end else -(end % mmap.PAGESIZE)
        if begin < end:
            self._copies[_Pages(is_written, begin, end, stream)] = position, site
            _protect(self._find_overlapping([addresses]))

    def release_completed(self, is_complete: Callable[[int, int], bool]) -> None:
        """Unprotect the memory of the copies for whose stream and position `is_complete` holds."""
        completed = [pages for pages, (position, _) in self._copies.items() if is_complete(pages.stream, position)]
        for pages in completed:
            del self._copies[pages]
        if completed:
            _unprotect(completed)
            _protect(self._copies)

    @contextlib.contextmanager
    def allow_access(self, *address_ranges: range) -> Iterator[None]:
        overlapping = self._find_overlapping(address_ranges)
        _unprotect(overlapping)
        try:
            yield
        finally:
            _protect(overlapping)

    def explain_access(self, address: int) -> Fault | None:
        """Return the fault, without a site, for a host access to `address` if a pending copy uses it."""
        if not (pages := max(self._find_overlapping([range(address, address + 1)]), default=None)):
            return None
        access, use = ("accesses", "writing") if pages.is_written else ("writes", "reading")
        return Fault(
            FindingCode.STREAM_RACE,
            f"host code {access} memory that aclrtMemcpyAsync may still be {use}",
            related=[(self._copies[pages][1], "that is submitted here, and nothing waits for it")],
            help="call aclrtSynchronizeStream on that stream first",
        )

    def _find_overlapping(self, address_ranges: Iterable[range]) -> list[_Pages]:
        return [
            pages
            for addresses in address_ranges
            for pages in self._copies
            if pages.begin < addresses.stop and addresses.start < pages.end
        ]


def _protect(copies: Iterable[_Pages]) -> None:
    for pages in sorted(copies):  # the stricter protection last
        _libc.mprotect(pages.begin, pages.end - pages.begin, 0 if pages.is_written else mmap.PROT_READ)


def _unprotect(copies: Iterable[_Pages]) -> None:
    for pages in copies:
        _libc.mprotect(pages.begin, pages.end - pages.begin, _UNPROTECTED)
