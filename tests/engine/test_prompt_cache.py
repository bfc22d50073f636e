"""Prompt caches: what is marked, the order of calls, and what that does to the bill."""

from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from tests.fake_cluster import fake_cluster
from tests.fake_provider import Spell
from tests.sweeps import judgments, notes, run_in_process, small_scenario, write_sweep
from voirdire.cli.app import app
from voirdire.engine.stage import CallPlan
from voirdire.pipeline.cost_estimate import estimate_cost
from voirdire.pipeline.inputs import SweepInputs
from voirdire.providers.call import Message
from voirdire.providers.prompt_cache import marked
from voirdire.simulation.config import CacheSettings
from voirdire.simulation.inference import Request
from voirdire.simulation.prompt_cache import PromptCache

MODEL = "gpt-5.6-simulated"
"""Its id takes marks on OpenAI's protocol."""


def long_items(items, candidates=6, request_chars=16_000, **traits):
    scenario = small_scenario(items, ("alder",), candidates, **traits)
    judges = {MODEL: scenario.judges["alder"]}
    return replace(scenario, judges=judges, request_chars=request_chars, response_chars=1600)


@pytest.fixture
def swept(provider, tmp_path, no_statistics):
    def run(scenario, api, name="out", pool=None, simulated=None, **settings):
        simulator = provider(scenario.spec(**simulated or {}))
        pool = {"api": api, "base_url": simulator.url + "/v1" * (api == "openai")} | (pool or {})
        run.sweep = write_sweep(scenario, tmp_path, simulator, pool, protocol="text", **settings)
        return run_in_process(run.sweep, tmp_path / name), simulator.counts()[MODEL]

    return run


@given(st.lists(st.text("a \n", max_size=6), min_size=1, max_size=3), st.sets(st.integers(0, 18)))
def test_marks_change_no_text_and_leave_no_blank_part(texts, ends):
    messages = marked([Message("user", text) for text in texts], sorted(ends), {"mark": True})
    offset = 0
    for text, message in zip(texts, messages, strict=True):
        parts = message["content"]
        if parts != text:
            assert "".join(part["text"] for part in parts) == text
            assert all(part["text"].strip() for part in parts)
            for k in (k for k, part in enumerate(parts) if "mark" in part):
                assert offset + sum(len(part["text"]) for part in parts[: k + 1]) in ends
        offset += len(text)


def test_the_simulated_cache_has_a_minimum_a_lifetime_and_no_hit_before_the_reply():
    cache, settings = PromptCache(), CacheSettings()
    call = Request("m", "x" * 9000, 1, cache_off=True, cache_marks=(4000, 8000))
    first = cache.look_up(call, settings, 0)
    assert first[:2] == cache.look_up(call, settings, 1)[:2] == (0, 2000)
    cache.store(first, settings, 2)
    assert [cache.look_up(call, settings, at)[:2] for at in (300, 599, 900)] == [
        (2000, 0),
        (2000, 0),
        (0, 2000),
    ]
    assert cache.look_up(call._replace(cache_marks=(4000,)), settings, 3)[:2] == (0, 0)


@pytest.mark.slow
@pytest.mark.parametrize("api", ["anthropic", "openai"])
@pytest.mark.parametrize(("rating", "most"), [("pairs", 0.3), ("scores", 0.4)])
def test_long_items_cost_a_fraction_for_the_same_calls_and_verdicts(
    swept, tmp_path, api, rating, most
):
    scenario = long_items(4, latency_s=0.03)
    plain, counts = swept(scenario, api, "plain", {"prompt_cache": False}, rating=rating)
    assert (counts.cache_write_tokens, plain.run.usage[0].prompt_cache_saved_usd) == (0, 0)
    report, counts = swept(scenario, api, rating=rating)
    [usage], cost = report.run.usage, plain.run.spent_usd
    assert report.run.spent_usd <= most * cost
    assert usage.prompt_cache_saved_usd == pytest.approx(cost - report.run.spent_usd)
    assert (usage.cache_read_tokens, counts.repeated) == (counts.cache_read_tokens, 0)
    table = "judgments" if rating == "pairs" else "scores"
    assert pq.read_table(tmp_path / "out" / table) == pq.read_table(tmp_path / "plain" / table)
    [load] = estimate_cost(SweepInputs.read(swept.sweep)).loads
    assert load.cache_saving() == pytest.approx(usage.prompt_cache_saved_usd, rel=0.01)
    assert (
        "That is with no prompt cache."
        in CliRunner().invoke(app, ["plan", str(swept.sweep)]).output
    )


