"""Arithmetic on scalars or vectors held as `Element.lane`, for integers, half, bfloat16, float and double.

Floats round to nearest even, and a NaN result is always the same NaN. `saturate` clamps integers and 16-bit floats
(where NaN becomes zero). `flush` reads subnormal operands as zero and writes subnormal results as zero.
"""

import math
import operator
from collections.abc import Callable

from ascsim import ir
from ascsim.formats import element_types
from ascsim.formats.binary_float import BFLOAT16, BINARY_FORMATS
from ascsim.formats.conversion import get_integer_range, widen
from ascsim.formats.element_types import Element
from ascsim.formats.fma import multiply_add, multiply_add_to_odd
from ascsim.formats.rounding import Rounding, round_to_integral
from ascsim.formats.static_conditions import Flag, apply_if
from ascsim.ir import Value


def make_constant(number: float, element: Element, lanes: int = 0) -> Value:
    if element.kind == "float" and element.size < 4:
        number = int(element.dtype.type(number).view(f"u{element.size}"))
    return ir.const(element.lane[lanes], number)


def narrow(number: Value, element: Element, saturate: Flag = False) -> Value:
    """Round a float or double result to `element`, with the canonical NaN. The inverse of `widen`."""
    if element.size < 4:
        return BINARY_FORMATS[element].encode(number, Rounding.NEAREST_EVEN, saturate)
    return BINARY_FORMATS[element].with_nan(number.cast(element.lane), number != number)


def saturate_selected(value: Value, element: Element, saturate: Flag) -> Value:
    """Saturate a 16-bit float that was selected rather than computed, if `saturate` is set."""
    return (
        apply_if(value, saturate, BINARY_FORMATS[element].saturate_bits)
        if element.kind == "float" and element.size < 4
        else value
    )


def flush_subnormals(value: Value, element: Element) -> Value:
    return BINARY_FORMATS[element].flush_subnormals(value)


def is_nan(value: Value, element: Element) -> Value:
    return BINARY_FORMATS[element].is_nan(value) if element.kind == "float" else value != value


def compute_in_float(
    function: Callable[..., Value], element: Element, *operands: Value, saturate: Flag = False, flush: bool = False
) -> Value:
    """Widen `operands`, apply `function` and narrow the result.

    A float has enough precision that a single + - * / or square root is still correctly rounded.
    """
    numbers = (widen(flush_subnormals(operand, element) if flush else operand, element) for operand in operands)
    result = narrow(function(*numbers), element, saturate)
    return flush_subnormals(result, element) if flush else result


def add(a: Value, b: Value, element: Element, saturate: Flag = False) -> Value:
    if element.kind == "float":
        return compute_in_float(operator.add, element, a, b, saturate=saturate)
    return apply_if(a + b, saturate, lambda _: ir.intrinsic(f"{a.type.kind[0]}add.sat", a, b))


def sub(a: Value, b: Value, element: Element, saturate: Flag = False) -> Value:
    if element.kind == "float":
        return compute_in_float(operator.sub, element, a, b, saturate=saturate)
    return apply_if(a - b, saturate, lambda _: ir.intrinsic(f"{a.type.kind[0]}sub.sat", a, b))


def mul(a: Value, b: Value, element: Element, saturate: Flag = False) -> Value:
    if element.kind == "float":
        return compute_in_float(operator.mul, element, a, b, saturate=saturate)
    return fma(a, b, ir.const(a.type, 0), element, saturate)


def fma(a: Value, b: Value, c: Value, element: Element, saturate: Flag = False) -> Value:
    """Return a * b + c, rounded or clamped once. 64-bit integers always wrap."""
    if element.kind != "float":
        return apply_if(
            a * b + c, saturate if element.size < 8 else False, lambda _: _multiply_add_saturating(a, b, c, element)
        )
    if element is element_types.float_:
        return narrow(multiply_add(a, b, c), element)
    x, y, z = (widen(operand, element) for operand in (a, b, c))

    def compute_in_type(lane: ir.Type) -> Value:
        return narrow(multiply_add_to_odd(x.cast(lane), y.cast(lane), z.cast(lane)), element, saturate)

    # The product must be exact, and a product of two bfloat16 can exceed the range of float.
    return apply_if(
        compute_in_type(ir.f32),
        element is not element_types.half and _may_exceed_float_range(a, b),
        lambda _: compute_in_type(ir.f64),
    )


