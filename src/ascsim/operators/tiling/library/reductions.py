"""The sizes of the reductions, scans and sorts, and the tiling of TopK."""

import math
from functools import partial

from ascsim.isa.advanced.common import row_scratch_sizes as device
from ascsim.isa.advanced.common.size_arithmetic import align_up, ceil_divide, floor_power_of_two
from ascsim.operators.tiling.enums import BIT_COUNTS
from ascsim.operators.tiling.library.elementwise import (
    BLOCK_SIZE,
    FLOAT_SIZE,
    REGISTER_SIZE,
    get_temporary_sizes,
)
from ascsim.operators.tiling.library.registry import Fields, Shape, Sizes, define

_AR, _RA = 0, 1
_SORT_ENTRY_SIZE, _INDEX_SIZE, _HISTOGRAM_SIZE = 8, 4, 512


def _get_row_size(operation: str, dtype: str, row_count: int, width: int, reuses: int) -> int:
    """Return the vendor's size for pattern AR."""
    folded = int(device.get_fold_length(width) if row_count > 1 else floor_power_of_two(width))
    if dtype == "DT_UINT8" and operation in ("Any", "All"):
        return 2 * int(align_up(width, BLOCK_SIZE)) + row_count * BLOCK_SIZE
    if operation == "Prod":
        return REGISTER_SIZE + (0 if reuses else max(BLOCK_SIZE, FLOAT_SIZE * folded) + row_count * BLOCK_SIZE)
    if operation in ("Sum", "Mean"):
        return 0 if reuses or width * FLOAT_SIZE <= REGISTER_SIZE else FLOAT_SIZE * row_count * folded
    row_size = width * BIT_COUNTS[dtype] // 8
    if reuses or row_size <= BLOCK_SIZE:
        return 0
    return row_count * (BLOCK_SIZE if row_size < REGISTER_SIZE else REGISTER_SIZE)


