"""Row normalizations: LayerNorm, Normalize, RmsNorm and DeepNorm."""

from collections.abc import Callable
from typing import Any

from ascsim import ir
from ascsim.formats.conversion import widen
from ascsim.formats.element_types import Element, float_
from ascsim.isa.advanced.common import row_scratch_sizes
from ascsim.isa.advanced.common.checked_matrix import CheckedMatrix, get_undefined_origin, multiply_lengths
from ascsim.isa.advanced.common.overload_builders import (
    BASIC_BLOCK,
    RESERVED_REUSE,
    REUSE,
    SCRATCH,
    declare_config,
    declare_enum,
    make_overloads,
)
from ascsim.isa.advanced.common.row_statistics import (
    UNUSED_SCRATCH,
    RowShape,
    allocate_host_floats,
    compute_refined_rsqrt,
    compute_rsqrt_by_logarithm,
    divide,
    fill_row,
    load_first_float,
    load_floats,
    map_floats,
    multiply_add,
    read_tiling_field,
    square,
    store_terms,
    sum_folded,
    sum_terms,
)
from ascsim.isa.buffers.scratch_buffer import use_scratch
from ascsim.isa.common import lane_operations
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import Constant, Record, get_declaration
from ascsim.isa.spec.operands import Tensor
from ascsim.isa.spec.overloads import InvalidSpecializationError, instruction
from ascsim.isa.tensor.iteration.operand_access import check_disjoint
from ascsim.isa.tensor.overload_builders import FLOATS
from ascsim.machine.registers import Pointer
from ascsim.state import emit_context
from ascsim.state.fault_deduplication import check_or_warn

_OPERANDS = "tensor<T> dst, tensor<T> means, tensor<T> variances, tensor<T> src"
AFFINE = f"{_OPERANDS}, tensor<T> gamma, tensor<T> beta, {SCRATCH}, scalar<T> epsilon"
_MIXED_TYPES = "half/half float/half bfloat16_t/bfloat16_t float/bfloat16_t float/float"
_AFFINE_FLAGS = "bool isNoBeta = false, bool isNoGamma = false, bool isOnlyOutput = false"

for _name in ("LayerNormPara", "NormalizePara"):
    Record(f"AscendC::{_name}", "uint32_t aLength, uint32_t rLength, uint32_t rLengthWithPadding")
declare_enum(
    "ReducePattern",
    "AR RA R ARA ARAR ARARA ARARAR ARARARA ARARARAR ARARARARA RAR RARA RARAR RARARA RARARAR RARARARA",
    "uint32_t",
)
_LAYER_NORM = declare_config("LayerNormConfig", f"{_AFFINE_FLAGS}, bool isOutputRstd = true", "LNCFG_NORM")
_NORMALIZE = declare_config(
    "NormalizeConfig", f"ReducePattern reducePattern = AR, int32_t aLength = -1, {_AFFINE_FLAGS}", "NLCFG_NORM"
)
_NormalizeConfig: Any = get_declaration("NormalizeConfig")
for _name, _beta, _gamma in (("NOBETA", True, False), ("NOGAMMA", False, True), ("NOOPT", True, True)):
    Constant(f"AscendC::NLCFG_{_name}", "NormalizeConfig", _NormalizeConfig(isNoBeta=_beta, isNoGamma=_gamma))


def require_float_reuse(T: Element, is_reuse_source: bool) -> None:
    if is_reuse_source and T is not float_:
        raise InvalidSpecializationError("isReuseSource must be false unless T is float")


class _Affine:
    """The affine step x * gamma + beta. The config can omit either operand."""

    def __init__(self, shape: RowShape, gamma: Tensor, beta: Tensor, config: Any = None) -> None:
        if config and config.isOnlyOutput:
            raise InvalidSpecializationError("isOnlyOutput must be false")
        self._has_gamma, self._has_beta = not (config and config.isNoGamma), not (config and config.isNoBeta)
        self.rows = [
            CheckedMatrix.from_pointer(operand, shape.width)
            for operand in [gamma] * self._has_gamma + [beta] * self._has_beta
        ]

    def __call__(self, x: ir.Value, *factors: ir.Value) -> ir.Value:
        if self._has_gamma and self._has_beta:
            return multiply_add(x, *factors)
        return x * factors[0] if self._has_gamma else x + factors[0] if self._has_beta else x

    def write(self, dst: CheckedMatrix, src: CheckedMatrix, mean: ir.Value, scale: ir.Value, origin: ir.Value) -> None:
        map_floats(lambda x, *factors: self((x - mean) * scale, *factors), dst, src, *self.rows, origin=origin)


