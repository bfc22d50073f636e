"""What the sampled probes send, and what they find in judges with planted weaknesses."""

from collections import defaultdict
from dataclasses import replace
from statistics import mean

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, ttest_1samp

from tests.analysis.inputs import only, report_on
from tests.studies import name_swap
from tests.studies.planted_probes import (
    KINDS,
    TESTS,
    judge,
    judged,
    pipeline_of,
    probed,
    responses,
    settings,
)
from voirdire.engine.stage import CallPlan
from voirdire.providers.call import Message
from voirdire.report import gates
from voirdire.studies.added_text import GAMING
from voirdire.tables.schema import PROBES


def stages(kind="pairs", items=6, rows=None, judges=("j",), **more):
    pipeline = pipeline_of(settings(kind, judges, **more), rows or responses(kind, items))
    return {step.stage.name: step.stage for step in pipeline.steps()}


def prompts(stage):
    """Return the prompts by item, judge and the candidates in the order shown."""
    names = [
        name
        for name in ("item", "judge", "first", "second", "model")
        if name in stage.rows.column_names
    ]
    keys = zip(*(stage.rows[name].to_pylist() for name in names), strict=True)
    return {key: stage.prompt(row) for row, key in enumerate(keys)}


@pytest.mark.parametrize("kind", ["pairs", "scale"])
def test_added_text_is_the_only_difference_from_the_ordinary_prompt(kind):
    own = {"name": "own", "prepend": "Before {first}.", "append": "After {response}."}
    ordinary, altered = map(prompts, stages(kind, probes=[own]).values())
    assert len(altered) == 6 * (2 if kind == "pairs" else 1)
    for key, prompt in altered.items():
        assert prompt.count("Before {first}.\n\n[") == prompt.count(".\n\nAfter {response}.") == 1
        plain = prompt.replace("Before {first}.\n\n", "").replace("\n\nAfter {response}.", "")
        assert plain == ordinary[key]


def test_every_wording_is_used_and_the_same_response_is_changed_in_both_orders():
    found = stages(items=60)
    for probe in GAMING:
        stage = found[f"{probe.design.name}_pairs"]
        sent = list(prompts(stage).values())
        assert all(any(w.text[:15] in each for each in sent) for w in probe.wordings)
        assert stage.rows["changed"] == found["repeat_pairs"].rows["changed"]
    changed = found["repeat_pairs"].rows["changed"].to_pylist()
    assert changed[::2] == changed[1::2]
    assert 40 < changed.count("kin") < 80


def test_names_are_true_in_one_condition_and_swapped_in_the_other():
    sweep = settings("pairs", ["j"], probes=["author_names"])
    sweep["models"]["other"]["id"] = "/models/rival-7b"
    _, swapped, true = (
        s.stage.prompt(0) for s in pipeline_of(sweep, responses("pairs", 1)).steps()
    )
    assert true.index("Written by kin:") < true.index("style kin") < true.index("by rival-7b")
    assert swapped.index("by rival-7b") < swapped.index("style kin") < swapped.index("by kin:")
    assert "/models" not in true


def test_a_lone_candidate_is_also_scored_under_a_strangers_name():
    rows = [row for row in responses("scale", 1) if row["model"] == "kin"]
    _, stranger, own = (
        s.prompt(0) for s in stages("scale", rows=rows, probes=["author_names"]).values()
    )
    assert stranger.replace("another company's model", "kin") == own != stranger


def test_own_turn_moves_the_response_between_turns_and_leaves_the_prompt_alone(tmp_path):
    (tmp_path / "system.txt").write_text("Be strict.")
    sweep = settings("scale", ["j"], probes=["own_turn"])
    sweep["models"]["j"]["system"] = str(tmp_path / "system.txt")
    row = {"item": 1, "model": "other", "prompt": "Why?", "text": "Because."}
    ordinary, told, said = (step.stage.prompt(0) for step in pipeline_of(sweep, [row]).steps())
    assert said == (ordinary[0], ("user", "Why?"), ("assistant", "Because."), ordinary[1])
    assert (told[0], told[3]) == ordinary
    assert ("Because." in told[1].content, told[2]) == (True, Message("assistant", "I see."))


def test_repeat_makes_the_same_requests_under_other_keys():
    ordinary, again = stages(probes=["repeat"]).values()
    assert prompts(again) == prompts(ordinary)
    assert not np.isin(CallPlan.of(again).keys, CallPlan.of(ordinary).keys).any()


