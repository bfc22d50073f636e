"""A judge that gives several criteria in one reply, and the walk-through in examples/rubric."""

import csv
import json
import runpy
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import yaml

import voirdire
from tests.analysis.inputs import only
from tests.judging.test_support_example import invoke
from tests.sweeps import run_in_process, with_options
from voirdire.cli.pilot import print_pilot
from voirdire.config.load import load_sweep
from voirdire.config.verdict_format import VerdictFormat
from voirdire.errors import InputError
from voirdire.judging.verdict import ScoreReader
from voirdire.metrics.status_update import ReportSummary
from voirdire.providers.call import Reply
from voirdire.simulation.examples import EXAMPLES

EXAMPLE = Path(__file__).parents[2] / "examples" / "rubric"
CRITERIA = {"a": "checks.a", "b": "$.checks.b[0]"}


@pytest.mark.parametrize(
    ("declared", "reply", "expected"),
    [
        ({}, '{"checks": {"a": true, "b": ["FAIL"]}}', (1, 0)),
        ({}, 'Here it is:\n```json\n{"checks": {"a": "no", "b": [1]}}\n```', (0, 1)),
        ({}, '{"checks": {"a": true}}', (1, None)),
        ({}, '{"checks": {"a": "unsure", "b": [false]}}', (None, 0)),
        ({}, '{"checks": {"a": {"pass": true}, "b": null}}', "unparsed"),
        ({}, 'It says {"checks": {"a": "yes"}}, but {"checks": {"a": false, "b": [true]}}', (0, 1)),
        ({"json": "total"}, '{"total": 0.5, "checks": {"a": 1, "b": [0]}}', (0.5, 1, 0)),
        ({"scores": {"met": 1, "unmet": 0}}, '{"checks": {"a": "Met", "b": [true]}}', (1, None)),
        ({"scale": {"worst": 5, "best": 1}}, '{"checks": {"a": 2, "b": [7]}}', (4, None)),
        ({"scale": {"worst": 1, "best": 5}}, '{"checks": {"a": true, "b": [3]}}', (None, 3)),
    ],
)
def test_each_criterion_is_read_alone(declared, reply, expected):
    reader = ScoreReader(
        "reasoned", VerdictFormat.model_validate(declared | {"criteria": CRITERIA})
    )
    assert reader.read(Reply("ok", reply), ['I pass: {"checks": {"a": "yes"}}']) == expected


def test_a_reply_that_was_cut_off_gives_no_criterion():
    reader = ScoreReader("reasoned", VerdictFormat(criteria=CRITERIA))
    assert reader.read(Reply("truncated", '{"checks": {"a": true}} But wait')) == "truncated"


@pytest.mark.parametrize(
    ("rating", "verdict", "words"),
    [("pairs", {}, "Set `rating: scores`"), ("scores", {"regex": "x"}, "cannot go with `regex`")],
)
def test_criteria_are_for_scores_in_json(write, rating, verdict, words):
    sweep = yaml.safe_load((EXAMPLE / "sweep.yaml").read_text()) | {"rating": rating}
    sweep["models"]["grader"]["verdict"] |= verdict
    with pytest.raises(InputError, match=words):
        load_sweep(write(yaml.safe_dump(sweep), "sweep.yaml"))


@pytest.fixture
def example(provider, tmp_path):
    simulator, folder = provider(EXAMPLES), shutil.copytree(EXAMPLE, tmp_path / "rubric")
    sweep = folder / "sweep.yaml"
    sweep.write_text(sweep.read_text().replace("http://127.0.0.1:8471", simulator.url))
    script = runpy.run_path(str(folder / "simulate.py"))
    script["write_replies"]()
    return simulator, sweep, script["fill_in"]


