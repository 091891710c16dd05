"""Reductions of a matrix along its rows or its columns."""

import functools
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from ascsim import ir
from ascsim.formats import arithmetic
from ascsim.formats.conversion import widen
from ascsim.formats.element_types import Element, bfloat16_t, float_, half, int16_t
from ascsim.formats.rounding import Rounding
from ascsim.isa.advanced.common import row_scratch_sizes
from ascsim.isa.advanced.common.checked_matrix import (
    CheckedMatrix,
    get_undefined_origin,
    invalidate_reused_source,
    load_axis_length,
    make_prefix_mask,
    pad_to_blocks,
)
from ascsim.isa.advanced.common.overload_builders import BASIC_BLOCK, RESERVED_REUSE, REUSE, SCRATCH, make_overloads
from ascsim.isa.advanced.common.pairwise_reduction import Combine, get_leaf_index, reduce_pairwise
from ascsim.isa.advanced.common.row_statistics import UNUSED_SCRATCH, narrow_floats
from ascsim.isa.advanced.common.size_arithmetic import align_up, ceil_divide, floor_power_of_two
from ascsim.isa.buffers.scratch_buffer import use_scratch
from ascsim.isa.common import lane_operations, reduction_trees
from ascsim.isa.common.mode_enums import ReduceType
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import Record, enumeration
from ascsim.isa.spec.operands import Tensor
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.isa.tensor.overload_builders import B64, BINARY, FLOATS, REALS, UNARY
from ascsim.machine import control_register
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Pointer
from ascsim.state import emit_context
from ascsim.state.fault_deduplication import check_or_warn
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.registers import BLOCK, VL

_ROW_LANES, _COLUMN_BYTES, _ROWS_PER_LEAF = 64, 64, 4
_BLOCKS_PER_REGISTER = VL // BLOCK


@enumeration("AscendC::Pattern::Reduce", as_types=True)
class ReducePatternType(IntEnum):
    """R is the axis that is reduced, and A the axis that is retained."""

    RA = 1
    AR = 2


for _name in ("SumParams", "MeanParams"):
    Record(f"AscendC::{_name}", "uint32_t outter = 1, uint32_t inner, uint32_t n")


