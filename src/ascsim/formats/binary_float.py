"""Binary floating-point formats. The canonical NaN has all bits set except the sign."""

from dataclasses import dataclass

from ascsim import ir
from ascsim.formats import element_types
from ascsim.formats.rounding import Rounding, rounds_away_from_zero, shift_right_rounded
from ascsim.formats.static_conditions import Flag, apply_if, as_value
from ascsim.ir import Value

_F16C_MODES = {Rounding.DOWN: 1, Rounding.UP: 2, Rounding.TOWARD_ZERO: 3}


@dataclass(frozen=True)
class BinaryFormat:
    exponent_bits: int
    mantissa_bits: int
    special_codes: int | None = None  # number of non-finite codes at the top; None means the whole last binade

    @property
    def sign(self) -> int:
        return 1 << (self.exponent_bits + self.mantissa_bits)

    @property
    def nan(self) -> int:
        return 0 if self.special_codes == 0 else self.sign - 1

    @property
    def largest(self) -> int:
        """The code of the largest finite value."""
        return self.sign - 1 - (1 << self.mantissa_bits if self.special_codes is None else self.special_codes)

    @property
    def overflow(self) -> int:
        """The code of an overflow: infinity if the format has one, else NaN, else the largest finite value."""
        return min(self.largest + 1, self.sign - 1)

    @property
    def bias(self) -> int:
        return max((1 << (self.exponent_bits - 1)) - 1, 1)

    def get_magnitude(self, value: Value) -> Value:
        return value.as_unsigned() & (self.sign - 1)

    def is_nan(self, value: Value) -> Value:
        return value != value if value.type.is_float else self.get_magnitude(value) > self.overflow

    def with_nan(self, value: Value, where: Value) -> Value:
        return ir.select(where, self.nan, value.as_unsigned()).bitcast(value.type)

    def saturate_bits(self, bits: Value) -> Value:
        """Replace an infinity by the largest finite value, and NaN by zero."""
        return ir.select(self.is_nan(bits), 0, ir.minimum(self.get_magnitude(bits), self.largest) | (bits & self.sign))

    def flush_subnormals(self, value: Value) -> Value:
        """Replace a subnormal by a zero of the same sign."""
        bits = value.as_unsigned()
        return ir.select((bits & self.overflow) == 0, bits & self.sign, bits).bitcast(value.type)

    def decode(self, bits: Value) -> Value:
        """Convert `bits` to floats exactly. The payload of a NaN depends on the host."""
        if self is HALF and _has_half_conversion():
            return bits.bitcast(ir.f16[bits.type.lanes]).cast(ir.f32)
        floats, wide = ir.f32[bits.type.lanes], bits.cast(ir.u32)
        if self is BFLOAT16:
            return (wide << 16).bitcast(floats)
        code = self.get_magnitude(wide)
        normal = (code << (23 - self.mantissa_bits)) + ((FLOAT.bias - self.bias) << 23)
        if self.special_codes != 0:
            normal = ir.select(code > self.largest, normal | FLOAT.overflow, normal)
        subnormal = code.cast(ir.i32).cast(ir.f32) * 2.0 ** (1 - self.bias - self.mantissa_bits)
        magnitude = ir.select(code < (1 << self.mantissa_bits), subnormal.as_unsigned(), normal)
        return (magnitude | ((wide >> (self.exponent_bits + self.mantissa_bits)) << 31)).bitcast(floats)

    def encode(self, value: Value, rounding: Rounding, saturate: Flag = False, keep_nan: Flag = False) -> Value:
        """Round floats or doubles to this format and return the bits. Saturation maps NaN to zero unless `keep_nan`."""
        lane = ir.unsigned(max(self.sign.bit_length(), 8))
        if value.type.bits == 32 and self is BFLOAT16:
            bits = self.with_nan(shift_right_rounded(value.as_unsigned(), 16, rounding, value < 0), value != value)
            return apply_if(bits.cast(lane), saturate, self.saturate_bits)
        if value.type.bits == 32 and self is HALF and rounding is Rounding.NEAREST_EVEN and _has_half_conversion():
            bits = value.cast(ir.f16).as_unsigned()
        elif value.type.total_bits % 256 == 0 and value.type.bits == 32 and self is HALF and _has_f16c_mode(rounding):
            mode, chunk_starts = ir.const(ir.i32, _F16C_MODES[rounding]), range(0, value.type.lanes, 8)
            bits = ir.concat(
                *(ir.call("llvm.x86.vcvtps2ph.256", lane[8], value[n : n + 8], mode) for n in chunk_starts)
            )
        else:
            nan = ir.select(as_value(saturate) & ~as_value(keep_nan), 0, ir.const(lane, self.nan))
            return ir.select(value != value, nan, self._round_to_code(value, rounding, saturate).cast(lane))
        return apply_if(self.with_nan(bits, value != value), saturate, self.saturate_bits)

    def _round_to_code(self, value: Value, rounding: Rounding, saturate: Flag) -> Value:
        source_format = FLOAT if value.type.bits == 32 else DOUBLE
        magnitude, is_negative = (
            source_format.get_magnitude(value),
            value.bitcast(ir.signed(value.type.bits)[value.type.lanes]) < 0,
        )
        # Each binade below the minimum normal exponent drops one more bit.
        min_normal_exponent = source_format.bias - self.bias + 1
        exponent = ir.maximum(ir.minimum(magnitude >> source_format.mantissa_bits, min_normal_exponent), 1)
        dropped_bit_count = ir.minimum(
            min_normal_exponent + source_format.mantissa_bits - self.mantissa_bits - exponent,
            source_format.mantissa_bits + 2,
        )
        code = shift_right_rounded(
            magnitude - ((exponent - 1) << source_format.mantissa_bits), dropped_bit_count, rounding, is_negative
        )
        limit = ir.select(as_value(saturate), self.largest, ir.const(magnitude.type[0], self.overflow))
        if rounding in (Rounding.DOWN, Rounding.UP):
            limit = ir.select(
                (magnitude < source_format.overflow) & ~rounds_away_from_zero(rounding, is_negative),
                self.largest,
                limit,
            )
        elif rounding in (Rounding.TOWARD_ZERO, Rounding.ODD):
            limit = ir.select(magnitude < source_format.overflow, self.largest, limit)
        code = ir.minimum(code, limit)
        return ir.select(is_negative, code | self.sign, code)


def _has_f16c_mode(rounding: Rounding) -> bool:
    return rounding in _F16C_MODES and ir.get_target().has_feature("f16c")


def _has_half_conversion() -> bool:
    return ir.get_target().has_feature("f16c") or not ir.get_target().is_x86


HALF, BFLOAT16, FLOAT, DOUBLE = BinaryFormat(5, 10), BinaryFormat(8, 7), BinaryFormat(8, 23), BinaryFormat(11, 52)
BINARY_FORMATS = {
    element_types.half: HALF,
    element_types.bfloat16_t: BFLOAT16,
    element_types.float_: FLOAT,
    element_types.double: DOUBLE,
    element_types.fp8_e5m2_t: BinaryFormat(5, 2),
    element_types.fp8_e4m3fn_t: BinaryFormat(4, 3, special_codes=1),
    element_types.fp4x2_e2m1_t: BinaryFormat(2, 1, special_codes=0),
    element_types.fp4x2_e1m2_t: BinaryFormat(1, 2, special_codes=0),
}
