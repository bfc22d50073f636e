import numpy as np
import pytest
from scipy import stats

from voirdire.analysis.fields import add_q_values
from voirdire.report import rows
from voirdire.stats import bootstrap
from voirdire.stats.bootstrap import ClusterBootstrap, bootstrap_interval


def counts_of(resamples):
    units = np.arange(resamples.units)
    return resamples.totals(units, units, np.ones(len(units)), len(units))


def test_intervals_agree_with_scipys():
    values = np.random.default_rng(0).beta(1, 4, (3, 150))
    means = ClusterBootstrap({"d": 150}, 20_000, 0).column_means(np.arange(150), *values)
    for cell, column in enumerate(values):
        twin = stats.bootstrap((column,), np.mean, n_resamples=20_000, method="percentile", rng=1)
        ours = means.estimate(cell)
        assert ours.value == pytest.approx(column.mean())
        assert (ours.low, ours.high) == pytest.approx(twin.confidence_interval, abs=1.5e-3)


def test_rows_of_one_unit_are_resampled_together():
    values, resamples = np.random.default_rng(0).random(30), ClusterBootstrap({"d": 30}, 500, 0)
    once = resamples.column_means(np.arange(30), values)
    copied = resamples.column_means(np.repeat(np.arange(30), 9), np.repeat(values, 9))
    assert copied.replicates == pytest.approx(once.replicates)
    assert (copied.n[0], copied.units[0]) == (270, 30)


@pytest.mark.parametrize("units", [3, 70, 900])
def test_totals_are_those_of_the_drawn_units_with_and_without_mixing(units):
    rng, resamples = np.random.default_rng(0), ClusterBootstrap({"d": units}, 50, 0)
    table, mixing = rng.random((80, units)), rng.random((5, 80))
    cell, unit = np.indices(table.shape).reshape(2, -1)
    plain = table @ counts_of(resamples)
    assert counts_of(resamples).sum(axis=0) == pytest.approx(units)
    assert resamples.totals(unit, cell, table.ravel(), 80) == pytest.approx(plain)
    assert resamples.totals(unit, cell, table.ravel(), 80, mixing) == pytest.approx(mixing @ plain)


def test_each_stratum_keeps_its_size_across_blocks_and_past_the_cache(monkeypatch):
    monkeypatch.setattr(bootstrap, "_BLOCK_CELLS", 7 * 4000)
    monkeypatch.setattr(bootstrap, "_CACHED_CELLS", 10 * 4000)
    resamples = ClusterBootstrap({"a": 30, "empty": 0, "b": 5}, 4000, 0)
    counts = counts_of(resamples)
    assert (counts[:, 0] == 1).all()
    assert (counts[:30].sum(axis=0) == 30).all()
    assert (counts[30:].sum(axis=0) == 5).all()
    assert counts[:30, 1:].mean(axis=1) == pytest.approx(np.ones(30), abs=0.06)
    assert counts[:30, 1:].var() == pytest.approx(29 / 30, abs=0.02)
    assert (counts_of(resamples) == counts).all()


def test_a_large_stratum_is_drawn_in_random_groups_that_keep_its_intervals(monkeypatch):
    monkeypatch.setattr(bootstrap, "_MAX_GROUPS", 2000)
    rng, unit = np.random.default_rng(0), np.arange(5, 12_005)
    resamples = ClusterBootstrap({"small": 5, "large": 12_000}, 4000, 0)
    # Groups of neighbours would fail on the first, and groups of every 2,000th on the second.
    in_runs, periodic = rng.random(120).repeat(100), np.tile(rng.random(100), 120)
    rare = np.where(unit % 100, np.nan, rng.random(12_000))
    means = resamples.column_means(unit, in_runs, periodic, rare)
    assert means.units.tolist() == [12_000, 12_000, 120]
    for cell, values in enumerate([in_runs, periodic, rare[~np.isnan(rare)]]):
        found = means.estimate(cell)
        assert found.value == pytest.approx(values.mean())
        assert found.high - found.low == pytest.approx(2 * 1.96 * stats.sem(values), rel=0.08)
    alone = ClusterBootstrap({"small": 5}, 4000, 0)
    few = np.arange(5)
    assert (resamples.totals(few, few, np.ones(5), 5) == counts_of(alone)).all()


