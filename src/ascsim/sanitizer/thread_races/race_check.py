"""The race check of one access. A cell keeps the last writer and two readers, so the thread order does not matter."""

from ascsim import ir
from ascsim.sanitizer.messages import threads
from ascsim.sanitizer.thread_races import shadow_pages, stamps, warp_clocks
from ascsim.sanitizer.thread_races.stamps import get_shadow
from ascsim.state.emit_context import override_call_site
from ascsim.state.fault_deduplication import report_once
from ascsim.state.layout.simt import MAX_COMPARED_BYTES, ShadowCell, ThreadAccess

type Cell = ShadowCell[ir.Value]


def try_record_fast(cell: Cell, stamp: ir.Value, *, write: bool) -> ir.Value:
    """Record the access `stamp` and return True if no other thread's access since the last barrier conflicts."""
    is_writer_recent, is_reader_recent, is_other_recent = (
        warp_clocks.may_be_unordered(previous, stamp) for previous in (cell.writer, cell.reader, cell.other)
    )
    if write:
        is_free = ~(is_writer_recent | is_reader_recent | is_other_recent)
    else:
        is_free = ~(is_writer_recent | (is_other_recent & stamps.is_write(cell.other)))
    with ir.if_else(is_free, likely=True):
        if write:
            cell.writer = stamp
        else:
            _record_read(cell, stamp, is_reader_recent)
    return is_free


def _record_read(cell: Cell, stamp: ir.Value, keeps_reader: ir.Value) -> None:
    ir.store(ir.select(keeps_reader, ir.address_of(cell, "other"), ir.address_of(cell, "reader")), stamp)


def check_and_record(cell: Cell, stamp: ir.Value, access: ir.Value, address: ir.Value, size: ir.Value) -> None:
    """Check and record the `size` bytes at `address` that `cell` describes. The whole access starts at `access`."""
    is_write, kind = stamps.is_write(stamp), _get_kind(stamp)
    for previous in (cell.writer, cell.reader, cell.other):
        is_conflict = (is_write | stamps.is_write(previous)) & warp_clocks.is_unordered(previous, stamp)
        with ir.if_then(is_conflict), ir.if_unlikely(~_are_compatible(kind, _get_kind(previous))):
            _handle_race(stamp, previous, access, address, size)
    with ir.if_else(is_write) as otherwise:
        # An atomic operation must not hide an earlier write with which a later access would race.
        is_own_store = (stamps.get_thread(cell.writer ^ stamp) == 0) & (_get_kind(cell.writer) < ThreadAccess.ATOMIC)
        with ir.if_then((kind >= ThreadAccess.ATOMIC) & (is_own_store | warp_clocks.is_unordered(cell.writer, stamp))):
            cell.other = cell.writer
        cell.writer = stamp
        otherwise()
        _record_read(cell, stamp, warp_clocks.is_unordered(cell.reader, stamp))


def _get_kind(stamp: ir.Value) -> ir.Value:
    return shadow_pages.get_kind(stamps.get_site_index(stamp))


def _are_compatible(first: ir.Value, second: ir.Value) -> ir.Value:
    """Return whether two kinds of access, at least one of them a write, may be unordered."""

    def is_plain(kind: ir.Value) -> ir.Value:
        return (kind == ThreadAccess.READ) | (kind == ThreadAccess.WRITE)

    are_flag_writes = (first == ThreadAccess.RELEASE_WRITE) & (second == ThreadAccess.RELEASE_WRITE)
    return ~(is_plain(first) | is_plain(second) | are_flag_writes)


@ir.out_of_line(ir.u32, ir.u32, ir.u64, ir.u64, ir.u64, attributes="cold")
def _handle_race(stamp: ir.Value, previous: ir.Value, access: ir.Value, address: ir.Value, size: ir.Value) -> None:
    are_stores = stamps.is_write(stamp & previous) & (
        ir.maximum(_get_kind(stamp), _get_kind(previous)) < ThreadAccess.ATOMIC
    )
    with ir.if_then(~are_stores):
        _report_race(stamp, previous, address, size)
        ir.ret()
    pending = get_shadow().pending
    with ir.if_then((pending.size == 0) | (pending.access != access) | (pending.stamp != stamp)):
        resolve_pending_race()
        pending.access, pending.begin, pending.stamp, pending.previous_stamp = access, address, stamp, previous
    with ir.if_then((address == pending.begin + pending.size) & (pending.size + size <= MAX_COMPARED_BYTES)):
        ir.copy(pending.data.address(pending.size), address, size)
        pending.size += size


def resolve_pending_race() -> None:
    """Report the last two unordered stores if their values differ. Call before another thread runs."""
    with ir.if_unlikely(get_shadow().pending.size != 0):
        _compare_pending_bytes()


@ir.out_of_line(attributes="cold")
def _compare_pending_bytes() -> None:
    pending = get_shadow().pending
    with ir.if_then(ir.call("memcmp", ir.i32, pending.begin, pending.data.address(), pending.size) != 0):
        _report_race(pending.stamp, pending.previous_stamp, pending.begin, pending.size)
    pending.size = 0


@ir.out_of_line(ir.u32, ir.u32, ir.u64, ir.u64, attributes="cold")
def _report_race(stamp: ir.Value, previous: ir.Value, address: ir.Value, size: ir.Value) -> None:
    site, previous_site = (shadow_pages.get_site(stamps.get_site_index(item)) for item in (stamp, previous))
    accesses = (value for item in (stamp, previous) for value in (stamps.get_thread(item), _get_kind(item)))
    with override_call_site(site):
        report_once(threads.report_race, *accesses, previous_site, address, size, related_site=previous_site)
