"""What a round of a watch found about each judge, from its report and its comparison."""

from collections.abc import Iterator, Sequence
from typing import Any

from voirdire.report.comparison import Comparison
from voirdire.report.row_filters import by, estimated, where
from voirdire.report.rows import CorrectedRow, Row, Source
from voirdire.report.run import Run
from voirdire.report.schema import ReportData
from voirdire.report.watch import MISREPORT_LEVEL, Figure, Outcome, Quantity, Reading

MAX_MODELS = 20
"""The history has rates for this many models, by name, so that its series stay the same."""


def finished_judges(run: Run, judges: Sequence[str]) -> list[str]:
    """Returns the judges for which the round lacks no reply."""
    if run.state == "complete":
        return list(judges)
    unfinished = {
        each.model
        for each in run.usage
        if sum(each.statuses.values()) - each.statuses.get("error", 0) < each.planned
    }
    answered = {each.model for each in run.usage if each.audited and "ok" in each.statuses}
    return [judge for judge in judges if judge in answered - unfinished]


def reading_of(
    judge: str, report: ReportData, baseline: ReportData | None, comparison: Comparison | None
) -> Reading:
    """Returns the reading of a judge that finished the round."""
    outcome, changes = _outcome(judge, comparison) if baseline else ("baseline", [])
    versions, known = _versions(report, judge), _versions(baseline, judge) if baseline else []
    return Reading(
        judge=judge,
        outcome=outcome,
        changes=tuple(changes),
        versions=tuple(versions),
        new_versions=tuple(name for name in versions if known and name not in known),
        misreports=tuple(misreports(report, judge, has_drifted=outcome in ("drift", "worse"))),
        simulated=any(
            u.simulated for u in where(report.run.usage if report.run else (), model=judge)
        ),
        figures=tuple(filter(None, _figures(judge, report, comparison))),
    )


def misreports(report: ReportData, judge: str, *, has_drifted: bool) -> list[str]:
    """Returns the models that the judge misreports, beyond what repeated tests find by chance.

    Drift is itself that rare, so after it the report's own finding stands.
    """
    rows: list[CorrectedRow] = [
        *report.corrected_win_rates,
        *where(report.corrected_scores, criterion=None),
    ]
    own = (row for row in where(report.overall(rows), judge=judge) if row.gap_q is not None)
    clear = {row.model for row in own if (row.gap_q or 0) < MISREPORT_LEVEL}
    found = (model for each in where(report.findings, judge=judge) for model in each.misreports)
    return [model for model in found if has_drifted or model in clear]


def _outcome(judge: str, comparison: Comparison | None) -> tuple[Outcome, list[str]]:
    rows = [*comparison.verdicts, *comparison.left_out] if comparison else []
    if not (comparison and where(rows, judge=judge)):
        return "not_compared", [f"The baseline has none of the verdicts that {judge} gave."]
    left_out = [row.sentence for row in where(comparison.left_out, judge=judge)]
    if drifts := where(comparison.reported, judge=judge, drift=True):
        sentences = [row.sentence for row in drifts]
        return "worse" if where(drifts, outcome="worse") else "drift", sentences + left_out
    return "not_compared" if judge in comparison.unproven_judges else "unchanged", left_out


def _versions(report: ReportData, judge: str) -> list[str]:
    usage = where(report.run.usage if report.run else (), model=judge, audited=True)
    return sorted({name for each in usage for name in each.versions})


def _figures(
    judge: str, report: ReportData, comparison: Comparison | None
) -> Iterator[Figure | None]:
    def own(rows: Sequence[Any], **fields: object) -> list[Any]:
        return estimated(where(report.overall(rows), judge=judge, **fields))

    rates: dict[Source, tuple[list[Any], list[Any]]] = {
        "votes": (own(report.win_rates), own(report.corrected_win_rates, source="votes")),
        "scores": (
            own(report.mean_scores, criterion=None),
            own(report.corrected_scores, criterion=None),
        ),
    }
    for source, (raw, corrected) in rates.items():
        by_model = by(corrected, "model")
        for row in sorted(raw, key=lambda row: row.model)[:MAX_MODELS]:
            about = {"model": row.model, "source": source}
            about["is_share"] = source == "votes" or row.pass_fail
            yield _figure("raw_rate", row, **about)
            if row.model in by_model:
                yield _figure("corrected_rate", by_model[row.model], **about)
                yield _figure("gap", by_model[row.model], "gap", **about)
    for row in where(report.health, judge=judge):
        yield _figure("agreement", row, "oracle_agreement")
    yield from (
        _figure(row.kind, row) for row in own(report.error_rates, model=None, criterion=None)
    )
    for measure, source in ("vote", "votes"), ("score", "scores"):
        for row in own(report.probes, measure=measure):
            yield _figure("probe", row, probe=row.probe, source=source, is_share=row.scale == 1)
    for row in where(comparison.verdicts if comparison else (), judge=judge):
        yield _figure("changed", row, source=row.source)


def _figure(quantity: Quantity, row: Row, field: str = "value", **about: Any) -> Figure | None:
    prefix = "" if field == "value" else f"{field}_"
    value, low, high = (getattr(row, name) for name in (field, f"{prefix}low", f"{prefix}high"))
    return (
        None
        if value is None
        else Figure(quantity=quantity, value=value, low=low, high=high, **about)
    )
