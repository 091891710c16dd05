"""The sizes and tilings of the normalizations.

The tilings of the gradients leave at 0 the scratch offsets that only other chips read.
"""

import math
import struct

from ascsim.isa.advanced.common import row_scratch_sizes as device
from ascsim.isa.advanced.common.size_arithmetic import align_up, ceil_divide, floor_power_of_two
from ascsim.operators.tiling.library.elementwise import BLOCK_SIZE, FLOAT_SIZE, get_no_scratch
from ascsim.operators.tiling.library.registry import Fields, Shape, Sizes, define

_BLOCK_LENGTH, _LANE_COUNT, _MAX_REPEAT = 8, 64, 255  # the lengths count floats
_SIZES = "shape u32 bool out out"

define("GetWelfordUpdateMaxMinTmpSize", "shape u32 u32 bool bool out out")(get_no_scratch)
define("GetNormalizeMaxMinTmpSize", "shape u32 u32 bool bool bool out out")(get_no_scratch)


def _get_copy_count(element_size: int, reuses: int) -> int:
    return 2 if reuses and element_size == FLOAT_SIZE else 3


def _get_sizes(copy_count: int, statistic_count: int, max_length: int, min_length: int) -> Sizes:
    """Return the bytes of `copy_count` float copies of a chunk, and of the means and variances."""
    statistics_length = 2 * align_up(statistic_count, _BLOCK_LENGTH)
    maximum, minimum = (copy_count * align_up(length, _BLOCK_LENGTH) for length in (max_length, min_length))
    return FLOAT_SIZE * (maximum + statistics_length), FLOAT_SIZE * (minimum + statistics_length)


