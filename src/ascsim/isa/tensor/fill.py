"""Instructions that fill a tensor: with a scalar, with indices, or with the elements of another."""

from dataclasses import replace
from typing import Any

import numpy as np

from ascsim import ir
from ascsim.formats.arithmetic import make_constant
from ascsim.formats.element_types import Element
from ascsim.isa.common import lane_operations
from ascsim.isa.reg.fill import make_sequence
from ascsim.isa.reg.memory.element_widths import ANY_WIDTH, list_types
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import Record
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.isa.tensor.iteration.active_lanes import is_counter_mode
from ascsim.isa.tensor.iteration.elementwise_loop import emit_elementwise_loop, get_lane_count
from ascsim.isa.tensor.iteration.operand_access import (
    ShadowRole,
    TensorOperand,
    check_disjoint,
    load_first_element,
    read_bytes,
    write_blocks,
)
from ascsim.isa.tensor.overload_builders import (
    COMPLEX,
    FLOATS,
    NARROW_FLOATS,
    REALS,
    RESERVED,
    SET_MASK,
    UNARY,
    get_mask_parameters,
    make_overloads,
)
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Pointer
from ascsim.sanitizer.definedness.propagation import permute_with_shadow
from ascsim.state import byte_mask
from ascsim.state.fault_deduplication import check_or_warn
from ascsim.state.layout.registers import BLOCK, VL

_FROM_SCALAR = "tensor<T> dst, scalar<T> value"
_DST_REPEATS = "uint8_t repeat_time, uint16_t block_stride, uint8_t repeat_stride"
_FILL_TYPES = f"{REALS} {NARROW_FLOATS} {COMPLEX} bool"

Record(
    "AscendC::CopyRepeatParams",
    "uint16_t dstStride = 0, uint16_t srcStride = 0, uint16_t dstRepeatSize = 8, uint16_t srcRepeatSize = 8",
    constructor=True,
)
Record(
    "AscendC::BrcbRepeatParams", f"uint16_t dstBlkStride = 1, uint16_t dstRepStride = 8, {RESERVED}", constructor=True
)


def copy_lanes(values: ir.Value) -> ir.Value:
    return values


@instruction(
    make_overloads("Duplicate", _FROM_SCALAR, _FILL_TYPES, _DST_REPEATS),
    Overload("AscendC::Duplicate<T>(tensor<T> dst, tensor<T> value, int32_t count)", types=_FILL_TYPES),
    attributes=presets.TENSOR_ARITHMETIC,
)
def duplicate(
    dst: Pointer, value: Any, block_stride: Any = 1, repeat_stride: Any = None, **extent_arguments: Any
) -> None:
    """Fill dst with a scalar, or with the first element of a tensor. An fp4 type is counted in bytes."""
    if isinstance(value, Pointer):
        ub_access.check_alignment(value.address)
    scalar = load_first_element(value) if isinstance(value, Pointer) else value.cast(dst.element.lane)
    emit_elementwise_loop(copy_lanes, TensorOperand(dst, block_stride, repeat_stride), scalar, **extent_arguments)


@instruction(
    make_overloads("CreateVecIndex", _FROM_SCALAR, f"int8_t int16_t int32_t int64_t {FLOATS}", _DST_REPEATS),
    attributes=presets.TENSOR_ARITHMETIC,
)
def create_indices(
    T: Element, dst: Pointer, value: ir.Value, block_stride: Any = 1, repeat_stride: Any = None, **extent_arguments: Any
) -> None:
    """Write value, value + 1, value + 2, ... to dst. Inactive lanes also advance the sequence.

    The first repeat is as from Reg::Arange. Each later one is the previous one plus the lane count, as from Adds.
    """
    lane_count, next_repeat = get_lane_count(dst), ir.allocate_stack_bytes(VL)
    ir.store(next_repeat, make_sequence(T, value, range(lane_count)))

    def generate_indices(index: ir.Value) -> ir.Value:
        address = next_repeat + index[0].cast(ir.u64) % lane_count * T.size
        values = ir.load(T.lane[index.type.lanes], address)
        ir.store(
            address, lane_operations.add(T, values, make_constant(lane_count % (1 << T.bits), T, index.type.lanes))
        )
        return values

    emit_elementwise_loop(
        generate_indices, TensorOperand(dst, block_stride, repeat_stride), indexed=True, **extent_arguments
    )