@pytest.mark.slow
def test_nothing_is_written_that_no_other_call_will_read(swept, tmp_path):
    _, counts = swept(replace(long_items(3, request_chars=0), response_chars=300), "anthropic")
    assert counts.cache_write_tokens == 0
    # Each response is shown first once, and only the request is shared.
    _, counts = swept(long_items(3, candidates=2), "anthropic", "two")
    assert counts.cache_write_tokens == counts.cache_read_tokens > 3 * 4000
    _, counts = swept(long_items(3, candidates=1), "anthropic", "one", rating="scores")
    assert counts.cache_write_tokens == 0


@pytest.mark.slow
def test_a_long_system_message_is_written_once_for_all_the_items(swept, tmp_path):
    (tmp_path / "system.txt").write_text("Be fair. " * 1000)
    scenario = replace(long_items(20, 1, 0, latency_s=0.03), response_chars=80)
    _, counts = swept(scenario, "anthropic", rating="scores", model={"system": "system.txt"})
    assert counts.cache_read_tokens == 19 * counts.cache_write_tokens > 0


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["live", "batch"])
def test_a_server_that_refuses_marks_is_called_without_them(swept, quick_polls, mode):
    scenario = long_items(2, candidates=3)
    simulated = {"cache": CacheSettings(refuses_marks=True)}
    report, counts = swept(scenario, "anthropic", pool={"mode": mode}, simulated=simulated)
    assert (report.run.state, counts.answered, counts.cache_write_tokens) == ("complete", 12, 0)


@pytest.mark.slow
@pytest.mark.parametrize("api", ["anthropic", "openai"])
def test_batches_use_the_cache_and_stop_if_it_loses_money(swept, quick_polls, api):
    pool = {"mode": "batch", "max_batch_tokens": 200_000}
    report, _ = swept(long_items(4), api, pool=pool)
    assert report.run.usage[0].prompt_cache_saved_usd > 0.5 * report.run.spent_usd
    never = {"cache": CacheSettings(batch_hit_rate=0)}
    report, counts = swept(long_items(4), api, "missed", pool, never)
    assert "do not use the prompt cache" in notes(report)
    assert 0 < counts.cache_write_tokens <= 200_000


@pytest.mark.slow
def test_a_batch_reserves_for_a_miss(swept, quick_polls):
    swept(long_items(2, candidates=3), "anthropic", pool={"mode": "batch"}, budget_usd=0)
    inputs = SweepInputs.read(swept.sweep)
    calls = CallPlan.of(inputs.judge_stage(inputs.tables, inputs.judge_targets()))
    rows, caps = np.arange(12), np.zeros(12, int)
    reserved = calls.max_cost_usd(rows, caps, np.array([True]))
    assert reserved == pytest.approx(1.25 * 0.15 / 2 * calls.max_input_tokens / 1e6)


def share_written(provider):
    read, written = (sum(use[k] for use in provider.cache_uses) for k in (0, 1))
    return written / (read + written)


@pytest.mark.slow
def test_the_quota_stays_full_and_slow_replies_let_few_prefixes_expire(no_statistics, monkeypatch):
    monkeypatch.setattr("voirdire.engine.workers.group._POLL_S", 0.2)
    with fake_cluster(long_items(40, latency_s=30)) as cluster:
        cluster.run({"rpm": 60}, protocol="text")
    assert cluster.provider.rate(200, 900) >= 0.97
    # One write of each request and of each first response is 4.9% of the marked tokens.
    assert share_written(cluster.provider) < 0.075


@pytest.mark.slow
def test_followers_are_sent_whatever_becomes_of_the_call_that_leads_them(no_statistics):
    spells = [Spell("outage", share=0.2), Spell("rejection", containing="task 2.")]
    with fake_cluster(long_items(12, 4, latency_s=0.5), spells=spells) as cluster:
        cluster.kills = [(6, "worker")]
        cluster.run({"rpm": 600}, protocol="text", budget_usd=50)
        statuses = judgments(cluster.out)["status"].to_pylist()
    assert (statuses.count("ok"), len(statuses)) == (11 * 12, 12 * 12)
