"""The native log of a core's global memory accesses. `detector.py` checks it for races."""

from ascsim import ir
from ascsim.sanitizer import strided_ranges
from ascsim.sanitizer.core_races import detector, disjointness
from ascsim.sanitizer.strided_ranges import StridedRange
from ascsim.state.emit_context import emit_upcall, get_call_site, get_core_state
from ascsim.state.layout.global_memory import (
    ATOMIC,
    LOG_CAPACITY,
    MAX_OPEN_RANGES,
    ROW_HASH_MULTIPLIER,
    WORD_HASH_MULTIPLIER,
    WRITES,
    AccessRange,
)
from ascsim.state.layout.launch import MAX_POLL_BYTES

_WORD_BYTES = 4


def _find_open_entry() -> ir.Value:
    """Return the index in `gm.open_ranges` for the current site, evicting the oldest entry if the site has none."""
    gm = get_core_state().gm
    entry = ir.LocalVariable(
        ir.count_trailing_zeros((gm.open_sites.vector() == get_call_site().cast(ir.u32)).bitcast(ir.u32))
    )
    with ir.if_unlikely(entry.value == MAX_OPEN_RANGES):
        entry.value = gm.newest_open = (gm.newest_open + 1) % MAX_OPEN_RANGES
        gm.open_sites[entry.value] = get_call_site().cast(ir.u32)
    return entry.value


def log_access(address: ir.Value, size: ir.Value, access_flags: ir.Value, data: ir.Value) -> None:
    """Log an access of `size` bytes. `data` is the host address of the bytes written, or 0 if not yet known."""
    gm, log, block = get_core_state().gm, get_core_state().shadow.log, get_core_state().launch.task.cast(ir.u32)
    is_polling = (get_core_state().raw.poll_depth != 0) & ((access_flags & WRITES) == 0) & (size <= MAX_POLL_BYTES)
    access_flags |= is_polling.cast(ir.u32) * ATOMIC
    flush_pending_checksum()
    gm.time += 1
    entry = _find_open_entry()
    is_appended = ir.LocalVariable(gm.open_ranges[entry] != 0)
    with ir.if_then(is_appended.value):
        access_range = log[gm.open_ranges[entry] - 1]
        is_appended.value = access_range.block == block
        with ir.if_then(is_appended.value):
            is_appended.value = strided_ranges.try_append_row(access_range, address, size, access_flags)
    with ir.if_then(~is_appended.value):
        with ir.if_unlikely(gm.log_length == LOG_CAPACITY):
            emit_upcall(detector.flush_full_log)
        access_range = log[gm.log_length]
        strided_ranges.initialize_range(access_range, address, size, access_flags)
        access_range.block, access_range.first, access_range.checksum = block, gm.time, 0
        gm.open_ranges[entry] = gm.log_length = gm.log_length + 1
        gm.checksum_routine = ir.get_function_address(_recompute_checksum)
        gm.log_test = ir.get_function_address(disjointness.check_logs)
    access_range = log[gm.open_ranges[entry] - 1]
    access_range.last = gm.time
    with ir.if_then((access_flags & (WRITES | ATOMIC)) == WRITES), ir.if_else(data != 0) as otherwise:
        access_range.checksum += _compute_row_checksum(address, data, size)
        otherwise()
        gm.pending_checksum_range, gm.pending_checksum_address, gm.pending_checksum_size = (
            ir.address_of(access_range),
            address,
            size,
        )


def backdate_range(time: ir.Value) -> None:
    """Make the current site's latest range start at the earlier `time`."""
    access_range = get_core_state().shadow.log[get_core_state().gm.open_ranges[_find_open_entry()] - 1]
    access_range.first = ir.minimum(access_range.first, time)


def find_range_ending_with(address: ir.Value, size: ir.Value) -> ir.Value:
    """After `log_access`, return the address of its range if `append_element` can continue that range, or 0."""
    access_range = get_core_state().shadow.log[get_core_state().gm.open_ranges[_find_open_entry()] - 1]
    return ir.select(strided_ranges.ends_with_element(access_range, address, size), ir.address_of(access_range), 0)


