"""Exponentials, powers, remainders and the hypotenuse, of floats."""

import math
from collections.abc import Callable

import numpy as np

from ascsim import ir
from ascsim.formats.binary_float import FLOAT
from ascsim.formats.rounding import Rounding
from ascsim.isa.advanced.approximations.rounded_vectors import (
    RoundedVector,
    copy_sign,
    evaluate_polynomial,
    exp,
    fma,
    is_infinite,
    is_odd,
    ln,
    minimum,
    round_number,
    select,
    sqrt,
)

_SMALLEST_NORMAL, _LARGEST_FINITE = 2.0**-126, float(np.finfo(np.float32).max)
_LAST_SIGNIFICANT_DEGREE = 10  # 1 / 11! is below half an ulp of the partial sum
_LN_2_ERROR = -1.90465421e-9  # ln(2) minus its float
_ATANH_COEFFICIENTS = (0.129394531, 0.141957462, 0.200015724, 0.333333254)
_EXP_OVERFLOW, _EXP_UNDERFLOW = 88.7228390, -104
_DIGIT_BITS = 24  # quotient bits per iteration of `fmod_by_iteration`
_LARGEST_SCALE_BITS = 120


def exp_by_series(x: RoundedVector, degree: int) -> RoundedVector:
    """Return e**floor(x) times the Taylor series of `degree` for the fractional part."""
    integer = round_number(x, Rounding.DOWN)
    term = fraction = x - integer
    total = 1 + fraction
    for n in range(2, min(degree, _LAST_SIGNIFICANT_DEGREE) + 1):
        term = term * fraction * (1 / n)
        total += term
    return exp(integer) * select(is_infinite(x), 1, total)


def compute_plain_power(base: RoundedVector, exponent: RoundedVector) -> RoundedVector:
    """Return base**exponent for a positive, finite base. The error grows with |exponent * ln(base)|."""
    return exp(exponent * ln(base))


def _split_exponent(x: RoundedVector) -> tuple[RoundedVector, RoundedVector]:
    """Return m in [sqrt(0.5), sqrt(2)) and the integer n for which a positive `x` is m * 2**n."""
    is_subnormal, signed = x < _SMALLEST_NORMAL, ir.i32[x.value.type.lanes]
    bits = select(is_subnormal, x * 2.0**FLOAT.mantissa_bits, x).value.bitcast(signed)
    exponent = (bits - x.coerce(math.sqrt(0.5)).value.bitcast(signed)) >> FLOAT.mantissa_bits
    significand = (bits - (exponent << FLOAT.mantissa_bits)).bitcast(x.value.type)
    return RoundedVector(significand), RoundedVector(
        ir.select(is_subnormal, exponent - FLOAT.mantissa_bits, exponent).cast(ir.f32)
    )


def _compute_extended_ln(x: RoundedVector) -> tuple[RoundedVector, RoundedVector]:
    """Return ln(x) as a sum of two floats: n * ln(2) + 2 * atanh(q), where q = (m - 1) / (m + 1)."""
    significand, exponent = _split_exponent(x)
    numerator, inverse = significand - 1, 1 / (significand + 1)
    quotient = numerator * inverse
    quotient_error = 2 * (inverse * fma(-numerator, quotient, numerator - 2 * quotient))
    square = quotient * quotient
    series = evaluate_polynomial(square, _ATANH_COEFFICIENTS, is_fused=True) * square
    head = exponent * math.log(2) + 2 * quotient
    head_error = 2 * quotient - fma(exponent, -math.log(2), head)
    input_error = fma(exponent, _LN_2_ERROR, fma(3 * quotient_error, series, quotient_error))
    tail = input_error + fma(2 * quotient, series, head_error)
    return head + tail, head - (head + tail) + tail


