"""The entry points that load users' tables, from files or from memory."""

import json
from collections.abc import Mapping, Sequence

import pyarrow as pa

from voirdire.config.lineage import aliases as aliases_of
from voirdire.config.lineage import scales as scales_of
from voirdire.config.sweep import Sweep
from voirdire.config.verdict_format import Scale
from voirdire.errors import InputError, LayoutError
from voirdire.importers.loader import TableLoader
from voirdire.importers.sources import Progress, Sources
from voirdire.tables.fragment import TableFragment
from voirdire.tables.keys import item_keys
from voirdire.tables.raw_table import short_repr
from voirdire.tables.schema import DEFAULT_DATASET, Tables

_IN_A_SWEEP = ("items", "responses", "labels", "scores", "judgments")


def load_tables(
    *,
    dataset: str = DEFAULT_DATASET,
    aliases: Mapping[str, str] | None = None,
    columns: Mapping[str, str] | None = None,
    judge: str | None = None,
    model: str | None = None,
    for_judging: bool = False,
    progress: Progress | None = None,
    scales: Mapping[str, Scale] | None = None,
    **given: Sources,
) -> Tables:
    """Read and check the tables given by name, or as `data` if their columns are to tell.

    `aliases` maps spellings to model names. `columns` maps our column names to yours, in every
    table or, as with `labels.winner`, in one.
    Rows with no `dataset` join the one dataset that the others name, or else are put in `dataset`.
    A list that holds any dict is a list of rows, and nothing in it is ever taken for a path.
    `judge` and `model` name the judge and the candidate where a file does not. With `for_judging`,
    items keep the user's own columns, and responses must have a text. `scales` has the scale of
    each judge that declares one.
    """
    loader = TableLoader(aliases or {}, judge, model, for_judging, scales or {}, progress=progress)
    loader.add_dataset(given, dataset, columns or {})
    return loader.tables()


def load_datasets(sweep: Sweep) -> Tables:
    """Load a sweep's datasets, checking that responses have items and items have prompts."""
    loader = TableLoader(aliases_of(sweep.models), for_judging=True, scales=scales_of(sweep.models))
    for name, files in sweep.datasets.items():
        given = {kind: getattr(files, kind) for kind in _IN_A_SWEEP}
        loader.judge, loader.model = files.judge, files.model
        try:
            fragments = loader.add_dataset(given, name, files.columns)
        except LayoutError as error:
            columns = json.dumps(error.columns) if error.columns else "{OURS: YOURS}"
            remedy = f"In {sweep.source}, give the dataset {name!r} `columns: {columns}`."
            raise InputError(f"{error.problem}\n{remedy}") from None
        if not any(fragment.kind == "items" for fragment in fragments):
            raise InputError(
                f"{sweep.source}: the dataset {name!r} has no prompts. "
                "Give it `items`, or responses that have a `prompt` column."
            )
    tables = loader.tables()
    _check_prompts(tables.items, loader.fragments)
    return tables


def _check_prompts(items: pa.Table, fragments: Sequence[TableFragment]) -> None:
    prompts = dict(zip(item_keys(items), items["prompt"].to_pylist(), strict=True))
    for fragment in (each for each in fragments if each.kind in ("items", "responses")):
        for row, key in enumerate(item_keys(fragment.table)):
            if key not in prompts:
                problem = "is not among the items. Add it there, or remove this row."
            elif fragment.kind == "items" and not (prompts[key] or "").strip():
                problem = "has no prompt. Fill it in, or remove this row."
            else:
                continue
            dataset, item = map(short_repr, key)
            raise fragment.raw.error(row, f"item {item} of dataset {dataset} {problem}")
