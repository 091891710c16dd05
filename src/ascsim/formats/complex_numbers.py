"""Arithmetic on vectors of complex32 or complex64, each held as one integer with the real part in its low half."""

import functools
import operator

from ascsim import ir
from ascsim.formats import arithmetic, element_types
from ascsim.formats.element_types import Element
from ascsim.formats.static_conditions import Flag
from ascsim.ir import Value

PART_TYPES = {element_types.complex32: element_types.half, element_types.complex64: element_types.float_}


def _split_parts(a: Value, element: Element) -> Value:
    return a.bitcast(PART_TYPES[element].lane)


def _swap_parts(parts: Value) -> Value:
    return parts[[n ^ 1 for n in range(parts.type.lanes)]]


def _duplicate_part(parts: Value, part_index: int) -> Value:
    """Copy the real (`part_index` 0) or the imaginary (1) part of each number to both of its lanes."""
    return parts[[(n & ~1) | part_index for n in range(parts.type.lanes)]]


def _negate_part(parts: Value, part_index: int) -> Value:
    signs = [(n % 2 == part_index) << (parts.type.bits - 1) for n in range(parts.type.lanes)]
    return (parts.as_unsigned() ^ ir.const(ir.unsigned(parts.type.bits), signs)).bitcast(parts.type)


def add(a: Value, b: Value, element: Element, saturate: Flag = False) -> Value:
    return arithmetic.add(_split_parts(a, element), _split_parts(b, element), PART_TYPES[element], saturate).bitcast(
        a.type
    )


def sub(a: Value, b: Value, element: Element, saturate: Flag = False) -> Value:
    return arithmetic.sub(_split_parts(a, element), _split_parts(b, element), PART_TYPES[element], saturate).bitcast(
        a.type
    )


def mul(a: Value, b: Value, element: Element, saturate: Flag = False) -> Value:
    """Multiply, rounding each of the four products and then their sums."""
    part, left, right = PART_TYPES[element], _split_parts(a, element), _split_parts(b, element)
    by_real = arithmetic.mul(left, _duplicate_part(right, 0), part, saturate)
    by_imaginary = arithmetic.mul(_swap_parts(left), _duplicate_part(right, 1), part, saturate)
    return arithmetic.add(by_real, _negate_part(by_imaginary, 0), part, saturate).bitcast(a.type)


def div(a: Value, b: Value, element: Element, saturate: Flag = False, *, flush: bool = False) -> Value:
    """Divide by Smith's algorithm, with a reciprocal. Each step is rounded to the type of the parts."""
    part, left, right = PART_TYPES[element], _split_parts(a, element), _split_parts(b, element)
    add_parts = functools.partial(arithmetic.add, element=part, saturate=saturate)
    multiply_parts = functools.partial(arithmetic.mul, element=part, saturate=saturate)
    divide_parts = functools.partial(arithmetic.div, element=part, saturate=saturate, flush=flush)
    magnitudes = arithmetic.absolute(right, part, saturate)
    is_real_larger = arithmetic.compare(
        _duplicate_part(magnitudes, 0), _duplicate_part(magnitudes, 1), part, operator.ge
    )

    def order_operands(first: Value, second: Value) -> tuple[Value, Value]:
        return ir.select(is_real_larger, first, second), ir.select(is_real_larger, second, first)

    larger, smaller = order_operands(_duplicate_part(right, 0), _duplicate_part(right, 1))
    unscaled, scaled = order_operands(left, _negate_part(_swap_parts(left), 1))
    ratio = divide_parts(smaller, larger)
    one, zero = (arithmetic.make_constant(number, part, left.type.lanes) for number in (1, 0))
    scale = divide_parts(one, add_parts(larger, multiply_parts(smaller, ratio)))
    quotient = multiply_parts(add_parts(unscaled, multiply_parts(scaled, ratio)), scale)
    is_zero = (magnitudes.as_unsigned() | _swap_parts(magnitudes).as_unsigned()) == 0
    return ir.select(is_zero, divide_parts(left, zero), quotient).bitcast(a.type)


def modulus(a: Value, element: Element, saturate: Flag = False) -> Value:
    """Return the root of the sum of squares. Each step is rounded to the type of the parts, and can overflow."""
    part, parts = PART_TYPES[element], _split_parts(a, element)
    squares = arithmetic.mul(parts, parts, part, saturate)
    return arithmetic.sqrt(arithmetic.add(squares[0::2], squares[1::2], part, saturate), part, saturate, flush=True)
