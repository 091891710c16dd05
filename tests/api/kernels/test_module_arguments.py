"""What a loaded module accepts, and that it stays one version of its source in any process."""

import copy
import multiprocessing
import operator
import os
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import ascsim
from ascsim.api.kernels.operator_arguments import convert_macro_value

HEADER = "struct Tiling { int rows, columns, sizes[2]; };"
SOURCE = """
#include "kernel_operator.h"
#include "tiling.h"
__global__ __vector__ void copy_first(GM_ADDR x, GM_ADDR y) { *(__gm__ DTYPE_X*)y = *(__gm__ DTYPE_X*)x; }
__global__ __vector__ void count_calls(__gm__ int* y) { static int count = 0; y[0] = ++count; }
__global__ __vector__ void do_nothing() {}
template <int value> __global__ __vector__ void store_value(__gm__ int* y) { y[0] = value; }
"""


def load_source(directory):
    (directory / "tiling.h").write_text(HEADER)
    (directory / "kernel.asc").write_text(SOURCE)
    return ascsim.load(directory / "kernel.asc", defines={"DTYPE_X": ml_dtypes.bfloat16})


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("module")


@pytest.fixture(scope="module")
def module(directory):
    return load_source(directory)


def read_result(kernel):
    y = np.zeros(1, np.int32)
    kernel[1](y)
    return y[0]


@pytest.mark.parametrize("dtype", [np.float16, np.int16, np.float32, np.uint32])
def test_dtype_that_contradicts_macro_is_rejected(module, dtype):
    with pytest.raises(TypeError, match=r"argument 1 .* DTYPE_X is bfloat16_t"):
        module.copy_first[1](np.ones(4, dtype), np.zeros(4, np.uint16))


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.uint16, np.uint8])
def test_raw_bits_are_accepted_for_macro(module, dtype):
    y = np.zeros(1, np.int16)
    module.copy_first[1](np.array([0x1234], np.uint16).view(dtype), y)
    assert y[0] == 0x1234


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.float4_e2m1fn])
def test_unpacked_4_bit_array_is_rejected(module, dtype):
    with pytest.raises(TypeError, match="pack the elements"):
        module.copy_first[1](bytearray(2), np.zeros(4, dtype))


def test_packed_dtypes_name_their_types():
    dtypes = ml_dtypes.int4, ml_dtypes.float4_e2m1fn, ml_dtypes.complex32
    assert list(map(convert_macro_value, dtypes)) == ["int4b_t", "fp4x2_e2m1_t", "complex32"]


def test_dlpack_array_is_used_in_place(module):
    y = np.zeros(1, np.uint16)
    exporter = type("Exporter", (), {"__dlpack__": y.__dlpack__, "__dlpack_device__": y.__dlpack_device__})
    module.copy_first[1](bytearray(b"\x05\x00"), exporter())
    assert y[0] == 5


def test_list_for_typed_pointer_is_rejected(module):
    with pytest.raises(TypeError, match="a list of arrays is for"):
        module.count_calls[1]([np.zeros(1, np.int32)])


def test_keyword_argument_is_named(module):
    with pytest.raises(TypeError, match=r"count_calls.* positional arguments only, got the keyword 'shape'"):
        module.count_calls[1](shape=None)


def test_each_load_has_its_own_static_variables(directory):
    first, second = load_source(directory).count_calls, load_source(directory).count_calls
    assert [read_result(kernel) for kernel in (first, first, second)] == [1, 2, 1]


def test_copy_of_struct_is_independent(module):
    original = module.struct("Tiling", rows=1, sizes=[2, 3])
    duplicate, sizes = copy.copy(original), copy.copy(original.sizes)
    duplicate.rows, sizes[0] = 4, 5
    assert (original.rows, original.sizes, duplicate.sizes, sizes) == (1, [2, 3], [2, 3], [5, 3])


def test_edited_source_is_rejected(directory):
    module = load_source(directory)
    (directory / "tiling.h").write_text(HEADER.replace("rows, columns", "columns, rows"))
    try:
        for call in (operator.methodcaller("struct", "Tiling"), operator.methodcaller("instantiate", "undeclared")):
            with pytest.raises(ascsim.BuildError, match=r"tiling\.h has changed since the module was loaded"):
                call(module)
    finally:
        (directory / "tiling.h").write_text(HEADER)


def test_pickled_kernel_runs_in_another_process(module):
    kernel = module.instantiate("store_value<6>")
    assert pickle.loads(pickle.dumps(kernel)) is kernel
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        # The worker cannot import this module, so the task is an expression.
        task = pool.submit(eval, "kernel[1](y) or y[0]", {"kernel": kernel, "y": np.zeros(1, np.int32)})
        assert task.result(120) == 6


@pytest.mark.usefixtures("module")
def test_fork_after_parallel_launch_does_not_warn(directory):
    program = """
import os, sys, ascsim
launch = ascsim.load(sys.argv[1], defines={"DTYPE_X": "bfloat16_t"}, threads=3).do_nothing[64]
for _ in range(5):
    launch()
    os.waitpid(os.fork() or os._exit(0), 0)
"""
    command = [sys.executable, "-W", "always", "-c", program, directory / "kernel.asc"]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    assert subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stderr == ""


def test_torch_dtypes_and_version_counter(module):
    torch = pytest.importorskip("torch")
    assert list(map(convert_macro_value, (torch.float4_e2m1fn_x2, torch.complex32))) == ["fp4x2_e2m1_t", "complex32"]
    x, y = torch.ones(4, dtype=torch.bfloat16), torch.zeros(4, dtype=torch.bfloat16)
    module.copy_first[1](x, y)
    assert (y[0].item(), x._version, y._version) == (1, 0, 1)
