"""Tolerances, the mismatch report and random inputs."""

import math

import numpy as np
import pytest

from ascsim.api.operators.cases import CaseTensor
from ascsim.api.operators.comparison import EXACT, Tolerance, describe_mismatch, select_tolerance
from ascsim.api.operators.dtypes import HOST_DTYPES, get_numpy_dtype, pack_nibbles, unpack_nibbles
from ascsim.api.operators.random_inputs import create_random_array


def test_report_has_first_and_worst_element():
    actual = np.float32([[1, 2.5], [7, 4]])
    assert describe_mismatch("y", actual, np.float32([[1, 2], [3, 4]]), Tolerance(0.001)).splitlines() == [
        "y: 2 of 4 elements differ (float32, rtol 0.001, atol 0, ptol 0)",
        "  first: y[0, 1] is 2.5, expected 2.0 (error 0.5)",
        "  worst: y[1, 0] is 7.0, expected 3.0 (error 4)",
    ]


@pytest.mark.parametrize(
    ("actual", "expected", "is_match"),
    [
        (np.float32([np.nan, np.inf, -0.0]), np.float64([np.nan, np.inf, 0]), True),
        (np.float16([np.inf]), np.float32([1e6]), True),
        (np.float32([1]), np.float32([np.inf]), False),
        (np.float32([-np.inf]), np.float32([np.inf]), False),
        (np.float32([np.nan]), np.float32([1]), False),
        (np.float32([1, 1]), np.float32([1]), False),
        (np.complex64([1 + 1j]), np.complex64([1 - 1j]), False),
        (np.complex64([complex(1.000001, np.inf)]), np.complex64([complex(1, np.inf)]), True),
        (np.complex64([complex(2, np.inf)]), np.complex64([complex(1, np.inf)]), False),
        (np.complex64([complex(np.nan, 2)]), np.complex64([complex(np.nan, 1)]), False),
        (np.int64([2**62 + 1]), np.int64([2**62]), False),
        (np.uint8([0x7B]).view(bool), np.array([True]), False),
    ],
)
def test_special_values(actual, expected, is_match):
    tolerance = select_tolerance(actual.dtype.name, None, None, {})
    assert (describe_mismatch("y", actual, expected, tolerance) == "") == is_match


def test_ptol_is_fraction_of_elements():
    expected = np.ones(1000, np.float32)
    tolerance = select_tolerance("float32", (1e-3, 2e-3), None, {})
    reports = [describe_mismatch("y", expected + (np.arange(1000) < count), expected, tolerance) for count in (2, 3)]
    assert list(map(bool, reports)) == [False, True]
    default = select_tolerance("float32", None, None, {})
    assert "32 ulps" in describe_mismatch("y", expected + (np.arange(1000) < 1), expected, default)
    assert select_tolerance("int32", (0.1, 0.1), 1, {}) == EXACT


@pytest.mark.parametrize("dtype", HOST_DTYPES)
def test_random_array_matches_only_itself(dtype):
    first, second = (create_random_array(CaseTensor((5, 99), dtype), np.random.default_rng(seed)) for seed in (0, 1))
    tolerance = select_tolerance(dtype, None, None, {})
    assert (first.shape, first.dtype) == ((5, 99), get_numpy_dtype(dtype))
    assert (
        describe_mismatch("y", first, first, tolerance),
        bool(describe_mismatch("y", first, second, tolerance)),
    ) == ("", True)


def test_ranges():
    def get_values(dtype, *value_range):
        array = create_random_array(CaseTensor((4000,), dtype, value_range=value_range), np.random.default_rng(0))
        return set(array.tolist())

    assert get_values("int8", 126, 1000) == {126, 127}
    assert get_values("uint64", 2**64 - 2, math.inf) == {2**64 - 2, 2**64 - 1}
    assert get_values("float16", 3, 3, -math.inf) == {3, -math.inf}
    assert all(map(math.isnan, get_values("float32", math.nan, math.nan)))
    assert sum(map(math.isinf, get_values("float64", -math.inf, math.inf))) == 2


def test_nibbles_are_packed_low_first():
    array = np.array([1, -2, 3], get_numpy_dtype("int4"))
    assert pack_nibbles(array).tolist() == [0xE1, 0x03]
    unpack_nibbles(np.uint8([0x2F, 0x07]), array)
    assert array.tolist() == [-1, 2, 7]
