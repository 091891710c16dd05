"""Merges the coverage of cases into a summary for each operator and an lcov file."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from ascsim.api.operators.cases import CaseResult
from ascsim.api.operators.coverage import CaseCoverage
from ascsim.frontend.source_outline import SourceOutline
from ascsim.frontend.template_arguments import TemplateLists
from ascsim.report.text_renderer import format_path
from ascsim.support.files import write_atomically

_MAX_LISTED_KEYS, _MAX_LISTED_RANGES = 12, 40
_MAX_ENUMERATED_INSTANCES = 1 << 16

# For each file, the number of cases that executed each line.
type LineCounts = Mapping[str, Mapping[int, int]]


def count_lines(results: Sequence[CaseResult], extra_directories: Sequence[Path] = ()) -> LineCounts:
    """Count the lines of the files in the operators' directories and in `extra_directories`."""
    records = _get_records(results)
    counts: defaultdict[str, Counter[int]] = defaultdict(Counter)
    for file, line in itertools.chain(*{record.compiled_lines for record in records}):
        counts[file][line] = 0
    for record in records:
        for file, line in record.executed_lines:
            counts[file][line] += 1
    # An uninstantiated template and a discarded `if constexpr` branch have no code in any build.
    statements = {each for outline in _merge_outlines(records) for each in outline.compound_statements}
    uncompiled = [
        each
        for each in statements
        if not any(line in counts[each.file] for line in range(each.statement_lines[0], each.last_line + 1))
    ]
    for statement in uncompiled:
        counts[statement.file].update(dict.fromkeys(statement.statement_lines, 0))
    directories = {*(result.operator_directory for result in results), *extra_directories}
    return {
        file: dict(sorted(lines.items()))
        for file, lines in sorted(counts.items())
        if lines and not directories.isdisjoint(Path(file).parents)
    }


def format_summary(results: Sequence[CaseResult], extra_directories: Sequence[Path] = ()) -> str:
    """Return the tiling keys and lines that `results`, which belong to one operator, did not run."""
    counts = count_lines(results, extra_directories)
    total = sum(map(len, counts.values()))
    executed = sum(count > 0 for lines in counts.values() for count in lines.values())
    keys = {result.tiling_key for result in results if result.coverage and result.coverage.executed_lines}
    key_count, missing_keys = _find_missing_keys(_get_records(results), {key for key in keys if key is not None})
    lines = [
        f"coverage of {results[0].operator_name}: {executed} of {total} lines, "
        + (f"{len(keys)} of {key_count} tiling keys" if key_count else f"{len(keys)} tiling keys")
    ]
    if missing_keys:
        lines.append(f"  tiling keys that never ran: {_join_items(missing_keys, _MAX_LISTED_KEYS)}")
    for file, line_counts in counts.items():
        if ranges := list(_iterate_missing_ranges(line_counts)):
            lines.append(f"  lines that never ran in {format_path(file)}: {_join_items(ranges, _MAX_LISTED_RANGES)}")
    return "\n".join(lines)


def write_lcov_file(counts: LineCounts, path: Path) -> None:
    lines = ["TN:ascsim"]
    for file, line_counts in counts.items():
        if file.splitlines() == [file]:  # the format cannot hold a path with a line break
            lines += [f"SF:{file}", *(f"DA:{line},{count}" for line, count in line_counts.items())]
            lines += [f"LF:{len(line_counts)}", f"LH:{sum(map(bool, line_counts.values()))}", "end_of_record"]
    write_atomically(path, "".join(f"{line}\n" for line in lines).encode(errors="surrogateescape"))


def _get_records(results: Iterable[CaseResult]) -> list[CaseCoverage]:
    return [result.coverage for result in results if result.coverage]


def _merge_outlines(records: Sequence[CaseCoverage]) -> set[SourceOutline]:
    return set[SourceOutline]().union(*(record.outlines for record in records))


def _find_missing_keys(records: Sequence[CaseCoverage], keys: set[int]) -> tuple[int, list[str]]:
    """Return the number of the kernel's keys, or 0 if it is unknown, and the ones that are not in `keys`."""
    if templates := next((record.templates for record in records if record.templates), None):
        instances = _enumerate_instances(templates)
        for key in keys:
            instances.pop(tuple(templates.decode_tiling_key(key) or ()), None)
        missing = [f"<{templates.format_arguments(arguments)}>" for arguments in instances]
    else:
        tested = {key for outline in _merge_outlines(records) for key in outline.tested_keys}
        if not tested:
            return 0, []
        missing = list(map(str, sorted(tested - keys)))
    return len(keys) + len(missing), missing


def _enumerate_instances(templates: TemplateLists) -> dict[tuple[int, ...], None]:
    """Return the selected template arguments, except those of a selection whose values are not all literals."""
    instances: dict[tuple[int, ...], None] = {}
    for selection in templates.selections:
        choices = [selection.values.get(parameter.name) or () for parameter in templates.parameters]
        if len(instances) + math.prod(map(len, choices)) <= _MAX_ENUMERATED_INSTANCES:
            instances |= dict.fromkeys(itertools.product(*choices))
    return instances


def _iterate_missing_ranges(line_counts: Mapping[int, int]) -> Iterator[str]:
    for is_executed, group in itertools.groupby(line_counts, key=lambda line: line_counts[line] > 0):
        if not is_executed:
            first, *rest = group
            yield f"{first}-{rest[-1]}" if rest else str(first)


def _join_items(items: Sequence[str], limit: int) -> str:
    return ", ".join(items[:limit]) + f" and {len(items) - limit} more" * (len(items) > limit)
