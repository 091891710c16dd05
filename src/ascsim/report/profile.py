"""The profile: event counts for each source line."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ascsim.report.text_renderer import format_path, format_source_line
from ascsim.state.layout.probes import COUNTERS
from ascsim.state.layout.unified_buffer import USABLE_BYTES
from ascsim.support import symbolizer

_CONFLICT_NAMES = ("read/read", "write/write", "read/write", "subbank")
_HEADINGS = ("line", "executed", "lanes", "UB bytes", "GM bytes", *_CONFLICT_NAMES)
_MAX_SOURCE_WIDTH = 72
_MAX_LISTED_PEAKS = 8


@dataclass(frozen=True)
class LineCounts:
    file: str | None
    line: int | None
    executed: int
    active_lanes: int
    lanes: int
    ub_read: int  # in bytes, as are the next three
    ub_written: int
    gm_read: int
    gm_written: int
    read_read: int  # bank conflicts, as are the next three
    write_write: int
    read_write: int
    subbank: int

    @property
    def conflicts(self) -> int:
        return self.read_read + self.write_write + self.read_write + self.subbank


class Profile:
    """Counts accumulated over launches. Its `repr` is a table."""

    def __init__(self) -> None:
        self.peak_ub: dict[int, int] = {}  # bytes, by core
        self._by_site: dict[int, np.ndarray] = {}

    def clear(self) -> None:
        self.peak_ub.clear()
        self._by_site.clear()

    def add_counts(self, rows: np.ndarray, peaks: np.ndarray) -> None:
        """Accumulate the counter `rows` of one core instance and the peak UB bytes of its blocks."""
        columns = [rows[name] for name in (*COUNTERS, "conflicts")]
        counts = np.column_stack(columns)
        for site, row in zip(rows["site"].tolist(), counts, strict=True):
            self._by_site[site] = self._by_site.get(site, 0) + row
        for core in np.flatnonzero(peaks).tolist():
            self.peak_ub[core] = max(self.peak_ub.get(core, 0), int(peaks[core]))

    @property
    def lines(self) -> list[LineCounts]:
        """The lines that executed an instruction, sorted by file and line."""
        totals: dict[tuple[str | None, int | None], np.ndarray] = {}
        for site, chain in symbolizer.symbolize_sites(self._by_site).items():
            location = (*chain, symbolizer.UNKNOWN_LOCATION)[0]
            totals[location.file, location.line] = totals.get((location.file, location.line), 0) + self._by_site[site]
        lines = (LineCounts(*location, *counts.tolist()) for location, counts in totals.items())
        return sorted(
            (counts for counts in lines if counts.executed), key=lambda counts: (counts.file or "~", counts.line)
        )

    def __repr__(self) -> str:
        lines = self.lines
        return "\n".join([*_format_table(lines), self._format_peaks()] if lines else ["No instruction ran."])

    def _format_peaks(self) -> str:
        cores: dict[int, list[int]] = {}
        for core, peak in sorted(self.peak_ub.items()):
            cores.setdefault(peak, []).append(core)
        parts = [f"{peak:,} bytes on {_format_core_list(cores[peak])}" for peak in sorted(cores, reverse=True)]
        listed = "; ".join(parts[:_MAX_LISTED_PEAKS] + ["less on the others"] * (len(parts) > _MAX_LISTED_PEAKS))
        return f"Peak UB use, of {USABLE_BYTES:,} bytes: {listed or 'none'}."


def _format_cells(line: LineCounts) -> tuple[str, ...]:
    # Rounded down, so that 100% means every lane.
    lane_utilization = f"{100 * line.active_lanes // line.lanes}%" if line.lanes else ""
    amounts: tuple[int, ...] = line.ub_read + line.ub_written, line.gm_read + line.gm_written
    amounts += line.read_read, line.write_write, line.read_write, line.subbank
    return (
        str(line.line or ""),
        f"{line.executed:,}",
        lane_utilization,
        *(f"{amount:,}" if amount else "" for amount in amounts),
    )


def _format_table(lines: list[LineCounts]) -> Iterator[str]:
    total = LineCounts(None, None, *map(sum, zip(*(tuple(vars(line).values())[2:] for line in lines), strict=True)))
    total_cells = ("total", *_format_cells(total)[1:])
    widths = [max(map(len, column)) for column in zip(_HEADINGS, total_cells, *map(_format_cells, lines), strict=True)]

    def format_row(cells: tuple[str, ...], text: str = "") -> str:
        columns = (cell.rjust(width) for cell, width, used in zip(cells, widths, total_cells, strict=True) if used)
        return "  ".join([*columns, text]).rstrip()

    for file, group in itertools.groupby(lines, lambda line: line.file):
        yield format_row(_HEADINGS, format_path(file) if file else "(no source line)")
        yield from (
            format_row(_format_cells(counts), format_source_line(file, counts.line).strip()[:_MAX_SOURCE_WIDTH])
            for counts in group
        )
    yield format_row(total_cells)
    yield f"Bank conflicts: {total.conflicts:,}."


def _format_core_list(cores: list[int]) -> str:
    runs = [[core for _, core in run] for _, run in itertools.groupby(enumerate(cores), lambda pair: pair[1] - pair[0])]
    spans = [str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs]
    listed = spans[:_MAX_LISTED_PEAKS] + ["..."] * (len(spans) > _MAX_LISTED_PEAKS)
    return f"core{'s' * (len(cores) > 1)} {', '.join(listed)}"
