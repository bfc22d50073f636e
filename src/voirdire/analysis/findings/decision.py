"""What to do about scores of single responses: which model to take, or which labels to add."""

from collections.abc import Iterator

from voirdire.analysis.findings.advice import REPLACE_JUDGE, rounded_up
from voirdire.report.formatting import count, listing
from voirdire.report.row_filters import distinct, estimated, where
from voirdire.report.schema import Finding, ReportData
from voirdire.report.score_result import ScoreResult
from voirdire.report.score_rows import ScoreDifference
from voirdire.stats.ppi import MIN_UNITS


def score_advice(report: ReportData, result: ScoreResult, finding: Finding) -> str:
    steps = list(decision(result))
    if where(report.health, judge=finding.judge, at_chance=True):
        steps.append(REPLACE_JUDGE)
    elif finding.grade == "favours_kin":
        steps.append("Do not let this judge score its kin without labels.")
    return " ".join(steps)


def decision(result: ScoreResult) -> Iterator[str]:
    """Yields what the labels settle, or what it would take to settle it."""
    draw = f"`voirdire review write{' --of responses' * (not result.pass_fail)}` draws them"
    if not result.is_corrected:
        lacking = [row for row in result.corrected if row.value is None]
        if any(row.n >= MIN_UNITS for row in lacking):
            yield f"Add the labels that the notes ask for; {draw}."
            return
        whom = listing(distinct(lacking, "model") or result.models)
        each = "each of " * (len(lacking or result.models) > 1)
        labels = f"about 100 random responses of {each}{whom}"
        yield f"To correct the {result.noun}, label {labels}; {draw}."
        return
    if (lead := result.lead) and lead.ahead:
        yield f"If this is what you choose by, ship {lead.ahead}."
        if behind := result.behind_on:
            yield f"It is behind {lead.other} on {listing(behind)}."
    elif lead:
        yield _to_settle(result, lead, draw)
    if any(row.misreported for row in result.corrected):
        yield f"Publish the corrected {result.noun}{'s' * bool(lead)}, and not the raw."
    elif not lead:
        yield f"The raw {result.noun} is within the interval. Publish it with that interval."


def _to_settle(result: ScoreResult, lead: ScoreDifference, draw: str) -> str:
    both = (row for row in estimated(result.corrected) if row.model in (lead.model, lead.other))
    left, which = max(row.judged - row.n for row in both), f"{lead.model} and {lead.other}"
    if lead.more_labels:
        more = count(min(rounded_up(lead.more_labels), left), "more random response")
        return f"To settle which is ahead, label about {more} of each of {which}; {draw}."
    if 4 * left < lead.n:
        return f"{which} are too close for these items to settle which is ahead. Add items."
    more = count(min(3 * lead.n, left), "more random response")
    return (
        f"To narrow the interval, label about {more} of each of {which}; {draw}. The two may prove "
        "to be level."
    )