@dataclass(frozen=True)
class Reducer:
    """A reduction operator on elements of type T. A `kind` of None is the product."""

    T: Element
    kind: ReduceType | None

    def make_identity(self, count: int) -> ir.Value:
        return (
            arithmetic.make_constant(1, self.T, count)
            if self.kind is None
            else reduction_trees.make_identity(self.T, self.kind, count)
        )

    @property
    def is_order_dependent(self) -> bool:
        return self.T.kind == "float" and self.kind in (None, ReduceType.SUM)

    def make_exact_identity(self, count: int) -> ir.Value:
        """Return the identity that also preserves the sign of a zero sum."""
        is_float_sum = self.T.kind == "float" and self.kind is ReduceType.SUM
        return arithmetic.make_constant(-0.0, self.T, count) if is_float_sum else self.make_identity(count)

    def combine(self, a: ir.Value, b: ir.Value) -> ir.Value:
        functions = {
            ReduceType.SUM: lane_operations.add,
            ReduceType.MAX: lane_operations.maximum,
            ReduceType.MIN: lane_operations.minimum,
        }
        return (lane_operations.mul if self.kind is None else functions[self.kind])(self.T, a, b)

    def reduce_row(self, count: ir.Value, load: Callable[[ir.Value, int], ir.Value]) -> ir.Value:
        """Reduce `count` elements to one lane. `load(index, lane_count)` loads them."""

        def load_leaf(n: ir.Value) -> ir.Value:
            values = ir.LocalVariable(load(n * _ROW_LANES, _ROW_LANES))
            with ir.if_then((remaining_count := count - n * _ROW_LANES) < _ROW_LANES):
                values.value = ir.select(
                    make_prefix_mask(remaining_count, _ROW_LANES), values.value, self.make_identity(_ROW_LANES)
                )
            return self.reduce_lanes(values.value)

        return reduce_pairwise(self.combine, (count + _ROW_LANES - 1) // _ROW_LANES, load_leaf, self.T.lane[1])

    def reduce_lanes(self, values: ir.Value) -> ir.Value:
        return (
            reduction_trees.reduce_pairwise(self.combine, values)
            if self.kind is None
            else reduction_trees.reduce_groups(self.T, self.kind, values)
        )

    def reduce_columns(self, row_count: ir.Value, load: Callable[[ir.Value], ir.Value], width: int) -> ir.Value:
        """Reduce `row_count` vectors of `width` lanes, lane by lane. `load(row)` loads them."""

        def load_leaf(n: ir.Value) -> ir.Value:
            indices = (n * _ROWS_PER_LEAF + offset for offset in range(_ROWS_PER_LEAF))
            a, b, c, d = (
                ir.select(row < row_count, load(ir.minimum(row, row_count - 1)), self.make_identity(width))
                for row in indices
            )
            return self.combine(self.combine(a, b), self.combine(c, d))

        return reduce_pairwise(
            self.combine, (row_count + _ROWS_PER_LEAF - 1) // _ROWS_PER_LEAF, load_leaf, self.T.lane[width]
        )


def _reduce_each_row(dst: CheckedMatrix, src: CheckedMatrix, reduce_row: Callable[[CheckedMatrix], ir.Value]) -> None:
    # A result is stored after its row is read, so only a dst that lies inside later rows corrupts them.
    with ir.if_then((src.row_count > 1) & (dst.host_address > src.host_address)):
        dst.require_disjoint_or_same(src)
    is_defined = src.is_defined()
    for n in ir.for_range(src.row_count):
        dst.store(n, reduce_row(src.get_row(n)))
        with ir.if_unlikely(~is_defined), ir.if_else(src.get_row(n).is_defined()) as otherwise:
            dst.get_slice(n, 1).mark_defined()
            otherwise()
            dst.get_slice(n, 1).propagate_undefined(src.get_row(n))
    with ir.if_then(is_defined):
        dst.mark_defined()


def _reduce_row(reducer: Reducer, row: CheckedMatrix, is_in_place: ir.Value) -> ir.Value:
    """Reduce one row. `is_in_place` selects the order in which the 950 folds a row within src."""
    if not reducer.is_order_dependent:
        return reducer.reduce_row(row.width, row.load)

    def load_prefix(first: ir.Value | int, count: ir.Value) -> ir.Value:
        return ir.select(
            make_prefix_mask(count, _ROW_LANES), row.load(first, _ROW_LANES), reducer.make_exact_identity(_ROW_LANES)
        )

    block_lanes, is_aligned = row_scratch_sizes.FLOATS_PER_BLOCK, row.width % row_scratch_sizes.FLOATS_PER_BLOCK == 0
    register = ir.LocalVariable(
        ir.select(make_prefix_mask(row.width, _ROW_LANES), row.load(0, _ROW_LANES), reducer.make_identity(_ROW_LANES))
    )
    if reducer.kind is ReduceType.SUM:
        with ir.if_then(is_aligned & (row.width < _ROW_LANES // 2)):
            blocks = (register.value[n * block_lanes : (n + 1) * block_lanes] for n in range(3))
            register.value = functools.reduce(operator.add, blocks).resize(_ROW_LANES)
    with ir.if_then(row.width > _ROW_LANES):
        head = ir.select(is_in_place, floor_power_of_two(row.width), row_scratch_sizes.get_fold_length(row.width))
        tail = row.width - head
        # Out of place, a partial register at the end of the row joins the first register.
        remainder = ir.select(is_in_place, 0, tail % _ROW_LANES)

        def load_leaf(position: ir.Value) -> ir.Value:
            first = get_leaf_index(position, head // _ROW_LANES, is_aligned) * _ROW_LANES
            values = ir.LocalVariable(row.load(first, _ROW_LANES))
            with ir.if_then(first < tail - remainder):
                values.value = reducer.combine(values.value, load_prefix(head + first, tail - first))
            with ir.if_then((first == 0) & (remainder != 0)):
                values.value = reducer.combine(values.value, load_prefix(row.width - remainder, remainder))
            return values.value

        register.value = reduce_pairwise(reducer.combine, head // _ROW_LANES, load_leaf, reducer.T.lane[_ROW_LANES])
    return ir.select(row.width == 1, row.load(0), reducer.reduce_lanes(register.value))


def _fold_columns(reducer: Reducer, src: CheckedMatrix, is_in_place: ir.Value, column: ir.Value) -> ir.Value:
    """Reduce the 64 float columns from `column` on, in the order that `is_in_place` and the row size select."""
    combine: Combine = operator.mul if reducer.kind is None else operator.add
    row_size = src.width * src.element.size
    head = ir.select(is_in_place, floor_power_of_two(src.row_count), row_scratch_sizes.get_fold_length(src.row_count))
    is_grouped = (row_size % BLOCK == 0) & (row_size > VL // 2) & (row_size <= VL)

    def load_leaf(position: ir.Value) -> ir.Value:
        row = get_leaf_index(position, head, is_grouped)
        values = ir.LocalVariable(src.load(row * src.pitch + column, _ROW_LANES))
        with ir.if_then(head + row < src.row_count):
            values.value = combine(values.value, src.load((head + row) * src.pitch + column, _ROW_LANES))
        return values.value

    # NaN propagates, so it is canonicalized only once.
    return arithmetic.narrow(reduce_pairwise(combine, head, load_leaf, reducer.T.lane[_ROW_LANES]), reducer.T)


def _reduce_each_column(
    dst: CheckedMatrix,
    src: CheckedMatrix,
    reducer: Reducer,
    is_in_place: ir.Value,
    finalize_result: Callable[[ir.Value], ir.Value],
) -> None:
    width = _ROW_LANES if reducer.is_order_dependent else _COLUMN_BYTES // src.element.size
    for column in ir.for_range(src.width, step=width):
        if reducer.is_order_dependent:
            values = _fold_columns(reducer, src, is_in_place, column)
        else:
            load = functools.partial(lambda first, row: src.load(row * src.pitch + first, width), column)
            values = reducer.reduce_columns(src.row_count, load, width)
        dst.store(column, finalize_result(values))
    dst.propagate_undefined_columns(src)


def _multiply_by_reciprocal(T: Element, values: ir.Value, count: ir.Value) -> ir.Value:
    reciprocal = arithmetic.narrow((1 / count.cast(ir.f32)).splat(values.type.lanes), T)
    return lane_operations.mul(T, values, reciprocal)


def _get_overwritten_count(count: ir.Value, unit: int, element_size: int) -> ir.Value:
    """Return how many of `count` items an in-place fold overwrites, if one register holds `unit` items."""
    head, group_size = floor_power_of_two(count), 8 if element_size == 8 else 16
    partial_count = ir.select(head >= group_size * unit, head // group_size, 0)
    return ir.select(count > unit, ir.maximum(count - head, partial_count), 0)


def _overwrite_source(source: CheckedMatrix, result: CheckedMatrix, pattern: ReducePatternType) -> None:
    """Overwrite the elements of `source` in which the 950 keeps partial results."""
    size = source.element.size
    if pattern is ReducePatternType.AR:
        count = _get_overwritten_count(source.width, row_scratch_sizes.get_register_lanes(size), size)
        for n in ir.for_range(ir.select(count == 0, 0, source.row_count)):
            invalidate_reused_source(source.get_row(n).get_slice(0, count), result)
        return
    count, head = _get_overwritten_count(source.row_count, 1, size) * source.width, floor_power_of_two(source.row_count)
    if size < 8:  # Narrow aligned rows are halved with whole-register stores.
        halved_count = ir.select(head >= 4, align_up(head // 2 * source.width, VL // size), 0)
        halved_count = ir.maximum(halved_count, (source.row_count - head) * source.width)
        is_narrow = (source.width * size % BLOCK == 0) & (source.width * size <= VL // 2)
        count = ir.select(is_narrow, ir.minimum(halved_count, source.row_count * source.width), count)
    invalidate_reused_source(source.get_slice(0, count), result)


def _get_scratch_sizes(
    source: CheckedMatrix, reducer: Reducer, pattern: ReducePatternType
) -> tuple[ir.Value, ir.Value]:
    """Return the bytes that an out-of-place reduction writes, and those that the host's size function gives."""
    row_count, width, element_size = source.row_count, source.width, source.element.size
    if pattern is ReducePatternType.RA:
        size = row_scratch_sizes.get_column_reduction_scratch_size(row_count, width, element_size)
        return size, row_scratch_sizes.get_fold_length(row_count) * width * element_size
    size = row_scratch_sizes.get_row_reduction_scratch_size(row_count, width, element_size)
    if reducer.kind is None:
        return size, row_scratch_sizes.get_fold_length(width) * element_size + row_count * BLOCK + VL
    return size, size if reducer.kind is ReduceType.SUM else row_count * VL


def _make_overloads(name: str, types: str, kind: ReduceType | None, **options: Any) -> Iterator[Overload]:
    parameters = f"{UNARY}, {SCRATCH}, host<uint32_t> shape, bool is_padded"
    return make_overloads(f"{name}<T, Reduce pattern, {REUSE}>", parameters, types, kind=kind, **options)


@instruction(
    _make_overloads("ReduceSum", f"int32_t uint32_t float {B64}", ReduceType.SUM),
    _make_overloads("ReduceMean", "float", ReduceType.SUM, is_mean=True),
    _make_overloads("ReduceProd", "float", None, needs_aligned_rows=True),
    _make_overloads("ReduceMax", REALS, ReduceType.MAX),
    _make_overloads("ReduceMin", REALS, ReduceType.MIN),
    _make_overloads("ReduceAny", "uint8_t float", ReduceType.MAX, needs_aligned_rows=True),
    _make_overloads("ReduceAll", "uint8_t float", ReduceType.MIN, needs_aligned_rows=True),
    attributes=presets.HIGH_LEVEL,
)
def reduce_matrix(
    T: Element,
    dst: Tensor,
    src: Tensor,
    shape: Pointer,
    is_padded: ir.Value,
    pattern: ReducePatternType,
    is_reuse_source: bool,
    kind: ReduceType | None,
    is_mean: bool = False,
    needs_aligned_rows: bool = False,
    scratch: Tensor | None = None,
) -> None:
    """Reduce each row (AR) or each column (RA) of a matrix.

    Rows are dense regardless of srcInnerPad; ReduceProd, ReduceAny and ReduceAll need rows of whole 32-byte blocks.
    Floats are combined by folding: the part past the largest power of two is added to the start, and the rest is
    halved repeatedly. ReduceMean multiplies the sum by a rounded 1 / n. With isReuseSource, or with rows that are not
    whole blocks, the partial results overwrite the start of src (RA) or of each long row (AR). With AR and aligned rows
    of less than 128 bytes, ReduceSum, ReduceMean, ReduceMax and ReduceMin of 16-bit and 32-bit types other than
    bfloat16_t pad dst to a multiple of 8 elements with the reduction's identity.
    """
    row_count, width, reducer = load_axis_length(shape.address, 0), load_axis_length(shape.address, 1), Reducer(T, kind)
    result_count, reduced_count = (row_count, width) if pattern is ReducePatternType.AR else (width, row_count)
    is_aligned, is_copy = (
        width == pad_to_blocks(width, T),
        (width == 1) & (pattern is ReducePatternType.AR) & (T.size < 8),
    )

    def finalize_result(values: ir.Value) -> ir.Value:
        return _multiply_by_reciprocal(T, values, reduced_count) if is_mean else values

    with ir.if_then(result_count != 0):
        emit_context.check_or_abort(reduced_count != 0, "the axis to reduce has no elements")
        has_aligned_rows = is_aligned | (row_count == 1) | is_copy
        if needs_aligned_rows:
            message = "srcShape[1] is {}, but the 950 needs rows of whole 32-byte blocks regardless of srcInnerPad"
            emit_context.check_or_abort(has_aligned_rows, message, width, code=FindingCode.MISALIGNED)
        else:
            message = "srcInnerPad is true, but the 950 ignores it and reads dense rows of srcShape[1] = {} elements"
            check_or_warn(is_aligned | (row_count == 1) | ~is_padded, message, width)
        uses_aligned_loads = is_aligned | is_copy | needs_aligned_rows
        is_in_place = ~uses_aligned_loads | is_reuse_source
        written_count = result_count
        if pattern is ReducePatternType.AR and not needs_aligned_rows and T.size in (2, 4) and T is not bfloat16_t:
            is_packed = is_aligned & (width * T.size < VL // 2)
            written_count = ir.select(is_packed, align_up(result_count, _BLOCKS_PER_REGISTER), result_count)
        source = CheckedMatrix.from_pointer(src, width, row_count, is_aligned=False)
        written = CheckedMatrix.from_pointer(dst, written_count, write=True, is_aligned=is_mean)
        with ir.if_then(uses_aligned_loads):
            ub_access.check_alignment(src.address)
            with ir.if_then(is_copy | (pattern is ReducePatternType.RA)):
                ub_access.check_alignment(dst.address)
        result = written.get_slice(0, result_count)
        if pattern is ReducePatternType.RA:
            result.require_disjoint_or_same(source)
        if not is_reuse_source:
            size, host_size = _get_scratch_sizes(source, reducer, pattern)
            use_scratch(scratch, written, source, size=ir.select(is_in_place, 0, size), host_size=host_size)
        if pattern is ReducePatternType.AR:
            _reduce_each_row(result, source, lambda row: finalize_result(_reduce_row(reducer, row, is_in_place)))
        else:
            _reduce_each_column(result, source, reducer, is_in_place, finalize_result)
        for n in ir.for_range(written_count, start=result_count):
            written.store(n, reducer.make_identity(1))
            written.get_slice(n, 1).mark_defined()
        with ir.if_then(is_in_place):
            _overwrite_source(source, result, pattern)


_UNUSED_FLAGS = f"{RESERVED_REUSE}, {BASIC_BLOCK}"
_LAST_AXIS = "int32_t _reduce_dim = -1"


@instruction(
    make_overloads(
        f"Sum<T, {_LAST_AXIS}, {_UNUSED_FLAGS}>", f"{UNARY}, {SCRATCH}, SumParams params", FLOATS, is_mean=False
    ),
    make_overloads(
        f"Mean<T, A = T, {_UNUSED_FLAGS}, {_LAST_AXIS}>",
        f"{UNARY}, {SCRATCH}, MeanParams params",
        "half/half half/float float/float",
        is_mean=True,
    ),
    attributes=presets.HIGH_LEVEL,
)
def sum_rows(
    T: Element,
    dst: Tensor,
    src: Tensor,
    params: ir.StructView,
    is_mean: bool,
    A: Element | None = None,
    scratch: Tensor | None = None,
) -> None:
    """Compute the sum or the mean of the first n elements of each row, as a binary tree of neighbors.

    Mean multiplies the sum by 1 / n, rounded to the accumulator type.
    """
    has_valid_pitch = (params.n <= params.inner) & (params.inner == pad_to_blocks(params.inner, T))
    emit_context.check_or_abort(
        (params.n >= 1) & (has_valid_pitch | (params.outter <= 1)),
        "n is {} and inner is {}: inner must be whole blocks of 32 bytes, and n from 1 to inner",
        params.n,
        params.inner,
    )
    source = CheckedMatrix.from_pointer(src, params.n, params.outter, params.inner)
    result = CheckedMatrix.from_pointer(dst, params.outter, write=True, is_aligned=False)
    accumulator = A or T
    size = row_scratch_sizes.get_sum_scratch_size(source.row_count, source.pitch, source.width, accumulator.size)
    # The host's size functions do not take the number of rows.
    host_size = ceil_divide(source.width, VL // accumulator.size) * (1 if is_mean else T.size)
    use_scratch(scratch, result, source, size=size, host_size=host_size)

    def reduce_row(row: CheckedMatrix) -> ir.Value:
        if T is half and A is float_:
            total = Reducer(A, ReduceType.SUM).reduce_row(row.width, lambda *position: widen(row.load(*position), T))
            return narrow_floats(_multiply_by_reciprocal(A, total, row.width), T)
        total = Reducer(T, ReduceType.SUM).reduce_row(row.width, row.load)
        return _multiply_by_reciprocal(T, total, row.width) if is_mean else total

    _reduce_each_row(result, source, reduce_row)


@instruction(
    make_overloads(f"ReduceXorSum<T, {RESERVED_REUSE}>", f"{BINARY}, {UNUSED_SCRATCH}, uint32_t count", "int16_t"),
    attributes=presets.HIGH_LEVEL,
)
def reduce_xor_sum(dst: Tensor, src0: Tensor, src1: Tensor, count: ir.Value) -> None:
    """Sum src0 ^ src1 in a float, 64 elements at a time, and saturate the sum to int16_t."""
    remaining_count, right = CheckedMatrix.from_pointer(src0, count), CheckedMatrix.from_pointer(src1, count)
    result, total = (
        CheckedMatrix.from_pointer(dst, 1, write=True, is_aligned=False),
        ir.LocalVariable(ir.const(ir.f32, 0)),
    )
    for n in ir.for_range(remaining_count.width, step=_ROW_LANES):
        values = (remaining_count.load(n, _ROW_LANES) ^ right.load(n, _ROW_LANES)).cast(ir.i32)
        total.value += ir.reduce(
            "add", ir.select(make_prefix_mask(remaining_count.width - n, _ROW_LANES), values, 0)
        ).cast(ir.f32)
    result.store(
        0,
        control_register.convert_with_saturation(
            total.value.splat(1), float_, int16_t, Rounding.NEAREST_EVEN, own_mode=True
        ),
    )
    result.set_origin(get_undefined_origin(remaining_count, right))
