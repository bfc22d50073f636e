import re
import socket
import threading
from contextlib import closing
from pathlib import Path

import httpx2
import pytest

from tests.programs import free_ports
from tests.services import samples
from tests.sweeps import run_in_process, small_scenario, wait_until, write_sweep
from voirdire.engine.progress import Observer, Progress
from voirdire.errors import InputError
from voirdire.metrics import exposition as names
from voirdire.metrics.exposition import exposition
from voirdire.metrics.server import MetricsServer, default_address
from voirdire.metrics.status_publisher import StatusPublisher
from voirdire.metrics.status_update import MAX_ESTIMATES, ReportSummary, RequestStats, StatusUpdate
from voirdire.metrics.sweep_registry import (
    EXPIRY_S,
    MAX_ENDED,
    SILENT_S,
    WATCH_EXPIRY_S,
    SweepRegistry,
)
from voirdire.metrics.watch import WatchUpdate
from voirdire.report.model import Report
from voirdire.report.rows import KinEffect
from voirdire.report.schema import Settings
from voirdire.report.watch import Watch
from voirdire.simulation.config import Faults

REPORT = Report(settings=Settings(version="0", seed=0, resamples=100, kin=[]))


def progress(id="s", state="running"):
    fields = {"stage": "judge", "spent_usd": 0, "budget_usd": None, "workers": 1}
    return Progress(id=id, name=id, state=state, models=[], notes=[], **fields)


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def test_a_run_that_goes_quiet_is_silent_and_then_expires():
    clock = Clock()
    registry = SweepRegistry(clock)
    registry.post(StatusUpdate(progress("killed"), "1"))
    registry.post(StatusUpdate(progress("ended", "complete"), "1"))
    clock.now += SILENT_S + 1
    assert {s.id: s.state for s in registry.sweeps()} == {"killed": "silent", "ended": "complete"}
    assert not registry.is_idle()
    clock.now += EXPIRY_S
    assert (registry.sweeps(), registry.is_idle()) == ([], True)


def test_a_watch_stays_long_after_its_last_round_so_that_its_silence_is_seen():
    clock = Clock()
    registry = SweepRegistry(clock)
    registry.post(WatchUpdate.of(Watch(id="w", failed=2)))
    clock.now += WATCH_EXPIRY_S
    page = exposition(registry.snapshot(), {}).decode()
    assert samples(page, "watch_rounds_total", sweep="w", state="failed") == [2]
    assert not registry.is_idle()
    clock.now += 1
    assert registry.is_idle()


def test_only_the_latest_ended_sweeps_are_kept_and_every_running_one():
    registry = SweepRegistry()
    registry.post(StatusUpdate(progress("running"), "1"))
    for number in range(MAX_ENDED + 5):
        registry.post(StatusUpdate(progress(str(number), "complete"), "1"))
    assert {s.id for s in registry.sweeps()} == {"running", *map(str, range(5, MAX_ENDED + 5))}


def test_a_resumed_run_does_not_show_the_report_of_the_run_before():
    registry = SweepRegistry()
    registry.post(StatusUpdate(progress(state="incomplete"), "first", ReportSummary.of(REPORT)))
    assert registry.post(StatusUpdate(progress(state="incomplete"), "first"))
    assert not registry.post(StatusUpdate(progress(), "second"))
    assert registry.report("s") is None


def test_a_new_registry_is_sent_the_report_again():
    registries = [SweepRegistry()]
    with closing(
        StatusPublisher(lambda update: registries[-1].post(update), Observer())
    ) as publisher:
        publisher.report(REPORT)
        publisher.progress(progress())
        wait_until(lambda: registries[0].report("s"))
        registries.append(SweepRegistry())
        publisher.progress(progress(state="complete"))
    assert registries[1].sweeps()[0].state == "complete"
    assert Report.model_validate_json(registries[1].report("s")) == REPORT


@pytest.mark.slow
def test_a_registry_that_hangs_and_then_fails_does_not_hold_up_the_run(provider, tmp_path):
    scenario, released = small_scenario(), threading.Event()

    def post(_):
        released.wait()
        raise OSError

    with closing(StatusPublisher(post, Observer())) as publisher:
        report = run_in_process(
            write_sweep(scenario, tmp_path, provider(scenario.spec())), tmp_path, publisher
        )
        released.set()
    assert report.run.state == "complete"


@pytest.mark.slow
def test_the_metrics_are_the_reports_figures(provider, tmp_path):
    scenario, registry = small_scenario(12, ("alder", "birch", "damson"), 5), SweepRegistry()
    simulator = provider(scenario.spec(faults=Faults(no_verdict=0.1)))
    with closing(StatusPublisher(registry.post, Observer())) as publisher:
        report = run_in_process(
            write_sweep(scenario, tmp_path, simulator, budget_usd=3), tmp_path, publisher
        )
    page = exposition(registry.snapshot(), {}).decode()

    def total(name, **labels):
        return sum(samples(page, name, sweep=report.run.id, **labels))

    assert total("calls_planned") == total("calls_done") == report.run.planned
    assert total("provider_latency_seconds_count") == report.run.planned
    unparsed = sum(each.statuses["unparsed"] for each in report.run.usage)
    assert total("calls_failed") == total("calls_failed", status="unparsed") == unparsed
    read = sum(each.input_tokens for each in report.run.usage)
    assert total("tokens_total", direction="input") == read
    assert (total("sweep_spent_usd"), total("sweep_budget_usd")) == (report.run.spent_usd, 3)
    assert total("sweep_state") == total("sweep_state", state="complete") == 1
    for name, key in ("kin_effect", ["judge"]), ("pls", ["judge_i", "judge_j"]):
        rows = [row.model_dump() for row in report.overall(getattr(report, name))]
        for row in (row for row in rows if row.get("ties") != "paper"):
            for bound in "value", "low", "high":
                assert total(name, bound=bound, **{k: row[k] for k in key}) == row[bound]
        assert len(samples(page, name)) == 9
    for finding in report.findings:
        assert total("grade", judge=finding.judge, grade=finding.grade) == 1


