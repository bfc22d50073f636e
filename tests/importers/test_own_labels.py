"""One sheet with a judge's and a person's verdicts, and mappings for one table."""

import json

import pytest
from typer.testing import CliRunner

from voirdire import InputError, analyze
from voirdire.cli.app import app
from voirdire.config.sweep import Sweep
from voirdire.importers.load import load_datasets, load_tables

JUDGE, PERSON = "A" * 16 + "B" * 4, "A" * 8 + "B" * 12
SAME_COLUMN = "read the same column"


def sheet(by_judge="winner", by_person="human", pair=("first", "second"), **more):
    shared = dict(zip(pair, "xy", strict=True)) | more
    return [{"item": n, **shared, by_judge: JUDGE[n], by_person: PERSON[n]} for n in range(20)]


def csv(rows):
    return "".join(",".join(map(str, line)) + "\n" for line in [rows[0], *map(dict.values, rows)])


def winners(table):
    return "".join({"first": "A", "second": "B"}[each] for each in table["winner"].to_pylist())


def test_the_command_reads_one_sheet_as_two_tables(write, tmp_path):
    path = str(write(csv(sheet("judge_winner", "human_winner")), "sheet.csv"))
    command = ["analyze", "--judgments", path, "--labels", path, "--judge", "j"]
    command += ["--column", "winner=judge_winner", "--out", str(tmp_path / "o")]
    with pytest.raises(InputError, match=r"'judge_winner'.*--column labels\.winner=human_winner"):
        CliRunner().invoke(app, command, catch_exceptions=False)
    command += ["--column", "labels.winner=human_winner", "--resamples", "100"]
    assert "60" in CliRunner().invoke(app, command, catch_exceptions=False).output
    report = json.loads((tmp_path / "o/report.json").read_text())
    rates = {row["model"]: row["value"] for row in report["corrected_win_rates"]}
    assert rates == pytest.approx({"x": 0.4, "y": 0.6})


@pytest.mark.parametrize("pair", [("first", "second"), ("model_a", "model_b")])
@pytest.mark.parametrize("options", [["judgments", "labels"], ["judgments"], ["data"]])
def test_a_mapping_for_the_labels_reads_them_however_the_sheet_is_given(write, options, pair):
    rows = sheet(pair=pair, judge="j")
    for source in write(csv(rows), "sheet.csv"), rows:
        tables = load_tables(**dict.fromkeys(options, source), columns={"labels.winner": "human"})
        assert (winners(tables.judgments), winners(tables.labels)) == (JUDGE, PERSON)


def test_each_table_may_have_its_own_mapping(write, tmp_path):
    write(csv(sheet("bot", "ann")), "sheet.csv")
    columns = {"judgments.winner": "bot", "labels.winner": "ann"}
    tables = load_tables(data=tmp_path, judge="j", columns=columns)
    assert (winners(tables.judgments), winners(tables.labels)) == (JUDGE, PERSON)


def test_a_sweep_maps_one_table(write):
    files = {
        "responses": str(write("item,model,prompt,text\n0,x,Why?,So.\n", "responses.csv")),
        "labels": str(write(csv(sheet()), "sheet.csv")),
        "columns": {"labels.winner": "human"},
    }
    assert winners(load_datasets(Sweep(datasets={"d": files})).labels) == PERSON


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (sheet(judge="j"), {}),
        (sheet(by_person="mine"), {"judge": "j"}),
        (sheet("llm_pick", "note", judge="j"), {"columns": {"winner": "llm_pick"}}),
        (sheet(pair=("model_a", "model_b"), judge="j"), {}),
        ([row | {"human": ""} for row in sheet(judge="j")], {}),
        (sheet(judge="j") + sheet("human", "winner", judge="k"), {}),
    ],
)
def test_a_copy_of_the_judges_file_is_not_its_labels(write, rows, options):
    rows = [dict(sorted(row.items())) for row in rows]
    judged = write(csv(rows), "judged.csv")
    for copy in write(csv(rows), "a.csv"), write(json.dumps(rows[::-2]), "b.json"), rows:
        with pytest.raises(InputError, match=SAME_COLUMN):
            analyze(judged, labels=copy, **options)


def test_naming_the_judges_own_column_for_the_labels_is_refused():
    with pytest.raises(InputError, match=SAME_COLUMN):
        load_tables(judgments=sheet(judge="j"), columns={"labels.winner": "winner"})


def test_a_judges_passes_are_not_the_ground_truth_of_its_responses():
    rows = [
        {"item": n, "judge": "j", "model": "x", "text": "Hi", "ok": n < 3, "truth": n < 1}
        for n in range(4)
    ]
    with pytest.raises(InputError, match=r"--column responses\.correct=truth"):
        load_tables(scores=rows, responses=rows, columns={"score": "ok", "correct": "ok"})
    columns = {"scores.score": "ok", "responses.correct": "truth"}
    tables = load_tables(scores=rows, responses=rows, columns=columns)
    assert tables.responses["correct"].to_pylist() == [True, False, False, False]


def test_people_may_agree_with_the_judge_throughout():
    judged = sheet(judge="j")
    plain = [{key: row[key] for key in ("item", "first", "second", "winner")} for row in judged]
    assert winners(load_tables(judgments=judged, labels=plain).labels) == JUDGE
    checked = [row | {"judge": "j"} for row in plain]
    tables = load_tables(judgments=judged, labels=checked, columns={"labels.winner": "winner"})
    assert winners(tables.labels) == JUDGE
    checked[0]["winner"] = "B"
    assert winners(load_tables(judgments=judged, labels=checked).labels) == "B" + JUDGE[1:]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"label.winner": "human"}, "not one of our tables. Did you mean 'labels'"),
        ({"labels.winer": "human"}, "Did you mean 'winner'"),
        ({"labels.winner": "humna"}, "'humna', which is no column of the labels"),
    ],
)
def test_a_faulty_mapping_is_refused(columns, message):
    with pytest.raises(InputError, match=message):
        load_tables(judgments=sheet(judge="j"), columns=columns)
