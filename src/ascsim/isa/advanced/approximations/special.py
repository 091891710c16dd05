"""The error and gamma functions, of floats."""

import functools
import math
import operator

from ascsim import ir
from ascsim.formats import arithmetic
from ascsim.formats.element_types import float_
from ascsim.formats.math import special_functions
from ascsim.formats.rounding import Rounding
from ascsim.isa.advanced.approximations.rounded_vectors import (
    RoundedVector,
    clip_magnitude,
    copy_sign,
    evaluate_polynomial,
    exp,
    fma,
    is_odd,
    ln,
    round_number,
    select,
)

_ERF_NUMERATOR = (0.053443748819, 7.5517016694, 101.62808918, 1393.8061484, 5063.7915060, 29639.384698)
_ERF_DENOMINATOR = (1, 31.212858877, 398.56963806, 3023.1248150, 13243.365831, 26267.224157)
_ERF_BREAKPOINT = 1.00296
# erf(x) / x - 1 in x**2 below the breakpoint, and -log2(erfc(x)) / x - 1 in |x| from it on.
_ERF_INNER = (8.4834945e-05, -0.00082130916, 0.005213489, -0.026868774, 0.11284005, -0.37612665, 0.12837915)
_ERF_OUTER = (0.000112198715, -0.0013275252, 0.008396535, -0.040246584, 0.15950431, 0.9129177, 0.62906003)
_ERFC_NUMERATOR = (
    *(1.735313680e-8, -9.856738394e-7, 2.517003236e-5, -3.848015171e-4),
    *(0.5681528564, 5.245623129, 21.07740710, 42.12761755, 43.80524149),
)
_ERFC_DENOMINATOR = (1, 9.349684299, 37.56930664, 80.58268949, 91.55653738, 43.80524152)
_DIGAMMA_SHIFT = 10
# B(2n) / 2n for the Bernoulli numbers, from n = 7 down to 1.
_DIGAMMA_SERIES = (1 / 12, -691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12)
_TANGENT_COEFFICIENTS = (0.0093383789065, 0.00326538085938, 0.0242919921875, 0.053466796875, 0.13337790966, 0.3333323)


def erf_pade(x: RoundedVector) -> RoundedVector:
    x = clip_magnitude(x, 3.92)
    return evaluate_polynomial(x * x, _ERF_NUMERATOR) * x / evaluate_polynomial(x * x, _ERF_DENOMINATOR)


def erf_piecewise(x: RoundedVector) -> RoundedVector:
    inner = fma(evaluate_polynomial(x * x, _ERF_INNER, is_fused=True), x, x)
    exponent = fma(evaluate_polynomial(abs(x), _ERF_OUTER, is_fused=True), -abs(x), -abs(x))
    return select(abs(x) < _ERF_BREAKPOINT, inner, copy_sign(1 - exp(exponent * math.log(2)), x))


def erfc(x: RoundedVector) -> RoundedVector:
    x = clip_magnitude(x, 10)
    absolute = abs(x) + 2.0**-62
    sign = x / absolute
    numerator = exp(-(absolute * absolute)) * sign * evaluate_polynomial(absolute, _ERFC_NUMERATOR)
    return numerator / evaluate_polynomial(absolute, _ERFC_DENOMINATOR) + (1 - sign)


def lgamma(x: RoundedVector) -> RoundedVector:
    """Return the accurate value, except that a subnormal `x` is the pole at zero."""
    return RoundedVector(
        special_functions.lgamma(arithmetic.flush_subnormals(x.value, float_).cast(ir.f64)).cast(ir.f32)
    )


def _compute_positive_digamma(x: RoundedVector) -> RoundedVector:
    """Return the asymptotic series at x + 10, minus the terms of the recurrence."""
    shifted = x + _DIGAMMA_SHIFT
    inverse = 1 / shifted
    square = inverse * inverse
    asymptotic = ln(shifted) - 0.5 * inverse - evaluate_polynomial(square, _DIGAMMA_SERIES) * square
    return asymptotic - functools.reduce(operator.add, (1 / (x + n) for n in range(1, _DIGAMMA_SHIFT)), 1 / x)


def digamma(x: RoundedVector) -> RoundedVector:
    """A negative `x` uses the reflection formula, digamma(1 - x) - pi * cot(pi * x)."""
    quadrant = round_number(2 * x, Rounding.NEAREST_AWAY)
    angle = (2 * x - quadrant) * (math.pi / 2)
    tangent = evaluate_polynomial(angle * angle, _TANGENT_COEFFICIENTS) * (angle * angle) * angle + angle
    reflection = select(is_odd(quadrant), tangent, -1 / tangent) * math.pi
    positive = _compute_positive_digamma(select(x < 0, 1 - x, x))
    return select(x < 0, select(round_number(x).equals(x), math.nan, positive + reflection), positive)
