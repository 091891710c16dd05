"""2^20 floats added, and a softmax of 1024 x 1024, on 8 blocks."""

import functools
import time

import numpy as np
from timing import Row, compare_with_numpy, format_duration, load_module, measure_seconds, warm_up

BLOCKS, ROWS, COLUMNS = 8, 1024, 1024


def prepare_add(rows, blocks=BLOCKS, **options):
    """Return the launch and its NumPy equivalent."""
    x, y, z = np.random.default_rng(0).random((3, rows * COLUMNS), np.float32)
    launch = functools.partial(load_module("bench_add", **options).add_kernel[blocks], x, y, z, x.size)
    launch()
    np.testing.assert_array_equal(z, x + y)
    return launch, lambda: np.add(x, y, out=z)


def prepare_softmax(rows, **options):
    x, y, expected = np.random.default_rng(0).random((3, rows, COLUMNS), np.float32)

    def run_numpy():
        np.exp(x - x.max(axis=1, keepdims=True), out=expected)
        np.divide(expected, expected.sum(axis=1, keepdims=True), out=expected)

    launch = functools.partial(load_module("bench_softmax", **options).softmax_kernel[BLOCKS], x, y, rows)
    launch(), run_numpy()
    np.testing.assert_allclose(y, expected, rtol=1e-5)
    return launch, run_numpy


def measure_rows():
    for prepare in (prepare_softmax, prepare_add):
        for check in (True, False):
            warm_up(prepare(ROWS, check=check)[0])
    yield compare_with_numpy("softmax", *prepare_softmax(ROWS), upper_target=0.66)
    yield compare_with_numpy("softmax, checks off", *prepare_softmax(ROWS, check=False))
    yield compare_with_numpy("add", *prepare_add(ROWS), upper_target=2.5)
    yield compare_with_numpy("add of 2^24 floats", *prepare_add(16 * ROWS), upper_target=1.7)
    yield compare_with_numpy("add, checks off", *prepare_add(ROWS, check=False), upper_target=3)
    yield compare_with_numpy("add of one tile, launch included", *prepare_add(8, blocks=1), upper_target=12)
    instructions = 4 * ROWS * COLUMNS // 64  # two loads, an Add and a store for each register
    yield Row(
        "add, with its copies, for each register instruction",
        measure_seconds(prepare_add(ROWS)[0])[0] / instructions * 1e9,
        "ns",
    )
    for name, job, target in (("softmax", prepare_softmax, {"lower_target": 1.7}), ("add", prepare_add, {})):
        one, two = measure_seconds(*(job(ROWS, threads=n)[0] for n in (1, 2)), clock=time.perf_counter, budget=1)
        yield Row(f"{name}, two host threads, wall time", one / two, "x as fast", remark=format_duration(two), **target)
    for name, job in (("softmax", prepare_softmax), ("add", prepare_add)):
        # The first step also exceeds the inner CPU caches.
        for size in (ROWS, 4 * ROWS):
            small, small_numpy, large, large_numpy = measure_seconds(*job(size), *job(10 * size))
            work, remark = f"{name}, from {size} to {10 * size} rows", f"NumPy: {large_numpy / small_numpy:.1f}"
            yield Row(work, large / small, "x the time", 12, remark=remark)
