"""Arithmetic progressions and running sums."""

from typing import Any

from ascsim import ir
from ascsim.formats.conversion import convert
from ascsim.formats.element_types import Element, int32_t
from ascsim.isa.advanced.common import scratch_sizes
from ascsim.isa.advanced.common.checked_matrix import CheckedMatrix, make_lane_indices, pad_to_blocks
from ascsim.isa.advanced.common.overload_builders import SCRATCH, declare_enum, make_overloads
from ascsim.isa.advanced.common.row_statistics import STEP, allocate_host_floats, load_floats, narrow_floats
from ascsim.isa.buffers.scratch_buffer import use_scratch
from ascsim.isa.common import lane_operations
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import Constant, Record
from ascsim.isa.spec.operands import Tensor
from ascsim.isa.spec.overloads import instruction
from ascsim.isa.tensor.overload_builders import FLOATS
from ascsim.machine.memory import ub_access
from ascsim.state import emit_context
from ascsim.state.layout.registers import VL


@instruction(
    make_overloads(
        "Arange<T>",
        "tensor<T> dst, scalar<T> first, scalar<T> step, int32_t count",
        f"int16_t int32_t int64_t {FLOATS}",
        aliases=["ArithProgression"],
    ),
    attributes=presets.HIGH_LEVEL,
)
def arange(T: Element, dst: Tensor, first: ir.Value, step: ir.Value, count: ir.Value) -> None:
    """Write first + n * step. Each step is rounded to T, and each 256 bytes are the previous ones plus a constant."""
    result, lane_count = CheckedMatrix.from_pointer(dst, count, write=True), VL // T.size
    result.mark_defined()

    def multiply_step(indices: ir.Value) -> ir.Value:
        return lane_operations.mul(T, convert(indices, int32_t, T), step.splat(STEP))

    increment = multiply_step(ir.const(ir.i32[STEP], lane_count))
    for column in ir.for_range(ir.minimum(result.width, lane_count), step=STEP):
        terms = ir.LocalVariable(
            lane_operations.add(T, multiply_step(make_lane_indices(STEP) + column.cast(ir.i32)), first.splat(STEP))
        )
        for index in ir.for_range(result.width, start=column, step=lane_count):
            result.store(index, terms.value)
            terms.value = lane_operations.add(T, terms.value, increment)


declare_enum("CumSumAlgorithm", "CUMSUM_ALGORITHM_LINEBYLINE CUMSUM_ALGORITHM_SKLANSKY")
_CumSumConfig = Record(
    "AscendC::CumSumConfig",
    "bool isLastAxis = true, bool isReuseSource = false, bool outputLastRow = false, CumSumAlgorithm algorithm",
)
Constant("AscendC::defaultCumSumConfig", "CumSumConfig", _CumSumConfig(outputLastRow=True))
Record("AscendC::CumSumInfo", "uint32_t outter, uint32_t inner")


def _compute_prefix_sums(
    base: ir.Value, count: ir.Value, stride: ir.Value | int, type: ir.Type, is_sklansky: bool
) -> None:
    """Compute in-place prefix sums of `count` values at the host address `base`, `stride` bytes apart."""

    def get_address(n: ir.Value) -> ir.Value:
        return base + n * stride

    if not is_sklansky:
        total = ir.LocalVariable(ir.load(type, base))
        for n in ir.for_range(count, start=1):
            total.value += ir.load(type, get_address(n))
            ir.store(get_address(n), total.value)
        return
    span = ir.LocalVariable(1)
    with ir.while_loop(lambda: span.value < count):
        for middle in ir.for_range(count, start=span.value, step=2 * span.value):
            prefix = ir.load(type, get_address(middle - 1))
            for n in ir.for_range(ir.minimum(middle + span.value, count), start=middle):
                ir.store(get_address(n), prefix + ir.load(type, get_address(n)))
        span.value *= 2


@instruction(
    make_overloads(
        "CumSum<T, CumSumConfig& config = defaultCumSumConfig>",
        f"tensor<T> dst, tensor<T> last_row, tensor<T> src, {SCRATCH}, CumSumInfo info",
        FLOATS,
    ),
    attributes=presets.HIGH_LEVEL,
)
def cumulative_sum(
    T: Element,
    dst: Tensor,
    last_row: Tensor,
    src: Tensor,
    info: ir.StructView,
    config: Any,
    scratch: Tensor | None = None,
) -> None:
    """Compute prefix sums along each row or down each column. Halves are summed as floats."""
    emit_context.check_or_abort(
        (info.outter >= 1) & (info.inner >= 1) & (info.inner == pad_to_blocks(info.inner, T)),
        "outter is {} and inner is {}: both must be positive, and inner must be a multiple of 32 bytes",
        info.outter,
        info.inner,
    )
    source, result = (
        CheckedMatrix.from_pointer(src, info.inner, info.outter),
        CheckedMatrix.from_pointer(dst, info.inner, info.outter, write=True),
    )
    row_count, width, sums, is_sklansky = (
        source.row_count,
        source.width,
        allocate_host_floats(),
        config.algorithm.name.endswith("SKLANSKY"),
    )
    result.require_disjoint_or_same(source)
    if config.isLastAxis:  # as many tiles at a time as sharedTmpBuffer holds
        tile_size = scratch_sizes.get_cum_sum_tile_size(width, T.size)
        tile_count = (
            1 if scratch is None else ir.maximum(ir.minimum(scratch.size // tile_size, (row_count + 15) // 16), 1)
        )
        use_scratch(scratch, dst, last_row, src, size=tile_size * tile_count)
    elif T.size == 2:
        use_scratch(scratch, dst, last_row, src, size=2 * source.size)
    for n in ir.for_range(row_count * width, step=STEP):
        sums[n] = load_floats(source, n)
    if config.isLastAxis:
        for row in ir.for_range(row_count):
            _compute_prefix_sums(sums.address(row * width), width, 4, ir.f32, is_sklansky)
    else:
        for column in ir.for_range(width, step=8):
            _compute_prefix_sums(sums.address(column), row_count, 4 * width, ir.f32[8], is_sklansky)
    for n in ir.for_range(row_count * width, step=STEP):
        result.get_slice(0, row_count * width).store(n, narrow_floats(sums.vector(n, STEP), T))
    _propagate_definedness(result, source, config.isLastAxis)
    if config.outputLastRow:
        CheckedMatrix.from_pointer(last_row, width, write=True).copy_from(result.get_row(row_count - 1))


def _propagate_definedness(result: CheckedMatrix, source: CheckedMatrix, is_last_axis: bool) -> None:
    ub_access.copy_shadow(result.address, source.address, result.size)
    with ir.if_unlikely(~result.is_defined()):
        for n in ir.for_range(result.row_count):
            row = result.get_row(n)
            row.propagate_undefined_lanes(row)
            if is_last_axis:
                for column in ir.for_range(row.width, start=1):
                    row.get_slice(column, 1).propagate_undefined(row.get_slice(column - 1, 1))
            else:
                row.propagate_undefined_lanes(result.get_row(ir.maximum(n, 1) - 1))
