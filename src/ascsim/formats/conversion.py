"""Conversion between any two element types, on scalars or vectors held as `Element.lane`.

Here a 4-bit type has one value in the low half of each byte: see `unpack_nibbles` and `pack_nibbles`.
"""

from ascsim import ir
from ascsim.formats import element_types, hifloat8
from ascsim.formats.binary_float import BINARY_FORMATS, DOUBLE, FLOAT
from ascsim.formats.element_types import Element
from ascsim.formats.rounding import Rounding, get_mantissa_bits, round_to_integral, shift_right_rounded
from ascsim.formats.static_conditions import Flag, apply_if, as_value
from ascsim.ir import Value

FOUR_BIT_TYPES = (element_types.int4b_t, element_types.int4x2_t, element_types.fp4x2_e2m1_t, element_types.fp4x2_e1m2_t)


def get_value_bits(element: Element) -> int:
    return 4 if element in FOUR_BIT_TYPES else element.bits


def get_integer_range(element: Element) -> tuple[int, int]:
    """Return the minimum and maximum values of `element`."""
    count = 1 << get_value_bits(element)
    return (-count // 2, count // 2 - 1) if element.kind == "signed" else (0, count - 1)


def unpack_nibbles(pairs: Value) -> Value:
    """Expand each nibble to a byte, the low nibble first."""
    wide = pairs.as_unsigned().cast(ir.u16)
    return ((wide | (wide << 4)) & 0x0F0F).bitcast(pairs.type[0])


def pack_nibbles(values: Value) -> Value:
    wide = values.bitcast(ir.u16[1])
    return (wide | (wide >> 4)).cast(values.type[0])


def convert(
    value: Value,
    source: Element,
    target: Element,
    rounding: Rounding = Rounding.NEAREST_EVEN,
    saturate: Flag = False,
    *,
    keep_nan: Flag = False,
) -> Value:
    """Round once. Without saturation integers wrap and floats overflow as in IEEE 754; `float` never saturates.

    `keep_nan` stops saturation from turning NaN into zero, for the two fp8 formats with a mantissa.
    """
    value = value.bitcast(source.lane[value.type.lanes])
    number = (
        widen(value, source) if source.kind == "float" else (value << 4) >> 4 if source in FOUR_BIT_TYPES else value
    )
    if target.kind != "float":
        if source.kind == "float":
            result = _convert_float_to_integer(round_to_integral(number, rounding), target, saturate)
        else:
            result = _convert_integer_to_integer(number, source, target, saturate)
        return result & 0xF if target in FOUR_BIT_TYPES else result
    if source.kind != "float":
        # Rounding to odd first avoids a double-rounding error.
        number = _convert_integer_to_float(
            number, *((target.lane, rounding) if target.size >= 4 else (ir.f32, Rounding.ODD))
        )
        if target.size >= 4:
            return number
    if target is element_types.hifloat8_t:
        is_hybrid = rounding is Rounding.HYBRID
        return hifloat8.encode(number, saturate, _get_hybrid_threshold(value, number, source) if is_hybrid else None)
    if target is element_types.fp8_e8m0_t:
        return (number.as_unsigned() >> FLOAT.mantissa_bits).cast(ir.u8)
    if target.size >= 4 and source is not element_types.double:
        return BINARY_FORMATS[target].with_nan(number.cast(target.lane), number != number)
    bits = BINARY_FORMATS[target].encode(number, rounding, saturate if target.size < 4 else False, keep_nan)
    return bits.bitcast(target.lane[value.type.lanes])


def widen(value: Value, element: Element) -> Value:
    """Convert a float format exactly to floats or doubles. The payload of a NaN depends on the host."""
    if element.size >= 4:
        return value
    if element is element_types.hifloat8_t:
        return hifloat8.decode(value)
    if element is element_types.fp8_e8m0_t:
        bits = ir.maximum(value.cast(ir.u32) << FLOAT.mantissa_bits, 1 << (FLOAT.mantissa_bits - 1))
        return FLOAT.with_nan(bits, value == 0xFF).bitcast(ir.f32[value.type.lanes])
    return BINARY_FORMATS[element].decode(value)


def _get_hybrid_threshold(value: Value, number: Value, source: Element) -> Value:
    """Return the threshold of hybrid rounding, which uses the source's low bits as a pseudorandom number."""
    if source is element_types.half:
        return ((value & 1) << 13) | (1 << 12)
    return number.as_unsigned().cast(ir.u16) & 0x3FFF


def _convert_integer_to_integer(value: Value, source: Element, target: Element, saturate: Flag) -> Value:
    (source_min, source_max), (min_value, max_value) = get_integer_range(source), get_integer_range(target)
    clamped = ir.maximum(value, min_value) if min_value > source_min else value
    clamped = ir.minimum(clamped, max_value) if max_value < source_max else clamped
    return ir.select(as_value(saturate), clamped, value).cast(target.lane)


def _convert_float_to_integer(integral: Value, target: Element, saturate: Flag) -> Value:
    """Convert integral floats. An infinity gives a limit and NaN gives zero, with or without saturation."""
    min_value, max_value = get_integer_range(target)
    lane = target.lane if target.size >= 4 else ir.i32
    is_too_large = integral >= float(max_value + 1)
    in_range = ir.select(
        is_too_large | (integral != integral), 0, ir.select(integral > float(min_value), integral, float(min_value))
    )
    saturated = ir.select(is_too_large, max_value, in_range.cast(lane))

    def wrap_overflow(saturated: Value) -> Value:
        wide = FLOAT if integral.type.bits == 32 else DOUBLE
        magnitude = wide.get_magnitude(integral)
        exponent, unit_exponent = (magnitude >> wide.mantissa_bits).cast(lane), wide.bias + wide.mantissa_bits
        significand = ((magnitude & ((1 << wide.mantissa_bits) - 1)) | (1 << wide.mantissa_bits)).cast(lane)
        shifted = ir.select(
            exponent - unit_exponent < lane.bits, significand << ((exponent - unit_exponent) & (lane.bits - 1)), 0
        )
        small = ir.select(exponent < unit_exponent, integral, 0).cast(ir.signed(integral.type.bits)).cast(lane)
        wrapped = ir.select(exponent < unit_exponent, small, ir.select(integral < 0, -shifted, shifted))
        return ir.select(magnitude < wide.overflow, wrapped, saturated)

    return apply_if(saturated, ~saturate if isinstance(saturate, Value) else not saturate, wrap_overflow).cast(
        target.lane
    )


def _convert_integer_to_float(value: Value, lane: ir.Type, rounding: Rounding) -> Value:
    precision = get_mantissa_bits(lane) + 1
    if value.type.bits <= precision or rounding is Rounding.NEAREST_EVEN:
        return value.cast(lane)
    is_negative = value < 0
    magnitude = ir.select(is_negative, -value, value).as_unsigned()
    # The leading 1 is placed below the top bit to allow a carry. The bit that is shifted out is sticky.
    leading_zero_count = ir.count_leading_zeros(magnitude | 1)
    aligned = magnitude << leading_zero_count
    rounded = shift_right_rounded(
        (aligned >> 1) | (aligned & 1), value.type.bits - 1 - precision, rounding, is_negative
    )
    wide, signed = FLOAT if lane.bits == 32 else DOUBLE, ir.signed(lane.bits)
    scale = (wide.bias + value.type.bits - precision - leading_zero_count.cast(signed)) << wide.mantissa_bits
    result = rounded.cast(signed).cast(lane) * scale.bitcast(lane[value.type.lanes])
    return ir.select(is_negative, -result, result)
