"""Matrix layout changes: row padding, its removal, and transposition."""

import functools

from ascsim import ir
from ascsim.formats.conversion import convert
from ascsim.formats.element_types import Element, int32_t
from ascsim.isa.advanced.common.checked_matrix import CheckedMatrix, multiply_lengths, pad_to_blocks
from ascsim.isa.advanced.common.overload_builders import UNUSED_SCRATCH, make_overloads
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import Record
from ascsim.isa.spec.operands import Tensor
from ascsim.isa.spec.overloads import instruction
from ascsim.isa.tensor.iteration.operand_access import check_disjoint
from ascsim.isa.tensor.overload_builders import FLOATS, UNARY
from ascsim.isa.tensor.transposes import TransposeType
from ascsim.machine.memory import ub_access
from ascsim.state import emit_context
from ascsim.state.fault_deduplication import check_or_report, check_or_warn
from ascsim.state.finding_codes import FindingCode

_TYPES = f"int16_t uint16_t int32_t uint32_t {FLOATS}"
_PAD_FIELDS = "uint16_t leftPad, uint16_t rightPad"
Record("AscendC::PadParams", f"{_PAD_FIELDS}, int32_t padValue", constructor=True)
Record("AscendC::UnPadParams", _PAD_FIELDS, constructor=True)


@instruction(
    make_overloads("Pad<T>", f"{UNARY}, PadParams params, {UNUSED_SCRATCH}, PadTiling tiling", _TYPES),
    attributes=presets.HIGH_LEVEL,
)
def pad(T: Element, dst: Tensor, src: Tensor, params: ir.StructView, tiling: ir.StructView) -> None:
    """Copy each row, with leftPad elements of padValue before it and rightPad after its first srcOriWidth elements.

    A row of dst has srcWidth elements if those are whole 32-byte blocks, and otherwise leftPad + srcWidth + rightPad.
    padValue is converted to T as a number. sharedTmpBuffer is unused.
    """
    left, right, width, valid_width = (
        value.cast(ir.u64) for value in (params.leftPad, params.rightPad, tiling.srcWidth, tiling.srcOriWidth)
    )
    is_aligned, padded_width = width == pad_to_blocks(width, T), left + valid_width + right
    message = "leftPad is {}, but must be 0 when srcWidth ({}) is a multiple of 32 bytes: the Ascend 950 ignores it"
    check_or_report(~is_aligned | (left == 0), message, left, width)
    message = "leftPad + srcOriWidth + rightPad is {}, but the manual allows at most {}"
    check_or_warn(padded_width <= pad_to_blocks(width, T), message, padded_width, pad_to_blocks(width, T))
    left = ir.select(is_aligned, 0, left)
    source = CheckedMatrix.from_pointer(src, width, tiling.srcHeight)
    result = CheckedMatrix.from_pointer(
        dst, ir.select(is_aligned, width, left + width + right), tiling.srcHeight, write=True
    )
    result.require_disjoint_or_same(source)
    right_start = left + ir.minimum(valid_width, width)
    right = ir.minimum(right, result.width - right_start)
    pad_value = convert(params.padValue.splat(1), int32_t, T)
    for reverse_index in ir.for_range(
        ir.select(result.width == 0, 0, result.row_count)
    ):  # so that it also works in place
        n = result.row_count - 1 - reverse_index
        row = result.get_row(n)
        row.get_slice(left, width).copy_from(source.get_row(n))
        with ir.if_unlikely(~is_aligned & (valid_width < width) & (right != 0)):
            ub_access.mark_undefined(row.get_slice(left + width, right).address, right * T.size)
        for side in (row.get_slice(0, left), row.get_slice(right_start, right)):
            for value in ir.for_range(side.width):
                side.store(value, pad_value)
            side.mark_defined()


@instruction(
    make_overloads("UnPad<T>", f"{UNARY}, UnPadParams params, {UNUSED_SCRATCH}, UnPadTiling tiling", _TYPES),
    attributes=presets.HIGH_LEVEL,
)
def unpad(dst: Tensor, src: Tensor, params: ir.StructView, tiling: ir.StructView) -> None:
    """Drop the last rightPad elements of each row, and join the rows. leftPad has no effect."""
    dropped_count = params.rightPad.cast(ir.u32)
    emit_context.check_or_abort(
        dropped_count < tiling.srcWidth, "rightPad is {}, but a row has {} elements", dropped_count, tiling.srcWidth
    )
    source = CheckedMatrix.from_pointer(src, tiling.srcWidth - dropped_count, tiling.srcHeight, tiling.srcWidth)
    result = CheckedMatrix.from_pointer(dst, source.width, source.row_count, write=True)
    result.require_disjoint_or_same(source)
    for n in ir.for_range(result.row_count):
        result.get_row(n).copy_from(source.get_row(n))


