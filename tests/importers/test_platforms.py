"""The traps in the evaluation platforms' exports. tests/real has files that they wrote."""

import csv
import json

import pandas as pd
import pytest

from tests.importers.reading import cells, mean_scores
from voirdire.errors import InputError
from voirdire.importers.load import load_tables


def assessment(source, value, name="correct", **fields):
    origin = {"source_type": source, "source_id": "openai:/j" if "JUDGE" in source else name}
    return {"assessment_name": name, "feedback": {"value": value}, "source": origin} | fields


def trace(number, *assessments, run="r1", model="bot", text="Paris"):
    texts = {
        "mlflow.spanInputs": {"q": f"Q{number}"},
        "mlflow.spanOutputs": text,
        "mlflow.llm.model": model,
    }
    info = {"trace_id": f"{run}-{number}", "trace_metadata": {"mlflow.sourceRun": run}}
    spans = [{"attributes": {name: json.dumps(value) for name, value in texts.items()}}]
    return {"info": info | {"assessments": list(assessments)}, "data": {"spans": spans}}


def said(tables, words):
    return any(words in note for note in tables.warnings)


OVERRIDDEN = trace(
    0,
    assessment("LLM_JUDGE", "yes", assessment_id="a", valid=False),
    assessment("HUMAN", "no", assessment_id="b", overrides="a"),
)


def test_an_overridden_verdict_is_still_the_judges_and_the_override_is_set_aside():
    revised = assessment("HUMAN", "yes", assessment_id="c", valid=False)
    later = assessment("HUMAN", "no", assessment_id="d", overrides="c")
    tables = load_tables(data=[OVERRIDDEN, trace(1, assessment("AI_JUDGE", "yes"), revised, later)])
    assert cells(tables.scores, "item judge model score") == {
        ("Q0", "j", "bot", 1),
        ("Q1", "j", "bot", 1),
    }
    assert cells(tables.labels, "item score picked") == {("Q0", 0, "override"), ("Q1", 0, None)}


@pytest.mark.parametrize(
    ("columns", "picked"), [({}, "override"), ({"picked": "value:random"}, "random")]
)
def test_labels_that_only_confirm_the_judge_beside_overrides_are_no_sample(columns, picked):
    confirmed = trace(1, assessment("LLM_JUDGE", "yes"), assessment("HUMAN", "yes"))
    labels = load_tables(data=[OVERRIDDEN, confirmed], columns=columns).labels
    assert labels["picked"].to_pylist() == [picked] * 2


def test_code_is_no_judge_unless_it_is_named_but_its_record_of_a_failed_judge_counts():
    crashed = assessment("CODE", None) | {"feedback": {"error": {"error_message": "boom"}}}
    rows = [
        trace(0, assessment("LLM_JUDGE", "no"), assessment("CODE", True, "exact")),
        trace(1, crashed),
    ]
    tables = load_tables(data=rows, judge="j")
    assert cells(tables.scores, "judge criterion score") == {
        ("j", "correct", 0),
        ("j", "correct", None),
    }
    assert said(tables, "since code gave them: 'exact'")
    named = load_tables(data=rows, judge="k", columns={"score": "exact"}).scores
    assert cells(named, "judge criterion score") == {("k", "exact", 1)}
    labels = load_tables(data=rows, columns={"labels.score": "exact"}).labels
    assert cells(labels, "criterion score") == {("correct", 1)}
    with pytest.raises(InputError, match="Did you mean 'exact'"):
        load_tables(data=rows, columns={"score": "exakt"})


@pytest.mark.parametrize(
    ("name", "criterion"),
    [("human_correct", "correct"), ("Human", "correct"), ("thumbs", "thumbs")],
)
def test_labels_join_the_criterion_that_their_name_gives(name, criterion):
    rows = [trace(0, assessment("LLM_JUDGE", "no"), assessment("HUMAN", True, name))]
    assert load_tables(data=rows).labels["criterion"].to_pylist() == [criterion]
    renamed = load_tables(data=rows, columns={"criterion.correct": name}).labels
    assert renamed["criterion"].to_pylist() == ["correct"]


@pytest.mark.parametrize(
    ("model", "given", "names"),
    [
        ("bot", None, {"bot (old)", "bot (new)"}),
        (None, "x", {"x (old)", "x (new)"}),
        (None, None, {"old", "new"}),
    ],
)
def test_two_experiments_are_two_candidates_on_the_same_items(model, given, names):
    rows = [
        trace(n, assessment("LLM_JUDGE", "yes"), run=run, model=model)
        for run in ("old", "new")
        for n in (0, 1)
    ]
    tables = load_tables(data=rows, model=given)
    assert cells(tables.scores, "item model") == {(f"Q{n}", name) for n in (0, 1) for name in names}
    assert {*tables.same_model.values()} == {model or given} - {None}


