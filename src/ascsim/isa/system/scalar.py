"""Scalar instructions: bit counting, bit manipulation and conversions."""

from ascsim import ir
from ascsim.formats import arithmetic, element_types
from ascsim.formats.conversion import convert
from ascsim.formats.element_types import Element
from ascsim.isa.common.cast_modes import ROUNDINGS, STANDARD_ROUND_MODES, RoundMode, get_rounding
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload, instruction

_TO_INTEGER_MODES = STANDARD_ROUND_MODES[:4]


def _match_bits(value: ir.Value, bit: int) -> ir.Value:
    """Return a mask of the bits of `value` that equal `bit`."""
    if bit not in (0, 1):
        raise InvalidSpecializationError(f"countValue must be 0 or 1, not {bit}")
    return value if bit else ~value


@instruction(
    Overload(
        "int64_t AscendC::GetBitCount<int32_t countValue>(uint64_t value)", aliases=["AscendC::ScalarGetCountOfValue"]
    ),
    Overload("int64_t asc_popc(uint64_t value)", aliases=["bcnt1"], countValue=1),
    Overload("int64_t asc_zero_bits_cnt(uint64_t value)", aliases=["bcnt0"], countValue=0),
    attributes=presets.SCALAR,
)
def count_bits(value: ir.Value, countValue: int) -> ir.Value:
    """Count the bits of `value` that are 0, or 1."""
    return ir.intrinsic("ctpop", _match_bits(value, countValue))


@instruction(
    Overload(
        "int64_t AscendC::GetSFFValue<int32_t countValue>(uint64_t value)", aliases=["AscendC::ScalarGetSFFValue"]
    ),
    Overload("int64_t asc_ffs(uint64_t value)", aliases=["sff1"], countValue=1),
    Overload("int64_t asc_ffz(uint64_t value)", aliases=["sff0"], countValue=0),
    attributes=presets.SCALAR,
)
def find_first(value: ir.Value, countValue: int) -> ir.Value:
    """Return the index of the lowest 0, or 1, in `value`; -1 if there is none."""
    ones = _match_bits(value, countValue)
    return ir.select(ones == 0, -1, ir.count_trailing_zeros(ones))


@instruction(
    Overload("int64_t AscendC::CountLeadingZero(uint64_t value)", aliases=["AscendC::ScalarCountLeadingZero"]),
    Overload("int64_t asc_clz(uint64_t value)", aliases=["clz"]),
    attributes=presets.SCALAR,
)
def count_leading_zeros(value: ir.Value) -> ir.Value:
    """Count the zeros above the highest 1 of `value`."""
    return ir.count_leading_zeros(value)


@instruction(
    Overload("int64_t AscendC::CountBitsCntSameAsSignBit(int64_t value)"),
    Overload("int64_t asc_sflbits(int64_t value)", aliases=["sflbits"]),
    attributes=presets.SCALAR,
)
def count_sign_bits(value: ir.Value) -> ir.Value:
    """Count the consecutive bits below the sign bit that equal it; -1 if all do."""
    differing = value ^ (value >> 63)
    return ir.select(differing == 0, -1, ir.count_leading_zeros(differing) - 1)


@instruction(
    Overload("uint64_t asc_set_nthbit(uint64_t bits, int64_t idx)", aliases=["sbitset1"], is_set=1),
    Overload("uint64_t asc_clear_nthbit(uint64_t bits, int64_t idx)", aliases=["sbitset0"], is_set=0),
    attributes=presets.SCALAR,
)
def change_bit(bits: ir.Value, idx: ir.Value, is_set: int) -> ir.Value:
    """Return `bits` with bit `idx` modulo 64 set or cleared."""
    bit = 1 << (idx & 63)
    return bits | bit if is_set else bits & ~bit


@instruction(
    Overload(
        "U AscendC::Cast<T, U, RoundMode roundMode>(T value)",
        aliases=["AscendC::ScalarCast"],
        types="float/half float/int32_t",
    ),
    (
        Overload(
            f"int32_t asc_float2int32_{ROUNDINGS[mode].value}(float value)", U=element_types.int32_t, roundMode=mode
        )
        for mode in _TO_INTEGER_MODES
    ),
    fidelity="Regardless of CTRL, a float outside int32_t's range gives the nearer limit, and NaN gives 0.",
    attributes=presets.SCALAR,
)
def round_scalar(value: ir.Value, U: Element, roundMode: RoundMode) -> ir.Value:
    """Convert a float to int32_t, or to half with rounding to odd."""
    to_integer = U is element_types.int32_t
    rounding = get_rounding(roundMode, _TO_INTEGER_MODES if to_integer else (RoundMode.CAST_ODD,))
    return convert(value, element_types.float_, U, rounding, saturate=to_integer)


@instruction(
    Overload("bfloat16_t AscendC::Cast(float value)", aliases=["AscendC::ToBfloat16"]), attributes=presets.SCALAR
)
def to_bfloat16(value: ir.Value) -> ir.Value:
    """Convert a float to the nearest bfloat16_t, with ties to even."""
    return convert(value, element_types.float_, element_types.bfloat16_t)


@instruction(
    Overload("float AscendC::Cast<T, _U>(T value)", aliases=["AscendC::ToFloat"]),
    types="bfloat16_t hifloat8_t fp8_e5m2_t fp8_e4m3fn_t fp4x2_e2m1_t fp4x2_e1m2_t",
    attributes=presets.SCALAR,
)
def to_float(value: ir.Value, T: Element) -> ir.Value:
    """Convert a narrow float to float. From a pair of 4-bit values, the low one is converted."""
    return convert(value, T, element_types.float_)


# A template, so that overload resolution prefers the host library's float overload if it is visible.
@instruction(Overload("float sqrt<int32_t _rank = 0>(float value)"), attributes=presets.SCALAR)
def square_root(value: ir.Value) -> ir.Value:
    """Return the correctly rounded square root."""
    return arithmetic.sqrt(value, element_types.float_)
