"""Cohen's kappa: agreement between two raters, beyond what their own rates of each vote give."""

from dataclasses import replace

import numpy as np

from voirdire.stats.arrays import Codes, Floats, count_distinct, ratio
from voirdire.stats.bootstrap import ClusterBootstrap, IntervalEstimate, bootstrap_interval
from voirdire.stats.influence import Linearised


def cohens_kappa(
    resamples: ClusterBootstrap, unit: Codes, one: Floats, other: Floats, *, mirrored: bool
) -> IntervalEstimate | None:
    """Returns kappa (Cohen, 1960) between the votes `one` and `other`, each 0, 0.5 or 1.

    `resamples` draws each pair's `unit`. It is None if both raters only ever give one value.
    With `mirrored`, each pair also counts the other way round, so that the result does not depend
    on which of its two sides is called 1.
    """
    if not len(unit):
        return None
    cell = (6 * one + 2 * other).astype(np.int64)
    counts = resamples.totals(unit, cell, np.ones(len(cell)), 9).reshape(3, 3, -1)
    if mirrored:
        counts = counts + counts[::-1, ::-1]
    total = counts.sum(axis=(0, 1))
    by_chance = (counts.sum(axis=0) * counts.sum(axis=1)).sum(axis=0)
    kappa = ratio(total * np.trace(counts) - by_chance, total**2 - by_chance)
    return bootstrap_interval(kappa, count_distinct(unit))


def pass_fail_kappa(unit: Codes, one: Floats, other: Floats, weight: Floats) -> Linearised | None:
    """Returns kappa between two raters' passes, which are 1, and fails, which are 0.

    Each case counts by its `weight`. It is None if both raters only ever give one verdict.
    """
    share = weight / weight.sum()
    p, q, differ = share @ one, share @ other, one + other - 2 * one * other
    observed, by_chance = share @ differ, p + q - 2 * p * q
    if by_chance < 1e-12:
        return None
    on_chance = (1 - 2 * q) * (one - p) + (1 - 2 * p) * (other - q)
    influence = (observed * on_chance / by_chance - (differ - observed)) / by_chance
    found = Linearised.of(float(1 - observed / by_chance), unit, share * influence)
    # Raters who always agreed may yet disagree, so the error counts as at least one case's.
    return replace(found, unseen=max(float(len(unit) * by_chance) ** -2 - found.variance, 0))
