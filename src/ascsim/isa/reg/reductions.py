"""Sums, maxima and minima of a register, of each DataBlock, or of each pair of lanes."""

import operator
from enum import IntEnum

from ascsim import ir
from ascsim.isa.common import reduction_trees
from ascsim.isa.common.mode_enums import MaskMergeMode, ReduceType
from ascsim.isa.reg.overload_builders import (
    FLOATS,
    INTEGERS_16,
    INTEGERS_32,
    INTEGERS_64,
    MODE,
    UNARY,
    filter_native_types,
    make_overloads,
    require_zeroing,
)
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import add_using_declaration, enumeration
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload, instruction
from ascsim.machine.registers import Mask, Register, blend_by_mask
from ascsim.sanitizer.definedness.propagation import ShadowedValue, apply_with_shadow_function, make_defined_value
from ascsim.state.layout.registers import BLOCK

add_using_declaration("Reg::ReduceType", "ReduceType")

_WIDENING = "reg<T>& dst, reg<U> src, mask mask"
_EXTREMUM_TYPES = f"{FLOATS} {INTEGERS_16} {INTEGERS_32} {INTEGERS_64}"
_WIDENING_SUM_TYPES = "int32_t/int16_t uint32_t/uint16_t"
_SUM_TYPES = " ".join(
    [_WIDENING_SUM_TYPES, *(f"{name}/{name}" for name in f"{FLOATS} {INTEGERS_32} {INTEGERS_64}".split())]
)
_REDUCE_TYPES = f"{_SUM_TYPES} int16_t/int16_t uint16_t/uint16_t"
_EXTREMA = {"Max": ReduceType.MAX, "Min": ReduceType.MIN}
_IDENTITY_NOTE = "For floats, the manual's 'least' and 'greatest' value of an inactive lane is taken to be an infinity."


@enumeration("Reg::PairReduce")
class PairReduce(IntEnum):
    SUM = 0


def _reduce_groups(dst: Register, src: Register, mask: Mask, kind: ReduceType, group: int = 0) -> ShadowedValue:
    """Return the results in the first lanes, then zeros. A whole-register extremum is followed by its index."""
    T, U = dst.element, src.element
    if kind is ReduceType.NONE:
        raise InvalidSpecializationError("type must be SUM, MAX or MIN, got NONE")
    if (f"{T}/{U}" not in _SUM_TYPES.split()) if kind is ReduceType.SUM else T is not U:
        raise InvalidSpecializationError(f"the manual does not allow a {kind.name} of {U} into {T}")
    with_index = kind is not ReduceType.SUM and not group

    def compute_results(values: ir.Value) -> ir.Value:
        results = reduction_trees.reduce_groups(T, kind, values.cast(T.lane), group).resize(dst.lanes).as_unsigned()
        return results.with_lane(1, reduction_trees.find_extremum_index(T, kind, values)) if with_index else results

    def propagate_shadow(undefined: ir.Value) -> ir.Value:
        is_undefined = reduction_trees.reduce_pairwise(operator.or_, (undefined != 0).cast(ir.u8), group)
        return -(is_undefined[[0, 0]] if with_index else is_undefined).cast(ir.unsigned(T.bits)).resize(dst.lanes)

    return apply_with_shadow_function(
        compute_results,
        propagate_shadow,
        blend_by_mask(
            mask.read(), src.lanes, src.read(), make_defined_value(reduction_trees.make_identity(U, kind, src.lanes))
        ),
    )


@instruction(
    Overload(f"Reg::Reduce<ReduceType type = SUM, T, U, {MODE}>({_WIDENING})", types=_REDUCE_TYPES),
    Overload(f"Reg::ReduceSum<T, U, {MODE}>({_WIDENING})", types=_SUM_TYPES, type=ReduceType.SUM),
    Overload(f"asc_reduce_sum({_WIDENING})", types=filter_native_types(_SUM_TYPES), type=ReduceType.SUM),
    (
        Overload(f"Reg::Reduce{name}<T, {MODE}>({UNARY})", types=_EXTREMUM_TYPES, type=kind)
        for name, kind in _EXTREMA.items()
    ),
    (Overload(f"asc_reduce_{name.lower()}({UNARY})", type=kind) for name, kind in _EXTREMA.items()),
    types=filter_native_types(_EXTREMUM_TYPES),
    fidelity=_IDENTITY_NOTE,
    attributes=presets.REG_REDUCTION,
)
def reduce(dst: Register, src: Register, mask: Mask, type: ReduceType, mode: int = MaskMergeMode.ZEROING) -> None:
    """Write the binary-tree sum or the extremum of the active lanes to lane 0, and its first index to lane 1.

    A sum has no index. A sum of 64-bit integers is zero if lane 0 is inactive.
    """
    require_zeroing(mode)
    dst.write(_reduce_groups(dst, src, mask, type), mask if type is ReduceType.SUM and src.element.size == 8 else None)


@instruction(
    Overload(f"Reg::ReduceDataBlock<ReduceType type = SUM, T, {MODE}>({UNARY})"),
    Overload(
        f"Reg::ReduceDataBlock<ReduceType type = SUM, T, U, {MODE}>({_WIDENING})",
        types=filter_native_types(_REDUCE_TYPES),
    ),
    Overload(f"asc_reduce_sum_datablock({_WIDENING})", types=filter_native_types(_SUM_TYPES), type=ReduceType.SUM),
    Overload(f"Reg::ReduceSumWithDataBlock<T, {MODE}>({UNARY})", types=f"{FLOATS} {INTEGERS_32}", type=ReduceType.SUM),
    (
        Overload(text, type=kind)
        for name, kind in _EXTREMA.items()
        for text in (
            f"Reg::Reduce{name}WithDataBlock<T, {MODE}>({UNARY})",
            f"asc_reduce_{name.lower()}_datablock({UNARY})",
        )
    ),
    types=filter_native_types(_EXTREMUM_TYPES),
    fidelity=_IDENTITY_NOTE,
    attributes=presets.REG_REDUCTION,
)
def reduce_blocks(
    dst: Register, src: Register, mask: Mask, type: ReduceType, mode: int = MaskMergeMode.ZEROING
) -> None:
    """Write the binary-tree sum or the extremum of the active lanes of DataBlock k to lane k."""
    require_zeroing(mode)
    dst.write(_reduce_groups(dst, src, mask, type, BLOCK // src.element.size))


@instruction(
    make_overloads("PairReduceElem asc_pair_reduce_sum", UNARY, FLOATS, template=f"PairReduce type = SUM, T, {MODE}"),
    attributes=presets.REG_REDUCTION,
)
def reduce_pairs(
    dst: Register, src: Register, mask: Mask, type: PairReduce = PairReduce.SUM, mode: int = MaskMergeMode.ZEROING
) -> None:
    """Write the sums of adjacent lanes to the low half of dst. Inactive lanes are treated as zero."""
    require_zeroing(mode)
    dst.write(_reduce_groups(dst, src, mask, ReduceType[type.name], 2))
