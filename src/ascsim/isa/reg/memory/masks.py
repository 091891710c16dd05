"""Aligned loads and stores of mask registers."""

from collections.abc import Callable
from enum import IntEnum

from ascsim import ir
from ascsim.isa.reg.memory.addressing import (
    Offset,
    PostLiteral,
    make_c_overloads_with_update,
    require_update,
    resolve_address,
)
from ascsim.isa.reg.memory.element_widths import ANY_WIDTH
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import enumeration
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload, instruction
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Mask, Pointer
from ascsim.sanitizer.definedness.propagation import ShadowedValue, permute_with_shadow
from ascsim.state import byte_mask
from ascsim.state.layout.registers import BLOCK, VL

MASK_BYTES = VL // 8


@enumeration("Reg::MaskDist")
class MaskDist(IntEnum):
    DIST_NORM = 0
    DIST_US = 1
    DIST_DS = 2
    DIST_PACK = 1


# The bytes read by each mode, and their conversion to a mask.
_LOADS: dict[MaskDist, tuple[int, Callable[[ir.Value], ir.Value]]] = {
    MaskDist.DIST_NORM: (MASK_BYTES, lambda data: data.bitcast(ir.u64)),
    MaskDist.DIST_US: (MASK_BYTES // 2, byte_mask.duplicate_bits),
    MaskDist.DIST_DS: (MASK_BYTES * 2, byte_mask.downsample_bits),
}


def pack_mask_bits(mask: Mask, factor: int) -> ShadowedValue:
    """Return every `factor`th bit of `mask`, packed at the start of a register."""
    return permute_with_shadow(
        lambda data: byte_mask.downsample_bits(data, factor).bitcast(ir.u8).resize(VL), mask.read()
    )


def _make_cxx_overloads(name: str, operands: str) -> list[Overload]:
    texts = (
        f"<T, MaskDist dist = DIST_NORM>({operands.format('')})",
        f"<T, PostLiteral post_mode, MaskDist dist = DIST_NORM>({operands.format('&')}, int32_t offset)",
        f"<T, MaskDist dist = DIST_NORM>({operands.format('')}, AddrReg offset)",
    )
    return [Overload(name + text, aliases=["Reg::DataCopy"], types=ANY_WIDTH) for text in texts]


def _make_c_load_overloads(name: str, dist: MaskDist) -> list[Overload]:
    return make_c_overloads_with_update(name, "mask& dst, ub<uint32_t>{ref} src{offset}", dist=dist)


def _make_c_store_overloads(name: str, dist: MaskDist) -> list[Overload]:
    return make_c_overloads_with_update(
        name, "ub<T>{ref} dst, mask src{offset}", types="uint8_t uint16_t uint32_t", dist=dist
    )


@instruction(
    _make_cxx_overloads("Reg::LoadAlign", "mask& dst, ub<T>{} src"),
    _make_c_load_overloads("asc_loadalign", MaskDist.DIST_NORM),
    _make_c_load_overloads("asc_loadalign_upsample", MaskDist.DIST_US),
    _make_c_load_overloads("asc_loadalign_downsample", MaskDist.DIST_DS),
    attributes=presets.REG_LOAD,
    order=1,
)
def load_mask(
    dst: Mask, src: Pointer, dist: MaskDist, offset: Offset = None, post_mode: PostLiteral | None = None
) -> None:
    """Load 256 mask bits from 32 bytes, from 16 with each bit doubled, or from the even bits of 64.

    `offset` is in bytes.
    """
    require_update(post_mode)
    size, to_mask = _LOADS[dist]
    with resolve_address(src, offset, post_mode, unit=1) as address:
        value = ub_access.read(address, size, alignment=min(size, BLOCK), register_id=dst.address).bitcast(ir.u8)
        dst.write(permute_with_shadow(lambda data: to_mask(data[:size]), value))


@instruction(
    _make_cxx_overloads("Reg::StoreAlign", "ub<T>{} dst, mask src"),
    _make_c_store_overloads("asc_storealign", MaskDist.DIST_NORM),
    _make_c_store_overloads("asc_storealign_pack", MaskDist.DIST_PACK),
    attributes=presets.REG_STORE,
    order=1,
)
def store_mask(
    dst: Pointer, src: Mask, dist: MaskDist, offset: Offset = None, post_mode: PostLiteral | None = None
) -> None:
    """Store a mask's 32 bytes, or with DIST_PACK its even bits as 16. `offset` is in bytes."""
    require_update(post_mode)
    if dist is MaskDist.DIST_DS:
        raise InvalidSpecializationError("a mask is stored with DIST_NORM or DIST_PACK, not DIST_DS")
    factor = 2 if dist is MaskDist.DIST_PACK else 1
    with resolve_address(dst, offset, post_mode, unit=1) as address:
        ub_access.write(
            address,
            pack_mask_bits(src, factor),
            MASK_BYTES // factor,
            alignment=MASK_BYTES // factor,
            register_id=src.address,
        )
