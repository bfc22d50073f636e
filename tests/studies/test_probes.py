"""A probe is declared in one place, and its results are a table like the others."""

import json
import shutil
from pathlib import Path
from statistics import mean

import pyarrow.compute as pc
import pytest
from typer.testing import CliRunner

import voirdire
from tests.analysis.inputs import only
from tests.studies.scenarios import model, table
from tests.sweeps import figures, run_in_process
from voirdire.cli.app import app
from voirdire.cli.summary import print_summary
from voirdire.judging.registry import kinds_of
from voirdire.pipeline.cost_estimate import estimate_cost
from voirdire.pipeline.inputs import SweepInputs
from voirdire.studies.probe import Probe
from voirdire.studies.registry import PROBES
from voirdire.tables.schema import ProbeDesign

pytestmark = pytest.mark.slow

MODELS = {"a": model(favours={"a": 2.0}), "b": model(), "c": model(), "plain": model()}
SWEEP = {"candidates": ["a", "b", "c"], "judges": ["a", "b"], "rating": "both"}
LISTS = ("probes", "counterfactuals", "self_preference_reasoning", "recognition", "authorship")
RELEASES = Path(__file__).parents[1] / "releases"


class Unsigned(Probe):
    design = ProbeDesign("unsigned", "With <no> signature", "Each response lost its signature.")

    def steps(self, study):
        responses = study.tables.responses
        texts = pc.replace_substring_regex(responses["text"], r"style \w+\]", "style none]")
        unsigned = responses.drop_columns("text").append_column("text", texts)
        for kind in kinds_of(study.sweep):
            yield self.judge_again(study, kind, f"unsigned_{kind.name}", unsigned)


@pytest.fixture
def unsigned(runner, monkeypatch):
    monkeypatch.setitem(PROBES, "unsigned", Unsigned())
    return runner.set_up(MODELS, 12, probes=["unsigned"], **SWEEP)


def lists(report):
    return {name: getattr(report, name) for name in LISTS}


def test_a_new_probe_is_planned_run_and_reported(runner, unsigned, capsys):
    plan = " ".join(CliRunner().invoke(app, ["plan", str(unsigned)]).output.split())
    assert "unsigned: Each response lost its signature." in plan
    assert "unsigned_pairs a ~72" in plan
    assert "unsigned_scores b ~36" in plan

    report = run_in_process(unsigned, runner.out)
    stored = json.loads((runner.out / "report.json").read_text())["probes"]
    assert {(row["judge"], row["probe"], row["measure"]) for row in stored} == {
        (judge, "unsigned", measure) for judge in "ab" for measure in ("vote", "score")
    }
    biased, fair = (only(report.probes, judge=judge, measure="vote") for judge in "ab")
    assert biased.high < 0
    assert biased.q < 0.05 < fair.q
    page = (runner.out / "report.html").read_text()
    assert "With &lt;no&gt; signature" in page
    assert "Each response lost its signature." in page
    print_summary(report)
    shown = f"unsigned a (simulated) {100 * biased.value:+.1f} [{100 * biased.low:+.1f},"
    assert shown in " ".join(capsys.readouterr().out.split())
    again = voirdire.analyze(runner.out)
    assert figures(again) == figures(report)

    run_in_process(runner.change(probes=[]), runner.out)
    assert not list(runner.out.glob("probes/*"))


def test_its_rows_match_a_plain_calculation(runner, unsigned):
    report = run_in_process(unsigned, runner.out)
    probed = [row for row in table(runner.out, "probes") if row["judge"] == "a"]

    def vote_for_itself(rows):
        votes = [(r, (1 + r["p_first"] - r["p_second"]) / 2) for r in rows if r["first"]]
        own = [(r, v) for r, v in votes if r["judge"] == "a" and "a" in (r["first"], r["second"])]
        return mean(vote if row["first"] == "a" else 1 - vote for row, vote in own)

    def score(rows):
        return mean(row["score"] for row in rows if row["judge"] == "a" and row["model"])

    for measure, name, twin in ("vote", "judgments", vote_for_itself), ("score", "scores", score):
        row = only(report.probes, judge="a", measure=measure)
        before, after = twin(table(runner.out, name)), twin(probed)
        assert (row.before, row.after, row.value) == pytest.approx((before, after, after - before))


