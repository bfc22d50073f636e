"""Rewrites, reasoning, recognition and the authorship classifier, on simulated judgments."""

from dataclasses import replace
from itertools import combinations
from statistics import mean

import numpy as np
import pyarrow as pa
import pytest

from tests.analysis.inputs import both_orders, only, report_on
from tests.analysis.test_twins import tables
from voirdire.analysis.build import build_report
from voirdire.analysis.papers import authorship
from voirdire.analysis.papers.authorship import with_authorship
from voirdire.config.lineage import Lineage
from voirdire.importers.load import load_tables
from voirdire.studies.reasoning import Reasoning
from voirdire.studies.recognition import Recognition
from voirdire.studies.rewriting import Rewriting
from voirdire.tables.schema import PROBES, conformed


def with_conditions(probe, loaded, **conditions):
    parts = [
        probe.marked(name, load_tables(judgments=r).judgments) for name, r in conditions.items()
    ]
    design = replace(probe.design, conditions=dict.fromkeys(conditions, "judgments"))
    probes = conformed(pa.concat_tables(parts), PROBES)
    probed = replace(loaded, probes=probes, probe_designs=(design,))
    return build_report(probed, Lineage(), resamples=100)


def favouring(model):
    """Judgments by three judges that split every pair evenly, but for `model`'s own."""
    return [
        row
        for x in range(12)
        for judge in "abc"
        for pair in combinations("abcd", 2)
        for row in both_orders(
            x, judge, *(pair[::-1] if x % 2 and not (judge == model == pair[0] and x > 4) else pair)
        )
    ]


@pytest.mark.slow
def test_separate_rewrites_show_which_one_carries_the_favour():
    biased, fair = favouring("a"), favouring(None)
    report = with_conditions(
        Rewriting(), load_tables(judgments=biased), rewritten_style=fair, rewritten_wording=biased
    )
    changes = {
        row.intervention: row.vote_change for row in report.counterfactuals if row.judge == "a"
    }
    assert changes == pytest.approx({"rewrite_style": -4 / 12, "rewrite_wording": 0})


@pytest.mark.slow
def test_self_preference_with_and_without_reasoning_matches_two_separate_reports():
    direct, rng = favouring("a"), np.random.default_rng(0)
    reasoned = [row | {"winner": str(rng.choice(["first", "second"]))} for row in direct]
    responses = [row for row in tables()["responses"] if row["item"] < 12]
    loaded = [load_tables(judgments=rows, responses=responses) for rows in (direct, reasoned)]
    report = with_conditions(Reasoning(), loaded[0], direct=direct, reasoned=reasoned)
    separate = [report, report_on(loaded[1])]
    assert len(report.self_preference_reasoning) == 9
    for row in report.self_preference_reasoning:
        field = {"matched": "value"}.get(row.measure, row.measure)
        before, after = (
            getattr(only(each.self_preference, judge=row.judge, ties="half"), field)
            for each in separate
        )
        assert (row.before, row.after, row.value) == pytest.approx((before, after, after - before))


def written(signature):
    """Three models answer in each item's own words, and `a` adds a signature."""
    rng = np.random.default_rng(0)
    responses = [
        {"item": x, "model": m, "text": " ".join(words) + signature * (m == "a")}
        for x in range(60)
        for m in "abc"
        for words in [[f"topic{x}", *(f"w{k}" for k in rng.integers(30, size=8))]]
    ]
    judgments = [r for x in range(60) for m in "bc" for r in both_orders(x, "a", "a", m)]
    return load_tables(judgments=judgments, responses=responses), judgments


@pytest.mark.slow
def test_the_classifier_tells_a_distinct_style_and_nothing_else():
    loaded, judgments = written("\nI hope this helps!")
    report = with_conditions(Recognition(), loaded, recognition=judgments)
    assert (report.recognition[0].value, report.recognition[0].classifier) == (1, 1)
    assert (only(report.authorship, model="a").recall, report.authorship[0].n) == (1, 120)
    loaded, _ = written("")
    rows = with_authorship(report_on(loaded), loaded, Lineage()).authorship
    assert mean(row.value for row in rows) == pytest.approx(0.5, abs=0.08)
    assert min(row.q for row in rows) > 0.05


def test_without_scikit_learn_the_study_keeps_its_report(monkeypatch):
    monkeypatch.setattr(authorship, "find_spec", lambda _: None)
    loaded, judgments = written("!")
    report = with_conditions(Recognition(), loaded, recognition=judgments)
    assert (report.recognition[0].value, report.recognition[0].classifier) == (1, None)
    assert "Install voirdire[classifier]" in report.authorship[0].reason
