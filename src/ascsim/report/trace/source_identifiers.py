"""Reads display names for operands and unnamed buffers from the user's source."""

import re
from collections.abc import Iterable, Sequence

from ascsim.formats.element_types import ELEMENTS

_NEARBY_LINES = 6
_COMMENT = re.compile(r"//.*|/\*.*?\*/")
# A `<` with no space around it is taken to open template arguments.
_PUNCTUATION = re.compile(r"->|<<|>=|<=|(?<=\w)<(?=\S)|(?<=\S)>|[][(){},]")
_BUFFER_NAMES = (
    r"aclrtMalloc\w*\s*\([^,]*&\s*([\w.\[\]]+)",
    r"([\w.\[\]]+)\s*=[^=]",
)


def find_call_arguments(lines: Sequence[str], line: int, function_names: Iterable[str]) -> list[str]:
    """Return the argument texts of the call that covers `line`, or [] unless there is exactly one such call."""
    first = max(line - 1 - _NEARBY_LINES, 0)
    text = _COMMENT.sub("", "\n".join(lines[first : line + _NEARBY_LINES]))
    calls = []
    for call in re.finditer(rf"\b(?:{'|'.join(function_names)})\s*(?:<[^;(]*>)?\s*\(", text):
        argument_texts, end = _split_arguments(text, call.end())
        if text.count("\n", 0, call.start()) <= line - 1 - first <= text.count("\n", 0, end):
            calls.append(argument_texts)
    return calls[0] if len(calls) == 1 else []


def _split_arguments(text: str, start: int) -> tuple[list[str], int]:
    argument_texts, depth = [], 0
    for token in _PUNCTUATION.finditer(text, start):
        if depth == 0 and token[0] in (",", ")"):
            argument_texts.append(" ".join(text[start : token.start()].split()))
            start = token.end()
            if token[0] == ")":
                return argument_texts, start
        depth += (token[0] in "([{<") - (token[0] in ")]}>" and depth > 0)
    return [], start


def find_assigned_name(source: str) -> str:
    """Return the buffer or variable that the line `source` assigns, or "" unless there is exactly one."""
    code = _COMMENT.sub("", source)
    matches = next(filter(None, (re.findall(pattern, code) for pattern in _BUFFER_NAMES)), [])
    return matches[0] if len(matches) == 1 else ""


def find_element_type(source: str) -> str | None:
    """Return the first element type that the line `source` names."""
    return next((word for word in re.findall(r"\w+", _COMMENT.sub("", source)) if word in ELEMENTS), None)
