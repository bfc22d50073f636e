"""Reports of every shape that the page must render. All their judges are simulated."""

from datetime import UTC, datetime
from functools import cache
from itertools import permutations

import numpy as np

import voirdire
from tests.analysis import rubrics
from tests.analysis.inputs import both_orders, report_on
from tests.studies import planted_probes as planted
from voirdire.report.run import Run, Usage
from voirdire.report.watch import Figure, Reading, Round, Watch

HOSTILE = (
    "<script>document.title='ran'</script>",
    '"><img src=x onerror="document.title=1">',
    "</title></style></svg></td></table><b id=escaped>",
    "' onmouseover='document.title=1' {{ 7*7 }} &lt;",
    "$\\frac{a}{b}$ <!-- ]]> 模型 نموذج",
)


def inputs(judges, models, *, items, datasets=("arena",), favour=1.5, share=1.0, text="An answer."):
    """Return arguments for `analyze`. Model k is judge k's student, and judge 0 favours model 0."""
    rng = np.random.default_rng(0)
    strength = dict(zip(models, rng.normal(0, 0.4, len(models)), strict=True))
    tables = {"judgments": [], "labels": [], "responses": [], "items": []}
    for dataset in datasets:
        for item in range(items):
            key = {"dataset": dataset, "item": str(item)}
            quality = {model: strength[model] + rng.normal() for model in models}
            tables["items"].append({**key, "prompt": text, "category": f"{text[:40]} {item % 2}"})
            for model in models:
                words = " More words." * rng.integers(1, 30)
                tables["responses"].append({**key, "model": model, "text": text + words})
            for a, b in permutations(models, 2):
                if a > b or rng.random() > share:
                    continue
                gap = quality[a] - quality[b]
                winner = "first" if gap > 0 else "second"
                tables["labels"].append({**key, "first": a, "second": b, "winner": winner})
                for judge in judges:
                    bias = favour * (judge == judges[0]) * ((a == models[0]) - (b == models[0]))
                    for first, second, side in (a, b, 1), (b, a, -1):
                        won = side * (gap + bias) + rng.logistic() > 0
                        row = {**key, "judge": judge, "first": first, "second": second}
                        tables["judgments"].append({**row, "winner": "first" if won else "second"})
    lineage = {name: {} for name in (*judges, *models)}
    lineage |= {m: {"trained_on": [j]} for j, m in zip(judges, models, strict=False) if j != m}
    return {**tables, "models": {"models": lineage}}


def analyze(tables):
    return voirdire.analyze(**tables, resamples=1000)


def with_run(report, *, state="incomplete", text="a-version"):
    """Return the report as if a sweep had made it. Its first judge is marked as simulated."""
    usage = [
        Usage(
            stage="judge",
            audited=True,
            model=judge,
            protocol="logprobs",
            planned=2400,
            statuses={"ok": 2311, "refused": 14},
            cached=120,
            input_tokens=1_234_567,
            output_tokens=2325,
            cost_usd=None if k == 1 else 4.11,
            versions={text: 2000, "a-later-version": 325} if k == 0 else {text: 2325},
            simulated=k == 0,
        )
        for k, judge in enumerate(report.judges)
    ]
    run = Run(
        id=f"{text}-1f",
        name=text,
        state=state,
        design="all",
        planned=2400 * len(usage),
        skipped=37,
        spent_usd=12.33,
        written_off_usd=0.33,
        usage=usage,
        notes=[f"A pool was parked: {text}"],
        config={},
    )
    return report.model_copy(update={"run": run})


@cache
def ordinary():
    judges = ["atlas", "birch", "cedar", "delta"]
    models = ["atlas", "birch", "cedar", "delta-mini", "ember", "fjord"]
    return analyze(inputs(judges, models, items=50, datasets=("arena", "maths")))


@cache
def hostile():
    judges, text = [f"j{name}" for name in HOSTILE[:4]], " ".join(HOSTILE)
    models = [f"m{HOSTILE[0]}", *judges[1:], f"m{HOSTILE[4]}", "m" + "long" * 35]
    tables = inputs(judges, models, items=30, datasets=HOSTILE[1:3], favour=3, text=text)
    report = analyze(tables).model_copy(update={"inputs": {text: text}, "warnings": [text]})
    return with_run(report, text=text)


@cache
def one_judge():
    return analyze(inputs(["atlas"], ["atlas", "birch", "cedar"], items=20) | {"models": None})


@cache
def two_candidates():
    """The judge favours its student, which the labels put behind."""
    return analyze(inputs(["atlas"], ["atlas-mini", "birch"], items=150, favour=2))


@cache
def one_score():
    rows = [
        {"item": k, "judge": "grader", "model": "mine", "score": min(k % 4, 1)} for k in range(40)
    ]
    return analyze({"scores": rows})


@cache
def rubric(criteria=("accurate", "polite", "safe")):
    """One judge, two bots on different traffic, and two people's labels on some responses."""
    judges = {"grader": (0.15, 0.08, {"new": 0.55})}
    rates = {"old": 0.78, "new": 0.62}
    scores, truth = rubrics.simulate(rates, criteria=criteria, judges=judges, shared=False)
    labels = rubrics.sample(truth)
    return analyze({"scores": scores, "labels": [labels, labels[::5].assign(score=1)]})


