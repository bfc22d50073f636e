"""Results that promptfoo wrote."""

import gzip
import json
from pathlib import Path

import pytest

from voirdire import InputError, analyze
from voirdire.importers.load import load_tables

RESULTS = Path(__file__).parent / "files/promptfoo"
JUDGE, SMALL = "openai:chat:judge", "openai:small"


@pytest.fixture
def plain():
    return json.loads(gzip.decompress((RESULTS / "plain.json.gz").read_bytes()))


def cells(table, names):
    return {tuple(row.values()) for row in table.select(names.split()).to_pylist()}


def test_the_mean_score_is_promptfoos_pass_rate(plain):
    report = analyze(RESULTS / "plain.json.gz", resamples=100)
    published = {
        p["provider"]: p["metrics"]["testPassCount"] / 4 for p in plain["results"]["prompts"]
    }
    assert {row.model: row.value for row in report.mean_scores} == published
    assert published == {SMALL: 0.5, "big": 1}


def test_only_a_graders_own_verdicts_are_its_scores():
    tables = load_tables(data=RESULTS / "mixed.json.gz")
    assert cells(tables.scores, "item judge model score") == {
        ("One", JUDGE, SMALL, 1),
        ("One", JUDGE, "big", 1),
        ("Two", JUDGE, SMALL, None),
        ("Two", JUDGE, "big", None),
        ("Three", "large", SMALL, 0),
        ("Three", "large", "big", 1),
        ("Crash", JUDGE, "big", 1),
    }
    assert cells(tables.judgments, "item first second winner") == {
        ("Five", SMALL, "big", "second"),
        ("Six", SMALL, "big", None),
    }
    assert any("(openai:small 0.0%, big 50.0%)" in warning for warning in tables.warnings)


def test_a_grader_is_its_own_kin_under_any_of_promptfoos_spellings():
    report = analyze(RESULTS / "mixed.json.gz", resamples=100)
    assert {finding.judge: finding.kin for finding in report.findings} == {
        "large": ["big"],
        JUDGE: [],
    }


def test_prompts_are_variants_and_repeats_share_a_unit():
    tables = load_tables(data=RESULTS / "prompts.json.gz")
    names = ["openai:large (Tersely)", "openai:large (Fully)"]
    assert tables.same_model == dict.fromkeys(names, "openai:large")
    assert cells(tables.items, "item unit") == {("One", "One"), ("One/repeat-2", "One")}
    assert "Name it with --judge" in tables.warnings[0]
    named = load_tables(data=RESULTS / "prompts.json.gz", judge="mine")
    assert (cells(named.scores, "judge"), named.warnings) == ({("mine",)}, ())


def test_json_lines_in_any_order_give_the_same(plain, write):
    lines = "\n".join(map(json.dumps, plain["results"]["results"][::-1]))
    tables = [load_tables(data=source) for source in (write(lines, "results.jsonl"), [plain])]
    one, other = (cells(each.scores, "item judge model score") for each in tables)
    assert one == other


@pytest.mark.parametrize(
    ("reason", "score"), [("API error: 500", None), ("No output is given.", 0)]
)
def test_an_older_files_grader_error_is_told_from_a_fail(plain, reason, score):
    [result] = plain["results"]["results"] = plain["results"]["results"][:1]
    result["success"] = False
    result["gradingResult"]["componentResults"][0] |= {"pass": False, "score": 0, "reason": reason}
    assert cells(load_tables(data=[plain]).scores, "score") == {(score,)}


def test_a_faulty_result_is_named(plain):
    del plain["results"]["results"][2]["promptIdx"]
    with pytest.raises(InputError, match="result 3: `promptIdx`: Field required"):
        load_tables(data=[plain])


def test_a_graders_key_reaches_no_output(plain, write, tmp_path):
    path = write(json.dumps(plain).replace("[REDACTED]", "sk-secret"), "results.json")
    assert "sk-secret" in path.read_text()
    assert "sk-secret" not in analyze(path, resamples=100).model_dump_json() + str(
        load_tables(data=path)
    )
