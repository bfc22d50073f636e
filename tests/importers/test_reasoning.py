"""A judge's reasoning goes from an imported file to the report's cases."""

from pathlib import Path

import pytest

import voirdire
from tests.importers.test_platforms import assessment, trace
from voirdire.importers.load import load_tables

ROW = {"item": 1, "judge": "j", "model": "m"}
WHY = "It cites the policy."
PAIR = {"question_id": 1, "model_1": "a", "model_2": "b", "judge": ["j", "pair"], "turn": 1}


@pytest.mark.parametrize(
    ("row", "columns"),
    [
        (ROW | {"score": 1, "Explanation": WHY}, {}),
        (ROW | {"score": 1, "reason": {"code": 3}, "judge_rationale": WHY}, {}),
        (ROW | {"score": 1, "why": WHY}, {"reasoning": "why"}),
        (ROW | {"score": {"safe": {"pass": True, "reason": WHY}}}, {}),
        (
            ROW | {"safe_ok": 1, "safe_why": WHY},
            {"score": "{criterion}_ok", "reasoning": "{criterion}_why"},
        ),
    ],
)
def test_a_scores_reasoning_reaches_its_case(row, columns):
    labels = [{"item": 1, "model": "m", "score": 0}]
    report = voirdire.analyze(scores=[row], labels=labels, columns=columns, resamples=100)
    assert [each.reasoning for each in report.cases[0].verdicts] == [WHY]


@pytest.mark.parametrize(
    "row",
    [
        PAIR | {"g1_winner": "tie", "g2_winner": "tie", "g1_judgment": "x", "g2_judgment": "y"},
        {"uid": "1", "model": "b", "judge": "j", "baseline": "a"}
        | {"games": [{"score": "A=B", "judgment": {"answer": said}} for said in "xy"]},
    ],
)
def test_each_game_of_a_benchmark_keeps_its_own_reasoning(row):
    table = load_tables(judgments=[row]).judgments
    assert (table["first"].to_pylist(), table["reasoning"].to_pylist()) == ([*"ab"], [*"xy"])


@pytest.mark.parametrize(
    ("file", "said"),
    [("inspect/graded.eval", "GRADE: C"), ("promptfoo/plain.json.gz", "Scripted.")],
)
def test_another_tools_file_brings_its_graders_words(file, said):
    scores = load_tables(data=Path(__file__).parent / "files" / file).scores
    assert (scores["reasoning"][0].as_py(), scores["reasoning"].null_count) == (said, 0)


def test_a_platforms_assessment_brings_its_rationale():
    records = [trace(0, assessment("LLM_JUDGE", True) | {"rationale": WHY})]
    assert load_tables(scores=records).scores["reasoning"].to_pylist() == [WHY]
