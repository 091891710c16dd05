"""Further functions of C's math library, on doubles that hold floats, as in `exponential`."""

import functools
import math
import operator

from ascsim import ir
from ascsim.formats.math import exponential, special_functions, trigonometry
from ascsim.formats.math.exponential import copysign, exp, fabs, is_integral
from ascsim.ir import Value

_LOG_TERM_COUNT = 10  # full precision
_ROOT_PI = math.sqrt(math.pi)
_NEWTON_STEP_COUNT = 6
_BESSEL_TERM_COUNT = 100  # enough for every argument whose result is a finite float


def log(x: Value) -> Value:
    return exponential.log(x, _LOG_TERM_COUNT)


def log1p(x: Value) -> Value:
    return ir.select(fabs(x) < 2.0**-28, x, log(1 + x))


def expm1(x: Value) -> Value:
    return ir.select(x < -40, -1, 2 * exponential.sinh(x * 0.5) * exp(x * 0.5))


def logb(x: Value) -> Value:
    exponent = (fabs(x).as_unsigned() >> 52).cast(ir.f64) - 1023
    return ir.select(x == 0, -math.inf, ir.select(fabs(x) < math.inf, exponent, fabs(x)))


def cbrt(x: Value) -> Value:
    return ir.select((x == 0) | (fabs(x) == math.inf), x, copysign(exp(log(fabs(x)) / 3), x))


def cos_pi(x: Value) -> Value:
    """Return cos(pi * x)."""
    return trigonometry.sin_pi(0.5 - fabs(trigonometry.remainder(x, ir.const(x.type, 2)))) + 0.0


def tgamma(x: Value) -> Value:
    sign = ir.select(x < 0, trigonometry.sin_pi(x), x)
    is_undefined = (x < 0) & (is_integral(x) | (x == -math.inf))
    return ir.select(is_undefined, math.nan, copysign(exp(special_functions.lgamma(x)), sign))


def atan2(y: Value, x: Value) -> Value:
    ratio = ir.select(y == 0, 0, ir.select(fabs(x) == fabs(y), 1, fabs(y / x)))
    angle = trigonometry.atan(ratio)
    is_left = copysign(ir.const(x.type, 1), x) < 0
    return ir.select(x != x, x, copysign(ir.select(is_left, math.pi - angle, angle), y))


def remainder(a: Value, b: Value) -> Value:
    """Return a - n * b for the integer n nearest to a / b, with ties to even."""
    divisor, truncated = fabs(b), fabs(trigonometry.remainder(a, b))
    # With an odd quotient, the remainder of 2 * b is at least b. That divisor is exact in a double.
    is_odd = fabs(trigonometry.remainder(a, 2 * b)) >= divisor
    rounds_up = (2 * truncated > divisor) | ((2 * truncated == divisor) & is_odd)
    return ir.select(rounds_up, truncated - divisor, truncated) * copysign(ir.const(a.type, 1), a)


def norm(*numbers: Value) -> Value:
    """Return the Euclidean norm. It is infinite if any of `numbers` is, even if another is NaN."""
    has_infinity = functools.reduce(operator.or_, (fabs(number) == math.inf for number in numbers))
    squares = functools.reduce(operator.add, (number * number for number in numbers))
    return ir.select(has_infinity, math.inf, exponential.sqrt(squares))


def erfcx(x: Value) -> Value:
    """Return exp(x**2) * erfc(x)."""
    asymptotic = exponential.evaluate_polynomial(0.5 / (x * x), (1, -1, 3, -15, 105, -945, 10395)) / (x * _ROOT_PI)
    return ir.select(x > 10, asymptotic, special_functions.erfc(x) * exp(x * x))


def _invert_error_function(value: Value, complement: Value) -> Value:
    """Return the x >= 0 with erf(x) = `value` and erfc(x) = `complement`, by Newton's method on the smaller of them."""
    x = ir.LocalVariable(ir.select(value < 0.5, value, exponential.sqrt(-log(complement))))
    for _ in ir.for_range(_NEWTON_STEP_COUNT):
        tail = special_functions.erfc(x.value)
        error = ir.select(value < 0.5, value - special_functions.erf(x.value), log(tail / complement) * tail)
        x.value += error * exp(x.value * x.value) * (_ROOT_PI / 2)
    return ir.select(complement > 0, x.value, ir.select(complement == 0, ir.const(value.type, math.inf), math.nan))


def erfinv(x: Value) -> Value:
    return copysign(_invert_error_function(fabs(x), 1 - fabs(x)), x)


def erfcinv(x: Value) -> Value:
    return copysign(_invert_error_function(fabs(1 - x), ir.select(x > 1, 2 - x, x)), 1 - x)


def bessel_i(order: int, x: Value) -> Value:
    """Return the modified Bessel function of the first kind of `order` 0 or 1, by its power series."""
    term = ir.LocalVariable(x * 0.5 if order else ir.const(x.type, 1))
    total = ir.LocalVariable(term.value)
    for index in ir.for_range(_BESSEL_TERM_COUNT, start=1):
        term.value *= x * x * (0.25 / (index * (index + order)).cast(ir.f64))
        total.value += term.value
    return total.value
