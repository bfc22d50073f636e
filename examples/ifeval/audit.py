"""Audit the IFEval judges of arXiv 2604.06996, from a clone of zeppombal/rubric-self-preference."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import pyarrow as pa
from scipy.stats import kendalltau

import voirdire
from voirdire import InputError

DASHBOARD = "sandbox/dashboard.html"
KEYS = ("modelToFamily", "rubricCounts", "refRubricFlat", "srRubricFlat", "pwcOutcomes")
WINNERS = {"X": ("first", "second"), "Y": ("second", "first"), "T": ("tie", "tie")}
"""The winner of each outcome with model X first, and with model Y first."""

Source = dict[str, Any]


def read_source(clone: Path) -> Source:
    """Return the `DATA` object of the clone's dashboard, which holds every verdict."""
    file = clone / DASHBOARD
    try:
        script = file.read_text(encoding="utf-8").partition("const DATA = ")[2]
        data = json.JSONDecoder().raw_decode(script.lstrip())[0]
        return {key: data[key] for key in KEYS}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{file} cannot be read: {error!r}. Give the path of a clone of "
            "github.com/zeppombal/rubric-self-preference."
        ) from None


def judgments(source: Source) -> pa.Table:
    """The source keeps one outcome for both orders of a pair, so it is given for both."""
    rows = [
        (item, judge, first, second, winner)
        for key, outcomes in source["pwcOutcomes"].items()
        for judge, x, y in [key.split("|")]
        for item, outcome in enumerate(outcomes)
        for (first, second), winner in zip([(x, y), (y, x)], WINNERS[outcome], strict=True)
    ]
    return pa.table(list(zip(*rows, strict=True)), ["item", "judge", "first", "second", "winner"])


def verdicts(source: Source, bits: str, **names: str) -> Iterator[dict[str, Any]]:
    """Yield a row for each instruction of each prompt, from a string of their zeros and ones."""
    places = [(item, k) for item, size in enumerate(source["rubricCounts"]) for k in range(size)]
    for (item, k), bit in zip(places, bits, strict=True):
        yield {"item": item, "criterion": f"instruction-{k + 1}", **names, "score": int(bit)}


def audit(source: Source, out: Path) -> tuple[voirdire.Report, voirdire.Report]:
    """Audit the judges on pairs, without the truth. Then audit them on criteria, with it."""
    models = {model: {"family": family} for model, family in source["modelToFamily"].items()}
    pairs = voirdire.analyze(judgments(source), models=models, out=out / "pairs")
    scores = [
        row
        for key, bits in source["srRubricFlat"].items()
        for judge, model in [key.split("|")]
        for row in verdicts(source, bits, judge=judge, model=model)
    ]
    truth = source["refRubricFlat"].items()
    labels = [row for model, bits in truth for row in verdicts(source, bits, model=model)]
    return pairs, voirdire.analyze(
        scores=scores, labels=labels, models=models, out=out / "criteria"
    )


def summary(pairs: voirdire.Report, criteria: voirdire.Report) -> Iterator[str]:
    yield f"{pairs.headline}\n\nWho favours whom, in pairs:"
    yield from (f"  {each.summary}" for each in pairs.findings if each.grade == "favours_kin")
    boards = {
        board: {row.model: row for row in pairs.leaderboard if row.board == board}
        for board in ("naive", "adjusted")
    }
    yield "\nRanks that change without the favour:"
    for model, row in boards["adjusted"].items():
        if row.rank_change:
            yield f"  {model}: {boards['naive'][model].rank} to {row.rank}"

    overall = [row for row in criteria.corrected_scores if row.criterion is None]
    truth = {row.model: row.value for row in overall if row.judge is None}
    same_judges = [row for row in overall if row.judge in pairs.judges]
    rankings = {
        "pairs": [boards["naive"][model].value for model in truth],
        "pairs, without the favour": [boards["adjusted"][model].value for model in truth],
        "criteria": [fmean(r.raw or 0 for r in same_judges if r.model == m) for m in truth],
    }
    yield f"\nKendall's tau between the truth and those {len(pairs.judges)} judges' ranking, from:"
    for name, values in rankings.items():
        yield f"  {name}: {kendalltau(values, list(truth.values())).statistic:.2f}"
    yield f"\nOn criteria, with the truth as labels:\n  {criteria.headline}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path, help="your clone of the study's repository")
    parser.add_argument("--out", type=Path, default=Path("out/ifeval"), help="%(default)s")
    given = parser.parse_args()
    try:
        reports = audit(read_source(given.clone), given.out)
    except InputError as error:
        parser.exit(2, f"error: {error}\n")
    print(*summary(*reports), sep="\n")
    print(f"\nThe full reports are in {given.out / 'pairs'} and {given.out / 'criteria'}")


if __name__ == "__main__":
    main()
