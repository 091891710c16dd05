"""Sums, maxima and minima of each pair, block or repeat."""

from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum
from typing import Any

from ascsim import ir
from ascsim.formats.element_types import Element
from ascsim.isa.common import reduction_trees
from ascsim.isa.common.argument_checks import check_in_range
from ascsim.isa.common.mode_enums import ReduceType
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import enumeration
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload, instruction
from ascsim.isa.tensor.iteration.active_lanes import Extent, load_mask_register
from ascsim.isa.tensor.iteration.elementwise_loop import get_lane_count, iterate_repeats
from ascsim.isa.tensor.iteration.operand_access import TensorOperand, rescale_mask, write_bytes
from ascsim.isa.tensor.overload_builders import FLOATS, SET_MASK, UNARY, get_mask_parameters
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Pointer
from ascsim.sanitizer.definedness.propagation import ShadowedValue, propagate_shadow
from ascsim.state import byte_mask
from ascsim.state.layout.registers import BLOCK, VL

_MIXED_OPERANDS = "tensor<T> dst, tensor<U> src"
_STRIDES = "int32_t dst_stride, int32_t block_stride, int32_t repeat_stride"
_ORDER = "static ReduceOrder order = ORDER_VALUE_INDEX"
REDUCE_TYPES = {"Sum": ReduceType.SUM, "Max": ReduceType.MAX, "Min": ReduceType.MIN}
EXTREMUM_TYPES = f"int16_t uint16_t int32_t uint32_t {FLOATS}"
_SUM_TYPES = "int32_t/int16_t uint32_t/uint16_t int32_t/int32_t uint32_t/uint32_t half/half float/float"
_SUM_TYPES_SOURCE_FIRST = " ".join("/".join(pair.split("/")[::-1]) for pair in _SUM_TYPES.split())
_MAX_STRIDE = 65535


@enumeration("AscendC::ReduceOrder", underlying="uint8_t")
class ReduceOrder(IntEnum):
    ORDER_VALUE_INDEX = 0
    ORDER_INDEX_VALUE = 1
    ORDER_ONLY_VALUE = 2
    ORDER_ONLY_INDEX = 3


def make_mask_overloads(head: str, parameters: str, types: str, **fixed: Any) -> Iterator[Overload]:
    """Return one overload per kind of mask, which replaces the `{}` in `parameters`."""
    return (
        Overload(f"AscendC::{head}({parameters.format(mask)})", types=types, **fixed)
        for mask in get_mask_parameters("int32_t")
    )


def make_source_operand(src: Pointer, block_stride: ir.Value | None, repeat_stride: ir.Value | None) -> TensorOperand:
    return TensorOperand(
        src,
        1 if block_stride is None else check_in_range(block_stride, "srcBlkStride", 0, _MAX_STRIDE),
        None if repeat_stride is None else check_in_range(repeat_stride, "srcRepStride", 0, _MAX_STRIDE),
    )


def iterate_source_repeats(
    source: TensorOperand, kind: ReduceType, extent: Extent
) -> Iterator[tuple[ir.Value, ShadowedValue]]:
    if kind is ReduceType.NONE:
        raise InvalidSpecializationError("the reduction must be SUM, MAX or MIN")
    inactive = (
        None
        if kind is ReduceType.SUM
        else reduction_trees.make_identity(source.tensor.element, kind, get_lane_count(source))
    )
    return ((repeat, values) for repeat, (values,) in iterate_repeats(extent, source, inactive=inactive))


def _load_mask_array(mask: ir.Value | Pointer, is_set_mask: bool = True, **_: Any) -> None:
    """Load a mask array into the mask register. Reductions per pair, block or repeat do so in counter mode too."""
    if is_set_mask:
        load_mask_register(mask)


def attach_reduced_shadow(data: ir.Value, source: ShadowedValue) -> ShadowedValue:
    return replace(
        source, data=data, undefined=ir.select(source.undefined.any(), byte_mask.make_prefix_mask(data.type.size), 0)
    )


_KIND_TEMPLATE = f"<ReduceType kind, T, U, {SET_MASK}>"
MASK_FIRST, _REPEAT_FIRST = "{}, int32_t repeat_time", "int32_t repeat_time, {}"


