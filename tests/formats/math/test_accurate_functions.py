import math

import numpy as np
import pytest
from support.float_samples import F, assert_close, list_all_halves, sample_floats, sample_operand_pairs
from support.lane_function_runner import compile_lane_function

from ascsim import ir
from ascsim.formats.element_types import float_
from ascsim.formats.math import exponential, special_functions, trigonometry

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def lgamma(x):
    return math.inf if x <= 0 and x == np.floor(x) else math.lgamma(x)


UNARY = {
    trigonometry.sin: np.sin,
    trigonometry.cos: np.cos,
    trigonometry.tan: np.tan,
    trigonometry.asin: np.arcsin,
    trigonometry.acos: np.arccos,
    trigonometry.atan: np.arctan,
    exponential.sinh: np.sinh,
    exponential.cosh: np.cosh,
    exponential.tanh: np.tanh,
    exponential.asinh: np.arcsinh,
    exponential.acosh: np.arccosh,
    exponential.atanh: np.arctanh,
    special_functions.erf: np.vectorize(math.erf),
    special_functions.erfc: np.vectorize(math.erfc),
    special_functions.lgamma: np.vectorize(lgamma),
}


def evaluate_function(function, *operands):
    def lane_function(*arguments):
        return function(*(vector.cast(ir.f64) for vector in arguments[:-1])).cast(ir.f32)

    return compile_lane_function(lane_function, [float_] * len(operands), float_)(*operands).view(F)


def check_unary(function, x):
    tolerance = 2**-30 * (function is special_functions.lgamma)
    assert_close(evaluate_function(function, x), UNARY[function](x.astype(float)), tolerance)


@pytest.mark.parametrize("function", UNARY)
def test_unary_function_accuracy(function):
    check_unary(function, sample_floats())


@pytest.mark.exhaustive
@pytest.mark.parametrize("function", UNARY)
def test_unary_function_accuracy_for_every_half_and_many_floats(function):
    check_unary(function, np.concatenate([list_all_halves().astype(F), sample_floats(500_000, seed=1)]))


@pytest.mark.parametrize(("function", "oracle"), [(exponential.power, np.power), (exponential.hypot, np.hypot)])
def test_binary_function_accuracy(function, oracle):
    a, b = sample_operand_pairs(F)
    assert_close(evaluate_function(function, a, b), oracle(a.astype(float), b.astype(float)))


def test_remainder_is_exact():
    a, b = sample_operand_pairs(F)
    np.testing.assert_array_equal(evaluate_function(trigonometry.remainder, a, b), np.fmod(a, b))


def test_sine_is_independent_of_adjacent_lanes():
    x = np.linspace(-20, 20, 64, dtype=F)
    mixed = np.where(np.arange(64) % 2, F(1e30), x)
    np.testing.assert_array_equal(*(evaluate_function(trigonometry.sin, values)[::2] for values in (mixed, x)))
