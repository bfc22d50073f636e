"""Votes with the judges' estimated favour for their kin taken out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, ndtri, stdtrit

from voirdire.stats.arrays import Floats, Mask
from voirdire.stats.bootstrap import ALPHA, ClusterBootstrap
from voirdire.stats.kin.dataset_fit import Cells, Fitted, KinFit, NotEstimable
from voirdire.stats.kin.estimate import Effect
from voirdire.stats.kin.identifiability import terms_by_judge
from voirdire.stats.votes import Comparisons


@dataclass(frozen=True)
class Adjustment:
    """The input of the adjusted leaderboard."""

    votes: Comparisons
    removed: Floats | None
    """Models by resamples: how many more wins that resample's kin terms would take out."""
    unmeasured: Mask
    """Judges by models: kin whose score may hold favour that could not be measured."""


def adjust(
    votes: Comparisons,
    fitted: Fitted,
    effects: Sequence[Effect | NotEstimable],
    kin: Mask,
    resamples: ClusterBootstrap,
) -> Adjustment:
    """Returns `votes` less what the estimable kin terms add to each one's fitted value.

    `fitted` is their fit with one term for each judge, `effects` are its estimates, and `resamples`
    draws its clusters. `kin` is judges by candidates.
    """
    cells = Cells.of(votes, terms_by_judge(kin))
    judge, a, b = cells.contrasts.judge, cells.contrasts.a, cells.contrasts.b
    mixed = kin[judge, a] != kin[judge, b]
    # Strengths are relative, so favour for one kin model also lifts kin that only ever meets that
    # model. All the kin that a judge votes on is therefore exposed, if any meets a non-kin model.
    exposed = np.zeros_like(kin)
    exposed[judge, a] = exposed[judge, b] = np.isin(judge, judge[mixed])
    exposed &= kin
    if not isinstance(fitted, KinFit) or all(fitted.obstacles):
        return Adjustment(votes, None, exposed)

    model, estimable = fitted.model, np.array([not each for each in fitted.obstacles])
    fair = fitted.parameters.copy()
    fair[model.kin][estimable] = 0
    with_kin, without = (
        expit(cells.contrasts.predict(model.utilities(each))) for each in (fitted.parameters, fair)
    )
    shift = np.clip(cells.mean - with_kin + without, 0, 1) - cells.mean
    return Adjustment(
        votes=replace(votes, value=votes.value + shift[cells.of_vote]),
        removed=_removed(fitted, effects, kin & estimable[:, None], resamples),
        unmeasured=exposed & ~(fitted.measured & estimable[:, None]),
    )


def _removed(
    fitted: KinFit, effects: Sequence[Effect | NotEstimable], kin: Mask, resamples: ClusterBootstrap
) -> Floats:
    """Each resample's change in the kin terms, times the wins that one logit of each is worth.

    Resampling items cannot show a term's error from judge-by-model effects, so a normal draw of
    that error is added. It is scaled so that its 95% limits are those of Student's t.
    """
    model = fitted.model
    influence = fitted.jacobian.times(fitted.inverse[:, model.kin])
    pulls = np.asarray(fitted.scores @ influence.reshape(-1, len(kin)))
    unit, term = np.repeat(fitted.units, len(kin)), np.tile(np.arange(len(kin)), len(pulls))
    changes = resamples.totals(unit, term, pulls.ravel(), len(kin))
    from_effects = [e.error**2 - e.error_items**2 if isinstance(e, Effect) else 0 for e in effects]
    scale = np.sqrt(from_effects) * float(stdtrit(fitted.freedom, ALPHA / 2) / ndtri(ALPHA / 2))
    draws = np.random.default_rng(resamples.seed).standard_normal((len(kin), resamples.count))
    changes[:, 1:] += scale[:, None] * draws
    information = fitted.information[:, : model.candidates, : model.candidates]
    return np.asarray(np.einsum("jab,jb->aj", information, kin) @ (changes - changes[:, :1]))
