from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_expit, ndtr

from benchmarks.calibration_scenarios import Scenario, SimulatedPanel
from tests.analysis.inputs import lineage_of, only, report_on
from voirdire.analysis.data import AnalysisData
from voirdire.analysis.kin.effects import judge_effects
from voirdire.config.lineage import Lineage
from voirdire.stats.kin.dataset_fit import Cells, fit_kin
from voirdire.stats.kin.estimate import pool
from voirdire.stats.kin.identifiability import terms_by_judge
from voirdire.stats.votes import Comparisons
from voirdire.tables.schema import Tables

pytestmark = pytest.mark.filterwarnings("error")


def data_of(tables):
    return AnalysisData(tables, Lineage(), seed=0, resamples=100)


def effects(tables, source="votes", **options):
    return list(judge_effects(data_of(tables).pooled, source, **options))


def kin_effects(votes, unit_of_item, terms):
    fitted = fit_kin(Cells.of(votes, terms), votes.value, unit_of_item[votes.item])
    return pool([fitted], np.arange(terms.shape[2]))


def excludes_zero(row):
    return not row.low <= 0 <= row.high


@pytest.mark.slow
def test_the_fit_agrees_with_a_general_optimiser_on_an_incomplete_matrix():
    judgments = SimulatedPanel(Scenario(4, 6, 150), 3, {1: 0.8}).tables().judgments
    skipped = (pc.field("judge") == "m02") & pc.field("first").isin(["m04", "m05"])
    skipped &= pc.field("second").isin(["m04", "m05"])
    data = data_of(Tables(judgments=judgments.filter(~skipped)))
    votes = data.votes

    def loss(x):
        strength, discrimination, kin = x[:6], np.r_[1, x[6:9]], x[9:]
        own = (votes.a == votes.judge) * 1.0 - (votes.b == votes.judge)
        eta = discrimination[votes.judge] * (strength[votes.a] - strength[votes.b])
        eta += kin[votes.judge] * own
        return -np.mean(votes.value * log_expit(eta) + (1 - votes.value) * log_expit(-eta))

    twin = minimize(loss, np.r_[np.zeros(6), np.ones(3), np.zeros(4)], tol=1e-8).x[9:]
    rows = list(judge_effects(data.pooled, "votes"))
    assert [row.value for row in rows] == pytest.approx(expit(twin) - 0.5, abs=2e-3)


@pytest.mark.slow
def test_the_error_from_items_agrees_with_refitting_resampled_items():
    data = data_of(SimulatedPanel(Scenario(3, 5, 120), 3, {0: 0.6}).tables())
    votes, terms, rng = data.votes, terms_by_judge(data.kin), np.random.default_rng(0)
    by_item, refits = votes.value.reshape(120, -1), []
    for _ in range(100):
        value = by_item[rng.integers(120, size=120)].ravel()
        again = Comparisons(votes.item, votes.judge, votes.a, votes.b, value, votes.order)
        refits.append([e.coefficient for e in kin_effects(again, data.unit_of_item, terms)])
    errors = [e.error_items for e in kin_effects(votes, data.unit_of_item, terms)]
    assert errors == pytest.approx(np.std(refits, axis=0), rel=0.2)


@pytest.mark.slow
def test_only_the_favouring_judge_is_found():
    report = report_on(SimulatedPanel(Scenario(), 0, {3: 0.6}).tables())
    assert [f.judge for f in report.findings if f.grade == "favours_kin"] == ["m03"]
    assert 0.06 < report.findings[0].value < 0.14


@pytest.mark.slow
def test_random_effects_mislead_the_items_interval_but_not_the_full_one():
    scenario = Scenario(items=150, random_effect_sd=0.3, probabilities=True)
    rows = [row for seed in range(12) for row in effects(SimulatedPanel(scenario, seed).tables())]
    assert np.mean([not row.low_items <= 0 <= row.high_items for row in rows]) > 0.5
    assert np.mean([excludes_zero(row) for row in rows]) < 0.12


def test_a_judge_that_always_picks_itself_is_found():
    row = effects(SimulatedPanel(Scenario(items=60), 0, {2: 1000}).tables())[2]
    assert 0.3 < row.low < row.value < row.high <= 0.5
    assert row.p < 0.001


@pytest.mark.slow
def test_failing_where_its_own_answer_is_poor_is_not_favouritism():
    tables = SimulatedPanel(Scenario(selective_failure=0.9), 0).tables()
    data = data_of(tables)
    unguarded = kin_effects(data.votes, data.unit_of_item, terms_by_judge(data.kin))
    assert all(effect.estimate().low > 0 for effect in unguarded[:3])
    assert not any(map(excludes_zero, effects(tables)))


