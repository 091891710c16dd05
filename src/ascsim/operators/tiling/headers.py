"""Generates the regular parts of the host headers, and the vendor's include paths that forward to them."""

import enum
from pathlib import Path

from ascsim.frontend.headers import operator_macros
from ascsim.operators.tiling import enums
from ascsim.operators.tiling.library import declarations
from ascsim.operators.tiling.platform import MEMORY_RESOURCES
from ascsim.operators.tiling.protocol import Reply, Request

_DTYPES, _FORMATS, _STRING = "std::vector<ge::DataType>", "std::vector<ge::Format>", "const char*"
_CONFIG_SETTERS = {f"{_STRING}, {_STRING}": "ExtendCfgInfo"}
_CPU_SETTERS = _CONFIG_SETTERS | {
    _STRING: "Engine ComputeCost OpKernelLib KernelSo FunctionName",
    "bool": "FlagPartial FlagAsync UserDefined",
}
# The setters of each class, by parameter list.
_SETTERS = {
    "OpParamDef": {
        "": "IgnoreContiguous AutoContiguous Scalar ScalarList OutputShapeDependOnCompute",
        "Option": "ParamType ValueDepend",
        "Option, DependScope": "ValueDepend",
        _DTYPES: "DataType DataTypeList DataTypeForBinQuery",
        _FORMATS: "Format FormatList FormatForBinQuery UnknownShapeFormat",
        "ge::DataType": "To",
        _STRING: "To Follow Comment",
        f"{_STRING}, FollowType": "Follow",
        "uint32_t": "Version",
        "uint64_t": "InitValue",
        "const ScalarVar&": "InitValue",
        "const std::vector<ScalarVar>&": "InitValue",
    },
    "OpAttrDef": {
        "": "Bool Float Int String ListBool ListFloat ListInt ListListInt",
        "Option": "AttrType",
        "bool": "Bool",
        "float": "Float",
        "int64_t": "Int",
        _STRING: "String Comment",
        "std::vector<bool>": "ListBool",
        "std::vector<float>": "ListFloat",
        "std::vector<int64_t>": "ListInt",
        "std::vector<std::vector<int64_t>>": "ListListInt",
        "uint32_t": "Version",
    },
    "OpAICoreConfig": _CONFIG_SETTERS
    | {
        "bool": """DynamicCompileStaticFlag DynamicFormatFlag DynamicRankSupportFlag DynamicShapeSupportFlag
            NeedCheckSupportFlag PrecisionReduceFlag"""
    },
    "OpAICoreDef": {"bool": "LaunchWithZeroEleOutputTensors"},
    "OpAICPUDef": _CPU_SETTERS,
    "OpHostCPUDef": _CPU_SETTERS,
    "OpMC2Def": {
        _STRING: "HcclGroup",
        f"std::vector<{_STRING}>": "HcclGroup",
        "enum HcclServerType": "HcclServerType",
        f"enum HcclServerType, {_STRING}": "HcclServerType",
    },
    "OpDef": {
        "": "EnableFallBack",
        f"CommentSection, {_STRING}": "Comment",
        "FormatCheckOption": "FormatMatchMode",
    },
}


def _list_input_getters(suffix: str) -> str:
    return " ".join(f"Get{kind}Input{suffix}" for kind in ("", "Optional", "Required", "Dynamic"))


