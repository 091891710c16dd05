"""Findings: symbolized and deduplicated faults."""

import dataclasses
import json
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

from ascsim.report.api_dialects import detect_dialect, render_text
from ascsim.report.consequences import merge_consequences
from ascsim.report.finding_record import FindingRecord, Note
from ascsim.report.suppressions import Suppressions
from ascsim.report.text_renderer import render_plain_text
from ascsim.state.faults import Fault
from ascsim.support import symbolizer
from ascsim.support.files import write_atomically

EXIT_ON_ERROR = 66


class Finding(FindingRecord):
    """A finding as users receive it. Its `str` is its report."""

    def __str__(self) -> str:
        return render_plain_text([self])


def collect_findings(faults: Iterable[Fault], suppressions: Suppressions | None = None) -> list[Finding]:
    """Symbolize, deduplicate and filter `faults`. The code that their sites refer to must still be loaded."""
    faults = sorted(faults, key=lambda fault: fault.block or 0)
    findings, causes = symbolize_faults(faults), defaultdict[object, set[Hashable]](set)
    for fault, finding in zip(faults, findings, strict=True):
        causes[finding.identity].update(fault.causes)
    findings = merge_consequences(deduplicate_findings(findings), causes)
    return suppressions.filter_findings(findings) if suppressions else findings


def symbolize_faults(faults: Sequence[Fault]) -> list[Finding]:
    """Return one finding for each fault, with its sites symbolized and its texts rendered."""
    chains = symbolizer.symbolize_sites(
        site for fault in faults for site in (fault.site, *fault.callers, *(site for site, _ in fault.related))
    )

    def make_finding(fault: Fault) -> Finding:
        primary, *callers = [location for site in (fault.site, *fault.callers) for location in chains[site]] or [
            symbolizer.UNKNOWN_LOCATION
        ]
        related = [((*chains[site], symbolizer.UNKNOWN_LOCATION)[0], text) for site, text in fault.related]
        dialect = detect_dialect([primary, *(location for location, _ in related)])
        return Finding(
            fault.code.value,
            fault.severity,
            render_text(fault.message, dialect),
            primary.file,
            primary.line,
            fault.block,
            tuple(Note(location.file, location.line, text) for location, text in related),
            render_text(fault.help, dialect),
            fault.count,
            primary.function,
            tuple(Note(location.file, location.line, location.function) for location in callers),
            fault.is_fatal,
        )

    return list(map(make_finding, faults))


def deduplicate_findings(findings: Iterable[Finding]) -> list[Finding]:
    """Keep the first finding of each `identity`, with the sum of the counts."""
    distinct: dict[object, Finding] = {}
    for finding in findings:
        first = distinct.get(key := finding.identity)
        distinct[key] = (
            dataclasses.replace(first, count=first.count + finding.count, is_fatal=first.is_fatal or finding.is_fatal)
            if first
            else finding
        )
    return list(distinct.values())


def has_error(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def write_json(findings: Sequence[Finding], path: Path, suppressions: Suppressions | None = None) -> None:
    records = [dataclasses.asdict(finding) for finding in findings]
    text = json.dumps({"findings": records, **(suppressions.to_json() if suppressions else {})}, indent=2)
    write_atomically(path, f"{text}\n".encode())
