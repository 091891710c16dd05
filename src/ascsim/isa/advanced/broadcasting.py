"""Broadcast: repeat a tensor along the axes on which it has length 1."""

import ctypes
from typing import Any

from ascsim import ir
from ascsim.formats.element_types import ELEMENTS, Element
from ascsim.isa.advanced.common.checked_matrix import CheckedMatrix, load_axis_length, multiply_lengths, pad_to_blocks
from ascsim.isa.advanced.common.overload_builders import RESERVED_REUSE, UNUSED_SCRATCH, make_overloads
from ascsim.isa.common.argument_checks import check_in_range
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import Opaque
from ascsim.isa.spec.operands import Tensor
from ascsim.isa.spec.overloads import InvalidSpecializationError, instruction
from ascsim.isa.tensor.iteration.operand_access import check_disjoint
from ascsim.isa.tensor.overload_builders import UNARY
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Pointer
from ascsim.state import emit_context
from ascsim.state.fault_deduplication import check_or_warn
from ascsim.state.layout.registers import BLOCK

MAX_AXES = 9
_Lengths = ctypes.c_uint64 * MAX_AXES


class BroadcastPlan(ctypes.Structure):
    """The axes from the innermost outward. Adjacent axes are merged if both are repeated or neither is."""

    _fields_ = (
        *((name, ctypes.c_uint64) for name in ("axes", "dst_count", "src_count")),
        ("lengths", _Lengths),
        ("src_strides", _Lengths),  # 0 on a repeated axis
    )


Opaque("AscendC::BroadcastTiling", BroadcastPlan)
_SHAPES = "host<uint32_t> dst_shape, host<uint32_t> src_shape"
_CONSTANT = "int32_t _const_rank = -1, uint32_t* _const_dst_shape = nullptr, uint32_t* _const_src_shape = nullptr"


@ir.out_of_line(ir.u64, ir.u64, ir.u64, ir.u64)
def _make_plan(address: ir.Value, rank: ir.Value, dst_shape: ir.Value, src_shape: ir.Value) -> None:
    plan: Any = ir.StructView(BroadcastPlan, address)
    plan.axes = plan.dst_count = plan.src_count = plan.lengths[0] = plan.src_strides[0] = 1
    for n in ir.for_range(rank):
        axis = rank - 1 - n
        dst_length, src_length = load_axis_length(dst_shape, axis), load_axis_length(src_shape, axis)
        message = "on axis {} srcShape is {} and dstShape is {}: srcShape must be 1 or equal to dstShape"
        emit_context.check_or_abort(
            (src_length == dst_length) | (src_length == 1) | (dst_length == 0), message, axis, src_length, dst_length
        )
        with ir.if_then(dst_length != 1):
            is_repeated, last_axis = src_length == 1, plan.axes - 1
            with ir.if_else((plan.dst_count != 1) & (is_repeated == (plan.src_strides[last_axis] == 0))) as otherwise:
                plan.lengths[last_axis] = multiply_lengths(plan.lengths[last_axis], dst_length)
                otherwise()
                new_axis = ir.select(plan.dst_count == 1, 0, last_axis + 1)
                plan.lengths[new_axis], plan.src_strides[new_axis] = (
                    dst_length,
                    ir.select(is_repeated, 0, plan.src_count),
                )
                plan.axes = new_axis + 1
            plan.dst_count, plan.src_count = (
                multiply_lengths(plan.dst_count, dst_length),
                multiply_lengths(plan.src_count, src_length),
            )


def _advance_indices(plan: ir.StructView, indices: ir.ArrayView, offset: ir.LocalVariable) -> None:
    """Advance `indices` and the source `offset` to the next run of the innermost axis."""
    axis = ir.LocalVariable(1)
    with ir.while_loop(lambda: axis.value < plan.axes):
        n = axis.value
        indices[n] += 1
        offset.value += plan.src_strides[n]
        axis.value = MAX_AXES
        with ir.if_then(indices[n] == plan.lengths[n]):
            offset.value -= plan.src_strides[n] * plan.lengths[n]
            indices[n], axis.value = 0, n + 1


