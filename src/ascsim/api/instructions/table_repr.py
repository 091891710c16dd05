"""Lanes as a table, for a REPL and for Jupyter."""

import html
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from ascsim.formats.element_types import Element
from ascsim.state.layout.registers import BLOCK

UNDEFINED = "?"
_MAX_COLUMNS, _MAX_ROWS = 16, 40
# Translucent, so that it suits light and dark notebooks.
_STYLES = {UNDEFINED: ' style="background:#e5484d40"'}


@dataclass(frozen=True)
class Table:
    """A title and labeled rows of cells. A row without cells marks omitted rows."""

    title: str
    rows: Sequence[tuple[str, Sequence[str]]]

    def __repr__(self) -> str:
        margin = max((len(label) for label, _ in self.rows), default=0)
        width = max((len(cell) for _, cells in self.rows for cell in cells), default=0)
        lines = (
            f"  {label:>{margin}} |" + "".join(f" {cell:>{width}}" for cell in cells) for label, cells in self.rows
        )
        return "\n".join([self.title, *lines])

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><th>{html.escape(label)}</th>"
            + "".join(f"<td{_STYLES.get(cell, '')}>{html.escape(cell)}</td>" for cell in cells)
            + "</tr>"
            for label, cells in self.rows
        )
        return f'<code>{html.escape(self.title)}</code><table style="font-family:monospace">{rows}</table>'


class TableRepr:
    """Base class of objects whose `repr` is a `Table`."""

    __slots__ = ()

    def to_table(self) -> Table:
        raise NotImplementedError

    def __repr__(self) -> str:
        return repr(self.to_table())

    def _repr_html_(self) -> str:
        return self.to_table()._repr_html_()


def format_undefined_count(count: int) -> str:
    return f", {count} undefined ({UNDEFINED})" * bool(count)


def _format_cell(element: Element, value: Any) -> str:
    return str(value).removesuffix(".0") if element.numpy_name else f"0x{value:0{2 * element.size}x}"


def _elide_middle(starts: Sequence[int]) -> Iterator[int | None]:
    half = _MAX_ROWS // 2
    return (
        itertools.chain(starts) if len(starts) <= _MAX_ROWS else itertools.chain(starts[:half], [None], starts[-half:])
    )


def build_lane_table(
    title: str,
    element: Element,
    values: npt.NDArray[Any],
    undefined: npt.NDArray[np.bool_],
    first: int = 0,
    step: int = 1,
) -> Table:
    """Build a table with one DataBlock, or half of one, per row. Lane n has the label `first + n * step`."""
    columns = min(BLOCK // element.size, _MAX_COLUMNS)

    def format_row(start: int | None) -> tuple[str, list[str]]:
        if start is None:
            return "...", []
        lanes = range(start, min(start + columns, values.size))
        return str(first + start * step), [
            UNDEFINED if undefined[n] else _format_cell(element, values[n]) for n in lanes
        ]

    rows = [] if undefined.all() else list(map(format_row, _elide_middle(range(0, values.size, columns))))
    return Table(title + format_undefined_count(int(undefined.sum())), rows)
