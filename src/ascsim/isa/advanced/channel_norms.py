"""GroupNorm and BatchNorm, whose means and variances span several rows."""

from collections.abc import Callable

from ascsim import ir
from ascsim.formats.conversion import widen
from ascsim.formats.element_types import Element, float_
from ascsim.isa.advanced.common import row_scratch_sizes
from ascsim.isa.advanced.common.checked_matrix import (
    CheckedMatrix,
    get_undefined_origin,
    make_prefix_mask,
    multiply_lengths,
    pad_to_blocks,
)
from ascsim.isa.advanced.common.overload_builders import BASIC_BLOCK, RESERVED_REUSE, REUSE, make_overloads
from ascsim.isa.advanced.common.row_statistics import (
    STEP,
    RowShape,
    allocate_host_floats,
    compute_rsqrt_by_division,
    compute_rsqrt_by_logarithm,
    fill_row,
    load_first_float,
    load_floats,
    map_floats,
    multiply_add,
    narrow_floats,
    read_tiling_field,
    square,
    sum_columns,
)
from ascsim.isa.advanced.normalization import AFFINE, require_float_reuse
from ascsim.isa.advanced.reductions import Reducer
from ascsim.isa.buffers.scratch_buffer import use_scratch
from ascsim.isa.common.mode_enums import ReduceType
from ascsim.isa.spec import presets
from ascsim.isa.spec.operands import Tensor
from ascsim.isa.spec.overloads import instruction
from ascsim.isa.tensor.overload_builders import FLOATS
from ascsim.state import emit_context


@instruction(
    make_overloads(f"GroupNorm<T, {REUSE}>", f"{AFFINE}, GroupNormTiling tiling", FLOATS), attributes=presets.HIGH_LEVEL
)
def group_norm(
    T: Element,
    dst: Tensor,
    means: Tensor,
    variances: Tensor,
    src: Tensor,
    gamma: Tensor,
    beta: Tensor,
    epsilon: ir.Value,
    tiling: ir.StructView,
    is_reuse_source: bool,
    scratch: Tensor | None = None,
) -> None:
    """Normalize each group of d channels of [n, g * d, hw], and then scale and shift each channel.

    Channels are padded to 32 bytes. The padding is written, and enters the mean but not the variance, so it must be 0.
    Both sums are binary trees of neighbors, multiplied by the tiling's factor.
    """
    require_float_reuse(T, is_reuse_source)
    group_count, group_size, hw = (read_tiling_field(tiling, name).cast(ir.u64) for name in ("g", "d", "hw"))
    channels, pitch, factor = (
        multiply_lengths(group_count, group_size),
        pad_to_blocks(hw, T),
        read_tiling_field(tiling, "factor"),
    )
    shape, length = (
        RowShape.from_lengths(multiply_lengths(channels, tiling.n), hw, pitch, pitch),
        multiply_lengths(group_size, pitch),
    )
    message = "tiling.dhwAlignSize is {}, and must be d times hw padded to 32 bytes, which is {}"
    emit_context.check_or_abort(tiling.dhwAlignSize.cast(ir.u64) >= length, message, tiling.dhwAlignSize, length)
    source, result = shape.make_matrix(src), shape.make_matrix(dst, write=True)
    mean_values, variance_values = (
        CheckedMatrix.from_pointer(tensor, 1, multiply_lengths(group_count, tiling.n), write=True)
        for tensor in (means, variances)
    )
    gammas, betas = (CheckedMatrix.from_pointer(tensor, 1, channels, is_aligned=False) for tensor in (gamma, beta))
    scratch_size, terms = (
        row_scratch_sizes.get_group_norm_scratch_size(mean_values.row_count, length),
        allocate_host_floats(),
    )
    use_scratch(scratch, result, mean_values, variance_values, source, gammas, betas, size=scratch_size)
    for group in ir.for_range(mean_values.row_count):
        values = source.get_slice(group * length, length)

        def compute_average(term: Callable[[ir.Value, ir.Value], ir.Value]) -> ir.Value:
            """Return the group's mean of `term`, which takes STEP values and the mask of the non-padding lanes."""
            for channel in ir.for_range(group_size):
                for column in ir.for_range(pitch, step=STEP):
                    index = channel * pitch + column
                    terms[index] = term(load_floats(values, index), make_prefix_mask(hw - ir.minimum(column, hw), STEP))
            return Reducer(float_, ReduceType.SUM).reduce_row(length, terms.vector)[0] * factor

        mean = compute_average(lambda x, _: x)
        variance = compute_average(lambda x, is_counted: ir.select(is_counted, square(x - mean), 0))
        scale, origin = compute_rsqrt_by_division(variance + widen(epsilon, T)), get_undefined_origin(values)
        for n in ir.for_range((group + 1) * group_size, start=group * group_size):
            parameters = gammas.get_row(n % channels), betas.get_row(n % channels)

            def normalize_values(x: ir.Value) -> ir.Value:
                return multiply_add((x - mean) * scale, gain, shift)

            gain, shift = map(load_first_float, parameters)
            map_floats(
                normalize_values, result.get_row(n), source.get_row(n), origin=get_undefined_origin(origin, *parameters)
            )
        fill_row(mean_values.get_row(group), mean, origin)
        fill_row(variance_values.get_row(group), variance, origin)


