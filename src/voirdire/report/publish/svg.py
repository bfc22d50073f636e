"""Draws a chart as standalone SVG.

It uses no style sheet, script or embedded font, so that slide and drawing programs show it as a
browser does. SVG does not wrap text, so lines are broken here, by a generous guess at their width.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from html import escape
from itertools import accumulate

from voirdire.report.page.axis import axis_for
from voirdire.report.publish.charts import Chart, ChartRow
from voirdire.report.publish.text import amount, definitions, one_line, span
from voirdire.report.rows import Row

_INK, _SOFT, _RULE, _WASH, _WARNING = "#1c2330", "#5d6675", "#e3e6eb", "#f7f8fa", "#8a5a00"
_MARKS = {"": "#27456e", "strong": "#1d6b52", "flagged": "#b3261e"}
_FONT = "Helvetica, Arial, 'Liberation Sans', sans-serif"

_MARGIN, _GAP, _LEAST_WIDTH, _LEAST_PLOT, _MOST_NAME = 32, 20, 900, 360, 300
_INSET = 22
"""The room at each end of the axis, for half of a tick's label."""
_SIZE, _SMALL, _LEADING = 14, 12, 1.3
_ROWS_FOR_TWO_AXES = 20

_EMS = {
    **dict.fromkeys("iljI.,:;'|! ", 0.3),
    **dict.fromkeys("ftr-/\\()[]", 0.4),
    **dict.fromkeys("ABCDEFGHKLNOPQRSTUVXYZ&+\N{MINUS SIGN}", 0.76),
    **dict.fromkeys("mwMW%@", 1.0),
}
_WORD = re.compile(r"[^ /_-]*[ /_-]?")


def draw(chart: Chart, source: str) -> str:
    """Return the SVG document. `source` is the last line below the chart."""
    return _Drawing(chart).document(source)


def _width(text: str, size: float, bold: bool = False) -> float:
    return sum(map(_ems, text)) * size * (1.08 if bold else 1)


def _ems(character: str) -> float:
    if character in _EMS or character.isascii():
        return _EMS.get(character, 0.6)
    if unicodedata.combining(character):
        return 0
    is_wide = character.isupper() or unicodedata.east_asian_width(character) in "WF"
    return 1.2 if is_wide else 0.85


def _wrapped(text: str, width: float, size: float, bold: bool = False) -> list[str]:
    """Break at spaces, then inside a name at its separators, and only then anywhere."""
    lines = [""]

    def fits(part: str) -> bool:
        return _width(part.rstrip(), size, bold) <= width

    for word in re.findall(r"\S+ ?", one_line(text)):
        for part in [word] if fits(word) else _WORD.findall(word):
            for piece in [part] if fits(part) else part:
                if lines[-1] and not fits(lines[-1] + piece):
                    lines.append("")
                lines[-1] += piece
    return [line.strip() for line in lines if line.strip()]


def _height(lines: Sequence[tuple[str, int, str, bool]]) -> float:
    """Return the height of these lines, each a text with its size, colour and boldness."""
    return sum(size * _LEADING for _, size, *_ in lines)


