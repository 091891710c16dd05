"""The `explain` command."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

import click

from ascsim.cli import options
from ascsim.support.files import write_atomically
lazy from ascsim.explain import name_index, sections, svg, terminal
lazy from ascsim.explain.specialization_filter import ExplainOptions, NoMatchingSpecializationError
lazy from ascsim.formats.element_types import ELEMENTS
lazy from ascsim.frontend.passes.unsupported_names import CUBE_NAMES
lazy from ascsim.report import code_docs
lazy from ascsim.toolchain.header_cache import STATIC_INCLUDE_DIRECTORY

_MAX_WIDTH = 120


@click.command()
@click.argument("name")
@click.option("--type", "types", metavar="T[/U]", help="Element types, in the order of the template's.")
@click.option("--mode", "modes", metavar="MODE", multiple=True, help="A mode, such as DIST_BRC_B16 or MERGING.")
@click.option("--stride", metavar="N", help="The diagram's block stride.")
@click.option("--mask", metavar="LANES", help="The diagram's active lanes: a count, or a list such as 0-3,8,16-63/2.")
@click.option(
    "--set", "values", metavar="NAME=VALUE", multiple=True, help="Any other argument or field of the diagram."
)
@options.create_output_option("--svg", "svg_path", metavar="FILE.svg", help="Write the diagrams as an SVG image.")
def explain(
    name: str,
    types: str | None,
    modes: Sequence[str],
    stride: str | None,
    mask: str | None,
    values: Sequence[str],
    svg_path: Path | None,
) -> None:
    """Explain an instruction, under any of its names, or a finding code."""

    if name in code_docs.list_codes():
        if types or modes or stride or mask or values or svg_path:
            raise click.UsageError(f"{name} is a finding code, and the options are for instructions")
        code_docs.print_page(name)
        return

    width = max(min(shutil.get_terminal_size((_MAX_WIDTH, 0)).columns, _MAX_WIDTH), _MAX_WIDTH // 3)
    unqualified_name = name_index.split_name(name)[-1]
    if names := name_index.resolve_name(name):
        _explain_instruction(names, _parse_filter(types, modes, values, stride=stride, mask=mask), svg_path, width)
    elif text := terminal.format_declared_type(unqualified_name, width) or _find_in_headers(unqualified_name):
        click.echo(text)
    else:
        raise click.BadParameter(_describe_unknown_name(name, code_docs.list_codes()), param_hint="NAME")


def _parse_filter(
    types: str | None, modes: Sequence[str], values: Sequence[str], **option_values: str | None
) -> ExplainOptions:

    elements_by_name = {
        element.numpy_name.rpartition(".")[2]: element for element in ELEMENTS.values() if element.numpy_name
    } | ELEMENTS
    type_names = types.replace(",", "/").split("/") if types else []
    if unknown := [type_name for type_name in type_names if type_name.strip() not in elements_by_name]:
        raise click.BadParameter(f"{unknown[0]!r} is not one of {' '.join(ELEMENTS)}", param_hint="--type")
    if malformed := [assignment for assignment in values if "=" not in assignment]:
        raise click.BadParameter(f"{malformed[0]!r} is not NAME=VALUE", param_hint="--set")
    assignments = dict(assignment.split("=", 1) for assignment in values) | {
        key: text for key, text in option_values.items() if text
    }
    return ExplainOptions(
        tuple(elements_by_name[type_name.strip()] for type_name in type_names), tuple(modes), assignments
    )


def _explain_instruction(
    names: list[str], specialization_filter: ExplainOptions, svg_path: Path | None, width: int
) -> None:

    try:
        page_sections = sections.build_sections(names, specialization_filter)
    except NoMatchingSpecializationError as error:
        raise click.UsageError(str(error)) from None
    if svg_path:
        if not (diagrams := [section.diagram for section in page_sections if section.diagram]):
            raise click.UsageError(f"{names[0]} has no diagram; only instructions that move lanes do")
        write_atomically(svg_path, svg.render_svg(diagrams).encode())
    click.echo(terminal.format_sections(page_sections, width))


def _find_in_headers(name: str) -> str:
    """List the declarations of `name` in the hand-written C++ headers, such as those of TQue and its methods."""

    word = re.escape(name)
    declaration = re.compile(rf"(?:class|struct|using|#define) {word}\b|^[^(=]*[\w>*&](?<!return) {word}\(")
    declarations = [
        f"  {path}:{number}: {line.partition('{')[0].replace('ASCSIM_INLINE', '').strip()}"
        for path in sorted(STATIC_INCLUDE_DIRECTORY.rglob("*.h"))
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1)
        if name.isidentifier() and declaration.search(line.partition("//")[0])
    ]
    return (
        "\n".join([f"{name} is not an instruction, but part of the C++ library:", *declarations])
        if declarations
        else ""
    )


def _describe_unknown_name(name: str, codes: Sequence[str]) -> str:

    if (unqualified_name := name_index.split_name(name)[-1]) in CUBE_NAMES:
        return f"{unqualified_name} belongs to cube code, which ascsim does not model"
    candidates = name_index.suggest_names(name, codes)
    hint = f"did you mean {', '.join(candidates)}?" if candidates else f"the codes are {', '.join(codes)}"
    return f"{name!r} is neither an instruction nor a finding code; {hint}"
