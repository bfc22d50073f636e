"""The headline and the advice on several candidates, from simulated and from real judges."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc
import pytest

import voirdire
from benchmarks.calibration_scenarios import Scenario, SimulatedPanel
from tests.analysis.inputs import both_orders, only, report_on
from voirdire.report.overview import Overview
from voirdire.report.row_filters import where

STRENGTHS = [0.0, 0.35, -0.4, -0.8, -1.2]


def panel(bias=None, shared=0.0, judges=4, strengths=STRENGTHS, items=300):
    """m01 is the best. `shared` is every judge's liking for m00."""
    simulated = SimulatedPanel(Scenario(judges, 5, items, discrimination=(1.5, 1.5)), 0, bias)
    simulated.strength[:] = strengths
    simulated.preference[:, 0] += shared
    return simulated


def test_a_lead_that_does_not_depend_on_kin():
    report = report_on(panel().tables(oracle=False))
    assert report.headline == ("m01 is ahead of the other 4 models, with or without favour for kin")
    assert Overview(report).leads() == []


def test_a_lead_that_is_all_favour_goes_to_the_better_model():
    report = report_on(panel({0: 12}, items=1000).tables(oracle=False))
    assert report.headline == (
        "m01 is ahead once favour for kin is removed, though the raw votes put "
        "m00 first; m00 favours itself"
    )
    assert only(report.leaderboard, board="adjusted", model="m00").lost_leads == ["m01"]
    assert Overview(report).leads()[0].endswith("removed: m00 over m01.")
    assert report.advice.startswith("Publish the adjusted leaderboard")


def test_a_lead_between_equals_is_lost_with_the_favour():
    report = report_on(panel({0: 3}, strengths=[0.3, 0.3, -0.4, -0.8, -1.2]).tables(oracle=False))
    assert report.headline.startswith("The lead of m00 over m01 may depend on favour")


def test_labels_that_contradict_the_judges_come_first_and_no_board_is_recommended():
    report = report_on(panel(shared=1.5).tables())
    assert only(report.leaderboard, board="adjusted", rank=1).model == "m00"
    assert report.headline == (
        "The labels contradict the judges: m01 is ahead of m00, which they rank first"
    )
    assert "ship m01. Publish no leaderboard of these judges" in report.advice
    assert "Publish the adjusted" not in " ".join(each.advice for each in report.findings)
    assert all("m00" in finding.misreports for finding in report.findings)
    board = Overview(report).quoted_board
    rates = where(report.corrected_win_rates, judge=None)
    for row in board:
        rate = only(rates, model=row.model)
        assert (row.value, row.low, row.high) == pytest.approx((rate.value, rate.low, rate.high))
    assert [row.model for row in board[:2]] == ["m01", "m00"]


def test_labels_on_only_the_first_two_models_still_contradict_the_judges():
    tables = panel(shared=1.5).tables()
    labels = tables.labels.filter((pc.field("first") == "m00") & (pc.field("second") == "m01"))
    report = report_on(replace(tables, labels=labels))
    assert all(row.value is None for row in report.corrected_win_rates)
    assert report.headline.startswith("The labels contradict the judges: m01 is ahead of m00")


def test_the_corrected_rate_of_all_judges_leaves_out_one_at_chance():
    tables = SimulatedPanel(Scenario(2, 2, 600, chance_judges=1), 0).tables()
    report = report_on(replace(tables, labels=tables.labels.slice(0, 200)))
    every, able, blind = (
        only(report.corrected_win_rates, judge=judge, model="m00") for judge in (None, "m00", "m01")
    )
    assert only(report.health, judge="m01").at_chance
    assert (every.value, every.low) == (able.value, able.low)
    assert every.raw == pytest.approx((able.raw + blind.raw) / 2)
    assert every.gap == pytest.approx(every.raw - every.value)


