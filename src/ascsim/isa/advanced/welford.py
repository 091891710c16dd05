"""Welford's online mean and variance, updated tile by tile."""

from collections.abc import Callable
from typing import Any

from ascsim import ir
from ascsim.formats.conversion import widen
from ascsim.formats.element_types import Element
from ascsim.isa.advanced.common import row_scratch_sizes
from ascsim.isa.advanced.common.checked_matrix import CheckedMatrix, get_undefined_origin, make_lane_indices
from ascsim.isa.advanced.common.overload_builders import RESERVED_REUSE, SCRATCH, declare_config, make_overloads
from ascsim.isa.advanced.common.row_statistics import (
    STEP,
    UNUSED_SCRATCH,
    allocate_host_floats,
    fill_row,
    load_floats,
    narrow_floats,
    square,
    store_terms,
    sum_folded,
)
from ascsim.isa.advanced.common.size_arithmetic import floor_power_of_two
from ascsim.isa.buffers.scratch_buffer import use_scratch
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import Record
from ascsim.isa.spec.operands import Tensor
from ascsim.isa.spec.overloads import instruction
from ascsim.isa.tensor.iteration.elementwise_loop import emit_elementwise_loop
from ascsim.state import emit_context
from ascsim.state.finding_codes import FindingCode

Record("AscendC::WelfordUpdateParam", "uint32_t rnLength, uint32_t abLength, uint32_t abComputeLength, float nRec")
Record(
    "AscendC::WelfordFinalizePara",
    "uint32_t rnLength, uint32_t abLength, uint32_t headCount, uint32_t headCountLength, uint32_t tailCount,"
    " uint32_t tailCountLength, float abRec, float rRec, float rRecWithCorrection",
)
_UPDATE = declare_config("WelfordUpdateConfig", "bool isInplace = false", "WFUPDATE_DEFAULT_CFG", constructor=True)
_FINALIZE = declare_config(
    "WelfordFinalizeConfig", "bool isCorrection = false", "WFFINALIZE_DEFAULT_CFG", constructor=True
)
_STATE = "tensor<{0}> out_mean, tensor<{0}> out_variance, tensor<{0}> in_mean, tensor<{0}> in_variance"


@instruction(
    make_overloads(
        f"WelfordUpdate<T, U, {RESERVED_REUSE}, {_UPDATE}>",
        f"{_STATE.format('U')}, tensor<T> src, {UNUSED_SCRATCH}, WelfordUpdateParam para",
        "half/float bfloat16_t/float float/float",
    ),
    attributes=presets.HIGH_LEVEL,
)
def welford_update(
    T: Element,
    U: Element,
    out_mean: Tensor,
    out_variance: Tensor,
    in_mean: Tensor,
    in_variance: Tensor,
    src: Tensor,
    para: ir.StructView,
    config: Any,
) -> None:
    """Add one more value to the mean and to the sum of squared deviations of each of abComputeLength columns.

    Each step is rounded to a float. The outputs may be the inputs. With isInplace, the columns up to abLength are
    copied. rnLength is not read.
    """
    count, width, reciprocal_count = para.abComputeLength, para.abLength, para.nRec
    if config.isInplace:
        emit_context.check_or_abort(
            count <= width, "abComputeLength is {}, and must not exceed abLength = {}", count, width
        )

    def update_mean(x: ir.Value, mean: ir.Value) -> ir.Value:
        return mean + (widen(x, T) - mean) * ir.coerce(ir.f32, reciprocal_count)

    def update_squares(x: ir.Value, mean: ir.Value, squares: ir.Value) -> ir.Value:
        return narrow_floats(squares + (widen(x, T) - mean) * (widen(x, T) - update_mean(x, mean)), U)

    # The mean comes last, since it may replace the one that the squares need.
    emit_elementwise_loop(update_squares, out_variance, src, in_mean, in_variance, count=count)
    emit_elementwise_loop(lambda x, mean: narrow_floats(update_mean(x, mean), U), out_mean, src, in_mean, count=count)
    for result, source in ((out_mean, in_mean), (out_variance, in_variance)) if config.isInplace else ():
        destination, source_tail = (
            CheckedMatrix.from_pointer(tensor, width, write=tensor is result).get_slice(count, width - count)
            for tensor in (result, source)
        )
        destination.copy_from(source_tail)


