"""The q-values of a watch's round, and what its history says."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from voirdire.analysis.compare.drift import drift_in_round
from voirdire.report.comparison import Change
from voirdire.report.watch import ROUND_LEVEL, ROUNDS_SHOWN, Reading, Round, Watch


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
    *found, other = drift_in_round([*rows, alone])
    expected = slow_q(p, [7 * 0.8 / 2] * 2 + [7 * 0.2 / 5] * 5)
    assert [row.q for row in found] == pytest.approx(expected, rel=1e-6)
    assert [row.drift for row in found] == [q < ROUND_LEVEL for q in expected]
    assert (other.q, other.drift) == (0.0005, True)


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
    for _ in range(2 * ROUNDS_SHOWN):
        watch = after(watch, "unchanged")
    assert (len(watch.rounds), watch.baseline, watch.failed) == (ROUNDS_SHOWN, 2, 2)
    assert watch.headline == "No change is seen in j since round 2, the baseline."
