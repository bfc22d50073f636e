"""Finds every verdict on which a judge differs from the labels, from its peers or from itself."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self, get_args

import numpy as np

from voirdire.analysis.data import AnalysisData
from voirdire.analysis.labels.references import peer_votes
from voirdire.analysis.probe_cases import NO_OPPONENT, ProbeCases
from voirdire.analysis.scores.cases import Cases, LabelledScores
from voirdire.analysis.scores.errors import agreement
from voirdire.analysis.scores.verdicts import NO_CRITERION, is_pass_fail, score_range
from voirdire.report.case_rows import CaseKind
from voirdire.stats.arrays import SLICE_ROWS, Codes, Floats, Mask
from voirdire.stats.votes import Comparisons, round_vote
from voirdire.tables.schema import ProbeDesign

KINDS: tuple[CaseKind, ...] = get_args(CaseKind)
NO_PROBE = -1
_ABOVE_PEERS = 1 / 4
"""On a scale, a judge differs from its peers if its score is this share of the scale above."""


@dataclass(frozen=True)
class Disagreements:
    """One row for each judge and case, in an order that does not depend on that of the tables."""

    kinds: Codes
    """A bit for each of `KINDS`."""
    item: Codes
    judge: Codes
    model: Codes
    value: Floats
    opponent: Codes
    criterion: Codes
    condition: Codes
    """Its place among `probe_conditions`."""
    pass_fail: Mask
    label: Floats
    peer_value: Floats
    peers: Floats
    before: Floats

    @classmethod
    def of(cls, data: AnalysisData) -> Self:
        """Returns them in a seeded order, so the first of any selection are a random sample."""
        on_pairs = (_on_pairs(data, part) for part in data.pooled.votes.parts(SLICE_ROWS))
        parts = [*on_pairs, *_on_scores(data), *_flips(data)]
        order = np.random.default_rng(data.seed).permutation(sum(len(p["item"]) for p in parts))
        return cls(**{k: np.concatenate([p.pop(k) for p in parts])[order] for k in list(parts[0])})

    def __len__(self) -> int:
        return len(self.item)

    def take(self, rows: Mask | Codes | slice) -> Self:
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})

    def are(self, kind: CaseKind) -> Mask:
        return np.asarray(self.kinds >> KINDS.index(kind) & 1, np.bool_)

    def involve(self, model: int) -> Mask:
        return np.asarray((self.model == model) | (self.opponent == model))


_Columns = dict[str, Any]
_DEFAULTS = {
    "opponent": NO_OPPONENT,
    "criterion": NO_CRITERION,
    "condition": NO_PROBE,
    "pass_fail": False,
    "label": np.nan,
    "peer_value": np.nan,
    "peers": 0.0,
    "before": np.nan,
}


def probe_conditions(data: AnalysisData) -> list[tuple[ProbeDesign, str]]:
    """Returns the probes' conditions under which a verdict can flip."""
    ratings = (each for each in data.tables.probe_designs if each.measure == "rating")
    return [(design, condition) for design in ratings for condition in design.treatments]


def _rows(kinds: dict[CaseKind, Mask], **columns: Codes | Floats | Mask | float) -> _Columns:
    """Keeps the rows that are of some kind."""
    bits = np.sum([is_kind * (1 << KINDS.index(kind)) for kind, is_kind in kinds.items()], axis=0)
    rows, given = np.flatnonzero(bits), _DEFAULTS | columns | {"kinds": bits}
    return {name: np.broadcast_to(column, len(bits))[rows] for name, column in given.items()}


def _pair_labels(data: AnalysisData, item: Codes, a: Codes, b: Codes) -> Floats:
    """The labels' vote for `a`. Those that cannot correct a figure still show an error."""
    truth = data.ground_truth
    label, picked = truth.votes(item, a, b), truth.by_judge(truth.pair_keys(item, a, b))
    return np.where(np.isnan(label), np.where(a < b, picked, 1 - picked), label)


def _on_pairs(data: AnalysisData, votes: Comparisons) -> _Columns:
    """Each row is turned towards the model that the judge rates above the labels or its peers."""
    label, vote = _pair_labels(data, votes.item, votes.a, votes.b), round_vote(votes.value)
    (consensus, peers), kin_side = peer_votes(data, votes), data.kin_side(votes)
    chose_kin = kin_side * (vote - 0.5) > 0
    kinds: dict[CaseKind, Mask] = {
        "kin_against_labels": chose_kin & (label == 1 - vote),
        "kin_against_peers": chose_kin & (round_vote(consensus) == 1 - vote),
        "against_labels": np.abs(vote - label) > 0,
    }
    is_a = np.where(kinds["against_labels"], vote > label, kin_side > 0)
    for_a = {"value": votes.value, "label": label, "peer_value": consensus}
    return _rows(
        kinds,
        item=votes.item,
        judge=votes.judge,
        model=np.where(is_a, votes.a, votes.b),
        opponent=np.where(is_a, votes.b, votes.a),
        peers=peers,
        **{name: np.where(is_a, each, 1 - each) for name, each in for_a.items()},
    )


