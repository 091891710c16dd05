"""The sizes and tilings of the softmax family. A shape is taken as rows of its last dimension."""

import math

from ascsim.isa.advanced.common import row_scratch_sizes as device
from ascsim.isa.advanced.common.size_arithmetic import align_up
from ascsim.operators.tiling.library.elementwise import BLOCK_SIZE, FLOAT_SIZE, REGISTER_SIZE
from ascsim.operators.tiling.library.registry import Fields, Shape, Sizes, define, define_bounds

_LANE_COUNT, _ROW_GROUP = 64, 8
_MAX_BASIC_BLOCK_ELEMENTS, _MAX_BASIC_BLOCK_WIDTH = 16384, 2048


def _split_rows(shape: Shape) -> tuple[int, int]:
    return math.prod(shape[:-1]), shape[-1]


def _get_device_size(shape: Shape, element_size: int, state_size: int, divides: bool) -> int:
    row_count, width = _split_rows(shape)
    pitch = align_up(width, BLOCK_SIZE // element_size)
    layout = row_count, width, pitch, pitch if pitch in (8, 16) else 0
    size = int(device.get_softmax_state_scratch_size(*layout, state_size, divides))
    return max(size, int(device.get_softmax_scratch_size(*layout, False, False))) if divides else size


def _get_sizes(max_length: int, min_length: int, device_size: int = 0) -> Sizes:
    """The lengths count floats."""
    return max(FLOAT_SIZE * max_length, device_size), max(FLOAT_SIZE * min_length, device_size)


def _get_first_pass_length(row_count: int, width: int, state_length: int = _ROW_GROUP) -> int:
    return row_count * (state_length + width) + 4 * _LANE_COUNT + int(align_up(row_count, _ROW_GROUP))


@define_bounds("GetSoftMaxFlash", "shape u32 bool bool")
def get_flash_sizes(shape: Shape, element_size: int, is_update: int, _reuses: int = 0) -> Sizes:
    row_count, width = _split_rows(shape)
    length = row_count * (BLOCK_SIZE // element_size + width)
    floor = 0 if is_update else _get_first_pass_length(row_count, width)
    device_size = _get_device_size(shape, element_size, element_size, divides=True)
    return _get_sizes(max(floor, length + row_count * _LANE_COUNT), max(floor, length), device_size)


@define_bounds("GetSoftMax", "shape u32 bool")
@define_bounds("GetLogSoftMax", "shape u32 bool")
def get_softmax_sizes(shape: Shape, element_size: int, _reuses: int) -> Sizes:
    return get_flash_sizes(shape, element_size, False)


def _get_gradient_row_length(width: int, element_size: int, is_front: int) -> int:
    copy_count, state_count = (3, 2) if element_size == 2 else (1, 2 - is_front)
    return copy_count * width + state_count * (BLOCK_SIZE // element_size) + _LANE_COUNT


@define_bounds("GetSoftMaxGrad", "shape u32 bool bool")
def get_gradient_sizes(shape: Shape, element_size: int, is_front: int, _reuses: int) -> Sizes:
    row_count, width = _split_rows(shape)
    min_length = align_up(row_count, _LANE_COUNT) * (2 - is_front)
    return _get_sizes(row_count * _get_gradient_row_length(width, element_size, is_front), min_length)


def _is_basic_block(row_count: int, width: int) -> bool:
    return row_count % _ROW_GROUP == 0 and width % _LANE_COUNT == 0


def _get_flash_v2_row_length(width: int, element_size: int, state_size: int, is_basic_block: bool) -> int:
    state_length = BLOCK_SIZE // state_size
    copy_length = width + (0 if is_basic_block else state_length) if element_size == 2 else 0
    return state_length + _LANE_COUNT + copy_length


@define_bounds("GetSoftMaxFlashV2", "shape u32 u32 bool bool=false bool=false")
def get_flash_v2_sizes(
    shape: Shape, element_size: int, state_size: int, is_update: int, is_basic_block: int, _broadcasts: int
) -> Sizes:
    (row_count, width), state_length = _split_rows(shape), BLOCK_SIZE // state_size
    if is_update:
        min_length = align_up(row_count, _LANE_COUNT) + 2 * row_count * state_length
        if element_size == 2:
            min_length += align_up(row_count, _LANE_COUNT) + row_count * (width + state_length * (state_size != 2))
        is_basic = bool(is_basic_block) and _is_basic_block(row_count, width)
        row_length = _get_flash_v2_row_length(width, element_size, state_size, is_basic)
        max_length = row_count * row_length if row_count > 2 else min_length
    else:
        length = row_count * (state_length + width)
        max_length = max(_get_first_pass_length(row_count, width), length + row_count * _LANE_COUNT)
        min_length = max(_get_first_pass_length(row_count, width, 4 if is_basic_block else _ROW_GROUP), length)
    return _get_sizes(max_length, min_length, _get_device_size(shape, element_size, state_size, divides=False))


@define("GetSoftMaxFlashV3MaxMinTmpSize", "shape u32 u32 out out bool bool=false")
def get_flash_v3_sizes(shape: Shape, _element_size: int, state_size: int, is_update: int, _is_basic: int) -> Sizes:
    row_count, width = _split_rows(shape)
    length = row_count * (_LANE_COUNT + width + is_update * BLOCK_SIZE // state_size)
    return _get_sizes(length, length, int(device.get_softmax_flash_v3_scratch_size(row_count, width, bool(is_update))))


def _round_chunk(chunk: int, row_count: int, group: int = _ROW_GROUP) -> int:
    """Return the rows of one chunk: all rows if they fit, otherwise whole groups."""
    return row_count if chunk >= row_count else chunk // group * group or chunk


def _fit_basic_blocks(chunk: int, row_count: int, width: int) -> int:
    """Return a chunk that divides `row_count`, halved until it has fewer than _MAX_BASIC_BLOCK_ELEMENTS."""
    if chunk <= _ROW_GROUP or not _is_basic_block(row_count, width):
        return chunk
    chunk = max(rows for rows in range(_ROW_GROUP, chunk + 1, _ROW_GROUP) if row_count % rows == 0)
    return chunk >> (chunk * width // _MAX_BASIC_BLOCK_ELEMENTS).bit_length()


def _create_tiling(row_count: int, width: int, state_size: int, chunk: int) -> Fields:
    state_length = BLOCK_SIZE // state_size
    chunk_count, tail = divmod(row_count, chunk) if chunk else (0, 0)
    fields: Fields = {"rangeM": chunk_count, "tailM": tail}
    fields |= {"tailSplitSize": tail * width, "tailReduceSize": tail * state_length}
    matrices = {
        "src": (row_count, width),
        "outMax": (row_count, state_length),
        "split": (chunk, width),
        "reduce": (chunk, state_length),
    }
    for name, (rows, columns) in matrices.items():
        fields |= {f"{name}M": rows, f"{name}K": columns, f"{name}Size": rows * columns}
    return fields


def _tile_rows(shape: Shape, element_size: int, buffer_size: int, row_length: int) -> Fields:
    row_count, width = _split_rows(shape)
    chunk = _round_chunk(buffer_size // (FLOAT_SIZE * row_length), row_count)
    return _create_tiling(row_count, width, element_size, _fit_basic_blocks(chunk, row_count, width))


@define("SoftMaxTilingFunc", "shape u32 u32 SoftMaxTiling")
@define("LogSoftMaxTilingFunc", "shape u32 u32 LogSoftMaxTiling")
@define("SoftMaxFlashTilingFunc", "shape u32 u32 SoftMaxTiling bool=false")
def compute_softmax_tiling(shape: Shape, element_size: int, buffer_size: int, is_update: int = 0) -> Fields:
    state_length = BLOCK_SIZE // element_size
    row_length = 4 * state_length + 2 * shape[-1] if is_update else state_length + shape[-1] + _LANE_COUNT
    return _tile_rows(shape, element_size, buffer_size, row_length)


@define("SoftMaxGradTilingFunc", "shape u32 u32 SoftMaxTiling bool=false")
def compute_gradient_tiling(shape: Shape, element_size: int, buffer_size: int, is_front: int) -> Fields:
    return _tile_rows(shape, element_size, buffer_size, _get_gradient_row_length(shape[-1], element_size, is_front))


@define("SoftMaxFlashV2TilingFunc", "shape u32 u32 u32 SoftMaxTiling bool bool=false bool=false")
def compute_flash_v2_tiling(
    shape: Shape, element_size: int, state_size: int, buffer_size: int, _is_update: int, is_basic: int, broadcasts: int
) -> Fields:
    row_count, width = _split_rows(shape)
    is_basic = bool(is_basic) and _is_basic_block(row_count, width)
    row_length = _get_flash_v2_row_length(width, element_size, state_size, is_basic)
    chunk = min(row_count, buffer_size // FLOAT_SIZE // (row_length + _LANE_COUNT * (is_basic and width == 1024)))
    chunk = _fit_basic_blocks(chunk, row_count, width) if is_basic else chunk
    group = BLOCK_SIZE // element_size if broadcasts else _ROW_GROUP
    return _create_tiling(row_count, width, state_size, _round_chunk(chunk, row_count, group))


@define("SoftMaxFlashV3TilingFunc", "shape u32 u32 u32 SoftMaxTiling bool bool=false")
def compute_flash_v3_tiling(shape: Shape, _element_size: int, state_size: int, buffer_size: int, *_: int) -> Fields:
    row_count, width = _split_rows(shape)
    chunk = buffer_size // FLOAT_SIZE // (5 * (BLOCK_SIZE // state_size) + 2 * width + _LANE_COUNT)
    return _create_tiling(row_count, width, state_size, _round_chunk(chunk, row_count))


@define("AscsimIsSoftMaxBasicBlock", "u32 u32 u32", "u32")
def is_softmax_basic_block(width: int, tail_row_count: int, element_size: int) -> bool:
    """IsBasicBlockInSoftMax calls this with the fields of its tiling."""
    is_in_range = width * element_size >= REGISTER_SIZE and width < _MAX_BASIC_BLOCK_WIDTH
    return is_in_range and not tail_row_count and width % _LANE_COUNT == 0
