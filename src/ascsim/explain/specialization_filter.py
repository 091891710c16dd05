"""Selects the types and modes of an overload that match the user's options and that its definition allows."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any

from ascsim import ir
from ascsim.codegen import routine_units
from ascsim.formats.element_types import Element, float_
from ascsim.ir.compilation_units import UnitBuilder
from ascsim.ir.targets import get_host_target
from ascsim.isa.spec.declarations import (
    Enumeration,
    Record,
    evaluate_default,
    find_declaration,
    get_unqualified_name,
)
from ascsim.isa.spec.overloads import InvalidSpecializationError, Overload
from ascsim.isa.spec.specializations import Specialization
from ascsim.state.codegen_options import CodegenOptions

_MAX_CANDIDATES = 300
_PREFERRED_TYPES = ("float", "half", "uint32_t", "uint16_t", "uint8_t", "int32_t", "int16_t", "int8_t", "uint64_t")


class NoMatchingSpecializationError(Exception):
    """An overload has no specialization that matches the options."""


class UnknownOptionError(NoMatchingSpecializationError):
    """An overload lacks a requested mode or parameter, so the user probably means another overload."""


@dataclass(frozen=True)
class ExplainOptions:
    types: Sequence[Element] = ()
    modes: Sequence[str] = ()
    values: Mapping[str, str] = field(default_factory=dict)  # keyed by parameter or field name


@dataclass(frozen=True)
class ModeAxis:
    """A template argument of an enum type, or such a field of one."""

    parameter: str
    field: str
    members: type[IntEnum]

    def __str__(self) -> str:
        return ".".join(filter(None, (self.parameter.lstrip("_"), self.field)))

    def get_member(self, specialization: Specialization) -> IntEnum:
        constant = specialization.constants[self.parameter]
        return self.members(getattr(constant, self.field) if self.field else constant)

    def with_member(self, specialization: Specialization, member: IntEnum) -> Specialization:
        constant = specialization.constants[self.parameter]._replace(**{self.field: member}) if self.field else member
        return replace(specialization, constants=specialization.constants | {self.parameter: constant})


def list_axes(overload: Overload) -> Iterator[ModeAxis]:
    for parameter in overload.signature.constants:
        declared = find_declaration(parameter.declared)
        fields = [(f.name, find_declaration(f.type)) for f in declared.fields] if isinstance(declared, Record) else []
        for name, type in [("", declared), *fields]:
            if isinstance(type, Enumeration):
                yield ModeAxis(parameter.name, name, type.members)


def collect_checks(specialization: Specialization) -> list[str]:
    """Return the messages of the routine's run-time checks.

    It emits the routine without compiling it, which raises if the specialization is invalid.
    """
    unit, function = (
        routine_units.build_routine_unit(specialization),
        UnitBuilder(get_host_target(), CodegenOptions()),
    )
    with function.activate():
        unit.body(*(ir.Value(type, "%word") for type in unit.parameters))
    return function.documented_constraints


def list_allowed_members(specialization: Specialization, axis: ModeAxis) -> Iterator[IntEnum]:
    for member in axis.members:
        try:
            collect_checks(axis.with_member(specialization, member))
        except InvalidSpecializationError:
            continue
        yield member


def get_mode_bits(modes: Sequence[Any]) -> int | None:
    """Return the element width in the name of a mode such as DIST_BRC_B16, or None."""
    matches = (re.search(r"_B(\d+)$", mode.name) for mode in modes if isinstance(mode, IntEnum))
    return next((int(match[1]) for match in matches if match), None)


def parse_value(type_name: str, name: str, text: str) -> Any:
    """Parse the command-line value `text` of parameter `name`."""
    declared = find_declaration(type_name)
    try:
        if isinstance(declared, Enumeration):
            return declared.members[get_unqualified_name(text)]
        return text == "true" if text in ("true", "false") else float(text) if "." in text else int(text, 0)
    except KeyError, ValueError:
        expected = (
            f"one of {' '.join(declared.members.__members__)}" if isinstance(declared, Enumeration) else "a number"
        )
        raise NoMatchingSpecializationError(f"{name} must be {expected}, not {text!r}") from None


def _resolve_modes(overload: Overload, modes: Sequence[str]) -> dict[ModeAxis, IntEnum]:
    """Map each of `modes` to its axis. A mode may omit its prefix, as in BRC_B16 or rint."""
    requested: dict[ModeAxis, IntEnum] = {}
    for mode in modes:
        suffix = f"_{get_unqualified_name(mode).upper()}"
        unassigned = [
            (axis, name) for axis in list_axes(overload) if axis not in requested for name in axis.members.__members__
        ]
        if not (matches := [(axis, name) for axis, name in unassigned if f"_{name.upper()}".endswith(suffix)]):
            raise UnknownOptionError(f"no form has the mode {mode}; without --mode, the modes are listed")
        axis, name = min(matches, key=lambda match: len(match[1]))
        requested[axis] = axis.members[name]
    return requested


def _get_type_candidates(
    overload: Overload, requested: Sequence[Element], bits: int | None
) -> list[tuple[Element, ...]]:
    def get_sort_key(types: tuple[Element, ...]) -> tuple[bool, int, list[int]]:
        ranks = [
            _PREFERRED_TYPES.index(element.name) if element.name in _PREFERRED_TYPES else len(_PREFERRED_TYPES)
            for element in types
        ]
        return bool(bits and types and types[0].bits != bits), max(ranks, default=0), ranks

    count = len(overload.signature.type_variables)
    allowed = overload.allowed_types or [(*requested, *[float_] * count)[:count]]
    if not (matches := [combination for combination in allowed if combination[: len(requested)] == tuple(requested)]):
        raise NoMatchingSpecializationError(f"{overload.signature.name} does not take {'/'.join(map(str, requested))}")
    return sorted(matches, key=get_sort_key)


def _sort_members(axis: ModeAxis, base: Specialization) -> list[IntEnum]:
    """Return the members of `axis`: the default first, then those that match the element width."""
    default = axis.get_member(base) if axis.parameter in base.constants else None
    widths = (None, *(element.bits for element in base.types.values()))
    return sorted(axis.members, key=lambda member: (member is not default, get_mode_bits([member]) not in widths))


def _generate_candidates(overload: Overload, options: ExplainOptions) -> Iterator[Specialization]:
    signature, requested = overload.signature, _resolve_modes(overload, options.modes)
    constants = {}
    for parameter in signature.constants:
        if parameter.name in options.values and parameter.kind == "value":
            constants[parameter.name] = parse_value("", parameter.name, options.values[parameter.name])
        elif parameter.default or parameter.kind != "enum":
            constants[parameter.name] = evaluate_default(parameter.declared, parameter.default or "{}")
    for types in _get_type_candidates(overload, options.types, get_mode_bits(list(requested.values()))):
        base = Specialization(overload, dict(zip(signature.type_variables, types, strict=True)), constants)
        axis_members = [
            [requested[axis]] if axis in requested else _sort_members(axis, base) for axis in list_axes(overload)
        ]
        for members in itertools.product(*axis_members):
            specialization = base
            for axis, member in zip(list_axes(overload), members, strict=True):
                specialization = axis.with_member(specialization, member)
            yield specialization


def select_specialization(overload: Overload, options: ExplainOptions) -> Specialization:
    """Return the most preferred valid specialization of `overload` that matches `options`."""
    messages = []
    for specialization in itertools.islice(_generate_candidates(overload, options), _MAX_CANDIDATES):
        try:
            collect_checks(specialization)
        except InvalidSpecializationError as error:
            messages.append(f"{overload.signature.name}: {error}")
        else:
            return specialization
    raise NoMatchingSpecializationError(messages[0])
