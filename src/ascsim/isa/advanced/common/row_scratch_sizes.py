"""The bytes of sharedTmpBuffer that the 950 writes in reductions, softmaxes and normalizations.

Each size ends at the last byte written. Functions that are not listed here do not access the buffer.
"""

from ascsim.isa.advanced.common.size_arithmetic import (
    Integer,
    align_up,
    ceil_divide,
    floor_power_of_two,
    maximum,
    select,
)
from ascsim.state.layout.registers import BLOCK, VL

FLOAT_SIZE = 4
FLOATS_PER_BLOCK, FLOATS_PER_REGISTER = BLOCK // FLOAT_SIZE, VL // FLOAT_SIZE


def get_register_lanes(element_size: int) -> int:
    """Return the elements that one step of a matrix reduction processes. 64-bit types use a register pair."""
    return max(VL // element_size, FLOATS_PER_REGISTER)


def get_fold_length(count: Integer) -> Integer:
    """Return the largest power of two below `count`: the partial results after one out-of-place fold."""
    return floor_power_of_two(count - 1)


def get_row_reduction_scratch_size(row_count: Integer, width: Integer, element_size: int) -> Integer:
    """Return the size for pattern AR, with aligned rows and without isReuseSource."""
    return select(width > get_register_lanes(element_size), row_count * get_fold_length(width) * element_size, 0)


def get_column_reduction_scratch_size(row_count: Integer, width: Integer, element_size: int) -> Integer:
    """Return the size for pattern RA, with aligned rows and without isReuseSource."""
    size, is_narrow = get_fold_length(row_count) * width * element_size, width * element_size <= VL // 2
    if element_size == 8:
        return select(row_count > 1, size, 0)
    # Narrow rows are folded with whole-register stores. Only rows that fill about one register are staged in pairs.
    size = select(is_narrow & (row_count > 4), maximum(size, VL), size)
    is_staged = (row_count == 2) & (width * element_size > VL // 2) & (width * element_size <= VL)
    return select((row_count > 2) | is_staged, size, 0)


def get_sum_scratch_size(row_count: Integer, inner: Integer, count: Integer, accumulator_size: int) -> Integer:
    """Return the size for Sum and Mean: one partial sum per register, in rows of a multiple of 32 elements."""
    lane_count = VL // accumulator_size
    pitch = align_up(ceil_divide(inner, lane_count), 32)
    size = ((row_count - 1) * pitch + ceil_divide(count, lane_count)) * accumulator_size
    return select((count > lane_count) & (row_count != 0), size, 0)


def _get_narrow_softmax_statistics_length(row_count: Integer) -> Integer:
    """Return the floats that the maxima and sums of rows with a pitch of 16 elements occupy."""
    return 2 * align_up(2 * row_count, FLOATS_PER_BLOCK) + 2 * FLOATS_PER_REGISTER - FLOATS_PER_BLOCK


def get_softmax_scratch_size(
    row_count: Integer, width: Integer, pitch: Integer, packed_pitch: Integer, is_in_place: bool, has_tail: Integer
) -> Integer:
    """Return the size for SoftMax without sum and maximum outputs.

    `packed_pitch` is `pitch` if several rows share a register, otherwise 0. `is_in_place` keeps the exponentials in
    src. `has_tail` selects the variant that masks its last register and stores no maxima.
    """
    column_length = align_up(row_count, FLOATS_PER_BLOCK)
    if is_in_place:
        block_length, generic_length = 2 * column_length, select(has_tail, 0, column_length) + row_count
    else:
        block_length = (2 + FLOATS_PER_BLOCK) * column_length
        generic_length = select(has_tail, column_length, 2 * column_length) + (row_count - 1) * pitch + width
    pair_length = align_up(row_count * pitch, FLOATS_PER_REGISTER) + _get_narrow_softmax_statistics_length(row_count)
    return FLOAT_SIZE * select(packed_pitch == 0, generic_length, select(pitch == 8, block_length, pair_length))


def get_softmax_state_scratch_size(
    row_count: Integer, width: Integer, pitch: Integer, packed_pitch: Integer, state_size: int, divides: bool
) -> Integer:
    """Return the size for the softmaxes with sum and maximum outputs, whose elements have `state_size` bytes."""
    column_length = align_up(row_count, FLOATS_PER_BLOCK)
    block_length = 2 * column_length + (row_count * pitch if divides else 0)
    pair_length = row_count * pitch + column_length + _get_narrow_softmax_statistics_length(row_count)
    generic_length = row_count * (BLOCK // state_size) + (row_count - 1) * pitch + width if divides else 0
    return FLOAT_SIZE * select(packed_pitch == 0, generic_length, select(pitch == 8, block_length, pair_length))


def get_softmax_flash_v3_scratch_size(row_count: Integer, width: Integer, is_update: bool) -> Integer:
    return FLOAT_SIZE * row_count * (FLOATS_PER_REGISTER + width + FLOATS_PER_BLOCK * is_update)


def get_layer_norm_scratch_size(row_count: Integer, is_output_rstd: bool) -> Integer:
    """Return the size for LayerNorm with a LayerNormPara, which keeps the statistic that it does not output."""
    return FLOAT_SIZE * (row_count if is_output_rstd else align_up(row_count, FLOATS_PER_BLOCK) + row_count)


def get_rms_norm_scratch_size(batch_row_count: Integer) -> Integer:
    return FLOAT_SIZE * batch_row_count


def get_group_norm_scratch_size(group_count: Integer, group_length: Integer) -> Integer:
    """`group_count` is n * g, and `group_length` includes the padding of each channel."""
    return FLOAT_SIZE * (2 * group_length + align_up(group_count, FLOATS_PER_BLOCK) + group_count)


def get_batch_norm_scratch_size(width: Integer) -> Integer:
    return FLOAT_SIZE * 2 * width


def get_layer_norm_gradient_scratch_size(width: Integer) -> Integer:
    """Return the size for LayerNormGrad, unless it reuses float sources."""
    return FLOAT_SIZE * (align_up(width, FLOATS_PER_BLOCK) + width)


def get_welford_finalize_scratch_size(ab_length: Integer, count: Integer) -> Integer:
    """`count` is the number of columns that are combined."""
    partial_sum_count = floor_power_of_two(count) // FLOATS_PER_REGISTER
    return FLOAT_SIZE * select(count < FLOATS_PER_REGISTER, count, ab_length + partial_sum_count)
