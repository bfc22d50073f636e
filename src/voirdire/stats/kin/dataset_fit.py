"""The kin model fitted to one dataset, with all that is needed to pool it with others."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import numpy as np
from scipy import sparse

from voirdire.stats.arrays import Codes, Floats, Mask, Sparse, group_sums, ratio, recoded
from voirdire.stats.contrasts import Contrasts
from voirdire.stats.fisher_scoring import Fit, fit
from voirdire.stats.kin.identifiability import identifiability
from voirdire.stats.kin.model import Jacobian, KinModel
from voirdire.stats.votes import Comparisons

MIN_UNITS = 10
_ONE_ORDER_SHARE = 0.05
_LOW_DISCRIMINATION, _WEAK_SIGNAL = 1 / 3, 10


class NotEstimable(Enum):
    """Why a kin effect cannot be estimated."""

    NO_CONTRAST = auto()
    """No vote sets kin against a model that is not kin."""
    CONFOUNDED = auto()
    """The bias cannot be told apart from strength, discrimination or position bias."""
    NO_FREEDOM = auto()
    """No residual degrees of freedom are left to estimate judge-by-model variance."""
    FEW_ITEMS = auto()
    WEAK_PEERS = auto()
    """The other judges see too little difference between models to say how strong its kin is."""


@dataclass(frozen=True)
class Cells:
    """Votes, grouped so that the model gives all the votes of a cell the same fitted value."""

    model: KinModel
    of_vote: Codes
    contrasts: Contrasts
    count: Floats
    mean: Floats

    @classmethod
    def of(cls, votes: Comparisons, related: Floats, length: Floats | None = None) -> "Cells":
        """`length` is each pair's difference in length. It makes each vote a cell of its own."""
        # A vote in one order holds position bias, which would pass for bias towards a model. So
        # the order becomes a covariate, unless such votes are rare.
        order = votes.order * (np.count_nonzero(votes.order) > _ONE_ORDER_SHARE * len(votes))
        if length is not None:
            model = KinModel(related, 2)
            contrasts = model.contrasts(votes.judge, votes.a, votes.b, order, length)
            return cls(model, np.arange(len(votes)), contrasts, np.ones(len(votes)), votes.value)
        shape = (*related.shape[1:], related.shape[2], 3)
        key = ((votes.judge * shape[1] + votes.a) * shape[1] + votes.b) * 3 + order + 1
        keys, cell = recoded(key)
        judge, a, b, side = np.unravel_index(keys, shape)
        count = np.bincount(cell).astype(np.float64)
        mean = group_sums(cell, votes.value, len(count)) / count
        covariates = [side - 1] if order.any() else []
        model = KinModel(related, len(covariates))
        return cls(model, cell, model.contrasts(judge, a, b, *covariates), count, mean)


@dataclass(frozen=True)
class KinFit:
    """The fit to one dataset. Arrays over terms follow the first axis of `model.related`."""

    model: KinModel
    parameters: Floats
    information: Floats
    """Each judge's Fisher information about its own utilities and slopes."""
    inverse: Floats
    """The inverse of the information about the parameters, their priors included."""
    units: Codes
    """The bootstrap clusters that have votes, in order."""
    scores: Sparse
    """Each of those clusters' score for each utility and slope."""
    freedom: int
    obstacles: list[NotEstimable | None]
    contrasted: list[Codes]
    """For each term, the clusters with a vote that sets kin against a model that is not kin."""
    measured: Mask
    """Terms by candidates: the kin on which a judge that is not its kin votes too."""
    votes: int
    undecided: Floats
    """For each judge, the sum of v (1 - v) over its votes, and the same sum over fitted values."""

    @property
    def coefficients(self) -> Floats:
        return self.parameters[self.model.kin]

    @cached_property
    def jacobian(self) -> Jacobian:
        return self.model.jacobian(self.parameters)

    @property
    def model_variance(self) -> Floats:
        """Each term's variance if all votes were independent."""
        return np.diag(self.inverse)[self.model.kin]

    @property
    def prior_share(self) -> float:
        """The largest share of an estimable term's variance that is due to the priors."""
        shares = self.inverse[self.model.kin] ** 2 @ self.model.precision / self.model_variance
        return float(shares[[not cause for cause in self.obstacles]].max(initial=0))


Fitted = KinFit | list[NotEstimable]
"""A fit or, if no term can be estimated, the reason for each."""


