"""Host code is built and run unmodified. Most cases share the one operator in `repository/`."""

import struct
from pathlib import Path

import numpy as np
import pytest

from ascsim.frontend.build_errors import BuildError
from ascsim.operators.tiling.errors import TilingError
from ascsim.operators.tiling.host_operator import TensorSpec
from ascsim.operators.tiling.platform import Platform
from ascsim.support.symbolizer import SourceLocation
from ascsim.toolchain.host_build import load_host_operator
from ascsim.toolchain.tiling_declarations import read_tiling_structs

DIRECTORY = Path(__file__).resolve().parent
OPERATOR = DIRECTORY / "repository/math/probe"
TILING_SOURCE = OPERATOR / "op_host/arch35/probe_tiling.cpp"
X = TensorSpec((4,), "DT_BF16", data=bytes(8))
DIMS = TensorSpec((2,), "DT_INT64", data=np.array([7, 9], np.int64))
Y = TensorSpec((7, 9), "DT_BF16")
CUSTOM_OPERATOR = """
#include "register/op_def_registry.h"
#include "key.h"
struct Custom : ops::OpDef {
    Custom(const char* name) : OpDef(name) {
        Input("x").DataType({ge::DT_FLOAT});
        Output("y").Follow("x");
        SetInferDataType([](gert::InferDataTypeContext* c) { return c->SetOutputDataType(0, ge::DT_BOOL); });
        AICore().SetTiling([](gert::TilingContext* c) { return c->SetTilingKey(KEY); });
    }
};
OP_ADD(Custom);
"""


def load_probe(**options):
    return load_host_operator(OPERATOR, [DIRECTORY / "repository/common/inc"], [DIRECTORY / "support"], **options)


def find_marker(name):
    lines = TILING_SOURCE.read_text().splitlines()
    return SourceLocation(
        str(TILING_SOURCE), next(n for n, line in enumerate(lines, 1) if line.endswith(f"// at: {name}"))
    )


@pytest.fixture(scope="module")
def probe():
    with load_probe(platform=Platform(vector_core_count=10, ub_size=1234)) as operator:
        yield operator


def test_definition_merges_the_chip_config_and_expands_lists(probe):
    definition = probe.definition
    (xs, bias, dims), (y,) = definition.inputs, definition.outputs
    assert xs.dtypes == bias.dtypes == y.dtypes == ("DT_FLOAT", "DT_FLOAT", "DT_BF16", "DT_BF16")
    assert dims.dtypes == ("DT_INT64", "DT_INT32") * 2
    assert (xs.is_list, bias.is_optional, dims.is_value_dependent, xs.is_value_dependent) == (True, True, True, False)
    assert y.initial_values == (0,) * 4
    assert [attribute.default for attribute in definition.attributes] == ["", 0.5, [[1], [2, 3]]]
    assert definition.config == {"opFile.value": 'probe_"apt"'}


def test_shape_inference_of_a_dependency_reads_input_values(probe):
    assert probe.infer_outputs([[X, X], None, DIMS]) == [Y]


@pytest.mark.parametrize("action", ["", "in place"])
def test_tiling_has_every_result(probe, action):
    tiling = probe.compute_tiling([[X] * 5, X, DIMS], [Y], {"action": action, "scale": 3, "groups": [[], [4, 5, 6]]})
    assert tiling.key == 1 | 2 << 1 | 27 << 5  # 5 is the third declared count, and DT_BF16 is 27
    assert (tiling.block_count, tiling.local_memory_size, tiling.schedule_mode) == (4, 1234, 1)
    assert tiling.workspace_sizes == (0, 96)
    softmax = (3, 40, 120, 3, 8, 24, 3, 40, 120, 3, 8, 24, 1, 0, 0, 0)
    assert tiling.data == struct.pack("<B7xf4x6i16I", 1, 3.0, 7, 6, 0, 1, 16000, 2048, *softmax)


@pytest.mark.parametrize(
    ("action", "kind", "message"),
    [
        ("silent", "refused", "Tiling of Probe returned GRAPH_PARAM_INVALID"),
        ("log", "refused", "9 rows are too many"),
        ("null", "crash", "SIGSEGV"),
        ("throw", "crash", "threw an exception: vector"),
        ("member", "unsupported", "gert::RuntimeAttrs::GetTensor"),
        ("library", "unsupported", "GetTransposeMaxMinTmpSize"),
        ("zero", "refused", "invalid arguments in GetSoftMaxMinTmpSize"),
    ],
)
def test_failure_names_its_line_and_the_next_call_works(probe, action, kind, message):
    with pytest.raises(TilingError, match=message) as raised:
        probe.compute_tiling([[X], None, DIMS], [Y], {"action": action})
    assert (raised.value.kind, raised.value.location) == (kind, find_marker(action))
    assert probe.compute_tiling([[X], None, DIMS], [Y]).key == 27 << 5


