"""Multiply-add with one rounding, whether or not the host has an instruction for it."""

from ascsim import ir
from ascsim.ir import Operand, Value


def multiply_add_to_odd(a: Value, b: Value, c: Value) -> Value:
    """Return a * b + c rounded to odd, so that a later rounding to a narrower format has no double-rounding error.

    The product must be exact.
    """
    product = a * b
    total = product + c
    effective_c = total - product
    error = (product - (total - effective_c)) + (c - effective_c)
    bits = total.as_unsigned()
    truncated = bits - ((bits ^ error.as_unsigned()) >> (bits.type.bits - 1))
    return ir.select(ir.intrinsic("fabs", error) > 0, truncated | 1, bits).bitcast(total.type)


def multiply_add(a: Value, b: Operand, c: Operand) -> Value:
    """Return a * b + c of floats, rounded once."""
    if ir.get_target().has_feature("fma") or not ir.get_target().is_x86:
        return ir.intrinsic("fma", a, b, c)
    # A loop, because a whole register of doubles in 16-byte instructions takes seconds to compile.
    lane_count = max(a.type.lanes, 1)
    step, result = min(lane_count & -lane_count, 4), ir.allocate_stack_bytes(4 * lane_count)
    operands = [ir.allocate_stack_bytes(4 * lane_count) for _ in range(3)]
    for address, operand in zip(operands, (a, b, c), strict=True):
        ir.store(address, ir.coerce(a.type, operand))
    for offset in ir.for_range(4 * lane_count, step=4 * step):
        chunks = (ir.load(ir.f32[step], address + offset).cast(ir.f64) for address in operands)
        ir.store(result + offset, multiply_add_to_odd(*chunks).cast(ir.f32))
    return ir.load(a.type, result)
