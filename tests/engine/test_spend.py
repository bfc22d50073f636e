"""Nothing is paid for twice or left out of the books, whatever is edited between runs."""

import json

import pyarrow.parquet as pq
import pytest

from benchmarks.recovery import THINKING_JUDGE, one_judge
from tests.fake_cluster import fake_cluster
from tests.sweeps import notes, run_in_process, small_scenario, write_sweep
from voirdire.pipeline.cost_estimate import estimate_cost
from voirdire.pipeline.inputs import SweepInputs
from voirdire.store.call_log import CallLog
from voirdire.store.storage import Storage

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_statistics")]

PRICE = THINKING_JUDGE["price"]


def true_bill(cluster):
    calls = pq.read_table(cluster.out / "calls").to_pylist()
    return sum(2 * call["input_tokens"] + 10 * call["output_tokens"] for call in calls) / 1e6


def as_released(out):
    """Rewrite the log and the settings without the fields that earlier releases lacked."""
    log, calls = CallLog(Storage(out)), pq.read_table(out / "calls")
    for segment in out.glob("calls/*"):
        segment.unlink()
    log.append(calls.select(calls.column_names[: calls.column_names.index("address")]))
    settings = json.loads((out / "preflight.json").read_text())
    for each in settings["targets"].values():
        del each["base_cap"]
    del settings["tried_caps"]
    (out / "preflight.json").write_text(json.dumps(settings))


@pytest.mark.parametrize("is_released", [False, True])
@pytest.mark.parametrize(
    "caps", [(8192, 4096), (8192, 1000, 8192), (700, 9000, None, 500)], ids=str
)
def test_a_changed_cap_pays_only_for_new_items(caps, is_released):
    with fake_cluster(one_judge(12, 0.1), thinking=lambda now: 300) as cluster:
        for step, cap in enumerate(caps, 1):
            cluster.scenario = one_judge(12 * step, 0.1)
            model = THINKING_JUDGE | {"protocol": "reasoned", "max_output_tokens": cap}
            report = cluster.run(model=model)
            assert report.run.usage[0].statuses == {"ok": 12 * step}
            assert len(cluster.provider.requests) == 12 * step
            if is_released and step == 1:
                as_released(cluster.out)


def test_preflights_replies_are_kept_if_the_cap_changes_after_a_kill():
    with fake_cluster(one_judge(12, 1), thinking=lambda now: 300) as cluster:
        cluster.kills.append((2, "command"))
        assert cluster.run(model=THINKING_JUDGE) is None
        assert len(pq.read_table(cluster.out / "calls")) == 1
        cluster.run(model=THINKING_JUDGE | {"max_output_tokens": 4096})
        assert len(pq.read_table(cluster.out / "calls")) == 12


def test_a_reply_that_a_higher_cap_truncated_is_not_bought_again(provider, tmp_path):
    scenario = small_scenario(4, ("alder",), thinking_tokens=300, thinking_spread=0.9)
    simulator, requests = provider(scenario.spec()), []
    for cap in (500, 450):
        model = {"protocol": "text", "max_output_tokens": cap}
        sweep = write_sweep(scenario, tmp_path, simulator, model=model)
        assert run_in_process(sweep, tmp_path / "out").run.usage[0].statuses["truncated"]
        requests.append(simulator.total("requests"))
    assert requests[0] == requests[1]


@pytest.mark.parametrize("is_released", [False, True])
@pytest.mark.parametrize(
    "price", [None, {"input": 0.002, "output": 0.01}], ids=["none", "per-1000"]
)
def test_calls_from_before_the_price_was_right_count_against_the_budget(price, is_released):
    with fake_cluster(one_judge(120, 0.1), thinking=lambda now: 300) as cluster:
        cluster.run(model=THINKING_JUDGE | {"price": price})
        if is_released:
            as_released(cluster.out)
        cluster.scenario = one_judge(240, 0.1)
        for _ in range(2):
            run = cluster.run(model=THINKING_JUDGE, budget_usd=0.5).run
            assert 0.45 < true_bill(cluster) == pytest.approx(run.spent_usd)
            assert run.spent_usd < 0.5
            assert (run.usage[0].cost_usd, run.written_off_usd) == (pytest.approx(run.spent_usd), 0)
        assert "120 earlier calls to alder" in " ".join(run.notes)