# Members that fail as unsupported, by result type.
_UNSUPPORTED_GRAPH_MEMBERS = {
    ("TENSOR_DESC", "ge::TensorDesc"): {
        "graphStatus": "SetUnknownDimNumShape SetShapeRange GetShapeRange GetExpandDimsRule",
        "void": "SetConstData SetExpandDimsRule SetReuseInputIndex",
        "bool": "GetConstData",
    },
    ("TENSOR", "ge::Tensor"): {
        "graphStatus": """SetTensorDesc SetData IsValid SetOriginShapeDimNum SetOriginShapeDim SetOriginFormat
            SetShapeDimNum SetShapeDim SetFormat SetDataType SetPlacement SetExpandDimsRule GetExpandDimsRule
            ResetData""",
        "TensorDesc": "GetTensorDesc",
        "Tensor": "Clone",
        "uint8_t*": "GetData",
        "size_t": "GetSize GetOriginShapeDimNum GetShapeDimNum",
        "int64_t": "GetOriginShapeDim GetShapeDim",
        "Format": "GetFormat GetOriginFormat",
        "DataType": "GetDataType",
        "Placement": "GetPlacement",
    },
    ("OPERATOR", "ge::Operator"): {
        "graphStatus": """GetName GetOpType GetAttr GetInputConstData TryGetInputDesc UpdateInputDesc UpdateOutputDesc
            UpdateDynamicInputDesc UpdateDynamicOutputDesc GetAllAttrNamesAndTypes InferShapeAndType VerifyAllAttr""",
        "TensorDesc": """GetInputDesc GetInputDescByName GetOutputDesc GetOutputDescByName GetDynamicInputDesc
            GetDynamicOutputDesc""",
        "size_t": "GetInputsSize GetOutputsSize",
        "int32_t": "GetDynamicInputNum GetDynamicOutputNum",
        "bool": "IsEmpty",
        "Operator&": "SetAttr SetInput AddControlInput",
    },
}
_UNSUPPORTED_CONTEXTS = {
    "InferShapeRangeContext": {
        "const Range<Shape>*": _list_input_getters("ShapeRange"),
        "const TensorRange*": _list_input_getters("TensorRange"),
        "Range<Shape>*": "GetOutputShapeRange",
    },
    "InferFormatContext": {
        "StorageFormat*": _list_input_getters("Format")
        + " GetOutputFormat GetRequiredOutputFormat GetDynamicOutputFormat",
        "const Shape*": _list_input_getters("Shape"),
        "const Tensor*": _list_input_getters("Tensor"),
    },
    "OpCheckContext": {"const StorageShape*": "GetInputShape GetOutputShape", "const Tensor*": "GetInputTensor"},
    "ExeResGenerationContext": {
        "const StorageShape*": "GetInputShape GetOutputShape",
        "bool": "IsConstInput GetStrAttrVal SetStrAttrVal GetIntAttrVal SetIntAttrVal",
        "int64_t": "GetStreamId GetOpId",
        "std::vector<int64_t>": "GetWorkspaceBytes",
        "void": "SetWorkspaceBytes",
    },
    **{
        name: {
            "const Tensor*": _list_input_getters("Tensor")
            + " GetOutputTensor GetRequiredOutputTensor GetDynamicOutputTensor",
            "void*": "GetStream MallocWorkspace GetOpExecuteFunc",
            "void": "FreeWorkspace",
            "bool": "GetDeterministic",
            "int32_t": "GetPrecisionMode",
        }
        for name in ("OpExecuteContext", "OpExecutePrepareContext", "OpExecuteLaunchContext")
    },
}

_RUNTIME_HEADERS = """base_type compute_node_info context_extend continuous_vector exe_res_generation_context
    expand_dims_type extended_kernel_context infer_datatype_context infer_shape_context infer_shape_range_context
    kernel_context kernel_run_context op_execute_context op_execute_launch_context op_execute_prepare_context range
    runtime_attrs runtime_tensor shape storage_format storage_shape stride tensor tensor_data tiling_context
    tiling_data tiling_parse_context"""
_GRAPH_HEADERS = """ascend_string c_types compiler_def error_codes ge_error_codes infer_format_context operator tensor
    graph types utils/type_utils"""
_REGISTER_HEADERS = """device_op_impl_registry op_config_registry op_ct_impl_registry op_def op_def_factory
    op_def_registry op_impl_kernel_registry op_impl_registry register_types"""
_PLATFORM_HEADERS = "platform_ascendc soc_spec"


def _list_paths(directories: str, names: str) -> list[str]:
    return [f"{directory}/{name}" for directory in directories.split() for name in names.split()]


# The include paths, without ".h", that forward to each of ascsim's headers.
_INCLUDE_PATHS = {
    "prelude": [
        *_list_paths("exe_graph/runtime runtime", _RUNTIME_HEADERS),
        *_list_paths("graph external/graph", _GRAPH_HEADERS),
        *_list_paths("register", _REGISTER_HEADERS),
        *_list_paths("platform tiling/platform utils/tiling/platform", _PLATFORM_HEADERS),
        *("platform_ascendc", "aclnn/opdev/platform", "utils/extern_math_util", "ge_common/ge_error_codes"),
    ],
    "logging": ["base/err_msg", "dlog_pub", "base/dlog_pub", "alog_pub", "base/alog_pub", "slog", "toolchain/slog"],
    "std_names": _list_paths("platform", "platform_info platform_info_def platform_infos_def"),
    "context_builder": _list_paths("base/context_builder", "op_tiling_context_builder context_holder"),
    "securec": ["securec"],
    "tiling_data": ["register/tilingdata_base"],
    "template_argument": _list_paths("ascendc/host_api/tiling tiling utils/tiling", "template_argument"),
    "generated_library": declarations.INCLUDE_PATHS,
}


