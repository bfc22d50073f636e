"""Each folder here is a sweep as a release stored it. Every later version must open it whole."""

import json
import shutil
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import voirdire
from tests.sweeps import run_in_process
from voirdire.simulation.config import SimulatorConfig
from voirdire.simulation.host import simulate
from voirdire.simulation.judges import SimulatedModel
from voirdire.store.call_log import CallLog
from voirdire.store.storage import Storage

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/sweep.yaml"))
every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def is_within(old, new):
    """Whether all of `old` is in `new`, which may have gained fields."""
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


def replies(out):
    return sorted(pq.read_table(out / "calls")["key"].to_pylist())


@every_release
def test_its_report_opens_whole(release):
    stored = json.loads((release / "out/report.json").read_text())
    assert is_within(stored, voirdire.read_report(release / "out").model_dump(mode="json"))


@pytest.mark.slow
@every_release
def test_its_sweep_resumes_without_a_call(release, tmp_path):
    """No provider is listening, so a call would leave the sweep incomplete."""
    copy = shutil.copytree(release, tmp_path / "copy")
    before, after = (
        voirdire.read_report(release / "out"),
        run_in_process(copy / "sweep.yaml", copy / "out"),
    )
    assert (after.run.state, after.run.spent_usd) == (
        "complete",
        pytest.approx(before.run.spent_usd),
    )
    assert replies(copy / "out") == replies(release / "out")
    for table in release.glob("out/*/part-0.parquet"):
        old = pq.read_table(table)
        assert pq.read_table(copy / table.relative_to(release)).select(old.column_names) == old


@pytest.mark.slow
@every_release
def test_an_unfinished_folder_pays_only_for_what_it_lacks(release, tmp_path):
    """A judge's cap is raised too, which must not call again for any whole reply."""
    copy = shutil.copytree(release, tmp_path / "copy")
    calls = pq.read_table(copy / "out/calls")
    lost = calls.filter(pc.field("stage") == "judge")["key"].to_pylist()[::2]
    shutil.rmtree(copy / "out/calls")
    CallLog(Storage(copy / "out")).append(calls.filter(~pc.field("key").isin(lost)))
    sweep = copy / "sweep.yaml"
    sweep.write_text(sweep.read_text().replace("reasoned}", "reasoned, max_output_tokens: 3000}"))
    models = dict.fromkeys(["alder", "birch", "cedar", "hazel"], SimulatedModel())
    with simulate(SimulatorConfig(models=models), port=28471) as simulator:
        run = run_in_process(sweep, copy / "out").run
        assert run.state == "complete", run.notes
        assert simulator.total("requests") == len(lost) > 0


@every_release
def test_its_tables_can_be_analysed(release):
    stored = voirdire.read_report(release / "out").win_rates
    again = voirdire.analyze(release / "out/judgments").win_rates
    assert [row.value for row in again] == pytest.approx([row.value for row in stored])
