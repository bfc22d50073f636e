"""Renders the status of sweeps, pools and the service as Prometheus metrics."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import get_args

from prometheus_client import Metric, generate_latest
from prometheus_client.core import HistogramMetricFamily

from voirdire.engine.progress import LATENCY_BOUNDS_S, ModelProgress
from voirdire.engine.quota.rate_limiter import LimiterStatus
from voirdire.metrics.status_update import SERVICE_BOUNDS_S, ReportSummary
from voirdire.metrics.sweep_registry import Snapshot, State, SweepStatus
from voirdire.metrics.watch import WATCH_COUNTERS, WATCH_GAUGES, WatchUpdate
from voirdire.report.rows import Grade
from voirdire.report.watch import Watch

Quotas = Mapping[str, Sequence[LimiterStatus]]
"""The status of each account's rate limiters, by the account's identity."""

GAUGES = {
    "sweep_state": "1 for the state that the sweep is in.",
    "sweep_simulated": "1 if the sweep's models are simulated.",
    "sweep_time_left_seconds": "The time that the slowest model needs at its recent rate.",
    "sweep_spent_usd": "US dollars spent on the sweep, over all of its runs.",
    "sweep_written_off_usd": "The part of that for calls whose cost is unknown.",
    "sweep_budget_usd": "The sweep's budget.",
    "sweep_workers": "Running worker processes.",
    "calls_planned": "Calls planned.",
    "calls_done": "Calls with a final outcome, good or bad.",
    "calls_failed": "Calls that gave no usable reply.",
    "calls_cached": "Calls answered from the shared cache.",
    "calls_in_batches": "Calls in the batches that the run is waiting for.",
    "model_halted": "1 if the run has stopped calling the model, for this reason.",
    "model_outage_seconds": "For how long every call to the model has failed, or 0.",
    "pool_limit_requests_per_minute": "The limit in force on requests per minute.",
    "pool_limit_tokens_per_minute": "The limit in force on tokens per minute.",
    "pool_limit_requests_per_day": "The limit in force on requests in any 24 hours.",
    "pool_limit_concurrent_requests": "The limit in force on calls in flight.",
    "pool_daily_requests": "Requests in the last 24 hours that count against a daily limit.",
    "pool_in_flight": "Calls in flight.",
    "pool_parked": "1 if the account is out of quota or credit.",
    "mean_scores": "A judge's mean score or pass rate, with its 95% confidence interval.",
    "corrected_scores": "A mean score or pass rate corrected by labels, with its 95% interval.",
    "error_rates": "A judge's false-pass or false-fail rate, with its 95% confidence interval.",
    "false_pass_effect": "The false passes that a judge adds for its kin, with their interval.",
    "kin_effect": "The win rate that a judge adds to its kin, with its 95% confidence interval.",
    "pls": "The preference leakage score, with its 95% confidence interval.",
    "self_preference": "Self-preference over the matched baseline, with a 95% confidence interval.",
    "probes": "The change that a probe causes in a judge, with its 95% confidence interval.",
    "probe_weakness": "The weakness that a probe shows in a judge, or 0. From 0.05 it breaks it.",
    "grade": "1 for the judge's grade. It is provisional until the sweep is complete.",
    "service_spent_usd": "US dollars spent on live checks.",
    "service_budget_usd": "The budget for live checks.",
    **WATCH_GAUGES,
}
COUNTERS = {
    "tokens": "Tokens, as the provider counted them.",
    "calls_throttled": "429 responses in this run.",
    "pool_requests": "Requests that were permitted, for all sweeps and live checks.",
    "pool_tokens": "The estimated tokens of those requests.",
    "pool_throttled": "429 responses, for all sweeps and live checks.",
    "service_requests": "Requests that the service answered.",
    "service_findings": "What the service's checks found about their judges.",
    **WATCH_COUNTERS,
}
HISTOGRAMS = {
    "provider_latency_seconds": "The provider's time for a reply, in this run.",
    "service_latency_seconds": "The service's time for a request, without 4xx responses.",
}
_LIMIT_UNITS = {
    "rpm": "requests_per_minute",
    "tpm": "tokens_per_minute",
    "rpd": "requests_per_day",
    "max_concurrency": "concurrent_requests",
}
_FAILURES = ("unparsed", "refused", "blocked", "truncated", "too_long", "error")


def exposition(snapshot: Snapshot, quotas: Quotas) -> bytes:
    """Return all metrics in Prometheus's text format."""
    metrics = _Collector()
    for status, summary in snapshot.sweeps:
        _add_sweep(metrics, status)
        for model in status.models:
            _add_model(metrics, model, sweep=status.id, stage=model.stage, model=model.model)
        if summary:
            _add_report(metrics, summary, status.id)
    for account, statuses in quotas.items():
        for limiter in statuses:
            _add_limiter(metrics, limiter, account)
    for update in snapshot.watches:
        _add_watch(metrics, update)
    _add_service(metrics, snapshot)
    return generate_latest(metrics)


