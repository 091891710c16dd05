"""Sine, cosine, tangent and their inverses."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from ascsim import ir
from ascsim.formats.binary_float import FLOAT
from ascsim.formats.conversion import convert, widen
from ascsim.formats.element_types import float_, half, int32_t
from ascsim.formats.rounding import Rounding
from ascsim.isa.advanced.approximations.rounded_vectors import (
    RoundedVector,
    clip_magnitude,
    copy_sign,
    evaluate_polynomial,
    fma,
    is_odd,
    minimum,
    round_number,
    select,
    sqrt,
)

# Cody-Waite terms of pi. Multiples of the two leading terms are exact for moderate arguments.
_PI_HEAD = (3.140625, 0.0009670257568359375)
_PI_TAIL = (6.2771141529083252e-7, 1.2164491636212915e-10)
_PI_LAST_FOR_COS, _PI_LAST_FOR_TAN = -1.0290623200529979e-13, -1.0291767438275201e-13
_HALF_PI_ERROR = -4.371139000189375e-8  # pi / 2 minus its float
_SINE_COEFFICIENTS = (2.604926501e-6, -0.0001980894471, 0.008333049340, -0.1666665792, 1)
_TANGENT_NUMERATOR = (0.06985208315519988, -6.87115736516342, 61.203625728110894)
_TANGENT_POLE_SQUARED = 24.804892886112677


def _subtract_multiples(x: RoundedVector, multiple: RoundedVector, terms: Sequence[float]) -> RoundedVector:
    return functools.reduce(lambda remainder, term: remainder - multiple * term, terms, x)


def _evaluate_sine(remainder: RoundedVector, multiple: RoundedVector) -> RoundedVector:
    """Return sin(remainder + multiple * pi) for |remainder| <= pi / 2."""
    sine = evaluate_polynomial(remainder * remainder, _SINE_COEFFICIENTS) * remainder
    return select(is_odd(multiple), -sine, sine)


def sin(x: RoundedVector) -> RoundedVector:
    multiple = round_number(x * (1 / math.pi))
    return _evaluate_sine(_subtract_multiples(x, multiple, _PI_HEAD + _PI_TAIL), multiple)


def cos(x: RoundedVector) -> RoundedVector:
    multiple = round_number(x * (1 / math.pi) + 0.5)
    shifted = _subtract_multiples(x, multiple, _PI_HEAD) + math.pi / 2
    remainder = _subtract_multiples(shifted, multiple, (*_PI_TAIL, _PI_LAST_FOR_COS)) + _HALF_PI_ERROR
    return clip_magnitude(_evaluate_sine(remainder, multiple), 1)


def tan(x: RoundedVector) -> RoundedVector:
    """Evaluate a rational function whose denominator has the distances to the two nearest poles as factors."""
    multiple, tail = round_number(x * (1 / math.pi)), (*_PI_TAIL, _PI_LAST_FOR_TAN)
    coarse = _subtract_multiples(x, multiple, _PI_HEAD)

    def compute_pole_distance(sign: int) -> RoundedVector:
        distance = _subtract_multiples(coarse + sign * math.pi / 2, multiple, tail[:1]) + sign * _HALF_PI_ERROR
        return _subtract_multiples(distance, multiple, tail[1:])

    remainder = _subtract_multiples(coarse, multiple, tail)
    square = remainder * remainder
    denominator = (square - _TANGENT_POLE_SQUARED) * compute_pole_distance(1) * compute_pole_distance(-1)
    return evaluate_polynomial(square, _TANGENT_NUMERATOR) * remainder / denominator


_HALF_PI_TERMS = (1.57079601, 3.13916473e-7, 5.39030253e-15)
_ROUNDING_BIAS = 1.5 * 2**23  # a sum with it has the nearest integer in its low bits
# The binary expansion of 1 / (2 * pi) in 32-bit words, from the integer part on.
_INVERSE_TWO_PI = (0, 0x28BE60DB, 0x9391054A, 0x7F09D5F4, 0x7D4D3770, 0x36D8A566, 0x4F10E410, 0)
_QUADRANT_SINE = (2.86567956e-6, -1.98559923e-4, 8.33338592e-3, -0.166666672)
_QUADRANT_COSINE = (2.44677067e-5, -1.38877297e-3, 4.16666567e-2, -0.5, 1)


def _reduce_cody_waite(x: RoundedVector) -> tuple[RoundedVector, ir.Value]:
    """Return x modulo pi / 2, and an integer whose two low bits are the quadrant."""
    biased = fma(x, 2 / math.pi, _ROUNDING_BIAS)
    multiple = biased - _ROUNDING_BIAS
    remainder = functools.reduce(lambda total, term: fma(multiple, -term, total), _HALF_PI_TERMS, x)
    return remainder, biased.value.as_unsigned()


def _compute_phase(x: RoundedVector) -> ir.Value:
    """Return the fractional part of |x| / (2 * pi) in units of 2**-64, for |x| >= 0.5."""
    bits = FLOAT.get_magnitude(x.value)
    significand = ((bits << 8) | (1 << 31)).cast(ir.u64)
    exponent = (bits >> FLOAT.mantissa_bits).cast(ir.u64) - (FLOAT.bias - 1)

    def extract_word(offset: int) -> ir.Value:
        pair = ir.const(exponent.type, 0)
        for index in range(5):
            high, low = _INVERSE_TWO_PI[index + offset : index + offset + 2]
            pair = ir.select((exponent >> 5) == index, (high << 32) | low, pair)
        return (pair << (exponent & 31)) >> 32

    high, middle, low = (significand * extract_word(offset) for offset in range(3))
    return (high << 32) + middle + (low >> 32)


def _reduce_payne_hanek(x: RoundedVector) -> tuple[RoundedVector, ir.Value]:
    """Return the same as `_reduce_cody_waite`, for every finite float."""
    phase = _compute_phase(x)
    quadrant = ((phase + (1 << 61)) >> 62).cast(ir.u32)
    offset = (phase << 2).bitcast(ir.i64[phase.type.lanes]) >> 2

    def round_to_float(integer: ir.Value) -> RoundedVector:
        return RoundedVector(convert(integer.cast(ir.i32), int32_t, float_, Rounding.NEAREST_AWAY))

    high = round_to_float(offset >> 32)
    low = round_to_float((offset >> 32) - high.value.cast(ir.i32).cast(ir.i64)) * 2.0**32
    low += round_to_float((offset >> 1) & 0x7FFFFFFF) * 2
    radians_per_unit = 2 * math.pi / 2**64
    remainder = fma(high * 2.0**32, radians_per_unit, low * radians_per_unit)
    is_reduced, is_negative = abs(x) > math.pi / 4, x < 0
    remainder, quadrant = select(is_negative, -remainder, remainder), ir.select(is_negative, -quadrant, quadrant)
    return select(is_reduced, remainder, x), ir.select(is_reduced, quadrant, 0)


def compute_sin_cos(x: RoundedVector, *, is_half_range: bool) -> tuple[RoundedVector, RoundedVector]:
    """Return the sine and cosine by reduction to a quadrant. `is_half_range` says that `x` was widened from half."""
    finite_or_nan = fma(x, 0, x)
    remainder, quadrant = (_reduce_cody_waite if is_half_range else _reduce_payne_hanek)(finite_or_nan)
    square = remainder * remainder
    sine = fma(evaluate_polynomial(square, _QUADRANT_SINE, is_fused=True), fma(remainder, square, 0), remainder)
    cosine = evaluate_polynomial(square, _QUADRANT_COSINE, is_fused=True)
    sine, cosine = (select((quadrant & 2) != 0, 0 - value, value) for value in (sine, cosine))
    is_swapped = (quadrant & 1) != 0
    return select(is_swapped, cosine, sine), select(is_swapped, 0 - sine, cosine)


_ARCSINE_SERIES = [math.comb(2 * n, n) / (4**n * (2 * n + 1)) for n in reversed(range(8))]
_ARCSINE_SERIES_IN_HALF = [float(np.float16(coefficient)) for coefficient in _ARCSINE_SERIES]
_ARCSINE_BREAKPOINT = math.sqrt(0.5)


def _approximate_sign(x: RoundedVector) -> RoundedVector:
    """Return s / (|s| + 1 / scale) for s = x * scale. It tends to 0 with `x`, and is NaN for a half zero."""
    scale = 2.0 ** (15 if x.element is half else 62)
    scaled = x * scale
    return scaled / (abs(scaled) + 1 / scale)


def _compute_float_asin(x: RoundedVector) -> RoundedVector:
    square = x * x
    absolute, cosine = sqrt(square), sqrt(1 - square)
    direct = evaluate_polynomial(square, _ARCSINE_SERIES) * absolute
    complement = math.pi / 2 - evaluate_polynomial(cosine * cosine, _ARCSINE_SERIES) * cosine
    return select(absolute < _ARCSINE_BREAKPOINT, direct, complement) * _approximate_sign(x)


def _compute_half_asin(x: RoundedVector) -> RoundedVector:
    def to_float(number: RoundedVector) -> RoundedVector:
        return RoundedVector(widen(number.value, half))

    direct = evaluate_polynomial(x * x, _ARCSINE_SERIES) * abs(x)
    square = 1 - to_float(x) * to_float(x)
    complement = math.pi / 2 - evaluate_polynomial(square, _ARCSINE_SERIES_IN_HALF) * sqrt(square)
    is_direct = abs(to_float(x)) < to_float(x.coerce(_ARCSINE_BREAKPOINT))
    return select(is_direct, to_float(direct), complement) * to_float(_approximate_sign(x))


def asin(x: RoundedVector) -> RoundedVector:
    """Return a float for a half or float `x`: 8 Taylor terms of asin(x), or of acos(x) from sqrt(0.5) on."""
    return _compute_half_asin(x) if x.element is half else _compute_float_asin(x)


def acos(x: RoundedVector) -> RoundedVector:
    return -(asin(x) - math.pi / 2)


_ARCTANGENT_SERIES = [(-1) ** n / (2 * n + 1) for n in range(7)]
_ARCTANGENT_MINIMAX = (
    *(0.00245002890, -0.0143969795, 0.0398497507, -0.0725297481),
    *(0.105184801, -0.141718030, 0.199887753, -0.333329409),
)
_HALF_PI_FACTORS = (1.68325555, 0.933189452)


def _evaluate_arctangent_series(x: RoundedVector, *, is_extended: bool = False) -> RoundedVector:
    """Return the Taylor series up to x**7, plus x**9 times a correction that differs from the series' own terms."""
    square, terms = x * x, _ARCTANGENT_SERIES
    correction = evaluate_polynomial(square, (terms[6], terms[6], terms[5])) if is_extended else square * terms[4]
    return evaluate_polynomial(square, (correction + terms[4], *terms[3::-1])) * x


