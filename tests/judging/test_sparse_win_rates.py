"""Win rates under the sparse design, against those of the same votes on all pairs."""

from dataclasses import replace

import numpy as np
import pytest

from voirdire.analysis.build import build_report
from voirdire.config.lineage import Lineage
from voirdire.importers.load import load_tables
from voirdire.judging.item_responses import ItemResponses
from voirdire.judging.sparse_design import sparse_pairs

MODELS = "abcdj"


def report(items, per_item=None, sparse=True):
    """The later model always wins, so on all pairs the win rates are 0, 1/4, 1/2, 3/4 and 1."""
    texts = [{"item": i, "model": m, "text": "same"} for i in range(items) for m in MODELS]
    prompts = [{"item": i, "prompt": "?"} for i in range(items)]
    responses = ItemResponses.of(load_tables(items=prompts, responses=texts), seed=0)
    pairs = sparse_pairs(responses, np.array([[m == "j" for m in MODELS]]), 0, per_item)
    labels = [
        {"item": item, "first": MODELS[a], "second": MODELS[b], "winner": "second"}
        for item, a, b in pairs.tolist()
    ]
    judgments = [row | {"judge": "j"} for row in labels]
    tables = load_tables(judgments=judgments, labels=labels, responses=texts)
    return build_report(replace(tables, sparse=sparse), Lineage(), seed=0, resamples=100)


def test_win_rates_weigh_every_opponent_equally():
    weighted, unweighted, expected = report(60), report(60, sparse=False), [0, 0.25, 0.5, 0.75, 1]
    assert [row.value for row in weighted.overall(weighted.win_rates)] == pytest.approx(expected)
    assert unweighted.overall(unweighted.win_rates)[3].value < 0.6
    controlled = weighted.overall(weighted.controlled_win_rates)[:5]
    assert [row.value for row in controlled] == pytest.approx(expected, abs=0.01)
    assert [row.value for row in weighted.corrected_win_rates] == pytest.approx(2 * expected)


def test_a_model_that_has_not_met_every_other_has_no_win_rate():
    # One item's spanning tree has a leaf, which meets one of its four opponents.
    few = report(1)
    lonely = [row for row in few.overall(few.win_rates) if row.n < 4]
    assert lonely
    assert all(row.value is None and "has not met" in row.reason for row in lonely)
