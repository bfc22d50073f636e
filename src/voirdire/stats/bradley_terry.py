"""Bradley-Terry strengths with bootstrap replicates."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from voirdire.stats.arrays import Codes, Floats, Mask, Sparse, group_sums, recoded
from voirdire.stats.bootstrap import ClusterBootstrap
from voirdire.stats.cholesky import solve
from voirdire.stats.contrasts import Contrasts
from voirdire.stats.fisher_scoring import fit
from voirdire.stats.kin.model import PRIOR_SD
from voirdire.stats.votes import Comparisons


@dataclass(frozen=True)
class Strengths:
    """The fitted strengths of one leaderboard."""

    ranked: Mask
    """The largest set of models that votes connect. No other can be placed among them."""
    replicates: Floats
    """Models by resamples, in logits with mean zero. NaN for a model that is not ranked."""
    votes: Codes
    """The number of votes on each model."""
    units: Codes
    """The number of bootstrap clusters that those votes come from."""


class _Model:
    """The parameters are the utilities of a single judge."""

    def __init__(self, models: int) -> None:
        self.precision = np.full(models, PRIOR_SD["strength"] ** -2)

    def utilities(self, parameters: Floats) -> Floats:
        return parameters[None]

    def derivatives(
        self, parameters: Floats, totals: Floats, blocks: Floats
    ) -> tuple[Floats, Floats]:
        return totals[0], blocks[0]


def strengths(
    votes: Comparisons,
    unit_of_item: Codes,
    models: int,
    resamples: ClusterBootstrap,
    removed: Floats | None = None,
) -> Strengths:
    """Returns the strengths of `models` models (Bradley and Terry, 1952), fitted to `votes`.

    `resamples` draws the clusters in `unit_of_item`, and `removed` is the number of wins to take
    from each model in each resample. A refit could diverge where a resample has a model win every
    vote, so each replicate is one Fisher scoring step from the full fit.
    """
    played = np.bincount(np.concatenate([votes.a, votes.b]), minlength=models)
    if not len(votes):
        return Strengths(played > 0, np.full((models, resamples.count + 1), np.nan), played, played)
    pairs, cell = recoded(votes.a * models + votes.b)
    a, b = np.divmod(pairs, models)
    ranked = _largest_component(a, b, models)
    if not ranked[a].all():
        found = strengths(votes.take(ranked[votes.a]), unit_of_item, models, resamples, removed)
        return replace(found, votes=played)

    count = np.bincount(cell).astype(np.float64)
    model, contrasts = _Model(models), Contrasts(1, models, 0 * a, a, b, np.empty((0, len(a))))
    full = fit(model, contrasts, group_sums(cell, votes.value, len(a)) / count, count)

    residual = votes.value - full.fitted[cell]
    unit, side = np.tile(unit_of_item[votes.item], 2), np.concatenate([votes.a, votes.b])
    hessian = full.information[0] + np.diag(model.precision)
    centring = np.eye(models) - ranked / np.count_nonzero(ranked)
    step = solve(hessian, centring.T).T
    replicates = resamples.totals(unit, side, np.concatenate([residual, -residual]), models, step)
    if removed is not None:
        replicates -= step * ranked @ removed
    replicates += (centring @ full.parameters - replicates[:, 0])[:, None]
    replicates[~ranked] = np.nan

    units, place = recoded(unit)
    present = np.zeros((models, len(units)), np.bool_)
    present[side, place] = True
    return Strengths(ranked, replicates, played, present.sum(axis=1))


def _largest_component(a: Codes, b: Codes, models: int) -> Mask:
    """Returns the largest set of models that the pairs connect. `a` must be sorted."""
    if np.bincount(np.append(a, b)).max() == models - 1:  # One model met all the others.
        return np.ones(models, np.bool_)
    starts = a.searchsorted(np.arange(models + 1))
    graph: Sparse = sparse.csr_array((np.ones(len(a)), b, starts), shape=(models, models))
    _, component = connected_components(graph, directed=False)
    return np.asarray(component == np.bincount(component).argmax())
