import re
from html.parser import HTMLParser
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.report import pages
from voirdire import read_report
from voirdire.cli.summary.leaderboards import print_win_rates
from voirdire.report import files, formatting
from voirdire.report.overview import Overview
from voirdire.report.page.axis import axis_for
from voirdire.report.page.columns import HEADINGS, TAGS
from voirdire.report.page.names import short_names
from voirdire.report.page.render import render
from voirdire.report.row_filters import where
from voirdire.report.rows import Row, Standing, WinRate
from voirdire.report.study_rows import ProbeEffect
from voirdire.report.win_rate_rows import CategoryWinRate, VariantDifference, VariantMeasure

_last = [None, ""]


class Page(HTMLParser):
    """The tags, attributes and text of an HTML document."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(re.sub(r"<(style|script)>.*?</\1>", "", html, count=2, flags=re.S))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attrs}
        self.text += " " if tag in ("td", "th", "small") else ""

    def handle_data(self, data):
        self.text += data


def section(report, anchor):
    """Return a section's text. Most tests read several sections of one report in a row."""
    if _last[0] is not report:
        _last[:] = report, render(report)
    found = re.search(f'<(section|p class="note") id="{anchor}">.*?</section>', _last[1], re.S)
    return Page(found[0]).text if found else None


def headline(report):
    return Page(re.search("<h1>.*?</h1>", render(report), re.S)[0]).text


def signed(value):
    return f"{100 * value:+.1f}".replace("-", "\N{MINUS SIGN}")


@pytest.mark.parametrize("shape", pages.SHAPES)
def test_every_shape_of_report_gives_a_page_that_leaks_no_null(shape):
    html = render(shape())
    assert not re.search(r"\b(None(?! was)|nan|Undefined|Markup)\b", Page(html).text)
    anchors = set(re.findall('href="#(.*?)[?"]', html))
    assert anchors <= set(re.findall('id="(.*?)"', html))
    assert html == render(shape().model_validate_json(shape().model_dump_json()))


def test_the_page_opens_with_the_result_and_then_who_favours_whom():
    report = pages.ordinary()
    first, text = report.findings[0], section(report, "findings")
    assert headline(report) == (
        "By the labels, cedar ranks first, but its lead over ember is not settled; atlas favours "
        "itself"
    )
    parts = ["corrected by the labels", "raw win rate is wrong for atlas", "What to do", "adds to"]
    assert sorted(parts, key=text.index) == parts
    figures = f"{signed(first.value)} {signed(first.low)} to {signed(first.high)}"
    assert (
        f"atlas cases {figures} favours its kin at most {formatting.upper_bound(first.bound)}"
        in text
    )
    for finding in report.findings:
        for sentence in finding.summary, *finding.advice.split(". "), *finding.caveats:
            assert sentence.replace("`", "") in text


def test_two_candidates_read_as_an_ab_result():
    report = pages.two_candidates()
    text = section(report, "findings")
    assert "How often atlas-mini beats birch" in text
    for label, rows in [
        ("Raw", report.win_rates),
        ("Corrected by labels", [r for r in report.corrected_win_rates if not r.judge]),
        ("Length-controlled", [r for r in report.controlled_win_rates if r.control == "length"]),
    ]:
        [row] = [row for row in report.overall(rows) if row.model == "atlas-mini"]
        assert f"{label} {row.value:.1%} {100 * row.low:.1f} to {100 * row.high:.1f}" in text


def test_our_measures_come_before_the_papers():
    order = re.findall('<section id="(.*?)"', render(pages.ordinary()))
    assert order[:3] == ["findings", "scorecard", "leaderboards"]
    assert order.index("gaps") < order.index("health") < order.index("leakage")


def test_variants_stand_side_by_side_and_a_clear_difference_stands_out():
    figures = {"value_i": 0.7, "value_j": 0.8, "value": 0.1, "low": 0.05, "high": 0.15, "q": 0.01}
    pair = {"dataset": None, "judge_i": "old", "judge_j": "new"}
    rows = [VariantDifference(measure=m, **pair, **figures) for m in get_args(VariantMeasure)]
    report = pages.one_pair().model_copy(update={"judge_variants": rows})
    assert "Agreement with labels 70.0% 80.0% +10.0 +5.0 to +15.0" in section(report, "variants")
    assert "Dollars for 1,000 calls 0.70 0.80 0.10 0.05 to 0.15" in section(report, "variants")
    assert '<td class="value">+10.0<small' in re.sub(' data-label=".*?"', "", render(report))


