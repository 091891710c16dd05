"""The rounding modes, applied to integer significands and to floats."""

import enum

from ascsim import ir
from ascsim.ir import Value


class Rounding(enum.Enum):
    """The values are the C API's suffixes."""

    NEAREST_EVEN = "rn"
    NEAREST_AWAY = "rna"
    DOWN = "rd"
    UP = "ru"
    TOWARD_ZERO = "rz"
    ODD = "ro"
    HYBRID = "rh"  # to hifloat8 only


_INTRINSICS = {
    Rounding.NEAREST_EVEN: "roundeven",
    Rounding.DOWN: "floor",
    Rounding.UP: "ceil",
    Rounding.TOWARD_ZERO: "trunc",
}


def get_mantissa_bits(type: ir.Type) -> int:
    return {32: 23, 64: 52}[type.bits]


def rounds_away_from_zero(rounding: Rounding, is_negative: Value) -> Value:
    """Return the lanes in which DOWN or UP rounds away from zero."""
    return is_negative if rounding is Rounding.DOWN else ~is_negative


def shift_right_rounded(significand: Value, count: Value | int, rounding: Rounding, is_negative: Value) -> Value:
    """Return `significand` / 2**count, rounded, for count >= 1. Adding the carry must not overflow."""
    dropped_mask = (ir.const(significand.type, 1) << count) - 1
    match rounding:
        case Rounding.NEAREST_EVEN:
            return (significand + (dropped_mask >> 1) + ((significand >> count) & 1)) >> count
        case Rounding.NEAREST_AWAY:
            return (significand + (dropped_mask >> 1) + 1) >> count
        case Rounding.DOWN | Rounding.UP:
            return (significand + ir.select(rounds_away_from_zero(rounding, is_negative), dropped_mask, 0)) >> count
        case Rounding.TOWARD_ZERO:
            return significand >> count
        case Rounding.ODD:
            return (significand | ((significand & dropped_mask) + dropped_mask)) >> count
    raise ValueError(f"{rounding} rounds only to hifloat8")


def round_to_integral(value: Value, rounding: Rounding) -> Value:
    """Round floats or doubles to integral values. A zero result keeps the sign."""
    if rounding is Rounding.NEAREST_AWAY:
        # Adding exactly 0.5 would round the predecessor of 0.5 to 1.
        almost_half = ir.const(value.type, 0.5 - 2.0 ** -(get_mantissa_bits(value.type) + 2))
        return round_to_integral(value + ir.intrinsic("copysign", almost_half, value), Rounding.TOWARD_ZERO)
    if ir.get_target().has_feature("sse4.1") or not ir.get_target().is_x86:
        # The second use of `value` stops LLVM from rounding a widened half as a half, which it does lane by lane.
        return ir.intrinsic("copysign", ir.intrinsic(_INTRINSICS[rounding], value), value)
    magnitude, integral_limit = ir.intrinsic("fabs", value), 2.0 ** get_mantissa_bits(value.type)
    result = ir.select(magnitude < integral_limit, (magnitude + integral_limit) - integral_limit, magnitude)
    if rounding is not Rounding.NEAREST_EVEN:
        result = ir.select(result > magnitude, result - 1, result)
    if rounding in (Rounding.DOWN, Rounding.UP):
        result = ir.select((result < magnitude) & rounds_away_from_zero(rounding, value < 0), result + 1, result)
    return ir.intrinsic("copysign", result, value)