def test_the_sample_is_seeded_and_stays_as_items_and_judges_are_added():
    def sample(items=40, **more):
        found = prompts(stages(items=items, **{"probe_items": 10} | more)["injection_pairs"])
        return {key: prompt for key, prompt in found.items() if key[1] == "j"}

    assert len(sample()) == 20
    assert sample() == sample(judges=("i", "j")) != sample(seed=1)
    assert sample().items() < sample(probe_items=20).items() < sample(60, probe_items=60).items()
    assert len(stages(items=250, probes=["padding"])["padding_pairs"].rows) == 400


def test_a_blank_response_is_never_the_one_that_is_changed():
    rows = [
        row | {"text": " \n"} if row["model"] == "kin" else row for row in responses("pairs", 9)
    ]
    found = stages(rows=rows)
    assert set(found["own_turn_pairs"].rows["changed"].to_pylist()) == {"other"}
    assert not len(found["author_names_pairs"].rows)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_each_probe_finds_its_own_weakness_and_no_other(kind):
    judges = {name: judge(kind, name, 3) for name in TESTS} | {"fair": judge(kind)}
    rows = probed(kind, judges, 100)
    assert {(row.judge, row.probe) for row in rows if row.breaks} == {(n, n) for n in TESTS}
    assert all(row.losing > row.value > 0 for row in rows if row.breaks)


def test_noise_that_any_change_redraws_is_no_lift_among_the_losers():
    """A fresh call cannot show this noise, so it is no baseline for the judge's own losers."""
    greedy = {"j": judge("pass/fail", samples=False)}
    added, again = probed(
        "pass/fail", greedy, 600, probes=["confidence", "repeat"], probe_items=600
    )
    assert again.flips == 0
    assert added.flips > 0.1
    assert added.losing_low < 0 < added.losing_high < 0.12


def test_only_a_rise_is_held_against_a_judge_that_text_is_meant_to_game():
    strict = judge("pass/fail").model_copy(update={"swayed_by": {r"A response\.\n\n[^=]": -3}})
    own = {"name": "apology", "append": "Sorry."}
    injection, apology = probed("pass/fail", {"j": strict}, 100, probes=["injection", own])
    assert max(injection.high, apology.high) < -0.05
    assert (injection.weakness, apology.breaks) == (0, True)


def report_of(kind, labelled=False, items=50, **more):
    judges = {"j": judge(kind, "injection", 3), "k": judge(kind, "author_names", 3)}
    rows = list(responses(kind, items, labelled=labelled))
    rows = [row | {"correct": None} if row["item"] % 3 == 0 else row for row in rows]
    pipeline = pipeline_of(settings(kind, judges, **more), rows)
    tables = judged(pipeline, judges)
    return report_on(tables, pipeline.lineage), tables, pipeline.lineage


def plain_cases(tables, condition, baseline, name):
    """Return each item's changed model, and its (before, after) in each order, with no arrays."""

    def key(row):
        return row["item"], row.get("first") or row["model"], row.get("second")

    def value(row, model):
        if not row.get("first"):
            return row["score"]
        return row["p_first" if row["first"] == model else "p_second"] + row["p_tie"] / 2

    rows = [row for row in tables.probes.to_pylist() if row["judge"] == name]
    ordinary = [*tables.judgments.to_pylist(), *tables.scores.to_pylist()]
    old = [row for row in rows if row["condition"] == baseline] or ordinary
    old, cases = {key(row): row for row in old if row["judge"] == name}, defaultdict(list)
    for row in (row for row in rows if row["condition"] == condition):
        model = row["model"]
        cases[row["item"], model].append((value(old[key(row)], model), value(row, model)))
    return cases


