"""Selects the overload, element types and modes for a call from Python."""

import ctypes
import enum
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ascsim.api import scalar_encoding
from ascsim.api.instructions.operands import MaskReg, Pointer, Ref, RegTensor
from ascsim.api.instructions.python_signatures import (
    TYPED_OPERAND_KINDS,
    format_prototype,
    get_keyword_parameters,
    get_parameter_name,
    list_explicit_types,
)
from ascsim.formats.element_types import ELEMENTS, Element, resolve_element_type, void
from ascsim.isa.spec.declarations import (
    Enumeration,
    Opaque,
    Record,
    evaluate_default,
    find_declaration,
    get_unqualified_name,
)
from ascsim.isa.spec.overloads import Overload
from ascsim.isa.spec.signatures import Parameter
from ascsim.isa.spec.specializations import Specialization

_MAX_LISTED_OVERLOADS = 3
_TYPE_SPECIFIER = type | np.dtype | Element | str


def _get_unmet_requirement(parameter: Parameter, argument: Any) -> str | None:
    """Describe the argument that `parameter` requires, or return None if `argument` matches."""
    is_match: bool
    match find_declaration(parameter.declared), parameter.kind:
        case Enumeration(members=members, scoped=scoped), _:
            is_match = isinstance(argument, members) or (type(argument) is int and not scoped)
            requirement = f"a member of {parameter.declared}"
        case Record(values=python_type) | Opaque(structure=python_type), _:
            is_match, requirement = isinstance(argument, python_type), f"of type {parameter.declared}"
        case _, "reg":
            is_match, requirement = isinstance(argument, RegTensor), "a RegTensor"
        case _, "mask":
            is_match, requirement = isinstance(argument, MaskReg), "a MaskReg"
        case _, "ub" | "tensor":
            is_match, requirement = isinstance(argument, Pointer) and not argument.is_global, "a pointer from core.ub"
        case _, "gm" | "gmtensor":
            is_match, requirement = (
                isinstance(argument, Pointer) and argument.is_global,
                "a pointer from core.global_memory",
            )
        case _, "host":
            is_match, requirement = isinstance(argument, list | tuple | np.ndarray | ctypes.Array), "a list of numbers"
        case _ if parameter.indirection:
            is_match, requirement = isinstance(argument, Ref) or scalar_encoding.is_number(argument), "an ascsim.Ref"
        case _:
            is_match, requirement = scalar_encoding.is_number(argument), "a number"
    return None if is_match else requirement


def _describe_argument(argument: Any) -> str:
    match argument:
        case RegTensor():
            return f"RegTensor<{argument.element}>"
        case Pointer():
            return f"{'__gm__' if argument.is_global else '__ubuf__'} {argument.element}*"
        case enum.Enum():
            return f"{type(argument).__name__}.{argument.name}"
        case type():
            return argument.__name__
        case str() | Element() | np.dtype() | None:
            return repr(argument)
    return type(argument).__name__


