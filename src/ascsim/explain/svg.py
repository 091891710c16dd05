"""Renders diagrams as SVG: a row of sources, a row of results, and an arrow for each dependency."""

import html
from collections.abc import Iterator, Sequence

from ascsim.explain import diagram_layout
from ascsim.explain.diagram_layout import Box, Row
from ascsim.explain.lane_dependencies import UNCHANGED, Diagram
from ascsim.explain.signature_format import wrap_text

_MAX_WIDTH, _MARGIN, _OPERAND_SPACING, _ELISION_WIDTH = 960, 16, 32, 22
_BOX_HEIGHT, _ARROW_HEIGHT, _LINE_HEIGHT = 26, 76, 18
_CHARACTER_WIDTH, _TITLE_CHARACTER_WIDTH = 6.7, 7.9  # widths in the monospaced font
_HEAD_COUNTS, _MAX_ARROWS = (32, 24, 16, 12, 8, 6, 4, 2, 1), 20
# Pairs of fill and stroke colors.
_COLORS = (
    ("#cfe3fb", "#2f6fbd"),
    ("#fddcb8", "#c9690c"),
    ("#cdebcf", "#2f8a3c"),
    ("#f9d0d4", "#c23a4a"),
    ("#e0d5f5", "#7350b8"),
    ("#c6ebec", "#1b8489"),
    ("#f6ebb0", "#94790a"),
    ("#f5d3ec", "#b03f93"),
)
_STYLE = (
    "text{font:11px ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace;fill:#1f2328;stroke:none}"
    ".o{font-size:13px}.h{font-size:13px;font-weight:700}.n{font-size:12px;fill:#59636e}"
    ".p text{font-size:10px;fill:#59636e}"
    "g text{text-anchor:middle}.p text{text-anchor:start}.u text{fill:#818b98}"
)


def _render_text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}"{f" class={style!r}" * bool(style)}>{html.escape(text, quote=False)}</text>'