def compute_extended_power(base: RoundedVector, exponent: RoundedVector) -> RoundedVector:
    """Return base**exponent, with the logarithm and its product in double-float arithmetic."""
    high, low = _compute_extended_ln(base)
    product = high * exponent
    error, estimate = fma(low, exponent, fma(high, exponent, -product)), exp(product)
    result = select(product < _EXP_UNDERFLOW, 0, fma(error, estimate, estimate))
    return select(product >= _EXP_OVERFLOW, math.inf, result)


def compute_power(
    base: RoundedVector,
    exponent: RoundedVector,
    positive_power: Callable[[RoundedVector, RoundedVector], RoundedVector],
) -> RoundedVector:
    """Extend `positive_power` to every base, with the special cases of C's pow."""
    is_limit = base.equals(0) | is_infinite(base)
    limit = select(base.equals(0) == (exponent < 0), math.inf, base.coerce(0))
    result = select(is_limit, limit, positive_power(abs(base), exponent))
    result = select(is_odd(exponent), copy_sign(result, base), result)
    is_complex = (base < 0) & ~is_limit & ~round_number(exponent).equals(exponent)
    result = select(is_complex | ~base.equals(base) | ~exponent.equals(exponent), math.nan, result)
    return select(exponent.equals(0) | base.equals(1) | (base.equals(-1) & is_infinite(exponent)), 1, result)


def _handle_fmod_limits(dividend: RoundedVector, divisor: RoundedVector, remainder: RoundedVector) -> RoundedVector:
    is_unchanged = is_infinite(divisor) | (dividend.equals(0) & (abs(divisor) > 0))
    return select(is_infinite(dividend), math.nan, select(is_unchanged, dividend, remainder))


def fmod(dividend: RoundedVector, divisor: RoundedVector) -> RoundedVector:
    remainder = fma(round_number(dividend / divisor, Rounding.TOWARD_ZERO), -divisor, dividend)
    return _handle_fmod_limits(dividend, divisor, remainder)


def fmod_by_iteration(dividend: RoundedVector, divisor: RoundedVector, iteration_count: int) -> RoundedVector:
    """Compute fmod by long division with signed 24-bit digits, of which `iteration_count` are computed."""
    remainder, unit = abs(dividend), abs(divisor)
    for shift in range(_DIGIT_BITS * (iteration_count - 1), 0, -_DIGIT_BITS):
        first_shift = min(shift, _LARGEST_SCALE_BITS)
        step = unit * 2.0**first_shift * 2.0 ** (shift - first_shift)
        digit = round_number(remainder / step, Rounding.NEAREST_AWAY)
        remainder = fma(-digit, minimum(step, _LARGEST_FINITE), remainder)
    # The division would flush a subnormal divisor, so the last digit is computed at a larger scale.
    is_scaled = unit <= _SMALLEST_NORMAL
    remainder, unit = (select(is_scaled, value * 2.0**_DIGIT_BITS, value) for value in (remainder, unit))
    remainder = fma(-round_number(remainder / unit), unit, remainder)
    remainder = select(remainder < 0, remainder + unit, remainder) * copy_sign(unit.coerce(1), dividend)
    return _handle_fmod_limits(dividend, divisor, select(is_scaled, remainder * 2.0**-_DIGIT_BITS, remainder))


def hypot(a: RoundedVector, b: RoundedVector) -> RoundedVector:
    """Return sqrt(a**2 + b**2) for finite operands, scaled by a power of 16 against overflow and underflow."""
    is_ascending = abs(a) < abs(b)
    smaller, larger = select(is_ascending, abs(a), abs(b)), select(is_ascending, abs(b), abs(a))
    exponent = ((larger.value.as_unsigned() >> FLOAT.mantissa_bits) & 0xFC) | 1
    scale, inverse = (
        RoundedVector((biased << FLOAT.mantissa_bits).bitcast(a.value.type))
        for biased in (exponent, 2 * FLOAT.bias - exponent)
    )
    smaller, larger = smaller * inverse, larger * inverse
    return sqrt(fma(larger, larger, smaller * smaller)) * scale
