"""Copies that change the layout: slices, ND to NZ and NZ to ND."""

from dataclasses import replace

from ascsim import ir
from ascsim.formats.element_types import Element
from ascsim.ir import Value
from ascsim.isa.dma import checked_copy, loop_nest, truncation
from ascsim.isa.dma.checked_copy import check_range
from ascsim.isa.dma.loop_nest import Loop, LoopNest, to_u64
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import Record
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Pointer
from ascsim.state import emit_context
from ascsim.state.fault_deduplication import check_or_warn
from ascsim.state.layout.kernel_abi import MAX_SHAPE_DIMS, ShapeInfo
from ascsim.state.layout.registers import BLOCK

SliceInfo = Record(
    "AscendC::SliceInfo",
    "uint32_t startIndex, uint32_t endIndex = 31, uint32_t stride, uint32_t burstLen = 32, uint32_t shapeValue",
    constructor=True,
    required=4,
)
Nd2NzParams = Record(
    "AscendC::Nd2NzParams",
    "uint16_t ndNum, uint16_t nValue, uint32_t dValue, uint64_t srcNdMatrixStride, uint64_t srcDValue, "
    "uint16_t dstNzC0Stride, uint16_t dstNzNStride, uint32_t dstNzMatrixStride",
    constructor=True,
    required=8,
)
Nz2NdParamsFull = Record(
    "AscendC::Nz2NdParamsFull",
    "uint16_t ndNum = 1, uint16_t nValue, uint16_t dValue, uint16_t srcNdMatrixStride = 1, uint16_t srcNStride, "
    "uint16_t dstDStride, uint16_t dstNdMatrixStride = 1",
    constructor=True,
    required=7,
)
_FRACTAL_WIDTH = 16  # element count of one row of an NZ fractal


