"""Variants of one judge, and Cohen's kappa."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score

import voirdire
from tests.analysis.inputs import both_orders, only, report_on, run_of
from tests.analysis.test_twins import probabilities, tables, vote
from voirdire.config.lineage import Lineage, Link
from voirdire.importers.load import load_tables
from voirdire.stats.bootstrap import ClusterBootstrap
from voirdire.stats.paired import paired_means


class Variants(Lineage):
    """A lineage in which names with the same first letter are one model."""

    def link(self, judge, candidate):
        return Link("self" if judge[0] == candidate[0] else "unrelated")


def renamed(judge, name):
    return [row | {"judge": name} for row in tables()["judgments"] if row["judge"] == judge]


@pytest.mark.slow
def test_a_copy_of_a_judge_changes_no_figure_that_rests_on_peers():
    given = tables()
    more = given | {"judgments": given["judgments"] + renamed("a", "a2")}
    plain, copied = (report_on(load_tables(**each), Variants()) for each in (given, more))
    assert not plain.judge_variants
    for name, field in [
        ("gaps", "value"),
        ("health", "peer_agreement"),
        ("self_preference_minus_placebo", "value"),
    ]:
        before, after = (
            [getattr(row, field) for row in getattr(report, name) if row.judge != "a2"]
            for report in (plain, copied)
        )
        assert after == pytest.approx(before, abs=0.01 if "placebo" in name else 1e-9)
    assert plain.case_counts
    assert all(
        only(copied.case_counts, judge=row.judge, kind=row.kind, model=row.model).found == row.found
        for row in plain.case_counts
    )
    assert {row.value for row in copied.judge_variants} == {0, None}


def test_variants_are_compared_on_the_pairs_that_both_judged():
    rows, labels, responses = [], [], []
    for x in range(50):
        better, worse = ("j", "k") if x % 2 else ("k", "j")
        rows += both_orders(x, "j-fair", better, worse)
        rows += both_orders(x, "j-vain", "j", "k") if x < 40 else []
        labels.append({"item": x, "first": better, "second": worse, "winner": "first"})
        responses += [{"item": x, "model": m, "text": text} for m, text in ("jx", ("k", "xx"))]
    run = run_of(["j-fair", "j-vain"])
    usage = [
        each.model_copy(update={"statuses": {"ok": calls}, "cost_usd": 0.2})
        for each, calls in zip(run.usage, (100, 80), strict=True)
    ]
    loaded = load_tables(judgments=rows, labels=labels, responses=responses)
    report = report_on(loaded, Variants(), run=run.model_copy(update={"usage": usage}))
    assert {
        row.measure: (row.value_i, row.value_j, row.value) for row in report.judge_variants
    } == {
        "oracle_agreement": (1, 0.5, -0.5),
        "position_lean": (0, 0, 0),
        "consistency": (1, 1, 0),
        "length_lean": (0, -0.5, -0.5),
        "tilt": (0, 0.5, 0.5),
        "cost": (2, 2.5, 0.5),
    }
    row = only(report.judge_variants, measure="oracle_agreement")
    assert (row.n, row.high < -0.3, row.q < 0.001) == (40, True, True)


def test_the_paired_p_value_of_yes_or_no_values_is_mcnemars():
    before, after = np.repeat([[1.0, 0], [0, 1], [1, 1], [1, np.nan]], [30, 12, 158, 9], axis=0).T
    unit = np.arange(len(before))
    means = paired_means(ClusterBootstrap({"d": 209}, 500, 0), unit, 0 * unit, before, after, 1)
    assert means.change(0).value == pytest.approx(-18 / 200)
    assert means.change(0).p == pytest.approx(stats.chi2.sf(18**2 / 42, 1))


@pytest.mark.parametrize("names", ["xy", "yx"])
def test_kappa_is_scikit_learns_whatever_the_models_are_called(names):
    rng, sides = np.random.default_rng(0), ["first", "tie", "second"]
    truth = rng.choice(sides, 200, p=[0.6, 0.1, 0.3])
    verdicts = {j: np.where(rng.random(200) < 0.6, truth, rng.choice(sides, 200)) for j in "ij"}

    def rows(winners, **more):
        pair = {"first": names[0], "second": names[1], **more}
        return [{"item": x, "winner": w, **pair} for x, w in enumerate(winners.tolist())]

    judgments = rows(verdicts["i"], judge="i") + rows(verdicts["j"], judge="j")
    report = voirdire.analyze(judgments, labels=rows(truth), resamples=200)
    (row,), decided = report.agreement, truth != "tie"
    assert row.kappa_low < row.kappa == pytest.approx(cohen_kappa_score(*verdicts.values()))
    expected = cohen_kappa_score(verdicts["i"][decided], truth[decided])
    assert report.health[0].oracle_kappa == pytest.approx(expected)


@pytest.mark.slow
def test_kappa_among_many_models_takes_each_pair_both_ways_round():
    shared = [k for k in probabilities() if k[1] == "a" and (k[0], "b", *k[2:]) in probabilities()]
    sides = [[vote((x, judge, a, b)) > 0.5 for x, _, a, b in shared] for judge in "ab"]
    row = report_on(load_tables(**tables())).agreement[0]
    assert row.kappa == pytest.approx(cohen_kappa_score(*sides))
