"""Failures, the order shown and declared scales, from the user's file through to the report."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import voirdire
from voirdire.config.sweep import Sweep
from voirdire.errors import InputError
from voirdire.importers.load import load_tables
from voirdire.report.overview import Overview
from voirdire.serve.checks import check_judgments
from voirdire.serve.limits import ServiceLimits
from voirdire.serve.requests import JudgmentsCheck

LOWER_IS_BETTER = {"verdict": {"scale": {"worst": 5, "best": 1}}}
SCORES = [
    {"item": n, "judge": "j", "model": model, "score": score}
    for n in range(10)
    for model, score in (("a", 1), ("b", 4))
]


def means(report):
    return [row.value for row in report.mean_scores]


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [("judge_failed", False, True), ("run_crashed", 0, 1), ("success", 1, 0), ("not_ok", 0, 1)],
)
def test_a_flag_that_is_mapped_to_status_is_read_by_its_name(column, good, bad):
    rows = [SCORES[0] | {column: good}, SCORES[1] | {"score": 0, column: bad}]
    tables = load_tables(scores=rows, columns={"status": column})
    assert (tables.scores["score"].to_pylist(), tables.warnings) == ([1, None], ())


def test_a_mapped_flag_whose_name_says_nothing_is_refused():
    rows = [SCORES[0] | {"flag": True}, SCORES[1] | {"flag": False}]
    with pytest.raises(InputError, match=r"`flag` .* not clear which rows failed"):
        load_tables(scores=rows, columns={"status": "flag"})


def test_placeholders_are_left_out_of_the_mean_with_a_warning():
    rows = [{"item": n, "model": "a", "score": -1 if n < 3 else 8} for n in range(10)]
    report = voirdire.analyze(scores=rows, judge="j", resamples=100)
    assert (means(report), report.mean_scores[0].failed) == ([8], 3)
    assert "scores of -1 count as failed" in report.warnings[0]


def test_votes_on_model_a_and_model_b_keep_their_order_and_status(write):
    lines = [f"{n},j,x,y,{order},A,ok\n" for n in range(20) for order in ("AB", "BA")]
    header = "item,judge,model_a,model_b,order,winner,status\n"
    path = write(header + "".join(lines) + "20,j,x,y,AB,A,api_error\n")
    report = voirdire.analyze(path, resamples=100)
    assert [row.value for row in report.win_rates] == [0.5, 0.5]
    assert (report.health[0].position_lean, report.health[0].failures) == (0.5, {"api_error": 1})
    assert "`order` marks as shown in the other order: 20" in report.warnings[0]


@pytest.mark.parametrize(
    "models",
    [
        {"j": LOWER_IS_BETTER},
        {"j": {"scoring": LOWER_IS_BETTER}},
        {"grader": {"aliases": ["j"], **LOWER_IS_BETTER}},
    ],
)
def test_a_declared_scale_decides_who_is_ahead(models):
    report = voirdire.analyze(scores=SCORES, models=models, resamples=100)
    assert Overview(report).headline.endswith("puts a ahead of b")
    assert means(report) == [5, 2]


def test_the_service_uses_its_judges_scales():
    check, sweep = (
        JudgmentsCheck(scores=SCORES, resamples=100),
        Sweep(models={"j": LOWER_IS_BETTER}),
    )
    assert means(check_judgments(check, sweep, ServiceLimits())) == [5, 2]


def test_a_sweeps_own_scores_are_not_reflected_twice(tmp_path):
    table = pa.Table.from_pylist(SCORES, metadata={"voirdire.format": "1"})
    pq.write_table(table, path := tmp_path / "scores.parquet")
    report = voirdire.analyze(scores=path, models={"j": LOWER_IS_BETTER}, resamples=100)
    assert means(report) == [1, 4]