def _on_scores(data: AnalysisData) -> Iterator[_Columns]:
    if not len(data.scores):
        return
    scores = LabelledScores(data)
    overall = scores.cases(NO_CRITERION, data.pooled)
    yield _on_responses(scores, NO_CRITERION, overall)
    # Where whole responses are labelled, the overall figures leave out the single criteria.
    is_whole = np.zeros(len(data.dataset_of_item), np.bool_)
    is_whole[overall.item[overall.criterion == NO_CRITERION]] = True
    for criterion in data.listed_criteria if is_whole.any() else ():
        cases = scores.cases(criterion, data.pooled)
        yield _on_responses(scores, criterion, cases.take(is_whole[cases.item]))
    if len(data.labels.keys):
        # Labels on pairs can be set only against the order in which a judge scored the two.
        pairs = data.pooled.votes_from("scores")
        is_labelled = ~np.isnan(data.labels(data.pair_keys(pairs.item, pairs.a, pairs.b)))
        yield _on_pairs(data, pairs.take(is_labelled & ~data.pooled.rated_by[0][pairs.judge]))


def _on_responses(scores: LabelledScores, criterion: int, cases: Cases) -> _Columns:
    """The rules for an error are those of `error_rates` and `label_agreement`."""
    data, fits = scores.data, ~np.isin(cases.judge, list(scores.other_scales(criterion, cases)))
    cases = replace(cases, label=np.where(fits, cases.label, np.nan))
    score, label, is_labelled = cases.score, cases.label, ~np.isnan(cases.label)
    bounds = score_range(np.append(score[fits], label[is_labelled]))
    pass_fail = fits & (bounds == (0, 1) and is_pass_fail(label[is_labelled]))
    pass_fail &= bool(is_labelled.any()) or is_pass_fail(score)
    false_pass = pass_fail & (score > 0.5) & (label == 0)
    is_off = ~pass_fail & (agreement(score, label, bounds, False) == 0)

    low, high = data.score_scales[cases.judge].T
    share = (score - low) / (high - low)
    consensus, peers = _peer_scores(data, cases, share)
    is_above = np.round(share - consensus, 10) >= _ABOVE_PEERS
    is_above = np.where(pass_fail, (share > 0.5) & (consensus < 0.5), is_above)
    is_kin = data.kin[cases.judge, cases.model]
    return _rows(
        {
            "kin_against_labels": is_kin & (false_pass | is_off & (score > label)),
            "kin_against_peers": is_kin & is_above,
            "false_pass": false_pass,
            "false_fail": pass_fail & (score <= 0.5) & (label == 1),
            "against_labels": is_off,
        },
        **{name: getattr(cases, name) for name in ("item", "judge", "model", "criterion", "label")},
        value=score,
        pass_fail=pass_fail,
        peer_value=low + consensus * (high - low),
        peers=peers,
    )


def _peer_scores(data: AnalysisData, cases: Cases, share: Floats) -> tuple[Floats, Floats]:
    """The mean share of the scale that unrelated judges gave each case, and their number."""
    cell = cases.item * (len(data.criteria) + 1) + cases.criterion + 1
    order, found = np.argsort(cell * len(data.models) + cases.model), np.empty((2, len(cases)))
    rows = Comparisons(
        cell, cases.judge, cases.model, cases.model, share, np.zeros(len(cases), np.int8)
    )
    found[:, order] = peer_votes(data, rows.take(order))
    return found[0], found[1]


def _flips(data: AnalysisData) -> Iterator[_Columns]:
    """A pair counts once, and not at all if its two orders flip in opposite ways."""
    for code, (design, condition) in enumerate(probe_conditions(data)):
        cases = ProbeCases.of(data, design, condition)
        before, after = map(cases.mean_of_orders, (cases.baseline, cases.value))
        rows = np.flatnonzero((cases.flipped == 1) & (before != after))
        names = "item", "judge", "model", "opponent", "criterion"
        keys, first = np.unique([getattr(cases, n)[rows] for n in names], axis=1, return_index=True)
        item, judge, model, opponent, criterion = keys
        if of_scores := design.conditions[condition] == "scores":
            labels = data.ground_truth.responses
            label = np.append(labels.values, np.nan)[
                labels.find(labels.key(item, model, criterion))
            ]
        else:
            label = _pair_labels(data, item, model, opponent)
        yield _rows(
            {"probe_flip": np.ones(len(first), np.bool_)},
            **dict(zip(names, keys, strict=True)),
            condition=code,
            value=after[rows[first]],
            before=before[rows[first]],
            pass_fail=of_scores & (data.score_scales[judge, 1] == 1),
            label=label,
        )