def _may_exceed_float_range(a: Value, b: Value) -> Value:
    """Return whether the bfloat16 product of any lane may be outside the range of normal floats."""
    left, right = BFLOAT16.get_magnitude(a), BFLOAT16.get_magnitude(b)
    exponent = (left >> BFLOAT16.mantissa_bits) + (right >> BFLOAT16.mantissa_bits) - (BFLOAT16.bias + 1)
    return ((exponent >= 2 * BFLOAT16.bias - 2) & (ir.minimum(left, right) != 0)).any()


def _multiply_add_saturating(a: Value, b: Value, c: Value, element: Element) -> Value:
    wide, (min_value, max_value) = ir.Type(a.type.kind, 2 * element.bits), get_integer_range(element)
    return ir.minimum(ir.maximum(a.cast(wide) * b.cast(wide) + c.cast(wide), min_value), max_value).cast(element.lane)


def div(a: Value, b: Value, element: Element, saturate: Flag = False, *, flush: bool = False) -> Value:
    """Return a / b. Integers truncate; a zero divisor gives all ones, and the minimum divided by -1 wraps."""
    if element.kind == "float":
        return compute_in_float(operator.truediv, element, a, b, saturate=saturate, flush=flush)
    is_negation = (b == -1) & (element.kind == "signed")
    divisor = ir.select((b == 0) | is_negation, 1, b)
    if element.size == 8:
        quotient = a // divisor
    else:  # Hosts have no integer vector division. The wider float has enough precision to be exact.
        float_type, integer_type = (ir.f64, element.lane) if element.size == 4 else (ir.f32, ir.i32)
        quotient = (a.cast(float_type) / divisor.cast(float_type)).cast(integer_type).cast(element.lane)
    return ir.select(b == 0, -1, ir.select(is_negation, -a, quotient))


def sqrt(a: Value, element: Element, saturate: Flag = False, *, flush: bool = False) -> Value:
    def compute_root(x: Value) -> Value:
        # With a plain sqrt, LLVM would replace the canonical NaN by the host's.
        return ir.select(x > 0, ir.intrinsic("sqrt", ir.intrinsic("fabs", x)), ir.select(x == 0, x, math.nan))

    return compute_in_float(compute_root, element, a, saturate=saturate, flush=flush)


def negate(a: Value, element: Element, saturate: Flag = False) -> Value:
    if element.kind != "float":
        return sub(ir.const(a.type, 0), a, element, saturate)
    return saturate_selected((a.as_unsigned() ^ BINARY_FORMATS[element].sign).bitcast(a.type), element, saturate)


def absolute(a: Value, element: Element, saturate: Flag = False) -> Value:
    if element.kind != "float":
        return ir.select(a < 0, negate(a, element, saturate), a)
    return saturate_selected(BINARY_FORMATS[element].get_magnitude(a).bitcast(a.type), element, saturate)


def maximum(a: Value, b: Value, element: Element, saturate: Flag = False) -> Value:
    """Return the maximum. NaN propagates, and +0 is greater than -0."""
    return _select_extremum(a, b, element, saturate, ir.maximum, ir.minimum)


def minimum(a: Value, b: Value, element: Element, saturate: Flag = False) -> Value:
    """Return the minimum. NaN propagates, and -0 is less than +0."""
    return _select_extremum(a, b, element, saturate, ir.minimum, ir.maximum)


_Selector = Callable[[Value, Value], Value]


def _select_extremum(
    a: Value, b: Value, element: Element, saturate: Flag, selector: _Selector, reverse_selector: _Selector
) -> Value:
    if element.kind != "float":
        return selector(a, b)
    # Floats compare as their bit patterns do, in reverse if both are negative.
    left, right = (operand.bitcast(ir.signed(element.bits)[operand.type.lanes]) for operand in (a, b))
    selected = ir.select((left & right) < 0, reverse_selector(left, right), selector(left, right)).bitcast(a.type)
    return saturate_selected(
        BINARY_FORMATS[element].with_nan(selected, is_nan(a, element) | is_nan(b, element)), element, saturate
    )


def compare(a: Value, b: Value, element: Element, relation: Callable[[Value, Value], Value]) -> Value:
    """Apply `relation`, such as `operator.lt`. With a NaN operand only `operator.ne` holds."""
    return relation(widen(a, element), widen(b, element)) if element.kind == "float" else relation(a, b)


def to_integral(a: Value, element: Element, rounding: Rounding) -> Value:
    """Round a float to an integral value of the same format."""
    return compute_in_float(lambda number: round_to_integral(number, rounding), element, a)