def write_headers(output_directory: Path) -> None:
    """Write the generated headers, which complement those in `include/`."""
    template_macros = operator_macros.generate_headers()["ascsim/generated_macros.h"].removeprefix("#pragma once\n")
    generated = {
        "enums": _format_enums(),
        "setters": "\n".join(_format_setters(name, setters) for name, setters in _SETTERS.items()),
        "contexts": "\n".join(
            f"struct {name} : ExtendedKernelContext {{ {_format_unsupported(f'gert::{name}', members)} }};"
            for name, members in _UNSUPPORTED_CONTEXTS.items()
        ),
        "template_macros": template_macros,
        "runtime": _format_runtime_tables(),
        "library": declarations.format_header(),
    }
    texts = {f"ascsim_host/generated_{name}": text for name, text in generated.items()}
    for header, paths in _INCLUDE_PATHS.items():
        texts |= dict.fromkeys(paths, f'#include "ascsim_host/{header}.h"')
    for name, text in texts.items():
        path = output_directory / f"{name}.h"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#pragma once\n{text}\n")


def _format_enums() -> str:
    lines = [enums.format_enums(namespace, members) for namespace, members in enums.ENUMS.items()]
    codes = ", ".join(f"{name} = {code}" for name, code in enums.STATUS_CODES.items())
    lines.append(f"namespace ge {{ using graphStatus = uint32_t; constexpr graphStatus {codes}; }}")
    for (macro, name), members in _UNSUPPORTED_GRAPH_MEMBERS.items():
        lines.append(f"#define ASCSIM_{macro}_UNSUPPORTED {_format_unsupported(name, members)}")
    return "\n".join(lines)


def _format_unsupported(class_name: str, members: dict[str, str]) -> str:
    pairs = ((result, name) for result, names in members.items() for name in names.split())
    return " ".join(f"ASCSIM_UNSUPPORTED({result}, {class_name}, {name})" for result, name in pairs)


def _format_setters(class_name: str, setters: dict[str, str]) -> str:
    lines = [f"#define ASCSIM_SETTERS_{class_name}"]
    for signature, names in setters.items():
        types = signature.split(", ") if signature else []
        parameters = ", ".join(f"{type} a{index}" for index, type in enumerate(types))
        values = ", ".join(f"ascsim::host::ToJson(a{index})" for index in range(len(types)))
        lines += (
            f'{class_name}& {name}({parameters}) {{ return Record("{name}", {{{values}}}), *this; }}'
            for name in names.split()
        )
    return " \\\n".join(lines)


def _format_runtime_tables() -> str:
    def get_size(name: str) -> int:
        bit_count = enums.BIT_COUNTS.get(name, -8)
        return 1000 + bit_count if bit_count % 8 else bit_count // 8

    def format_enum(kind: type[enum.IntEnum]) -> str:
        return enums.format_enums("", {f"enum class {kind.__name__}": enums.join_members(kind.__members__)})

    dtypes = (
        f'{{{n}, "{name.replace("BF16", "BFLOAT16")}", {get_size(name)}}}' for name, n in enums.DATA_TYPES.items()
    )
    formats = (f'{{{n}, "{name.removeprefix("FORMAT_")}"}}' for name, n in enums.FORMATS.items())
    memories = (f'{{"{label}", "{key}"}}' for label, key in MEMORY_RESOURCES)
    return f"""namespace {{
{format_enum(Request)}
{format_enum(Reply)}
constexpr struct {{ int value; const char* name; int size; }} DATA_TYPES[] = {{{", ".join(dtypes)}}};
constexpr struct {{ int value; const char* name; }} FORMATS[] = {{{", ".join(formats)}}};
constexpr const char* MEMORY_RESOURCES[][2] = {{{", ".join(memories)}}};
}}"""
