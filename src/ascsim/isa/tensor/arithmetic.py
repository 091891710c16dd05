"""Element-wise arithmetic and logic: a table of lane functions for each shape of instruction."""

import functools
import operator
from collections.abc import Callable
from enum import IntEnum
from typing import Any

from ascsim import ir
from ascsim.formats.arithmetic import compare, make_constant, narrow, sqrt
from ascsim.formats.element_types import ELEMENTS, Element, double, float_
from ascsim.isa.common import lane_operations
from ascsim.isa.common.mode_enums import DivAlgo, SqrtAlgo
from ascsim.isa.reg.arithmetic import require_algorithm
from ascsim.isa.spec import presets
from ascsim.isa.spec.attributes import Attributes
from ascsim.isa.spec.declarations import Constant, Record
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.isa.tensor.iteration.elementwise_loop import emit_elementwise_loop
from ascsim.isa.tensor.overload_builders import (
    B8,
    B64,
    BINARY,
    BINARY_REPEATS,
    COMPLEX,
    FLOATS,
    INTEGERS,
    REALS,
    SCALAR_POSITION,
    UNARY,
    UNARY_REPEATS,
    BinaryConfig,
    make_overloads,
    make_scalar_operand_lists,
    make_scalar_sources,
    make_strided_operand,
)
from ascsim.machine.registers import Pointer
from ascsim.state.fault_deduplication import check_or_warn

LaneFunction = Callable[..., ir.Value]

_SIGNED = f"int8_t int16_t int32_t int64_t {FLOATS}"
_MULTIPLICATION_TYPES = f"int16_t uint16_t int32_t uint32_t {B64} {FLOATS} {COMPLEX}"
_SCALAR_OPERAND_TYPES = f"int16_t int32_t {B64} half bfloat16_t float"


def _declare_config(name: str) -> str:
    """Declare `<name>Config`, and return the declaration of its template parameter."""
    config = Record(f"AscendC::{name}Config", f"{name}Algo algo = INTRINSIC")
    Constant(f"AscendC::DEFAULT_{name.upper()}_CONFIG", f"{name}Config", config())
    return f"{name}Config& config = DEFAULT_{name.upper()}_CONFIG"


def _bind_lane_function(function: LaneFunction, T: Element, config: Any = None) -> LaneFunction:
    algorithm: IntEnum | None = config and config.algo
    if isinstance(algorithm, (DivAlgo, SqrtAlgo)):
        require_algorithm(T, algorithm)
    return functools.partial(
        function, T, **({} if algorithm is None else {"flush": lane_operations.is_flush_to_zero(algorithm)})
    )


def reciprocal(T: Element, a: ir.Value, *, flush: bool = True) -> ir.Value:
    return lane_operations.div(T, make_constant(1, T, a.type.lanes), a, flush=flush)


def _compute_reciprocal_root(T: Element, a: ir.Value, *, flush: bool = True) -> ir.Value:
    root = lane_operations.sqrt(T, a, flush=flush)
    result = reciprocal(T, root, flush=flush)
    # The root of a negative source is the result: NaN, or a zero after saturation or flushing.
    return ir.select(compare(a, make_constant(0, T, a.type.lanes), T, operator.lt), root, result) if flush else result


def _refine_reciprocal_root(T: Element, a: ir.Value, *, flush: bool = True) -> ir.Value:
    """Return Rsqrt for the count form, which refines a float result unless `flush` is set."""
    if flush or T is not float_:
        return _compute_reciprocal_root(T, a, flush=flush)
    # The refinement starts from 1 / a, which is flushed to zero above 2**126.
    return ir.select(a > 2.0**126, 0, narrow(1 / sqrt(a.cast(ir.f64), double), T))


def compose_with_relu(function: LaneFunction) -> LaneFunction:
    return lambda T, *operands: lane_operations.relu(T, function(T, *operands))


def _and(_: Element, a: ir.Value, b: ir.Value) -> ir.Value:
    return a & b


def _or(_: Element, a: ir.Value, b: ir.Value) -> ir.Value:
    return a | b


def _emit_unary(
    dst: Pointer, src: Pointer, function: LaneFunction, config: Any = None, params: Any = None, **extent_arguments: Any
) -> None:
    emit_elementwise_loop(
        _bind_lane_function(function, src.element, config),
        make_strided_operand(dst, params, "dst"),
        make_strided_operand(src, params, "src"),
        **extent_arguments,
    )


def _emit_binary(
    dst: Pointer,
    src0: Pointer,
    src1: Pointer,
    function: LaneFunction,
    config: Any = None,
    params: Any = None,
    **extent_arguments: Any,
) -> None:
    sources = make_strided_operand(src0, params, "src0"), make_strided_operand(src1, params, "src1")
    emit_elementwise_loop(
        _bind_lane_function(function, dst.element, config),
        make_strided_operand(dst, params, "dst"),
        *sources,
        **extent_arguments,
    )


