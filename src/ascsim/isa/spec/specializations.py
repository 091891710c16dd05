"""Specializations: overloads with concrete types and modes. Each corresponds to one routine."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ascsim.formats.element_types import BY_CODE, ELEMENTS, Element
from ascsim.isa.spec import registry
from ascsim.isa.spec.declarations import (
    Enumeration,
    Record,
    evaluate_default,
    find_declaration,
)
from ascsim.isa.spec.mangling import demangle_keys, mangle_keys
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload
from ascsim.isa.spec.signatures import Parameter


def _flatten_constant(value: Any) -> Iterator[int]:
    if isinstance(value, tuple):
        for item in value:
            yield from _flatten_constant(item)
    else:
        yield int(value)


def _decode_constant(type_name: str, keys: Iterator[int]) -> Any:
    match find_declaration(type_name):
        case Enumeration(members=members):
            if (key := next(keys)) not in list(members):
                raise InvalidSpecializationError(f"{key} is not a {type_name}")
            return members(key)
        case Record(fields=fields) as record:
            return record(*(_decode_constant(member.type, keys) for member in fields))
    return bool(next(keys)) if type_name == "bool" else next(keys)


@dataclass(frozen=True)
class Specialization:
    overload: Overload
    types: dict[str, Element]
    constants: dict[str, Any]
    pairs: frozenset[str] = field(default_factory=frozenset)  # the register operands that have RegTraitNumTwo

    @property
    def symbol(self) -> str:
        """The mangled name. frontend/headers/function_generator.py lists the keys in the same order."""
        signature = self.overload.signature
        return mangle_keys(
            [
                self.overload.id,
                *(self.types[name].code for name in signature.type_variables),
                *_flatten_constant(tuple(self.constants[parameter.name] for parameter in signature.constants)),
                *(1 + (parameter.name in self.pairs) for parameter in signature.registers),
            ]
        )

    @staticmethod
    def get_overload(symbol: str) -> Overload:
        return registry.get_overloads()[demangle_keys(symbol)[0]]

    @staticmethod
    def from_symbol(symbol: str) -> Specialization:
        overload, keys = Specialization.get_overload(symbol), iter(demangle_keys(symbol)[1:])
        types = {name: BY_CODE[next(keys)] for name in overload.signature.type_variables}
        constants = {
            parameter.name: _decode_constant(parameter.declared or parameter.element, keys)
            for parameter in overload.signature.constants
        }
        pairs = frozenset(parameter.name for parameter in overload.signature.registers if next(keys) == 2)
        return Specialization(overload, types, constants, pairs)

    def get_element(self, parameter: Parameter) -> Element:
        return self.types.get(parameter.element) or ELEMENTS[parameter.element]

    def check_types(self) -> None:
        selected_types = tuple(self.types[name] for name in self.overload.signature.type_variables)
        if self.overload.allowed_types is not None and selected_types not in self.overload.allowed_types:
            allowed = ", ".join(_format_types(types) for types in self.overload.allowed_types)
            raise InvalidSpecializationError(
                f"the manual does not allow the element type {_format_types(selected_types)}; it allows {allowed}"
            )
        for register in self.overload.signature.registers:
            element = self.get_element(register)
            if register.name in self.pairs and element.size != 8 and element.kind != "complex":
                raise InvalidSpecializationError(
                    f"RegTraitNumTwo is for 64-bit and complex elements, not for {element}"
                )
            same_type_names = [
                other.name for other in self.overload.signature.registers if other.element == register.element
            ]
            if register.name in self.pairs and not self.pairs.issuperset(same_type_names):
                raise InvalidSpecializationError(f"{' and '.join(same_type_names)} must have the same RegTrait")


def _format_types(types: tuple[Element, ...]) -> str:
    return str(types if len(types) > 1 else types[0])


def _list_values(type_name: str, default: str) -> list[Any]:
    match find_declaration(type_name):
        case Enumeration(members=members):
            return list(members)
        case Record(fields=fields) as record:
            return [record(*values) for values in itertools.product(*(_list_values(f.type, f.default) for f in fields))]
    return [False, True] if type_name == "bool" else [evaluate_default(type_name, default or "0")]


def enumerate_specializations(overload: Overload) -> Iterator[Specialization]:
    """Yield each combination of listed types and modes, on single registers. The definition may reject some."""
    signature = overload.signature
    modes = [
        _list_values(parameter.declared or parameter.element, parameter.default) for parameter in signature.constants
    ]
    for types in overload.allowed_types or [(ELEMENTS["float"],) * len(signature.type_variables)]:
        for values in itertools.product(*modes):
            constants = {parameter.name: value for parameter, value in zip(signature.constants, values, strict=True)}
            yield Specialization(overload, dict(zip(signature.type_variables, types, strict=True)), constants)
