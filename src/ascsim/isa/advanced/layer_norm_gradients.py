"""The backward pass of LayerNorm."""

from ascsim import ir
from ascsim.formats.conversion import widen
from ascsim.formats.element_types import Element, float_
from ascsim.isa.advanced.common import row_scratch_sizes
from ascsim.isa.advanced.common.checked_matrix import CheckedMatrix, get_undefined_origin, invalidate_reused_source
from ascsim.isa.advanced.common.overload_builders import RESERVED_REUSE, REUSE, SCRATCH, make_overloads
from ascsim.isa.advanced.common.row_statistics import (
    STEP,
    UNUSED_SCRATCH,
    RowShape,
    compute_rsqrt_by_division,
    load_first_float,
    load_floats,
    map_floats,
    narrow_floats,
    read_tiling_field,
    sum_columns,
    sum_terms,
)
from ascsim.isa.buffers.scratch_buffer import use_scratch
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import Record
from ascsim.isa.spec.operands import Tensor
from ascsim.isa.spec.overloads import instruction
from ascsim.isa.tensor.overload_builders import FLOATS

Record("AscendC::LayerNormGradShapeInfo", "DataFormat dataFormat = ND")


@instruction(
    make_overloads(
        f"LayerNormGrad<T, {REUSE}>",
        "tensor<T> dx, tensor<T> normalised, tensor<T> dy, tensor<T> src, tensor<T> variances, tensor<T> means,"
        f" tensor<T> gamma, {SCRATCH}, scalar<T> epsilon, LayerNormGradTiling tiling,"
        " LayerNormGradShapeInfo _info = {}",
        FLOATS,
    ),
    attributes=presets.HIGH_LEVEL,
)
def layer_norm_gradient(
    T: Element,
    dx: Tensor,
    normalised: Tensor,
    dy: Tensor,
    src: Tensor,
    variances: Tensor,
    means: Tensor,
    gamma: Tensor,
    epsilon: ir.Value,
    tiling: ir.StructView,
    is_reuse_source: bool,
    scratch: Tensor | None = None,
) -> None:
    """Compute the gradient of x, and the normalized x that LayerNormGradBeta takes.

    All hLength elements count. lastDimValueBack and lastDimValueBackMulTwo hold the bits of 1 / H and 2 / H. With
    isReuseSource and floats, the first rows of dy and x are overwritten.
    """
    shape, is_in_place = RowShape.from_tiling(tiling), is_reuse_source and T is float_
    reciprocal, double_reciprocal = (
        read_tiling_field(tiling, name).bitcast(ir.f32) for name in ("lastDimValueBack", "lastDimValueBackMulTwo")
    )
    dy_matrix, source, gammas = (
        shape.make_matrix(dy),
        shape.make_matrix(src),
        CheckedMatrix.from_pointer(gamma, shape.width),
    )
    variance_values, mean_values = shape.make_column(variances), shape.make_column(means)
    gradients, normalized_matrix = shape.make_matrix(dx, write=True), shape.make_matrix(normalised, write=True)
    size = 0 if is_in_place else row_scratch_sizes.get_layer_norm_gradient_scratch_size(shape.width)
    use_scratch(
        scratch, gradients, normalized_matrix, dy_matrix, source, variance_values, mean_values, gammas, size=size
    )
    for n in ir.for_range(shape.row_count):
        x, dy_row = source.get_row(n), dy_matrix.get_row(n)
        mean, variance = (
            load_first_float(mean_values.get_row(n)),
            load_first_float(variance_values.get_row(n)) + widen(epsilon, T),
        )
        rstd, cubed_rstd = (
            compute_rsqrt_by_division(operand) for operand in (variance, variance * variance * variance)
        )

        def load_centered(index: ir.Value) -> ir.Value:
            return load_floats(x, index) - mean

        def load_scaled_dy(index: ir.Value) -> ir.Value:
            return load_floats(dy_row, index) * load_floats(gammas, index)

        d_variance = sum_terms(
            shape.width, lambda index: load_scaled_dy(index) * (load_centered(index) * cubed_rstd) * -0.5
        )
        d_mean = sum_terms(shape.width, lambda index: -(load_scaled_dy(index) * rstd))
        d_mean += d_variance * (sum_terms(shape.width, lambda index: load_centered(index) * -2) * reciprocal)
        origin = get_undefined_origin(variance_values.get_row(n), mean_values.get_row(n), x, dy_row, gammas)

        def compute_outputs(values: ir.Value, dy_values: ir.Value, factor: ir.Value) -> list[ir.Value]:
            through_statistics = (values - mean) * (d_variance * double_reciprocal) + d_mean * reciprocal
            return [through_statistics + dy_values * factor * rstd, (values - mean) * rstd]

        map_floats(
            compute_outputs, [gradients.get_row(n), normalized_matrix.get_row(n)], x, dy_row, gammas, origin=origin
        )
    for operand in (dy_matrix, source) if is_in_place else ():
        # Every row is staged in the first one, so a result there survives only if it is the last.
        with ir.if_then(shape.row_count != 0):
            invalidate_reused_source(
                operand.get_slice(0, shape.width),
                gradients.get_slice(0, ir.select(shape.row_count == 1, shape.width, 0)),
            )


@instruction(
    make_overloads(
        f"LayerNormGradBeta<T, {RESERVED_REUSE}>",
        f"tensor<T> dgamma, tensor<T> dbeta, tensor<T> normalised, tensor<T> dy, {UNUSED_SCRATCH},"
        " LayerNormGradBetaTiling tiling",
        FLOATS,
    ),
    attributes=presets.HIGH_LEVEL,
)
def layer_norm_parameter_gradients(
    T: Element, dgamma: Tensor, dbeta: Tensor, normalised: Tensor, dy: Tensor, tiling: ir.StructView
) -> None:
    """Sum dy * normalized x, and dy, over bsLength rows from the first to the last."""
    shape = RowShape.from_lengths(read_tiling_field(tiling, "bsLength"), *[tiling.hLength] * 3)
    normalized_matrix, dy_matrix = shape.make_matrix(normalised), shape.make_matrix(dy)
    gamma_gradient, beta_gradient = (
        CheckedMatrix.from_pointer(operand, shape.width, write=True) for operand in (dgamma, dbeta)
    )
    for index in ir.for_range(shape.width, step=STEP):
        weighted = sum_columns(
            shape.row_count,
            lambda n: load_floats(dy_matrix.get_row(n), index) * load_floats(normalized_matrix.get_row(n), index),
        )
        unweighted = sum_columns(shape.row_count, lambda n: load_floats(dy_matrix.get_row(n), index))
        beta_gradient.store(index, narrow_floats(unweighted, T, saturates=True))
        gamma_gradient.store(index, narrow_floats(weighted, T, saturates=True))
    beta_gradient.propagate_undefined_columns(dy_matrix)
    gamma_gradient.propagate_undefined_columns(normalized_matrix)
    gamma_gradient.propagate_undefined_lanes(beta_gradient)
