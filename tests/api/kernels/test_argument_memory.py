"""Each array of a launch has bounds of its own, and otherwise behaves as the caller's memory."""

import concurrent.futures
import ctypes
import subprocess
import sys

import numpy as np
import pytest
from support.finding_capture import capture_findings

import ascsim

SOURCE = """
#include "kernel_operator.h"
#include "c_api/asc_simd.h"
using namespace AscendC;
#define KERNEL __global__ __vector__ void

QUALIFIER GlobalTensor<int> make_tensor(__gm__ int* data)
{
    GlobalTensor<int> tensor;
    tensor.SetGlobalBuffer(data);
    return tensor;
}

KERNEL raw_write(__gm__ int*, __gm__ int* y, __gm__ int*, int64_t index) { y[index] = 7; }
KERNEL raw_read(__gm__ int* x, __gm__ int* y, __gm__ int*, int64_t index) { x[0] = y[index]; }
KERNEL set_value(__gm__ int*, __gm__ int* y, __gm__ int*, int64_t index) { make_tensor(y + index).SetValue(0, 7); }
KERNEL get_value(__gm__ int* x, __gm__ int* y, __gm__ int*, int64_t index) { x[0] = make_tensor(y).GetValue(index); }
KERNEL copy_in(__gm__ int*, __gm__ int* y, __gm__ int*, int64_t index)
{
    __ubuf__ int tile[8];
    asc_copy_gm2ub(tile, y + index, 32);
}
KERNEL copy_out(__gm__ int* x, __gm__ int* y, __gm__ int*, int64_t index)
{
    __ubuf__ int tile[8];
    asc_copy_gm2ub(tile, x, 32); asc_sync();
    asc_copy_ub2gm(y + index, tile, 32);
}
KERNEL integer_write(__gm__ int*, __gm__ int* y, __gm__ int*, int64_t index)
{
    *(__gm__ int*)(uint64_t(y) + 4 * index) = 7;
}
KERNEL generic_write(int*, int* y, int*, int64_t index) { int* element = y + index; *element = 7; }
KERNEL cast_write(GM_ADDR, GM_ADDR y, GM_ADDR, int64_t index) { ((int*)y)[index] = 7; }
KERNEL reference_write(__gm__ int*, __gm__ int* y, __gm__ int*, int64_t index) { make_tensor(y)(index) = 7; }
__aicore__ __attribute__((noinline)) int read_second(const int* data) { return data[1]; }
KERNEL inspect_pointers(__gm__ int* x, __gm__ int* y, __gm__ uint64_t* result)
{
    result[0] = uint64_t(y), result[1] = y - x, result[2] = x + 8 == y, result[3] = (int*)x + 9 > (int*)y;
    *(__gm__ int* __gm__*)(result + 4) = y;
    result[5] = read_second((int*)y);
    const uint64_t distance = uint64_t(y) - uint64_t(x);
    result[6] = *(__gm__ int*)(uint64_t(x) + distance + 8);
    result[7] = uint64_t((__gm__ int*)(int64_t(x[0]) - 1));
    int copy;
    __builtin_memcpy(&copy, (int*)y + 3, 4);
    result[8] = copy;
    __atomic_fetch_add(y, 1, __ATOMIC_RELAXED);
}
KERNEL decode_list(GM_ADDR list, int64_t index)
{
    __gm__ uint64_t* words = (__gm__ uint64_t*)list;
    ((int**)(words + words[0] / 8))[2][0] = 7;
    ((__gm__ int*)words[words[0] / 8 + 1])[index] = 7;
}
KERNEL list_write(GM_ADDR list, int64_t index) { ListTensorDesc(list).GetDataPtr<int>(1)[index] = 7; }
KERNEL write_then_read(__gm__ int* x, __gm__ int* y, __gm__ int* result) { x[1] = 5; result[0] = y[0]; }
KERNEL write_both(__gm__ int* x, __gm__ int* y, __gm__ int*) { (GetBlockIdx() ? x[1] : y[0]) = GetBlockIdx(); }
KERNEL store_pointer(__gm__ uint64_t* table, __gm__ int* y) { table[0] = uint64_t(y + 1); }
KERNEL follow_pointer(__gm__ uint64_t* table, __gm__ int* y) { *(__gm__ int*)table[0] = 3; y[0] = y[1]; }
KERNEL cast_const(const __gm__ int* x, __gm__ int*) { ((__gm__ int*)x)[0] = 9; }
KERNEL write_bytes(GM_ADDR y) { y[0] = 1; }
"""
ACCESSES = ["raw_write", "raw_read", "set_value", "get_value", "copy_in", "copy_out", "integer_write"]
ACCESSES += ["generic_write", "cast_write", "reference_write"]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("arguments") / "arguments.asc"
    path.write_text(SOURCE)
    return path