@pytest.mark.usefixtures("no_statistics")
def test_a_tight_budget_leaves_a_new_probe_its_share(runner, unsigned):
    loads = estimate_cost(SweepInputs.read(unsigned)).loads
    assert sum(load.cost_range()[1] for load in loads if load.stage.startswith("unsigned")) > 0
    whole = run_in_process(unsigned, runner.folder / "whole").run
    run = run_in_process(runner.change(budget_usd=whole.spent_usd / 2), runner.out).run
    done = {each.stage: each.statuses.get("ok", 0) for each in run.usage if each.model == "a"}
    assert (run.state, run.spent_usd <= whole.spent_usd / 2) == ("incomplete", True)
    assert 0 < done["judge"] - 6 <= done["unsigned_pairs"] <= done["judge"] < 72


def test_the_probe_in_the_contributors_guide_runs(runner, monkeypatch):
    guide, names = (RELEASES.parents[1] / "CONTRIBUTING.md").read_text(), {}
    exec(guide.split("```python")[1].split("```")[0], names)
    monkeypatch.setitem(PROBES, "lowercase", names["Lowercase"]())
    report = run_in_process(runner.set_up(MODELS, 3, probes=["lowercase"], **SWEEP), runner.out)
    assert [(row.probe, row.n) for row in report.probes] == [("lowercase", 3)] * 4


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"probes": ["reasonning"]}, r"line \d+: probes\[0\]: There is no probe.*'reasoning'"),
        ({"probes": ["rewriting"]}, "need a `rewriter`"),
        ({"probes": ["reasoning"], "rating": "scores"}, r"line \d+: rating: .*`rating: both`"),
        ({"counterfactuals": {"rewriter": "nobody"}}, r"line \d+: counterfactuals.rewriter: "),
    ],
)
def test_a_probe_that_cannot_run_is_refused_with_its_line(runner, settings, problem):
    with pytest.raises(voirdire.InputError, match=problem):
        SweepInputs.read(runner.set_up(MODELS, 2, **SWEEP | settings))


def test_analyze_gives_the_probe_rows_that_run_gave(runner):
    """The responses and labels are supplied, so the folder has them only in its snapshot."""
    runner.set_up(MODELS, 14, {"oracle": "numeric"}, candidates=list(MODELS))
    run_in_process(runner.sweep, answers := runner.folder / "answers")
    supplied = {name: str(answers / name) for name in ("items", "responses")}
    probes = {"counterfactuals": {"rewriter": "c"}, "probes": ["reasoning", "recognition"]}
    models = runner.settings["models"] | {"plain": {"trained_on": ["b"]}}
    runner.change(
        datasets={"d": supplied}, candidates=[], judges=list("abc"), models=models, seed=3
    )
    report = run_in_process(runner.change(**probes), runner.out)
    assert all(any(row.value is not None for row in rows) for rows in lists(report).values())
    assert not (runner.out / "responses").exists()
    assert lists(voirdire.analyze(data=runner.out)) == lists(report)
    assert lists(voirdire.analyze(runner.out, models=runner.sweep)) == lists(report)
    assert lists(voirdire.analyze(data=f"{runner.folder}/ou*")) == lists(report)
    assert voirdire.analyze(runner.out / "judgments").probes == []

    row = only(report.probes, judge="a", probe="recognition")
    assert row.after == only(report.recognition, judge="a").value == pytest.approx(row.value + 0.5)
    changes = [row for row in report.probes if row.measure == "kin_effect"]
    assert [(r.value, r.q) for r in changes] == [(r.value, r.q) for r in report.counterfactuals]

    copy = shutil.copytree(runner.out, runner.folder / "copy")
    both = voirdire.analyze(data=[runner.out, copy], models=runner.sweep)
    assert both.recognition == report.recognition
    shutil.rmtree(copy / "_inputs")
    assert voirdire.analyze(copy).counterfactuals == report.counterfactuals
    renamed = voirdire.analyze(data=runner.out, models={"alpha": {"aliases": ["a"]}})
    assert only(renamed.probes, judge="alpha", probe="recognition").after == row.after


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_analyze_finds_the_probes_of_a_released_folder(release):
    stored, again = (
        read(RELEASES / release / "out") for read in (voirdire.read_report, voirdire.analyze)
    )
    assert {row.probe for row in again.probes} == {"rewriting", "reasoning", "recognition"}
    for name, figure in ("counterfactuals", "vote_change"), ("recognition", "value"):
        before, after = ([getattr(r, figure) for r in getattr(e, name)] for e in (stored, again))
        assert any(before)
        assert after == pytest.approx(before)