@instruction(
    make_overloads(
        "Transpose<T>",
        f"{UNARY}, {UNUSED_SCRATCH}, TransposeType kind, ConfusionTransposeTiling tiling",
        f"int8_t uint8_t bfloat16_t {_TYPES}",
        aliases=["ConfusionTranspose"],
    ),
    fidelity="The transposeTypes whose source is in NZ format are not modeled.",
    attributes=presets.HIGH_LEVEL,
)
def transpose_by_tiling(T: Element, dst: Tensor, src: Tensor, kind: ir.Value, tiling: ir.StructView) -> None:
    """Exchange the axes of a dense tensor of shape [param0, param1, param2]. sharedTmpBuffer is unused.

    TRANSPOSE_ND2ND_ONLY and TRANSPOSE_ND2NZ_WITH_INTLV take one matrix of shape [param1, param2]. The latter
    interleaves pairs of rows of bytes, and stores the result in columns of 32-byte blocks.
    """
    depth, height, width = (item.cast(ir.u64) for item in (tiling.param0, tiling.param1, tiling.param2))
    plane = multiply_lengths(height, width)
    # The length and the stride in src of each axis of dst, from the outermost.
    layouts: dict[TransposeType, list[tuple[ir.Value | int, ir.Value | int]]] = {
        TransposeType.TRANSPOSE_ND2ND_ONLY: [(1, 0), (1, 0), (width, 1), (height, width)],
        TransposeType.TRANSPOSE_ND2ND_021: [(1, 0), (depth, plane), (width, 1), (height, width)],
        TransposeType.TRANSPOSE_ND2ND_102: [(1, 0), (height, width), (depth, plane), (width, 1)],
        TransposeType.TRANSPOSE_ND2ND_210: [(1, 0), (width, 1), (height, width), (depth, plane)],
    }
    if T.size == 1:
        layouts[TransposeType.TRANSPOSE_ND2NZ_WITH_INTLV] = [
            (width // 16, 16),
            (height // 2, 2 * width),
            (16, 1),
            (2, width),
        ]
    lengths, strides = ([ir.LocalVariable(0) for _ in range(4)] for _ in range(2))
    is_modeled = ir.const(ir.boolean, 0)
    for item, axes in layouts.items():
        is_modeled |= kind == item
        with ir.if_then(kind == item):
            for length, stride, axis in zip(lengths, strides, axes, strict=True):
                length.value, stride.value = axis
    message = f"ascsim does not model Transpose of {T} with a ConfusionTransposeTiling and transposeType {{}}"
    emit_context.check_or_abort(is_modeled, message, kind, code=FindingCode.UNSUPPORTED)
    is_aligned = (height % 16 == 0) & (width == pad_to_blocks(width, T))
    message = "the shape is [{}, {}], but TRANSPOSE_ND2ND_ONLY needs a multiple of 16 rows of whole 32-byte blocks"
    emit_context.check_or_abort(is_aligned | (kind != TransposeType.TRANSPOSE_ND2ND_ONLY), message, height, width)
    message = "param2 is {}, but TRANSPOSE_ND2NZ_WITH_INTLV needs a multiple of 32"
    emit_context.check_or_abort((width % 32 == 0) | (kind != TransposeType.TRANSPOSE_ND2NZ_WITH_INTLV), message, width)
    _gather_strided(dst, src, [item.value for item in lengths], [item.value for item in strides])


def _gather_strided(dst: Tensor, src: Tensor, lengths: list[ir.Value], strides: list[ir.Value]) -> None:
    """Fill the dense tensor dst of shape `lengths` with a permutation of src, which is read at `strides`."""
    count = functools.reduce(multiply_lengths, lengths)
    source, result = CheckedMatrix.from_pointer(src, count), CheckedMatrix.from_pointer(dst, count, write=True)
    is_defined, index = source.is_defined(), ir.LocalVariable(0)

    def copy_axis(axis: int, offset: ir.Value) -> None:
        if axis < len(lengths):
            for n in ir.for_range(lengths[axis]):
                copy_axis(axis + 1, offset + n * strides[axis])
            return
        result.store(index.value, source.load(offset))
        with ir.if_unlikely(~is_defined):
            result.get_slice(index.value, 1).propagate_undefined(source.get_slice(offset, 1))
        index.value += 1

    with ir.if_then(count != 0):
        check_disjoint(result.address, result.size, source.address, source.size)
        result.mark_defined()
        copy_axis(0, ir.const(ir.u64, 0))


Record("AscendC::TransDataConfig", "DataFormat srcFormat, DataFormat dstFormat")
