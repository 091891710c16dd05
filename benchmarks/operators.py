"""Five operators as a user would write them, with checks on."""

import functools

import numpy as np
from ml_dtypes import bfloat16, float8_e4m3fn
from timing import compare_with_numpy, load_module

BLOCKS, K = 8, 32


def make_normal_array(*shape, dtype=np.float32):
    return np.random.default_rng(0).standard_normal(shape, np.float32).astype(dtype)


def prepare_rms_norm(rows, width):
    """Return the kernel, its arguments, its outputs and the NumPy reference."""
    x, gamma, y = (
        make_normal_array(rows, width, dtype=bfloat16),
        make_normal_array(width, dtype=bfloat16),
        np.empty((rows, width), bfloat16),
    )

    def run_numpy():
        wide = x.astype(np.float32)
        scale = 1 / np.sqrt((wide * wide).mean(axis=1, keepdims=True) + 1e-6)
        return [(wide * scale * gamma.astype(np.float32)).astype(bfloat16)]

    return load_module("kernels/rms_norm").rms_norm, (x, gamma, y, rows, width, 1e-6), [y], run_numpy


def prepare_quantization(rows, width):
    x, y, scales = (
        make_normal_array(rows, width),
        np.empty((rows, width), float8_e4m3fn),
        np.empty((rows, 1), np.float32),
    )

    def run_numpy():
        scale = np.abs(x).max(axis=1, keepdims=True) * np.float32(1 / 448)
        return (x / scale).astype(float8_e4m3fn), scale

    return load_module("kernels/quantize").quantize, (x, y, scales, rows, width), [y, scales], run_numpy


def prepare_transpose(side, _, *, template_arguments="half, Way::Blocks"):
    x = make_normal_array(side, side, dtype=np.float16 if template_arguments.startswith("half") else np.float32)
    kernel, y = load_module("kernels/transpose").instantiate(f"transpose<{template_arguments}>"), np.empty_like(x)
    return kernel, (x, y, side), [y], lambda: [x.T.copy()]


def prepare_top_k(rows, width):
    x = np.random.default_rng(0).permutation(rows * width).astype(np.float32).reshape(rows, width)
    values, indices = np.empty((rows, K), np.float32), np.empty((rows, K), np.uint32)

    def run_numpy():
        best = np.argpartition(x, -K)[:, -K:]
        best = np.take_along_axis(best, np.argsort(-np.take_along_axis(x, best, 1)), 1)
        return np.take_along_axis(x, best, 1), best

    return load_module("kernels/top_k").top_k, (x, values, indices, rows, width), [values, indices], run_numpy


def prepare_element_gather(rows, width):
    x, y = make_normal_array(2, rows, width)
    index = np.random.default_rng(0).integers(width, size=x.shape, dtype=np.int32)
    kernel = load_module("kernels/gather").gather_elements
    return kernel, (x, index, y, rows, width), [y], lambda: [np.take_along_axis(x, index, 1)]


def prepare_row_gather(rows, width):
    (table, y), index = (
        make_normal_array(2, rows, width),
        np.random.default_rng(0).integers(rows, size=rows, dtype=np.int32),
    )
    return load_module("kernels/gather").gather_rows, (table, index, y, rows, width), [y], lambda: [table[index]]


def verify_and_measure(work, job, *, blocks=BLOCKS, tolerance=0.0, **target):
    kernel, arguments, outputs, run_numpy = job
    launch = functools.partial(kernel[blocks], *arguments)
    launch()
    for output, expected in zip(outputs, run_numpy(), strict=True):
        np.testing.assert_allclose(output.astype(np.float32), expected.astype(np.float32), rtol=tolerance)
    return compare_with_numpy(work, launch, run_numpy, **target)


def measure_rows():
    for name, job, small, large, tolerance in [
        ("RMSNorm in bfloat16", prepare_rms_norm, (16, 256), (1024, 4096), 2**-7),
        ("fp8 quantization", prepare_quantization, (16, 256), (1024, 4096), 0),
        ("transpose of halves, TransDataTo5HD", prepare_transpose, (64, 64), (1984, 1984), 0),
        (
            "transpose of floats, Reg::Gather",
            functools.partial(prepare_transpose, template_arguments="float, Way::Gather"),
            (64, 64),
            (1984, 1984),
            0,
        ),
        (
            "transpose of floats, NDDMA",
            functools.partial(prepare_transpose, template_arguments="float, Way::Copy"),
            (64, 64),
            (1984, 1984),
            0,
        ),
        ("top 32", prepare_top_k, (16, 128), (1024, 2048), 0),
        ("gather of elements", prepare_element_gather, (16, 256), (1024, 4096), 0),
        ("gather of rows", prepare_row_gather, (16, 256), (16384, 256), 0),
    ]:
        for shape, target in ((small, {}), (large, {"upper_target": 3})):
            yield verify_and_measure("{}, {} x {}".format(name, *shape), job(*shape), tolerance=tolerance, **target)
