"""Layer normalization of 1024 rows of 1001 floats on 8 blocks, in the style of production operators."""

import functools

import numpy as np
from timing import compare_with_numpy, load_module, warm_up

BLOCKS, ROWS, COLUMNS = 8, 1024, 1001


def prepare_layer_norm(rows, **options):
    """Return the launch and its NumPy equivalent."""
    generator = np.random.default_rng(0)
    x, y, expected = generator.random((3, rows, COLUMNS), np.float32)
    gamma, beta = generator.random((2, COLUMNS), np.float32)

    def run_numpy():
        np.subtract(x, x.mean(axis=1, keepdims=True), out=expected)
        np.divide(expected, np.sqrt(np.square(expected).mean(axis=1, keepdims=True) + 1e-5), out=expected)
        np.multiply(expected, gamma, out=expected)
        np.add(expected, beta, out=expected)

    kernel = load_module("bench_layer_norm", **options).layer_norm_kernel
    launch = functools.partial(kernel[BLOCKS], x, gamma, beta, y, rows, COLUMNS)
    warm_up(launch), run_numpy()
    np.testing.assert_allclose(y, expected, atol=1e-5)
    return launch, run_numpy


def measure_rows():
    yield compare_with_numpy("layer normalization", *prepare_layer_norm(ROWS), upper_target=1)
    yield compare_with_numpy("layer normalization, checks off", *prepare_layer_norm(ROWS, check=False))
