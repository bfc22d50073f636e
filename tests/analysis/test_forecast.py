from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from benchmarks.calibration_scenarios import Scenario, SimulatedPanel
from tests.analysis.inputs import lineage_of_sweep, report_on
from voirdire.analysis.findings.forecast import forecast, projected_detectable
from voirdire.config.lineage import Lineage


def plan(judges, models, items=200, labelled=0, lineage=None):
    cells = {(judge, *pair): items for judge in judges for pair in combinations(models, 2)}
    return forecast(cells, lineage or Lineage(), labelled)


def test_the_prediction_agrees_with_weighted_least_squares():
    rng, variances = np.random.default_rng(0), []
    judge, a, b = np.array([(j, *p) for j in range(3) for p in combinations(range(6), 2)]).T
    sides, judges = np.eye(6)[a] - np.eye(6)[b], np.eye(3)[judge]
    tastes = (judges[:, :, None] * sides[:, None]).reshape(-1, 18)
    for gap in (sides @ rng.normal(0, 0.7, (6, 20))).T:
        x = np.hstack([tastes[:, [0, 7, 14]], sides, judges * gap[:, None]])
        weighted = x.T * 2000 * expit(gap) * expit(-gap)
        inverse = np.linalg.pinv(weighted @ x, 1e-10)
        variances.append(np.diag(inverse) + 0.3**2 * ((inverse @ weighted @ tastes) ** 2).sum(1))
    margin = 1.2 * stats.t(5).ppf([1 - 0.05 / 3, 0.8]).sum()
    twin = expit(margin * np.sqrt(np.median(np.median(variances, axis=0)[:3]))) - 0.5
    assert plan("abc", "abcdef", 2000).detectable[0.3] == pytest.approx(twin, rel=0.02)


def test_items_lower_the_detectable_effect_only_to_its_floor():
    few, many = plan("abc", "abcdef", 30), plan("abc", "abcdef", 30_000)
    assert few.detectable[0.05] > 2 * many.detectable[0.05] > 2 * many.floor[0.05]
    assert many.detectable[0.3] == pytest.approx(many.floor[0.3], rel=0.01)
    assert "items" in plan("abcde", "abcdefgh", 30).addition
    assert "unrelated" in many.addition
    assert "--pilot" in " ".join(few.lines())


@pytest.mark.parametrize(
    ("design", "grades", "addition"),
    [
        (("a", "ab"), ("untested",), "label random pairs on 100 items"),
        (("a", "ab", 1000, 100), ("bounded",), "label random pairs on 200 items"),
        (("a", "ab", 100, 100), ("bounded",), "more unrelated"),
        (("az", "ab"), ("bounded",), "more unrelated"),
        (("a", "abcde", 200, 200), ("favours_kin", "suspected", "bounded"), "more"),
        (("abc", "abcde", 3), ("untested",), "at least 10"),
        (("z", "ab"), ("untested",), "No candidate is kin"),
    ],
)
def test_the_forecast_names_the_grades_in_reach_and_what_to_add(design, grades, addition):
    found = plan(*design)
    assert found.grades[design[0][0]] == grades
    assert addition in found.lines()[-1]
    assert bool(found.detectable) == ("favours_kin" in grades)


def test_variants_of_one_judge_cannot_measure_each_other():
    lineage = lineage_of_sweep(a="a", x="a", y="a")
    assert set(plan("axy", "abcdef", lineage=lineage).grades.values()) == {("untested",)}


def test_a_pilot_projects_its_own_figure_and_then_a_smaller_one():
    report = report_on(SimulatedPanel(Scenario(3, 6, 30), 0).tables(oracle=False))
    own = {finding.judge: finding.detectable for finding in report.findings}
    assert projected_detectable(report, 1) == pytest.approx(own)
    assert all(size < own[judge] for judge, size in projected_detectable(report, 10).items())
