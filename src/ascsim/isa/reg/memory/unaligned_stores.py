"""Element-aligned stores. Bytes past the last block boundary are buffered in the unaligned register."""

import ctypes
from dataclasses import replace

from ascsim import ir
from ascsim.formats.element_types import uint8_t
from ascsim.isa.reg import ar_register
from ascsim.isa.reg.memory import unaligned_state
from ascsim.isa.reg.memory.addressing import UPDATE, PostLiteral, add_offset, require_update, resolve_address
from ascsim.isa.reg.memory.element_widths import (
    ANY_WIDTH,
    get_element_alignment,
    list_c_type_pairs,
    list_types,
    reject_register_pairs,
)
from ascsim.isa.reg.memory.masks import MASK_BYTES, pack_mask_bits
from ascsim.isa.reg.memory.stores import read_in_memory_order
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Mask, Pointer, Register
from ascsim.sanitizer.definedness.propagation import ShadowedValue, make_defined_value
from ascsim.state import byte_mask, emit_context
from ascsim.state.block_addresses import round_down_to_block
from ascsim.state.layout.registers import BLOCK, VL, RegisterSlot
from ascsim.state.layout.unaligned_register import UnalignedRegister

_C_TYPES = list_c_type_pairs(8, 16, 32, 64, pointer_first=True)
_POST_MODE = "PostLiteral post_mode = POST_MODE_UPDATE"


def _get_pending_flags(ureg: UnalignedRegister[ir.Value]) -> ir.Value:
    """Return one bit per byte of the block, set for the pending bytes."""
    flags: ir.Value = ((1 << ureg.pending) - 1) << ureg.address % BLOCK
    return flags.cast(ir.u32)


