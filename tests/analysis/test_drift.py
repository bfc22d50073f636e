"""The q-values of a watch's round, and what its history says."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from scipy.stats import norm

from voirdire.analysis.compare.drift import RoundTest
from voirdire.report.comparison import Change
from voirdire.report.watch import ROUNDS_SHOWN, Reading, Round, Watch


def slow_q(p, weights):
    """The least level at which the weighted step-up procedure rejects each hypothesis."""
    scaled = [each / weight for each, weight in zip(p, weights, strict=True)]
    return [
        min(1, *(len(p) * t / sum(s <= t for s in scaled) for t in scaled if t >= own))
        for own in scaled
    ]


@pytest.mark.parametrize("seed", range(5))
def test_q_values_are_weighted_and_each_judge_is_a_family_of_its_own(seed):
    p = (10 ** np.random.default_rng(seed).uniform(-5, -1.5, 7)).tolist()
    kinds = [("win_rate", "a"), ("win_rate", "b"), *[("consistency", None)] * 5]
    rows = [
        Change(dataset=None, judge="j", measure=measure, model=model, p=each)
        for (measure, model), each in zip(kinds, p, strict=True)
    ]
    alone = Change(dataset=None, judge="other", measure="coverage", p=0.0005)
    *found, other = RoundTest([[], []]).mark([*rows, alone])
    expected = slow_q(p, [7 * 0.8 / 2] * 2 + [7 * 0.2 / 5] * 5)
    assert [row.q for row in found] == pytest.approx(expected, rel=1e-6)
    assert [row.drift for row in found] == [q < 0.033 / 50 for q in expected]
    assert (other.q, other.drift) == (0.0005, True)


def test_the_levels_of_52_rounds_come_to_four_per_cent():
    assert sum(RoundTest([[]] * k).level for k in range(52)) == pytest.approx(0.04)


def rate(value, error=0.04, **fields):
    """The row of a pass rate that moved by `value` since the baseline."""
    fields = {"judge": "j", "measure": "mean_score", "model": "m", "n": 200} | fields
    low, high = norm.interval(0.95, value, error)
    p = 2 * norm.sf(abs(value) / error)
    return Change(dataset=None, value=value, low=low, high=high, p=p, **fields)


def q_of(row, *earlier):
    return RoundTest([[each] for each in earlier]).mark([row])[0].q


def test_a_rate_is_tested_against_its_mean_over_the_baseline_and_unchanged_rounds():
    usual, latest, noise = [0.5, 0.52, 0.47, 0.49], 0.62, 0.04 / np.sqrt(2)
    z = (latest - np.mean(usual)) / (noise * np.sqrt(1 + 1 / len(usual)))
    earlier = [rate(each - usual[0]) for each in usual[1:]]
    assert q_of(rate(0.12), *earlier) == pytest.approx(2 * norm.sf(z) / 0.8)
    assert q_of(rate(0.12), *earlier) < 0.033 / 50 < rate(0.12).p


def test_a_shift_that_the_pooled_rounds_missed_is_still_tested_against_the_baseline():
    assert q_of(rate(0.16), *[rate(0.12)] * 8) == pytest.approx(rate(0.16).p / 0.2)


def test_no_drift_is_reported_where_the_change_that_is_shown_could_be_none():
    assert q_of(rate(0.07), *[rate(-0.08)] * 8) == pytest.approx(rate(0.07).p / 0.2)


@pytest.mark.parametrize("other", [{"n": 180}, {"judge": "k"}, {"model": "o"}, {"criterion": "c"}])
def test_only_the_same_rate_on_the_same_items_is_pooled(other):
    assert q_of(rate(0.12), rate(0, **other)) == pytest.approx(rate(0.12).p)


def test_pooling_keeps_false_alerts_rare_and_finds_a_shift_in_a_noisy_judge():
    rng, error = np.random.default_rng(0), np.sqrt(0.3 / 200)

    def drifts(row, earlier):
        return RoundTest(earlier).mark([row])[0].drift

    alerts, found = [], []
    for baseline, *later in rng.normal(0, error / np.sqrt(2), (400, 13)):
        rows = [[rate(each - baseline, error)] for each in later]
        alerts.append(any(drifts(row, rows[:k]) for k, (row,) in enumerate(rows)))
        found.append([drifts(rate(later[k] + 0.15 - baseline, error), rows[:k]) for k in range(4)])
    assert np.mean(alerts) <= 0.03
    assert np.mean(found, axis=0).min() >= 0.8


def after(watch, outcome, days=1):
    last = watch.rounds[-1].started if watch.rounds else datetime(2026, 1, 1, tzinfo=UTC)
    ended = Round(
        number=watch.next_number,
        started=last + timedelta(days),
        ended=last + timedelta(days),
        state="failed" if outcome == "failed" else "complete",
        baseline=watch.baseline,
        spent_usd=0,
        readings=[Reading(judge="j", outcome=outcome)],
    )
    return watch.after(ended)


def test_a_finding_outlasts_an_outage_and_the_history_is_bounded():
    watch = after(after(Watch(id="w"), "failed"), "baseline")
    assert (watch.baseline, watch.interval_s) == (2, 86_400)
    watch = after(after(watch, "worse", days=3), "failed")
    assert (watch.current[0].outcome, watch.failing) == ("worse", ["j"])
    assert watch.interval_s == 3 * 86_400
    assert [past.number for past in watch.compared] == [3]
    for _ in range(2 * ROUNDS_SHOWN):
        watch = after(watch, "unchanged")
    assert (len(watch.rounds), watch.baseline, watch.failed) == (ROUNDS_SHOWN, 2, 2)
    assert watch.headline == "No change is seen in j since round 2, the baseline."