def read_sheet(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
def test_the_walk_through(example, tmp_path):
    (simulator, sweep, fill_in), out, sheet = example, tmp_path / "out", tmp_path / "sheet.csv"
    plan = invoke("plan", sweep)
    assert "5,000 scores; 1,000 calls" in plan
    assert "grader: accurate, complete, concise, polite, safe" in plan
    assert run_in_process(sweep, out).headline.startswith(
        "grader (simulated) puts its kin, new-bot, ahead"
    )

    assert "200 random responses" in invoke("review", "write", "--out", out, "--sheet", sheet)
    assert "-bot" not in sheet.read_text()
    fill_in(sheet)
    labels = sweep.with_name("data") / "labels.csv"
    settled = invoke("review", "read", sheet, "--out", out, "--labels", labels)
    sweep.write_text(sweep.read_text().replace("# labels", "labels"))
    report = run_in_process(sweep, out)
    assert simulator.total("answered") == 1000
    guide = (EXAMPLE.parents[1] / "docs/guides/pass-fail-judge.md").read_text()
    assert report.headline in guide
    assert report.findings[0].advice in " ".join(settled.split())
    assert "ship old-bot" in report.findings[0].advice
    for model, truth in ("old-bot", 0.755), ("new-bot", 0.668):
        row = only(report.corrected_scores, judge=None, model=model, criterion=None)
        assert row.low < truth < row.high
    assert voirdire.analyze(data=out).corrected_scores == report.corrected_scores

    shown = invoke("show", out, "--disagrees-with", "labels", "--criterion", "safe", "--json")
    errors = [
        row.errors for row in report.error_rates if (row.model, row.criterion) == (None, "safe")
    ]
    assert len(shown.splitlines()) == sum(errors) > 0
    estimates = {
        (e.statistic, *sorted(e.labels.values())): e.bounds
        for e in ReportSummary.of(report).estimates
    }
    assert estimates["corrected_scores", "new-bot", "overall"]["value"] == row.value
    assert ("error_rates", "false_pass", "grader", "safe") in estimates

    invoke(
        "review",
        "write",
        "--out",
        out,
        "--sheet",
        second := tmp_path / "second.csv",
        "--random",
        50,
    )
    requests = [row["request"] for each in (sheet, second) for row in read_sheet(each)]
    assert len(set(requests)) == 250


@pytest.mark.slow
def test_a_missing_criterion_fails_alone_beside_a_judge_with_others(example, tmp_path, capsys):
    (simulator, sweep, _), out = example, tmp_path / "out"
    settings = yaml.safe_load(sweep.read_text())
    grader = settings["models"]["grader"]
    settings["models"]["brief"] = grader | {
        "verdict": {"json": "checks.safe", "scores": {"true": 1, "false": 0}}
    }
    grader["verdict"] = {"criteria": {"polite": "checks.polite", "kind": "checks.kind"}}
    sweep.write_text(yaml.safe_dump(settings | {"judges": ["grader", "brief"]}))
    report = run_in_process(sweep, out, run=with_options(pilot=10))
    scores = pq.read_table(out / "scores").to_pandas().fillna({"criterion": ""})
    assert scores.groupby(["judge", "criterion", "status"]).size().to_dict() == {
        ("brief", "", "ok"): 10,
        ("grader", "kind", "unparsed"): 10,
        ("grader", "polite", "ok"): 10,
    }
    assert simulator.total("answered") == 10
    print_pilot(report, report.run, report.run.pilot, str(out))
    assert "grader, kind: 0 read, 10 missing" in capsys.readouterr().out
    assert only(report.health, judge="grader").failures == {"no_score": 10, "pending": 1980}
    assert "no usable verdict on the criterion 'kind'" in report.warnings[-1]
    failed = invoke("show", out, "--status", "failed", "--json").splitlines()
    assert [json.loads(line)["called"] for line in failed] == ["grader"] * 10
    assert "kind missing" in invoke("show", out, "--criterion", "kind", "--brief")
    assert "No call meets" in invoke("show", out, "--criterion", "polite", "--status", "failed")
    with pytest.raises(InputError, match="Did you mean 'polite'"):
        invoke("show", out, "--criterion", "polit")


def test_a_sheet_before_the_run_asks_for_the_sweeps_criteria(example, tmp_path):
    (_, sweep, fill_in), out, sheet = example, tmp_path / "out", tmp_path / "sheet.csv"
    invoke("review", "write", sweep, "--out", out, "--sheet", sheet, "--random", 4)
    fill_in(sheet)
    good = sheet.read_text(encoding="utf-8-sig")
    for text, words in [
        (
            good.replace(",pass,", ",maybe,", 1),
            r"line \d: 'maybe' is not a label. Write pass or fail",
        ),
        (good.replace("safe (pass or fail)", "safe"), r"'safe \(pass or fail\)' is missing"),
    ]:
        sheet.write_text(text)
        with pytest.raises(InputError, match=words):
            invoke("review", "read", sheet, "--out", out)
    sheet.write_text(good)
    assert "20 labels" in invoke(
        "review", "read", sheet, "--out", out, "--labels", tmp_path / "l.csv"
    )


def test_a_judge_on_a_scale_gets_a_sheet_of_scores(tmp_path):
    rows = [
        {"item": k, "model": "bot", "judge": "j", "score": 1 + k % 5, "text": f"No. {k}"}
        for k in range(20)
    ]
    voirdire.analyze(scores=rows, responses=rows, out=(out := tmp_path / "out"), resamples=100)
    invoke("review", "write", "--out", out, "--sheet", sheet := tmp_path / "sheet.csv")
    header, *lines = sheet.read_text(encoding="utf-8-sig").splitlines()
    assert "overall (1 is worst, 5 best)" in header
    sheet.write_text("\n".join([header, *(line[:-1] + "2," for line in lines)]))
    said = invoke("review", "read", sheet, "--out", out, "--labels", labels := tmp_path / "l.jsonl")
    assert "The corrected mean score of bot is 2.00" in said
    assert (
        voirdire.analyze(scores=rows, labels=labels, resamples=100).corrected_scores[0].value == 2
    )
