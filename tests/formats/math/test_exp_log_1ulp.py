import numpy as np
import pytest
from support import numeric_oracle as oracle
from support.lane_function_runner import TARGETS, compile_lane_function

from ascsim.formats.element_types import ELEMENTS
from ascsim.formats.math import exp_log_1ulp

REFERENCES = {"exp": np.exp, "ln": np.log}
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def compile_function(function, name, flush, target="host", lanes=8):
    element, lane_function = ELEMENTS[name], getattr(exp_log_1ulp, function)
    return compile_lane_function(
        lambda x, saturate: lane_function(x, element, saturate, flush=flush), [element], element, target, lanes
    )


def measure_max_error(function, name, flush, bits, actual):
    """Return the maximum error in ulps, after asserting that zeros, infinities and NaNs are exact."""
    digits, min_exponent, _, nan = oracle.FLOATS[name]
    dtype = oracle.get_dtype(name)
    x = bits.view(dtype).astype(np.float64)
    exact = REFERENCES[function](np.where(flush & (abs(x) < 2.0**min_exponent), 0, x))
    exact = np.where(flush & (abs(exact.astype(dtype)) < 2.0**min_exponent), 0, exact)
    special = ~np.isfinite(exact.astype(dtype)) | (exact == 0)
    assert (actual == np.where(np.isnan(exact), nan, oracle.view_as_bits(exact.astype(dtype))))[special].all()
    errors = np.ldexp(abs(actual.view(dtype) - exact), digits - np.maximum(np.frexp(exact)[1] - 1, min_exponent))
    return errors[~special].max(initial=0)


@pytest.mark.parametrize("flush", [False, True])
@pytest.mark.parametrize("name", ["half", "float"])
@pytest.mark.parametrize("function", REFERENCES)
def test_within_one_ulp_and_the_same_on_every_target(function, name, flush):
    bits = oracle.make_conversion_inputs(name)
    if name == "float":
        edges = oracle.view_as_bits(np.float32([88.72283, -87.33654, -103.97208, 1]))[:, None] + np.arange(-99, 99)
        bits = np.concatenate(
            [bits, edges.ravel().astype(np.uint32), oracle.view_as_bits(np.linspace(-105, 89, 9999, dtype="f"))]
        )
    first, *others = (compile_function(function, name, flush, target)(bits) for target in TARGETS)
    assert measure_max_error(function, name, flush, bits, first) < 1
    assert all((other == first).all() for other in others)


@pytest.mark.parametrize("function", REFERENCES)
def test_half_saturates(function):
    run, bits = compile_function(function, "half", True), oracle.make_conversion_inputs("half")
    assert (run(bits, flag=True) == oracle.convert_bits(run(bits), "half", "half", saturate=True)).all()


def test_exact_results_are_exact():
    assert compile_function("exp", "float", True)(np.float32([0, -0.0])).view("f").tolist() == [1, 1]


@pytest.mark.exhaustive
def test_exp_within_one_ulp_for_exponent_fields_100_to_133():
    run = compile_function("exp", "float", False, lanes=64)
    for sign in (0, 1 << 31):
        for start in range(100 << 23, 134 << 23, 1 << 20):
            bits = np.arange(start, start + (1 << 20), dtype=np.uint32) | sign
            assert measure_max_error("exp", "float", False, bits, run(bits)) < 1
