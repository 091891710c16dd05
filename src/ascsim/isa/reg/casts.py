"""Casts between registers of different element types, and rounding to integral values."""

import ctypes
import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from ascsim import ir
from ascsim.formats import arithmetic, element_types
from ascsim.formats.conversion import FOUR_BIT_TYPES, get_value_bits, pack_nibbles, unpack_nibbles
from ascsim.formats.element_types import Element
from ascsim.formats.rounding import Rounding
from ascsim.isa.common.cast_modes import (
    REGISTER_CASTS,
    ROUNDINGS,
    CastTrait,
    RegLayout,
    RoundMode,
    SatMode,
    get_rounding,
)
from ascsim.isa.common.mode_enums import MaskMergeMode
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload, instruction
from ascsim.machine import control_register
from ascsim.machine.registers import Mask, Register, check_no_aliasing
from ascsim.sanitizer.definedness.propagation import apply_with_shadow_function, map_lanes
from ascsim.state.layout.registers import VL, MaskSlot

_C_NAMES = {
    element_types.hifloat8_t: "hif8",
    element_types.fp8_e4m3fn_t: "e4m3",
    element_types.fp8_e5m2_t: "e5m2",
    element_types.fp4x2_e2m1_t: "e2m1x2",
    element_types.fp4x2_e1m2_t: "e1m2x2",
}


def _count_layouts(source: Element, target: Element) -> int:
    """Return how many narrow values, or pairs of 4-bit values, fit in one group of wide values."""
    narrow, wide = sorted((get_value_bits(source), get_value_bits(target)))
    return wide // narrow


def _has_saturation_mode(source: Element, target: Element) -> bool:
    if target.kind != "float":
        return source.size >= target.size or source in (element_types.bfloat16_t, element_types.float_)
    narrower = source.size > target.size or (source, target) == (element_types.bfloat16_t, element_types.half)
    return source.kind == "float" and target not in FOUR_BIT_TYPES and narrower


def _make_c_overloads() -> Iterator[Overload]:
    """Yield the overloads asc_<source>2<target>[_<rounding>][_sat][_v<layout index + 1>]."""
    for (source, target), modes in REGISTER_CASTS.items():
        if element_types.fp8_e8m0_t in (source, target) or (source, target) == (
            element_types.int16_t,
            element_types.int4x2_t,
        ):
            continue
        stem = "2".join(_C_NAMES.get(element, element.name.removesuffix("_t")) for element in (source, target))
        saturations = (SatMode.NO_SAT, SatMode.SAT)[: 1 + _has_saturation_mode(source, target)]
        for mode, saturation, layout_index in itertools.product(
            modes or [None], saturations, range(_count_layouts(source, target))
        ):
            suffix = (
                (f"_{ROUNDINGS[mode].value}" if mode else "")
                + "_sat" * saturation
                + f"_v{layout_index + 1}" * (layout_index > 0)
            )
            trait = CastTrait(RegLayout(layout_index), saturation, MaskMergeMode.ZEROING, mode or RoundMode.UNKNOWN)
            yield Overload(f"asc_{stem}{suffix}(reg<{target}>& dst, reg<{source}> src, mask mask)", trait=trait)


