"""Builders for the three usual overloads: with a count, with a prefix mask, and with a bit mask."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ascsim import ir
from ascsim.formats.element_types import ELEMENTS
from ascsim.isa.spec.declarations import Constant, Record
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload
from ascsim.isa.tensor.iteration.elementwise_loop import Source
from ascsim.isa.tensor.iteration.operand_access import TensorOperand, load_first_element
from ascsim.machine.registers import Pointer

FLOATS = "half float"
B8 = "int8_t uint8_t"
B64 = "int64_t uint64_t"
INTEGERS = f"{B8} int16_t uint16_t int32_t uint32_t {B64}"
REALS = f"{INTEGERS} half bfloat16_t float"
COMPLEX = "complex32 complex64"
NARROW_FLOATS = "fp4x2_e2m1_t fp4x2_e1m2_t hifloat8_t fp8_e8m0_t fp8_e5m2_t fp8_e4m3fn_t"

UNARY = "tensor<T> dst, tensor<T> src"
BINARY = "tensor<T> dst, tensor<T> src0, tensor<T> src1"
UNARY_REPEATS = "uint8_t repeat_time, UnaryRepeatParams params"
BINARY_REPEATS = "uint8_t repeat_time, BinaryRepeatParams params"
SET_MASK = "bool is_set_mask = true"
SCALAR_POSITION = "BinaryConfig& config = DEFAULT_BINARY_CONFIG"

RESERVED = "uint32_t blockNumber = 8, bool repeatStrideMode = false, bool strideSizeMode = false"
Record(
    "AscendC::UnaryRepeatParams",
    "uint16_t dstBlkStride = 1, uint16_t srcBlkStride = 1, uint8_t dstRepStride = 8, uint8_t srcRepStride = 8,"
    f" bool halfBlock = false, {RESERVED}",
    constructor=True,
)
Record(
    "AscendC::BinaryRepeatParams",
    "uint8_t dstBlkStride = 1, uint8_t src0BlkStride = 1, uint8_t src1BlkStride = 1,"
    f" uint8_t dstRepStride = 8, uint8_t src0RepStride = 8, uint8_t src1RepStride = 8, {RESERVED}",
    constructor=True,
)
BinaryConfig = Record("AscendC::BinaryConfig", "int8_t scalarTensorIndex = 1")
Constant("AscendC::DEFAULT_BINARY_CONFIG", "BinaryConfig", BinaryConfig(1))


def get_mask_parameters(scalar_type: str = "uint64_t") -> tuple[str, str]:
    return f"{scalar_type} mask", "host<uint64_t> mask"


def filter_maskable_types(types: str) -> str:
    """Filter `types` for mask overloads, which mostly exclude 8-bit, 64-bit and complex elements."""
    first_types = {entry: ELEMENTS[entry.split("/")[0]] for entry in types.split()}
    return " ".join(entry for entry, first in first_types.items() if first.size in (2, 4) and first.kind != "complex")


def make_overloads(
    names: str,
    operands: str,
    types: str,
    repeats: str | None,
    *,
    template: str = "T",
    template_suffix: str = "",
    masked_types: str | None = None,
    count_sets_mask: bool = False,
    **fixed: Any,
) -> Iterator[Overload]:
    """Yield the count overload and the mask overloads. `repeats` declares the parameters after the mask.

    If `repeats` is None, there is only a count overload. The template parameters in `template_suffix` follow isSetMask,
    which the count overload has only if `count_sets_mask`.
    """
    name, *aliases = (f"AscendC::{spelling}" for spelling in names.split())

    def make_overload(flag: str, trailing_parameters: str, allowed_types: str) -> Overload:
        parameters = ", ".join(filter(None, (template, flag, template_suffix)))
        return Overload(
            f"{name}<{parameters}>({operands}, {trailing_parameters})", types=allowed_types, aliases=aliases, **fixed
        )

    yield make_overload("bool _is_set_mask = true" * count_sets_mask, "int32_t count", types)
    for mask in get_mask_parameters() if repeats else ():
        yield make_overload(SET_MASK, f"{mask}, {repeats}", masked_types or filter_maskable_types(types))


def make_scalar_operand_lists(pattern: str, element: str = "T") -> list[str]:
    """Return operand lists with a right scalar, a left scalar, and two tensors of which `config` selects one."""
    tensor, scalar = f"tensor<{element}>", f"scalar<{element}>"
    kinds = [(tensor, scalar), (scalar, tensor), (tensor, tensor)]
    return [pattern.format(f"{left} src0, {right} src1") for left, right in kinds]


def make_strided_operand(tensor: Pointer, params: ir.StructView | None, name: str, **changes: Any) -> TensorOperand:
    """Return `tensor` with the strides that `params` has for the operand `name`."""
    strides = () if params is None else (getattr(params, f"{name}BlkStride"), getattr(params, f"{name}RepStride"))
    return replace(TensorOperand(tensor, *strides), **changes)


def resolve_scalar_source(src0: Pointer | ir.Value, src1: Pointer | ir.Value, config: Any) -> Sequence[Source]:
    """Return the sources. If both are tensors, the one that `config` selects is replaced by its first element."""
    sources: list[Source] = [src0, src1]
    if isinstance(src0, Pointer) and isinstance(src1, Pointer):
        if (index := config.scalarTensorIndex) not in (0, 1):
            raise InvalidSpecializationError(f"scalarTensorIndex must be 0 or 1, not {index}")
        sources[index] = load_first_element((src0, src1)[index])
    return sources


def make_scalar_sources(
    src0: Pointer | ir.Value, src1: Pointer | ir.Value, config: Any, params: ir.StructView | None
) -> list[Source]:
    """Return the two sources of an instruction with a scalar on either side and UnaryRepeatParams."""
    sources = resolve_scalar_source(src0, src1, config)
    return [
        make_strided_operand(source, params, "src") if isinstance(source, Pointer) else source for source in sources
    ]
