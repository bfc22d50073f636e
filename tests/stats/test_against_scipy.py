"""The formulas that are written out for speed, against SciPy's and NumPy's general ones."""

import numpy as np
import pytest
from scipy import special, stats

from voirdire.stats import cholesky
from voirdire.stats.bootstrap import bootstrap_interval, percentile_limits
from voirdire.stats.false_discovery import benjamini_hochberg
from voirdire.stats.matched_baseline import paired_t_test
from voirdire.stats.ranks import average_ranks, min_ranks


@pytest.mark.parametrize(
    "shape", [(1,), (9,), (70,), (1, 5), (6, 40), (3, 4, 5), (70, 0), (70, 6), (256, 200)]
)
@pytest.mark.parametrize("scale", [1, 4e6, 1e150])
def test_ranks_with_ties(shape, scale):
    values = np.random.default_rng(0).integers(-6, 7, size=shape) / 3 * scale
    assert (min_ranks(values) == stats.rankdata(-values, "min", axis=0)).all()
    assert (average_ranks(values) == stats.rankdata(-values, "average", axis=-1)).all()


@pytest.mark.parametrize("size", [2, 7, 2000])
def test_p_values_and_percentiles(size):
    p = np.random.default_rng(0).random(size).round(2)
    assert benjamini_hochberg(p) == pytest.approx(stats.false_discovery_control(p))
    assert percentile_limits(np.sort(p)) == pytest.approx(np.quantile(p, [0.025, 0.975]))
    assert paired_t_test(p - 0.5) == pytest.approx(
        stats.ttest_1samp(p, 0.5, alternative="greater").pvalue
    )


def test_an_interval_on_another_scale():
    logits = np.random.default_rng(0).normal(1, 0.5, 201)
    found = bootstrap_interval(logits, 1000, (0, 1), special.expit)
    chances = special.expit(logits)
    expected = [chances[0], *np.quantile(chances[1:], [0.025, 0.975])]
    assert [found.value, found.low, found.high] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("rank", [0, 1, 4, 6])
def test_a_semidefinite_matrix_of_each_rank(rank):
    root = np.random.default_rng(0).normal(size=(6, rank))
    matrix = root @ root.T
    null, whitening = cholesky.null_space(matrix), cholesky.whitening(matrix)
    assert cholesky.rank(matrix) == rank
    assert null @ null.T == pytest.approx(np.eye(6) - matrix @ np.linalg.pinv(matrix, 1e-10))
    assert matrix @ whitening.T @ whitening @ matrix == pytest.approx(matrix)


def test_a_singular_system_is_refused():
    with pytest.raises(np.linalg.LinAlgError):
        cholesky.solve(np.ones((2, 2)), np.ones(2))
