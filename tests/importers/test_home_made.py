"""Files in layouts of the user's own, read through the mapping."""

import json
import shlex

import pandas as pd
import pytest
from typer.testing import CliRunner

from tests.importers.reading import cells
from tests.tables.test_files import delimited
from voirdire.cli.app import app
from voirdire.errors import InputError
from voirdire.importers.load import load_tables
from voirdire.store.results import read_snapshot

NAMES = {"judge": "j", "model": "m"}
RUBRIC = {("1", "accurate", 1), ("1", "polite", 0), ("2", "accurate", 0), ("2", "polite", 1)}


@pytest.fixture(params=["rows", "json", "csv", "pandas", "parquet"])
def saved(request, tmp_path):
    """Give rows as each program would keep them. pandas writes objects in Python's notation."""

    def save(rows):
        path = tmp_path / "mine"
        if request.param == "rows":
            return rows
        if request.param == "json":
            path.write_text(json.dumps(rows))
        elif request.param == "csv":
            text = [
                [json.dumps(c) if isinstance(c, dict | list) else c for c in r.values()]
                for r in rows
            ]
            path.write_text(delimited([list(rows[0]), *text]))
        elif request.param == "pandas":
            pd.DataFrame(rows).to_csv(path)
        else:
            pd.DataFrame(rows).to_parquet(path)
        return path

    return save


def rubric_rows(layout):
    return [{"item": 1} | layout(True, False), {"item": 2} | layout(False, True)]


@pytest.mark.parametrize(
    ("layout", "columns"),
    [
        (lambda a, p: {"accurate": a, "polite": p}, {"score": "accurate, polite"}),
        (lambda a, p: {"accurate_ok": a, "polite_ok": p}, {"score": "{criterion}_ok"}),
        (lambda a, p: {"c": {"accurate": a, "polite": p}}, {"score": "c.*"}),
        (lambda a, p: {"score": {"accurate": a, "polite": p, "reasoning": "So."}}, {}),
        (
            lambda a, p: {
                "r": {"accurate": {"pass": a, "reason": "x"}, "polite": {"pass": p, "reason": "y"}}
            },
            {"score": "r"},
        ),
        (
            lambda a, p: {
                "r": [{"criterion": "accurate", "met": a}, {"criterion": "polite", "met": p}]
            },
            {"score": "r"},
        ),
        (
            lambda a, p: {"r": [{"k": "accurate", "v": a}, {"k": "polite", "v": p}]},
            {"score": "r.*.v", "criterion": "r.*.k"},
        ),
        (
            lambda a, p: {"accurate": "Oui" if a else "Non", "polite": "Bof" if not p else "oui"},
            {"score": "accurate,polite", "score.pass": "oui", "score.fail": "non, bof"},
        ),
    ],
)
def test_a_rubric_in_any_layout(saved, layout, columns):
    scores = load_tables(data=saved(rubric_rows(layout)), columns=columns, **NAMES).scores
    assert cells(scores, "item criterion score") == RUBRIC


def test_a_row_with_no_rubric_is_a_failure():
    rows = [{"item": 1, "score": {"a": 1, "b": 0}}, {"item": 2, "score": None}]
    found = cells(load_tables(data=rows, **NAMES).scores, "item criterion score")
    assert found == {("1", "a", 1), ("1", "b", 0), ("2", "a", None), ("2", "b", None)}


def test_a_column_for_each_judge_model_and_person(saved):
    row = {
        "id": 1,
        "gpt-4.1_old": 1,
        "gpt-4.1_new": 0,
        "claude_old": 0,
        "claude_new": 1,
        "human_new": 1,
    }
    columns = {"item": "id", "score": "{judge}_{model}", "labels.score": "human_{model}"}
    tables = load_tables(data=saved([row]), columns=columns)
    judged = {
        ("gpt-4.1", "old", 1),
        ("gpt-4.1", "new", 0),
        ("claude", "old", 0),
        ("claude", "new", 1),
    }
    assert cells(tables.scores, "judge model score") == judged
    assert cells(tables.labels, "model score") == {("new", 1)}


