import pytest

import voirdire
from voirdire.report.model import Report
from voirdire.report.overview import Overview
from voirdire.report.rows import Health, WinRate
from voirdire.report.schema import Finding, Link, Settings
from voirdire.report.win_rate_rows import CorrectedWinRate

BELOW, EVEN, ABOVE = 0.4, 0.5, 0.6


def report_of(*graded, kin=("a",), **lists):
    """Return a report with one judge for each (grade, bound)."""
    judges = [f"j{k}" for k in range(len(graded))]
    words = {"dataset": None, "summary": "", "advice": "", "kin": kin}
    return Report(
        settings=Settings(version="1", seed=0, resamples=100, kin=[]),
        findings=[
            Finding(judge=judge, grade=grade, bound=bound, **words)
            for judge, (grade, bound) in zip(judges, graded, strict=True)
        ],
        health=[Health(dataset=None, judge=judge, value=1) for judge in judges],
        lineage=[Link(judge="j0", model=m, relation="student", kin=True, chain=[]) for m in kin],
        **lists,
    )


def rates(row_type, values, **fields):
    """Return both candidates' rows, where `values` has each judge's win rate for `a`."""
    return [
        row_type(
            dataset=None, judge=f"j{k}", model=m, value=v, low=v - 0.05, high=v + 0.05, **fields
        )
        for k, value in enumerate(values)
        for m, v in (("a", value), ("b", 1 - value))
    ]


@pytest.mark.parametrize(
    ("graded", "expected"),
    [
        ([("favours_kin", 0.2), ("tilted", 0.2)], "j0 favours its kin"),
        ([("tilted", 0.2), ("tilted", 0.2), ("bounded", 0)], "2 of 3 judges over-rate their kin"),
        ([("bounded", 0.0311), ("bounded", -0.02)], "Any favour to known kin is under 3.2 points"),
        ([("bounded", 0.161)], "Inconclusive: favour to kin could be up to 16.1 points"),
        (
            [("bounded", 0.01), ("untested", None)],
            "Inconclusive: 1 judge with kin could not be tested",
        ),
        ([("untested", None)], "These data cannot tell whether a judge favours its kin"),
        ([], "Nothing has been judged yet"),
    ],
)
def test_the_headline_claims_no_more_than_the_grades(graded, expected):
    assert Overview(report_of(*graded)).headline == expected


def test_passes_and_fails_of_two_candidates_read_as_an_ab_result():
    passed = {"new": 30, "old": 10}
    rows = [
        {"item": k, "model": m, "score": "pass" if k < passed[m] else "fail"}
        for k in range(40)
        for m in passed
    ]
    overview = Overview(voirdire.analyze(scores=rows, judge="grader", resamples=200))
    assert overview.headline == "grader puts new ahead of old, with no labels to confirm it"
    assert (overview.scores.lead.value, overview.head_to_head) == (0.5, None)
    assert [(row.value, row.n) for row in overview.report.win_rates_scores] == [
        (0.75, 40),
        (0.25, 40),
    ]


def test_judges_with_no_known_kin_are_not_cleared():
    assert Overview(report_of(("untested", None), kin=())).headline.startswith(
        "No judge was tested"
    )


@pytest.mark.parametrize(
    ("raw", "corrected", "caveat", "expected"),
    [
        ([ABOVE], [BELOW], None, "b is ahead of a, though j0 says otherwise"),
        ([EVEN], [ABOVE], None, "a is ahead of b"),
        ([ABOVE], [EVEN], None, "j0 puts a ahead, but the labels do not confirm it"),
        ([EVEN], [EVEN], None, "Too close to call between a and b"),
        ([ABOVE, EVEN], [ABOVE, EVEN], None, "Too close to call between a and b"),
        ([ABOVE], [BELOW], "Not random.", "j0 prefers its kin, a, to b"),
        ([BELOW], [], None, "j0 prefers b to a"),
        ([EVEN], [], None, "No clear preference between a and b"),
        ([BELOW, BELOW], [], None, "The judges prefer b to a"),
        ([BELOW, ABOVE], [], None, "The judges do not agree on a against b"),
    ],
)
def test_only_random_labels_can_say_who_is_ahead(raw, corrected, caveat, expected):
    report = report_of(
        *[("untested", None)] * len(raw),
        candidates=["a", "b"],
        win_rates=rates(WinRate, raw),
        corrected_win_rates=rates(CorrectedWinRate, corrected, caveat=caveat),
    )
    assert Overview(report).headline == expected


@pytest.mark.parametrize(
    ("judges", "start", "whom"),
    [
        ("ab", "Each model graded only itself", "itself"),
        ("jk", "Each model had a different judge", "one model"),
    ],
)
def test_models_with_a_judge_each_cannot_be_compared(judges, start, whom):
    rows = [
        {"item": k, "judge": judge, "model": model, "score": k % 2}
        for k in range(10)
        for judge, model in zip(judges, "ab", strict=True)
    ]
    overview = Overview(voirdire.analyze(scores=rows, resamples=100))
    assert overview.headline == f"{start}, so the scores cannot be compared"
    [(advice, _)] = overview.advice
    assert advice.startswith(f"It scored only {whom}, and means from different judges cannot")
    assert advice.endswith("Have one judge score all the models, on the same items.")


def test_models_scored_on_different_items_are_compared_by_their_means():
    rows = [{"item": k, "model": "ab"[k % 2], "score": k} for k in range(10)]
    report = voirdire.analyze(scores=rows, judge="j", resamples=100)
    assert report.headline == "No clear difference between b and a, according to j"
    [finding] = report.findings
    assert "label about 100 random responses of each of b and a" in finding.advice
