"""Each folder here is a sweep as a release stored it. Every later version must open it whole."""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import voirdire
from tests.sweeps import run_in_process
from voirdire.migrations import REPORT_VERSION, upgrade_report
from voirdire.pipeline.cost_estimate import estimate_cost
from voirdire.pipeline.inputs import SweepInputs
from voirdire.report.export import is_export
from voirdire.report.files import parse_report, write_report
from voirdire.report.gates import tripped
from voirdire.report.overview import Overview
from voirdire.simulation.config import SimulatorConfig
from voirdire.simulation.host import simulate
from voirdire.simulation.judges import SimulatedModel
from voirdire.store.call_log import CallLog
from voirdire.store.ownership import is_own
from voirdire.store.storage import Storage
from voirdire.tables.write_csv import csv_bytes

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/sweep.yaml"))
every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def is_within(old, new):
    """Whether all of `old` is in `new`, which may have gained fields."""
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


def stored_report(release):
    return json.loads((release / "out/report.json").read_text())


def replies(out):
    return sorted(pq.read_table(out / "calls")["key"].to_pylist())


@every_release
def test_its_report_opens_whole(release):
    stored, read = stored_report(release), voirdire.read_report(release / "out")
    assert read.schema_version == REPORT_VERSION
    del stored["schema_version"]
    assert set(stored.pop("unknown_models", [])) <= set(read.unstated_models)
    assert len(stored.pop("disputes")) == len(read.cases)
    for finding in stored["findings"]:
        finding.pop("verdict", None)
    for name in "tilt", "tilt_scores", "corrected_win_rates":
        for row in stored.get(name, []):
            row.pop("guard", None)
            assert row.pop("caveat") is None
    assert is_within(stored, read.model_dump(mode="json"))


@every_release
def test_an_upgrade_leaves_no_removed_field_and_is_done_once(release):
    stored = stored_report(release)
    upgraded = upgrade_report(stored, "report.json")
    assert stored == stored_report(release)
    assert is_within(upgraded, voirdire.read_report(release / "out").model_dump(mode="json"))
    assert upgrade_report(upgraded, "report.json") == upgraded


@every_release
def test_its_report_is_recognised_before_and_after_it_is_written_again(release):
    files = {"old": (release / "out/report.json").read_bytes()}
    write_report(voirdire.read_report(release / "out"), files.__setitem__)
    assert is_own("report.json", pa.BufferReader(files["old"]))
    assert is_own("report.json", pa.BufferReader(files["report.json"]))


def edited(version, finding=None, **fields):
    """Read a release's report, with these fields changed in it and in its first finding."""
    stored = stored_report(Path(__file__).parent / version)
    stored["findings"][0] |= finding or {}
    return parse_report(json.dumps(stored | fields).encode(), "report.json")


@pytest.mark.parametrize(
    ("verdict", "expected"),
    [
        ("favours_kin", ("favours_kin", 0.1, "kin_effect")),
        ("no_evidence", ("bounded", 0.1, "kin_effect")),
        ("cannot_tell", ("untested", None, None)),
    ],
)
def test_a_finding_stored_before_there_were_grades_gets_one(verdict, expected):
    finding = edited("0.1.0", {"verdict": verdict, "high": 0.1}).findings[0]
    assert (finding.grade, finding.bound, finding.basis) == expected


@pytest.mark.parametrize(
    ("p", "expected"), [(0.3, ("bounded", "tilt", 0.3)), (0.03, ("suspected", "kin_effect", 0.1))]
)
def test_a_tilted_judge_is_suspected_only_if_its_own_test_says_so(p, expected):
    stored = {"grade": "tilted", "bound": 0.4, "basis": "tilt", "tilt": 0.3, "value": 0.1}
    finding = edited("0.2.0", stored | {"p_one_sided": p}).findings[0]
    assert (finding.grade, finding.basis, finding.estimate, finding.bound) == (*expected, 0.4)


def test_a_stored_figure_from_doubted_labels_keeps_its_caveat_and_is_not_shown():
    row = {"dataset": None, "judge": "alder", "model": "birch", "value": 0.04, "caveat": "Biased."}
    report = edited("0.2.0", judges=["alder"], corrected_win_rates=[row])
    assert [(row.value, row.reason) for row in report.corrected_win_rates] == [(0.04, "Biased.")]
    assert Overview(report).corrected == []


