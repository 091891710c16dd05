"""Instructions that gather or scatter elements or blocks by byte offsets."""

import functools
from collections.abc import Iterator
from ctypes import c_uint32
from typing import Any

import numpy as np

from ascsim import ir
from ascsim.formats.element_types import Element, uint32_t
from ascsim.isa.common import lane_operations
from ascsim.isa.common.argument_checks import check_in_range
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import Record
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.isa.tensor.fill import make_block_operand
from ascsim.isa.tensor.iteration.active_lanes import (
    Extent,
    MaskMode,
    is_counter_mode,
    load_mask_register,
    set_mask_length,
)
from ascsim.isa.tensor.iteration.elementwise_loop import get_lane_count
from ascsim.isa.tensor.iteration.operand_access import (
    TensorOperand,
    allocate_register,
    check_disjoint,
    expand_to_byte_mask,
    load_repeat,
    read_bytes,
    rescale_mask,
    store_repeat,
    unpack_mask,
    write_blocks,
)
from ascsim.isa.tensor.overload_builders import (
    B64,
    REALS,
    RESERVED,
    UNARY,
    filter_maskable_types,
    get_mask_parameters,
    make_overloads,
)
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Pointer
from ascsim.sanitizer.definedness.propagation import ShadowedValue, make_defined_value, map_lanes, permute_with_shadow
from ascsim.state import byte_mask, emit_context
from ascsim.state.fault_deduplication import check_or_warn
from ascsim.state.layout.registers import BLOCK, VL
from ascsim.state.layout.unified_buffer import UB_BYTES

Record(
    "AscendC::GatherRepeatParams", f"uint8_t dstBlkStride = 1, uint16_t dstRepStride = 8, {RESERVED}", constructor=True
)

_BY_OFFSETS = f"{UNARY}, tensor<uint32_t> offsets, uint32_t base"
_MASK_FORM_TYPES = f"{filter_maskable_types(REALS)} {B64}"
_MAX_OFFSET = {1: 2**16 - 1, 2: 2**17 - 1}


def read_active_lanes(address: ir.Value, element: Element, active: ir.Value) -> ShadowedValue:
    register = allocate_register(element)
    load_repeat(register.address, address, BLOCK, expand_to_byte_mask(active, element))
    return register.read()


