import math

import ml_dtypes
import mpmath
import numpy as np
import pytest
from support.float_samples import SPECIAL, assert_close, list_all_halves, sample_floats, sample_operand_pairs
from support.tensor_fixtures import (
    get_undefined_elements,
    make_random_numbers,
    make_tensor,
    read_tensor,
    run_instruction,
)
from support.ub_fixtures import assert_bits, expect_finding

import ascsim
from ascsim import basic

F, H, BF = np.float32, np.float16, ml_dtypes.bfloat16
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def run_in_chunks(name, *sources, **options):
    starts = range(0, len(sources[0]), 2**14)
    chunks = [[source[start : start + 2**14] for source in sources] for start in starts]
    return np.concatenate(
        [run_instruction(name, np.zeros_like(chunk[0]), *chunk, len(chunk[0]), **options) for chunk in chunks]
    )


def make_options(name, algorithm, *fields):
    """Return the keyword arguments that select `algorithm`, or the default one for None."""
    if algorithm is None:
        return {}
    return {"config": getattr(basic, f"{name}Config")(getattr(basic, f"{name}Algo")[algorithm], *fields)}


def assert_same_values(actual, expected):
    """Compare bit for bit, except for the payload of a NaN."""
    assert actual.dtype == expected.dtype
    np.testing.assert_array_equal(actual.astype(F), expected.astype(F))
    assert_bits(actual[expected == 0], expected[expected == 0])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gelu(x):
    return x * sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))


erf = np.vectorize(math.erf)
# Name, algorithm, oracle, interval, and the bound of |error| / max(1, |result|).
ERROR_BOUNDS = [
    ("Sin", None, np.sin, (-65504, 65504), 3e-7),
    ("Cos", None, np.cos, (-65504, 65504), 3e-7),
    ("Tan", None, np.tan, (-100, 100), 1e-6),
    ("Asin", None, np.arcsin, (-1, 1), 6e-5),
    ("Acos", None, np.arccos, (-1, 1), 6e-5),
    ("Atan", None, np.arctan, (-9, 9), 2e-5),
    ("Atan", "POLYNOMIAL_APPROXIMATION", np.arctan, (-9, 9), 2e-7),
    ("Tanh", "SUBSECTION_COMPENSATION", np.tanh, (-3, 3), 2e-7),
    ("Erf", None, erf, (-5, 5), 1e-6),
    ("Erf", "SUBSECTION_POLYNOMIAL_APPROXIMATION", erf, (-5, 5), 1e-7),
    ("Erfc", None, np.vectorize(math.erfc), (-11, 11), 4e-7),
    ("Lgamma", None, np.vectorize(math.lgamma), (-9, 30), 1e-7),
    ("Digamma", None, np.vectorize(lambda x: float(mpmath.digamma(x))), (-5, 12), 2e-6),
]


@pytest.mark.parametrize(("name", "algorithm", "oracle", "interval", "bound"), ERROR_BOUNDS)
def test_approximation_error(name, algorithm, oracle, interval, bound):
    x = np.random.default_rng(0).uniform(*interval, 1000).astype(F)
    exact = oracle(x.astype(float))
    error = abs(run_in_chunks(name, x, **make_options(name, algorithm)) - exact) / np.maximum(1, abs(exact))
    assert error.max() <= bound


# The oracles below round every operation in NumPy. Only exp and ln come from ascsim's instructions.
def flush_subnormals(x):
    return np.where(abs(x) < np.finfo(x.dtype).tiny, x * 0, x)


def divide(a, b):
    return flush_subnormals(flush_subnormals(np.full_like(b, a)) / flush_subnormals(b))


def exp(x):
    return run_in_chunks("Exp", x)


def ln(x):
    return run_in_chunks("Ln", x)


def compute_sin(x):
    multiple = np.rint(x * F(1 / np.pi))
    for term in (3.140625, 0.0009670257568359375, 6.277114e-7, 1.2164492e-10):
        x = x - multiple * term
    s = x * x
    series = (((s * 2.604926501e-6 - 0.0001980894471) * s + 0.008333049340) * s - 0.1666665792) * s + 1
    return series * x * (1 - 2 * (multiple % 2))


def compute_tanh(x):
    exponential = exp(2 * x.clip(-8.8, 8.8))
    return (exponential - 1) / (exponential + 1)


def compute_gelu(x):
    logit = (x * x * x * 0.044715 + x) * 1.5957691216057308
    return exp(np.minimum(logit, 0)) * divide(x, 1 + exp(-abs(logit)))