class _Drawing:
    """Lays the chart out from the top down. `y` is the lower edge of what is drawn so far."""

    def __init__(self, chart: Chart) -> None:
        self.chart, self.parts, self.y = chart, list[str](), float(_MARGIN - 8)
        rows = chart.shown
        marks = [each for row in rows for each in (row.estimate, row.beside) if each]
        self.axis = axis_for(marks, chart.origin)
        self.headings = [chart.measure, "95% CI", *filter(None, [chart.beside]), *chart.headings]
        columns = zip(self.headings, *map(self._cells, rows), strict=True)
        widths = [_GAP + max(_width(cell, _SIZE - 1) for cell in column) for column in columns]
        needed = [_width(one_line(row.name), _SIZE, bool(row.emphasis)) for row in rows]
        needed += (_width(one_line(t), _SMALL) for t in (chart.names, *(r.detail for r in rows)))
        self.name_width = min(max(needed) + 1, _MOST_NAME)
        self.left = _MARGIN + self.name_width + _GAP
        self.width = round(max(_LEAST_WIDTH, self.left + _LEAST_PLOT + sum(widths) + _MARGIN))
        self.right = self.width - _MARGIN - sum(widths)
        self.column_ends = [self.right + end for end in accumulate(widths)]

    def document(self, source: str) -> str:
        chart = self.chart
        self._paragraph(chart.title, 21, _INK, bold=True)
        self.y += 4
        self._paragraph(chart.whole_caption, _SIZE, _SOFT)
        for warning in chart.warnings:
            self.y += 4
            self._paragraph(warning, _SIZE - 1, _WARNING, bold=True)
        self._table()
        self._legend()
        notes = *chart.notes, *definitions(chart.title, chart.caption, *chart.notes)
        self._paragraph(" ".join(notes), _SMALL, _SOFT)
        self.y += 4
        self._paragraph(source, _SMALL - 1, _SOFT)
        size = f'width="{self.width}" height="{(height := round(self.y + _MARGIN - 8))}"'
        return "\n".join(
            [
                f'<svg xmlns="http://www.w3.org/2000/svg" {size} '
                f'viewBox="0 0 {self.width} {height}" role="img" font-family="{_FONT}">',
                f"<title>{escape(one_line(chart.title))}</title>",
                f"<desc>{escape(one_line(chart.whole_caption))}</desc>",
                f'<rect {size} fill="#fff"/>',
                *self.parts,
                "</svg>\n",
            ]
        )

    def _table(self) -> None:
        chart = self.chart
        self.y += 32
        self._text(_MARGIN, self.y, chart.names, _SMALL, _SOFT)
        for heading, end in zip(self.headings, self.column_ends, strict=True):
            self._text(end, self.y, heading, _SMALL, _SOFT, anchor="end")
        if len(chart.shown) > _ROWS_FOR_TWO_AXES:
            self._ticks()
        elif chart.sides and chart.origin is not None:
            self._sides(chart.sides, self._x(chart.origin))
        self.y = round(self.y + 8)
        top = self.y
        for index, row in enumerate(chart.shown):
            self._row(row, is_shaded=index % 2 == 1)
        self.parts += (
            _line(_MARGIN - 8, y, self.width - _MARGIN + 8, y, _INK) for y in (top, self.y)
        )
        self.y += 18
        self._ticks()
        self.y += 20
        self._text((self.left + self.right) / 2, self.y, chart.axis, _SMALL, _INK, anchor="middle")

    def _row(self, row: ChartRow, *, is_shaded: bool) -> None:
        colour, top = _MARKS[row.emphasis], self.y
        ink, bold = (colour, True) if row.emphasis else (_INK, False)
        names = [(t, _SIZE, ink, bold) for t in _wrapped(row.name, self.name_width, _SIZE, bold)]
        names += ((t, _SMALL, _SOFT, False) for t in _wrapped(row.detail, self.name_width, _SMALL))
        reason = []
        if row.estimate.value is None:
            why, room = row.estimate.reason or "Not estimated.", self.column_ends[1] - self.left
            reason = [(line, _SMALL, _SOFT, False) for line in _wrapped(why, room, _SMALL)]
        padding = 8 if len(self.chart.shown) > _ROWS_FOR_TWO_AXES else 16
        height = round(max(_SIZE * _LEADING, _height(names), _height(reason))) + padding
        middle, self.y = top + height / 2, top + height
        if is_shaded:
            self.parts.append(_band(_MARGIN - 8, top, self.width - 2 * _MARGIN + 16, height))
        for x, lines in (_MARGIN, names), (self.left, reason):
            y = middle - _height(lines) / 2
            for line, size, fill, bold in lines:
                self._text(x, y + size, line, size, fill, bold=bold)
                y += size * _LEADING
        if not reason:
            self._grid(top)
            self._marks(row, middle, colour)
        for k, (cell, end) in enumerate(zip(self._cells(row), self.column_ends, strict=True)):
            self._text(end, middle + 4.5, cell, _SIZE - 1, _SOFT if k else ink, "end", bold=not k)

    def _grid(self, top: float) -> None:
        """Draw one row's part of the grid, which a row that gives a reason leaves out."""
        origin = [] if self.chart.origin is None else [self.chart.origin]
        for values, stroke in (self.axis.ticks, _RULE), (origin, _SOFT):
            if path := "".join(f"M{self._x(at):.1f} {top:.1f}V{self.y:.1f}" for at in values):
                self.parts.append(f'<path d="{path}" stroke="{stroke}"/>')

    def _cells(self, row: ChartRow) -> Sequence[str]:
        own, unit = row.estimate, self.chart.unit
        cells = [
            "" if own.value is None else amount(own.value, unit),
            span(own.low, own.high, unit),
        ]
        if self.chart.beside:
            cells.append(amount(row.beside.value if row.beside else None, unit))
        return cells + [row.cells.get(heading, "") for heading in self.chart.headings]

    def _marks(self, row: ChartRow, y: float, colour: str) -> None:
        shift = 5 if self.chart.beside else 0
        if row.beside:
            self.parts += self._mark(row.beside, y + shift, _SOFT, "#fff")
        self.parts += self._mark(row.estimate, y - shift, colour, colour)

    def _mark(self, row: Row, y: float, stroke: str, fill: str) -> Iterator[str]:
        if row.low is not None and row.high is not None:
            yield _line(self._x(row.low), y, self._x(row.high), y, stroke, 1 + (fill == stroke))
        if row.value is not None:
            yield _dot(self._x(row.value), y, stroke, fill)

    def _ticks(self) -> None:
        unit = self.chart.unit
        digits = self.axis.digits(100 if unit in ("percent", "points") else 1)
        labels = [amount(round(tick, 9), unit, digits) for tick in self.axis.ticks]
        room = self._x(self.axis.ticks[1]) - self._x(self.axis.ticks[0])
        step = 1 + int(max(_width(label, _SMALL) + 4 for label in labels) // room)
        for tick, label in list(zip(self.axis.ticks, labels, strict=True))[::step]:
            self._text(self._x(tick), self.y, label, _SMALL, _SOFT, anchor="middle")

    def _sides(self, sides: tuple[str, str], x: float) -> None:
        """Say what each side of the origin means, where there is room."""
        left, right = f"\N{LEFTWARDS ARROW} {sides[0]}", f"{sides[1]} \N{RIGHTWARDS ARROW}"
        if x - 8 - _width(left, _SMALL) > _MARGIN + _width(self.chart.names, _SMALL):
            self._text(x - 8, self.y, left, _SMALL, _SOFT, anchor="end")
        if x + 8 + _width(right, _SMALL) < self.right + _GAP:
            self._text(x + 8, self.y, right, _SMALL, _SOFT)

    def _legend(self) -> None:
        chart, x = self.chart, float(_MARGIN)
        name = chart.measure if chart.beside else "Estimate"
        keys = [(f"{name}, with its 95% confidence interval (CI)", _MARKS[""], _MARKS[""])]
        keys += [(chart.beside, _SOFT, "#fff")] if chart.beside else []
        if any(row.emphasis == "flagged" for row in chart.shown):
            keys.append(("Significant favour", _MARKS["flagged"], _MARKS["flagged"]))
        self.y += 26
        for label, stroke, fill in keys:
            line = _line(x, self.y - 4, x + 28, self.y - 4, stroke, 1 + (fill == stroke))
            self.parts += line, _dot(x + 14, self.y - 4, stroke, fill)
            self._text(x + 36, self.y, label, _SMALL, _INK)
            x += 44 + _width(label, _SMALL)
        self.y += 10

    def _paragraph(self, text: str, size: int, fill: str, bold: bool = False) -> None:
        for line in _wrapped(text, self.width - 2 * _MARGIN, size, bold):
            self._text(_MARGIN, self.y + size, line, size, fill, bold=bold)
            self.y += size * _LEADING

    def _text(
        self,
        x: float,
        y: float,
        text: str,
        size: int,
        fill: str,
        anchor: str = "",
        bold: bool = False,
    ) -> None:
        more = f' text-anchor="{anchor}"' * bool(anchor) + ' font-weight="bold"' * bold
        if text:
            self.parts.append(
                f'<text x="{x:.1f}" y="{y:.1f}" font-size="{size}" fill="{fill}"{more}>'
                f"{escape(text, quote=False)}</text>"
            )

    def _x(self, value: float) -> float:
        first, last = self.axis.ticks[0], self.axis.ticks[-1]
        length = self.right - self.left - 2 * _INSET
        return self.left + _INSET + length * (value - first) / (last - first)


def _line(x1: float, y1: float, x2: float, y2: float, stroke: str, width: int = 1) -> str:
    ends = f'x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}"'
    return f'<line {ends} stroke="{stroke}" stroke-width="{width}"/>'


def _dot(x: float, y: float, stroke: str, fill: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4" stroke="{stroke}" fill="{fill}"/>'


def _band(x: float, y: float, width: float, height: float) -> str:
    size = f'width="{width:.1f}" height="{height:.1f}"'
    return f'<rect x="{x:.1f}" y="{y:.1f}" {size} fill="{_WASH}"/>'
