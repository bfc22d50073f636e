"""The budget in whole sweeps, on a fake clock, against the provider's own bill."""

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from benchmarks.budget import time_sweep
from benchmarks.recovery import THINKING_JUDGE, one_judge, stop_for_lack_of_money
from tests.fake_cluster import fake_cluster
from tests.sweeps import judgments, small_scenario
from voirdire.providers.call import Attempt, Failure

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("slots", "calls", "judges"), [(256, 1200, ["alder"]), (32, 480, ["alder", "birch"])]
)
def test_a_budget_a_quarter_above_the_bill_costs_little_time(slots, calls, judges):
    free = time_sweep(None, slots, 1, calls, judges)
    tight = time_sweep(1.25 * free.bill_usd, slots, 1, calls, judges)
    assert (tight.is_complete, free.seconds / tight.seconds > 0.85) == (True, True)


def test_a_reply_that_reaches_a_working_cap_is_asked_for_again_and_never_counts():
    def run(cluster, budget_usd):
        report = cluster.run({"max_concurrency": 64}, THINKING_JUDGE, budget_usd=budget_usd)
        return report.run, judgments(cluster.out)

    lengths = {"thinking": lambda now: 100, "spread": lambda uniform: 30 if uniform > 0.98 else 1}
    with fake_cluster(one_judge(300, 1), **lengths) as cluster:
        free, expected = run(cluster, None)
    with fake_cluster(one_judge(300, 1), **lengths) as cluster:
        # The command is killed after the first replies were cut off, and before they are resent.
        cluster.kills.append((3.6, "command"))
        assert cluster.run({"max_concurrency": 64}, THINKING_JUDGE, budget_usd=2) is None
        tight, found = run(cluster, 3)
        assert (tight.state, found) == ("complete", expected)
        calls = pq.read_table(cluster.out / "calls").filter(pc.field("failure") == "cut_off")
        assert 0 < len(calls) == len(calls["key"].unique())
        assert tight.measured_usd == pytest.approx(tight.usage[0].cost_usd)
        assert tight.measured_usd == pytest.approx(
            free.spent_usd + pc.sum(calls["cost_usd"]).as_py()
        )


@pytest.mark.parametrize(
    ("params", "is_lowered"), [({}, True), ({"thinking": {"budget_tokens": 4000}}, False)]
)
def test_the_cap_stays_whole_where_it_is_refused_or_decides_the_thinking(params, is_lowered):
    with fake_cluster(one_judge(60, 1), thinking=lambda now: 300) as cluster:
        caps, send = [], cluster.provider.send

        async def refusing(target, prompt, marks):
            caps.append(target.max_tokens)
            if target.max_tokens <= 4000:
                return Attempt(Failure("bad_request", "max_tokens must exceed budget_tokens"))
            return await send(target, prompt, marks)

        cluster.provider.send = refusing
        run = cluster.run(model=THINKING_JUDGE | {"params": params}, budget_usd=0.5).run
    assert (run.usage[0].statuses, min(caps) < 8192) == ({"ok": 60}, is_lowered)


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
