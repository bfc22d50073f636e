"""The pooled kin effect against a slow twin: dense matrices, one formula to a line."""

import numpy as np
import pytest
from scipy.linalg import block_diag, pinvh, sqrtm
from scipy.special import expit

from voirdire.stats.kin import variance as kin_variance
from voirdire.stats.kin.dataset_fit import Cells, fit_kin
from voirdire.stats.kin.estimate import pool
from voirdire.stats.kin.identifiability import terms_by_judge
from voirdire.stats.kin.model import KinModel
from voirdire.stats.votes import Comparisons

JUDGES, MODELS = 3, 6
KIN = np.eye(JUDGES, MODELS, dtype=bool)
FAMILY = np.array([0, 1, 2, 3, 3, 0])
TASTES = np.random.default_rng(0).normal(0, 0.3, (JUDGES, MODELS))


def dataset(seed, units, favour=0.0, one_order=False):
    rng = np.random.default_rng(seed)
    item, pair, judge = np.indices((len(units), 15, JUDGES)).reshape(3, -1)
    a, b = (side[pair] for side in np.triu_indices(MODELS, 1))
    utility = np.outer([1.5, 1, 0.7], rng.normal(size=MODELS)) + TASTES + favour * KIN
    value = rng.binomial(2, expit(utility[judge, a] - utility[judge, b])) / 2
    order = one_order * rng.choice([-1, 1], len(item))
    votes = Comparisons(item, judge, a, b, value, order.astype(np.int8))
    return fit_kin(Cells.of(votes, terms_by_judge(KIN)), value, np.array(units)[item])


def slow_utilities(model, parameters):
    strength, offset, kin, slopes = np.split(parameters, [MODELS, model.kin.start, model.kin.stop])
    utility = np.outer(1 + offset - offset.mean(), strength) + np.tensordot(kin, model.related, 1)
    return np.hstack([utility, slopes.reshape(JUDGES, -1)]).ravel()


def slow_jacobian(model, parameters):
    """The utilities are linear in each parameter, so a difference is exact."""
    moved = [slow_utilities(model, parameters + step) for step in np.eye(len(parameters))]
    return (moved - slow_utilities(model, parameters)).T


def slow_variances(fits, term):
    """The variance from items, and that from tastes per unit of each judge's taste variance."""
    model = fits[0].model
    row = model.kin.start + term
    correlation = np.where(np.eye(MODELS), 1, 0.7 * (FAMILY[:, None] == FAMILY))
    slopes = (0, model.covariates), (0, 0)
    factor = block_diag(*[np.pad(np.linalg.cholesky(correlation), slopes)] * JUDGES)
    h = np.array([fit.inverse[row, row] for fit in fits])
    weights = (1 / h) / (1 / h).sum()
    pulls, leftovers, effect, loadings, total = {}, {}, 0, 0, 0
    for fit, weight in zip(fits, weights, strict=True):
        information, jacobian = block_diag(*fit.information), slow_jacobian(model, fit.parameters)
        influence = fit.inverse @ jacobian.T
        leftover = np.eye(len(information)) - information @ jacobian @ influence
        for unit, score in zip(fit.units, fit.scores.toarray(), strict=True):
            pulls[unit] = pulls.get(unit, 0) + weight * influence[row] @ score
            leftovers[unit] = leftovers.get(unit, 0) + leftover @ score
        effect = effect + weight * influence[row] @ information @ factor
        loadings, total = loadings + leftover @ information @ factor, total + information
    sizes, directions = np.linalg.eigh(pinvh(total, rtol=1e-9))
    whitening = directions @ sqrtm(np.diag(sizes.clip(0) + 1e-30)) @ directions.T
    residuals = np.array(list(leftovers.values())) @ whitening
    excess = (residuals.sum(axis=0) ** 2 - (residuals**2).sum(axis=0)).reshape(JUDGES, -1).sum(1)
    exposure = ((whitening @ loadings) ** 2).reshape(JUDGES, -1, JUDGES, MODELS).sum(axis=(1, 3))
    variance = kin_variance._random_effect_variance(fits, excess, exposure.sum(1), exposure.sum(0))
    from_items = sum(pull**2 for pull in pulls.values()) + (weights * h).max() ** 2
    return weights, from_items, (effect.reshape(JUDGES, -1) ** 2).sum(axis=1) @ variance


