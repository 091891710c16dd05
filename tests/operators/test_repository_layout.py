"""An operator in a repository: its kernel file, its staged includes and the tiling that its host code declares."""

import struct
from pathlib import Path

import numpy as np
import pytest

import ascsim

EXAMPLE = Path(__file__).parents[2] / "examples" / "soft_sign"
FILES = {
    "CMakeLists.txt": "",
    "common/inc/op_kernel/platform.h": "constexpr int kCommon = 1;",
    "norm/other/op_kernel/arch35/other.h": '#include "../../inc/platform.h"\nconstexpr int kOther = 10 * kCommon;',
    "math/near/op_kernel/near.h": "constexpr int kNear = 100;",
    "math/row_sum/op_kernel/row_sum.cpp": "#error this one is for other chips",
    "math/row_sum/op_kernel/row_sum_apt.cpp": """\ufeff#include "../other/arch35/other.h"\r
        #include "near/near.h"
        #include "atvoss/util/dag.h"
        extern "C" __global__ __aicore__ void row_sum(__gm__ int64_t* out, GM_ADDR tiling) {
            GET_TILING_DATA(data, tiling);
            if (TILING_KEY_IS(1)) *out = kOther + kNear + kLibrary + data.rows.sizes[5] + data.count;
        }""",
    "math/row_sum/op_host/limits.h": "constexpr int32_t HALF_RANK = 3; // 维度\n#define RANK (2 * HALF_RANK)",
    "math/row_sum/op_host/arch22/row_sum_tiling.h": """
        BEGIN_TILING_DATA_DEF(Older) TILING_DATA_FIELD_DEF(int8_t, count) END_TILING_DATA_DEF
        REGISTER_TILING_DATA_CLASS(RowSum, Older)""",
    "math/row_sum/op_host/arch35/row_sum_tiling.h": """#include "../limits.h"
        #include <graph/only_in_cann.h>
        namespace optiling {
        BEGIN_TILING_DATA_DEF(Rows)
        TILING_DATA_FIELD_DEF_ARR(int16_t, RANK, sizes)
        END_TILING_DATA_DEF
        BEGIN_TILING_DATA_DEF(RowSumTilingData)
        TILING_DATA_FIELD_DEF(uint8_t, mode);
        // TILING_DATA_FIELD_DEF(uint64_t, removed);
        TILING_DATA_FIELD_DEF(int32_t, count);
        TILING_DATA_FIELD_DEF_STRUCT(Rows, rows);
        END_TILING_DATA_DEF;
        REGISTER_TILING_DATA_CLASS(RowSum, RowSumTilingData)
        }""",
    "../opbase/pkg_inc/op_common/atvoss/util/dag.h": "constexpr int kLibrary = 1000;",
}


@pytest.fixture(scope="module")
def operator(tmp_path_factory):
    root = tmp_path_factory.mktemp("directories") / "ops [算子]"
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode("gbk" if "op_host" in name else "utf-8") + b"\n")
    return root / "math/row_sum"


@pytest.mark.parametrize("within", ["", "op_kernel", "op_kernel/row_sum_apt.cpp"])
def test_operator_directory_is_loaded(operator, within):
    module = ascsim.load(operator / within, include_dirs=[operator.parents[2] / "opbase"], tiling_key=1)
    tiling = module.struct("optiling::RowSumTilingData", mode=9, count=2, rows={"sizes": range(6)})
    out = np.zeros(1, np.int64)
    module.row_sum[1](out, tiling)
    assert (out[0], bytes(tiling)) == (1117, struct.pack("<B3xi6h4x", 9, 2, *range(6)))


def test_missing_opbase_error_names_option(operator):
    with pytest.raises(
        ascsim.BuildError, match=r"help: atvoss/util/dag.h is part of the vendor's opbase.*include_dirs"
    ):
        ascsim.load(operator)


def test_directory_without_kernel_is_rejected(operator):
    with pytest.raises(ascsim.BuildError, match="no op_kernel"):
        ascsim.load(operator.parent)


@pytest.mark.parametrize(("name", "key"), [("float32", 1), ("float16", 2), ("bfloat16", 2)])
def test_pytorch_tensors(name, key):
    torch = pytest.importorskip("torch")
    x = torch.linspace(-9, 9, 5001).to(getattr(torch, name))
    y = torch.zeros_like(x)
    module = ascsim.load(EXAMPLE, defines={"DTYPE_X": x.dtype}, tiling_key=key)
    tiling = module.struct("SoftSignTilingData", total=x.numel(), tile=torch.tensor(512))
    module.soft_sign[3](x.requires_grad_(), y, ascsim.workspace(), tiling)
    assert torch.equal(y, torch.nn.functional.softsign(x.float()).to(x.dtype))


def test_external_source_includes_kernel(operator, tmp_path):
    (tmp_path / "wrapper.cpp").write_text('#include "row_sum_apt.cpp"\n')
    directories = [operator / "op_kernel", operator.parents[2] / "opbase"]
    module, out = ascsim.load(tmp_path / "wrapper.cpp", include_dirs=directories, tiling_key=1), np.zeros(1, np.int64)
    module.row_sum[1](out, module.struct("RowSumTilingData"))
    assert out[0] == 1110


def test_flat_operator_directory(tmp_path):
    (tmp_path / "tiling.h").write_text((EXAMPLE / "op_host/soft_sign_tiling.h").read_text())
    kernel = "__global__ void tile_of(__gm__ int* out, GM_ADDR from) { GET_TILING_DATA(data, from); *out = data.tile; }"
    (tmp_path / "kernel.cpp").write_text(kernel)
    module, out = ascsim.load(tmp_path), np.zeros(1, np.int32)
    module.tile_of[1](out, module.struct("SoftSignTilingData", tile=5))
    assert out[0] == 5


def write_scale_operator(directory, fields):
    (directory / "op_kernel").mkdir(parents=True)
    (directory / "op_host").mkdir()
    (directory / "op_host/scale_tiling.h").write_text(
        f"BEGIN_TILING_DATA_DEF(ScaleData)\n{fields}\nEND_TILING_DATA_DEF;\n"
        "REGISTER_TILING_DATA_CLASS(Scale, ScaleData)\n"
    )
    (directory / "op_kernel/scale.cpp").write_text(
        "__global__ void scale(__gm__ int64_t* y, GM_ADDR tiling) { GET_TILING_DATA(data, tiling); *y = data.total; }"
    )
    return directory


def test_struct_is_preprocessed_and_backup_header_is_not_used(tmp_path):
    fields = "#if 0\nTILING_DATA_FIELD_DEF(int64_t, unused);\n#endif\nTILING_DATA_FIELD_DEF(int64_t, total);"
    operator = write_scale_operator(tmp_path / "math/scale", fields)
    header = operator / "op_host/scale_tiling.h"
    header.with_name(".#scale_tiling.h").symlink_to("editor-lock")
    header.with_name("scale_tiling copy.h").write_text(header.read_text().replace("int64_t", "int8_t"))
    with pytest.raises(ascsim.BuildError, match="define ScaleData differently"):
        ascsim.load(operator)
    header.with_suffix(".cpp").write_text('#include "scale_tiling.h"\n')
    y = np.zeros(1, np.int64)
    ascsim.load(operator).scale[1](y, np.array([1000], np.int64))
    assert y[0] == 1000


def test_error_in_struct_is_reported_at_its_line(tmp_path):
    with pytest.raises(ascsim.BuildError, match=r"scale_tiling.h:2: error: .*Missing"):
        ascsim.load(write_scale_operator(tmp_path / "math/scale", "TILING_DATA_FIELD_DEF(Missing, total);"))
