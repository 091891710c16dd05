"""The SIMT math library, against NumPy in double precision and Python's integers."""

import math
from pathlib import Path

import mpmath
import numpy as np
import pytest
from support.finding_capture import capture_findings

import ascsim

SPECIAL_VALUES = [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, -3.5, 1e-20, 1e20, math.inf, -math.inf, math.nan]


@pytest.fixture(scope="module")
def module():
    return ascsim.load(Path(__file__).with_name("library.asc"), enable_simt=True)


@pytest.fixture(autouse=True)
def ignore_floating_point_errors():
    with np.errstate(all="ignore"):
        yield


def make_operands():
    """Return all pairs of the special values, followed by random pairs."""
    generator = np.random.default_rng(0)
    random_values = generator.normal(size=(2, 800)) * 10 ** generator.uniform(-3, 1.2, (2, 800))
    pairs = np.reshape(np.meshgrid(SPECIAL_VALUES, SPECIAL_VALUES), (2, -1))
    return np.hstack([pairs, random_values]).astype(np.float32)


def tabulate(kernel, column_count, dtype, *operands):
    rows = np.zeros((len(operands[0]), column_count), dtype)
    kernel[1, len(rows)](*operands, rows)
    return rows.T


def assert_within_one_ulp(kernel, expected_columns, *operands):
    columns = tabulate(kernel, len(expected_columns), np.float32, *operands)
    for index, (actual, expected) in enumerate(zip(columns, expected_columns, strict=True)):
        np.testing.assert_allclose(actual, np.float32(expected), rtol=2**-23, atol=2**-126, err_msg=f"column {index}")


def test_unary_functions(module):
    x = make_operands()[1]
    functions = (
        *(np.sin, np.cos, np.tan, np.asin, np.acos, np.atan, np.sinh, np.cosh, np.tanh, np.asinh, np.acosh, np.atanh),
        *(np.exp2, lambda x: 10**x, np.expm1, np.log1p, np.log2, np.log10, np.cbrt, np.exp, np.log, np.sqrt),
        lambda x: 1 / np.sqrt(x),
    )
    assert_within_one_ulp(module.unary, [function(np.float64(x)) for function in functions], x)


def test_binary_functions(module):
    x, y = make_operands()
    expected = [function(np.float64(x), np.float64(y)) for function in (np.atan2, np.hypot, np.pow)]
    assert_within_one_ulp(module.binary, expected, x, y)


def test_special_functions(module):
    x = np.random.default_rng(0).uniform(-6, 9, 500).astype(np.float32)
    functions = (
        *(math.erf, math.erfc, math.lgamma, math.gamma, lambda x: math.remainder(x, 0.5)),
        *(lambda x: math.sin(math.pi * x), lambda x: math.cos(math.pi * x)),
    )
    assert_within_one_ulp(module.special, [list(map(function, x.tolist())) for function in functions], x)


def test_inverse_error_and_bessel_functions(module):
    x = np.float32([1e-30, 1e-7, 0.5, 1 - 2**-24, *np.random.default_rng(0).random(30)])
    functions = (
        *(mpmath.erfinv, lambda x: mpmath.erfinv(1 - x), lambda x: mpmath.erfinv(2 * x - 1) * mpmath.sqrt(2)),
        lambda x: mpmath.erfc(16 * x) * mpmath.exp(256 * x * x),
        *(lambda x: mpmath.besseli(0, 64 * x), lambda x: mpmath.besseli(1, 64 * x)),
    )
    with mpmath.workdps(50):
        expected = [[float(function(mpmath.mpf(item))) for item in x.tolist()] for function in functions]
    assert_within_one_ulp(module.inverse, expected, x)


def test_exact_functions(module):
    x, y = make_operands()
    expected = [
        *(function(x) for function in (np.floor, np.ceil, np.trunc, np.rint, np.abs)),
        *(function(x, y) for function in (np.fmax, np.fmin, np.fmod, np.copysign, np.nextafter)),
        *(np.ldexp(x, -3), *np.frexp(x), *np.modf(x), np.isnan(x), np.isinf(x), np.signbit(x)),
        *(np.nan_to_num(np.clip(x, 0, 1)), np.float16(x), ~(np.float16(x) >= np.float16(y))),
    ]
    np.testing.assert_array_equal(tabulate(module.exact, len(expected), np.float32, x, y), np.float32(expected))


def test_division_root_and_exponential_flush_subnormals(module):
    results = np.ones(4, np.float32)
    module.flushing[1, 1](np.float32([2**-126, 2, 2**-140, -90]), results)
    assert results.tolist() == [0, 0, 0, 2**-139]


def test_conversions(module):
    x = np.float32([2.5, -2.5, 1e10])
    assert tabulate(module.conversions, 8, np.int64, x).T.tolist() == [
        [2, 2, 2, 3, 0x40200000, 3, 2, 2],
        [-2, -3, 0, -3, -0x3FE00000, -2, -2, -3],
        [2**31 - 1, 2**31 - 1, 2**32 - 1, 10**10, 0x501502F9, 2**31 - 1, 65504, 100],
    ]


def test_integer_functions(module):
    xs, ys = np.random.default_rng(0).integers(0, 2**32, (2, 200), np.uint32)
    xs[:3] = 0, 1, 2**32 - 1
    expected = [
        [
            *(
                x * y >> 32,
                x * y,
                (x % 2**24) * (y % 2**24) % 2**32,
                x // 14,
                (x + y + 1) // 2,
                (abs(x - y) + 1) % 2**32,
            ),
            *(max(x, y), 32 - x.bit_length(), (x & -x).bit_length(), x.bit_count(), int(f"{x:032b}"[::-1], 2)),
            (x >> 8 & 255) | (x & 255) << 8 | (y & 255) << 16 | (y >> 24) << 24,
        ]
        for x, y in zip(xs.tolist(), ys.tolist(), strict=True)
    ]
    assert tabulate(module.integers, 12, np.uint64, xs, ys).T.tolist() == expected


def test_integer_division_does_not_trap(module):
    rows = tabulate(module.divide, 4, np.int32, np.int32([7, 7, 7, -(2**31)]), np.int32([2, 0, -1, -1])).T
    assert rows.tolist() == [[3, 1, 3, 1], [-1, -1, -1, -1], [-7, 0, 0, 7], [-(2**31), 0, 0, -(2**31)]]


def test_unmodeled_function_is_unsupported(module):
    (finding,) = capture_findings(module.bessel[1, 1], np.ones(1, np.float32))
    assert finding.code == "unsupported"
