"""Run-time range checks of counts, strides and sizes."""

from ascsim import ir
from ascsim.state import emit_context


def check_non_negative(number: ir.Value | int, name: str) -> ir.Value:
    """Return the count or stride `number` as a u64, after checking that it is non-negative."""
    if not isinstance(number, ir.Value):
        return ir.const(ir.u64, number)
    if number.type.is_signed:
        emit_context.check_or_abort(number >= 0, f"{name} is {{}}, and must not be negative", number)
    return number.cast(ir.u64)


def check_in_range(number: ir.Value, name: str, minimum: int, maximum: int) -> ir.Value:
    """Return `number` as a u64, after checking that it is from `minimum` to `maximum`."""
    signed_value = number.cast(ir.i64)
    emit_context.check_or_abort(
        (signed_value >= minimum) & (signed_value <= maximum),
        f"{name} is {{}}, and must be from {minimum} to {maximum}",
        signed_value,
    )
    return signed_value.cast(ir.u64)
