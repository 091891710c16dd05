"""Fixtures for the tests of copies."""

import numpy as np
import pytest

import ascsim
from ascsim import basic


def make_random_array(size, dtype=np.uint8, seed=0):
    return np.random.default_rng(seed).integers(0, 256, size * np.dtype(dtype).itemsize, np.uint8).view(dtype)


def compute_loop_offsets(*loops):
    """Return the offsets that nested (count, step) loops visit. The first loop is the innermost."""
    return sum(np.ix_(*(np.arange(count) * step for count, step in reversed(loops)))).ravel()


def synchronize_all_pipes():
    basic.PipeBarrier(pipe=basic.PIPE_ALL)


def capture_finding(action, *arguments):
    """Return the only finding of `action(core, ...)` on a new core."""
    with pytest.raises(ascsim.KernelError) as raised, ascsim.Core() as core:
        action(core, *arguments)
    (only,) = raised.value.findings
    return only
