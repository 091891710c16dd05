"""Detects the API dialect of the user's code, and renders the text of a fault in it."""

import enum
from collections.abc import Iterable
from string.templatelib import Interpolation, Template, convert

from ascsim.state.api_references import ApiReference, FaultText
from ascsim.support.symbolizer import SourceLocation, read_source_line


class Dialect(enum.Enum):
    CXX = enum.auto()  # AscendC:: and AscendC::Reg::
    MICRO_API = enum.auto()  # the older name of AscendC::Reg::
    C = enum.auto()  # asc_*


def detect_dialect(locations: Iterable[SourceLocation]) -> Dialect:
    """Return the dialect of the first location that calls the C API or MicroAPI; the default is the C++ API."""
    for location in locations:
        # Programs in the C++ API call asc_vf_call too.
        if location.callee.startswith("asc_") and location.callee != "asc_vf_call":
            return Dialect.C
        # MicroAPI is a namespace alias, which the debug information of a call does not record.
        if "MicroAPI::" in read_source_line(location.file, location.line).partition("//")[0]:
            return Dialect.MICRO_API
    return Dialect.CXX


def render_text(text: FaultText, dialect: Dialect) -> str:
    """Format `text` like an f-string, with its API references in `dialect`. Templates may be nested."""
    if isinstance(text, str):
        return text
    return "".join(part if isinstance(part, str) else _render_interpolation(part, dialect) for part in text)


def _render_interpolation(interpolation: Interpolation[object], dialect: Dialect) -> str:
    match value := interpolation.value:
        case ApiReference(cxx, c, micro_api):
            return {Dialect.CXX: cxx, Dialect.C: c, Dialect.MICRO_API: micro_api or cxx}[dialect]
        case Template():
            return render_text(value, dialect)
    return format(convert(value, interpolation.conversion), interpolation.format_spec)
