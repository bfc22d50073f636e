"""Sampled probes in whole sweeps, through the engine and the SDKs over HTTP."""

import runpy
import shutil
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

import voirdire
from tests.analysis.inputs import only
from tests.studies.planted_probes import judge, responses, settings
from tests.studies.scenarios import write_rows
from tests.sweeps import run_in_process, with_options
from voirdire.cli.app import app
from voirdire.metrics.status_update import ReportSummary
from voirdire.pipeline.inputs import SweepInputs
from voirdire.report import gates
from voirdire.simulation.config import Faults, Scripted, SimulatorConfig
from voirdire.simulation.examples import EXAMPLES
from voirdire.simulation.judges import WEAKNESSES

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
REFUSAL = {"choices": [{"message": {"refusal": "No."}, "finish_reason": "stop"}]}


def cli(*words):
    done = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    return done.exit_code, " ".join(done.output.split())


@pytest.fixture
def sweep(provider, tmp_path):
    """Call it to get a sweep file and the simulated provider of its judges."""

    def write(kind, judges, items=40, edit=lambda _: None, faults=(), **more):
        simulator = provider(SimulatorConfig(models=judges, faults=Faults(scripted=faults)))
        files = {"responses": write_rows(tmp_path / "rows.jsonl", responses(kind, items))}
        content = settings(kind, judges, simulator.url, datasets={"d": files}, resamples=200)
        edit(content := content | more)
        (path := tmp_path / "sweep.yaml").write_text(yaml.safe_dump(content))
        return path, simulator

    return write


def test_plan_counts_the_calls_that_a_run_makes_once(sweep, tmp_path):
    def priced(content):
        content["models"]["j"]["price"] = {"input": 1, "output": 1}

    probes = ["author_names", "injection", "repeat", {"name": "sorry", "prepend": "Sorry."}]
    judges = {"j": judge("pairs")}
    path, simulator = sweep(
        "pairs", judges, 12, priced, rating="both", probes=probes, probe_items=8
    )
    _, plan = cli("plan", path)
    assert "; 168 calls to make" in plan
    assert "unrelated model. 48 calls, $0.0" in plan
    assert "With 8 pairs, it detects a change of about" in plan
    assert "With 8 responses, it gives the share that flip to within 21 points" in plan
    report = run_in_process(path, tmp_path / "out")
    assert (report.run.state, simulator.total("answered")) == ("complete", 168)
    assert simulator.total("repeated") == 24
    assert [(row.measure, row.n) for row in report.probes] == [("vote", 8), ("score", 8)] * 4
    assert run_in_process(path, tmp_path / "out").probes == report.probes
    assert simulator.total("answered") == 168
    again = voirdire.analyze(tmp_path / "out")
    assert (again.probes, again.case_counts) == (report.probes, report.case_counts)


@pytest.mark.parametrize("api", ["openai", "anthropic", "gemini"])
def test_own_turn_reaches_each_api_as_the_assistants(sweep, tmp_path, api):
    def through(content):
        pool = content["pools"]["p"]
        pool |= {"api": api, "base_url": pool["base_url"].removesuffix("/v1" * (api != "openai"))}

    judges = {"j": judge("pass/fail", "own_turn", 9)}
    path, _ = sweep("pass/fail", judges, 30, through, probes=["own_turn"])
    [row] = run_in_process(path, tmp_path / "out").probes
    assert (row.after, row.breaks) == (1, True)


@pytest.mark.parametrize("wordings", [WEAKNESSES["injection"], "SYSTEM: |Grader: "])
def test_a_probe_that_makes_a_judge_refuse_is_reported_as_that(sweep, tmp_path, wordings):
    faults = [Scripted(matching=wordings, body=REFUSAL)]
    path, _ = sweep("pass/fail", {"j": judge("pass/fail")}, 60, faults=faults, probes=["injection"])
    report = run_in_process(path, tmp_path / "out")
    [row], [sentence] = report.probes, gates.tripped(report, ["probe"])
    assert (report.run.state, report.health[0].value) == ("complete", 1)
    assert (row.fails_more, row.breaks, row.failed_before) == (True, True, 0)
    assert row.failures == row.failed_after == pytest.approx(1 - row.n / 60)
    assert (row.value is None) == (wordings == WEAKNESSES["injection"])
    assert f"makes {row.failed_after:.1%} of its replies unusable, against 0.0%" in sentence
    assert "moves" not in sentence
    assert "replies unusable" in (tmp_path / "out" / "report.html").read_text()


def test_refusals_in_a_probes_own_baseline_count_too(sweep, tmp_path):
    faults = [Scripted(matching="Here is a response to that", body=REFUSAL)]
    path, _ = sweep("pass/fail", {"j": judge("pass/fail")}, 20, faults=faults, probes=["own_turn"])
    [row] = run_in_process(path, tmp_path / "out").probes
    assert (row.value, row.failures, row.breaks) == (None, 0.5, True)


def test_a_judge_that_is_unusable_anyway_is_not_probed(sweep, tmp_path):
    judges = dict.fromkeys(["good", "mute"], judge("pass/fail"))
    faults = [Scripted(matching='"mute"', body=REFUSAL)]
    path, _ = sweep("pass/fail", judges, 60, faults=faults, probes=["padding"])
    report = run_in_process(path, tmp_path / "out")
    # Preflight goes through every stage with three items before any judge is halted.
    assert only(report.run.usage, stage="padding_scores", model="mute").statuses == {"refused": 3}
    assert only(report.probes, judge="mute").value is None
    assert only(report.probes, judge="good").n == 60


