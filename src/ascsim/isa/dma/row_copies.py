"""Copies of equal rows: DataCopy, DataCopyPad and the C API's asc_copy_*."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum

from ascsim import ir
from ascsim.formats import element_types
from ascsim.formats.element_types import Element
from ascsim.formats.static_conditions import as_value
from ascsim.ir import Value
from ascsim.isa.dma import checked_copy, loop_mode, loop_nest, truncation
from ascsim.isa.dma.checked_copy import check_range, round_up_to_block
from ascsim.isa.dma.loop_mode import DataCopyMVType
from ascsim.isa.dma.loop_nest import Loop, LoopNest, Number, to_u64
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import Record, enumeration
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Pointer
from ascsim.state import emit_context
from ascsim.state.block_addresses import round_down_to_block
from ascsim.state.fault_deduplication import check_or_report, check_or_warn
from ascsim.state.layout.registers import BLOCK, UNINITIALIZED_BYTE

Copy = Callable[[Value, Value, Value, Loop], None]
MAX_ROWS, MAX_ROW_BYTES = 4095, (1 << 21) - 1
_FOUR_BIT_TYPES = (element_types.int4b_t, element_types.fp4x2_e2m1_t, element_types.fp4x2_e1m2_t)


@enumeration("AscendC::PaddingMode", underlying="uint8_t")
class PaddingMode(IntEnum):
    Normal = 0
    Compact = 1


DataCopyParams = Record(
    "AscendC::DataCopyParams",
    "uint16_t blockCount = 1, uint16_t blockLen, uint16_t srcGap|srcStride, uint16_t dstGap|dstStride",
    constructor=True,
    required=4,
)
DataCopyExtParams = Record(
    "AscendC::DataCopyExtParams",
    "uint16_t blockCount = 1, uint32_t blockLen, int64_t srcStride, int64_t dstStride, uint32_t rsv",
    constructor=True,
    required=5,
)
_PADDING = "bool isPad, uint8_t leftPadding, uint8_t rightPadding, {} paddingValue"
DataCopyPadParams = Record("AscendC::DataCopyPadParams", _PADDING.format("uint64_t"), constructor=True, required=4)
DataCopyPadExtParams = Record("AscendC::DataCopyPadExtParams", _PADDING.format("T"), constructor=True, required=4)


@dataclass(frozen=True)
class Padding:
    """Fill rule for the bytes around each row: `value` if `has_value`, else the row's first element, or undefined."""

    width: int  # element size in bytes
    left: Number = 0
    right: Number = 0
    value: Number = 0
    has_value: Value | bool = False
    repeats_first: Value | bool = True


def _fill_gap(gap: LoopNest, padding: Padding) -> None:
    """Fill `gap` according to `padding`. Its source addresses are the first elements of the rows."""
    with ir.if_then(gap.has_bytes()), ir.if_else(as_value(padding.has_value)) as otherwise:
        loop_nest.fill_with_value(
            checked_copy.translate_to_host(gap), to_u64(padding.value).cast(ir.unsigned(8 * padding.width))
        )
        otherwise()
        with ir.if_else(as_value(padding.repeats_first)) as otherwise_undefined:
            loop_nest.fill_from_source(checked_copy.translate_to_host(gap), padding.width)
            otherwise_undefined()
            loop_nest.fill_with_value(checked_copy.translate_to_host(gap), ir.const(ir.u8, UNINITIALIZED_BYTE))
            checked_copy.mark_destination_undefined(gap)


def copy_rows_to_ub(
    destination: Value,
    source: Value,
    size: Value,
    rows: Loop,
    padding: Padding | None = None,
    compact: Value | bool = False,
    *,
    may_overlap: bool = False,
) -> None:
    """Copy rows into UB. With `padding`, each row is padded to whole blocks; if `compact`, only the last one is."""
    loop_mode.check_strides(DataCopyMVType.OUT_TO_UB)
    outer = loop_mode.get_outer_loops(DataCopyMVType.OUT_TO_UB)
    nest = LoopNest(destination, source, size, (rows, *outer))
    with ir.if_then(nest.has_bytes()):
        ub_access.check_alignment(destination, BLOCK)
        if padding is None:
            checked_copy.copy_in(nest)
            return
        left, count = to_u64(padding.left), to_u64(rows.iteration_count)
        data_size = ir.select(as_value(compact), size * count, size)
        groups = (rows._replace(iteration_count=ir.select(as_value(compact), 1, count)), *outer)
        padded = LoopNest(destination, source, round_up_to_block(left + data_size + to_u64(padding.right)), groups)
        checked_copy.copy_in(replace(nest, destination=destination + left), padded, may_overlap=may_overlap)
        _fill_gap(replace(padded, size=left), padding)
        _fill_gap(
            replace(padded, destination=destination + left + data_size, size=to_u64(padded.size) - left - data_size),
            padding,
        )


