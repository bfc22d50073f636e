"""The budget in whole sweeps, on a fake clock, against the provider's own bill."""

import pytest

from benchmarks.recovery import (
    CAP_USD,
    THINKING_JUDGE,
    one_judge,
    stop_for_lack_of_money,
    sweep_seconds,
)
from tests.fake_cluster import fake_cluster
from tests.sweeps import small_scenario

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("slots", "calls", "judges"),
    [(16, 480, ["alder"]), (256, 1200, ["alder"]), (32, 480, ["alder", "birch"])],
)
def test_a_budget_that_covers_the_bill_and_the_calls_in_flight_costs_no_time(slots, calls, judges):
    free_s, bill_usd, _ = sweep_seconds(None, slots, 1, calls, judges)
    budget_usd = bill_usd + len(judges) * slots * CAP_USD
    seconds, _, is_complete = sweep_seconds(budget_usd, slots, 1, calls, judges)
    assert (is_complete, seconds < 1.1 * free_s) == (True, True)


def test_the_budget_holds_when_a_judge_suddenly_uses_its_whole_cap():
    with fake_cluster(one_judge(600, 1), thinking=lambda now: 50 if now < 4 else 1e5) as cluster:
        report = cluster.run(model=THINKING_JUDGE, budget_usd=5)
    assert 4.9 < cluster.provider.bill_usd == pytest.approx(report.run.spent_usd)
    assert cluster.provider.bill_usd <= 5
    assert "the calls in flight" in " ".join(report.run.notes)


def test_a_provider_that_bills_past_the_cap_is_held_to_the_budget_on_every_run():
    scenario = small_scenario(60, ("alder",), latency_s=1, thinks_past_cap=True)
    model = THINKING_JUDGE | {"max_output_tokens": 16}
    with fake_cluster(scenario, thinking=lambda now: 900) as cluster:
        for _ in range(2):
            report = cluster.run(model=model, budget_usd=0.5)
            assert report.run.spent_usd == pytest.approx(cluster.provider.bill_usd)
            assert 0.47 < cluster.provider.bill_usd < 0.51


@pytest.mark.parametrize("kills", [[], [(9, "worker")], [(9, "command")]], ids=str)
def test_a_fast_judge_and_a_slow_one_stop_at_the_same_item(kills):
    stop = stop_for_lack_of_money(kills, concurrency=8)
    assert stop.items_apart <= 1
    assert (stop.written_off_usd > 0) == bool(kills)
    assert stop.bill_usd > 1.3


@pytest.mark.parametrize(
    ("kills", "cap"),
    [([], 600), ([(13, "worker")], 600), ([(13, "command")], 600), ([(8, "worker")], 4096)],
    ids=str,
)
def test_judges_with_many_calls_in_flight_stop_at_the_same_item(kills, cap):
    stop = stop_for_lack_of_money(kills, cap=cap)
    assert stop.items_apart <= 1
    assert (stop.written_off_usd > 0) == bool(kills)
