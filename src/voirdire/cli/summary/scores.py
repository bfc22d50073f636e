"""Pass rates and mean scores, their correction by labels, and the judges' errors."""

from voirdire.cli.summary.layout import estimate, print_line, print_table, share
from voirdire.report.formatting import MISSING, number
from voirdire.report.overview import Overview
from voirdire.report.publish.text import judge_name
from voirdire.report.row_filters import by, estimated, largest_first, where
from voirdire.report.rows import Row
from voirdire.report.score_result import ScoreResult
from voirdire.report.score_rows import CorrectedScore, ErrorRate, MeanScore

_MAX_MODELS = 5


def print_result(overview: Overview, result: ScoreResult) -> None:
    """Print each model's raw figure, beside the corrected one if there are labels."""
    title = f"{result.noun.capitalize()}{'s' * (len(result.models) > 1)}{_unit(result)} [95% CI]"
    if estimated(result.corrected):
        lines = [
            [row.model, result.bare(row.raw), _cell(result, row), _all_pass(row)]
            for row in result.corrected
        ]
        headings = ["raw", "corrected by labels", "all criteria pass"]
        print_table(title, ["model"], headings, lines, _MAX_MODELS)
    else:
        lines = [
            [row.model, judge_name(overview, row.judge), _cell(result, row), _all_pass(row)]
            for row in sorted(largest_first(result.raw), key=lambda row: row.judge)
        ]
        print_table(title, ["model", "judge"], ["raw", "all criteria pass"], lines)
    print_line(result.lead_in_words, "dim")


def print_criteria(overview: Overview) -> None:
    """Print the first model and its closest rival on each criterion."""
    if (result := overview.scores) is None:
        return
    models = [result.lead.model, result.lead.other] if result.lead else result.models
    cells, lines = overview.by_criterion, []
    differences = by(result.by_criterion, "criterion")
    for criterion in overview.criteria:
        figures = (_cell(result, cells.get((model, criterion))) for model in models)
        lines.append([criterion, *figures, _cell(result, differences.get(criterion), signed=True)])
    kind = "corrected" if isinstance(next(iter(cells.values()), None), CorrectedScore) else "raw"
    title = f"By criterion, {kind}{_unit(result)}"
    if cells and len(lines) > 1:
        print_table(title, ["criterion"], [*models, "difference"], lines)


def print_errors(overview: Overview) -> None:
    """Print each judge against the labels or, for a lone judge, its errors on each model."""
    report, lines = overview.report, []
    rates = by(where(report.overall(report.error_rates), criterion=None), "judge", "model", "kind")
    by_model = len(report.judges) == 1 < len(report.candidates)
    for row in estimated(where(report.overall(report.label_agreement), criterion=None)):
        if (row.model is not None) == by_model:
            errors = (rates.get((row.judge, row.model, k)) for k in ("false_pass", "false_fail"))
            name = row.model or judge_name(overview, row.judge)
            figures = (
                number(row.kappa),
                number(row.mean_error, signed=True),
                number(row.correlation),
            )
            name += ", at chance" * bool(row.at_chance)
            lines.append([name, share(row.value), *map(_counted, errors), *figures])
    headings = ["agrees", "false passes", "false fails", "kappa", "mean error", "correlation"]
    who = judge_name(overview, report.judges[0]) if by_model else "The judges"
    print_table(f"{who} against the labels, %", ["on" if by_model else "judge"], headings, lines)
    if lines and overview.ceiling:
        print_line(overview.ceiling, "dim")


def print_scores(overview: Overview) -> None:
    if overview.scores:
        return
    report, lines = overview.report, []
    rows = largest_first(estimated(where(report.overall(report.mean_scores), criterion=None)))
    corrected = by(
        where(report.overall(report.corrected_scores), judge=None, criterion=None), "model"
    )
    for row in sorted(rows, key=lambda row: row.judge):
        means = (_mean(each) for each in (row, corrected.get(row.model)))
        lines.append([row.model, judge_name(overview, row.judge), *means, f"{row.failed:,}"])
    print_table("Mean scores", ["model", "judge"], ["mean", "corrected", "failed"], lines)


def _mean(row: Row | None) -> str:
    if row is None or row.value is None:
        return MISSING
    return f"{number(row.value, 3)} [{number(row.low, 3)}, {number(row.high, 3)}]"


def _unit(result: ScoreResult) -> str:
    return ", %" * result.pass_fail


def _cell(result: ScoreResult, row: Row | None, *, signed: bool = False) -> str:
    if row is None or row.value is None:
        return MISSING
    value, low, high = (result.bare(x, signed=signed) for x in (row.value, row.low, row.high))
    return f"{value} [{low}, {high}]"


def _all_pass(row: MeanScore | CorrectedScore) -> str:
    return estimate(
        Row(dataset=None, value=row.all_pass, low=row.all_pass_low, high=row.all_pass_high)
    )


def _counted(row: ErrorRate | None) -> str:
    if row is None or row.value is None:
        return MISSING
    return f"{share(row.value)} ({row.errors:,} of {row.n:,})"
