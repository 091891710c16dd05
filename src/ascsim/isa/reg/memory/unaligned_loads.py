"""Element-aligned loads. The bytes in the first block come from the unaligned register, not from UB."""

from dataclasses import replace

from ascsim import ir
from ascsim.isa.reg.memory import unaligned_state
from ascsim.isa.reg.memory.addressing import UPDATE, PostLiteral, add_offset, require_update
from ascsim.isa.reg.memory.element_widths import (
    ANY_WIDTH,
    get_element_alignment,
    list_c_type_pairs,
    reject_register_pairs,
)
from ascsim.isa.reg.memory.loads import write_loaded_bytes
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Pointer, Register
from ascsim.sanitizer.definedness.propagation import ShadowedValue
from ascsim.state import emit_context
from ascsim.state.block_addresses import round_down_to_block
from ascsim.state.layout.registers import BLOCK, VL
from ascsim.state.layout.unaligned_register import UnalignedRegister
from ascsim.state.layout.unified_buffer import UB_BYTES

_C_TYPES = list_c_type_pairs(8, 16, 32, 64)


def _read_block(address: ir.Value) -> ir.Value:
    """Read the block at `address` unchecked; the load that uses it is checked. Addresses past UB read its margin."""
    block_address = ir.minimum(round_down_to_block(address.cast(ir.u32)), UB_BYTES)
    return ir.load(ir.u8[BLOCK], emit_context.get_core_state().ub.host + block_address.cast(ir.u64))


def _cache_block(ureg: UnalignedRegister[ir.Value], address: ir.Value) -> None:
    ureg.block[0] = _read_block(address)
    ureg.address, ureg.loading, ureg.site = round_down_to_block(address), 1, emit_context.get_call_site()


def _merge_cached_head(value: ShadowedValue, ureg: UnalignedRegister[ir.Value], address: ir.Value) -> ShadowedValue:
    """Replace the head of `value` by the block cached in `ureg`, which is stale after a write or an address jump."""
    data, block_offset = value.data.bitcast(ir.u8), address % BLOCK
    head = ir.LocalVariable(data[:BLOCK])
    with ir.if_unlikely((block_offset != 0) & (ureg.block.vector() ^ _read_block(address)).any()):
        is_cached = ir.const(ir.u8, range(BLOCK)) < (BLOCK - block_offset).cast(ir.u8)
        head.value = ir.select(is_cached, ureg.block.vector(block_offset), head.value)
    return replace(value, data=ir.concat(head.value, *(data[n : n + BLOCK] for n in range(BLOCK, VL, BLOCK))))


def _read_unaligned(address: ir.Value, dst: Register) -> list[ShadowedValue]:
    alignment = get_element_alignment(dst.element)
    return [ub_access.read(address + n * VL, alignment=alignment, register_id=dst.address) for n in range(dst.count)]


def _make_cxx_overload(text: str, legacy_name: str = "Reg::DataCopyUnAlign") -> Overload:
    return Overload(text, aliases=[legacy_name], types=ANY_WIDTH)


@instruction(
    _make_cxx_overload("Reg::LoadUnAlignPre<T>(UnalignReg& ureg, ub<T> src)", "Reg::DataCopyUnAlignPre"),
    _make_cxx_overload(
        "Reg::LoadUnAlignPre<T>(UnalignReg& ureg, ub<T> src, AddrReg offset)", "Reg::DataCopyUnAlignPre"
    ),
    Overload("asc_loadunalign_pre(UnalignReg& ureg, ub<T> src)", types=ANY_WIDTH),
    Overload("asc_loadunalign_pre(UnalignReg& ureg, ub<T> src, AddrReg offset)", types=ANY_WIDTH),
    fidelity="Bounds and races are checked when a load uses the prepared bytes, not here.",
    attributes=presets.REG_LOAD,
)
def prepare_unaligned_load(
    ureg: UnalignedRegister[ir.Value], src: Pointer, offset: ir.StructView | None = None
) -> None:
    """Begin a sequence of unaligned loads: cache the block that contains `src` in `ureg`."""
    address = src.address if offset is None else add_offset(src.address, offset.offset)
    unaligned_state.discard_pending_if(ir.const(ir.boolean, 1), ureg, address)
    _cache_block(ureg, address)
    unaligned_state.record_preparation(ureg)


@instruction(
    _make_cxx_overload("Reg::LoadUnAlign<T>(reg<T>& dst, UnalignReg& ureg, ub<T> src)"),
    _make_cxx_overload(
        "Reg::LoadUnAlign<T, PostLiteral post_mode = POST_MODE_UPDATE>"
        "(reg<T>& dst, UnalignReg& ureg, ub<T>& src, uint32_t stride)"
    ),
    _make_cxx_overload(
        "Reg::LoadUnAlign<T>(reg<T>& dst, UnalignReg& ureg, ub<T> src, AddrReg& offset, uint32_t stride)"
    ),
    Overload("asc_loadunalign(reg<T>& dst, UnalignReg& ureg, ub<P> src)", types=_C_TYPES),
    Overload(
        "asc_loadunalign_postupdate(reg<T>& dst, UnalignReg& ureg, ub<P>& src, uint32_t stride)",
        types=_C_TYPES,
        post_mode=UPDATE,
    ),
    Overload(
        "asc_loadunalign_postupdate(reg<T>& dst, UnalignReg& ureg, ub<P> src, AddrReg& offset, uint32_t stride)",
        types=_C_TYPES,
    ),
    fidelity="The next load may begin where a post-update of at most VL bytes leaves the address, or else VL bytes "
    "later. One that begins on a block boundary takes nothing from the unaligned register.",
    attributes=presets.REG_LOAD,
)
def load_unaligned(
    dst: Register,
    ureg: UnalignedRegister[ir.Value],
    src: Pointer,
    stride: ir.Value | None = None,
    offset: ir.StructView | None = None,
    post_mode: PostLiteral | None = None,
) -> None:
    """Load a register from the address that the previous load or Pre prepared, then advance by `stride`."""
    require_update(post_mode)
    if post_mode is None:
        reject_register_pairs("an overload without a post-update", dst)
    address = src.address if offset is None else add_offset(src.address, offset.offset)
    first, *rest = _read_unaligned(address, dst)
    unaligned_state.check_prepared(ureg, address)
    unaligned_state.check_preparation_order(ureg, address)
    write_loaded_bytes(dst, [_merge_cached_head(first, ureg, address), *rest])
    step = ir.const(ir.u32, VL)
    if stride is not None and offset is not None:
        offset.offset += (stride * src.element.size).cast(ir.i32)
        step = ir.select(stride != 0, stride * src.element.size, step)
    elif stride is not None:
        step = stride * src.element.size
        src.update_reference(add_offset(address, step))
    _cache_block(ureg, add_offset(address, ir.minimum(step, dst.count * VL)))


@instruction(
    Overload("Reg::Load<T>(reg<T>& dst, ub<T> src)", types=ANY_WIDTH),
    Overload("asc_load(reg<T>& dst, ub<P> src)", types=_C_TYPES),
    attributes=presets.REG_LOAD,
)
def load_element_aligned(dst: Register, src: Pointer) -> None:
    """Load a register from any element's address."""
    reject_register_pairs("Load", dst)
    write_loaded_bytes(dst, _read_unaligned(src.address, dst))
