"""The model behind the kin effect.

It is a Bradley-Terry model with a discrimination for each judge, as in item response theory:

    link(vote_j(a, b)) = utility_ja - utility_jb + slopes_j . covariates
    utility_ja = sharpness_j * strength_a + sum over terms t of kin_t * related_tja

The data enter only through each judge's utilities and slopes, so the algebra is done in that small
space, whatever the number of votes. Apart from the strengths, few parameters bear on any one judge,
so its rows of the Jacobian are

    J_j = [sharpness_j * identity, D_j P_j]

The columns of D_j are the directions in which those few move its utilities and slopes, and P_j
places them among all the parameters.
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
PRIOR_SD = {"strength": 10.0, "discrimination": 1.0, "kin": 2.5, "slope": 10.0}


@dataclass(frozen=True)
class KinModel:
    """Maps the parameters (strengths, discriminations, kin terms, slopes) to utilities."""

    related: Floats
    """Terms by judges by candidates: 1 where the term applies."""
    covariates: int = 0

    @cached_property
    def judges(self) -> int:
        return int(self.related.shape[1])

    @cached_property
    def candidates(self) -> int:
        return int(self.related.shape[2])

    @property
    def width(self) -> int:
        """The number of utilities and slopes of one judge."""
        return self.candidates + self.covariates

    @cached_property
    def kin(self) -> slice:
        """Where the kin terms are among the parameters."""
        start = self.candidates + self.judges
        return slice(start, start + len(self.related))

    @cached_property
    def precision(self) -> Floats:
        """The precision of each parameter's normal prior."""
        sizes = [self.candidates, self.judges, len(self.related), self.judges * self.covariates]
        return np.repeat(1 / np.square(list(PRIOR_SD.values())), sizes)

    def contrasts(self, judge: Codes, a: Codes, b: Codes, *covariates: ArrayLike) -> Contrasts:
        """The design matrix of these comparisons."""
        rows = np.array(covariates, np.float64).reshape(self.covariates, len(judge))
        return Contrasts(self.judges, self.candidates, judge, a, b, rows)

    def utilities(self, parameters: Floats) -> Floats:
        strength, discrimination = self.split(parameters)
        directions, places = self._local
        found = directions @ (places @ parameters[self.candidates :])[..., None]
        found[:, : self.candidates, 0] += discrimination[:, None] * strength
        return np.asarray(found[..., 0])

    def jacobian(self, parameters: Floats) -> "Jacobian":
        """The derivative of the utilities with respect to the parameters."""
        strength, discrimination = self.split(parameters)
        directions, places = self._local
        directions = directions.copy()
        directions[:, : self.candidates, 0] = strength
        return Jacobian(self.candidates, discrimination, directions, places)

    def derivatives(
        self, parameters: Floats, totals: Floats, blocks: Floats
    ) -> tuple[Floats, Floats]:
        """The score and the information of the parameters, from those of the utilities."""
        jacobian = self.jacobian(parameters)
        return jacobian.transposed_times(totals[..., None])[:, 0], jacobian.information(blocks)

    def covariance(self, parameters: Floats, blocks: Floats) -> Floats:
        """The inverse of the information about the parameters, their priors included."""
        hessian = self.jacobian(parameters).information(blocks) + np.diag(self.precision)
        return solve(hessian, np.eye(len(hessian)))

    def split(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The strengths, and the discriminations, whose mean is one."""
        offset = parameters[self.candidates : self.kin.start]
        return parameters[: self.candidates], 1 + offset - offset.sum() / self.judges

    @cached_property
    def _local(self) -> tuple[Floats, Floats]:
        """D and P, for each judge's discrimination, kin terms and slopes.

        The first direction is the strengths, which are left as zeros here.
        """
        judges, models, slopes = self.judges, self.candidates, self.covariates
        applies, own = self.related.any(axis=2).T, np.arange(judges)[:, None]
        terms = np.argsort(~applies)[:, : applies.sum(axis=1).max()]
        size = 1 + terms.shape[1] + slopes
        directions = np.zeros((judges, self.width, size))
        directions[:, :models, 1 : size - slopes] = self.related[terms, own].mT
        directions[:, models:, size - slopes :] = np.eye(slopes)
        of_slopes = self.kin.stop - models + own * slopes + np.arange(slopes)
        places = np.eye(len(self.precision) - models)[np.hstack([own, judges + terms, of_slopes])]
        places[:, 0, :judges] -= 1 / judges
        return directions, places


@dataclass(frozen=True)
class Jacobian:
    """The Jacobian J by its factors, since the matrix itself is mostly zeros."""

    candidates: int
    discrimination: Floats
    directions: Floats
    places: Floats

    def chain(self, rows: Floats) -> Floats:
        """Each judge's `rows` times its J_j: derivatives by its utilities, now by parameters."""
        models, (judges, _, others) = self.candidates, self.places.shape
        found = np.empty((judges, rows.shape[1], models + others))
        np.multiply(self.discrimination[:, None, None], rows[..., :models], out=found[..., :models])
        np.matmul(rows @ self.directions, self.places, out=found[..., models:])
        return found

    def times(self, matrix: Floats) -> Floats:
        """Each judge's J_j times `matrix`: how its columns of parameters move the utilities."""
        models, (judges, size, others) = self.candidates, self.places.shape
        own = self.places.reshape(judges * size, others) @ matrix[models:]
        found = self.directions @ own.reshape(judges, size, -1)
        found[:, :models] += self.discrimination[:, None, None] * matrix[:models]
        return found

    def transposed_times(self, columns: Floats) -> Floats:
        """The sum of each judge's J_j' times its `columns`: their scores for the parameters."""
        judges, width, count = columns.shape
        strengths = (self.discrimination @ columns.reshape(judges, -1)).reshape(width, count)
        own = (self.directions.mT @ columns).reshape(-1, count)
        return np.concatenate(
            [strengths[: self.candidates], self.places.reshape(len(own), -1).T @ own]
        )

    def traces(self, blocks: Floats, matrix: Floats) -> Floats:
        """For each judge, the trace of its block times J_j M J_j', where both are symmetric."""
        models, sharpness = self.candidates, self.discrimination
        along, own = self.directions.mT @ blocks, self.places @ matrix[models:]
        strengths = (blocks[:, :models, :models] * matrix[:models, :models]).sum(axis=(1, 2))
        crossed = (along[..., :models] * own[..., :models]).sum(axis=(1, 2))
        rest = (along @ self.directions) * (own[..., models:] @ self.places.mT)
        return np.asarray(
            sharpness**2 * strengths + 2 * sharpness * crossed + rest.sum(axis=(1, 2))
        )

    def information(self, blocks: Floats) -> Floats:
        """J'IJ: the information about the parameters, from each judge's block of I."""
        models, sharpness = self.candidates, self.discrimination
        along, places = self.directions.mT @ blocks, self.places.reshape(-1, self.places.shape[2])
        rest = [
            sharpness[:, None, None] * along[..., :models],
            along @ self.directions @ self.places,
        ]
        found = np.empty((models + places.shape[1],) * 2)
        found[models:] = places.T @ np.concatenate(rest, axis=2).reshape(len(places), -1)
        found[:models, models:] = found[models:, :models].T
        found[:models, :models] = sharpness**2 @ blocks[:, :models, :models].swapaxes(0, 1)
        return found
