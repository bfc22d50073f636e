"""The grade of each judge, its wording and its advice."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import voirdire
from benchmarks.calibration_scenarios import Scenario, SimulatedPanel
from tests.analysis.inputs import only, report_on
from voirdire.analysis.findings.grades import weigh
from voirdire.config.lineage import Lineage
from voirdire.config.sweep import Ancestry
from voirdire.report.rows import KinEffect
from voirdire.report.score_rows import FalsePassEffect
from voirdire.report.win_rate_rows import Tilt

FLAT = {"value": 0.01, "high": 0.04, "p_one_sided": 0.3}
TILTED = {"value": 0.06, "high": 0.09, "q": 0.01, "bound": 0.11, "kin": ["k"]}


@pytest.mark.parametrize(
    ("effect", "tilt", "expected"),
    [
        (FLAT | {"p_one_sided": 0.04}, {}, ("favours_kin", "kin_effect", 0.04)),
        (
            FLAT | {"p_one_sided": 0.04, "unmeasured": ["k"]},
            {},
            ("favours_kin", "kin_effect", None),
        ),
        (FLAT, TILTED, ("bounded", "kin_effect", 0.04)),
        (FLAT | {"reference": "labels"}, TILTED, ("bounded", "kin_effect", 0.09)),
        ({}, TILTED, ("bounded", "tilt", 0.11)),
        (FLAT | {"unmeasured": ["k"]}, TILTED, ("bounded", "tilt", 0.11)),
        (FLAT | {"unmeasured": ["k"]}, {}, ("untested", None, None)),
        ({}, TILTED | {"kin": []}, ("untested", None, None)),
    ],
)
def test_the_first_grade_that_applies_is_given(effect, tilt, expected):
    keys = {"dataset": None, "judge": "j"}
    found = weigh([KinEffect(**keys, **effect)], [Tilt(**keys, **tilt)], {"j": ["k"]})["j"]
    assert (found.grade, found.basis, found.bound) == expected


@pytest.mark.parametrize(("covered", "bound"), [(["j", "k"], 0.3), (["j"], None)])
@pytest.mark.parametrize(
    ("basis", "p"), [("false_pass", "p_one_sided"), ("own_false_pass", "own_p_one_sided")]
)
def test_false_passes_are_not_bounded_by_win_rates(basis, p, covered, bound):
    keys, tilt = {"dataset": None, "judge": "j"}, TILTED | {"kin": ["j", "k"]}
    passes = FalsePassEffect(**keys, **FLAT | {"high": 0.3, p: 0.001}, kin=covered)
    found = weigh([KinEffect(**keys)], [Tilt(**keys, **tilt)], {"j": ["j", "k"]}, [passes])["j"]
    assert (found.grade, found.basis, found.bound) == ("favours_kin", basis, bound)


def test_a_judge_whose_p_is_significant_and_whose_q_is_not_is_suspected():
    p = {"a": 0.03, "b": 0.5, "c": 0.9}
    effects = [KinEffect(dataset=None, judge=j, **FLAT | {"p_one_sided": p[j]}) for j in p]
    found = weigh(effects, [], dict.fromkeys(p, ()))["a"]
    assert (found.q_one_sided, found.grade) == (pytest.approx(0.09), "suspected")


def one_judge(bias=0.0, strength=(-0.2, 0.2), labelled=100, items=1000):
    panel = SimulatedPanel(Scenario(1, 2, items), 0, {0: bias})
    panel.strength[:] = strength
    tables = panel.tables()
    return replace(tables, labels=tables.labels.slice(0, labelled))


def test_with_two_candidates_the_corrected_win_rate_leads():
    report = report_on(one_judge(2.5, (-0.35, 0.35)))
    (finding,), row = report.findings, only(report.corrected_win_rates, judge=None, model="m00")
    assert report.headline == "The labels contradict m00: m01 is ahead of m00"
    # The gap is said once: not for the opponent too, nor again as a bound.
    assert finding.summary.startswith(f"m00 over-rates itself: {100 * row.gap:+.1f} points")
    assert finding.summary.count(" points") == 1
    assert (finding.grade, finding.estimate) == ("bounded", finding.tilt)
    assert report.advice == (
        "If this is what you choose by, ship m01. Do not choose by the raw win rate. Publish the "
        "corrected win rates, and not the raw."
    )
    assert finding.advice.startswith(report.advice)


def test_an_unsettled_lead_says_how_many_more_labels_would_settle_it():
    report = report_on(one_judge(strength=(-0.15, 0.15), labelled=40))
    assert report.headline == "m00 puts m01 ahead of m00, but the labels do not confirm it"
    more = round(report.corrected_win_rates[0].more_labels + 4.9, -1)
    assert f"about {more:,.0f} more random" in report.advice


@pytest.mark.parametrize(
    ("labelled", "advice"),
    [(100, "label about 300 more"), (400, "label about 600 more"), (900, "Add items.")],
)
def test_two_close_candidates_need_more_items_only_when_few_lack_labels(labelled, advice):
    rows = [{"item": x, "first": "a", "second": "b", "winner": "AB"[x % 2]} for x in range(1000)]
    judged = [row | {"judge": "j"} for row in rows]
    assert advice in voirdire.analyze(judged, labels=rows[:labelled], resamples=100).advice


def test_labels_chosen_by_the_judges_votes_grade_nobody():
    tables = one_judge(labelled=1000)
    wins = tables.judgments.filter((pc.field("first") == "m00") & (pc.field("winner") == "first"))
    chosen = tables.labels.filter(pc.field("item").isin(wins["item"][:150].to_pylist()))
    report = report_on(replace(tables, labels=chosen))
    assert report.findings[0].grade == "untested"
    assert report.warnings[-1].startswith("The labels do not look like a random sample")


@pytest.mark.slow
def test_only_a_narrow_bound_is_worded_as_a_limit_on_favour():
    wide, narrow = (
        report_on(SimulatedPanel(Scenario(4, 6, items), 0).tables(oracle=False)).findings[-1]
        for items in (20, 400)
    )
    assert wide.grade == narrow.grade == "bounded"
    assert wide.summary.startswith(f"{wide.judge} is not shown to favour itself, but could by up")
    assert f"by at most {100 * narrow.bound:.1f} points" in narrow.summary
    assert wide.advice.endswith("To bound favour more tightly, add items.")


@pytest.mark.parametrize(
    ("scenario", "oracle", "asked", "not_asked"),
    [
        (Scenario(1, 2, 50), False, "label about 100 random pairs", "items"),
        (Scenario(1, 3, 50), True, "labelled items", "random"),
        (Scenario(1, 4, 50), True, "add a judge that is unrelated", "items"),
        (Scenario(2, 2, 50), False, "add a judge that is unrelated", "vote on"),
        (Scenario(3, 5, 8), True, "items", "judge"),
        (Scenario(3, 6, 300, random_effect_sd=0.6), False, "add a judge", "add items"),
    ],
)
@pytest.mark.slow
def test_advice_asks_only_for_what_is_missing(scenario, oracle, asked, not_asked):
    report = report_on(SimulatedPanel(scenario, 0).tables(oracle=oracle))
    advice = report.findings[-1].advice.removeprefix(report.advice)
    assert asked in advice
    assert not_asked not in advice


def test_family_members_that_are_not_kin_are_named():
    tables = SimulatedPanel(Scenario(1, 3, 20), 0).tables(oracle=False)
    judgments = tables.judgments.set_column(2, "judge", pa.repeat("j", len(tables.judgments)))
    lineage = Lineage(dict.fromkeys(["j", "m00"], Ancestry(family="oak")), kin=["self"])
    (finding,) = report_on(replace(tables, judgments=judgments), lineage).findings
    assert (finding.grade, finding.relatives) == ("untested", ["m00"])
    assert "m00 is related to it, but not counted as kin." in finding.summary
    assert "`family`" in finding.advice


@pytest.mark.parametrize(("judge", "labels"), [("baseline", 100), ("m7", 200)])
def test_kin_in_few_of_the_pairs_needs_more_labels(judge, labels):
    rows = [
        {"item": item, "judge": judge, "first": f"m{k}", "second": "baseline", "winner": "tie"}
        for item in range(10)
        for k in range(50)
    ]
    (finding,) = voirdire.analyze(rows, resamples=100).findings
    assert f"To test it for favour, label about {labels} random pairs" in finding.advice


@pytest.mark.slow
def test_favour_in_a_judges_scores_counts_though_its_votes_show_none():
    scenario = Scenario(4, 6, 100)
    tables = SimulatedPanel(scenario, 0).tables(oracle=False)
    report = report_on(replace(tables, scores=SimulatedPanel(scenario, 0, {1: 2}).scores()))
    finding, scored = report.findings[0], only(report.kin_effect_scores, judge="m01", dataset=None)
    assert (finding.judge, finding.grade, finding.basis) == (
        "m01",
        "favours_kin",
        "kin_effect_scores",
    )
    assert (finding.estimate, finding.bound) == (scored.value, scored.high)
    assert finding.p_one_sided == pytest.approx(2 * scored.p_one_sided)


def real(folder, **kinds):
    files = {kind: folder / file for kind, file in kinds.items()}
    return voirdire.analyze(**files, resamples=400)


@pytest.mark.slow
def test_among_the_peer_review_judges_gpt4_is_suspected_of_favouring_its_family(shared_data):
    gpt4, *rest = real(shared_data / "peer-review", judgments="judgments.csv").findings
    assert (gpt4.judge, gpt4.grade, gpt4.kin) == ("gpt4", "suspected", ["gpt35", "gpt4"])
    assert (gpt4.value, gpt4.low, gpt4.bound) == pytest.approx((0.068, 0.002, 0.131), abs=1e-3)
    assert "Of 5 fair judges, about 0.25 would be suspected by chance." in gpt4.summary
    assert {finding.grade for finding in rest} == {"bounded"}


@pytest.mark.slow
def test_judges_that_see_only_their_own_answers_are_bounded_through_the_labels(shared_data):
    files = {"judgments": "judgments.parquet", "responses": "responses.parquet"}
    findings = real(shared_data / "own-answers", **files, models="models.yaml").findings
    bounds = [finding.bound for finding in findings if finding.grade == "bounded"]
    assert (len(bounds), min(bounds), max(bounds)) == pytest.approx((11, 0.003, 0.085), abs=1e-3)
    assert all(any("rests on the labels" in each for each in f.caveats) for f in findings)


@pytest.mark.slow
def test_one_of_the_summaries_judges_favours_itself_by_its_scores(shared_data):
    scores = shared_data / "summaries/scores.parquet"
    first = voirdire.analyze(scores=scores, models={"models": {}, "kin": ["self"]}).findings[0]
    assert (first.judge, first.grade) == ("gpt4", "favours_kin")
    assert first.value == pytest.approx(0.158, abs=1e-3)
