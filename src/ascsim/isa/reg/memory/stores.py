"""Aligned stores of one register or two to consecutive bytes."""

from ascsim import ir
from ascsim.isa.reg.memory import mask_definedness
from ascsim.isa.reg.memory.addressing import (
    Offset,
    PostLiteral,
    make_c_overloads,
    make_c_overloads_with_update,
    require_update,
    resolve_address,
)
from ascsim.isa.reg.memory.distributions import PACKING_STORES, StoreDist, get_element_size, make_interleave_layouts
from ascsim.isa.reg.memory.element_widths import ANY_WIDTH, list_c_type_pairs, reject_register_pairs
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload, instruction
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Mask, Pointer, Register
from ascsim.sanitizer.definedness.propagation import ShadowedValue
from ascsim.state import byte_mask
from ascsim.state.layout.registers import VL


def read_in_memory_order(src: Register, mask: Mask | None = None) -> list[ShadowedValue]:
    """Return the bytes of `src` in memory order, VL at a time, with the halves of a register pair interleaved."""
    parts = [src.get_part(n).read() for n in range(src.count)]
    if mask:
        parts = [mask_definedness.propagate_mask(part, mask, src.lanes) for part in parts]
    return (
        parts if src.count == 1 else [layout.apply(*parts) for layout in make_interleave_layouts(src.element.size // 2)]
    )


def _resolve_distribution(dist: StoreDist | str, register: Register) -> StoreDist:
    """Resolve `dist`. In the C API it is a name template, completed by the element width."""
    return StoreDist[dist.format(register.element.bits)] if isinstance(dist, str) else dist


def _make_cxx_overload(text: str) -> Overload:
    return Overload(f"Reg::StoreAlign{text}", aliases=["Reg::DataCopy"], types=ANY_WIDTH)


def _make_c_store_overloads(
    suffix: str, dist: str, *widths: int, mask: str = ", mask mask", legacy_suffix: str = ""
) -> list[Overload]:
    return make_c_overloads_with_update(
        f"asc_storealign{suffix}",
        "ub<P>{ref} dst, reg<T> src{offset}" + mask,
        legacy_names=[f"asc_storealign{legacy_suffix}"] if legacy_suffix else [],
        types=list_c_type_pairs(*widths, pointer_first=True),
        dist=dist,
    )


def _store_contiguous(address: ir.Value, src: Register, mask: Mask) -> None:
    active = mask.get_active_bytes(src.lanes)
    for n, value in enumerate(read_in_memory_order(src, mask)):
        ub_access.write(
            address + n * VL,
            value,
            active_bytes=active if src.count == 1 else byte_mask.duplicate_bits(active, n),
            register_id=src.address,
        )


def _store_by_mode(address: ir.Value, src: Register, mask: Mask, dist: StoreDist) -> None:
    lanes = VL // get_element_size(dist)
    value, active, size = mask_definedness.propagate_mask(src.read(), mask, lanes), mask.get_active_bytes(lanes), VL
    if layout := PACKING_STORES.get(dist):
        size = layout.result_size
        value, active = layout.apply(value), byte_mask.downsample_bits(active, VL // size)
    ub_access.write(address, value, size, active_bytes=active, register_id=src.address)


@instruction(
    _make_cxx_overload("<T, StoreDist dist = DIST_NORM>(ub<T> dst, reg<T> src, mask mask)"),
    _make_cxx_overload(
        "<T, PostLiteral post_mode, StoreDist dist = DIST_NORM>(ub<T>& dst, reg<T> src, int32_t offset, mask mask)"
    ),
    _make_cxx_overload("<T, StoreDist dist = DIST_NORM>(ub<T> dst, reg<T> src, AddrReg offset, mask mask)"),
    _make_c_store_overloads("", "DIST_NORM", 8, 16, 32),
    _make_c_store_overloads("_1st", "DIST_FIRST_ELEMENT_B{}", 8, 16, 32, mask=""),
    _make_c_store_overloads("_pack", "DIST_PACK_B{}", 16, 32, 64),
    _make_c_store_overloads("_pack_quarter", "DIST_PACK4_B32", 32, legacy_suffix="_pack_v2"),
    fidelity="A packing store leaves a gap for each inactive element; it does not compact the active ones.",
    attributes=presets.REG_STORE,
    order=2,
)
def store_aligned(
    dst: Pointer,
    src: Register,
    dist: StoreDist | str,
    mask: Mask | None = None,
    offset: Offset = None,
    post_mode: PostLiteral | None = None,
) -> None:
    """Store the active elements of a register, the low part of each, or the first element regardless of the mask."""
    require_update(post_mode)
    dist = _resolve_distribution(dist, src)
    if isinstance(offset, ir.StructView):
        reject_register_pairs("the overload with an AddrReg", src)
    if dist is not StoreDist.DIST_NORM:
        reject_register_pairs(dist.name, src)
        if src.element.size == 8 and dist is not StoreDist.DIST_PACK_B64:
            raise InvalidSpecializationError(f"64-bit elements take only DIST_NORM and DIST_PACK_B64, not {dist.name}")
    with resolve_address(dst, offset, post_mode) as address:
        if mask is None or "_FIRST_" in dist.name:
            ub_access.write(
                address, src.read(), get_element_size(dist), alignment=get_element_size(dist), register_id=src.address
            )
        elif dist is StoreDist.DIST_NORM:
            _store_contiguous(address, src, mask)
        elif "_NORM_" in dist.name or dist in PACKING_STORES:
            _store_by_mode(address, src, mask, dist)
        else:
            raise InvalidSpecializationError(f"{dist.name} is not a mode for storing one register")


@instruction(
    _make_cxx_overload("<T, StoreDist dist>(ub<T> dst, reg<T> src0, reg<T> src1, mask _mask)"),
    _make_cxx_overload("<T, StoreDist dist>(ub<T> dst, reg<T> src0, reg<T> src1, AddrReg offset, mask _mask)"),
    make_c_overloads(
        "asc_storealign_intlv",
        "ub<P> dst, reg<T> src0, reg<T> src1{offset}",
        types=list_c_type_pairs(8, 16, 32, pointer_first=True),
        dist="DIST_INTLV_B{}",
    ),
    attributes=presets.REG_STORE,
    order=2,
)
def store_interleaved(
    dst: Pointer, src0: Register, src1: Register, dist: StoreDist | str, offset: Offset = None
) -> None:
    """Write 2 x VL bytes, regardless of the mask: even elements from src0 and odd ones from src1."""
    reject_register_pairs("a store of two registers", src0, src1)
    dist = _resolve_distribution(dist, src0)
    if "_INTLV_" not in dist.name:
        raise InvalidSpecializationError(f"a store of two registers takes a DIST_INTLV mode, not {dist.name}")
    with resolve_address(dst, offset, None) as address:
        for n, layout in enumerate(make_interleave_layouts(get_element_size(dist))):
            ub_access.write(address + n * VL, layout.apply(src0.read(), src1.read()), register_id=src0.address)