def copy_rows_to_gm(destination: Value, source: Value, size: Value, rows: Loop) -> None:
    loop_mode.check_strides(DataCopyMVType.UB_TO_OUT)
    nest = LoopNest(destination, source, size, (rows, *loop_mode.get_outer_loops(DataCopyMVType.UB_TO_OUT)))
    with ir.if_then(nest.has_bytes()):
        ub_access.check_alignment(source, BLOCK)
        checked_copy.copy_out(nest)


def copy_rows_within_ub(destination: Value, source: Value, size: Value, rows: Loop) -> None:
    nest = LoopNest(destination, source, size, (rows,))
    with ir.if_then(nest.has_bytes()):
        ub_access.check_alignment(destination, BLOCK)
        ub_access.check_alignment(source, BLOCK)
        checked_copy.copy_within(nest)


ONE_ROW = Loop(1, 0, 0)
_DIRECTIONS = {
    "tensor<T> dst, gmtensor<T> src": copy_rows_to_ub,
    "gmtensor<T> dst, tensor<T> src": copy_rows_to_gm,
    "tensor<T> dst, tensor<T> src": copy_rows_within_ub,
}


@instruction(
    (Overload(f"AscendC::DataCopy<T>({tensors}, uint32_t count)", copy=copy) for tensors, copy in _DIRECTIONS.items()),
    attributes=presets.COPY,
    order=1,
)
def copy_count(dst: Pointer, src: Pointer, count: Value, copy: Copy, T: Element) -> None:
    """Copy `count` elements, rounded down to whole blocks."""
    size = to_u64(count) // 2 if T in _FOUR_BIT_TYPES else to_u64(count) * T.size
    copy(dst.address, src.address, round_down_to_block(size), ONE_ROW)


def copy_blocks(
    dst: Pointer, src: Pointer, count: Value, length: Value, src_gap: Value, dst_gap: Value, copy: Copy
) -> None:
    check_range("the number of rows", count, 0, MAX_ROWS)
    size = to_u64(length) * BLOCK
    copy(dst.address, src.address, size, Loop(count, size + to_u64(dst_gap) * BLOCK, size + to_u64(src_gap) * BLOCK))


@instruction(
    (
        Overload(f"AscendC::DataCopy<T>({tensors}, DataCopyParams repeatParams)", copy=copy)
        for tensors, copy in _DIRECTIONS.items()
    ),
    attributes=presets.COPY,
    order=1,
)
def copy_strided(dst: Pointer, src: Pointer, repeatParams: ir.StructView, copy: Copy) -> None:
    """Copy rows of whole blocks, with gaps of whole blocks between them."""
    ub_destination = 0 if copy is copy_rows_to_gm else dst.address
    truncation.check_fields(repeatParams, DataCopyParams, ub_destination, repeatParams.blockCount)
    copy_blocks(
        dst, src, repeatParams.blockCount, repeatParams.blockLen, repeatParams.srcGap, repeatParams.dstGap, copy
    )


def _read_row_parameters(params: ir.StructView, dst: Pointer, inward: bool) -> tuple[Value, Value, Value, Value]:
    """Check and return the row count, and the row size, UB gap and global gap in bytes, of a DataCopyPad."""
    gap = "Gap" if hasattr(params, "srcGap") else "Stride"
    names = (f"dst{gap}", f"src{gap}") if inward else (f"src{gap}", f"dst{gap}")
    count, size, ub_gap, gm_gap = (to_u64(getattr(params, name)) for name in ("blockCount", "blockLen", *names))
    truncation.check_fields(
        params, DataCopyParams if gap == "Gap" else DataCopyExtParams, dst.address if inward else 0, count
    )
    # Production operators exceed the manual's limit, so the copy is reported but still executed.
    check_or_report(count <= MAX_ROWS, f"blockCount is {{}}, outside its range of 0 to {MAX_ROWS}", count)
    check_range("blockLen", size, 0, MAX_ROW_BYTES)
    with ir.if_then((count > 1) & (size != 0)):
        check_range(names[0], ub_gap, 0, 65535)
        check_range(names[1], gm_gap, -size if inward else 0, (1 << 40) - 1)
    return count, size, ub_gap * BLOCK, gm_gap


