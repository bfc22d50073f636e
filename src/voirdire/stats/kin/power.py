"""The smallest kin effect that a planned design could detect, before any vote is in."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from voirdire.stats.arrays import Codes, Floats, Mask
from voirdire.stats.kin.dataset_fit import measured_kin, obstacle
from voirdire.stats.kin.estimate import detectable
from voirdire.stats.kin.identifiability import identifiability, terms_by_judge
from voirdire.stats.kin.model import KinModel
from voirdire.stats.kin.variance import family_factor

STRENGTH_SD = 0.7
_DRAWS = 20
_MARGIN = 1.2
"""The analysis takes the largest of several estimates of the variance, which costs this much."""


@dataclass(frozen=True)
class Design:
    """The (judge, a, b) cells that will be judged in both orders, with the items in each."""

    judge: Codes
    a: Codes
    b: Codes
    items: Floats
    kin: Mask
    """Judges by candidates."""
    family: Codes

    def with_judge(self, items: float | None = None) -> "Design":
        """The design with an unrelated judge of every pair, on at most `items` items."""
        models = len(self.family)
        most = np.zeros(models**2)
        np.maximum.at(most, self.a * models + self.b, self.items)
        a, b = np.divmod(np.flatnonzero(most), models)
        grown = replace(self, kin=np.pad(self.kin, ((0, 1), (0, 0))))
        return grown._with_cells(
            np.full_like(a, len(self.kin)), a, b, most[most > 0].clip(0, items)
        )

    def with_candidate(self) -> "Design":
        """The design with an unrelated candidate, paired as the least often paired one is."""
        new = len(self.family)
        like = np.bincount(np.concatenate([self.a, self.b]), minlength=new).argmin()
        rows = (self.a == like) | (self.b == like)
        judge, other, items = self.judge[rows], (self.a + self.b - like)[rows], self.items[rows]
        if len(np.unique(other)) == new - 1:
            # It met all the others, so the new candidate meets it too.
            again = other == other[0]
            judge, items = np.r_[judge, judge[again]], np.r_[items, items[again]]
            other = np.r_[other, np.full(np.count_nonzero(again), like)]
        grown = replace(
            self, kin=np.pad(self.kin, ((0, 0), (0, 1))), family=np.r_[self.family, new]
        )
        return grown._with_cells(judge, other, np.full_like(other, new), items)

    def against_labels(self, judge: int, items: int) -> "Design":
        """One judge and the labels as a panel of two, on the labelled items."""
        own = self.judge == judge
        cells = (self.a[own], self.b[own], self.items[own].clip(0, items))
        return Design(np.zeros_like(cells[0]), *cells, self.kin[[judge]], self.family).with_judge()

    def _with_cells(self, judge: Codes, a: Codes, b: Codes, items: Floats) -> "Design":
        grown = replace(self, judge=np.r_[self.judge, judge], items=np.r_[self.items, items])
        return replace(grown, a=np.r_[self.a, a], b=np.r_[self.b, b])


@dataclass(frozen=True)
class Precision:
    """The expected variance of one judge's kin term, in each of several draws of the strengths."""

    from_items: Floats
    from_interaction: Floats
    """For random effects of unit variance."""
    degrees: int

    def detectable(self, sd: float, tests: int, item_factor: float = 1) -> float:
        """The minimum detectable effect, for an interaction of this `sd` and scaled items."""
        variance = np.median(self.from_items / item_factor + sd**2 * self.from_interaction)
        return detectable(_MARGIN * float(np.sqrt(variance)), self.degrees, tests)


def planned_precision(design: Design) -> dict[int, Precision]:
    """The precision for each judge whose kin effect would cover all the kin that it votes on."""
    judge, a, b, kin = design.judge, design.a, design.b, design.kin
    model = KinModel(terms_by_judge(kin))
    contrasts = model.contrasts(judge, a, b)
    rank = identifiability(model, contrasts)
    units, voted = np.zeros(len(kin)), np.zeros_like(kin)
    np.maximum.at(units, judge, design.items * (kin[judge, a] != kin[judge, b]))
    voted[judge, a] = voted[judge, b] = True
    covered = (measured_kin(judge, a, b, kin[None])[0] == (kin & voted)).all(axis=1)
    tested = [
        j
        for j in np.flatnonzero(covered).tolist()
        if not obstacle(int(units[j]), rank.estimable[j], rank.freedom)
    ]
    if not tested:
        return {}

    # Drawn candidate by candidate, so that adding one leaves the others' strengths as they were.
    strengths = np.random.default_rng(0).normal(0, STRENGTH_SD, (model.candidates, _DRAWS))
    factor = family_factor(design.family)
    from_items, from_interaction = np.zeros((2, len(kin), _DRAWS))
    for draw, strength in enumerate(strengths.T):
        parameters = np.zeros(len(model.precision))
        parameters[: model.candidates] = strength - strength.mean()
        fitted = expit(strength[a] - strength[b])
        information = contrasts.information(design.items * fitted * (1 - fitted))
        inverse = model.covariance(parameters, information)[model.kin]
        moved = model.jacobian(parameters).chain(factor.T @ information) @ inverse.T
        from_items[:, draw] = np.diag(inverse[:, model.kin])
        from_interaction[:, draw] = (moved**2).sum(axis=(0, 1))
    degrees = np.minimum(rank.freedom, units - 1).astype(np.int64)
    return {j: Precision(from_items[j], from_interaction[j], int(degrees[j])) for j in tested}
