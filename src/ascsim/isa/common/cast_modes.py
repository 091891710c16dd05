"""Cast modes, and the type pairs that register casts support."""

from enum import IntEnum

from ascsim.formats.element_types import ELEMENTS, Element
from ascsim.formats.rounding import Rounding
from ascsim.isa.common.mode_enums import MaskMergeMode
from ascsim.isa.spec.declarations import Constant, Record, enumeration
from ascsim.isa.spec.overloads import InvalidSpecializationError


@enumeration("AscendC::RoundMode", underlying="uint8_t")
class RoundMode(IntEnum):
    CAST_NONE = 0
    CAST_RINT = 1
    CAST_FLOOR = 2
    CAST_CEIL = 3
    CAST_ROUND = 4
    CAST_TRUNC = 5
    CAST_ODD = 6
    CAST_HYBRID = 7
    UNKNOWN = 0xFF


@enumeration("Reg::RegLayout")
class RegLayout(IntEnum):
    UNKNOWN = -1
    ZERO = 0
    ONE = 1
    TWO = 2
    THREE = 3


@enumeration("Reg::SatMode")
class SatMode(IntEnum):
    UNKNOWN = -1
    NO_SAT = 0
    SAT = 1


CastTrait = Record(
    "Reg::CastTrait",
    "RegLayout layoutMode = UNKNOWN, SatMode satMode = UNKNOWN, MaskMergeMode mrgMode = UNKNOWN,"
    " RoundMode roundMode = UNKNOWN",
)
Constant("Reg::castTrait", "CastTrait", CastTrait(mrgMode=MaskMergeMode.UNKNOWN))
# Not in the manual, but the vendor's softmax sample uses them.
Constant("AscendC::layoutZMrgZ", "CastTrait", CastTrait(RegLayout.ZERO, mrgMode=MaskMergeMode.ZEROING))
Constant(
    "AscendC::LayoutZMrgZRndRSatNS",
    "CastTrait",
    CastTrait(RegLayout.ZERO, SatMode.NO_SAT, MaskMergeMode.ZEROING, RoundMode.CAST_RINT),
)

ROUNDINGS = {
    RoundMode.CAST_RINT: Rounding.NEAREST_EVEN,
    RoundMode.CAST_FLOOR: Rounding.DOWN,
    RoundMode.CAST_CEIL: Rounding.UP,
    RoundMode.CAST_ROUND: Rounding.NEAREST_AWAY,
    RoundMode.CAST_TRUNC: Rounding.TOWARD_ZERO,
    RoundMode.CAST_ODD: Rounding.ODD,
    RoundMode.CAST_HYBRID: Rounding.HYBRID,
}
STANDARD_ROUND_MODES = tuple(ROUNDINGS)[:5]

# Source type, target types and allowed rounding modes.
_CASTS: list[tuple[str, str, tuple[RoundMode, ...]]] = [
    ("int4x2_t", "int16_t half bfloat16_t", ()),
    ("int8_t", "int16_t half int32_t", ()),
    ("uint8_t", "uint16_t half uint32_t", ()),
    ("fp4x2_e2m1_t", "bfloat16_t", ()),
    ("fp4x2_e1m2_t", "bfloat16_t", ()),
    ("hifloat8_t", "half float", ()),
    ("fp8_e8m0_t", "bfloat16_t", ()),
    ("fp8_e5m2_t", "float", ()),
    ("fp8_e4m3fn_t", "float", ()),
    ("int16_t", "int4x2_t uint8_t int32_t uint32_t float", ()),
    ("int16_t", "half", STANDARD_ROUND_MODES),
    ("uint16_t", "uint8_t uint32_t", ()),
    ("half", "int4x2_t int8_t uint8_t int16_t bfloat16_t int32_t", STANDARD_ROUND_MODES),
    ("half", "hifloat8_t", (RoundMode.CAST_ROUND, RoundMode.CAST_HYBRID)),
    ("half", "float", ()),
    ("bfloat16_t", "fp4x2_e2m1_t fp4x2_e1m2_t half int32_t", STANDARD_ROUND_MODES),
    ("bfloat16_t", "fp8_e8m0_t float", ()),
    ("int32_t", "uint8_t int16_t uint16_t int64_t", ()),
    ("int32_t", "float", STANDARD_ROUND_MODES),
    ("uint32_t", "uint8_t int16_t uint16_t", ()),
    ("float", "hifloat8_t", (RoundMode.CAST_ROUND, RoundMode.CAST_HYBRID)),
    ("float", "fp8_e5m2_t fp8_e4m3fn_t", (RoundMode.CAST_RINT,)),
    ("float", "int16_t bfloat16_t int32_t int64_t", STANDARD_ROUND_MODES),
    ("float", "half", (*STANDARD_ROUND_MODES, RoundMode.CAST_ODD)),
    ("int64_t", "int32_t", ()),
    ("int64_t", "float", STANDARD_ROUND_MODES),
]
REGISTER_CASTS: dict[tuple[Element, Element], tuple[RoundMode, ...]] = {
    (ELEMENTS[source], ELEMENTS[target]): modes for source, targets, modes in _CASTS for target in targets.split()
}


def get_rounding(mode: RoundMode, allowed: tuple[RoundMode, ...] = STANDARD_ROUND_MODES) -> Rounding:
    """Return the rounding for `mode`. CAST_NONE selects `allowed[0]`; an empty `allowed` accepts any mode."""
    if not allowed or mode in (RoundMode.CAST_NONE, RoundMode.UNKNOWN):
        return ROUNDINGS[(allowed or STANDARD_ROUND_MODES)[0]]
    if mode not in allowed:
        names = ", ".join(allowed_mode.name for allowed_mode in allowed)
        raise InvalidSpecializationError(f"the manual does not allow {mode.name} for these types; it allows {names}")
    return ROUNDINGS[mode]
