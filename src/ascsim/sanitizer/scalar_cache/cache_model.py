"""Tracks the lines in a core's data cache, and checks them against the core's own accesses that bypass it.

A line that stays in the cache across a synchronization between cores is logged when it leaves, for
`core_races/stale_lines.py`. Lines are aligned within their allocation, as they are on a device.
"""

import ctypes
from collections.abc import Iterator

from ascsim import ir
from ascsim.sanitizer.bounds import global_provenance
from ascsim.sanitizer.core_races import detector
from ascsim.sanitizer.messages import stale_cache
from ascsim.state.emit_context import emit_upcall, get_call_site, get_core_state
from ascsim.state.fault_deduplication import report_once
from ascsim.state.layout.global_memory import ATOMIC, CACHED, SCALAR, WRITES
from ascsim.state.layout.scalar_cache import (
    BUCKET_COUNT,
    LINE_BYTES,
    LINE_COUNT,
    RESIDENCY_LOG_CAPACITY,
    CacheEntry,
    CacheState,
    LineResidency,
)

type Entry = CacheEntry[ir.Value]


def _get_state() -> CacheState[ir.Value]:
    return get_core_state().gm.cache


def _get_entry(sequence_number: ir.Value) -> Entry:
    return get_core_state().shadow.cache.entries[sequence_number % LINE_COUNT]


def _make_byte_mask(line: LineResidency[ir.Value], begin: ir.Value, end: ir.Value) -> ir.Value:
    """Return the mask of the bytes from `begin` to `end`, which overlap `line`."""
    first, stop = ir.maximum(begin, line.begin) - line.begin, ir.minimum(end, line.end) - line.begin
    ones = ir.const(ir.u64, -1)
    return (ones << first) & (ones >> (LINE_BYTES - stop))


def _iterate_entries() -> Iterator[Entry]:
    """Emit a loop over the valid entries, oldest first."""
    stop = get_core_state().shadow.cache.newest + 1
    for number in ir.for_range(stop, start=stop - _get_state().entry_count):
        with ir.if_then(_get_entry(number).is_valid != 0):
            yield _get_entry(number)


