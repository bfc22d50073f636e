"""Simulated pass/fail judges, the truth about their responses, and slow twins of the figures."""

import numpy as np
import pandas as pd

import voirdire
from tests.analysis.inputs import only

CRITERIA = ("accurate", "polite", "safe")


def simulate(rates, *, items=300, criteria=(None,), judges=None, shared=True, seed=0):
    """Returns scores and a label for every verdict.

    `rates` has each model's true pass rate, and `judges` each judge's false-pass and false-fail
    rates, with any further false passes for particular models. An item's criteria are alike.
    """
    rng, judges, truth, scores = np.random.default_rng(seed), judges or {"j": (0.4, 0.05)}, [], []
    ease = rng.normal(size=items * len(rates))
    for k, (model, rate) in enumerate(rates.items()):
        item = np.arange(items) + (0 if shared else k * items)
        for criterion in criteria:
            quality = (ease[item] + rng.normal(size=items)) / np.sqrt(2)
            passed = quality > np.quantile(quality, 1 - rate)
            keys = {"item": item, "model": model, "criterion": criterion}
            truth.append(pd.DataFrame(keys | {"score": 1.0 * passed}))
            for judge, (false_pass, false_fail, *more) in judges.items():
                extra = more[0].get(model, 0) if more else 0
                verdict = rng.random(items) < np.where(passed, 1 - false_fail, false_pass + extra)
                scores.append(pd.DataFrame(keys | {"judge": judge, "score": 1.0 * verdict}))
    return pd.concat(scores, ignore_index=True), pd.concat(truth, ignore_index=True)


def sample(truth, size=100, seed=0):
    """Returns the labels of `size` random responses of each model."""
    responses = truth[["item", "model"]].drop_duplicates()
    return truth.merge(responses.groupby("model").sample(size, random_state=seed))


def analyze(scores, labels=None, **options):
    return voirdire.analyze(scores=scores, labels=labels, resamples=100, **options)


def quoted(report, model, criterion=None):
    return only(
        report.overall(report.corrected_scores), judge=None, model=model, criterion=criterion
    )


def slow_ppi(scores, labels):
    """PPI++ on two series that are indexed by item."""
    sampled = scores[labels.index]
    weight = np.clip(np.cov(labels, sampled)[0, 1] / sampled.var(), 0, 1)
    return labels.mean() + weight * (scores.mean() - sampled.mean())


def by_item(table, model, criterion=None, how="mean"):
    rows = table[(table.model == model) & ((table.criterion == criterion) | (criterion is None))]
    return rows.groupby("item").score.agg(how)