def test_each_annotators_label_counts_once_in_a_sheet_of_several_judges(saved):
    people = {"ann1": "yes", "ann2": "yes", "ann3": "no", "ann4": ""}
    rows = [{"item": 1, "judge": judge, "score": 1, **people} for judge in "jk"]
    tables = load_tables(data=saved(rows), model="m", columns={"labels.score": "ann*"})
    assert sorted(tables.labels["score"].to_pylist()) == [0, 1, 1]
    assert not tables.warnings


@pytest.mark.parametrize(
    ("given", "columns"),
    [
        ({"winner": ["A", "A", "B"]}, {}),
        ({"winner": [{"selected": "left"}, {"selected": "left"}, {"selected": "right"}]}, {}),
        ({"ann1": "A", "ann2": "A", "ann3": "B"}, {"winner": "ann1,ann2,ann3"}),
    ],
)
def test_several_peoples_votes_in_a_row(saved, given, columns):
    rows = [{"item": 1, "first": "x", "second": "y"} | given]
    labels = load_tables(labels=saved(rows), columns=columns).labels
    assert labels["winner"].to_pylist() == ["first", "first", "second"]


AB = [
    {"item": n, "judge": "j", "answer_a": f"Old {n}", "answer_b": f"New {n}", "winner": "B"}
    for n in range(3)
]


@pytest.mark.parametrize(
    ("columns", "names"),
    [
        ({}, ("answer_a", "answer_b")),
        ({"first": "answer_a", "second": "answer_b"}, ("answer_a", "answer_b")),
        ({"first": "value:old", "second": "value:new"}, ("old", "new")),
    ],
)
def test_an_ab_file_has_two_candidates_and_their_texts(saved, columns, names):
    tables = load_tables(data=saved(AB), columns=columns)
    assert cells(tables.judgments, "first second winner") == {(*names, "second")}
    assert cells(tables.responses, "item model text") >= {
        ("2", names[0], "Old 2"),
        ("2", names[1], "New 2"),
    }


def test_answers_are_not_candidates_where_other_columns_may_name_the_models():
    with pytest.raises(InputError, match="'first': 'system_1'"):
        load_tables(data=[row | {"system_1": "x", "system_2": "y"} for row in AB])


@pytest.mark.parametrize(("judge", "expected"), [(None, "gpt-4"), ("mine", "mine")])
def test_nested_fields_and_a_judge_with_its_prompt(saved, judge, expected):
    rows = [{"shown": {"A": "x", "B": "y"}, "out": [{"pick": 0}], "judge": ["gpt-4", "pair"]}]
    columns = {"item": "#", "first": "shown.A", "second": "shown.B", "winner": "out.0.pick"}
    words = {"winner.first": "0", "winner.second": "1"}
    judgments = load_tables(data=saved(rows), columns=columns | words, judge=judge).judgments
    assert cells(judgments, "item judge first second winner") == {
        ("1", expected, "x", "y", "first")
    }


def test_criteria_are_put_on_one_scale_and_in_one_direction():
    rows = [
        {"item": 1, "ok": "yes", "stars": 5, "rude": 0},
        {"item": 2, "ok": "no", "stars": 2, "rude": 1},
    ]
    tables = load_tables(
        data=rows, columns={"score": "ok,stars,rude", "lower_is_better": "rude"}, **NAMES
    )
    assert tables.scores["score"].to_pylist() == [1, 1, 1, 0, 0.25, 0]
    assert "'stars' seems to run from 1 to 5" in tables.warnings[0]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"score": "accurate,polit"}, "no column 'polit'. Did you mean 'polite'"),
        ({"score": "{aspect}"}, r"Use \* or \{judge\}"),
        ({"score": "r.verdict"}, "`score` is mapped to 'r.verdict', which is no column"),
        ({"score": "note"}, "row 1: `note` is 'so so'.*--column score.pass=WORD"),
        ({"score": "accurate,polite", "labels.score": "h_*"}, "may name criteria or people"),
        ({"score": "accurate,polite", "lower_is_better": "rude"}, "no criterion of the scores"),
        ({"score": "*_ok", "labels.score": "*_ok"}, "may name criteria or people"),
    ],
)
def test_a_faulty_mapping_is_explained(columns, message):
    row = {"item": 1, "accurate": 1, "polite": 0, "note": "so so", "h_a": 1, "h_b": 1, "a_ok": 1}
    with pytest.raises(InputError, match=message):
        load_tables(data=[row], columns=columns, **NAMES)


