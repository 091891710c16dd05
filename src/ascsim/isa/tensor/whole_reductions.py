"""ReduceSum, ReduceMax and ReduceMin: reductions of a whole tensor."""

import operator
from dataclasses import replace
from typing import Any

from ascsim import ir
from ascsim.formats import arithmetic
from ascsim.formats.element_types import Element, half
from ascsim.isa.buffers.scratch_buffer import use_scratch
from ascsim.isa.common import lane_operations, reduction_trees
from ascsim.isa.common.argument_checks import check_in_range
from ascsim.isa.common.mode_enums import ReduceType
from ascsim.isa.spec import presets
from ascsim.isa.spec.operands import Tensor
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.isa.tensor.iteration.active_lanes import Extent, is_counter_mode
from ascsim.isa.tensor.iteration.elementwise_loop import get_lane_count, iterate_repeats
from ascsim.isa.tensor.iteration.operand_access import unpack_mask, write_bytes
from ascsim.isa.tensor.overload_builders import B64, FLOATS, UNARY, filter_maskable_types
from ascsim.isa.tensor.reductions import (
    EXTREMUM_TYPES,
    MASK_FIRST,
    REDUCE_TYPES,
    attach_reduced_shadow,
    iterate_source_repeats,
    make_mask_overloads,
    make_source_operand,
)
from ascsim.machine.memory import ub_access
from ascsim.machine.registers import Pointer
from ascsim.sanitizer.definedness.propagation import ShadowedValue, make_defined_value
from ascsim.sanitizer.pipe_races import vector_clocks
from ascsim.state import byte_mask, emit_context
from ascsim.state.finding_codes import FindingCode
from ascsim.state.layout.registers import VL
from ascsim.target.pipes import Pipe


class _ShadowAccumulator:
    """Shadow of a result that depends on every active lane of every repeat."""

    def __init__(self) -> None:
        self._undefined, self._origin = ir.LocalVariable(byte_mask.make_empty_mask()), ir.LocalVariable(0)

    def add(self, values: ShadowedValue) -> None:
        with ir.if_unlikely(values.undefined.any()):
            self._undefined.value, self._origin.value = values.undefined, values.origin

    def attach_to(self, data: ir.Value) -> ShadowedValue:
        return attach_reduced_shadow(
            data, replace(make_defined_value(data), undefined=self._undefined.value, origin=self._origin.value)
        )


_EXTREMUM_OPERANDS = f"{UNARY}, tensor<T> _scratch"
_EXTREMUM_MASK_OPERANDS = f"{_EXTREMUM_OPERANDS}, {MASK_FIRST}, int32_t repeat_stride"
_SUM_OPERANDS = f"{UNARY}, tensor<T> scratch"
_TENSOR_SUM_TYPES = f"int32_t uint32_t {FLOATS} {B64}"
_MAX_REPEATS = 4096