def _tile_rows(
    row_count: int, width: int, element_size: int, buffer_size: int, copy_count: int, group: int = 1, limit: int = 0
) -> Fields | None:
    """Split rows with one mean and variance each into the largest chunks that fit.

    A chunk has at most `limit` rows, and a multiple of `group` if it has that many.
    """
    statistic_length = int(align_up(row_count, _BLOCK_LENGTH))
    start = 0 if element_size == FLOAT_SIZE else 2 * statistic_length
    rows = min((buffer_size // FLOAT_SIZE - start) // (copy_count * width), row_count, limit or row_count)
    if (rows := rows // group * group or rows) <= 0:
        return None
    (chunk_count, tail), length = divmod(row_count, rows), rows * width
    fields: Fields = {"inputXSize": row_count * width, "meanVarSize": row_count, "numberOfTmpBuf": copy_count}
    fields |= dict.fromkeys(("meanTmpTensorSize", "varianceTmpTensorPos", "varianceTmpTensorSize"), statistic_length)
    fields |= dict.fromkeys(("oneTmpSize", "inputRoundSize", "bshCurLength"), length)
    fields |= dict.fromkeys(("meanVarRoundSize", "bsCurLength"), rows)
    fields |= {f"{name}TmpStartPos": start + index * length for index, name in enumerate(("first", "second", "third"))}
    fields |= {"inputTailSize": tail * width, "inputTailPos": (row_count - tail) * width, "loopRound": chunk_count}
    return fields | {"meanVarTailSize": tail, "meanVarTailPos": row_count - tail, "tmpBufSize": buffer_size // 4}


def _get_dimension_fields(shape: Shape) -> Fields:
    return dict(zip(("bLength", "sLength", "hLength", "originalHLength"), shape, strict=True))


def _is_basic_block(row_count: int, width: int) -> bool:
    return row_count % _BLOCK_LENGTH == 0 and width % _LANE_COUNT == 0


def _is_padded_form(shape: Shape, original: Shape, element_size: int) -> bool:
    is_aligned = len(shape) == len(original) == 3 and shape[2] * element_size % BLOCK_SIZE == 0
    return is_aligned and shape[:2] == original[:2] and 0 < original[2] <= shape[2]


@define("GetLayerNormMaxMinTmpSize", _SIZES)
def get_layer_norm_sizes(shape: Shape, element_size: int, reuses: int) -> Sizes:
    return _get_sizes(_get_copy_count(element_size, reuses), shape[0] * shape[1], math.prod(shape[:3]), shape[2])


@define("GetLayerNormNDTilingInfo GetLayerNormNDTillingInfo", "shape u32 u32 bool LayerNormTiling")
def compute_layer_norm_tiling(
    shape: Shape, buffer_size: int, element_size: int, reuses: int, group: int = 1
) -> Fields | None:
    copy_count = _get_copy_count(element_size, reuses)
    fields = _tile_rows(shape[0] * shape[1], shape[2], element_size, buffer_size, copy_count, group)
    return fields and fields | _get_dimension_fields(shape) | {"lastDimValueBack": 1 / shape[3]}


@define("GetLayerNormMaxMinTmpSize", "shape u32 bool bool bool out out")
def get_separate_layer_norm_sizes(shape: Shape, _element_size: int, _reuses: int, outputs_rstd: int, _: int) -> Sizes:
    partial_sum_count = align_up(ceil_divide(shape[-1], _LANE_COUNT), 2 * _LANE_COUNT)
    size = FLOAT_SIZE * (partial_sum_count + (2 - outputs_rstd) * shape[0])
    return size, size


@define("GetLayerNormNDTilingInfo", "shape u32 u32 bool bool LayerNormSeparateTiling")
def compute_separate_layer_norm_tiling(shape: Shape, *_: int) -> Fields:
    width = shape[-1]
    head = max(_LANE_COUNT, int(floor_power_of_two(width)))
    scale = head if width <= head else 2 * head
    fields: Fields = {"rLength": width, "rHeadLength": head, "oneTmpSize": head.bit_length() - 1}
    return fields | {"k2Rec": 1 / scale, "k2RRec": scale / width}


@define("GetDeepNormMaxMinTmpSize", "shape u32 bool bool out out", "bool")
def get_deep_norm_sizes(shape: Shape, element_size: int, reuses: int, is_basic_block: int) -> Sizes | None:
    if is_basic_block and not _is_basic_block(shape[0] * shape[1], shape[2]):
        return None
    return get_layer_norm_sizes(shape, element_size, reuses)


@define("GetDeepNormTilingInfo", "shape shape u32 u32 bool bool DeepNormTiling", "bool")
def compute_deep_norm_tiling(
    shape: Shape, original: Shape, buffer_size: int, element_size: int, reuses: int, is_basic_block: int
) -> Fields | None:
    sizes = get_deep_norm_sizes(shape, element_size, reuses, is_basic_block)
    if not sizes or buffer_size < sizes[1] or not _is_padded_form(shape, original, element_size):
        return None
    if shape[2] > _MAX_REPEAT * _BLOCK_LENGTH or (is_basic_block and shape != original):
        return None
    group = _BLOCK_LENGTH if is_basic_block else 1
    return compute_layer_norm_tiling((*shape, original[2]), buffer_size, element_size, reuses, group)


@define("GetRmsNormMaxMinTmpSize", "shape u32 out out bool=false", "bool")
def get_rms_norm_sizes(shape: Shape, element_size: int, is_basic_block: int) -> Sizes | None:
    row_count, width = shape[0] * shape[1], shape[2]
    if is_basic_block and not (_is_basic_block(row_count, width) and width < 2048):
        return None
    row_length = width * (FLOAT_SIZE // element_size)
    max_length = row_count * row_length + align_up(row_count, BLOCK_SIZE // element_size)
    return FLOAT_SIZE * max_length, FLOAT_SIZE * (row_length + _BLOCK_LENGTH)


@define("GetRmsNormTilingInfo", "shape shape u32 u32 RmsNormTiling bool=false", "bool")
def compute_rms_norm_tiling(
    shape: Shape, original: Shape, buffer_size: int, element_size: int, is_basic_block: int
) -> Fields | None:
    sizes = _is_padded_form(shape, original, element_size) and get_rms_norm_sizes(shape, element_size, is_basic_block)
    if not sizes or buffer_size < sizes[1]:
        return None
    row_count, width = shape[0] * shape[1], shape[2]
    row_length = width * (FLOAT_SIZE // element_size)
    # Each group of 8 rows shares one block of statistics.
    group_count, rest = divmod(buffer_size // FLOAT_SIZE, _BLOCK_LENGTH * (row_length + 1))
    rows = min(row_count, _BLOCK_LENGTH * group_count + max(0, rest - _BLOCK_LENGTH) // row_length)
    rows = (rows // _BLOCK_LENGTH * _BLOCK_LENGTH or rows) if is_basic_block else min(rows, _MAX_REPEAT)
    chunk_count, tail = divmod(row_count, rows)
    fields = _get_dimension_fields((*shape, original[2])) | {"reciprocalOfHLength": 1 / original[2]}
    fields |= {"mainBshLength": rows * width, "mainBsLength": rows, "mainBsLengthAlign": align_up(rows, _BLOCK_LENGTH)}
    fields |= {"loopRound": chunk_count, "inputTailPos": (row_count - tail) * width}
    return fields | {"tailBshLength": tail * width, "tailBsLength": tail}


@define("GetGroupNormMaxMinTmpSize", "shape u32 bool u32 out out")
def get_group_norm_sizes(shape: Shape, element_size: int, reuses: int, group_count: int) -> Sizes:
    n, c, h, w = shape
    pitch = align_up(h * w, BLOCK_SIZE // element_size)
    return _get_sizes(_get_copy_count(element_size, reuses), n * group_count, n * c * pitch, c // group_count * pitch)


@define("GetGroupNormNDTilingInfo", "shape u32 u32 bool u32 GroupNormTiling")
def compute_group_norm_tiling(
    shape: Shape, buffer_size: int, element_size: int, reuses: int, group_count: int
) -> Fields | None:
    n, c, h, w = shape
    d, pitch = c // group_count, align_up(h * w, BLOCK_SIZE // element_size)
    # A small group is reduced in at most 8 equal repeats, and an instruction has at most _MAX_REPEAT.
    block_count = d * pitch // _BLOCK_LENGTH
    repeat_blocks = max(count for count in range(1, 9) if block_count % count == 0)
    is_small = pitch <= _LANE_COUNT and block_count <= _BLOCK_LENGTH * repeat_blocks
    limit = _MAX_REPEAT // (block_count // repeat_blocks) // 8 * 8 if is_small else 0
    copy_count, buffer_size = _get_copy_count(element_size, reuses), buffer_size // BLOCK_SIZE * BLOCK_SIZE
    fields = _tile_rows(n * group_count, d * pitch, element_size, buffer_size, copy_count, limit=limit)
    dimensions = {
        "n": n,
        "c": c,
        "hw": h * w,
        "g": group_count,
        "d": d,
        "hwAlignSize": pitch,
        "dhwAlignSize": d * pitch,
    }
    return fields and fields | dimensions | {"factor": 1 / (d * h * w), "smallShape": is_small}


def _get_column_group(element_size: int, is_basic_block: int) -> int:
    return _LANE_COUNT if is_basic_block else BLOCK_SIZE // element_size


@define("GetBatchNormMaxMinTmpSize", "shape shape u32 bool out out bool=false", "bool")
def get_batch_norm_sizes(shape: Shape, original: Shape, element_size: int, _reuses: int, is_basic: int) -> Sizes | None:
    batch, width = original[0], shape[1] * shape[2]
    if is_basic and not _is_basic_block(batch, width):
        return None
    return _get_sizes(3, width, batch * width, batch * _get_column_group(element_size, is_basic))


@define("GetBatchNormNDTilingInfo", "shape shape u32 u32 bool BatchNormTiling bool=false", "bool")
def compute_batch_norm_tiling(
    shape: Shape, original: Shape, buffer_size: int, element_size: int, reuses: int, is_basic: int
) -> Fields | None:
    batch, width = original[0], shape[1] * shape[2]
    sizes = get_batch_norm_sizes(shape, original, element_size, reuses, is_basic)
    if not sizes or buffer_size < sizes[1] or width * element_size % BLOCK_SIZE:
        return None
    if not (
        fields := _tile_rows(width, batch, element_size, buffer_size, 3, _get_column_group(element_size, is_basic))
    ):
        return None
    columns = int(fields["bsCurLength"])
    fields |= {"originalBLength": batch, "firstDimValueBack": 1 / batch, "inputTailPos": fields["meanVarTailPos"]}
    fields |= {"shCurLength": columns, "shCurLengthBlockNum": columns // _BLOCK_LENGTH}
    return fields | {"castHalfRepStride": 4, "castHalfOutRepStride": width // 16}


@define("GetWelfordFinalizeMaxMinTmpSize", _SIZES)
def get_welford_finalize_sizes(shape: Shape, _element_size: int, _reuses: int) -> Sizes:
    width = shape[-1]
    size = FLOAT_SIZE * (width + align_up(int(floor_power_of_two(width)) // _LANE_COUNT, 2 * _LANE_COUNT))
    return size, size


@define("GetLayerNormGradMaxMinTmpSize", _SIZES)
def get_gradient_sizes(shape: Shape, element_size: int, reuses: int) -> Sizes:
    is_in_place = reuses and element_size == FLOAT_SIZE
    size = 0 if is_in_place else int(device.get_layer_norm_gradient_scratch_size(align_up(shape[2], _BLOCK_LENGTH)))
    return size, size


@define("GetLayerNormGradNDTilingInfo", "shape u32 u32 bool LayerNormGradTiling")
def compute_gradient_tiling(shape: Shape, buffer_size: int, _element_size: int, _reuses: int) -> Fields:
    reciprocal, doubled = struct.unpack("2I", struct.pack("2f", 1 / shape[3], 2 / shape[3]))
    fields = _get_dimension_fields(shape) | {"lastDimValueBack": reciprocal, "lastDimValueBackMulTwo": doubled}
    return fields | {"stackBufferSize": buffer_size, "oneCalSize": 1, "nohCalSize": 1, "loopNum": math.prod(shape[:3])}


@define("GetLayerNormGradBetaMaxMinTmpSize", _SIZES)
def get_beta_gradient_sizes(shape: Shape, element_size: int, _reuses: int) -> Sizes:
    row_size = FLOAT_SIZE * shape[2] * (4 if element_size == 2 else 2)
    return shape[0] * shape[1] * row_size, row_size


@define("GetLayerNormGradBetaNDTilingInfo", "shape u32 u32 bool LayerNormGradBetaTiling")
def compute_beta_gradient_tiling(shape: Shape, buffer_size: int, element_size: int, _reuses: int) -> Fields:
    row_count, width, is_half = shape[0] * shape[1], shape[2], element_size == 2
    rows = min(row_count, buffer_size // FLOAT_SIZE // (width * (1 + is_half)) - is_half)
    if rows <= 0:
        raise ValueError(f"stackBufferSize ({buffer_size} bytes) is less than the minimum")
    chunk_count, tail = divmod(row_count, rows)
    fields = _get_dimension_fields(shape) | {"bsLength": row_count, "bshLength": row_count * width}
    fields |= {"stackBufferSize": buffer_size // FLOAT_SIZE, "numberOfTmpBuf": 1 + is_half, "loopRound": chunk_count}
    fields |= {"oneCalSize": rows * width, "bshCurLength": rows * width, "bsCurLength": rows, "bsTailSize": tail}
    return fields | {"inputTailSize": tail * width, "inputTailPos": (row_count - tail) * width}
