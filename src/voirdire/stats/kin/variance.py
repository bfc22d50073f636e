"""The variance of a kin term: from sampling items, and from judge-by-model random effects.

A random effect is a judge's preference for one model that has nothing to do with kinship. It is
the same on every item, so more items do not average it away. Its variance is estimated from the
model's residuals, as in a random-effects meta-analysis (DerSimonian and Laird, 1986). Residuals are
summed over datasets first, so a random effect that recurs in each one is not averaged away either.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from voirdire.stats.arrays import Codes, Floats, ratio
from voirdire.stats.cholesky import whitening
from voirdire.stats.kin.dataset_fit import KinFit

FAMILY_CORRELATION = 0.7
"""The correlation between one judge's random effects for two candidates of one family."""
_MIN_SENSITIVITY = 1 / 3
_CHUNK_CELLS = 4_000_000


def family_factor(family: Codes) -> Floats:
    """The Cholesky factor of the correlation between the candidates' random effects."""
    correlation = FAMILY_CORRELATION * (family[:, None] == family)
    np.fill_diagonal(correlation, 1)
    return np.asarray(np.linalg.cholesky(correlation), np.float64)


def variances(fits: Sequence[KinFit], weights: Floats, family: Codes) -> tuple[Floats, Floats]:
    """The variance of each term's weighted mean over `fits`: from items, and from random effects.

    `weights` is fits by terms. The part from items is the sandwich variance, which is what
    refitting on resampled items tends to, and cannot diverge as a refit can.
    """
    information = reduce(np.add, (each.information for each in fits))
    whitener = np.array([whitening(block) for block in information])
    from_items, excess = _sampling(fits, weights, whitener)
    # Unanimous votes leave no residuals, and so no variance. This adds that of one contrary vote.
    from_items += (weights * [each.model_variance for each in fits]).max(axis=0) ** 2
    factor = family_factor(family)
    effect, *squares = (
        _pooled_exposure(fits, weights, whitener, factor)
        if len(fits) > 1
        else _exposure(fits[0], weights[0], factor)
    )
    shown, caused = np.maximum(squares, 0) + 1e-12 * len(whitener)
    variance = _random_effect_variance(fits, excess, shown, caused)
    return from_items, variance @ (effect**2).sum(axis=1)


