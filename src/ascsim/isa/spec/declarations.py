"""The enums, structs and constants of the vendor's API, declared once for C++ and Python.

A name includes its namespace: `Reg::X` is in AscendC::Reg, `op::X` is in ascsim::op, and a bare name is global.
Signatures and fields refer to a declaration as `find_declaration` describes.
"""

import ast
import collections
import ctypes
import enum
import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ascsim import ir
from ascsim.formats.element_types import ELEMENTS, Element

_CTYPES = (ctypes.c_int8, ctypes.c_int16, ctypes.c_int32, ctypes.c_int64, ctypes.c_float, ctypes.c_double)
_UNSIGNED_CTYPES = (ctypes.c_uint8, ctypes.c_uint16, ctypes.c_uint32, ctypes.c_uint64)
_CTYPES_BY_IR_TYPE = {ir.memory.get_scalar_type(ctype): ctype for ctype in (*_CTYPES, *_UNSIGNED_CTYPES)}


def get_ctype(element: Element) -> Any:
    return _CTYPES_BY_IR_TYPE[element.lane]


def get_unqualified_name(name: str) -> str:
    return name.rpartition("::")[2]


@dataclass(frozen=True, eq=False)
class Declaration:
    name: str

    def __post_init__(self) -> None:
        assert self.name not in DECLARATIONS, f"{self.name} is declared twice"
        assert self.reference not in _BY_REFERENCE, f"{self.name} makes {self.reference} ambiguous"
        DECLARATIONS[self.name] = _BY_REFERENCE[self.reference] = self

    @property
    def reference(self) -> str:
        """The shortest name by which `find_declaration` finds it."""
        namespace, _, name = self.name.rpartition("::")
        return name if namespace in _OPEN_NAMESPACES else self.name


DECLARATIONS: dict[str, Declaration] = {}  # by qualified name
_BY_REFERENCE: dict[str, Declaration] = {}
_OPEN_NAMESPACES = ("", "AscendC", "AscendC::Pattern", "AscendC::tiling", "Reg", "op")


def find_declaration(name: str) -> Declaration | None:
    """Look up a qualified name, or an unqualified name in `_OPEN_NAMESPACES`.

    Other namespaces always need the qualifier, so `Simt::SatMode` does not change the meaning of `SatMode`.
    """
    return _BY_REFERENCE.get(name) or DECLARATIONS.get(name)


def get_declaration(name: str) -> Declaration:
    """Return `find_declaration(name)`, which must exist."""
    return _BY_REFERENCE.get(name) or DECLARATIONS[name]


@dataclass(frozen=True, eq=False)
class Enumeration(Declaration):
    members: type[enum.IntEnum]
    scoped: bool
    underlying: str
    as_types: bool = False  # in C++, a namespace with one struct per member


def enumeration[EnumType: type[enum.IntEnum]](
    name: str, *, scoped: bool = True, underlying: str = "int32_t", as_types: bool = False
) -> Callable[[EnumType], EnumType]:
    """Return a decorator that declares an IntEnum under the qualified `name`."""

    def declare(members: EnumType) -> EnumType:
        Enumeration(name, members, scoped, underlying, as_types)
        return members

    return declare


@dataclass(frozen=True)
class Field:
    type: str
    name: str
    length: int  # 0 unless it is an array
    default: str
    synonym: str = ""  # an alternative field name in C++


@dataclass(frozen=True, eq=False)
class Record(Declaration):
    """A parameter struct: `Record("AscendC::Params", "uint16_t count = 1, Mode mode = FAST, T pad, int32_t a[2]")`.

    A field of type T makes it a template. Calling the record returns a named tuple.
    """

    field_list: str
    constructor: bool = False  # whether C++ may write `Params p(1, 2)`; otherwise it is an aggregate
    required: int = 0  # minimum argument count of the non-default constructor
    second_constructor: int = 0  # index of the first field that a second, shorter constructor sets
    has_accessors: bool = False  # whether it also has the methods of a host's tiling struct, such as `get_<field>`

    @functools.cached_property
    def fields(self) -> list[Field]:
        return [_parse_field(text) for text in self.field_list.split(",")]

    @property
    def is_template(self) -> bool:
        return any(field.type == "T" for field in self.fields)

    @functools.cached_property
    def values(self) -> Any:
        defaults = [(0,) * f.length if f.length else evaluate_default(f.type, f.default) for f in self.fields]
        return collections.namedtuple(get_unqualified_name(self.name), [f.name for f in self.fields], defaults=defaults)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.values(*args, **kwargs)

    def make_structure(self, T: Element | None = None) -> Any:
        """Return the layout as a ctypes Structure, with the template parameter `T` substituted."""

        def get_field_ctype(field: Field) -> Any:
            match find_declaration(field.type):
                case Enumeration(underlying=underlying):
                    item = get_ctype(ELEMENTS[underlying])
                case Record() as inner:
                    item = inner.make_structure()
                case _:
                    item = get_ctype(T if T and field.type == "T" else ELEMENTS[field.type])
            return item * field.length if field.length else item

        return type(self.name, (ctypes.Structure,), {"_fields_": [(f.name, get_field_ctype(f)) for f in self.fields]})


def _parse_field(text: str) -> Field:
    if not (match := re.fullmatch(r"([\w:]+) (\w+)(?:\|(\w+))?(?:\[(\d+)\])?(?: = (.+))?", text.strip())):
        raise SyntaxError(f"`{text}` is not `type name|synonym[length] = default`")
    return Field(match[1], match[2], int(match[4] or 0), match[5] or "{}", match[3] or "")


@dataclass(frozen=True, eq=False)
class Opaque(Declaration):
    """A type whose fields only routines access. It is zero-initialized."""

    structure: Any


@dataclass(frozen=True, eq=False)
class Constant(Declaration):
    """A named constant: `Constant("Reg::RegTraitNumOne", "RegTrait", RegTrait(1))`."""

    type: str
    value: Any


@dataclass(frozen=True, eq=False)
class Alias(Declaration):
    """Another name for a declared type, such as a legacy name."""

    target: str


def add_using_declaration(name: str, target: str) -> None:
    """Make a declared type or constant visible in a second namespace, as `using` does."""
    USING_DECLARATIONS[name] = target


USING_DECLARATIONS: dict[str, str] = {}


def evaluate_default(type_name: str, text: str) -> Any:
    """Evaluate the default argument `text`: `{}`, a constant, an enum member or a literal."""
    declared = find_declaration(type_name)
    if isinstance(constant := find_declaration(text), Constant):
        return constant.value
    if isinstance(declared, Enumeration):
        return declared.members(0) if text == "{}" else declared.members[text]
    if isinstance(declared, Record):
        return declared()
    literals: Mapping[str, object] = {"{}": 0, "nullptr": 0, "true": True, "false": False}
    return literals[text] if text in literals else ast.literal_eval(text)
