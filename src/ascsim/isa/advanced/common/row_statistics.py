"""Shared code of the normalizations and softmaxes: row statistics, and element-wise formulas that use them.

Elements are widened to floats. Each step is rounded as on the 950, and each sum has the 950's order.
"""

import ctypes
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace

from ascsim import ir
from ascsim.formats import arithmetic
from ascsim.formats.conversion import widen
from ascsim.formats.element_types import Element, float_
from ascsim.isa.advanced.common.checked_matrix import CheckedMatrix, Count, make_prefix_mask, multiply_lengths
from ascsim.isa.advanced.common.pairwise_reduction import get_leaf_index, reduce_pairwise
from ascsim.isa.common import lane_operations, reduction_trees
from ascsim.isa.common.argument_checks import check_non_negative
from ascsim.isa.spec.operands import Tensor
from ascsim.isa.tensor.iteration.elementwise_loop import Function, emit_elementwise_loop
from ascsim.machine import control_register
from ascsim.machine.registers import Pointer
from ascsim.sanitizer.definedness.propagation import ShadowedValue, make_defined_value
from ascsim.state import byte_mask, emit_context
from ascsim.state.fault_deduplication import check_or_warn
from ascsim.state.layout.registers import VL
from ascsim.state.layout.unified_buffer import UB_BYTES

STEP = 16
UNUSED_SCRATCH = "[tensor<uint8_t> _scratch]"
_REGISTER_LANES = VL // float_.size


@dataclass(frozen=True)
class RowShape:
    """Rows `pitch` elements apart. Per row, `summed_width` elements are summed and `width` are written."""

    row_count: ir.Value
    summed_width: ir.Value
    width: ir.Value
    pitch: ir.Value

    @staticmethod
    def from_lengths(row_count: Count, summed_width: Count, width: Count, pitch: Count) -> RowShape:
        shape = RowShape(
            *(check_non_negative(length, "a length") for length in (row_count, summed_width, width, pitch))
        )
        emit_context.check_or_abort(
            (shape.row_count == 0)
            | ((shape.summed_width >= 1) & ((shape.summed_width <= shape.pitch) | (shape.row_count == 1))),
            "a row has {} elements, and must have from 1 to its padded length of {}",
            shape.summed_width,
            shape.pitch,
        )
        return shape

    @staticmethod
    def from_tiling(tiling: ir.StructView) -> RowShape:
        """Return the shape of a function that counts all hLength elements of a row, its padding included."""
        width, original_width = tiling.hLength, tiling.originalHLength
        message = "originalHLength is {}, but the 950 ignores it and counts all hLength = {} elements of a row"
        check_or_warn((original_width == 0) | (original_width == width), message, original_width, width)
        return RowShape.from_lengths(multiply_lengths(tiling.bLength.cast(ir.u64), tiling.sLength), width, width, width)

    def make_matrix(self, tensor: Pointer, *, write: bool = False) -> CheckedMatrix:
        return CheckedMatrix.from_pointer(tensor, self.width, self.row_count, self.pitch, write=write)

    def make_column(self, tensor: Tensor, **options: bool) -> CheckedMatrix:
        """Return a matrix with one element per row. `tensor` needs only element alignment."""
        return CheckedMatrix.from_pointer(tensor, 1, self.row_count, is_aligned=False, **options)


def read_tiling_field(tiling: ir.StructView, name: str) -> ir.Value:
    """Return a field that the 950 reads and that the host's tiling function never leaves at 0."""
    value: ir.Value = getattr(tiling, name)
    emit_context.check_or_abort(
        value != 0, f"tiling.{name} is 0, but the 950 computes with it; the host's tiling function sets it"
    )
    return value


def divide(dividend: ir.Value, divisor: ir.Value) -> ir.Value:
    """Divide floats as Reg::Div does, with subnormals flushed to zero."""
    lane_count = max(dividend.type.lanes, divisor.type.lanes)
    return lane_operations.div(float_, *(ir.coerce(ir.f32[lane_count], operand) for operand in (dividend, divisor)))