def _normalize_by_division(
    tiling: ir.StructView,
    outputs: tuple[Tensor, Tensor, Tensor],
    inputs: tuple[Tensor, ...],
    combine: Callable[..., ir.Value],
    gamma: Tensor,
    beta: Tensor,
    epsilon: ir.Value,
) -> None:
    """Normalize the rows of `combine(*inputs)`. `outputs` are dst, the means and the variances."""
    shape = RowShape.from_tiling(tiling)
    sources, factors = (
        [shape.make_matrix(operand) for operand in inputs],
        [CheckedMatrix.from_pointer(operand, shape.width) for operand in (gamma, beta)],
    )
    result, width = shape.make_matrix(outputs[0], write=True), shape.width.cast(ir.f32)
    means, variances = (shape.make_column(operand, write=True) for operand in outputs[1:])
    for n in ir.for_range(shape.row_count):
        rows = [operand.get_row(n) for operand in sources]

        def load_values(index: ir.Value) -> ir.Value:
            return combine(*(load_floats(operand, index) for operand in rows))

        mean = sum_terms(shape.width, lambda index: divide(load_values(index), width))
        variance = sum_terms(shape.width, lambda index: divide(square(load_values(index) - mean), width))
        deviation, origin = lane_operations.sqrt(float_, variance + epsilon), get_undefined_origin(*rows)

        def normalize_values(factor: ir.Value, shift: ir.Value, *values: ir.Value) -> ir.Value:
            return divide(combine(*values) - mean, deviation) * factor + shift

        map_floats(normalize_values, result.get_row(n), *factors, *rows, origin=origin)
        fill_row(means.get_row(n), mean, origin)
        fill_row(variances.get_row(n), variance, origin)


@instruction(
    make_overloads(
        f"LayerNorm<T, {RESERVED_REUSE}>", f"{AFFINE.replace(SCRATCH, UNUSED_SCRATCH)}, LayerNormTiling tiling", FLOATS
    ),
    attributes=presets.HIGH_LEVEL,
)
def layer_norm(
    T: Element,
    dst: Tensor,
    means: Tensor,
    variances: Tensor,
    src: Tensor,
    gamma: Tensor,
    beta: Tensor,
    epsilon: ir.Value,
    tiling: ir.StructView,
) -> None:
    """Compute (x - mean) / sqrt(variance + epsilon) * gamma + beta along each row, with the mean and the variance.

    All hLength elements are summed; originalHLength is ignored. Each term is divided by hLength before it is summed.
    """
    _normalize_by_division(tiling, (dst, means, variances), (src,), lambda x: x, gamma, beta, widen(epsilon, T))