@pytest.mark.parametrize("chunk_cells", [4_000_000, 300])
@pytest.mark.parametrize("one_order", [False, True])
def test_pooling_agrees_with_the_slow_twin(monkeypatch, chunk_cells, one_order):
    monkeypatch.setattr(kin_variance, "_CHUNK_CELLS", chunk_cells)
    given = (1, range(60)), (2, range(40, 80), 0.5), (3, range(100, 130))
    fits = [dataset(*each, one_order=one_order) for each in given]
    for term, effect in enumerate(pool(fits, FAMILY)):
        weights, from_items, from_tastes = slow_variances(fits, term)
        parts = [fit.coefficients[term] for fit in fits]
        assert effect.coefficient == pytest.approx(weights @ parts)
        assert min(parts) < effect.coefficient < max(parts)
        assert effect.units == 110
        assert effect.error_items**2 == pytest.approx(from_items * 130 / 127)
        assert effect.error**2 - effect.error_items**2 == pytest.approx(from_tastes, rel=1e-4)
        assert from_tastes > from_items / 2


@pytest.mark.parametrize("one_order", [False, True])
def test_one_dataset_agrees_with_the_slow_twin(one_order):
    fits = [dataset(1, range(60), 0.5, one_order)]
    for term, effect in enumerate(pool(fits, FAMILY)):
        from_tastes = slow_variances(fits, term)[2]
        assert effect.error**2 - effect.error_items**2 == pytest.approx(from_tastes, rel=1e-4)


@pytest.mark.parametrize(("terms", "covariates"), [(0, 0), (1, 1), (4, 2)])
def test_the_jacobian_agrees_with_its_dense_form(terms, covariates):
    rng = np.random.default_rng(0)
    model = KinModel(1.0 * (rng.random((terms, JUDGES, MODELS)) < 0.15), covariates)
    parameters = rng.normal(size=len(model.precision))
    roots = rng.normal(size=(JUDGES, model.width, model.width))
    jacobian, dense = model.jacobian(parameters), slow_jacobian(model, parameters)
    assert model.utilities(parameters).ravel() == pytest.approx(slow_utilities(model, parameters))
    matrix, blocks = np.cov(rng.normal(size=(len(parameters), 50))), roots @ roots.mT
    assert np.vstack(jacobian.times(matrix)) == pytest.approx(dense @ matrix)
    assert jacobian.transposed_times(roots) == pytest.approx(dense.T @ np.vstack(roots))
    assert jacobian.information(blocks) == pytest.approx(dense.T @ block_diag(*blocks) @ dense)
    diagonal = np.diag(block_diag(*blocks) @ dense @ matrix @ dense.T)
    assert jacobian.traces(blocks, matrix) == pytest.approx(diagonal.reshape(JUDGES, -1).sum(1))


@pytest.mark.parametrize("orders", [(0, 1), (1, 0)])
def test_a_fit_may_start_from_one_that_differs_in_having_votes_in_one_order(orders):
    rng = np.random.default_rng(0)
    item, pair, judge = np.indices((40, 15, JUDGES)).reshape(3, -1)
    a, b = (side[pair] for side in np.triu_indices(MODELS, 1))
    value, side = rng.binomial(1, expit((b - a) / 3)) * 1.0, rng.choice([-1, 1], len(item))
    one, other = (
        Cells.of(Comparisons(item, judge, a, b, value, k * side), terms_by_judge(KIN))
        for k in orders
    )
    assert (one.model.covariates, other.model.covariates) == orders
    warm = fit_kin(other, value, item, start=fit_kin(one, value, item).parameters)
    assert warm.parameters == pytest.approx(fit_kin(other, value, item).parameters, abs=1e-4)


def test_a_taste_that_recurs_in_each_dataset_is_not_averaged_away():
    fits = [dataset(1, range(200 * k, 200 * k + 200)) for k in range(4)]
    one, four = pool(fits[:1], FAMILY)[0], pool(fits, FAMILY)[0]
    assert four.error_items == pytest.approx(one.error_items / 2, rel=0.02)
    assert four.error > 0.9 * one.error


def test_the_design_matrix_agrees_with_its_dense_form():
    rng = np.random.default_rng(0)
    judge, a, b = rng.integers([[0], [0], [3]], [[JUDGES], [3], [MODELS]], (3, 50))
    order, length = rng.integers(-1, 2, 50), rng.normal(size=50)
    votes = Comparisons(np.arange(50), judge, a, b, rng.random(50), order.astype(np.int8))
    contrasts = Cells.of(votes, terms_by_judge(KIN), length).contrasts
    dense = np.zeros((50, JUDGES, MODELS + 2))
    for column, entry in (a, 1), (b, -1), (MODELS, order), (MODELS + 1, length):
        dense[range(50), judge, column] = entry
    utilities, weight = rng.normal(size=dense.shape[1:]), rng.random(50)
    assert contrasts.matrix().toarray() == pytest.approx(dense.reshape(50, -1))
    assert contrasts.predict(utilities) == pytest.approx(np.tensordot(dense, utilities))
    assert contrasts.totals(weight) == pytest.approx(np.tensordot(weight, dense, 1))
    crossed = np.einsum("n,nja,njb->jab", weight, dense, dense)
    assert contrasts.information(weight) == pytest.approx(crossed)
