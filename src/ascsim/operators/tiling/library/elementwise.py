"""The scratch sizes of the element-wise functions."""

import math
from functools import partial

from ascsim.isa.advanced.common import scratch_sizes as device
from ascsim.isa.advanced.common.size_arithmetic import align_up
from ascsim.operators.tiling.library.registry import Shape, Sizes, define, define_bounds

REGISTER_SIZE, BLOCK_SIZE, FLOAT_SIZE = 256, 32, 4
_SIZES, _FACTORS = "shape u32 bool out out", "u32 out out"

# The temporaries of the source's size: for 2-byte elements, for floats, and for floats with isReuseSource.
_TEMPORARY_COUNTS = {
    (0, 0, 0): "Log Log10 Hypot",
    (1, 1, 1): "Xor",
    (2, 0, 0): "Floor",
    (2, 1, 1): "Acosh Ceil Trunc",
    (3, 3, 3): "Asinh Sign",
    (4, 0, 0): "Frac GeGLU",
    (4, 1, 1): "Atanh Sinh Tanh",
    (6, 2, 2): "Acos Asin Cosh",
    (8, 1, 1): "Fmod",
    (8, 3, 2): "Cos Sin",
    (8, 3, 3): "Erf",
    (10, 4, 4): "Tan",
    (12, 5, 5): "Atan",
    (16, 7, 7): "Erfc",
}
_WITHOUT_SCRATCH = """BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Fma IsInf IsNan LogicalAnd LogicalAnds LogicalNot
    LogicalOr LogicalOrs LogicalXor Rint Round Where"""


def get_no_scratch(*_: object) -> Sizes:
    return 0, 0


def get_temporary_sizes(counts: tuple[int, int, int], shape: Shape, element_size: int, reuses: int = 0) -> Sizes:
    """The maximum holds each temporary whole, and the minimum one register of each."""
    count = counts[1 + bool(reuses)] if element_size == FLOAT_SIZE else counts[0]
    return count * max(math.prod(shape) * element_size, REGISTER_SIZE), count * REGISTER_SIZE


def _get_factors(counts: tuple[int, ...], element_size: int) -> Sizes:
    return counts[element_size == FLOAT_SIZE], 0


def _get_acosh_sizes(shape: Shape, element_size: int, reuses: int) -> Sizes:
    maximum, minimum = get_temporary_sizes((2, 1, 1), shape, element_size)
    return max(maximum, REGISTER_SIZE * element_size), minimum


for _counts, _names in _TEMPORARY_COUNTS.items():
    for _name in _names.split():
        _compute = _get_acosh_sizes if _name == "Acosh" else partial(get_temporary_sizes, _counts)
        define(f"Get{_name}MaxMinTmpSize", _SIZES)(_compute)
        define(f"Get{_name}TmpBufferFactorSize", _FACTORS)(partial(_get_factors, _counts))
for _name in _WITHOUT_SCRATCH.split():
    define(f"Get{_name}MaxMinTmpSize", f"platform {_SIZES}")(get_no_scratch)
    define(f"Get{_name}TmpBufferFactorSize", f"platform {_FACTORS}")(get_no_scratch)
# The factors, for 2-byte elements and for floats, of the functions whose sizes have a formula of their own.
for _name, _pair in {
    "Axpy": (4, 1),
    "Clamp": (1, 1),
    "Digamma": (4, 0),
    "Exp": (8, 3),
    "Lgamma": (13, 8),
    "Log2": (2, 0),
    "Mean": (1, 1),
    "SwiGLU": (6, 0),
}.items():
    define(f"Get{_name}TmpBufferFactorSize", _FACTORS)(partial(_get_factors, _pair))

define("GetSiluTmpSize GetSwishTmpSize", _SIZES)(get_no_scratch)
define("GetArangeMaxMinTmpSize GetArithProgressionMaxMinTmpSize", "out out")(get_no_scratch)
define("GetAxpyMaxMinTmpSize", _SIZES)(partial(get_temporary_sizes, (4, 0, 0)))
define("GetSigmoidMaxMinTmpSize", _SIZES)(partial(get_temporary_sizes, (1, 1, 1)))
define("GetSwiGLUMaxMinTmpSize", "shape u32 out out bool")(partial(get_temporary_sizes, (6, 0, 0)))


