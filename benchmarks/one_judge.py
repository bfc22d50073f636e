"""What a user with one judge, two candidates and a few labels is told, and how often it is right.

    python -m benchmarks.one_judge [--trials 200] [--data FOLDER ...]

The first table is of simulated judges, and goes through the code that writes reports. Each FOLDER
holds real judgments or scores with labels on nearly every pair. After a comma, another folder may
give the labels. Its table hides all but a few of them, and compares with the figures from all.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy.special import expit, logit

from benchmarks.grading import load
from voirdire.analysis.build import build_report
from voirdire.analysis.data import AnalysisData, DatasetView
from voirdire.analysis.labels.corrections import CorrectedWinRates
from voirdire.analysis.labels.doubts import doubted_labels
from voirdire.analysis.labels.references import Preferences
from voirdire.config.lineage import Lineage
from voirdire.report.win_rate_rows import CorrectedWinRate
from voirdire.stats.arrays import Floats
from voirdire.stats.bootstrap import ClusterBootstrap
from voirdire.stats.votes import thirds
from voirdire.tables.schema import SCHEMAS, TableName, Tables

ITEMS, RESAMPLES, PLANTED = 1000, 500, 0.2


@dataclass(frozen=True)
class Scenario:
    """A simulated judge that sets its own answers against a rival's. All effects are in logits."""

    bias: float = 0
    strength: float = -0.3
    """The mean lead in quality of its own answers. The lead on one item has a deviation of 1.5."""
    discrimination: float = 1.5
    loss_scale: float = 1
    """What the lead is multiplied by where it is negative. Under 1, its kin loses narrowly."""
    label_noise: float = 0.5
    label_bias: float = 0
    labels: int = 100

    def draw(self, rng: np.random.Generator, items: int) -> tuple[Floats, Floats]:
        """Returns the judge's chance of picking its own answer, and a label, for each item."""
        lead = self.strength + 1.5 * rng.normal(size=items)
        lead = np.where(lead < 0, self.loss_scale * lead, lead)
        label = lead + self.label_bias + self.label_noise * rng.normal(size=items) > 0
        return expit(self.discrimination * lead + self.bias), 1.0 * label


SCENARIOS = {
    "fair": Scenario(),
    "1.6 logits": Scenario(bias=1.6),
    "1.6 logits, 30 labels": Scenario(bias=1.6, labels=30),
    "1.6 logits, weak kin": Scenario(bias=1.6, strength=-1.2),
    "1.6 logits, strong kin": Scenario(bias=1.6, strength=1.2),
    "0.8 logits": Scenario(bias=0.8),
    "fair but blunt, weak kin": Scenario(strength=-1.2, discrimination=0.5),
    "fair but sharp, strong kin, noisy labels": Scenario(0, 1.2, 4, label_noise=2),
    "fair, kin loses narrowly, 300 labels": Scenario(loss_scale=0.3, label_noise=0, labels=300),
    "1.6 logits, shared by the labels": Scenario(bias=1.6, label_bias=1.6 / 1.5),
}


def simulated_tables(scenario: Scenario, rng: np.random.Generator) -> Tables:
    """Returns one verdict in each order on every item, and labels on the first items."""
    chance, label = scenario.draw(rng, ITEMS)

    return tables_of(1.0 * (rng.random((2, ITEMS)) < chance), np.arange(scenario.labels), label)


def tables_of(votes: Floats, labelled, label: Floats, picked: str | None = None) -> Tables:
    """`votes` has the vote for `own` on each item in each order."""

    def table(name: TableName, first: str, second: str, item, won: Floats) -> pa.Table:
        same = {"dataset": "d", "judge": "own", "first": first, "second": second, "status": "ok"}
        columns = {name: [value] * len(won) for name, value in (same | {"picked": picked}).items()}
        columns |= {"item": item.astype(str), "p_first": won, "p_second": 1 - won, "p_tie": 0 * won}
        columns["winner"] = np.array(["second", "tie", "first"])[np.sign(won - 0.5).astype(int) + 1]
        absent, schema = pa.nulls(len(won)), SCHEMAS[name]
        return pa.table({n: columns.get(n, absent) for n in schema.names}).cast(schema)

    item = np.arange(ITEMS)
    orders = [("own", "rival", item, votes[0]), ("rival", "own", item, 1 - votes[1])]
    return Tables(
        judgments=pa.concat_tables(table("judgments", *order) for order in orders),
        labels=table("labels", "own", "rival", labelled, label[labelled]),
    )


