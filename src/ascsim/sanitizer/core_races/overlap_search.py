"""Vectorized search for overlapping ranges in the global memory access logs."""

import ctypes
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

from ascsim.state.layout.global_memory import ATOMIC, SCALAR, SMALL_LOG_RANGE_COUNT, SUMMARY, WRITES, AccessRange

# Bind a field or an indexed array to a name before using it in a larger expression: mypy resolves an operand's
# overloads again for each overload of the operator, so its time is exponential in the nesting depth.
RangeArray = npt.NDArray[Any]  # of RANGE_DTYPE
IntegerArray = npt.NDArray[np.int64]

RANGE_DTYPE = np.dtype([(field[0], f"i{ctypes.sizeof(field[1])}") for field in AccessRange._fields_])

_SMALL_LOG_BYTES = SMALL_LOG_RANGE_COUNT * RANGE_DTYPE.itemsize
MAX_CONFLICT_PAIRS = 20_000  # per analysis
_PAIR_BATCH_SIZE = 1 << 18
_SUMMARY_SPLITS = 16


def summarize_plain_reads(log: bytes, earlier: bytes) -> bytes:
    """Replace the plain reads of `log` by summaries, if one block has filled every log from `earlier` on."""
    first, last = np.frombuffer(earlier, RANGE_DTYPE), np.frombuffer(log, RANGE_DTYPE)
    is_one_block = not first.size or first["block"][0] == last["block"][-1]
    is_read = (last["kind"] & (WRITES | ATOMIC)) == 0
    if not (is_one_block and is_read.any()):
        return log
    return last[~is_read].tobytes() + _summarize_reads(last[is_read]).tobytes()


def _summarize_reads(reads: RangeArray) -> RangeArray:
    """Return a few SUMMARY ranges that span the `reads` of one block, split at the widest gaps."""
    reads = reads[get_spans(reads)[0].argsort()]
    lows, highs = get_spans(reads)
    gaps = lows[1:] - np.maximum.accumulate(highs)[:-1]
    widest_gaps = np.sort(gaps.argsort()[-_SUMMARY_SPLITS:])
    first_indices = np.append(0, widest_gaps + 1)
    summaries, begins, ends = reads[first_indices], lows[first_indices], np.maximum.reduceat(highs, first_indices)
    summaries["begin"], summaries["count"], summaries["kind"] = begins, 1, SUMMARY
    summaries["size"] = summaries["stride"] = ends - begins
    summaries["first"], summaries["last"] = reads["first"].min(), reads["last"].max()
    return np.asarray(summaries)


def expand_counts(counts: IntegerArray) -> tuple[IntegerArray, IntegerArray]:
    """Return the arrays i and j of all index pairs with j < counts[i]."""
    owners = np.repeat(np.arange(counts.size), counts)
    return owners, np.arange(owners.size) - (counts.cumsum() - counts)[owners]


def get_spans(ranges: RangeArray) -> tuple[IntegerArray, IntegerArray]:
    begins, sizes, strides = ranges["begin"], ranges["size"], ranges["stride"]
    span = (ranges["count"] - 1) * strides
    return begins + np.minimum(span, 0), begins + np.maximum(span, 0) + sizes


def expand_rows(
    ranges: RangeArray, indices: IntegerArray, is_dense: npt.NDArray[np.bool_], highs: IntegerArray
) -> tuple[IntegerArray, IntegerArray, IntegerArray]:
    """Return the range index, begin and end of each row of `ranges[indices]`.

    A range for which `is_dense` (parallel to `indices`) holds is one row, which ends at `highs` (parallel to `ranges`).
    """
    counts = ranges["count"][indices]
    selections, rows = expand_counts(np.where(is_dense, 1, counts))
    owners = indices[selections]
    begins, strides, sizes = (ranges[name][owners] for name in ("begin", "stride", "size"))
    begins = begins + rows * strides
    is_one_row, span_ends, row_ends = is_dense[selections], highs[owners], begins + sizes
    return owners, begins, np.where(is_one_row, span_ends, row_ends)


