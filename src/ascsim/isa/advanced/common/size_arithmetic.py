"""Integer arithmetic for size formulas, which take Python ints on the host and run-time values in a routine."""

from typing import Any

from ascsim import ir

Integer = Any  # an int or a scalar ir.Value; the result is an int if all operands are


def ceil_divide(dividend: Integer, divisor: Integer) -> Integer:
    return (dividend + divisor - 1) // divisor


def align_up(number: Integer, alignment: Integer) -> Integer:
    return ceil_divide(number, alignment) * alignment


def select(condition: bool | ir.Value, if_true: Integer, if_false: Integer) -> Integer:
    """Return `if_true` if `condition` holds, otherwise `if_false`. A run-time choice between two ints is a u64."""
    if not isinstance(condition, ir.Value):
        return if_true if condition else if_false
    is_typed = isinstance(if_true, ir.Value) or isinstance(if_false, ir.Value)
    return ir.select(condition, if_true if is_typed else ir.const(ir.u64, if_true), if_false)


def minimum(left: Integer, right: Integer) -> Integer:
    return select(left < right, left, right)


def maximum(left: Integer, right: Integer) -> Integer:
    return select(left > right, left, right)


def floor_power_of_two(number: Integer) -> Integer:
    """Return the largest power of two that does not exceed `number`, or 1 for 0."""
    if isinstance(number, ir.Value):
        return 1 << (number.type.bits - 1 - ir.count_leading_zeros(number | 1))
    return 1 << ((number | 1).bit_length() - 1)