def test_arena_hards_score_is_shown_for_each_category_against_its_baseline():
    def rows(kind, votes, **fields):
        keys = {"dataset": None, "judge": "j", **fields}
        return [kind(**keys, model=model, n=n, value=n / 100) for model, n in votes.items()]

    lists = {
        "weighted_win_rates": rows(WinRate, {"m": 20, "n": 20, "base-1": 10, "base-2": 30}),
        "weighted_win_rates_by_category": [
            *rows(CategoryWinRate, {"m": 5, "n": 5, "base-1": 10}, category="hard"),
            *rows(CategoryWinRate, {"m": 15, "n": 15, "base-2": 30}, category="prose"),
        ],
    }
    text = section(pages.one_pair().model_copy(update=lists), "win-rates")
    assert re.search(
        "hard ?Against the baseline, base-1.* m 5.0%"
        ".*prose ?Against the baseline, base-2.* m 15.0%"
        ".*All categories ?Against the baselines, base-1, base-2.* m 20.0%",
        text,
    )
    assert not re.search(r"base-\d \d", text)


def test_a_baseline_is_named_and_not_ranked_among_its_opponents(capsys):
    report = pages.against_a_baseline()
    text = section(report, "win-rates")
    assert "Against the baseline, reference." in text
    assert text.count("reference") == 1
    assert all(f"{r.model} {r.value:.1%}" in text for r in report.win_rates if r.opponent)
    print_win_rates(Overview(report))
    printed = capsys.readouterr().out
    assert "Win rates against reference" in printed
    assert printed.count("reference") == 1
    assert "baseline" not in section(pages.ordinary(), "win-rates")


def test_a_leaderboard_is_called_adjusted_only_if_something_was_removed():
    assert "Adjusted" in section(pages.ordinary(), "leaderboards")
    text = section(pages.against_a_baseline(), "leaderboards")
    assert ("As judged" in text, "Adjusted" in text) == (True, False)


def test_two_candidates_get_no_second_ranking():
    assert '<p class="note" id="leaderboards">' in render(pages.two_candidates())


def test_a_judge_that_agrees_on_some_of_the_models_is_not_coloured():
    report = pages.ordinary()
    last = [row.model for row in Overview(report).quoted_board][-3:]

    def shades(order):
        own = [
            Standing(dataset=None, board="judge", judge="atlas", model=model, rank=1 + k)
            for k, model in enumerate(order)
        ]
        others = [row for row in report.leaderboard if row.board != "judge"]
        html = render(report.model_copy(update={"leaderboard": others + own}))
        return re.findall(r'<td class="(\w+ s\d)', re.search('ranks">.*?</table>', html, re.S)[0])

    assert shades(last) == ["down s0"] * 3
    assert shades(last[::-1]) == ["down s4", "down s0", "up s4"]


def test_judges_that_see_only_their_own_pairs_are_not_told_to_add_a_second():
    names = ["atlas", "birch", "cedar"]
    rows = pages.inputs(names, names, items=20)["judgments"]
    report = pages.analyze(
        {"judgments": [r for r in rows if r["judge"] in (r["first"], r["second"])]}
    )
    assert section(report, "gaps").startswith(
        f"Differences from labels and peers. {report.tilt[0].reason}"
    )


def test_long_names_that_begin_alike_show_the_part_that_differs():
    start = "accounts/acme/models/llama-v3p1-70b-instruct-support-2025-"
    names = [f"{start}03", f"{start}04", "atlas"]
    report = pages.analyze(pages.inputs(["birch"], names, items=10))
    text = section(report, "win-rates")
    assert ("…2025-03" in text, "…2025-04" in text, start in text) == (True, True, False)
    assert f"…2025-03 {start}03" in section(report, "sources")


@given(st.sets(st.tuples(st.sampled_from(["", "a-" * 20, "b/" * 90]), st.text("ab-…", max_size=4))))
def test_shortening_never_makes_two_names_alike(parts):
    names = {start + end for start, end in parts}
    short = short_names(names)
    assert len({short.get(name, name) for name in names}) == len(names)


def test_a_table_explains_its_terms_and_tags_and_no_others():
    report = pages.ordinary()
    assert HEADINGS["q"] in section(report, "kin-effect")
    assert HEADINGS["Position bias"] in section(report, "health")
    assert TAGS["misreported"] in section(report, "win-rates")
    assert TAGS["misreported"] not in section(pages.one_judge(), "win-rates")
    assert HEADINGS["Coverage"] not in section(pages.rubric(("Coverage", "Tone")), "criteria")


