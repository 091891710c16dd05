"""Instructions that fill a register: from a scalar, from one lane, with indices, or from another register."""

from collections.abc import Sequence
from enum import IntEnum

from ascsim import ir
from ascsim.formats.arithmetic import narrow
from ascsim.formats.element_types import Element
from ascsim.isa.common import lane_operations
from ascsim.isa.common.mode_enums import HighLowPart, MaskMergeMode
from ascsim.isa.reg.overload_builders import (
    ALL_TYPES,
    FLOATS,
    MODE,
    UNARY,
    filter_native_types,
    is_merging_mode,
    make_overloads,
)
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import enumeration
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload, instruction
from ascsim.machine.registers import Mask, Register
from ascsim.sanitizer.definedness.propagation import make_defined_value, permute_with_shadow
from ascsim.state.fault_deduplication import check_or_warn

_FROM_SCALAR = "reg<T>& dst, scalar<T> value"
_ARANGE_TYPES = f"int8_t int16_t int32_t int64_t {FLOATS}"


@enumeration("Reg::IndexOrder")
class IndexOrder(IntEnum):
    INCREASE_ORDER = 0
    DECREASE_ORDER = 1


def _is_merging(dst: Register, mode: int) -> bool:
    return is_merging_mode(mode) and dst.element.kind != "complex"


@instruction(
    make_overloads("Duplicate asc_duplicate_scalar vbr", _FROM_SCALAR, ALL_TYPES, template="T"),
    make_overloads("Duplicate asc_duplicate_scalar vdup", f"{_FROM_SCALAR}, mask mask", ALL_TYPES),
    attributes=presets.REG_ARITHMETIC,
)
def duplicate(dst: Register, value: ir.Value, mask: Mask | None = None, mode: int = MaskMergeMode.ZEROING) -> None:
    """Broadcast `value` to every active lane. Complex types ignore MERGING."""
    dst.write(make_defined_value(value.cast(dst.element.lane).splat(dst.lanes)), mask, merging=_is_merging(dst, mode))


@instruction(
    make_overloads("Duplicate asc_duplicate", UNARY, ALL_TYPES, template=f"T, HighLowPart pos = LOWEST, {MODE}"),
    attributes=presets.REG_ARITHMETIC,
)
def duplicate_first(
    dst: Register, src: Register, mask: Mask, pos: HighLowPart = HighLowPart.LOWEST, mode: int = MaskMergeMode.ZEROING
) -> None:
    """Broadcast the first lane of src, or the last with HIGHEST, to every active lane.

    Complex types ignore `pos` and `mode`.
    """
    check_or_warn(ir.const(ir.boolean, pos is HighLowPart.LOWEST), "the manual allows only HighLowPart::LOWEST for pos")
    index = dst.lanes - 1 if pos is HighLowPart.HIGHEST and dst.element.kind != "complex" else 0
    dst.write(
        permute_with_shadow(lambda data: data[[index] * dst.lanes], src.read()), mask, merging=_is_merging(dst, mode)
    )


def make_sequence(T: Element, start: ir.Value, steps: Sequence[int]) -> ir.Value:
    """Return `start` plus each of `steps`. Integers wrap."""
    starts = start.splat(len(steps))
    if T.kind == "float":
        return lane_operations.add(T, starts, narrow(ir.const(ir.f32, steps), T))
    return starts + ir.const(T.lane, steps)


@instruction(
    Overload(f"Reg::Arange<T, IndexOrder order = INCREASE_ORDER>({_FROM_SCALAR})", types=_ARANGE_TYPES),
    Overload(f"asc_arange({_FROM_SCALAR})", aliases=["vci"], order=IndexOrder.INCREASE_ORDER),
    Overload(f"asc_arange_descend({_FROM_SCALAR})", order=IndexOrder.DECREASE_ORDER),
    types=filter_native_types(_ARANGE_TYPES),
    fidelity="Each lane is one addition, rounded to nearest even. So from -65504 the runs of equal halves have "
    "16, 33, 31, 33 and 15 lanes, where the special-values table has 16, 32, 32, 32 and 16.",
    attributes=presets.REG_ARITHMETIC,
)
def arange(T: Element, dst: Register, value: ir.Value, order: IndexOrder) -> None:
    """Fill dst with value, value + 1, ..., starting at the first or the last lane. Integers wrap.

    One register of int64_t always increases.
    """
    is_decreasing = order is IndexOrder.DECREASE_ORDER
    if is_decreasing and T.size == 8 and dst.count == 1:
        check_or_warn(ir.const(ir.boolean, 0), "the Ascend 950 ignores DECREASE_ORDER for int64_t with RegTraitNumOne")
        is_decreasing = False
    dst.write(make_defined_value(make_sequence(T, value, range(dst.lanes)[:: -1 if is_decreasing else 1])))


@instruction(
    make_overloads(
        "Move asc_copy", UNARY, ALL_TYPES, template="T, MaskMergeMode mode = MERGING", legacy_names=["Copy"]
    ),
    make_overloads("Move vmov", "reg<T>& dst, reg<T> src", ALL_TYPES, template="T", legacy_names=["Copy"]),
    attributes=presets.REG_ARITHMETIC,
)
def move(dst: Register, src: Register, mask: Mask | None = None, mode: int = MaskMergeMode.MERGING) -> None:
    """Copy the active lanes of src to dst. Inactive lanes of dst are unchanged."""
    if not is_merging_mode(mode):
        raise InvalidSpecializationError("the manual allows only MaskMergeMode::MERGING")
    dst.write(src.read(), mask, merging=True)