@instruction(
    Overload(f"AscendC::Copy<T, bool _is_set_mask = true>({UNARY}, uint32_t count)"),
    types=ANY_WIDTH,
    attributes=presets.TENSOR_ARITHMETIC,
)
def copy(dst: Pointer, src: Pointer, count: ir.Value) -> None:
    """Copy the first elements, on the vector pipe. A 4-bit type is counted in bytes."""
    emit_elementwise_loop(
        copy_lanes, TensorOperand(dst, role=ShadowRole.BYTES), TensorOperand(src, role=ShadowRole.BYTES), count=count
    )


@instruction(
    (
        Overload(f"AscendC::Copy<T, {SET_MASK}>({UNARY}, {mask}, uint8_t repeat_time, CopyRepeatParams params)")
        for mask in get_mask_parameters()
    ),
    types=list_types(16, 32),
    attributes=presets.TENSOR_ARITHMETIC,
)
def copy_repeats(
    dst: Pointer, src: Pointer, params: ir.StructView, repeat_time: ir.Value, **extent_arguments: Any
) -> None:
    """Copy strided blocks. In counter mode the count is that of each repeat, which may have more than 8 blocks."""
    is_counter = is_counter_mode()
    for name in ("dstRepeatSize", "srcRepeatSize"):
        size = getattr(params, name)
        check_or_warn(size <= 4095, f"{name} must be at most 4095, got {{}}", size)
    operands = [
        (dst, params.dstStride.cast(ir.u64), params.dstRepeatSize.cast(ir.u64)),
        (src, params.srcStride.cast(ir.u64), params.srcRepeatSize.cast(ir.u64)),
    ]
    for row in ir.for_range(ir.select(is_counter, repeat_time.cast(ir.u64), 1)):
        row_operands = [
            TensorOperand(
                replace(tensor, address=tensor.address + row * step * BLOCK),
                block_stride,
                ir.select(is_counter, 8 * block_stride, step),
                role=ShadowRole.BYTES,
            )
            for tensor, block_stride, step in operands
        ]
        emit_elementwise_loop(copy_lanes, *row_operands, repeat_time=repeat_time, **extent_arguments)


@instruction(
    Overload(f"AscendC::Brcb<T>({UNARY}, uint8_t repeat_time, BrcbRepeatParams params)"),
    types=ANY_WIDTH,
    attributes=presets.TENSOR_ARITHMETIC,
)
def broadcast_to_blocks(T: Element, dst: Pointer, src: Pointer, repeat_time: ir.Value, params: ir.StructView) -> None:
    """Broadcast each element of src to one block of dst, eight per repeat. A dstBlkStride of 0 is treated as 1."""
    ub_access.check_alignment(dst.address)
    ub_access.check_alignment(src.address)
    check_disjoint(dst.address, BLOCK, src.address, BLOCK)
    target, element_indices = make_block_operand(dst, params), np.arange(get_lane_count(dst)) // (BLOCK // T.size)
    for repeat in ir.for_range(repeat_time.cast(ir.u64)):
        filled = permute_with_shadow(
            lambda data: data[element_indices], read_bytes(src.get_element_address(8 * repeat), 8 * T.size, T)
        )
        write_blocks(
            dst.address + repeat * target.get_repeat_bytes(0), target.block_bytes, filled, byte_mask.make_full_mask()
        )


def make_block_operand(dst: Pointer, params: ir.StructView) -> TensorOperand:
    """Return the destination operand of Brcb or Gatherb."""
    return TensorOperand(dst, ir.maximum(params.dstBlkStride, 1), params.dstRepStride)