def test_estimates_are_bounded_and_names_stay_text():
    name = 'a"b\\c\nvoirdire_forged 1'
    rows = [KinEffect(dataset=None, judge=f"j{n}", value=n / 1000) for n in range(500)]
    rows.append(KinEffect(dataset=None, judge=name, value=-0.9))
    registry = SweepRegistry()
    registry.post(
        StatusUpdate(
            progress(), "1", ReportSummary.of(REPORT.model_copy(update={"kin_effect": rows}))
        )
    )
    page = exposition(registry.snapshot(), {}).decode()
    assert len(samples(page, "kin_effect")) == MAX_ESTIMATES
    assert (samples(page, "kin_effect", judge=name), samples(page, "forged")) == ([-0.9], [])


def test_replicas_requests_add_up_and_refusals_have_no_latency():
    registry = SweepRegistry()
    for seconds, status in (0.2, 200), (3.0, 200), (0.001, 429):
        requests = RequestStats()
        requests.observe("/r", status, seconds)
        registry.count(requests)
    page = exposition(registry.snapshot(), {}).decode()
    assert samples(page, "service_requests_total") == [2, 1]
    counts = [samples(page, "service_latency_seconds_bucket", le=le) for le in ("0.1", "0.25")]
    assert (counts, samples(page, "service_latency_seconds_sum")) == ([[0], [1]], [3.2])


def test_the_docs_list_every_metric():
    listed = re.findall(
        r"`voirdire_(\w+)`",
        (Path(__file__).parents[2] / "docs/operations/monitoring.md").read_text(),
    )
    counters = (f"{name}_total" for name in names.COUNTERS)
    assert set(listed) == {*names.GAUGES, *counters, *names.HISTOGRAMS}


@pytest.mark.slow
def test_a_run_lingers_for_prometheus_and_for_nobody_else():
    [port] = free_ports(1)
    url, scraper = f"http://127.0.0.1:{port}/metrics", {"X-Prometheus-Scrape-Timeout-Seconds": "1"}
    with closing(MetricsServer(("127.0.0.1", port), lambda: b"page")) as server:
        assert httpx2.get(url, trust_env=False).content == b"page"
        assert server.scraped_at is None
        httpx2.get(url, headers=scraper, trust_env=False)
        wait_until(lambda: server.scraped_at)
        lingering = threading.Thread(target=server.linger)
        lingering.start()
        lingering.join(0.3)
        assert lingering.is_alive()
        httpx2.get(url, headers=scraper, trust_env=False)
        lingering.join(10)
        assert not lingering.is_alive()


@pytest.mark.slow
def test_a_busy_port_is_a_note_by_default_and_an_error_if_it_was_asked_for(monkeypatch):
    # This is imported here so that collecting the tests does not import Ray.
    from voirdire.cluster.status import publish_locally

    notes = []
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setenv("VOIRDIRE_METRICS_ADDRESS", f"127.0.0.1:{port}")
        with publish_locally(Observer(), None, notes.append) as observer:
            assert not observer.wants_reports
        with pytest.raises(InputError, match=f"--metrics-port {port}"):
            publish_locally(Observer(), port, notes.append).__enter__()
    assert [f"port {port}" in note for note in notes] == [True]


@pytest.mark.parametrize(("token", "refused", "with_token"), [("", 403, 403), ("secret", 401, 200)])
def test_a_web_page_cannot_read_the_metrics(monkeypatch, token, refused, with_token):
    monkeypatch.setenv("VOIRDIRE_API_TOKEN", token)
    [port] = free_ports(1)

    def status(**headers):
        url = f"http://127.0.0.1:{port}/metrics"
        return httpx2.get(url, headers=headers, trust_env=False).status_code

    with closing(MetricsServer(("127.0.0.1", port), bytes)):
        assert status() == status(Host=f"localhost:{port}") == 200
        assert status(Host=f"page.test:{port}") == status(Origin="http://page.test") == refused
        assert status(Host="page.test", Authorization="Bearer secret") == with_token


def test_a_target_beyond_loopback_needs_a_token(monkeypatch):
    monkeypatch.delenv("VOIRDIRE_API_TOKEN", raising=False)
    with pytest.raises(InputError, match="VOIRDIRE_API_TOKEN"):
        MetricsServer(("0.0.0.0", 0), bytes)


@pytest.mark.parametrize("stated", ["9471", "127.0.0.1:", "127.0.0.1:99999", "127.0.0.1:x"])
def test_a_bad_address_is_refused(monkeypatch, stated):
    monkeypatch.setenv("VOIRDIRE_METRICS_ADDRESS", stated)
    with pytest.raises(InputError, match="HOST:PORT"):
        default_address()
