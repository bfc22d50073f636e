"""Whether a judge passes more of its kin's failures than of other models'.

A cell is one judge's share of passes among one model's true failures. By least squares,

    rate[j, m] = leniency[j] + difficulty[m] + effect * (j is the judge under test, m is its kin)

The effect's variance has a part from sampling items, and a part from judge-by-model effects: any
judge is somewhat blinder to some models' failures, whether or not they are its kin.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.special import stdtr, stdtrit

from voirdire.stats.arrays import Codes, Floats, Mask, Sparse, group_sums
from voirdire.stats.bootstrap import ALPHA, IntervalEstimate
from voirdire.stats.kin.variance import FAMILY_CORRELATION

MIN_IN_CELL, MIN_KIN_UNITS = 3, 10
"""A cell needs failures on this many units, and a judge's kin together on this many."""


@dataclass(frozen=True)
class FalsePassEffect:
    value: float
    error: float
    freedom: int
    units: int
    """The units on which its kin failed."""
    rate: float
    """The judge's false-pass rate for its kin, as a mean over those models."""
    kin: list[int]

    @property
    def p_one_sided(self) -> float:
        return float(stdtr(self.freedom, -self.value / self.error))

    def estimate(self) -> IntervalEstimate:
        margin = float(stdtrit(self.freedom, 1 - ALPHA / 2)) * self.error
        p = 2 * min(self.p_one_sided, 1 - self.p_one_sided)
        return IntervalEstimate(self.value, self.value - margin, self.value + margin, p)


@dataclass(frozen=True)
class FalsePassCells:
    """The false-pass rate of each judge on each model that has enough failures."""

    judge: Codes
    model: Codes
    rate: Floats
    errors: Sparse
    """Cells by units: each unit's share of the error in each cell's rate."""
    failures: Sparse
    """Cells by units: the number of true failures."""

    @classmethod
    def of(
        cls, unit: Codes, judge: Codes, model: Codes, passed: Floats, weight: Floats
    ) -> "FalsePassCells":
        """Each case is a true failure, which a judge `passed` or not, and counts by its weight."""
        width = int(model.max(initial=0)) + 1
        keys, cell = np.unique(judge * width + model, return_inverse=True)
        total = group_sums(cell, weight, len(keys))
        rate = group_sums(cell, weight * passed, len(keys)) / total
        shape = len(keys), int(unit.max(initial=0)) + 1
        errors, failures = (
            sparse.csr_array((values, (cell, unit)), shape=shape)
            for values in (weight * (passed - rate[cell]) / total[cell], np.ones(len(cell)))
        )
        kept = np.flatnonzero(np.diff(failures.indptr) >= MIN_IN_CELL)
        return cls(
            keys[kept] // width, keys[kept] % width, rate[kept], errors[kept], failures[kept]
        )

    def without(self, judge: int, models: Mask) -> "FalsePassCells":
        """Returns the cells other than those of one judge with these models."""
        kept = np.flatnonzero((self.judge != judge) | ~models[self.model])
        return FalsePassCells(**{name: column[kept] for name, column in vars(self).items()})

    def effect(self, judge: int, kin: Mask, peers: Mask, family: Codes) -> FalsePassEffect | None:
        """Returns one judge's effect, or None if the cells cannot tell it from the other terms.

        `kin` is a table of judges by models. `peers` marks the judges to compare it with, whose
        cells with their own kin are left out. `family` has a code for each model.
        """
        is_kin, is_own = kin[self.judge, self.model], self.judge == judge
        rows = np.flatnonzero(is_own | (peers[self.judge] & ~is_kin))
        judges, models, own = self.judge[rows], self.model[rows], is_own[rows]
        tested, rate, errors = own & is_kin[rows], self.rate[rows], self.errors[rows]
        units = len(np.unique(self.failures[rows[tested]].indices))
        if units < MIN_KIN_UNITS:
            return None
        terms = [codes[:, None] == np.unique(codes) for codes in (judges, models)]
        basis = linalg.orth(np.hstack(terms).astype(np.float64))
        beyond = tested - basis @ (basis.T @ tested)
        freedom = len(rows) - basis.shape[1] - 1
        if (length := float(beyond @ beyond)) < 1e-9 or freedom < 1:
            return None
        contrast, basis = beyond / length, np.column_stack([basis, beyond / math.sqrt(length)])

        # What sampling items alone would leave in each squared residual: the diagonal of M S M.
        covaried = np.asarray(errors @ (errors.T @ basis))
        noise = (errors * errors) @ np.ones(errors.shape[1]) - 2 * np.sum(covaried * basis, axis=1)
        noise += np.sum((basis @ (basis.T @ covaried)) * basis, axis=1)
        excess = (rate - basis @ (basis.T @ rate)) ** 2 - noise
        of_all = max(float(excess.sum()) / freedom, 0)
        own_freedom = float(np.sum(1 - (basis[own] ** 2).sum(axis=1)))
        of_own = (float(excess[own].sum()) + of_all) / (own_freedom + 1)

        group = np.unique(judges * len(family) + family[models], return_inverse=True)[1]
        shared = float(np.sum(np.bincount(group, contrast) ** 2))
        spread = FAMILY_CORRELATION * shared + (1 - FAMILY_CORRELATION) * float(contrast @ contrast)
        # Rates of 0 or 1 show no sampling error, so it counts as at least one whole unit's.
        from_items = max(float(np.sum((errors.T @ contrast) ** 2)), units**-2)
        return FalsePassEffect(
            value=float(contrast @ rate),
            error=math.sqrt(from_items + max(of_all, of_own) * spread),
            freedom=min(freedom, units - 1),
            units=units,
            rate=float(rate[tested].mean()),
            kin=models[tested & (np.abs(contrast) > 1e-9)].tolist(),
        )