def test_another_model_under_the_same_name_does_not_reprice_the_first_ones_calls():
    scenario = small_scenario(2, ("alder", "birch"))
    with fake_cluster(scenario, thinking=lambda now: 300) as cluster:
        cluster.run(model=THINKING_JUDGE | {"price": None}, judges=["alder"])
        spent_usd = cluster.run(model=THINKING_JUDGE, judges=["alder"]).run.spent_usd
        dearer = THINKING_JUDGE | {"id": "birch", "price": {"input": 20, "output": 100}}
        run = cluster.run(model=dearer, judges=["alder"]).run
        assert run.spent_usd == pytest.approx(spent_usd + cluster.provider.bill_usd)
        assert spent_usd > 0


def test_a_lowered_price_leaves_the_earlier_spend_as_it_was():
    with fake_cluster(one_judge(12, 0.1), thinking=lambda now: 300) as cluster:
        before = cluster.run(model=THINKING_JUDGE).run.spent_usd
        cheaper = THINKING_JUDGE | {"price": {"input": 1, "output": 5}}
        assert cluster.run(model=cheaper).run.spent_usd == pytest.approx(before)


@pytest.mark.parametrize("judge", ["alder", "cedar"])
def test_the_budget_binds_when_the_usage_is_all_zeros(provider, tmp_path, judge):
    scenario = small_scenario(30, (judge,), counts_tokens=False)
    simulator = provider(scenario.spec())
    model = {"price": {"input": 10, "output": 30}, "protocol": "text"}
    sweep = write_sweep(scenario, tmp_path, simulator, model=model, budget_usd=0.05)
    report = run_in_process(sweep, tmp_path / "out")
    bill_usd = (10 * simulator.total("input_tokens") + 30 * simulator.total("output_tokens")) / 1e6
    assert 0 < bill_usd < report.run.written_off_usd == report.run.spent_usd <= 0.05
    assert "no token counts" in notes(report)


def test_calls_with_neither_a_price_nor_usage_are_said_to_be_uncounted(provider, tmp_path):
    scenario = small_scenario(2, ("alder",), counts_tokens=False)
    simulator = provider(scenario.spec())
    for price in (None, PRICE):
        sweep = write_sweep(scenario, tmp_path, simulator, model={"price": price})
        report = run_in_process(sweep, tmp_path / "out")
    assert "12 earlier calls to alder are not counted" in notes(report)


def test_long_prompts_to_a_model_that_caches_unasked_cost_what_was_planned(provider, tmp_path):
    scenario = small_scenario(2, ("alder",), writes_cache_above=100)
    simulator = provider(
        scenario.spec().model_copy(update={"models": {"gpt-6-luna": scenario.judges["alder"]}})
    )
    sweep = write_sweep(scenario, tmp_path, simulator, model={"id": "gpt-6-luna"})
    planned_usd = estimate_cost(SweepInputs.read(sweep)).cost_range()[0]
    spent_usd = run_in_process(sweep, tmp_path / "out").run.spent_usd
    assert spent_usd == pytest.approx(planned_usd, rel=0.01)


@pytest.mark.parametrize("budget_usd", [None, 100])
def test_the_ledger_is_seldom_written(monkeypatch, budget_usd):
    written, write = [], Storage.write

    def counting(self, name, *arguments, **options):
        written.append(name)
        write(self, name, *arguments, **options)

    monkeypatch.setattr(Storage, "write", counting)
    with fake_cluster(one_judge(1500, 0.2), thinking=lambda now: 300) as cluster:
        cluster.run({"rpm": 3000}, THINKING_JUDGE, budget_usd=budget_usd)
        assert 0 < written.count("budget.json") < cluster.clock.now / 2
