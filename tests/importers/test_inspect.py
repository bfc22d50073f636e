"""Logs that Inspect wrote, and the forms of its older versions."""

import gzip
import io
import json
import zipfile
from pathlib import Path

import pytest

from voirdire import InputError, analyze
from voirdire.importers.load import load_tables

LOGS = Path(__file__).parent / "files/inspect"
QA, FACT = "mockllm/judge (model_graded_qa)", "mockllm/judge (model_graded_fact)"


@pytest.fixture
def log():
    return json.loads(gzip.decompress((LOGS / "failed.json.gz").read_bytes()))


def scores(source, **options):
    found = {}
    for row in load_tables(data=source, **options).scores.sort_by("item").to_pylist():
        found.setdefault(row["judge"], []).append(row["score"])
    return found


def test_the_mean_score_is_inspects_accuracy():
    [row] = analyze(LOGS / "graded.eval", resamples=100).mean_scores
    assert (row.dataset, row.judge, row.model) == ("capitals", "mockllm/judge", "mockllm/small")
    assert row.value == 0.6875


def test_epochs_share_a_unit_and_a_matcher_is_the_ground_truth():
    tables = load_tables(data=LOGS / "graded.eval")
    items = {row["item"]: row for row in tables.items.to_pylist()}
    assert (items["1/epoch-2"]["unit"], items["1"]["answer"]) == ("1", "Paris")
    assert items["chat"]["prompt"] == "System: Be brief.\n\nUser: Capital of Norway?"
    wrong = [row["text"] for row in tables.responses.to_pylist() if not row["correct"]]
    assert wrong == ["Lyon", "Lyon"]
    assert tables.warnings == ("Inspect's `includes` scorer is taken as the ground truth.",)


@pytest.mark.parametrize("name", ["failed.eval", "failed.json.gz"])
def test_a_graders_failure_is_never_a_zero(name):
    assert scores(LOGS / name) == {QA: [1, 1, 0, None], FACT: [1, None, 0, 0]}
    assert load_tables(data=LOGS / name).same_model == dict.fromkeys([QA, FACT], "mockllm/judge")


def test_each_member_of_a_panel_is_a_judge():
    assert scores(LOGS / "panel.eval") == {
        "mockllm/a": [1, 1, 0, 1],
        "mockllm/b": [1, 0, 0, 1],
        "mockllm/c": [0, 0, None, 1],
    }
    [warning] = load_tables(data=LOGS / "panel.eval").warnings
    assert "own accuracy for `model_graded_qa` is 0.5" in warning


def test_a_model_that_grades_itself_is_its_own_kin():
    assert analyze(LOGS / "self.eval", resamples=100).findings[0].kin == ["mockllm/small"]


def test_an_old_log_with_no_events_and_failures_marked_incorrect(log):
    log["results"]["scores"][0]["metrics"]["accuracy"]["value"] = 0.5
    for sample in log["samples"]:
        del sample["events"], sample["scores"]["model_graded_fact"]
    log["samples"][-1]["scores"]["model_graded_qa"]["value"] = "I"
    assert scores([log]) == {"mockllm/judge": [1, 1, 0, None]}
    assert "is 0.5. The mean score here leaves out" in load_tables(data=[log]).warnings[0]


def test_an_attachment_is_put_in_its_place(log):
    sample = log["samples"][0]
    sample["attachments"]["key"] = "Long text"
    sample["output"]["choices"][0]["message"]["content"] = [{"text": "attachment://key"}]
    assert load_tables(data=[log]).responses["text"][0].as_py() == "Long text"


def test_each_part_of_a_value_is_a_judge(log):
    for sample in log["samples"]:
        sample["scores"] = {"model_graded_qa": {"value": {"tone": "0.5", "facts": True}}}
    assert list(scores([log]).values()) == [[0.5] * 4, [1] * 4]


def test_scorers_that_call_no_model_need_a_judges_name(log):
    for sample in log["samples"]:
        sample["scores"] = {"match": {"value": "C"}}
    with pytest.raises(InputError, match=r"no scorer \(match\) called a model.*--judge"):
        analyze([log])
    assert scores([log], judge="match") == {"match": [1] * 4}


def test_an_unfinished_deflated_log(log, write):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_journal/start.json", json.dumps({k: log[k] for k in ("eval", "plan")}))
        archive.writestr("samples/1_epoch_1.json", json.dumps(log["samples"][0]))
        archive.writestr("samples/2_epoch_1.json", json.dumps(log["samples"][1] | {"scores": None}))
    path = write(data.getvalue(), "renamed.zip")
    assert scores(path) == {QA: [1], FACT: [1]}
    unfinished, unscored = load_tables(data=path).warnings
    assert ("did not finish" in unfinished, "no score: 1" in unscored) == (True, True)


def test_a_damaged_log_is_refused(write):
    data = (LOGS / "self.eval").read_bytes()
    middle = data.index(b"samples/2_epoch_1.json") + 500
    for damaged in data[:-100], data[:middle] + b"\0" * 8 + data[middle + 8 :]:
        with pytest.raises(InputError, match="Inspect log is damaged"):
            load_tables(data=write(damaged, "log.eval"))