def _emit_with_scalar(
    dst: Pointer,
    src0: Any,
    src1: Any,
    function: LaneFunction,
    config: Any = None,
    params: Any = None,
    **extent_arguments: Any,
) -> None:
    sources = make_scalar_sources(src0, src1, config or BinaryConfig(), params)
    emit_elementwise_loop(
        _bind_lane_function(function, dst.element),
        make_strided_operand(dst, params, "dst"),
        *sources,
        **extent_arguments,
    )


# The lane functions that cost more than simple arithmetic.
_ATTRIBUTES: dict[LaneFunction, Attributes] = {
    lane_operations.mul: presets.TENSOR_MULTIPLY,
    lane_operations.leaky_relu: presets.TENSOR_MULTIPLY,
    lane_operations.div: presets.TENSOR_DIVIDE,
    reciprocal: presets.TENSOR_DIVIDE,
}

_function: LaneFunction
_repeats: str | None
for _name, _types, _repeats, _function, _formula in (
    ("Abs", _SIGNED, UNARY_REPEATS, lane_operations.absolute, "|src|"),
    ("Neg", _SIGNED, None, lane_operations.negate, "-src"),
    ("Relu", f"int32_t int64_t {FLOATS}", UNARY_REPEATS, lane_operations.relu, "max(src, 0)"),
    ("Not", f"{INTEGERS} {FLOATS}", UNARY_REPEATS, lambda _, a: ~a.as_unsigned(), "~src"),
):
    instruction(
        make_overloads(_name, UNARY, _types, _repeats, function=_function),
        summary=f"dst = {_formula}.",
        attributes=_ATTRIBUTES.get(_function, presets.TENSOR_ARITHMETIC),
    )(_emit_unary)

instruction(
    Overload("AscendC::Abs<T, U>(tensor<T> dst, tensor<U> src, int32_t count)", function=lane_operations.absolute),
    types="half/complex32 float/complex64",
    summary="Compute the modulus of each complex number.",
    attributes=presets.TENSOR_ARITHMETIC,
)(_emit_unary)

for _name, _types, _function, _formula in (
    ("Exp", FLOATS, lane_operations.exp, "e to the power of src"),
    ("Ln", FLOATS, lane_operations.ln, "the natural logarithm of src"),
    ("Sqrt", FLOATS, lane_operations.sqrt, "the square root of src"),
    ("Reciprocal", f"{FLOATS} {B64}", reciprocal, "1 / src, computed as a Div"),
):
    instruction(
        make_overloads(_name, UNARY, _types, UNARY_REPEATS, template_suffix=_declare_config(_name), function=_function),
        summary=f"dst = {_formula}. Subnormals are flushed to zero unless `config` keeps them.",
        attributes=_ATTRIBUTES.get(_function, presets.TENSOR_TRANSCENDENTAL),
    )(_emit_unary)


@instruction(
    make_overloads("Rsqrt", UNARY, FLOATS, UNARY_REPEATS, template_suffix=_declare_config("Rsqrt")),
    fidelity="The refined float result is rounded from a double; the last bit can differ from silicon.",
    attributes=presets.TENSOR_TRANSCENDENTAL,
)
def compute_reciprocal_root(dst: Pointer, src: Pointer, **extent_arguments: Any) -> None:
    """dst = 1 / sqrt(src), as a Sqrt and then a Div.

    With a `config` that keeps subnormals, the count form refines a float result, and gives 0 above 2^126.
    """
    _emit_unary(
        dst,
        src,
        _refine_reciprocal_root if "count" in extent_arguments else _compute_reciprocal_root,
        **extent_arguments,
    )


for _name, _types, _repeats, _function, _formula in (
    ("Add", f"{REALS} {COMPLEX}", BINARY_REPEATS, lane_operations.add, "src0 + src1"),
    ("Sub", f"{REALS} {COMPLEX}", BINARY_REPEATS, lane_operations.sub, "src0 - src1"),
    ("Mul", f"{_MULTIPLICATION_TYPES} bfloat16_t", BINARY_REPEATS, lane_operations.mul, "src0 * src1"),
    ("Div", _MULTIPLICATION_TYPES, BINARY_REPEATS, lane_operations.div, "src0 / src1"),
    ("Max", REALS, BINARY_REPEATS, lane_operations.maximum, "max(src0, src1)"),
    ("Min", REALS, BINARY_REPEATS, lane_operations.minimum, "min(src0, src1)"),
    ("And", INTEGERS, BINARY_REPEATS, _and, "src0 & src1"),
    ("Or", INTEGERS, BINARY_REPEATS, _or, "src0 | src1"),
    (
        "AddRelu",
        f"int16_t {FLOATS} {B64}",
        BINARY_REPEATS,
        compose_with_relu(lane_operations.add),
        "max(src0 + src1, 0)",
    ),
    (
        "SubRelu",
        f"int16_t {FLOATS} {B64}",
        BINARY_REPEATS,
        compose_with_relu(lane_operations.sub),
        "max(src0 - src1, 0)",
    ),
    ("AbsSub FusedAbsSub", FLOATS, None, lane_operations.absolute_difference, "|src0 - src1|"),
    ("Prelu", FLOATS, None, lane_operations.leaky_relu, "src0, times src1 where it is negative"),
):
    instruction(
        make_overloads(
            _name,
            BINARY,
            _types,
            _repeats,
            template_suffix=_declare_config(_name) if _name == "Div" else "",
            function=_function,
        ),
        summary=f"dst = {_formula}.",
        attributes=_ATTRIBUTES.get(_function, presets.TENSOR_ARITHMETIC),
    )(_emit_binary)