def _iterate_overlapping_entries(begin: ir.Value, end: ir.Value) -> Iterator[Entry]:
    """Emit a loop over the entries, valid or not, that overlap `begin` to `end`. Large ranges visit some twice."""
    lines, state = get_core_state().shadow.cache, _get_state()
    first = (ir.maximum(begin, state.low) - (LINE_BYTES - 1)) // LINE_BYTES
    stop = ir.minimum((ir.minimum(end, state.high) + LINE_BYTES - 1) // LINE_BYTES, first + BUCKET_COUNT)
    for bucket in ir.for_range(stop, start=first):
        number = ir.LocalVariable(lines.buckets[bucket % BUCKET_COUNT])
        with ir.while_loop(lambda: lines.newest - number.value < state.entry_count):  # noqa: B023
            entry = _get_entry(number.value)
            number.value = entry.next
            with ir.if_then((entry.residency.begin < end) & (entry.residency.end > begin)):
                yield entry


def may_conflict(begin: ir.Value, end: ir.Value, is_write: ir.Value | bool) -> ir.Value:
    """Return False if an access to `begin` to `end` that bypasses the cache needs no check."""
    state = _get_state()
    return (begin < state.high) & (end > state.low) & ((state.dirty_count != 0) | is_write)


def check_and_record_access(address: ir.Value, size: ir.Value, access_flags: ir.Value) -> None:
    """Call this after the access is logged, so that `gm.time` is its time."""
    state, time = _get_state(), get_core_state().gm.time
    is_write, is_cached = (access_flags & WRITES) != 0, (access_flags & CACHED) != 0
    with ir.if_else(is_cached) as otherwise:
        access_through_cache(address, address + size, access_flags)
        otherwise()
        with ir.if_unlikely(may_conflict(address, address + size, is_write)):
            _access_past_cache(address, address + size, access_flags)
    is_polling = ((access_flags & ATOMIC) != 0) | (get_core_state().raw.poll_depth != 0)
    with ir.if_unlikely(is_polling & ~is_write):
        state.acquire_time = time
    with ir.if_unlikely((access_flags & (WRITES | SCALAR | CACHED)) == (WRITES | SCALAR)):
        state.release_time = time  # another core may poll for this write


def get_newest_entry() -> ir.Value:
    return ir.address_of(_get_entry(get_core_state().shadow.cache.newest))


def is_clean_hit(entry_address: ir.Value, address: ir.Value, size: int) -> ir.Value:
    """Test whether an access lies in an entry of this block that is valid and has no stale bytes."""
    entry = CacheEntry[ir.Value].view_at(entry_address)
    is_inside = (address >= entry.residency.begin) & (address + size <= entry.residency.end)
    return is_inside & (entry.is_valid != 0) & (entry.stale_bytes == 0)


def record_clean_hit(entry_address: ir.Value, address: ir.Value, size: int, access_flags: ir.Value) -> None:
    """Record an access that has passed `is_clean_hit` and does not poll."""
    line = CacheEntry[ir.Value].view_at(entry_address).residency
    _update_line(line, ((1 << size) - 1) << (address - line.begin), access_flags)


@ir.out_of_line(ir.u64, ir.u64, ir.u32, returns=ir.u64)
def access_through_cache(begin: ir.Value, end: ir.Value, access_flags: ir.Value) -> ir.Value:
    """Return the entry of the last byte."""
    address, last_entry = ir.LocalVariable(begin), ir.LocalVariable(0)
    with ir.while_loop(lambda: address.value < end):
        entry = _find_or_fill_entry(address.value)
        _access_entry(entry, _make_byte_mask(entry.residency, begin, end), access_flags)
        address.value, last_entry.value = entry.residency.end, ir.address_of(entry)
    return last_entry.value


def _access_entry(entry: Entry, accessed: ir.Value, access_flags: ir.Value) -> None:
    with ir.if_unlikely((entry.stale_bytes & accessed) != 0), ir.if_else((access_flags & WRITES) != 0) as otherwise:
        entry.stale_bytes &= ~accessed
        otherwise()
        first = entry.residency.begin + ir.count_trailing_zeros(entry.stale_bytes & accessed)
        report_once(stale_cache.report_stale_read, first, entry.stale_site, related_site=entry.stale_site)
        entry.stale_bytes = 0
    _update_line(entry.residency, accessed, access_flags)


def _update_line(line: LineResidency[ir.Value], accessed: ir.Value, access_flags: ir.Value) -> None:
    state = _get_state()
    with ir.if_else((access_flags & WRITES) != 0) as otherwise:
        state.dirty_count += (line.dirty_bytes == 0).cast(ir.u64)
        line.dirty_bytes |= accessed
        line.store_site = get_call_site()
        otherwise()
        with ir.if_then(line.fill_time <= state.acquire_time):
            line.late_bytes |= accessed & ~line.dirty_bytes


def _find_or_fill_entry(address: ir.Value) -> Entry:
    found = ir.LocalVariable(get_newest_entry())
    newest = CacheEntry[ir.Value].view_at(found.value).residency
    with ir.if_then((_get_state().entry_count == 0) | (address < newest.begin) | (address >= newest.end)):
        found.value = _find_or_add_entry(address)
    entry = CacheEntry[ir.Value].view_at(found.value)
    with ir.if_then(entry.is_valid == 0):
        entry.is_valid, entry.stale_bytes = 1, 0
        entry.residency.dirty_bytes = entry.residency.late_bytes = 0
        entry.residency.fill_time = get_core_state().gm.time
    return entry


@ir.out_of_line(ir.u64, returns=ir.u64)
def _find_or_add_entry(address: ir.Value) -> ir.Value:
    lines, state = get_core_state().shadow.cache, _get_state()
    for entry in _iterate_overlapping_entries(address, address + 1):
        ir.ret(ir.address_of(entry))
    entry = _get_entry(lines.newest + 1)
    with ir.if_then((state.entry_count == LINE_COUNT) & (entry.is_valid != 0)):
        _write_back(ir.address_of(entry))
    base, limit = global_provenance.find_enclosing_begins(address)
    begin = address - (address - base) % LINE_BYTES
    end, bucket = ir.minimum(begin + LINE_BYTES, limit), begin // LINE_BYTES % BUCKET_COUNT
    entry.residency.begin, entry.residency.end, entry.is_valid, entry.next = begin, end, 0, lines.buckets[bucket]
    lines.buckets[bucket] = lines.newest = lines.newest + 1
    state.low = ir.select(state.entry_count == 0, begin, ir.minimum(state.low, begin))
    state.high = ir.maximum(state.high, end)
    state.entry_count = ir.minimum(state.entry_count + 1, LINE_COUNT)
    return ir.address_of(entry)


@ir.out_of_line(ir.u64, ir.u64, ir.u32)
def _access_past_cache(begin: ir.Value, end: ir.Value, access_flags: ir.Value) -> None:
    state = _get_state()

    def check_entry(entry: Entry) -> None:
        line = entry.residency
        accessed = _make_byte_mask(line, begin, end)
        is_read = (access_flags & (WRITES | ATOMIC)) != WRITES
        with ir.if_unlikely(is_read & ((line.dirty_bytes & accessed) != 0)):
            first = line.begin + ir.count_trailing_zeros(line.dirty_bytes & accessed)
            report_once(stale_cache.report_uncleaned_store, first, line.store_site, related_site=line.store_site)
            entry.is_valid = 0  # as if it had been cleaned
            state.dirty_count -= 1
        with ir.if_then((access_flags & WRITES) != 0):
            entry.stale_bytes |= accessed
            entry.stale_site = get_call_site()

    with ir.if_else(end - begin > state.entry_count * LINE_BYTES) as otherwise:
        for entry in _iterate_entries():
            with ir.if_then((entry.residency.begin < end) & (entry.residency.end > begin)):
                check_entry(entry)
        otherwise()
        for entry in _iterate_overlapping_entries(begin, end):
            with ir.if_then(entry.is_valid != 0):
                check_entry(entry)


@ir.out_of_line(ir.u64)
def _write_back(entry_address: ir.Value) -> None:
    """Clean and invalidate a valid entry."""
    gm, state, entry = get_core_state().gm, _get_state(), CacheEntry[ir.Value].view_at(entry_address)
    line = entry.residency
    is_dirty = line.dirty_bytes != 0
    entry.is_valid = 0
    state.dirty_count -= is_dirty.cast(ir.u64)
    with ir.if_unlikely(is_dirty & (entry.stale_bytes != 0)):
        first = line.begin + ir.count_trailing_zeros(entry.stale_bytes)
        sites = line.store_site, entry.stale_site
        report_once(stale_cache.report_lost_write, first, *sites, related_site=sites[0] + 3 * sites[1])
    spans_sync = line.fill_time <= ir.maximum(state.acquire_time, state.release_time)
    with ir.if_unlikely((gm.logging != 0) & ((is_dirty & spans_sync) | (line.late_bytes != 0))):
        with ir.if_unlikely(state.residency_count == RESIDENCY_LOG_CAPACITY):
            emit_upcall(detector.flush_residencies)
        line.block, line.release_time = get_core_state().launch.task, state.release_time
        line.exit_time = gm.time = gm.time + 1
        record = get_core_state().shadow.cache.residency_log[state.residency_count]
        ir.copy(ir.address_of(record), ir.address_of(line), ctypes.sizeof(LineResidency))
        state.residency_count += 1


def flush_line(address: ir.Value) -> None:
    """Clean and invalidate the line that contains `address`."""
    for entry in _iterate_overlapping_entries(address, address + 1):
        with ir.if_then(entry.is_valid != 0):
            _write_back(ir.address_of(entry))
            with ir.if_then(entry.residency.dirty_bytes != 0):
                _get_state().release_time = get_core_state().gm.time  # another core may poll this line


@ir.out_of_line()
def flush_all_lines() -> None:
    state = _get_state()
    for entry in _iterate_entries():
        _write_back(ir.address_of(entry))
    state.entry_count = state.low = state.high = 0


def invalidate_all_lines() -> None:
    """Invalidate the cache without cleaning it. Report the first store that this discards."""
    is_reported = ir.LocalVariable(False, ir.boolean)
    for entry in _iterate_entries():
        line = entry.residency
        with ir.if_then((line.dirty_bytes != 0) & ~is_reported.value):
            first = line.begin + ir.count_trailing_zeros(line.dirty_bytes)
            report_once(stale_cache.report_discarded_store, first, line.store_site)
            is_reported.value = True
    flush_all_lines()


def end_block() -> None:
    """Flush the cache, as the code that the vendor's compiler appends to a kernel does."""
    with ir.if_then(_get_state().entry_count != 0):
        flush_all_lines()
    _get_state().acquire_time = _get_state().release_time = 0
