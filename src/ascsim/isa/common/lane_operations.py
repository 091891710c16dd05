"""Lane-wise operations, shared by the register API and the tensor-level API.

Each function takes the element type `T` and vectors of `T.lane` of any length, and applies the overflow mode in CTRL.
"""

import math
import operator
from collections.abc import Callable
from enum import IntEnum

from ascsim import ir
from ascsim.formats import arithmetic, complex_numbers
from ascsim.formats.conversion import widen
from ascsim.formats.element_types import Element, float_, half
from ascsim.formats.math import exp_log_1ulp
from ascsim.formats.rounding import Rounding
from ascsim.formats.static_conditions import Flag, apply_if
from ascsim.ir import Value
from ascsim.isa.common.mode_enums import CMPMODE
from ascsim.machine import control_register


def get_saturation_flag(T: Element) -> Flag:
    """Return whether results of type `T` saturate. 64-bit integers use carry instructions, which never do."""
    return T.size < 8 and control_register.is_arithmetic_saturating(T)


def is_flush_to_zero(algorithm: IntEnum) -> bool:
    """Return whether `algorithm`, a member of an enum such as ExpAlgo, flushes subnormals to zero."""
    return not algorithm.name.endswith(("FTZ_FALSE", "FAST_INVERSE"))


def add(T: Element, a: Value, b: Value) -> Value:
    return (complex_numbers.add if T.kind == "complex" else arithmetic.add)(a, b, T, get_saturation_flag(T))


def sub(T: Element, a: Value, b: Value) -> Value:
    return (complex_numbers.sub if T.kind == "complex" else arithmetic.sub)(a, b, T, get_saturation_flag(T))


def mul(T: Element, a: Value, b: Value) -> Value:
    return (complex_numbers.mul if T.kind == "complex" else arithmetic.mul)(a, b, T, get_saturation_flag(T))


def div(T: Element, a: Value, b: Value, *, flush: bool = True) -> Value:
    return (complex_numbers.div if T.kind == "complex" else arithmetic.div)(
        a, b, T, get_saturation_flag(T), flush=flush
    )


def multiply_add(T: Element, a: Value, b: Value, c: Value) -> Value:
    """Return a * b + c, rounded once."""
    return arithmetic.fma(a, b, c, T, get_saturation_flag(T))


def maximum(T: Element, a: Value, b: Value) -> Value:
    return arithmetic.maximum(a, b, T, get_saturation_flag(T))


def minimum(T: Element, a: Value, b: Value) -> Value:
    return arithmetic.minimum(a, b, T, get_saturation_flag(T))


def negate(T: Element, a: Value) -> Value:
    return arithmetic.negate(a, T, get_saturation_flag(T))


def absolute(T: Element, a: Value) -> Value:
    """Return |a|. The minimum integer is unchanged; a complex number gives its modulus in the component type."""
    if T.kind == "complex":
        return complex_numbers.modulus(a, T, get_saturation_flag(T))
    return arithmetic.absolute(a, T, T.kind == "float" and get_saturation_flag(T))


def absolute_difference(T: Element, a: Value, b: Value) -> Value:
    return absolute(T, sub(T, a, b))


def relu(T: Element, a: Value) -> Value:
    return maximum(T, a, ir.const(a.type, 0))


def leaky_relu(T: Element, a: Value, slope: Value) -> Value:
    """Multiply `a` by `slope` where its sign bit is set, so +0 is unchanged and -0 is multiplied."""
    negative = a.bitcast(ir.signed(T.bits)[a.type.lanes]) < 0
    return mul(T, a, ir.select(negative, slope, arithmetic.make_constant(1, T)))


def sqrt(T: Element, a: Value, *, flush: bool = True) -> Value:
    return arithmetic.sqrt(a, T, get_saturation_flag(T), flush=flush)


def exp(T: Element, a: Value, *, flush: bool = True) -> Value:
    return exp_log_1ulp.exp(a, T, get_saturation_flag(T), flush=flush)


def ln(T: Element, a: Value, *, flush: bool = True) -> Value:
    return exp_log_1ulp.ln(a, T, get_saturation_flag(T), flush=flush)


def _scale_logarithm(T: Element, a: Value, factor: float, flush: bool) -> Value:
    """Multiply the rounded natural logarithm by `factor`, in float. A subnormal half is normal there."""
    if T is half:
        return control_register.convert_with_saturation(
            _scale_logarithm(float_, widen(a, T), factor, flush), float_, T, Rounding.NEAREST_EVEN
        )
    return mul(T, ln(T, a, flush=flush), arithmetic.make_constant(factor, T, a.type.lanes))


def log2(T: Element, a: Value, *, flush: bool = True) -> Value:
    return _scale_logarithm(T, a, math.log2(math.e), flush)


def log10(T: Element, a: Value, *, flush: bool = True) -> Value:
    return _scale_logarithm(T, a, math.log10(math.e), flush)


def _clamp_shift_amount(a: Value, amount: Value) -> Value:
    """Clamp `amount`, read as unsigned, to the element width."""
    return ir.minimum(amount.as_unsigned(), a.type.bits).cast(ir.unsigned(a.type.bits))


def _shift_bits_left(T: Element, a: Value, amount: Value) -> Value:
    count = _clamp_shift_amount(a, amount)
    shifted = a << (count & T.bits - 1)
    if T.kind == "signed":
        with_sign = a ^ ((a ^ shifted) & (1 << T.bits - 1) - 1)
        # From 32 bits on, the high word of an int64_t comes from an unsigned shift of its low word.
        shifted = ir.select(count < 32, with_sign, shifted) if T.size == 8 else with_sign
    return ir.select(count < T.bits, shifted, 0)


def _shift_bits_right(T: Element, a: Value, amount: Value) -> Value:
    count = _clamp_shift_amount(a, amount)
    shifted = a >> ir.minimum(count, T.bits - 1)
    return shifted if T.kind == "signed" else ir.select(count < T.bits, shifted, 0)


_Shift = Callable[[Element, Value, Value], Value]


def _shift_lanes(T: Element, a: Value, amount: Value, forward: _Shift, reverse: _Shift) -> Value:
    """Shift by the signed `amount`, a scalar or a vector, of which only the low 32 bits are used."""
    amount = amount.cast(ir.i32) if amount.type.bits > 32 else amount
    is_negative = amount < 0
    return apply_if(
        forward(T, a, amount),
        is_negative.any() if amount.type.lanes else is_negative,
        lambda shifted: ir.select(is_negative, reverse(T, a, -amount), shifted),
    )


def shift_left(T: Element, a: Value, amount: Value) -> Value:
    """Shift left, or right if `amount` is negative. A signed type keeps its sign if `amount` is below 32."""
    return _shift_lanes(T, a, amount, _shift_bits_left, _shift_bits_right)


def shift_right(T: Element, a: Value, amount: Value) -> Value:
    """Shift right, arithmetically if T is signed, or left if `amount` is negative."""
    return _shift_lanes(T, a, amount, _shift_bits_right, _shift_bits_left)


def compare(T: Element, a: Value, b: Value, mode: CMPMODE) -> Value:
    """Return a boolean vector: whether the relation `mode` holds between `a` and `b`."""
    relation: Callable[[Value, Value], Value] = getattr(operator, mode.name.lower())
    return arithmetic.compare(a, b, T, relation)