@ir.out_of_line(ir.u64, ir.u64, ir.u64)
def _execute_plan(address: ir.Value, dst_address: ir.Value, src_address: ir.Value, *, T: Element) -> None:
    plan, step = ir.StructView(BroadcastPlan, address), BLOCK // T.size
    src, dst = (
        CheckedMatrix.from_pointer(Pointer(src_address, T), plan.src_count),
        CheckedMatrix.from_pointer(Pointer(dst_address, T), plan.dst_count, write=True),
    )
    with ir.if_then(dst.has_same_address(src) & (dst.width == src.width)):
        ir.ret()
    check_disjoint(dst.address, dst.size, src.address, src.size)
    with ir.if_then(dst.width == src.width):
        count = pad_to_blocks(dst.width, T)
        CheckedMatrix.from_pointer(dst.pointer, count, write=True).copy_from(
            CheckedMatrix.from_pointer(src.pointer, count)
        )
        ir.ret()
    dst.mark_defined()
    run_length, is_repeated, is_defined = plan.lengths[0], plan.src_strides[0] == 0, src.is_defined()
    indices, offset = ir.ArrayView(_Lengths, ir.allocate_stack_bytes(ctypes.sizeof(_Lengths))), ir.LocalVariable(0)
    indices[0] = ir.const(ir.u64[MAX_AXES], 0)
    for first in ir.for_range(dst.width, step=run_length):
        # A store may extend into the next run, which is written later.
        with ir.if_else(is_repeated) as otherwise:
            values = src.load(offset.value)[[0] * step]
            for n in ir.for_range(run_length, step=step):
                dst.store(first + n, values)
            with ir.if_unlikely(~is_defined):
                dst.get_slice(first, run_length).propagate_undefined(src.get_slice(offset.value, 1))
            otherwise()
            for n in ir.for_range(run_length, step=step):
                dst.store(first + n, src.load(offset.value + n, step))
            with ir.if_unlikely(~is_defined):
                ub_access.copy_shadow(
                    dst.get_slice(first, run_length).address,
                    src.get_slice(offset.value, run_length).address,
                    run_length * T.size,
                )
        _advance_indices(plan, indices, offset)


@instruction(
    make_overloads(
        f"GetBroadcastTilingInfo<_T, {_CONSTANT}>",
        f"uint32_t rank, {_SHAPES}, bool is_padded, BroadcastTiling& tiling",
    ),
    fidelity="The fields of BroadcastTiling cannot be read.",
    attributes=presets.HIGH_LEVEL_QUERY,
)
def plan_broadcast(
    rank: ir.Value, dst_shape: Pointer, src_shape: Pointer, is_padded: ir.Value, tiling: ir.StructView
) -> None:
    """Prepare a Broadcast of 1 to 9 axes."""
    check_or_warn(~is_padded, "srcInnerPad is true, but the Ascend 950 ignores it: the rows of src are dense")
    _make_plan(ir.address_of(tiling), check_in_range(rank, "rank", 1, MAX_AXES), dst_shape.address, src_shape.address)


@instruction(
    make_overloads(
        f"Broadcast<T, {_CONSTANT}, bool _const_src_inner_pad = false>",
        f"{UNARY}, host<uint32_t> _dst_shape, host<uint32_t> _src_shape, BroadcastTiling* tiling",
    ),
    attributes=presets.HIGH_LEVEL,
)
def broadcast_by_tiling(dst: Tensor, src: Tensor, tiling: ir.StructView) -> None:
    """Repeat src along each axis on which it has length 1, by the shapes that GetBroadcastTilingInfo was given."""
    emit_context.check_or_abort(tiling.axes - 1 < MAX_AXES, "the tiling has not been filled by GetBroadcastTilingInfo")
    with ir.if_then(tiling.dst_count != 0):
        _execute_plan(ir.address_of(tiling), dst.address, src.address, T=ELEMENTS[f"uint{dst.element.bits}_t"])


@instruction(
    make_overloads(
        f"Broadcast<T, int32_t dim, int32_t _axis, {RESERVED_REUSE}>",
        f"{UNARY}, {_SHAPES}, {UNUSED_SCRATCH}",
        aliases=["BroadCast"],
    ),
    attributes=presets.HIGH_LEVEL,
)
def broadcast(dst: Tensor, src: Tensor, dst_shape: Pointer, src_shape: Pointer, dim: int) -> None:
    """Repeat src along each axis on which it has length 1.

    `axis` has no effect, rows are dense, and sharedTmpBuffer is unused. Equal shapes copy whole 32-byte blocks.
    """
    if not 1 <= dim <= MAX_AXES:
        raise InvalidSpecializationError(f"dim must be from 1 to {MAX_AXES}, not {dim}")
    plan = ir.StructView(BroadcastPlan, ir.allocate_stack_bytes(ctypes.sizeof(BroadcastPlan)))
    _make_plan(ir.address_of(plan), dim, dst_shape.address, src_shape.address)
    broadcast_by_tiling(dst, src, plan)
