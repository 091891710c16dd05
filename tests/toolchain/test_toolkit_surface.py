"""The toolkit's names and include paths beside those of its manual, and the forms that need a relaxed dialect."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from support import cli_runner

import ascsim
from ascsim.frontend.headers import include_stubs, toolkit_names


@pytest.fixture(scope="module")
def module():
    return ascsim.load(Path(__file__).parent / "sources" / "toolkit_names.asc")


def load_source(directory, text):
    (directory / "kernel.asc").write_text(text)
    return ascsim.load(directory / "kernel.asc")


def test_intrinsics_masks_and_tensor_address(module):
    y = np.zeros(6, np.float32)
    module.use_intrinsics[1](y)
    assert y.tolist() == [7, 4, 4, 3, 544, 128]


def test_unmodeled_function_is_reported_only_if_it_runs(module):
    y = np.zeros(2, np.float32)
    module.use_unsupported[1](y)
    assert y[1] == 2
    with pytest.raises(Exception, match=r"(?s)unsupported.*ProposalConcat"):
        module.use_unsupported[1](np.ones(2, np.float32))


def test_bits_of_ub_pointer_are_the_hardware_address(module):
    y = np.zeros(2, np.uint64)
    module.read_pointer_bits[1](y)
    assert y.tolist() == [256, 260]


def test_untyped_copy_of_ub_pointer_is_rejected(tmp_path):
    text = """__global__ void run(__gm__ uint64_t* y) { __ubuf__ int array[8]; __ubuf__ int* pointer = array;
    uint64_t bits; __builtin_memcpy(&bits, &pointer, 8); y[0] = bits; }"""
    with pytest.raises(ascsim.BuildError, match=r"kernel\.asc:2: error: a __ubuf__ pointer is copied to an integer"):
        load_source(tmp_path, text)


def test_casts_between_half_and_bfloat16(module):
    y = np.float32([1003.5, 0, 0])
    module.cast_float16[1](y)
    expected = float(ml_dtypes.bfloat16(1003.5))
    assert y.tolist() == [expected, expected, 1003]


def test_ub_pointer_converts_to_an_ordinary_pointer(tmp_path):
    text = """struct Pair { int first, second; __aicore__ int get_sum() { return first + second; } };
    __aicore__ void store_value(int* target) { *target = 3; }
    __global__ void run(__gm__ int* y) {
        __ubuf__ int array[8];
        __ubuf__ Pair* pair = (__ubuf__ Pair*)1024;
        store_value(array);
        *pair = Pair{array[0], 4};
        reinterpret_cast<__ubuf__ fp8_e5m2_t*>(2048)[0] = fp8_e5m2_t(1.0f);
        y[0] = pair->get_sum(), y[1] = (uint64_t)(pair + 1), y[2] = *(__ubuf__ uint8_t*)2048;
    }"""
    y = np.zeros(3, np.int32)
    load_source(tmp_path, text).run[1](y)
    assert y.tolist() == [7, 1032, 0x3C]


def test_all_declarations_compile_together(tmp_path):
    text = toolkit_names.format_declarations(toolkit_names.get_declarations())
    y = np.zeros(1, np.int32)
    load_source(tmp_path, text + "__global__ void run(__gm__ int* y) { y[0] = AscendC::MAX_MUTEXID; }").run[1](y)
    assert y[0] == 27


@pytest.mark.parametrize("name", ["kernel_add.h", "lib/helper.h", "utils/common.h", "add_tiling.h", "/adv_api/x.h"])
def test_missing_header_of_the_user_gets_no_stub(name):
    assert include_stubs.find_stub_text(name) is None


def test_kernel_excluded_by_architecture_test_gets_a_warning(tmp_path, capsys):
    text = """__global__ void excluded(__gm__ int* y) {
        AscendC::TPipe pipe;
    #if __CCE_AICORE__ == 220
        y[0] = 1;
    #endif
    }
    __global__ void included(__gm__ int* y) {
    #if __CCE_AICORE__ == 220
        y[0] = 1;
    #else
        y[0] = 2;
    #endif
    }
    __global__ void empty(__gm__ int* y) {}"""
    load_source(tmp_path, text)
    (warning,) = (line for line in capsys.readouterr().err.splitlines() if ": warning: " in line)
    assert "kernel.asc:3: warning: this architecture test excludes the kernel's code" in warning


def test_error_shows_the_types_of_the_source(tmp_path):
    text = """using namespace AscendC;
    __aicore__ void add(LocalTensor<half> a, LocalTensor<fp8_e5m2_t> b, GlobalTensor<float> c) {
        Add(a, a, b, 8);
        Abs(c, a, 8);
    }"""
    with pytest.raises(ascsim.BuildError) as error:
        load_source(tmp_path, text)
    assert "the arguments are (LocalTensor<half>, LocalTensor<half>, LocalTensor<fp8_e5m2_t>, int)" in str(error.value)
    assert not any(word in str(error.value) for word in ("ascsim::", "_Float16", "Span"))


def test_program_calls_the_tiling_library(tmp_path):
    (tmp_path / "main.asc").write_text("""#include "acl/acl.h"
    #include "tiling/tiling_api.h"
    int main() {
        optiling::SoftMaxTiling tiling;
        AscendC::SoftMaxTilingFunc(AscendC::TensorShape({6, 128}), sizeof(float), 65536, tiling);
        printf("%u %u %u", tiling.get_srcM(), tiling.srcK, tiling.srcSize);
    }""")
    assert cli_runner.assert_success(cli_runner.ascsim("run", tmp_path / "main.asc")) == "6 128 768"


def test_host_tiling_struct_contains_structs_of_the_library(tmp_path):
    (tmp_path / "mixed_tiling.h").write_text("""#include "register/tilingdata_base.h"
    #include "tiling/tiling_api.h"
    namespace optiling {
    BEGIN_TILING_DATA_DEF(MixedTiling)
    TILING_DATA_FIELD_DEF_STRUCT(TCubeTiling, cube);
    TILING_DATA_FIELD_DEF_STRUCT(SoftMaxTiling, softmax);
    END_TILING_DATA_DEF;
    }""")
    text = "__global__ void run(__gm__ int* y) { y[0] = sizeof(MixedTiling), y[1] = offsetof(MixedTiling, softmax); }"
    y = np.zeros(2, np.int32)
    load_source(tmp_path, text).run[1](y)
    assert y.tolist() == [264, 200]
