"""Reads the memory layout of a C++ type from DWARF debug information."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NotRequired, TypedDict

lazy from elftools.elf.elffile import ELFFile

from ascsim.frontend.build_options import BuildOptions
from ascsim.support.cache import compute_digest, get_or_create_entry
from ascsim.toolchain.compiler import find_compiler
from ascsim.toolchain.object_compiler import compile_object, preprocess_source

_PROBE = "ascsim_probe"
_TRANSPARENT_TAGS = ("DW_TAG_typedef", "DW_TAG_const_type", "DW_TAG_volatile_type")
_RECORD_TAGS = ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type")
# The class and built-in types of include/ascsim/scalars.h that are element types in Python.
_SCALAR_ELEMENTS = {
    "_Float16": "half",
    "__bf16": "bfloat16_t",
    "Float<ascsim::E5m2>": "fp8_e5m2_t",
    "Float<ascsim::E4m3>": "fp8_e4m3fn_t",
    "Float<ascsim::E8m0>": "fp8_e8m0_t",
}
_BOOLEAN, _FLOAT, _SIGNED, _SIGNED_CHARACTER = 2, 4, 5, 6


class Layout(TypedDict):
    """A type's layout. A scalar has `element`, an array `item` and `count`, and a struct `name` and `fields`."""

    bits: int
    element: NotRequired[str]
    item: NotRequired[Layout]
    count: NotRequired[int]
    name: NotRequired[str]
    fields: NotRequired[dict[str, tuple[int, Layout]]]  # each with its offset in bits


def read_type_layout(type_name: str, source: Path, options: BuildOptions) -> Layout:
    """Return the layout of `type_name`, which is looked up at the end of `source`. Raises `BuildError`."""
    compiler = find_compiler()
    # clang describes a type in full only where it must be complete.
    probe = f"struct {_PROBE} {{ {type_name} value; }}; int {_PROBE}_use({_PROBE}* probe) {{ return sizeof *probe; }}"
    options = replace(
        options, appended_source=f"{options.appended_source}\n{probe}", registers_entry_points=False, types_only=True
    )
    unit = compile_object(preprocess_source(compiler, source, options), options)
    directory = get_or_create_entry(
        "layouts",
        compute_digest(unit),
        lambda output: (output / "layout.json").write_text(json.dumps(_read_probe_layout(unit))),
        2000,
    )
    layout: Layout = json.loads((directory / "layout.json").read_text())
    return layout


def _read_probe_layout(unit: Path) -> Layout:
    with unit.open("rb") as file:
        (compilation,) = ELFFile(file).get_dwarf_info().iter_CUs()
        probe = next(entry for entry in compilation.get_top_DIE().iter_children() if _get_name(entry) == _PROBE)
        return _parse_layout(probe)["fields"]["value"][1]


def _parse_layout(entry: Any) -> Layout:
    if entry.tag in _TRANSPARENT_TAGS or entry.tag == "DW_TAG_enumeration_type":
        return _parse_layout(_get_type_entry(entry))
    if entry.tag == "DW_TAG_array_type":
        layout = _parse_layout(_get_type_entry(entry))
        for extent in reversed(list(entry.iter_children())):
            count = _get_integer_attribute(extent, "count", _get_integer_attribute(extent, "upper_bound", -1) + 1)
            layout = {"bits": count * layout["bits"], "item": layout, "count": count}
        return layout
    bits = 8 * _get_integer_attribute(entry, "byte_size", 8)
    if _get_name(entry) in _SCALAR_ELEMENTS:
        return {"bits": bits, "element": _SCALAR_ELEMENTS[_get_name(entry)]}
    if entry.tag in _RECORD_TAGS:
        return {"bits": bits, "name": _get_name(entry), "fields": dict(_parse_fields(entry))}
    signed = f"int{bits}_t"
    floating = "float" if bits == 32 else "double"
    elements = {_BOOLEAN: "bool", _FLOAT: floating, _SIGNED: signed, _SIGNED_CHARACTER: signed}
    return {"bits": bits, "element": elements.get(_get_integer_attribute(entry, "encoding", 0), f"u{signed}")}


def _parse_fields(record: Any) -> Iterator[tuple[str, tuple[int, Layout]]]:
    for member in record.iter_children():
        if member.tag not in ("DW_TAG_member", "DW_TAG_inheritance") or "DW_AT_declaration" in member.attributes:
            continue
        layout = _parse_layout(_get_type_entry(member))
        offset = _get_integer_attribute(
            member, "data_bit_offset", 8 * _get_integer_attribute(member, "data_member_location", 0)
        )
        if width := _get_integer_attribute(member, "bit_size", 0):
            if "DW_AT_bit_offset" in member.attributes:  # counted from the most significant bit
                offset += layout["bits"] - _get_integer_attribute(member, "bit_offset", 0) - width
            layout["bits"] = width
        if _get_name(member):
            yield _get_name(member), (offset, layout)
        else:  # a base class or an anonymous union
            yield from (
                (name, (offset + field_offset, field))
                for name, (field_offset, field) in layout.get("fields", {}).items()
            )


def _get_type_entry(entry: Any) -> Any:
    return entry.get_DIE_from_attribute("DW_AT_type")


def _get_name(entry: Any) -> str:
    return entry.attributes["DW_AT_name"].value.decode() if "DW_AT_name" in entry.attributes else ""


def _get_integer_attribute(entry: Any, attribute: str, default: int) -> int:
    value = entry.attributes.get(f"DW_AT_{attribute}")
    return value.value if value else default