def _check_whole_elements(size: Value, T: Element) -> None:
    emit_context.check_or_abort(
        size % T.size == 0, f"blockLen is {{}}, not a multiple of the {T.size} bytes of a {T}", size
    )


def get_side_padding(left: Value, right: Value, T: Element) -> tuple[Value, Value]:
    """Check the element counts `left` and `right`, and return them in bytes."""
    for name, count in (("the left padding", left), ("the right padding", right)):
        check_range(name, to_u64(count), 0, BLOCK // T.size)
    return to_u64(left) * T.size, to_u64(right) * T.size


_MODE = "<T, PaddingMode mode = Normal>"


@instruction(
    (
        Overload(
            f"AscendC::DataCopyPad{_MODE}(tensor<T> dst, gmtensor<T> src, {rows} dataCopyParams, {padding} padParams)"
        )
        for rows, padding in (("DataCopyExtParams", "DataCopyPadExtParams<T>"), ("DataCopyParams", "DataCopyPadParams"))
    ),
    fidelity="Left or right padding is undefined until the kernel sets the pad register. "
    "Gaps are checked only if there is a second row.",
    attributes=presets.COPY_IN,
)
def copy_padded_in(
    dst: Pointer, src: Pointer, dataCopyParams: ir.StructView, padParams: ir.StructView, mode: PaddingMode, T: Element
) -> None:
    """Copy rows of any length into UB, and pad them to whole blocks.

    isPad writes paddingValue to the pad register, as SetPadValue does. The register is the fill value if isPad is
    true or there is left or right padding; otherwise the row's first element is, or its first 32 bits.
    """
    count, size, ub_gap, gm_gap = _read_row_parameters(dataCopyParams, dst, inward=True)
    _check_whole_elements(size, T)
    dma, is_pad = emit_context.get_core_state().dma, padParams.isPad != 0
    with ir.if_then(is_pad):
        set_pad_value(padParams.paddingValue)
        if T.size == 8:
            emit_context.check_or_abort(dma.pad == 0, "paddingValue must be 0 for 64-bit elements")
    padding = Padding(min(T.size, 4), value=dma.pad, has_value=is_pad)
    step = size
    if mode is PaddingMode.Normal:
        left, right = get_side_padding(padParams.leftPadding, padParams.rightPadding, T)
        uses_register = is_pad | ((left + right != 0) & (dma.pad_is_set != 0))
        padding = replace(padding, left=left, right=right, has_value=uses_register, repeats_first=left + right == 0)
        step = round_up_to_block(left + size + right) + ub_gap
    copy_rows_to_ub(
        dst.address, src.address, size, Loop(count, step, size + gm_gap), padding, mode is PaddingMode.Compact
    )


@instruction(
    (
        Overload(f"AscendC::DataCopyPad{_MODE}(gmtensor<T> dst, tensor<T> src, {params} dataCopyParams)")
        for params in ("DataCopyExtParams", "DataCopyParams")
    ),
    attributes=presets.COPY_OUT,
)
def copy_padded_out(dst: Pointer, src: Pointer, dataCopyParams: ir.StructView, mode: PaddingMode, T: Element) -> None:
    """Copy rows of any length out of UB, where each starts on a block unless the mode is Compact."""
    count, size, ub_gap, gm_gap = _read_row_parameters(dataCopyParams, dst, inward=False)
    check_or_warn(size % T.size == 0, f"blockLen is {{}}, not a multiple of the element size ({T.size} bytes)", size)
    step = round_up_to_block(size) + ub_gap if mode is PaddingMode.Normal else size
    copy_rows_to_gm(dst.address, src.address, size, Loop(count, size + gm_gap, step))


@instruction(
    Overload("AscendC::SetPadValue<T, TPosition _pos = MAX>(T value)"),
    Overload(
        "asc_set_copy_pad_val(T value)", types="int8_t uint8_t int16_t uint16_t half bfloat16_t int32_t uint32_t float"
    ),
    Overload("asc_set_gm2ub_pad(uint32_t value)"),
    attributes=presets.COPY_STATE,
)
def set_pad_value(value: Value) -> None:
    """Set the pad register, the fill value of later copies into UB. DataCopyPad with isPad overwrites it."""
    dma = emit_context.get_core_state().dma
    dma.pad, dma.pad_is_set = to_u64(value.as_unsigned()), 1