@pytest.fixture(scope="module", params=["__aicore__ inline", "inline"])
def module(source, request):
    """A host function with a `__gm__` parameter selects the dialect in which all these pointers are generic."""
    return ascsim.load(source, defines={"QUALIFIER": request.param})


def get_codes(function, *arguments):
    return [finding.code for finding in capture_findings(function, *arguments)]


@pytest.mark.parametrize("length", [64, 50_001])
@pytest.mark.parametrize("name", ACCESSES)
def test_access_to_adjacent_row_is_reported(module, name, length):
    launch, rows = getattr(module, name)[1], np.ones((3, length), np.int32)
    for index in (-8, length, length + 16):
        (finding,) = capture_findings(launch, *rows, index)
        assert finding.code == "gm-bounds"
        assert "argument 2" in finding.message
    assert (rows == 1).all()
    assert get_codes(launch, *rows, length - 8) == []


def test_instruction_from_python_is_bounded_by_its_row():
    rows = np.ones((3, 8), np.int32)
    with ascsim.Core() as core:
        _, middle, _ = map(core.global_memory, rows)
        tile = core.ub.pointer(0, np.int32)
        ascsim.capi.asc_copy_gm2ub(tile, middle, 32)
        for offset in (-8, 8):
            assert get_codes(ascsim.capi.asc_copy_gm2ub, tile, middle + offset, 32) == ["gm-bounds"]


