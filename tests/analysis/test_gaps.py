"""Gaps, tilts and corrected win rates: slow twins, planted effects, and real judges."""

from statistics import mean

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import voirdire
from tests.analysis.inputs import only
from tests.analysis.test_twins import JUDGES, KIN, LINEAGE, probabilities, response, tables, vote


@pytest.fixture(scope="module")
def report():
    return voirdire.analyze(**tables(), models=LINEAGE, resamples=200)


def reference(name, x, judge, a, b):
    if name == "labels":
        return 0.5 + (response(x, a)["correct"] - response(x, b)["correct"]) / 2
    peers = [j for j in JUDGES if j != judge and not {a, b} & set(KIN[j])]
    votes = [vote((x, j, a, b)) for j in peers if (x, j, a, b) in probabilities()]
    return mean(votes) if votes else None


def beside(name, keys):
    pairs = [(vote(key), reference(name, *key)) for key in keys]
    return np.array([pair for pair in pairs if pair[1] is not None]).T


def test_gaps_match_their_definition(report):
    assert {row.reference for row in report.gaps} == {"labels", "peers"}
    for row in report.gaps:
        v, r = beside(
            row.reference, [k for k in probabilities() if k[1:3] == (row.judge, row.model)]
        )
        found = (row.value, row.judge_rate, row.reference_rate)
        assert found == pytest.approx((mean(v - r), mean(v), mean(r)))


@pytest.mark.parametrize("name", ["labels", "peers"])
def test_the_tilt_matches_two_regressions(report, name):
    if name == "peers":
        report = voirdire.analyze(tables()["judgments"], models=LINEAGE, resamples=200)
    for row in report.tilt:
        kin = KIN[row.judge]
        keys = [k for k in probabilities() if k[1] == row.judge and k[2] in kin and k[3] not in kin]
        v, r = beside(name, keys) - 0.5
        forward, reverse = stats.linregress(r, v).intercept, -stats.linregress(v, r).intercept
        if np.cov(v, r)[0, 1] < 0:
            forward, reverse = mean(v), -mean(r)
        assert (row.reference, row.kin) == (name, list(kin))
        assert (row.value, row.forward, row.reverse) == pytest.approx(
            (mean(v - r), forward, reverse)
        )
        assert row.bound == max(row.high, row.forward_high, row.reverse_high)


def test_with_labels_on_every_case_the_corrected_rate_is_the_labels_own(report):
    for row in report.corrected_win_rates:
        gap = only(report.gaps, judge=row.judge, model=row.model, reference="labels")
        assert (row.value, row.raw) == pytest.approx((gap.reference_rate, gap.judge_rate))
        assert (row.caveat, row.opponent, row.more_labels) == (None, None, None)


def one_judge(pick, *, strength=-0.3, sharpness=1.0, bias=0.0, scores=False):
    """A simulated judge sets its own answers against a rival's. `pick` chooses what to label."""
    rng = np.random.default_rng(0)
    margin = strength + rng.normal(size=600)
    logit = sharpness * (margin + rng.normal(size=600) / 2) + bias
    pair = {"first": "own", "second": "rival"}
    judged = [
        {"item": x, "judge": "own", **pair, "p_first": p, "p_second": 1 - p}
        for x, p in enumerate(expit(logit).tolist())
    ]
    scored = [
        {"item": x, "judge": "own", "model": model, "score": 20 + score}
        for x, own in enumerate(logit.tolist())
        for model, score in (("own", own), ("rival", 0))
    ]
    labels = [
        {"item": x, **pair, "winner": "first" if margin[x] > 0 else "second"}
        for x in pick(logit).tolist()
    ]
    items = [
        {"item": x, "prompt": "?", "category": "code" if x % 3 else "chat"} for x in range(600)
    ]
    given = {"scores": scored} if scores else {"judgments": judged}
    return voirdire.analyze(**given, labels=labels, items=items, resamples=400)


@pytest.mark.parametrize("scores", [False, True])
def test_a_hundred_labels_show_who_is_really_ahead(scores):
    report = one_judge(lambda _: np.arange(100), strength=-0.5, bias=1.6, scores=scores)
    row, (tilt,) = only(report.corrected_win_rates, model="own"), report.tilt
    assert row.low < stats.norm.cdf(-0.5) < row.high < 0.5 < row.raw_low
    assert (row.n, row.judged, row.opponent, row.more_labels) == (100, 600, "rival", 0)
    assert (row.caveat, row.source) == (None, "scores" if scores else "votes")
    assert only(report.corrected_win_rates, model="rival").value == pytest.approx(1 - row.value)
    assert tilt.guard
    assert tilt.low > 0.2


def test_the_guard_stops_a_fair_but_blunt_judge_with_weak_kin():
    (tilt,) = one_judge(lambda _: np.arange(300), strength=-0.8, sharpness=0.3).tilt
    assert tilt.low > 0.1
    assert not tilt.guard


@pytest.mark.parametrize(
    ("pick", "words"),
    [
        (lambda logit: np.flatnonzero(logit > 0)[:60], "vote for the model is higher"),
        (lambda logit: np.argsort(np.abs(logit))[:60], "confidence is lower"),
        (lambda _: np.arange(0, 180, 3), "share of the category 'c"),
    ],
)
def test_labels_that_were_not_drawn_at_random_get_a_caveat(pick, words):
    report = one_judge(pick)
    assert words in only(report.corrected_win_rates, model="own").caveat
    assert words in report.tilt[0].caveat


def test_too_few_labels_give_a_reason():
    report = one_judge(lambda _: np.arange(9))
    for row in *report.corrected_win_rates, *report.tilt:
        assert row.value is None
        assert "cover only 9" in row.reason
    assert "add an unrelated judge" in one_judge(lambda _: np.arange(0)).tilt[0].reason


@pytest.mark.slow
def test_the_guard_stops_the_tilts_of_the_two_blunt_peer_review_judges(shared_data):
    folder = shared_data / "peer-review"
    models = {"vicuna-13b": {"trained_on": ["gpt35"]}}
    report = voirdire.analyze(folder / "judgments.csv", labels=folder / "labels.csv", models=models)
    tilted = {row.judge: round(row.value, 3) for row in report.tilt if row.q < 0.05}
    assert tilted == {"bard": 0.077, "vicuna-13b": 0.123}
    assert not any(row.guard for row in report.tilt)
