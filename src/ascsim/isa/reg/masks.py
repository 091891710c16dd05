"""Instructions that create masks and permute their bits."""

from enum import IntEnum
from typing import Any

from ascsim import ir
from ascsim.formats.element_types import Element, uint8_t, uint16_t, uint32_t
from ascsim.isa.common.mode_enums import HighLowPart, RegTrait
from ascsim.isa.reg.memory.element_widths import reject_register_pairs
from ascsim.isa.reg.overload_builders import ALL_TYPES, B8, B16, B32
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import enumeration
from ascsim.isa.spec.operands import Reference
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload, instruction
from ascsim.machine.registers import Mask, Register
from ascsim.sanitizer.definedness.propagation import ShadowedValue, make_defined_value, permute_with_shadow
from ascsim.sanitizer.pipe_races import deferred_races
from ascsim.state import byte_mask, emit_context
from ascsim.state.layout.registers import VL

_WIDTHS = {"b8": uint8_t, "b16": uint16_t, "b32": uint32_t}
_ANY_WIDTH = f"{ALL_TYPES} double"
_TRAIT = "RegTrait& reg_trait = RegTraitNumOne"


@enumeration("Reg::MaskPattern")
class MaskPattern(IntEnum):
    ALL = 0
    VL1 = 1
    VL2 = 2
    VL3 = 3
    VL4 = 4
    VL8 = 5
    VL16 = 6
    VL32 = 7
    VL64 = 8
    VL128 = 9
    M3 = 10
    M4 = 11
    H = 12
    Q = 13
    ALLF = 15


_RawPattern: Any = IntEnum("RawPattern", {f"PAT_{pattern.name}": pattern.value for pattern in MaskPattern})  # type: ignore[misc]
enumeration("RawPattern", scoped=False)(_RawPattern)


@enumeration("RawUpdate", scoped=False)
class RawUpdate(IntEnum):
    POST_UPDATE = 1


def get_lane_count(T: Element, reg_trait: Any) -> int:
    if reg_trait.REG_NUM == 2 and T.size < 8 and T.kind != "complex":
        raise InvalidSpecializationError(f"RegTraitNumTwo is for 64-bit and complex elements, not for {T}")
    return VL * int(reg_trait.REG_NUM) // T.size


