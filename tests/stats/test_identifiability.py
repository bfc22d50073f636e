from itertools import combinations, pairwise, product

import numpy as np
import pytest

from voirdire.stats.kin.identifiability import planned_identifiability, terms_by_judge
from voirdire.stats.kin.model import KinModel


def identifiability_of(kin, pairs=None):
    judges, models = kin.shape
    cells = product(range(judges), pairs or combinations(range(models), 2))
    return planned_identifiability(*np.array([(j, a, b) for j, (a, b) in cells]).T, kin)


@pytest.mark.parametrize(("judges", "models"), [(2, 4), (3, 4), (5, 5), (3, 6), (8, 10)])
def test_freedom_follows_the_formula(judges, models):
    kin = np.eye(judges, models, dtype=bool)
    against_the_last = [(a, models - 1) for a in range(models - 1)]
    for design in identifiability_of(kin), identifiability_of(kin, against_the_last):
        assert design.freedom == (judges - 1) * (models - 2) - judges
        assert design.estimable.all()


def test_random_designs_agree_with_the_ranks_of_the_dense_matrices():
    rng, rank, estimable = np.random.default_rng(0), np.linalg.matrix_rank, set()
    for _ in range(100):
        judges, models = rng.integers(1, 6), rng.integers(2, 12)
        kin = rng.random((judges, models)) < 0.25
        judge, a, b = np.nonzero(np.triu(rng.random((judges, models, models)) < rng.random(), 1))
        if not len(judge):
            continue
        model, found = KinModel(terms_by_judge(kin)), planned_identifiability(judge, a, b, kin)
        design = model.contrasts(judge, a, b).matrix().toarray()
        size = len(model.precision)
        jacobian = model.jacobian(rng.uniform(-0.5, 0.5, size))
        slopes = design @ jacobian.times(np.eye(size)).reshape(-1, size)
        full = rank(slopes, 1e-9)
        assert found.freedom == rank(design) - full
        for term, column in enumerate(range(model.kin.start, model.kin.stop)):
            assert found.estimable[term] == (rank(np.delete(slopes, column, 1), 1e-9) < full)
        estimable |= set(found.estimable.tolist())
    assert estimable == {True, False}


def test_a_long_chain_of_models_is_not_taken_for_a_broken_one():
    design = identifiability_of(np.eye(3, 500, dtype=bool), list(pairwise(range(500))))
    assert design.freedom == 2 * 498 - 3
    assert design.estimable.all()


def test_a_lone_judge_has_no_estimable_effect():
    assert not identifiability_of(np.eye(1, 6, dtype=bool)).estimable.any()


def test_a_model_that_is_kin_to_every_judge_is_confounded_with_its_strength():
    kin = np.zeros((3, 6), bool)
    kin[:, 0] = True
    assert not identifiability_of(kin).estimable.any()
    kin[2, 0] = False
    assert identifiability_of(kin).estimable.tolist() == [True, True, False]
