"""The element type that `DTYPE_X` declares for the untyped kernel parameter `x`."""

import re
from collections.abc import Mapping
from dataclasses import replace

from ascsim.api.kernels.entry_table import EntrySignature
from ascsim.formats.element_types import ELEMENTS, uint8_t, void
from ascsim.frontend.headers.operator_macros import CXX_TYPES, add_implied_defines

_PARENTHESIZED = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"


def _read_parameter_names(function_name: str, text: str) -> list[str]:
    """Return the parameter names of `function_name` in the preprocessed `text`, or [] if they are ambiguous."""
    text = re.sub(r"(?m)^#.*", "", text)
    definitions = re.findall(rf"void\s+{re.escape(function_name)}\s*({_PARENTHESIZED})\s*\{{", text)
    name_lists = {
        tuple(" ".join(re.findall(r"\w+", parameter.partition("=")[0])[-1:]) for parameter in parameters.split(","))
        for parameters in (re.sub(rf"<[^<>]*>|{_PARENTHESIZED}", "", definition[1:-1]) for definition in definitions)
    }
    return list(name_lists.pop()) if len(name_lists) == 1 else []


def add_dtype_macros(signature: EntrySignature, text: str, defines: Mapping[str, object]) -> EntrySignature:
    """Return `signature` with `dtype_macro` set in each parameter that `defines` has a macro for."""
    macros = add_implied_defines({name: str(value) for name, value in defines.items()})
    if not signature.parameters or not any(name.startswith("DTYPE_") for name in macros):
        return signature
    names = _read_parameter_names(signature.name.partition("<")[0].rpartition("::")[2].strip(), text)
    if len(names) != len(signature.parameters):
        return signature
    parameters = []
    for name, parameter in zip(names, signature.parameters, strict=True):
        macro = f"DTYPE_{name.upper()}"
        type_name = macros.get(macro, "")
        element = ELEMENTS.get(type_name) or ELEMENTS.get(CXX_TYPES.get(macros.get(f"ORIG_{macro}", ""), ""))
        is_untyped = parameter.is_pointer and (parameter.element in (uint8_t, void) or parameter.kind == "v")
        parameters.append(replace(parameter, dtype_macro=(macro, element)) if element and is_untyped else parameter)
    return replace(signature, parameters=tuple(parameters))
