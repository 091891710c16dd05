"""Renders the sections of `ascsim explain` as text, with color on a terminal."""

import itertools
from collections.abc import Iterator, Sequence

import click

from ascsim.api.instructions import namespaces, python_signatures
from ascsim.explain import signature_format
from ascsim.explain.lane_dependencies import Cell, Diagram, Strip, format_cell_label, format_range
from ascsim.explain.sections import Section
from ascsim.isa.spec.attributes import Family
from ascsim.isa.spec.declarations import DECLARATIONS, Enumeration, Record, find_declaration

_COLORS = ("blue", "yellow", "green", "red", "magenta", "cyan")
_MAX_NAMES = 24


def _format_paragraph(text: str, width: int, title: str = "") -> Iterator[str]:
    prefix = f"{title}: " * bool(title)
    lines = signature_format.wrap_text(prefix + text, width, 0, 4 * bool(title))
    yield from (line.replace(prefix, click.style(prefix, bold=True), 1) if title else line for line in lines)


def _format_grid(strip: Strip, sources: Sequence[Strip], width: int) -> Iterator[str]:
    """Yield the rows of `strip`, with each cell colored by its source block. Consecutive equal rows are merged."""
    cell_width = max(len(format_cell_label(cell)) for cell in strip.cells) + 1
    margin = len(strip.format_position(strip.length))
    columns = next(
        (n for n in (32, 16, 8, 4) if n <= strip.cells_per_block and n * cell_width + margin + 4 <= width), 2
    )

    def format_cell(cell: Cell) -> str:
        text = format_cell_label(cell).rjust(cell_width)
        if not cell.origins:
            return click.style(text, dim=True)
        source, n = cell.origins[0]
        return click.style(
            text, fg=_COLORS[(source if len(sources) > 1 else n // sources[0].cells_per_block) % len(_COLORS)]
        )

    starts = range(0, strip.length, columns)
    for cells, group in itertools.groupby(starts, lambda start: strip.cells[start : start + columns]):
        first, *duplicates = group
        repeat_note = f"  ({len(duplicates) + 1} such rows)" * bool(duplicates)
        yield f"  {strip.format_position(first):>{margin}} |{''.join(map(format_cell, cells))}{repeat_note}"


def format_diagram(diagram: Diagram, width: int) -> Iterator[str]:
    yield from (click.style(line, bold=True) for line in signature_format.wrap_text(diagram.title, width, 0, 4))
    yield from _format_paragraph(diagram.remarks, width)
    for n, strip in enumerate(diagram.sources):
        yield f"{strip.name} ({strip.caption}) holds {format_range((n, 0))} ... {format_range((n, strip.length - 1))}"
    for strip in diagram.results:
        yield f"{strip.name} ({strip.caption}) becomes"
        yield from _format_grid(strip, diagram.sources, width)


def _list_properties(section: Section) -> Iterator[tuple[str, str]]:
    overloads = section.definition.overloads
    for name in dict.fromkeys(
        parameter.declared for overload in overloads for parameter in overload.signature.parameters
    ):
        if isinstance(record := find_declaration(name), Record):
            yield name, signature_format.format_members(record)
    if len(implied := set(map(signature_format.format_implied_modes, overloads))) == 1 and any(implied):
        yield "The name stands for", implied.pop()
    yield from section.list_modes().items()
    name = next(name for name in overloads[0].names if name in section.names)
    if overloads[0].attributes.family is not Family.SIMT:
        prototype = python_signatures.format_prototype(name, overloads[0].signature)
        yield "Python", f"{namespaces.get_module_name(name)}.{prototype}"
    listed = {name for overload in overloads for name in overload.names}
    if other_names := [name for name in section.other_names if name not in listed]:
        shown = other_names if len(other_names) <= _MAX_NAMES else [name for name in other_names if "::" in name]
        yield (
            "See also",
            " ".join(shown) + f" and {len(other_names) - len(shown)} in the C API" * (shown != other_names),
        )
    if section.definition.fidelity:
        yield "Fidelity", section.definition.fidelity


def _format_section(section: Section, width: int) -> Iterator[str]:
    names = ", ".join(name for name in section.definition.names if name in section.names)
    yield click.style(f"== {names} ".ljust(width, "="), bold=True)
    for paragraph in section.definition.paragraphs:
        yield from _format_paragraph(paragraph, width)
    yield ""
    yield from signature_format.format_signatures(section.definition.overloads, width, section.names)
    yield ""
    for title, text in _list_properties(section):
        yield from _format_paragraph(text, width, title)
    if checks := section.list_checks():
        yield click.style("Mistakes that it reports when it runs:", bold=True)
        yield from (line for check in checks for line in signature_format.wrap_text(f"- {check}", width, 2, 4))
    if section.diagram:
        yield ""
        yield from format_diagram(section.diagram, width)


def format_sections(sections: Sequence[Section], width: int) -> str:
    return "\n\n".join("\n".join(_format_section(section, width)) for section in sections)


def format_declared_type(name: str, width: int) -> str:
    """Describe the struct, enum or enum member `name`. Return an empty string for other names."""
    lines: list[str] = []
    for declared in DECLARATIONS.values():
        has_member = isinstance(declared, Enumeration) and name in declared.members.__members__
        if (
            (declared.reference == name or has_member)
            and not declared.name.startswith("op::")
            and signature_format.format_members(declared)
        ):
            lines += _format_paragraph(signature_format.format_members(declared), width, declared.name)
    return "\n".join(lines)