def test_labels_in_a_sheet_of_their_own_may_name_traces(write):
    rows = [trace(0, assessment("LLM_JUDGE", "yes"), run=run) for run in ("old", "new")]
    tables = load_tables(data=rows, labels=write("trace_id,score\nnew-0,fail\nother,pass\n"))
    assert cells(tables.labels, "item model criterion score") == {("Q0", "bot (new)", "correct", 0)}
    assert said(tables, "no judge assessed their traces: 1")


def deepeval(success, score, judge="j", **hyperparameters):
    metric = {
        "name": "correct [GEval]",
        "score": score,
        "success": success,
        "evaluationModel": judge,
    }
    case = {"name": "test_case_0", "input": "Q", "actualOutput": "A", "metricsData": [metric]}
    return json.dumps({"testCases": [case], "hyperparameters": {"model": "bot"} | hyperparameters})


def test_deepevals_runs_are_named_by_their_settings_and_give_verdicts_or_scores(write):
    paths = [
        write(deepeval(False, 0.4, top_k=1), "a.json"),
        write(deepeval(True, 0.8, top_k=5), "b.json"),
    ]
    assert mean_scores(paths) == {"bot (top_k=1)": 0, "bot (top_k=5)": 1}
    assert said(load_tables(data=paths), "--column score=score")
    assert load_tables(data=paths, columns={"score": "score"}).scores["score"].to_pylist() == [
        0.4,
        0.8,
    ]


def test_the_same_responses_under_another_judge_are_one_candidate(write):
    paths = [write(deepeval(True, 1, judge), f"{judge}.json") for judge in "jk"]
    assert cells(load_tables(data=paths).scores, "item judge model") == {
        ("Q", j, "bot") for j in "jk"
    }


def test_deepevals_conversations_and_tools_are_kept():
    metrics = [{"name": "helpful", "success": False, "error": "boom", "evaluationModel": "j"}]
    turns = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": "Done", "toolsCalled": [{"name": "refund"}]},
    ]
    run = {"testCases": [], "conversationalTestCases": [{"turns": turns, "metricsData": metrics}]}
    tables = load_tables(data=[{"testRunData": run}], model="m")
    assert cells(tables.scores, "item score") == {("Hi", None)}
    assert all(part in tables.responses["text"][0].as_py() for part in ("refund", "Done"))


def phoenix(name, label, score):
    annotation = {"name": name, "annotator_kind": "LLM", "label": label, "score": score}
    return [
        {
            "example_id": "e",
            "repetition_number": 1,
            "input": {},
            "output": "A",
            "annotations": [annotation],
        }
    ]


@pytest.mark.parametrize(
    ("annotation", "columns", "expected"),
    [
        (("hallucination", "hallucinated", 1.0), {}, [0]),
        (("toxicity", "non-toxic", 0.0), {}, [1]),
        (("toxicity", None, 0.25), {}, []),
        (("toxicity", None, 0.25), {"lower_is_better": "toxicity"}, [0.75]),
        (("toxicity", None, 0.25), {"higher_is_better": "toxicity"}, [0.25]),
        (("tone", "warm", None), {}, []),
        (("tone", "warm", None), {"score.pass": "Warm"}, [1]),
    ],
)
def test_a_value_is_used_only_if_its_meaning_is_known(annotation, columns, expected):
    tables = load_tables(data=phoenix(*annotation), columns=columns)
    assert tables.scores["score"].to_pylist() == expected
    assert said(tables, "Left out") == (not expected)


def langfuse(source, value, **fields):
    return {
        "traceId": "t",
        "name": "correct",
        "source": source,
        "dataType": "BOOLEAN",
        "value": value,
    } | fields


@pytest.mark.parametrize("spell", [str, json.dumps])
def test_langfuses_csv_with_categories_and_a_file_of_observations(tmp_path, spell):
    category = {"dataType": "CATEGORICAL", "stringValue": "correct", "observationId": ""}
    files = {
        "scores": [
            langfuse("EVAL", 0, **category),
            langfuse("API", 0, **category | {"name": "thumbs"}),
        ],
        "observations": [
            {
                "id": "2",
                "traceId": "t",
                "parentObservationId": "1",
                "model": "bot",
                "input": "inner",
                "output": "x",
            },
            {
                "id": "1",
                "traceId": "t",
                "parentObservationId": "",
                "model": "",
                "input": "Q",
                "output": "A",
            },
        ],
    }
    for name, rows in files.items():
        with (tmp_path / f"{name}.csv").open("w") as file:
            csv.writer(file).writerows([rows[0], *(map(spell, row.values()) for row in rows)])
    tables = load_tables(data=tmp_path, judge="j")
    assert cells(tables.scores, "item judge model criterion score") == {
        ("Q", "j", "bot", "correct", 1)
    }
    assert tables.responses["text"].to_pylist() == ["A"]
    assert said(tables, "does not say that a judge gave them: 'thumbs'")


