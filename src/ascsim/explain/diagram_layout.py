"""Diagram layout: merges runs of cells into boxes and elides the middle of long rows."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from ascsim.explain.lane_dependencies import Diagram, Origin, Strip, format_cell_label, format_range

_MIN_RUN_LENGTH = 4
_TAIL_BOX_COUNT = 2  # the boxes shown after an elision


@dataclass(eq=False)
class Box:
    strip: Strip
    cells: range
    label: str
    sources: list[Box] = field(default_factory=list)
    targets: list[Box] = field(default_factory=list)


Row = list[Box | None]  # None marks elided boxes


def _find_runs(length: int, joins: Sequence[Callable[[int], bool]]) -> Iterator[range]:
    """Split `range(length)` into runs whose cells all satisfy the same predicate of `joins`."""
    first = 0
    while first < length:
        end = max(next(n for n in itertools.count(first + 1) if n == length or not join(n)) for join in joins)
        run = range(first, end if end - first >= _MIN_RUN_LENGTH else first + 1)
        yield run
        first = run.stop


def _make_result_boxes(strip: Strip) -> Iterator[Box]:
    cells = strip.cells

    def repeats_previous(n: int) -> bool:
        return cells[n] == cells[n - 1] and not (strip.starts_block(n) and cells[n].origins)

    def is_consecutive(n: int) -> bool:
        match cells[n].origins:
            case [(source, cell)] if not strip.starts_block(n):
                return cells[n - 1].origins == ((source, cell - 1),)
        return False

    for run in _find_runs(strip.length, (repeats_previous, is_consecutive)):
        first, last = cells[run[0]], cells[run[-1]]
        text = format_cell_label(first) if first == last else format_range(first.origins[0], last.origins[0])
        yield Box(strip, run, text + f" \N{MULTIPLICATION SIGN}{len(run)}" * (first == last and len(run) > 1))


def _make_source_boxes(source_index: int, strip: Strip, targets: dict[Origin, list[Box]]) -> Iterator[Box]:
    cell_targets = [targets.get((source_index, n), []) for n in range(strip.length)]

    def continues_run(n: int) -> bool:
        """Return whether cell `n` continues the run. A run that is moved as a unit may cross a block boundary."""
        is_moved_as_unit = all(1 < len(box.cells) <= strip.cells_per_block for box in cell_targets[n])
        return cell_targets[n] == cell_targets[n - 1] and (is_moved_as_unit or not strip.starts_block(n))

    for run in _find_runs(strip.length, [continues_run]):
        box = Box(
            strip, run, format_range((source_index, run[0]), (source_index, run[-1])), targets=cell_targets[run[0]]
        )
        for target in box.targets:
            target.sources.append(box)
        yield box


def make_boxes(diagram: Diagram) -> tuple[list[list[Box]], list[list[Box]]]:
    """Return the boxes of each source and of each result."""
    results = [list(_make_result_boxes(strip)) for strip in diagram.results]
    targets: dict[Origin, list[Box]] = {}
    for box in itertools.chain(*results):
        for origin in {origin for n in box.cells for origin in box.strip.cells[n].origins}:
            targets.setdefault(origin, []).append(box)
    return [list(_make_source_boxes(n, strip, targets)) for n, strip in enumerate(diagram.sources)], results


def _elide_boxes(boxes: list[Box], shown: set[Box]) -> Row:
    row: Row = []
    for is_shown, group in itertools.groupby(boxes, shown.__contains__):
        run = list(group)
        row += run if is_shown or len(run) == 1 else [None]
    return row


def abridge_rows(sources: list[list[Box]], results: list[list[Box]], head_count: int) -> tuple[list[Row], list[Row]]:
    """Keep the first `head_count` and the last boxes of each result, their sources, and adjacent unused boxes."""
    shown = set()
    for boxes in results:
        tail_count = _TAIL_BOX_COUNT if any(box.sources for box in boxes[-_TAIL_BOX_COUNT:]) else 2 * _TAIL_BOX_COUNT
        shown.update(
            boxes if len(boxes) <= head_count + tail_count + 1 else [*boxes[:head_count], *boxes[-tail_count:]]
        )
    shown |= {source for box in shown for source in box.sources}
    for boxes in sources:
        for n, box in enumerate(boxes):
            if not box.targets and (n == 0 or boxes[n - 1] in shown):
                shown.add(box)
    return [_elide_boxes(boxes, shown) for boxes in sources], [_elide_boxes(boxes, shown) for boxes in results]
