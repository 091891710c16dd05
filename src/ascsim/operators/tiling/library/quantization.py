"""The sizes of the quantization functions."""

import math

from ascsim.isa.advanced.common.size_arithmetic import align_up
from ascsim.operators.tiling.library.elementwise import BLOCK_SIZE, FLOAT_SIZE, REGISTER_SIZE, get_no_scratch
from ascsim.operators.tiling.library.registry import Shape, Sizes, define, define_bounds

_DEQUANTIZE_EXTRA_LENGTH = 72  # floats: one register and one block
_ANTIQUANT = "shape shape bool dtype dtype"

define("GetAntiQuantizeMaxMinTmpSize", f"{_ANTIQUANT} out out")(get_no_scratch)
define("GetAntiQuantizeTmpBufferFactorSize", "shape shape dtype dtype out out")(get_no_scratch)
define("GetAscendQuantTmpBufferFactorSize GetQuantizeTmpBufferFactorSize", "out out")(lambda: (2, 0))


@define("GetAscendQuantMaxMinTmpSize GetQuantizeMaxMinTmpSize", "shape u32 out out")
def get_quantize_sizes(shape: Shape, _element_size: int) -> Sizes:
    return align_up(2 * max(math.prod(shape), REGISTER_SIZE), BLOCK_SIZE), 2 * REGISTER_SIZE


@define("GetAscendDequantMaxMinTmpSize GetDequantizeMaxMinTmpSize", "shape u32 out out")
def get_dequantize_sizes(shape: Shape, _element_size: int) -> Sizes:
    scale_length = shape[-1] + _DEQUANTIZE_EXTRA_LENGTH
    return FLOAT_SIZE * (math.prod(shape) + scale_length), FLOAT_SIZE * (shape[-1] + scale_length)


@define("GetAscendDequantTmpBufferFactorSize GetDequantizeTmpBufferFactorSize", "shape out out")
def get_dequantize_factors(shape: Shape) -> Sizes:
    return (1, _DEQUANTIZE_EXTRA_LENGTH + shape[1]) if len(shape) == 2 else (2, _DEQUANTIZE_EXTRA_LENGTH)


@define("GetAscendAntiQuantTmpBufferFactorSize", f"{_ANTIQUANT} out out")
def get_antiquant_factors(shape: Shape, scale_shape: Shape, transposes: int, src_dtype: str, dst_dtype: str) -> Sizes:
    scale_count = math.prod(scale_shape)
    if src_dtype in ("DT_FLOAT4_E2M1", "DT_FLOAT4_E1M2"):
        return 0, 2 * align_up(scale_count, BLOCK_SIZE) * transposes
    if dst_dtype == "DT_FLOAT16":
        return 0, 0
    if scale_count == 1:
        return 1, 0
    return 0, FLOAT_SIZE * (80 * scale_count if transposes else 2 * scale_count + 64 * shape[0])


@define_bounds("GetAscendAntiQuant", _ANTIQUANT)
@define("GetAscendAntiQuantMaxMinTmpSize", f"{_ANTIQUANT} out out")
def get_antiquant_sizes(shape: Shape, scale_shape: Shape, transposes: int, src_dtype: str, dst_dtype: str) -> Sizes:
    copy_count, extra_size = get_antiquant_factors(shape, scale_shape, transposes, src_dtype, dst_dtype)
    return copy_count * FLOAT_SIZE * math.prod(shape) + extra_size, copy_count * 4 * REGISTER_SIZE + extra_size