class _Figure:
    def __init__(self, diagram: Diagram) -> None:
        self.diagram = diagram
        self.min_cell_bits = min(strip.bits for strip in (*diagram.sources, *diagram.results))
        self.spans: dict[Box, tuple[int, int]] = {}  # x and width of each box
        self.starts: dict[int, list[int]] = {}  # x of each operand, by side (0 for sources, 1 for results)
        self.gaps: dict[int, list[int]] = {}
        all_boxes = diagram_layout.make_boxes(diagram)
        for head_count in _HEAD_COUNTS:
            self.rows = diagram_layout.abridge_rows(*all_boxes, head_count)
            self.widths = [self._lay_out_side(side, 0) for side in (0, 1)]
            if max(self.widths) <= _MAX_WIDTH and sum(len(box.sources) for box in self._get_boxes(1)) <= _MAX_ARROWS:
                break

    def _get_box_width(self, box: Box) -> int:
        min_width = 58 if len(box.cells) > 1 else 34 * (1 + (box.strip.bits > self.min_cell_bits))
        return 2 * round(max(min_width, _CHARACTER_WIDTH * len(box.label) + 6) / 2)

    def _lay_out_side(self, side: int, left: int) -> int:
        """Lay out the sources (`side` 0) or the results (1) from x = `left`, and return their width."""
        x, self.starts[side], self.gaps[side] = left, [], []
        for row in self.rows[side]:
            self.starts[side].append(start := x)
            for box in row:
                if box is None:
                    self.gaps[side].append(x + _ELISION_WIDTH // 2)
                    x += _ELISION_WIDTH
                else:
                    x += 4 * (x > start and box.strip.starts_block(box.cells[0]))
                    self.spans[box] = x, self._get_box_width(box)
                    x += self._get_box_width(box)
            x = max(x, start + round(_TITLE_CHARACTER_WIDTH * len(self._format_caption(row)))) + _OPERAND_SPACING
        return x - _OPERAND_SPACING - left

    @staticmethod
    def _format_caption(row: Row) -> str:
        strip = next(box for box in row if box).strip
        return f"{strip.name} ({strip.caption})"

    def _get_boxes(self, side: int) -> list[Box]:
        return [box for row in self.rows[side] for box in row if box]

    def _assign_colors(self) -> dict[Box, int]:
        """Assign a color per source or per result if there are several, otherwise per dependency."""
        diagram, colors, target_colors = self.diagram, {}, dict[Box, int]()
        for box in (box for box in self._get_boxes(0) if box.targets):
            if len(diagram.sources) > 1:
                colors[box] = diagram.sources.index(box.strip)
            elif len(diagram.results) > 1:
                colors[box] = diagram.results.index(box.targets[0].strip)
            else:
                colors[box] = target_colors.setdefault(box.targets[0], len(target_colors)) % len(_COLORS)
        return colors | {box: colors[box.sources[0]] for box in self._get_boxes(1) if box.sources}

    def _get_center_x(self, box: Box) -> int:
        return self.spans[box][0] + self.spans[box][1] // 2

    def _render_arrows(self, source: Box, top: int) -> Iterator[str]:
        shown = self._get_boxes(1)
        for target in (box for box in source.targets if box in shown):
            relative_offset = (target.sources.index(source) + 0.5) / len(target.sources) - 0.5
            end = self._get_center_x(target) + round(relative_offset * self.spans[target][1])
            controls = f"{self._get_center_x(source)} {top + _ARROW_HEIGHT // 2} {end} {top + _ARROW_HEIGHT // 3}"
            yield f"M{self._get_center_x(source)} {top}C{controls} {end} {top + _ARROW_HEIGHT - 1}l-3-6m3 6l3-6"

    def _render_boxes(self, tops: tuple[int, int]) -> Iterator[str]:
        """Yield one SVG group per color, which keeps the file small."""
        colors, groups = self._assign_colors(), dict[str, list[Box]]()
        top_of = {box: top for side, top in enumerate(tops) for box in self._get_boxes(side)}
        for box in top_of:
            if box in colors:
                attributes = 'fill="{}" stroke="{}"'.format(*_COLORS[colors[box]])
            elif box.strip.cells and not box.label.startswith(UNCHANGED):
                attributes = 'fill="#e6e8eb" stroke="#818b98"'
            else:
                attributes = 'fill="#fff" stroke="#afb8c1" stroke-dasharray="3 2" class="u"'
            groups.setdefault(attributes, []).append(box)
        for attributes, members in sorted(groups.items(), key=lambda group: group[1][0] in colors):
            outlines = "".join(
                f"M{self.spans[box][0]} {top_of[box]}h{self.spans[box][1]}v{_BOX_HEIGHT}h-{self.spans[box][1]}z"
                for box in members
            )
            arrows = "".join(arrow for box in members for arrow in self._render_arrows(box, top_of[box] + _BOX_HEIGHT))
            labels = "".join(_render_text(self._get_center_x(box), top_of[box] + 17, box.label) for box in members)
            yield (
                f'<g {attributes}><path d="{outlines}"/>'
                + f'<path fill="none" d="{arrows}"/>' * bool(arrows)
                + labels
                + "</g>"
            )

    def _render_positions(self, side: int, y: int) -> Iterator[str]:
        """Yield the position labels. Sources get only addresses, because their boxes show the lane indices."""
        for box in self._get_boxes(side):
            is_address = box.strip.format_position(0) != "0"
            if side or (is_address and (len(box.cells) > 1 or box.cells[0] % box.strip.cells_per_block == 0)):
                yield _render_text(self.spans[box][0], y, box.strip.format_position(box.cells[0]))

    def render_elements(self, y: int, width: int) -> tuple[list[str], int]:
        """Return the SVG elements of the figure placed at `y`, and the y of its bottom edge."""
        diagram, parts = self.diagram, []
        for side, side_width in enumerate(self.widths):
            self._lay_out_side(side, _MARGIN + (max(self.widths) - side_width) // 2)
        for text, style in ((diagram.title, "h"), (diagram.remarks, "n")):
            for line in wrap_text(text, int((width - 2 * _MARGIN) / _TITLE_CHARACTER_WIDTH)):
                parts.append(_render_text(_MARGIN, y := y + _LINE_HEIGHT, line, style))
        upper = y + 44
        lower = upper + _BOX_HEIGHT + _ARROW_HEIGHT if diagram.sources else y + 12
        parts += self._render_boxes((upper, lower))
        below = lower + _BOX_HEIGHT
        for side, (top, caption, position) in enumerate(
            [(upper, upper - 19, upper - 4), (lower, below + 29, below + 12)]
        ):
            for row, x in zip(self.rows[side], self.starts[side], strict=True):
                parts.append(_render_text(x, caption, self._format_caption(row), "o"))
            parts += [_render_text(x - 4, top + 17, "\N{HORIZONTAL ELLIPSIS}") for x in self.gaps[side]]
            parts.append(f'<g class="p">{"".join(self._render_positions(side, position))}</g>')
        return parts, below + 29 + _MARGIN


def render_svg(diagrams: Sequence[Diagram]) -> str:
    """Return an SVG document with `diagrams` stacked vertically."""
    figures = list(map(_Figure, diagrams))
    width, height, parts = (
        max(_MAX_WIDTH * 2 // 3, *(max(figure.widths) for figure in figures)) + 2 * _MARGIN,
        0,
        list[str](),
    )
    for figure in figures:
        parts += [f'<path stroke="#d1d9e0" d="M0 {height}h{width}"/>'] * bool(height)
        elements, height = figure.render_elements(height + 6, width)
        parts += elements
    opening_tag = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}">'
    )
    background = f'<path fill="#fff" d="M0 0H{width}V{height}H0z"/>'
    return "\n".join([opening_tag, f"<style>{_STYLE}</style>", background, *parts, "</svg>", ""])
