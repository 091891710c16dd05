"""Generates one inline C++ function per instruction overload, which passes its arguments to a routine."""

import itertools
from collections.abc import Iterator

from ascsim.frontend.annotations import GM_ACCESS, UNDEFINED_RESULT, WARP_COLLECTIVE
from ascsim.frontend.headers import type_generator
from ascsim.frontend.headers.type_generator import format_default_value, format_type_name, wrap_in_namespace
from ascsim.frontend.libc_names import is_in_libc
from ascsim.isa.spec import registry
from ascsim.isa.spec.attributes import CostClass, Family
from ascsim.isa.spec.declarations import (
    Enumeration,
    Record,
    find_declaration,
    get_unqualified_name,
)
from ascsim.isa.spec.overloads import Overload
from ascsim.isa.spec.signatures import Parameter, Signature

# By operand kind: the input parameter type, the output parameter type, and the 64-bit argument of the routine.
_TEMPLATES_BY_KIND = {
    "reg": ("const ascsim::Registers<{T}, {name}_count>&", "ascsim::Registers<{T}, {name}_count>&", "&{name}"),
    "mask": ("const AscendC::Reg::MaskReg&", "AscendC::Reg::MaskReg&", "&{name}"),
    "ub": ("const volatile ASCSIM_ANY {T}*", "__ubuf__ {T}*&", "{name}"),
    "gm": ("const volatile ASCSIM_ANY {T}*", "__gm__ {T}*&", "{name}"),
    "host": ("const volatile {T}*", "{T}*&", "{name}"),
    "tensor": ("const ascsim::LocalSpan<{T}>&", "ascsim::LocalSpan<{T}>&", "&{name}"),
    "gmtensor": ("const ascsim::GlobalSpan<{T}>&", "ascsim::GlobalSpan<{T}>&", "&{name}"),
    "scalar": ("typename ascsim::Identity<ascsim::Scalar<{T}>>::type", "", "ascsim::to_word({name}.value)"),
    "value": ("{T}", "{T}&", "ascsim::to_word({name})"),
    "enum": ("{declared}", "", "long({name})"),
    "record": ("const {declared}&", "{declared}&", "&{name}"),
    "opaque": ("const {declared}&", "{declared}&", "&{name}"),
}
_RETURNED_POINTERS = {"ub": " __ubuf__*", "gm": " __gm__*", "host": "*"}


def _format_declared_type(parameter: Parameter) -> str:
    return format_type_name(parameter.declared) + f"<{parameter.element}>" * bool(parameter.element)


def _format_default(parameter: Parameter) -> str:
    return f" = {format_default_value(parameter.declared, parameter.default)}" if parameter.default else ""


def _is_tag_type(type_text: str) -> bool:
    return isinstance(declared := find_declaration(type_text), Enumeration) and declared.as_types


def _format_function_parameter(parameter: Parameter) -> str:
    if parameter.indirection == "*":
        return f"const {_format_declared_type(parameter)}* {parameter.name}"
    type_text = _TEMPLATES_BY_KIND[parameter.kind][parameter.indirection == "&"]
    type_text = type_text.format(T=parameter.element, name=parameter.name, declared=_format_declared_type(parameter))
    return f"{type_text} {parameter.name}{_format_default(parameter)}"


def _format_argument_word(parameter: Parameter) -> str:
    if parameter.indirection == "*":
        return parameter.name
    return (
        f"&{parameter.name}"
        if parameter.indirection
        else _TEMPLATES_BY_KIND[parameter.kind][2].format(name=parameter.name)
    )


def _format_template_parameters(signature: Signature) -> Iterator[str]:
    # A type that is deduced from a register may still be given explicitly, or as DefaultType.
    deduced = {register.element for register in signature.registers}
    for parameter in signature.template:
        if parameter.kind == "type":
            yield (
                "class = void"
                if parameter.name in deduced or parameter.name[0] == "_"
                else f"class {parameter.name}{_format_default(parameter)}"
            )
        elif parameter.kind == "record":
            default = (
                f" = ascsim::defaults<{_format_declared_type(parameter)}>"
                if parameter.default == "{}"
                else _format_default(parameter)
            )
            yield f"const {_format_declared_type(parameter)}{parameter.indirection or '&'} {parameter.name}{default}"
        elif _is_tag_type(parameter.declared):
            yield f"class {parameter.name}"
        else:
            type_text = format_type_name(parameter.declared or parameter.element)
            yield f"{type_text}{parameter.indirection} {parameter.name}{_format_default(parameter)}"
    if signature.template and deduced:  # The caller may also give the scalar and register types.
        yield from ["class = void"] * 3
    listed = {parameter.name for parameter in signature.template} - deduced
    yield from (f"class {name}" for name in signature.type_variables if name not in listed)
    yield from (f"int {register.name}_count" for register in signature.registers)


