"""Checks, before any call, that a sweep has something to judge and can fill its templates."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from voirdire.config.placeholders import ITEM_COLUMN
from voirdire.errors import InputError, did_you_mean
from voirdire.judging.item_responses import ItemResponses
from voirdire.judging.judgment_plan import kin_matrix, plan_pairs
from voirdire.judging.material import Material
from voirdire.judging.stage import Judge
from voirdire.studies.answering import answerers
from voirdire.studies.oracles import Oracles
from voirdire.tables.raw_table import short_repr
from voirdire.tables.schema import Tables

_NONE_IN_DESIGN = {
    "leakage": "`pairs: leakage` needs two candidates that are each closer to a different judge. "
    "Declare their lineage in `models`, or use `pairs: all`.",
    "kin": "`pairs: kin` needs a candidate that is kin to a judge, and one that is not. Declare "
    "their lineage in `models`, or use `pairs: all`.",
}
_NO_PAIRS = (
    "No item has responses from two models. Add them to the dataset's `responses`, or list "
    "models that have a pool as `candidates`."
)


def fields_used(judges: Iterable[Judge]) -> dict[str, str]:
    """Return the placeholders that these judges fill from items, each with who needs it."""
    return {name: f"the prompt of {j.target.model}" for j in judges for name in j.item_fields}


def check_items(tables: Tables, fields: Mapping[str, str]) -> None:
    """Raise InputError if an item that has responses lacks one of the `fields`."""
    if not fields:
        return
    responses = ItemResponses.of(tables, seed=0)
    in_use = np.flatnonzero((responses.response >= 0).any(axis=1)).tolist()
    lacking = defaultdict(list)
    for item in in_use:
        for name, text in responses.fields(item, fields).items():
            if not text.strip():
                lacking[name].append(item)
    for name, items in lacking.items():
        column, first = name.removeprefix(ITEM_COLUMN), min(items, key=lambda i: _key(responses, i))
        dataset, item_id = map(short_repr, _key(responses, first))
        fix = f"Fill it in, or remove the item. It is lacking in {len(items):,} in all."
        if len(items) == len(in_use):
            fix = f"Add that column to the items. {did_you_mean(column, responses.columns(first))}"
        raise InputError(
            f"item {item_id} of dataset {dataset} has no `{column}`, which {fields[name]} needs "
            f"for {{{name}}}. {fix}"
        )


def check_design(planned: Material, oracles: Oracles) -> None:
    """Raise InputError if nothing would be judged, even with every answer that is planned."""
    sweep, responses = planned.sweep, planned.responses
    if idle := {*sweep.candidates} - {*responses.candidates}:
        raise InputError(
            f"{sweep.source}: candidates: {min(idle)!r} has no responses, and no `pool` to "
            "answer with. Give it one or the other."
        )
    if not sweep.judges or ("pairs" not in sweep.tasks and responses.candidates):
        return
    if not len(plan_pairs(sweep, responses, planned.lineage, sweep.judges)):
        reason = _NONE_IN_DESIGN.get(sweep.design, _NO_PAIRS)
        raise InputError(f"{sweep.source}: there is nothing to judge. {reason}")
    if sweep.pairs != "matched":
        return
    to_come = oracles.panels or (answerers(sweep) and oracles.matches)
    if not kin_matrix(planned.lineage, sweep.judges, responses.candidates).any():
        problem = "no candidate is kin to a judge. Declare their lineage in `models`"
    elif to_come or replace(planned, tables=oracles.graded(planned.tables)).pairs(sweep.judges):
        return
    else:
        problem = (
            "no oracle decides a pair with a judge's kin in it. Give a dataset `oracle`, "
            "`tests`, `labels` or a `correct` column"
        )
    raise InputError(f"{sweep.source}: pairs: `matched` has nothing to judge: {problem}.")


def _key(responses: ItemResponses, item: int) -> tuple[str, str]:
    return responses.field(item, "dataset"), responses.field(item, "item")