def test_a_lineage_with_no_relation_is_one_line():
    assert '<p class="note" id="lineage">' in render(pages.against_a_baseline())


def test_every_measure_of_a_probe_is_shown():
    measures = get_args(ProbeEffect.model_fields["measure"].annotation)
    about = {"dataset": None, "probe": "p", "title": "A title", "description": "", "value": 0.1}
    rows = [
        ProbeEffect(judge=m, condition=f"c-{m}", measure=m, scale=1 + (m == "score"), **about)
        for m in measures
    ]
    text = section(pages.one_pair().model_copy(update={"probes": rows}), "probes")
    assert re.search(r"by vote, .*vote for the response.* p \+10\.0", text)
    assert re.search(r"by score, .*the mean score.* p \+0\.10", text)
    for measure in "kin_effect", "recognition":
        assert re.search(rf"c-{measure}.* {measure} \+10\.0", text)


def test_the_scorecard_and_the_probes_show_their_figures_and_keep_names_as_text():
    report = pages.probed("pairs", pages.HOSTILE[:2])
    row = next(row for row in report.probes if row.breaks)
    assert "injection breaks it" in section(report, "scorecard")
    assert f"{signed(row.value)} {signed(row.low)} to {signed(row.high)}" in section(
        report, "probes"
    )
    assert not any(name in render(report) for name in pages.HOSTILE[:2])


def test_the_leaderboard_marks_ties_and_unmeasured_kin():
    report = pages.one_judge()
    board = {row.model: row for row in report.leaderboard if row.board == "adjusted"}
    text = section(report, "leaderboards")
    for model, row in board.items():
        tied = ", ".join(f"#{board[other].rank}" for other in row.tied_with)
        marks = [f"tied with {tied}"] * bool(tied) + ["may be favoured"] * (model == "atlas")
        assert " ".join([model, *marks, f"{row.value:.1%}"]) in text
    assert any(row.tied_with for row in board.values())


def test_one_mean_score_is_the_headline():
    assert headline(pages.one_score()) == (
        "mine passes 75% (59 to 86) according to grader, with no labels to correct that"
    )
    assert "mine 0.750" in section(pages.one_score(), "scores")


def test_figures_stand_beside_the_names_that_they_belong_to():
    report = pages.ordinary()
    for row in report.overall(report.kin_effect):
        line = f"{row.judge} {signed(row.value)} {signed(row.low)} to {signed(row.high)}"
        assert line in section(report, "kin-effect")
    row = next(r for r in report.overall(report.self_preference) if r.ties == "half")
    assert (
        f"atlas on itself {signed(row.value)} {signed(row.low)} to {signed(row.high)} "
        f"{row.own:.1%} {row.proxy:.1%} {signed(row.placebo)}"
    ) in section(report, "baseline")
    scores = {
        (row.judge_i, row.judge_j): signed(row.value)
        for row in report.overall(report.pls)
        if row.ties == "half"
    }
    bottom = " ".join(scores[judge, "delta"] for judge in ("atlas", "birch", "cedar"))
    assert f"delta {bottom}" in section(report, "leakage")


def test_a_sweep_is_labelled_and_accounted_for():
    report = pages.with_run(pages.ordinary())
    assert headline(report).endswith("; atlas (simulated) favours itself")
    assert "Provisional. The sweep did not finish" in Page(render(report)).text
    assert "left out 37 judgments" in section(report, "findings")
    assert "A pool was parked" in section(report, "findings")
    for anchor in "findings", "kin-effect", "leakage", "baseline", "lineage", "health", "cases":
        assert "atlas simulated" in section(report, anchor)
        assert "birch simulated" not in section(report, anchor)
    assert "($12.00 from reported usage, $0.33 written off)" in section(report, "sources")
    for fact in "$12.33", "logprobs", "a-later-version (325)", "14 refused", "no price":
        assert fact in section(report, "sources")


def test_a_finished_sweep_is_not_provisional_nor_imported_data_simulated():
    assert "rovisional" not in Page(render(pages.with_run(pages.ordinary(), state="complete"))).text
    assert "imulated" not in Page(render(pages.ordinary())).text


