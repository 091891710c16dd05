"""The race check between the pipes of one core in global memory, on each class's ring of recent ranges."""

from collections.abc import Iterator

from ascsim import ir
from ascsim.sanitizer import strided_ranges
from ascsim.sanitizer.messages import pipe_races
from ascsim.sanitizer.pipe_races import access_descriptor, access_history, class_sets, gm_archive, vector_clocks
from ascsim.sanitizer.strided_ranges import StridedRange
from ascsim.state.emit_context import get_call_site, get_core_state
from ascsim.state.fault_deduplication import report_once
from ascsim.state.layout.global_memory import (
    ATOMIC,
    RING_CAPACITY,
    ROW_HASH_MULTIPLIER,
    SCALAR,
    SITE_SPAN_COUNT,
    WRITES,
    AccessRange,
)
from ascsim.state.layout.pipe_order import CORE_KIND
from ascsim.target.access_classes import AccessClass, make_class_set
from ascsim.target.memory_spaces import MemorySpace

_SCAN_WIDTH = 8
_MAX_CELLS_PER_ROW = 8  # with more, one archive query for each row is cheaper than one for their span
_GM_CLASSES = make_class_set(CORE_KIND.get_accessing_classes(MemorySpace.GM))
_WRITING_CLASSES = make_class_set(CORE_KIND.get_writing_classes(MemorySpace.GM))


def _cast_to_signed(addresses: ir.Value) -> ir.Value:
    """Convert `addresses` to i64, because more hosts have signed than unsigned vector comparisons."""
    return addresses.cast(ir.i64)


def _iterate_candidate_classes(
    address: ir.Value, end: ir.Value, access_class: ir.Value, access_flags: ir.Value
) -> Iterator[ir.Value]:
    """Emit a loop over the unordered, conflicting classes whose spans overlap `address` to `end`."""
    address, end = _cast_to_signed(address), _cast_to_signed(end)
    later_classes = class_sets.find_later_classes(get_core_state().pipes.synchronized_clocks[access_class].vector())
    conflicting_classes = ir.select((access_flags & WRITES) != 0, ir.const(ir.u32, _GM_CLASSES), _WRITING_CLASSES)
    # The scalar accesses of one pipe are in order.
    own_classes = class_sets.get_pipe_classes(class_sets.get_class_pipe(access_class)).cast(ir.u32)
    conflicting_classes &= ~ir.select((access_flags & SCALAR) != 0, own_classes, 0)
    for conflicting_class in ir.for_each_set_bit(later_classes.cast(ir.u32) & conflicting_classes):
        summary = get_core_state().gm.ring_summaries[conflicting_class]
        lows, highs = -_cast_to_signed(summary.negated_lows.vector()), _cast_to_signed(summary.highs.vector())
        with ir.if_then(((lows < end) & (highs > address)).any()):
            yield conflicting_class


