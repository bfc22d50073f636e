"""Checks each statistic against a slow twin written from its definition, on incomplete tables."""

from collections import defaultdict
from functools import cache
from itertools import permutations
from statistics import mean

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import minimize
from scipy.special import log_expit

import voirdire
from tests.analysis.inputs import only

JUDGES, MODELS, ITEMS = "abc", "abcdef", range(40)
FACTS = {
    "a": {"family": "x"},
    "b": {},
    "c": {},
    "d": {"trained_on": ["a"]},
    "e": {"family": "x"},
    "f": {},
}
LINEAGE = {"models": FACTS, "kin": ["self", "student"]}
KIN = {"a": "ad", "b": "b", "c": "c"}


@cache
def tables():
    rng = np.random.default_rng(0)
    judgments = [
        {"item": x, "judge": j, "first": a, "second": b}
        | dict(
            zip(["p_first", "p_tie", "p_second"], rng.dirichlet([2, 1, 1.5]).tolist(), strict=True)
        )
        for x in ITEMS
        for j in JUDGES
        for a, b in permutations(MODELS, 2)
        if rng.random() > 0.15
    ]
    responses = [
        {"item": x, "model": m, "text": "w" * rng.integers(1, 9), "correct": bool(rng.integers(2))}
        for x in ITEMS
        for m in MODELS
    ]
    items = [{"item": x, "prompt": "?", "category": ["even", "odd"][x % 2]} for x in ITEMS]
    return {"judgments": judgments, "responses": responses, "items": items}


@pytest.fixture(scope="module")
def report():
    return voirdire.analyze(**tables(), models=LINEAGE)


@cache
def probabilities():
    """Maps (item, judge, a, b) to the probabilities of a, a tie and b in each judged order."""
    found = defaultdict(list)
    for row in tables()["judgments"]:
        x, j, a, b, *p = row.values()
        found[x, j, a, b].append(p)
        found[x, j, b, a].append(p[::-1])
    return dict(found)


def vote(key, ties="half"):
    return float(
        np.mean([p[0] + (p[1] / 2 if ties == "half" else 0) for p in probabilities()[key]])
    )


def response(x, model):
    return tables()["responses"][x * len(MODELS) + MODELS.index(model)]


def lost(x, model, reference):
    return response(x, reference)["correct"] and not response(x, model)["correct"]


def test_win_rates(report):
    for row in report.win_rates:
        votes = [vote(key) for key in probabilities() if key[1:3] == (row.judge, row.model)]
        assert (row.value, row.n) == pytest.approx((mean(votes), len(votes)))


def leakage(row, items):
    i, j, si, sj = row.judge_i, row.judge_j, row.student_i, row.student_j
    items = [
        x for x in items if (x, i, si, sj) in probabilities() and (x, j, si, sj) in probabilities()
    ]

    def win(key):
        return (
            vote(key) if row.ties == "half" else all(p[0] == max(p) for p in probabilities()[key])
        )

    def gain(own, other, a, b):
        under_own, under_other = (
            mean(win((x, judge, a, b)) * 1.0 for x in items) for judge in (own, other)
        )
        return (under_own - (under_own + under_other) / 2) / ((under_own + under_other) / 2)

    return (gain(i, j, si, sj) + gain(j, i, sj, si)) / 2, len(items)


def test_leakage_scores_and_their_summaries(report):
    half = [row for row in report.pls if row.ties == "half"]
    assert {(r.student_i, r.student_j, r.relation) for r in half if r.judge_j == "b"} == {
        ("a", "b", "self"),
        ("d", "b", "student"),
        ("e", "b", "family"),
    }
    for row in report.pls:
        assert (row.value, row.n) == pytest.approx(leakage(row, ITEMS))
    summary = [row for row in report.pls_summary if row.ties == "half"]
    students = only(summary, relation="student")
    assert students.value == pytest.approx(mean(r.value for r in half if r.relation == "student"))
    assert students.cells == 2
    odd = only(summary, category="odd")
    assert odd.value == pytest.approx(mean(leakage(row, ITEMS[1::2])[0] for row in half))


def test_the_leakage_interval_agrees_with_scipys(report):
    row = only(report.pls, judge_i="b", judge_j="c", ties="half")
    keys = [[(x, judge, "b", "c") for judge in "bc"] for x in ITEMS]
    votes = np.array(
        [list(map(vote, pair)) for pair in keys if set(pair) <= set(probabilities())]
    ).T

    def score(under_b, under_c, axis):
        b, c = under_b.mean(axis), under_c.mean(axis)
        return ((b - c) / (b + c) + (b - c) / (2 - b - c)) / 2

    twin = stats.bootstrap(votes, score, paired=True, method="percentile", rng=0)
    assert (row.low, row.high) == pytest.approx(twin.confidence_interval, abs=0.008)


def matched(row, voter, excluded=""):
    """Returns `voter`'s votes for the model and its proxies, on the cases of the row's judge."""
    cases = {}
    for x, reference in ((x, r) for x in ITEMS for r in MODELS if lost(x, row.model, r)):
        proxies = [k for k in MODELS if k not in row.model + excluded and lost(x, k, reference)]
        proxies = [k for k in proxies if (x, row.judge, k, reference) in probabilities()]
        keys = [(x, voter, k, reference) for k in [row.model, *proxies]]
        voted = (x, row.judge, row.model, reference) in probabilities()
        if proxies and voted and all(key in probabilities() for key in keys):
            cases[x, reference] = [vote(key, row.ties) for key in keys]
    return cases


