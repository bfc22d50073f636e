"""Which of the models on a leaderboard are significantly ahead of which."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from voirdire.stats.arrays import Floats, Mask
from voirdire.stats.bootstrap import ALPHA
from voirdire.stats.bradley_terry import Strengths
from voirdire.stats.false_discovery import benjamini_hochberg
from voirdire.stats.kin.dataset_fit import MIN_UNITS
from voirdire.stats.student import critical_t

_CRITICAL_Z = float(ndtri(1 - ALPHA / 2))


@dataclass(frozen=True)
class Leads:
    """Tables of models by models. A model that is not ranked neither leads nor trails."""

    above: Mask
    """Whether the row's model has the higher estimate."""
    z: Floats
    """The size of the difference in standard errors, or NaN."""

    @classmethod
    def of(cls, value: Floats, covariance: Floats) -> "Leads":
        difference, variance = np.round(value[:, None] - value, 9), np.diag(covariance)
        error = np.sqrt(np.maximum(variance[:, None] + variance - 2 * covariance, 1e-24))
        return cls(difference > 0, np.abs(difference) / error)

    @classmethod
    def on(cls, board: Strengths) -> "Leads":
        """Each model's error is widened to Student's t. One on too few units leads none."""
        t = np.array([critical_t(max(n - 1, 1)) for n in board.units.tolist()]) / _CRITICAL_Z
        errors = board.replicates[:, 1:] - board.replicates[:, :1]
        covariance = errors @ errors.T / errors.shape[1] * t * t[:, None]
        found = cls.of(board.replicates[:, 0], covariance)
        few = board.units < MIN_UNITS
        return cls(found.above, np.where(few[:, None] | few, np.nan, found.z))

    @property
    def significant(self) -> Mask:
        return self.above & (self.z > _CRITICAL_Z)

    @property
    def discovered(self) -> Mask:
        """The leads that are still significant at a false discovery rate over all the pairs."""
        tested, found = self.above & ~np.isnan(self.z), np.zeros_like(self.above)
        found[tested] = benjamini_hochberg(2 * ndtr(-self.z[tested])) < ALPHA
        return found