def _convert_register(
    dst: Register,
    src: Register,
    mask: Mask,
    function: Callable[[ir.Value], ir.Value],
    layout: RegLayout,
    merging: bool = False,
) -> None:
    """Apply `function` per lane group. The wide type fills a group; `layout` is the narrow type's index in it."""
    if dst.lanes == src.lanes:
        dst.write(map_lanes(function, src.read()), mask, merging=merging)
        return
    layout_count = _count_layouts(src.element, dst.element)
    if layout not in range(layout_count):
        names = ", ".join(RegLayout(layout_index).name for layout_index in range(layout_count))
        raise InvalidSpecializationError(
            f"the manual does not allow RegLayout::{layout.name} for these types; it allows {names}"
        )
    narrow = min(src.element.size, dst.element.size)
    group, narrow_type, widening = (
        ir.unsigned(8 * narrow * layout_count),
        ir.unsigned(8 * narrow),
        src.lanes > dst.lanes,
    )

    def extract_source(lanes: ir.Value) -> ir.Value:
        groups = lanes.bitcast(group)
        return (groups >> narrow_type.bits * layout).cast(narrow_type) if widening else groups

    def insert_result(values: ir.Value) -> ir.Value:
        return values if widening else values.as_unsigned().cast(group) << narrow_type.bits * layout

    def convert_lanes(lanes: ir.Value) -> ir.Value:
        values = extract_source(lanes).bitcast(src.element.lane)
        values = function(unpack_nibbles(values) if src.element in FOUR_BIT_TYPES else values)
        return insert_result(pack_nibbles(values) if dst.element in FOUR_BIT_TYPES else values)

    def propagate_shadow(shadow: ir.Value) -> ir.Value:
        return insert_result(-(extract_source(shadow) != 0).cast(group if widening else narrow_type))

    if widening and layout:  # the mask is indexed by source element
        flags, mask = mask.read(), Mask(ir.allocate_stack_bytes(ctypes.sizeof(MaskSlot)))
        mask.write(replace(flags, data=flags.data >> narrow * layout, undefined=flags.undefined >> narrow * layout))
    dst.write(
        apply_with_shadow_function(convert_lanes, propagate_shadow, src.read()),
        mask,
        merging=merging,
        lanes=VL // group.size,
    )


def _cast_exponents(dst: Register, src: Register, mask: Mask, layout: RegLayout, merging: bool) -> None:
    """Cast between fp8_e8m0_t and bfloat16_t. Both directions leave the exponent fields in `src`, as uint16_t."""
    exponents = replace(src, element=element_types.uint16_t)
    if src.element is element_types.fp8_e8m0_t:
        _convert_register(exponents, src, mask, lambda codes: codes.cast(ir.u16), layout)
        result = map_lanes(lambda codes: ir.select(codes == 0xFF, 0x7FC0, codes << 7), exponents.read())
        dst.write(result, mask, merging=merging)
    else:
        exponents.write(map_lanes(lambda values: values >> 7 & 0xFF, exponents.read()), mask)
        _convert_register(dst, exponents, mask, lambda codes: codes.cast(ir.u8), layout, merging)


def _check_trait(trait: Any, source: Element, target: Element) -> None:
    if trait.mrgMode is MaskMergeMode.MERGING:
        if trait.layoutMode > RegLayout.ZERO:
            raise InvalidSpecializationError(
                f"layoutMode must be ZERO or UNKNOWN with MERGING, got {trait.layoutMode.name}"
            )
        if source in FOUR_BIT_TYPES or target in FOUR_BIT_TYPES:
            raise InvalidSpecializationError("mrgMode must be ZEROING for a 4-bit type, got MERGING")
    if (source, target, trait.roundMode) == (element_types.float_, element_types.bfloat16_t, RoundMode.CAST_NONE):
        raise InvalidSpecializationError("roundMode must not be CAST_NONE from float to bfloat16_t")


