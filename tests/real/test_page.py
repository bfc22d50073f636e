"""report.html in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.report import pages
from voirdire.report.overview import Overview
from voirdire.report.page.render import render

pytestmark = pytest.mark.real

UNFOLD = "document.querySelectorAll('details').forEach(details => details.open = true)"
HORIZONTAL_OVERFLOW = "document.documentElement.scrollWidth - innerWidth"


@pytest.mark.parametrize("width", [390, 1280])
@pytest.mark.parametrize("shape", [*pages.SHAPES, pages.crowded])
def test_a_page_loads_nothing_breaks_no_policy_and_fits_the_window(show, shape, width):
    page = show(render(shape()), width)
    page.evaluate(UNFOLD)
    assert page.evaluate("getComputedStyle(document.body).marginTop") == "0px"
    assert page.evaluate(HORIZONTAL_OVERFLOW) <= 0
    assert page.events == []


def test_without_scripts_the_finding_is_on_the_first_screen_and_details_unfold(show):
    page = show(render(pages.with_run(pages.ordinary())), java_script_enabled=False)
    advice = page.locator(".advice p").first.bounding_box()
    assert advice["y"] + advice["height"] < 800
    page.locator("#kin-effect h2").click()
    folded = page.locator("#kin-effect details details", has_text="By relation")
    assert not folded.locator("table").is_visible()
    folded.locator("summary").click()
    assert folded.locator("table").is_visible()


def test_hostile_text_stays_text_even_without_the_policy(show):
    page = show(render(pages.hostile()), bypass_csp=True)
    page.evaluate(UNFOLD)
    assert page.locator("main script, img, #escaped, [onmouseover], [onerror]").count() == 0
    assert pages.HOSTILE[0] in page.title()
    assert page.locator("footer").is_visible()
    for quote in page.locator("blockquote").all_inner_texts()[:3]:
        assert quote.startswith(" ".join(pages.HOSTILE))
    assert set(pages.hostile().candidates) <= set(
        page.locator("#lineage tbody th").all_inner_texts()
    )
    assert page.events == []


def test_the_policy_would_stop_a_script_that_got_through(show):
    html = render(pages.one_pair()).replace("<main>", f"<main>{pages.HOSTILE[0]}")
    assert show(html, bypass_csp=True).title() == "ran"
    assert show(html).title() != "ran"


def test_marks_lie_where_the_axis_says(show):
    report = pages.ordinary()
    forest = show(render(report)).locator("#findings .forest", has_text="favours kin")

    def middle(element):
        box = element.bounding_box()
        return box["x"] + box["width"] / 2

    ticks = forest.locator("thead svg:not(.sides) text").all()
    start, end = (float(ticks[k].text_content().replace("\N{MINUS SIGN}", "-")) for k in (0, -1))
    left, right = middle(ticks[0]), middle(ticks[-1])
    for row in report.findings:
        x = middle(forest.locator("tbody tr", has_text=row.judge).locator("circle"))
        read_off = start + (x - left) / (right - left) * (end - start)
        assert read_off == pytest.approx(100 * row.estimate, abs=0.3)


@pytest.mark.parametrize(("media", "width"), [("screen", 1280), ("print", 688)])
def test_twenty_judges_and_fifty_candidates_need_no_sideways_scrolling(show, media, width):
    page = show(render(pages.crowded()), width)
    page.emulate_media(media=media)
    page.evaluate(UNFOLD)
    hidden = "tables => tables.filter(t => t.scrollWidth > t.clientWidth + 1).length"
    assert page.locator(".scroll").evaluate_all(hidden) == 0
    assert page.locator("#kin-effect .section > .forest circle").count() == 20
    assert page.locator("#leaderboards > .forest tbody tr").count() == 50


@pytest.mark.parametrize(("width", "height"), [(1280, 720), (390, 844)])
@pytest.mark.parametrize(
    "shape", [pages.two_candidates, pages.ordinary, pages.crowded, pages.rubric]
)
def test_the_first_screen_has_the_answer_a_picture_and_advice(show, shape, width, height):
    page = show(render(shape()), width)
    for part in "h1", "#findings circle", ".advice h3":
        box = page.locator(part).first.bounding_box()
        assert box["x"] + box["width"] <= width
        assert box["y"] + box["height"] <= height


def visible_names(table):
    return table.locator("tbody tr:visible th bdi").all_inner_texts()


def test_a_long_table_folds_filters_and_prints_whole(show):
    report = pages.crowded()
    ranked = [row.model for row in Overview(report).quoted_board]
    page = show(render(report))
    table = page.locator("#leaderboards > .forest")
    assert visible_names(table) == ranked[:12]
    page.emulate_media(media="print")
    assert visible_names(table) == ranked
    page.emulate_media(media="screen")

    page.locator("#leaderboards > input").fill("CHAT  candidate-3")
    assert visible_names(table) == [name for name in ranked if "candidate-3" in name]
    page.locator("#leaderboards > input").fill("(.*")
    assert page.locator("#leaderboards > .fold").inner_text() == "0 of 50 rows"
    page.locator("#leaderboards > input").fill("")
    page.locator("#leaderboards > .fold button").click()
    assert visible_names(table) == ranked

    plain = show(render(report), java_script_enabled=False)
    assert visible_names(plain.locator("#leaderboards > .forest")) == ranked


def test_a_column_sorts_by_value_with_missing_figures_last(show):
    report = pages.ordinary()
    biases = dict(zip(report.judges, [0.09, -0.3, None, 0.1], strict=True))
    health = [row.model_copy(update={"position_lean": biases[row.judge]}) for row in report.health]
    page = show(render(report.model_copy(update={"health": health})))
    table = page.locator("#health > .scroll")
    for expected in (
        ["delta", "atlas", "birch", "cedar"],
        ["birch", "atlas", "delta", "cedar"],
        report.judges,
    ):
        table.get_by_role("button", name="Position bias").click()
        assert visible_names(table) == expected


def test_hostile_names_sort_and_filter_as_text(show):
    report = pages.hostile()
    many = [
        row.model_copy(update={"judge": f"{row.judge}{k}"})
        for k in range(6)
        for row in report.health
    ]
    page = show(render(report.model_copy(update={"health": many})), bypass_csp=True)
    table = page.locator("#health > .scroll").first
    table.get_by_role("button", name="Judge").click()
    page.locator("#health > input").first.fill("<img src=x")
    assert visible_names(table) == [f"j{pages.HOSTILE[1]}{k}" for k in range(6)]
    assert (page.locator("img").count(), page.events) == (0, [])


def test_a_link_unfolds_its_section(show):
    page = show(render(pages.ordinary()))
    page.locator("nav").get_by_text("Lineage").click()
    expect(page.locator("#lineage .grid")).to_be_visible()