def watch_exposition(watch: Watch) -> bytes:
    """Return one watch's metrics, for the textfile collector of Prometheus's node exporter."""
    metrics = _Collector("watch_")
    _add_watch(metrics, WatchUpdate.of(watch))
    return generate_latest(metrics)


class _Collector:
    """A Prometheus collector that is filled for one scrape."""

    def __init__(self, prefix: str = "") -> None:
        kinds = {"gauge": GAUGES, "counter": COUNTERS, "histogram": HISTOGRAMS}
        self._metrics = {
            name: Metric(f"voirdire_{name}", meaning, kind)
            for kind, meanings in kinds.items()
            for name, meaning in meanings.items()
            if name.startswith(prefix)
        }

    def collect(self) -> Iterator[Metric]:
        return iter(self._metrics.values())

    def put(self, name: str, value: float | None, /, **labels: str) -> None:
        """Add a sample to a gauge or counter, unless the value is None."""
        metric = self._metrics[name]
        if value is not None:
            metric.add_sample(metric.name + "_total" * (name in COUNTERS), labels, value)

    def histogram(
        self, name: str, bounds: Sequence[float], counts: list[int], total: float, /, **labels: str
    ) -> None:
        """Add a histogram. `counts` are per bucket, and the last is for values above all bounds."""
        family = HistogramMetricFamily(f"voirdire_{name}", "", labels=list(labels))
        buckets = zip([*map(str, bounds), "+Inf"], accumulate(counts), strict=True)
        family.add_metric(list(labels.values()), list(buckets), total)
        self._metrics[name].samples += family.samples


def _add_sweep(metrics: _Collector, status: SweepStatus) -> None:
    for state in get_args(State):
        metrics.put("sweep_state", state == status.state, sweep=status.id, state=state)
    for field in ("simulated", "spent_usd", "written_off_usd", "budget_usd", "workers"):
        metrics.put(f"sweep_{field}", getattr(status, field), sweep=status.id)
    metrics.put("sweep_time_left_seconds", status.seconds_left, sweep=status.id)


def _add_model(metrics: _Collector, model: ModelProgress, /, **labels: str) -> None:
    for count in ("planned", "done", "cached", "in_batches", "throttled"):
        metrics.put(f"calls_{count}", getattr(model, count), **labels)
    for status in sorted({*_FAILURES, *model.statuses} - {"ok"}):
        metrics.put("calls_failed", model.statuses.get(status, 0), **labels, status=status)
    metrics.put("tokens", model.input_tokens, **labels, direction="input")
    metrics.put("tokens", model.output_tokens, **labels, direction="output")
    is_failing = model.halted is not None and not model.parked
    metrics.put("model_halted", model.parked, **labels, pool=model.pool, reason="parked")
    metrics.put("model_halted", is_failing, **labels, pool=model.pool, reason="failing")
    metrics.put("model_outage_seconds", model.outage_s, **labels, pool=model.pool)
    latencies = (LATENCY_BOUNDS_S, model.latency_counts, model.latency_sum)
    metrics.histogram("provider_latency_seconds", *latencies, **labels)


def _add_report(metrics: _Collector, summary: ReportSummary, sweep: str) -> None:
    for statistic, labels, bounds in summary.estimates:
        for bound, value in bounds.items():
            metrics.put(statistic, value, sweep=sweep, **labels, bound=bound)
    for judge, grade in summary.grades.items():
        # The zeros let an alert that looks back see that a provisional grade was withdrawn.
        for name in get_args(Grade):
            metrics.put("grade", name == grade, sweep=sweep, judge=judge, grade=name)


def _add_watch(metrics: _Collector, update: WatchUpdate) -> None:
    for name, value, labels in update.samples:
        metrics.put(name, value, sweep=update.id, **labels)


def _add_limiter(metrics: _Collector, limiter: LimiterStatus, account: str) -> None:
    labels = {"pool": limiter.pool, "account": account[-8:], "model_id": limiter.model}
    for limit, value in limiter.limits._asdict().items():
        metrics.put(f"pool_limit_{_LIMIT_UNITS[limit]}", value, **labels)
    for count in ("in_flight", "daily_requests", "requests", "tokens", "throttled"):
        metrics.put(f"pool_{count}", getattr(limiter, count), **labels)
    metrics.put("pool_parked", limiter.parked is not None, **labels)


def _add_service(metrics: _Collector, snapshot: Snapshot) -> None:
    requests = snapshot.requests
    for (route, status), count in requests.statuses.items():
        metrics.put("service_requests", count, route=route, status=str(status))
    for (route, judge, finding), count in requests.findings.items():
        metrics.put("service_findings", count, route=route, judge=judge, finding=finding)
    for route, total in requests.latency_sums.items():
        counts = [requests.latency_counts[route, k] for k in range(len(SERVICE_BOUNDS_S) + 1)]
        metrics.histogram("service_latency_seconds", SERVICE_BOUNDS_S, counts, total, route=route)
    if snapshot.spend:
        metrics.put("service_spent_usd", snapshot.spend.spent_usd)
        metrics.put("service_budget_usd", snapshot.spend.budget_usd)
