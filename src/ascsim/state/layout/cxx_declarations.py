"""Generates the C++ declarations of the layout structs and constants that C++ code shares."""

import ctypes
import enum
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ascsim.state.layout.fields import U8, U64, Scalar


class Address(U64):
    """A pointer. Python and generated code read it as an integer, and C++ declares it as `cxx_type`."""

    cxx_type = "void*"


class ConstAddress(Address):
    cxx_type = "const void*"


class CString(Address):
    cxx_type = "const char*"


class Procedure(Address):
    cxx_type = "Function<>*"


class ClosureProcedure(Address):
    cxx_type = "Function<const void*>*"


class Char(U8):
    cxx_type = "char"


class Bool(U8):
    cxx_type = "bool"


def generate_header(
    structs: Iterable[Any], enums: Iterable[type[enum.IntEnum]], constants: Mapping[str, int] | None = None
) -> str:
    """Return a header that declares `structs`, `enums` and `constants` in the namespace `ascsim::layout`."""
    lines = ["#pragma once", "#include <stdint.h>", "namespace ascsim::layout {"]
    lines.append("template <class... Parameters> using Function = void(Parameters...);")
    lines += [f"constexpr uint64_t {name} = {value};" for name, value in (constants or {}).items()]
    for enumeration in enums:
        members = ", ".join(f"{member.name} = {member.value}" for member in enumeration)
        lines.append(f"enum class {enumeration.__name__} : int64_t {{ {members} }};")
    for struct in structs:
        lines += _declare_struct(struct)
    return "\n".join([*lines, "}", ""])


def _declare_struct(struct: Any) -> Iterator[str]:
    name = struct.__name__
    fields = (_declare_field(field, ctype, struct.__annotations__[field]) for field, ctype in struct._fields_)
    yield f"struct {name} {{ {' '.join(fields)} }};"
    yield f"static_assert(sizeof({name}) == {ctypes.sizeof(struct)});"


def _declare_field(name: str, ctype: Any, annotation: Any) -> str:
    extents = ""
    while issubclass(ctype, ctypes.Array):
        extents, ctype = f"{extents}[{ctype._length_}]", ctype._type_
    if issubclass(ctype, ctypes.Structure):
        return f"{ctype.__name__} {name}{extents};"
    while not (isinstance(annotation, type) and issubclass(annotation, Scalar)):
        annotation = annotation.__args__[0]  # of `Annotated` or `Array`
    integer_type = f"{'u' * (ctype(-1).value > 0)}int{8 * ctypes.sizeof(ctype)}_t"
    return f"{getattr(annotation, 'cxx_type', integer_type)} {name}{extents};"
