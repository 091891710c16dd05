"""The floating-point library of SIMT code. Results are computed in double and rounded once."""

import functools
import math
import operator
from collections.abc import Callable, Iterator

from ascsim import ir
from ascsim.formats import arithmetic, conversion, element_types
from ascsim.formats.element_types import Element, float_
from ascsim.formats.math import c_library, exp_log_1ulp, exponential, special_functions, trigonometry
from ascsim.formats.rounding import Rounding
from ascsim.ir import Value
from ascsim.isa.simt.thread_context import SIMT
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.state.emit_context import abort_as_unsupported

_NARROW_TYPES = "half bfloat16_t"
_FLOAT_TYPES = f"float {_NARROW_TYPES}"
_PARAMETER_NAMES = "xyzw"
_LANE_COUNT = 2  # the elementary functions take vectors

# By the C name without its suffix `f`.
_FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{name: getattr(trigonometry, name) for name in ("sin", "cos", "tan", "asin", "acos", "atan")},
    **{name: getattr(exponential, name) for name in ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "hypot")},
    **{name: getattr(special_functions, name) for name in ("erf", "erfc", "lgamma")},
    **{name: getattr(c_library, name) for name in ("expm1", "log1p", "logb", "cbrt", "tgamma", "atan2", "remainder")},
    "sinpi": trigonometry.sin_pi,
    "cospi": c_library.cos_pi,
    "tanpi": lambda x: trigonometry.sin_pi(x) / c_library.cos_pi(x),
    "exp2": lambda x: exponential.exp(x * math.log(2)),
    "exp10": lambda x: exponential.exp(x * math.log(10)),
    "log2": lambda x: c_library.log(x) / math.log(2),
    "log10": lambda x: c_library.log(x) / math.log(10),
    "rsqrt": lambda x: 1 / exponential.sqrt(x),
    "rcp": lambda x: 1 / x,
    "rcbrt": lambda x: 1 / c_library.cbrt(x),
    "normcdf": lambda x: special_functions.erfc(x * -math.sqrt(0.5)) * 0.5,
    **{name: getattr(c_library, name) for name in ("erfinv", "erfcinv", "erfcx")},
    "normcdfinv": lambda x: 0.0 - c_library.erfcinv(2 * x) * math.sqrt(2),
    **{f"cyl_bessel_i{order}": functools.partial(c_library.bessel_i, order) for order in (0, 1)},
    "pow": exponential.power,
    "fmod": trigonometry.remainder,
    "fdim": lambda x, y: ir.select(x <= y, 0, x - y),
    "copysign": exponential.copysign,
    "rhypot": lambda x, y: 1 / exponential.hypot(x, y),
    **dict.fromkeys(("norm3d", "norm4d"), c_library.norm),
    **dict.fromkeys(("rnorm3d", "rnorm4d"), lambda *numbers: 1 / c_library.norm(*numbers)),
}
_OPERAND_COUNTS = {
    **dict.fromkeys(("hypot", "atan2", "remainder", "pow", "fmod", "fdim", "copysign", "rhypot"), 2),
    **{f"{prefix}norm{count}d": count for prefix in ("", "r") for count in (3, 4)},
}
_FLUSHING_NAMES = ("exp2", "exp10", "rsqrt", "rcp")
_HALF_NAMES = ("sin", "cos", "tanh", "exp", "exp2", "exp10", "log", "log2", "log10", "sqrt", "rsqrt", "rcp")
_ROUNDINGS = {
    "floor": Rounding.DOWN,
    "ceil": Rounding.UP,
    "trunc": Rounding.TOWARD_ZERO,
    "rint": Rounding.NEAREST_EVEN,
    "nearbyint": Rounding.NEAREST_EVEN,
    "round": Rounding.NEAREST_AWAY,
}
_CXX_NAMES = {"fmod": "Mod", "copysign": "CopySign", "nearbyint": "NearbyInt"}


def _format_parameters(element: str, count: int) -> str:
    return f"({', '.join(f'{element} {name}' for name in _PARAMETER_NAMES[:count])})"


def _make_overloads(*names: str) -> Iterator[Overload]:
    """Yield the spellings `sinf`, `Simt::Sin` and `hsin` of each of `names`."""
    for name in names:
        count, has_half = _OPERAND_COUNTS.get(name, 1), name in _HALF_NAMES or name in _ROUNDINGS
        parameters = _format_parameters("T", count)
        if name != "rcp":
            yield Overload(f"float {name}f{_format_parameters('float', count)}", T=float_, name=name)
            cxx_name = _CXX_NAMES.get(name, "".join(map(str.capitalize, name.split("_"))))
            types = _FLOAT_TYPES if has_half else "float"
            yield Overload(f"T {SIMT}{cxx_name}<T>{parameters}", types=types, name=name)
        if has_half and name not in ("nearbyint", "round"):
            yield Overload(f"T h{name}{parameters}", types=_NARROW_TYPES, name=name)


