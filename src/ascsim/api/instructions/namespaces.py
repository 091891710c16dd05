"""The contents of `ascsim.reg`, `ascsim.capi` and `ascsim.basic`: one C++ namespace each."""

import difflib
import functools
from collections.abc import Callable
from typing import Any

from ascsim.api.instructions import dispatch
from ascsim.api.instructions.operands import MaskReg, RegTensor
from ascsim.api.instructions.python_signatures import get_python_name
from ascsim.formats.element_types import ELEMENTS
from ascsim.isa.spec import registry
from ascsim.isa.spec.attributes import Family
from ascsim.isa.spec.declarations import (
    DECLARATIONS,
    USING_DECLARATIONS,
    Alias,
    Constant,
    Declaration,
    Enumeration,
    Opaque,
    get_declaration,
    get_unqualified_name,
)

NAMESPACES = {"ascsim.reg": "Reg", "ascsim.capi": "", "ascsim.basic": "AscendC"}


def _get_python_value(declared: Declaration) -> Any:
    match declared:
        case Enumeration(members=value) | Opaque(structure=value) | Constant(value=value):
            return value
        case Alias(target=target):
            return _get_python_value(get_declaration(target))
    return declared


def _make_constant_factory(value: Any) -> Callable[[], Any]:
    return lambda: value


def list_functions(namespace: str) -> dict[str, str]:
    """Map the Python name of each instruction in `namespace` to its qualified name."""
    return {
        get_python_name(name): name
        for name, overloads in registry.get_overloads_by_name().items()
        if _get_namespace(name) == namespace and overloads[0].attributes.family is not Family.SIMT
    }


def _get_namespace(name: str) -> str:
    return name.partition("::")[0] if "::" in name else ""


def get_module_name(name: str) -> str:
    """Return the module (`reg`, `capi` or `basic`) of the instruction with the qualified `name`."""
    return next(key for key, namespace in NAMESPACES.items() if namespace == _get_namespace(name)).rpartition(".")[2]


@functools.cache
def get_shared_declarations() -> dict[str, Any]:
    """Return all types and constants. Every module exports them, since signatures mix the namespaces."""
    registry.get_overloads()  # importing the families declares their types
    values = {
        declaration.reference: _get_python_value(declaration)
        for declaration in DECLARATIONS.values()
        if not declaration.name.startswith(("op::", "AscendC::Simt::"))
    }
    values |= {get_unqualified_name(name): values[target] for name, target in USING_DECLARATIONS.items()}
    for declaration in DECLARATIONS.values():
        if isinstance(declaration, Enumeration) and not declaration.scoped:
            values |= declaration.members.__members__
    return values


def get_vf_call_name(namespace: str) -> str:
    return "VF_CALL" if namespace == "AscendC" else "asc_vf_call"


@functools.cache
def get_factories(namespace: str) -> dict[str, Callable[[], Any]]:
    """Map each name in `namespace` to a function that creates its value."""
    values = dict(get_shared_declarations())
    if namespace == "Reg":
        values |= {"RegTensor": RegTensor, "MaskReg": MaskReg}
    elif not namespace:
        values |= {f"vector_{name}": functools.partial(RegTensor, element) for name, element in ELEMENTS.items()}
        values["vector_bool"] = MaskReg
    values[get_vf_call_name(namespace)] = dispatch.asc_vf_call
    callables = {
        name: functools.partial(dispatch.get_instruction_function, qualified_name)
        for name, qualified_name in list_functions(namespace).items()
    }
    return {**{name: _make_constant_factory(value) for name, value in values.items()}, **callables}


def _suggest_name(name: str, namespace: str) -> str:
    if modules := [module for module, other in NAMESPACES.items() if name in get_factories(other)]:
        return f"; it is in {' and '.join(modules)}"
    suggestions = difflib.get_close_matches(name, get_factories(namespace))
    return f"; did you mean {' or '.join(suggestions)}?" * bool(suggestions)


def install_attributes(module: dict[str, Any]) -> None:
    """Install `__getattr__` and `__dir__` in the globals `module`, so that its attributes are created on demand."""
    namespace = NAMESPACES[module["__name__"]]

    def get(name: str) -> Any:
        if name.startswith("__") or name not in get_factories(namespace):
            hint = "" if name.startswith("__") else _suggest_name(name, namespace)
            raise AttributeError(f"{module['__name__']} has no {name}{hint}")
        return module.setdefault(name, get_factories(namespace)[name]())

    module.update(__getattr__=get, __dir__=lambda: sorted(get_factories(namespace)))
