"""Vectors whose operators round as the vector unit does, so that a formula also defines the bits of its result."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ascsim import ir
from ascsim.formats import arithmetic
from ascsim.formats.element_types import Element, float_
from ascsim.formats.fma import multiply_add
from ascsim.formats.math.exponential import copysign, fabs
from ascsim.formats.rounding import Rounding, round_to_integral
from ascsim.isa.common import lane_operations

type Operand = "RoundedVector | float"
_LaneFunction = Callable[..., ir.Value]


@dataclass(frozen=True, eq=False)
class RoundedVector:
    """A vector of half or float. Each operation rounds to `element`, and a constant is rounded to float first.

    Division, `exp`, `ln` and `sqrt` flush subnormals to zero. The payload of a float NaN is unspecified.
    """

    value: ir.Value
    element: Element = float_

    def coerce(self, operand: Operand) -> RoundedVector:
        """Return `operand` with the element type and the lane count of this vector."""
        if isinstance(operand, RoundedVector):
            return operand
        constant = arithmetic.make_constant(float(np.float32(operand)), self.element, self.value.type.lanes)
        return RoundedVector(constant, self.element)

    def apply(self, function: _LaneFunction, *operands: Operand) -> RoundedVector:
        """Return `function(element, self, *operands)` for a function of `lane_operations`."""
        values = (self.coerce(operand).value for operand in operands)
        return RoundedVector(function(self.element, self.value, *values), self.element)

    def _combine(self, float_operator: _LaneFunction, function: _LaneFunction, *operands: Operand) -> RoundedVector:
        # Float operations never saturate, so they skip the lane function and its NaN canonicalization.
        return self.apply(
            (lambda _, *values: float_operator(*values)) if self.element is float_ else function, *operands
        )

    def _compare(self, relation: _LaneFunction, other: Operand) -> ir.Value:
        return arithmetic.compare(self.value, self.coerce(other).value, self.element, relation)

    def __add__(self, other: Operand) -> RoundedVector:
        return self._combine(operator.add, lane_operations.add, other)

    def __sub__(self, other: Operand) -> RoundedVector:
        return self._combine(operator.sub, lane_operations.sub, other)

    def __mul__(self, other: Operand) -> RoundedVector:
        return self._combine(operator.mul, lane_operations.mul, other)

    def __truediv__(self, other: Operand) -> RoundedVector:
        return self.apply(lane_operations.div, other)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: float) -> RoundedVector:
        return self.coerce(other) - self

    def __rtruediv__(self, other: float) -> RoundedVector:
        return self.coerce(other) / self

    def __neg__(self) -> RoundedVector:
        return self._combine(operator.neg, lane_operations.negate)

    def __abs__(self) -> RoundedVector:
        return self._combine(fabs, lane_operations.absolute)

    def __lt__(self, other: Operand) -> ir.Value:
        return self._compare(operator.lt, other)

    def __le__(self, other: Operand) -> ir.Value:
        return self._compare(operator.le, other)

    def __gt__(self, other: Operand) -> ir.Value:
        return self._compare(operator.gt, other)

    def __ge__(self, other: Operand) -> ir.Value:
        return self._compare(operator.ge, other)

    def equals(self, other: Operand) -> ir.Value:
        return self._compare(operator.eq, other)


def exp(x: RoundedVector) -> RoundedVector:
    return x.apply(lane_operations.exp)


def ln(x: RoundedVector) -> RoundedVector:
    return x.apply(lane_operations.ln)


def sqrt(x: RoundedVector) -> RoundedVector:
    return x.apply(lane_operations.sqrt)


def minimum(x: RoundedVector, limit: Operand) -> RoundedVector:
    return x.apply(lane_operations.minimum, limit)


def clip_magnitude(x: RoundedVector, limit: float) -> RoundedVector:
    """Clamp `x` to [-limit, limit]. NaN propagates."""
    return select(x > limit, limit, select(x < -limit, -limit, x))


def select(condition: ir.Value, if_true: Operand, if_false: RoundedVector) -> RoundedVector:
    return RoundedVector(ir.select(condition, if_false.coerce(if_true).value, if_false.value), if_false.element)


def is_infinite(x: RoundedVector) -> ir.Value:
    return abs(x).equals(math.inf)


# The functions below, except `evaluate_polynomial`, take floats only.


def fma(a: RoundedVector, b: Operand, c: Operand) -> RoundedVector:
    """Return a * b + c, rounded once."""
    return RoundedVector(multiply_add(a.value, a.coerce(b).value, a.coerce(c).value))


def round_number(x: RoundedVector, rounding: Rounding = Rounding.NEAREST_EVEN) -> RoundedVector:
    return RoundedVector(round_to_integral(x.value, rounding))


def is_odd(x: RoundedVector) -> ir.Value:
    return (x - 2 * round_number(x * 0.5, Rounding.DOWN)).equals(1)


def copy_sign(x: RoundedVector, sign: RoundedVector) -> RoundedVector:
    return RoundedVector(copysign(x.value, sign.value))


def evaluate_polynomial(x: RoundedVector, coefficients: Sequence[Operand], *, is_fused: bool = False) -> RoundedVector:
    """Evaluate by Horner's method, highest power first. Products are rounded unless `is_fused`."""

    def accumulate(total: RoundedVector, coefficient: Operand) -> RoundedVector:
        return fma(total, x, coefficient) if is_fused else total * x + coefficient

    return functools.reduce(accumulate, coefficients[1:], x.coerce(coefficients[0]))