def test_scores_of_an_unknown_source_are_a_judges_once_it_is_named():
    assert not load_tables(data=[langfuse("API", 1)]).scores
    scores = load_tables(data=[langfuse("API", 1)], judge="j", model="m").scores
    assert cells(scores, "item judge model score") == {("t", "j", "m", 1)}


def feedback(run, score, kind="model", **fields):
    return {
        "run_id": run,
        "session_id": run,
        "key": "k",
        "score": score,
        "feedback_source": {"type": kind},
    } | fields


def test_langsmiths_corrections_and_comparisons():
    tables = load_tables(data=[feedback("old", 1, correction={"score": 0})], judge="j")
    assert (cells(tables.scores, "score"), cells(tables.labels, "score picked")) == (
        {(1,)},
        {(0, "override")},
    )
    group = {"comparative_experiment_id": "c", "feedback_group_id": "g"}
    rows = [
        feedback(run, score, kind, **group)
        for kind in ("model", "app")
        for run, score in (("old", 0), ("new", 1))
    ]
    tables = load_tables(data=rows, judge="j")
    assert not tables.scores
    assert (
        cells(tables.judgments, "first second winner")
        == cells(tables.labels, "first second winner")
        == {("new", "old", "first")}
    )


def test_a_mean_of_the_judges_and_peoples_feedback_is_refused():
    frame = pd.DataFrame(
        {"input.q": list("abcde"), "feedback.k": [1, 0, 0.5, 1, 1], "execution_time": 1}
    )
    with pytest.raises(InputError, match=r"row 3: `feedback.k` is 0.5"):
        load_tables(data=frame, judge="j")
    assert len(load_tables(data=frame, judge="j", columns={"score": "k"}).scores) == 5


def test_a_list_that_a_spreadsheet_cut_short_is_named_with_its_row(write):
    with pytest.raises(InputError, match="line 2: `assessments` is not a list"):
        load_tables(data=write('trace_id,assessments\nt,"[{""assessment_name"": "\n'))


def test_label_studios_pairs_and_argillas_rankings():
    pair, selected = (
        {"item": 1, "first": "x", "second": "y"},
        {"result": [{"value": {"selected": "right"}}]},
    )
    skipped = {"result": [{"value": {"selected": "left"}}], "was_cancelled": True}
    ranked = [
        {"value": ["response_b", "response_a"]},
        {"value": [{"value": "a", "rank": 2}, {"value": "b", "rank": 1}]},
    ]
    for rows in (
        [{"id": 9, "data": pair, "annotations": [selected, skipped, selected]}],
        [{"id": "r", "fields": {}, "metadata": pair, "responses": {"better": ranked}}],
    ):
        labels = load_tables(data=rows, judge="j").labels
        assert (
            labels.select(["item", "winner"]).to_pylist() == [{"item": "1", "winner": "second"}] * 2
        )


@pytest.mark.parametrize("spell", [str, str.upper, lambda name: name.replace("_", " ").title()])
def test_phoenixs_csv_under_headers_that_were_typed_again(write, spell):
    names = "example_id repetition_number output annotation_a_annotator_kind annotation_a_score"
    sheet = write(",".join(map(spell, names.split())) + "\ne,1,A,LLM,0.5\nf,1,B,LLM,error\n")
    assert load_tables(data=sheet).scores["score"].to_pylist() == [0.5, None]


def test_a_judges_verdict_that_a_task_shows_is_not_its_label():
    answer = {"result": [{"from_name": "fine", "value": {"choices": ["No"]}}]}
    task = {"data": {"item": 1, "verdict": "pass"}, "annotations": [answer]}
    given = {"scores": [task["data"]], "labels": [task], "judge": "j", "model": "m"}
    tables = load_tables(**given, columns={"score": "verdict"})
    assert (cells(tables.scores, "score"), cells(tables.labels, "score")) == ({(1,)}, {(0,)})


def test_argillas_discarded_responses_are_left_out_of_a_frame_that_was_saved(tmp_path):
    answers = {"q.responses": ["yes", "no"], "q.responses.users": ["ann", "bob"]}
    record = {"id": 1, **answers, "q.responses.status": ["submitted", "discarded"]}
    pd.DataFrame([record]).to_csv(path := tmp_path / "records.csv")
    assert cells(load_tables(labels=path, model="m").labels, "item score") == {("1", 1)}


def test_a_case_with_no_request_and_no_id_is_named_after_its_row():
    rows = [row | {"example_id": None} for row in phoenix("correct", "pass", 1)]
    assert load_tables(data=rows).scores["item"].to_pylist() == ["row 1"]


def test_no_mapping_is_proposed_for_labels_that_name_no_item():
    task = {"data": {"text": "A"}, "annotations": [{"result": [{"value": {"rating": 4}}]}]}
    with pytest.raises(InputError, match="Map yours"):
        load_tables(data=[task])
