"""hifloat8: a prefix gives the width of the exponent, and the mantissa has the bits that remain.

Both directions work on a bfloat16's exponent and mantissa, one byte each, which represent every value exactly.
"""

from ascsim import ir
from ascsim.formats.binary_float import BFLOAT16
from ascsim.formats.static_conditions import Flag, apply_if
from ascsim.ir import Value

_NAN, _INFINITY, _LARGEST = 0x80, 0x6F, 0x6E
_BIAS = BFLOAT16.bias
_TOP_EXPONENT = _BIAS + 15  # 1.5 times its power of two has the code of infinity
_SUBNORMAL_BIAS = 23  # the codes 1 to 7 are 2**(code - 23)


def decode(bits: Value) -> Value:
    """Convert hifloat8 `bits` to floats. The inverse of `_encode_magnitude`."""
    code = _to_signed_byte(bits & 0x7F)
    sign_weight = ir.select(code < 32, 8, ir.const(code.type, 16))
    is_below_one = ((code & sign_weight) != 0) & (code >= 16)
    mirrored = ir.select(is_below_one, code - sign_weight, code)
    eighths = ir.select(code < 96, (mirrored - 48) * 2, (mirrored - 80) * 4)
    eighths = ir.select(code < 64, mirrored - sign_weight, eighths).as_unsigned()
    exponent = ir.select(is_below_one, _BIAS - (eighths >> 3), _BIAS + (eighths >> 3))
    exponent = ir.select(code < 8, ir.select(code == 0, 0, code + (_BIAS - _SUBNORMAL_BIAS)), exponent).as_unsigned()
    is_nan, is_infinite = bits == _NAN, code == _INFINITY
    mantissa = ir.select((code < 8) | is_infinite, 0, (eighths & 7) << 4)
    exponent, mantissa = ir.select(is_nan | is_infinite, 0xFF, exponent), ir.select(is_nan, 0x7F, mantissa)
    sign = ir.select(is_nan, 0, bits.as_unsigned() & 0x80)
    return BFLOAT16.decode(((sign | (exponent >> 1)).cast(ir.u16) << 8) | ((exponent << 7) | mantissa).cast(ir.u16))


def encode(value: Value, saturate: Flag, threshold: Value | None = None) -> Value:
    """Round floats to hifloat8, with ties away from zero.

    A 14-bit `threshold` selects hybrid rounding: if |exponent| >= 4, the magnitude is rounded up when its first 14
    dropped bits are at least `threshold`.
    """
    upper = (value.as_unsigned() >> 16).cast(ir.u16)
    high, low = (upper >> 8).cast(ir.u8), upper.cast(ir.u8)
    exponent = ir.minimum((high << 1) | (low >> 7), _TOP_EXPONENT + 1)
    exponent_magnitude, is_tiny = _get_exponent_magnitude(exponent), exponent < _BIAS - 22
    step = _select_by_exponent(exponent_magnitude, 16, 32, 64, 128)
    carry = ir.select(is_tiny, step, _select_by_exponent(exponent_magnitude, 8, 16, 32, 64))
    if threshold is not None:
        significand = (value.as_unsigned() >> 7).cast(ir.u16)
        dropped = ir.select(
            is_tiny,
            (significand >> 1) | 0x8000,
            significand * _select_by_exponent(exponent_magnitude, 0, 4, 2, 1).cast(ir.u16),
        )
        carry = ir.select(exponent_magnitude < 4, carry, ir.select((dropped >> 2) >= threshold, step, 0))
    mantissa = ((low & 0x7F) + carry) & -step
    code = _encode_magnitude(exponent + (mantissa >> 7), mantissa & 0x7F)
    code = ir.select(code == 0, 0, code | (high & 0x80))
    return apply_if(ir.select(value != value, _NAN, code), saturate, _saturate_code)


def _to_signed_byte(number: Value) -> Value:
    """Cast a value below 128 to a signed byte, which more hosts can compare."""
    return number.cast(ir.i8)


def _get_exponent_magnitude(exponent: Value) -> Value:
    """Return the absolute value of the unbiased `exponent`."""
    return _to_signed_byte(ir.maximum(exponent, _BIAS) - ir.minimum(exponent, _BIAS))


def _select_by_exponent(exponent_magnitude: Value, below_4: int, below_8: int, below_16: int, from_16: int) -> Value:
    selected = ir.select(exponent_magnitude < 16, below_16, ir.const(ir.u8, from_16))
    return ir.select(exponent_magnitude < 4, below_4, ir.select(exponent_magnitude < 8, below_8, selected))


def _encode_magnitude(exponent: Value, mantissa: Value) -> Value:
    """Encode a rounded magnitude. For each prefix the code is linear in |exponent| and `mantissa`."""
    exponent_magnitude = _get_exponent_magnitude(exponent)
    eighths = (exponent_magnitude.as_unsigned() << 3) | (mantissa >> 4)
    sign_weight = ir.select(exponent_magnitude < 2, 8, ir.const(ir.u8, 16))
    code = ir.select(exponent_magnitude < 8, (eighths >> 1) + 48, (eighths >> 2) + 80)
    code = ir.select(exponent_magnitude < 4, eighths + sign_weight, code)
    code = ir.select(exponent < _BIAS, code + sign_weight, code)
    subnormal_code = ir.intrinsic("usub.sat", exponent, _BIAS - _SUBNORMAL_BIAS)
    return ir.select(exponent_magnitude < 16, code, ir.select(exponent > _TOP_EXPONENT, _INFINITY, subnormal_code))


def _saturate_code(bits: Value) -> Value:
    return ir.select(bits == _NAN, 0, ir.select((bits & 0x7F) == _INFINITY, bits - (_INFINITY - _LARGEST), bits))