def compute_faster_gelu_v2(x):
    distance = np.minimum(abs(x * 0.7071), 1.769) - 1.769
    return x * ((distance * distance * -0.1444 + 0.5) * divide(x + 1e-12, abs(x + 1e-12)) + 0.5)


FLOAT_FORMULAS = {
    "Sin": compute_sin,
    "Tanh": compute_tanh,
    "Sinh": lambda x: exp(x - 0.6931472) - divide(0.25, exp(x - 0.6931472)),
    "Cosh": lambda x: exp(x - 0.6931472) + divide(0.25, exp(x - 0.6931472)),
    "Asinh": lambda x: ln(abs(x) + np.sqrt(x * x + 1)) * np.where(x < 0, F(-1), F(1)),
    "Acosh": lambda x: ln(x + np.sqrt(x * x - 1)),
    "Atanh": lambda x: ln((1 + x) / (1 - x)) / 2,
    "Log2": lambda x: ln(x) * F(1.4426950408889634),
    "Log10": lambda x: ln(x) * F(0.4342944819032518),
    "Sigmoid": lambda x: divide(1, 1 + exp(-x)),
}
ELEMENT_TYPE_FORMULAS = {
    "Silu": lambda x: divide(x, 1 + exp(-x)),
    "Gelu": compute_gelu,
    "FasterGelu": lambda x: divide(x, 1 + exp(x * -1.702)),
    "FasterGeluV2": compute_faster_gelu_v2,
}


@pytest.mark.parametrize("name", FLOAT_FORMULAS | ELEMENT_TYPE_FORMULAS)
def test_float_operations_round_individually(name):
    assert_same_values(
        run_in_chunks(name, sample_floats()), (FLOAT_FORMULAS | ELEMENT_TYPE_FORMULAS)[name](sample_floats())
    )


@pytest.mark.parametrize("name", ELEMENT_TYPE_FORMULAS)
def test_half_activation_rounds_to_half(name):
    assert_same_values(run_in_chunks(name, list_all_halves()), ELEMENT_TYPE_FORMULAS[name](list_all_halves()))


def test_half_is_widened_to_float():
    x = list_all_halves()
    assert_same_values(run_in_chunks("Tanh", x), compute_tanh(x.astype(F)).astype(H))
    assert_same_values(run_in_chunks("Gelu", x, high_precision=True), compute_gelu(x.astype(F)).astype(H))


def test_half_asin_has_half_precision_below_the_breakpoint():
    x = np.linspace(0.01, 0.7, 500).astype(H)
    series = np.zeros_like(x)
    for coefficient in (143 / 10240, 231 / 13312, 63 / 2816, 35 / 1152, 5 / 112, 3 / 40, 1 / 6, 1):
        series = series * (x * x) + coefficient
    assert_bits(run_in_chunks("Asin", x), series * x)
    np.testing.assert_allclose(run_in_chunks("Acos", -x - H(0.3)), np.arccos(-x - H(0.3)), rtol=2e-3)
    assert np.isnan(run_in_chunks("Asin", np.zeros(1, H)))


@pytest.mark.parametrize(
    ("name", "x", "expected"),
    [
        ("Tanh", 1e-10, 0),
        ("Asinh", 2e19, np.inf),
        ("Sinh", -87, -np.inf),
        ("Lgamma", 1e-40, np.inf),
        ("Digamma", -3, np.nan),
        ("Digamma", -0.0, np.inf),
    ],
)
def test_range_limits(name, x, expected):
    np.testing.assert_allclose(run_in_chunks(name, np.array([x], F)), expected, rtol=2e-7)


@pytest.mark.parametrize(("dtype", "ulps"), [(F, 2), (H, 0.51)])
def test_quadrant_reduction_is_accurate_for_every_magnitude(dtype, ulps):
    x = sample_floats().astype(dtype)
    with ascsim.Core() as core:
        results = [make_tensor(core, x) for _ in range(2)]
        basic.SinCos(*results, make_tensor(core, x), len(x))
        sines, cosines = (read_tensor(core, result, len(x)) for result in results)
    for actual, exact in ((sines, np.sin(x.astype(float))), (cosines, np.cos(x.astype(float)))):
        assert_bits(np.isnan(actual), np.isnan(exact))
        assert np.nanmax(abs(actual - exact) / np.spacing(abs(exact).astype(dtype))) <= ulps
    if dtype is F:
        assert_bits(run_in_chunks("Sin", x, **make_options("Sin", "RADIAN_REDUCTION")), sines)
        assert_bits(run_in_chunks("Cos", x, **make_options("Cos", "RADIAN_REDUCTION")), cosines)


