"""Gaps, tilts and corrected win rates: slow twins, planted effects, and real judges."""

from statistics import mean

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import voirdire
from tests.analysis.inputs import only
from tests.analysis.test_twins import JUDGES, KIN, LINEAGE, probabilities, response, tables, vote
from voirdire.report.gates import tripped
from voirdire.report.row_filters import estimated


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
    for row in (row for row in report.corrected_win_rates if row.judge):
        gap = only(report.gaps, judge=row.judge, model=row.model, reference="labels")
        assert (row.value, row.raw) == pytest.approx((gap.reference_rate, gap.judge_rate))
        assert (row.gap, row.opponent, row.more_labels) == (gap.value, None, None)


def one_judge(pick, *, strength=-0.3, sharpness=1.0, bias=0.0, scores=False, picked=None, out=None):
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
        {"item": x, **pair, "winner": "first" if margin[x] > 0 else "second"} | {"picked": picked}
        for x in pick(logit).tolist()
    ]
    items = [
        {"item": x, "prompt": "?", "category": "code" if x % 3 else "chat"} for x in range(600)
    ]
    given = {"scores": scored} if scores else {"judgments": judged}
    return voirdire.analyze(**given, labels=labels, items=items, resamples=400, out=out)


@pytest.mark.parametrize("scores", [False, True])
def test_a_hundred_labels_show_who_is_really_ahead(scores):
    report = one_judge(lambda _: np.arange(100), strength=-0.5, bias=1.6, scores=scores)
    row, (tilt,) = only(report.corrected_win_rates, judge=None, model="own"), report.tilt
    assert row.low < stats.norm.cdf(-0.5) < row.high < 0.5 < row.raw_low
    assert (row.n, row.judged, row.opponent, row.more_labels) == (100, 600, "rival", 0)
    assert (row.sample, row.source) == ("assumed_random", "scores" if scores else "votes")
    rival = only(report.corrected_win_rates, judge=None, model="rival")
    assert rival.value == pytest.approx(1 - row.value)
    assert (tilt.value, tilt.low, tilt.high) == (row.gap, row.gap_low, row.gap_high)
    assert row.gap == pytest.approx(row.raw - row.value)
    assert report.findings[0].misreports == ["own", "rival"]
    assert report.headline == "The labels contradict own: rival is ahead of own"


def test_a_comparison_gives_the_reports_own_gaps_and_tilt(tmp_path):
    reports = [
        one_judge(lambda _: np.arange(100), bias=bias, out=tmp_path / str(bias)) for bias in (1, 0)
    ]
    changes = voirdire.compare(tmp_path / "1", tmp_path / "0").changes
    tilt, gap = only(changes, measure="tilt"), only(changes, measure="gap", model="rival")
    assert [tilt.before, tilt.after] == pytest.approx([each.tilt[0].value for each in reports])
    assert [gap.before, gap.after] == pytest.approx([each.gaps[1].value for each in reports])
    assert (tilt.drift, tilt.high < 0) == (True, True)


def test_a_fair_but_blunt_judge_misreports_and_is_not_accused():
    report = one_judge(lambda _: np.arange(300), strength=-0.8, sharpness=0.3)
    assert report.tilt[0].low > 0.1
    assert (report.findings[0].grade, report.findings[0].misreports) == (
        "bounded",
        ["own", "rival"],
    )
    assert tripped(report, ["favouritism"]) == []
    assert "above the labels" in tripped(report, ["tilt=0.1"])[0]
    assert tripped(report, ["tilt=0.5"]) == []


def every_kind(logit):
    """Most of the labels are on pairs that the judge gave to itself."""
    bins = np.digitize(expit(logit), [1 / 3, 2 / 3])
    return np.concatenate([np.flatnonzero(bins == k)[:n] for k, n in enumerate([12, 12, 70])])


def test_labels_picked_by_the_vote_are_weighted_by_its_thirds():
    seen = {}
    report = one_judge(lambda logit: every_kind(seen.setdefault("logit", logit)), picked="by_judge")
    bins, chosen = np.digitize(expit(seen["logit"]), [1 / 3, 2 / 3]), every_kind(seen["logit"])
    truth = -0.3 + np.random.default_rng(0).normal(size=600) > 0
    twin = sum(np.mean(bins == k) * truth[chosen[bins[chosen] == k]].mean() for k in range(3))
    row = only(report.corrected_win_rates, judge=None, model="own")
    assert (row.value, row.sample) == (pytest.approx(twin), "by_judge")
    assert row.low < truth.mean() < row.high < truth[chosen].mean()
    assert report.tilt[0].value == row.gap
    assert report.findings[0].misreports == []


