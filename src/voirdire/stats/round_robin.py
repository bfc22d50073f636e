"""Win rates as they would be if every model had met every other equally often.

Win rates against different opponents cannot be compared. They are, however, the sufficient
statistics of the Bradley-Terry model, which says what other opponents would change. Where every
pair did meet equally often, it changes nothing.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import expit, ndtri

from voirdire.stats.arrays import Floats
from voirdire.stats.bootstrap import ALPHA
from voirdire.stats.ppi import Corrected

_PRIOR_PRECISION, _EXTREME = 0.01, 0.005
_MAX_STEPS, _TOLERANCE = 100, 1e-10


def round_robin(rates: Sequence[Corrected], met: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Returns each model's win rate against all the others, its two limits, and the covariance.

    `rates` are the models' win rates against the opponents that they met, and `met` says how often
    each two did.
    """
    value, low, high = np.array([(e.value, e.low, e.high) for e in (r.estimate for r in rates)]).T
    # A variance is read from the limit on the side of one half, so that two models differ
    # significantly exactly where one's interval against the other excludes one half.
    error = np.where(value > 0.5, value - low, high - value) / ndtri(1 - ALPHA / 2)
    change, jacobian = _change_of_opponents(value, met)
    covariance = jacobian @ (_correlation(rates) * np.outer(error, error)) @ jacobian.T
    stretch = np.sqrt(np.diag(covariance)) / error
    moved = np.clip(value + change + stretch * (np.array([value, low, high]) - value), 0, 1)
    return moved[0], moved[1], moved[2], covariance


def _change_of_opponents(rate: Floats, met: Floats) -> tuple[Floats, Floats]:
    """Returns what a round robin adds to each rate, and the derivative of the sum by the rates."""
    played, identity = met.sum(axis=1), np.eye(len(met))
    # Rates that are corrected one by one need not have a mean of one half, as true ones do.
    centring = identity - played / played.sum()
    wins = played * np.clip(0.5 + centring @ rate, _EXTREME, 1 - _EXTREME)
    strength = np.zeros(len(met))
    for _ in range(_MAX_STEPS):
        chance = expit(strength[:, None] - strength)
        hessian = _laplacian(met * chance * (1 - chance)) + _PRIOR_PRECISION * identity
        slope = wins - (met * chance).sum(axis=1) - _PRIOR_PRECISION * strength
        step = np.linalg.solve(hessian, slope - slope.mean())
        if (size := np.abs(step).max()) < _TOLERANCE:
            break
        strength += step / max(size, 1)
    shift = (1 - identity) / (len(met) - 1) - met / played[:, None]
    by_rate = np.linalg.solve(hessian, played[:, None] * centring)
    jacobian = identity + _laplacian(shift * chance * (1 - chance)) @ by_rate
    return (shift * chance).sum(axis=1), jacobian


def _laplacian(weights: Floats) -> Floats:
    return np.asarray(np.diag(weights.sum(axis=1)) - weights)


def _correlation(rates: Sequence[Corrected]) -> Floats:
    means = [each.mean for each in rates]
    row = np.repeat(np.arange(len(means)), [len(each.unit) for each in means])
    unit = np.concatenate([each.unit for each in means])
    scaled = [each.influence / (np.linalg.norm(each.influence) or 1) for each in means]
    matrix = sparse.csr_array((np.concatenate(scaled), (row, unit)))
    correlation = (matrix @ matrix.T).toarray()
    np.fill_diagonal(correlation, 1)
    return np.asarray(correlation)
