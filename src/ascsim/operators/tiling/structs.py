"""The kernel's form of the BEGIN_TILING_DATA_DEF structs, read from clang's record layout dump."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

_STRUCT_MARKER, _REGISTRATION_MARKER = "ascsim_tiling_struct_", "ascsim_tiling_registration_"
_RECORD = re.compile(r"^ +0 \| (?:struct|class) (.*?)(?: \(empty\))?\n((?:.*\n)*?) +\| \[sizeof=(\d+)", re.MULTILINE)
# Three spaces of indentation: the members of nested structs have more.
_FIELD = re.compile(r"^ *(\d+) \|   (?! )(.+?)((?:\[\d+\])*) (\w+)(?: \(empty\))?$", re.MULTILINE)


@dataclass(frozen=True)
class TilingField:
    name: str
    type: str  # a built-in C++ type, or an unqualified struct name
    dimensions: tuple[int, ...]
    offset: int


@dataclass(frozen=True)
class TilingStruct:
    name: str
    size: int
    fields: tuple[TilingField, ...]

    def format_definition(self) -> str:
        members = (f"{f.type} {f.name}{''.join(f'[{length}]' for length in f.dimensions)}; " for f in self.fields)
        return f"struct alignas(8) {self.name} {{ {''.join(members)}}};"


@dataclass(frozen=True)
class TilingStructs:
    # Each struct follows those that it contains.
    structs: Mapping[str, TilingStruct]
    # The struct name for the first argument of each REGISTER_TILING_DATA_CLASS: `Type` or `Type_<tiling key>`.
    registrations: Mapping[str, str]
    # The compiler's diagnostics for each struct whose definition does not compile.
    errors: Mapping[str, str]

    def get_registrations(self, operator_type: str) -> dict[int | None, str]:
        """Return the struct name for each tiling key; None is the default. Case and underscores are ignored."""
        expected = operator_type.replace("_", "").lower()
        found: dict[int | None, str] = {}
        for registered, name in self.registrations.items():
            type, _, key = registered.rpartition("_")
            if registered.replace("_", "").lower() == expected:
                found[None] = name
            elif key.isdecimal() and type.replace("_", "").lower() == expected:
                found[int(key)] = name
        return found


def parse_layout_dumps(dumps: Iterable[tuple[str, str]]) -> TilingStructs:
    """Parse the dump and the diagnostics of each translation unit. The first definition of a name is kept."""
    structs: dict[str, TilingStruct] = {}
    registrations: dict[str, str] = {}
    errors: dict[str, str] = {}
    for dump, diagnostics in dumps:
        declared = set()
        for qualified_name, body, size in _RECORD.findall(dump):
            name = _remove_qualifiers(qualified_name)
            if name.startswith(_STRUCT_MARKER):
                declared.add(name.removeprefix(_STRUCT_MARKER))
            elif name.startswith(_REGISTRATION_MARKER):
                for field in _parse_fields(body):
                    registrations.setdefault(name.removeprefix(_REGISTRATION_MARKER), field.type.rstrip(" *"))
            elif name in declared:
                structs.setdefault(name, TilingStruct(name, int(size), tuple(_parse_fields(body))))
        errors |= dict.fromkeys(declared, diagnostics)
    return TilingStructs(structs, registrations, {name: text for name, text in errors.items() if name not in structs})


def _parse_fields(body: str) -> Iterator[TilingField]:
    for offset, type, dimensions, name in _FIELD.findall(body):
        lengths = tuple(map(int, re.findall(r"\d+", dimensions)))
        yield TilingField(name, _remove_qualifiers(type).replace("_Bool", "bool"), lengths, int(offset))


def _remove_qualifiers(type: str) -> str:
    return re.sub(r"^(struct|class|enum) |.*::", "", type)
