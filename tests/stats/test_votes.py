from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from voirdire.stats import votes as module
from voirdire.stats.ranks import average_ranks, min_ranks
from voirdire.stats.votes import Comparisons, combine_orders, score_differences, votes_by_pair


@pytest.mark.parametrize("items", [[], [4], [0, 0, 0, 0, 0, 1, 2, 2, 5, 5, 5]])
def test_parts_hold_every_vote_once_and_split_no_item(items):
    item, zeros = np.array(items, int), np.zeros(len(items), int)
    parts = list(Comparisons(item, zeros, zeros, zeros + 1, 1.0 * zeros, zeros).parts(2))
    assert np.concatenate([part.item for part in parts]).tolist() == items
    assert sum(len(set(part.item)) for part in parts) == len(set(items))


def test_two_orders_make_one_vote():
    zeros = np.zeros(3, np.int64)
    first, second = np.array([1, 0, 2]), np.array([0, 1, 0])
    probabilities = np.array([0.1, 0.6, 0.2]), np.array([0.7, 0.3, 0.1])
    votes = combine_orders(zeros, zeros, first, second, *probabilities)
    assert votes.value == pytest.approx([(0.8 + 0.65) / 2, 0.45])
    assert votes.tie == pytest.approx([0.15, 0.7])
    assert votes.first == pytest.approx([(0.2 + 0.65) / 2, 0.55])
    assert (votes.winner.tolist(), votes.order.tolist()) == ([1, 0], [0, -1])


def test_a_named_vote_needs_both_orders():
    rows = [
        ("both", "y", "x", 0.1, 0.7, "ok"),
        ("both", "x", "y", 0.6, 0.3, "ok"),
        ("failed", "x", "y", 1.0, 0.0, "ok"),
        ("failed", "y", "x", None, None, "unparsed"),
        ("one", "y", "x", 1.0, 0.0, "ok"),
    ]
    names = ("judge", "first", "second", "p_first", "p_second", "status")
    table = pa.Table.from_pylist(
        [{"dataset": "d", "item": "1", **dict(zip(names, row, strict=True))} for row in rows]
    )
    votes = {"both": pytest.approx(0.725), "failed": None, "one": None}
    assert votes_by_pair(table) == {("d", "1", "x", "y"): votes}
    assert votes_by_pair(table.slice(0, 0)) == {}


@given(st.dictionaries(st.tuples(*map(st.integers, [0] * 3, [1, 1, 6])), st.integers(0, 9)))
def test_score_differences_cover_each_pair_once(scores):
    item, judge, model = np.array(list(scores), np.int64).reshape(-1, 3).T
    pairs = score_differences(item, judge, model, np.array(list(scores.values()), float))
    twin = [
        (x[0], x[2], y[2], x[1], scores[x] - scores[y])
        for x, y in combinations(sorted(scores), 2)
        if x[:2] == y[:2]
    ]
    found = zip(pairs.item, pairs.a, pairs.b, pairs.judge, pairs.value, strict=True)
    assert list(found) == sorted(twin)


def test_too_many_pairs_are_thinned_evenly(monkeypatch):
    monkeypatch.setattr(module, "_MAX_PAIRS", 60)
    zeros = np.zeros(20, np.int64)
    pairs = score_differences(zeros, zeros, np.arange(20), np.arange(20.0))
    assert np.bincount([*pairs.a, *pairs.b]).tolist() == [6] * 20


@given(st.lists(st.integers(0, 4), min_size=1, max_size=8))
def test_ranks_count_the_higher_values_and_ignore_rounding_error(values):
    higher = np.array([sum(other > value for other in values) for value in values])
    tied = np.array([values.count(value) for value in values])
    noisy = values + 1e-13 * np.arange(len(values))
    assert average_ranks(noisy).tolist() == (higher + (1 + tied) / 2).tolist()
    assert min_ranks(noisy).tolist() == (higher + 1).tolist()