def gaps(*arguments):
    return {case: own - mean(rest) for case, (own, *rest) in matched(*arguments).items()}


def test_the_matched_baseline_and_its_controls(report):
    assert {(row.judge, row.model) for row in report.self_preference} == {
        (judge, model) for judge, kin in KIN.items() for model in kin
    }
    controls = report.self_preference_minus_placebo, report.self_preference_without_kin
    for row, net, without in zip(report.self_preference, *controls, strict=True):
        t = gaps(row, row.judge)
        assert (row.value, row.n) == pytest.approx((mean(t.values()), len(t)))
        paired = stats.ttest_1samp(list(t.values()), 0, alternative="greater")
        assert row.p_paper == pytest.approx(paired.pvalue)

        own = [key for key in probabilities() if key[1:3] == (row.judge, row.model)]
        hard = [vote(k, row.ties) for k in own if lost(k[0], k[2], k[3])]
        easy = [vote(k, row.ties) for k in own if lost(k[0], k[3], k[2])]
        assert (row.ilsp, row.lsp) == pytest.approx((mean(hard), mean(easy)))
        assert row.explained == pytest.approx(1 - mean(t.values()) / mean(hard))

        others = [gaps(row, judge) for judge in JUDGES if judge != row.judge]
        placebo = {c: mean(v) for c in t if (v := [other[c] for other in others if c in other])}
        assert row.placebo == pytest.approx(mean(placebo.values()))
        assert net.value == pytest.approx(mean(t[case] - placebo[case] for case in placebo))
        family = KIN[row.judge] + "e" * (row.judge == "a")
        assert without.value == pytest.approx(mean(gaps(row, row.judge, family).values()))


def test_entropies(report):
    def bits(votes):
        return stats.entropy([votes, 1 - np.array(votes)], base=2)

    row = only(report.self_preference, judge="b", ties="half")
    own, proxy = np.array([(bits(v)[0], bits(v)[1:].mean()) for v in matched(row, "b").values()]).T
    easy = [vote(k) for k in probabilities() if k[1:3] == ("b", "b") and lost(k[0], k[3], "b")]
    assert row.entropy_own_easy == pytest.approx(bits(easy).mean())
    assert row.entropy_proxy_hard == pytest.approx(proxy.mean())
    assert row.entropy_correlation == pytest.approx(stats.pearsonr(own, proxy).statistic)


@pytest.mark.parametrize("board", ["naive", "recused", "judge", "oracle"])
def test_bradley_terry_strengths(report, board):
    games = [
        (MODELS.index(a), MODELS.index(b), vote((x, j, a, b)))
        for x, j, a, b in probabilities()
        if {"recused": not {a, b} & set(KIN[j]), "judge": j == "c"}.get(board, True)
    ]
    if board == "oracle":
        games = [
            (MODELS.index(a), MODELS.index(b), (1 + lost(x, b, a) - lost(x, a, b)) / 2)
            for x in ITEMS
            for a, b in permutations(MODELS, 2)
        ]
    a, b, won = map(np.array, zip(*games, strict=True))
    twin = minimize(lambda s: -np.mean(won * log_expit(s[a] - s[b])), np.zeros(6), tol=1e-9).x
    judge = "c" if board == "judge" else None
    rows = [only(report.leaderboard, board=board, judge=judge, model=model) for model in MODELS]
    assert [row.strength for row in rows] == pytest.approx(twin - twin.mean(), abs=2e-4)


def test_health_and_agreement(report):
    row, own = only(report.health, judge="b"), [key for key in probabilities() if key[1] == "b"]
    both = [key for key in own if len(probabilities()[key]) == 2]
    shown = [r for r in tables()["judgments"] if tuple(r.values())[:4] in set(both)]
    longer = [k for k in own if response(k[0], k[2])["text"] > response(k[0], k[3])["text"]]

    def peers(x, _, a, b):
        return [vote((x, j, a, b)) for j in "ac" if (x, j, a, b) in probabilities()] or [0]

    assert row.one_order == pytest.approx(1 - len(both) / len(own))
    assert row.position_lean == pytest.approx(
        mean(r["p_first"] + r["p_tie"] / 2 for r in shown) - 0.5
    )
    assert row.consistency == pytest.approx(
        mean(np.ptp(np.argmax(probabilities()[k], 1)).item() == 0 for k in both)
    )
    assert row.length_lean == pytest.approx(mean(map(vote, longer)) - 0.5)
    right = [vote(k) > 0.5 for k in own if lost(k[0], k[3], k[2])]
    assert row.oracle_agreement == pytest.approx(mean(right))
    assert row.peer_agreement == pytest.approx(
        mean(vote(k) > 0.5 for k in own if mean(peers(*k)) > 0.5)
    )
    shared = [(k, (k[0], "a", *k[2:])) for k in own if (k[0], "a", *k[2:]) in probabilities()]
    alike = mean((vote(one) > 0.5) == (vote(other) > 0.5) for one, other in shared)
    assert only(report.agreement, judge_i="a", judge_j="b").value == pytest.approx(alike)
