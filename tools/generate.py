"""Generates from the instruction definitions: docs/reference/, docs/fidelity.md and the type stubs.

Run it after a change in src/ascsim/isa/; tests/test_generated.py fails until then.
"""

import functools
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import jinja2

from ascsim.api.instructions import stub_generator
from ascsim.explain import name_index, sections, signature_format, svg
from ascsim.explain.examples import EXAMPLES
from ascsim.explain.lane_dependencies import Diagram
from ascsim.explain.name_index import Definition
from ascsim.explain.specialization_filter import ExplainOptions
from ascsim.formats.element_types import ELEMENTS
from ascsim.isa.spec.attributes import Family
from ascsim.isa.spec.declarations import DECLARATIONS, get_unqualified_name

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "docs/reference"
WIDTH = 120


@dataclass
class Page:
    stem: str
    title: str
    family: Family
    definitions: list[Definition] = field(default_factory=list)


def group_families() -> list[Page]:
    pages = [
        Page("loads-and-stores", "Register loads and stores", Family.LOADS_AND_STORES),
        Page("registers", "Register computation", Family.REGISTERS),
        Page("casts", "Register casts", Family.CASTS),
        Page("tensors", "Tensor-level computation", Family.TENSORS),
        Page("high-level", "High-level API", Family.HIGH_LEVEL),
        Page("copies", "Copies, queues and atomics", Family.COPIES),
        Page("system", "Synchronization, scalars and system", Family.SYSTEM),
        Page("simt", "SIMT threads", Family.SIMT),
    ]
    pages_by_family = {page.family: page for page in pages}
    for definition in name_index.get_definitions():
        pages_by_family[definition.overloads[0].attributes.family].definitions.append(definition)
    return pages


def format_heading(definitions: list[Definition]) -> str:
    """Return the C++ names without their aliases or, if there are none, the first C API name."""
    names = [
        form.signature.name for item in definitions for form in item.overloads if form.signature.name in item.names
    ]
    shown = list(dict.fromkeys(map(get_unqualified_name, [name for name in names if "::" in name] or names[:1])))
    return ", ".join(shown)


def escape_markdown(text: str) -> str:
    """Escape Markdown characters outside code spans."""
    return re.sub(r"(`.*?`)|([*<|])", lambda match: match[1] or f"\\{match[2]}", text)


def collect_fidelity_notes(family: Page) -> dict[str, str]:
    """Map each fidelity note to its subject. Operands distinguish definitions that have the same names."""
    uses = Counter(format_heading([item]) for item in family.definitions)

    def format_subject(definitions: list[Definition]) -> str:
        if not (names := format_heading(definitions)):
            return definitions[0].paragraphs[0].split(". ")[0].rstrip(".")
        return (
            f"{names} `{signature_format.format_operand_types(definitions[0].overloads[0].signature)}`"
            if uses[names] > 1
            else names
        )

    by_note: dict[str, list[Definition]] = {}
    for definition in family.definitions:
        if definition.fidelity:
            by_note.setdefault(definition.fidelity, []).append(definition)
    return {note: format_subject(definitions) for note, definitions in by_note.items()}


def group_entries(family: Page) -> dict[str, list[Definition]]:
    """Group the public definitions by heading."""
    groups: dict[str, list[Definition]] = {}
    for definition in family.definitions:
        if definition.names:
            groups.setdefault(format_heading([definition]), []).append(definition)
    return dict(sorted(groups.items(), key=lambda entry: (entry[0].islower(), entry[0].lower())))


def list_declared_types() -> dict[str, str]:
    public = (item for item in DECLARATIONS.values() if not item.name.startswith("op::"))
    return dict(sorted((item.name, members) for item in public if (members := signature_format.format_members(item))))


def make_anchor(title: str) -> str:
    return re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


@functools.cache
def list_picture_paths() -> dict[Definition, str]:
    """Name each picture after its page and its instruction. Later definitions with the same name are numbered."""
    paths: dict[Definition, str] = {}
    counts: Counter[str] = Counter()
    for page in group_families():
        for definition in page.definitions:
            if (example := EXAMPLES.get(definition.body)) and example.gallery:
                stem = f"{page.stem}-{get_unqualified_name(definition.names[0])}"
                counts[stem] += 1
                paths[definition] = f"pictures/{stem}{f'-{counts[stem]}' if counts[stem] > 1 else ''}.svg"
    return paths


def get_picture_path(definition: Definition) -> str | None:
    return list_picture_paths().get(definition)


def render_picture(definition: Definition) -> str:
    def draw_diagram(words: list[str]) -> Diagram:
        types = [ELEMENTS[name] for word in words if not word.isupper() for name in word.split("/")]
        specialization_filter = ExplainOptions(tuple(types), tuple(filter(str.isupper, words)))
        diagram = sections.build_section(definition, definition.names[:1], specialization_filter).diagram
        assert diagram, f"{definition.names[0]} cannot be drawn"
        return diagram

    return svg.render_svg([draw_diagram(item.split()) for item in EXAMPLES[definition.body].gallery])


def generate_files() -> dict[Path, str]:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ROOT / "tools/templates"),
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters |= {
        item.__name__: item
        for item in (make_anchor, group_entries, escape_markdown, collect_fidelity_notes, get_picture_path)
    }
    templates.globals |= {"families": group_families(), "signature_format": signature_format, "width": WIDTH}
    files = {
        ROOT / "docs/fidelity.md": templates.get_template("fidelity.md.j2").render(),
        REFERENCE / "README.md": templates.get_template("index.md.j2").render(),
        REFERENCE / "types.md": templates.get_template("types.md.j2").render(types=list_declared_types()),
    }
    for family in group_families():
        files[REFERENCE / f"{family.stem}.md"] = templates.get_template("family.md.j2").render(family=family)
    files |= {
        REFERENCE / name: render_picture(item)
        for item in name_index.get_definitions()
        if (name := get_picture_path(item))
    }
    return files | {ROOT / "src/ascsim" / name: text for name, text in stub_generator.generate_stubs().items()}


def find_obsolete_files(files: dict[Path, str]) -> list[Path]:
    """Return the pages and pictures that are not among `files`."""
    return [path for path in REFERENCE.rglob("*.*") if path not in files]


if __name__ == "__main__":
    written = generate_files()
    for path in find_obsolete_files(written):
        path.unlink()
    for path, text in written.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