class _Slices:
    """One side of a sliced copy, in bytes."""

    def __init__(self, slices: Pointer, shape: Pointer, dims: Value, width: int) -> None:
        infos, shapes = (
            ir.ArrayView[ir.StructView](SliceInfo.make_structure() * MAX_SHAPE_DIMS, slices.address),
            ir.StructView(ShapeInfo, shape.address),
        )
        self.run_size = to_u64(infos[0].burstLen) * BLOCK
        self.offset, pitch = to_u64(0), to_u64(width)
        self.counts: list[Value] = []
        self.steps: list[Value] = []
        for n in range(MAX_SHAPE_DIMS):
            is_used = dims > n
            info = infos[ir.select(is_used, to_u64(n), 0)]
            burst = self.run_size // width if n == 0 else to_u64(1)
            period, extent = (
                ir.maximum(burst + to_u64(info.stride), 1),
                to_u64(info.endIndex) - to_u64(info.startIndex) + 1,
            )
            emit_context.check_or_abort(
                info.startIndex <= info.endIndex, f"startIndex of dimension {n} must not exceed endIndex"
            )
            if n:
                emit_context.check_or_abort(
                    ~is_used | (info.burstLen == 1), f"burstLen of dimension {n} is {{}}, not 1", info.burstLen
                )
            self.counts.append(ir.select(is_used, (extent + to_u64(info.stride)) // period, 1))
            self.steps.append(period * pitch)
            self.offset += ir.select(is_used, to_u64(info.startIndex) * pitch, 0)
            pitch *= to_u64(ir.select(info.shapeValue != 0, info.shapeValue, shapes.shape[n]))


_SLICES = (
    "host<void> destination, host<void> source, uint32_t dims, host<void> destination_shape, host<void> source_shape"
)


@instruction(
    Overload(f"op::DataCopySlices(tensor<T> dst, gmtensor<T> src, {_SLICES})", inward=True),
    Overload(f"op::DataCopySlices(gmtensor<T> dst, tensor<T> src, {_SLICES})", inward=False),
    fidelity="Both sides must have the same number of slices in each dimension. "
    "A shapeValue of 0 means the tensor's ShapeInfo.",
    attributes=presets.COPY,
    display_name="DataCopy",
)
def copy_slices(
    dst: Pointer,
    src: Pointer,
    destination: Pointer,
    source: Pointer,
    dims: Value,
    destination_shape: Pointer,
    source_shape: Pointer,
    inward: bool,
    T: Element,
) -> None:
    """Implement DataCopy with SliceInfo."""
    check_range("dimValue", dims, 1, MAX_SHAPE_DIMS)
    target_slices, source_slices = (
        _Slices(destination, destination_shape, dims, T.size),
        _Slices(source, source_shape, dims, T.size),
    )
    emit_context.check_or_abort(
        target_slices.run_size == source_slices.run_size, "burstLen must be equal in the dst and src slices"
    )
    for n, counts in enumerate(zip(target_slices.counts, source_slices.counts, strict=True)):
        emit_context.check_or_abort(
            counts[0] == counts[1], f"dimension {n} has {{}} slices in dst and {{}} in src", *counts
        )
    loops = [
        Loop(*fields) for fields in zip(source_slices.counts, target_slices.steps, source_slices.steps, strict=True)
    ]
    nest = LoopNest(
        dst.address + target_slices.offset, src.address + source_slices.offset, source_slices.run_size, loops
    )
    ub_access.check_alignment(nest.destination if inward else nest.source, BLOCK)
    (checked_copy.copy_in if inward else checked_copy.copy_out)(nest)


def _read_checked_fields(params: ir.StructView, **limits: int) -> list[Value]:
    for name, maximum in limits.items():
        check_range(name, to_u64(getattr(params, name)), 0, maximum)
    return [to_u64(getattr(params, name)) for name in limits]


@instruction(
    Overload(
        "AscendC::DataCopy<T, bool _enableSmallC0 = false>(tensor<T> dst, gmtensor<T> src, Nd2NzParams intriParams)"
    ),
    fidelity="Rows are srcDValue apart. The 950's header advances by dValue from each group of 255 rows to the next.",
    attributes=presets.COPY_IN,
)
def copy_nd_to_nz(dst: Pointer, src: Pointer, intriParams: ir.StructView, T: Element) -> None:
    """Split the rows of a matrix into blocks, and copy each column of blocks to consecutive rows of UB.

    The first element of a row's last block fills the rest of that block. Unlike the manual, the 950 copies one matrix
    for any positive ndNum, at an offset of one matrix stride on each side, and divides dstNzNStride by 32, with a
    minimum of 1. Parameters for which this matters get a warning.
    """
    truncation.check_fields(intriParams, Nd2NzParams, dst.address)
    matrices, rows, columns = _read_checked_fields(intriParams, ndNum=4095, nValue=16384, dValue=65535)
    column_step, row_step = _read_checked_fields(intriParams, dstNzC0Stride=16384, dstNzNStride=16384)
    dst_offset, src_offset = (
        to_u64(stride.cast(ir.u16)) for stride in (intriParams.dstNzMatrixStride, intriParams.srcNdMatrixStride)
    )
    with ir.if_then(matrices != 0):
        message = (
            "the 950 copies one matrix of ndNum = {}, offset by srcNdMatrixStride = {} and dstNzMatrixStride = {},"
            " and divides dstNzNStride = {} by 32; only the values 1, 0, 0 and 1 give the manual's result"
        )
        matches_manual = (matrices == 1) & ((dst_offset | src_offset) == 0) & ((row_step == 1) | (rows <= 1))
        check_or_warn(matches_manual, message, matrices, src_offset, dst_offset, row_step)
        destination, source = dst.get_element_address(dst_offset), src.get_element_address(src_offset)
        row_loop = Loop(rows, ir.maximum(row_step // BLOCK, 1) * BLOCK, intriParams.srcDValue * T.size)
        block_count, tail_size = columns * T.size // BLOCK, columns * T.size % BLOCK
        ub_access.check_alignment(destination, BLOCK)
        checked_copy.copy_in(
            LoopNest(destination, source, BLOCK, (Loop(block_count, column_step * BLOCK, BLOCK), row_loop))
        )
        tails = LoopNest(
            destination + block_count * column_step * BLOCK, source + block_count * BLOCK, tail_size, (row_loop,)
        )
        checked_copy.copy_in(tails, replace(tails, size=BLOCK))
        with ir.if_then(tails.has_bytes()):
            loop_nest.fill_from_source(
                checked_copy.translate_to_host(
                    replace(tails, destination=tails.destination + tail_size, size=BLOCK - tail_size)
                ),
                min(T.size, 4),
            )


@instruction(
    Overload("AscendC::DataCopy<T>(gmtensor<T> dst, tensor<T> src, Nz2NdParamsFull intriParams)"),
    attributes=presets.COPY_OUT,
)
def copy_nz_to_nd(dst: Pointer, src: Pointer, intriParams: ir.StructView, T: Element) -> None:
    """Copy columns of fractals, each 16 elements wide, to row-major order. The last column may be narrower."""
    truncation.check_fields(intriParams, Nz2NdParamsFull)
    matrices, rows, columns = _read_checked_fields(intriParams, ndNum=4095, nValue=8192, dValue=8192)
    matrix_step, column_step = _read_checked_fields(intriParams, srcNdMatrixStride=512, srcNStride=4096)
    fractal_row_size = _FRACTAL_WIDTH * T.size
    loops = (
        Loop(columns // _FRACTAL_WIDTH, fractal_row_size, column_step * fractal_row_size),
        Loop(rows, to_u64(intriParams.dstDStride) * T.size, fractal_row_size),
        Loop(matrices, to_u64(intriParams.dstNdMatrixStride) * T.size, matrix_step * _FRACTAL_WIDTH * fractal_row_size),
    )
    ub_access.check_alignment(src.address, BLOCK)
    checked_copy.copy_out(LoopNest(dst.address, src.address, fractal_row_size, loops))
    whole_size, tail_size = columns // _FRACTAL_WIDTH * fractal_row_size, columns % _FRACTAL_WIDTH * T.size
    checked_copy.copy_out(
        LoopNest(dst.address + whole_size, src.address + whole_size * column_step, tail_size, loops[1:])
    )