def _iterate_offset_chunks(
    packed: Pointer, offsets: Pointer, repeat_stride: Any = None, **extent_arguments: Any
) -> Iterator[tuple[ir.Value, ir.Value, ir.Value]]:
    """Emit a loop over 256-byte chunks of `offsets`. Yield the address in `packed`, the offsets and the lane mask."""
    size, count = packed.element.size, get_lane_count(packed)
    extent, chunk_lanes = Extent.from_arguments(count, **extent_arguments), min(count, VL // 4)
    step = TensorOperand(packed, 1, repeat_stride).get_repeat_bytes(count)
    for tensor in (packed, offsets):
        ub_access.check_alignment(tensor.address)
    for n in ir.for_range((extent.total + chunk_lanes - 1) // chunk_lanes):
        repeat, index = n // (count // chunk_lanes), n % (count // chunk_lanes)
        active = extent.get_active_lanes(repeat)[index].splat(1).resize(4)
        byte_offsets = read_active_lanes(offsets.get_element_address(n * chunk_lanes), uint32_t, active)
        ub_access.check_defined_lanes(byte_offsets, "an address")
        if size in _MAX_OFFSET:
            check_in_range(ir.reduce("umax", byte_offsets.data), "an offset", 0, _MAX_OFFSET[size])
        yield (
            packed.address + repeat * step + index * chunk_lanes * size,
            _round_offsets(byte_offsets.data[:chunk_lanes], size),
            active,
        )


def _round_offsets(offsets: ir.Value, element_size: int) -> ir.Value:
    """Round a vector of byte offsets down to multiples of `element_size`, and warn if that changes one."""
    remainders = offsets & (element_size - 1)
    message = f"a byte offset is not a multiple of the element size ({element_size} bytes), and is rounded down"
    check_or_warn(~remainders.any(), message)
    return offsets - remainders


def _get_base_address(tensor: Pointer, base: ir.Value) -> ir.Value:
    """Return the address `base` bytes into `tensor`. 64-bit elements are addressed as two 32-bit words."""
    ub_access.check_alignment(tensor.address, tensor.element.size)
    return tensor.address + _round_offsets(base.splat(1), min(tensor.element.size, 4))[0].cast(ir.u64)


@instruction(
    make_overloads(
        "Gather", _BY_OFFSETS, REALS, "uint8_t repeat_time, uint16_t repeat_stride", masked_types=_MASK_FORM_TYPES
    ),
    attributes=presets.TENSOR_GATHER_SCATTER,
)
def gather(T: Element, dst: Pointer, src: Pointer, offsets: Pointer, base: ir.Value, **extent_arguments: Any) -> None:
    """Load dst[n] from byte offset base + offsets[n] of src.

    Offsets are rounded down to whole elements. In normal mask mode, either kind of mask is loaded into the mask
    register.
    """
    base_address = _get_base_address(src, base)
    if isinstance(extent_arguments.get("mask"), ir.Value):
        with ir.if_then(~is_counter_mode()):
            set_mask_length(extent_arguments["mask"], MaskMode.NORMAL)
    check_disjoint(dst.address, 1, src.address, 1)
    for address, byte_offsets, active in _iterate_offset_chunks(dst, offsets, **extent_arguments):
        values = ub_access.gather(base_address, byte_offsets, T.size, unpack_mask(active, byte_offsets.type.lanes))
        write_blocks(address, BLOCK, values, expand_to_byte_mask(active, T))


@instruction(
    make_overloads(
        "Scatter", _BY_OFFSETS, REALS, "uint8_t repeat_time, uint8_t repeat_stride", masked_types=_MASK_FORM_TYPES
    ),
    attributes=presets.TENSOR_GATHER_SCATTER,
)
def scatter(T: Element, dst: Pointer, src: Pointer, offsets: Pointer, base: ir.Value, **extent_arguments: Any) -> None:
    """Store src[n] at byte offset base + offsets[n] of dst. Offsets are rounded down to elements, and must differ."""
    base_address = _get_base_address(dst, base)
    written_bitmap, offset_array = (
        ir.allocate_stack_bytes(UB_BYTES // T.size // 8),
        ir.allocate_stack_array(c_uint32 * (VL // 4)),
    )
    if emit_context.is_checking_enabled():
        ir.fill(written_bitmap, 0, UB_BYTES // T.size // 8)
    for address, byte_offsets, active in _iterate_offset_chunks(src, offsets, **extent_arguments):
        offset_array[0] = byte_offsets
        for lane in ir.for_each_set_bit(active[0]) if emit_context.is_checking_enabled() else ():
            element = offset_array[lane].cast(ir.u64) // T.size
            with ir.if_then(element < UB_BYTES // T.size):
                flags, flag = ir.load(ir.u8, written_bitmap + element // 8), 1 << (element.cast(ir.u8) % 8)
                emit_context.check_or_abort(
                    (flags & flag) == 0, "two elements have the same offset, {}", offset_array[lane]
                )
                ir.store(written_bitmap + element // 8, flags | flag)
        selected = unpack_mask(active, byte_offsets.type.lanes)
        ub_access.scatter(base_address, byte_offsets, T.size, read_active_lanes(address, T, active), selected)


def _gather_blocks(
    src: Pointer, offsets: Pointer, repeat: ir.Value, active_blocks: ir.Value | None = None
) -> ShadowedValue:
    byte_offsets = read_bytes(offsets.get_element_address(8 * repeat), BLOCK, uint32_t)
    ub_access.check_defined_lanes(byte_offsets, "an address")
    return ub_access.gather(src.address, byte_offsets.data[:8], BLOCK, active_blocks)


@instruction(
    Overload(f"AscendC::Gatherb<T>({UNARY}, tensor<uint32_t> offsets, uint8_t repeat_time, GatherRepeatParams params)"),
    types=REALS,
    attributes=presets.TENSOR_GATHER_SCATTER,
)
def gather_blocks(dst: Pointer, src: Pointer, offsets: Pointer, repeat_time: ir.Value, params: ir.StructView) -> None:
    """Load block n of dst from byte offset offsets[n] of src, eight blocks per repeat."""
    for tensor in (dst, src, offsets):
        ub_access.check_alignment(tensor.address)
    check_disjoint(dst.address, 1, src.address, 1)
    target = make_block_operand(dst, params)
    for repeat in ir.for_range(repeat_time.cast(ir.u64)):
        address = dst.address + repeat * target.get_repeat_bytes(0)
        write_blocks(address, target.block_bytes, _gather_blocks(src, offsets, repeat), byte_mask.make_full_mask())


@instruction(
    (
        Overload(
            "AscendC::BilinearInterpolation<T>(tensor<T> dst, tensor<T> src, tensor<uint32_t> offsets,"
            f" tensor<T> weights, {mask}, uint8_t h_repeat, bool by_block, uint16_t block_stride, uint16_t v_offset,"
            " uint8_t v_repeat, tensor<uint8_t> _scratch)"
        )
        for mask in get_mask_parameters()
    ),
    types="half",
    attributes=presets.TENSOR_COMPOSITE,
)
def bilinear_interpolation(
    T: Element,
    dst: Pointer,
    src: Pointer,
    offsets: Pointer,
    weights: Pointer,
    mask: Any,
    h_repeat: ir.Value,
    by_block: ir.Value,
    block_stride: ir.Value,
    v_offset: ir.Value,
    v_repeat: ir.Value,
) -> None:
    """Compute vRepeat weighted sums of hRepeat gathered repeats, with one weight per repeat or per block.

    Each product is rounded, then added to a sum that starts at +0. Counter mode is ignored, and sharedTmpBuffer is not
    accessed.
    """
    count, total = get_lane_count(dst), allocate_register(T)
    columns, step = h_repeat.cast(ir.u64), v_offset.cast(ir.u64)
    load_mask_register(mask)
    flags = (
        ir.load(ir.u64[2], mask.address).resize(4)
        if isinstance(mask, Pointer)
        else byte_mask.make_prefix_mask(ir.minimum(mask, count))
    )
    active = rescale_mask(flags, T.bits, 8)
    for tensor in (src, offsets):
        ub_access.check_alignment(tensor.address)
    ub_access.check_alignment(weights.address, T.size)
    with ir.if_then(by_block):
        ub_access.check_alignment(weights.address, 8 * T.size)
    for row in ir.for_range(v_repeat.cast(ir.u64)):
        ub_access.check_alignment(dst.get_element_address(row * step))
        total.write(make_defined_value(ir.const(T.lane[count], 0)))
        for column in ir.for_range(columns):
            repeat, weight_count = row * columns + column, ir.select(by_block, ir.const(ir.u64, 8), 1)
            factors = permute_with_shadow(
                lambda data: ir.select(by_block, data[np.arange(count) // (count // 8)], data[[0] * count]),
                read_bytes(weights.get_element_address(repeat * weight_count), weight_count * T.size, T),
            )
            blocks = _gather_blocks(src, offsets, repeat, active.bitcast(ir.u32) != 0).bitcast(T.lane)
            products = map_lanes(functools.partial(lane_operations.mul, T), blocks, factors)
            total.write(map_lanes(functools.partial(lane_operations.add, T), total.read(), products))
        store_repeat(total.address, dst.get_element_address(row * step), block_stride.cast(ir.u64) * BLOCK, active)
