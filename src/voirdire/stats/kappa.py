"""Cohen's kappa: agreement between two raters, beyond what their own rates of each vote give."""

from dataclasses import replace

import numpy as np

from voirdire.stats.arrays import Codes, Floats, ratio
from voirdire.stats.bootstrap import ClusterBootstrap, IntervalEstimate, bootstrap_interval
from voirdire.stats.influence import Linearised


def vote_table(resamples: ClusterBootstrap, unit: Codes, one: Floats, other: Floats) -> Floats:
    """Returns how often two raters' votes, each 0, 0.5 or 1, coincide: 3 by 3 by resamples."""
    cell = (6 * one + 2 * other).astype(np.int64)
    return resamples.totals(unit, cell, np.ones(len(cell)), 9).reshape(3, 3, -1)


def same_side(counts: Floats, units: int) -> IntervalEstimate | None:
    """Returns the share of a `vote_table` that is for the same side. A tie agrees by half."""
    lead = counts[0, 0] + counts[2, 2] - counts[0, 2] - counts[2, 0]
    return bootstrap_interval(0.5 + ratio(lead, counts.sum(axis=(0, 1))) / 2, units, (0, 1))


def cohens_kappa(counts: Floats, units: int, *, mirrored: bool) -> IntervalEstimate | None:
    """Returns kappa (Cohen, 1960) of a `vote_table`, or None if it has only one value.

    With `mirrored`, each pair also counts the other way round, so that the result does not depend
    on which of its two sides is called 1.
    """
    if mirrored:
        counts = counts + counts[::-1, ::-1]
    total = counts.sum(axis=(0, 1))
    by_chance = (counts.sum(axis=0) * counts.sum(axis=1)).sum(axis=0)
    kappa = ratio(total * np.trace(counts) - by_chance, total**2 - by_chance)
    return bootstrap_interval(kappa, units)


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