def test_host_code_builds_a_context_of_its_own(probe):
    assert probe.compute_tiling([[X], None, DIMS], [Y], {"action": "nested"}).key == 6 * 7 * 2


def test_infinite_loop_times_out():
    with load_probe(timeout=0.5) as operator, pytest.raises(TilingError, match=r"timeout of 0\.5 s") as raised:
        operator.compute_tiling([[X], None, DIMS], [Y], {"action": "loop"})
    assert raised.value.location == find_marker("loop")


def test_exit_reports_status_and_output(probe):
    with pytest.raises(TilingError, match=r"status 3\s+last output"):
        probe.compute_tiling([[X], None, DIMS], [Y], {"action": "exit"})


def test_undeclared_template_argument_is_refused(probe):
    with pytest.raises(TilingError, match="COUNT = 3 is not in") as raised:
        probe.compute_tiling([[X] * 3, None, DIMS], [Y])
    assert raised.value.location == find_marker("key")


@pytest.mark.parametrize(
    ("inputs", "attributes", "error", "message"),
    [
        ([[TensorSpec((1,), "DT_INT8")], None, DIMS], {}, TypeError, "does not support xs=DT_INT8"),
        ([[X]], {}, TypeError, "dims must be one tensor"),
        ([[X], None, DIMS], {"scal": 1}, TypeError, "no attribute scal"),
        ([[X], None, DIMS], {"scale": "1"}, TypeError, "scale must be of type Float"),
        ([[X], None, TensorSpec((3,), "DT_INT64", data=bytes(8))], {}, ValueError, "must have 24 bytes, got 8"),
        ([[TensorSpec((1,) * 26, "DT_FLOAT")], None, DIMS], {}, ValueError, "at most 25 dimensions"),
    ],
)
def test_invalid_arguments_are_rejected(probe, inputs, attributes, error, message):
    with pytest.raises(error, match=message):
        probe.infer_outputs(inputs, attributes)


def test_custom_operator_is_rebuilt_after_a_header_edit(tmp_path):
    host = tmp_path / "my operator #1" / "op_host"
    host.mkdir(parents=True)
    (host / "custom.cpp").write_text(CUSTOM_OPERATOR)
    for key in (5, 6):
        (host / "key.h").write_text(f"#define KEY {key}")
        with load_host_operator(host.parent) as operator:
            inputs = [TensorSpec((2, 3), "DT_FLOAT")]
            outputs = operator.infer_outputs(inputs)
            assert outputs == [TensorSpec((2, 3), "DT_BOOL")]
            assert operator.compute_tiling(inputs, outputs).key == key


def test_missing_support_source_names_the_symbol_and_the_option():
    with pytest.raises(BuildError, match=r"(?s)DivideUp.*--host-sources"):
        load_host_operator(OPERATOR, [DIRECTORY / "repository/common/inc"])


def test_struct_layouts_come_from_the_compiler_despite_a_missing_header():
    result = read_tiling_structs([OPERATOR / "op_host/probe_tiling.h"], [])
    layout = result.structs["ProbeTiling"]
    assert [(field.name, field.type, field.dimensions, field.offset) for field in layout.fields] == [
        ("has_bias", "unsigned char", (), 0),
        ("inner", "Inner", (), 8),
        ("words", "int", (6,), 16),
        ("softmax", "SoftMaxTiling", (), 40),
    ]
    assert layout.size == 104
    assert result.structs["Inner"].format_definition() == "struct alignas(8) Inner { float scale; };"
    assert result.get_registrations("probe") == {None: "ProbeTiling", 7: "Inner"}


def test_struct_that_does_not_compile_is_an_error(tmp_path):
    header = tmp_path / "tiling.h"
    header.write_text("BEGIN_TILING_DATA_DEF(Bad) TILING_DATA_FIELD_DEF_ARR(int, UNKNOWN_COUNT, a) END_TILING_DATA_DEF")
    result = read_tiling_structs([header], [])
    assert "Bad" not in result.structs
    assert "UNKNOWN_COUNT" in result.errors["Bad"]


def test_tiling_is_found_in_another_operator(tmp_path):
    sources = {
        "first": "struct First : ops::OpDef { using OpDef::OpDef; };\nOP_ADD(First);",
        "second": "IMPL_OP_OPTILING(First).Tiling([](gert::TilingContext* c) { return c->SetTilingKey(8); });",
    }
    for name, text in sources.items():
        (tmp_path / "math" / name / "op_host").mkdir(parents=True)
        (tmp_path / "math" / name / "op_host/host.cpp").write_text(f'#include "register/op_def.h"\n{text}')
    with load_host_operator(tmp_path / "math/first") as operator:
        assert operator.compute_tiling([], []).key == 8
