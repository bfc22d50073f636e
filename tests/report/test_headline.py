import pytest

import voirdire
from tests.analysis.inputs import both_orders
from voirdire.report.model import Report
from voirdire.report.overview import Overview
from voirdire.report.rows import Health, WinRate
from voirdire.report.schema import Finding, Link, Settings
from voirdire.report.win_rate_rows import CorrectedWinRate

BELOW, EVEN, ABOVE = 0.4, 0.5, 0.6
CANNOT_TELL = "but these data cannot tell how much of that is"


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
            dataset=None,
            model=m,
            value=v,
            low=v - 0.05,
            high=v + 0.05,
            **{"judge": f"j{k}"} | fields,
        )
        for k, value in enumerate(values)
        for m, v in (("a", value), ("b", 1 - value))
    ]


def test_a_report_with_no_judge_says_so():
    assert report_of().headline == "Nothing has been judged yet"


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


@pytest.mark.parametrize(
    ("raw", "corrected", "expected"),
    [
        ([ABOVE], [BELOW], "The labels contradict j0: b is ahead of a"),
        (
            [EVEN],
            [ABOVE],
            "a is ahead of b by the labels, and favour for kin does not explain that",
        ),
        ([ABOVE], [EVEN], "j0 puts its kin, a, ahead of b, but the labels do not confirm it"),
        ([EVEN], [EVEN], "Too close to call between a and b"),
        ([BELOW, EVEN], [BELOW], "b is ahead of a by the labels"),
        ([ABOVE], [], f"j0 puts its kin, a, ahead of b, {CANNOT_TELL} favour for kin"),
        ([BELOW], [], "j0 puts b ahead of a"),
        ([EVEN], [], "Too close to call between a and b"),
        ([BELOW, BELOW], [], "The judges put b ahead of a"),
        ([BELOW, ABOVE], [], "The judges do not agree on which of a and b is ahead"),
    ],
)
def test_only_random_labels_can_say_who_is_ahead(raw, corrected, expected):
    report = report_of(
        *[("untested", None)] * len(raw),
        judges=["j0", "j1"][: len(raw)],
        candidates=["a", "b"],
        win_rates=rates(WinRate, raw),
        corrected_win_rates=rates(CorrectedWinRate, corrected, judge=None),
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


@pytest.mark.parametrize(
    ("pattern", "shown"),
    [
        ("accounts/acme/models/llama-v3p1-70b-instruct-tuned-for-support-{}", "support-{}"),
        ("{}/models/llama-v3p1-70b-instruct-tuned-for-support-tickets-2025-03-01", "{}/models"),
        ("x" * 70 + "-{}-" + "y" * 70, "x-{}-y"),
    ],
)
def test_long_names_keep_the_part_that_differs(pattern, shown):
    old, new = map(pattern.format, ("old", "new"))
    votes = [row for item in range(30) for row in both_orders(item, "j", new, old)]
    winner, _, loser = voirdire.analyze(votes, resamples=100).headline.partition(" ahead of ")
    assert shown.format("new") in winner
    assert shown.format("old") in loser