def _join_shadow(
    ureg: UnalignedRegister[ir.Value], value: ShadowedValue, block_offset: ir.Value, tail_offset: ir.Value
) -> ShadowedValue:
    """Return the shadow of the pending bytes followed by `value`; `ureg` retains that of the block at `tail_offset`."""
    pending_shadow = ureg.undefined & _get_pending_flags(ureg)
    loads = value.loads | ir.select(ureg.pending != 0, ureg.loads, 0)
    origin, undefined, tail_shadow = (
        ir.select(pending_shadow != 0, ureg.origin, value.origin),
        ir.LocalVariable(byte_mask.make_empty_mask()),
        ir.LocalVariable(0, ir.u32),
    )
    with ir.if_unlikely((pending_shadow != 0) | value.undefined.any()):
        words = value.undefined.bitcast(ir.u32).resize(16)
        earlier = words[[-1, *range(15)]].cast(ir.u64)
        shifted = ((words.cast(ir.u64) << 32 | earlier) << block_offset >> 32).cast(ir.u32)
        shifted = shifted.with_lane(0, shifted[0] | pending_shadow)
        undefined.value, tail_shadow.value = shifted[:8].bitcast(ir.u64), shifted[tail_offset // BLOCK]
    ureg.undefined, ureg.origin, ureg.loads = tail_shadow.value, origin, loads
    return ShadowedValue(value.data, undefined.value, origin, loads)


def _write_window(
    address: ir.Value, window: ir.Value, begin: ir.Value, end: ir.Value, shadow: ShadowedValue, via: ir.Value
) -> None:
    """Write bytes `begin` to `end` of `window`. Whole blocks are written in power-of-two sizes, faster than masked."""
    with ir.if_else((begin == 0) & ~shadow.undefined.any(), likely=True) as otherwise:
        for size in (VL, VL // 2, VL // 4, BLOCK):
            with ir.if_then(end & size != 0):
                start = end & -2 * size
                part = replace(shadow, data=ir.load(ir.u8[size], window + start), undefined=byte_mask.make_empty_mask())
                ub_access.write(address + start, part, size, register_id=via)
        otherwise()
        active = byte_mask.make_prefix_mask(end) & ~byte_mask.make_prefix_mask(begin)
        ub_access.write(address, replace(shadow, data=ir.load(ir.u8[VL], window)), active_bytes=active, register_id=via)


@ir.out_of_line(ir.u64, ir.u64, ir.u64, ir.u64, ir.u64)
def _append_bytes(state: ir.Value, address: ir.Value, source: ir.Value, size: ir.Value, via: ir.Value) -> None:
    """Append `size` bytes of the register at `source`, and write up to the last block boundary."""
    ureg, value = UnalignedRegister[ir.Value].view_at(state), Register(source, uint8_t).read()
    unaligned_state.check_not_loading(ureg)
    unaligned_state.discard_pending_if(
        unaligned_state.addresses_differ(ureg.address + ureg.pending, address), ureg, address
    )
    block_offset = address % BLOCK
    block, begin, end = address - block_offset, block_offset - ureg.pending, block_offset + size
    boundary = round_down_to_block(end)

    window = ir.allocate_stack_bytes(VL + 2 * BLOCK)
    ir.store(window, ureg.block.vector())
    ir.store(window + block_offset, value.data)
    shadow = _join_shadow(ureg, value, block_offset, boundary) if emit_context.is_checking_enabled() else value
    with ir.if_then(boundary != 0):
        _write_window(block, window, begin, boundary, shadow, via)
    ureg.block[0], ureg.register_id = ir.freeze(ir.load(ir.u8[BLOCK], window + boundary)), via
    first = ir.maximum(begin, boundary)
    unaligned_state.set_pending(ureg, block + first, end - first)


def _append_value(
    ureg: UnalignedRegister[ir.Value], address: ir.Value, value: ShadowedValue, size: ir.Value | int, via: ir.Value
) -> None:
    staged = Register(ir.allocate_stack_bytes(ctypes.sizeof(RegisterSlot)), uint8_t)
    staged.write(value)
    _append_bytes(ir.address_of(ureg), address, staged.address, size, via)


def _require_count_in_range(count: ir.Value, src: Register) -> None:
    emit_context.check_or_abort(
        count <= src.lanes, f"cannot store {{}} elements of a register that has {src.lanes}", count
    )


def _split_size(size: ir.Value, src: Register) -> list[ir.Value]:
    size = size.cast(ir.u64)
    return [size] if src.count == 1 else [ir.minimum(size, VL), ir.maximum(size, VL) - VL]


def _store_register(ureg: UnalignedRegister[ir.Value], address: ir.Value, src: Register, size: ir.Value) -> None:
    ub_access.check_alignment(address, get_element_alignment(src.element))
    _require_count_in_range(size.cast(ir.u32) // src.element.size, src)
    sizes = _split_size(size, src)
    if src.count == 1:
        _append_bytes(ir.address_of(ureg), address, src.address, sizes[0], src.address)
    else:
        for start, value, part in zip((address, address + sizes[0]), read_in_memory_order(src), sizes, strict=True):
            _append_value(ureg, start, value, part, src.address)


def _make_cxx_overload(text: str, legacy_name: str = "Reg::DataCopyUnAlign", types: str = ANY_WIDTH) -> Overload:
    return Overload(text, aliases=[legacy_name], types=types)


@instruction(
    _make_cxx_overload(f"Reg::StoreUnAlign<T, {_POST_MODE}>(ub<T>& dst, reg<T> src, UnalignReg& ureg, uint32_t count)"),
    Overload("asc_storeunalign(ub<P> dst, UnalignReg& ureg, reg<T> src, uint32_t count)"),
    Overload("asc_storeunalign_postupdate(ub<P>& dst, UnalignReg& ureg, reg<T> src, uint32_t count)", post_mode=UPDATE),
    types=_C_TYPES,
    fidelity="Pending bytes are discarded when the address jumps; the hardware writes them to a wrong address.",
    attributes=presets.REG_STORE,
    order=1,
)
def store_unaligned(
    dst: Pointer,
    src: Register,
    ureg: UnalignedRegister[ir.Value],
    count: ir.Value,
    post_mode: PostLiteral | None = None,
) -> None:
    """Store the first `count` elements. Those past the last block boundary are buffered in `ureg`."""
    require_update(post_mode)
    _require_count_in_range(count, src)
    _store_register(ureg, dst.address, src, count * src.element.size)
    if post_mode is UPDATE:
        dst.update_reference(dst.get_element_address(count))


@instruction(
    _make_cxx_overload(f"Reg::StoreUnAlign<T, {_POST_MODE}>(ub<T> dst, reg<T> src, UnalignReg& ureg, AddrReg& offset)"),
    Overload("asc_storeunalign_postupdate(ub<P> dst, UnalignReg& ureg, reg<T> src, AddrReg& offset)", types=_C_TYPES),
    fidelity="As many elements are stored as the innermost loop's stride, and the AddrReg moves past them.",
    attributes=presets.REG_STORE,
    order=1,
)
def store_unaligned_at_offset(
    dst: Pointer,
    src: Register,
    ureg: UnalignedRegister[ir.Value],
    offset: ir.StructView,
    post_mode: PostLiteral = UPDATE,
) -> None:
    """Store at dst + offset, up to the address of the next loop iteration."""
    require_update(post_mode)
    reject_register_pairs("the overload with an AddrReg", src)
    _store_register(ureg, add_offset(dst.address, offset.offset), src, offset.step)
    offset.offset += offset.step


@instruction(
    _make_cxx_overload(f"Reg::StoreUnAlign<T, {_POST_MODE}>(ub<T> dst, reg<T> src, UnalignReg& ureg)"),
    Overload("asc_storeunalign_postupdate(ub<P> dst, UnalignReg& ureg, reg<T> src)", types=_C_TYPES),
    fidelity="With POST_MODE_NORMAL the stored bytes are subtracted from AR, so that the address does not move.",
    attributes=presets.REG_STORE,
    order=1,
)
def store_squeezed(
    dst: Pointer, src: Register, ureg: UnalignedRegister[ir.Value], post_mode: PostLiteral = UPDATE
) -> None:
    """Store the result of the last Squeeze with STORE_REG at dst plus the previous value of AR."""
    reject_register_pairs("the overload that follows a Squeeze", src)
    offset, size = ar_register.consume_squeeze(advance=post_mode is UPDATE)
    _store_register(ureg, add_offset(dst.address, offset), src, size)


@instruction(
    _make_cxx_overload("Reg::StoreUnAlign<T>(ub<T>& dst, mask src, UnalignReg& ureg)", types=list_types(16, 32)),
    Overload("asc_storeunalign_postupdate(ub<T>& dst, UnalignReg& ureg, mask src)", types="uint8_t uint16_t uint32_t"),
    attributes=presets.REG_STORE,
    order=1,
)
def store_mask_unaligned(dst: Pointer, src: Mask, ureg: UnalignedRegister[ir.Value]) -> None:
    """Store one bit for each element of type T, and move `dst` past them."""
    size = MASK_BYTES // dst.element.size
    ub_access.check_alignment(dst.address, size if size < BLOCK else 1)
    _append_value(ureg, dst.address, pack_mask_bits(src, dst.element.size), size, src.address)
    dst.update_reference(dst.address + size)


@ir.out_of_line(ir.u64)
def _flush_pending(state: ir.Value) -> None:
    ureg = UnalignedRegister[ir.Value].view_at(state)
    unaligned_state.check_not_loading(ureg)
    with ir.if_then(ureg.pending != 0):
        value = make_defined_value(ureg.block.vector().resize(VL))
        if emit_context.is_checking_enabled():
            value = ShadowedValue(
                value.data,
                byte_mask.make_empty_mask().with_lane(0, ureg.undefined.cast(ir.u64)),
                ureg.origin,
                ureg.loads,
            )
        active = byte_mask.make_empty_mask().with_lane(0, _get_pending_flags(ureg).cast(ir.u64))
        ub_access.write(
            round_down_to_block(ureg.address), value, BLOCK, active_bytes=active, register_id=ureg.register_id
        )
        unaligned_state.set_pending(ureg, ureg.address, ir.const(ir.u64, 0))


def _make_post_overload(text: str) -> Overload:
    return _make_cxx_overload(f"Reg::StoreUnAlignPost{text}", "Reg::DataCopyUnAlignPost")


@instruction(
    _make_post_overload(f"<T, {_POST_MODE}>(ub<T>& dst, UnalignReg& ureg, int32_t offset)"),
    Overload("asc_storeunalign_post(ub<T> dst, UnalignReg& ureg, int32_t offset)"),
    Overload("asc_storeunalign_post_postupdate(ub<T>& dst, UnalignReg& ureg, int32_t offset)", post_mode=UPDATE),
    types=ANY_WIDTH,
    attributes=presets.REG_STORE,
)
def end_unaligned_stores(
    dst: Pointer, ureg: UnalignedRegister[ir.Value], offset: ir.Value, post_mode: PostLiteral | None = None
) -> None:
    """Write the pending bytes. They must end at dst + offset, or with a post-update at `dst`, which then moves."""
    with resolve_address(dst, offset, post_mode) as address:
        unaligned_state.discard_pending_if(
            unaligned_state.addresses_differ(ureg.address + ureg.pending, address), ureg, address
        )
        _flush_pending(ir.address_of(ureg))


@instruction(
    _make_post_overload("<T>(ub<T> _dst, UnalignReg& ureg)"),
    _make_post_overload("<T>(ub<T> _dst, UnalignReg& ureg, AddrReg _offset)"),
    Overload("asc_storeunalign_post(ub<T> _dst, UnalignReg& ureg)"),
    Overload("asc_storeunalign_post(ub<T> _dst, UnalignReg& ureg, AddrReg _offset)"),
    types=ANY_WIDTH,
    fidelity="The manual's examples disagree on the address that the overloads with AR or an AddrReg need, so it is "
    "not checked: the pending bytes are written to the address of their store.",
    attributes=presets.REG_STORE,
)
def end_unaligned_stores_by_register(ureg: UnalignedRegister[ir.Value]) -> None:
    """Write the pending bytes of a sequence whose address was in AR or in an AddrReg."""
    _flush_pending(ir.address_of(ureg))


@instruction(
    Overload("Reg::Store<T>(ub<T> dst, reg<T> src)", types=ANY_WIDTH),
    Overload("Reg::Store<T>(ub<T> dst, reg<T> src, uint32_t count)", types=ANY_WIDTH),
    Overload("asc_store(ub<P> dst, reg<T> src)"),
    Overload("asc_store(ub<P> dst, reg<T> src, uint32_t count)"),
    types=_C_TYPES,
    attributes=presets.REG_STORE,
)
def store_element_aligned(dst: Pointer, src: Register, count: ir.Value | None = None) -> None:
    """Store the first `count` elements, by default 256 bytes of them, to any element's address."""
    active_masks: list[ir.Value | None] = [None]
    if count is not None:
        _require_count_in_range(count, src)
        active_masks = [byte_mask.make_prefix_mask(size) for size in _split_size(count * src.element.size, src)]
    for n, (value, active) in enumerate(zip(read_in_memory_order(src), active_masks, strict=False)):
        ub_access.write(
            dst.address + n * VL,
            value,
            alignment=get_element_alignment(src.element),
            active_bytes=active,
            register_id=src.address,
        )
