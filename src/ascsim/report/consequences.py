"""Merges the findings that one mistake causes."""

from collections.abc import Hashable, Mapping, Sequence, Set
from dataclasses import replace

from ascsim.report.finding_record import FindingRecord, Note
from ascsim.state.finding_codes import FindingCode

_EFFECT_CODES = {
    FindingCode.BUFFER_OVERRUN,
    FindingCode.PIPE_RACE,
    FindingCode.QUEUE_MISUSE,
    FindingCode.UB_EXHAUSTED,
    FindingCode.UNDEFINED_DATA,
}


def merge_consequences[T: FindingRecord](findings: Sequence[T], causes: Mapping[object, Set[Hashable]]) -> list[T]:
    """Turn each finding that is an effect of the same cause as another of its severity into a note of that one.

    `causes` has the `Fault.causes` for each identity of a finding. Among effects, the earliest is kept.
    """
    kept: dict[int, T] = {}
    index_by_cause: dict[Hashable, int] = {}
    for index, finding in sorted(enumerate(findings), key=lambda item: _get_rank(item[1])):
        keys = [(finding.severity, cause) for cause in (*causes[finding.identity], *_list_race_causes(finding))]
        root_indices = [index_by_cause[key] for key in keys if key in index_by_cause and _may_be_effect(finding)]
        root_index = min(root_indices, default=index)
        # Two races of one statement may lack different flags, so a pipe race is the root of nothing.
        for key in keys if finding.code != FindingCode.PIPE_RACE else ():
            index_by_cause.setdefault(key, root_index)
        root = kept.setdefault(root_index, finding)
        lines = [(root.file, root.line), *((note.file, note.line) for note in root.related)]
        if (finding.file, finding.line) not in lines:
            note = Note(finding.file, finding.line, f"as a further effect: {finding.message}")
            kept[root_index] = replace(root, related=(*root.related, note))
    return [kept[index] for index in sorted(kept)]


def _may_be_effect(finding: FindingRecord) -> bool:
    return finding.code in _EFFECT_CODES and not finding.is_fatal


def _get_rank(finding: FindingRecord) -> tuple[bool, bool]:
    """Return a sort key that puts possible roots before their effects."""
    return _may_be_effect(finding), finding.code == FindingCode.PIPE_RACE


def _list_race_causes(finding: FindingRecord) -> list[Hashable]:
    """Return the pair of racing statements. A barrier between the cores would also order their pipes."""
    if finding.code not in (FindingCode.CORE_RACE, FindingCode.PIPE_RACE) or not finding.related:
        return []
    return [frozenset([(finding.file, finding.line), (finding.related[0].file, finding.related[0].line)])]