def _scan_ring(
    conflicting_class: ir.Value, access_class: ir.Value, address: ir.Value, end: ir.Value
) -> Iterator[AccessRange[ir.Value]]:
    """Emit a loop over the unordered overlapping ranges, newest first. Its body may advance the vector clock."""
    ring, synchronized_clock = (
        get_core_state().shadow.recent_accesses[conflicting_class],
        get_core_state().pipes.synchronized_clocks[access_class],
    )
    address, end = _cast_to_signed(address), _cast_to_signed(end)
    first, remaining_count = (
        ir.LocalVariable(get_core_state().gm.ring_summaries[conflicting_class].newest & -_SCAN_WIDTH),
        ir.LocalVariable(RING_CAPACITY // _SCAN_WIDTH),
    )
    with ir.while_loop(lambda: remaining_count.value != 0):
        begins, ends = (_cast_to_signed(column.vector(first.value, _SCAN_WIDTH)) for column in (ring.begins, ring.ends))
        for index in ir.for_each_set_bit(((begins < end) & (ends > address)).bitcast(ir.u8).cast(ir.u32)):
            with ir.if_then(ring.timestamps[first.value + index] > synchronized_clock[conflicting_class]):
                yield ring.ranges[first.value + index]
        first.value = (first.value - _SCAN_WIDTH) % RING_CAPACITY
        remaining_count.value = ir.select(
            ring.timestamps[first.value + _SCAN_WIDTH - 1] > synchronized_clock[conflicting_class],
            remaining_count.value - 1,
            0,
        )


def may_conflict(rows: StridedRange, access_class: AccessClass, is_write: bool) -> ir.Value:
    """Return False if the `rows` of a copy cannot race with an earlier access. True is inconclusive."""
    has_overlap, class_value = ir.LocalVariable(False, ir.boolean), ir.const(ir.u32, access_class)

    def compare_range(access_range: AccessRange[ir.Value]) -> None:
        # Adjacent tiles have the same stride and disjoint columns.
        column = (rows.address % rows.stride + rows.stride - access_range.begin % rows.stride) % rows.stride
        is_beside = (column >= access_range.size) & (column + rows.size <= rows.stride)
        has_overlap.value |= ~(is_beside & ((access_range.stride == rows.stride) | (access_range.count == 1)))

    for conflicting_class in _iterate_candidate_classes(
        rows.address, rows.end, class_value, ir.const(ir.u32, WRITES * is_write)
    ):
        for access_range in _scan_ring(conflicting_class, class_value, rows.address, rows.end):
            compare_range(access_range)
        with ir.if_unlikely(gm_archive.has_unordered_range(conflicting_class, class_value)):
            gm_archive.prepare_query(conflicting_class, class_value)
            has_overlap.value |= gm_archive.count_cells(conflicting_class, rows.stride) > _MAX_CELLS_PER_ROW
            with ir.if_then(~has_overlap.value):
                for access_range in gm_archive.find_ranges(conflicting_class, class_value, rows.address, rows.end):
                    compare_range(access_range)
    return has_overlap.value


def check_and_record_access(address: ir.Value, size: ir.Value, descriptor: ir.Value, access_flags: ir.Value) -> None:
    """Check an access to one row of `size` bytes for races, and record it in the ring of its class."""
    access_class, end = access_descriptor.get_access_class(descriptor), address + size

    def check_range(access_range: AccessRange[ir.Value], conflicting_class: ir.Value) -> None:
        row = (
            access_range.begin
            + ir.minimum((end - 1 - access_range.begin) // access_range.stride, access_range.count - 1)
            * access_range.stride
        )
        with ir.if_unlikely((row + access_range.size > address) & ((access_flags & access_range.kind & ATOMIC) == 0)):
            report_race(
                descriptor,
                access_flags,
                conflicting_class,
                ir.address_of(access_range),
                ir.maximum(row, address),
                ir.minimum(row + access_range.size, end),
            )

    for conflicting_class in _iterate_candidate_classes(address, end, access_class, access_flags):
        for access_range in _scan_ring(conflicting_class, access_class, address, end):
            check_range(access_range, conflicting_class)
        with ir.if_unlikely(gm_archive.has_unordered_range(conflicting_class, access_class)):
            gm_archive.prepare_query(conflicting_class, access_class)
            for access_range in gm_archive.find_ranges(conflicting_class, access_class, address, end):
                check_range(access_range, conflicting_class)
    epoch = access_history.advance_clock(access_class)
    with ir.if_then(~access_descriptor.is_auto_synchronized(descriptor)):
        _record_access(address, size, access_class, access_flags, epoch)


@ir.out_of_line(ir.u32, ir.u32, ir.u32, ir.u64, ir.u64, ir.u64, attributes="cold")
def report_race(
    descriptor: ir.Value,
    access_flags: ir.Value,
    conflicting_class: ir.Value,
    range_address: ir.Value,
    begin: ir.Value,
    end: ir.Value,
) -> None:
    access_class, access_range = (
        access_descriptor.get_access_class(descriptor),
        AccessRange[ir.Value].view_at(range_address),
    )
    with ir.if_then(~access_descriptor.is_auto_synchronized(descriptor)):
        arguments = (
            access_class,
            access_flags & WRITES,
            conflicting_class,
            access_range.kind & WRITES,
            access_range.site,
            begin,
            end,
        )
        report_once(pipe_races.report_gm_race, *arguments, related_site=access_range.site)
    vector_clocks.add_happens_before(
        class_sets.get_class_pipe(conflicting_class), class_sets.get_class_pipe(access_class)
    )


def _record_access(
    address: ir.Value, size: ir.Value, access_class: ir.Value, access_flags: ir.Value, epoch: ir.Value
) -> None:
    gm = get_core_state().gm
    summary, ring = gm.ring_summaries[access_class], get_core_state().shadow.recent_accesses[access_class]
    is_appended = ir.LocalVariable(class_sets.is_in_class_set(access_class, gm.extensible_rings))
    with ir.if_then(is_appended.value):
        is_appended.value = strided_ranges.try_append_row(ring.ranges[summary.newest], address, size, access_flags)
    with ir.if_then(~is_appended.value):
        summary.newest = newest = (summary.newest + 1) % RING_CAPACITY
        gm_archive.archive_range(access_class, newest)
        gm.extensible_rings |= 1 << access_class
        strided_ranges.initialize_range(ring.ranges[newest], address, size, access_flags)
        ring.ranges[newest].first = gm.time + 1
        ring.begins[newest], ring.ends[newest], ring.timestamps[newest] = address, 0, epoch
        summary.negated_lows[_get_span_index()] = ir.maximum(summary.negated_lows[_get_span_index()], -address)
    _extend_span(access_class, address + size)


def _get_span_index() -> ir.Value:
    return ((get_call_site() * ROW_HASH_MULTIPLIER) >> 32) % SITE_SPAN_COUNT


def _extend_span(access_class: ir.Value | AccessClass, end: ir.Value) -> None:
    summary, ends = (
        get_core_state().gm.ring_summaries[access_class],
        get_core_state().shadow.recent_accesses[access_class].ends,
    )
    ends[summary.newest], summary.highs[_get_span_index()] = (
        ir.maximum(ends[summary.newest], end),
        ir.maximum(summary.highs[_get_span_index()], end),
    )


def extend_last_range(rows: StridedRange, access_class: AccessClass) -> None:
    """Extend the newest range of `access_class`, which holds the first of `rows`, to all of them."""
    access_range = (
        get_core_state()
        .shadow.recent_accesses[access_class]
        .ranges[get_core_state().gm.ring_summaries[access_class].newest]
    )
    access_range.stride, access_range.count = rows.stride, rows.row_count
    _extend_span(access_class, rows.end)


def reserve_rows(
    address: ir.Value, size: ir.Value, end: ir.Value, access_class: AccessClass, access_flags: int
) -> ir.Value:
    """Let the caller append rows up to `end` to the range that has just recorded `size` bytes at `address`.

    Return the address of that range, or 0 if one of those rows may race.
    """
    newest = get_core_state().gm.ring_summaries[access_class].newest
    access_range = get_core_state().shadow.recent_accesses[access_class].ranges[newest]
    is_valid = ir.LocalVariable(strided_ranges.ends_with_element(access_range, address, size))
    for _ in _iterate_candidate_classes(address, end, ir.const(ir.u32, access_class), ir.const(ir.u32, access_flags)):
        is_valid.value = False
    with ir.if_then(is_valid.value):
        _extend_span(access_class, end)
    return ir.select(is_valid.value, ir.address_of(access_range), 0)
