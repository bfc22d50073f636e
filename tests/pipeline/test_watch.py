"""Rounds of a watch, with the real engine, SDKs and store, on a simulated judge that samples."""

import asyncio
import json
import shutil
from dataclasses import replace

import pytest
import yaml
from typer.testing import CliRunner

import voirdire
from tests.analysis.inputs import only
from tests.services import samples
from tests.studies.scenarios import model, table
from tests.sweeps import run_in_process, small_scenario, watch_in_process, write_sweep
from voirdire.cli.app import app
from voirdire.cli.watch import period_in_seconds
from voirdire.engine.workers import retry_queue
from voirdire.errors import InputError, StoreError
from voirdire.pipeline.watch import Interrupted, accept_baseline
from voirdire.pipeline.watch_folder import WatchFolder
from voirdire.simulation.config import Faults

pytestmark = pytest.mark.slow


class Watched:
    """A sweep of two candidates, its simulated provider, and the folder of its watch."""

    def __init__(self, provider, folder, items=8, judges=("alder",), **settings):
        scenario = small_scenario(items, judges, 2, samples=True, favours={}, position_lean=0)
        self.scenario = replace(scenario, on_gemini=())
        self.simulator, self.folder = provider(self.scenario.spec()), folder
        settings = {"protocol": "text", "cache": str(folder / "cache")} | settings
        self.sweep = write_sweep(self.scenario, folder, self.simulator, **settings)
        self.out = folder / "watch"

    def round(self, **options):
        return watch_in_process(self.sweep, self.out, **options)

    def change_judge(self, **traits):
        models = self.simulator.config.models
        self.simulator.change(models=models | {"alder": models["alder"].model_copy(update=traits)})

    def metric(self, name, **labels):
        return samples((self.out / "metrics.prom").read_text(), f"watch_{name}", **labels)

    def series(self):
        lines = (self.out / "metrics.prom").read_text().splitlines()
        return {line.rpartition(" ")[0] for line in lines if not line.startswith("#")}


@pytest.fixture
def watched(provider, tmp_path, monkeypatch):
    monkeypatch.setattr(retry_queue, "_FIRST_WAIT_S", 0.01)
    monkeypatch.setattr(retry_queue, "_LONGEST_WAIT_S", 0.05)
    return lambda **options: Watched(provider, tmp_path, **options)


def outcomes(result):
    return {reading.judge: reading.outcome for reading in result.round.readings}


def test_a_silent_change_is_found_despite_the_cache_until_it_is_accepted(watched):
    watch = watched(items=80)
    run_in_process(watch.sweep, watch.folder / "sweep")
    first, same = watch.round(), watch.round()
    assert watch.simulator.total("answered") == 3 * 160
    assert (outcomes(first), first.tripped(["drift"])) == ({"alder": "baseline"}, [])
    assert same.watch.headline == "No change is seen in alder since round 1, the baseline."
    assert (same.comparison.verdicts[0].changed > 0, same.tripped(["drift,version"])) == (True, [])
    assert watch.metric("drift") == watch.metric("misreports") == [0]
    series = watch.series()

    watch.change_judge(favours={"alder": 4})
    changed = watch.round()
    assert changed.report.headline == "alder got worse since round 1, the baseline"
    assert "away from the labels" in changed.tripped(["worse"])[0]
    assert watch.metric("drift") == watch.metric("worse") == [1]
    assert watch.metric("misreports") == [2]
    assert watch.series() == series
    # The metrics, the history and the round's own report have one figure.
    report = voirdire.read_report(watch.out / "rounds/000003")
    row = only(report.corrected_win_rates, judge="alder", model="alder-student")
    for name, value in ("raw_rate", row.raw), ("corrected_rate", row.value), ("gap", row.gap):
        assert watch.metric(name, model="alder-student", bound="value") == [pytest.approx(value)]
    assert voirdire.read_report(watch.out).run.watch == changed.watch
    assert "Win rate of alder-student" in (watch.out / "report.html").read_text()

    done = CliRunner().invoke(app, ["watch", "--out", str(watch.out), "--accept"])
    assert "Round 3 is the baseline" in done.output
    assert (watch.metric("drift"), watch.metric("baseline_round")) == ([0], [3])
    assert outcomes(watch.round()) == {"alder": "unchanged"}