for _name, _types, _function, _formula in (
    ("Adds", f"{B8} {_SCALAR_OPERAND_TYPES} {COMPLEX}", lane_operations.add, "src0 + src1"),
    ("Subs", f"{_SCALAR_OPERAND_TYPES} {COMPLEX}", lane_operations.sub, "src0 - src1"),
    ("Muls", f"{_SCALAR_OPERAND_TYPES} {COMPLEX}", lane_operations.mul, "src0 * src1"),
    ("Divs", f"{FLOATS} {B64} {COMPLEX}", lane_operations.div, "src0 / src1"),
    ("Maxs", f"{B8} {_SCALAR_OPERAND_TYPES}", lane_operations.maximum, "max(src0, src1)"),
    ("Mins", f"{B8} {_SCALAR_OPERAND_TYPES}", lane_operations.minimum, "min(src0, src1)"),
    ("Ands", f"int16_t uint16_t {B64}", _and, "src0 & src1"),
    ("Ors", f"int16_t uint16_t {B64}", _or, "src0 | src1"),
):
    _options: dict[str, Any] = {
        "template": "_T",
        "template_suffix": SCALAR_POSITION,
        "count_sets_mask": True,
        "function": _function,
    }
    instruction(
        *(
            make_overloads(_name, variant, _types, UNARY_REPEATS, **_options)
            for variant in make_scalar_operand_lists("tensor<T> dst, {}")
        ),
        summary=f"dst = {_formula}, where one source is a scalar or the first element of a tensor.",
        attributes=_ATTRIBUTES.get(_function, presets.TENSOR_ARITHMETIC),
    )(_emit_with_scalar)

_BY_SCALAR = "tensor<T> dst, tensor<T> src0, scalar<T> src1"
_SHIFT_TYPES = " ".join(f"{variant}/int{ELEMENTS[variant].bits}_t" for variant in INTEGERS.split())
_BY_TENSOR = "<T, U>(tensor<T> dst, tensor<T> src0, tensor<U> src1, int32_t count)"

instruction(
    make_overloads(
        "LeakyRelu", _BY_SCALAR, FLOATS, UNARY_REPEATS, count_sets_mask=True, function=lane_operations.leaky_relu
    ),
    summary="dst = src0, times the scalar where it is negative.",
    attributes=presets.TENSOR_MULTIPLY,
)(_emit_with_scalar)


@instruction(
    make_overloads(
        "ShiftLeft", _BY_SCALAR, INTEGERS, UNARY_REPEATS, count_sets_mask=True, function=lane_operations.shift_left
    ),
    make_overloads(
        "ShiftRight",
        _BY_SCALAR,
        INTEGERS,
        f"{UNARY_REPEATS}, bool round_en = false",
        count_sets_mask=True,
        function=lane_operations.shift_right,
    ),
    attributes=presets.TENSOR_ARITHMETIC,
)
def shift_by_scalar(
    dst: Pointer, src0: Pointer, src1: ir.Value, round_en: ir.Value | None = None, **extent_arguments: Any
) -> None:
    """Shift each element by the low 16 bits of the scalar, as Reg::ShiftLefts and Reg::ShiftRights do."""
    amount = src1.cast(ir.i16)
    check_or_warn(amount >= 0, "the shift amount must be non-negative, got {}; the direction is reversed", amount)
    if round_en is not None:
        check_or_warn(~round_en, "roundEn must be false on the Ascend 950, which ignores it")
    _emit_with_scalar(dst, src0, amount, **extent_arguments)


instruction(
    Overload(f"AscendC::ShiftLeft{_BY_TENSOR}", function=lane_operations.shift_left),
    Overload(f"AscendC::ShiftRight{_BY_TENSOR}", function=lane_operations.shift_right),
    types=_SHIFT_TYPES,
    summary="Shift each element of src0 by that of src1.",
    attributes=presets.TENSOR_ARITHMETIC,
)(_emit_binary)


@instruction(
    Overload("AscendC::Mull<T>(tensor<T> dst0, tensor<T> dst1, tensor<T> src0, tensor<T> src1, uint32_t count)"),
    types="int32_t uint32_t",
    attributes=presets.TENSOR_MULTIPLY,
)
def multiply_long(T: Element, dst0: Pointer, dst1: Pointer, src0: Pointer, src1: Pointer, count: ir.Value) -> None:
    """Compute 64-bit products, and write their low halves to dst0 and their high halves to dst1."""

    def multiply_and_split(a: ir.Value, b: ir.Value) -> list[ir.Value]:
        products = a.cast(ir.i64) * b.cast(ir.i64)
        return [products.cast(T.lane), (products >> 32).cast(T.lane)]

    emit_elementwise_loop(multiply_and_split, (dst0, dst1), src0, src1, count=count)