def filter_overlapping_writes(logs: list[bytes]) -> RangeArray:
    """Return the ranges whose spans overlap the span of a write. Other reads, the majority, are never copied."""
    parts = [
        np.frombuffer(log, RANGE_DTYPE)
        for is_small, group in itertools.groupby(logs, lambda log: len(log) <= _SMALL_LOG_BYTES)
        for log in ([b"".join(group)] if is_small else group)
    ]
    spans = [get_spans(ranges[(ranges["kind"] & WRITES) != 0]) for ranges in parts]
    begins, ends = (np.sort(np.concatenate(side)) for side in zip(*spans, strict=True))
    gaps = np.flatnonzero(begins[1:] > ends[:-1])
    begins, write_ends = np.append(begins[:1], begins[gaps + 1]), np.concatenate([[0], ends[gaps], ends[-1:]])

    def near(ranges: RangeArray) -> RangeArray:
        lows, highs = get_spans(ranges)
        write_indices = begins.searchsorted(highs)
        is_near = write_ends[write_indices] > lows
        return np.asarray(ranges[is_near])

    return np.concatenate([near(ranges) for ranges in parts])


def drop_repeated_ranges(ranges: RangeArray) -> RangeArray:
    """Of identical ranges that one site logged in several blocks, keep those of the first two blocks."""
    compared_fields = ["begin", "size", "stride", "count", "site", "checksum", "kind"]
    sort_keys = [ranges[name] for name in ("first", "block", *compared_fields)]
    order = np.lexsort(sort_keys)
    ranges = ranges[order]
    is_first = _mark_run_starts(ranges[compared_fields])
    block_ordinals, groups = _mark_run_starts(ranges["block"]).cumsum(), is_first.cumsum() - 1
    first_ordinals = block_ordinals[is_first][groups]
    is_kept = block_ordinals - first_ordinals < 2
    return np.asarray(ranges[is_kept])


def _mark_run_starts(values: npt.NDArray[Any]) -> npt.NDArray[np.bool_]:
    """Return True for the first element of `values` and for each that differs from its predecessor."""
    is_changed = values[1:] != values[:-1]
    return np.append(True, is_changed)


def find_conflicting_pairs(ranges: RangeArray) -> dict[tuple[int, int], tuple[int, int]]:
    """Map each conflicting pair of range indices to its first common bytes (begin, end).

    Two ranges conflict if they belong to different blocks, share bytes, and at least one is a write.
    """
    lows, highs = get_spans(ranges)
    candidates = lows.argsort()
    is_shared = _overlap_other_block(lows[candidates], highs[candidates], ranges["block"][candidates])
    candidates = candidates[is_shared]
    is_shared = _may_share_columns(ranges[candidates], lows[candidates], highs[candidates])
    candidates = candidates[is_shared]
    is_contiguous = ranges["stride"][candidates] == ranges["size"][candidates]
    owners, begins, ends = expand_rows(ranges, candidates, is_contiguous, highs)
    if (np.sort(begins)[1:] >= np.sort(ends)[:-1]).all():
        return {}
    times, blocks = ranges["first"][owners], ranges["block"][owners]
    order = np.lexsort((times, blocks, begins))
    is_shared = _overlap_other_block(begins[order], ends[order], blocks[order])
    order = order[is_shared]
    owners, begins, ends = owners[order], begins[order], ends[order]
    access_flags, blocks = ranges["kind"][owners], ranges["block"][owners]
    plain_writes, copied_atomically = (
        (access_flags & (WRITES | ATOMIC)) == WRITES,
        (access_flags & (WRITES | ATOMIC | SCALAR)) == (WRITES | ATOMIC),
    )
    conflicts: dict[tuple[int, int], tuple[int, int]] = {}
    # Pairs of reads and pairs of atomic copies never conflict, so they are not enumerated.
    for writers, partners in (
        (plain_writes, access_flags >= 0),
        ((access_flags & WRITES) != 0, ~plain_writes & ~copied_atomically),
    ):
        for left, right in _iterate_overlaps(begins, ends, np.flatnonzero(writers), np.flatnonzero(partners)):
            is_cross_block = blocks[left] != blocks[right]
            left, right = left[is_cross_block], right[is_cross_block]
            _, first_indices = np.unique(owners[left] * ranges.size + owners[right], return_index=True)
            for a, b in zip(*(side[np.sort(first_indices)].tolist() for side in (left, right)), strict=True):
                pair = int(min(owners[a], owners[b])), int(max(owners[a], owners[b]))
                conflicts.setdefault(pair, (int(max(begins[a], begins[b])), int(min(ends[a], ends[b]))))
                if len(conflicts) == MAX_CONFLICT_PAIRS:
                    return conflicts
    return conflicts


