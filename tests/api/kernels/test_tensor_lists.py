import numpy as np
import pytest

import ascsim

SOURCE = """
#include "kernel_operator.h"
using namespace AscendC;

// For each tensor: its rows, and its element `index`.
extern "C" __global__ __aicore__ void peek(GM_ADDR list, __gm__ int32_t* out, int index)
{
    ListTensorDesc tensors((__gm__ void*)list);
    for (uint32_t n = 0; n < tensors.GetSize(); n++) {
        uint64_t shape[2];
        TensorDesc<int32_t> descriptor;
        descriptor.SetShapeAddr(shape);
        tensors.GetDesc(descriptor, n);
        out[2 * n] = descriptor.GetShape(0);
        out[2 * n + 1] = tensors.GetDataPtr<int32_t>(n)[index];
    }
}
"""
TENSORS = [np.arange(n, n + 2 * rows, dtype=np.int32).reshape(rows, 2) for n, rows in ((10, 3), (20, 1), (30, 2))]


@pytest.fixture(scope="module")
def peek(tmp_path_factory):
    source = tmp_path_factory.mktemp("lists") / "peek.asc"
    source.write_text(SOURCE)
    return ascsim.load(source).peek[1]


def test_a_list_of_arrays_is_a_tensor_list(peek):
    out = np.zeros(8, np.int32)
    peek(TENSORS, out, 1)
    assert out.tolist() == [3, 11, 1, 21, 2, 31, 0, 0]


def test_each_tensor_has_its_own_bounds(peek):
    with pytest.raises(ascsim.KernelError, match="tensor 1 of argument 1"):
        peek(TENSORS, np.zeros(8, np.int32), 2)


def test_error_names_invalid_tensor(peek):
    with pytest.raises(ValueError, match="tensor 1: the array is not C-contiguous"):
        peek([TENSORS[0], TENSORS[2].T], np.zeros(8, np.int32), 0)
