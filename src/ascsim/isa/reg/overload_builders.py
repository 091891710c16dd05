"""Type lists and overload builders for the register instructions that do not access UB."""

from collections.abc import Sequence
from enum import IntEnum

from ascsim.isa.common.mode_enums import MaskMergeMode
from ascsim.isa.spec.declarations import enumeration
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload

INTEGERS_8, INTEGERS_16, INTEGERS_32, INTEGERS_64 = (f"int{bits}_t uint{bits}_t" for bits in (8, 16, 32, 64))
INTEGERS = f"{INTEGERS_8} {INTEGERS_16} {INTEGERS_32} {INTEGERS_64}"
FLOATS = "half float"
FLOATS_8 = "hifloat8_t fp8_e8m0_t fp8_e5m2_t fp8_e4m3fn_t"
REALS = f"{INTEGERS} {FLOATS} bfloat16_t"
COMPLEX = "complex32 complex64"
B8 = f"bool {INTEGERS_8} {FLOATS_8} fp4x2_e2m1_t fp4x2_e1m2_t int4b_t int4x2_t"
B16 = f"{INTEGERS_16} half bfloat16_t"
B32 = f"{INTEGERS_32} float complex32"
B64 = f"{INTEGERS_64} complex64"
ALL_TYPES = f"{B8} {B16} {B32} {B64}"

MODE = "MaskMergeMode mode = ZEROING"
UNARY = "reg<T>& dst, reg<T> src, mask mask"
BINARY = "reg<T>& dst, reg<T> src0, reg<T> src1, mask mask"
WITH_SCALAR = "reg<T>& dst, reg<T> src0, scalar<T> src1, mask mask"


@enumeration("RawMergeMode", scoped=False)
class RawMergeMode(IntEnum):
    MODE_UNKNOWN = 0
    MODE_MERGING = 1
    MODE_ZEROING = 2


def filter_native_types(types: str) -> str:
    """Remove from `types` those that the C++ API emulates with several instructions; the C API lacks them."""
    return " ".join(name for name in types.split() if not any(word in name for word in ("64", "complex", "bool")))


def make_overloads(
    names: str, operands: str, types: str, *, template: str = f"T, {MODE}", legacy_names: Sequence[str] = ()
) -> list[Overload]:
    """Return an overload for each of `names`, such as "Add asc_add vadd": C++ API, C API and compiler intrinsic."""
    overloads = []
    for name in names.split():
        if name[0].isupper():
            aliases = [f"Reg::{alias}" for alias in legacy_names]
            overloads.append(Overload(f"Reg::{name}<{template}>({operands})", types=types, aliases=aliases))
        else:
            takes_mode = "MaskMergeMode" in template and not name.startswith("asc_")
            mode = ", static RawMergeMode mode = MODE_ZEROING" * takes_mode
            overloads.append(Overload(f"{name}({operands}{mode})", types=filter_native_types(types)))
    return overloads


def is_merging_mode(mode: int) -> bool:
    """Return whether `mode`, a MaskMergeMode or RawMergeMode, is merging."""
    return mode == MaskMergeMode.MERGING


def require_zeroing(mode: int) -> None:
    if is_merging_mode(mode):
        raise InvalidSpecializationError(
            "the manual does not allow MaskMergeMode::MERGING here; compute, then Select or Move"
        )