def get_reduction_sizes(operation: str, shape: Shape, dtype: str, pattern: int, _is_padded: int, reuses: int) -> Sizes:
    if pattern not in (_AR, _RA) or len(shape) != 2:
        raise ValueError("the shape must have 2 dimensions, and the pattern must be AR or RA")
    (row_count, width), element_size = shape, BIT_COUNTS[dtype] // 8
    pitch = align_up(width, BLOCK_SIZE // element_size)
    if pattern == _AR:
        size = _get_row_size(operation, dtype, row_count, width, reuses)
        device_size = device.get_row_reduction_scratch_size(row_count, width, element_size)
    else:
        size = 0 if reuses else int(device.get_fold_length(row_count)) * pitch * element_size
        device_size = device.get_column_reduction_scratch_size(row_count, pitch, element_size)
    size = size if reuses else max(size, int(device_size))
    return size, size


for _operation in ("Sum", "Mean", "Prod", "Max", "Min", "Any", "All"):
    define(f"GetReduce{_operation}MaxMinTmpSize", "shape dtype ReducePattern bool bool out out")(
        partial(get_reduction_sizes, _operation)
    )


@define("GetSumMaxMinTmpSize", "u32 u32 bool out out")
def get_sum_sizes(count: int, element_size: int, _reuses: int) -> Sizes:
    """The arguments have no row count, so the size holds for one row."""
    size = align_up(ceil_divide(count * element_size, REGISTER_SIZE) * element_size, BLOCK_SIZE)
    return size, size


@define("GetMeanMaxMinTmpSize", "u32 u32 u32 bool out out")
def get_mean_sizes(count: int, element_size: int, accumulator_size: int, _reuses: int) -> Sizes:
    size = align_up(ceil_divide(count * accumulator_size, REGISTER_SIZE), BLOCK_SIZE)
    if accumulator_size > element_size:
        size += align_up(count, BLOCK_SIZE // element_size) * accumulator_size
    size = max(size, int(device.get_sum_scratch_size(1, count, count, accumulator_size)))
    return size, size


@define("GetReduceXorSumMaxMinTmpSize", "shape u32 bool out out")
def get_xor_sum_sizes(shape: Shape, element_size: int, reuses: int) -> Sizes:
    size = (3 - reuses) * get_temporary_sizes((1, 1, 1), shape, element_size)[0]
    return size, size


@define("GetCumSumMaxMinTmpSize", "shape u32 bool bool out out")
def get_cumulative_sum_sizes(shape: Shape, element_size: int, is_last_axis: int, _reuses: int) -> Sizes:
    row_count, width = shape
    if not is_last_axis:
        size = FLOAT_SIZE * row_count * width if element_size == 2 else 0
        return size, size
    row_size = width * element_size * (3 if element_size == 2 else 2)
    return align_up(row_count, 16) * row_size, 16 * row_size


define("GetConcatTmpSize", "platform u32 u32", "u32")(lambda _count, _element_size: 0)
define("GetSortTmpSize", "platform u32 u32", "u32")(lambda count, _element_size: count * _SORT_ENTRY_SIZE)


@define("GetSortMaxMinTmpSize", "shape dtype dtype bool SortConfig out out")
def get_sort_sizes(
    shape: Shape, dtype: str, index_dtype: str, reuses: int, merges: int, _descends: int, has_src: int, has_dst: int
) -> Sizes:
    """`has_src` and `has_dst` say whether there are source and destination indices."""
    count, value_size = math.prod(shape), BIT_COUNTS[dtype] // 8
    generates_indices = has_dst and not has_src
    if value_size == 1:
        copy_size = -2 if generates_indices else 0
    else:
        copy_size = 0 if reuses else value_size + (BIT_COUNTS[index_dtype] // 8 if has_src else 0)
        copy_size += _INDEX_SIZE * generates_indices
    size = count * _SORT_ENTRY_SIZE if merges else align_up(count, 32) * (7 + copy_size) + _HISTOGRAM_SIZE
    return size, size


def _get_merge_top_k_size(inner: int, outer: int, has_indices: int, is_small: int) -> int:
    entry_size = _SORT_ENTRY_SIZE * (1 if is_small else 2) + (0 if has_indices else _INDEX_SIZE)
    return entry_size * inner * (outer if is_small else 1)


@define("GetTopKMaxMinTmpSize", "platform i32 i32 bool bool TopKMode bool u32 out out", "bool")
def get_merge_top_k_sizes(inner: int, outer: int, _reuses: int, has_indices: int, is_small: int, *_: int) -> Sizes:
    size = _get_merge_top_k_size(inner, outer, has_indices, is_small)
    return size, size


@define("GetTopKMaxMinTmpSize", "i32 i32 i32 bool bool TopKMode bool dtype TopKConfig out out", "bool")
def get_radix_top_k_sizes(
    inner: int,
    outer: int,
    k: int,
    reuses: int,
    has_indices: int,
    is_small: int,
    is_largest: int,
    dtype: str,
    *config: int,
) -> Sizes:
    value_size, is_sorted = BIT_COUNTS[dtype] // 8, config[-1]
    size = value_size * max(inner, 256 * (value_size == 8)) + max(_INDEX_SIZE * inner, _HISTOGRAM_SIZE)
    if not reuses and not (is_largest and dtype.startswith("DT_UINT")):  # the keys are converted to unsigned
        size += value_size * inner
    if not has_indices:
        size += _INDEX_SIZE * inner * (outer if is_small else 1)
    if is_sorted:
        size += get_sort_sizes((k,), dtype, "DT_INT32", False, False, True, True, True)[0]
    return size, size


@define("TopKTilingFunc", "platform i32 i32 i32 u32 bool TopKMode bool TopkTiling", "bool")
def compute_top_k_tiling(
    inner: int, outer: int, k: int, element_size: int, has_indices: int, is_small: int, _is_largest: int
) -> Fields:
    length = _get_merge_top_k_size(inner, outer, has_indices, is_small) // element_size
    entries_length = inner * _SORT_ENTRY_SIZE // element_size
    fields: Fields = {"allDataSize": inner * outer, "tmpLocalSize": length}
    if is_small:
        return fields | {"innerDataSize": outer * entries_length, "maskOffset": outer * k}
    fields |= {"innerDataSize": entries_length, "srcIndexOffset": 0 if has_indices else 2 * entries_length}
    fields |= {"kAlignFourBytes": align_up(k, 8), "kAlignTwoBytes": align_up(k, 16), "sortRepeat": inner // 32}
    fields |= {"maskVreducev2FourBytes": 2 * k, "maskVreducev2TwoBytes": 4 * k}
    return fields | {"maskOffset": outer * align_up(k, BLOCK_SIZE // element_size)}