def fit_kin(cells: Cells, value: Floats, unit: Codes, start: Floats | None = None) -> Fitted:
    """Returns the fit of the model in `kin.model` to one dataset's `cells`, or why there is none.

    `value` and `unit` are each vote and its cluster. `start` is the parameters of a nearby fit.
    """
    model, contrasts = cells.model, cells.contrasts
    contrasted = _contrasted_units(cells, unit)
    if not any(map(len, contrasted)):
        return [NotEstimable.NO_CONTRAST] * len(contrasted)
    design = identifiability(model, contrasts)
    obstacles = [
        obstacle(len(units), bool(estimable), design.freedom)
        for units, estimable in zip(contrasted, design.estimable, strict=True)
    ]
    if all(obstacles):
        return list(filter(None, obstacles))

    full = fit(model, contrasts, cells.mean, cells.count, start=start)
    is_weak = _peers_are_weak(model, full)
    for term, judges in enumerate(model.related.sum(axis=2) > 0):
        if not obstacles[term] and judges.sum() == 1 and is_weak[judges].all():
            obstacles[term] = NotEstimable.WEAK_PEERS
    units, place = recoded(unit)
    residuals = _by_unit(place, cells, value - full.fitted[cells.of_vote])
    observed = group_sums(contrasts.judge[cells.of_vote], value * (1 - value), model.judges)
    expected = group_sums(
        contrasts.judge, cells.count * full.fitted * (1 - full.fitted), model.judges
    )
    measured = measured_kin(contrasts.judge, contrasts.a, contrasts.b, model.related > 0)
    return KinFit(
        model=model,
        parameters=full.parameters,
        information=full.information,
        inverse=model.covariance(full.parameters, full.information),
        units=units,
        scores=residuals @ contrasts.matrix(),
        freedom=design.freedom,
        obstacles=obstacles,
        contrasted=contrasted,
        measured=measured.max(axis=1),
        votes=len(value),
        undecided=np.stack([observed, expected]),
    )


def _by_unit(place: Codes, cells: Cells, values: Floats) -> Sparse:
    """The votes' `values` as a table of clusters by cells. `place` is each vote's cluster."""
    order, ends = np.argsort(place, kind="stable"), np.bincount(place + 1).cumsum(dtype=np.int32)
    columns = cells.of_vote[order].astype(np.int32)
    return sparse.csr_array((values[order], columns, ends), shape=(len(ends) - 1, len(cells.mean)))


def measured_kin(judge: Codes, a: Codes, b: Codes, related: Mask) -> Mask:
    """The part of `related` where the judge votes on the model, and an unrelated judge does too.

    Without such a second opinion, the model's strength absorbs any favour that it gets.
    """
    seen = np.zeros(related.shape[1:], np.bool_)
    seen[judge, a] = seen[judge, b] = True
    return np.asarray(related & seen & (seen & ~related.any(axis=0)).any(axis=0))


@dataclass(frozen=True)
class PointsFit:
    """Each kin term on its judge's scale, with its weight, and the fit's parameters."""

    points: Floats
    weight: Floats
    parameters: Floats


def fit_points(differences: Comparisons, related: Floats, start: Floats | None) -> PointsFit:
    """Fits the kin model to score `differences`: without the logit, and on judges of unit spread.

    `start` is the parameters of a nearby fit.
    """
    cells, judge, model = Cells.of(differences, related), differences.judge, KinModel(related)
    contrasts = model.contrasts(cells.contrasts.judge, cells.contrasts.a, cells.contrasts.b)
    squares = group_sums(judge, differences.value**2, model.judges)
    spread = np.sqrt(ratio(squares, np.bincount(judge, minlength=model.judges)))
    scale = np.where(spread > 0, spread, 1.0)
    scaled = cells.mean / scale[contrasts.judge]
    full = fit(model, contrasts, scaled, cells.count, linear=True, start=start)
    inverse = model.covariance(full.parameters, full.information)
    points = full.parameters[model.kin] * scale
    return PointsFit(points, 1 / np.diag(inverse)[model.kin], full.parameters)


def _contrasted_units(cells: Cells, unit: Codes) -> list[Codes]:
    related, pairs = cells.model.related > 0, cells.contrasts
    mixed = related[:, pairs.judge, pairs.a] != related[:, pairs.judge, pairs.b]
    rows = mixed.any(axis=0)[cells.of_vote]
    unit, cell = unit[rows], cells.of_vote[rows]
    return [recoded(unit[term[cell]])[0] for term in mixed]


def obstacle(units: int, estimable: bool, freedom: int) -> NotEstimable | None:
    """Why a design cannot give a term that `units` clusters bear on, or None if it can."""
    if not units:
        return NotEstimable.NO_CONTRAST
    if not estimable:
        return NotEstimable.CONFOUNDED
    if freedom < 1:
        return NotEstimable.NO_FREEDOM
    return NotEstimable.FEW_ITEMS if units < MIN_UNITS else None


def _peers_are_weak(model: KinModel, full: Fit) -> Mask:
    """For each judge, whether the strengths rest on it alone.

    The fit would then take its peers' noise for proof that its kin is no better than average. The
    threshold for their signal is the usual one for a weak instrument: an F statistic of 10.
    """
    strength, discrimination = model.split(full.parameters)
    information = full.information[:, : model.candidates, : model.candidates]
    peers = information.any(axis=(1, 2)) & ~np.eye(model.judges, dtype=np.bool_)
    signal = peers @ (discrimination**2 * (information @ strength @ strength))
    weaker = np.abs(discrimination) < _LOW_DISCRIMINATION * np.abs(discrimination)[:, None]
    return np.asarray(
        (weaker | ~peers).all(axis=1) & (signal < _WEAK_SIGNAL * (model.candidates - 1))
    )
