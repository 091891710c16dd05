"""Vectorized geometry of data cache lines, which are aligned within their allocation."""

import numpy as np

from ascsim.sanitizer.core_races.overlap_search import IntegerArray, RangeArray, expand_rows, get_spans
from ascsim.state.allocation_table import AllocationTable
from ascsim.state.layout.scalar_cache import LINE_BYTES


def find_enclosing_begins(allocations: AllocationTable, addresses: IntegerArray) -> tuple[IntegerArray, IntegerArray]:
    """Return the last start of an allocation at or before each of `addresses`, and the first after it."""
    begins = np.array([0, *allocations.begins, np.iinfo(np.int64).max])
    indices = begins.searchsorted(addresses, side="right")
    return begins[indices - 1], begins[indices]


def widen_to_lines(ranges: RangeArray, allocations: AllocationTable) -> tuple[RangeArray, IntegerArray]:
    """Return contiguous ranges that cover the lines of `ranges`, and the index in `ranges` of each."""
    strides, sizes = ranges["stride"], ranges["size"]
    is_dense = strides - sizes < LINE_BYTES  # no whole line lies between two rows
    owners, begins, ends = expand_rows(ranges, np.arange(ranges.size), is_dense, get_spans(ranges)[1])
    bases, limits = find_enclosing_begins(allocations, begins)
    begin_padding, end_padding = (begins - bases) % LINE_BYTES, (bases - ends) % LINE_BYTES
    begins, ends = begins - begin_padding, np.minimum(ends + end_padding, limits)
    widened = ranges[owners]
    widened["begin"], widened["count"] = begins, 1
    widened["size"] = widened["stride"] = ends - begins
    return widened, owners
