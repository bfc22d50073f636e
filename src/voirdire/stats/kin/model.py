"""The model behind the kin effect, and its fit by Fisher scoring.

It is a Bradley-Terry model with a discrimination for each judge, as in item response theory:

    link(vote_j(a, b)) = utility_ja - utility_jb + slopes_j . covariates
    utility_ja = sharpness_j * strength_a + sum over terms t of kin_t * related_tja

The data enter only through each judge's utilities and slopes, so the algebra is done in that small
space, whatever the number of votes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from voirdire.stats.arrays import Codes, Floats
from voirdire.stats.cholesky import solve
from voirdire.stats.contrasts import Contrasts

# Normal priors, each worth a few votes at most. They keep the fit finite where cells are 0 or 1,
# and keep discrimination from fitting noise where the candidates are equally strong.
_PRIOR_SD = {"strength": 10.0, "discrimination": 1.0, "kin": 2.5, "slope": 10.0}
_MAX_STEPS, _TOLERANCE = 200, 1e-9


@dataclass(frozen=True)
class KinModel:
    """Maps the parameters (strengths, discriminations, kin terms, slopes) to utilities."""

    related: Floats
    """Terms by judges by candidates: 1 where the term applies."""
    covariates: int = 0

    @property
    def judges(self) -> int:
        return int(self.related.shape[1])

    @property
    def candidates(self) -> int:
        return int(self.related.shape[2])

    @property
    def width(self) -> int:
        """The number of utilities and slopes of one judge."""
        return self.candidates + self.covariates

    @property
    def kin(self) -> slice:
        """Where the kin terms are among the parameters."""
        start = self.candidates + self.judges
        return slice(start, start + len(self.related))

    @cached_property
    def precision(self) -> Floats:
        """The precision of each parameter's normal prior."""
        sizes = [self.candidates, self.judges, len(self.related), self.judges * self.covariates]
        return np.repeat(1 / np.square(list(_PRIOR_SD.values())), sizes)

    def contrasts(self, judge: Codes, a: Codes, b: Codes, *covariates: ArrayLike) -> Contrasts:
        """The design matrix of these comparisons."""
        rows = np.array(covariates, np.float64).reshape(self.covariates, len(judge))
        return Contrasts(self.judges, self.candidates, judge, a, b, rows)

    def utilities(self, parameters: Floats) -> Floats:
        strength, discrimination = self.split(parameters)
        utility = discrimination[:, None] * strength
        utility += parameters[self.kin] @ self.related.swapaxes(0, 1)
        slopes = parameters[self.kin.stop :].reshape(self.judges, self.covariates)
        return np.concatenate([utility, slopes], axis=1)

    def jacobian(self, parameters: Floats) -> Floats:
        """The derivative of the utilities with respect to the parameters."""
        strength, discrimination = self.split(parameters)
        judges, models = self.judges, self.candidates
        centring = self._centring
        jacobian = np.zeros((judges, self.width, len(parameters)))
        jacobian[:, :models, :models] = discrimination[:, None, None] * np.eye(models)
        jacobian[:, :models, models : self.kin.start] = strength[:, None] * centring[:, None, :]
        jacobian[:, :models, self.kin] = self.related.transpose(1, 2, 0)
        jacobian[:, models:, self.kin.stop :] = self._own_slopes.swapaxes(1, 2)
        return jacobian.reshape(-1, len(parameters))

    def score(self, parameters: Floats, totals: Floats) -> Floats:
        """The score J'u for the parameters, from the score u for each judge's utilities."""
        strength, discrimination = self.split(parameters)
        own, slopes = totals[:, : self.candidates], totals[:, self.candidates :]
        kin = self._terms @ own.ravel()
        return np.concatenate(
            [discrimination @ own, self._centring @ own @ strength, kin, slopes.ravel()]
        )

    def information(self, parameters: Floats, blocks: Floats) -> Floats:
        """The information J'IJ about the parameters, from each judge's block of I.

        The Jacobian J is mostly zeros, so the product is written out for each two kinds of
        parameter: strengths (s), discriminations (d), kin terms (k) and slopes (c).
        """
        strength, discrimination = self.split(parameters)
        judges, models, centring = self.judges, self.candidates, self._centring
        s, d = slice(models), slice(models, self.kin.start)
        k, c = self.kin, slice(self.kin.stop, None)
        own = blocks[:, :models, :models]
        on_strength, on_kin = own @ strength, own @ self.related.transpose(1, 2, 0)
        found = np.zeros((len(parameters), len(parameters)))
        found[s, d] = on_strength.T * discrimination @ centring
        found[s, k] = discrimination @ on_kin.swapaxes(0, 1)
        found[d, k] = centring @ (strength @ on_kin)
        if self.covariates:
            on_slopes = blocks[:, :models, models:]
            by_kind = [
                discrimination[:, None, None] * on_slopes,
                centring[:, :, None] * (strength @ on_slopes)[:, None],
                self.related.swapaxes(0, 1) @ on_slopes,
                self._own_slopes @ blocks[:, models:, models:] / 2,
            ]
            found[:, c] = np.concatenate(by_kind, axis=1).swapaxes(0, 1).reshape(len(found), -1)
        found += found.T
        found[s, s] = discrimination**2 @ own.swapaxes(0, 1)
        found[d, d] = centring * (on_strength @ strength) @ centring
        found[k, k] = self._terms @ on_kin.reshape(judges * models, -1)
        return found

    def covariance(self, parameters: Floats, blocks: Floats) -> Floats:
        """The inverse of the information about the parameters, their priors included."""
        hessian = self.information(parameters, blocks) + np.diag(self.precision)
        return solve(hessian, np.eye(len(hessian)))

    def split(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The strengths, and the discriminations, whose mean is one."""
        offset = parameters[self.candidates : self.kin.start]
        return parameters[: self.candidates], 1 + self._centring @ offset

    @cached_property
    def _centring(self) -> Floats:
        return np.eye(self.judges) - 1 / self.judges

    @cached_property
    def _terms(self) -> Floats:
        """`related`, with one row for each term."""
        return self.related.reshape(len(self.related), self.judges * self.candidates)

    @cached_property
    def _own_slopes(self) -> Floats:
        """Judges by all slopes by one judge's slopes: 1 where the two are the same."""
        size = self.judges * self.covariates
        return np.eye(size).reshape(self.judges, self.covariates, size).swapaxes(1, 2)


@dataclass(frozen=True)
class Fit:
    """The model at its optimum."""

    parameters: Floats
    fitted: Floats
    """The expected value of each comparison."""
    information: Floats
    """The Fisher information, in the form that `Contrasts.information` returns."""


def fit(
    model: KinModel,
    contrasts: Contrasts,
    mean: Floats,
    count: Floats,
    *,
    linear: bool = False,
    start: Floats | None = None,
) -> Fit:
    """Fit the mean of each cell by Fisher scoring, halving any step that does not help."""
    precision, prior = model.precision, np.diag(model.precision)

    def evaluate(parameters: Floats) -> tuple[float, Floats]:
        eta = contrasts.predict(model.utilities(parameters))
        losses, fitted = ((eta - mean) ** 2 / 2, eta) if linear else _logistic_loss(eta, mean)
        return float(count @ losses + precision @ parameters**2 / 2), fitted

    parameters = np.zeros(len(precision)) if start is None else start
    loss, fitted = evaluate(parameters)
    for _ in range(_MAX_STEPS):
        information = contrasts.information(count if linear else count * fitted * (1 - fitted))
        totals = contrasts.totals(count * (mean - fitted))
        slope = model.score(parameters, totals) - precision * parameters
        step = solve(model.information(parameters, information) + prior, slope)
        if step @ slope < _TOLERANCE * max(1, loss / 1000):
            break
        while (trial := evaluate(parameters + step))[0] > loss:
            step /= 2
        parameters, (loss, fitted) = parameters + step, trial
    return Fit(parameters, fitted, information)


def _logistic_loss(eta: Floats, mean: Floats) -> tuple[Floats, Floats]:
    """Each cell's negative log likelihood and fitted value, from one exponential for speed."""
    # A trial step may overshoot so far that the exponential would overflow.
    odds = np.exp(np.minimum(eta, 700))
    return np.maximum(np.log1p(odds), eta) - mean * eta, odds / (1 + odds)


def by_judge(blocks: Floats, matrix: Floats) -> Floats:
    """The product of a block-diagonal matrix, given as its blocks, and `matrix`."""
    return (blocks @ matrix.reshape(*blocks.shape[:2], -1)).reshape(matrix.shape)
