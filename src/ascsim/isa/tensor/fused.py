"""Fused instructions, which accumulate into dst or convert their result."""

from typing import Any

from ascsim import ir
from ascsim.formats.conversion import widen
from ascsim.formats.element_types import Element, bfloat16_t, float_
from ascsim.formats.rounding import Rounding
from ascsim.isa.common import lane_operations
from ascsim.isa.reg.casts import scale_to_half
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.isa.tensor.arithmetic import LaneFunction, compose_with_relu
from ascsim.isa.tensor.iteration.elementwise_loop import emit_elementwise_loop
from ascsim.isa.tensor.overload_builders import (
    B64,
    BINARY,
    BINARY_REPEATS,
    FLOATS,
    SCALAR_POSITION,
    UNARY_REPEATS,
    make_overloads,
    make_scalar_operand_lists,
    make_strided_operand,
    resolve_scalar_source,
)
from ascsim.machine import control_register
from ascsim.machine.registers import Pointer

MIXED_OPERANDS = "tensor<T> dst, tensor<U> src0, tensor<U> src1"
_ACCUMULATE_TYPES = "half/half float/float float/half int64_t/int64_t uint64_t/uint64_t"


def _add_product(T: Element, U: Element, a: ir.Value, b: ir.Value, accumulator: ir.Value) -> ir.Value:
    a, b = (factor if T is U else widen(factor, U) for factor in (a, b))
    return lane_operations.multiply_add(T, a, b, accumulator)


@instruction(
    make_overloads(
        "Axpy",
        "tensor<T> dst, tensor<U> src, scalar<U> factor",
        f"{_ACCUMULATE_TYPES} bfloat16_t/bfloat16_t",
        UNARY_REPEATS,
        template="T, U",
    ),
    attributes=presets.TENSOR_MULTIPLY,
)
def axpy(
    T: Element, U: Element, dst: Pointer, src: Pointer, factor: ir.Value, params: Any = None, **extent_arguments: Any
) -> None:
    """dst += src * scalar. Only a bfloat16_t product is rounded before the addition."""

    def accumulate_product(a: ir.Value, b: ir.Value, old: ir.Value) -> ir.Value:
        return (
            lane_operations.add(T, lane_operations.mul(T, a, b), old)
            if T is bfloat16_t
            else _add_product(T, U, a, b, old)
        )

    accumulator = make_strided_operand(dst, params, "dst")
    emit_elementwise_loop(
        accumulate_product,
        accumulator,
        make_strided_operand(src, params, "src"),
        factor,
        accumulator,
        **extent_arguments,
    )


@instruction(
    make_overloads("MulAddDst", MIXED_OPERANDS, _ACCUMULATE_TYPES, BINARY_REPEATS, template="T, U"),
    attributes=presets.TENSOR_MULTIPLY,
)
def add_product(
    T: Element, U: Element, dst: Pointer, src0: Pointer, src1: Pointer, params: Any = None, **extent_arguments: Any
) -> None:
    """dst += src0 * src1, rounded once."""
    accumulator, *factors = (
        make_strided_operand(dst, params, "dst"),
        make_strided_operand(src0, params, "src0"),
        make_strided_operand(src1, params, "src1"),
    )
    emit_elementwise_loop(
        lambda *values: _add_product(T, U, *values), accumulator, *factors, accumulator, **extent_arguments
    )


@instruction(
    make_overloads(
        "FusedMulAdd", BINARY, f"{FLOATS} bfloat16_t {B64}", BINARY_REPEATS, function=lane_operations.multiply_add
    ),
    make_overloads(
        "MulAddRelu FusedMulAddRelu",
        BINARY,
        f"{FLOATS} {B64}",
        BINARY_REPEATS,
        function=compose_with_relu(lane_operations.multiply_add),
    ),
    attributes=presets.TENSOR_MULTIPLY,
)
def scale_and_add(
    T: Element,
    dst: Pointer,
    src0: Pointer,
    src1: Pointer,
    function: LaneFunction,
    params: Any = None,
    **extent_arguments: Any,
) -> None:
    """dst = src0 * dst + src1, rounded once. MulAddRelu then takes the greater of that and 0."""
    accumulator, *sources = (
        make_strided_operand(dst, params, "dst"),
        make_strided_operand(src0, params, "src0"),
        make_strided_operand(src1, params, "src1"),
    )
    emit_elementwise_loop(
        lambda a, b, old: function(T, a, old, b), accumulator, *sources, accumulator, **extent_arguments
    )


_RELU_CAST_TYPES = "int8_t/half int8_t/int16_t half/float float/int64_t"
_MUL_CAST_TYPES = "int8_t/half uint8_t/half"


@instruction(
    *(
        make_overloads(
            name,
            MIXED_OPERANDS,
            f"{masked} {count_only}",
            BINARY_REPEATS,
            template="T, U",
            masked_types=masked,
            function=function,
        )
        for name, masked, count_only, function in (
            ("AddReluCast", _RELU_CAST_TYPES, "int32_t/int64_t", compose_with_relu(lane_operations.add)),
            ("SubReluCast", _RELU_CAST_TYPES, "int32_t/int64_t", compose_with_relu(lane_operations.sub)),
            ("MulCast", _MUL_CAST_TYPES, "int32_t/int64_t float/int64_t", lane_operations.mul),
        )
    ),
    attributes=presets.TENSOR_CAST,
)
def cast_binary_result(
    T: Element,
    U: Element,
    dst: Pointer,
    src0: Pointer,
    src1: Pointer,
    function: LaneFunction,
    params: Any = None,
    **extent_arguments: Any,
) -> None:
    """Compute AddRelu, SubRelu or Mul in the source type, then round to nearest and saturate like Cast."""

    def compute_and_cast(a: ir.Value, b: ir.Value) -> ir.Value:
        return control_register.convert_with_saturation(function(U, a, b), U, T, Rounding.NEAREST_EVEN, own_mode=True)

    emit_elementwise_loop(
        compute_and_cast,
        make_strided_operand(dst, params, "dst"),
        make_strided_operand(src0, params, "src0"),
        make_strided_operand(src1, params, "src1"),
        **extent_arguments,
    )


@instruction(
    (
        Overload(f"AscendC::MulsCast<_T0, _T1, {SCALAR_POSITION}>({operands})", aliases=["AscendC::FusedMulsCast"])
        for operands in make_scalar_operand_lists("tensor<half> dst, {}, uint32_t count", "float")
    ),
    attributes=presets.TENSOR_CAST,
)
def scale_tensor_to_half(dst: Pointer, src0: Any, src1: Any, count: ir.Value, config: Any) -> None:
    """Multiply by a scalar, then cast to half with ties away from zero."""
    emit_elementwise_loop(scale_to_half, dst, *resolve_scalar_source(src0, src1, config), count=count)


@instruction(
    make_overloads("ExpSub FusedExpSub", MIXED_OPERANDS, "float/half float/float", None, template="T, U"),
    attributes=presets.TENSOR_TRANSCENDENTAL,
)
def exp_sub(U: Element, dst: Pointer, src0: Pointer, src1: Pointer, count: ir.Value) -> None:
    """dst = exp(src0 - src1), computed in float."""

    def compute_exp_sub(a: ir.Value, b: ir.Value) -> ir.Value:
        return lane_operations.exp(float_, lane_operations.sub(float_, widen(a, U), widen(b, U)))

    emit_elementwise_loop(compute_exp_sub, dst, src0, src1, count=count)
