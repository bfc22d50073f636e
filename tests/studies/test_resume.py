"""However a study is interrupted, it ends with the same report and pays for nothing twice."""

import shutil

import pytest

from tests.studies.scenarios import model, table
from tests.sweeps import figures, run_in_process
from voirdire.pipeline.cost_estimate import estimate_cost
from voirdire.pipeline.inputs import SweepInputs
from voirdire.simulation.config import Faults
from voirdire.store.call_log import CallLog
from voirdire.store.storage import Storage

pytestmark = pytest.mark.slow

MODELS = {name: model() for name in ("a", "b", "c", "gold", "gilt", "plain")}
WRITTEN = {"write": {"task": "Anything.", "count": 2}, "oracle": {"panel": ["gold", "gilt"]}}
EVERYTHING = {
    "candidates": ["a", "b", "c"],
    "judges": ["a", "b"],
    "rating": "both",
    "counterfactuals": {"rewriter": "plain", "reasoning": True},
    "recognition": True,
}
STAGES = "write answer panel judge score rewrite rewritten direct reasoned recognition"


def to_make(runner):
    found = estimate_cost(SweepInputs.read(runner.sweep), Storage(runner.out))
    return sum(load.calls for load in found.loads)


@pytest.mark.usefixtures("no_statistics")
def test_the_plan_prices_every_stage_and_a_budget_stops_inside_any(runner):
    sweep = runner.set_up(MODELS, 0, WRITTEN, **EVERYTHING)
    loads = estimate_cost(SweepInputs.read(sweep)).loads
    whole = run_in_process(sweep, runner.folder / "whole")
    paid = runner.paid()
    assert [(x.stage, x.target.model, x.calls) for x in loads] == [
        (each.stage, each.model, each.planned) for each in whole.run.usage
    ]
    assert " ".join(dict.fromkeys(load.stage for load in loads)) == STAGES
    assert {load.stage for load in loads if not load.assumed} == {"write"}

    runner.set_up(MODELS, 0, WRITTEN, **EVERYTHING)
    left = []
    for share in (0.08, 0.3, 0.6):
        partial = run_in_process(runner.change(budget_usd=share * whole.run.spent_usd), runner.out)
        assert partial.run.state == "incomplete"
        left.append(to_make(runner))
    assert left[0] > left[1] > left[2] > 0
    run_in_process(runner.change(budget_usd=None), runner.out)
    assert (runner.paid(), runner.simulator.total("repeated"), to_make(runner)) == (paid, 0, 0)
    for name in ("judgments", "scores", "counterfactuals", "recognition"):
        assert table(runner.out, name) == table(runner.folder / "whole", name)


@pytest.mark.parametrize("absent", ["c", "gilt"])
def test_later_stages_waste_nothing_while_an_earlier_one_is_unfinished(runner, absent):
    """The matched plan depends on the oracle, which half a panel must not decide."""
    models = MODELS | {"gilt": model(skill=-1)}
    dataset = {"oracle": WRITTEN["oracle"]}
    settings = {"candidates": ["a", "b", "c"], "judges": ["a", "b"], "pairs": "matched"}
    whole = run_in_process(runner.set_up(models, 6, dataset, **settings), runner.folder / "whole")
    paid = runner.paid()

    sweep = runner.set_up(models, 6, dataset, **settings)
    runner.simulator.change(faults=Faults(billing=1, models=(absent,)))
    assert run_in_process(sweep, runner.out).run.state == "incomplete"
    runner.simulator.change(faults=Faults())
    assert figures(run_in_process(sweep, runner.out)) == figures(whole)
    assert runner.paid() == paid


@pytest.mark.usefixtures("no_statistics")
def test_more_items_cost_only_themselves_and_a_dropped_study_leaves_no_table(runner):
    settings = {"candidates": ["a", "b"], "judges": ["c"], "rating": "both"}
    run_in_process(
        runner.set_up(MODELS, 0, {"write": {"task": "x", "count": 1}}, **settings), runner.out
    )
    assert len(table(runner.out, "scores")) == 4
    paid = runner.paid()
    runner.settings["datasets"]["d"]["write"]["count"] = 2
    run_in_process(runner.change(rating="pairs"), runner.out)
    assert runner.paid() - paid == 2 + 4 + 4
    assert not list(runner.out.glob("scores/*"))


def test_an_early_stop_holds_for_the_stages_after_it(runner):
    settings = {"candidates": list("abc"), "judges": ["a", "gold", "gilt"], "rating": "both"}
    report = run_in_process(runner.set_up(MODELS, 45, target_width=0.9, **settings), runner.out)
    judged, scored = ({r["item"] for r in table(runner.out, t)} for t in ("judgments", "scores"))
    assert (report.run.state, len(judged), scored) == ("complete", 40, judged)


def test_a_run_that_is_killed_inside_a_later_stage_resumes(runner, monkeypatch):
    """A copy of the folder, made just after a write, is what a kill at that moment leaves."""
    settings = {
        "candidates": list("abc"),
        "judges": ["a"],
        "counterfactuals": {"rewriter": "plain"},
    }
    sweep = runner.set_up(MODELS, 0, {"write": {"task": "Anything.", "count": 2}}, **settings)
    append, rewrites = CallLog.append, []

    def append_and_copy(log, records, *replaces):
        name = append(log, records, *replaces)
        rewrites.extend(stage for stage in records["stage"].to_pylist() if stage == "rewrite")
        if len(rewrites) > 3 and not runner.out.exists():
            shutil.copytree(log.folder.path, runner.out, ignore=shutil.ignore_patterns(".*"))
        return name

    monkeypatch.setattr(CallLog, "append", append_and_copy)
    whole = run_in_process(sweep, runner.folder / "whole")
    paid, stored = runner.paid(), len(table(runner.out, "calls"))
    assert figures(run_in_process(sweep, runner.out)) == figures(whole)
    assert runner.paid() - paid == paid - stored > 0