def test_jump_into_separate_array_is_reported(module):
    x, y, z = (np.ones(64, np.int32) for _ in range(3))
    assert get_codes(module.raw_write[1], x, y, z, (z.ctypes.data - y.ctypes.data) // 4) == ["gm-bounds"]


def test_access_to_adjacent_tensor_of_list_is_reported(module):
    rows = np.zeros((3, 8), np.int32)
    assert [get_codes(module.list_write[1], list(rows), index) for index in (-1, 7, 8)] == [
        ["gm-bounds"],
        [],
        ["gm-bounds"],
    ]
    assert np.flatnonzero(rows).tolist() == [15]


def test_large_arrays_are_bounded_while_other_threads_run(module, tmp_path):
    launch, length = module.raw_write[1], (4 << 20) + 3
    for rows in np.zeros((3, length), np.int32), np.memmap(tmp_path / "rows", np.int32, "w+", shape=(3, length)):
        indices = [0, length // 2, length - 1]
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            for index in indices:
                pool.submit(launch, *rows, index).result()
            assert [get_codes(launch, *rows, index) for index in (-1, length)] == [["gm-bounds"]] * 2
        assert rows[:, indices].tolist() == [[0, 0, 0], [7, 7, 7], [0, 0, 0]]


def test_tags_are_invisible(module):
    rows, result = np.arange(16, dtype=np.int32).reshape(2, 8), np.zeros(9, np.uint64)
    module.inspect_pointers[1](*rows, result)
    assert result.tolist() == [rows[1].ctypes.data, 8, 1, 1, rows[1].ctypes.data, 9, 10, 2**64 - 1, 11]
    assert rows[1, 0] == 9


def test_overlapping_arguments_have_separate_bounds(module):
    memory = np.zeros(8, np.int32)
    assert get_codes(module.raw_write[1], memory, memory[:4], memory, 4) == ["gm-bounds"]


def test_list_decoded_by_hand_is_bounded(module):
    rows = np.zeros((3, 8), np.int32)
    assert [get_codes(module.decode_list[1], list(rows), index) for index in (7, 8)] == [[], ["gm-bounds"]]
    assert np.flatnonzero(rows).tolist() == [15, 16]


def test_program_access_to_other_allocation_is_reported(tmp_path):
    (path := tmp_path / "program.asc").write_text("""
#include "kernel_operator.h"
#include "acl/acl.h"
__global__ __vector__ void write(__gm__ int* y, int64_t index) { y[index] = 7; }
int main()
{
    int *x, *y;
    aclInit(nullptr), aclrtSetDevice(0);
    aclrtMalloc((void**)&x, 32, ACL_MEM_MALLOC_HUGE_FIRST), aclrtMalloc((void**)&y, 32, ACL_MEM_MALLOC_HUGE_FIRST);
    write<<<1>>>(y + 1, -1);
    write<<<1>>>(x, y - x);
}""")
    result = subprocess.run([sys.executable, "-m", "ascsim.cli", "run", path], capture_output=True, text=True)
    assert result.stderr.count("error[gm-bounds]") == 1
    assert "after its allocation" in result.stderr


def test_mixed_qualifiers_keep_bounds(tmp_path):
    (path := tmp_path / "mixed.asc").write_text("""
#include "kernel_operator.h"
__global__ __vector__ void mixed(int*, int* y, int*, int64_t index)
{
    __gm__ int* qualified = y;
    AscendC::GlobalTensor<int> tensor;
    tensor.SetGlobalBuffer(qualified);
    tensor.GetPhyAddr(0)[index] = 7;
}""")
    launch, rows = ascsim.load(path).mixed[1], np.zeros((3, 8), np.int32)
    assert [get_codes(launch, *rows, index) for index in (7, 8)] == [[], ["gm-bounds"]]
    assert np.flatnonzero(rows).tolist() == [15]


def test_overlapping_arguments_alias_and_race(module):
    memory, result = np.zeros(8, np.int32), np.zeros(1, np.int32)
    module.write_then_read[1](memory, memory[1:], result)
    assert (memory[1], result[0]) == (5, 5)
    assert get_codes(module.write_both[2], memory, memory[1:], result) == ["core-race"]


def test_stored_pointer_is_valid_in_later_launch(module):
    table, y = np.zeros(1, np.uint64), np.zeros(2, np.int32)
    module.store_pointer[1](table, y)
    assert table[0] == y.ctypes.data + 4
    module.follow_pointer[1](table, y)
    assert y.tolist() == [3, 3]


def test_concurrent_launches_keep_each_others_writes(module):
    rows = np.zeros((3, 200), np.int32)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda index: module.raw_write[1](*rows, index), range(200)))
    assert (rows[1] == 7).all()


@pytest.mark.parametrize("size", [16, 2 << 20])
def test_write_to_read_only_array_is_reported(module, size):
    x = np.frombuffer(bytes(size), np.int32)
    with pytest.raises(ascsim.KernelError, match=r"argument 1 .* read-only"):
        module.cast_const[1](x, np.zeros(1, np.int32))
    assert x[0] == 0


def test_read_only_view_of_writable_argument_may_be_written(module):
    y = np.zeros(4, np.int32)
    module.cast_const[1](np.frombuffer(memoryview(y).toreadonly(), np.int32), y)
    assert y[0] == 9


def test_write_to_list_descriptor_is_reported(module):
    with pytest.raises(ascsim.KernelError, match="tensor list descriptor of argument 1"):
        module.write_bytes[1]([(ctypes.c_uint8 * 8)()])
