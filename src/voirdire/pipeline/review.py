"""Blinded review sheets: drawing pairs for people to label, and what their labels settle.

A sheet shows neither which model wrote a response nor why a pair was picked. The key to both is
stored in the output folder.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

import pyarrow as pa

from voirdire.analysis.build import build_report
from voirdire.analysis.data import AnalysisData
from voirdire.analysis.labels.doubts import doubted_labels
from voirdire.analysis.sweep_folders import stored_report
from voirdire.config.sweep import DEFAULT_RESAMPLES, Sweep
from voirdire.pipeline.inputs import SweepInputs
from voirdire.pipeline.review_labels import ReviewKey
from voirdire.pipeline.review_sample import Case, Sampler
from voirdire.pipeline.review_sheet import (
    WHICH_IS_BETTER,
    Request,
    ReviewSheet,
    SheetRow,
    fits_cells,
)
from voirdire.report.overview import Overview
from voirdire.store.results import read_input, read_snapshot
from voirdire.store.storage import Storage
from voirdire.tables.keys import item_keys

Picked = Literal["random", "disputed"]


def review_data(folder: Storage, inputs: SweepInputs | None) -> AnalysisData:
    """Returns what a folder has judged, with the labels that its random sheets have brought in.

    With a sweep's `inputs`, the folder need not have been run yet.
    """
    if inputs is None:
        tables, lineage = read_snapshot(folder.location)
    else:
        kinds = ["judgments", "scores", *["items", "responses"] * inputs.adds_material]
        stored = {kind: t for kind in kinds if (t := read_input(folder, kind)) is not None}
        # A matched design picks its pairs by outcome, so they are no population to sample from.
        tables = replace(inputs.tables, matched=inputs.sweep.pairs == "matched", **stored)
        lineage = inputs.lineage
    rows = [row for row in ReviewKey.read(folder).label_rows() if row["picked"] == "random"]
    labels = pa.concat_tables([tables.labels, pa.Table.from_pylist(rows, tables.labels.schema)])
    unlisted = sorted({*item_keys(tables.responses)} - {*item_keys(tables.items)})
    rows = [{"dataset": dataset, "item": item} for dataset, item in unlisted]
    items = pa.concat_tables([tables.items, pa.Table.from_pylist(rows, tables.items.schema)])
    tables = replace(tables, labels=labels, items=items)
    data = AnalysisData(tables, lineage, seed=0, resamples=DEFAULT_RESAMPLES)
    data.doubts = doubted_labels(data)
    return data


def stored_sweep(folder: Storage) -> Sweep | None:
    """Returns the judges of the sweep that wrote the folder's report, if one did."""
    run = stored_report(folder).run if folder.has_own("report.json") else None
    if run is None:
        return None
    judging = ("models", "judges", "rating")
    return Sweep.model_validate({k: v for k, v in run.config.items() if k in judging})


def what_is_settled(data: AnalysisData) -> list[str]:
    """Returns what the labels show so far and what to do, in the words of `voirdire analyze`."""
    if not data.has_oracle or not (len(data.votes) or len(data.verdicts)):
        return []
    overview = Overview(report := build_report(data.tables, data.lineage))
    if not overview.corrected:
        return list(dict.fromkeys(data.doubts.values()))[:1]
    return list(filter(None, [f"{overview.headline}.", overview.result, report.advice]))


def build_sheet(
    sampler: Sampler, random: int, disputed: int, show: Sequence[str], *, in_cells: bool
) -> ReviewSheet:
    """Returns a shuffled sheet with up to `random` random and `disputed` disputed pairs.

    `show` names columns of the items, such as a rubric, to put below each request. With
    `in_cells`, pairs that are too long for a spreadsheet are left out.
    """
    responses, chosen, too_long = sampler.responses, dict[Case, Picked](), set()

    def texts(case: Case) -> tuple[str, str, str]:
        item, a, b = case
        request = Request.of(responses, item, show)
        return request.text, responses.text(item, a), responses.text(item, b)

    def pick(cases: Iterator[Case], wanted: int, picked: Picked) -> None:
        goal = len(chosen) + wanted
        while len(chosen) < goal and (case := next(cases, None)):
            if in_cells and not fits_cells(*texts(case)):
                too_long.add(case)
            else:
                chosen.setdefault(case, picked)

    # Random pairs are drawn first, so that being disputed does not change a pair's chance.
    pick(sampler.random_cases(), random, "random")
    pick(sampler.disputed_cases(), disputed, "disputed")
    rows, pairs = [], {}
    for (item, a, b), picked in chosen.items():
        dataset, name = responses.field(item, "dataset"), responses.field(item, "item")
        models = responses.candidates[a], responses.candidates[b]
        identity = (sampler.seed, dataset, name, *models, picked)
        digest = hashlib.sha256(repr((identity, texts((item, a, b)))).encode()).digest()
        a, b = (a, b) if digest[-1] % 2 else (b, a)
        code = f"p{digest[:6].hex()}"
        sides = {"first": responses.candidates[a], "second": responses.candidates[b]}
        pairs[code] = {"dataset": dataset, "item": name, **sides, "picked": picked}
        shown = responses.text(item, a), responses.text(item, b)
        rows.append(SheetRow(code, Request.of(responses, item, show), shown, [WHICH_IS_BETTER]))
    rows.sort(key=lambda row: row.code)
    return ReviewSheet("pairs", [WHICH_IS_BETTER], rows, pairs, responses.candidates, len(too_long))
