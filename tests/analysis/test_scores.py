"""Corrected scores, differences and error rates, from labels on single responses."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import voirdire
from benchmarks import pass_fail
from tests.analysis.inputs import only
from tests.analysis.rubrics import CRITERIA, analyze, by_item, quoted, sample, simulate, slow_ppi
from voirdire.report import gates
from voirdire.report.page.render import render

KEYS = ["item", "model", "criterion"]
LENIENT_TO_NEW = {"j": (0.15, 0.08, {"new": 0.55})}


@pytest.fixture(scope="module")
def bots():
    scores, truth = simulate(
        {"old": 0.78, "new": 0.62},
        items=600,
        criteria=CRITERIA,
        judges=LENIENT_TO_NEW,
        shared=False,
    )
    labels = sample(truth, 150)
    return scores, labels, analyze(scores, labels)


@pytest.mark.parametrize("criterion", [None, *CRITERIA])
def test_each_figure_agrees_with_its_slow_twin(bots, criterion):
    scores, labels, report = bots
    corrected = {}
    for model in "old", "new":
        raw, known = by_item(scores, model, criterion), by_item(labels, model, criterion)
        row, corrected[model] = quoted(report, model, criterion), slow_ppi(raw, known)
        mean = only(report.mean_scores, model=model, criterion=criterion)
        assert (row.value, row.raw, row.labels) == pytest.approx(
            (corrected[model], raw.mean(), known.mean())
        )
        assert (mean.value, mean.low, mean.high) == pytest.approx(
            (row.raw, row.raw_low, row.raw_high)
        )
        assert (row.n, row.judged) == (150, 600)
    row = only(report.score_differences, model="old", criterion=criterion)
    assert (row.corrected, row.value) == (True, pytest.approx(corrected["old"] - corrected["new"]))

    both = scores.merge(labels, on=KEYS, suffixes=("", "_true"))
    both = both[(both.criterion == criterion) | (criterion is None)]
    for model in None, "old", "new":
        own, keys = (
            both[(both.model == model) | (model is None)],
            {"model": model, "criterion": criterion},
        )
        table = pd.crosstab(own.score_true, own.score).to_numpy()
        for kind, counts in ("false_pass", table[0]), ("false_fail", table[1, ::-1]):
            row = only(report.error_rates, kind=kind, **keys)
            assert (row.errors, row.n) == (counts[1], counts.sum())
            assert row.value == pytest.approx(row.errors / row.n)
        row, chance = (
            only(report.label_agreement, **keys),
            table.sum(0) @ table.sum(1) / len(own) ** 2,
        )
        assert row.value == pytest.approx(np.trace(table) / len(own))
        assert row.kappa == pytest.approx((row.value - chance) / (1 - chance))


def test_all_criteria_pass(bots):
    scores, labels, report = bots
    raw, known = (by_item(table, "new", how="min") for table in (scores, labels))
    assert only(report.mean_scores, model="new", criterion=None).all_pass == pytest.approx(
        raw.mean()
    )
    assert quoted(report, "new").all_pass == pytest.approx(slow_ppi(raw, known))
    assert quoted(report, "new", "safe").all_pass is None


@pytest.mark.slow
def test_the_estimate_and_interval_agree_with_ppi_python(bots):
    import ppi_py  # It takes seconds to import.

    scores, labels, report = bots
    for criterion in None, "polite":
        raw, known = by_item(scores, "old", criterion), by_item(labels, "old", criterion)
        parts = [each.to_numpy() for each in (known, raw[known.index], raw.drop(known.index))]
        row = quoted(report, "old", criterion)
        assert row.value == pytest.approx(ppi_py.ppi_mean_pointestimate(*parts).item(), abs=2e-3)
        # Its interval is Wald's, and ours is Wilson's.
        interval = np.ravel(ppi_py.ppi_mean_ci(*parts, alpha=0.05))
        assert (row.low, row.high) == pytest.approx(interval, abs=0.01)


def test_the_labels_overrule_a_judge_that_favours_the_wrong_bot(bots):
    scores, _, report = bots
    assert analyze(scores).headline == "j puts new ahead of old, with no labels to confirm it"
    assert report.headline.startswith(
        "The labels contradict j: old is ahead of new, as it passes 7"
    )
    assert "ship old" in report.findings[0].advice
    for model, other in permutations(["old", "new"]):
        row = only(report.score_differences, model=model, other=other, criterion=None)
        assert (row.ahead, row.more_labels, row.low > 0) == ("old", 0, model == "old")


def test_the_gates(bots):
    scores, _, report = bots
    assert gates.tripped(report, ["agreement=0.7", "false-pass=0.6"]) == []
    agreement, false_pass = gates.tripped(report, ["agreement=0.9,false-pass=0.1"])
    assert ("under 90.0%" in agreement, "of true failures" in false_pass) == (True, True)
    assert len(gates.tripped(analyze(scores), ["agreement=0.1", "false-pass=0.99"])) == 2


def test_the_labels_asked_for_settle_the_difference_with_the_stated_power():
    def lead(gap, size, seed):
        scores, truth = simulate({"a": 0.6 + gap, "b": 0.6}, items=6000, shared=False, seed=seed)
        return only(analyze(scores, sample(truth, size, seed)).score_differences, model="a")

    first = lead(0.1, 50, 3)
    assert (first.ahead, first.value > 0.05, first.more_labels > 50) == (None, True, True)
    # The first estimate is taken for the truth, so the margin should come to 1.96 / 2.8 of it.
    later = lead(first.value, 50 + first.more_labels, 2)
    assert (later.high - later.low) / 2 == pytest.approx(0.7 * first.value, rel=0.2)


def test_the_row_of_all_judges_uses_their_mean_without_one_at_chance():
    judges = {"good": (0.1, 0.1), "fair": (0.3, 0.1), "coin": (0.5, 0.5)}
    scores, truth = simulate({"bot": 0.6}, items=1000, judges=judges)
    report = analyze(scores, labels := sample(truth, 300))
    assert {row.judge: row.at_chance for row in report.health} == {
        "good": False,
        "fair": False,
        "coin": True,
    }
    useful, row = by_item(scores[scores.judge != "coin"], "bot"), quoted(report, "bot")
    assert (row.value, row.raw) == pytest.approx(
        (slow_ppi(useful, by_item(labels, "bot")), scores.score.mean())
    )
    assert "Replace this judge" in only(report.findings, judge="coin").advice


def test_nothing_is_said_about_chance_from_a_handful_of_labels_or_from_ties():
    scores, truth = simulate({"a": 0.6}, judges={"coin": (0.5, 0.5)})
    assert analyze(scores, sample(truth, 29)).health[0].at_chance is None
    scores, truth = simulate({"a": 0.9, "b": 0.9}, judges={"j": (0.6, 0.08)})
    report = analyze(scores, truth)
    assert (report.health[0].at_chance, report.health[0].oracle_agreement > 0.8) == (False, True)
    assert "Replace" not in report.findings[0].advice


def test_criteria_of_one_item_that_are_alike_add_no_certainty():
    scores, truth = simulate({"bot": 0.6})
    once = analyze(scores, labels := sample(truth))
    copies = (pd.concat(table.assign(criterion=c) for c in CRITERIA) for table in (scores, labels))
    thrice = analyze(*copies)
    for name, keys in (
        ("error_rates", {"kind": "false_pass"}),
        ("corrected_scores", {"judge": None}),
    ):
        a, b = (only(getattr(r, name), model="bot", criterion=None, **keys) for r in (once, thrice))
        assert (a.value, a.low, a.high) == pytest.approx((b.value, b.low, b.high))


def test_one_model_is_a_complete_audit_with_its_own_headline():
    scores = [{"item": k, "score": "pass" if k < 32 else "fail"} for k in range(40)]
    responses = [
        {"item": k, "text": "Hi.", "correct": "yes" if k < 20 else "no"} for k in range(40)
    ]
    report = analyze(scores, responses=responses, judge="j", model="bot")
    assert report.headline == "bot passes 50% (34 to 66), not the 80% that the judge reports"
    assert report.health[0].oracle_agreement == pytest.approx(0.7)
    assert report.findings[0].advice == "Publish the corrected pass rate, and not the raw."
    assert "kin" not in report.findings[0].summary
    assert report.model_dump()["headline"] == report.headline


def test_a_scale_has_a_mean_error_and_a_correlation():
    rng = np.random.default_rng(0)
    truth = rng.integers(1, 6, 400)
    given = np.clip(truth + rng.integers(-1, 3, 400), 1, 5)
    scores = pd.DataFrame({"item": range(400), "model": "bot", "judge": "j", "score": given})
    report = analyze(scores, scores.assign(score=truth).drop(columns="judge")[:100])
    row, errors = only(report.label_agreement, model=None), (given - truth)[:100]
    assert (row.mean_error, row.value) == pytest.approx((errors.mean(), (errors == 0).mean()))
    interval = stats.ttest_1samp(errors, 0).confidence_interval()
    assert (row.mean_error_low, row.mean_error_high) == pytest.approx(interval, abs=0.005)
    assert row.correlation == pytest.approx(stats.pearsonr(given[:100], truth[:100]).statistic)
    assert (row.kappa, report.error_rates) == (None, [])
    assert quoted(report, "bot").low < truth.mean() < quoted(report, "bot").high < given.mean()
    assert report.headline.startswith("bot scores 3.")


def test_several_peoples_labels_are_combined_and_their_agreement_is_the_ceiling():
    scores = [{"item": k, "model": "bot", "judge": "j", "score": 1} for k in range(40)]
    said = [(1, 1, 1)] * 20 + [(1, 1, 0)] * 6 + [(0, 0, 1)] * 3 + [(1, 0)] * 2 + [(0,)] * 9
    labels = [{"item": k, "model": "bot", "score": s} for k, each in enumerate(said) for s in each]
    report = analyze(scores, labels)
    assert quoted(report, "bot").value == pytest.approx((26 + 2 / 2) / 40)
    assert only(report.error_rates, model=None, kind="false_pass").n == 12
    [row] = report.annotator_agreement
    passes = (20 + 6 * 2 / 3 + 3 / 3 + 2 / 2) / 31
    chance = passes**2 + (1 - passes) ** 2
    assert (row.n, row.value) == (31, pytest.approx((20 + 9 / 3) / 31))
    assert row.kappa == pytest.approx((row.value - chance) / (1 - chance))
    assert "Two people agree on 74.2%" in render(report)


def test_a_criterion_with_more_labels_does_not_outweigh_the_others():
    parts = [
        simulate({"bot": rate}, items=1000, criteria=[c], seed=k)
        for k, (c, rate) in enumerate({"hard": 0.2, "easy": 0.9}.items())
    ]
    scores = pd.concat(scores for scores, _ in parts)
    row = quoted(analyze(scores, [sample(parts[0][1], 400), sample(parts[1][1], 60, 1)]), "bot")
    assert row.low < 0.55 < row.high < row.low + 0.15
    assert row.all_pass is None


def test_a_failed_criterion_fails_alone():
    scores, _ = simulate({"bot": 0.7}, items=50, criteria=CRITERIA)
    scores.loc[(scores.criterion == "safe") & (scores.item < 10), "score"] = np.nan
    rows = {row.criterion: row for row in analyze(scores).mean_scores}
    assert {c: (row.n, row.failed) for c, row in rows.items()} == dict.fromkeys(
        (None, *CRITERIA), (50, 0)
    ) | {"safe": (40, 10)}
    assert rows[None].value == pytest.approx(by_item(scores, "bot").mean())
    assert rows[None].all_pass == pytest.approx(by_item(scores, "bot", how="min")[10:].mean())


def test_items_with_criteria_of_their_own_have_an_overall_figure():
    scores, truth = simulate({"bot": 0.7}, items=200, criteria=("a", "b"))
    scores, truth = (t.assign(criterion=t.criterion + t.item.astype(str)) for t in (scores, truth))
    report = analyze(scores, labels := sample(truth))
    assert quoted(report, "bot").value == pytest.approx(
        slow_ppi(by_item(scores, "bot"), by_item(labels, "bot"))
    )
    assert len(report.mean_scores) == 51
    assert "Only the 50 commonest criteria" in report.warnings[-1]


def test_labels_on_one_dataset_correct_only_that_one():
    scores, truth = simulate({"bot": 0.7}, items=400)
    scores, truth = (
        t.assign(dataset=np.where(t.item < 200, "chat", "mail")) for t in (scores, truth)
    )
    rows = analyze(scores, sample(truth[truth.dataset == "chat"])).corrected_scores
    assert {row.dataset for row in rows if row.value is not None} == {"chat"}


def test_the_order_of_the_rows_does_not_matter(bots):
    shuffled = analyze(*(table.sample(frac=1, random_state=0) for table in bots[:2]))
    assert shuffled == bots[2]


def test_compare_knows_criteria_and_errors(bots, tmp_path):
    scores, labels, _ = bots
    analyze(scores, labels, out=tmp_path / "old")
    analyze(
        scores.assign(score=scores.score.mask(scores.criterion == "safe", 1)),
        labels,
        out=tmp_path / "new",
    )
    found = voirdire.compare(tmp_path / "old", tmp_path / "new")
    assert found.verdicts[0].n == len(scores)
    assert {row.criterion for row in found.changes if row.drift} == {None, "safe"}
    row = only(found.changes, measure="false_pass", criterion="safe")
    before = only(bots[2].error_rates, model=None, criterion="safe", kind="false_pass").value
    assert (row.before, row.after, row.outcome) == (pytest.approx(before), 1, "worse")
    agreement = only(found.changes, measure="oracle_agreement", criterion=None)
    assert agreement.before == pytest.approx(bots[2].health[0].oracle_agreement)
    assert "false-pass rate on safe went from" in " ".join(found.tripped(["worse"]))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "trials"), [("open-qa", 15), ("rubric", 4)])
def test_a_hundred_labels_cover_the_truth_on_real_judges(shared_data, name, trials):
    shares = pass_fail.coverage(
        pass_fail.load(shared_data / name), trials, many=False, by_judge=False
    )
    assert min(float(share[:-1]) for share in shares[:4]) >= 93


def test_partial_credit_is_no_pass():
    rows = [{"item": k, "model": "bot", "judge": "j", "score": k / 4} for k in range(5)]
    report = analyze(rows, [{"item": k, "model": "bot", "score": 0} for k in range(5)])
    row = only(report.error_rates, model=None, kind="false_pass")
    assert (row.errors, row.n, row.value) == (2, 5, 0.4)
