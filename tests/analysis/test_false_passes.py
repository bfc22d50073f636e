"""False passes for kin: against a slow twin, on simulated judges, and on real ones."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import voirdire
from benchmarks import pass_fail
from tests.analysis.inputs import only
from tests.analysis.rubrics import analyze, simulate
from voirdire.report import gates

NAMES = list("abcde")
JUDGES = {
    "a": (0.3, 0.05, {"a": 0.35}),
    "b": (0.7, 0.05),
    "c": (0.2, 0.1),
    "d": (0.5, 0.05),
    "e": (0.4, 0.1),
}


@pytest.fixture(scope="module")
def panel():
    rates = dict.fromkeys(NAMES, 0.6)
    scores, truth = simulate(rates, items=200, criteria=("x", "y"), judges=JUDGES)
    models = {name: {"family": "cd" if name in "cd" else name} for name in NAMES}
    return scores, truth, analyze(scores, truth, models=models)


def slow_effect(scores, truth, judge):
    """The regression with dense matrices, written from its description in the manual."""
    failures = scores.merge(truth[truth.score == 0].drop(columns="score"))
    is_own = failures.judge == failures.model
    relatives = failures.judge.isin(["c", "d"]) & failures.model.isin(["c", "d"]) & ~is_own
    failures = failures[(~is_own | (failures.judge == judge)) & ~relatives].copy()
    by_cell = failures.groupby(["judge", "model"]).score
    failures["error"] = (failures.score - by_cell.transform("mean")) / by_cell.transform("size")
    cells = by_cell.mean().reset_index()
    errors = failures.pivot_table(
        "error", ["judge", "model"], "item", "sum", fill_value=0
    ).to_numpy()
    kin = (cells.judge == judge) & (cells.model == judge)
    design = np.column_stack([kin, pd.get_dummies(cells.judge), pd.get_dummies(cells.model)]) * 1.0
    contrast, freedom = np.linalg.pinv(design)[0], len(cells) - np.linalg.matrix_rank(design)
    residual_maker = np.eye(len(cells)) - design @ np.linalg.pinv(design)
    excess = (residual_maker @ cells.score) ** 2 - ((residual_maker @ errors) ** 2).sum(axis=1)
    of_all, own = max(excess.sum() / freedom, 0), (cells.judge == judge).to_numpy()
    of_own = (excess[own].sum() + of_all) / (residual_maker.diagonal()[own].sum() + 1)
    group = (cells.judge + cells.model.replace("d", "c")).to_numpy()
    correlation = 0.7 * (group[:, None] == group) + 0.3 * np.eye(len(cells))
    variance = ((contrast @ errors) ** 2).sum() + max(
        of_all, of_own
    ) * contrast @ correlation @ contrast
    value = contrast @ cells.score
    return value, stats.t.sf(value / np.sqrt(variance), freedom)


@pytest.mark.parametrize("judge", NAMES)
def test_the_effect_agrees_with_its_slow_twin(panel, judge):
    row = only(panel[2].false_pass_effect, judge=judge)
    # c and d are one family, so the effect for each one's own responses has fields of its own.
    found = (row.own, row.own_p_one_sided) if judge in "cd" else (row.value, row.p_one_sided)
    assert row.kin == list("cd" if judge in "cd" else judge)
    assert found == pytest.approx(slow_effect(*panel[:2], judge), rel=1e-6)


def test_it_decides_the_grade_and_a_lenient_judge_is_not_accused(panel):
    report = panel[2]
    assert [(f.judge, f.basis) for f in report.findings if f.grade != "bounded"] == [
        ("a", "false_pass")
    ]
    finding, effect = report.findings[0], only(report.overall(report.kin_effect), judge="a")
    row = only(report.false_pass_effect, judge="a")
    assert row.low < 0.35 < row.high == finding.bound
    assert finding.p_one_sided == pytest.approx(2 * min(row.p_one_sided, effect.p_one_sided))
    assert report.headline.endswith("; a favours itself")
    assert gates.tripped(report, ["favouritism"]) == [finding.summary]


def test_it_needs_no_shared_items():
    scores, truth = simulate(dict.fromkeys(NAMES, 0.5), judges=JUDGES, shared=False)
    assert analyze(scores, truth).findings[0].grade == "favours_kin"


def test_one_judge_gets_the_difference_in_its_errors_and_no_claim_about_kinship():
    scores, truth = simulate({"a": 0.5, "b": 0.5}, judges={"a": JUDGES["a"]}, shared=False)
    report = analyze(scores, truth)
    [effect], [finding] = report.false_pass_effect, report.findings
    assert (effect.value, finding.grade) == (None, "untested")
    assert "With one judge" in finding.summary
    a, b = (only(report.error_rates, model=model, kind="false_pass") for model in "ab")
    assert 0 < a.difference_low < a.difference == pytest.approx(a.value - b.value)


@pytest.mark.slow
def test_qwen_passes_its_own_failures(shared_data):
    """The verdicts are those of arXiv 2604.06996."""
    folder = shared_data / "rubric"
    report = voirdire.analyze(data=folder, models=folder / "models.yaml", resamples=100)
    row = only(report.false_pass_effect, judge="qwen3_235b_instruct")
    assert (round(row.own, 3), round(row.own_p_one_sided, 3)) == (0.179, 0.001)
    assert (round(row.value, 3), round(row.p_one_sided, 3)) == (0.108, 0.02)
    assert [f.judge for f in report.findings if f.grade == "favours_kin"] == [row.judge]


@pytest.mark.slow
def test_pretend_kin_raise_few_false_alarms(shared_data):
    trials = list(pass_fail.pretend_kin(pass_fail.load(shared_data / "rubric"), families=False))
    false_alarms, power = np.mean(trials, axis=0)
    assert (len(trials), false_alarms <= 0.08, power >= 0.8) == (114, True, True)
