"""The ASCENDC_TPL_* lists: the template arguments that a kernel is built for, and the tiling keys that encode them.

As in the vendor's build, they are read from the preprocessed text and never compiled.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ascsim.frontend.build_errors import BuildError
from ascsim.frontend.headers.operator_macros import CXX_TYPES, DATA_TYPES, FORMATS

DECLARATION_MACRO, SELECTION_MACRO = "ASCENDC_TPL_ARGS_DECL", "ASCENDC_TPL_SEL"

_ITEM = re.compile(r"ASCENDC_TPL_(?:ARGS_(DECL|SEL)\b|(\w+)_(DECL|SEL)\s*\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\))")
_NUMBER = re.compile(r"(0[xX][\da-fA-F]+|\d+)[uUlL]*")
_NAMED_CONSTANTS = {"false": 0, "true": 1} | DATA_TYPES | FORMATS
_LIST_MODE = 1
_MAX_VALUE_COUNT = 1 << 16
_TYPES = {DATA_TYPES[name]: type for name, type in CXX_TYPES.items()}

# None matches any value: the type or format of an input or output, or an expression that is not a literal.
Values = Sequence[int] | None


@dataclass(frozen=True)
class TemplateParameter:
    name: str
    kind: str  # as in ASCENDC_TPL_<kind>_DECL
    bit_width: int
    values: Values

    def format_value(self, value: int) -> str:
        return _TYPES.get(value, "void") if self.kind == "DATATYPE" else str(value)


@dataclass
class Selection:
    values: dict[str, Values] = field(default_factory=dict)
    kernel_type: int | None = None
    struct: str = ""


@dataclass(frozen=True)
class TemplateLists:
    parameters: list[TemplateParameter]
    selections: list[Selection]

    def decode_tiling_key(self, key: int) -> list[int] | None:
        """Return the template arguments of `key`, or None. The first is in the lowest bits; a UINT is a list index."""
        arguments = []
        for parameter in self.parameters:
            key, code = divmod(key, 1 << parameter.bit_width)
            if parameter.kind == "UINT":
                if code >= len(parameter.values or ()):
                    return None
                code = (parameter.values or ())[code]
            arguments.append(code)
        return arguments if not key and self.is_selected(arguments) else None

    def is_selected(self, arguments: Sequence[int | None]) -> bool:
        """Test whether a selection allows `arguments`. An argument of None matches any value."""

        def is_allowed(selection: Selection, parameter: TemplateParameter, argument: int | None) -> bool:
            values = selection.values.get(parameter.name)
            return argument is None or values is None or argument in values

        pairs = list(zip(self.parameters, arguments, strict=False))
        return any(all(is_allowed(selection, *pair) for pair in pairs) for selection in self.selections)

    def format_arguments(self, arguments: Sequence[int]) -> str:
        return ", ".join(
            parameter.format_value(value) for parameter, value in zip(self.parameters, arguments, strict=True)
        )

    def describe_selections(self) -> Iterator[str]:
        """Yield each selection as text for an error message."""
        for selection in self.selections:
            choices = [(parameter, selection.values.get(parameter.name)) for parameter in self.parameters]
            texts = (f"{p.name}={'|'.join(map(p.format_value, values)) if values else '...'}" for p, values in choices)
            yield f"<{', '.join(texts)}>"


def parse_template_lists(text: str) -> TemplateLists | None:
    """Parse the lists in `text`, in either order. The last declaration wins, since operators include each other."""
    parameters: list[TemplateParameter] = []
    selections: list[Selection] = []
    for match in _ITEM.finditer(text):
        group, kind, role, arguments = match.groups()
        if group == "DECL":
            parameters, selections = [], [] if parameters else selections
        elif group:
            selections.append(Selection())
        elif role == "DECL":
            parameters.append(_parse_parameter(kind, arguments))
        elif selections:
            _add_selection_item(selections[-1], kind, arguments)
    return TemplateLists(parameters, selections) if parameters and selections else None


def parse_constant(token: str) -> int | None:
    token = token.strip("() \t\n").rpartition("::")[2].strip()
    if match := _NUMBER.fullmatch(token):
        return int(match[1], 16 if "x" in match[1].lower() else 10)
    return _NAMED_CONSTANTS.get(token.removeprefix("C_"))


def _parse_parameter(kind: str, arguments: str) -> TemplateParameter:
    name, *tokens = map(str.strip, arguments.split(","))
    if kind == "UINT" and tokens:
        return TemplateParameter(name, kind, min(parse_constant(tokens[0]) or 0, 64), _parse_values(kind, tokens[1:]))
    return TemplateParameter(name, kind, 1 if kind == "BOOL" else 8, _parse_values(kind, tokens))


def _add_selection_item(selection: Selection, kind: str, arguments: str) -> None:
    name, *tokens = map(str.strip, arguments.split(","))
    if kind == "TILING_STRUCT":
        selection.struct = arguments.strip()
    elif kind == "KERNEL_TYPE":
        selection.kernel_type = parse_constant(name)
    elif kind != "DETERMINISTIC":
        selection.values[name] = _parse_values(kind, tokens)


def _parse_values(kind: str, tokens: list[str]) -> Values:
    numbers = [value for token in tokens if (value := parse_constant(token)) is not None]
    if len(numbers) < len([token for token in tokens if token]) or len(numbers) < 1 + (kind == "UINT"):
        return None
    if kind != "UINT":
        return numbers
    mode, *rest = numbers
    if mode == _LIST_MODE:
        return rest
    # The values are the range count, the inclusive bounds of each range, and then single values.
    ends, singles = rest[1 : 1 + 2 * rest[0]], rest[1 + 2 * rest[0] :]
    ranges = [range(first, last + 1) for first, last in zip(ends[::2], ends[1::2], strict=False)]
    if sum(value_range.stop - value_range.start for value_range in ranges) > _MAX_VALUE_COUNT:
        raise BuildError(f"an ASCENDC_TPL_UI_RANGE has more than the limit of {_MAX_VALUE_COUNT} values")
    return [*(value for value_range in ranges for value in value_range), *singles]
