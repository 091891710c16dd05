"""The sizes and tilings of Pad, Broadcast, Select and the layout conversions."""

import math
from functools import partial
from typing import Never

from ascsim.isa.advanced.common.size_arithmetic import align_up, ceil_divide
from ascsim.operators.tiling.library.elementwise import BLOCK_SIZE, get_no_scratch
from ascsim.operators.tiling.library.registry import ENUMS, Fields, Shape, Sizes, define, define_bounds

_FRACTAL_LENGTH = 16
_SELECT = "shape shape u32 shape u32 bool"

define("GetUnPadMaxMinTmpSize", "platform shape u32 out out")(get_no_scratch)


@define("GetPadMaxMinTmpSize", "shape u32 out out")
def get_pad_sizes(shape: Shape, _element_size: int) -> Sizes:
    fractal_pair_size = 2 * _FRACTAL_LENGTH * BLOCK_SIZE
    return ceil_divide(shape[0] * shape[1], _FRACTAL_LENGTH) * fractal_pair_size, fractal_pair_size


@define("PadTilingFunc", "shape shape u32 u32 PadTiling")
def compute_pad_tiling(shape: Shape, original: Shape, _buffer_size: int, _element_size: int) -> Fields:
    """Set the dimensions. The other fields describe loops that only other chips run."""
    return {"srcHeight": shape[0], "srcWidth": shape[1], "srcOriWidth": original[1]}


@define("UnPadTilingFunc", "shape u32 u32 UnPadTiling")
def compute_unpad_tiling(shape: Shape, buffer_size: int, element_size: int) -> Fields:
    return compute_pad_tiling(shape, shape, buffer_size, element_size)


@define("GetBroadCastMaxMinTmpSize", "platform shape shape u32 bool out out")
def get_broadcast_sizes(src_shape: Shape, dst_shape: Shape, element_size: int, _reuses: int) -> Sizes:
    src_count, dst_count = math.prod(src_shape), math.prod(dst_shape)
    if element_size > 1 or src_count not in (1, dst_count):
        return 0, 0
    size = align_up(2 * src_count, BLOCK_SIZE) + align_up(2 * dst_count, BLOCK_SIZE) + BLOCK_SIZE
    return size, size


@define_bounds("GetSelect", _SELECT)
@define_bounds("GetSelectWithBytesMask", _SELECT)
@define("GetSelectMaxMinTmpSize GetSelectWithBytesMaskMaxMinTmpSize", f"{_SELECT} out out")
def get_select_sizes(
    shape0: Shape, shape1: Shape, _element_size: int, mask_shape: Shape, mask_size: int, reuses_mask: int
) -> Sizes:
    shape = shape1 if math.prod(shape0) == 1 else shape0
    count = math.prod(shape)
    copies_mask = not reuses_mask and mask_shape[-1] not in (1, shape[-1])
    fixed_size = 512 + copies_mask * align_up(count * mask_size, BLOCK_SIZE)
    chunk_size = max(512, 2 * align_up(count, BLOCK_SIZE))
    return fixed_size + chunk_size, fixed_size + min(chunk_size, 8192)


@define("GetTransDataMaxMinTmpSize", "platform shape shape dtype TransDataConfig out out", "bool")
def get_trans_data_sizes(src_shape: Shape, dst_shape: Shape, _dtype: str, *format_indices: int) -> Sizes | None:
    src_format, dst_format = (ENUMS["DataFormat"].split()[index] for index in format_indices)
    n, c, d, h, w = src_shape if src_format == "NCDHW" else dst_shape
    padded_n, padded_c, plane = (align_up(each, _FRACTAL_LENGTH) for each in (n, c, h * w))
    batch_length = padded_c * d * plane
    length = {
        ("NCDHW", "NDC1HWC0"): batch_length + d * plane,
        ("NDC1HWC0", "NCDHW"): batch_length + 256,
        ("NCDHW", "FRACTAL_Z_3D"): padded_n * batch_length + d * max(c * plane, padded_n * h * w),
        ("FRACTAL_Z_3D", "NCDHW"): padded_n * batch_length * (1 if (n, c) == (padded_n, padded_c) else 2),
    }.get((src_format, dst_format))
    return None if length is None else (2 * length, 2 * length)


def _fail_unsupported(name: str, *_: object) -> Never:
    raise NotImplementedError(name)


# The device function that takes a ConfusionTransposeTiling is not modelled either.
for _name, _signature in {
    "GetConfusionTransposeMaxMinTmpSize": "shape u32 u32 out out",
    "GetTransposeMaxMinTmpSize": "shape u32 u32 out out",
    "GetConfusionTransposeTilingInfo": "shape u32 u32 u32 ConfusionTransposeTiling",
    "GetTransposeTilingInfo": "shape u32 u32 u32 ConfusionTransposeTiling",
    "GetConfusionTransposeOnlyTilingInfo": "shape u32 u32 ConfusionTransposeTiling",
}.items():
    define(_name, _signature)(partial(_fail_unsupported, _name))
