from pathlib import Path

import numpy as np
import pytest
from support.tensor_fixtures import make_random_numbers
from support.ub_fixtures import assert_bits

import ascsim


@pytest.fixture(scope="module")
def module():
    return ascsim.load(Path(__file__).with_name("cxx_overloads.asc"))


def launch_kernel(kernel, dtype, *arguments):
    """Launch `kernel`, and return its inputs x and y and its output z."""
    inputs, z = make_random_numbers(dtype, 512), np.zeros(256, dtype)
    kernel[1](inputs, z, *arguments)
    return inputs[:256], inputs[256:], z


def test_operators(module):
    x, y, z = launch_kernel(module.operators, np.float32)
    assert_bits(z, np.where(x < y, x * y - x, -1))


def test_template_arguments(module):
    x, y, z = launch_kernel(module.templates, np.float32)
    assert_bits(z, ((y[3] - x) / 2 + y) * np.where(np.arange(256) % 64 < 32, 0.5, 1).astype(np.float32))


def test_lists_of_blocks(module):
    x, y, z = launch_kernel(module.transposes, np.int16)
    assert_bits(z, x + y.reshape(16, 16).T.ravel())


@pytest.mark.parametrize("in_c", [False, True])
def test_sorting(module, in_c):
    x, _, z = launch_kernel(module.sort, np.float32, in_c)
    order = np.argsort(-x[:128], kind="stable")
    assert_bits(z, np.c_[x[order].view(np.uint32), order.astype(np.uint32)])
