"""Fixtures for the tests of register loads and stores."""

import contextlib

import numpy as np
import pytest

import ascsim
from ascsim import reg

VL, BLOCK, UB_BYTES = 256, 32, 256 * 1024
BASE, SPAN = 4096, 8192
UPDATE = reg.PostLiteral.POST_MODE_UPDATE
PAIR = reg.RegTraitNumTwo
UNSIGNED = {1: np.uint8, 2: np.uint16, 4: np.uint32, 8: np.uint64}


def make_random_bytes(dtype, size, seed=0):
    """Return `size` random bytes, viewed as `dtype`."""
    return np.random.default_rng([size, seed]).integers(0, 256, size, np.uint8).view(dtype)


def make_random_mask(count, seed=0):
    return np.random.default_rng([count, seed]).random(count) < 0.5


def fill_ub(core, dtype):
    """Write random data at BASE. Return a pointer to it, and a copy."""
    memory = make_random_bytes(dtype, SPAN)
    core.ub.write(BASE, memory)
    return core.ub.pointer(BASE, dtype), memory


def assert_bits(actual, expected):
    np.testing.assert_array_equal(*(np.ascontiguousarray(each).ravel().view(np.uint8) for each in (actual, expected)))


def assert_memory(core, expected):
    assert_bits(core.ub.read(BASE, np.uint8, SPAN), expected)


@contextlib.contextmanager
def expect_finding(code, text=""):
    """Yield a core, and assert that its only finding has `code` and contains `text`."""
    with pytest.raises(ascsim.KernelError) as raised, ascsim.Core() as core:
        yield core
    assert [found.code for found in raised.value.findings] == [code]
    assert text in raised.value.findings[0].message