class _Match:
    """The arguments of a call, matched against one overload. The overload is viable if `problems` is empty."""

    def __init__(self, overload: Overload, arguments: Sequence[Any], keyword_arguments: Mapping[str, Any]) -> None:
        self.overload = overload
        self.problems: list[str] = []
        self.types: dict[str, Element] = {}
        leading = list_explicit_types(overload.signature)
        self.leading, operands = arguments[: len(leading)], arguments[len(leading) :]
        self.values = dict(zip(overload.signature.parameters, operands, strict=False))
        self._bind_types(leading)
        self.problems += [
            f"unexpected argument {_describe_argument(argument)}" for argument in operands[len(self.values) :]
        ]
        self._bind_keywords(keyword_arguments)
        for parameter, value in self.values.items():
            self._check_argument(parameter, value)
        for parameter in (*overload.signature.parameters, *get_keyword_parameters(overload.signature).values()):
            if parameter not in self.values and not parameter.default:
                self.problems.append(
                    f"{'the keyword ' * (parameter in overload.signature.template)}"
                    f"{get_parameter_name(parameter)} is missing"
                )

    def _bind_types(self, names: Sequence[str]) -> None:
        self.problems += [f"the element type {name} is missing" for name in names[len(self.leading) :]]
        for name, argument in zip(names, self.leading, strict=False):
            self._bind_type(name, argument)

    def _bind_type(self, name: str, argument: Any) -> None:
        try:
            self.types[name] = resolve_element_type(argument if isinstance(argument, _TYPE_SPECIFIER) else None)
        except TypeError:
            self.problems.append(f"{name} must be an element type, got {_describe_argument(argument)}")

    def _bind_keywords(self, keyword_arguments: Mapping[str, Any]) -> None:
        parameters_by_name = {
            get_parameter_name(parameter): parameter for parameter in self.overload.signature.parameters
        } | get_keyword_parameters(self.overload.signature)
        for name, value in keyword_arguments.items():
            if name in self.overload.signature.type_variables and name not in self.types:
                self._bind_type(name, value)
            elif name not in parameters_by_name:
                self.problems.append(f"unexpected keyword {name}")
            elif parameters_by_name[name] in self.values:
                self.problems.append(f"{name} is given twice")
            else:
                self.values[parameters_by_name[name]] = value

    def _check_argument(self, parameter: Parameter, value: Any) -> None:
        if requirement := _get_unmet_requirement(parameter, value):
            self.problems.append(
                f"{get_parameter_name(parameter)} must be {requirement}, got {_describe_argument(value)}"
            )
        elif parameter.kind in TYPED_OPERAND_KINDS:
            expected = ELEMENTS.get(parameter.element) or self.types.setdefault(parameter.element, value.element)
            if expected not in (void, value.element):
                self.problems.append(
                    f"{get_parameter_name(parameter)} must have the element type {expected}, got {value.element}"
                )

    def get_value(self, parameter: Parameter) -> Any:
        is_passed = parameter in self.values
        return self.values[parameter] if is_passed else evaluate_default(parameter.declared, parameter.default)


def _find_viable_overload(
    name: str, overloads: Sequence[Overload], arguments: Sequence[Any], keyword_arguments: Mapping[str, Any]
) -> _Match:
    rejected = []
    for overload in overloads:
        if not (match := _Match(overload, arguments, keyword_arguments)).problems:
            return match
        rejected.append(match)
    descriptions = [
        *map(_describe_argument, arguments),
        *(f"{key}={_describe_argument(value)}" for key, value in keyword_arguments.items()),
    ]
    min_problem_count = min(len(candidate.problems) for candidate in rejected)
    nearest = [candidate for candidate in rejected if len(candidate.problems) == min_problem_count][
        :_MAX_LISTED_OVERLOADS
    ]
    lines = [f"no overload of {get_unqualified_name(name)} takes ({', '.join(descriptions)})"]
    lines += [
        f"  {format_prototype(name, candidate.overload.signature)}: {'; '.join(candidate.problems)}"
        for candidate in nearest
    ]
    lines += [f"`ascsim explain {name}` lists all {len(overloads)} overloads"] * (len(overloads) > len(nearest))
    raise TypeError("\n".join(lines))


def resolve_overload(
    name: str, overloads: Sequence[Overload], arguments: Sequence[Any], keyword_arguments: Mapping[str, Any]
) -> Specialization:
    match = _find_viable_overload(name, overloads, arguments, keyword_arguments)
    signature = match.overload.signature
    types = dict(match.types)
    for parameter in signature.template:
        if parameter.kind == "type":
            types.setdefault(parameter.name, types.get(parameter.default) or ELEMENTS.get(parameter.default, void))
    constants = {parameter.name: match.get_value(parameter) for parameter in signature.constants}
    pairs = frozenset(parameter.name for parameter in signature.registers if match.values[parameter].count == 2)
    return Specialization(match.overload, types, constants, pairs)


def convert_to_positional(
    name: str, overloads: Sequence[Overload], arguments: Sequence[Any], keyword_arguments: Mapping[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Convert keyword operands to positional arguments; only template arguments remain keywords."""
    match = _find_viable_overload(name, overloads, arguments, keyword_arguments)
    signature = match.overload.signature
    in_template = {
        key: value
        for key, value in keyword_arguments.items()
        if key not in map(get_parameter_name, signature.parameters)
    }
    return (*match.leading, *map(match.get_value, signature.parameters)), in_template
