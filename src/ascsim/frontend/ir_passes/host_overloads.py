"""Binds the calls of host code to the host definition of a function that also has a device definition.

passes/device_functions.py gives the device definition `enable_if(true)`, so overload resolution always selects it.
Its mangled name is that of the host definition with the attribute inserted.
"""

import re

from ascsim.frontend.annotations import DEVICE_FUNCTION
from ascsim.frontend.ir_passes.translation_unit import TranslationUnit
from ascsim.support.llvm.instructions import GLOBAL_NAME
from ascsim.support.llvm.module import Function

_MANGLED_ATTRIBUTE = "Ua9enable_ifILb1EE"
_RETURN_TYPE = re.compile(r"(\S+) @")
_NO_HOST_DEFINITION = (
    "host code uses a function that has a host and a device definition; "
    "ascsim supports that only for non-templates with the same return type, so rename one of the two"
)


def redirect_host_calls(unit: TranslationUnit) -> None:
    module = unit.module
    overloads = {name for name in module.annotations[DEVICE_FUNCTION] if _MANGLED_ATTRIBUTE in name}
    for function in module.functions.values() if overloads else ():
        if function.name in unit.device_names or not overloads & module.references[function.name]:
            continue
        for instruction in function.instructions:
            for name in overloads.intersection(GLOBAL_NAME.findall(instruction.arguments)):
                host = module.functions.get(name.replace(_MANGLED_ATTRIBUTE, ""))
                if not host or _get_return_type(host) != _get_return_type(module.functions[name]):
                    raise unit.create_error(instruction, _NO_HOST_DEFINITION)
                instruction.arguments = re.sub(rf"{re.escape(name)}(?![\w.$])", host.name, instruction.arguments)


def _get_return_type(function: Function) -> str:
    return str(_RETURN_TYPE.findall(function.header)[0])
