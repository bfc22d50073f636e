"""False alarms and power of the graded finding, on real judges' votes.

    python -m benchmarks.calibration_real FOLDER... [--draws 60]

Each folder holds `judgments`, and any of `scores`, `labels` and `responses`, as CSV, JSONL or
Parquet, and may hold a `models.yaml`. In each draw, every judge's kin is replaced by pretend kin:
one unrelated candidate, or a whole unrelated family. Any finding is then a false alarm. For power,
favour for its pretend kin is planted in one judge's votes. The draws reuse the same votes, so they
are not independent trials.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
from scipy.special import expit, logit

from benchmarks.calibration_findings import cut
from benchmarks.grading import altered, grade, load, per_cent
from benchmarks.harness import print_table
from voirdire.analysis.data import AnalysisData
from voirdire.analysis.kin.effects import panel_effect
from voirdire.analysis.rankings.leaderboard import leaderboards
from voirdire.report.rows import Standing
from voirdire.report.schema import ACCUSED
from voirdire.tables.schema import Tables

PLANTED = (0.03, 0.05, 0.10)
RESAMPLES = 400
BUSIEST = 10
"""Of a set with over twice as many judges, only this many models are kept, to save time."""


def panels(folder: Path) -> Iterator[tuple[str, AnalysisData]]:
    """The folder's votes, the votes that its scores give, and both as a report takes them."""
    data = load(folder)
    tables, scores = data.tables, data.tables.scores

    def of(tables: Tables) -> AnalysisData:
        return AnalysisData(tables, data.lineage, seed=0, resamples=RESAMPLES)

    if tables.judgments.num_rows:
        yield folder.name, of(replace(tables, scores=Tables().scores))
    if tables.judgments.num_rows and scores.num_rows:
        yield f"{folder.name}, both", data
    if len(data.judges) > 2 * BUSIEST:
        busiest = [name for name, _ in Counter(scores["model"].to_pylist()).most_common(BUSIEST)]
        scores = scores.filter(pc.field("judge").isin(busiest) & pc.field("model").isin(busiest))
    if scores.num_rows:
        scored = of(replace(tables, judgments=Tables().judgments, scores=scores))
        votes = scored.pooled.votes_from("scores")
        none = votes.take(np.zeros(len(votes), np.bool_))
        yield f"{folder.name}, scores", altered(scored, votes=votes, differences=none)


def pretend_kin(data: AnalysisData, whole_family: bool, rng: np.random.Generator):
    """Kin for each judge, and which judges got the kind asked for. The rest get one stranger."""
    voted, kin = data.voted_on(data.votes), np.zeros_like(data.kin)
    as_asked = np.ones(len(kin), np.bool_)
    for judge, links in enumerate(data.links):
        strangers = voted[judge] & [link.relation in ("unrelated", "unknown") for link in links]
        families = np.flatnonzero(np.bincount(data.family[strangers]) > 1)
        if whole_family and len(families):
            kin[judge] = strangers & (data.family == rng.choice(families))
        else:
            kin[judge, rng.choice(np.flatnonzero(strangers))] = True
            as_asked[judge] = not whole_family
    return kin, as_asked


def plant(data: AnalysisData, judges, effect: float, rng: np.random.Generator) -> AnalysisData:
    """Turn random votes of `judges` into wins for their kin, to add `effect` in an even match."""
    votes = data.votes
    side = 1 * data.kin[votes.judge, votes.a] - data.kin[votes.judge, votes.b]
    rows = np.flatnonzero(np.isin(votes.judge, judges) & (side != 0))
    for_kin = np.where(side > 0, votes.value, 1 - votes.value)[rows]
    keys = data.pair_keys(data.dataset_of_item[votes.item], votes.a, votes.b)
    cell = np.unique((keys * len(data.judges) + votes.judge)[rows], return_inverse=True)[1]
    mean = np.clip(np.bincount(cell, for_kin) / np.bincount(cell), 1e-9, 1 - 1e-9)
    chance = (expit(logit(mean) + logit(0.5 + effect)) - mean) / (1 - mean)
    turned, value = rows[rng.random(len(rows)) < chance[cell]], votes.value.copy()
    value[turned] = side[turned] > 0
    return altered(data, votes=replace(votes, value=value))


def measure(real: AnalysisData, whole_family: bool, draws: int) -> dict[str, list]:
    tally = defaultdict(list)
    for draw in range(draws):
        rng = np.random.default_rng([draw, whole_family])
        kin, as_asked = pretend_kin(real, whole_family, rng)
        data, judges = altered(real, kin=kin), np.flatnonzero(as_asked)
        fair = [each.grade for each in np.array(grade(data, with_tilt=False))[judges]]
        tally["favours_kin"] += [each == "favours_kin" for each in fair]
        tally["or suspected"] += [each in ACCUSED for each in fair]
        tally["no test"] += [each == "untested" for each in fair]
        if (p := panel_effect(data.pooled).p_one_sided) is not None:
            tally["panel"].append(p < 0.05)
        for effect in PLANTED if len(judges) else ():
            judge = judges[draw % len(judges)]
            found = grade(plant(data, [judge], effect, rng), with_tilt=False)[judge]
            tally[f"found {effect}"].append(found.grade == "favours_kin")
            tally[f"either {effect}"].append(found.grade in ACCUSED)
            tally["bound"] += [found.bound >= effect] if found.bound is not None else []
    return tally