@pytest.mark.parametrize("cells", [1, 3])
def test_cells_with_no_value_have_no_mean(cells):
    resamples, unit = ClusterBootstrap({"d": 12}, 50, 0), np.arange(12)
    empty = resamples.means(unit, 0 * unit, np.full(12, np.nan), cells)
    assert (np.isnan(empty.replicates).all(), empty.units.tolist()) == (True, [0] * cells)
    last = resamples.means(unit, np.full(12, cells - 1), unit / 11, cells)
    assert [last.estimate(k) for k in range(cells - 1)] == [None] * (cells - 1)
    assert last.estimate(cells - 1) == resamples.column_means(unit, unit / 11).estimate()


@pytest.mark.parametrize("entries", [20, 5000], ids=["sparse", "dense"])
def test_totals_are_those_of_the_resampled_rows(entries):
    rng, resamples = np.random.default_rng(0), ClusterBootstrap({"d": 400}, 100, 3)
    unit, cell = rng.integers(400, size=entries), rng.integers(25, size=entries)
    values = rng.normal(size=entries)
    twin = [np.bincount(cell, values * counts[unit], 25) for counts in counts_of(resamples).T]
    assert resamples.totals(unit, cell, values, 25) == pytest.approx(np.transpose(twin))


@pytest.mark.parametrize("wins", [0, 1])
def test_unanimous_votes_get_the_clopper_pearson_interval(wins):
    found = ClusterBootstrap({"d": 20}, 200, 0).column_means(np.arange(20), np.full(20, wins * 1.0))
    exact = stats.binomtest(20 * wins, 20).proportion_ci()
    assert (found.estimate().low, found.estimate().high) == pytest.approx(exact)


@pytest.mark.parametrize("centre", [0.0001, 0.6, 0.9999])
def test_nearly_equal_votes_get_nearly_the_interval_of_equal_ones(centre):
    resamples, noise = ClusterBootstrap({"d": 10}, 500, 0), np.linspace(-1e-4, 1e-4, 10)
    means = resamples.column_means(np.arange(10), centre + noise, np.full(10, centre))
    near, equal = means.estimate(0), means.estimate(1)
    assert (near.low, near.high) == pytest.approx((equal.low, equal.high), abs=1e-3)
    assert near.high - near.low > 0.3


def test_p_agrees_with_the_interval_however_small_the_spread():
    rng = np.random.default_rng(0)
    for _ in range(300):
        value, spread = rng.uniform(-0.5, 0.5), 10 ** rng.uniform(-5, -1)
        replicates = np.append(value, value + spread * rng.normal(size=4000))
        found = bootstrap_interval(replicates, units=int(rng.integers(8, 100)))
        assert (found.p < 0.05) == (found.low > 0 or found.high < 0)


def test_a_later_stratum_is_resampled_alone_as_it_is_among_all():
    resamples, unit = ClusterBootstrap({"a": 5, "b": 7, "c": 4}, 50, 0), np.arange(6, 10)
    assert (resamples.totals(unit, unit - 6, np.ones(4), 4) == counts_of(resamples)[6:10]).all()


def test_p_is_never_zero_nor_below_the_sign_tests():
    positive = np.linspace(0.1, 0.2, 2000)
    assert bootstrap_interval(positive, units=100).p == 2 / 2000
    assert bootstrap_interval(np.full(2000, 1.0), units=3).p == 0.25
    assert bootstrap_interval(np.zeros(2000), units=100).p == 1


def test_q_agrees_with_scipys_and_skips_rows_without_a_test():
    p = (np.random.default_rng(0).random(40) ** 3).round(3).tolist()
    adjusted = add_q_values(rows.Tested(dataset=None, p=value) for value in [None, *p])
    assert adjusted[0].q is None
    assert [row.q for row in adjusted[1:]] == pytest.approx(stats.false_discovery_control(p))
