"""Generates C++ for the element types, enums, structs and constants that the instructions declare."""

import ctypes
from collections.abc import Iterator
from typing import Any

from ascsim.formats.element_types import ELEMENTS
from ascsim.isa.spec.declarations import (
    DECLARATIONS,
    USING_DECLARATIONS,
    Alias,
    Constant,
    Declaration,
    Enumeration,
    Opaque,
    Record,
    find_declaration,
    get_declaration,
    get_unqualified_name,
)

_NAMESPACES = {"Reg": "AscendC::Reg", "op": "ascsim::op"}
# Distinct C++ types that map to the same hardware element type.
_EQUIVALENT_ELEMENTS = {"char": "int8_t", "long long": "int64_t", "unsigned long long": "uint64_t"}
_SHORT_VECTOR_NAMES = {
    **{f"{sign}{bits}": f"{kind}{bits}_t" for sign, kind in (("s", "int"), ("u", "uint")) for bits in (8, 16, 32, 64)},
    "f16": "half",
    "bf16": "bfloat16_t",
    "f32": "float",
    "hif8": "hifloat8_t",
    "s4x2": "int4x2_t",
    "f8e4m3": "fp8_e4m3fn_t",
    "f8e5m2": "fp8_e5m2_t",
    "f8e8m0": "fp8_e8m0_t",
    "f4e2m1x2": "fp4x2_e2m1_t",
    "f4e1m2x2": "fp4x2_e1m2_t",
}


def qualify_name(name: str) -> str:
    head, separator, rest = name.partition("::")
    return f"::{_NAMESPACES.get(head, head) if separator else head}{separator}{rest}"


def wrap_in_namespace(name: str, text: str) -> str:
    namespace = qualify_name(name).rpartition("::")[0].lstrip(":")
    return f"namespace {namespace} {{ {text} }}" if namespace else text


def format_type_name(name: str) -> str:
    return qualify_name(get_declaration(name).name) if find_declaration(name) else name


def format_default_value(type: str, text: str) -> str:
    if isinstance(find_declaration(text), Constant):
        return format_type_name(text)
    return (
        f"{format_type_name(type)}::{text}"
        if isinstance(find_declaration(type), Enumeration) and text != "{}"
        else text
    )


def _format_literal(type: str, value: Any) -> str:
    if isinstance(record := find_declaration(type), Record):
        literals = (
            _format_literal(field.type, field_value) for field, field_value in zip(record.fields, value, strict=True)
        )
        return f"{{{', '.join(literals)}}}"
    return f"static_cast<{format_type_name(type)}>({value if isinstance(value, float) else int(value)})"


def _format_struct(record: Record) -> str:
    name, members = get_unqualified_name(record.name), ""
    parameters: list[str] = []
    for field in record.fields:
        declarator = f"{format_type_name(field.type)} {field.name}{f'[{field.length}]' * bool(field.length)}"
        member = f"{declarator} = {format_default_value(field.type, field.default)}"
        argument = f"const {declarator} = nullptr" if field.length else member
        parameters.append(argument.partition(" = ")[0] if len(parameters) < record.required else argument)
        members += f"union {{ {member}, {field.synonym}; }}; " if field.synonym else f"{member}; "
    if record.has_accessors:
        members += " ".join(["ASCSIM_TILING_METHODS", *(f"ASCSIM_ACCESSORS({field.name})" for field in record.fields)])
    if record.required:
        members += f"constexpr {name}() {{}} "
    if record.constructor:
        initializers = ", ".join(f"{field.name}({field.name})" for field in record.fields if not field.length)
        copies = "".join(
            f"for (int n = 0; {field.name} && n < {field.length}; ++n) this->{field.name}[n] = {field.name}[n]; "
            for field in record.fields
            if field.length
        )
        members += f"constexpr {name}({', '.join(parameters)}) {': ' * bool(initializers)}{initializers} {{ {copies}}} "
    if first := record.second_constructor:
        trailing_parameters = [parameters[first].partition(" = ")[0], *parameters[first + 1 :]]
        initializers = ", ".join(f"{field.name}({field.name})" for field in record.fields[first:])
        members += f"constexpr {name}({', '.join(trailing_parameters)}) : {initializers} {{}} "
    return f"{'template <class T> ' * record.is_template}struct {name} {{ {members}}};"


def _format_definition(declared: Declaration) -> str:
    name = get_unqualified_name(declared.name)
    match declared:
        case Enumeration(as_types=True):
            tags = (
                f"struct {member.name} {{ static constexpr long value = {member}; }};" for member in declared.members
            )
            return f"namespace {name} {{ {' '.join(tags)} }}"
        case Enumeration():
            members = ", ".join(f"{key} = {int(value)}" for key, value in declared.members.__members__.items())
            return f"enum {'class ' * declared.scoped}{name} : {declared.underlying} {{ {members} }};"
        case Record():
            return _format_struct(declared)
        case Opaque():
            return f"struct {name} {{ uint64_t state[{-(-ctypes.sizeof(declared.structure) // 8)}] = {{}}; }};"
        case Constant():
            literal = _format_literal(declared.type, declared.value)
            return f"inline constexpr {format_type_name(declared.type)} {name} = {literal};"
        case Alias():
            target = get_declaration(declared.target)
            is_template = isinstance(target, Record) and target.is_template
            return (
                f"{'template <class T> ' * is_template}using {name} = {qualify_name(target.name)}{'<T>' * is_template};"
            )
    raise AssertionError(declared)


def generate_declarations() -> Iterator[str]:
    for spelling, name in ({name: name for name in ELEMENTS} | _EQUIVALENT_ELEMENTS).items():
        yield f"template <> inline constexpr long ascsim::element_code<{spelling}> = {ELEMENTS[name].code};"
    in_registers = {name: name for name in ELEMENTS if name not in ("void", "bool")}
    for suffix, name in (in_registers | _SHORT_VECTOR_NAMES).items():
        yield f"using vector_{suffix} = ascsim::Registers<{name}>;"
    for declared in DECLARATIONS.values():
        yield wrap_in_namespace(declared.name, _format_definition(declared))
    for name, target in USING_DECLARATIONS.items():
        yield wrap_in_namespace(name, f"using {format_type_name(target)};")
