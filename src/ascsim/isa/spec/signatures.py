"""Parser for overload signatures: `[returns ]Namespace::name[<template parameters>](parameters)`.

docs/architecture.md lists the parameter kinds.
"""

import re
from dataclasses import dataclass
from typing import Literal

from ascsim.formats.element_types import ELEMENTS
from ascsim.isa.spec.declarations import Enumeration, Opaque, Record, find_declaration

Kind = Literal[
    "type", "reg", "mask", "ub", "gm", "host", "tensor", "gmtensor", "scalar", "value", "enum", "record", "opaque"
]
_WRAPPERS: dict[str, Kind] = {
    kind: kind for kind in ("reg", "mask", "ub", "gm", "host", "tensor", "gmtensor", "scalar")
}
_DECLARED_KINDS: dict[type, Kind] = {Enumeration: "enum", Record: "record", Opaque: "opaque"}
_SIGNATURE = re.compile(r"(?:(\S+) )?([\w:]+)(?:<(.*?)>)?\((.*)\)")
_PARAMETER = re.compile(r"(static )?(?:([\w:]+)(?:<(\w+)>)?([&*]?) )?(\w+)(?: = (.+))?")


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Kind
    element: str = ""  # an element type, or a type variable
    declared: str = ""  # the enum, record or opaque type
    indirection: str = ""  # `&` or `*`
    default: str = ""
    static: bool = False  # a run-time argument that selects a specialization, like a template argument


@dataclass(frozen=True)
class Signature:
    name: str
    template: tuple[Parameter, ...]
    parameters: tuple[Parameter, ...]
    returns: Parameter | None

    @property
    def operands(self) -> tuple[Parameter, ...]:
        """The routine's run-time parameters. A mask or opaque value is returned through the parameter `result`."""
        dynamic = tuple(parameter for parameter in self.parameters if not parameter.static)
        return (self.returns, *dynamic) if self.returns and self.returns.kind in ("mask", "opaque") else dynamic

    @property
    def type_variables(self) -> tuple[str, ...]:
        """The type variables of the template list in order, then those that occur only in parameters."""
        names = [p.name for p in self.template if p.kind == "type"] + [p.element for p in self.parameters]
        return tuple(dict.fromkeys(name for name in names if name and name[0] != "_" and name not in ELEMENTS))

    @property
    def constants(self) -> tuple[Parameter, ...]:
        """The parameters whose values are fixed when the routine is generated."""
        return tuple(p for p in self.template if p.kind != "type") + tuple(p for p in self.parameters if p.static)

    @property
    def registers(self) -> tuple[Parameter, ...]:
        return tuple(parameter for parameter in self.parameters if parameter.kind == "reg")


def _parse_parameter(text: str) -> Parameter:
    if not (match := _PARAMETER.fullmatch(text.strip())):
        raise SyntaxError(f"cannot parse the parameter `{text}`")
    static, type_name, argument, indirection, name, default = match.groups("")
    if not type_name:
        return Parameter(name, "type", default=default)
    if type_name in _WRAPPERS:
        return Parameter(name, _WRAPPERS[type_name], argument, "", indirection, default)
    if declaration := find_declaration(type_name):
        kind = _DECLARED_KINDS[type(declaration)]
        return Parameter(name, kind, argument, type_name, indirection, default, bool(static))
    if type_name not in ELEMENTS and not re.fullmatch(r"[A-Z]\d?", type_name):
        raise SyntaxError(f"`{type_name}` is not declared; a type variable is a capital letter and an optional digit")
    return Parameter(name, "value", type_name, "", indirection, default, bool(static))


def _split_signature(text: str) -> tuple[str, ...]:
    if not (match := _SIGNATURE.fullmatch(text)):
        raise SyntaxError(f"cannot parse the signature `{text}`")
    return match.groups("")


def get_signature_name(text: str) -> str:
    """Return the qualified name without parsing the parameters, whose types may be declared later."""
    return _split_signature(text)[1]


def parse_signature(text: str) -> Signature:
    returns, name, *parameter_lists = _split_signature(text)
    template, parameters = (
        tuple(_parse_parameter(item) for item in part.split(",") if item) for part in parameter_lists
    )
    return Signature(name, template, parameters, _parse_parameter(f"{returns} result") if returns else None)
