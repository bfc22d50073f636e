"""A watch's metrics. No label names a round, so each series runs on from one to the next."""

from collections.abc import Iterator
from typing import NamedTuple

from voirdire.report.watch import Reading, Watch

WATCH_GAUGES = {
    "watch_baseline_round": "The number of the baseline round, or 0 before there is one.",
    "watch_last_round_timestamp_seconds": "When the last complete round ended, in Unix time.",
    "watch_interval_seconds": "How soon after one round the next is expected.",
    "watch_round_spent_usd": "US dollars spent on the last round.",
    "watch_simulated": "1 if the judge is simulated.",
    "watch_drift": "1 if a figure of the judge has drifted from the baseline.",
    "watch_worse": "1 if that drift is for the worse.",
    "watch_misreports": "The number of models whose raw figure the labels contradict.",
    "watch_new_version": "1 if a version serves the judge that did not serve the baseline.",
    "watch_version_info": "1 for each version that served the judge.",
    "watch_not_compared": "1 if most of the judge's verdicts have no match in the baseline.",
    "watch_failed": "1 if the last round could not finish the judge's calls.",
    "watch_raw_rate": "The judge's win rate, pass rate or mean score, with its 95% interval.",
    "watch_corrected_rate": "The same, corrected by labels, with its 95% confidence interval.",
    "watch_gap": "The raw rate less the corrected one, with its 95% confidence interval.",
    "watch_agreement": "The judge's agreement with the labels, with its 95% confidence interval.",
    "watch_false_pass": "The share of true failures that it passes, with its 95% interval.",
    "watch_false_fail": "The share of true passes that it fails, with its 95% interval.",
    "watch_probe": "The change that a probe causes, with its 95% confidence interval.",
    "watch_changed": "The share of verdicts that differ from the baseline's, with its interval.",
}
WATCH_COUNTERS = {"watch_rounds": "Rounds that have ended in this state."}
_MAX_VERSIONS = 5


class Sample(NamedTuple):
    name: str
    value: float
    labels: dict[str, str]


class WatchUpdate(NamedTuple):
    """All the samples of one watch, so that the registry needs only the latest update."""

    id: str
    samples: list[Sample]

    @classmethod
    def of(cls, watch: Watch) -> "WatchUpdate":
        return cls(watch.id, list(_samples(watch)))


def _samples(watch: Watch) -> Iterator[Sample]:
    yield Sample("watch_rounds", watch.complete, {"state": "complete"})
    yield Sample("watch_rounds", watch.failed, {"state": "failed"})
    yield Sample("watch_baseline_round", watch.baseline or 0, {})
    yield Sample("watch_interval_seconds", watch.interval_s, {})
    if last := watch.last_complete:
        yield Sample("watch_last_round_timestamp_seconds", last.ended.timestamp(), {})
    for latest in watch.rounds[-1:]:
        yield Sample("watch_round_spent_usd", latest.spent_usd, {})
    for reading in watch.current:
        yield Sample("watch_failed", reading.judge in watch.failing, {"judge": reading.judge})
        yield from _of_judge(reading)


def _of_judge(reading: Reading) -> Iterator[Sample]:
    judge = {"judge": reading.judge}
    flags = {
        "simulated": reading.simulated,
        "drift": reading.has_drifted,
        "worse": reading.outcome == "worse",
        "misreports": len(reading.misreports),
        "new_version": bool(reading.new_versions),
        "not_compared": reading.outcome == "not_compared",
    }
    yield from (Sample(f"watch_{name}", value, judge) for name, value in flags.items())
    for version in reading.versions[:_MAX_VERSIONS]:
        yield Sample("watch_version_info", 1, judge | {"version": version})
    for figure in reading.figures:
        labels = judge | figure.model_dump(include={"model", "probe", "source"}, exclude_none=True)
        bounds = figure.model_dump(include={"value", "low", "high"}, exclude_none=True)
        for bound, value in bounds.items():
            yield Sample(f"watch_{figure.quantity}", value, labels | {"bound": bound})
