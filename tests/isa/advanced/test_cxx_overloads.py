from pathlib import Path

import numpy as np
import pytest
from support.tensor_fixtures import make_random_numbers
from support.ub_fixtures import assert_bits

import ascsim


@pytest.fixture(scope="module")
def module():
    return ascsim.load(Path(__file__).with_name("cxx_overloads.asc"))


def launch_kernel(kernel):
    x, z = make_random_numbers(np.float32, 256).reshape(16, 16), np.zeros((16, 16), np.float32)
    kernel[1](x, z)
    return x, z


def test_reduce_and_broadcast(module):
    x, z = launch_kernel(module.reduce_and_broadcast)
    assert_bits(z, x.max(axis=1, keepdims=True) + x.sum(axis=0))


def test_element_wise(module):
    x, z = launch_kernel(module.element_wise)
    # Power is inexact, so the floor of an integer square can be one lower.
    lower, upper = (np.where(x != 0, np.floor(np.clip(x * x * scale, x, 100)), -1) for scale in (1 - 1e-6, 1))
    assert ((z == lower) | (z == upper)).all()


def test_integer_power_orders_vector_work_before_scalar_accesses():
    x, z = launch_kernel(
        ascsim.load(Path(__file__).with_name("cxx_overloads.asc"), auto_sync=False).integer_power_synchronizes
    )
    assert z[0, 0] == x[0, 1] + 1


def test_sort_and_merge(module):
    x, z = launch_kernel(module.sort_and_merge)
    assert_bits(z, np.sort(x.reshape(2, 128))[::-1, ::-1])


def test_random_words(module):
    _, z = launch_kernel(module.random_words)
    assert z[0, 0] == 0x6627E8D5 % 2**23 / 2**23
    assert_bits(z[:8], z[8:])


def test_shapes_and_tilings(module):
    x, z = launch_kernel(module.shapes_and_tilings)
    np.testing.assert_allclose(z, np.exp(np.rint(x)) / np.exp(np.rint(x)).sum(1, keepdims=True), rtol=1e-6)


def test_unsupported_function_builds_and_is_reported(module):
    with pytest.raises(ascsim.KernelError, match="does not model TransData"):
        launch_kernel(module.changes_format)
