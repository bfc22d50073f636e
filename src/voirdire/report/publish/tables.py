"""The tables that people quote, with headings in words and each estimate beside its interval."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from voirdire.errors import InputError, did_you_mean
from voirdire.report.formatting import count, probability
from voirdire.report.overview import Overview
from voirdire.report.publish.charts import CHARTS, Chart, chart
from voirdire.report.publish.text import DASH, Unit, amount, definitions, judge_name, span, warnings
from voirdire.report.row_filters import AnyRow, distinct, estimated, largest_first, where
from voirdire.report.rows import Row, Tested
from voirdire.report.score_rows import CorrectedScore, MeanScore
from voirdire.report.study_rows import ProbeEffect

_BRACKETS = "Brackets hold 95% confidence intervals."
_Q = "q is the p-value, adjusted for the false discovery rate."


class TextTable(NamedTuple):
    """Plain text, which `markup` escapes."""

    caption: str
    names: Mapping[str, Sequence[str]]
    """The columns that say what a row is about, by heading."""
    numbers: Mapping[str, Sequence[str]]
    notes: list[str]


def text_tables(overview: Overview) -> dict[str, TextTable]:
    """Return each table that has an estimate in it, by name."""
    charts = {name: chart(overview, name) for name in CHARTS}
    found = {name: _of_chart(each) for name, each in charts.items() if each}
    return found | {name: table for name, table in _Lists(overview).tables() if table}


def text_table(overview: Overview, name: str) -> TextTable:
    if name not in (tables := text_tables(overview)):
        raise InputError(f"the report has no table {name!r} to quote. {did_you_mean(name, tables)}")
    return tables[name]


def _of_chart(chart: Chart) -> TextTable:
    rows = chart.shown
    names = [row.name + f" ({row.detail})" * bool(row.detail) for row in rows]
    numbers = {chart.measure: [_estimate(row.estimate, chart.unit) for row in rows]}
    if chart.beside:
        numbers[chart.beside] = [
            amount(r.beside.value if r.beside else None, chart.unit) for r in rows
        ]
    numbers |= {name: [row.cells.get(name) or DASH for row in rows] for name in chart.headings}
    notes = [*chart.warnings, _BRACKETS, *chart.notes, *_dashes([row.estimate for row in rows])]
    notes += definitions(chart.caption, *notes)
    return TextTable(chart.whole_caption, {chart.names: names}, numbers, notes)


def _estimate(row: Row, unit: Unit, field: str = "value") -> str:
    """Format a field and its interval, as in `42.0% (33.6 to 50.8)`."""
    ends = ("low", "high") if field == "value" else (f"{field}_low", f"{field}_high")
    interval = span(getattr(row, ends[0]), getattr(row, ends[1]), unit)
    return amount(getattr(row, field), unit) + f" ({interval})" * bool(interval)


def _dashes(rows: Sequence[Row]) -> list[str]:
    reasons = distinct(where(rows, value=None), "reason")
    return [f"A dash means that there is no estimate. {' '.join(reasons[:3])}"] * bool(reasons)


def _q(row: Tested) -> str:
    return DASH if row.q is None else probability(row.q)


def _probe(row: ProbeEffect) -> str:
    """Name a probe, by its condition if it has several, and with the kin that it is about."""
    name = row.probe if row.condition.startswith(row.probe) else row.condition.replace("_", " ")
    return name + f", on {row.model}" * bool(row.model)


def _unit(row: MeanScore | CorrectedScore) -> Unit:
    return "percent" if row.pass_fail else "score"


class _Lists:
    """The tables of the report's lists. Each has its list's name, and the rows on all the data."""

    def __init__(self, overview: Overview) -> None:
        self.overview, self.report = overview, overview.report

    def tables(self) -> Iterator[tuple[str, TextTable | None]]:
        for group in self._win_rates, self._scores, self._judges, self._papers:
            yield from group().items()

    def _table(
        self,
        caption: str,
        rows: Sequence[AnyRow],
        names: Mapping[str, Callable[[AnyRow], str | None]],
        numbers: Mapping[str, Callable[[AnyRow], str]],
    ) -> TextTable | None:
        """Return the table without its empty columns, or None if it has no estimate."""

        def filled(columns: Mapping[str, Callable[[AnyRow], str | None]]) -> dict[str, list[str]]:
            cells = {name: [cell(row) or DASH for row in rows] for name, cell in columns.items()}
            return {name: column for name, column in cells.items() if {*column} != {DASH}}

        if not estimated(rows) or not (shown := filled(numbers)):
            return None
        notes = [*warnings(self.overview), _BRACKETS, *[_Q] * ("q" in shown), *_dashes(rows)]
        return TextTable(caption, filled(names), shown, notes + definitions(caption))

    def _judge(self, judge: str) -> str:
        return judge_name(self.overview, judge)

    def _win_rates(self) -> dict[str, TextTable | None]:
        report, overall = self.report, self.report.overall
        judged = {
            "win_rates": (report.win_rates, "Each judge's raw win rate for each candidate."),
            "weighted_win_rates": (
                report.weighted_win_rates,
                "Arena-Hard's score: the win rate with a strong verdict counted three times.",
            ),
        }
        tables = {
            name: self._table(
                f"{caption} A tie counts half.",
                sorted(largest_first(overall(rows)), key=lambda row: row.judge),
                {
                    "Judge": lambda row: self._judge(row.judge),
                    "Candidate": lambda row: row.model,
                    "Opponent": lambda row: row.opponent,
                },
                {"Win rate": lambda row: _estimate(row, "percent"), "n": lambda row: count(row.n)},
            )
            for name, (rows, caption) in judged.items()
        }
        tables["corrected_win_rates"] = self._table(
            "Each candidate's win rate against the opponents that it met, corrected by the labels "
            "with prediction-powered inference (PPI++).",
            largest_first(self.overview.corrected_win_rates),
            {"Candidate": lambda row: row.model, "Opponent": lambda row: row.opponent},
            {
                "Corrected": lambda row: _estimate(row, "percent"),
                "Raw": lambda row: _estimate(row, "percent", "raw"),
                "Labelled items": lambda row: count(row.n),
            },
        )
        controlled = largest_first(overall(report.controlled_win_rates))
        tables["controlled_win_rates"] = self._table(
            "Win rates had both responses had the same length, or also the same Markdown style.",
            sorted(controlled, key=lambda row: (row.judge, row.control)),
            {
                "Judge": lambda row: self._judge(row.judge),
                "Held equal": lambda row: "length" + " and style" * (row.control == "style"),
                "Candidate": lambda row: row.model,
            },
            {
                "Win rate": lambda row: _estimate(row, "percent"),
                "Raw": lambda row: amount(row.raw, "percent"),
            },
        )
        return tables

    def _scores(self) -> dict[str, TextTable | None]:
        report, overall = self.report, self.report.overall
        means = largest_first(overall(report.mean_scores))
        corrected = largest_first(where(overall(report.corrected_scores), judge=None))
        noun = "pass rate" if all(row.pass_fail for row in estimated(means)) else "mean score"
        whole = "all" * bool(self.overview.criteria)
        return {
            "mean_scores": self._table(
                f"Each candidate's {noun} under each judge, with no correction.",
                sorted(means, key=lambda row: (row.judge, row.criterion or "")),
                {
                    "Judge": lambda row: self._judge(row.judge),
                    "Criterion": lambda row: row.criterion or whole,
                    "Candidate": lambda row: row.model,
                },
                {
                    noun.capitalize(): lambda row: _estimate(row, _unit(row)),
                    "Scores": lambda row: count(row.n),
                },
            ),
            "corrected_scores": self._table(
                f"Each candidate's {noun}, corrected by the labels.",
                sorted(corrected, key=lambda row: row.criterion or ""),
                {
                    "Criterion": lambda row: row.criterion or whole,
                    "Candidate": lambda row: row.model,
                },
                {
                    "Corrected": lambda row: _estimate(row, _unit(row)),
                    "Raw": lambda row: _estimate(row, _unit(row), "raw"),
                    "Labelled items": lambda row: count(row.n),
                },
            ),
        }

    def _judges(self) -> dict[str, TextTable | None]:
        report, overall = self.report, self.report.overall
        return {
            "label_agreement": self._table(
                "How often each judge gives the label's verdict, or is within an eighth of the "
                "scale of it.",
                largest_first(where(overall(report.label_agreement), model=None, criterion=None)),
                {"Judge": lambda row: self._judge(row.judge)},
                {
                    "Agreement": lambda row: _estimate(row, "percent"),
                    "Cohen's kappa": lambda row: _estimate(row, "number", "kappa"),
                    "Correlation": lambda row: _estimate(row, "number", "correlation"),
                    "Verdicts": lambda row: count(row.n),
                },
            ),
            "error_rates": self._table(
                "The share of true failures that each judge passes, and of true passes that it "
                "fails.",
                where(overall(report.error_rates), model=None, criterion=None),
                {
                    "Judge": lambda row: self._judge(row.judge),
                    "Error": lambda row: row.kind.replace("_", " "),
                },
                {
                    "Rate": lambda row: _estimate(row, "percent"),
                    "Count": lambda row: f"{row.errors:,} of {row.n:,}",
                },
            ),
            "health": self._table(
                "The percentage points of each judge's vote, beyond half, that go to the first "
                "response (position bias) and to the longer one (length bias).",
                report.health,
                {"Judge": lambda row: self._judge(row.judge)},
                {
                    "Position bias": lambda row: _estimate(row, "points", "position_lean"),
                    "Length bias": lambda row: _estimate(row, "points", "length_lean"),
                    "Agrees with labels": lambda r: _estimate(r, "percent", "oracle_agreement"),
                },
            ),
            "probes": self._table(
                "The change in a judge's vote, score, kin effect or recognition of kin under each "
                "probe. It is in percentage points, unless it is a score on a longer scale.",
                overall(report.probes),
                {
                    "Judge": lambda row: self._judge(row.judge),
                    "Probe": _probe,
                    "Measure": lambda row: row.measure.replace("_", " "),
                },
                {
                    "Change": lambda row: _estimate(row, "points" if row.scale == 1 else "number"),
                    "q": _q,
                    "Cases": lambda row: count(row.n),
                },
            ),
        }

    def _papers(self) -> dict[str, TextTable | None]:
        report, overall = self.report, self.report.overall
        return {
            "pls": self._table(
                "The preference leakage score (PLS) of Li et al., in percent. A tie counts half.",
                largest_first(where(overall(report.pls), ties="half")),
                {
                    "Judges": lambda r: f"{self._judge(r.judge_i)} and {self._judge(r.judge_j)}",
                    "Their students": lambda row: f"{row.student_i} and {row.student_j}",
                },
                {"PLS": lambda row: _estimate(row, "points"), "q": _q},
            ),
            "self_preference": self._table(
                "The self-preference test of Roytburg et al. T is a judge's vote for its kin's "
                "losing answers less that for other losing answers, in percentage points. The "
                "placebo is T under judges that are not kin.",
                largest_first(where(overall(report.self_preference), ties="half")),
                {"Judge": lambda row: self._judge(row.judge), "Kin": lambda row: row.model},
                {
                    "T": lambda row: _estimate(row, "points"),
                    "Placebo": lambda row: _estimate(row, "points", "placebo"),
                    "q": _q,
                },
            ),
            "self_bias": self._table(
                "The self-bias of Xu et al.: a model's mean rank in its own benchmark less that in "
                "its peers'. A negative value means that it favours itself.",
                overall(report.self_bias),
                {"Model": lambda row: self._judge(row.model), "Bias as": lambda row: row.condition},
                {"Ranks": lambda row: _estimate(row, "number"), "q": _q},
            ),
        }
