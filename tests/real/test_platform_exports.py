"""Exports that the platforms and annotation tools write afresh give the plain table's figures."""

import json
import os
import random
import subprocess
from collections import defaultdict
from functools import cache
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

import voirdire
from tests.programs import TOOLS
from voirdire.importers.load import load_tables

pytestmark = pytest.mark.real

OPEN_QA = Path(__file__).parents[3] / "shared" / "data" / "open-qa"
JUDGES = ["gpt-4", "BEM"]
MODELS = ["text-davinci-003_zeroshot", "EMDR2"]
"""With VOIRDIRE_WHOLE_DATA set, all of open-qa's twelve systems and three judges are written."""


def open_qa():
    tables = {
        name: pq.read_table(OPEN_QA / f"{name}.parquet").to_pylist()
        for name in ("responses", "scores", "labels")
    }
    given = defaultdict(dict)
    for row in tables["scores"] + tables["labels"]:
        given[row["item"], row["model"]][row.get("judge", "label")] = row["score"]
    is_whole = "VOIRDIRE_WHOLE_DATA" in os.environ
    for row in (row for row in tables["responses"] if is_whole or row["model"] in MODELS):
        scores = given[row["item"], row["model"]]
        verdicts = {judge: scores.get(judge) for judge in JUDGES + ["text-davinci-003"] * is_whole}
        yield row | {"verdicts": verdicts, "label": scores["label"]}


def generated():
    rng = random.Random(0)
    for item in range(150):
        for model, rate in zip(MODELS, (0.7, 0.5), strict=True):
            label = int(rng.random() < rate)
            verdicts = {
                j: None if rng.random() < 0.01 else label ^ (rng.random() < 0.15) for j in JUDGES
            }
            yield {
                "item": str(item),
                "model": model,
                "text": f"{model} {item}",
                "verdicts": verdicts,
                "label": label,
            }


@pytest.fixture(scope="module")
def cases():
    """People labelled a third of the items."""
    return [
        case
        | {
            "prompt": f"Question {int(case['item']):03}?",
            "label": None if int(case["item"]) % 3 else case["label"],
        }
        for case in (open_qa() if OPEN_QA.is_dir() else generated())
    ]


@pytest.fixture(scope="module")
def written(cases, tmp_path_factory):
    @cache
    def write(tool):
        folder = tmp_path_factory.mktemp(tool)
        (source := folder / "_cases.json").write_text(json.dumps(cases))
        isolated = ["unshare", "--net", "bash", "-c", 'ip link set lo up && exec "$@"', "--"]
        script = Path(__file__).with_name("write_platform_exports.py")
        python = TOOLS / ("phoenix" if tool == "phoenix" else "platforms") / "bin/python"
        command = [*isolated, python, script, tool, source, folder]
        subprocess.run(command, check=True, env=os.environ | {"HOME": str(folder / ".home")})
        return folder

    return write


def plain(cases, judges=None, labelled=True):
    keys = [{"item": c["prompt"], "model": c["model"], "criterion": "correct"} for c in cases]
    scores = [
        key | {"judge": judge, "score": score}
        for key, case in zip(keys, cases, strict=True)
        for judge, score in case["verdicts"].items()
        if judge in (judges or [judge])
    ]
    labels = [
        key | {"score": c["label"]}
        for key, c in zip(keys, cases, strict=True)
        if c["label"] is not None
    ]
    return {"scores": scores, "labels": labels if labelled else []}


def figures(**given):
    report = voirdire.analyze(**given, resamples=100)
    lists = (
        "mean_scores",
        "corrected_scores",
        "score_differences",
        "error_rates",
        "kin_effect_scores",
    )
    assert report.mean_scores
    rows = (
        row.model_dump(exclude={"failed", "unmeasured"})
        for name in lists
        for row in getattr(report, name)
    )
    return [
        report.headline,
        *({k: round(v, 8) if isinstance(v, float) else v for k, v in row.items()} for row in rows),
    ]


def texts(data):
    return {
        tuple(row.values())
        for row in load_tables(data=data).responses.select(["item", "model", "text"]).to_pylist()
    }


def texts_of(cases):
    return {(case["prompt"], case["model"], case["text"]) for case in cases}


def test_mlflows_traces_and_frames(cases, written):
    folder, expected = written("mlflow"), figures(**plain(cases))
    for source in (
        folder / "traces.jsonl",
        folder / "traces.csv",
        pd.read_pickle(folder / "traces.pickle"),
    ):
        assert figures(data=source) == expected
        assert texts(source) == texts_of(cases)
    tables = load_tables(data=folder / "traces.jsonl")
    assert "override" in tables.labels["picked"].to_pylist()
    assert tables.scores["score"].null_count == sum(
        v is None for c in cases for v in c["verdicts"].values()
    )
    first = [case for case in cases if case["model"] == cases[0]["model"]][:12]
    expected = figures(**plain(first, JUDGES[:1], labelled=False))
    assert figures(data=pd.read_pickle(folder / "result.pickle")) == expected


def test_deepevals_runs(cases, written):
    folder = written("deepeval")
    assert figures(data=folder / "runs") == figures(**plain(cases, labelled=False))
    assert texts(folder / "runs") == texts_of(cases)
    latest = folder / ".deepeval/.latest_run_full.json"
    assert texts(latest) == texts(max((folder / "runs").glob("*.json")))


def test_phoenixs_experiments(cases, written):
    expected = figures(**plain(cases, JUDGES[:1], labelled=False))
    for form in "json", "csv":
        assert figures(data=written("phoenix") / form) == expected
        assert texts(written("phoenix") / form) == texts_of(cases)


def test_phoenixs_spans_and_annotations(cases, written):
    paths = [written("phoenix") / name for name in ("spans.csv", "annotations.csv")]
    for data in paths, [pd.read_pickle(path.with_suffix(".pickle")) for path in paths]:
        assert figures(data=data) == figures(**plain(cases))
        assert texts(data) == texts_of(cases)


@pytest.mark.parametrize("spelling", ["v3", "older"])
def test_langfuses_records(cases, written, spelling):
    folder = written("langfuse") / spelling
    assert figures(data=folder, judge=JUDGES[0]) == figures(**plain(cases, JUDGES[:1]))
    assert texts(folder) == texts_of(c for c in cases if c["verdicts"][JUDGES[0]] is not None)


def test_langsmiths_records_and_frame(cases, written):
    folder, model = written("langsmith"), cases[0]["model"]
    assert figures(data=folder / "export") == figures(**plain(cases))
    assert texts(folder / "export") == texts_of(cases)
    first = plain([case for case in cases if case["model"] == model], JUDGES[:1], labelled=False)
    frame = pd.read_pickle(folder / "results.pickle")
    assert figures(data=frame, judge=JUDGES[0], model=model) == figures(**first)


@pytest.mark.parametrize(
    ("tool", "path"),
    [
        ("label_studio", "tasks.json"),
        ("label_studio", "JSON_MIN"),
        ("label_studio", "CSV"),
        ("argilla", "records.json"),
        ("argilla", "dataset"),
    ],
)
def test_an_annotation_tools_export_is_the_labels(cases, written, tool, path):
    labels = load_tables(data=written(tool) / path).labels
    assert sorted(
        tuple(row.values())
        for row in labels.select(["item", "model", "criterion", "score"]).to_pylist()
    ) == sorted(
        (c["item"], c["model"], "correct", c["label"]) for c in cases if c["label"] is not None
    )
