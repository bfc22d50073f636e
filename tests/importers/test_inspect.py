"""Logs that Inspect wrote, and the forms of its older versions."""

import gzip
import io
import json
import zipfile
from pathlib import Path

import pytest

from tests.importers.reading import cells, mean_scores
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


def short_log(values, questions="1234", **spec):
    """A log with no events, and one sample for each value."""
    reply = {"choices": [{"message": {"content": f"Written with {list(spec)}"}}]}
    samples = [
        {"id": n, "input": f"Q{q}", "output": reply, "scores": {"model_graded_qa": {"value": v}}}
        for n, (q, v) in enumerate(zip(questions, values, strict=True), 1)
    ]
    spec = {"task": "t", "model": "small", "model_roles": {"grader": {"model": "judge"}}} | spec
    return {"status": "success", "plan": {}, "results": {}, "eval": spec, "samples": samples}


@pytest.fixture
def folder(write):
    def folder(*logs):
        paths = [write(json.dumps(log), f"logs/{n}.json") for n, log in enumerate(logs)]
        return paths[0].parent

    return folder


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


def test_a_sample_that_ended_in_an_error_is_no_score():
    log = short_log("CCCI")
    log["samples"][-1]["error"] = {"message": "The sandbox stopped."}
    assert scores([log]) == {"judge": [1, 1, 1]}


def test_a_fallback_is_credited_with_what_it_wrote(log):
    for event in log["samples"][0]["events"]:
        if event["event"] == "model":
            event["output"]["fallback"] = {"fallback_model": f"spare-{event['model'][8:]}"}
    first = {row for row in cells(load_tables(data=[log]).scores, "item model judge") if "1" in row}
    assert first == {
        ("1", "mockllm/spare-small", f"mockllm/spare-judge (model_graded_{kind})")
        for kind in ("qa", "fact")
    }


@pytest.mark.parametrize("values", [["PASS", "pass", "Passed.", "FAIL"], "PPPF"])
def test_passes_and_fails_are_grades(values):
    assert scores([short_log(values)]) == {"judge": [1, 1, 1, 0]}


@pytest.mark.parametrize(
    ("setting", "name"),
    [
        ({"task_args": {"style": "careful"}}, "small (style=careful)"),
        ({"model_generate_config": {"temperature": 0.5}}, "small (temperature=0.5)"),
        ({"model_roles": {"grader": "judge", "critic": {"model": "x"}}}, "small (critic=x)"),
        ({"task_args": {"system": "Think, and then think again. " * 3}}, "small (system 1)"),
        ({"task_args": {"notes": "/home/ann/notes.txt"}}, "small (notes 1)"),
    ],
)
def test_a_variant_is_named_by_its_setting_if_that_is_short_and_plain(folder, setting, name):
    logs = folder(short_log("CIII"), short_log("CCCI", **setting))
    assert mean_scores(logs) == {"small": 0.25, name: 0.75}


@pytest.mark.parametrize(
    "setting",
    [
        {"model_generate_config": {"max_connections": 5, "seed": 1}},
        {"model_args": {"api_key": "k"}},
    ],
)
def test_a_setting_that_changes_no_answer_makes_no_variant(folder, setting):
    assert mean_scores(folder(short_log("CIII"), short_log("CCCI", **setting))) == {"small": 0.5}


def test_an_edited_question_is_another_item_unless_an_items_table_has_its_id(folder):
    logs = folder(short_log("CIII"), short_log("CCCI", "1235", model="large"))
    assert mean_scores(logs) == {"small": 0.25, "large": 0.75}
    assert ("4/version-2", "Q5") in cells(load_tables(data=logs).items, "item prompt")
    stated = load_tables(data=logs, items=[{"item": 4, "prompt": "Q4"}])
    assert cells(stated.scores, "item") == {(item,) for item in "1234"}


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


def test_a_reply_keeps_its_tool_calls(folder):
    log = short_log("C", "1")
    call = {"id": "1", "function": "forecast", "arguments": {"city": "Oslo"}}
    log["samples"][0]["output"]["choices"][0]["message"] = {"content": "", "tool_calls": [call]}
    assert load_tables(data=folder(log)).responses["text"].to_pylist() == [json.dumps([call])]
