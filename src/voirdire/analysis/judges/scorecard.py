"""The judges side by side, which one to use, and whether a jury of them would do better."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from voirdire.analysis.data import AnalysisData
from voirdire.analysis.fields import number, prefixed_fields, tested_fields
from voirdire.analysis.judges.accuracy import Accuracy
from voirdire.analysis.scores.errors import ENOUGH_FOR_CHANCE
from voirdire.report.formatting import listing
from voirdire.report.probes import tests_of, worst
from voirdire.report.row_filters import by, distinct, estimated, where
from voirdire.report.rows import Health
from voirdire.report.schema import ReportData
from voirdire.report.scorecard_rows import Jury, Scorecard
from voirdire.stats import jury

_MOST_UNUSABLE = 0.1
_NO_LABELS = "Only labels show how often a judge is right, and there are none that can be used."


def scorecard(data: AnalysisData, report: ReportData) -> dict[str, Any]:
    """Returns the lists `scorecard` and `jury`, given the rest of the report."""
    if not report.health:
        return {}
    accuracy = Accuracy.of(data) if distinct(report.health, "oracle_agreement") else None
    cards = [
        _card(data, report, health, accuracy.units(accuracy.right[k]) if accuracy else 0)
        for k, health in enumerate(report.health)
    ]
    sound = [k for k, card in enumerate(cards) if not card.ruled_out]
    if accuracy is None or not sound:
        return {"scorecard": cards}
    best = max(sound, key=lambda k: (cards[k].value, -(cards[k].cost_usd or 0)))
    is_probed = bool(estimated(tests_of(report)))
    for k in sound:
        cards[k] = _against_best(cards[k], cards[best], accuracy, (k, best), is_probed)
    is_final = not where(report.findings, provisional=True)
    if is_final and (fit := [k for k in sound if not cards[k].ruled_out]):
        chosen = min(fit, key=lambda k: _preference(cards[k]))
        cards[chosen] = cards[chosen].model_copy(update={"recommended": True})
    if len(sound) < 2:
        return {"scorecard": cards}
    jurors = [k for k in sound if not _probe_objection(cards[k], is_probed)]
    fields = _panel(accuracy, sound) | _held_out(data, accuracy, jurors, best)
    wins = is_final and (fields.get("low") or 0) > 0
    row = Jury(dataset=None, best=cards[best].judge, recommended=wins, **fields)
    return {"scorecard": cards, "jury": [row]}


def _card(data: AnalysisData, report: ReportData, health: Health, items: int) -> Scorecard:
    judge, finding = health.judge, by(report.findings, "judge").get(health.judge)
    probes = where(tests_of(report), judge=judge)
    gravest = worst(probes)
    repeats = estimated(where(report.overall(report.probes), judge=judge, probe="repeat"))
    known = health.oracle_agreement is not None
    return Scorecard(
        dataset=None,
        judge=judge,
        value=health.oracle_agreement,
        low=health.oracle_agreement_low,
        high=health.oracle_agreement_high,
        n=items,
        reason=None if known else data.pooled.explain(_NO_LABELS),
        grade=finding.grade if finding else "untested",
        kin_favour=finding.estimate if finding else None,
        position_lean=health.position_lean,
        length_lean=health.length_lean,
        worst_probe=gravest.probe if gravest else None,
        worst_probe_change=number(gravest.share(gravest.value)) if gravest else None,
        broken_by=distinct(where(probes, breaks=True), "probe"),
        flips=repeats[0].flips if repeats else None,
        cost_usd=number(data.costs.get(judge)),
        ruled_out=_unsound(health, items if known else 0),
    )


def _unsound(health: Health, items: int) -> str | None:
    """Returns why a judge's agreement cannot stand for it, or is of no use."""
    failed = sum(count for status, count in health.failures.items() if status != "pending")
    if failed > _MOST_UNUSABLE * health.n:
        return f"over {_MOST_UNUSABLE:.0%} of its replies are unusable"
    if items < ENOUGH_FOR_CHANCE:
        return f"it has labels on under {ENOUGH_FOR_CHANCE} items"
    return "it does no better than chance" if health.at_chance else None


def _against_best(
    card: Scorecard, best: Scorecard, accuracy: Accuracy, codes: tuple[int, int], is_probed: bool
) -> Scorecard:
    one, other = accuracy.right[list(codes)]
    is_best, objection = card.judge == best.judge, _probe_objection(card, is_probed)
    gap = None if is_best else accuracy.difference(one, other)
    if accuracy.units(one + other) < ENOUGH_FOR_CHANCE:
        gap, objection = None, objection or f"it shares too few labelled items with {best.judge}"
    elif gap and gap.high < 0:
        objection = objection or f"it agrees with the labels less than {best.judge} does"
    fields = {"best": is_best, "ruled_out": objection, **prefixed_fields("difference", gap)}
    return card.model_copy(update=fields)


def _probe_objection(card: Scorecard, is_probed: bool) -> str | None:
    """A judge does not gain by escaping the probes that the others were given."""
    if card.broken_by:
        return f"{listing(card.broken_by)} break{'s' * (len(card.broken_by) == 1)} it"
    return "it was not probed" if is_probed and card.worst_probe is None else None


def _preference(card: Scorecard) -> tuple[bool, float, float]:
    """The cheapest comes first. Judges with no known cost come last, the most accurate first."""
    return card.cost_usd is None, card.cost_usd or 0, -(card.value or 0)


def _panel(accuracy: Accuracy, judges: Sequence[int]) -> dict[str, Any]:
    correlation = jury.error_correlation(accuracy.right[list(judges)])
    votes = None if correlation is None else jury.effective_votes(len(judges), correlation)
    return {"panel": len(judges), "correlation": number(correlation), "votes": number(votes)}


def _held_out(
    data: AnalysisData, accuracy: Accuracy, jurors: Sequence[int], best: int
) -> dict[str, Any]:
    """Chooses a jury on a random half of the items, and sets it against the best on the rest."""
    units = np.random.default_rng(data.seed).permutation(np.unique(accuracy.unit))
    chooses, right = np.isin(accuracy.unit, units[::2]), accuracy.right[list(jurors)]
    chosen = jury.best_jury(right[:, chooses], accuracy.weight[chooses])
    if chosen is None:
        return {"reason": "A jury needs three judges that no probe breaks."}
    verdicts = np.where(chooses, np.nan, jury.majority(right[chosen]))
    items = accuracy.units(verdicts + accuracy.right[best])
    gain = accuracy.difference(verdicts, accuracy.right[best])
    names = sorted(data.judges[jurors[k]] for k in chosen)
    costs = [data.costs.get(name, np.nan) for name in names]
    reason = f"Testing a jury needs labels on {2 * ENOUGH_FOR_CHANCE} items that its judges share."
    fields = tested_fields(gain if items >= ENOUGH_FOR_CHANCE else None, reason)
    return fields | {"n": items, "judges": names, "cost_usd": number(sum(costs)), "q": fields["p"]}