@ir.out_of_line(ir.u64, ir.u64)
def _sum_repeat(destination: ir.Value, values: ir.Value, *, T: Element) -> None:
    ir.store(destination, reduction_trees.reduce_groups(T, ReduceType.SUM, ir.load(T.lane[VL // T.size], values)))


@instruction(
    Overload(
        f"AscendC::ReduceSum<T, bool _is_set_mask = true>({_SUM_OPERANDS}, int32_t count)", types=_TENSOR_SUM_TYPES
    ),
    make_mask_overloads(
        "ReduceSum<T>",
        f"{_SUM_OPERANDS}, {MASK_FIRST}, int32_t repeat_stride",
        filter_maskable_types(_TENSOR_SUM_TYPES),
    ),
    attributes=presets.TENSOR_REDUCTION,
)
def reduce_sum(
    T: Element,
    dst: Pointer,
    src: Pointer,
    scratch: Tensor,
    repeat_stride: ir.Value | None = None,
    **extent_arguments: Any,
) -> None:
    """Sum all active elements, with a binary tree in each repeat and another over the repeats.

    With more than one repeat, this overwrites one element of sharedTmpBuffer per repeat. 64-bit elements, and a count
    of at most 1024 bytes, need no sharedTmpBuffer: their repeats are first added lane by lane, four repeats as
    (a + b) + (c + d). A count of 0 gives 0, and a repeatTime of 0 is treated as 1.
    For half and float, the count form makes the scalar pipe wait for the vector pipe.
    """
    lane_count, shadow = get_lane_count(src), _ShadowAccumulator()
    if "repeat_time" in extent_arguments:
        extent_arguments["repeat_time"] = ir.select(
            extent_arguments["repeat_time"] == 0, 1, extent_arguments["repeat_time"]
        )
    extent = Extent.from_arguments(lane_count, **extent_arguments)
    check_in_range(extent.repeat_count, "the number of repeats", 0, _MAX_REPEATS)
    by_lane = ((is_counter_mode() | ("count" in extent_arguments)) & (extent.total <= 4 * lane_count)) | (T.size == 8)
    is_pairwise = by_lane & (extent.repeat_count == 4) & (T.size != 8)
    sums, accumulator, first_pair = (
        ir.allocate_stack_bytes(_MAX_REPEATS * T.size + VL),
        ir.allocate_stack_bytes(VL),
        ir.allocate_stack_bytes(VL),
    )
    ir.fill(sums, 0, T.size)
    # Adding -0 preserves the sign of a zero in the lanes that the last repeat does not reach.
    zeros = [arithmetic.make_constant(zero, T, lane_count) for zero in (-0.0, 0.0)] if T.kind == "float" else None
    inactive = None if zeros is None else ir.select(by_lane & (extent.repeat_count > 1), *zeros)
    for repeat, (values,) in iterate_repeats(extent, make_source_operand(src, None, repeat_stride), inactive=inactive):
        shadow.add(values)
        vector_type, starts_second_pair = values.data.type, is_pairwise & (repeat == 2)
        with ir.if_then(starts_second_pair):
            ir.copy(first_pair, accumulator, VL)
        with ir.if_else(by_lane & (repeat != 0) & ~starts_second_pair) as otherwise:
            ir.store(accumulator, lane_operations.add(T, ir.load(vector_type, accumulator), values.data))
            otherwise()
            ir.store(accumulator, values.data)
        with ir.if_then(is_pairwise & (repeat == 3)):
            ir.store(
                accumulator, lane_operations.add(T, ir.load(vector_type, first_pair), ir.load(vector_type, accumulator))
            )
        with ir.if_then(~by_lane | (repeat == extent.repeat_count - 1)):
            _sum_repeat(sums + ir.select(by_lane, 0, repeat) * T.size, accumulator, T=T)
    remaining_count = ir.LocalVariable(ir.select(by_lane, 1, extent.repeat_count))
    use_scratch(scratch, size=ir.select(remaining_count.value > 1, remaining_count.value * T.size, 0))
    with ir.while_loop(lambda: remaining_count.value > 1):
        ir.fill(sums + remaining_count.value * T.size, 0, VL)
        remaining_count.value = (remaining_count.value + lane_count - 1) // lane_count
        for n in ir.for_range(remaining_count.value):
            _sum_repeat(sums + n * T.size, sums + n * VL, T=T)
    total = shadow.attach_to(ir.load(T.lane[1], sums))
    ub_access.write(dst.address, total, T.size, alignment=T.size)
    if "count" in extent_arguments and T.kind == "float":
        vector_clocks.add_happens_before(Pipe.V, Pipe.S)
        state, index = emit_context.get_core_state().vector, int(T is half)
        state.last_sums[index] = total.data[0].as_unsigned().cast(ir.u32)
        state.last_sums_defined[index] = (~total.undefined.any()).cast(ir.u32)


@instruction(
    Overload("T AscendC::GetReduceRepeatSumSpr<T>()", aliases=["AscendC::GetAccVal"]),
    types=FLOATS,
    attributes=presets.TENSOR_STATE,
)
def get_last_sum(T: Element) -> ir.Value:
    """Return the result of the last ReduceSum of type T with a count. The forms with a mask do not set it."""
    state, index = emit_context.get_core_state().vector, int(T is half)
    if emit_context.is_checking_enabled():
        message = f"no ReduceSum of {T} with a count has produced a defined sum"
        emit_context.check_or_abort(state.last_sums_defined[index] != 0, message, code=FindingCode.UNDEFINED_DATA)
    word: ir.Value = state.last_sums[index]
    return word.cast(ir.unsigned(T.bits))


def _get_finite_identity(T: Element, kind: ReduceType) -> ir.Value:
    """Return the lowest finite value of T for MAX, or the highest for MIN, as a vector of one lane."""
    identity = reduction_trees.make_identity(T, kind, 1)
    return (identity.as_unsigned() - 1).bitcast(identity.type) if T.kind == "float" else identity


@instruction(
    *(
        (
            Overload(
                f"AscendC::Reduce{name}<T>({_EXTREMUM_OPERANDS}, int32_t count, bool with_index = false)",
                types=f"{EXTREMUM_TYPES} {B64}",
                kind=kind,
            ),
            *make_mask_overloads(
                f"Reduce{name}<T>", f"{_EXTREMUM_MASK_OPERANDS}, bool with_index = false", EXTREMUM_TYPES, kind=kind
            ),
        )
        for name, kind in list(REDUCE_TYPES.items())[1:]
    ),
    attributes=presets.TENSOR_REDUCTION,
)
def reduce_extremum(
    T: Element,
    dst: Pointer,
    src: Pointer,
    kind: ReduceType,
    with_index: ir.Value,
    repeat_stride: ir.Value | None = None,
    **extent_arguments: Any,
) -> None:
    """Write the maximum or minimum of all active elements and, optionally, the first index that holds it.

    The initial value is the finite limit of T, so the maximum of only -inf, or of no element, is the lowest finite
    value. The index counts the elements that a stride skips, except in counter mode. The two zeros are equal for the
    index, and the index of a NaN is the highest unsigned value minus 1. sharedTmpBuffer is not accessed.
    """
    lane_count, shadow, source = (
        get_lane_count(src),
        _ShadowAccumulator(),
        make_source_operand(src, None, repeat_stride),
    )
    extent = Extent.from_arguments(lane_count, **extent_arguments)
    step = ir.select(is_counter_mode(), lane_count, source.get_repeat_bytes(lane_count) // T.size)
    best, index = (
        ir.LocalVariable(_get_finite_identity(T, kind)),
        ir.LocalVariable(_find_first_lane(unpack_mask(extent.flags, lane_count))),
    )
    is_better = operator.gt if kind is ReduceType.MAX else operator.lt
    for repeat, values in iterate_source_repeats(source, kind, extent):
        shadow.add(values)
        candidate = reduction_trees.reduce_groups(T, kind, values.data)
        with ir.if_then(with_index & arithmetic.compare(candidate, best.value, T, is_better)[0]):
            matches = arithmetic.compare(values.data, candidate[[0] * lane_count], T, operator.eq)
            index.value = repeat * step + _find_first_lane(matches)
        best.value = reduction_trees.reduce_groups(T, kind, ir.concat(best.value, candidate))
    if T.kind == "float":
        index.value = ir.select(arithmetic.is_nan(best.value, T)[0], 2**T.bits - 2, index.value)
    result = best.value.as_unsigned()[[0, 0]].with_lane(1, index.value.cast(ir.unsigned(T.bits)))
    ub_access.check_alignment(dst.address, T.size)
    write_bytes(dst.address, (with_index.cast(ir.u64) + 1) * T.size, shadow.attach_to(result))


def _find_first_lane(flags: ir.Value) -> ir.Value:
    """Return the index of the first true lane of a boolean vector, as a u64."""
    return ir.count_trailing_zeros(flags.bitcast(ir.unsigned(flags.type.lanes))).cast(ir.u64)
