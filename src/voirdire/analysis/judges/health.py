"""Each judge's reliability: failures, position and length bias, and agreement with others."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from voirdire.analysis.data import AnalysisData
from voirdire.analysis.fields import number, prefixed_fields
from voirdire.analysis.judges.agreement import agreement, oracle_kappa
from voirdire.analysis.judges.measures import BOUNDS, peer_agreement, vote_measures
from voirdire.analysis.judges.variants import judge_variants
from voirdire.analysis.labels.references import Preferences
from voirdire.analysis.scores.errors import ENOUGH_FOR_CHANCE
from voirdire.analysis.scores.verdicts import is_pass_fail
from voirdire.report.row_filters import by, estimated, where
from voirdire.report.rows import Health, Record
from voirdire.report.score_rows import LabelAgreement
from voirdire.stats.bootstrap import IntervalEstimate

_USEFUL_AGREEMENT = 0.65
"""A judge is said to be at chance only if its confidence interval rules out this agreement."""


def reliability(
    data: AnalysisData, on_responses: list[LabelAgreement]
) -> dict[str, Iterable[Record]]:
    """Returns the lists that describe the judges themselves, over all datasets."""
    preferences = Preferences(data.pooled)
    pooled = where(on_responses, dataset=None) or on_responses
    overall = by(estimated(where(pooled, model=None, criterion=None)), "judge")
    voted = preferences.view.rated_by[0]
    return {
        "health": [
            row if voted[k] or row.judge not in overall else _on_responses(row, overall[row.judge])
            for k, row in enumerate(health(preferences))
        ],
        "agreement": agreement(preferences),
        "judge_variants": judge_variants(preferences),
    }


def health(preferences: Preferences) -> Iterator[Health]:
    """Yields each judge's coverage, biases and agreement."""
    data, votes, ordered = preferences.data, preferences.votes, preferences.view.votes
    measures = (
        *vote_measures(preferences).items(),
        ("peer_agreement", peer_agreement(preferences)),
    )
    unit, judges = data.unit_of_item[votes.item], len(data.judges)
    means = {name: data.resamples.means(unit, votes.judge, v, judges) for name, v in measures}
    statuses, by_candidate = _statuses(data)
    for k, judge in enumerate(data.judges):
        planned, ok = statuses[judge].total(), statuses[judge].pop("ok", 0)
        # Coverage is a count of what happened, so it has no sampling error.
        share = number(ok / planned) if planned else None
        found = {name: mean.estimate(k, BOUNDS.get(name, (0, 1))) for name, mean in means.items()}
        found["oracle_kappa"] = oracle_kappa(preferences, k)
        # Two passes tie, so a sound pass/fail judge prefers the better response only by half.
        scores = data.verdicts.score[data.verdicts.judge == k]
        only_passes = preferences.by_score[k] and is_pass_fail(scores[~np.isnan(scores)])
        labels, peers = (
            found[name] if means[name].units[k] >= ENOUGH_FOR_CHANCE and not only_passes else None
            for name in ("oracle_agreement", "peer_agreement")
        )
        one_order = ordered.order[ordered.judge == k] != 0
        yield Health(
            dataset=None,
            judge=judge,
            n=planned,
            **dict.fromkeys(("value", "low", "high"), share),
            reason=None if planned else "Nothing was planned for this judge.",
            failures=dict(sorted((+statuses[judge]).items())),
            failures_by_candidate=by_candidate[judge],
            one_order=number(one_order.mean()) if len(one_order) else None,
            **{f: v for name in found for f, v in prefixed_fields(name, found[name]).items()},
            position_lean_reason=preferences.position.reasons[k],
            at_chance=_at_chance(labels, peers, found["consistency"]),
        )


def _on_responses(row: Health, found: LabelAgreement) -> Health:
    """Returns the health of a judge with no votes, with its agreement on single responses."""
    figures = {
        "oracle_agreement": (found.value, found.low, found.high),
        "oracle_kappa": (found.kappa, found.kappa_low, found.kappa_high),
    }
    fields = {
        name + end: value
        for name, values in figures.items()
        for end, value in zip(("", "_low", "_high"), values, strict=True)
    }
    return row.model_copy(update={**fields, "at_chance": found.at_chance})


def _at_chance(
    oracle: IntervalEstimate | None,
    peers: IntervalEstimate | None,
    consistency: IntervalEstimate | None,
) -> bool | None:
    """Returns whether a judge does no better than chance, or None if the data cannot say."""
    for evidence in filter(None, (oracle, peers)):
        if evidence.low > 0.5:
            return False
        if evidence.high < _USEFUL_AGREEMENT:
            # A consistent judge that disagrees with its peers may be the only one who is right.
            consistent = consistency is None or consistency.low > 0.5
            return None if evidence is peers and consistent else True
    return None


def _statuses(data: AnalysisData) -> tuple[dict[str, Counter[str]], dict[str, dict[str, float]]]:
    """Returns each judge's row counts by status, and its failure rate for each candidate."""
    judged, scored = data.tables.judgments, data.tables.scores
    status = pc.if_else(pc.is_valid(scored["score"]), "ok", "no_score")
    scored = pa.table({"judge": scored["judge"], "model": scored["model"], "status": status})
    statuses: dict[str, Counter[str]] = defaultdict(Counter)
    seen: Counter[tuple[str, str]] = Counter()
    failed: Counter[tuple[str, str]] = Counter()
    for table, column in (judged, "first"), (judged, "second"), (scored, "model"):
        groups = table.group_by(["judge", "status", column]).aggregate([([], "count_all")])
        for row in groups.to_pylist():
            statuses[row["judge"]][row["status"]] += row["count_all"] * (column != "second")
            seen[row["judge"], row[column]] += row["count_all"]
            failed[row["judge"], row[column]] += row["count_all"] * (row["status"] != "ok")
    planned: Counter[str] = Counter()
    for usage in data.usage:
        planned[usage.model] += usage.planned
    # One call gives the scores of all a response's criteria.
    further = np.bincount(data.verdicts.judge, minlength=len(data.judges))
    further -= np.bincount(data.overall_verdicts.judge, minlength=len(data.judges))
    for judge, count in planned.items():
        rows = statuses[judge].total()
        calls = rows - int(further[data.judges.index(judge)])
        statuses[judge]["pending"] += round(max(count - calls, 0) * (rows / calls if calls else 1))
    shares: dict[str, dict[str, float]] = defaultdict(dict)
    for (judge, model), count in sorted((+failed).items()):
        shares[judge][model] = round(count / seen[judge, model], 10)
    return statuses, shares
