"""The ways in which people keep labels on single responses."""

import pytest
from typer.testing import CliRunner

import voirdire
from voirdire.cli.app import app
from voirdire.errors import InputError
from voirdire.importers.load import load_tables

BARE = "bare.csv --judge j --model bot --column item=id"
JUDGE = ["pass" if k < 32 else "fail" for k in range(40)]
HUMAN = ["yes" if k < 20 else "no" for k in range(40)]


def lines(header, row):
    return "\n".join([header, *(row.format(k=k, j=JUDGE[k], h=HUMAN[k]) for k in range(40))])


@pytest.fixture
def files(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(lines("item,judge,model,score", "{k},j,bot,{j}"), "s.csv")
    write(lines("item,model,text,correct", "{k},bot,Hi,{h}"), "r.csv")
    write(lines("item,model,correct", "{k},bot,{h}"), "marks.csv")
    write(lines("item,model,score", "{k},bot,{h}"), "human_scores.csv")
    write(lines("item,judge,model,score,human", "{k},j,bot,{j},{h}"), "sheet.csv")
    write(lines("item,judge,model,score,correct", "{k},j,bot,{j},{h}"), "marked.csv")
    write(lines("id,llm,human", "{k},{j},{h}"), "bare.csv")
    write(lines("item,score", "{k},{j}"), "gold_run.csv")


def run(command):
    return CliRunner().invoke(
        app, ["analyze", *command.split(), "--out", "report"], catch_exceptions=False
    )


@pytest.mark.parametrize(
    "command",
    [
        "s.csv r.csv",
        "s.csv marks.csv",
        "s.csv human_scores.csv",
        "s.csv human_scores.csv --judge j",
        "--scores s.csv --labels marks.csv",
        "--scores s.csv --responses marks.csv",
        "sheet.csv --column labels.score=human",
        "sheet.csv --column labels.correct=human",
        "sheet.csv --column correct=human",
        "sheet.csv --column responses.correct=human",
        "--scores sheet.csv --labels sheet.csv --column labels.score=human",
        "--scores sheet.csv --responses sheet.csv --column correct=human",
        "--scores marked.csv --labels marked.csv",
        "marked.csv --column labels.score=correct",
        f"{BARE} --column score=llm --column labels.score=human",
        f"{BARE} --column scores.score=llm --column labels.score=human",
    ],
)
def test_each_layout_gives_the_same_audit(files, command):
    run(command)
    report = voirdire.read_report("report")
    assert report.headline == "bot passes 50% (34 to 66), not the 80% that the judge reports"
    assert (report.health[0].oracle_agreement, report.annotator_agreement) == (0.7, [])
    assert [each for each in report.warnings if "lineage" not in each] == []


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("--scores sheet.csv --labels sheet.csv", "read the same column, 'score'"),
        ("gold_run.csv --judge j", "name it with --model"),
        ("gold_run.csv", "name them with --judge and --model"),
        ("--scores s.csv --labels bare.csv --column item=id", "--column labels.score=human"),
    ],
)
def test_a_refusal_names_the_cure(files, command, words):
    with pytest.raises(InputError, match=words):
        run(command)


@pytest.mark.parametrize(("file", "column"), [("sheet.csv", "human"), ("marked.csv", "correct")])
def test_a_column_of_labels_is_not_ignored_in_silence(files, file, column):
    assert any(
        f"--column labels.score={column}" in each for each in load_tables(data=file).warnings
    )


def test_a_label_that_is_no_verdict_is_named_with_its_column(write):
    sheet = write("item,judge,model,score,human\n1,j,bot,pass,pass\n2,j,bot,pass,unsure\n")
    with pytest.raises(InputError, match=r"line 3: `human` is 'unsure'\. Write pass or fail"):
        load_tables(data=sheet, columns={"labels.score": "human"})


def test_a_lone_file_is_the_judges_whatever_its_name(files):
    tables = load_tables(data="gold_run.csv", judge="j", model="bot")
    assert (len(tables.scores), len(tables.labels)) == (40, 0)


def test_a_label_that_is_repeated_for_each_judge_is_one_persons():
    rows = [
        {
            "item": k,
            "judge": judge,
            "model": "bot",
            "criterion": criterion,
            "score": 1,
            "human": k % 2 if k < 6 else None,
        }
        for k in range(10)
        for judge in "ab"
        for criterion in ("polite", "Overall")
    ]
    tables = load_tables(scores=rows, columns={"labels.score": "human"})
    assert (len(tables.labels), tables.warnings) == (12, ())
    assert tables.labels["criterion"].unique().to_pylist() == ["polite", None]


def test_labels_are_reflected_with_the_judges_scale_unless_they_say_otherwise():
    models = {"j": {"verdict": {"scale": {"worst": 5, "best": 1}}}}
    scores = [{"item": k, "judge": "j", "model": "bot", "score": 1 + k % 3} for k in range(30)]
    labels = [{"item": k, "model": "bot", "score": 2} for k in range(30)]
    for given, mean in (labels, 4), ([row | {"higher_is_better": True} for row in labels], 2):
        report = voirdire.analyze(
            scores=scores, labels=given, models={"models": models}, resamples=100
        )
        assert report.corrected_scores[0].value == mean