def _make_pattern_words(pattern: MaskPattern, lanes: int) -> list[int]:
    name = pattern.name
    count = int(name[2:]) if name.startswith("VL") else {"H": lanes // 2, "Q": lanes // 4, "ALLF": 0}.get(name, lanes)
    flags = sum(1 << lane * VL // lanes for lane in range(0, min(count, lanes), {"M3": 3, "M4": 4}.get(name, 1)))
    return [flags >> start & (1 << 64) - 1 for start in range(0, VL, 64)]


@instruction(
    Overload(f"mask Reg::CreateMask<T, MaskPattern mode = ALL, {_TRAIT}>()", types=_ANY_WIDTH),
    (
        Overload(
            f"mask asc_create_mask_{suffix}(RawPattern mode)",
            aliases=[f"pset_{suffix}", f"pge_{suffix}"],
            T=T,
            reg_trait=RegTrait(1),
        )
        for suffix, T in _WIDTHS.items()
    ),
    fidelity="Only the lowest bit of an element is set. A count above the number of lanes makes them all active.",
    attributes=presets.REG_MASK,
)
def create_mask(result: Mask, T: Element, mode: MaskPattern | ir.Value, reg_trait: Any) -> None:
    """Create a mask from a pattern: all lanes, the first n, every third or fourth, the low half or quarter, or none."""
    lanes = get_lane_count(T, reg_trait)
    if isinstance(mode, MaskPattern):
        result.write(make_defined_value(ir.const(ir.u64, _make_pattern_words(mode, lanes))))
        return
    index = mode.cast(ir.u64)
    emit_context.check_or_abort(
        (index <= MaskPattern.Q) | (index == MaskPattern.ALLF), "{} is not a mask pattern", mode
    )
    rows = ir.define_constant_array(
        ir.u64, [word for pattern in MaskPattern for word in _make_pattern_words(pattern, lanes)]
    )
    result.write(
        make_defined_value(
            ir.load(
                byte_mask.BYTE_MASK_TYPE, rows + ir.minimum(index, len(MaskPattern) - 1) * byte_mask.BYTE_MASK_TYPE.size
            )
        )
    )


@instruction(
    Overload(f"mask Reg::UpdateMask<T, {_TRAIT}>(uint32_t& remaining)", types=_ANY_WIDTH),
    (
        Overload(text, T=T, reg_trait=RegTrait(1))
        for suffix, T in _WIDTHS.items()
        for text in (
            f"mask asc_update_mask_{suffix}(uint32_t& remaining)",
            f"mask plt_{suffix}(uint32_t& remaining, RawUpdate _post)",
        )
    ),
    attributes=presets.REG_MASK,
)
def update_mask(result: Mask, T: Element, remaining: Reference, reg_trait: Any) -> None:
    """Activate the first `remaining` lanes, then subtract the lane count from `remaining`, stopping at zero."""
    lanes, count = get_lane_count(T, reg_trait), remaining.read()
    active_count = ir.minimum(count, lanes)
    result.write(
        make_defined_value(
            byte_mask.make_prefix_mask(active_count * (VL // lanes)) & byte_mask.make_lane_lsb_mask(lanes)
        )
    )
    remaining.write(count - active_count)
    if emit_context.is_checking_enabled():
        deferred_races.record_remaining_lanes(active_count)


def _expand_flags(flags: ir.Value, T: Element) -> ir.Value:
    """Expand one flag per lane of type `T` to one flag per byte."""
    for level in range(T.size.bit_length() - 1):
        flags = byte_mask.interleave_with_zeros(flags, 1 << level)
        flags = flags | flags << (1 << level)
    return flags


def _make_interleave_overloads(name: str, legacy_name: str, c_name: str, intrinsic: str) -> list[Overload]:
    operands = "(mask& dst0, mask& dst1, mask src0, mask src1)"
    return [
        Overload(f"Reg::{name}<T>{operands}", types=f"{B8} {B16} {B32}", aliases=[f"Reg::{legacy_name}"]),
        *(
            Overload(f"{c_name}_{suffix}{operands}", aliases=[f"{intrinsic}_{suffix}"], T=T)
            for suffix, T in _WIDTHS.items()
        ),
    ]


def write_destinations(
    dst0: Mask | Register, dst1: Mask | Register, first: ShadowedValue, second: ShadowedValue
) -> None:
    emit_context.check_or_abort(dst0.address != dst1.address, "dst0 and dst1 must be different registers")
    dst0.write(first)
    dst1.write(second)


@instruction(
    _make_interleave_overloads("Interleave", "MaskInterleave", "asc_intlv", "pintlv"), attributes=presets.REG_MASK
)
def interleave_masks(T: Element, dst0: Mask, dst1: Mask, src0: Mask, src1: Mask) -> None:
    """Interleave the bit groups of src0 and src1, one group per element, into dst0 and then dst1."""

    def interleave_words(part: slice) -> ShadowedValue:
        return permute_with_shadow(
            lambda a, suffix: (
                byte_mask.interleave_with_zeros(a[part], T.size)
                | byte_mask.interleave_with_zeros(suffix[part], T.size) << T.size
            ),
            src0.read(),
            src1.read(),
        )

    write_destinations(dst0, dst1, interleave_words(slice(2)), interleave_words(slice(2, 4)))


@instruction(
    _make_interleave_overloads("DeInterleave", "MaskDeInterleave", "asc_deintlv", "pdintlv"),
    attributes=presets.REG_MASK,
)
def deinterleave_masks(T: Element, dst0: Mask, dst1: Mask, src0: Mask, src1: Mask) -> None:
    """Split the concatenation of src0 and src1: the bits of even elements to dst0, of odd elements to dst1."""

    def extract_elements(bit_offset: int) -> ShadowedValue:
        return permute_with_shadow(
            lambda a, suffix: byte_mask.extract_even_groups(ir.concat(a, suffix) >> bit_offset, T.size),
            src0.read(),
            src1.read(),
        )

    write_destinations(dst0, dst1, extract_elements(0), extract_elements(T.size))


@instruction(
    Overload("Reg::Pack<HighLowPart part = LOWEST>(mask& dst, mask src)", aliases=["Reg::MaskPack"]),
    Overload("asc_pack_to_low(mask& dst, mask src)", aliases=["asc_pack"], part=HighLowPart.LOWEST),
    Overload("asc_pack_to_high(mask& dst, mask src)", aliases=["asc_pack_v2"], part=HighLowPart.HIGHEST),
    attributes=presets.REG_MASK,
)
def pack_mask(dst: Mask, src: Mask, part: HighLowPart) -> None:
    """Pack the even bits of src into one half of dst. The other half becomes zero."""
    word_indices = [-1, -1, 0, 1] if part is HighLowPart.HIGHEST else [0, 1, -1, -1]
    dst.write(permute_with_shadow(lambda flags: byte_mask.extract_even_groups(flags)[word_indices], src.read()))


@instruction(
    Overload("Reg::UnPack<HighLowPart part = LOWEST>(mask& dst, mask src)", aliases=["Reg::MaskUnPack"]),
    Overload("asc_unpack_lower(mask& dst, mask src)", part=HighLowPart.LOWEST),
    Overload("asc_unpack_upper(mask& dst, mask src)", part=HighLowPart.HIGHEST),
    attributes=presets.REG_MASK,
)
def unpack_mask(dst: Mask, src: Mask, part: HighLowPart) -> None:
    """Expand one half of src into the even bits of dst. The odd bits become zero."""
    dst.write(
        permute_with_shadow(lambda flags: byte_mask.interleave_with_zeros(flags[2 * part : 2 * part + 2]), src.read())
    )


@instruction(
    Overload("Reg::MaskGenWithRegTensor<T, int16_t offset = 0>(mask& dst, reg<T> src)", types=f"{B16} {B32}"),
    Overload("asc_copy(mask& dst, reg<T> src, int16_t offset)", types="uint16_t uint32_t"),
    attributes=presets.REG_MASK,
    order=2,
)
def extract_mask_from_register(T: Element, dst: Mask, src: Register, offset: int | ir.Value) -> None:
    """Read src as an array of masks with one bit per lane, and select the mask at index `offset`."""
    reject_register_pairs("this overload", src)
    size = src.lanes // 8
    if isinstance(offset, int) and offset not in range(VL // size):
        raise InvalidSpecializationError(f"offset {offset} is not in [0, {VL // size - 1}]")
    index = ir.coerce(ir.i16, offset)
    emit_context.check_or_abort(index.as_unsigned() < VL // size, "offset {} is not in [0, {}]", index, VL // size - 1)

    def extract_mask(data: ir.Value) -> ir.Value:
        row = ir.allocate_stack_bytes(VL)
        ir.store(row, data)
        return _expand_flags(ir.load(ir.u8[size], row + index.cast(ir.u64) * size), T)

    dst.write(permute_with_shadow(extract_mask, src.read()))


@instruction(
    Overload("mask Reg::MoveMask<T>()", types=f"{B16} {B32}"),
    (
        Overload(f"mask asc_get_mask_spr_{suffix}()", aliases=[f"movp_{suffix}"], T=_WIDTHS[suffix])
        for suffix in ("b16", "b32")
    ),
    attributes=presets.REG_MASK,
)
def read_vector_mask(result: Mask, T: Element) -> None:
    """Read the mask that SetVectorMask set, with each flag repeated over the bits of one element."""
    flags = ~emit_context.get_core_state().vector.masked_off.vector()
    result.write(make_defined_value(_expand_flags(flags.bitcast(ir.u8)[: VL // 8 // T.size], T)))
