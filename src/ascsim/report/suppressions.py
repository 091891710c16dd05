"""Suppression files, which list accepted findings. docs/findings.md describes the format."""

import atexit
import fnmatch
import functools
import os
import shlex
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ascsim.report.finding_record import FindingRecord, Note
from ascsim.report.text_renderer import format_path
from ascsim.state.finding_codes import FindingCode

_KEYS = ("file", "line", "function")


class SuppressionError(ValueError):
    """A suppression file is unreadable or malformed."""


@dataclass(frozen=True)
class Suppression:
    """One entry. `code`, `file` and `function` are glob patterns."""

    path: Path
    line_number: int
    code: str
    file: str = "*"
    line: int | None = None
    function: str = "*"

    def matches(self, finding: FindingRecord) -> bool:
        frames = (Note(finding.file, finding.line, finding.function), *finding.calls)
        return fnmatch.fnmatchcase(finding.code, self.code) and any(map(self._matches_frame, frames))

    def _matches_frame(self, frame: Note) -> bool:
        file, pattern = os.path.normpath(frame.file or ""), os.path.normpath(self.file)
        return (
            any(fnmatch.fnmatchcase(file, prefix + pattern) for prefix in ("", "*/"))
            and self.line in (None, frame.line)
            and any(fnmatch.fnmatchcase(frame.message, prefix + self.function) for prefix in ("", "*::"))
        )

    def describe_unused(self) -> str:
        return f"{format_path(str(self.path))}:{self.line_number}: this suppression matches no finding"


class Suppressions:
    """The entries of a file. `counts` has the number of findings that each has matched."""

    def __init__(self, path: Path, entries: Iterable[Suppression]) -> None:
        self.path, self.entries = path, tuple(entries)
        self.clear_counts()

    def clear_counts(self) -> None:
        self.counts = Counter[Suppression]()
        self.suppressed_count = 0

    @property
    def unused_entries(self) -> list[Suppression]:
        return [entry for entry in self.entries if entry not in self.counts]

    def filter_findings[T: FindingRecord](self, findings: Iterable[T]) -> list[T]:
        """Return the findings that no entry matches, and the fatal ones, after which the results are incomplete."""
        remaining = []
        for finding in findings:
            matching = [entry for entry in self.entries if entry.matches(finding)]
            self.counts.update(matching)
            if not matching:
                remaining.append(finding)
            elif finding.is_fatal:
                message = "this entry does not apply, because execution cannot continue after the finding"
                note = Note(str(matching[0].path), matching[0].line_number, message)
                remaining.append(replace(finding, related=(*finding.related, note)))
            else:
                self.suppressed_count += 1
        return remaining

    def format_summary(self) -> Iterator[str]:
        yield from (f"warning: {entry.describe_unused()}" for entry in self.unused_entries)
        if self.suppressed_count:
            yield f"{self.suppressed_count} finding{'s' * (self.suppressed_count != 1)} suppressed"

    def to_json(self) -> dict[str, object]:
        entries = [{"file": str(e.path), "line": e.line_number, "count": self.counts[e]} for e in self.entries]
        return {"suppressed": self.suppressed_count, "suppressions": entries}


def read_suppressions(path: Path) -> Suppressions:
    """Raises `SuppressionError`."""
    try:
        text = path.read_text("utf-8-sig", errors="surrogateescape")
    except OSError as error:
        raise SuppressionError(f"{path}: {error.strerror}") from None
    if "\0" in text:
        raise SuppressionError(f"{path}: contains NUL bytes, so it is binary or UTF-16; save it as UTF-8")
    entries = []
    for line_number, line in enumerate(text.split("\n"), 1):
        try:
            if words := shlex.split(line, comments=True):
                entries.append(_parse_entry(path.absolute(), line_number, *words))
        except ValueError as error:
            raise SuppressionError(f"{path}:{line_number}: {error}") from None
    return Suppressions(path.absolute(), entries)


def _parse_entry(path: Path, line_number: int, code: str, *conditions: str) -> Suppression:
    if not fnmatch.filter(FindingCode, code):
        raise ValueError(f"{code!r} is not a finding code; the codes are {', '.join(FindingCode)}")
    values: dict[str, str] = {}
    for condition in conditions:
        key, _, value = condition.partition("=")
        if key not in _KEYS or not value:
            raise ValueError(f"expected file=PATTERN, line=NUMBER or function=PATTERN, got {condition!r}")
        if key in values:
            raise ValueError(f"{key}= is given twice")
        values[key] = value
    if (line := values.get("line")) and not (line.isdecimal() and int(line) > 0):
        raise ValueError(f"line must be a positive integer, got {line!r}")
    if line and "file" not in values:
        raise ValueError("line= requires file=")
    return Suppression(
        path, line_number, code, values.get("file", "*"), int(line) if line else None, values.get("function", "*")
    )


def load_shared_suppressions(path: str | os.PathLike[str] | None) -> Suppressions | None:
    """Return the suppressions that all modules and cores of the process share for `path`.

    Any later call may match an entry, so unused entries are reported at exit.
    """
    return None if path is None else _share_entries(Path(path).absolute(), read_suppressions(Path(path)).entries)


@functools.cache
def _share_entries(path: Path, entries: tuple[Suppression, ...]) -> Suppressions:
    suppressions = Suppressions(path, entries)

    @atexit.register
    def warn_about_unused_entries() -> None:
        for entry in suppressions.unused_entries:
            warnings.warn_explicit(entry.describe_unused(), UserWarning, str(entry.path), entry.line_number)

    return suppressions
