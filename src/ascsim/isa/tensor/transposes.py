"""Transposes: of 16 blocks at a time, and between NCHW and NHWC."""

from enum import IntEnum
from typing import Any

import numpy as np

from ascsim import ir
from ascsim.formats.element_types import Element
from ascsim.isa.buffers.scratch_buffer import use_scratch
from ascsim.isa.common.argument_checks import check_in_range
from ascsim.isa.dma.row_copies import ONE_ROW, copy_rows_within_ub
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import Constant, Record, enumeration
from ascsim.isa.spec.operands import Tensor
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.isa.tensor.iteration.operand_access import check_disjoint
from ascsim.isa.tensor.overload_builders import B8, NARROW_FLOATS, REALS, UNARY, filter_maskable_types
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Pointer
from ascsim.sanitizer.bounds import buffer_table
from ascsim.sanitizer.definedness.propagation import ShadowedValue
from ascsim.sanitizer.pipe_races import vector_clocks
from ascsim.state import byte_mask, emit_context
from ascsim.state.block_addresses import round_down_to_block
from ascsim.state.fault_deduplication import check_or_warn
from ascsim.state.layout.registers import BLOCK, VL
from ascsim.state.layout.unified_buffer import UB_BYTES
from ascsim.state.layout.vector_registers import ADDRESS_REGISTERS, ADDRESSES_PER_REGISTER
from ascsim.target.pipes import Pipe

_ROWS = 16
_B16 = "int16_t uint16_t half"
_BLOCK_LIST_TYPES = f"{B8} {filter_maskable_types(REALS)}"

Constant("AscendC::NCHW_CONV_ADDR_LIST_SIZE", "int32_t", _ROWS)
Record(
    "AscendC::TransDataTo5HDParams",
    "bool dstHighHalf = false, bool srcHighHalf = false, uint8_t repeatTimes = 1,"
    " uint16_t dstRepStride = 0, uint16_t srcRepStride = 0",
    constructor=True,
)


@enumeration("AscendC::TransposeType", underlying="uint8_t")
class TransposeType(IntEnum):
    TRANSPOSE_TYPE_NONE = 0
    TRANSPOSE_NZ2ND_0213 = 1
    TRANSPOSE_NZ2NZ_0213 = 2
    TRANSPOSE_NZ2NZ_012_WITH_N = 3
    TRANSPOSE_NZ2ND_012_WITH_N = 4
    TRANSPOSE_NZ2ND_012_WITHOUT_N = 5
    TRANSPOSE_NZ2NZ_012_WITHOUT_N = 6
    TRANSPOSE_ND2ND_ONLY = 7
    TRANSPOSE_ND_UB_GM = 8
    TRANSPOSE_GRAD_ND_UB_GM = 9
    TRANSPOSE_ND2ND_B16 = 10
    TRANSPOSE_NCHW2NHWC = 11
    TRANSPOSE_NHWC2NCHW = 12
    TRANSPOSE_ND2ND_021 = 13
    TRANSPOSE_ND2ND_102 = 14
    TRANSPOSE_ND2ND_210 = 15
    TRANSPOSE_ND2NZ_WITH_INTLV = 16


Record(
    "AscendC::TransposeParamsExt",
    "uint16_t nSize = 0, uint16_t cSize = 0, uint16_t hSize = 0, uint16_t wSize = 0,"
    " TransposeType transposeType = TRANSPOSE_ND2ND_B16",
    constructor=True,
)


@enumeration("ub_addr8_t", scoped=False)
class ub_addr8_t(IntEnum):
    VA0, VA1, VA2, VA3, VA4, VA5, VA6, VA7 = range(ADDRESS_REGISTERS)


