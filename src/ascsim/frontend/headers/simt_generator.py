"""Generates the headers of SIMT code: its instructions, its short vectors, and the pairwise forms of its functions."""

import math
from collections.abc import Iterator

from ascsim.frontend.headers import function_generator
from ascsim.isa.spec import registry
from ascsim.isa.spec.attributes import Family

_VECTOR_ELEMENTS = {"char": "int8_t", "short": "int16_t", "int": "int32_t", "long": "long", "longlong": "long long"}
# The vector type, its element type, and their spellings in function names.
_PAIRS = (("half2", "half", "half2", "half"), ("bfloat16x2_t", "bfloat16_t", "bfloat162", "bfloat16"))
_PAIR_FUNCTIONS = {
    **{
        f"h2{name}": (f"h{name}", 1)
        for name in "sin cos tanh exp exp2 exp10 log log2 log10 sqrt rsqrt rcp floor ceil rint trunc".split()  # noqa: SIM905
    },
    **{f"__h{name}x2": (f"__h{name}", 1) for name in ("abs", "neg")},
    **{f"__h{name}x2": (f"__h{name}", 2) for name in ("add", "sub", "mul", "div", "max", "min")},
    **{f"__h{name}x2_nan": (f"__h{name}_nan", 2) for name in ("max", "min")},
    "__hfmax2": ("__hfma", 3),
    "__hfmax2_relu": ("__hfma_relu", 3),
    "__isnanx2": ("__hisnan", 1),
}
_RELATIONS = [name + suffix for name in ("eq", "ne", "lt", "le", "gt", "ge") for suffix in ("", "u")]
_FLOAT_CONSTANTS = {
    "ZERO": 0.0,
    "NEG_ZERO": -0.0,
    "ONE": 1.0,
    "THIRD": 1 / 3,
    "SQRT_HALF": 0.5**0.5,
    "SQRT_TWO": 2**0.5,
    "PI": math.pi,
    "PIO2": math.pi / 2,
    "PIO4": math.pi / 4,
    "PIO8": math.pi / 8,
    "3PIO4": math.pi * 0.75,
    "2_OVER_PI": 2 / math.pi,
    "SQRT_2_OVER_PI": (2 / math.pi) ** 0.5,
    "LNPI": math.log(math.pi),
    "L2E": math.log2(math.e),
    "L2T": math.log2(10),
    "LG2": math.log10(2),
    "LGE": math.log10(math.e),
    "LN2": math.log(2),
    "LNT": math.log(10),
    "NORM_HUGE": (2 - 2**-23) * 2.0**127,
    **{f"TWO_TO_{exponent}".replace("-", "M"): 2.0**exponent for exponent in (-126, 23, 24, 31, 32, 126)},
}
_LIMITS = {"INF": "infinity", "MAX_NORMAL": "max_finite", "MIN_DENORM": "min_subnormal"}


def generate_headers() -> dict[str, str]:
    """Return the headers by their include names."""
    overloads = (item for item in registry.get_overloads().values() if item.attributes.family is Family.SIMT)
    headers = {
        "ascsim/generated_simt.h": [
            # Overload resolution prefers such a function to that of the C library with the same parameters.
            '#define ASCSIM_PREFERRED __attribute__((enable_if(true, "")))',
            *(function_generator.format_function(item, name) for item in overloads for name in item.names),
        ],
        "ascsim/simt_vectors.h": [
            *_declare_vectors(),
            *(line for pair in _PAIRS for line in _declare_pair_functions(*pair)),
            *_declare_constants(),
        ],
    }
    return {name: "\n".join(["#pragma once", *lines, ""]) for name, lines in headers.items()}


def _format_function(returns: str, name: str, parameters: str, result: str) -> str:
    return f"ASCSIM_INLINE {returns} {name}({parameters}) {{ return {result}; }}"


def _declare_vector(name: str, element: str, count: int, constructor: str = "") -> str:
    components = "xyzw"[:count]
    parameters = ", ".join(f"{element} {component}" for component in components)
    function = _format_function(name, f"make_{constructor or name}", parameters, f"{{{', '.join(components)}}}")
    return f"using {name} = {element} __attribute__((ext_vector_type({count}))); {function}"


def _declare_vectors() -> Iterator[str]:
    unsigned = {f"u{name}": f"std::make_unsigned_t<{element}>" for name, element in _VECTOR_ELEMENTS.items()}
    yield "namespace ascsim::simt {"
    for name, element in {**_VECTOR_ELEMENTS, **unsigned, "float": "float"}.items():
        yield from (_declare_vector(f"{name}{count}", element, count) for count in (2, 3, 4))
    yield from (_declare_vector(vector, element, 2, vector_word) for vector, element, vector_word, _ in _PAIRS)
    yield "}"
    yield "using namespace ::ascsim::simt;"


