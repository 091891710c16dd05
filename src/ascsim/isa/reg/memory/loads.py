"""Aligned loads of consecutive bytes into one register or two."""

import functools
from collections.abc import Sequence

from ascsim import ir
from ascsim.isa.reg.memory.addressing import (
    Offset,
    PostLiteral,
    make_c_overloads_with_update,
    require_update,
    resolve_address,
)
from ascsim.isa.reg.memory.distributions import LOADS, LoadDist, get_element_size, make_deinterleave_layouts
from ascsim.isa.reg.memory.element_widths import ANY_WIDTH, list_c_type_pairs, reject_register_pairs
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload, instruction
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Pointer, Register
from ascsim.sanitizer.definedness.propagation import ShadowedValue
from ascsim.state.layout.registers import BLOCK, VL


def _read_contiguous(address: ir.Value, size: int, dst: Register) -> list[ShadowedValue]:
    read = functools.partial(ub_access.read, size=min(size, VL), alignment=min(size, BLOCK), register_id=dst.address)
    return [read(address + start, is_second_register=start > 0) for start in range(0, size, VL)]


def _write_deinterleaved(even: Register, odd: Register, sources: Sequence[ShadowedValue], width: int) -> None:
    for register, layout in zip((even, odd), make_deinterleave_layouts(width), strict=True):
        register.write(layout.apply(*sources))


def write_loaded_bytes(dst: Register, sources: Sequence[ShadowedValue]) -> None:
    """Write the consecutive bytes `sources` to `dst`. A register pair holds the halves of each element separately."""
    if dst.count == 2:
        _write_deinterleaved(dst.get_part(0), dst.get_part(1), sources, dst.element.size // 2)
    else:
        dst.write(sources[0])


def _resolve_distribution(dist: LoadDist | str, register: Register) -> LoadDist:
    """Resolve `dist`. In the C API it is a name template, completed by the element width."""
    return LoadDist[dist.format(register.element.bits)] if isinstance(dist, str) else dist


def _make_cxx_overloads(destinations: str, dist: str) -> list[Overload]:
    texts = (
        f"<T, {dist}>({destinations}, ub<T> src)",
        f"<T, PostLiteral post_mode, {dist}>({destinations}, ub<T>& src, int32_t offset)",
        f"<T, {dist}>({destinations}, ub<T> src, AddrReg offset)",
    )
    return [Overload(f"Reg::LoadAlign{text}", aliases=["Reg::DataCopy"], types=ANY_WIDTH) for text in texts]


def _make_c_load_overloads(suffix: str, dist: str, *widths: int, legacy_suffix: str = "") -> list[Overload]:
    return make_c_overloads_with_update(
        f"asc_loadalign{suffix}",
        "reg<T>& dst, ub<P>{ref} src{offset}",
        legacy_names=[f"asc_loadalign{legacy_suffix}"] if legacy_suffix else [],
        types=list_c_type_pairs(*widths),
        dist=dist,
    )


@instruction(
    _make_cxx_overloads("reg<T>& dst", "LoadDist dist = DIST_NORM"),
    _make_c_load_overloads("", "DIST_NORM", 8, 16, 32, 64),
    _make_c_load_overloads("_brc_elem", "DIST_BRC_B{}", 8, 16, 32, legacy_suffix="_brc"),
    _make_c_load_overloads("_brc_datablock", "DIST_BLK", 8, 16, 32, legacy_suffix="_brc_v2"),
    _make_c_load_overloads("_brc_elem2datablock", "DIST_E2B_B{}", 16, 32, legacy_suffix="_brc_v3"),
    _make_c_load_overloads("_upsample", "DIST_US_B{}", 8, 16),
    _make_c_load_overloads("_downsample", "DIST_DS_B{}", 8, 16),
    _make_c_load_overloads("_unpack", "DIST_UNPACK_B{}", 8, 16, 32),
    _make_c_load_overloads("_unpack4", "DIST_UNPACK4_B8", 8, legacy_suffix="_unpack_v2"),
    attributes=presets.REG_LOAD,
)
def load_aligned(
    dst: Register, src: Pointer, dist: LoadDist | str, offset: Offset = None, post_mode: PostLiteral | None = None
) -> None:
    """Load a register from UB: contiguous, broadcast, resampled or zero-extended."""
    require_update(post_mode)
    dist = _resolve_distribution(dist, dst)
    if isinstance(offset, ir.StructView):
        reject_register_pairs("the overload with an AddrReg", dst)
    with resolve_address(src, offset, post_mode) as address:
        if dist is LoadDist.DIST_NORM:
            write_loaded_bytes(dst, _read_contiguous(address, dst.count * VL, dst))
        elif dist not in LOADS:
            raise InvalidSpecializationError(f"{dist.name} is not a mode for loading one register")
        elif dst.count == 2:
            raise InvalidSpecializationError(f"RegTraitNumTwo takes only DIST_NORM, not {dist.name}")
        else:
            size, layout = LOADS[dist]
            dst.write(layout.apply(*_read_contiguous(address, size, dst)))


@instruction(
    _make_cxx_overloads("reg<T>& dst0, reg<T>& dst1", "LoadDist dist"),
    make_c_overloads_with_update(
        "asc_loadalign_deintlv",
        "reg<T>& dst0, reg<T>& dst1, ub<P>{ref} src{offset}",
        types=list_c_type_pairs(8, 16, 32),
        dist="DIST_DINTLV_B{}",
    ),
    attributes=presets.REG_LOAD,
)
def load_deinterleaved(
    dst0: Register,
    dst1: Register,
    src: Pointer,
    dist: LoadDist | str,
    offset: Offset = None,
    post_mode: PostLiteral | None = None,
) -> None:
    """Read 2 x VL bytes: even elements into dst0 and odd elements into dst1."""
    require_update(post_mode)
    reject_register_pairs("a load into two registers", dst0, dst1)
    dist = _resolve_distribution(dist, dst0)
    if "_DINTLV_" not in dist.name:
        raise InvalidSpecializationError(f"a load into two registers takes a DIST_DINTLV mode, not {dist.name}")
    with resolve_address(src, offset, post_mode) as address:
        _write_deinterleaved(dst0, dst1, _read_contiguous(address, 2 * VL, dst0), get_element_size(dist))