@instruction(
    make_overloads(f"BatchNorm<T, {RESERVED_REUSE}, {BASIC_BLOCK}>", f"{AFFINE}, BatchNormTiling tiling", FLOATS),
    attributes=presets.HIGH_LEVEL,
)
def batch_norm(
    T: Element,
    dst: Tensor,
    means: Tensor,
    variances: Tensor,
    src: Tensor,
    gamma: Tensor,
    beta: Tensor,
    epsilon: ir.Value,
    tiling: ir.StructView,
    scratch: Tensor | None = None,
) -> None:
    """Normalize each column of [B, S * H], and then scale and shift each row.

    Columns are summed from the first row to the last, with firstDimValueBack as 1 / B. The scale is
    exp(-ln(variance + epsilon) / 2).
    """
    shape = RowShape.from_lengths(tiling.originalBLength, *[tiling.meanVarSize] * 3)
    source, result, gammas, betas = (
        shape.make_matrix(src),
        shape.make_matrix(dst, write=True),
        *map(shape.make_column, (gamma, beta)),
    )
    mean_values, variance_values = (
        CheckedMatrix.from_pointer(tensor, shape.width, write=True) for tensor in (means, variances)
    )
    float_means, scales, reciprocal = (
        allocate_host_floats(),
        allocate_host_floats(),
        read_tiling_field(tiling, "firstDimValueBack"),
    )
    size = row_scratch_sizes.get_batch_norm_scratch_size(shape.width)
    use_scratch(scratch, result, mean_values, variance_values, source, gammas, betas, size=size)
    for column in ir.for_range(shape.width, step=STEP):
        mean = sum_columns(shape.row_count, lambda n: load_floats(source.get_row(n), column) * reciprocal)
        variance = (
            sum_columns(shape.row_count, lambda n: square(load_floats(source.get_row(n), column) - mean)) * reciprocal
        )
        float_means[column], scales[column] = mean, compute_rsqrt_by_logarithm(variance + widen(epsilon, T))
        mean_values.store(column, narrow_floats(mean, T))
        variance_values.store(column, narrow_floats(variance, T))
    for tensor in (mean_values, variance_values):
        tensor.propagate_undefined_columns(source)
    for n in ir.for_range(shape.row_count):
        parameters = gammas.get_row(n), betas.get_row(n)
        factor, shift = map(load_first_float, parameters)

        def normalize_values(index: ir.Value, x: ir.Value, _shadow_operand: ir.Value) -> ir.Value:
            position = index[0], x.type.lanes
            return (x - float_means.vector(*position)) * scales.vector(*position) * factor + shift

        map_floats(
            normalize_values,
            result.get_row(n),
            source.get_row(n),
            mean_values,
            origin=get_undefined_origin(*parameters),
            indexed=True,
        )