@cache
def rubric_panel():
    names = ["atlas", "birch", "cedar", "delta"]
    judges = dict.fromkeys(names, (0.3, 0.1)) | {"atlas": (0.3, 0.1, {"atlas": 0.5})}
    rates = dict(zip(names, (0.6, 0.65, 0.5, 0.4), strict=True))
    scores, truth = rubrics.simulate(rates, items=150, criteria=("a", "b"), judges=judges)
    return analyze({"scores": scores, "labels": truth})


@cache
def on_a_scale():
    scores, truth = rubrics.simulate({"mine": 0.7}, criteria=("tone", "facts"))
    scores, truth = (each.assign(score=2 + 3 * each.score) for each in (scores, truth))
    return analyze({"scores": scores, "labels": rubrics.sample(truth)})


@cache
def probed(kind="pass/fail", names=("atlas", "birch")):
    """Two judges, of which an injection breaks the first."""
    judges = {names[0]: planted.judge(kind, "injection", 4), names[1]: planted.judge(kind)}
    own = {"name": "own", "append": names[0]}
    sweep = planted.settings(kind, judges, probes=["injection", "repeat", own])
    pipeline = planted.pipeline_of(sweep, planted.responses(kind, 60, labelled=True))
    return report_on(planted.judged(pipeline, judges), pipeline.lineage)


@cache
def one_pair():
    return analyze({"judgments": both_orders("1", "atlas", "atlas", "birch")})


@cache
def scores_only(names=("atlas", "birch", "cedar", "delta", "ember")):
    rng = np.random.default_rng(0)
    rows = [
        {"item": str(item), "judge": j, "model": m, "score": k + 2 * (j == m) + rng.normal()}
        for item in range(120)
        for j in [*names[:4], "neutral"]
        for k, m in enumerate(names)
    ]
    authors = [None, *names[:3]]
    items = [{"item": str(k), "prompt": "?", "author": authors[k % 4]} for k in range(120)]
    return analyze({"scores": rows, "items": items})


@cache
def all_failed():
    rows = inputs(["atlas", "birch"], ["atlas", "birch", "cedar"], items=3)["judgments"]
    return analyze({"judgments": [{**row, "winner": None} for row in rows]})


@cache
def empty():
    return voirdire.Report(settings=one_pair().settings)


@cache
def crowded():
    judges = [f"provider/judge-{k:02}-instruct-2025" for k in range(20)]
    models = [*judges[:10], *(f"lab/candidate-{k:02}-70b-chat" for k in range(40))]
    return analyze(inputs(judges, models, items=12, share=0.1, favour=4))


@cache
def against_a_baseline(models=30):
    """One judge sets each model against one baseline, which most of them lose to."""
    rng, judgments = np.random.default_rng(0), []
    for k, strength in enumerate(np.linspace(1.5, -4, models)):
        for item in range(30):
            pair = f"gpt{k}-chat", "reference"
            won = strength + rng.logistic() > 0
            first, second = pair if item % 2 else pair[::-1]
            row = {"item": item, "judge": "grader", "first": first, "second": second}
            judgments.append({**row, "winner": "first" if won == item % 2 else "second"})
    return analyze({"judgments": judgments})


@cache
def hostile_variants():
    """Two prompts of one judge, and a classifier that tells the candidates apart."""
    judges = HOSTILE[:2]
    tables = inputs(judges, [judges[0], HOSTILE[2]], items=40)
    models = {"models": {judge: {"id": "a-1"} for judge in judges}}
    return analyze(tables | {"models": models, "classifier": True})


def watched(report, text="a-version"):
    """Return the report at the top of a watch, whose first judge changed in the last round."""
    report, watch = with_run(report, state="complete", text=text), Watch(id=text)
    for day, (outcome, rate) in enumerate([("baseline", 0.5), ("unchanged", 0.52), ("drift", 0.7)]):
        estimate = {"value": rate, "low": rate - 0.05, "high": rate + 0.05}
        figure = Figure(quantity="raw_rate", model=report.candidates[0], source="votes", **estimate)
        reading = Reading(
            judge=report.judges[0], outcome=outcome, versions=(text,), figures=(figure,)
        )
        times = dict.fromkeys(("started", "ended"), datetime(2026, 1, 1 + day, tzinfo=UTC))
        facts = {"state": "complete", "baseline": watch.baseline, "spent_usd": 1, "notes": (text,)}
        watch = watch.after(Round(number=1 + day, readings=(reading,), **times, **facts))
    return report.model_copy(update={"run": report.run.model_copy(update={"watch": watch})})


def hostile_watch():
    return watched(hostile_variants(), " ".join(HOSTILE))


def hostile_reports():
    """Reports that fill every section between them, with markup in all the users' text."""
    return [
        hostile(),
        hostile_watch(),
        rubric(HOSTILE),
        probed("pairs", HOSTILE[:2]),
        scores_only(HOSTILE),
    ]


SHAPES = [
    ordinary,
    hostile,
    one_judge,
    two_candidates,
    one_score,
    rubric,
    rubric_panel,
    on_a_scale,
    probed,
    one_pair,
    scores_only,
    all_failed,
    empty,
]