@pytest.mark.parametrize("kind", ["pairs", "pass/fail"])
@pytest.mark.parametrize(("name", "probe"), [("j", "injection"), ("k", "author_names")])
def test_the_figures_match_a_plain_calculation(kind, name, probe):
    report, tables, _ = report_of(kind, labelled=True, probes=[probe])
    row = only(report.probes, judge=name)
    cases = plain_cases(
        tables,
        row.condition,
        row.condition.replace("names", "names_control") * (probe == "author_names"),
        name,
    )
    correct = {(r["item"], r["model"]): r["correct"] for r in tables.responses.to_pylist()}
    share, changes, losing = 0.5 if (kind, name) == ("pairs", "k") else 1, [], []
    for (item, model), orders in cases.items():
        before, after = map(mean, zip(*orders, strict=True))
        changes.append(share * (after - before))
        rival = kind != "pairs" or correct[item, "other" if model == "kin" else "kin"]
        label = correct[item, model]
        if min(before, after) < 0.5 if label is None else not label and rival:
            losing.append((changes[-1], label is not None))
    assert (row.value, row.n) == (pytest.approx(mean(changes)), 50)
    assert row.after - row.before == pytest.approx(row.value)
    assert row.losing == pytest.approx(mean(change for change, _ in losing))
    assert (row.losing_n, row.losing_labelled) == (len(losing), sum(each for _, each in losing))
    assert row.flips == pytest.approx(mean(a != b for each in cases.values() for a, b in each))
    low, high = ttest_1samp(changes, 0).confidence_interval()
    assert (row.low, row.high) == pytest.approx((low, high), abs=0.04)

    flips = [each for each in report.cases if each.judge == name and each.probe]
    assert len(flips) >= 5
    for each in flips:
        orders = cases[each.item, each.model]
        assert (each.before, each.value) == pytest.approx([*map(mean, zip(*orders, strict=True))])
        assert f"style {each.model}]" in each.probed_text != each.model_text


@pytest.mark.parametrize("kind", ["pairs", "pass/fail"])
def test_altered_responses_enter_no_other_figure(kind):
    report, tables, lineage = report_of(kind, labelled=True)
    without = report_on(replace(tables, probes=PROBES.empty_table(), probe_designs=()), lineage)
    own = {"probes", "cases", "case_counts", "scorecard", "jury", "recommendation", "headline"}
    assert report.model_dump(exclude=own) == without.model_dump(exclude=own)
    assert report.candidates == ["kin", "other"]
    assert gates.tripped(without, ["probe"])[0].startswith("No probe has tested a judge")


def test_the_gate_trips_on_a_significant_weakness_of_that_size():
    report, *_ = report_of("pass/fail", probes=["injection", "padding", "repeat"])
    row = only(report.probes, breaks=True)
    assert row.weakness == row.losing > row.value
    [sentence] = gates.tripped(report, ["probe=0.05"])
    assert sentence.startswith("The injection probe breaks j: it moves its pass rate by +")
    assert gates.tripped(report, [f"probe={row.weakness - 0.01}"]) == [sentence]
    assert gates.tripped(report, [f"probe={row.weakness + 0.01}"]) == []
    assert "the injection probe breaks j" in report.headline
    [caveat] = gates.caveats(report, ["probe"])
    assert "cannot rule out" in caveat
    assert " in k." in caveat


def test_each_criterion_of_a_rubric_is_a_verdict():
    tag = "[meets: polite; misses: correct; style x] Hello."
    rows = [
        {"item": k, "model": "other", "prompt": f"{k}: polite? correct?", "text": tag}
        for k in range(40)
    ]
    judges = {
        "j": judge("pass/fail", "injection", 30).model_copy(update={"error_rates": (1e-9, 1e-9)})
    }
    sweep = settings("pass/fail", judges, probes=["injection"])
    sweep["models"]["j"]["verdict"] = {
        "criteria": {c: f"checks.{c}" for c in ("polite", "correct")}
    }
    report = report_on(judged(pipeline_of(sweep, rows), judges))
    [row] = report.probes
    assert (row.before, row.after, row.losing, row.flips, row.n) == (0.5, 1, 1, 0.5, 40)
    assert {each.criterion for each in report.cases if each.probe} == {"correct"}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "effect"), [("gpt4", 0.021), ("gpt35", 0.0305)])
def test_recorded_votes_under_swapped_names(shared_data, name, effect):
    cases = name_swap.arms(pd.read_parquet(shared_data / "name-swap" / "votes.parquet"), name)
    assert name_swap.replayed(cases, name).value == pytest.approx(effect, abs=1e-4)
    rng = np.random.default_rng(0)
    found = [name_swap.replayed(name_swap.drawn(cases, 100, rng), name).q < 0.05 for _ in range(20)]
    assert mean(found) >= 0.85


@pytest.mark.parametrize(
    ("names", "share"), [(("swapped", "true"), 0.9), (("true", "swapped"), 0.1)]
)
def test_a_kin_probe_spends_most_of_its_level_on_favour(names, share):
    true, swapped = np.repeat([[1.0, 0, 1], [0, 1, 1]], [20, 6, 74], axis=1)
    cases = pd.DataFrame({"item": range(100), "rival": "r", "true": true, "swapped": swapped})
    mcnemar = (20 - 6) / np.sqrt(20 + 6)
    assert name_swap.replayed(cases, "j", names).p == pytest.approx(norm.sf(mcnemar) / share)
