"""A watch's figures as charts over its rounds."""

from collections import defaultdict
from dataclasses import dataclass

from voirdire.report.page.axis import axis_for
from voirdire.report.rows import Row
from voirdire.report.watch import Figure, Watch

MAX_CHARTS = 12
"""The most charts for one judge."""

_Series = list[tuple[int, bool, Figure]]
"""Each round's number, whether the judge had drifted in it, and the figure."""
_TITLES = {
    "raw_rate": "{rate} of {model}",
    "agreement": "Agreement with the labels",
    "false_pass": "False passes",
    "false_fail": "False fails",
    "probe": "Effect of {probe} on {source}",
    "gap": "Difference from the labels for {model}",
    "changed": "{source} that differ from the baseline",
}


@dataclass(frozen=True)
class Point:
    """A figure in one round. Positions are percentages, from the left and from the top."""

    figure: Figure
    round: int
    has_drifted: bool
    x: str
    y: str
    y_low: str
    y_high: str


@dataclass(frozen=True)
class Chart:
    title: str
    unit: str
    """As the page's `amount` macro takes it."""
    ticks: list[tuple[float, str]]
    digits: int
    points: list[Point]
    corrected: list[Point]
    """For a raw rate: the same, corrected by labels."""
    baseline_x: str | None


def charts(watch: Watch, judge: str) -> list[Chart]:
    """Return a chart for each of the judge's figures. One win rate stands for two that add up."""
    series = defaultdict[tuple[str, str | None, str | None, str | None], _Series](list)
    for past in watch.rounds:
        for reading in (each for each in past.readings if each.judge == judge):
            for figure in reading.figures:
                series[figure.series].append((past.number, reading.has_drifted, figure))
    voted = sorted({model for _, model, _, source in series if model and source == "votes"})
    mirrored = (voted[1], None, "votes") if len(voted) == 2 else None
    keys = (key for quantity in _TITLES for key in series if key[0] == quantity)
    return [
        _chart(watch, series[key], series.get(("corrected_rate", *key[1:]), []) * is_raw)
        for key in keys
        if key[1:] != mirrored
        for is_raw in [key[0] == "raw_rate"]
    ]


def _chart(watch: Watch, own: _Series, corrected: _Series) -> Chart:
    last = own[-1][2]
    is_change = last.quantity in ("gap", "probe")
    rows = (Row(dataset=None, value=f.value, low=f.low, high=f.high) for *_, f in own + corrected)
    axis = axis_for(rows, 0 if is_change else None)
    first, span = watch.rounds[0].number, watch.rounds[-1].number - watch.rounds[0].number

    def x(number: int) -> str:
        return f"{100 * (number - first + 0.5) / (span + 1):.2f}%"

    def y(value: float) -> str:
        return axis.at(axis.ticks[0] + axis.ticks[-1] - value)

    def points(series: _Series) -> list[Point]:
        return [
            Point(
                f,
                n,
                drifted,
                x(n),
                *(y(f.value if v is None else v) for v in (f.value, f.low, f.high)),
            )
            for n, drifted, f in series
        ]

    rate = "Win rate" if last.source == "votes" else "Pass rate" if last.is_share else "Mean score"
    title = _TITLES[last.quantity].format(rate=rate, **dict(last))
    units = ("points", "percent") if last.is_share else ("number", "score")
    return Chart(
        title=title[0].upper() + title[1:],
        unit=units[not is_change],
        ticks=[(tick, y(tick)) for tick in axis.ticks],
        digits=axis.digits(100 if last.is_share else 1),
        points=points(own),
        corrected=points(corrected),
        baseline_x=x(watch.baseline) if watch.baseline and watch.baseline >= first else None,
    )
