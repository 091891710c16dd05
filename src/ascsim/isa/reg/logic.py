"""Bitwise operations on registers and masks, and shifts. Definedness is propagated per bit."""

import functools
import operator
from collections.abc import Callable
from dataclasses import replace

from ascsim import ir
from ascsim.formats.element_types import Element
from ascsim.isa.common import lane_operations
from ascsim.isa.common.mode_enums import MaskMergeMode
from ascsim.isa.reg.overload_builders import (
    BINARY,
    FLOATS,
    FLOATS_8,
    INTEGERS,
    MODE,
    REALS,
    UNARY,
    make_overloads,
    require_zeroing,
)
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload, instruction
from ascsim.machine.registers import Mask, Register
from ascsim.sanitizer.definedness.propagation import ShadowedValue, apply_with_shadow_function
from ascsim.state import byte_mask
from ascsim.state.fault_deduplication import check_or_warn

_BITWISE_TYPES = f"bool {REALS} {FLOATS_8}"


def _is_masked_by_loaded_data(a: ShadowedValue, b: ShadowedValue) -> ir.Value:
    """Return whether one operand has undefined bits, and the other depends on a load."""
    return (a.undefined.any() & (b.loads != 0)) | (b.undefined.any() & (a.loads != 0))


def bitwise_and(a: ShadowedValue, b: ShadowedValue) -> ShadowedValue:
    """Return a & b. A defined zero in either operand gives a defined zero."""
    return apply_with_shadow_function(
        operator.and_,
        lambda shadow_a, shadow_b: (shadow_a & (shadow_b | b.data)) | (shadow_b & a.data),
        a,
        b,
        depends_on_loads=lambda: _is_masked_by_loaded_data(a, b),
    )


def _bitwise_not(a: ShadowedValue) -> ShadowedValue:
    return apply_with_shadow_function(operator.invert, lambda shadow_a: shadow_a, a)


def _bitwise_or(a: ShadowedValue, b: ShadowedValue) -> ShadowedValue:
    """Return a | b. A defined one in either operand gives a defined one."""
    return apply_with_shadow_function(
        operator.or_,
        lambda shadow_a, shadow_b: (shadow_a & (shadow_b | ~b.data)) | (shadow_b & ~a.data),
        a,
        b,
        depends_on_loads=lambda: _is_masked_by_loaded_data(a, b),
    )


def _bitwise_xor(a: ShadowedValue, b: ShadowedValue) -> ShadowedValue:
    return apply_with_shadow_function(operator.xor, operator.or_, a, b)


def _define_bitwise(
    function: Callable[..., ShadowedValue],
    summary: str,
    name: str,
    operands: str = BINARY,
    types: str = f"bool {INTEGERS}",
) -> None:
    """Define the instruction for registers and for masks. `types` are those of the C++ API."""
    lowercase_name = name.lower()

    @instruction(
        make_overloads(name, operands, types),
        make_overloads(f"asc_{lowercase_name} v{lowercase_name}", operands, _BITWISE_TYPES),
        summary=summary,
        attributes=presets.REG_ARITHMETIC,
    )
    def apply_to_registers(dst: Register, mask: Mask, mode: int = MaskMergeMode.ZEROING, **sources: Register) -> None:
        require_zeroing(mode)
        result = function(*(source.read().bitcast(ir.unsigned(dst.element.bits)) for source in sources.values()))
        if function is _bitwise_xor:  # x ^ x is zero even if x is undefined
            is_same_register = sources["src0"].address == sources["src1"].address
            result = replace(
                result, undefined=ir.select(is_same_register, byte_mask.make_empty_mask(), result.undefined)
            )
        dst.write(result, mask)

    names = [f"Reg::Mask{name}", f"asc_{lowercase_name}", f"p{lowercase_name}"]

    @instruction(
        Overload(f"Reg::{name}({operands.replace('reg<T>', 'mask')})", aliases=names),
        summary=summary,
        attributes=presets.REG_MASK,
    )
    def apply_to_masks(dst: Mask, mask: Mask, **sources: Mask) -> None:
        dst.write(bitwise_and(function(*(source.read() for source in sources.values())), mask.read()))


_define_bitwise(bitwise_and, "dst = src0 & src1.", "And")
_define_bitwise(_bitwise_or, "dst = src0 | src1.", "Or")
_define_bitwise(_bitwise_xor, "dst = src0 ^ src1.", "Xor")
_define_bitwise(_bitwise_not, "dst = ~src.", "Not", UNARY, f"{INTEGERS} {FLOATS}")


