"""The global memory ranges evicted from a `RecentAccessRing`, in a spatial hash table indexed on the first query.

A range's level is the bit length of its span, and its cell is its address shifted right by that level. So the ranges
that overlap an address lie, at each level, in the cell of that address or in the previous cell.
"""

import bisect
import ctypes
import mmap
from collections.abc import Iterator

from ascsim import ir
from ascsim.sanitizer.messages.limits import report_limit
from ascsim.sanitizer.pipe_races.class_sets import SCALAR_CLASSES, is_in_class_set
from ascsim.sanitizer.pipe_races.epochs import get_synchronized_epoch
from ascsim.state.core_instance import CoreInstance
from ascsim.state.emit_context import emit_upcall, get_core_state
from ascsim.state.fault_deduplication import report_once
from ascsim.state.layout.global_memory import (
    MAX_ARCHIVED_RANGES,
    MAX_ARCHIVED_SCALAR_RANGES,
    ROW_HASH_MULTIPLIER,
    AccessRange,
    ArchivedRange,
    RangeArchive,
)
from ascsim.state.layout.pipe_order import CORE_KIND
from ascsim.target.memory_spaces import MemorySpace

_INITIAL_CAPACITY = 4096
_MIN_LEVEL = 6
_MAX_BUCKET_RANGES = 1 << 14  # bounds the time of one query
_ENTRY_BYTES, _BUCKET_BYTES = ctypes.sizeof(ArchivedRange), 4
_GM_CLASSES = CORE_KIND.get_accessing_classes(MemorySpace.GM)
_LIMIT = (
    f"{MAX_ARCHIVED_RANGES:,} unsynchronized runs of global memory per pipe, {MAX_ARCHIVED_SCALAR_RANGES:,} of "
    f"scalar code, {_MAX_BUCKET_RANGES:,} in one region,"
)


def grow_archive(core: CoreInstance, access_class: int) -> None:
    """Double the capacity of the archive of `access_class`, and clear its index."""
    archive = core.state.gm.archives[access_class]
    archive.capacity = max(2 * archive.capacity, _INITIAL_CAPACITY)
    memory = mmap.mmap(-1, archive.capacity * (_ENTRY_BYTES + _BUCKET_BYTES), flags=mmap.MAP_PRIVATE)
    entries = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    ctypes.memmove(entries, archive.entries, archive.count * _ENTRY_BYTES)
    archive.entries, archive.buckets = entries, entries + archive.capacity * _ENTRY_BYTES
    archive.indexed_count = archive.levels = 0
    core.archive_memory[access_class] = memory


def find_oldest_after(core: CoreInstance, access_class: int, epoch: int) -> AccessRange | None:
    """Return the oldest archived range of `access_class` that began after `epoch`."""
    archive = core.state.gm.archives[access_class]
    entries = ctypes.cast(archive.entries, ctypes.POINTER(ArchivedRange))
    index = bisect.bisect_right(range(archive.count), epoch, key=lambda index: entries[index].epoch)
    return entries[index].access_range if index < archive.count else None


def _get_entry(archive: RangeArchive[ir.Value], index: ir.Value) -> ArchivedRange[ir.Value]:
    return ArchivedRange[ir.Value].view_at(archive.entries + index.cast(ir.u64) * _ENTRY_BYTES)


def _get_bucket_address(archive: RangeArchive[ir.Value], level: ir.Value, cell: ir.Value) -> ir.Value:
    index = (((cell + (level << 56)) * ROW_HASH_MULTIPLIER) >> 40) & (archive.capacity.cast(ir.u64) - 1)
    address: ir.Value = archive.buckets + index * _BUCKET_BYTES
    return address


def _clear_entries(archive: RangeArchive[ir.Value]) -> None:
    archive.count = 0
    with ir.if_then(archive.indexed_count != 0):  # new memory is cheaper than clearing the buckets
        archive.capacity = archive.indexed_count = archive.levels = 0


def _discard_entries(archive: RangeArchive[ir.Value]) -> None:
    archive.discarded_epoch = archive.newest_epoch
    _clear_entries(archive)


def clear_archives() -> None:
    archives = get_core_state().gm.archives
    ir.fill(archives.address(), 0, archives.length * ctypes.sizeof(RangeArchive))


def archive_range(access_class: ir.Value, index: ir.Value) -> None:
    """Archive entry `index` of the ring of `access_class`, unless it happens before every class's next access."""
    synchronized_epoch = get_synchronized_epoch(_GM_CLASSES[0], access_class)
    for other in _GM_CLASSES[1:]:
        synchronized_epoch = ir.minimum(synchronized_epoch, get_synchronized_epoch(other, access_class))
    with ir.if_unlikely(get_core_state().shadow.recent_accesses[access_class].timestamps[index] > synchronized_epoch):
        _append_range(access_class, index, synchronized_epoch)


