"""Selection of elements by a byte mask or a bit mask, row by row."""

from ascsim import ir
from ascsim.formats.conversion import convert
from ascsim.formats.element_types import Element, float_
from ascsim.isa.advanced.common.checked_matrix import CheckedMatrix, multiply_lengths
from ascsim.isa.advanced.common.overload_builders import UNUSED_SCRATCH, make_overloads
from ascsim.isa.common import lane_operations
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import Record
from ascsim.isa.spec.operands import Tensor
from ascsim.isa.spec.overloads import InvalidSpecializationError, instruction
from ascsim.isa.tensor.iteration.elementwise_loop import emit_elementwise_loop
from ascsim.isa.tensor.iteration.operand_access import ShadowRole, TensorOperand
from ascsim.isa.tensor.overload_builders import FLOATS, UNARY, make_scalar_operand_lists
from ascsim.state import emit_context

for _name in ("SelectWithBytesMask", "DropOut"):
    Record(f"AscendC::{_name}ShapeInfo", "uint32_t firstAxis, uint32_t srcLastAxis, uint32_t maskLastAxis")

_MASK_TYPES = "bool int8_t uint8_t int16_t uint16_t int32_t uint32_t"


def _make_matrices(
    dst: Tensor, src: Tensor, mask: Tensor, info: ir.StructView, flags_per_element: int = 1, ignores_pitch: bool = False
) -> list[CheckedMatrix]:
    """Return dst, src and mask as matrices. If the mask is dense, the rows are merged and need no alignment."""
    row_count, width, pitch = (length.cast(ir.u64) for length in (info.firstAxis, info.srcLastAxis, info.maskLastAxis))
    if not ignores_pitch:
        emit_context.check_or_abort(
            pitch * flags_per_element >= width, "maskLastAxis is {}, too few for {} elements", pitch, width
        )
    is_dense = (pitch * flags_per_element == width) | (width == 0) | ignores_pitch
    row_count, width = ir.select(is_dense, 1, row_count), ir.select(is_dense, multiply_lengths(row_count, width), width)
    flags = CheckedMatrix.from_pointer(mask, (width + flags_per_element - 1) // flags_per_element, row_count, pitch)
    return [
        CheckedMatrix.from_pointer(dst, width, row_count, write=True),
        CheckedMatrix.from_pointer(src, width, row_count),
        flags,
    ]


@instruction(
    *(
        make_overloads(
            "Select<T, U, bool _is_reuse_mask = true>",
            f"tensor<T> dst, {operand}, tensor<U> mask, tensor<uint8_t> _scratch, SelectWithBytesMaskShapeInfo info",
            " ".join(f"{T}/{U}" for T in FLOATS.split() for U in _MASK_TYPES.split()),
            aliases=["SelectWithBytesMask"],
        )
        for operand in make_scalar_operand_lists("{}")[:2]
    ),
    attributes=presets.HIGH_LEVEL,
)
def select_by_bytes(
    dst: Tensor, src0: Tensor | ir.Value, src1: Tensor | ir.Value, mask: Tensor, info: ir.StructView
) -> None:
    """Select src0 where the mask's element is 0, else src1. Neither the mask nor sharedTmpBuffer is written."""
    src = next(operand for operand in (src0, src1) if isinstance(operand, Tensor))
    result, source, flags = _make_matrices(dst, src, mask, info)
    for n in ir.for_range(result.row_count):
        operands = [
            TensorOperand(source.get_row(n).pointer, role=role) if operand is src else operand
            for operand, role in ((src1, ShadowRole.IF_SET), (src0, ShadowRole.IF_CLEAR))
        ]
        selector = TensorOperand(flags.get_row(n).pointer, role=ShadowRole.SELECTOR)
        emit_elementwise_loop(
            lambda flag, a, b: ir.select(flag != 0, a, b),
            result.get_row(n).pointer,
            selector,
            *operands,
            count=result.width,
        )


@instruction(
    make_overloads(
        "DropOut<T, bool _is_init_bit_mode = false, uint32_t mode = 0>",
        f"{UNARY}, tensor<uint8_t> mask, {UNUSED_SCRATCH}, float keep_probability, DropOutShapeInfo info",
        f"{FLOATS} bfloat16_t",
    ),
    attributes=presets.HIGH_LEVEL,
)
def drop_out(
    T: Element,
    dst: Tensor,
    src: Tensor,
    mask: Tensor,
    keep_probability: ir.Value,
    info: ir.StructView,
    mode: int,
) -> None:
    """Multiply src by the mask and then by 1 / keepProb, which is rounded to T.

    A mask of bytes is a factor, so a dropped infinity is NaN; a clear bit gives 0. Mode 0 takes the mask as bits if
    maskLastAxis < srcLastAxis. Modes 2 and 3 ignore maskLastAxis. Neither the mask nor sharedTmpBuffer is written.
    """
    if mode > 4:
        raise InvalidSpecializationError(f"dropOutMode must be from 0 to 4, not {mode}")
    gain = convert(1 / keep_probability, float_, T)

    def scale_by_bit(flag: ir.Value, x: ir.Value, gain: ir.Value) -> ir.Value:
        return ir.select(flag != 0, lane_operations.mul(T, x, gain), 0)

    def scale_by_byte(factor: ir.Value, x: ir.Value, gain: ir.Value) -> ir.Value:
        return lane_operations.mul(T, lane_operations.mul(T, convert(factor, mask.element, T), x), gain)

    def apply_mask(by_bits: bool) -> None:
        result, source, flags = _make_matrices(dst, src, mask, info, 8 if by_bits else 1, ignores_pitch=mode in (2, 3))
        for n in ir.for_range(result.row_count):
            destination, selector, values = (operand.get_row(n).pointer for operand in (result, flags, source))
            if by_bits:
                streams = (
                    TensorOperand(selector, packed=1, role=ShadowRole.SELECTOR),
                    TensorOperand(values, role=ShadowRole.IF_SET),
                )
                emit_elementwise_loop(scale_by_bit, destination, *streams, gain, count=result.width)
            else:
                emit_elementwise_loop(scale_by_byte, destination, selector, values, gain, count=result.width)

    if mode:
        apply_mask(by_bits=mode > 2)
        return
    with ir.if_else(info.maskLastAxis < info.srcLastAxis) as otherwise:
        apply_mask(by_bits=True)
        otherwise()
        apply_mask(by_bits=False)
