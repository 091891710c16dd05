"""Activation functions, and the gated units that multiply a second tensor by one."""

from collections.abc import Iterator
from typing import Any

from ascsim import ir
from ascsim.formats.element_types import Element
from ascsim.isa.advanced.approximations.rounded_vectors import Operand, RoundedVector, exp, minimum
from ascsim.isa.advanced.common.elementwise import (
    Approximation,
    evaluate_in_element_type,
    evaluate_in_float,
    map_elements,
)
from ascsim.isa.advanced.common.overload_builders import COUNT, RESERVED_REUSE, SCRATCH, make_overloads
from ascsim.isa.common import lane_operations
from ascsim.isa.spec import presets
from ascsim.isa.spec.operands import Tensor
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.isa.tensor.overload_builders import BINARY, FLOATS, UNARY


def _sigmoid(x: RoundedVector) -> RoundedVector:
    return 1 / (1 + exp(-x))


def _swish(x: RoundedVector, beta: Operand = 1) -> RoundedVector:
    return x / (1 + exp(x * -beta))


def _gelu(x: RoundedVector) -> RoundedVector:
    logit = (x * x * x * 0.044715 + x) * 1.5957691216057308
    return exp(minimum(logit, 0)) * (x / (1 + exp(-abs(logit))))


def _quadratic_gelu(x: RoundedVector) -> RoundedVector:
    distance, shifted = minimum(abs(0.7071 * x), 1.769) - 1.769, x + 1e-12
    return x * ((0.5 - 0.1444 * (distance * distance)) * (shifted / abs(shifted)) + 0.5)


def _make_gelu_overloads(name: str, formula: Approximation) -> Iterator[Overload]:
    template = "T, bool high_precision = false, bool _high_performance = false"
    return make_overloads(f"{name}<{template}>", f"{UNARY}, {SCRATCH}, {COUNT}", formula=formula)


@instruction(
    make_overloads(
        f"Sigmoid<T, {RESERVED_REUSE}>", f"{UNARY}, {SCRATCH}, [{COUNT}]", formula=_sigmoid, high_precision=True
    ),
    make_overloads(f"Silu<T, {RESERVED_REUSE}>", f"{UNARY}, {COUNT}", formula=_swish, high_precision=False),
    _make_gelu_overloads("Gelu", _gelu),
    _make_gelu_overloads("FasterGelu", lambda x: _swish(x, 1.702)),
    _make_gelu_overloads("FasterGeluV2", _quadratic_gelu),
    types=FLOATS,
    attributes=presets.HIGH_LEVEL,
)
def apply_activation(
    T: Element, dst: Tensor, src: Tensor, formula: Approximation, high_precision: bool, **options: Any
) -> None:
    """Apply the named activation to each element. Gelu is the tanh approximation.

    Sigmoid, and the others with highPrecision, compute in float. Otherwise every operation rounds to T. In half, Silu
    is therefore -0 below about -11.09, and FasterGeluV2 is NaN for zeros and subnormals.
    """
    evaluate = evaluate_in_float if high_precision else evaluate_in_element_type
    map_elements(evaluate(formula, T), dst, src, **options)


@instruction(
    make_overloads(f"Swish<T, {RESERVED_REUSE}>", f"{UNARY}, {COUNT}, scalar<T> beta", FLOATS),
    attributes=presets.HIGH_LEVEL,
)
def swish(T: Element, dst: Tensor, src: Tensor, beta: ir.Value, count: ir.Value) -> None:
    """Compute x / (1 + exp(-beta * x)). Every operation rounds to T."""
    map_elements(evaluate_in_element_type(_swish, T), dst, src, beta, count=count)


@instruction(
    make_overloads(f"SwiGLU<T, {RESERVED_REUSE}>", f"{BINARY}, float beta, {SCRATCH}, [{COUNT}]"),
    make_overloads(f"GeGLU<T, {RESERVED_REUSE}>", f"{BINARY}, {SCRATCH}, [{COUNT}]"),
    types=FLOATS,
    attributes=presets.HIGH_LEVEL,
)
def apply_gated_unit(
    T: Element, dst: Tensor, src0: Tensor, src1: Tensor, beta: ir.Value | None = None, **options: Any
) -> None:
    """Compute src0 * Swish(src1), or src0 * Gelu(src1). Every operation rounds to float."""

    def compute_product(x: RoundedVector, gate: RoundedVector) -> RoundedVector:
        if beta is None:
            return x * (gate / (1 + exp((gate * gate + 22.36386) * gate * -0.071354814)))
        return x * _swish(gate, RoundedVector(beta.splat(gate.value.type.lanes)))

    map_elements(evaluate_in_float(compute_product, T), dst, src0, src1, **options)


@instruction(
    make_overloads(f"ReGlu<T, {RESERVED_REUSE}>", f"{BINARY}, {SCRATCH}, {COUNT}", f"{FLOATS} bfloat16_t"),
    attributes=presets.HIGH_LEVEL,
)
def apply_rectified_unit(T: Element, dst: Tensor, src0: Tensor, src1: Tensor, **options: Any) -> None:
    """Compute src0 * Relu(src1) in float."""
    map_elements(evaluate_in_float(lambda x, gate: x * gate.apply(lane_operations.relu), T), dst, src0, src1, **options)
