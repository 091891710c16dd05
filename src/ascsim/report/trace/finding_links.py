"""The findings of the trace page, each with the steps that it links to."""

from collections.abc import Callable, Sequence

from ascsim.report import findings
from ascsim.report.trace.instructions import Json
from ascsim.report.trace.locations import Locator, has_step
from ascsim.report.trace.options import Trace
from ascsim.state.faults import Fault
from ascsim.state.finding_codes import FindingCode

_MAX_FINDINGS = 200
_CONTEXT_STEP_COUNT = 1000  # the advised --trace-skip keeps this many steps before a finding


class FindingLinks:
    def __init__(self, trace: Trace, locator: Locator, locate: Callable[[str | None, int | None], Json]) -> None:
        self._trace, self._locator, self._locate = trace, locator, locate

    def describe_all(self, faults: Sequence[Fault], repeats: Sequence[Fault]) -> list[Json]:
        """`repeats` are further occurrences of `faults`, which their counts already include."""
        faults = sorted(faults, key=lambda fault: fault.block or 0)
        all_faults = [*faults, *repeats, *(repeat for fault in faults for repeat in fault.repeats)]
        symbolized = findings.symbolize_faults(all_faults)
        occurrences: dict[object, list[tuple[Fault, findings.Finding]]] = {}
        for fault, finding in zip(all_faults, symbolized, strict=True):
            occurrences.setdefault(finding.identity, []).append((fault, finding))
        distinct = sorted(
            findings.deduplicate_findings(symbolized[: len(faults)]), key=lambda finding: finding.severity != "error"
        )
        return [
            self._describe(occurrences[finding.identity]) | {"count": finding.count}
            for finding in distinct[:_MAX_FINDINGS]
        ]

    def _describe(self, occurrences: list[tuple[Fault, findings.Finding]]) -> Json:
        """Describe the first occurrence whose step is recorded, or else the first with a recorded related step."""
        locator = self._locator
        recorded = (occurrence for occurrence in occurrences if locator.find_primary(occurrence[0]))
        linked = (
            occurrence
            for occurrence in occurrences
            if any(locator.find_related(occurrence[0], note) for note in occurrence[0].related)
        )
        fault, finding = next(recorded, None) or next(linked, occurrences[0])
        steps = locator.find_primary(fault)
        related = [
            {"message": note.message, "steps": locator.find_related(fault, item)}
            | {"isWait": fault.code == FindingCode.DEADLOCK and _is_wait_of_core(fault, item)}
            | self._locate(note.file, note.line)
            for item, note in zip(fault.related, finding.related, strict=True)
        ]
        return {
            **{name: getattr(finding, name) for name in ("code", "severity", "message", "help", "core")},
            **self._locate(finding.file, finding.line),
            "steps": steps,
            "related": related,
            "bytes": fault.byte_range and fault.byte_range._asdict(),
            "lastStep": None if steps else locator.find_last_started(fault),
            "remark": self._get_remark(fault, finding, is_recorded=bool(steps)),
        }

    def _get_remark(self, fault: Fault, finding: findings.Finding, *, is_recorded: bool) -> str:
        position = fault.position
        if not position:
            return "This finding has no step: it was detected outside the kernel."
        if not has_step(fault):
            return "This finding has no step: it was detected outside any instruction."
        if is_recorded:
            is_deferred = position.number and not position.site and fault.code != FindingCode.DEADLOCK
            return "Detected later, outside any instruction. This step is its cause." if is_deferred else ""
        return f"Its step is not in this recording; {self._suggest_options(fault, finding)}."

    def _suggest_options(self, fault: Fault, finding: findings.Finding) -> str:
        """Name the options that exclude the step. If none does, the recording reached a limit before it."""
        assert fault.position
        trace, core, number = self._trace, fault.block or 0, fault.position.number
        is_exact = not fault.query  # otherwise the step precedes `number` by an unknown distance
        skip = max(number - _CONTEXT_STEP_COUNT, 0) if is_exact else 0
        changes = []
        if trace.core not in (None, core):
            changes.append(f"use --trace-core {core}")
        if trace.line is not None and not (
            finding.file and finding.line and trace.has_line(finding.file, finding.line)
        ):
            changes.append("omit --trace-line")
        if trace.vf is not None and not trace.has_vf(finding.function):
            changes.append("omit --trace-vf")
        if trace.skip and (number <= trace.skip or not (is_exact or changes)):
            changes.append(f"use --trace-skip {skip}" if skip else "omit --trace-skip")
        if changes:
            return " and ".join(changes)
        if is_exact:
            skip = max(number - min(_CONTEXT_STEP_COUNT, trace.steps), 0)
            return f"a limit was reached first, so use --trace-core {core}" + f" --trace-skip {skip}" * bool(skip)
        return f"a limit was reached first, so use --trace-core {core} --trace-line {finding.line}"


def _is_wait_of_core(fault: Fault, related: tuple[int, str]) -> bool:
    query = fault.related_queries.get(related)
    return bool(query and query.blocks)