def _format_specialization_keys(type_text: str, expression: str) -> Iterator[str]:
    if isinstance(record := find_declaration(type_text), Record):
        for field in record.fields:
            yield from _format_specialization_keys(field.type, f"{expression}.{field.name}")
    else:
        yield f"{expression}::value" if _is_tag_type(type_text) else f"long({expression})"


def _list_static_values(parameter: Parameter) -> list[str]:
    if isinstance(enumeration := find_declaration(parameter.declared), Enumeration):
        return [str(int(member)) for member in enumeration.members]
    assert parameter.element == "bool", "only an enum or a bool can be static"
    return ["0", "1"]


def _format_routine_call(form: Overload) -> str:
    """Return the routine call. Static parameters give a conditional that folds if the arguments are constants."""
    signature = form.signature
    keys = [str(form.id), *(f"ascsim::Element<{name}>::code" for name in signature.type_variables)]
    for parameter in signature.constants:
        if parameter.kind == "value" and parameter.indirection:
            keys.append(f"long({parameter.name} != nullptr)")
        elif not parameter.static:
            keys += _format_specialization_keys(
                parameter.declared, f"(*{parameter.name})" if parameter.indirection == "*" else parameter.name
            )
    counts = [f"{register.name}_count" for register in signature.registers]
    words = ", ".join(["ascsim_core", *map(_format_argument_word, signature.operands)])
    static_parameters = [parameter for parameter in signature.parameters if parameter.static]

    def format_call(values: tuple[str, ...]) -> str:
        return f"ascsim::routine<{', '.join([*keys, *values, *counts])}>({words})"

    *choices, last = itertools.product(*map(_list_static_values, static_parameters))
    text = ""
    for values in choices:
        pairs = zip(static_parameters, values, strict=True)
        condition = " && ".join(f"long({parameter.name}) == {value}" for parameter, value in pairs)
        text += f"{condition} ? {format_call(values)} : "
    return text + format_call(last)


def format_function(form: Overload, name: str) -> str:
    signature, call = form.signature, _format_routine_call(form)
    match signature.returns:
        case None:
            returns, body = "void", f"{call};"
        case Parameter(kind="mask"):
            returns, body = "AscendC::Reg::MaskReg", f"AscendC::Reg::MaskReg result(ascsim::Unwritten{{}}); {call};"
            body += " return result;"
        case Parameter(kind="opaque") as result:
            returns, body = (
                _format_declared_type(result),
                f"{_format_declared_type(result)} result; {call}; return result;",
            )
        case result:
            returns = format_type_name(result.declared or result.element) + _RETURNED_POINTERS.get(result.kind, "")
            body = f"return ascsim::from_word<{returns}>({call});"
    if "constant" in form.fixed:  # kernels use it in array bounds
        returns, body = f"constexpr {returns}", f"return {form.fixed['constant']};"
    template = ", ".join(_format_template_parameters(signature))
    parameters = ", ".join(map(_format_function_parameter, signature.parameters))
    head = f"template <{template}> " * bool(template)
    if any(parameter.kind in ("gm", "gmtensor") for parameter in signature.parameters):
        head += f'__attribute__((annotate("{GM_ACCESS}"))) '
    if form.attributes.cost_class is CostClass.WARP_COLLECTIVE:
        head += f'__attribute__((annotate("{WARP_COLLECTIVE}"))) '
    if form.attributes.may_return_undefined:
        head += f'__attribute__((annotate("{UNDEFINED_RESULT}"))) '
    head += f"ASCSIM_INLINE {returns} {get_unqualified_name(name)}({parameters})"
    if form.attributes.family is Family.SIMT and is_in_libc(name):
        # Host code in the same file keeps the C library's function.
        host_call = f"__builtin_{name}({', '.join(parameter.name for parameter in signature.parameters)})"
        head += " ASCSIM_PREFERRED"
        body = f"\n#if __has_builtin(__builtin_{name})\nif (!ascsim_core) return {host_call};\n#endif\n{body}"
    return wrap_in_namespace(name, f"{head} {{ {body} }}")


def generate_headers() -> dict[str, str]:
    """Return the headers by their include names."""
    forms = (form for form in registry.get_overloads().values() if form.attributes.family is not Family.SIMT)
    functions = [format_function(form, name) for form in forms for name in form.names]
    headers = {
        "ascsim/generated_types.h": type_generator.generate_declarations(),
        "ascsim/generated_forms.h": iter(functions),
    }
    return {name: "\n".join(["#pragma once", *lines, ""]) for name, lines in headers.items()}