def test_default_power_is_exp_of_a_rounded_product():
    base, exponent = np.random.default_rng(0).uniform(0.1, 20, (2, 500)).astype(F)
    assert_bits(run_in_chunks("Power", base, exponent), exp(exponent * ln(base)))
    assert_bits(run_instruction("Power", base, -base, 3.0), -exp(3 * ln(base)))


@pytest.mark.parametrize("algorithm", [None, "DOUBLE_FLOAT_TECH"])
def test_power_special_values(algorithm):
    values = [value for value in SPECIAL if not 0 < abs(value) < 0.5 and not 3 < abs(value) < np.inf]
    base, exponent = np.array(np.meshgrid(values, values), F).reshape(2, -1)
    actual, expected = run_in_chunks("Power", base, exponent, **make_options("Power", algorithm)), base**exponent
    np.testing.assert_allclose(actual, expected, rtol=5e-7)
    assert_bits(actual[expected == 0], expected[expected == 0])


@pytest.mark.parametrize(("dtype", "tolerance"), [(F, 3e-7), (BF, 2**-8)])
def test_double_float_power_accuracy(dtype, tolerance):
    a, b = sample_operand_pairs(dtype)
    exact = np.power(a.astype(float), b.astype(float))
    is_normal = (abs(exact) > 2e-38) & (abs(exact) < 3e38)
    actual = run_in_chunks("Power", a, b, **make_options("Power", "DOUBLE_FLOAT_TECH"))
    np.testing.assert_allclose(actual.astype(float)[is_normal], exact[is_normal], rtol=tolerance)


def test_hypot_accuracy():
    a, b = sample_operand_pairs(F)
    np.testing.assert_allclose(run_in_chunks("Hypot", a, b), np.hypot(a, b), rtol=2e-7, atol=2e-45)


def test_half_hypot_doubles_the_tail():
    a, b, initial = (np.full(128, value, H) for value in (3, 4, 0))
    for count, written_count in ((64, 64), (70, 76), (100, 128)):
        assert_bits(
            run_instruction("Hypot", initial, a, b, count), np.where(np.arange(128) < written_count, H(5), H(0))
        )
    with expect_finding("buffer-overrun") as core:
        basic.Hypot(*(make_tensor(core, values[:16]) for values in (initial, a, b)), 16)


def test_default_fmod_rounds_the_quotient():
    a, b = np.random.default_rng(0).uniform(1, 2, (2, 500)).astype(F)
    a *= 2.0 ** (np.arange(500, dtype=F) % 28)
    assert_bits(run_in_chunks("Fmod", a, b), (a - np.trunc(a / b).astype(float) * b).astype(F))


def test_iterative_fmod_is_exact():
    a, b = sample_operand_pairs(F)
    is_normal = ~(abs(b) < 2e-38) & ~(abs(a) < 2e-38)
    actual = run_in_chunks("Fmod", a, b, **make_options("Fmod", "ITERATION_COMPENSATION", 11))
    assert_same_values(actual[is_normal], np.fmod(a, b)[is_normal])


@pytest.mark.parametrize(
    ("name", "algorithm", "dtype", "operand_count"),
    [
        ("Atan", "POLYNOMIAL_APPROXIMATION", H, 1),
        ("Fmod", "ITERATION_COMPENSATION", H, 2),
        ("Power", "INTRINSIC", BF, 2),
        ("Power", "DOUBLE_FLOAT_TECH", np.int32, 2),
    ],
)
def test_algorithm_rejects_unsupported_type(name, algorithm, dtype, operand_count):
    with pytest.raises(TypeError, match=f"{algorithm} does not support"):
        run_in_chunks(name, *[np.ones(16, dtype)] * operand_count, **make_options(name, algorithm))


def test_exact_functions():
    a, b = sample_operand_pairs(F)
    np.testing.assert_array_equal(run_in_chunks("Frac", a), a - np.trunc(a))
    np.testing.assert_array_equal(run_in_chunks("ReGlu", a, b), a * np.maximum(b, 0))
    x = a[~np.isnan(a)]
    for name, oracle in {
        "Floor": np.floor,
        "Ceil": np.ceil,
        "Round": np.rint,
        "Rint": np.rint,
        "Trunc": np.trunc,
    }.items():
        assert_bits(run_in_chunks(name, x), oracle(x))


