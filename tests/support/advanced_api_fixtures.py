"""Fixtures for high-level functions, which may have several results."""

import numpy as np
from support.tensor_fixtures import get_undefined_elements, make_tensor, read_tensor

import ascsim
from ascsim import basic


class Out:
    """Placeholder for a result of the given shape."""

    def __init__(self, shape, dtype=np.float32):
        self.array = np.zeros(shape, dtype)


def call_function(name, *arguments, **keywords):
    """Return each Out as a masked array, whose undefined elements are masked. Masked inputs are undefined."""
    with ascsim.Core() as core:
        operands = [_make_operand(core, each) for each in arguments]
        getattr(basic, name)(*operands, **keywords)
        results = [
            (argument.array, pointer)
            for argument, pointer in zip(arguments, operands, strict=True)
            if isinstance(argument, Out)
        ]
        return [
            np.ma.array(
                read_tensor(core, pointer, template.size), mask=get_undefined_elements(core, pointer, template.size)
            ).reshape(template.shape)
            for template, pointer in results
        ]


def _make_operand(core, argument):
    if isinstance(argument, Out):
        return core.ub.allocate(argument.array.dtype, argument.array.size)
    if not np.ma.is_masked(argument):
        return make_tensor(core, np.asarray(argument).ravel()) if isinstance(argument, np.ndarray) else argument
    pointer = core.ub.allocate(argument.dtype, argument.size)
    for n in np.flatnonzero(~argument.mask):
        core.ub.write(pointer + int(n), argument.data.ravel()[n : n + 1])
    return pointer


def make_normal_array(shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *np.atleast_1d(shape)]).normal(1, 2, shape).astype(dtype)


def mark_indices_undefined(values, *indices):
    """Return `values` with the elements at `indices` undefined."""
    masked = np.ma.array(values, mask=False)
    for index in indices:
        masked[index] = np.ma.masked
    return masked


def assert_near(actual, exact, ulps=8):
    """Assert that `actual` is defined and within `ulps` ULPs of the largest exact value."""
    assert not np.ma.is_masked(actual)
    tolerance = (
        ulps * float(np.finfo(actual.dtype).eps) / (1 if actual.dtype == np.float32 else ulps) * abs(exact).max()
    )
    np.testing.assert_allclose(np.asarray(actual, float), np.broadcast_to(exact, actual.shape), rtol=0, atol=tolerance)


def assert_same(actual, expected):
    """Assert equal values, and undefined elements at the same indices."""
    assert actual.tolist() == np.ma.array(expected).tolist()
