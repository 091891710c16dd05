"""NDDMA: copies into UB with up to five loops over single elements, each with its own padding."""

import ctypes
from collections.abc import Sequence
from typing import Any, NamedTuple

from ascsim import ir
from ascsim.formats.element_types import Element
from ascsim.ir import Value
from ascsim.isa.dma import c_api_row_copies, checked_copy, loop_nest
from ascsim.isa.dma.checked_copy import check_range
from ascsim.isa.dma.loop_nest import Loop, LoopNest, to_u64
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload, instruction
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Pointer
from ascsim.sanitizer.bounds import buffer_table
from ascsim.state import emit_context
from ascsim.state.layout.dma import MAX_DIMS

_UNSET_PAD = 0xFFFF
_FIDELITY = (
    "A loop of size 0 copies nothing. The destination need be aligned only to its elements, as in the vendor's "
    "templates. The NDDMA cache is not modeled, so a missing NdDmaDci is not detected."
)


class Axis(NamedTuple):
    """One loop of an NDDMA copy. Its size, strides and padding are in elements."""

    size: Value
    destination: Value
    source: Value
    left: Value
    right: Value


def _repeat_edges(padded: LoopNest, first: Value, axes: Sequence[Axis]) -> None:
    """Pad with the nearest element, one axis at a time, so that corners are copied from edges that are padded."""
    for n, axis in enumerate(axes):
        step = to_u64(padded.loops[n].destination)
        other_loops = [
            Loop(loop.iteration_count if m < n else axes[m].size, loop.destination, loop.destination)
            for m, loop in enumerate(padded.loops)
            if m != n
        ]
        last = first + (axis.size - 1) * step
        for destination, source, count in (
            (first - axis.left * step, first, axis.left),
            (last + step, last, axis.right),
        ):
            with ir.if_then(count != 0):
                loop_nest.move_bytes(LoopNest(destination, source, padded.size, [Loop(count, step, 0), *other_loops]))
        first -= axis.left * step


def _copy_axes(dst: Pointer, src: Pointer, axes: Sequence[Axis], constant: Value, nearest: Value) -> None:
    width, data_offset, any_padding = dst.element.size, to_u64(0), to_u64(0)
    for n, axis in enumerate(axes):
        check_range(f"the size of loop {n}", axis.size, 0, (1 << 20) - 1)
        with ir.if_then(axis.size > 1):
            check_range(f"the destination stride of loop {n}", axis.destination, 0, (1 << 20) - 1)
            check_range(f"the source stride of loop {n}", axis.source, 0, (1 << 40) - 1)
        data_offset, any_padding = (
            data_offset + axis.left * axis.destination * width,
            any_padding | axis.left | axis.right,
        )
    data = LoopNest(
        dst.address + data_offset,
        src.address,
        width,
        [Loop(axis.size, axis.destination * width, axis.source * width) for axis in axes],
    )
    padded = LoopNest(
        dst.address,
        src.address,
        width,
        [Loop(axis.left + axis.size + axis.right, axis.destination * width, 0) for axis in axes],
    )
    with ir.if_then(data.has_bytes()):
        ub_access.check_alignment(dst.address, width)
        checked_copy.copy_in(data, padded)
        with ir.if_then(any_padding != 0), ir.if_else(nearest) as otherwise:
            _repeat_edges(padded, buffer_table.get_host_address(data.destination), axes)
            otherwise()
            if width == 8:
                emit_context.check_or_abort(constant == 0, "constantValue must be 0 for 64-bit elements")
            loop_nest.fill_with_value(checked_copy.translate_to_host(padded), constant)
            loop_nest.move_bytes(checked_copy.translate_to_host(data))


def _make_loop_info_type(dims: int) -> Any:
    """Return the layout of NdDmaLoopInfo in copies.h, with the field names of Axis."""
    types = {"source": ctypes.c_uint64, "destination": ctypes.c_uint32, "size": ctypes.c_uint32}
    fields = types | dict.fromkeys(("left", "right"), ctypes.c_uint8)
    return type(
        "LoopInfo",
        (ctypes.Structure,),
        {"_fields_": [(name, field_type * dims) for name, field_type in fields.items()]},
    )


