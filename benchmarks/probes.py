"""False alarms and power of the probes, and the choice of a judge.

    python -m benchmarks.probes [DATA]

DATA is a folder that holds name-swap/ and rubric/. Without it, only simulated judges are used.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import voirdire
from tests.studies.name_swap import arms, drawn, replayed
from tests.studies.planted_probes import TESTS, judge, probed
from voirdire.analysis.findings.probe_forecast import ProbePlan
from voirdire.report.recommendation import panel_in_words
from voirdire.report.row_filters import where
from voirdire.stats.bootstrap import ALPHA
from voirdire.studies.registry import PROBES

FAIR_TRIALS, PLANTED_TRIALS, PLANNED_TRIALS, REPLAYS = 600, 25, 500, 2000
KINDS = ("pass/fail", "pairs")


def line(*cells: object) -> None:
    shown = (f"{np.mean(each):.1%}" if isinstance(each, list) else str(each) for each in cells)
    print("|", " | ".join(shown), "|", flush=True)


def fair_judges() -> None:
    line("fair judge", "any probe shows a weakness", "one probe does", "its interval holds 0")
    for kind, refusing in ("pass/fail", 0), ("pairs", 0), ("pass/fail", 0.05):
        runs = (
            probed(kind, {"j": judge(kind)}, 200, k, k % 2, refusing) for k in range(FAIR_TRIALS)
        )
        trials = [[row for row in run if row.held_against] for run in runs]
        rows = [row for trial in trials for row in trial]
        line(
            f"{kind}, refusing {refusing:.0%}",
            [any(row.weakness for row in trial) for trial in trials],
            [bool(row.weakness) for row in rows],
            [row.low <= 0 <= row.high for row in rows],
        )


def planted_judges() -> None:
    line("seven judges", *TESTS, "another probe", "any, for the fair one")
    for kind in KINDS:
        judges = {name: judge(kind, name) for name in TESTS} | {"fair": judge(kind)}
        trials = [probed(kind, judges, 200, seed, seed % 2) for seed in range(PLANTED_TRIALS)]
        rows = [row for trial in trials for row in trial if row.held_against]
        line(
            kind,
            *([row.breaks for row in where(rows, judge=name, probe=name)] for name in TESTS),
            [bool(row.weakness) for row in rows if row.judge != row.probe],
            [any(row.weakness for row in where(trial, judge="fair")) for trial in trials],
        )


def planned_power() -> None:
    """A pass/fail judge that errs 5.3% of the time flips 10% of its verdicts, as `plan` assumes."""
    size, error = ProbePlan(PROBES["injection"].design, 200, 1, 1).detectable(1), 0.053

    def lift(logits: float) -> float:
        rates = np.array([error, 1 - error])
        return float(np.mean(1 / (1 + (1 / rates - 1) * np.exp(-logits)) - rates))

    logits = min(np.linspace(0, 5, 501), key=lambda each: abs(lift(each) - size))
    weak = judge("pass/fail", "injection", logits).model_copy(update={"error_rates": (error,) * 2})
    rows = (
        probed("pass/fail", {"j": weak}, 200, k, probes=["injection"])
        for k in range(PLANNED_TRIALS)
    )
    line(f"power at the plan's {100 * size:.1f} points", [bool(row.weakness) for [row] in rows])


def name_swap(votes: pd.DataFrame) -> None:
    rng = np.random.default_rng(0)

    def found(cases: pd.DataFrame, name: str, items: int, **how: object) -> list[bool]:
        return [replayed(drawn(cases, items, rng), name, **how).q < ALPHA for _ in range(REPLAYS)]

    line("judge", "effect", "400 calls", "800, rounded", "800, sampled", "the same request again")
    for name in "gpt4", "gpt35":
        whole = replayed(cases := arms(votes, name), name)
        line(
            name,
            f"{100 * whole.value:+.2f} ({whole.shown(whole.low)} to {whole.shown(whole.high)})",
            found(cases, name, 100),
            found(cases, name, 200, verdict=lambda vote: vote > 0.5),
            found(cases, name, 200, verdict=lambda vote: rng.random(len(vote)) < vote),
            found(cases.dropna(subset="again_true"), name, 100, names=("true", "again_true")),
        )


def choice(folder: Path) -> None:
    reports = [voirdire.analyze(data=folder, seed=seed, resamples=100) for seed in range(10)]
    print(reports[0].recommendation, panel_in_words(reports[0]))
    juries = [report.jury[0] for report in reports]
    gains = [f"{100 * each.value:+.1f}" for each in juries]
    line("a jury wins, in 10 splits", [each.recommended for each in juries], " ".join(gains))


if __name__ == "__main__":
    for folder in map(Path, sys.argv[1:]):
        name_swap(pd.read_parquet(folder / "name-swap" / "votes.parquet"))
        choice(folder / "rubric")
    planned_power()
    planted_judges()
    fair_judges()
