"""SIMT kernels with 1,024 threads per block: an add, a gather, an atomic histogram and a block reduction."""

import functools
import math

import numpy as np
from timing import BENCHMARK_DIRECTORY, compare_with_numpy

import ascsim

THREAD_COUNT = 1024
SHAPES = ((1 << 12, 4), (1 << 20, 64), (1 << 20, 1))  # element count and block count


def prepare_workloads(module, count, block_count):
    """Yield the name, the launch and the NumPy equivalent of each workload, after checking its result."""
    generator = np.random.default_rng(0)
    x, y, z, expected = generator.random((4, count), np.float32)
    indices, values = (generator.integers(0, limit, count, np.uint32) for limit in (count, 256))
    counts, sums = np.zeros(256, np.uint32), np.zeros(block_count, np.uint32)
    for name, arguments, run_numpy, get_result in (
        ("add", (x, y, z), lambda: np.add(x, y, out=expected), z.copy),
        ("gather", (x, indices, z), lambda: np.take(x, indices), z.copy),
        ("histogram", (values, counts), lambda: np.bincount(values, minlength=256), counts.copy),
        ("reduce", (values, sums), values.sum, sums.sum),
    ):
        launch = functools.partial(getattr(module, name)[block_count, THREAD_COUNT], *arguments, count)
        launch()
        np.testing.assert_array_equal(get_result(), run_numpy())
        yield name, launch, run_numpy


def measure_rows():
    for check in (True, False):
        module = ascsim.load(BENCHMARK_DIRECTORY / "simt.asc", check=check, threads=1, enable_simt=True)
        for count, block_count in SHAPES:
            for name, launch, run_numpy in prepare_workloads(module, count, block_count):
                target = (20 if check else 4) if name == "add" and count == 1 << 20 else math.inf
                work = f"{name}, {count} elements, {block_count} blocks{', checks off' * (not check)}"
                yield compare_with_numpy(work, launch, run_numpy, target)
