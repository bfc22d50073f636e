"""What to do about a report's result: which model to take, what to publish, or what to add."""

import math
from collections.abc import Iterator

from voirdire.report.formatting import count, listing
from voirdire.report.head_to_head import corrected_win_rates
from voirdire.report.ranking import Ranking, contenders, ranking
from voirdire.report.row_filters import distinct, estimated, where
from voirdire.report.schema import ReportData
from voirdire.report.score_result import ScoreResult, score_result
from voirdire.report.score_rows import ScoreDifference
from voirdire.report.win_rate_rows import CorrectedWinRate
from voirdire.stats.ppi import MIN_UNITS

DRAW = "`voirdire review write` draws them"
_PAIRS_FOR_A_MODEL = 20


def decision(report: ReportData) -> str:
    if result := score_result(report):
        return " ".join(_on_scores(result))
    return " ".join(_on_ranking(report, ranked)) if (ranked := ranking(report)) else ""


def rounded_up(labels: float, step: int = 10) -> int:
    return step * math.ceil(labels / step)


def has_unlabelled(row: CorrectedWinRate) -> bool:
    """Whether labelling the rest of the items would add at least a quarter."""
    return 1.25 * row.n <= row.judged


def _on_ranking(report: ReportData, ranked: Ranking) -> Iterator[str]:
    """Yields what the labels settle about pairs or, with too few, what the judges alone allow."""
    rates = corrected_win_rates(report)
    if ranked.corrected:
        first, rivals = ranked.corrected[0].model, contenders(ranked.corrected)
        [rate] = where(rates, model=first)
        yield _settle(rate, len(ranked.corrected)) if rivals else _ship(first)
    if ranked.contradictions:
        yield (
            "Publish no leaderboard of these judges: an adjusted one still holds every bias that "
            "they share."
            if len(ranked.naive) > 2
            else "Do not choose by the raw win rate."
        )
    if ranked.corrected:
        is_wrong = any(row.misreported for row in rates)
        yield f"Publish the corrected win rates{', and not the raw' * is_wrong}."
        return
    is_favoured = ranked.lost_leads or where(report.findings, grade="favours_kin")
    if is_favoured and not ranked.contradictions:
        yield "Publish the adjusted leaderboard, and not the naive one."
    if ranked.is_order_uneven:
        yield "Judge each pair in both orders."
    reasons = distinct((row for row in rates if row.n >= MIN_UNITS), "reason")
    yield reasons[0] if reasons else _ask_for_labels(report, len(ranked.naive))


def _ask_for_labels(report: ReportData, models: int) -> str:
    more = "more " * any(row.n for row in report.corrected_win_rates)
    labels = f"{rounded_up(max(100, _PAIRS_FOR_A_MODEL * models), 100):,} {more}random pairs"
    if not report.win_rates and any(row.pass_fail or row.criterion for row in report.mean_scores):
        labels = "100 random responses of each model"
    is_panel = len(report.judges) > 1
    what = "a bias that all the judges share" if is_panel else "whether the judge is right"
    return f"Only labels can show {what}: label about {labels}; {DRAW}."


def _ship(model: str) -> str:
    return f"If this is what you choose by, ship {model}."


def _settle(first: CorrectedWinRate, models: int) -> str:
    """What it would take to show which model is ahead, given the first one's row."""
    left = first.judged - first.n
    if first.more_labels and models == 2:
        more = count(min(rounded_up(first.more_labels), left), "more random item")
        return f"To settle which is ahead, label about {more}; {DRAW}."
    if not has_unlabelled(first):
        return "They are too close for these items to settle which is ahead. Add items."
    # An estimate near one half does not show that two are level, while its interval is wide.
    more = count(rounded_up(min(3 * first.n, left) * models / 2), "more random pair")
    return f"To narrow the interval, label about {more}; {DRAW}. They may prove to be level."


def _on_scores(result: ScoreResult) -> Iterator[str]:
    """Yields what the labels on single responses settle, or what it would take to settle it."""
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
        yield _ship(lead.ahead)
        if behind := result.behind_on:
            yield f"It is behind {lead.other} on {listing(behind)}."
    elif lead:
        yield _to_settle(result, lead, draw)
    if any(row.misreported for row in result.corrected):
        yield f"Publish the corrected {result.noun}{'s' * bool(lead)}, and not the raw."
    elif not lead:
        yield f"The labels do not contradict the raw {result.noun}. Publish the corrected one."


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
