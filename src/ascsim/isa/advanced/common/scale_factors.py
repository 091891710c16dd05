"""Shared code of quantization and dequantization: factors per tensor, column, row or group of a matrix."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ascsim import ir
from ascsim.formats.conversion import convert, get_value_bits, widen
from ascsim.formats.element_types import Element, bfloat16_t, float_, half, uint8_t, uint64_t
from ascsim.formats.rounding import Rounding
from ascsim.isa.advanced.common.checked_matrix import CheckedMatrix, Count, multiply_lengths
from ascsim.isa.common.argument_checks import check_non_negative
from ascsim.isa.spec.operands import Tensor
from ascsim.isa.spec.overloads import InvalidSpecializationError
from ascsim.isa.tensor.iteration.elementwise_loop import emit_elementwise_loop
from ascsim.isa.tensor.iteration.operand_access import TensorOperand
from ascsim.isa.tensor.iteration.repeat_iterator import MAX_STEP_LANES
from ascsim.machine import control_register
from ascsim.machine.registers import Pointer
from ascsim.state import emit_context
from ascsim.state.finding_codes import FindingCode

Factor = Tensor | ir.Value  # a scalar is a float
Formula = Callable[..., ir.Value]  # takes the type of the arithmetic, x and the factors


@dataclass(frozen=True)
class FactorLayout:
    """The matrix shape, and the `height` rows by `span` elements that share a factor. A `span` of None means 1."""

    row_count: ir.Value
    width: ir.Value
    height: ir.Value
    span: ir.Value | None

    @staticmethod
    def from_lengths(
        row_count: Count, width: Count, height: Count | None = None, span: Count | None = None
    ) -> FactorLayout:
        """Make a layout. The default is one factor per column."""
        row_count, width, height = (
            check_non_negative(length, "a length")
            for length in (row_count, width, row_count if height is None else height)
        )
        row_count, span = (
            ir.select(width == 0, 0, row_count),
            None if span is None else ir.maximum(check_non_negative(span, "a length"), 1),
        )
        return FactorLayout(row_count, width, ir.maximum(height, 1), span)

    @staticmethod
    def from_policy(
        policy: Any, row_count: ir.Value, params: ir.StructView, k_dim: int, *, is_transposed: bool = False
    ) -> FactorLayout:
        match policy.name:
            case "PER_TENSOR":
                return FactorLayout.from_lengths(1, multiply_lengths(row_count.cast(ir.u64), params.n))
            case "PER_CHANNEL":
                return FactorLayout.from_lengths(row_count, params.n)
            case "PER_TOKEN" if is_transposed:
                return FactorLayout.from_lengths(row_count, params.n)
            case "PER_TOKEN":
                return FactorLayout.from_lengths(row_count, params.n, 1, params.n)
            case "PER_GROUP" if k_dim in (0, 1):
                size = params.groupSize
                emit_context.check_or_abort(
                    (size != 0) & (size % 32 == 0), "groupSize is {}, and must be a multiple of 32", size
                )
                return FactorLayout.from_lengths(
                    row_count, params.n, *((1, size) if k_dim != is_transposed else (size,))
                )
        raise InvalidSpecializationError(
            f"kDim must be 0 or 1, not {k_dim}" if policy.name == "PER_GROUP" else f"{policy.name} is reserved"
        )

    def make_factor_matrix(self, tensor: Tensor) -> CheckedMatrix:
        width = self.width if self.span is None else (self.width + self.span - 1) // self.span
        return CheckedMatrix.from_pointer(tensor, width, (self.row_count + self.height - 1) // self.height)


def _convert_operand(values: ir.Value, T: Element, precision: Element) -> ir.Value:
    """Convert elements of a tensor to the type of the arithmetic. Ties of int32 round away from zero."""
    if T is uint64_t:  # a float in its low half
        values, T = values.cast(ir.u32).bitcast(ir.f32[values.type.lanes]), float_
    if T is precision:
        return values
    floats = widen(values, T) if T.kind == "float" else convert(values, T, float_, Rounding.NEAREST_AWAY)
    if precision is half and T.name in ("float", "bfloat16_t", "fp8_e8m0_t"):
        return control_register.convert_with_saturation(floats, float_, half, Rounding.NEAREST_EVEN, own_mode=True)
    return floats if precision is float_ else convert(floats, float_, precision)


def _convert_result(values: ir.Value, precision: Element, D: Element, rounding: Rounding) -> ir.Value:
    """Convert from the type of the arithmetic. A 4-bit result is rounded to bfloat16 first."""
    if get_value_bits(D) == 4 and precision is not bfloat16_t:
        values, precision = _convert_result(values, precision, bfloat16_t, Rounding.NEAREST_EVEN), bfloat16_t
    elif get_value_bits(D) == 8 and precision is bfloat16_t:  # CAST_HYBRID depends on the source type
        values, precision = widen(values, precision), float_
    return (
        values
        if D is precision
        else control_register.convert_with_saturation(values, precision, D, rounding, own_mode=True)
    )


def _get_byte_count(count: ir.Value, T: Element) -> ir.Value:
    return (count * get_value_bits(T) + 7) // 8


def _make_byte_matrix(tensor: Tensor, grid: FactorLayout, pitch: ir.Value | None, write: bool) -> CheckedMatrix:
    """Return `tensor` as a checked matrix of bytes."""
    width, pitch = (
        _get_byte_count(length, tensor.element) for length in (grid.width, grid.width if pitch is None else pitch)
    )
    return CheckedMatrix.from_pointer(Pointer(tensor.address, uint8_t), width, grid.row_count, pitch, write=write)


def _make_stream(row: CheckedMatrix, T: Element) -> TensorOperand:
    return TensorOperand(Pointer(row.address, T), packed=4 if get_value_bits(T) == 4 else 0)


def apply_factors(
    formula: Formula,
    dst: Tensor,
    src: Tensor,
    factors: Sequence[Factor],
    grid: FactorLayout,
    rounding: Rounding = Rounding.NEAREST_EVEN,
    pitches: tuple[ir.Value | None, ir.Value | None] = (None, None),
    precision: Element = float_,
) -> None:
    """Compute dst = formula(src, *factors) with each step rounded to `precision`. `pitches` are dst's and src's."""
    T, span = dst.element, grid.span
    result, source = _make_byte_matrix(dst, grid, pitches[0], True), _make_byte_matrix(src, grid, pitches[1], False)
    tables = {n: grid.make_factor_matrix(factor) for n, factor in enumerate(factors) if isinstance(factor, Tensor)}
    if span is not None:
        is_supported = (span % MAX_STEP_LANES == 0) | (span >= grid.width)
        emit_context.check_or_abort(
            is_supported, "ascsim does not model groups of {} elements", span, code=FindingCode.UNSUPPORTED
        )
    scalars = {
        n: convert(factor.splat(1), float_, precision)
        for n, factor in enumerate(factors)
        if isinstance(factor, ir.Value)
    }
    for row in ir.for_range(grid.row_count):
        factor_rows = {n: factor.get_row(row // grid.height) for n, factor in tables.items()}

        def evaluate_lanes(index: ir.Value, x: ir.Value, *streamed: ir.Value) -> ir.Value:
            loaded = dict(zip(factor_rows, streamed, strict=False))
            if span is not None:  # All these lanes are in one group; those past the row's end are ignored.
                group = ir.minimum(index[0].cast(ir.u64), grid.width - 1).cast(ir.u32) // span.cast(ir.u32)
                loaded = {n: factor.load(group.cast(ir.u64))[[0] * x.type.lanes] for n, factor in factor_rows.items()}
            numbers = (
                _convert_operand(loaded[n], factor.element, precision)
                if isinstance(factor, Tensor)
                else scalars[n][[0] * x.type.lanes]
                for n, factor in enumerate(factors)
            )
            value = formula(precision, _convert_operand(x, src.element, precision), *numbers)
            return _convert_result(value, precision, T, rounding)

        streams = [factor.pointer for factor in factor_rows.values() if span is None]
        destination, values = _make_stream(result.get_row(row), T), _make_stream(source.get_row(row), src.element)
        emit_elementwise_loop(evaluate_lanes, destination, values, *streams, count=grid.width, indexed=True)
        if span is not None:
            for table in factor_rows.values():
                _propagate_group_definedness(result.get_row(row), table, _get_byte_count(span, T))


def _propagate_group_definedness(row: CheckedMatrix, factors: CheckedMatrix, size: ir.Value) -> None:
    with ir.if_unlikely(~factors.is_defined()):
        for n in ir.for_range(factors.width):
            row.get_slice(n * size, ir.minimum(size, row.width - n * size)).propagate_undefined(factors.get_slice(n, 1))