def multiply_add(a: ir.Value, b: ir.Value, c: ir.Value | float) -> ir.Value:
    """Return a * b + c, rounded once. `b` and `c` may be scalars."""
    return lane_operations.multiply_add(float_, a, ir.coerce(a.type, b), ir.coerce(a.type, c))


def compute_rsqrt_by_division(x: ir.Value) -> ir.Value:
    return divide(ir.const(ir.f32, 1), lane_operations.sqrt(float_, x))


def compute_rsqrt_by_logarithm(x: ir.Value) -> ir.Value:
    return lane_operations.exp(float_, lane_operations.ln(float_, x) * -0.5)


def compute_refined_rsqrt(x: ir.Value) -> ir.Value:
    """Return sqrt(1 / x) after one Newton step and one correction by the exact residual 1 - x * y**2."""
    reciprocal = divide(ir.const(ir.f32, 1), x)
    estimate = lane_operations.sqrt(float_, reciprocal)
    y = estimate * multiply_add(x * -0.5 * estimate, estimate, 1.5)
    residual = multiply_add(x, multiply_add(-y, y, reciprocal), multiply_add(-x, reciprocal, 1))
    refined = multiply_add(residual * y, ir.const(ir.f32, 0.5), y)
    return ir.select(x == 0, math.inf, ir.select(x == math.inf, 0, refined))


def square(x: ir.Value) -> ir.Value:
    return x * x


def load_floats(matrix: CheckedMatrix, index: Count, count: int = STEP) -> ir.Value:
    values = matrix.load(index, count)
    return widen(values, matrix.element) if matrix.element.kind == "float" else values.cast(ir.f32)


def load_first_float(matrix: CheckedMatrix) -> ir.Value:
    return load_floats(matrix, 0, 1)[0]


def narrow_floats(values: ir.Value, T: Element, saturates: bool = False) -> ir.Value:
    """Round floats to T as Reg::Cast does. `saturates` is the cast's own mode, which CTRL can override."""
    return arithmetic.narrow(values.cast(ir.f32), T, control_register.is_cast_saturating(float_, T, saturates))


def sum_terms(count: ir.Value, term: Callable[[ir.Value], ir.Value]) -> ir.Value:
    """Sum `count` floats in the 64 lanes of a register, and then the lanes as a tree. `term(index)` has STEP lanes."""
    sums = ir.ArrayView(ctypes.c_float * _REGISTER_LANES, ir.allocate_stack_bytes(VL))
    ir.fill(sums.address(), 0, VL)
    for n in ir.for_range(count, step=STEP):
        terms = ir.LocalVariable(term(n))
        with ir.if_unlikely(count - n < STEP):
            terms.value = ir.select(make_prefix_mask(count - n, STEP), terms.value, 0)
        sums[n % _REGISTER_LANES] = sums.vector(n % _REGISTER_LANES, STEP) + terms.value
    return reduction_trees.reduce_pairwise(operator.add, sums.vector())[0]


def sum_folded(
    terms: ir.ArrayView, count: ir.Value, head: ir.Value, scale: ir.Value, is_paired: ir.Value | bool = False
) -> ir.Value:
    """Sum `scale` times each of `count` terms, after adding those from index `head` on to the first ones.

    `head` is a power of two from 64 up. Each register of 64 terms, or with `is_paired` each sum of two registers, gives
    a partial sum. The partial sums are halved to one register, which is summed as a tree. `terms` is overwritten.
    """
    return _sum_folded(terms.address(), count, head, scale, ir.coerce(ir.boolean, is_paired))


