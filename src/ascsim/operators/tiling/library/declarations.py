"""Generates the C++ declarations of the library. Each function forwards to `ascsim_call_tiling_library`."""

from collections.abc import Iterator, Sequence

from ascsim.frontend.headers.operator_macros import DATA_TYPES
from ascsim.operators.tiling.enums import format_enums, join_members
from ascsim.operators.tiling.library.registry import CONFIGS, ENUMS, FUNCTIONS, TILING_STRUCTS, Function

_HEADER_NAMES = {
    "activation": "geglu gelu logsoftmax reglu sigmoid silu softmax swiglu swish",
    "filter": "dropout",
    "index": "arithprogression",
    "math": """acos acosh asin asinh atan atanh axpy bitwise_and bitwise_not bitwise_or bitwise_xor ceil clamp cos cosh
        cumsum digamma erf erfc exp floor fma fmod frac hypot is_inf is_nan lgamma log logical_and logical_ands
        logical_not logical_or logical_ors logical_xor power rint round sign sin sincos sinh tan tanh trunc where
        xor""",
    "normalization": """batchnorm deepnorm groupnorm layernorm layernorm_grad layernorm_grad_beta normalize rmsnorm
        welfordfinalize""",
    "pad": "broadcast pad",
    "quantization": "antiquantize ascend_antiquant ascend_dequant ascend_quant dequantize quantize",
    "reduce": "mean reduce reduce_xor_sum sum",
    "select": "selectwithbytesmask",
    "sort": "sort topk",
    "transpose": "confusion_transpose transdata",
}
INCLUDE_PATHS = [
    "tiling_api",
    "kernel_tiling/kernel_tiling",
    *(f"{root}/tiling_api" for root in ("tiling", "adv_api", "lib")),
    *(
        f"{root}/{family}/{name}_{suffix}"
        for root in ("tiling", "adv_api")
        for family, names in _HEADER_NAMES.items()
        for name in names.split()
        for suffix in ("tiling", "tiling_intf")
    ),
]
_CXX_TYPES = {
    "u32": "uint32_t",
    "i32": "int32_t",
    "out": "uint32_t&",
    "dtype": "ge::DataType",
    "shape": "const ge::Shape&",
    "platform": "const platform_ascendc::PlatformAscendC&",
    **{name: f"const {name}&" for name in CONFIGS},
}


def format_header() -> str:
    """Return the header for host code that is compiled apart from any kernel."""
    lines = ['#include "ascsim_host/library_call.h"', *_format_configs()]
    for name, types in TILING_STRUCTS.items():
        members = " ".join(f"{type} {field}{{}};" for field, type in types.items())
        macros = " ".join(f"TILING_DATA_FIELD_DEF({type}, {field})" for field, type in types.items())
        lines.append(f"namespace AscendC::tiling {{ struct {name} {{ {members} }}; }}")
        lines.append(f"namespace optiling {{ BEGIN_TILING_DATA_DEF({name}) {macros} END_TILING_DATA_DEF }}")
    return "\n".join([*lines, "#ifndef ASCSIM_TILING_LAYOUTS", format_functions(), "#endif"])


def format_program_header() -> str:
    """Return the header for a program with kernels, in which the host and the device share each struct."""
    lines = ["#pragma once", '#include "ascsim/host_tiling.h"', '#include "ascsim/tiling_library.h"']
    lines += [f'#pragma push_macro("{name}")\n#undef {name}' for name in DATA_TYPES]
    lines.append(format_enums("ge", {"enum DataType : int": join_members(DATA_TYPES)}))
    lines += [f'#pragma pop_macro("{name}")' for name in DATA_TYPES]
    lines += ["#ifndef ASCSIM_INLINE  // plain C++ has no prelude", *_format_configs()]
    for name, types in TILING_STRUCTS.items():
        members = " ".join(f"{type} {field}{{}}; ASCSIM_ACCESSORS({field})" for field, type in types.items())
        lines.append(f"namespace AscendC::tiling {{ struct {name} {{ ASCSIM_TILING_METHODS {members} }}; }}")
    lines += ["#endif", *(f"namespace optiling {{ using AscendC::tiling::{name}; }}" for name in TILING_STRUCTS)]
    return "\n".join([*lines, format_functions(("tiling",)), ""])


def _format_configs() -> Iterator[str]:
    yield format_enums("AscendC", {f"enum class {name}": members for name, members in ENUMS.items()})
    for name, fields in CONFIGS.items():
        members = " ".join(f"{type} {field}{{{default}}};" for type, field, default in fields)
        yield f"namespace AscendC {{ struct {name} {{ {members} }}; }}"


def format_functions(struct_namespaces: Sequence[str] = ("optiling", "tiling")) -> str:
    """Return the functions, with one overload for each of the `struct_namespaces` if they take a tiling struct."""
    definitions = (line for item in FUNCTIONS.items() for line in _format_overloads(*item, struct_namespaces))
    return "\n".join(["namespace AscendC {", *definitions, "}"])


def _format_overloads(key: str, function: Function, struct_namespaces: Sequence[str]) -> Iterator[str]:
    inputs, stores = [], []
    for index, kind in enumerate(function.kinds):
        if kind == "out" or kind in TILING_STRUCTS:
            stores.append(f"call.Store(a{index}); ")
        elif kind != "platform":
            inputs += [f"a{index}.{field}" for _, field, _ in CONFIGS[kind]] if kind in CONFIGS else [f"a{index}"]
    result = _CXX_TYPES.get(function.result, function.result)
    pushes = "".join(f"call.Push({each}); " for each in inputs)
    body = f'ascsim::host::LibraryCall call; {pushes}call.Run("{key}"); {"".join(stores)}'
    has_struct = any(kind in TILING_STRUCTS for kind in function.kinds)
    for namespace in struct_namespaces if has_struct else ("",):
        parameters = []
        for index, parameter in enumerate(function.parameters):
            kind, separator, default = parameter.partition("=")
            type = f"{namespace}::{kind}&" if kind in TILING_STRUCTS else _CXX_TYPES.get(kind, kind)
            parameters.append(f"{type} a{index}{separator}{default}")
        yield f"inline {result} {function.name}({', '.join(parameters)}) {{ {body}return ({result})call.GetResult(); }}"
