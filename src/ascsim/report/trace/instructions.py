"""Describes instructions and their operands for the trace page."""

import ctypes
import enum
from collections.abc import Sequence
from typing import Any

import numpy as np

from ascsim.codegen import trace_wrapper
from ascsim.formats.element_types import ELEMENTS, Element
from ascsim.isa.spec.attributes import Visibility
from ascsim.isa.spec.declarations import (
    Enumeration,
    Record,
    find_declaration,
    get_unqualified_name,
)
from ascsim.isa.spec.signatures import Parameter
from ascsim.isa.spec.specializations import Specialization
from ascsim.probes.instruction_events import SCALAR_STEP_NAMES, SIMT_STEP_NAME
from ascsim.report.trace import source_identifiers
from ascsim.state.layout.registers import BLOCK

type Json = dict[str, Any]


def describe_call(symbol: str, lines: Sequence[str], line: int | None) -> Json:
    """Describe a call of the routine `symbol` at `line` (1-based) of the source `lines`."""
    if symbol in SCALAR_STEP_NAMES:
        return {"name": symbol, "modes": [], "summary": "An access through a pointer.", "operands": []}
    if symbol == SIMT_STEP_NAME:
        return {"name": symbol, "modes": [], "summary": "The loads and stores of all threads.", "operands": []}
    specialization = Specialization.from_symbol(symbol)
    overload, signature = specialization.overload, specialization.overload.signature
    name, summary = overload.display_name, overload.summary.strip().partition("\n")[0]
    if overload.attributes.visibility is Visibility.METHOD:  # its operands are not the ones in the source
        return {"name": name, "modes": [], "summary": summary.removeprefix(f"{name}").strip(":. "), "operands": []}
    argument_texts = (
        source_identifiers.find_call_arguments(lines, line, map(get_unqualified_name, overload.names)) if line else []
    )
    labels = dict(zip((parameter.name for parameter in signature.parameters), argument_texts, strict=False))
    labels["result"] = source_identifiers.find_assigned_name(lines[line - 1]) if line and line <= len(lines) else ""
    constants = [(key, value) for key, value in specialization.constants.items() if not key.startswith("_")]
    return {
        "name": name,
        "modes": [
            *dict.fromkeys(map(str, specialization.types.values())),
            *(_format_mode(*item) for item in constants),
        ],
        "summary": summary,
        "maskLanes": trace_wrapper.get_mask_lane_count(specialization),
        "mask": trace_wrapper.get_predicate_index(overload),
        "operands": [
            _describe_operand(specialization, parameter, labels.get(parameter.name, ""))
            for parameter in signature.operands
        ],
        "returns": signature.returns and _describe_operand(specialization, signature.returns, labels["result"]),
    }


def _format_mode(name: str, value: Any) -> str:
    if isinstance(value, tuple):
        return (
            "{"
            + ", ".join(_format_mode(*item) for item in zip(getattr(value, "_fields", ()), value, strict=False))
            + "}"
        )
    return value.name if isinstance(value, enum.Enum) else f"{name}={value}"


def _describe_operand(specialization: Specialization, parameter: Parameter, label: str) -> Json:
    element = specialization.get_element(parameter) if parameter.element else None
    description: Json = {
        "name": parameter.name.lstrip("_"),
        "label": label,
        "kind": parameter.kind,
        "type": element.name if element else parameter.declared,
        "isWritten": trace_wrapper.is_written(parameter),
        "parts": 1 + (parameter.name in specialization.pairs),
    }
    match find_declaration(parameter.declared):
        case Enumeration(members=members):
            description["members"] = {member.value: member.name for member in members}
        case Record() as record:
            description["fields"] = _list_fields(record, element)
    return description


def _list_fields(record: Record, element: Element | None) -> list[tuple[str, str, int]]:
    """Return the name, type and offset of each scalar field in the recorded part of the struct."""
    structure, fields = record.make_structure(element), []
    for field in record.fields:
        member: ctypes._CField[Any, Any, Any] = getattr(structure, field.name)
        type = element if field.type == "T" else ELEMENTS.get(field.type)
        if type and not field.length and member.offset + member.size <= BLOCK:
            fields.append((field.name, type.name, member.offset))
    return fields


def describe_element_types(used: set[str]) -> Json:
    """Describe the element types. Each `used` 8-bit float type has a value table; the page decodes the others."""
    description: Json = {name: {"size": element.size, "kind": element.kind} for name, element in ELEMENTS.items()}
    for name, element in ELEMENTS.items():
        if element.size == 1 and not element.numpy_name:
            description[name]["kind"] = "bits"
        elif element.size == 1 and element.kind == "float" and name in used:
            description[name]["values"] = list(
                map(str, np.arange(256, dtype=np.uint8).view(element.dtype).astype(float))
            )
    return description
