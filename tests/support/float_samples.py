"""Operands and an error bound for the tests of mathematical functions."""

import ml_dtypes
import numpy as np

F, H = np.float32, np.float16
ULPS = 0.52
SPECIAL = [0.0, -0.0, 1, -1, 2, -2, 0.5, -0.5, 3, -3, np.inf, -np.inf, np.nan, 1e-45, 3.4e38, -3.4e38]
# The floats that lie closest to a multiple of pi / 2, for their size, and the neighbours of some zeros.
HARD = [7.729179e28, 2.1999385e10, 252.89821, 52516.434, 1.5707964, 3.1415927, 1.0000001, 1.9999999, 1.4616321]


def sample_floats(count=3000, seed=0):
    """Return special values, random bit patterns and values near zero."""
    rng = np.random.default_rng(seed)
    random_bits = rng.integers(0, 2**32, count, np.uint32).view(F)
    return np.concatenate([SPECIAL, HARD, random_bits, rng.uniform(-1, 1, count), rng.normal(0, 8, count)]).astype(F)


def list_all_halves():
    return np.arange(2**16, dtype=np.uint16).view(H)


def sample_operand_pairs(dtype):
    special = np.array(np.meshgrid(SPECIAL, SPECIAL)).reshape(2, -1)
    near_one = [1 + np.linspace(-0.3, 0.42, 999), np.linspace(-250, 250, 999)]
    return np.concatenate(
        [special, near_one, [sample_floats(), sample_floats(seed=1)], [sample_floats(), sample_floats(seed=2).round()]],
        axis=1,
    ).astype(dtype)


def assert_close(actual, exact, absolute_tolerance=0.0):
    """Assert an error within ULPS, and the same infinities, NaNs and signs of zero."""
    info, rounded = ml_dtypes.finfo(actual.dtype), exact.astype(actual.dtype).astype(float)
    ulp = np.maximum(2.0 ** (np.frexp(exact)[1] - 1 - info.nmant), float(info.smallest_subnormal))
    actual = actual.astype(float)
    is_close = (
        (abs(actual - exact) <= ULPS * ulp + absolute_tolerance)
        | (actual == rounded)
        | np.isnan(actual) & np.isnan(exact)
    )
    is_close &= (exact != 0) | (np.signbit(actual) == np.signbit(exact))
    assert is_close.all(), (np.flatnonzero(~is_close)[:5], actual[~is_close][:5], exact[~is_close][:5])