def find_adjacent_pairs(ranges: RangeArray) -> dict[tuple[int, int], tuple[int, int]]:
    """As `find_conflicting_pairs`, with no limit, but only for accesses that directly follow each other on a byte.

    If `ranges` are in an order that is consistent with happens-before and all these pairs are ordered, all pairs are.
    """
    is_contiguous = ranges["stride"] == ranges["size"]
    owners, begins, ends = expand_rows(ranges, np.arange(ranges.size), is_contiguous, get_spans(ranges)[1])
    bounds = np.unique(np.append(begins, ends))
    indices, steps = expand_counts(bounds.searchsorted(ends) - bounds.searchsorted(begins))
    segments = bounds.searchsorted(begins)[indices] + steps
    order = segments.argsort(kind="stable")
    segments, owners = segments[order], owners[indices][order]
    # A run is one plain write, or consecutive reads, or consecutive atomic writes.
    kinds = ranges["kind"][owners] & (WRITES | ATOMIC)
    is_first = _mark_run_starts(segments) | _mark_run_starts(kinds) | (kinds == WRITES)
    run_starts, runs = np.flatnonzero(is_first), is_first.cumsum() - 1
    previous_starts = run_starts[np.maximum(runs - 1, 0)]
    has_previous, previous_lengths = segments[previous_starts] == segments, run_starts[runs] - previous_starts
    later, steps = expand_counts(np.where(has_previous, previous_lengths, 0))
    left, right, segments = owners[previous_starts[later] + steps], owners[later], segments[later]
    _, unique = np.unique(left * ranges.size + right, return_index=True)
    left_blocks, right_blocks = (ranges["block"][side] for side in (left[unique], right[unique]))
    unique = unique[left_blocks != right_blocks]
    columns = left[unique], right[unique], bounds[segments[unique]], bounds[segments[unique] + 1]
    return {(a, b): (begin, end) for a, b, begin, end in zip(*(column.tolist() for column in columns), strict=True)}


def _may_share_columns(ranges: RangeArray, lows: IntegerArray, highs: IntegerArray) -> npt.NDArray[np.bool_]:
    """For sorted `ranges`, return False for the tiles of a band with one stride and one block per column."""
    first_indices, band = _group_overlapping(lows, highs)
    strides, counts, sizes = ranges["stride"], ranges["count"], ranges["size"]
    max_strides = np.maximum.reduceat(strides, first_indices)
    period, band_begins = np.maximum(max_strides, 1)[band], lows[first_indices][band]
    columns = (lows - band_begins) % period
    is_tile = ((strides == period) | (counts == 1)) & (columns + sizes <= period)
    begins = band_begins + columns  # as if each lay in its band's first row
    order = begins.argsort()
    is_tile[order] &= ~_overlap_other_block(begins[order], (begins + sizes)[order], ranges["block"][order])
    return np.asarray(~np.logical_and.reduceat(is_tile, first_indices)[band])


def _group_overlapping(begins: IntegerArray, ends: IntegerArray) -> tuple[IntegerArray, IntegerArray]:
    """Group sorted intervals that overlap transitively. Return each group's first index and each one's group."""
    is_first = np.ones(begins.size, bool)
    is_first[1:] = begins[1:] >= np.maximum.accumulate(ends)[:-1]
    return np.flatnonzero(is_first), is_first.cumsum() - 1


def _overlap_other_block(begins: IntegerArray, ends: IntegerArray, blocks: IntegerArray) -> npt.NDArray[np.bool_]:
    """For sorted rows, return whether each row's overlap group contains more than one block."""
    first_indices, group = _group_overlapping(begins, ends)
    is_mixed = np.minimum.reduceat(blocks, first_indices) != np.maximum.reduceat(blocks, first_indices)
    return np.asarray(is_mixed[group])


def _iterate_overlaps(
    begins: IntegerArray, ends: IntegerArray, left_rows: IntegerArray, right_rows: IntegerArray
) -> Iterator[tuple[IntegerArray, IntegerArray]]:
    """Yield batches of overlapping pairs of `left_rows` and `right_rows`. Rows are sorted by `begins`."""
    for earlier, later in ((left_rows, right_rows), (right_rows, left_rows)):
        starts = later.searchsorted(earlier, side="right")
        counts = np.maximum(begins[later].searchsorted(ends[earlier]) - starts, 0)
        batch_numbers = counts.cumsum() // _PAIR_BATCH_SIZE
        batch_starts = np.flatnonzero(np.diff(batch_numbers)) + 1
        for batch in np.split(np.arange(earlier.size), batch_starts):
            indices, step = expand_counts(counts[batch])
            yield earlier[batch[indices]], later[starts[batch[indices]] + step]