@instruction(
    make_overloads(
        f"LayerNorm<U, T, {RESERVED_REUSE}, {_LAYER_NORM}>",
        "tensor<T> dst, tensor<float> means, tensor<float> variances, tensor<T> src, tensor<U> gamma, tensor<U> beta,"
        f" float epsilon, {SCRATCH}, LayerNormPara para, LayerNormSeparateTiling tiling",
        _MIXED_TYPES,
    ),
    attributes=presets.HIGH_LEVEL,
)
def compute_layer_norm_with_rstd(
    dst: Tensor,
    means: Tensor,
    variances: Tensor,
    src: Tensor,
    gamma: Tensor,
    beta: Tensor,
    epsilon: ir.Value,
    para: ir.StructView,
    tiling: ir.StructView,
    config: Any,
    scratch: Tensor | None = None,
) -> None:
    """Compute the mean and the variance of each row, and then Normalize. Output the mean, and rstd or the variance.

    The row length is the tiling's rLength. A mean is the sum of the terms times k2Rec, folded at rHeadLength, times
    k2RRec. Rows of more than 128 elements keep partial sums in dst, which therefore must not be src.
    """
    width, term_scale, sum_scale = (read_tiling_field(tiling, name) for name in ("rLength", "k2Rec", "k2RRec"))
    shape = RowShape.from_lengths(para.aLength, width, width, para.rLengthWithPadding)
    source, result, affine = (
        shape.make_matrix(src),
        shape.make_matrix(dst, write=True),
        _Affine(shape, gamma, beta, config),
    )
    mean_values, variance_values = shape.make_column(means, write=True), shape.make_column(variances, write=True)
    is_long, terms = width > 2 * row_scratch_sizes.FLOATS_PER_REGISTER, allocate_host_floats()
    head = ir.select(is_long, tiling.rHeadLength.cast(ir.u64), row_scratch_sizes.FLOATS_PER_REGISTER)
    with ir.if_then(is_long & (shape.row_count != 0)):
        is_valid = ((head & (head - 1)) == 0) & (head <= shape.width) & (shape.width <= 2 * head)
        message = "tiling.rHeadLength is {}, and must be a power of two from half of rLength = {} to rLength"
        emit_context.check_or_abort(is_valid, message, head, width)
        check_disjoint(result.address, result.size, source.address, source.size)
    size = row_scratch_sizes.get_layer_norm_scratch_size(shape.row_count, config.isOutputRstd)
    use_scratch(scratch, result, mean_values, variance_values, source, *affine.rows, size=size)

    def compute_mean(term: Callable[[ir.Value], ir.Value]) -> ir.Value:
        return sum_folded(store_terms(terms, shape.width, term), shape.width, head, term_scale, is_long) * sum_scale

    for n in ir.for_range(shape.row_count):
        row = source.get_row(n)
        mean = compute_mean(lambda index: load_floats(row, index))
        variance = compute_mean(lambda index: square(load_floats(row, index) - mean))
        scale, origin = compute_refined_rsqrt(variance + epsilon), get_undefined_origin(row)
        affine.write(result.get_row(n), row, mean, scale, origin)
        fill_row(mean_values.get_row(n), mean, origin)
        fill_row(variance_values.get_row(n), scale if config.isOutputRstd else variance, origin)


@instruction(
    make_overloads(
        f"Normalize<U, T, {RESERVED_REUSE}, {_NORMALIZE}>",
        "tensor<T> dst, tensor<float> scales, tensor<float> means, tensor<float> variances, tensor<T> src,"
        f" tensor<U> gamma, tensor<U> beta, {UNUSED_SCRATCH}, float epsilon, NormalizePara para",
        _MIXED_TYPES,
    ),
    attributes=presets.HIGH_LEVEL,
)
def normalize(
    dst: Tensor,
    scales: Tensor,
    means: Tensor,
    variances: Tensor,
    src: Tensor,
    gamma: Tensor,
    beta: Tensor,
    epsilon: ir.Value,
    para: ir.StructView,
    config: Any,
) -> None:
    """Compute rstd = 1 / sqrt(variance + epsilon), and (x - mean) * rstd * gamma + beta with a fused last step."""
    if config.reducePattern.name != "AR":
        raise InvalidSpecializationError("reducePattern must be AR")
    shape = RowShape.from_lengths(para.aLength, para.rLength, para.rLength, para.rLengthWithPadding)
    if config.aLength != -1:
        message = f"para.aLength is {{}}, but config.aLength is {config.aLength}; the 950 uses para.aLength"
        check_or_warn(shape.row_count == config.aLength, message, shape.row_count)
    source, result, affine = (
        shape.make_matrix(src),
        shape.make_matrix(dst, write=True),
        _Affine(shape, gamma, beta, config),
    )
    mean_values, variance_values, rstd_values = (
        shape.make_column(means),
        shape.make_column(variances),
        shape.make_column(scales, write=True),
    )
    for n in ir.for_range(shape.row_count):
        scale, origin = (
            compute_refined_rsqrt(load_first_float(variance_values.get_row(n)) + epsilon),
            get_undefined_origin(variance_values.get_row(n)),
        )
        affine.write(
            result.get_row(n),
            source.get_row(n),
            load_first_float(mean_values.get_row(n)),
            scale,
            get_undefined_origin(origin, mean_values.get_row(n)),
        )
        fill_row(rstd_values.get_row(n), scale, origin)