@instruction(
    Overload(
        "op::DataCopyNd<T, uint8_t dims, bool nearest, uint16_t left, uint16_t right>"
        "(tensor<T> dst, gmtensor<T> src, host<void> loops, T constant)"
    ),
    fidelity=_FIDELITY,
    attributes=presets.COPY_IN,
    display_name="DataCopy",
)
def copy_nd(
    dst: Pointer, src: Pointer, loops: Pointer, constant: Value, dims: int, nearest: bool, left: int, right: int
) -> None:
    """Implement DataCopy with NdDmaParams."""
    if not 1 <= dims <= MAX_DIMS:
        raise InvalidSpecializationError(f"an NDDMA copy has 1 to {MAX_DIMS} dimensions, not {dims}")
    if nearest and dst.element.size == 8:
        raise InvalidSpecializationError("isNearestValueMode does not support 64-bit elements")
    if any(255 < size < _UNSET_PAD for size in (left, right)):
        raise InvalidSpecializationError(
            f"loopLpSize and loopRpSize of NdDmaConfig must be at most 255, got {left} and {right}"
        )
    pad_overrides = {name: to_u64(size) for name, size in (("left", left), ("right", right)) if size != _UNSET_PAD}
    info = ir.StructView(_make_loop_info_type(dims), loops.address)
    axes = [
        Axis(*(to_u64(getattr(info, name)[n]) for name in Axis._fields))._replace(**pad_overrides) for n in range(dims)
    ]
    _copy_axes(dst, src, axes, constant.as_unsigned(), ir.const(ir.boolean, nearest))


_SIZES = ", ".join(f"uint32_t loop{n}_size" for n in range(MAX_DIMS))


@instruction(
    (
        Overload(
            f"asc_ndim_copy_gm2ub(ub<T> dst, gm<T> src, {_SIZES}, uint8_t loop0_lp_count, uint8_t loop0_rp_count, "
            f"bool padding_mode, {mode} _l2_cache_mode)"
        )
        for mode in ("asc_load_l2_cache_mode", "uint8_t")
    ),
    types=f"{c_api_row_copies.TYPES} fp4x2_e2m1_t fp4x2_e1m2_t fp8_e8m0_t",
    fidelity=_FIDELITY,
    attributes=presets.COPY_IN,
)
def copy_ndim(
    dst: Pointer,
    src: Pointer,
    loop0_lp_count: Value,
    loop0_rp_count: Value,
    padding_mode: Value,
    T: Element,
    **sizes: Value,
) -> None:
    """Copy into UB in five nested loops. Padding is a constant if `padding_mode` is true, else the nearest element."""
    dma = emit_context.get_core_state().dma
    counts = dma.nd_pad_counts.bitcast(ir.u8)
    pads = [(loop0_lp_count, loop0_rp_count), *((counts[n], counts[n + 1]) for n in range(0, 8, 2))]
    axes = [
        Axis(
            to_u64(sizes[f"loop{n}_size"]),
            dma.nd_loops[n].destination,
            dma.nd_loops[n].source,
            to_u64(left),
            to_u64(right),
        )
        for n, (left, right) in enumerate(pads)
    ]
    _copy_axes(dst, src, axes, dma.nd_pad.cast(ir.unsigned(T.bits)), ~padding_mode)


@instruction(
    (
        Overload(f"asc_set_ndim_loop{n}_stride(uint64_t dst_stride, uint64_t src_stride)", loop=n)
        for n in range(MAX_DIMS)
    ),
    attributes=presets.COPY_STATE,
)
def set_ndim_strides(dst_stride: Value, src_stride: Value, loop: int) -> None:
    """Set the strides, in elements, of one loop of asc_ndim_copy_gm2ub."""
    strides = emit_context.get_core_state().dma.nd_loops[loop]
    strides.destination, strides.source = dst_stride, src_stride


@instruction(Overload("asc_set_ndim_pad_count(uint64_t config)"), attributes=presets.COPY_STATE)
def set_ndim_pad_counts(config: Value) -> None:
    """Set the left and right padding of loops 1 to 4: one byte each, starting at the least significant."""
    emit_context.get_core_state().dma.nd_pad_counts = config


@instruction(
    Overload("asc_set_ndim_pad_value(T pad_value)"),
    types="int8_t uint8_t int16_t uint16_t half bfloat16_t int32_t uint32_t float",
    attributes=presets.COPY_STATE,
)
def set_ndim_pad_value(pad_value: Value) -> None:
    """Set the padding constant of asc_ndim_copy_gm2ub."""
    emit_context.get_core_state().dma.nd_pad = to_u64(pad_value.as_unsigned())