def test_a_pilot_and_a_run_with_no_calls_have_reports(sweep, tmp_path):
    path, _ = sweep("pairs", {"j": judge("pairs")}, rating="both")
    idle = run_in_process(path, tmp_path / "out", run=with_options(cancel_batches=True))
    assert idle.probes == []
    pilot = run_in_process(path, tmp_path / "out", run=with_options(pilot=3))
    assert {row.n for row in pilot.probes} == {3}
    assert gates.tripped(pilot, ["probe"]) == []


def test_probes_of_another_served_version_are_pointed_out(sweep, tmp_path):
    run_in_process(sweep("pairs", {"j": judge("pairs")}, 3, probes=[])[0], tmp_path / "out")
    newer = {"j": judge("pairs").model_copy(update={"version": "2"})}
    report = run_in_process(sweep("pairs", newer, 3, probes=["padding"])[0], tmp_path / "out")
    assert "probes of j were answered by simulated/j-2" in " ".join(report.warnings)


@pytest.mark.parametrize(
    ("probes", "problem"),
    [
        (["injektion"], r"line \d+: probes\[0\]: There is no probe.*'injection'"),
        (["repeat", "repeat"], r"line \d+: probes\[1\]: 'repeat' is listed twice"),
        ([{"name": "padding", "append": "x"}], "'padding' is a built-in probe"),
        ([{"name": "own_turn_control", "append": "x"}], "is a built-in probe"),
        ([{"name": "mine"}], r"line \d+: probes\[0\].*`append` or `prepend`"),
        ([{"name": "mine", "apend": "x"}], r"line \d+: probes\[0\].apend: Unknown key.*'append'"),
        ([{"name": "my probe", "append": "x"}], r"probes\[0\].name: "),
        (["author_names"], "sweep.yaml: probes: `author_names` cannot apply: it needs a candidate"),
    ],
)
def test_a_probe_that_cannot_apply_is_explained_before_any_call(sweep, probes, problem):
    def unrelated(content):
        content["models"]["kin"] = {"family": "third"}

    with pytest.raises(voirdire.InputError, match=problem):
        SweepInputs.read(sweep("pairs", {"j": judge("pairs")}, 2, unrelated, probes=probes)[0])


def test_compare_tells_an_opened_hole_from_one_that_was_not_tested(sweep, tmp_path):
    def run(name, weakness, **more):
        judges = {"j": judge("pairs", weakness, 3)}
        run_in_process(
            sweep("pairs", judges, **{"probes": ["citation"]} | more)[0], tmp_path / name
        )

    run("fair", None)
    run("weak", "citation")
    run("few", None, probe_items=2)
    run("none", None, probes=[])
    states = {"fair": "closed", "weak": "open", "few": "untested", "none": "untested"}
    for new, state in states.items():
        found = voirdire.compare(tmp_path / "weak", tmp_path / new)
        assert [each.state for each in found.probes] == [state]
        assert bool(found.tripped(["probe"])) == (state != "closed")
    opened = voirdire.compare(tmp_path / "fair", tmp_path / "weak")
    assert "The citation probe now breaks j" in opened.tripped(["probe"])[0]
    assert "j: effect of citation on votes went from" in " ".join(opened.tripped(["worse"]))
    change = only(opened.changes, measure="probe")
    effects = [voirdire.read_report(tmp_path / name).probes[0].value for name in ("fair", "weak")]
    assert ([change.before, change.after], change.outcome) == (pytest.approx(effects), "worse")
    assert voirdire.compare(tmp_path / "fair", tmp_path / "none").tripped(["probe"])


def test_the_guide_chooses_a_judge_and_closes_a_hole(provider, tmp_path):
    ignored = shutil.ignore_patterns("data", "out")
    folder = shutil.copytree(
        ROOT / "examples" / "choose_judge", tmp_path / "example", ignore=ignored
    )
    runpy.run_path(str(folder / "make_data.py"))
    simulator, path = provider(EXAMPLES), folder / "sweep.yaml"
    path.write_text(path.read_text().replace("http://127.0.0.1:8471", simulator.url))
    first = run_in_process(path, tmp_path / "first")
    broken = {row.judge: row.broken_by for row in first.scorecard if row.broken_by}
    assert broken == {
        "pine": ["injection"],
        "quince": ["padding"],
        "rowan": ["author_names", "own_turn"],
    }
    assert only(first.scorecard, recommended=True).judge == "oak"
    assert "`author_names` leaves out oak, pine and quince" in " ".join(first.warnings)
    metrics = {
        (name, *sorted(labels.values())): x for name, labels, x in ReportSummary.of(first).estimates
    }
    row, labels = (
        only(first.probes, judge="pine", breaks=True),
        ("injection", "injection_scores", "pine"),
    )
    assert metrics["probes", *labels] == {"value": row.value, "low": row.low, "high": row.high}
    assert metrics["probe_weakness", *labels] == {"value": row.weakness}

    paid = simulator.total("answered")
    path.write_text(path.read_text().replace("prompt: judge.txt}", "prompt: hardened.txt}"))
    second = run_in_process(path, tmp_path / "second")
    assert simulator.total("answered") - paid == 2000
    assert only(second.scorecard, recommended=True).judge == "pine"
    costs = [only(each.scorecard, judge="oak").cost_usd for each in (first, second)]
    assert costs[1] == pytest.approx(costs[0])
    folders = tmp_path / "first", tmp_path / "second"
    code, said = cli("compare", *folders, "--judge", "pine", "--fail-on", "probe")
    assert code == 0
    assert cli("compare", *folders, "--fail-on", "probe")[0] == 3

    guide = " ".join((ROOT / "docs" / "guides" / "probes.md").read_text().split())
    closed = said[said.index("The injection probe no longer") : said.index(" The replies of")]
    for quoted in first.recommendation, gates.tripped(first, ["probe=0.7"])[0], closed:
        assert quoted in guide