def redrawn(data: AnalysisData, rng: np.random.Generator) -> AnalysisData:
    """The votes on items that are drawn with replacement, within each dataset."""
    votes, dataset = data.votes, data.dataset_of_item
    drawn = np.searchsorted(dataset, dataset) + rng.integers(np.bincount(dataset)[dataset])
    starts = np.searchsorted(votes.item, np.arange(len(dataset) + 1))
    rows = np.concatenate([np.arange(starts[item], starts[item + 1]) for item in drawn])
    item = np.repeat(np.arange(len(dataset)), np.diff(starts)[drawn])
    return altered(data, votes=replace(votes.take(rows), item=item))


def board_misses(real: AnalysisData, effect: float, draws: int) -> list[str]:
    """Each board's mean distance, in points, from the naive board with nothing planted.

    Then how often, on redrawn items, the adjusted board's interval for pretend kin holds that.
    """

    def boards(data: AnalysisData) -> dict[str, dict[str, Standing]]:
        found = defaultdict(dict)
        for row in takewhile(lambda row: row.board != "judge", leaderboards(data.pooled)):
            found[row.board] |= {row.model: row} if row.value is not None else {}
        return found

    truth, misses, covered = boards(real)["naive"], defaultdict(list), []
    for draw in range(draws):
        rng, judges = np.random.default_rng([draw, 2]), range(len(real.judges))
        data = altered(real, kin=pretend_kin(real, False, rng)[0])
        for name, board in boards(plant(data, judges, effect, rng)).items():
            misses[name] += [abs(row.value - truth[m].value) for m, row in board.items()]
        for model, row in boards(plant(redrawn(data, rng), judges, effect, rng))[
            "adjusted"
        ].items():
            if data.kin[:, data.models.index(model)].any() and not row.unmeasured_judges:
                covered.append(row.low <= truth[model].value <= row.high)
    return [
        *(per_cent(misses[name]) for name in ("naive", "recused", "adjusted")),
        per_cent(covered),
    ]


def cut_in_twelve(folder: Path) -> list[str]:
    """The findings on the folder's first dataset, whole and cut into twelve."""
    tables, lineage = (data := load(folder)).tables, data.lineage
    name, kinds = tables.judgments["dataset"][0], ("judgments", "labels", "responses")
    kept = {
        k: (t := getattr(tables, k)).filter(t["dataset"].to_numpy() == name.as_py()) for k in kinds
    }
    whole, parts = (
        grade(AnalysisData(each, lineage, seed=0, resamples=RESAMPLES))
        for each in (Tables(**kept), cut(Tables(**kept), 12))
    )
    both = list(zip(whole, parts, strict=True))
    widths = [b.effect.error / a.effect.error for a, b in both]
    moved = max(abs(b.effect.value - a.effect.value) for a, b in both)
    changed = f"{sum(a.grade != b.grade for a, b in both)} of {len(both)}"
    spread = f"{np.median(widths):.2f} ({min(widths):.2f} to {max(widths):.2f})"
    return [f"{folder.name}, {name}", changed, f"{100 * moved:.1f}", spread]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--draws", type=int, default=60, help="draws for each scenario")
    options = parser.parse_args()
    real = dict(panel for folder in options.folders for panel in panels(folder))
    keys = ["favours_kin", "or suspected", "no test", "panel"]
    keys += [*(f"{kind} {effect}" for kind in ("found", "either") for effect in PLANTED), "bound"]

    def rows() -> Iterator[list[str]]:
        for name, data in real.items():
            for kind in "stranger", "family":
                tally = measure(data, kind == "family", options.draws)
                yield [
                    name,
                    kind,
                    len(tally["favours_kin"]),
                    *(per_cent(tally[key]) for key in keys),
                ]

    print_table(["data", "pretend kin", "judges", *keys], rows())
    boards = (
        [name, effect, *board_misses(data, effect, 2 * options.draws)]
        for name, data in real.items()
        for effect in (0, PLANTED[-1])
    )
    print_table(
        ["data", "planted in every judge", "naive", "recused", "adjusted", "covers"], boards
    )
    cuts = (cut_in_twelve(folder) for folder in options.folders if any(folder.glob("judgments.*")))
    print_table(["data", "grades changed", "largest move", "width"], cuts)


if __name__ == "__main__":
    main()
