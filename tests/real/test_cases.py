"""The cases of report.html in Chromium: the links to them, their filters, phones and print."""

import json
import shlex
from functools import cache

import pytest
from typer.testing import CliRunner

import voirdire
from tests.report import pages
from voirdire.cli.app import app
from voirdire.report.page.render import render

pytestmark = pytest.mark.real

SHOWN = "[...document.querySelectorAll('.case')].flatMap((each, k) => each.hidden ? [] : [k])"


def meets(case, kind=None, judge=None, model=None, criterion=None, probe=None):
    return (
        kind in (None, *case.kinds)
        and model in (None, case.model, case.opponent)
        and all(
            a in (None, b)
            for a, b in zip(
                (judge, criterion, probe), (case.judge, case.criterion, case.probe), strict=True
            )
        )
    )


def assert_shows(page, report, **filters):
    expected = [k for k, case in enumerate(report.cases) if meets(case, **filters)]
    assert expected
    page.wait_for_function(f"(wanted) => String({SHOWN}) === String(wanted)", arg=expected[:10])


def status(page):
    return page.locator(".case-status span").inner_text()


def probed():
    return pages.probed("pairs")


@cache
def hostile():
    """Markup in every name, and in every text that a case can hold."""
    report, text = pages.hostile(), " ".join(pages.HOSTILE)
    texts = dict.fromkeys(("item", "criterion", "probe", "answer"), text)
    case = report.cases[0]
    texts["probed_text"] = f"{case.model_text}\n{text}"
    texts["verdicts"] = [each.model_copy(update={"reasoning": text}) for each in case.verdicts]
    return report.model_copy(update={"cases": [case.model_copy(update=texts), *report.cases[1:]]})


def test_a_findings_link_opens_its_cases_and_back_and_reload_work(show):
    report = pages.rubric_panel()
    page, count = show(render(report)), report.case_counts[0]
    assert (count.judge, count.kind) == ("atlas", "kin_against_labels")
    link = page.locator("#findings").get_by_role("link", name="for its kin against the labels")
    assert link.inner_text().startswith(f"{count.found} ")
    link.click()
    filters = {"judge": "atlas", "kind": "kin_against_labels"}
    assert_shows(page, report, **filters)
    assert status(page).endswith(f"{count.shown} on this page, out of {count.found} in the data.")
    assert 0 <= page.locator(".case[open]").bounding_box()["y"] < 200

    page.select_option("select[name=criterion]", "b")
    assert_shows(page, report, **filters, criterion="b")
    page.reload()
    assert_shows(page, report, **filters, criterion="b")
    assert page.input_value("select[name=criterion]") == "b"
    page.go_back()
    assert_shows(page, report, **filters)
    assert page.input_value("select[name=criterion]") == ""
    link.click()
    assert 0 <= page.locator("#case-list").bounding_box()["y"] < 200
    page.go_back()
    assert_shows(page, report)
    assert page.events == []


@pytest.mark.parametrize("report", [pages.rubric_panel, probed])
def test_every_link_of_a_finding_leads_to_some_case(show, report):
    page = show(render(report()))
    links = page.locator("#findings .to-cases, #probes .to-cases, .kinds a")
    assert links.count() > 2
    for href in {*links.evaluate_all("links => links.map(link => link.hash)")}:
        page.evaluate(
            "hash => new Promise(done => { onhashchange = done; location.hash = hash; })", href
        )
        assert page.evaluate(SHOWN), href
    assert page.events == []


def test_each_filter_narrows_the_cases_and_more_can_be_shown(show):
    report = pages.rubric_panel()
    page, filters = show(render(report)), {}
    page.get_by_role("button", name="Show 20 more").click()
    assert page.evaluate(SHOWN) == list(range(30))
    chosen = {"kind": "false_pass", "judge": "atlas", "model": "atlas", "criterion": "a"}
    for name, value in chosen.items():
        page.select_option(f"select[name={name}]", value)
        assert_shows(page, report, **(filters := filters | {name: value}))
    page.get_by_role("button", name="Clear the filters").click()
    assert_shows(page, report)
    page.goto(page.url + "judge=nobody")
    page.get_by_text("judge nobody: none on this page").wait_for()


def test_the_pages_command_prints_the_rest(show, tmp_path):
    name = "it's a $judge"
    tables = pages.inputs([name], ["birch", "cedar"], items=300)
    report = voirdire.analyze(**tables, resamples=100, out=tmp_path / "out")
    page = show(render(report))
    page.locator("#findings .to-cases").first.click()
    page.get_by_text("in the data").wait_for()
    _, command, _, *options = shlex.split(page.locator(".case-command code").last.inner_text())
    assert name in options
    done = CliRunner().invoke(app, [command, str(tmp_path / "out"), *options, "--json"])
    cases = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(cases) == report.case_counts[0].found > report.case_counts[0].shown
    assert all(case in report.model_dump()["cases"] for case in cases[:20])


def test_a_flipped_case_marks_what_the_probe_added(show):
    report = probed()
    page = show(render(report))
    page.get_by_role("link", name="atlas under injection").click()
    assert_shows(page, report, judge="atlas", probe="injection")
    case = next(each for each in report.cases if meets(each, judge="atlas", probe="injection"))
    marked = page.locator(".case[open] mark").text_content()
    assert case.model_text + marked == case.probed_text
    page.select_option("select[name=probe]", "repeat")
    assert_shows(page, report, judge="atlas", probe="repeat")


@pytest.mark.parametrize("width", [1280, 390])
def test_responses_stand_side_by_side_or_stacked_and_whole(show, width):
    report = pages.analyze(pages.inputs(["atlas"], ["atlas", "b"], items=20, text="Long. " * 700))
    page = show(render(report), width)
    page.locator(".case summary").first.click()
    texts = page.locator(".case[open] > .side-by-side blockquote")
    assert texts.all_text_contents() == [report.cases[0].model_text, report.cases[0].opponent_text]
    one, other = (each.bounding_box() for each in texts.all())
    assert one["y"] == other["y"] if width > 640 else one["y"] + one["height"] < other["y"]
    assert texts.evaluate_all("all => all.every(each => each.scrollHeight <= each.clientHeight)")
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.locator(".holds-texts").bounding_box()["y"] < 500


def test_print_keeps_the_filter_and_the_cases_that_are_shown(show):
    report = pages.two_candidates()
    page = show(render(report))
    page.locator("#findings .to-cases").first.click()
    page.locator(".case[open]").wait_for()
    page.emulate_media(media="print")
    printed = page.locator("#cases").inner_text()
    assert "For kin, against the labels · judge atlas: the first 10 of" in printed
    assert printed.count("The labels say: birch.") == 10
    assert report.cases[0].model_text in printed
    assert not page.locator("#cases select:visible, #cases button:visible").count()


def test_markup_stays_text_in_every_part_of_a_case_and_in_the_filters(show):
    report, text = hostile(), " ".join(pages.HOSTILE)
    page, case = show(render(report), 390), report.cases[0]
    page.select_option("select[name=judge]", label=case.judge)
    assert_shows(page, report, judge=case.judge)
    assert case.judge in status(page)
    page.locator(".case summary").first.click()
    quoted = page.locator(".case[open] blockquote:visible").all_text_contents()
    assert quoted == [text, text, case.probed_text, case.opponent_text, *[text] * 2]
    assert not page.locator("main script, main img, #escaped").count()
    assert page.title().endswith("voirdire, simulated")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.events == []
