"""Cross-lane reductions, shared by the register API and the tensor-level API.

`group` is the number of adjacent lanes, a power of two, that give one result; 0 means all lanes.
"""

import functools
import math
import operator
from collections.abc import Callable

from ascsim import ir
from ascsim.formats import arithmetic
from ascsim.formats.binary_float import BINARY_FORMATS
from ascsim.formats.conversion import get_integer_range
from ascsim.formats.element_types import Element, float_
from ascsim.ir import Value
from ascsim.isa.common import lane_operations
from ascsim.isa.common.mode_enums import ReduceType


def reduce_pairwise(combine: Callable[[Value, Value], Value], values: Value, group: int = 0) -> Value:
    """Reduce each group of `values` as a binary tree, applying `combine` to adjacent pairs."""
    result_count = values.type.lanes // group if group else 1
    while values.type.lanes > result_count:
        values = combine(values[0::2], values[1::2])
    return values


def make_identity(T: Element, kind: ReduceType, count: int) -> Value:
    """Return `count` lanes of the reduction's identity element, which replaces inactive lanes."""
    lowest, highest = (-math.inf, math.inf) if T.kind == "float" else get_integer_range(T)
    return arithmetic.make_constant({ReduceType.MAX: lowest, ReduceType.MIN: highest}.get(kind, 0), T, count)


def reduce_groups(T: Element, kind: ReduceType, values: Value, group: int = 0) -> Value:
    """Return a vector with the sum, maximum or minimum of each group."""
    if kind is not ReduceType.SUM:
        keys = make_sort_keys(T, kind, values)
        return _decode_sort_keys(
            T, kind, reduce_pairwise(ir.maximum, keys, group) if group else ir.reduce("smax", keys).splat(1)
        )
    if T is float_:  # NaN propagates, so it is canonicalized once at the end.
        return arithmetic.narrow(reduce_pairwise(operator.add, values, group), T)
    return reduce_pairwise(functools.partial(lane_operations.add, T), values, group)


def find_extremum_index(T: Element, kind: ReduceType, values: Value) -> Value:
    """Return the index of the first maximum, minimum or NaN, as an unsigned integer of T's width."""
    keys = make_sort_keys(T, kind, values)
    matches = (keys == ir.reduce("smax", keys)).bitcast(ir.unsigned(values.type.lanes))
    return ir.count_trailing_zeros(matches).cast(ir.unsigned(T.bits))


def _map_to_signed_order(T: Element, bits: Value) -> Value:
    """Map T's bit patterns to signed integers with the same order. The mapping is its own inverse."""
    sign = 1 << T.bits - 1
    if T.kind == "float":
        return bits ^ (bits >> T.bits - 1 & sign - 1)
    return bits ^ sign if T.kind == "unsigned" else bits


def make_sort_keys(T: Element, kind: ReduceType, values: Value) -> Value:
    """Return signed sort keys whose maximum corresponds to the result of the reduction `kind`."""
    keys = _map_to_signed_order(T, values.bitcast(ir.signed(T.bits)[values.type.lanes]))
    keys = ~keys if kind is ReduceType.MIN else keys
    return ir.select(arithmetic.is_nan(values, T), BINARY_FORMATS[T].nan, keys) if T.kind == "float" else keys


def _decode_sort_keys(T: Element, kind: ReduceType, keys: Value) -> Value:
    values = _map_to_signed_order(T, ~keys if kind is ReduceType.MIN else keys).bitcast(T.lane[keys.type.lanes])
    if T.kind != "float":
        return values
    return arithmetic.saturate_selected(
        BINARY_FORMATS[T].with_nan(values, keys == BINARY_FORMATS[T].nan), T, lane_operations.get_saturation_flag(T)
    )


def compute_prefix_sums(values: Value) -> Value:
    """Return the inclusive prefix sums of the integer vector `values`."""
    count = values.type.lanes
    for level in range(count.bit_length() - 1):
        values = values + values[range(-(1 << level), count - (1 << level))]
    return values
