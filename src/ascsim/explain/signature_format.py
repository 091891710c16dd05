"""Formats signatures and element types in C++ syntax."""

import itertools
import textwrap
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import Any

from ascsim.isa.spec.declarations import Declaration, Enumeration, Record
from ascsim.isa.spec.overloads import Overload
from ascsim.isa.spec.signatures import Parameter, Signature

_TYPES = {
    "reg": "RegTensor<{}>",
    "mask": "MaskReg",
    "ub": "__ubuf__ {}*",
    "gm": "__gm__ {}*",
    "host": "{}*",
    "tensor": "LocalTensor<{}>",
    "gmtensor": "GlobalTensor<{}>",
}
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}"  # keeps a parameter on one line


def _format_type(parameter: Parameter, is_c_api: bool) -> str:
    if parameter.declared:
        text = parameter.declared + f"<{parameter.element}>" * bool(parameter.element)
    elif is_c_api and parameter.kind in ("reg", "mask"):
        text = f"vector_{parameter.element or 'bool'}"
    else:
        text = _TYPES.get(parameter.kind, "{}").format(parameter.element)
    return text + parameter.indirection


def _format_declaration(signature: Signature) -> tuple[str, str]:
    """Return the text before and after the function name."""
    is_c_api = "::" not in signature.name

    def format_parameter(parameter: Parameter) -> str:
        default = f" = {parameter.default}" * bool(parameter.default)
        return f"{_format_type(parameter, is_c_api)} {parameter.name.lstrip('_')}{default}".strip().replace(
            " ", _NO_BREAK_SPACE
        )

    template, parameters = (
        ", ".join(map(format_parameter, group)) for group in (signature.template, signature.parameters)
    )
    prefix = f"{_format_type(signature.returns, is_c_api)} " if signature.returns else ""
    return prefix, f"<{template}>" * bool(template) + f"({parameters})"


def format_operand_types(signature: Signature) -> str:
    """Format the parameter types of `signature`, without names."""
    return f"({', '.join(_format_type(parameter, '::' not in signature.name) for parameter in signature.parameters)})"


def format_allowed_types(overload: Overload) -> str:
    if overload.allowed_types is None:
        return ""
    variables = overload.signature.type_variables
    uniform = [combination for combination in overload.allowed_types if len(set(combination)) == 1]
    uniform = uniform if 2 * len(uniform) > len(overload.allowed_types) else []
    uniform_names = [combination[0].name for combination in uniform]
    mixed = ["/".join(map(str, combination)) for combination in overload.allowed_types if combination not in uniform]
    lists = ((" = ".join(variables), uniform_names), ("/".join(variables), mixed))
    return "; ".join(f"{label}: {' '.join(types)}" for label, types in lists if types)


def wrap_text(text: str, width: int, first_indent: int = 0, hanging_indent: int = 0) -> list[str]:
    """Wrap `text` to `width` columns, without breaking `name = value`."""
    wrapper = textwrap.TextWrapper(
        width, " " * first_indent, " " * hanging_indent, break_long_words=False, break_on_hyphens=False
    )
    return [
        line.replace(_NO_BREAK_SPACE, " ")
        for line in wrapper.wrap(text.replace(" = ", f"{_NO_BREAK_SPACE}={_NO_BREAK_SPACE}"))
    ]


def format_signatures(overloads: Iterable[Overload], width: int, preferred_names: Iterable[str] = ()) -> Iterator[str]:
    """Yield the lines that declare `overloads`, grouped by element types. Names in `preferred_names` lead.

    `also` lists aliases of the same overload, and `likewise` lists other overloads with the same signature.
    """
    groups: dict[str, dict[tuple[str, str], list[list[str]]]] = {}
    preferred = set(preferred_names)
    for overload in overloads:
        public = (name for name in overload.names if not name.startswith("op::"))
        if names := sorted(public, key=lambda name: name not in preferred):
            groups.setdefault(format_allowed_types(overload), {}).setdefault(
                _format_declaration(overload.signature), []
            ).append(names)
    for types, declarations in sorted(groups.items(), key=lambda group: not group[0]):
        lines = []
        for (prefix, suffix), ((name, *aliases), *equivalents) in declarations.items():
            others = {
                "also": aliases,
                "likewise": [other_name for names in equivalents for other_name in names if other_name != name],
            }
            remark = "; ".join(" ".join([word, *names]) for word, names in others.items() if names)
            lines.append((f"{prefix}{name}{suffix}", remark))
        for remark, group in itertools.groupby(lines, key=lambda line: line[1]):
            texts = [text for text, _ in group]
            yield from (line for text in texts for line in wrap_text(text, width, 0, 4))
            yield from wrap_text(f"{'each ' * (len(texts) > 1)}{remark}" * bool(remark), width, 4, 8)
        yield from wrap_text(types, width, 2, 6)


def format_value(value: Any, overload: Overload) -> str:
    """Format an enum member, a number or a struct in C++ syntax."""
    if isinstance(value, IntEnum):
        # Some values have one name for loads and one for stores; the summary identifies which applies.
        names = [name for name, member in type(value).__members__.items() if member is value]
        return next((name for name in names if name in overload.summary), value.name)
    if hasattr(value, "_fields"):
        changed = {key: member for key, member in value._asdict().items() if member != value._field_defaults[key]}
        return "{" + ", ".join(f".{key} = {format_value(member, overload)}" for key, member in changed.items()) + "}"
    return "{" + ", ".join(map(str, value)) + "}" if isinstance(value, list) else str(value).lower()


def format_implied_modes(overload: Overload) -> str:
    """Format the modes that a name such as asc_half2float_v2 implies."""
    modes = {
        name: member
        for name, member in overload.fixed.items()
        if isinstance(member, IntEnum) or hasattr(member, "_fields")
    }
    return ", ".join(f"{name} = {format_value(member, overload)}" for name, member in modes.items())


def format_members(declared: Declaration) -> str:
    """Format the members of an enum or the fields of a struct."""
    if isinstance(declared, Record):
        return ", ".join(field.strip().replace("|", " or ") for field in declared.field_list.split(","))
    return " ".join(declared.members.__members__) if isinstance(declared, Enumeration) else ""
