"""Which kin effects a design can identify, whatever the votes turn out to be."""

from dataclasses import dataclass

import numpy as np

from voirdire.stats.arrays import Codes, Floats, Mask
from voirdire.stats.cholesky import null_space, rank
from voirdire.stats.contrasts import Contrasts
from voirdire.stats.kin.model import KinModel


@dataclass(frozen=True)
class Identifiability:
    """What follows from the rank of a design."""

    estimable: Mask
    """For each kin term, whether it can be told apart from strength and discrimination."""
    freedom: int
    """The residual degrees of freedom, from which judge-by-model variance is estimated."""


def identifiability(model: KinModel, contrasts: Contrasts) -> Identifiability:
    """Find the rank of the model's information at a random point, where it is at its maximum."""
    blocks = contrasts.information(np.ones(len(contrasts)))
    point = np.random.default_rng(0).uniform(-0.5, 0.5, len(model.precision))
    unknown = null_space(model.jacobian(point).information(blocks))
    estimable = (unknown[model.kin] ** 2).sum(axis=1) < 1e-9
    return Identifiability(estimable, sum(map(rank, blocks)) - (len(point) - unknown.shape[1]))


def terms_by_judge(kin: Mask) -> Floats:
    """One kin term for each judge, from a table of judges by candidates."""
    return np.asarray(np.eye(len(kin))[:, :, None] * kin, np.float64)


def planned_identifiability(judge: Codes, a: Codes, b: Codes, kin: Mask) -> Identifiability:
    """The identifiability of each judge's kin effect if these cells are judged in both orders."""
    model = KinModel(terms_by_judge(kin))
    return identifiability(model, model.contrasts(judge, a, b))