@instruction(
    Overload(
        "Reg::Cast<T, U, CastTrait trait = castTrait>(reg<T>& dst, reg<U> src, mask mask)",
        types=" ".join(f"{target}/{source}" for source, target in REGISTER_CASTS),
    ),
    _make_c_overloads(),
    fidelity="""
    A NaN result has every bit set but the sign; an overflow to fp8_e4m3fn_t keeps its sign.
    Without saturation, a mode that rounds toward zero takes a finite overflow to the largest value, as IEEE 754 does.
    CAST_NONE and RoundMode::UNKNOWN round to nearest, and SatMode::UNKNOWN is NO_SAT.
    MERGING, which the tables of modes leave out, keeps all of an inactive element's group of lanes.
    The special-values appendix clamps half to int16_t without saturation; ascsim wraps it, as the Cast page says.
    Some other rows of the appendix name values that the types do not have: an infinite fp8_e4m3fn_t, the limits
    of fp8_e8m0_t (2^127 here), 65504 as a bfloat16_t, 32767 as a half, and 2147483647 as a float.
    One row gives 65535 as the float of the largest int32_t; ascsim gives 2^31.
    CAST_HYBRID follows the manual's pseudocode, so even an exact float rounds up if its last 14 bits are zero.
    A subnormal half is normalized first.
    """,
    attributes=presets.REG_CAST,
)
def cast(dst: Register, src: Register, mask: Mask, trait: Any) -> None:
    """Convert each active source element. The layout selects the narrow type's lanes; the others become zero.

    fp8_e8m0_t is the exponent field of a bfloat16_t: code 0 gives 0, and an infinity gives the NaN code.
    A cast to or from it overwrites src with those fields, as uint16_t.
    """
    source, target = src.element, dst.element
    _check_trait(trait, source, target)
    if element_types.fp8_e8m0_t in (source, target):
        _cast_exponents(dst, src, mask, trait.layoutMode, trait.mrgMode is MaskMergeMode.MERGING)
        return
    rounding = get_rounding(trait.roundMode, REGISTER_CASTS[source, target])

    def function(values: ir.Value) -> ir.Value:
        return control_register.convert_with_saturation(values, source, target, rounding, trait.satMode is SatMode.SAT)

    _convert_register(dst, src, mask, function, trait.layoutMode, trait.mrgMode is MaskMergeMode.MERGING)


def scale_to_half(values: ir.Value, factor: ir.Value) -> ir.Value:
    return control_register.convert_with_saturation(
        values * factor, element_types.float_, element_types.half, Rounding.NEAREST_AWAY
    )


@instruction(
    Overload(
        "Reg::MulsCast<T0, T1, T2 = float, RegLayout layout = ZERO>"
        "(reg<T0>& dst, reg<T1> src, scalar<T1> scalarValue, mask mask)",
        types="half/float/float",
        aliases=["Reg::FusedMulsCast"],
    ),
    (
        Overload(f"{name}(reg<half>& dst, reg<float> src, scalar<float> scalarValue, mask mask)", layout=layout)
        for name, layout in (("asc_muls", RegLayout.ZERO), ("asc_muls_v2", RegLayout.ONE))
    ),
    fidelity="""
    The product is rounded to a float before the cast.
    The special-values appendix has sums, not products, in its rows for +inf; ascsim multiplies.
    """,
    attributes=presets.REG_CAST,
)
def muls_cast(dst: Register, src: Register, scalarValue: ir.Value, mask: Mask, layout: RegLayout) -> None:
    """Multiply by a scalar, then cast to half with ties away from zero."""
    check_no_aliasing(dst, src)
    _convert_register(dst, src, mask, lambda values: scale_to_half(values, scalarValue), layout)


@instruction(
    Overload(
        "Reg::Truncate<T, RoundMode roundMode = CAST_NONE, MaskMergeMode mode = ZEROING>"
        "(reg<T>& dst, reg<T> src, mask mask)"
    ),
    (
        Overload(f"asc_{name}(reg<T>& dst, reg<T> src, mask mask)", roundMode=RoundMode[f"CAST_{name.upper()}"])
        for name in ("rint", "floor", "ceil", "round", "trunc")
    ),
    types="half bfloat16_t float",
    fidelity="A zero keeps its sign, as in IEEE 754; the special-values appendix shows -0 as 0.0.",
    attributes=presets.REG_CAST,
)
def truncate(
    dst: Register, src: Register, mask: Mask, roundMode: RoundMode, mode: MaskMergeMode = MaskMergeMode.ZEROING
) -> None:
    """Round each active element to an integral value of the same type."""
    if mode is not MaskMergeMode.ZEROING:
        raise InvalidSpecializationError(f"mode allows only MaskMergeMode::ZEROING, got {mode.name}")
    rounding = get_rounding(roundMode)
    dst.write(map_lanes(lambda values: arithmetic.to_integral(values, src.element, rounding), src.read()), mask)