def test_unchanged_rounds_are_pooled_and_may_be_pruned(watched):
    watch = watched(items=30)
    results = [watch.round() for _ in range(3)]
    folder, (second, third) = WatchFolder(watch.out), results[-1].watch.compared
    assert folder.unchanged_rows(second) == results[1].comparison.changes
    drifted = second.readings[0].model_copy(update={"outcome": "drift"})
    assert folder.unchanged_rows(second.model_copy(update={"readings": [drifted]})) == []
    shutil.rmtree(watch.out / "rounds/000003")
    assert folder.unchanged_rows(third) == []
    results.append(watch.round())
    accept_baseline(folder)
    results.append(watch.round())
    levels = [result.comparison.level for result in results[1:]]
    assert levels == [0.005, 0.002, 0.033 / 50, 0.005]


def test_a_new_version_is_reported_though_no_figure_moved(watched):
    watch = watched()
    watch.round()
    watch.change_judge(version="2")
    result = watch.round()
    assert result.watch.headline.startswith("A new version serves alder, though no figure")
    assert (result.tripped(["drift"]), len(result.tripped(["version"]))) == ([], 1)
    assert watch.metric("new_version") == [1]


def test_an_outage_is_a_failed_round_and_the_other_judge_is_still_compared(watched):
    watch = watched(judges=("alder", "birch"), pool={"patience_s": 0.3})
    watch.round()
    watch.simulator.change(faults=Faults(server_error=1, models=("alder",)))
    result = watch.round()
    assert (result.round.state, result.tripped(["drift", "changed=0.9"])) == ("failed", [])
    assert outcomes(result) == {"alder": "failed", "birch": "unchanged"}
    assert result.report.headline == "Round 2 failed, so it shows nothing about alder"
    assert any("alder" in note for note in result.round.notes)
    assert (watch.metric("failed"), watch.metric("drift")) == ([1, 0], [0, 0])
    assert watch.metric("raw_rate", judge="alder")
    assert watch.metric("last_round_timestamp_seconds") == [
        result.watch.rounds[0].ended.timestamp()
    ]
    watch.simulator.change(faults=Faults())
    assert [each.state for each in watch.round().watch.rounds] == ["complete", "failed", "complete"]


def test_each_round_has_the_whole_budget_and_one_that_it_cannot_cover_fails(watched):
    watch = watched()
    cost = watch.round().round.spent_usd
    settings = yaml.safe_load(watch.sweep.read_text())
    for budget, state in (9 * cost, "complete"), (cost / 2, "failed"):
        watch.sweep.write_text(yaml.safe_dump(settings | {"budget_usd": budget}))
        ended = watch.round().round
        assert (ended.state, 0 <= ended.spent_usd <= min(budget, 1.01 * cost)) == (state, True)
    assert "budget" in " ".join(ended.notes)


def test_a_stopped_or_killed_round_resumes_and_counts_once(watched, monkeypatch):
    watch = watched(pool={"max_concurrency": 1})
    watch.round()
    watch.change_judge(latency_s=0.05)

    async def some_calls():
        while watch.simulator.total("answered") < 20:
            await asyncio.sleep(0.01)

    with pytest.raises(Interrupted, match="resumes round 2"):
        watch.round(stop=some_calls)
    assert watch.simulator.total("answered") < 32
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):  # noqa: PT012
        patch.setattr("voirdire.pipeline.watch_folder.write_report", lambda *_: 1 / 0)
        watch.round()
    result = watch.round()
    assert [each.number for each in result.watch.rounds] == [1, 2]
    assert (watch.simulator.total("answered"), result.watch.complete) == (32, 2)


