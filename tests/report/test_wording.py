"""What users read has none of the short names that the code and report.json use for things."""

import html
import re
from itertools import combinations, product
from pathlib import Path

import pytest
from typer.main import get_command

import voirdire
from tests.report import pages
from voirdire.analysis.findings.caveats import caveats
from voirdire.analysis.findings.forecast import forecast
from voirdire.analysis.findings.grades import Evidence
from voirdire.cli import summary
from voirdire.cli.app import app
from voirdire.config.lineage import Lineage
from voirdire.report.overview import GRADE_MEANINGS, Overview
from voirdire.report.page.render import render
from voirdire.report.row_filters import where
from voirdire.report.win_rate_rows import Tilt

PRIVATE = re.compile(
    r"\b(?:tilt(?:s|ed)?|gaps?|tastes?|guards?|outsiders?|plateaus?|(?:un)?measured)\b", re.I
)


def private_words(text):
    """Return each private word with its context. Keys and gates in backticks keep their names."""
    text = re.sub(r"`[^`]*`", "", text)
    return [text[max(m.start() - 40, 0) : m.end() + 40] for m in PRIVATE.finditer(text)]


def visible(page):
    """Return a page's text and tooltips."""
    page = re.sub(r"(?s)<(style|script|code)>.*?</\1>", "", page)
    tips = re.findall(r'(?:title|aria-label)="([^"]*)"', page)
    return html.unescape(" ".join([re.sub(r"<[^>]*>", " ", page), *tips]))


def from_a_sweep():
    return pages.with_run(pages.ordinary())


def against_peers():
    tables = pages.inputs(["atlas", "birch", "cedar"], ["atlas", "rival"], items=150, favour=2)
    return pages.analyze(tables | {"labels": None})


def with_variants():
    tables = pages.inputs(["atlas", "terse"], ["atlas", "rival"], items=40)
    return pages.analyze(
        tables | {"models": {"models": {j: {"id": "a-1"} for j in ("atlas", "terse")}}}
    )


REPORTS = [*pages.SHAPES, from_a_sweep, against_peers, with_variants]


@pytest.mark.parametrize("shape", REPORTS)
def test_a_report_is_shown_in_plain_words(shape, capsys, monkeypatch):
    report = shape()
    monkeypatch.setattr(summary, "SCREEN_LINES", 1000)
    summary.print_summary(report)
    assert private_words(capsys.readouterr().out) == []
    assert private_words(visible(render(report) + report._repr_html_())) == []
    assert private_words(repr(report)) == []


def test_those_reports_have_the_parts_that_once_used_such_words():
    findings = [finding for shape in REPORTS for finding in shape().findings]
    assert {each.grade for each in findings} >= {"favours_kin", "bounded", "untested"}
    assert {each.tilt_reference for each in findings if each.basis == "tilt"} == {"labels", "peers"}
    assert any(row.unmeasured_judges for row in pages.one_judge().leaderboard)
    assert with_variants().judge_variants


def test_a_comparison_is_shown_in_plain_words(tmp_path):
    for name, favour in ("old", 0), ("new", 3):
        tables = pages.inputs(["atlas", "birch"], ["atlas", "rival"], items=60, favour=favour)
        voirdire.analyze(**tables, resamples=200, out=tmp_path / name)
    found = voirdire.compare(tmp_path / "old", tmp_path / "new", out=tmp_path)
    assert {"gap", "tilt"} <= {row.measure for row in found.changes}
    assert private_words(" ".join(row.sentence for row in found.changes)) == []
    assert private_words(visible((tmp_path / "comparison.html").read_text())) == []


@pytest.mark.parametrize(("judges", "models"), [("a", "ab"), ("ab", "ab"), ("abc", "abcde")])
def test_a_forecast_is_in_plain_words(judges, models):
    cells = {(judge, *pair): 200 for judge, pair in product(judges, combinations(models, 2))}
    for labelled in 0, 50:
        assert private_words(" ".join(forecast(cells, Lineage(), labelled).lines())) == []


def test_help_is_in_plain_words():
    commands = [get_command(app)]
    for command in commands:
        commands += getattr(command, "commands", {}).values()
        texts = (getattr(each, "help", None) or "" for each in (command, *command.params))
        assert private_words(" ".join(texts)) == []


@pytest.mark.parametrize("file", ["grafana/voirdire.json", "grafana/watch.json", "alerts.yml"])
def test_the_dashboard_and_the_alerts_are_in_plain_words(file):
    text = (Path(__file__).parents[2] / "monitoring" / file).read_text()
    shown = re.findall(r'(?:title|description|text|legendFormat|summary)"?: "(.*)"', text)
    assert shown
    assert private_words(" ".join(shown)) == []


def test_a_bound_under_the_judges_over_rating_of_kin_says_why():
    report = pages.ordinary()
    finding = next(each for each in report.findings if each.grade == "bounded")
    [effect] = where(report.overall(report.kin_effect), judge=finding.judge)

    def said(value):
        fields = {"value": value, "low": 0.001, "high": 1, "reference": "labels"}
        tilt = Tilt(dataset=None, judge=finding.judge, **fields)
        return " ".join(caveats(report, finding, Evidence(effect, tilt, frozenset(finding.kin))))

    assert "above the labels, which is more than the bound" in said(finding.bound + 0.01)
    assert "bound" not in said(finding.bound - 0.01)


def test_grades_have_a_key_and_say_what_they_are_about():
    page = render(pages.ordinary())
    assert all(GRADE_MEANINGS[each.grade] in page for each in pages.ordinary().findings)
    alone = render(pages.one_pair())
    assert GRADE_MEANINGS["untested"] in alone
    assert '<small>Favour for kin</small><span class="tag grade untested">' in alone


def test_a_sentence_worded_for_one_judge_is_said_of_each():
    report = pages.ordinary()
    findings = [each.model_copy(update={"caveats": ["It is slow."]}) for each in report.findings]
    both = f"{findings[0].judge} and {findings[1].judge}"
    assert Overview(report).caveats(findings[:2]) == [f"each of {both}: It is slow."]