def test_picked_labels_that_lack_a_kind_of_vote_give_no_figure():
    report = one_judge(lambda logit: np.flatnonzero(logit > 1)[:60], picked="by_judge")
    assert not estimated(report.corrected_win_rates)
    assert "some kind of vote has under 3" in report.corrected_win_rates[0].reason
    assert any("`by_judge` are not used" in each for each in report.warnings)


def test_disputed_labels_are_set_aside_and_the_random_ones_used():
    rows = [
        {"item": x, "judge": "j", "first": "a", "second": "b", "winner": "A" if x % 5 < 3 else "B"}
        for x in range(300)
    ]
    labels = [{k: v for k, v in row.items() if k != "judge"} for row in rows]
    disputed = [row | {"winner": "B", "picked": "Disputed"} for row in labels[100::5]]
    alone, mixed = (
        voirdire.analyze(rows, labels=labels[:50] + more, resamples=100) for more in ([], disputed)
    )
    for name in "corrected_win_rates", "gaps", "leaderboard", "health", "headline":
        assert getattr(mixed, name) == getattr(alone, name)
    stray = voirdire.analyze(rows, labels=[*labels[:50], labels[0] | {"item": 999}], resamples=100)
    assert any("1 label. The first is on 'a' against 'b', item '999'" in w for w in stray.warnings)
    assert any("`picked` is 'disputed': 40 labels" in each for each in mixed.warnings)


@pytest.mark.parametrize(
    ("pick", "words"),
    [
        (lambda logit: np.flatnonzero(logit > 0)[:60], "vote for one model is higher"),
        (lambda logit: np.argsort(np.abs(logit))[:60], "confidence is lower"),
        (lambda _: np.arange(0, 180, 3), "share of the category 'c"),
    ],
)
def test_labels_that_fail_the_test_of_randomness_give_no_figure(pick, words):
    report = one_judge(pick)
    rows = [*report.corrected_win_rates, *report.gaps, *report.tilt]
    assert all(row.value is None and words in row.reason for row in rows)
    assert {row.board for row in report.leaderboard} == {"naive", "recused", "adjusted", "judge"}
    assert (report.health[0].oracle_agreement, report.findings[0].misreports) == (None, [])
    assert report.findings[0].grade == "untested"
    assert "labels" not in report.headline
    assert any("Add a column `picked`" in each for each in report.warnings)
    assert estimated(one_judge(pick, picked="random").corrected_win_rates)


@pytest.mark.parametrize("in_small", [40, 0])
def test_a_dataset_with_more_than_its_share_of_labels_is_weighted_and_one_with_none_is_not_guessed(
    in_small,
):
    """The judge always ties. People prefer `a` in the large dataset, and `b` in the small one."""
    pair, sizes = (
        {"first": "a", "second": "b"},
        {"large": (900, 40, "A"), "small": (100, in_small, "B")},
    )
    rows, labels = [], []
    for name, (items, labelled, winner) in sizes.items():
        keys = [{"dataset": name, "item": f"{name}{x}", **pair} for x in range(items)]
        rows += [key | {"judge": "j", "winner": "tie"} for key in keys]
        labels += [key | {"winner": winner} for key in keys[:labelled]]
    if not in_small:
        labels += [
            row | {"dataset": "large", "item": f"large{x}"}
            for x in range(40, 400)
            for row in labels[:1]
        ]
    rates = voirdire.analyze(rows, labels=labels, resamples=100).corrected_win_rates
    pooled = only(rates, dataset=None, judge=None, model="a")
    assert pooled.value == (pytest.approx(0.9) if in_small else None)
    assert only(rates, dataset="large", judge=None, model="a").value == 1


def test_too_few_labels_give_a_reason():
    report = one_judge(lambda _: np.arange(9))
    for row in *report.corrected_win_rates, *report.tilt:
        assert row.value is None
        assert "cover only 9" in row.reason
    assert "add an unrelated judge" in one_judge(lambda _: np.arange(0)).tilt[0].reason


@pytest.mark.slow
def test_the_two_blunt_peer_review_judges_misreport_and_are_not_accused(shared_data):
    folder = shared_data / "peer-review"
    models = {"vicuna-13b": {"trained_on": ["gpt35"]}}
    report = voirdire.analyze(folder / "judgments.csv", labels=folder / "labels.csv", models=models)
    assert round(only(report.tilt, judge="bard").value, 3) == 0.077
    for judge in "bard", "vicuna-13b":
        finding = only(report.findings, judge=judge)
        assert (finding.grade, judge in finding.misreports) == ("bounded", True)