@instruction(
    make_overloads(
        f"WelfordFinalize<{RESERVED_REUSE}, {_FINALIZE}>",
        f"{_STATE.format('float')}, [tensor<int32_t> counts], {SCRATCH}, WelfordFinalizePara para",
    ),
    attributes=presets.HIGH_LEVEL,
)
def welford_finalize(
    out_mean: Tensor,
    out_variance: Tensor,
    in_mean: Tensor,
    in_variance: Tensor,
    para: ir.StructView,
    config: Any,
    counts: Tensor | None = None,
    scratch: Tensor | None = None,
) -> None:
    """Combine the columns that WelfordUpdate has filled into one mean and one variance.

    Without counts, and with a tailCount or tailCountLength of 0, each of headCountLength columns counts rnLength. The
    terms are scaled by a power of two and summed by folding. The two results need only element alignment.
    """
    ab_length, head_length = para.abLength.cast(ir.u64), para.headCountLength.cast(ir.u64)
    is_uniform = ((para.tailCount == 0) | (para.tailCountLength == 0)) & (counts is None)
    count = head_length + para.tailCountLength.cast(ir.u64) if counts else ir.select(is_uniform, head_length, ab_length)
    emit_context.check_or_abort(count != 0, "headCountLength is 0, so there are no columns to combine")
    message = "abLength is {}, and must be a multiple of 8"
    is_aligned = (count < row_scratch_sizes.FLOATS_PER_REGISTER) | (ab_length % row_scratch_sizes.FLOATS_PER_BLOCK == 0)
    emit_context.check_or_abort(is_aligned, message, ab_length, code=FindingCode.MISALIGNED)
    means, squares = CheckedMatrix.from_pointer(in_mean, count), CheckedMatrix.from_pointer(in_variance, count)
    weights = [CheckedMatrix.from_pointer(counts, count)] if counts else []
    results = [
        CheckedMatrix.from_pointer(tensor, 1, write=True, is_aligned=False) for tensor in (out_mean, out_variance)
    ]
    use_scratch(
        scratch,
        *results,
        means,
        squares,
        *weights,
        size=row_scratch_sizes.get_welford_finalize_scratch_size(ab_length, count),
    )
    head, terms = floor_power_of_two(count), allocate_host_floats()
    scale = ir.select(head < ir.select(is_uniform, ab_length, count), 2 * head, head).cast(ir.f32)

    def apply_weights(values: ir.Value, index: ir.Value, uniform_weight: ir.Value | int) -> ir.Value:
        if weights:
            return values * load_floats(weights[0], index)
        # A head column is weighted in two steps: by tailCount, and by headCount / tailCount.
        tail_weight, is_head = (
            para.tailCount.cast(ir.f32),
            make_lane_indices(STEP) + index.cast(ir.i32) < head_length.cast(ir.i32),
        )
        weighted = values * ir.select(is_uniform, uniform_weight, tail_weight)
        return ir.select(
            is_uniform, weighted, ir.select(is_head, weighted * (para.headCount.cast(ir.f32) / tail_weight), weighted)
        )

    def compute_average(term: Callable[[ir.Value], ir.Value], reciprocal: ir.Value) -> ir.Value:
        folded = sum_folded(
            store_terms(terms, count, term), count, ir.maximum(head, row_scratch_sizes.FLOATS_PER_REGISTER), 1 / scale
        )
        return folded * (reciprocal * scale)

    mean = compute_average(
        lambda n: apply_weights(load_floats(means, n), n, 1), ir.select(is_uniform, para.abRec, para.rRec)
    )
    variance = compute_average(
        lambda n: (
            load_floats(squares, n) + apply_weights(square(load_floats(means, n) - mean), n, para.rnLength.cast(ir.f32))
        ),
        para.rRecWithCorrection if config.isCorrection else para.rRec,
    )
    origin = get_undefined_origin(means, *weights)
    fill_row(results[1], variance, get_undefined_origin(origin, squares))
    fill_row(results[0], mean, origin)