def _declare_pair_functions(vector: str, element: str, vector_word: str, element_word: str) -> Iterator[str]:
    def format_lanewise(name: str, scalar_name: str, count: int, source: str = vector) -> str:
        parameters = ", ".join(f"{source} {operand}" for operand in "abc"[:count])
        lanes = (f"{element}({scalar_name}({', '.join(f'{item}.{lane}' for item in 'abc'[:count])}))" for lane in "xy")
        return _format_function(vector, name, parameters, f"{{{', '.join(lanes)}}}")

    one, two = f"{vector} a", f"{vector} a, {vector} b"
    yield from (format_lanewise(name, *function) for name, function in _PAIR_FUNCTIONS.items())
    for relation in _RELATIONS:
        low, high = (f"__h{relation}(a.{lane}, b.{lane})" for lane in "xy")
        yield format_lanewise(f"__h{relation}x2", f"__h{relation}", 2)
        yield _format_function("bool", f"__hb{relation}x2", two, f"{low} && {high}")
        yield _format_function("uint32_t", f"__h{relation}x2_mask", two, f"{low} * 0xFFFFu | {high} * 0xFFFF0000u")
    for suffix in (mode + saturation for mode in ("rn", "rz", "rd", "ru", "rna") for saturation in ("", "_sat")):
        yield format_lanewise(f"__float22{vector_word}_{suffix}", f"__float2{element_word}_{suffix}", 1, "float2")
    from_floats = f"__float22{vector_word}_rn(float2{{a, b}})"
    yield _format_function(vector, f"__floats2{vector_word}_rn", "float a, float b", from_floats)
    yield _format_function(vector, f"__halves2{vector_word}", f"{element} a, {element} b", "{a, b}")
    yield _format_function("float2", f"__{vector_word}2float2", one, "{float(a.x), float(a.y)}")
    yield _format_function(vector, "__lowhigh2highlow", one, "a.yx")
    for half, lane in (("low", "x"), ("high", "y")):
        yield _format_function("float", f"__{half}2float", one, f"a.{lane}")
        yield _format_function(element, f"__{half}2{element_word}", one, f"a.{lane}")
        yield _format_function(vector, f"__{half}2{vector_word}", one, f"a.{lane}{lane}")
        yield _format_function(vector, f"__{half}s2{vector_word}", two, f"{{a.{lane}, b.{lane}}}")

    def format_on_bits(name: str, parameters: str, arguments: str) -> str:
        return _format_function(vector, name, parameters, f"__builtin_bit_cast({vector}, {name}({arguments}))")

    a_bits, b_bits = (f"__builtin_bit_cast(uint32_t, {operand})" for operand in "ab")
    pointer, word = f"ASCSIM_ANY {vector}* address", "(ASCSIM_ANY uint32_t*)address"
    for name, sign in (("asc_shfl", ""), ("asc_shfl_up", "u"), ("asc_shfl_down", "u"), ("asc_shfl_xor", "")):
        yield format_on_bits(name, f"{one}, {sign}int32_t selector, int32_t width = 32", f"{a_bits}, selector, width")
    yield format_on_bits("asc_atomic_exch", f"{pointer}, {one}", f"{word}, {a_bits}")
    yield format_on_bits("asc_atomic_cas", f"{pointer}, {two}", f"{word}, {a_bits}, {b_bits}")
    for name in ("add", "sub", "max", "min"):
        lanes = (f"asc_atomic_{name}((ASCSIM_ANY {element}*)address + {n}, a[{n}])" for n in range(2))
        yield _format_function(vector, f"asc_atomic_{name}", f"{pointer}, {one}", f"{{{', '.join(lanes)}}}")


def _declare_constants() -> Iterator[str]:
    yield from (f"#define ASCRT_{name}_F ({value!r}f)" for name, value in _FLOAT_CONSTANTS.items())
    for suffix, element, nan in (("F", "float", "~0u >> 1"), ("FP16", "half", ""), ("BF16", "bfloat16_t", "")):
        limits = f"::ascsim::Limits<{element}>"
        yield from (f"#define ASCRT_{name}_{suffix} {limits}::{member}" for name, member in _LIMITS.items())
        yield f"#define ASCRT_NAN_{suffix} {limits}::from_bits({nan or '0x7FFF'})"
        for name in ("ZERO", "NEG_ZERO", "ONE") if element != "float" else ():
            yield f"#define ASCRT_{name}_{suffix} static_cast<{element}>({_FLOAT_CONSTANTS[name]}f)"