@instruction(
    _make_overloads(*_FUNCTIONS),
    fidelity="The result is within 1 ulp of the exact one. The chip's library evaluates formulas in float, so its last "
    "bits can differ.",
    attributes=presets.SIMT_TRANSCENDENTAL,
)
def evaluate_function(name: str, T: Element, **operands: Value) -> Value:
    """Return the named function of the C library. `exp2`, `exp10`, `rsqrt` and `rcp` flush subnormals."""

    def compute(*numbers: Value) -> Value:
        return _FUNCTIONS[name](*(number.cast(ir.f64) for number in numbers))

    vectors = (operand.splat(_LANE_COUNT) for operand in operands.values())
    return arithmetic.compute_in_float(compute, T, *vectors, flush=name in _FLUSHING_NAMES)[0]


@instruction(_make_overloads("exp", "log", "sqrt"), attributes=presets.SIMT_TRANSCENDENTAL)
def evaluate_hardware_function(x: Value, name: str, T: Element) -> Value:
    """Return e**x, ln(x) or the square root. Subnormals are flushed, except by `logf` and by `hexp` of a half."""
    function = {"exp": exp_log_1ulp.exp, "log": exp_log_1ulp.ln, "sqrt": arithmetic.sqrt}[name]
    keeps_subnormals = (name, T) in (("log", float_), ("exp", element_types.half))
    return function(x.splat(_LANE_COUNT), T, flush=not keeps_subnormals)[0]


@instruction(_make_overloads(*_ROUNDINGS), attributes=presets.SIMT_ARITHMETIC)
def round_to_integral(x: Value, name: str, T: Element) -> Value:
    """Round to an integral value. `round` breaks ties away from zero, and `rint` to even."""
    return arithmetic.to_integral(x.splat(_LANE_COUNT), T, _ROUNDINGS[name])[0]


@instruction(
    (
        Overload(f"int64_t {prefix}{name}f(float x)", rounding=_ROUNDINGS[name])
        for prefix in ("l", "ll")
        for name in ("round", "rint")
    ),
    attributes=presets.SIMT_ARITHMETIC,
)
def round_to_integer(x: Value, rounding: Rounding) -> Value:
    """Round to an integer, with saturation."""
    return conversion.convert(x.splat(_LANE_COUNT), float_, element_types.int64_t, rounding, saturate=True)[0]


def _ignore_nan(select: Callable[[Value, Value, Element], Value]) -> Callable[[Value, Value, Element], Value]:
    def select_number(x: Value, y: Value, T: Element) -> Value:
        return ir.select(arithmetic.is_nan(x, T), y, ir.select(arithmetic.is_nan(y, T), x, select(x, y, T)))

    return select_number


def _multiply_add_relu(x: Value, y: Value, z: Value, T: Element) -> Value:
    return arithmetic.maximum(arithmetic.fma(x, y, z, T), ir.const(x.type, 0), T)


# The function, its operand count, and its names for float, for the 16-bit floats and in `Simt::`.
_OPERATIONS: list[tuple[Callable[..., Value], int, str, str, str]] = [
    (arithmetic.absolute, 1, "fabsf", "__habs", "Abs"),
    (arithmetic.negate, 1, "", "__hneg", ""),
    (arithmetic.add, 2, "", "__hadd", ""),
    (arithmetic.sub, 2, "", "__hsub", ""),
    (arithmetic.mul, 2, "", "__hmul", ""),
    (lambda x, y, T: arithmetic.div(x, y, T, flush=True), 2, "fdividef __fdividef", "__hdiv", ""),
    (_ignore_nan(arithmetic.maximum), 2, "fmaxf", "__hmax", "Max"),
    (_ignore_nan(arithmetic.minimum), 2, "fminf", "__hmin", "Min"),
    (arithmetic.maximum, 2, "", "__hmax_nan", ""),
    (arithmetic.minimum, 2, "", "__hmin_nan", ""),
    (arithmetic.fma, 3, "fmaf", "__hfma", "Fma"),
    (_multiply_add_relu, 3, "", "__hfma_relu", ""),
]
_ALL_TYPES = f"{_FLOAT_TYPES} int8_t uint8_t int16_t uint16_t int32_t uint32_t int64_t uint64_t"


def _make_arithmetic_overloads() -> Iterator[Overload]:
    for function, count, float_names, half_name, cxx_name in _OPERATIONS:
        for name in float_names.split():
            yield Overload(f"float {name}{_format_parameters('float', count)}", function=function, T=float_)
        yield Overload(f"T {half_name}{_format_parameters('T', count)}", types=_NARROW_TYPES, function=function)
        if cxx_name:
            yield Overload(
                f"T {SIMT}{cxx_name}<T>{_format_parameters('T', count)}", types=_ALL_TYPES, function=function
            )


@instruction(_make_arithmetic_overloads(), attributes=presets.SIMT_ARITHMETIC)
def apply_operation(function: Callable[..., Value], T: Element, **operands: Value) -> Value:
    """Apply the named operation with one rounding. Division, also with `/`, flushes subnormals.

    A maximum or minimum ignores a NaN operand, unless its name ends in `_nan`.
    """
    return function(*(operand.splat(_LANE_COUNT) for operand in operands.values()), T)[0]