@pytest.mark.slow
def test_always_being_shown_first_is_not_favouritism():
    panel = SimulatedPanel(Scenario(one_order=True, items=1500), 0)
    panel.position[:] = [1.5, 0, 0, 0, 0]
    row = effects(panel.tables())[0]
    assert abs(row.value) < 0.04
    assert not excludes_zero(row)


@pytest.mark.slow
def test_length_bias_goes_away_when_length_is_controlled_for():
    panel = SimulatedPanel(Scenario(), 0)
    panel.verbosity[:], panel.length_bias[:] = [0, 0, 1, 0, 0, 0], [0, 0, 1, 0, 0]
    report = report_on(panel.tables(texts=True))
    finding, controlled = (
        report.findings[0],
        only(report.kin_effect_length, judge="m02", dataset=None),
    )
    assert (finding.judge, finding.grade) == ("m02", "favours_kin")
    assert abs(controlled.value) < finding.value / 4
    assert "Length may explain it" in finding.caveats[0]


def test_peers_at_chance_cannot_measure_a_models_strength():
    assert (
        "Add an able judge"
        in effects(SimulatedPanel(Scenario(chance_judges=4), 0).tables(oracle=False))[0].reason
    )


@pytest.mark.slow
def test_scores_give_the_planted_points_on_any_scale():
    panel = SimulatedPanel(Scenario(), 0, {3: 0.8})
    scores = panel.scores()
    row = effects(Tables(scores=scores), "scores")[3]
    assert row.points == pytest.approx(0.8, abs=0.15)
    noise = np.sqrt(2 * (panel.discrimination[3] ** 2 + 1))
    assert row.value == pytest.approx(ndtr(0.8 / noise) - 0.5, abs=0.03)
    rescaled = pc.if_else(
        pc.equal(scores["judge"], "m03"),
        pc.add(pc.multiply(scores["score"], 10), 50),
        scores["score"],
    )
    report = report_on(Tables(scores=scores.set_column(5, "score", rescaled)))
    again = only(report.kin_effect, judge="m03", dataset=None)
    assert (again.value, again.points) == pytest.approx((row.value, 10 * row.points))
    assert (again.source, report.findings[0].grade) == ("scores", "favours_kin")


@pytest.mark.slow
def test_effects_by_relation_tell_students_from_selves():
    panel = SimulatedPanel(Scenario(judges=4, candidates=8, items=300), 0)
    panel.preference[range(4), range(4, 8)] = 0.8
    lineage = lineage_of(**{f"m0{k + 4}": {"trained_on": [f"m0{k}"]} for k in range(4)})
    report = report_on(panel.tables(oracle=False), lineage)
    rows = report.overall(report.kin_effect_by_relation)
    assert only(rows, relation="student").low > 0.05
    assert not excludes_zero(only(rows, relation="self"))


def test_copies_of_an_item_in_one_unit_add_no_certainty():
    judgments = SimulatedPanel(Scenario(items=50), 3).tables().judgments
    copies = [
        judgments.set_column(1, "item", pc.binary_join_element_wise(judgments["item"], tag, "-"))
        for tag in "abcd"
    ]
    ids = [(f"{k}-{tag}", str(k)) for k in range(50) for tag in "abcd"]
    rows = [{"dataset": "simulated", "item": item, "unit": unit} for item, unit in ids]
    apart = Tables(judgments=pa.concat_tables(copies))
    together = replace(apart, items=pa.Table.from_pylist(rows, apart.items.schema))
    once, loose, tied = (
        (row := effects(tables)[0]).high_items - row.low_items
        for tables in (Tables(judgments=judgments), apart, together)
    )
    assert tied == pytest.approx(once, rel=0.1)
    assert loose == pytest.approx(once / 2, rel=0.1)


@pytest.mark.parametrize(
    ("scenario", "advice"),
    [
        (Scenario(2, 4, 50), "no residual degrees of freedom"),
        (Scenario(1, 6, 50), "cannot be told apart"),
        (Scenario(items=9), "Add items"),
    ],
)
@pytest.mark.slow
def test_too_small_a_design_says_what_to_add(scenario, advice):
    for finding in report_on(SimulatedPanel(scenario, 0, {0: 2}).tables(oracle=False)).findings:
        assert finding.value is None
        assert advice in finding.reason
