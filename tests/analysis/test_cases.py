"""The cases behind the findings: which there are, which a report holds, and what each shows."""

import json
import random
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache
from itertools import permutations
from statistics import fmean

import pyarrow as pa
import pytest
from typer.testing import CliRunner

import voirdire
from tests.analysis.inputs import both_orders, only, report_on
from tests.report import pages
from voirdire.analysis.cases.sample import MAX_BYTES
from voirdire.cli.app import app
from voirdire.errors import InputError
from voirdire.importers.load import load_tables
from voirdire.report.files import write_report
from voirdire.report.overview import Overview
from voirdire.report.page.render import render

NAMES = ["atlas", "birch", "cedar", "delta"]


@cache
def given():
    tables = pages.inputs(NAMES[:3], NAMES, items=25) | {"models": None}
    for row in tables["responses"]:
        row["text"] = f"{row['item']}:{row['model']}:" + "word " * 600
    return tables


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    voirdire.analyze(**given(), resamples=100, out=(out := tmp_path_factory.mktemp("out")))
    return out


def show(*words):
    done = CliRunner().invoke(app, ["show", *map(str, words)], catch_exceptions=False)
    return done.stdout


def listed(*words):
    return [json.loads(line) for line in show(*words, "--json").splitlines()]


def slow_kinds():
    """Each judge's kinds on each pair, row by row."""
    votes, found = defaultdict(list), {}
    for row in given()["judgments"]:
        winner = row[row["winner"]]
        for a, b in permutations([row["first"], row["second"]]):
            votes[row["item"], row["judge"], a, b].append(winner == a)
    for label in given()["labels"]:
        item, pair = label["item"], (label["first"], label["second"])
        for judge in NAMES[:3]:
            kinds, best = set(), label[label["winner"]]
            if fmean(votes[item, judge, best, *{*pair} - {best}]) <= 0.5:
                kinds.add("against_labels")
            if judge in pair and all(votes[item, judge, judge, other := min({*pair} - {judge})]):
                kinds |= {"kin_against_labels"} if best == other else set()
                peers = [
                    v for j in NAMES[:3] if j not in pair for v in votes[item, j, judge, other]
                ]
                kinds |= {"kin_against_peers"} if fmean(peers) < 0.5 else set()
            if kinds:
                found[item, judge, frozenset(pair)] = kinds
    return found


def test_the_cases_are_those_that_a_slow_search_finds(folder):
    expected, report = slow_kinds(), voirdire.read_report(folder)
    cases = listed(folder, "--cases")
    assert len(cases) == len(expected)
    assert expected == {
        (c["item"], c["judge"], frozenset([c["model"], c["opponent"]])): {*c["kinds"]}
        for c in cases
    }
    counts = Counter((judge, kind) for (_, judge, _), kinds in expected.items() for kind in kinds)
    assert len(counts) == 9
    assert {(r.judge, r.kind): r.found for r in report.case_counts if not r.model} == counts
    for row in report.case_counts:
        own = [c for c in report.cases if c.judge == row.judge and row.kind in c.kinds]
        own = [c for c in own if row.model in (None, c.model, c.opponent)]
        assert min(row.found, 5) <= row.shown == len(own)


def test_a_case_has_its_own_texts_whole_and_every_judges_verdicts(folder):
    winners = {(r["item"], r["judge"], r["first"], r["second"]): r for r in given()["judgments"]}
    for case in voirdire.read_report(folder).cases:
        assert case.model_text == f"{case.item}:{case.model}:" + "word " * 600
        assert case.opponent_text.startswith(f"{case.item}:{case.opponent}:")
        assert (case.whole, len(case.verdicts), case.verdicts[0].judge) == (True, 6, case.judge)
        assert case.value == fmean(verdict.value for verdict in case.verdicts[:2])
        assert case.value > case.label or case.kinds == ["kin_against_peers"]
        for verdict in case.verdicts:
            [second] = {case.model, case.opponent} - {verdict.first}
            row = winners[case.item, verdict.judge, verdict.first, second]
            assert verdict.value == (row[row["winner"]] == case.model)


def test_the_sample_depends_on_the_seed_and_not_on_the_order_of_rows(folder):
    rng, cases = random.Random(0), voirdire.read_report(folder).cases
    shuffled = {k: rows and rng.sample(rows, len(rows)) for k, rows in given().items()}
    assert voirdire.analyze(**shuffled, resamples=100).cases == cases
    assert voirdire.analyze(**given(), resamples=100, seed=1).cases != cases


def test_show_filters_the_cases_of_an_analysis_and_says_what_is_wrong(folder):
    options = "--kind", "against_labels", "--judge", "birch", "--candidate", "delta"
    cases = listed(folder, *options)
    assert len(cases) == sum(
        judge == "birch" and "delta" in pair and "against_labels" in kinds
        for (_, judge, pair), kinds in slow_kinds().items()
    )
    assert {case["item"] for case in listed(folder, "--cases", "--item", "3")} == {"3"}
    printed = show(folder, *options, "--limit", 1)
    assert f"  | {cases[0]['model_text']}" in printed
    assert f"The labels say: {cases[0]['opponent']}." in printed
    assert "word" not in show(folder, *options, "--brief")
    for wrong, message in {
        ("--kind", "false_pas"): "Did you mean 'false_pass'",
        ("--cases", "--judge", "brich"): "Did you mean 'birch'",
        ("--cases", "--status", "failed"): "use --kind",
        (): "--cases shows",
    }.items():
        with pytest.raises(InputError, match=message):
            show(folder, *wrong)


