"""Element-wise elementary and special functions, and rounding to integral values."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

from ascsim import ir
from ascsim.formats import arithmetic
from ascsim.formats.conversion import widen
from ascsim.formats.element_types import Element, bfloat16_t, float_, half, int8_t, int16_t, uint8_t, uint16_t
from ascsim.formats.rounding import Rounding
from ascsim.isa.advanced.approximations import hyperbolic, powers, special, trigonometric
from ascsim.isa.advanced.approximations.rounded_vectors import RoundedVector, is_infinite, ln, round_number
from ascsim.isa.advanced.common import scratch_sizes
from ascsim.isa.advanced.common.checked_matrix import Count
from ascsim.isa.advanced.common.elementwise import (
    Approximation,
    evaluate_in_element_type,
    evaluate_in_float,
    map_elements,
    narrow_result,
    resolve_count,
)
from ascsim.isa.advanced.common.overload_builders import (
    COUNT,
    RESERVED_REUSE,
    REUSE,
    SCRATCH,
    declare_algorithm_config,
    declare_reserved_config,
    make_overloads,
)
from ascsim.isa.buffers.scratch_buffer import invalidate_range
from ascsim.isa.common import lane_operations
from ascsim.isa.spec import presets
from ascsim.isa.spec.declarations import Constant
from ascsim.isa.spec.operands import Tensor
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload, instruction
from ascsim.isa.tensor.iteration.elementwise_loop import Source
from ascsim.isa.tensor.overload_builders import BINARY, FLOATS, UNARY, make_scalar_operand_lists
from ascsim.sanitizer.pipe_races import vector_clocks
from ascsim.state.layout.registers import VL
from ascsim.target.pipes import Pipe

_OPTIONAL_ARGUMENTS = f"{SCRATCH}, [{COUNT}]"
_SINE_ALGORITHMS = "POLYNOMIAL_APPROXIMATION RADIAN_REDUCTION"


def _make_unary_overloads(name: str, config: str = "", reuse: str = RESERVED_REUSE, **fixed: Any) -> Iterator[Overload]:
    template = ", ".join(filter(None, ("T", reuse, config)))
    return make_overloads(f"{name}<{template}>", f"{UNARY}, {_OPTIONAL_ARGUMENTS}", FLOATS, **fixed)


def _require_type(T: Element, is_supported: bool, config: Any) -> None:
    if not is_supported:
        raise InvalidSpecializationError(f"config.algo {config.algo.name} does not support T = {T}")


def _get_chunk_length(
    count: ir.Value, scratch: Tensor | None, get_capacity: Callable[[ir.Value], ir.Value]
) -> ir.Value:
    """Return the length of the first chunk. Without `scratch`, the minimum is taken, as chunks adapt to the free UB."""
    capacity = scratch_sizes.CHUNK_ALIGNMENT if scratch is None else ir.maximum(get_capacity(scratch.size), 1)
    return ir.minimum(count, capacity)


@instruction(
    _make_unary_overloads("Sinh", formula=hyperbolic.sinh),
    _make_unary_overloads("Cosh", formula=hyperbolic.cosh),
    _make_unary_overloads("Asinh", formula=hyperbolic.asinh),
    _make_unary_overloads("Acosh", formula=hyperbolic.acosh),
    _make_unary_overloads("Atanh", formula=hyperbolic.atanh),
    attributes=presets.HIGH_LEVEL,
)
def compute_hyperbolic(T: Element, dst: Tensor, src: Tensor, formula: Approximation, **options: Any) -> None:
    """Compute the named function from exponentials or logarithms. Every operation rounds to float.

    Sinh, Asinh and Atanh lose their relative accuracy near 0. Sinh and Cosh are infinite below about -86.6, and Asinh
    and Acosh above about 1.8e19.
    """
    map_elements(evaluate_in_float(formula, T), dst, src, **options)


@instruction(
    _make_unary_overloads(
        "Tanh", declare_algorithm_config("Tanh", "INTRINSIC SUBSECTION_COMPENSATION", "DEFAULT_TANH_CONFIG")
    ),
    attributes=presets.HIGH_LEVEL,
)
def compute_tanh(T: Element, dst: Tensor, src: Tensor, config: Any, **options: Any) -> None:
    """Compute (exp(2x) - 1) / (exp(2x) + 1) in float, with x clamped to 8.8. It loses its relative accuracy near 0.

    SUBSECTION_COMPENSATION takes a polynomial for |x| < 0.55, and is accurate for every x.
    """
    formula = hyperbolic.tanh if config.algo.name == "INTRINSIC" else hyperbolic.tanh_piecewise
    map_elements(evaluate_in_float(formula, T), dst, src, **options)


@instruction(
    _make_unary_overloads("Sin", declare_algorithm_config("Sin", _SINE_ALGORITHMS), is_cosine=False),
    _make_unary_overloads("Cos", declare_algorithm_config("Cos", _SINE_ALGORITHMS), is_cosine=True),
    attributes=presets.HIGH_LEVEL,
)
def compute_sin_or_cos(
    T: Element,
    dst: Tensor,
    src: Tensor,
    config: Any,
    is_cosine: bool,
    count: ir.Value | None = None,
    scratch: Tensor | None = None,
) -> None:
    """Compute the sine or cosine of radians, by a polynomial in float. The default algorithm holds for |x| up to 65504.

    RADIAN_REDUCTION gives the result of SinCos, holds for every x, and overwrites sharedTmpBuffer.
    """
    if config.algo.name == "POLYNOMIAL_APPROXIMATION":
        map_elements(evaluate_in_float(trigonometric.cos if is_cosine else trigonometric.sin, T), dst, src, count=count)
        return
    length = _get_chunk_length(
        resolve_count(count, src), scratch, lambda size: scratch_sizes.get_radian_reduction_chunk_length(size, T.size)
    )
    size = ir.select(length == 0, 0, scratch_sizes.get_radian_reduction_scratch_size(length, T.size))
    function = evaluate_in_float(lambda x: trigonometric.compute_sin_cos(x, is_half_range=T is half)[is_cosine], T)
    map_elements(function, dst, src, count=count, scratch=scratch, scratch_size=size)


@instruction(
    make_overloads(
        f"SinCos<{declare_reserved_config('SinCos')}, T>",
        f"tensor<T> sines, tensor<T> cosines, tensor<T> src, {SCRATCH}, {COUNT}",
    ),
    types=FLOATS,
    attributes=presets.HIGH_LEVEL,
)
def compute_sin_and_cos(
    T: Element, sines: Tensor, cosines: Tensor, src: Tensor, count: ir.Value, **options: Any
) -> None:
    """Compute the sine and the cosine. It overwrites 8 bytes of sharedTmpBuffer per element, plus 32 for float."""

    def evaluate_lanes(x: ir.Value) -> list[ir.Value]:
        results = trigonometric.compute_sin_cos(RoundedVector(widen(x, T)), is_half_range=T is half)
        return [narrow_result(result, T) for result in results]

    size = scratch_sizes.get_radian_reduction_scratch_size(resolve_count(count, src), T.size)
    map_elements(evaluate_lanes, [sines, cosines], src, count=count, scratch_size=size, **options)


@instruction(_make_unary_overloads("Tan"), attributes=presets.HIGH_LEVEL)
def compute_tan(T: Element, dst: Tensor, src: Tensor, **options: Any) -> None:
    """Compute the tangent of radians, by a rational function in float. It holds for |x| up to 65504."""
    map_elements(evaluate_in_float(trigonometric.tan, T, saturates=True), dst, src, **options)


@instruction(
    _make_unary_overloads("Asin", formula=trigonometric.asin),
    _make_unary_overloads("Acos", formula=trigonometric.acos),
    fidelity="""
    A half zero gives NaN, because the 950's formula divides it by a subnormal and Reg::Div flushes that divisor. The
    manual shows a flushed divisor only for float.
    """,
    attributes=presets.HIGH_LEVEL,
)
def compute_asin_or_acos(T: Element, dst: Tensor, src: Tensor, formula: Approximation, **options: Any) -> None:
    """Compute asin or acos by 8 Taylor terms. For float the absolute error reaches 6e-5 near |x| = 0.707."""
    map_elements(evaluate_in_element_type(formula, T, saturates=True), dst, src, **options)


@instruction(
    _make_unary_overloads("Atan", declare_algorithm_config("Atan", "TAYLOR_EXPANSION POLYNOMIAL_APPROXIMATION")),
    attributes=presets.HIGH_LEVEL,
)
def compute_atan(T: Element, dst: Tensor, src: Tensor, config: Any, **options: Any) -> None:
    """Compute atan in float. The default algorithm clamps x to 10000, and its error reaches about 1.2e-4.

    POLYNOMIAL_APPROXIMATION is accurate, and takes only floats.
    """
    is_series = config.algo.name == "TAYLOR_EXPANSION"
    _require_type(T, is_series or T is float_, config)
    formula = trigonometric.atan_by_series if is_series else trigonometric.atan_by_polynomial
    map_elements(evaluate_in_float(formula, T), dst, src, **options)


@instruction(
    _make_unary_overloads(
        "Erf", declare_algorithm_config("Erf", "PADE_APPROXIMATION SUBSECTION_POLYNOMIAL_APPROXIMATION")
    ),
    attributes=presets.HIGH_LEVEL,
)
def compute_erf(T: Element, dst: Tensor, src: Tensor, config: Any, **options: Any) -> None:
    """Compute the error function in float. The default algorithm is a rational function of x clamped to 3.92."""
    formula = special.erf_pade if config.algo.name == "PADE_APPROXIMATION" else special.erf_piecewise
    map_elements(evaluate_in_float(formula, T), dst, src, **options)


@instruction(_make_unary_overloads("Erfc"), attributes=presets.HIGH_LEVEL)
def compute_erfc(T: Element, dst: Tensor, src: Tensor, **options: Any) -> None:
    """Compute 1 - erf(x), as exp(-x**2) times a rational function, in float."""
    map_elements(evaluate_in_float(special.erfc, T), dst, src, **options)


@instruction(
    _make_unary_overloads("Lgamma"),
    fidelity="""
    Computed in doubles. The 950's piecewise approximation, run on ascsim's Reg instructions, differs from it by up to
    8e-7 * max(1, |result|) over 262,144 floats, and by 1 ulp for 3 of the 65,536 halves.
    """,
    attributes=presets.HIGH_LEVEL,
)
def compute_lgamma(T: Element, dst: Tensor, src: Tensor, **options: Any) -> None:
    """Compute ln |gamma(x)|; a subnormal float gives infinity. It overwrites 4 bytes of sharedTmpBuffer per element."""
    size = scratch_sizes.get_lgamma_scratch_size(resolve_count(options.get("count"), src))
    map_elements(evaluate_in_float(special.lgamma, T, saturates=True), dst, src, scratch_size=size, **options)


@instruction(_make_unary_overloads("Digamma", reuse=REUSE), attributes=presets.HIGH_LEVEL)
def compute_digamma(T: Element, dst: Tensor, src: Tensor, is_reuse_source: bool, **options: Any) -> None:
    """Compute d/dx ln(gamma(x)) in float. For half it overwrites 8 bytes of sharedTmpBuffer per element."""
    if is_reuse_source and T is not float_:
        raise InvalidSpecializationError(f"isReuseSource = true requires T = float, got {T}")
    size = scratch_sizes.get_digamma_scratch_size(resolve_count(options.get("count"), src), T.size)
    map_elements(evaluate_in_float(special.digamma, T, saturates=True), dst, src, scratch_size=size, **options)


@instruction(
    make_overloads(f"Log<T, {RESERVED_REUSE}>", f"{UNARY}, [{COUNT}]"),
    make_overloads(f"Log2<T, {RESERVED_REUSE}>", f"{UNARY}, {_OPTIONAL_ARGUMENTS}", base=2),
    make_overloads(f"Log10<T, {RESERVED_REUSE}>", f"{UNARY}, [{COUNT}]", base=10),
    types=FLOATS,
    attributes=presets.HIGH_LEVEL,
)
def compute_logarithm(T: Element, dst: Tensor, src: Tensor, base: int | None = None, **options: Any) -> None:
    """Log is Reg::Log, which flushes subnormals. Log2 and Log10 multiply Reg::Log of a float by 1 / ln(base)."""
    if base is None:
        map_elements(functools.partial(lane_operations.ln, T), dst, src, **options)
    else:
        map_elements(evaluate_in_float(lambda x: ln(x) * (1 / math.log(base)), T, saturates=True), dst, src, **options)


@instruction(
    make_overloads(f"Exp<T, uint8_t taylor_expand_level, {RESERVED_REUSE}>", f"{UNARY}, {SCRATCH}, {COUNT}", FLOATS),
    fidelity="Above degree 65 the 950 reads coefficients from beyond its table. ascsim continues the series.",
    attributes=presets.HIGH_LEVEL,
)
def exp_by_series(T: Element, dst: Tensor, src: Tensor, taylor_expand_level: int, **options: Any) -> None:
    """Compute e**floor(x) times the Taylor series of the given degree for the fraction. Degree 0 is the basic Exp.

    The series is summed in float, and overwrites 256 bytes of sharedTmpBuffer.
    """
    series = evaluate_in_float(functools.partial(powers.exp_by_series, degree=taylor_expand_level), T, saturates=True)
    function = series if taylor_expand_level else functools.partial(lane_operations.exp, T)
    map_elements(function, dst, src, scratch_size=scratch_sizes.get_exp_scratch_size(taylor_expand_level), **options)


def _compute_integer_power(T: Element, base: ir.Value, exponent: ir.Value) -> ir.Value:
    """Exponentiate by squaring. 8-bit types are multiplied in 16 bits, which matters with saturation."""
    wide = {int8_t: int16_t, uint8_t: uint16_t}.get(T, T)
    square, remaining_exponent = ir.LocalVariable(base.cast(wide.lane)), ir.LocalVariable(exponent.as_unsigned())
    result = ir.LocalVariable(ir.const(square.value.type, 1))
    with ir.while_loop(lambda: remaining_exponent.value.any()):
        result.value = ir.select(
            (remaining_exponent.value & 1) != 0, lane_operations.mul(wide, result.value, square.value), result.value
        )
        square.value, remaining_exponent.value = (
            lane_operations.mul(wide, square.value, square.value),
            remaining_exponent.value >> 1,
        )
    return ir.select((exponent < 0) & (base != 1) & (base != -1), 0, result.value.cast(T.lane))


_POWER = f"Power<T, {RESERVED_REUSE}, {declare_algorithm_config('Power', 'INTRINSIC DOUBLE_FLOAT_TECH')}>"


@instruction(
    *(
        make_overloads(_POWER, parameters)
        for parameters in make_scalar_operand_lists(f"tensor<T> dst, {{}}, {_OPTIONAL_ARGUMENTS}")
    ),
    types=f"int8_t uint8_t int16_t uint16_t int32_t uint32_t {FLOATS} bfloat16_t",
    attributes=presets.HIGH_LEVEL,
)
def power(T: Element, dst: Tensor, src0: Source, src1: Source, config: Any, **options: Any) -> None:
    """Compute src0**src1 as exp(src1 * ln |src0|) in float, with the signs and special values of C's pow.

    The result is inexact even for integer exponents. DOUBLE_FLOAT_TECH has a more accurate logarithm, overwrites
    sharedTmpBuffer, and is required for bfloat16_t. Integer types wrap, and a negative exponent gives 0 unless src0 is
    1 or -1. With a tensor of 16-bit or 32-bit integer exponents, the scalar pipe waits for earlier vector work.
    """
    is_extended = config.algo.name == "DOUBLE_FLOAT_TECH"
    _require_type(T, T.kind == "float" if is_extended else T is not bfloat16_t, config)
    if T.kind != "float":
        if isinstance(src1, Tensor):
            if T.size > 1:
                vector_clocks.add_happens_before(Pipe.V, Pipe.S)
            vector_clocks.add_happens_before(Pipe.S, Pipe.V)
        map_elements(functools.partial(_compute_integer_power, T), dst, src0, src1, **options)
        return
    size: Count = 0
    if is_extended:
        count = resolve_count(options.get("count"), src0, src1)
        length = _get_chunk_length(count, options.get("scratch"), scratch_sizes.get_power_chunk_length)
        size = scratch_sizes.get_power_scratch_size(length)
    positive_power = powers.compute_extended_power if is_extended else powers.compute_plain_power
    function = evaluate_in_float(functools.partial(powers.compute_power, positive_power=positive_power), T)
    map_elements(function, dst, src0, src1, scratch_size=size, **options)


_MAX_FMOD_ITERATIONS = 11
Constant("AscendC::FMOD_ITERATION_NUM_MAX", "uint32_t", _MAX_FMOD_ITERATIONS)
_FMOD = declare_algorithm_config(
    "Fmod", "NORMAL ITERATION_COMPENSATION", "DEFAULT_FMOD_CONFIG", ", uint32_t iterationNum = FMOD_ITERATION_NUM_MAX"
)


@instruction(
    make_overloads(f"Fmod<T, {RESERVED_REUSE}, {_FMOD}>", f"{BINARY}, {_OPTIONAL_ARGUMENTS}", FLOATS),
    attributes=presets.HIGH_LEVEL,
)
def compute_fmod(T: Element, dst: Tensor, src0: Tensor, src1: Tensor, config: Any, **options: Any) -> None:
    """Compute src0 - trunc(src0 / src1) * src1 with a float quotient. A large quotient gives a wrong remainder.

    ITERATION_COMPENSATION takes only floats, and computes 24 bits of the quotient in each of iterationNum steps.
    """
    formula: Approximation = powers.fmod
    if config.algo.name == "ITERATION_COMPENSATION":
        _require_type(T, T is float_, config)
        if not 1 <= config.iterationNum <= _MAX_FMOD_ITERATIONS:
            raise InvalidSpecializationError(
                f"config.iterationNum must be from 1 to {_MAX_FMOD_ITERATIONS}, got {config.iterationNum}"
            )
        formula = functools.partial(powers.fmod_by_iteration, iteration_count=config.iterationNum)
    map_elements(evaluate_in_float(formula, T), dst, src0, src1, **options)


@instruction(
    make_overloads(f"Hypot<T, {RESERVED_REUSE}>", f"{BINARY}, {_OPTIONAL_ARGUMENTS}", f"{FLOATS} bfloat16_t"),
    attributes=presets.HIGH_LEVEL,
)
def compute_hypot(T: Element, dst: Tensor, src0: Tensor, src1: Tensor, **options: Any) -> None:
    """Compute sqrt(src0**2 + src1**2) in float. An infinity takes precedence over a NaN, and neither is saturated.

    For 16-bit types the 950 doubles the last count % 64 elements, up to 64: a count of 70 writes 76 elements of dst.
    """

    def evaluate_lanes(a: ir.Value, b: ir.Value) -> ir.Value:
        result = evaluate_in_float(powers.hypot, T, saturates=True)(a, b)
        for operand in (a, b):
            result = ir.select(arithmetic.is_nan(operand, T), operand, result)
        has_infinity = is_infinite(RoundedVector(widen(a, T))) | is_infinite(RoundedVector(widen(b, T)))
        return ir.select(has_infinity, arithmetic.make_constant(math.inf, T), result)

    count = resolve_count(options.get("count"), src0)
    if T is not float_:
        lane_count = VL // float_.size
        written_count = count + ir.minimum(count % lane_count, -count % lane_count)
        # Excess elements beyond the end of a source are a harmless over-read, but their results are undefined.
        count = ir.maximum(count, ir.minimum(written_count, ir.minimum(src0.size, src1.size) // T.size))
        with ir.if_then(count != written_count):
            invalidate_range(dst.address + count * T.size, (written_count - count) * T.size)
    map_elements(evaluate_lanes, dst, src0, src1, count=count)


@instruction(
    make_overloads(
        f"Fma<{declare_reserved_config('Fma')}, T>", f"{BINARY}, tensor<T> src2, {SCRATCH}, {COUNT}", FLOATS
    ),
    attributes=presets.HIGH_LEVEL,
)
def multiply_add(T: Element, dst: Tensor, src0: Tensor, src1: Tensor, src2: Tensor, **options: Any) -> None:
    """Compute src0 * src1 + src2, rounded once."""
    map_elements(functools.partial(lane_operations.multiply_add, T), dst, src0, src1, src2, **options)


@instruction(
    make_overloads(
        f"Axpy<T, U, {RESERVED_REUSE}>",
        f"tensor<T> dst, tensor<U> src, scalar<U> factor, tensor<uint8_t> scratch, {COUNT}",
        "half/half float/float float/half",
    ),
    attributes=presets.HIGH_LEVEL,
)
def add_scaled(T: Element, U: Element, dst: Tensor, src: Tensor, factor: ir.Value, **options: Any) -> None:
    """Compute dst += src * scalar, rounded once."""

    def evaluate_lanes(x: ir.Value, scale: ir.Value, total: ir.Value) -> ir.Value:
        if T is not U:
            x, scale = widen(x, U), widen(scale, U)
        return lane_operations.multiply_add(T, x, scale, total)

    map_elements(evaluate_lanes, dst, src, factor, dst, **options)


_ROUNDINGS = {
    "Floor": Rounding.DOWN,
    "Ceil": Rounding.UP,
    "Round": Rounding.NEAREST_EVEN,
    "Trunc": Rounding.TOWARD_ZERO,
}


@instruction(
    *(
        make_overloads(f"{name}<T, {RESERVED_REUSE}>", f"{UNARY}, {_OPTIONAL_ARGUMENTS}", rounding=rounding)
        for name, rounding in _ROUNDINGS.items()
    ),
    make_overloads(
        f"Rint<{declare_reserved_config('Rint')}, T>", f"{UNARY}, {SCRATCH}, {COUNT}", rounding=Rounding.NEAREST_EVEN
    ),
    types=FLOATS,
    attributes=presets.HIGH_LEVEL,
)
def round_elements(T: Element, dst: Tensor, src: Tensor, rounding: Rounding, **options: Any) -> None:
    """Round each element to an integral value. Round and Rint both round ties to even."""
    map_elements(lambda x: arithmetic.to_integral(x, T, rounding), dst, src, **options)


@instruction(
    make_overloads(f"Frac<T, {RESERVED_REUSE}>", f"{UNARY}, {_OPTIONAL_ARGUMENTS}", FLOATS),
    attributes=presets.HIGH_LEVEL,
)
def compute_fraction(T: Element, dst: Tensor, src: Tensor, **options: Any) -> None:
    """Compute x - trunc(x)."""
    map_elements(evaluate_in_float(lambda x: x - round_number(x, Rounding.TOWARD_ZERO), T), dst, src, **options)