@instruction(
    make_overloads(
        f"RmsNorm<T, {BASIC_BLOCK}>",
        f"tensor<T> dst, tensor<T> src, tensor<T> gamma, {SCRATCH}, scalar<T> epsilon, RmsNormTiling tiling",
        FLOATS,
    ),
    attributes=presets.HIGH_LEVEL,
)
def rms_norm(
    T: Element,
    dst: Tensor,
    src: Tensor,
    gamma: Tensor,
    epsilon: ir.Value,
    tiling: ir.StructView,
    scratch: Tensor | None = None,
) -> None:
    """Compute x * exp(-ln(sum(x**2) * reciprocalOfHLength + epsilon) / 2) * gamma along each row.

    Only originalHLength elements of a row are written. The rows are those of loopRound batches of mainBsLength rows,
    mainBshLength elements apart, and tailBsLength rows at inputTailPos.
    """
    reciprocal, main_row_count = (read_tiling_field(tiling, name) for name in ("reciprocalOfHLength", "mainBsLength"))
    width, round_count = tiling.originalHLength, tiling.loopRound.cast(ir.u16).cast(ir.u64)
    factors = CheckedMatrix.from_pointer(gamma, width)
    for batch in ir.for_range(round_count + (tiling.tailBsLength != 0).cast(ir.u64)):
        is_main = batch < round_count
        shape = RowShape.from_lengths(
            ir.select(is_main, main_row_count, tiling.tailBsLength), width, width, tiling.hLength
        )
        first = ir.select(is_main, multiply_lengths(batch, tiling.mainBshLength), tiling.inputTailPos.cast(ir.u64))
        offset = multiply_lengths(first, T.size)
        source = shape.make_matrix(Pointer(src.address + offset, T))
        result = shape.make_matrix(Pointer(dst.address + offset, T), write=True)
        use_scratch(scratch, result, source, factors, size=row_scratch_sizes.get_rms_norm_scratch_size(shape.row_count))
        for n in ir.for_range(shape.row_count):
            row = source.get_row(n)
            mean_square = sum_terms(shape.width, lambda index: square(load_floats(row, index))) * reciprocal
            scale = compute_rsqrt_by_logarithm((mean_square + widen(epsilon, T)).splat(1))[0]
            map_floats(
                lambda x, factor: x * scale * factor, result.get_row(n), row, factors, origin=get_undefined_origin(row)
            )


@instruction(
    make_overloads(
        f"DeepNorm<T, {REUSE}, {BASIC_BLOCK}>",
        f"{_OPERANDS}, tensor<T> addend, tensor<T> beta, tensor<T> gamma, {UNUSED_SCRATCH}, scalar<T> alpha,"
        " scalar<T> epsilon, DeepNormTiling tiling",
        FLOATS,
    ),
    attributes=presets.HIGH_LEVEL,
)
def deep_norm(
    T: Element,
    dst: Tensor,
    means: Tensor,
    variances: Tensor,
    src: Tensor,
    addend: Tensor,
    beta: Tensor,
    gamma: Tensor,
    alpha: ir.Value,
    epsilon: ir.Value,
    tiling: ir.StructView,
    is_reuse_source: bool,
) -> None:
    """Compute the LayerNorm of the fused alpha * x + gx, over all hLength elements. rstdLocal gets the variance."""
    require_float_reuse(T, is_reuse_source)

    def combine(x: ir.Value, gx: ir.Value) -> ir.Value:
        return multiply_add(x, widen(alpha, T), gx)

    _normalize_by_division(tiling, (dst, means, variances), (src, addend), combine, gamma, beta, widen(epsilon, T))