def _get_float_temporary_sizes(count: int, shape: Shape) -> Sizes:
    return get_temporary_sizes((count, count, count), shape, FLOAT_SIZE)


@define("GetExpMaxMinTmpSize", _SIZES, "bool")
def get_exp_sizes(shape: Shape, element_size: int, reuses: int) -> Sizes:
    return _get_float_temporary_sizes(3 - reuses if element_size == FLOAT_SIZE else 4, shape)


@define("GetLog2MaxMinTmpSize", _SIZES)
def get_log2_sizes(shape: Shape, element_size: int, _reuses: int) -> Sizes:
    return _get_float_temporary_sizes(int(element_size == 2), shape)


@define_bounds("GetGelu", "shape u32")
@define("GetGeluMaxMinTmpSize", "shape u32 out out")
def get_gelu_sizes(shape: Shape, _element_size: int) -> Sizes:
    return _get_float_temporary_sizes(3, shape)


@define_bounds("GetDropOut", "shape u32 bool")
@define("GetDropOutMaxMinTmpSize", _SIZES)
def get_dropout_sizes(shape: Shape, _element_size: int, _reuses: int) -> Sizes:
    return _get_float_temporary_sizes(2, shape)


@define("GetReGluMaxMinTmpSize", _SIZES)
def get_reglu_sizes(shape: Shape, element_size: int, _reuses: int) -> Sizes:
    if element_size == FLOAT_SIZE:
        return REGISTER_SIZE, REGISTER_SIZE
    return get_temporary_sizes((6, 0, 0), shape, element_size)


@define("GetClampMaxMinTmpSize", _SIZES)
def get_clamp_sizes(shape: Shape, element_size: int, _reuses: int) -> Sizes:
    lane_count = 64 if element_size == FLOAT_SIZE else 128
    return max(math.prod(shape), lane_count), lane_count


@define("GetDigammaMaxMinTmpSize", _SIZES)
def get_digamma_sizes(shape: Shape, element_size: int, _reuses: int) -> Sizes:
    size = get_temporary_sizes((4, 0, 0), shape, element_size)[0]
    size = max(size, device.get_digamma_scratch_size(math.prod(shape), element_size))
    return size, size


@define("GetLgammaMaxMinTmpSize", _SIZES)
def get_lgamma_sizes(shape: Shape, _element_size: int, _reuses: int) -> Sizes:
    size = device.get_lgamma_scratch_size(math.prod(shape))
    return size, size


@define("GetSinMaxMinTmpSize", f"SinConfig {_SIZES}")
@define("GetCosMaxMinTmpSize", f"CosConfig {_SIZES}")
def get_trigonometric_sizes(reduces_radians: int, shape: Shape, _element_size: int, _reuses: int) -> Sizes:
    count = align_up(math.prod(shape), device.CHUNK_ALIGNMENT)
    size = device.get_radian_reduction_scratch_size(count, FLOAT_SIZE) if reduces_radians else 0
    return size, size


@define("GetSinTmpBufferFactorSize", f"SinConfig {_FACTORS}")
@define("GetCosTmpBufferFactorSize", f"CosConfig {_FACTORS}")
def get_trigonometric_factors(reduces_radians: int, element_size: int) -> Sizes:
    if not reduces_radians:
        return 0, 0
    return (2, BLOCK_SIZE) if element_size == FLOAT_SIZE else (4, 0)


define("GetSinCosMaxMinTmpSize", f"platform {_SIZES}")(partial(get_trigonometric_sizes, True))
define("GetSinCosTmpBufferFactorSize", f"platform {_FACTORS}")(partial(get_trigonometric_factors, True))


@define("GetPowerMaxMinTmpSize", "shape shape bool u32 bool out out")
def get_power_sizes(base_shape: Shape, exponent_shape: Shape, is_integer: int, *_: int) -> Sizes:
    count = math.prod(exponent_shape if base_shape == (1,) else base_shape)
    size = 0 if is_integer else device.get_power_scratch_size(count)
    return size, size


@define("GetPowerTmpBufferFactorSize", f"bool bool bool {_FACTORS}")
def get_power_factors(_is_base_tensor: int, _is_exponent_tensor: int, is_integer: int, element_size: int) -> Sizes:
    return _get_factors((0, 0) if is_integer else (6, 3), element_size)