def _sampling(fits: Sequence[KinFit], weights: Floats, whitener: Floats) -> tuple[Floats, Floats]:
    """Each term's sandwich variance, and each judge's squared residual beyond what items explain.

    A cluster that occurs in several datasets is summed over them before it is squared.
    """
    model = fits[0].model
    size = model.judges * model.width
    units = np.unique(np.concatenate([each.units for each in fits]))
    sandwich = np.zeros(weights.shape[1])
    total, squares = np.zeros((2, model.judges, model.width))
    for chunk in np.array_split(units, 1 + len(units) * size // _CHUNK_CELLS):
        pulls = np.zeros((len(sandwich), len(chunk)))
        residuals = np.zeros((model.judges, model.width, len(chunk)))
        for each, weight in zip(fits, weights, strict=True):
            start, stop = np.searchsorted(each.units, [chunk[0], chunk[-1] + 1])
            if start == stop:
                continue
            found = np.searchsorted(chunk, each.units[start:stop])
            rows = slice(None) if len(found) == len(chunk) else found
            table = each.scores if len(found) == len(each.units) else each.scores[start:stop]
            scores = table.T.toarray("C").reshape(model.judges, model.width, len(found))
            moved = each.inverse @ each.jacobian.transposed_times(scores)
            pulls[:, rows] += moved[model.kin] * weight[:, None]
            residuals[..., rows] += scores - each.information @ each.jacobian.times(moved)
        whitened = whitener @ residuals
        sandwich += (pulls**2).sum(axis=1)
        total += whitened.sum(axis=2)
        squares += np.vecdot(whitened, whitened)
    return sandwich, (total**2 - squares).sum(axis=1)


def _pooled_exposure(
    fits: Sequence[KinFit], weights: Floats, whitener: Floats, factor: Floats
) -> tuple[Floats, Floats, Floats]:
    """What random effects of unit variance would cause.

    The first result is the change in each term: judges by candidates by terms. Then come the
    squared residuals, totalled by the judge that shows them and by the judge that causes them.
    """
    model = fits[0].model
    judges, models, own = model.judges, model.candidates, np.arange(model.judges)
    effect = np.zeros((judges, models, weights.shape[1]))
    residual = np.zeros((judges, models, judges, model.width))
    for each, weight in zip(fits, weights, strict=True):
        # A random effect shifts one utility, which changes the scores by the information matrix.
        loadings = factor.T @ each.information[:, :models]
        moved = loadings @ each.jacobian.times(each.inverse)
        effect += moved[..., model.kin] * weight
        residual -= np.tensordot(moved, each.jacobian.chain(each.information), axes=(2, 2))
        residual[own, :, own] += loadings
    whitened = residual.reshape(judges * models, judges, -1).swapaxes(0, 1) @ whitener.mT
    squares = (whitened**2).reshape(judges, judges, -1).sum(axis=2)
    return effect, squares.sum(axis=1), squares.sum(axis=0)


def _exposure(fit: KinFit, weight: Floats, factor: Floats) -> tuple[Floats, Floats, Floats]:
    """`_pooled_exposure` for one fit, with no table of all random effects by all utilities.

    The whitening undoes the fit's own information, so the squares expand into traces.
    """
    model, jacobian, inverse = fit.model, fit.jacobian, fit.inverse
    loadings = factor.T @ fit.information[:, : model.candidates]
    blocks = loadings.mT @ loadings
    explained = jacobian.traces(blocks, inverse)
    direct = (loadings[..., : model.candidates] * factor.T).sum(axis=(1, 2)) - 2 * explained
    return (
        loadings @ jacobian.times(inverse[:, model.kin] * weight),
        direct + jacobian.traces(fit.information, inverse @ jacobian.information(blocks) @ inverse),
        direct + explained - jacobian.traces(blocks, inverse * model.precision @ inverse),
    )


def _random_effect_variance(
    fits: Sequence[KinFit], excess: Floats, shown: Floats, caused: Floats
) -> Floats:
    """The variance of each judge's random effects."""
    model, total = fits[0].model, max(excess.sum(), 0)
    pooled = total / shown.sum()
    # The variance differs by judge, and there are few residuals to tell how. So each judge gets
    # the largest of three estimates: all alike, in proportion to sensitivity, and from its own
    # residuals (shrunk with one degree of freedom of the first).
    sensitivity = _sensitivity(fits)
    scaled = sensitivity**2 * total / (caused @ sensitivity**2)
    share = shown.sum() / max(each.freedom for each in fits)
    own = (excess + share * pooled) / (shown + share)
    # Between near-equal candidates, strength and discrimination absorb the largest random effect.
    # So the variance grows by the share of their spread that random effects alone would produce.
    spreads = [np.prod([part @ part for part in model.split(each.parameters)]) for each in fits]
    spread = np.average(spreads, weights=[each.votes for each in fits])
    absorbed = min(pooled * (model.judges + model.candidates - 2) / (spread + 1e-12), 1)
    return np.asarray(np.maximum(np.maximum(scaled, own), pooled) * (1 + absorbed))


def _sensitivity(fits: Sequence[KinFit]) -> Floats:
    """How far a random effect moves each judge's mean votes, relative to the most sensitive judge.

    It mostly moves votes near 0.5, which are commoner when a judge's discrimination is low.
    """
    sensitivity = np.nan_to_num(ratio(*np.sum([each.undecided for each in fits], axis=0)))
    if sensitivity.max() <= 0:
        return np.ones(len(sensitivity))
    return np.asarray(np.maximum(sensitivity / sensitivity.max(), _MIN_SENSITIVITY))
