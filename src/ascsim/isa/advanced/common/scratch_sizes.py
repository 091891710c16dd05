"""The bytes of sharedTmpBuffer that high-level functions write. A function that has no size here writes none.

The arithmetic holds for Python integers and for `ir.Value` alike.
"""

from typing import TypeVar

from ascsim import ir
from ascsim.state.layout.registers import BLOCK, VL

N = TypeVar("N", int, ir.Value)
_FLOAT_SIZE = 4
CHUNK_ALIGNMENT = 32  # elements; also the alignment of each array of intermediate floats


def _align_up[N: (int, ir.Value)](count: N, alignment: int) -> N:
    return (count + alignment - 1) // alignment * alignment


def _get_arrays_size[N: (int, ir.Value)](count: N, array_count: int, alignment: int = CHUNK_ALIGNMENT) -> N:
    """Return the extent of `array_count` arrays of `count` floats, which start at multiples of `alignment` floats."""
    return (_align_up(count, alignment) * (array_count - 1) + count) * _FLOAT_SIZE


def get_exp_scratch_size(taylor_expand_level: int) -> int:
    return VL if taylor_expand_level else 0


def get_fp4_scale_scratch_size[N: (int, ir.Value)](count: N) -> N:
    """For a transposed AscendAntiQuant of `count` 4-bit floats: one 16-bit scale for each group of 32."""
    return count // 32 * 2


def get_transposed_anti_quant_scratch_size[N: (int, ir.Value)](scale_count: N) -> N:
    """For int8_t to bfloat16_t without an offset: two blocks and one register for each scale."""
    return scale_count * (2 * BLOCK + VL)


def get_cum_sum_tile_size[N: (int, ir.Value)](inner: N, element_size: int) -> N:
    """For each tile of 16 rows of CumSum along the last axis: a transposed copy, and its sums as floats."""
    return 16 * inner * (element_size + _FLOAT_SIZE)


def get_radix_sort_scratch_size[N: (int, ir.Value)](
    count: N, element_size: int, index_size: int, is_reuse_source: bool
) -> N:
    """`index_size` is the size of an index that needs a second buffer, or 0."""
    # Bytes per element of each array that follows the 512-byte histogram.
    item_sizes = [3, 4]
    if element_size > 1:
        item_sizes += filter(None, (index_size, 0 if is_reuse_source else element_size))
    return 512 + _align_up(count, CHUNK_ALIGNMENT) * sum(item_sizes[:-1]) + count * item_sizes[-1]


def get_merge_top_k_scratch_size[N: (int, ir.Value)](outter: N, inner: N, is_small: bool, is_init_index: bool) -> N:
    index_size = 0 if is_init_index else 4
    return outter * inner * (8 + index_size) if is_small else inner * (16 + index_size)


def get_lgamma_scratch_size[N: (int, ir.Value)](count: N) -> N:
    return _get_arrays_size(count, 1)


def get_digamma_scratch_size[N: (int, ir.Value)](count: N, element_size: int) -> N | int:
    return 0 if element_size == _FLOAT_SIZE else _get_arrays_size(count, 2, BLOCK // element_size)


def get_radian_reduction_scratch_size[N: (int, ir.Value)](count: N, element_size: int) -> N:
    """For SinCos, and for one chunk of Sin or Cos with RADIAN_REDUCTION. Floats need a table of one block too."""
    return _get_arrays_size(count, 2) + (BLOCK if element_size == _FLOAT_SIZE else 0)


def get_radian_reduction_chunk_length[N: (int, ir.Value)](buffer_size: N, element_size: int) -> N:
    """Return the number of elements that Sin and Cos process at a time with a buffer of `buffer_size` bytes."""
    return _align_up(buffer_size // (2 * _FLOAT_SIZE), CHUNK_ALIGNMENT) // element_size


def get_power_scratch_size[N: (int, ir.Value)](count: N) -> N:
    """For one chunk of Power with DOUBLE_FLOAT_TECH."""
    return _get_arrays_size(count, 3)


def get_power_chunk_length[N: (int, ir.Value)](buffer_size: N) -> N:
    """Return the number of elements that Power processes at a time. It rounds up, so a chunk can exceed the buffer."""
    return _align_up(buffer_size // (3 * _FLOAT_SIZE), CHUNK_ALIGNMENT)
