import itertools
import operator
from fractions import Fraction

import numpy as np
import pytest
from support import numeric_oracle as oracle
from support.lane_function_runner import TARGETS, compile_lane_function

from ascsim import ir
from ascsim.formats import arithmetic
from ascsim.formats.element_types import ELEMENTS, uint8_t
from ascsim.formats.rounding import Rounding

FLOATS = ["half", "bfloat16_t", "float"]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def make_operands(name, arity, count=4000):
    """Return every combination of the special values, followed by `count` random bit patterns."""
    _, min_exponent, largest, _ = oracle.FLOATS[name]
    specials = np.array([0, 1, 2.0**min_exponent, 2.0 ** (min_exponent - 3), largest, np.inf, np.nan], np.float32)
    specials = oracle.view_as_bits(np.concatenate([specials, -specials]).astype(oracle.get_dtype(name)))
    random_values = np.random.default_rng(1).integers(
        0, 1 << oracle.get_bit_width(name), (count, arity), specials.dtype
    )
    return np.concatenate([np.array(list(itertools.product(specials, repeat=arity))), random_values]).T.copy()


def check_on_all_targets(function, name, arrays, expected, **options):
    element = ELEMENTS[name]
    for target in TARGETS:
        run = compile_lane_function(
            lambda *v: function(*v[:-1], element, v[-1], **options), [element] * len(arrays), element, target
        )
        for saturate in (False, True):
            np.testing.assert_array_equal(run(*arrays, flag=saturate), expected(saturate))


def check_floats(function, name, arrays, exact, **options):
    check_on_all_targets(
        function, name, arrays, lambda sat: oracle.to_float(exact, name, saturate=sat and name != "float"), **options
    )


def flush_subnormals(x, name):
    return np.where(abs(x) < 2.0 ** oracle.FLOATS[name][1], np.copysign(0, x), x)


REFERENCES = {
    arithmetic.add: np.add,
    arithmetic.sub: np.subtract,
    arithmetic.mul: np.multiply,
    arithmetic.div: np.divide,
    arithmetic.maximum: lambda a, b: np.where((a == 0) & (b == 0), a + b, np.maximum(a, b)),
    arithmetic.minimum: lambda a, b: np.where((a == 0) & (b == 0), -(-a - b), np.minimum(a, b)),
}


@pytest.mark.parametrize("name", FLOATS)
@pytest.mark.parametrize("function", REFERENCES)
def test_floats_are_correctly_rounded(function, name):
    arrays = make_operands(name, 2)
    check_floats(function, name, arrays, REFERENCES[function](*oracle.decode_values(arrays, name)))


@pytest.mark.parametrize("name", ["half", "float"])
def test_division_flushes_operands_and_results(name):
    arrays = make_operands(name, 2)
    rounded = oracle.decode_values(
        oracle.to_float(np.divide(*flush_subnormals(oracle.decode_values(arrays, name), name)), name), name
    )
    check_floats(arithmetic.div, name, arrays, flush_subnormals(rounded, name), flush=True)


@pytest.mark.parametrize("name", ["half", "float"])
@pytest.mark.parametrize("flush", [False, True])
def test_sqrt(name, flush):
    bits = oracle.make_conversion_inputs(name, 4000)
    x = oracle.decode_values(bits, name)
    check_floats(arithmetic.sqrt, name, [bits], np.sqrt(flush_subnormals(x, name) if flush else x), flush=flush)


def round_to_odd(exact):
    """Round the fraction `exact` to odd, so that rounding the double to a narrower format is correct."""
    nearest = np.float64(exact)
    if Fraction(nearest) == exact or nearest.view(np.uint64) & 1:
        return nearest
    return np.nextafter(nearest, np.inf if exact > Fraction(nearest) else -np.inf)


@pytest.mark.parametrize("name", FLOATS)
def test_fma_rounds_once(name):
    # Products that lie on a tie, so that a tiny addend determines the rounding.
    digits, rng = oracle.FLOATS[name][0], np.random.default_rng(2)
    odd = (2**digits + rng.integers(0, 2 ** (digits - 3), 300) * 2 + 1) * 2.0 ** (8 - digits)
    tiny = rng.choice([-1, 1], 300) * 2.0 ** (oracle.FLOATS[name][1] - 5)
    ties = oracle.view_as_bits(np.array([odd, np.full(300, 1.5), tiny], np.float32).astype(oracle.get_dtype(name)))
    arrays = np.concatenate([make_operands(name, 3, 1000), ties], axis=1)
    a, b, c = oracle.decode_values(arrays, name).astype(np.float64)
    exact = a * b + c
    for n in np.flatnonzero(np.isfinite(exact) & (exact != 0)):
        exact[n] = round_to_odd(Fraction(a[n]) * Fraction(b[n]) + Fraction(c[n]))
    check_floats(arithmetic.fma, name, arrays, exact.astype(np.longdouble))


@pytest.mark.parametrize("name", FLOATS)
@pytest.mark.parametrize("relation", [operator.eq, operator.ne, operator.lt, operator.ge])
def test_compare(name, relation):
    arrays, element = make_operands(name, 2), ELEMENTS[name]
    run = compile_lane_function(
        lambda a, b, _: arithmetic.compare(a, b, element, relation).cast(ir.u8), [element] * 2, uint8_t
    )
    np.testing.assert_array_equal(run(*arrays), relation(*oracle.decode_values(arrays, name)))


@pytest.mark.parametrize("name", FLOATS)
@pytest.mark.parametrize("rounding", ["rn", "rna", "rd", "ru", "rz"])
def test_to_integral(name, rounding):
    bits = oracle.make_conversion_inputs(name, 4000)
    x = oracle.decode_values(bits, name)
    expected = oracle.to_float(np.where(np.isinf(x), x, np.copysign(oracle.INTEGRAL_ROUNDINGS[rounding](x), x)), name)
    check_on_all_targets(
        lambda a, element, _: arithmetic.to_integral(a, element, Rounding(rounding)), name, [bits], lambda _: expected
    )


@pytest.mark.parametrize("name", ["int8_t", "uint16_t", "int32_t", "uint32_t"])
@pytest.mark.parametrize("function", [arithmetic.add, arithmetic.sub, arithmetic.mul, arithmetic.div])
def test_integers_wrap_or_saturate(function, name):
    limits, rng = np.iinfo(oracle.get_dtype(name)), np.random.default_rng(3)
    edges = np.array(list(itertools.product([limits.min, -1, 0, 1, limits.max], repeat=2))).T
    random_values = rng.integers(limits.min, limits.max, (2, 999)) >> rng.integers(0, limits.bits, (2, 999))
    arrays = oracle.view_as_bits(np.concatenate([edges, random_values], axis=1).astype(limits.dtype, order="C"))
    a, b = oracle.decode_values(arrays, name)
    if function is arithmetic.div:
        check_on_all_targets(
            function, name, arrays, lambda _: oracle.to_integer(np.where(b == 0, -1, a / b), name, "rz")
        )
    else:
        check_on_all_targets(
            function, name, arrays, lambda sat: oracle.to_integer(REFERENCES[function](a, b), name, saturate=sat)
        )
