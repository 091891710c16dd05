"""Renders findings as text, in the layout of rustc's diagnostics."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

lazy from rich.console import Console
lazy from rich.text import Text

from ascsim.report.finding_record import FindingRecord, Note
from ascsim.support.symbolizer import read_source_line

MAX_PRINTED_FINDINGS = 20
_MAX_LINE_LENGTH = 200
_MAX_CALL_FRAMES = 8
_SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow"}
_MARGIN_STYLE = "bold blue"
# Replaces control characters, so that source text cannot inject terminal escape sequences.
_CONTROL_REPLACEMENTS = dict.fromkeys((*range(32), *range(127, 160)), "?") | {ord("\t"): "    "}

type StyledLine = list[tuple[str, str]]  # spans of text, each with its style


def render_plain_text(findings: Sequence[FindingRecord]) -> str:
    return "\n".join("".join(text for text, _ in line) for line in _render_report(findings))


def print_findings(findings: Sequence[FindingRecord]) -> None:
    """Write the report to standard error, in color on a terminal."""
    if findings:
        console = Console(file=sys.stderr, soft_wrap=True)
        for line in _render_report(findings):
            console.print(Text.assemble(*line))


def _render_report(findings: Sequence[FindingRecord]) -> Iterator[StyledLine]:
    """Return the styled lines with control characters replaced. Messages can contain the user's text."""
    replacements = _CONTROL_REPLACEMENTS | {ord("\n"): "\n"}
    return ([(text.translate(replacements), style) for text, style in line] for line in _build_lines(findings))


def _build_lines(findings: Sequence[FindingRecord]) -> Iterator[StyledLine]:
    listed = sorted(findings, key=lambda finding: finding.severity != "error")[:MAX_PRINTED_FINDINGS]
    for finding in listed:
        yield from _render_finding(finding)
        yield []
    if len(findings) > len(listed):
        yield [(f"{len(findings) - len(listed)} more findings are not shown; the JSON report has them all.", "bold")]
    if listed:
        yield [(f"For the rule and an example, run `ascsim explain {listed[0].code}`.", "bold")]


def _render_finding(finding: FindingRecord) -> Iterator[StyledLine]:
    style = _SEVERITY_STYLES[finding.severity]
    primary = Note(finding.file, finding.line, _format_context(finding))
    indent = " " * max(len(str(note.line or 0)) for note in (primary, *finding.related))
    yield [(f"{finding.severity}[{finding.code}]", style), (f": {finding.message}", "bold")]
    by_line: dict[object, list[Note]] = {}
    for note in (primary, *finding.related):
        by_line.setdefault((note.file, note.line), []).append(note)
    for notes in by_line.values():
        yield from _render_excerpt(notes, indent, style if notes[0] is primary else None)
    calls = (f"called from {call.message or 'here'} at {_format_location(call)}" for call in finding.calls)
    for call in list(dict.fromkeys(calls))[:_MAX_CALL_FRAMES]:  # a recursive template repeats its frames
        yield _render_annotation(indent, "note", call)
    if finding.help:
        yield _render_annotation(indent, "help", finding.help)


def _format_context(finding: FindingRecord) -> str:
    parts = [f"in {finding.function}"] if finding.function else []
    if finding.core is not None:
        parts.append(f"{'first ' * (finding.count > 1)}on core {finding.core}")
    if finding.count > 1:
        parts.append(f"{finding.count:,} times in all")
    return ", ".join(parts)


def _render_annotation(indent: str, kind: str, text: str) -> StyledLine:
    return [(f"{indent} = ", _MARGIN_STYLE), (f"{kind}: ", "bold"), (text, "")]


def _render_excerpt(notes: list[Note], indent: str, severity_style: str | None) -> Iterator[StyledLine]:
    """Render one source line and its `notes`. With a `severity_style`, the first note is the primary location."""
    source = format_source_line(notes[0].file, notes[0].line)
    if notes[0].line:
        yield [(f"{indent}{'-->' if severity_style else ':::'} ", _MARGIN_STYLE), (_format_location(notes[0]), "")]
    if not source:
        yield from (_render_annotation(indent, "note", note.message) for note in notes if note.message)
        return
    yield [(f"{notes[0].line:>{len(indent)}} | ", _MARGIN_STYLE), (source, "")]
    margin, width = " " * (len(source) - len(source.lstrip())), max(len(source.partition("//")[0].strip()), 1)
    for note in notes:
        mark, style = ("^", severity_style) if severity_style and note is notes[0] else ("-", _MARGIN_STYLE)
        yield [(f"{indent} | ", _MARGIN_STYLE), (f"{margin}{mark * width} {note.message}".rstrip(), style)]


def _format_location(note: Note) -> str:
    return f"{format_path(note.file or '')}:{note.line}"


def format_path(file: str) -> str:
    path = Path(file)
    with contextlib.suppress(ValueError, OSError):  # it is outside the working directory, or that was deleted
        path = path.relative_to(Path.cwd())
    return str(path).translate(_CONTROL_REPLACEMENTS)


def format_source_line(file: str | None, line: int | None) -> str:
    return read_source_line(file, line).rstrip().translate(_CONTROL_REPLACEMENTS)[:_MAX_LINE_LENGTH]