@ir.out_of_line(ir.u64, ir.u64, ir.u64, ir.f32, ir.boolean, returns=ir.f32)
def _sum_folded(address: ir.Value, count: ir.Value, head: ir.Value, scale: ir.Value, is_paired: ir.Value) -> ir.Value:
    terms = ir.ArrayView(ctypes.c_float * _REGISTER_LANES, address)

    def load_register(first: ir.Value, end: ir.Value) -> ir.Value:
        first = ir.minimum(first, end)
        return ir.select(make_prefix_mask(end - first, _REGISTER_LANES), terms.vector(first), 0)

    step = ir.select(is_paired, 2 * _REGISTER_LANES, ir.const(ir.u64, _REGISTER_LANES))
    for n in ir.for_range(partial_count := head // step):
        register = ir.LocalVariable(ir.const(ir.f32[_REGISTER_LANES], -0.0))
        for first in ir.for_range((n + 1) * step, start=n * step, step=_REGISTER_LANES):
            values, tail = load_register(first, count), load_register(head + first, count) * scale
            register.value += ir.select(is_paired, multiply_add(values, scale, tail), values * scale + tail)
        terms[n] = reduction_trees.reduce_pairwise(operator.add, register.value)[0]
    register_count = ir.maximum(partial_count // _REGISTER_LANES, 1)

    def load_leaf(position: ir.Value) -> ir.Value:
        index = get_leaf_index(position, register_count, ir.const(ir.boolean, 0))
        return load_register(index * _REGISTER_LANES, partial_count)

    return reduction_trees.reduce_pairwise(
        operator.add, reduce_pairwise(operator.add, register_count, load_leaf, ir.f32[_REGISTER_LANES])
    )[0]


def store_terms(terms: ir.ArrayView, count: ir.Value, term: Callable[[ir.Value], ir.Value]) -> ir.ArrayView:
    """Fill `terms` with `count` floats, of which `term(index)` gives STEP at a time, and return it."""
    for n in ir.for_range(count, step=STEP):
        terms[n] = term(n)
    return terms


def sum_columns(row_count: ir.Value, term: Callable[[ir.Value], ir.Value]) -> ir.Value:
    """Sum the STEP floats that `term(row)` gives lane by lane, from the first row to the last."""
    sums = ir.LocalVariable(ir.const(ir.f32[STEP], 0))
    for n in ir.for_range(row_count):
        sums.value += term(n)
    return sums.value


def allocate_host_floats() -> ir.ArrayView:
    """Allocate a host stack array with one float for each half that fits in UB."""
    array = ctypes.c_float * ((UB_BYTES + VL) // 2)
    return ir.ArrayView(array, ir.allocate_stack_bytes(ctypes.sizeof(array)))


def fill_row(matrix: CheckedMatrix, value: ir.Value, origin: ir.Value) -> None:
    """Fill the short row `matrix` with `value`, and mark it as undefined if `origin` is not 0."""
    rounded = narrow_floats(value.splat(1), matrix.element)
    for n in ir.for_range(matrix.width):
        matrix.store(n, rounded)
    matrix.set_origin(origin)


def map_floats(
    formula: Function,
    dst: CheckedMatrix | list[CheckedMatrix],
    *sources: CheckedMatrix,
    origin: ir.Value,
    indexed: bool = False,
) -> None:
    """Apply `formula` to rows widened to float. All results are undefined if `origin` is not 0."""
    results = [dst] if isinstance(dst, CheckedMatrix) else dst

    def evaluate_lanes(*values: ir.Value) -> list[ir.Value]:
        widened = (widen(x, matrix.element) for x, matrix in zip(values[indexed:], sources, strict=False))
        numbers = formula(*values[:indexed], *widened)
        numbers = [numbers] if isinstance(numbers, ir.Value) else numbers
        return [narrow_floats(x, matrix.element) for x, matrix in zip(numbers, results, strict=True)]

    operands = [matrix.pointer for matrix in sources]
    emit_elementwise_loop(
        evaluate_lanes,
        [matrix.pointer for matrix in results],
        *operands,
        _make_origin_operand(origin),
        count=results[0].width,
        indexed=indexed,
    )


def _make_origin_operand(origin: ir.Value) -> ShadowedValue:
    """Return a scalar operand for `emit_elementwise_loop` whose only effect is to propagate `origin` to the results."""
    return replace(
        make_defined_value(origin),
        undefined=ir.select(origin != 0, byte_mask.make_full_mask(), byte_mask.make_empty_mask()),
        origin=origin,
    )