@ir.out_of_line(ir.u32, ir.u32, ir.i32)
def _append_range(access_class: ir.Value, index: ir.Value, synchronized_epoch: ir.Value) -> None:
    archive, ring = get_core_state().gm.archives[access_class], get_core_state().shadow.recent_accesses[access_class]
    with ir.if_unlikely(archive.newest_epoch <= synchronized_epoch):
        _clear_entries(archive)
    is_scalar = is_in_class_set(access_class, SCALAR_CLASSES)
    limit = ir.select(is_scalar, ir.const(ir.u32, MAX_ARCHIVED_SCALAR_RANGES), MAX_ARCHIVED_RANGES)
    with ir.if_unlikely(archive.count == limit):
        _discard_entries(archive)
    with ir.if_unlikely(archive.count == archive.capacity):
        emit_upcall(grow_archive, access_class)
    entry = _get_entry(archive, archive.count)
    ir.copy(ir.address_of(entry.access_range), ir.address_of(ring.ranges[index]), ctypes.sizeof(AccessRange))
    entry.end, entry.epoch = ring.ends[index], ring.timestamps[index]
    archive.newest_epoch = ring.timestamps[index]
    archive.count += 1


@ir.out_of_line(ir.u32, ir.u32)
def prepare_query(conflicting_class: ir.Value, access_class: ir.Value) -> None:
    """Index new entries of `conflicting_class`. Warn if ranges unordered with `access_class` were discarded."""
    archive = get_core_state().gm.archives[conflicting_class]
    with ir.if_unlikely(archive.discarded_epoch > get_synchronized_epoch(access_class, conflicting_class)):
        report_once(report_limit, _LIMIT, "this access is not checked for a pipe-race with the older runs")
    for index in ir.for_range(archive.count, start=archive.indexed_count):
        entry = _get_entry(archive, index)
        level = ir.maximum(64 - ir.count_leading_zeros(entry.end - entry.access_range.begin), _MIN_LEVEL)
        bucket = _get_bucket_address(archive, level, entry.access_range.begin >> level)
        entry.next = ir.load(ir.u32, bucket)
        ir.store(bucket, index + 1)
        archive.levels |= 1 << level
    archive.indexed_count = archive.count


def has_unordered_range(conflicting_class: ir.Value, access_class: ir.Value) -> ir.Value:
    """Return whether `conflicting_class` has an archived range that `access_class` is not ordered after."""
    result: ir.Value = get_core_state().gm.archives[conflicting_class].newest_epoch > get_synchronized_epoch(
        access_class, conflicting_class
    )
    return result


def count_cells(conflicting_class: ir.Value, size: ir.Value) -> ir.Value:
    """Return the number of cells that a query of `size` bytes visits at the lowest level."""
    return size >> ir.count_trailing_zeros(get_core_state().gm.archives[conflicting_class].levels | (1 << 63))


def find_ranges(
    conflicting_class: ir.Value, access_class: ir.Value, address: ir.Value, end: ir.Value
) -> Iterator[AccessRange[ir.Value]]:
    """Emit a loop over the unordered ranges whose spans overlap `address` to `end`. Call `prepare_query` first."""
    archive, synchronized_clock = (
        get_core_state().gm.archives[conflicting_class],
        get_core_state().pipes.synchronized_clocks[access_class],
    )
    is_over_limit = ir.LocalVariable(False, ir.boolean)
    for level in ir.for_each_set_bit(archive.levels):
        for cell in ir.for_range(((end - 1) >> level) + 1, start=ir.maximum(address >> level, 1) - 1):
            link, visited_count = (
                ir.LocalVariable(ir.load(ir.u32, _get_bucket_address(archive, level, cell))),
                ir.LocalVariable(0),
            )
            with ir.while_loop(lambda: link.value != 0):  # noqa: B023
                entry = _get_entry(archive, link.value - 1)
                is_unordered = entry.epoch > synchronized_clock[conflicting_class]
                link.value = ir.select(is_unordered, entry.next, 0)
                visited_count.value += 1
                with ir.if_then(is_unordered & (entry.access_range.begin < end) & (entry.end > address)):
                    yield entry.access_range
            is_over_limit.value |= visited_count.value > _MAX_BUCKET_RANGES
    with ir.if_unlikely(is_over_limit.value):
        _discard_entries(archive)
