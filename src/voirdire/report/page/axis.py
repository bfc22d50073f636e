"""Axes and colour scales for the page's figures.

A plot is an HTML table with a strip of SVG in each row, positioned in percentages. It therefore
reflows to any width, and its labels are ordinary text that wraps and can be searched.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from voirdire.report.rows import Row

SHADES = 6
_MAX_STEPS = 6
_MARGIN = 5.0
"""The percentage of a strip left free at each end, for the outer ticks' labels."""


@dataclass(frozen=True)
class Axis:
    """A horizontal axis, with round ticks that span every number plotted."""

    ticks: tuple[float, ...]
    step: float

    def at(self, value: float) -> str:
        """Return the position of `value`, as a percentage of the width."""
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return f"{_MARGIN + (100 - 2 * _MARGIN) * share:.2f}%"

    def digits(self, scale: float) -> int:
        """Return the decimals needed to tell ticks apart after multiplying them by `scale`."""
        return max(0, -math.floor(math.log10(self.step * scale) + 1e-9))


def axis_for(rows: Iterable[Row], origin: float | None, also: Iterable[float | None] = ()) -> Axis:
    """Return an axis that spans the rows' intervals, `also`, and a margin around any origin."""
    numbers = [origin, *also, *(x for row in rows for x in (row.value, row.low, row.high))]
    known = [x for x in numbers if x is not None]
    room = max((max(known) - min(known)) / 20, 0.005)
    centre = (min(known) + max(known)) / 2 if origin is None else origin
    low, high = min(*known, centre - room), max(*known, centre + room)
    power = 10.0 ** math.floor(math.log10((high - low) / _MAX_STEPS))
    step = next(k * power for k in (1, 2, 5, 10) if (high - low) / (k * power) <= _MAX_STEPS)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return Axis(tuple(k * step for k in range(first, last + 1)), step)


def shade(value: float, full: float) -> str:
    """Return the CSS classes of a heat map cell, which is darkest where `abs(value) >= full`."""
    depth = round(SHADES * min(abs(value) / full, 1))
    return f"{'up' if value > 0 else 'down'} s{depth}"
