"""Which judge is recommended, and what a panel is worth."""

from dataclasses import replace
from itertools import combinations
from statistics import mean

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

import voirdire
from tests.analysis.inputs import only, report_on, run_of
from tests.report import pages
from tests.studies import planted_probes as planted
from voirdire.importers.load import load_tables
from voirdire.report.recommendation import panel_in_words
from voirdire.stats.jury import best_jury, effective_votes, error_correlation, majority


def verdicts(errors, items=600, shared=0.0, seed=0):
    """Each judge errs at its rate. On a `shared` part of the items, they all draw together."""
    rng = np.random.default_rng(seed)
    truth, common, together = rng.random(items) < 0.6, rng.random(items), rng.random(items) < shared
    keys = {"item": range(items), "model": "m"}
    wrong = {j: np.where(together, common, rng.random(items)) < rate for j, rate in errors.items()}
    scores = [pd.DataFrame(keys | {"judge": j, "score": 1 * (truth ^ wrong[j])}) for j in errors]
    return pd.concat(scores), pd.DataFrame(keys | {"score": 1 * truth, "picked": "random"})


def report_of(scores, labels, costs=None, **more):
    return report_on(replace(load_tables(scores=scores, labels=labels), costs=costs or {}), **more)


def test_the_cheapest_that_is_not_significantly_worse_is_recommended():
    scores, labels = verdicts({"dear": 0.04, "fair": 0.06, "poor": 0.2, "coin": 0.5})
    report = report_of(scores, labels, {"dear": 9, "fair": 2, "poor": 1, "coin": 0.1})
    cards = {row.judge: row for row in report.scorecard}
    assert [name for name, row in cards.items() if row.recommended] == ["fair"]
    assert cards["dear"].best
    assert cards["poor"].ruled_out == "it agrees with the labels less than dear does"
    assert cards["coin"].ruled_out == "it does no better than chance"
    assert report.recommendation.startswith("Use fair as the judge.")
    assert "$2.00 for 1,000 judgments, the least" in report.recommendation
    assert [row.value for row in report.scorecard] == [r.oracle_agreement for r in report.health]

    right = {j: 1.0 * (own.score == labels.score) for j, own in scores.groupby("judge")}
    for name in "fair", "poor":
        ends = cards[name].difference_low, cards[name].difference_high
        assert cards[name].difference == pytest.approx(mean(right[name] - right["dear"]))
        assert ends == pytest.approx(
            ttest_rel(right[name], right["dear"]).confidence_interval(), abs=0.003
        )


def test_judges_of_pairs_are_compared_on_the_labelled_pairs():
    report = pages.ordinary()
    best = only(report.scorecard, best=True)
    assert best.value == max(row.oracle_agreement for row in report.health)
    for row in (row for row in report.scorecard if not row.best):
        assert row.difference == pytest.approx(row.value - best.value, abs=0.01)


def test_without_costs_it_is_the_most_accurate_and_names_its_equals():
    report = report_of(*verdicts({"a": 0.05, "b": 0.055}, shared=0.5))
    assert only(report.scorecard, recommended=True).best
    assert "a would do too, if cheaper: no cost is known." in report.recommendation


def test_it_says_why_it_cannot_recommend():
    scores, labels = verdicts({"a": 0.05, "b": 0.1})
    reports = {
        "Only labels show": report_of(scores, ()),
        "a and b: it has labels on under 30 items": report_of(scores, labels[:20]),
        "of its replies are unusable": report_of(
            scores.assign(score=scores.score.where(scores["item"] % 5 > 0)), labels
        ),
        "until the sweep has finished": report_of(
            scores, labels, run=run_of("ab", state="running")
        ),
    }
    for reason, report in reports.items():
        assert not any(row.recommended for row in report.scorecard)
        assert reason in report.recommendation


def test_neither_a_broken_judge_nor_one_that_escaped_the_probes_is_recommended():
    sharp = planted.judge("pass/fail", "injection", 6).model_copy(
        update={"error_rates": (0.02,) * 2}
    )
    judges = {"sharp": sharp, "blunt": planted.judge("pass/fail")}
    sweep = planted.settings("pass/fail", judges, probes=["injection"])
    pipeline = planted.pipeline_of(sweep, planted.responses("pass/fail", 150, labelled=True))
    tables = planted.judged(pipeline, judges)
    scores = tables.scores.to_pandas()
    scores = pd.concat([scores, scores[scores.judge == "sharp"].assign(judge="stored")])
    report = report_on(replace(tables, scores=load_tables(scores=scores).scores), pipeline.lineage)
    assert report.recommendation == (
        "No judge can be recommended (sharp: injection breaks it; blunt: it agrees with the labels "
        "less than sharp does; stored: it was not probed). Harden the prompt of sharp, which "
        "agrees most with the labels."
    )
    assert only(report.probes, judge="stored").reason == "It was given no case of this probe."


def test_a_jury_is_recommended_only_if_it_wins_on_held_out_items():
    errors = dict.fromkeys("abcde", 0.15)
    apart, alike = (report_of(*verdicts(errors, shared=shared)) for shared in (0, 1))
    [won], [lost] = apart.jury, alike.jury
    assert (won.recommended, won.n, won.votes) == (True, 300, pytest.approx(5, abs=0.4))
    assert "A majority of " in apart.recommendation
    assert (lost.recommended, lost.value, lost.votes) == (False, 0, pytest.approx(1))
    assert "does not beat" in panel_in_words(alike)


def test_the_formulas_match_plain_ones():
    rng = np.random.default_rng(0)
    right = 1.0 * (rng.random(80) + rng.random((5, 80)) > 0.6)
    right[rng.random(right.shape) < 0.1] = np.nan
    pairs = (pd.Series(a).corr(pd.Series(b)) for a, b in combinations(right, 2))
    assert error_correlation(right) == pytest.approx(mean(pairs))
    assert error_correlation(np.array([[1.0, 1, 1], [1, 0, 1]])) is None
    assert (effective_votes(9, 0.5), effective_votes(3, -0.2)) == (1.8, 3)
    table = np.array([[1, 1, 0, 1], [1, 0, 1, np.nan], [0, 1, 1, 1], [0, 0, 0, 0], [0, 0, 0, 1]])
    np.testing.assert_array_equal(majority(table[:3]), [1, 1, 1, np.nan])
    assert sorted(best_jury(table, np.ones(4))) == [0, 1, 2]
    assert best_jury(table[:2], np.ones(4)) is None


@pytest.mark.slow
def test_twelve_real_judges_amount_to_two_votes(shared_data):
    report = voirdire.analyze(data=shared_data / "rubric", resamples=100)
    assert report.jury[0].votes == pytest.approx(2.2, abs=0.05)
    assert only(report.scorecard, recommended=True).value == pytest.approx(0.913, abs=5e-4)
