"""Trigonometric functions and remainders, on doubles that hold floats, as in `exponential`."""

import math

from ascsim import ir
from ascsim.formats.binary_float import DOUBLE
from ascsim.formats.math.exponential import ROUNDING_BIAS, copysign, evaluate_polynomial, fabs, sqrt
from ascsim.formats.rounding import Rounding, round_to_integral
from ascsim.formats.static_conditions import apply_if
from ascsim.ir import Value

_CHUNK_BITS = 28  # the product of a float and a chunk is exact in a double
_CHUNK_COUNT = 7
_INVERSE_PI = 0x517CC1B727220A94FE13ABE8FA9A6EE06DB14ACC9E21C820F  # times 2**(28 * 7)
_INVERSE_PI_CHUNKS = [
    ((_INVERSE_PI >> (_CHUNK_BITS * (_CHUNK_COUNT - n))) & ((1 << _CHUNK_BITS) - 1)) / 2 ** (_CHUNK_BITS * n)
    for n in range(1, _CHUNK_COUNT + 1)
]
_INVERSE_PI_TAIL = _INVERSE_PI % 2 ** (_CHUNK_BITS * (_CHUNK_COUNT - 1)) / 2 ** (_CHUNK_BITS * _CHUNK_COUNT)
_FAST_REDUCTION_LIMIT = 2.0**20  # up to this argument, two chunks suffice
_TAN_PI_OVER_8 = math.sqrt(2) - 1


def _round_to_nearest(x: Value) -> Value:
    return round_to_integral(x, Rounding.NEAREST_EVEN)


def _reduce_full_turns(half_turns: Value) -> Value:
    """Return `half_turns` modulo 2, exactly, in [-1, 1]."""
    return half_turns - 2 * _round_to_nearest(half_turns * 0.5)


def _reduce_half_turns(half_turns: Value, correction: Value | None = None) -> Value:
    """Return the half turns in [-0.5, 0.5] that have the same sine as `half_turns + correction`."""
    shifted = half_turns + ROUNDING_BIAS
    residual = half_turns - (shifted - ROUNDING_BIAS)
    residual = residual if correction is None else residual + correction
    return (residual.as_unsigned() ^ (shifted.as_unsigned() << 63)).bitcast(residual.type)


def _compute_reduced_sine(half_turns: Value) -> Value:
    angle = half_turns * math.pi
    return angle * evaluate_polynomial(angle * angle, [(-1) ** n / math.factorial(2 * n + 1) for n in range(7)])


def _compute_sine(x: Value, phase: float) -> Value:
    """Return sin(x + phase * pi). A `phase` of -0.0 preserves the sign of a zero."""
    is_large = fabs(x) > _FAST_REDUCTION_LIMIT

    def reduce_large_argument(fast_result: Value) -> Value:
        chunks = ir.define_constant_array(ir.f64, _INVERSE_PI_CHUNKS)
        integral, residual = ir.LocalVariable(ir.const(x.type, 0)), ir.LocalVariable(ir.const(x.type, phase))
        for n in ir.for_range(_CHUNK_COUNT):
            term = _reduce_full_turns(x * ir.load(ir.f64, chunks + 8 * n))
            carry = _round_to_nearest(residual.value + term)
            integral.value, residual.value = integral.value + carry, (term - carry) + residual.value
        return ir.select(is_large, _reduce_half_turns(integral.value, residual.value), fast_result)

    fast_result = _reduce_half_turns(x * _INVERSE_PI_CHUNKS[0] + phase, x * _INVERSE_PI_TAIL)
    return _compute_reduced_sine(apply_if(fast_result, is_large.any(), reduce_large_argument))


def sin(x: Value) -> Value:
    return _compute_sine(x, -0.0)


def cos(x: Value) -> Value:
    return _compute_sine(x, 0.5)


def tan(x: Value) -> Value:
    return sin(x) / cos(x)


def sin_pi(x: Value) -> Value:
    """Return sin(pi * x)."""
    return _compute_reduced_sine(_reduce_half_turns(_reduce_full_turns(x)))


def atan(x: Value) -> Value:
    absolute = fabs(x)
    is_steep, is_flat = absolute > 1 / _TAN_PI_OVER_8, absolute <= _TAN_PI_OVER_8
    slope = ir.select(is_flat, absolute, ir.select(is_steep, -1, absolute - 1))
    slope /= ir.select(is_flat, 1, ir.select(is_steep, absolute, absolute + 1))
    base_angle = ir.select(is_flat, 0, ir.select(is_steep, math.pi / 2, ir.const(x.type, math.pi / 4)))
    return copysign(
        base_angle + slope * evaluate_polynomial(slope * slope, [(-1) ** n / (2 * n + 1) for n in range(11)]), x
    )


def _compute_arcsine_branch(x: Value) -> tuple[Value, Value]:
    """Return whether |x| > 0.5, and acos(|x|) if so, otherwise asin(|x|)."""
    is_large = fabs(x) > 0.5
    square = ir.select(is_large, 0.5 - 0.5 * fabs(x), x * x)
    series = evaluate_polynomial(square, [math.comb(2 * n, n) / (4**n * (2 * n + 1)) for n in range(12)])
    return is_large, ir.select(is_large, 2 * sqrt(square), fabs(x)) * series


def asin(x: Value) -> Value:
    is_large, angle = _compute_arcsine_branch(x)
    return copysign(ir.select(is_large, math.pi / 2 - angle, angle), x)


def acos(x: Value) -> Value:
    is_large, angle = _compute_arcsine_branch(x)
    return ir.select(is_large, ir.select(x < 0, math.pi - angle, angle), math.pi / 2 - copysign(angle, x))


def remainder(a: Value, b: Value) -> Value:
    """Return the exact remainder of a / b, as C's fmod does."""
    divisor = fabs(b)
    residual = ir.LocalVariable(ir.select((fabs(a) < math.inf) & (divisor > 0), fabs(a), math.nan))
    with ir.while_loop(lambda: (residual.value >= divisor).any()):
        # Long division, by as many digits at a time as keep the product exact.
        bit_difference = (residual.value.as_unsigned() - divisor.as_unsigned()).bitcast(ir.i64[a.type.lanes])
        excess = ir.maximum(bit_difference - (26 << DOUBLE.mantissa_bits), 0) & (-1 << DOUBLE.mantissa_bits)
        step = (divisor.as_unsigned() + excess).bitcast(a.type)
        reduced = residual.value - round_to_integral(residual.value / step, Rounding.DOWN) * step
        residual.value = ir.select(residual.value >= divisor, reduced, residual.value)
    return copysign(residual.value, a)
