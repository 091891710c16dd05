"""Comparison, which computes a mask from lanes, and selection, which applies one."""

import functools
from dataclasses import replace

from ascsim import ir
from ascsim.formats.element_types import Element
from ascsim.isa.common import lane_operations
from ascsim.isa.common.mode_enums import CMPMODE
from ascsim.isa.reg.logic import bitwise_and
from ascsim.isa.reg.overload_builders import ALL_TYPES, BINARY, REALS, filter_native_types, make_overloads
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.registers import Mask, Register, blend_by_mask
from ascsim.sanitizer.definedness.propagation import ShadowedValue, map_lanes
from ascsim.state import byte_mask

_BY_LANE = "(mask& dst, reg<T> src0, reg<T> src1, mask mask)"
_BY_SCALAR = "(mask& dst, reg<T> src0, scalar<T> src1, mask mask)"


def convert_to_mask(booleans: ShadowedValue, mask: Mask) -> ShadowedValue:
    """Convert `booleans` to a mask with one bit in each lane's lowest position, cleared where `mask` is inactive."""
    lowest = byte_mask.make_lane_lsb_mask(booleans.data.type.lanes)
    flags = replace(booleans, data=byte_mask.from_lanes(booleans.data), undefined=booleans.undefined & lowest)
    return bitwise_and(flags, mask.read())


@instruction(
    Overload(f"Reg::Compare<T, CMPMODE mode = EQ>{_BY_LANE}", types=REALS),
    Overload(f"Reg::Compares<T, CMPMODE mode = EQ>{_BY_SCALAR}", types=REALS, aliases=["Reg::CompareScalar"]),
    (
        Overload(f"asc_{mode.name.lower()}{suffix}{operands}", aliases=[f"{intrinsic}_{mode.name.lower()}"], mode=mode)
        for mode in CMPMODE
        for suffix, intrinsic, operands in (("", "vcmp", _BY_LANE), ("_scalar", "vcmps", _BY_SCALAR))
    ),
    types=filter_native_types(REALS),
    attributes=presets.REG_ARITHMETIC,
)
def compare(T: Element, dst: Mask, src0: Register, src1: Register | ir.Value, mask: Mask, mode: CMPMODE) -> None:
    """Set the lanes of dst that are active in `mask` and satisfy the relation. With a NaN operand, only NE is true."""
    right = src1.read() if isinstance(src1, Register) else src1
    dst.write(
        convert_to_mask(map_lanes(functools.partial(lane_operations.compare, T, mode=mode), src0.read(), right), mask)
    )


@instruction(make_overloads("Select asc_select vsel", BINARY, ALL_TYPES, template="T"), attributes=presets.REG_SELECT)
def select(dst: Register, src0: Register, src1: Register, mask: Mask) -> None:
    """dst = src0 in the active lanes, and src1 in the others."""
    dst.write(blend_by_mask(mask.read(), dst.lanes, src0.read(), src1.read()))