def test_edited_items_and_prompts_are_named_and_left_out(watched):
    watch = watched()
    watch.round()
    file = watch.folder / "chat.responses.jsonl"
    rows = [json.loads(line) for line in file.read_text().splitlines()]
    rows[0]["text"] += " Edited."
    file.write_text("\n".join(json.dumps(row) for row in rows if row["item"] != "7"))
    result = watch.round()
    assert (outcomes(result), result.comparison.items) == ({"alder": "unchanged"}, 6)
    assert "2 of alder's 14 verdicts are left out" in result.round.readings[0].changes[0]
    assert "differs in 1 of the 14 responses" in " ".join(result.round.notes)
    assert "1 item" in " ".join(result.round.notes)

    (watch.folder / "system.txt").write_text("Be strict.")
    settings = yaml.safe_load(watch.sweep.read_text())
    settings["models"]["alder"] |= {"system": "system.txt"}
    watch.sweep.write_text(yaml.safe_dump(settings))
    result = watch.round()
    assert result.watch.headline == "alder cannot be compared with round 1, the baseline."
    assert "`system` was not set, and is now system.txt" in " ".join(result.round.notes)
    assert "was edited since the baseline" in result.tripped(["drift"])[0]
    assert (watch.metric("not_compared"), watch.metric("drift")) == ([1], [0])

    settings["datasets"] = {"other": settings["datasets"]["chat"]}
    watch.sweep.write_text(yaml.safe_dump(settings))
    assert "The baseline has none of the verdicts" in watch.round().tripped(["worse"])[0]


def test_answers_and_gold_labels_are_made_once_and_the_judge_is_called_every_round(runner):
    models = {name: model() for name in "jxy"}
    oracle = {"oracle": {"panel": ["j"]}}
    runner.set_up(models, 4, oracle, candidates=["x", "y"], judges=["j"], probes=["padding"])
    watch_in_process(runner.sweep, runner.out)
    before = runner.simulator.counts()
    result = watch_in_process(runner.sweep, runner.out)
    paid = {k: n.answered - before[k].answered for k, n in runner.simulator.counts().items()}
    assert paid == {"j": 8 + 8, "x": 0, "y": 0}
    assert (outcomes(result), result.comparison.left_out) == ({"j": "unchanged"}, [])
    assert len({str(table(each, "responses")) for each in runner.out.glob("rounds/*")}) == 1


def test_a_folder_that_is_not_the_watchs_or_has_lost_its_baseline_costs_nothing(watched):
    watch = watched()
    with pytest.raises(InputError, match="not the --out folder of a watch"):
        accept_baseline(WatchFolder(watch.out))
    watch.round()
    watch.round()
    paid = watch.simulator.total("answered")
    with pytest.raises(InputError, match="a folder of its own"):
        watch_in_process(watch.sweep, watch.out / "rounds/000001")
    with pytest.raises(InputError, match="is the folder of a watch"):
        run_in_process(watch.sweep, watch.out)
    shutil.rmtree(watch.out / "rounds/000001")
    with pytest.raises(InputError, match=r"is the baseline, and its files are gone.*--accept"):
        watch.round()
    assert accept_baseline(WatchFolder(watch.out)).baseline == 2
    state = json.loads((watch.out / "watch.json").read_text())
    for fields, error in ({"format": 2}, InputError), ({"rounds": 1}, StoreError):
        (watch.out / "watch.json").write_text(json.dumps(state | fields))
        with pytest.raises(error, match=r"watch\.json is (in format 2|damaged)"):
            watch.round()
    assert watch.simulator.total("answered") == paid


def test_a_period_needs_a_unit():
    assert list(map(period_in_seconds, ["24h", "90 m", "0.5D", "1w"])) == [
        86400,
        5400,
        43200,
        604800,
    ]
    for text in "24", "0h", "-1h", "daily":
        with pytest.raises(InputError, match="as in 24h"):
            period_in_seconds(text)