@ir.out_of_line(ir.u64, ir.u64)
def _transpose_tile(destination: ir.Value, source: ir.Value, *, size: int) -> None:
    """Transpose 16 rows in host memory."""
    columns, lane = min(_ROWS, BLOCK // size), ir.unsigned(8 * size)
    rows = [ir.load(lane[columns], source + row * columns * size) for row in range(_ROWS)]
    zipped = np.arange(2 * columns).reshape(2, -1).T.reshape(2, -1)
    for _ in range(_ROWS.bit_length() - 1):  # each round moves one bit from the row's number to the column's
        pairs = zip(rows, rows[_ROWS // 2 :], strict=False)
        rows = [ir.shuffle(*pair, half) for pair in pairs for half in zipped]
    for n, row in enumerate(rows):
        ir.store(destination + n * row.type.size, row)


@ir.out_of_line(ir.u64, ir.u64, ir.u64, ir.u64)
def transpose_blocks(
    targets: ir.Value, sources: ir.Value, dst_offset: ir.Value, src_offset: ir.Value, *, size: int
) -> None:
    """Transpose 16 blocks into 16 others, given as host arrays of pointers. 8-bit elements use half blocks."""
    row_size = min(BLOCK, _ROWS * size)
    word, tile = ir.unsigned(row_size), _ROWS * row_size
    data, transposed, flags, origin = (
        ir.allocate_stack_bytes(tile),
        ir.allocate_stack_bytes(tile),
        ir.allocate_stack_bytes(tile // 8),
        ir.LocalVariable(0),
    )
    for row in ir.for_range(_ROWS):
        value = ub_access.read(ir.load(ir.u64, sources + 8 * row) + src_offset, row_size, alignment=row_size)
        ir.store(data + row * row_size, value.data[:row_size])
        ir.store(flags + row * word.size, value.undefined[0].cast(word))
        origin.value = ir.select(value.undefined.any(), value.origin, origin.value)
    _transpose_tile(transposed, data, size=size)
    with ir.if_unlikely(ir.load(ir.u64[tile // 64], flags).any()):
        shadow = ir.allocate_stack_bytes(tile)
        for start in ir.for_range(tile, step=VL):
            ir.store(data + start, byte_mask.to_bytes(ir.load(byte_mask.BYTE_MASK_TYPE, flags + start // 8)))
        _transpose_tile(shadow, data, size=size)
        for start in ir.for_range(tile, step=VL):
            ir.store(flags + start // 8, byte_mask.from_bytes(ir.load(ir.u8[VL], shadow + start)))
    for row in ir.for_range(_ROWS):
        undefined = ir.load(word, flags + row * word.size).cast(ir.u64).splat(1).resize(4)
        value = ShadowedValue(
            ir.load(ir.u8[row_size], transposed + row * row_size), undefined, origin.value, ir.const(ir.u64, 0)
        )
        ub_access.write(ir.load(ir.u64, targets + 8 * row) + dst_offset, value, row_size, alignment=row_size)


def _restore_pointers(addresses: ir.Value) -> ir.Value:
    """Convert a host array of 16 hardware addresses to a host array of tagged pointers."""
    pointers = ir.allocate_stack_bytes(8 * _ROWS)
    for row in ir.for_range(_ROWS):
        pointer = buffer_table.restore_provenance(ir.load(ir.u64, addresses + 8 * row))
        ub_access.check_alignment(pointer)
        ir.store(pointers + 8 * row, pointer)
    return pointers


def _transpose_lists(size: int, lists: list[ir.Value], repeats: ir.Value, strides: list[Any], high: list[Any]) -> None:
    targets, sources = map(_restore_pointers, lists)
    for repeat in ir.for_range(repeats.cast(ir.u64)):
        steps = ir.select(repeats == 1, 1, repeat) * BLOCK  # a single repeat starts at an offset of one stride
        offsets = [
            steps * stride.cast(ir.u64) + (is_high.cast(ir.u64) * _ROWS if size == 1 else 0)
            for stride, is_high in zip(strides, high, strict=True)
        ]
        transpose_blocks(targets, sources, *offsets, size=size)


def _load_address_list(addresses: Pointer) -> ir.Value:
    """Return a host copy of 16 addresses in UB. The scalar pipe reads them, and overwrites the first four."""
    ub_access.check_alignment(addresses.address)
    copy = ir.allocate_stack_bytes(8 * _ROWS)
    ir.copy(
        copy, ub_access.check_and_record_access(addresses.address, 8 * _ROWS, Pipe.S, False, auto_sync=True), 8 * _ROWS
    )
    ub_access.check_defined(addresses.address, 8 * _ROWS, "an address")
    block_indices = ir.load(ir.u64[_ROWS], copy) // BLOCK % (UB_BYTES // BLOCK)
    ir.store(
        ub_access.check_and_record_access(addresses.address, 2 * _ROWS, Pipe.S, True, auto_sync=True),
        block_indices.cast(ir.u16),
    )
    ub_access.mark_undefined(addresses.address, 2 * _ROWS)
    vector_clocks.add_happens_before(Pipe.S, Pipe.V)
    return copy


@instruction(
    Overload(
        "AscendC::TransDataTo5HD<T>(host<uint64_t> dst, host<uint64_t> src, TransDataTo5HDParams params)", in_ub=False
    ),
    Overload(
        "AscendC::TransDataTo5HD<T>(tensor<uint64_t> dst, tensor<uint64_t> src, TransDataTo5HDParams params)",
        in_ub=True,
    ),
    types=_BLOCK_LIST_TYPES,
    attributes=presets.TENSOR_PERMUTATION,
)
def transpose_block_lists(T: Element, dst: Pointer, src: Pointer, params: ir.StructView, in_ub: bool) -> None:
    """Transpose 16 blocks: element n of each source block goes to row n of the result.

    The two lists are loaded into VA0 to VA3. The first 32 bytes of a list in UB are undefined afterwards.
    """
    lists = [_load_address_list(address_list) if in_ub else address_list.address for address_list in (dst, src)]
    for index, addresses in enumerate(lists):
        ir.copy(emit_context.get_core_state().vector.addresses.address(index * _ROWS), addresses, 8 * _ROWS)
    strides, high = [params.dstRepStride, params.srcRepStride], [params.dstHighHalf, params.srcHighHalf]
    _transpose_lists(T.size, lists, params.repeatTimes, strides, high)


def _get_register_address(register: ir.Value, count: int) -> ir.Value:
    first = check_in_range(register, "the address register", 0, ADDRESS_REGISTERS - count)
    address: ir.Value = emit_context.get_core_state().vector.addresses.address(first * ADDRESSES_PER_REGISTER)
    return address


@instruction(Overload("asc_set_va_reg(ub_addr8_t which, host<void> pointers)"), attributes=presets.TENSOR_STATE)
def set_address_register(which: ir.Value, pointers: Pointer) -> None:
    """Load 8 pointers into an address register."""
    ir.copy(_get_register_address(which, 1), pointers.address, 8 * ADDRESSES_PER_REGISTER)


_BY_REGISTERS = "ub_addr8_t dst, ub_addr8_t src, uint8_t repeats, uint16_t dst_stride, uint16_t src_stride"


@instruction(
    (
        Overload(
            f"asc_transto5hd_b{8 * size}{'_sync' * synchronizes}"
            f"({_BY_REGISTERS}{', bool dst_high, bool src_high' * (size == 1)})",
            size=size,
            synchronizes=synchronizes,
        )
        for size in (1, 2, 4)
        for synchronizes in (False, True)
    ),
    attributes=presets.TENSOR_PERMUTATION,
)
def transpose_by_registers(
    dst: ir.Value,
    src: ir.Value,
    repeats: ir.Value,
    dst_stride: ir.Value,
    src_stride: ir.Value,
    size: int,
    synchronizes: bool,
    dst_high: ir.Value | None = None,
    src_high: ir.Value | None = None,
) -> None:
    """Transpose like TransDataTo5HD. Each list of blocks is in two consecutive address registers."""
    lists = [_get_register_address(dst, 2), _get_register_address(src, 2)]
    _transpose_lists(size, lists, repeats, [dst_stride, src_stride], [dst_high, src_high])
    if synchronizes:
        vector_clocks.add_pipe_barrier()


@instruction(
    Overload(f"AscendC::Transpose<T>({UNARY})", types=_B16),
    (
        Overload(f"asc_transpose{'_sync' * synchronizes}(ub<T> dst, ub<T> src)", synchronizes=synchronizes)
        for synchronizes in (False, True)
    ),
    types="int16_t uint16_t",
    attributes=presets.TENSOR_PERMUTATION,
)
def transpose(dst: Pointer, src: Pointer, synchronizes: bool = False) -> None:
    """Transpose 16 x 16 elements of 16 bits. dst may equal src."""
    lists = [ir.allocate_stack_bytes(8 * _ROWS) for _ in range(2)]
    for pointers, tensor in zip(lists, (dst, src), strict=True):
        ir.store(pointers, tensor.address + ir.const(ir.u64, range(0, _ROWS * BLOCK, BLOCK)))
    transpose_blocks(*lists, 0, 0, size=2)
    if synchronizes:
        vector_clocks.add_pipe_barrier()


def transpose_matrices(dst: Pointer, src: Pointer, count: ir.Value, rows: ir.Value, columns: ir.Value) -> None:
    """Transpose `count` contiguous matrices."""
    T, size = dst.element, count * rows * columns * dst.element.size
    check_disjoint(dst.address, size, src.address, size)
    source, destination = (
        ub_access.check_and_record_access(src.address, size, Pipe.V, False),
        ub_access.check_and_record_access(dst.address, size, Pipe.V, True),
    )
    is_defined = ub_access.is_range_defined(src.address, size)
    ub_access.mark_defined(dst.address, size)
    for n in ir.for_range(count * rows):
        for column in ir.for_range(columns):
            src_offset, dst_offset = (
                (n * columns + column) * T.size,
                ((n // rows * columns + column) * rows + n % rows) * T.size,
            )
            ir.store(destination + dst_offset, ir.load(T.lane, source + src_offset))
            with ir.if_unlikely(~is_defined):
                ub_access.copy_shadow(dst.address + dst_offset, src.address + src_offset, T.size)


@instruction(
    Overload(f"AscendC::Transpose<T>({UNARY}, tensor<uint8_t> scratch, TransposeParamsExt params)"),
    types=f"{_BLOCK_LIST_TYPES} {NARROW_FLOATS} int4x2_t complex32",
    attributes=presets.TENSOR_PERMUTATION,
)
def transpose_layout(T: Element, dst: Pointer, src: Pointer, scratch: Tensor, params: ir.StructView) -> None:
    """Transpose 16 x 16 elements, or change NCHW to NHWC or back. 4-bit types move as bytes.

    A change of layout overwrites cSize + 2 tiles of sharedTmpBuffer (to NHWC) or 2 * cSize + 1 tiles (to NCHW). A tile
    has 512 bytes, or 1024 for 8-bit elements. With cSize = 1 it copies whole blocks and needs no sharedTmpBuffer.
    Any other transposeType, and TRANSPOSE_ND2ND_B16 unless hSize and wSize are 16, writes nothing.
    """
    kind = params.transposeType
    with ir.if_then((kind == TransposeType.TRANSPOSE_ND2ND_B16) & (params.hSize == _ROWS) & (params.wSize == _ROWS)):
        emit_context.check_or_abort(ir.const(ir.boolean, T.size == 2), "TRANSPOSE_ND2ND_B16 needs elements of 16 bits")
        transpose(dst, src)
        ir.ret(ir.const(ir.u64, 0))
    to_nhwc = kind == TransposeType.TRANSPOSE_NCHW2NHWC
    with ir.if_then(~to_nhwc & (kind != TransposeType.TRANSPOSE_NHWC2NCHW)):
        message = "transposeType {} with hSize {} and wSize {} is not supported, so dst is not written"
        check_or_warn(kind == TransposeType.TRANSPOSE_TYPE_NONE, message, kind, params.hSize, params.wSize)
        ir.ret(ir.const(ir.u64, 0))
    image_count, plane = params.nSize.cast(ir.u64), params.hSize.cast(ir.u64) * params.wSize.cast(ir.u64)
    with ir.if_then(params.cSize == 1):
        copy_rows_within_ub(dst.address, src.address, round_down_to_block(image_count * plane * T.size), ONE_ROW)
        ir.ret(ir.const(ir.u64, 0))
    channels = check_in_range(params.cSize, "cSize", 0, 4095)
    check_in_range(plane, "hSize * wSize", 0, 4095)
    emit_context.check_or_abort(plane * T.size % BLOCK == 0, "hSize * wSize is {}, and must fill whole blocks", plane)
    ub_access.check_alignment(dst.address)
    ub_access.check_alignment(src.address)
    tile_count = ir.select(image_count * channels * plane == 0, 0, ir.select(to_nhwc, channels + 2, 2 * channels + 1))
    use_scratch(scratch, size=tile_count * (1024 if T.size == 1 else 512))
    rows, columns = ir.select(to_nhwc, channels, plane), ir.select(to_nhwc, plane, channels)
    transpose_matrices(dst, src, image_count, rows, columns)