def test_a_file_that_is_not_understood_is_shown_without_its_keys():
    row = {"what": "Why?", "config": {"api_key": "hunter2"}, "note": "sk-" + "a1B2" * 10}
    with pytest.raises(InputError) as raised:
        load_tables(data=[row])
    assert "'what'" in str(raised.value)
    assert "'Why?'" in str(raised.value)
    assert "hunter2" not in str(raised.value)
    assert "a1B2a1B2" not in str(raised.value)


@pytest.mark.parametrize(
    ("row", "table", "names", "expected"),
    [
        (
            {
                "ticket_id": 7,
                "question": "Why?",
                "reply": "So.",
                "llm_verdict": "pass",
                "human": "fail",
                "ms": 3,
            },
            "labels",
            "item score",
            {("7", 0)},
        ),
        (
            {
                "id": 7,
                "bot": "old",
                "judge_tone": 4,
                "judge_facts": 2,
                "human_tone": 3,
                "human_facts": 5,
            },
            "labels",
            "model criterion score",
            {("old", "tone", 3), ("old", "facts", 5)},
        ),
        (
            {"q": "Why?", "gpt4_score": 7, "claude_score": 9},
            "scores",
            "item judge score",
            {("1", "gpt4", 7), ("1", "claude", 9)},
        ),
        (
            {"question_id": 1, "left": "x", "right": "y", "winner": 2, "judge": ["gpt-4", "pair"]},
            "judgments",
            "judge first second winner",
            {("gpt-4", "x", "y", "second")},
        ),
        (
            {
                "idx": 1,
                "shown": {"A": "x", "B": "y"},
                "result": {"choice": "y"},
                "ann1": "A",
                "ann2": "A",
            },
            "labels",
            "first second winner",
            {("x", "y", "first")},
        ),
        (
            {
                "prompt": "Why?",
                "response_1": "So.",
                "response_2": "Thus.",
                "preference": "Response 2",
            },
            "responses",
            "item model text",
            {("Why?", "response_1", "So."), ("Why?", "response_2", "Thus.")},
        ),
    ],
)
def test_the_command_that_is_proposed_reads_the_file(
    tmp_path, monkeypatch, row, table, names, expected
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my file.json").write_text(json.dumps([row]))
    with pytest.raises(InputError) as raised:
        CliRunner().invoke(app, ["analyze", "my file.json", "--out", "o"], catch_exceptions=False)
    assert "columns=" not in str(raised.value)
    program, *command = shlex.split(str(raised.value).splitlines()[-1])
    assert (program, CliRunner().invoke(app, command, catch_exceptions=False).exit_code) == (
        "voirdire",
        0,
    )
    assert cells(getattr(read_snapshot("o")[0], table), names) == expected


def test_a_spreadsheets_total_is_no_item(write):
    sheet = write("item,accurate,polite\n1,1,0\n2,0,1\nTotal,1,1\n")
    tables = load_tables(data=sheet, columns={"score": "accurate,polite"}, **NAMES)
    assert cells(tables.scores, "item criterion score") == RUBRIC
    assert "line 4: this row seems to sum up" in tables.warnings[0]
