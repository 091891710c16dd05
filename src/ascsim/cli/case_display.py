"""The terminal output of `ascsim test`: a progress bar, each failure as it occurs, and a summary."""

import io
import sys
import textwrap
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from ascsim.api.operators.cases import Case, CaseResult
from ascsim.api.operators.reports import format_details, replace_unprintable
from ascsim.report.suppressions import Suppression
from ascsim.runtime.progress import ProgressLine

_STATUS_STYLES = {
    **dict.fromkeys(("finding", "mismatch", "error", "rejected"), "bold red"),
    "passed": "green",
    "skipped": "yellow",
}
# Further mismatches of one operator take one line each.
_MAX_DETAILED_MISMATCHES = 3
_MAX_LISTED_NOTES = 10


class CaseDisplay:
    def __init__(self, cases_by_operator: Mapping[Path, Sequence[Case]], is_verbose: bool) -> None:
        self._is_verbose, self._start_time = is_verbose, time.monotonic()
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # the locale may lack the characters of a case name
        self._console = Console(soft_wrap=True, highlight=False)
        self._case_counts = {directory: len(cases) for directory, cases in cases_by_operator.items() if cases}
        self._status_counts: dict[Path, Counter[str]] = {directory: Counter() for directory in self._case_counts}
        self._first_cases: dict[object, str] = {}
        columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
        self._progress = Progress(
            *columns, console=self._console, transient=True, disable=not self._console.is_terminal
        )
        self._task = self._progress.add_task("building", total=sum(self._case_counts.values()))

    def __enter__(self) -> Self:
        ProgressLine.disable()
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._progress.disable:
            self._progress.stop()

    def add_result(self, result: CaseResult) -> None:
        counts = self._status_counts[result.operator_directory]
        counts[result.status] += 1
        self._progress.update(self._task, advance=1, description=replace_unprintable(result.operator_name))
        title = f" {result.operator_name}/{result.case.name}"
        if result.is_failure or result.findings:
            self._print_problem(result, title, counts["mismatch"])
        elif self._is_verbose:
            self._print(
                (result.status, _STATUS_STYLES[result.status]),
                (title + f": {result.message}" * bool(result.message), ""),
            )
        if len(self._case_counts) > 1 and counts.total() == self._case_counts[result.operator_directory]:
            self._print((f"{result.operator_name}: ", "bold"), *_format_counts(counts))

    def print_summary(
        self, results: Sequence[CaseResult], without_cases: Sequence[Path], patterns: Sequence[str]
    ) -> None:
        notes = Counter(
            (result.status, result.message) for result in results if result.message and not result.is_failure
        )
        for (status, message), count in notes.most_common(_MAX_LISTED_NOTES):
            self._print((f"{count} {status}", _STATUS_STYLES[status]), (f": {message.splitlines()[0]}", ""))
        if without_cases:
            subject = without_cases[0].name if len(without_cases) == 1 else f"{len(without_cases)} operators"
            self._print((f"No case file for {subject}: add tests/st/arch35/*.csv, or pass --cases", "yellow"))
        if patterns and not results:
            self._print((f"No case name matches {' or '.join(patterns)}", "yellow"))
        counts = Counter[str](result.status for result in results)
        warning_count = sum(result.status == "passed" and bool(result.findings) for result in results)
        suppressed_count = sum(result.suppressed_count for result in results)
        ending = (
            f" ({warning_count} with warnings)" * bool(warning_count)
            + f", {suppressed_count} finding{'s' * (suppressed_count != 1)} suppressed" * bool(suppressed_count)
            + f" in {time.monotonic() - self._start_time:.1f} s"
        )
        self._print(*_format_counts(counts), (ending if counts else "", ""))
        if counts.total() == counts["skipped"]:
            self._print(("No case ran", "bold red"))

    def print_unused_suppressions(self, entries: Sequence[Suppression], results: Sequence[CaseResult]) -> None:
        matched = {entry for result in results for entry in result.matched_suppressions}
        for entry in entries:
            if entry not in matched:
                self._print(("warning", "yellow"), (f": {entry.describe_unused()}", ""))

    def _print_problem(self, result: CaseResult, title: str, mismatch_count: int) -> None:
        """Print the details, or one line if an earlier case of the operator had the same cause."""
        label = (result.status, _STATUS_STYLES[result.status]) if result.is_failure else ("warning", "yellow")
        causes = (
            frozenset(finding.identity for finding in result.findings)
            if result.status in ("finding", "passed")
            else result.message
        )
        first_title = self._first_cases.setdefault((result.operator_directory, causes), title)
        if self._is_verbose or (
            first_title == title and (result.status != "mismatch" or mismatch_count <= _MAX_DETAILED_MISMATCHES)
        ):
            self._print(label, (title, "bold"))
            details = format_details(result if result.is_failure else replace(result, message=""))
            self._print((textwrap.indent(details, "  ") + "\n", ""))
        elif result.is_failure:
            summary = result.message.partition("\n")[0] if result.status == "mismatch" else f"the same as{first_title}"
            self._print(label, (f"{title}: {summary}", ""))

    def _print(self, *spans: tuple[str, str]) -> None:
        if line := Text.assemble(*((replace_unprintable(text), style) for text, style in spans)):
            self._console.print(line)


def _format_counts(counts: Counter[str]) -> list[tuple[str, str]]:
    spans = [(f"{counts[status]} {status}", style) for status, style in _STATUS_STYLES.items() if counts[status]]
    return [each for span in spans for each in ((", ", ""), span)][1:]
