from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

import voirdire
from benchmarks.calibration_scenarios import Scenario, SimulatedPanel
from tests.analysis.inputs import both_orders, lineage_of, only, report_on
from voirdire.analysis.data import AnalysisData
from voirdire.analysis.kin.effects import judge_effects
from voirdire.analysis.kin.panels import fit_by_judge
from voirdire.analysis.rankings.leaderboard import leaderboards
from voirdire.config.lineage import Lineage
from voirdire.importers.load import load_tables
from voirdire.stats.bootstrap import ClusterBootstrap
from voirdire.stats.bradley_terry import strengths
from voirdire.stats.kin.adjusted_votes import adjust


@pytest.mark.slow
def test_recusal_undoes_a_planted_promotion():
    panel = SimulatedPanel(Scenario(4, 5, 300), 0, {1: 4})
    panel.strength[:] = [0.6, 0.3, -0.3, -0.9, -1.5]
    board = report_on(panel.tables()).leaderboard
    order = {
        name: [row.model for row in board if row.board == name] for name in ("naive", "recused")
    }
    assert order["naive"][0] == "m01"
    assert order["recused"] == panel.names
    assert [row.rank_change for row in board if row.board == "recused"] == [1, -1, 0, 0, 0]


@pytest.mark.slow
def test_intervals_match_the_spread_between_samples():
    found = []
    for seed in range(40):
        panel = SimulatedPanel(Scenario(1, 4, 60), seed)
        panel.strength[:], panel.position[:] = [0.2, 0.2, 0, -2], 0
        data = AnalysisData(panel.tables(oracle=False), Lineage(), seed=seed, resamples=200)
        found.append(only(islice(leaderboards(data.pooled), 4), board="naive", model="m00"))
    width = np.mean([row.high - row.low for row in found])
    assert width == pytest.approx(3.92 * np.std([row.value for row in found]), rel=0.3)
    assert np.mean([row.rank_low == 1 and 2 <= row.rank_high <= 3 for row in found]) > 0.8


def test_a_model_that_only_its_kin_judged_is_left_unranked():
    pairs = ["ab", "ac", "bc"]
    rows = [row for x in range(12) for pair in pairs for row in both_orders(x, "a", *pair)]
    board = voirdire.analyze(rows, resamples=100).leaderboard
    assert only(board, board="naive", model="a").rank == 1
    row = only(board, board="recused", model="a")
    assert (row.rank, row.value) == (None, None)
    assert "Recusal" in row.reason
    assert only(board, board="recused", model="b").rank_change == 0


def test_models_that_never_meet_the_rest_are_not_ranked_among_them():
    rows = [row for pair in ["ab", "bc", "yz"] for row in both_orders(1, "j", *pair)]
    board = [row for row in voirdire.analyze(rows).leaderboard if row.board == "naive"]
    assert [row.rank for row in board] == [1, 2, 3, None, None]
    assert (board[0].rank_low, board[0].rank_high) == (1, 3)


def board_of(data, name):
    return {row.model: row for row in islice(leaderboards(data.pooled), 18) if row.board == name}


def data_of(panel):
    return AnalysisData(panel.tables(oracle=False), Lineage(), seed=0, resamples=400)


def test_the_adjusted_board_keeps_every_model_and_takes_out_planted_favour():
    fair, biased = (data_of(SimulatedPanel(Scenario(3, 5, 300), 0, {1: b})) for b in (0, 3))
    truth = board_of(fair, "naive")
    assert board_of(biased, "naive")["m01"].value > truth["m01"].value + 0.08
    for model, row in board_of(biased, "adjusted").items():
        assert row.value == pytest.approx(truth[model].value, abs=0.02)
        assert (row.n, row.unmeasured_judges) == (truth[model].n, [])


@pytest.mark.slow
def test_the_adjusted_board_agrees_with_refitting_resampled_items():
    data = data_of(SimulatedPanel(Scenario(2, 6, 80, discrimination=(1, 1)), 1, {0: 1.5}))
    votes, rng, refits = data.votes, np.random.default_rng(0), []
    once = ClusterBootstrap({"all": 80}, 1, 0)
    for _ in range(60):
        again = replace(votes, value=votes.value.reshape(80, -1)[rng.integers(80, size=80)].ravel())
        adjusted = adjust(again, *fit_by_judge(data, again), data.kin, once).votes
        refits.append(expit(strengths(adjusted, data.unit_of_item, 6, once).replicates[:, 0]))
    rows = [board_of(data, "adjusted")[model] for model in data.models]
    widths = [row.high - row.low for row in rows]
    assert widths == pytest.approx(3.92 * np.std(refits, axis=0), rel=0.25)


def test_the_adjusted_boards_margin_adds_the_judge_by_model_effects():
    """Only one judge has kin, so the change for one logit is the board's change over its term."""
    panel = SimulatedPanel(Scenario(3, 5, 1500, random_effect_sd=0.4), 2, {1: 1.2})
    data = AnalysisData(panel.tables(oracle=False), Lineage(), seed=0, resamples=4000)
    data.kin[[0, 2]] = False
    effect = only(judge_effects(data.pooled, "votes"), judge="m01")
    naive, adjusted = (board_of(data, name)["m01"] for name in ("naive", "adjusted"))
    change = (naive.strength - adjusted.strength) / effect.logit
    random = stats.t(effect.freedom).ppf(0.975) ** 2 * (effect.error**2 - effect.error_items**2)
    before, after = ((logit(row.high) - logit(row.low)) / 2 for row in (naive, adjusted))
    assert after == pytest.approx(np.sqrt(before**2 + change**2 * random), rel=0.1)
    assert after > 2 * before


def test_with_one_judge_the_adjusted_board_is_the_naive_one_and_marks_its_kin():
    data = data_of(SimulatedPanel(Scenario(1, 4, 40), 0, {0: 2}))
    naive, adjusted = board_of(data, "naive"), board_of(data, "adjusted")
    assert [(r.value, r.low) for r in adjusted.values()] == [
        (r.value, r.low) for r in naive.values()
    ]
    marked = {
        model: row.unmeasured_judges for model, row in adjusted.items() if row.unmeasured_judges
    }
    assert marked == {"m00": ["m00"]}


def test_a_student_that_meets_only_its_teacher_as_the_baseline_is_marked_too():
    rows = [
        row
        for k in range(12)
        for model in ("student", "outsider")
        for row in both_orders(k, "teacher", *[model, "teacher"][:: 1 if k % 2 else -1])
    ]
    report = report_on(load_tables(judgments=rows), lineage_of(student={"trained_on": ["teacher"]}))
    assert {r.model for r in report.leaderboard if r.unmeasured_judges} == {"student", "teacher"}


def test_neighbours_that_cannot_be_told_apart_are_marked_as_tied():
    panel = SimulatedPanel(Scenario(1, 4, 200), 0)
    panel.strength[:] = [2, 0, 0, -2]
    tied = {model: row.tied_with for model, row in board_of(data_of(panel), "naive").items()}
    assert tied == {"m00": [], "m01": ["m02"], "m02": ["m01"], "m03": []}


def test_a_ranks_interval_reaches_every_neighbour_that_it_is_tied_with():
    for seed in range(30):
        board = board_of(data_of(SimulatedPanel(Scenario(1, 6, 12), seed)), "naive")
        for row in board.values():
            assert all(row.rank_low <= board[m].rank <= row.rank_high for m in row.tied_with)