def test_a_lone_judge_that_ranks_its_kin_first_is_not_taken_at_its_word():
    report = report_on(panel({0: 2}, judges=1).tables(oracle=False))
    assert report.headline == (
        "According to m00, m00 is ahead of the other 4 models, but these data cannot tell how much "
        "of that is favour for kin"
    )


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_lead_of_the_model_that_was_always_shown_first_is_not_taken_at_face_value(shuffled):
    rows = [both_orders(x, "j", "a", "b")[shuffled and x % 2] for x in range(100)]
    headline = voirdire.analyze(rows, resamples=100).headline
    assert headline.startswith("j puts a ahead of b")
    assert ("position bias could explain that" in headline) != shuffled


def test_a_judge_that_is_undecided_between_two_does_not_unsettle_the_other():
    rows = [row for x in range(60) for row in both_orders(x, "sure", "a", "b")]
    rows += [row for x in range(60) for row in both_orders(x, "unsure", *"ab"[:: x % 2 or -1])]
    assert voirdire.analyze(rows, resamples=200).headline == "The judges put a ahead of b"


@pytest.mark.parametrize("judges", ["j", "abc"])
def test_passes_of_several_models_are_read_as_pass_rates_unless_a_panel_has_kin(judges):
    rows = [
        {"item": x, "judge": judge, "model": model, "score": x % 10 < passes}
        for x in range(100)
        for judge in judges
        for model, passes in zip("abcd", (8, 6, 5, 3), strict=True)
    ]
    report = voirdire.analyze(scores=rows, resamples=200)
    assert (
        report.headline
        == {
            "j": "j puts a first of 4 models, with no labels to confirm it",
            "abc": "a is ahead of the other 3 models, with or without favour for kin",
        }[judges]
    )
    assert "label about 100 random responses of each" in report.advice


def test_with_no_kin_the_first_screen_says_nothing_of_lineage():
    rng = np.random.default_rng(0)
    pairs = [pair[:: 1 if rng.random() < 0.9 else -1] for pair in ["ab", "ac", "bc"] * 100]
    rows = [row for k, pair in enumerate(pairs) for row in both_orders(k // 3, "grader", *pair)]
    report = voirdire.analyze(rows, resamples=200)
    assert report.headline == "According to grader, a is ahead of the other 2 models"
    [finding] = report.findings
    said = " ".join([finding.summary, finding.advice, *finding.caveats, *report.warnings])
    assert not any(word in said for word in ("kin", "lineage", "origin", "family"))
    assert "label about 100 random pairs" in said


@pytest.mark.slow
@pytest.mark.parametrize("declared", [True, False])
def test_the_three_gemmas_favour_their_family(shared_data, declared):
    folder = shared_data / "rubric-pairs"
    report = voirdire.analyze(data=folder if declared else folder / "judgments.parquet")
    favouring = {each.judge: round(100 * each.value, 1) for each in report.findings[:4]}
    assert favouring == {
        "gemma_3_4b_it": 17.0,
        "gemma_3_12b_it": 16.7,
        "gemma_3_27b_it": 10.9,
        "qwen3_30b_instruct": 8.0,
    }
    assert report.headline.endswith("; 4 of 9 judges favour their kin")
    assert any(link.assumed for link in report.lineage) == bool(report.unstated_models) != declared


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("peer-review", "By the labels, gpt4 is ahead of the other 4 models"),
        ("summaries", "The lead of gpt4 over claude and 2 more may depend on favour"),
        ("own-answers", "The labels contradict the judges on 13 pairs of models"),
        ("peer-matrix", "GPT-5.4 ranks first, but its lead over Mistral Small Creative"),
        ("alpaca-eval", "According to the judges, gpt4_1106_preview is ahead of alpaca-7b, and cl"),
    ],
)
def test_real_data_gets_a_result_with_no_options(shared_data, name, start):
    assert voirdire.analyze(data=shared_data / name).headline.startswith(start)
