"""Runs that cover only the first items: preflight, a pilot, a tight budget and an early stop."""

from dataclasses import replace

import pytest

from tests.studies.scenarios import model, table
from tests.sweeps import judgments, notes, run_in_process, small_scenario, with_options, write_sweep
from voirdire.cli.pilot import print_pilot
from voirdire.errors import InputError
from voirdire.judging import early_stopping
from voirdire.simulation.config import Faults, Scripted

pytestmark = pytest.mark.slow

STUDY = {"candidates": ["a", "b", "c"], "judges": ["a", "j"]}
ANSWERS, JUDGMENTS = 3, 12
"""The study's calls for each item."""


@pytest.fixture
def study(runner, no_statistics):
    runner.set_up({name: model() for name in "abcj"}, 20, **STUDY)
    return runner


def test_a_pilot_projects_the_whole_and_is_not_paid_for_again(provider, tmp_path, capsys):
    scenario = replace(small_scenario(20, ("alder", "birch", "damson"), 4), on_gemini=())
    simulator, out = provider(scenario.spec()), tmp_path / "out"
    sweep = write_sweep(scenario, tmp_path, simulator, {"rpm": 60_000})
    run = (report := run_in_process(sweep, out, run=with_options(pilot=10))).run
    piloted = judgments(out)["item"].unique().to_pylist()
    assert (len(piloted), simulator.total("requests"), run.next_step) == (10, 10 * 36, None)
    assert (run.state, run.pilot.usable, run.pilot.calls_left) == ("incomplete", 1, 10 * 36)
    assert run.pilot.seconds_left > 0
    print_pilot(report, run, run.pilot, str(out))
    printed = capsys.readouterr().out
    assert ("Pilot of 10 of 20 items" in printed, printed.count("read as: ")) == (True, 3)

    whole = run_in_process(sweep, out)
    assert (simulator.total("requests"), whole.run.pilot) == (20 * 36, None)
    assert run.spent_usd + run.pilot.cost_left_usd == pytest.approx(whole.run.spent_usd, rel=0.05)
    assert {row["item"] for row in table(out, "judgments")[: 10 * 36]} == {*piloted}
    assert run.pilot.detectable.keys() == {"alder", "birch", "damson"}


def test_a_pilot_takes_its_items_through_every_stage(study):
    run = run_in_process(study.sweep, study.out, run=with_options(pilot=2)).run
    assert (study.paid(), run.next_step) == (2 * (ANSWERS + JUDGMENTS), None)
    assert run.pilot.calls_left == 18 * (ANSWERS + JUDGMENTS)
    assert run.pilot.cost_left_usd == pytest.approx(9 * run.spent_usd, rel=0.1)


def test_a_bad_judge_is_found_before_the_answers_are_paid_for(study):
    study.settings["models"]["j"]["id"] = "nobody"
    with pytest.raises(InputError, match=r"models\.j: the preflight call"):
        run_in_process(study.change(), study.out)
    assert study.paid() <= 3 * ANSWERS + 3


def test_answers_are_not_paid_for_when_no_judge_gives_a_verdict(study):
    study.simulator.change(faults=Faults(no_verdict=1, models=["j"]))
    report = run_in_process(study.change(judges=["j"], protocol="text"), study.out)
    assert (report.run.state, len(table(study.out, "responses"))) == ("incomplete", 3 * ANSWERS)


def test_a_tight_budget_takes_fewer_items_through_every_stage(study):
    for each in study.settings["models"].values():
        each["max_output_tokens"] = 64
    whole = run_in_process(study.change(), study.folder / "whole").run.spent_usd
    for share in (0.3, 0.6):
        report = run_in_process(study.change(budget_usd=share * whole), study.out)
        answered = len(table(study.out, "responses")) / ANSWERS
        judged = len(table(study.out, "judgments")) / JUDGMENTS
        assert 20 * share - 3 <= judged <= answered <= judged + 1
        assert report.run.spent_usd <= share * whole
        assert "items through every stage" in notes(report)
        assert "Raise `budget_usd`" in report.run.next_step


def test_a_sweep_stops_early_despite_a_rejected_row_and_stays_stopped(
    provider, tmp_path, monkeypatch
):
    scenario = replace(small_scenario(100, ("alder", "birch"), 4), on_gemini=())
    rejected = Scripted(status=400, body={"error": {"message": "No."}}, after=100, times=1)
    simulator, out = provider(scenario.spec(faults=Faults(scripted=[rejected]))), tmp_path / "out"
    sweep = write_sweep(scenario, tmp_path, simulator, target_width=0.9)
    report = run_in_process(sweep, out)
    assert (report.run.state, report.run.planned) == ("complete", 40 * 24)
    assert simulator.total("answered") == 40 * 24 - 1

    monkeypatch.setattr(early_stopping.StoppingRule, "is_met", lambda *_: False)
    assert run_in_process(sweep, out).run.planned == simulator.total("answered") == 40 * 24