def test_integer_powers_wrap():
    base, exponent = np.array(np.meshgrid(range(-4, 5), range(-3, 40)), np.int32).reshape(2, -1)
    expected = np.where((exponent < 0) & (abs(base) != 1), 0, base ** abs(exponent))
    assert_bits(run_in_chunks("Power", base, exponent), expected)
    x = np.array([255, 3, 2], np.uint8)
    assert_bits(run_in_chunks("Power", x, x), x**x)


def test_exp_uses_requested_taylor_term_count():
    x = np.linspace(-20, 20, 333, dtype=F)
    fraction = x - np.floor(x)
    assert_bits(
        run_in_chunks("Exp", x, taylor_expand_level=2), exp(np.floor(x)) * (1 + fraction + fraction * fraction / 2)
    )
    x = np.append(x, [np.inf, -np.inf]).astype(F)
    np.testing.assert_allclose(run_in_chunks("Exp", x, taylor_expand_level=255), np.exp(x.astype(float)), rtol=5e-7)


def test_products_and_sums():
    a, b, c = np.random.default_rng(0).normal(0, 3, (3, 99)).astype(F)
    assert_close(run_in_chunks("Fma", a, b, c), a.astype(float) * b + c)
    scratch = np.zeros(32, np.uint8)
    assert_bits(run_instruction("Axpy", a, b, 0.3, scratch, 99), (b.astype(float) * F(0.3) + a).astype(F))
    assert_bits(run_instruction("Axpy", a, b.astype(H), 0.3, scratch, 99), b.astype(H).astype(F) * F(H(0.3)) + a)
    assert_bits(run_instruction("Swish", a, a, 99, 1.5), a / (1 + exp(-1.5 * a)))
    assert_bits(run_instruction("SwiGLU", a, a, b, 0.5), a * (b / (1 + exp(-0.5 * b))))
    np.testing.assert_allclose(run_in_chunks("GeGLU", a, b), a * gelu(b.astype(float)), rtol=1e-5)


# Name, keyword arguments, element type, tensor count, buffer size, and the bytes that 100 elements overwrite.
SCRATCH_SIZES = [
    ("Sin", {}, F, 2, 32, 0),
    ("Sin", make_options("Sin", "RADIAN_REDUCTION"), F, 2, 4096, 32 + 512 + 400),
    ("Sin", make_options("Sin", "RADIAN_REDUCTION"), F, 2, 1024, 32 + 128 + 128),
    ("SinCos", {}, H, 3, 1024, 512 + 400),
    ("Exp", {"taylor_expand_level": 2}, F, 2, 512, 256),
    ("Lgamma", {}, F, 2, 512, 400),
    ("Digamma", {}, F, 2, 32, 0),
    ("Digamma", {}, H, 2, 1024, 448 + 400),
    ("Power", {}, F, 3, 32, 0),
    ("Power", make_options("Power", "DOUBLE_FLOAT_TECH"), F, 3, 2048, 1024 + 400),
    ("Power", make_options("Power", "DOUBLE_FLOAT_TECH"), F, 3, 768, 768),
]


@pytest.mark.parametrize(("name", "options", "dtype", "tensor_count", "size", "written_size"), SCRATCH_SIZES)
def test_scratch_bytes_written(name, options, dtype, tensor_count, size, written_size):
    with ascsim.Core() as core:
        operands = [make_tensor(core, np.ones(100, dtype)) for _ in range(tensor_count)]
        scratch = make_tensor(core, np.zeros(size, np.uint8))
        getattr(basic, name)(*operands, scratch, 100, **options)
        assert_bits(get_undefined_elements(core, scratch, size), np.arange(size) < written_size)


def test_undersized_scratch_is_reported():
    with expect_finding("buffer-overrun") as core:
        basic.Lgamma(
            *(make_tensor(core, np.ones(100, F)) for _ in range(2)), make_tensor(core, np.zeros(384, np.uint8)), 100
        )


def test_undefined_lanes_propagate_and_a_reused_source_is_preserved():
    with ascsim.Core() as core:
        dst, src = (
            make_tensor(core, np.zeros(80, F)),
            make_tensor(core, make_random_numbers(F, 70), undefined_tail_count=10),
        )
        basic.Sin(dst, src, is_reuse_source=True)
        assert get_undefined_elements(core, dst, 80).tolist() == [False] * 70 + [True] * 10
        assert not get_undefined_elements(core, src, 70).any()


def test_dst_must_hold_the_count():
    with expect_finding("buffer-overrun") as core:
        basic.Sin(make_tensor(core, np.zeros(64, F)), make_tensor(core, make_random_numbers(F, 128)))