def append_element(access_range: AccessRange[ir.Value], address: ir.Value, size: int, value: ir.Value | None) -> None:
    """Log the next row of a contiguous range. A write has at most 8 bytes, which are in the u64 `value`."""
    gm = get_core_state().gm
    access_range.count += 1
    access_range.last = gm.time = gm.time + 1
    if value is not None:
        offsets = range(0, size, _WORD_BYTES)
        terms = [((value >> 8 * n) & 0xFFFFFFFF) * _get_weight(ir.const(ir.u64, n)).cast(ir.u64) for n in offsets]
        access_range.checksum += sum(terms[1:], terms[0]) * _get_row_weight(address)


def close_range() -> None:
    """Make the current site's next access start a new range."""
    get_core_state().gm.open_ranges[_find_open_entry()] = 0


def extend_last_range(rows: StridedRange, written: tuple[ir.Value, ir.Value] | None) -> None:
    """Extend the last logged range, which holds the first of `rows`, to all of them.

    For a write, `written` is the host address and the stride of the data.
    """
    access_range = get_core_state().shadow.log[get_core_state().gm.log_length - 1]
    access_range.stride, access_range.count = rows.stride, rows.row_count
    if written:
        for index in ir.for_range(rows.row_count, start=1):
            access_range.checksum += _compute_row_checksum(
                rows.address + index * rows.stride, written[0] + index * written[1], rows.size
            )


def flush_pending_checksum() -> None:
    """Add the last write to its checksum if it was logged without data. Call before the core blocks."""
    gm = get_core_state().gm
    with ir.if_then(gm.pending_checksum_size != 0):
        AccessRange[ir.Value].view_at(gm.pending_checksum_range).checksum += _compute_row_checksum(
            gm.pending_checksum_address, gm.pending_checksum_address, gm.pending_checksum_size
        )
        gm.pending_checksum_size = 0


@ir.out_of_line(ir.u64, attributes="cold")
def _recompute_checksum(range_address: ir.Value) -> None:
    """Set the checksum of the range at `range_address` from the current memory contents. The analysis calls this."""
    access_range = AccessRange[ir.Value].view_at(range_address)
    access_range.checksum = 0
    for row in ir.for_range(access_range.count):
        address = access_range.begin + row * access_range.stride
        access_range.checksum += _compute_row_checksum(address, address, access_range.size)


@ir.out_of_line(ir.u64, ir.u64, ir.u64, returns=ir.u64)
def _compute_row_checksum(address: ir.Value, data: ir.Value, size: ir.Value) -> ir.Value:
    total = ir.LocalVariable(0)

    # Each loop processes the remainder of the previous, wider one.
    start = ir.const(ir.u64, 0)
    for words in (32, 8):
        stop = size & (-words * _WORD_BYTES)
        with ir.if_then(start != stop):
            weights = ir.LocalVariable(
                ir.const(ir.u32, [index * WORD_HASH_MULTIPLIER for index in range(words)]) + _get_weight(start)
            )
            sums = ir.LocalVariable(ir.const(ir.u64[words // 2], 0))
            for offset in ir.for_range(stop, start=start, step=words * _WORD_BYTES):
                pairs, factors = ir.load(sums.value.type, data + offset), weights.value.bitcast(ir.u64)
                sums.value += (pairs & 0xFFFFFFFF) * (factors & 0xFFFFFFFF) + (pairs >> 32) * (factors >> 32)
                weights.value += words * WORD_HASH_MULTIPLIER
            total.value += ir.reduce("add", sums.value)
        start = stop
    for piece in (ir.u32, ir.u8):
        stop = size & -piece.size
        for offset in ir.for_range(stop, start=start, step=piece.size):
            part = ir.load(piece, data + offset).cast(ir.u64) << (offset % _WORD_BYTES * 8)
            total.value += part * _get_weight(offset).cast(ir.u64)
        start = stop
    return total.value * _get_row_weight(address)


def _get_weight(offset: ir.Value) -> ir.Value:
    return (offset // _WORD_BYTES + 1).cast(ir.u32) * WORD_HASH_MULTIPLIER


def _get_row_weight(address: ir.Value) -> ir.Value:
    return (address * ROW_HASH_MULTIPLIER) | 1