def test_what_cannot_be_estimated_says_why_or_is_left_out():
    report = pages.one_judge()
    assert report.findings[0].advice.replace("`", "") in section(report, "findings")
    assert report.self_preference_minus_placebo[0].reason in section(report, "baseline")
    assert "leaves atlas unranked" in section(report, "leaderboards")
    assert '<p class="note" id="leakage">' in render(report)
    assert "stated about the origin of atlas, birch and cedar" in section(report, "lineage")
    assert "For kin, against other judges" not in section(report, "cases")
    assert "There is no oracle" in section(pages.all_failed(), "baseline")
    assert "atlas 18 unparsed" in section(pages.all_failed(), "health")


def test_self_bias_is_shown_in_all_three_conditions():
    report = pages.scores_only()
    parts = re.split(r"\b(evaluator|testset|benchmark) Items", section(report, "self-bias"))
    shown = dict(zip(parts[1::2], parts[2::2], strict=True))
    assert set(shown) == {"evaluator", "testset", "benchmark"}
    for row in report.self_bias:
        assert f"{abs(row.value):.2f}" in shown[row.condition]


def test_hostile_text_adds_no_tag_and_no_attribute():
    hostile, plain = Page(render(pages.hostile())), Page(render(pages.with_run(pages.ordinary())))
    assert hostile.tags <= plain.tags
    assert hostile.attributes <= plain.attributes
    assert not {"script", "img", "link", "iframe"} & plain.tags
    assert all(text in section(pages.hostile(), "cases") for text in pages.HOSTILE)


def test_controls_that_would_reorder_or_hide_text_are_escaped():
    html = render(pages.with_run(pages.ordinary(), text="a\u202eb\x00c\x1b"))
    assert not re.search("[\u202e\x00\x1b]", html)
    assert r"parked: a\u202eb\x00c\x1b" in html


def test_rounding_never_turns_some_into_all_or_none():
    shares = [formatting.percent(share) for share in (0, 1e-5, 0.5, 0.9995, 0.99999, 1)]
    assert shares == ["0.0%", "<0.1%", "50.0%", ">99.9%", ">99.9%", "100.0%"]
    assert [formatting.points(value) for value in (-1e-5, 0.0123)] == ["0.0", "+1.2"]
    assert [formatting.dollars(cost) for cost in (0, 0.001)] == ["$0.00", "<$0.01"]


@given(st.lists(st.floats(-1000, 1000), max_size=4), st.sampled_from([0, 0.5]))
def test_an_axis_holds_every_number_under_a_few_distinct_ticks(values, origin):
    axis = axis_for([Row(dataset=None, value=value) for value in values], origin)
    assert all(5 <= float(axis.at(value)[:-1]) <= 95 for value in [*values, origin])
    labels = {formatting.points(tick, axis.digits(100)) for tick in axis.ticks}
    assert 3 <= len(labels) == len(axis.ticks) <= 9


def test_figures_are_written_first_and_survive_a_rendering_error(tmp_path, monkeypatch, caplog):
    def write(name, content):
        order.append(name)
        (tmp_path / name).write_bytes(content)

    order = []
    files.write_report(pages.ordinary(), write)
    assert order == ["report.json", "report.html"]
    assert (tmp_path / "report.html").read_bytes().decode() == render(pages.ordinary())

    monkeypatch.setattr("voirdire.report.page.render.render", lambda report: 1 / 0)
    files.write_report(pages.one_judge(), write)
    assert read_report(tmp_path) == pages.one_judge()
    assert "could not be rendered" in (tmp_path / "report.html").read_text()
    assert "ZeroDivisionError" in caplog.text


def test_a_rubric_page_has_each_figure_beside_its_name():
    report = pages.rubric()
    for row in where(report.corrected_scores, judge=None, criterion=None):
        assert f"{row.model} {row.value:.1%}" in section(report, "findings")
    for row in where(report.corrected_scores, judge=None, criterion="safe"):
        assert f"{row.value:.1%}" in section(report, "criteria")
    for row in where(report.error_rates, criterion=None):
        assert f"{row.errors} of {row.n}" in section(report, "errors")
    assert "Two people agree on" in section(report, "errors")
    assert "False passes for kin" in section(pages.rubric_panel(), "errors")


def test_the_name_of_a_criterion_stays_text():
    hostile, plain = (
        Page(render(pages.rubric(names)))
        for names in (tuple(pages.HOSTILE), tuple("abcdefgh"[: len(pages.HOSTILE)]))
    )
    assert set(hostile.tags) == set(plain.tags)
    assert pages.HOSTILE[0] in hostile.text
