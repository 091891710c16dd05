"""The error and gamma functions, on doubles that hold floats, as in `exponential`."""

import math

from ascsim import ir
from ascsim.formats.math.exponential import clamp_above, copysign, evaluate_polynomial, exp, fabs, log
from ascsim.formats.math.trigonometry import sin_pi
from ascsim.formats.static_conditions import apply_if
from ascsim.ir import Value

# A Chebyshev fit of erfc(x) * exp(x**2) / t in t = 3 / (3 + x), for x up to where erfc underflows a float.
_ERFC_FIT = (
    *(0.1880678668191, 0.1879386735672, 0.1791048398921, 0.1461486833967, 0.176620281821, -0.06853229343132),
    *(0.4270285635265, -0.5762956233531, 0.680975776099, -0.4990418534814, 0.1856440576618, -0.02765897255485),
)
_ERF_SERIES = [2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(6)]
_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730, 14: 7 / 6}
_STIRLING_START = 8  # from this argument on, the series has double precision
_LOG_ROOT_TWO_PI = 0.9189385332046728
_LOG_TERM_COUNT = 10  # full precision, because most digits cancel near a zero of lgamma


def _compute_positive_erfc(absolute: Value) -> Value:
    t = 3 / (3 + clamp_above(absolute, 11))
    return exp(-absolute * absolute) * t * evaluate_polynomial(t, _ERFC_FIT)


def erf(x: Value) -> Value:
    absolute = fabs(x)
    return ir.select(
        absolute < 0.25, x * evaluate_polynomial(x * x, _ERF_SERIES), copysign(1 - _compute_positive_erfc(absolute), x)
    )


def erfc(x: Value) -> Value:
    tail = _compute_positive_erfc(fabs(x))
    return ir.select(x < 0, 2 - tail, tail)


def _shift_argument(x: Value) -> tuple[Value, Value]:
    """Return an argument z large enough for Stirling's series, and gamma(z) / gamma(x)."""
    ratio = x
    for n in range(1, _STIRLING_START):
        ratio = ratio * (x + n)
    is_small = x < _STIRLING_START
    return ir.select(is_small, x + _STIRLING_START, x), ir.select(is_small, ratio, 1)


def lgamma(x: Value) -> Value:
    """Return ln |gamma(x)|, which is infinite at the poles."""
    absolute, is_negative = fabs(x), x < 0
    z, ratio = _shift_argument(absolute)
    series = evaluate_polynomial(1 / (z * z), [bernoulli / (n * (n - 1)) for n, bernoulli in _BERNOULLI.items()]) / z
    stirling = (z - 0.5) * log(z, _LOG_TERM_COUNT) - z + _LOG_ROOT_TWO_PI + series

    def apply_reflection(ratio: Value) -> Value:
        return ir.select(is_negative, ratio * math.pi / fabs(x * sin_pi(x)), ratio)

    result = stirling - log(apply_if(ratio, is_negative.any(), apply_reflection), _LOG_TERM_COUNT)
    result = ir.select((x == 1) | (x == 2), 0, ir.select(is_negative, -result, result))
    return ir.select(absolute == math.inf, math.inf, result)