@instruction(
    (
        Overload(f"bool __h{name}{'u' * is_unordered}(T x, T y)", relation=name, is_unordered=is_unordered)
        for name in ("eq", "ne", "lt", "le", "gt", "ge")
        for is_unordered in (False, True)
    ),
    types=_NARROW_TYPES,
    attributes=presets.SIMT_ARITHMETIC,
)
def compare_floats(x: Value, y: Value, relation: str, is_unordered: bool, T: Element) -> Value:
    """Compare two 16-bit floats. With a NaN operand, only the names that end in `u` give true."""
    x, y = x.splat(_LANE_COUNT), y.splat(_LANE_COUNT)
    has_nan = arithmetic.is_nan(x, T) | arithmetic.is_nan(y, T)
    return ir.select(has_nan, int(is_unordered), arithmetic.compare(x, y, T, getattr(operator, relation)))[0]


_CLASSES: dict[str, Callable[[Value], Value]] = {
    "nan": lambda x: x != x,
    "inf": lambda x: exponential.fabs(x) == math.inf,
    "finite": lambda x: exponential.fabs(x) < math.inf,
    "negative": lambda x: x.as_unsigned() >> 31,
}


@instruction(
    (Overload(f"bool is{name}(float x)", name=name, T=float_) for name in ("nan", "inf", "finite")),
    (Overload(f"bool {SIMT}Is{name.title()}<T>(T x)", name=name) for name in ("nan", "inf", "finite")),
    (Overload(f"bool __his{name}(T x)", name=name, types=_NARROW_TYPES) for name in ("nan", "inf")),
    Overload("int32_t signbit(float x)", name="negative", T=float_),
    types=_FLOAT_TYPES,
    attributes=presets.SIMT_ARITHMETIC,
)
def classify_float(x: Value, name: str, T: Element) -> Value:
    """Return whether `x` is a NaN, is infinite, is finite, or has its sign bit set."""
    return _CLASSES[name](conversion.widen(x.splat(_LANE_COUNT), T))[0]


@instruction(
    Overload("float ldexpf(float x, int32_t n)", aliases=["scalbnf", f"{SIMT}Ldexp", f"{SIMT}ScaLbn"]),
    Overload("float scalblnf(float x, int64_t n)"),
    attributes=presets.SIMT_ARITHMETIC,
)
def scale_by_power_of_two(x: Value, n: Value) -> Value:
    """Return x * 2**n."""
    exponent = ir.maximum(ir.minimum(n.cast(ir.i64), 1000), -1000)
    return arithmetic.narrow(x.cast(ir.f64) * ((exponent + 1023) << 52).bitcast(ir.f64), float_)


@instruction(Overload("int32_t ilogbf(float x)", aliases=[f"{SIMT}Ilogb"]), attributes=presets.SIMT_ARITHMETIC)
def get_exponent(x: Value) -> Value:
    """Return the unbiased exponent: the least integer for zero and NaN, and the greatest for an infinity."""
    exponent = c_library.logb(ir.select(x != x, 0, x).cast(ir.f64)).cast(ir.f32)
    return conversion.convert(exponent.splat(_LANE_COUNT), float_, element_types.int32_t, saturate=True)[0]


@instruction(
    Overload("float nextafterf(float x, float y)", aliases=[f"{SIMT}NextAfter"]), attributes=presets.SIMT_ARITHMETIC
)
def get_adjacent_float(x: Value, y: Value) -> Value:
    """Return the float next to `x` in the direction of `y`."""
    bits = x.as_unsigned() + ir.select((x < y) == (x > 0), ir.const(ir.u32, 1), -1)
    adjacent = ir.select(x == 0, exponential.copysign(ir.const(ir.f32, 2.0**-149), y), bits.bitcast(ir.f32))
    return arithmetic.narrow(ir.select((x != x) | (y != y), math.nan, ir.select(x == y, y, adjacent)), float_)


@instruction(Overload("float __saturatef(float x)"), attributes=presets.SIMT_ARITHMETIC)
def clamp_to_unit_interval(x: Value) -> Value:
    """Clamp `x` to [0, 1]. NaN gives 0."""
    return ir.select(x > 0, ir.select(x < 1, x, 1), 0)


@instruction(
    (Overload(f"float {name}f(float _x)", aliases=[SIMT + name.title()]) for name in ("j0", "j1", "y0", "y1")),
    (Overload(f"float {name}f(int32_t _n, float _x)", aliases=[SIMT + name.title()]) for name in ("jn", "yn")),
    fidelity="They are not modeled.",
    attributes=presets.SIMT_TRANSCENDENTAL,
)
def reject_unmodeled_function() -> None:
    """Report `unsupported`: the Bessel functions J and Y."""
    abort_as_unsupported("this function of the SIMT math library")