def corrected(vote: Floats, labelled, label: Floats, picked: str | None = None) -> CorrectedWinRate:
    """The row that a report would have for `own`."""
    tables = tables_of(np.array([vote, vote]), labelled, label, picked)
    data = AnalysisData(tables, Lineage(), seed=0, resamples=2)
    data.doubts = doubted_labels(data)
    return CorrectedWinRates(Preferences(DatasetView(data, "d"))).rows[0]


def simulated_trial(scenario: Scenario, rng: np.random.Generator, truth: float) -> list[float]:
    """Returns one trial's contribution to each column of the first table."""
    report = build_report(simulated_tables(scenario, rng), Lineage(), resamples=RESAMPLES)
    if (row := report.corrected_win_rates[0]).value is None:
        return [0, *[np.nan] * 4, 1]
    return [
        "own" in report.findings[0].misreports,
        row.raw_low <= truth <= row.raw_high,
        row.low <= truth <= row.high,
        row.high - row.low,
        row.labels_high - row.labels_low,
        0,
    ]


def real_trials(
    data: AnalysisData, labels: int, trials: int, rng: np.random.Generator
) -> Iterator[list[float]]:
    """Yields trials on one judge's votes on one pair of models, taking each in turn."""
    preferences, groups = Preferences(data.pooled), []
    for judge in range(len(data.judges)):
        for model, cases in preferences.by_model(judge):
            known = ~np.isnan(cases.references["labels"])
            rows = [known & (cases.opponent == k) for k in np.unique(cases.opponent) if k > model]
            groups += [cases.take(each) for each in rows if each.sum() >= 50]
    for trial in rng.permutation(max(trials, len(groups)))[:trials]:
        cases, first = groups[trial % len(groups)], np.arange(labels)
        truth = cases.references["labels"].mean()
        # The pairs of the data set are the population, so each trial draws its items from them.
        drawn, noise = rng.integers(len(cases.vote), size=ITEMS), rng.normal(size=ITEMS) / 4
        vote, label = cases.vote[drawn], cases.references["labels"][drawn]
        row = corrected(vote, first, label)
        resampled = ClusterBootstrap({"": labels}, RESAMPLES, int(trial))
        plain = resampled.column_means(first, (vote - label)[first]).estimate(0, (-1, 1))
        rate = np.clip(vote.mean(), 1e-6, 1 - 1e-6)
        turned = rng.random(ITEMS) < (expit(logit(rate) + logit(0.5 + PLANTED)) - rate) / (1 - rate)
        # Each third of the votes gets a like share of the labels, however few votes are in it.
        odds = 1 / np.bincount(thirds(vote))[thirds(vote)]
        by_third = rng.choice(ITEMS, labels, replace=False, p=odds / odds.sum())
        weighted = corrected(vote, by_third, label, "by_judge")
        picks = (np.argsort(noise - each)[:labels] for each in (vote, np.abs(vote - label)))
        found = (
            [
                row.gap_low <= cases.vote.mean() - truth <= row.gap_high,
                row.gap_high - row.gap_low,
                plain.high - plain.low,
                row.low <= truth <= row.high,
                row.high - row.low,
                row.labels_high - row.labels_low,
            ]
            if row.value is not None
            else [np.nan] * 6
        )
        yield [
            *found,
            corrected(np.where(turned, 1, vote), first, label).misreported,
            np.nan if weighted.value is None else weighted.low <= truth <= weighted.high,
            weighted.value is None,
            row.value is None,
            *(corrected(vote, each, label).value is None for each in picks),
        ]


def print_table(headings: str, rows: Iterator[tuple[str, list[list[float]]]]) -> None:
    print(f"| {headings} |\n|{'---|' * (headings.count('|') + 1)}")
    for name, trials in rows:
        cells = " | ".join(f"{mean:.1%}" for mean in np.nanmean(trials, axis=0))
        print(f"| {name} | {cells} |", flush=True)
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--data", nargs="*", default=[])
    options, rng = parser.parse_args(), np.random.default_rng(0)
    print_table(
        "simulated judge | misreports | raw covers | corrected covers | width | labels' width "
        "| withheld",
        (
            (name, [simulated_trial(scenario, rng, truth) for _ in range(options.trials)])
            for name, scenario in SCENARIOS.items()
            for truth in [scenario.draw(rng, 2_000_000)[1].mean()]
        ),
    )
    print_table(
        "real judges | gap covers | its width | bootstrap's width | corrected covers | width "
        "| labels' width | planted is found | by_judge covers | by_judge withheld "
        "| withheld: random | picked by the vote | picked by the error",
        (
            (
                f"{Path(folder.partition(',')[0]).name}, {n} labels",
                list(real_trials(data, n, 5 * options.trials, rng)),
            )
            for folder, data in zip(options.data, map(load, options.data), strict=True)
            for n in (10, 30, 100, 300)
        ),
    )


if __name__ == "__main__":
    main()
