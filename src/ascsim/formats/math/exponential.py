"""Functions based on exponentials and logarithms, on doubles that hold float values.

They are accurate to about 30 bits, so the final rounding to float dominates the error. They use only + - * / and square
roots, which give the same result on every host.
"""

import math
from collections.abc import Sequence

from ascsim import ir
from ascsim.formats.binary_float import DOUBLE
from ascsim.formats.math.exp_log_1ulp import LN_2, LOG2_E, compute_normal_log
from ascsim.formats.rounding import Rounding, round_to_integral
from ascsim.ir import Value

ROUNDING_BIAS = 1.5 * 2**52  # adding it leaves the nearest integer in a double's low bits
_MAX_EXP_ARGUMENT = 700.0  # e to this power overflows a float but not a double
_LINEAR_LIMIT = 2.0**-16  # below it, x**3 is negligible compared with x


def fabs(x: Value) -> Value:
    return ir.intrinsic("fabs", x)


def copysign(absolute: Value, sign: Value) -> Value:
    return ir.intrinsic("copysign", absolute, sign)


def sqrt(x: Value) -> Value:
    return ir.intrinsic("sqrt", x)


def clamp_above(x: Value, limit: float) -> Value:
    """Return min(x, limit). NaN propagates."""
    return ir.select(x > limit, limit, x)


def is_integral(x: Value) -> Value:
    return round_to_integral(x, Rounding.NEAREST_EVEN) == x


def evaluate_polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Evaluate by Estrin's scheme, which keeps dependency chains short. The constant term is first."""
    terms = [ir.const(x.type, coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = [low + high * x for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], x * x
    return terms[0]


def _split_exp(x: Value) -> tuple[Value, Value]:
    """Return a power of two `scale` and a small `fraction` such that e**x = scale * (1 + fraction)."""
    x = clamp_above(ir.select(x < -_MAX_EXP_ARGUMENT, -_MAX_EXP_ARGUMENT, x), _MAX_EXP_ARGUMENT)
    shifted = x * LOG2_E + ROUNDING_BIAS
    reduced = x - (shifted - ROUNDING_BIAS) * LN_2
    scale = ((shifted.as_unsigned() + DOUBLE.bias) << DOUBLE.mantissa_bits).bitcast(x.type)
    return scale, reduced * evaluate_polynomial(reduced, [1 / math.factorial(n) for n in range(1, 9)])


def exp(x: Value) -> Value:
    """Return e**x, clamped so that it is never zero or infinite."""
    scale, fraction = _split_exp(x)
    return scale * (1 + fraction)


def _expm1(x: Value) -> Value:
    scale, fraction = _split_exp(x)
    return scale * fraction + (scale - 1)


def log(x: Value, term_count: int = 6) -> Value:
    """Return ln(x). Each of `term_count` series terms adds five bits of accuracy."""
    return ir.select(
        x > 0, ir.select(x < math.inf, compute_normal_log(x, term_count), x), ir.select(x == 0, -math.inf, x * math.nan)
    )


def sinh(x: Value) -> Value:
    expm1 = _expm1(fabs(x))
    return copysign((expm1 + expm1 / (expm1 + 1)) * 0.5, x)


def cosh(x: Value) -> Value:
    exponential = exp(x)
    return (exponential + 1 / exponential) * 0.5


def tanh(x: Value) -> Value:
    expm1 = _expm1(2 * fabs(x))
    return copysign(expm1 / (expm1 + 2), x)


def asinh(x: Value) -> Value:
    absolute = fabs(x)
    return ir.select(absolute < _LINEAR_LIMIT, x, copysign(log(absolute + sqrt(x * x + 1)), x))


def acosh(x: Value) -> Value:
    return ir.select(x < 1, math.nan, log(x + sqrt(x * x - 1)))


def atanh(x: Value) -> Value:
    return ir.select(fabs(x) < _LINEAR_LIMIT, x, log((1 + x) / (1 - x)) * 0.5)


def power(base: Value, exponent: Value) -> Value:
    """Return base**exponent, with the special cases of C's pow."""
    absolute, is_integer = fabs(base), is_integral(exponent)
    result = ir.select(absolute == 1, 1, exp(exponent * log(absolute, term_count=7)))
    result = ir.select(is_integer & ~is_integral(exponent * 0.5), copysign(result, base), result)
    result = ir.select((base < 0) & (absolute < math.inf) & ~is_integer, math.nan, result)
    return ir.select(exponent == 0, 1, result)


def hypot(a: Value, b: Value) -> Value:
    return ir.select((fabs(a) == math.inf) | (fabs(b) == math.inf), math.inf, sqrt(a * a + b * b))