def test_undeclared_models_still_trip_the_lineage_gate():
    report = edited("0.1.0", unknown_models=["hazel"])
    assert report.unstated_models == ["hazel"]
    assert "origin of hazel" in tripped(report, ["lineage"])[0]
    both = edited("0.2.0", unknown_models=["hazel"], unstated_models=["birch", "hazel"])
    assert both.unstated_models == ["birch", "hazel"]


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"schema_version": REPORT_VERSION + 1}, "Upgrade voirdire"),
        ({"findings": 3}, "damaged at findings"),
        ({"findings": [3]}, "damaged at findings.0"),
        ({"finding": {"verdict": ["?"]}}, "damaged at findings.0.grade"),
    ],
)
def test_a_later_or_damaged_report_is_refused(change, error):
    with pytest.raises(voirdire.InputError, match=error):
        edited("0.1.0", **change)


@every_release
def test_its_exported_findings_can_be_replaced_but_not_a_users_column(release):
    """An export has the required fields first, and `verdict` was one of them."""
    report, fields = voirdire.read_report(release / "out"), stored_report(release)["findings"][0]
    required = ["dataset", "judge", "verdict", "kin", "summary", "advice"]
    exported = [*required, *(name for name in fields if name not in required)]
    users = [*report.table("findings").column_names, "verdict"]
    for columns, expected in (exported, True), (users, False):
        assert (
            is_export(report, "findings.csv", pa.BufferReader(csv_bytes(columns, []))) == expected
        )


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
        new = pq.read_table(copy / table.relative_to(release)).select(old.column_names)
        assert new.schema == old.schema
        assert sorted(new.to_pylist(), key=repr) == sorted(old.to_pylist(), key=repr)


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


@pytest.mark.slow
def test_a_folder_keeps_the_pairs_that_it_planned_before_families_were_kin(tmp_path):
    copy = shutil.copytree(Path(__file__).parent / "0.2.0-sparse", tmp_path / "copy")
    inputs = SweepInputs.read(copy / "sparse.yaml")
    planned = [each.pairs(["gpt-4o"]) for each in (inputs, inputs.in_folder(Storage(copy / "out")))]
    assert len({(each.first.tobytes(), each.second.tobytes()) for each in planned}) == 2
    assert not any(load.calls for load in estimate_cost(inputs, Storage(copy / "out")).loads)
    for _ in range(2):
        report = run_in_process(copy / "sparse.yaml", copy / "out")
        assert (report.run.state, report.findings[0].kin) == ("complete", ["cousin", "gpt-4o-mini"])
    assert voirdire.analyze(data=copy / "out").findings[0].kin == ["cousin", "gpt-4o-mini"]


@every_release
def test_its_tables_can_be_analysed(release):
    stored = voirdire.read_report(release / "out").win_rates
    again = voirdire.analyze(release / "out/judgments").win_rates
    assert [row.value for row in again] == pytest.approx([row.value for row in stored])


def test_an_early_stop_is_read_from_the_note_of_version_1():
    stored = json.loads((RELEASES[-1] / "out/report.json").read_text())
    assert upgrade_report(stored, "report.json")["run"]["stopped_short_of"] is None
    stored["run"]["notes"].append("Stopped after 1,200 of 14,400 judgments, when all was settled.")
    run = upgrade_report(stored, "report.json")["run"]
    assert run["stopped_short_of"] == 14_400
    assert {each["stage"] for each in run["usage"] if each["audited"]} == {"judge", "score"}


def test_a_disputed_pair_of_version_1_becomes_a_case():
    texts = {"prompt": "Why?", "model_text": "x" * 1999 + "…", "opponent_text": None}
    pair = {"dataset": "d", "item": "1", "judge": "alder", "model": "alder", "opponent": "birch"}
    votes = {"vote": 0.9, "peer_vote": 0.25, "peers": 2, "oracle": "opponent"}
    report = edited("0.2.0", disputes=[pair | votes | texts])
    [case] = report.cases
    assert is_within(pair | texts, case.model_dump())
    assert (case.value, case.peer_value, case.peers, case.label) == (0.9, 0.25, 2, 0)
    assert (case.kinds[:2], case.whole) == (["kin_against_labels", "kin_against_peers"], False)
    files = {}
    write_report(report, files.__setitem__)
    assert b"cut their texts at 2,000 characters" in files["report.html"]
    assert b"The labels say: birch" in files["report.html"]