@instruction(
    Overload("Reg::Select(mask& dst, mask src0, mask src1, mask mask)", aliases=["Reg::MaskSel", "asc_select", "psel"]),
    attributes=presets.REG_MASK_SELECT,
    order=1,
)
def select_bits(dst: Mask, src0: Mask, src1: Mask, mask: Mask) -> None:
    """Take each bit from src0 where the bit of `mask` is set, and from src1 elsewhere."""
    dst.write(_bitwise_or(bitwise_and(src0.read(), mask.read()), bitwise_and(src1.read(), _bitwise_not(mask.read()))))


@instruction(
    (
        Overload(f"Reg::Move(mask& dst, mask src{rest})", aliases=["Reg::MaskMov", "asc_copy", "pmov"])
        for rest in ("", ", mask mask")
    ),
    attributes=presets.REG_MASK,
    order=1,
)
def move_mask(dst: Mask, src: Mask, mask: Mask | None = None) -> None:
    """Copy src to dst, clearing the bits that are clear in `mask`."""
    dst.write(bitwise_and(src.read(), mask.read()) if mask else src.read())


def _shift_shadow(shift: Callable[[ir.Value], ir.Value], shadow: ir.Value, data: ir.Value) -> ir.Value:
    """Return the shadow of `shift(data)`. Zero bits from an undefined byte do not make a defined byte undefined.

    The shadow has one bit per byte, so it cannot record that an And has cleared those bits.
    """
    has_defined_bits = shift(~shadow).bitcast(ir.u8) != 0
    nonzero_bits, all_bits = shift(shadow & data.bitcast(shadow.type)).bitcast(ir.u8), shift(shadow).bitcast(ir.u8)
    return ir.select(has_defined_bits, nonzero_bits, all_bits).bitcast(shadow.type)


def _define_shift(
    function: Callable[..., ir.Value], summary: str, vector_names: str, scalar_names: str, fidelity: str
) -> None:
    pairs = " ".join(f"{type_name}/{type_name.removeprefix('u')}" for type_name in INTEGERS.split())
    operands = "reg<T>& dst, reg<T> src, {} amount, mask mask".format

    @instruction(
        make_overloads(vector_names, operands("reg<U>"), pairs, template=f"T, U, {MODE}"),
        make_overloads(scalar_names, operands("scalar<int16_t>"), INTEGERS, template=f"T, _Scalar = void, {MODE}"),
        summary=f"{summary} A negative amount reverses the direction.",
        fidelity=fidelity,
        attributes=presets.REG_ARITHMETIC,
    )
    def shift(
        T: Element,
        dst: Register,
        src: Register,
        amount: Register | ir.Value,
        mask: Mask,
        mode: int = MaskMergeMode.ZEROING,
    ) -> None:
        require_zeroing(mode)
        shift_lanes = functools.partial(function, T)
        if isinstance(amount, ir.Value):
            check_or_warn(
                amount >= 0, "the shift amount must be non-negative, got {}; the direction is reversed", amount
            )
            source = src.read()
            result = apply_with_shadow_function(
                lambda data: shift_lanes(data, amount),
                lambda shadow: _shift_shadow(lambda lanes: shift_lanes(lanes, amount), shadow, source.data),
                source,
            )
        elif amount.count != src.count:
            raise InvalidSpecializationError("src and amount must have the same RegTrait")
        else:
            source, counts = src.read(), amount.read()
            result = apply_with_shadow_function(
                shift_lanes,
                lambda shadow, count_shadow: ir.select(
                    count_shadow != 0,
                    -1,
                    _shift_shadow(lambda lanes: shift_lanes(lanes, counts.data), shadow, source.data),
                ),
                source,
                counts,
            )
        dst.write(result, mask)


_define_shift(
    lane_operations.shift_left,
    "dst = src << amount. A signed type keeps its sign, but int64_t only for amounts below 32. "
    "An amount of at least the element width gives zero.",
    "ShiftLeft asc_shiftleft vshl",
    "ShiftLefts asc_shiftleft_scalar vshls",
    "A signed type keeps its sign bit, as in the manual's example. The vendor's 64-bit right shift and some of "
    "its operators expect a bit to be shifted into the sign; for that, shift the unsigned type.",
)
_define_shift(
    lane_operations.shift_right,
    "dst = src >> amount. A signed type keeps its sign.",
    "ShiftRight asc_shiftright vshr",
    "ShiftRights asc_shiftright_scalar vshrs",
    "",
)