def _subtract_angle(tangent: RoundedVector, angle: float) -> RoundedVector:
    """Return |tan(atan(tangent) - angle)|."""
    slope = math.tan(angle)
    return abs((tangent - slope) / (tangent * slope + 1))


def atan_by_series(x: RoundedVector) -> RoundedVector:
    """Return the minimum of the series around 0, pi / 8, pi / 4 and 3 * pi / 8, for `x` clamped to 10000."""
    x, step = clip_magnitude(x, 10000), math.pi / 8
    from_diagonal = _subtract_angle(abs(x), 2 * step)
    estimates = (
        _evaluate_arctangent_series(abs(x)),
        _evaluate_arctangent_series(_subtract_angle(abs(x), step)) + step,
        _evaluate_arctangent_series(from_diagonal) + 2 * step,
        _evaluate_arctangent_series(_subtract_angle(from_diagonal, step), is_extended=True) + step + 2 * step,
    )
    return functools.reduce(minimum, estimates) * _approximate_sign(x)


def atan_by_polynomial(x: RoundedVector) -> RoundedVector:
    is_inverted = abs(x) >= 1
    slope = select(is_inverted, 1 / abs(x), abs(x))
    square = slope * slope
    angle = fma(evaluate_polynomial(square, _ARCTANGENT_MINIMAX, is_fused=True) * square, slope, slope)
    complement = fma(x.coerce(_HALF_PI_FACTORS[0]), _HALF_PI_FACTORS[1], -angle)
    return copy_sign(select(is_inverted, complement, angle), x)
