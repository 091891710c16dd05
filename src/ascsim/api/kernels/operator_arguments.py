"""The arguments that the vendor's framework passes to an operator's kernel."""

import numpy as np
lazy import ml_dtypes

from ascsim.formats.element_types import Element, resolve_element_type
from ascsim.frontend.template_arguments import TemplateLists, parse_constant
from ascsim.report.errors import KernelError, raise_or_warn
from ascsim.report.findings import Finding
from ascsim.state.finding_codes import FindingCode

_MAX_LISTED_SELECTIONS = 12
# The C++ types that hold two numbers, by the names of their dtypes.
_PACKED_TYPES = {
    "complex32": "complex32",
    "float4_e2m1fn": "fp4x2_e2m1_t",
    "float4_e2m1fn_x2": "fp4x2_e2m1_t",
    "int4": "int4b_t",
}


def convert_macro_value(value: object) -> object:
    """Convert a NumPy, ml_dtypes or PyTorch dtype to the name of its C++ type. Other values are unchanged."""
    if type(value).__module__ == "torch" and type(value).__name__ == "dtype":
        name = str(value).removeprefix("torch.")
        return _PACKED_TYPES.get(name) or resolve_element_type(np.dtype(getattr(ml_dtypes, name, name))).name
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return _PACKED_TYPES.get(np.dtype(value).name) or resolve_element_type(np.dtype(value)).name
    return value.name if isinstance(value, Element) else value


def get_instance_name(kernel: str, templates: TemplateLists, key: int) -> str:
    if (arguments := templates.decode_tiling_key(key)) is None:
        raise KernelError(
            [_make_selection_finding(f"tiling key {key} encodes no template arguments of {kernel}", templates, "error")]
        )
    return f"{kernel}<{templates.format_arguments(arguments)}>"


def warn_unless_selected(instance: str, templates: TemplateLists) -> None:
    """Warn if ASCENDC_TPL_SEL omits `instance`. Such a kernel often has no matching branch, and does nothing."""
    arguments = instance.partition("<")[2].rpartition(">")[0].split(",")
    if not templates.is_selected([parse_constant(word) for word in arguments]):
        raise_or_warn(
            [_make_selection_finding(f"the vendor's build does not instantiate {instance}", templates, "warning")]
        )


def _make_selection_finding(message: str, templates: TemplateLists, severity: str) -> Finding:
    selections = list(dict.fromkeys(templates.describe_selections()))
    listed = ", ".join(selections[:_MAX_LISTED_SELECTIONS]) + ", ..." * (len(selections) > _MAX_LISTED_SELECTIONS)
    return Finding(FindingCode.BAD_ARGUMENT.value, severity, f"{message}; ASCENDC_TPL_SEL has {listed}")
