"""Element-wise classification, selection, and logical and bitwise functions."""

import itertools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

from ascsim import ir
from ascsim.formats import arithmetic
from ascsim.formats.conversion import widen
from ascsim.formats.element_types import Element
from ascsim.formats.math.exponential import fabs
from ascsim.isa.advanced.common.elementwise import map_elements
from ascsim.isa.advanced.common.overload_builders import (
    COUNT,
    RESERVED_REUSE,
    SCRATCH,
    declare_reserved_config,
    make_overloads,
)
from ascsim.isa.common import lane_operations
from ascsim.isa.spec import presets
from ascsim.isa.spec.operands import Tensor
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.isa.tensor.iteration.elementwise_loop import Source, emit_elementwise_loop
from ascsim.isa.tensor.iteration.operand_access import ShadowRole, TensorOperand
from ascsim.isa.tensor.overload_builders import (
    BINARY,
    FLOATS,
    INTEGERS,
    REALS,
    UNARY,
    make_scalar_operand_lists,
    resolve_scalar_source,
)

Operator = Callable[..., ir.Value]
_BOOLEAN_OPERATORS: dict[str, Operator] = {"And": operator.and_, "Or": operator.or_, "Xor": operator.xor}
_LOGICAL_TYPES = " ".join(f"bool/{item}" for item in f"bool {REALS}".split())


def _to_comparable(value: ir.Value, T: Element) -> ir.Value:
    return widen(value, T) if T.kind == "float" else value


def _convert_condition(condition: ir.Value, T: Element) -> ir.Value:
    return ir.select(condition, arithmetic.make_constant(1, T), 0)


def _list_operand_kinds(first: str, second: str) -> Iterator[str]:
    for kinds in itertools.product(("tensor", "scalar"), repeat=2):
        yield f"{kinds[0]}<T> {first}, {kinds[1]}<T> {second}"


def _make_class_overloads(name: str, test: Operator) -> Iterator[Overload]:
    parameters = f"tensor<U> dst, tensor<T> src, {SCRATCH}, {COUNT}"
    types = "half/half bool/half float/float bool/float"
    return make_overloads(f"{name}<{declare_reserved_config(name)}, U, T>", parameters, types, test=test)


@instruction(
    _make_class_overloads("IsNan", lambda x: x != x),
    _make_class_overloads("IsInf", lambda x: fabs(x) == math.inf),
    make_overloads(
        "IsFinite<T, U>",
        f"tensor<U> dst, tensor<T> src, {COUNT}",
        " ".join(f"{item}/{item} {item}/bool" for item in f"{FLOATS} bfloat16_t".split()),
        test=lambda x: fabs(x) < math.inf,
    ),
    attributes=presets.HIGH_LEVEL,
)
def classify_floats(T: Element, U: Element, dst: Tensor, src: Tensor, test: Operator, **options: Any) -> None:
    """Write 1 where the element is of the named class, otherwise 0."""
    map_elements(lambda x: _convert_condition(test(widen(x, T)), U), dst, src, **options)


@instruction(
    make_overloads(f"Sign<T, {RESERVED_REUSE}>", f"{UNARY}, {SCRATCH}, [{COUNT}]", f"{FLOATS} int64_t"),
    attributes=presets.HIGH_LEVEL,
)
def sign(T: Element, dst: Tensor, src: Tensor, **options: Any) -> None:
    """Write the sign of each element: 1, -1, or 0 for a zero or a NaN."""

    def evaluate_lanes(x: ir.Value) -> ir.Value:
        return ir.select(
            _to_comparable(x, T) < 0, arithmetic.make_constant(-1, T), _convert_condition(_to_comparable(x, T) > 0, T)
        )

    map_elements(evaluate_lanes, dst, src, **options)


_CLAMP = f"Clamp<{declare_reserved_config('Clamp')}, T, _U, _S>"


