"""Kernels that spend their time between the vector instructions, on 2^20 floats, with checks on."""

import numpy as np
from operators import make_normal_array, verify_and_measure
from timing import load_module


def measure_rows():
    module = load_module("kernels/styles")
    for work, kernel, width, blocks, numpy in [
        ("queues, tiles of 4096", module.square, 4096, 8, np.square),
        ("queues, tiles of 128", module.square, 128, 8, np.square),
        ("8192 blocks of one tile each", module.square, 128, 8192, np.square),
        ("cast to half, rows of 1000", module.to_half, 1000, 8, lambda x: x.astype(np.float16)),
        ("masked registers, rows of 50", module.below_max, 50, 8, lambda x: x - x.max(axis=1, keepdims=True)),
        ("GetValue and SetValue on each element", module.running_sum, 1024, 8, lambda x: x.cumsum(axis=1)),
        ("raw pointers into global memory", module.running_sum_in_gm, 1024, 8, lambda x: x.cumsum(axis=1)),
    ]:
        x = make_normal_array(2**20 // width // blocks * blocks, width)
        y = np.empty_like(numpy(x))
        job = kernel, (x, y, *x.shape), [y], lambda x=x, numpy=numpy: [numpy(x)]
        target = {"upper_target": 5} if kernel is module.running_sum_in_gm else {}
        yield verify_and_measure(work, job, blocks=blocks, **target)
