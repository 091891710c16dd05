"""Exponential and natural logarithm of half and float, within 1 ulp. `saturate` and `flush` are as in `arithmetic`."""

import math

from ascsim import ir
from ascsim.formats import element_types
from ascsim.formats.arithmetic import compute_in_float, flush_subnormals, narrow
from ascsim.formats.binary_float import DOUBLE, FLOAT
from ascsim.formats.conversion import widen
from ascsim.formats.element_types import Element
from ascsim.formats.fma import multiply_add
from ascsim.formats.static_conditions import Flag
from ascsim.ir import Value

LN_2, LOG2_E = 0.6931471805599453, 1.4426950408889634
_LN_2_HEAD = 0.693145751953125  # short enough for its multiples to be exact
_ROUNDING_BIAS = 1.5 * 2**23  # adding it leaves the nearest integer in a float's low bits
# A minimax fit of e**r on |r| <= ln(2) / 2, highest power first.
_EXP_SERIES = (0.0013814593, 0.00836871, 0.04166839, 0.16666521, 0.49999994, 1.0, 1.0)
# Argument limits: the last finite result, the first normal result, and underflow to zero.
_LAST_FINITE, _FIRST_NORMAL, _UNDERFLOW_LIMIT = 88.72283, -87.33654, -104.0


def exp(a: Value, element: Element, saturate: Flag = False, *, flush: bool = False) -> Value:
    x = widen(a, element)
    has_subnormals = element is not element_types.half and not flush
    shifted = multiply_add(x, LOG2_E, _ROUNDING_BIAS)
    exponent = shifted - _ROUNDING_BIAS
    remainder = multiply_add(exponent, _LN_2_HEAD - LN_2, multiply_add(exponent, -_LN_2_HEAD, x))
    series = ir.const(x.type, _EXP_SERIES[0])
    for coefficient in _EXP_SERIES[1:]:
        series = multiply_add(series, remainder, coefficient)
    bits = series.as_unsigned() + (shifted.as_unsigned() << FLOAT.mantissa_bits)
    result = bits.bitcast(x.type)
    if has_subnormals:
        result = ir.select(x < _FIRST_NORMAL, (bits + (64 << FLOAT.mantissa_bits)).bitcast(x.type) * 2.0**-64, result)
    result = ir.select(
        x < (_UNDERFLOW_LIMIT if has_subnormals else _FIRST_NORMAL), 0, ir.select(x > _LAST_FINITE, math.inf, result)
    )
    result = FLOAT.with_nan(result, x != x)
    if element is element_types.float_:
        return result
    result = narrow(result, element, saturate)
    return flush_subnormals(result, element) if flush else result


def ln(a: Value, element: Element, saturate: Flag = False, *, flush: bool = False) -> Value:
    """Return ln(a), computed in the next wider format, where subnormals are normal and rounding is negligible."""
    lane, term_count = (ir.f32, 4) if element is element_types.half else (ir.f64, 6)

    def compute_logarithm(x: Value) -> Value:
        result = compute_normal_log(x.cast(lane), term_count).cast(ir.f32)
        return ir.select(x == 0, -math.inf, ir.select(x < 0, math.nan, ir.select(x < math.inf, result, x)))

    return compute_in_float(compute_logarithm, element, a, saturate=saturate, flush=flush)


def compute_normal_log(number: Value, term_count: int) -> Value:
    """Return the natural logarithm of positive, normal floats or doubles, with `term_count` series terms."""
    wide, signed = FLOAT if number.type.bits == 32 else DOUBLE, ir.signed(number.type.bits)[number.type.lanes]
    bits = number.bitcast(signed)
    exponent = (bits - ir.const(number.type, math.sqrt(0.5)).bitcast(signed)) >> wide.mantissa_bits
    mantissa = (bits - (exponent << wide.mantissa_bits)).bitcast(number.type)
    # ln(m) = 2 * artanh(s)
    s = (mantissa - 1) / (mantissa + 1)
    square, series = s * s, ir.const(number.type, 2 / (2 * term_count - 1))
    for odd in range(2 * term_count - 3, 0, -2):
        series = series * square + 2 / odd
    return exponent.cast(ir.i32).cast(number.type[0]) * LN_2 + series * s
