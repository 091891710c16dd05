"""The hyperbolic functions and their inverses, of floats."""

import math

from ascsim.isa.advanced.approximations.rounded_vectors import (
    RoundedVector,
    clip_magnitude,
    evaluate_polynomial,
    exp,
    fma,
    ln,
    minimum,
    select,
    sqrt,
)

_TANH_COEFFICIENTS = (0.0157296831, -0.0523029624, 0.133152977, -0.333327681)


def _compute_half_exponentials(x: RoundedVector) -> tuple[RoundedVector, RoundedVector]:
    """Return e**x / 2 and e**-x / 2."""
    half_exponential = exp(x - math.log(2))
    return half_exponential, 0.25 / half_exponential


def sinh(x: RoundedVector) -> RoundedVector:
    increasing, decreasing = _compute_half_exponentials(x)
    return increasing - decreasing


def cosh(x: RoundedVector) -> RoundedVector:
    increasing, decreasing = _compute_half_exponentials(x)
    return increasing + decreasing


def _compute_tanh_quotient(x: RoundedVector) -> RoundedVector:
    exponential = exp(2 * x)
    return (exponential - 1) / (exponential + 1)


def tanh(x: RoundedVector) -> RoundedVector:
    return _compute_tanh_quotient(clip_magnitude(x, 8.8))


def tanh_piecewise(x: RoundedVector) -> RoundedVector:
    """Use a polynomial for |x| < 0.55, where the quotient loses digits by cancellation."""
    square = x * x
    leading = evaluate_polynomial(square, _TANH_COEFFICIENTS[:2])
    series = evaluate_polynomial(square, (leading, *_TANH_COEFFICIENTS[2:]), is_fused=True)
    return select(abs(x) < 0.55, fma(series * square, x, x), _compute_tanh_quotient(minimum(x, 20)))


def asinh(x: RoundedVector) -> RoundedVector:
    absolute = ln(abs(x) + sqrt(x * x + 1))
    return select(x < 0, -absolute, absolute)


def acosh(x: RoundedVector) -> RoundedVector:
    return ln(x + sqrt(x * x - 1))


def atanh(x: RoundedVector) -> RoundedVector:
    return 0.5 * ln((1 + x) / (1 - x))