@instruction(
    *(make_overloads(_CLAMP, f"{UNARY}, {item}, {COUNT}", REALS) for item in _list_operand_kinds("least", "most")),
    make_overloads(f"ClampMin<T, {RESERVED_REUSE}>", f"{UNARY}, {SCRATCH}, scalar<T> least, {COUNT}", FLOATS),
    make_overloads(f"ClampMax<T, {RESERVED_REUSE}>", f"{UNARY}, {SCRATCH}, scalar<T> most, {COUNT}", FLOATS),
    attributes=presets.HIGH_LEVEL,
)
def clamp(
    T: Element, dst: Tensor, src: Tensor, least: Source | None = None, most: Source | None = None, **options: Any
) -> None:
    """Apply Max with the lower limit, then Min with the upper limit. NaN propagates from both, and -0 is below +0."""
    limits = {
        bound: item
        for bound, item in ((lane_operations.maximum, least), (lane_operations.minimum, most))
        if item is not None
    }

    def evaluate_lanes(x: ir.Value, *values: ir.Value) -> ir.Value:
        for bound, limit in zip(limits, values, strict=True):
            x = bound(T, x, limit)
        return x

    map_elements(evaluate_lanes, dst, src, *limits.values(), **options)


@instruction(
    *(
        make_overloads("Where<T, _U, _S, _V>", f"tensor<T> dst, {item}, tensor<bool> condition, {COUNT}")
        for item in _list_operand_kinds("src0", "src1")
    ),
    types=f"bool {REALS}",
    attributes=presets.HIGH_LEVEL,
)
def where(dst: Tensor, src0: Source, src1: Source, condition: Tensor, count: ir.Value) -> None:
    """Select src0 where the condition holds, else src1."""
    operands = [
        TensorOperand(item, role=role) if isinstance(item, Tensor) else item
        for item, role in ((src0, ShadowRole.IF_SET), (src1, ShadowRole.IF_CLEAR))
    ]
    flags = TensorOperand(condition, role=ShadowRole.SELECTOR)
    emit_elementwise_loop(lambda flag, a, b: ir.select(flag != 0, a, b), dst, flags, *operands, count=count)


def _make_logical_overloads(name: str, operands: str, combine: Operator) -> Iterator[Overload]:
    head = f"Logical{name}<{declare_reserved_config(f'Logical{name}')}, U, T>"
    return make_overloads(head, f"tensor<U> dst, {operands}, {COUNT}", combine=combine)


def _make_logical_scalar_overloads(name: str) -> Iterator[Overload]:
    head = f"Logical{name}s<{declare_reserved_config(f'Logical{name}s', ', int8_t scalarTensorIndex = 1')}, U, _L, _R>"
    for parameters in make_scalar_operand_lists(f"tensor<U> dst, {{}}, {COUNT}"):
        yield from make_overloads(head, parameters, combine=_BOOLEAN_OPERATORS[name])


@instruction(
    *(
        _make_logical_overloads(name, "tensor<T> src0, tensor<T> src1", item)
        for name, item in _BOOLEAN_OPERATORS.items()
    ),
    _make_logical_overloads("Not", "tensor<T> src", operator.invert),
    _make_logical_scalar_overloads("And"),
    _make_logical_scalar_overloads("Or"),
    types=_LOGICAL_TYPES,
    attributes=presets.HIGH_LEVEL,
)
def apply_logical(
    T: Element, U: Element, dst: Tensor, combine: Operator, count: ir.Value, config: Any = None, **operands: Any
) -> None:
    """Combine truth values: an element is true unless it is zero."""
    sources = list(operands.values()) if config is None else resolve_scalar_source(**operands, config=config)
    emit_elementwise_loop(
        lambda *values: _convert_condition(combine(*(_to_comparable(x, T) != 0 for x in values)), U),
        dst,
        *sources,
        count=count,
    )


def _make_bitwise_overloads(name: str, operands: str, combine: Operator) -> Iterator[Overload]:
    head = f"Bitwise{name}<{declare_reserved_config(f'Bitwise{name}')}, T>"
    return make_overloads(head, f"{operands}, {COUNT}", INTEGERS, combine=combine)


@instruction(
    *(_make_bitwise_overloads(name, BINARY, item) for name, item in _BOOLEAN_OPERATORS.items()),
    _make_bitwise_overloads("Not", UNARY, operator.invert),
    make_overloads(
        f"Xor<T, {RESERVED_REUSE}>", f"{BINARY}, {SCRATCH}, [{COUNT}]", "int16_t uint16_t", combine=operator.xor
    ),
    attributes=presets.HIGH_LEVEL,
)
def apply_bitwise(
    dst: Tensor, combine: Operator, count: ir.Value | None = None, scratch: Tensor | None = None, **sources: Tensor
) -> None:
    """Combine the elements bit by bit."""
    map_elements(combine, dst, *sources.values(), count=count, scratch=scratch)