def test_one_judge_with_labels_has_cases_and_one_without_is_told_why():
    report = pages.two_candidates()
    case = next(each for each in report.cases if "kin_against_labels" in each.kinds)
    summary = "chose its kin atlas-mini over birch. The labels say: birch."
    assert Overview(report).cases.summary(case) == summary
    assert pages.one_pair().cases == []
    assert "That takes labels, a probe, or an unrelated judge" in render(pages.one_pair())


@pytest.mark.parametrize("report", [pages.rubric, pages.rubric_panel])
def test_false_passes_and_fails_are_as_many_as_the_error_rates_count(report):
    report = report()
    for row in (each for each in report.case_counts if each.kind.startswith("false")):
        keys = {"judge": row.judge, "kind": row.kind, "model": row.model, "criterion": None}
        assert row.found == only(report.error_rates, **keys).errors
    outcomes = {"false_pass": (1, 0), "false_fail": (0, 1)}
    seen = {(k, (c.value, c.label)) for c in report.cases for k in c.kinds if k in outcomes}
    assert seen == {*outcomes.items()}


def test_a_score_on_a_scale_is_set_against_its_label_and_its_peers():
    said = {"atlas": (9, 9, 6), "birch": (5, 8, 6), "cedar": (4, 9, 6)}
    scores = [
        {"item": item, "judge": judge, "model": "atlas", "score": score}
        for judge, own in said.items()
        for item, score in enumerate(own)
    ]
    labels = [{"item": k, "model": "atlas", "score": score} for k, score in enumerate((5, 9, 9))]
    report = voirdire.analyze(scores=scores, labels=labels, resamples=100)
    case = only(report.cases, judge="atlas", item="0")
    assert case.kinds == ["kin_against_labels", "kin_against_peers", "against_labels"]
    assert (case.value, case.label, case.peer_value, case.peers) == (9, 5, 4.5, 2)
    assert only(report.cases, judge="atlas", item="2").kinds == ["against_labels"]
    for row in report.case_counts[2:]:
        agrees = only(report.label_agreement, judge=row.judge, model=None)
        assert (row.kind, row.found) == ("against_labels", round(3 * (1 - agrees.value)))


def test_a_judge_that_only_scores_is_set_against_labels_on_pairs():
    scores = [{"item": 1, "judge": "j", "model": m, "score": s} for m, s in (("a", 3), ("b", 8))]
    labels = [{"item": 1, "first": "a", "second": "b", "winner": "first"}]
    [case] = voirdire.analyze(scores=scores, labels=labels, resamples=100).cases
    assert (case.model, case.opponent, case.label) == ("b", "a", 0)
    assert [(each.scored, each.value) for each in case.verdicts] == [("b", 8), ("a", 3)]


def test_huge_texts_and_many_judges_fit_the_page_and_no_text_is_cut():
    judges = [f"{k} <judge> {'&' * 40}" for k in range(25)]
    votes = [row for j in judges for item in range(8) for row in both_orders(item, j, "a", "b")]
    labels = [{"item": k, "first": "a", "second": "b", "winner": "second"} for k in range(8)]
    texts = {"a": '"<é\x01' * 1500, "b": "long " * 300_000}
    responses = [{"item": k, "model": m, "text": texts[m]} for k in range(8) for m in "ab"]
    tables = load_tables(judgments=votes, labels=labels, responses=responses)
    reasoning = pa.repeat(why := "It's <b>better</b>. " * 20, len(votes))
    report = report_on(
        replace(tables, judgments=tables.judgments.append_column("reasoning", reasoning))
    )
    added = len(render(report).encode()) - len(render(report.model_copy(update={"cases": []})))
    assert MAX_BYTES / 2 < added < MAX_BYTES
    for case in report.cases:
        assert (case.model_text, case.whole) == (texts["a"], False)
        assert case.opponent_text == "[Left out for its length: 1,500,000 characters.]"
        assert {verdict.reasoning for verdict in case.verdicts} == {why.strip()}


def test_a_page_that_is_too_large_holds_fewer_cases_and_says_how_many(folder, monkeypatch):
    report, written = voirdire.read_report(folder), {}
    limit = len(render(report).encode()) - 1
    monkeypatch.setattr("voirdire.report.files._MAX_PAGE_BYTES", limit)
    write_report(report, written.__setitem__)
    assert len(written["report.html"]) < limit
    assert f"This page holds {len(report.cases) // 2} cases".encode() in written["report.html"]
    assert len(json.loads(written["report.json"])["cases"]) == len(report.cases)


def test_cases_export_as_a_table(folder):
    report = voirdire.read_report(folder)
    [row] = report.table("cases").slice(0, 1).to_pylist()
    assert json.loads(row["verdicts"])[0]["judge"] == row["judge"] == report.cases[0].judge