@instruction(
    make_mask_overloads(
        f"ReduceDataBlock{_KIND_TEMPLATE}",
        f"{_MIXED_OPERANDS}, {MASK_FIRST}, {_STRIDES}",
        "half/half float/float",
        pairs=False,
    ),
    make_mask_overloads(
        f"ReducePairElem{_KIND_TEMPLATE}",
        f"{_MIXED_OPERANDS}, {MASK_FIRST}, {_STRIDES}",
        "half/half float/float",
        pairs=True,
    ),
    *(
        make_mask_overloads(
            f"BlockReduce{name}<T, {SET_MASK}>", f"{UNARY}, {_REPEAT_FIRST}, {_STRIDES}", FLOATS, kind=kind, pairs=False
        )
        for name, kind in REDUCE_TYPES.items()
    ),
    make_mask_overloads(
        f"PairReduceSum<T, {SET_MASK}>",
        f"{UNARY}, {_REPEAT_FIRST}, {_STRIDES}",
        FLOATS,
        kind=ReduceType.SUM,
        pairs=True,
    ),
    attributes=presets.TENSOR_REDUCTION,
)
def reduce_groups(
    T: Element,
    dst: Pointer,
    src: Pointer,
    kind: ReduceType,
    pairs: bool,
    dst_stride: ir.Value,
    block_stride: ir.Value,
    repeat_stride: ir.Value,
    **extent_arguments: Any,
) -> None:
    """Reduce each block to its sum (as a binary tree), maximum or minimum; or each pair to its sum.

    Every repeat writes all of its results, also the last one in counter mode. dst must be aligned to 32 bytes for
    pairs, and to one element for blocks.
    """
    if pairs and kind is not ReduceType.SUM:
        raise InvalidSpecializationError("the manual allows only ReduceType::SUM for pairs")
    group, lane_count = 2 if pairs else BLOCK // T.size, get_lane_count(src)
    extent, step = (
        Extent.from_arguments(lane_count, **extent_arguments),
        check_in_range(dst_stride, "dstRepStride", 0, _MAX_STRIDE) * (VL // group),
    )
    _load_mask_array(**extent_arguments)
    ub_access.check_alignment(dst.address, BLOCK if pairs else T.size)

    def reduce_values(values: ShadowedValue) -> ShadowedValue:
        results = reduction_trees.reduce_groups(T, kind, values.data, group)
        return propagate_shadow(
            results, [values], lambda: rescale_mask(rescale_mask(values.undefined, 8, group * T.bits), T.bits, 8)
        )

    for repeat, values in iterate_source_repeats(make_source_operand(src, block_stride, repeat_stride), kind, extent):
        write_bytes(dst.address + repeat * step, VL // group, reduce_values(values))


def _compute_extremum(T: Element, kind: ReduceType, values: ir.Value, order: ReduceOrder) -> ir.Value:
    index = reduction_trees.find_extremum_index(T, kind, values)
    if order is ReduceOrder.ORDER_ONLY_INDEX:
        return index.cast(ir.u32).splat(1)
    value = reduction_trees.reduce_groups(T, kind, values).as_unsigned()
    if order is ReduceOrder.ORDER_ONLY_VALUE:
        return value
    return value[[0, 0]].with_lane(int(order is ReduceOrder.ORDER_VALUE_INDEX), index)


@instruction(
    make_mask_overloads(
        f"ReduceRepeat{_KIND_TEMPLATE}",
        f"{_MIXED_OPERANDS}, {MASK_FIRST}, {_STRIDES}, {_ORDER}",
        f"{_SUM_TYPES} int16_t/int16_t uint16_t/uint16_t",
    ),
    make_mask_overloads(
        f"WholeReduceSum<U, {SET_MASK}>",
        f"{_MIXED_OPERANDS}, {MASK_FIRST}, {_STRIDES}",
        _SUM_TYPES_SOURCE_FIRST,
        kind=ReduceType.SUM,
    ),
    *(
        make_mask_overloads(
            f"WholeReduce{name}<T, {SET_MASK}>",
            f"{UNARY}, {MASK_FIRST}, {_STRIDES}, {_ORDER}",
            EXTREMUM_TYPES,
            kind=kind,
        )
        for name, kind in list(REDUCE_TYPES.items())[1:]
    ),
    Overload(
        f"AscendC::RepeatReduceSum<U, {SET_MASK}>({_MIXED_OPERANDS}, int32_t repeat_time, int32_t mask,"
        " int32_t _dst_block_stride, int32_t block_stride, int32_t dst_stride, int32_t repeat_stride)",
        types=_SUM_TYPES_SOURCE_FIRST,
        kind=ReduceType.SUM,
    ),
    attributes=presets.TENSOR_REDUCTION,
)
def reduce_repeats(
    dst: Pointer,
    src: Pointer,
    kind: ReduceType,
    dst_stride: ir.Value,
    block_stride: ir.Value,
    repeat_stride: ir.Value,
    order: ReduceOrder = ReduceOrder.ORDER_ONLY_VALUE,
    **extent_arguments: Any,
) -> None:
    """Reduce each repeat to its sum (as a binary tree), or to its extremum and the first lane that holds it."""
    T, U = dst.element, src.element
    if (f"{T}/{U}" not in _SUM_TYPES.split()) if kind is ReduceType.SUM else T is not U:
        raise InvalidSpecializationError(f"the manual does not allow a {kind.name} of {U} into {T}")
    _load_mask_array(**extent_arguments)
    extent, step = (
        Extent.from_arguments(get_lane_count(src), **extent_arguments),
        check_in_range(dst_stride, "dstRepStride", 0, _MAX_STRIDE),
    )
    for repeat, values in iterate_source_repeats(make_source_operand(src, block_stride, repeat_stride), kind, extent):
        data = values.data.cast(T.lane)
        result = (
            reduction_trees.reduce_groups(T, kind, data)
            if kind is ReduceType.SUM
            else _compute_extremum(T, kind, data, order)
        )
        size = result.type.size
        address, tracked = dst.address + repeat * step * size, attach_reduced_shadow(result, values)
        with ir.if_else((address & (size - 1)) == 0, likely=True) as otherwise:
            ub_access.write(address, tracked, size, alignment=size)
            otherwise()
            ub_access.check_alignment(address, T.size)
            write_bytes(address, size, tracked)
