"""Putting criteria on one scale and in one direction, so that their mean is an overall score."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from voirdire.errors import InputError, did_you_mean
from voirdire.tables.cells import to_mask
from voirdire.tables.fragment import TableFragment
from voirdire.tables.raw_table import short_repr

Range = tuple[float, float]


def on_one_scale(
    fragments: Sequence[TableFragment], lower_is_better: Collection[str], notes: list[str]
) -> list[TableFragment]:
    """Reflect these criteria. If some run from 0 to 1 and others plainly do not, scale those."""
    seen, labelled = (_ranges(fragments, kind) for kind in ("scores", "labels"))
    if unknown := next((name for name in lower_is_better if name not in seen), None):
        raise InputError(
            f"`lower_is_better` lists {short_repr(unknown)}, which is no criterion of the scores. "
            + did_you_mean(unknown, seen)
        )
    wide = {name: ends for name, ends in seen.items() if ends[1] > 1}
    is_mixed = any(low < 1 and high <= 1 for low, high in seen.values()) and (
        all(low >= 1 for low, _ in wide.values()) or any(high > 5 for _, high in wide.values())
    )
    changed = list(fragments)
    for name in dict.fromkeys([*lower_is_better, *(wide if is_mixed else ())]):
        is_scaled, is_reflected = is_mixed and name in wide, name in lower_is_better
        own, theirs = scale_of(seen[name]), scale_of(labelled.get(name, seen[name]))
        if own[1] == theirs[1]:
            own = theirs = min(own, theirs)
        for number, fragment in enumerate(changed):
            low, high = theirs if fragment.kind == "labels" else own
            if fragment.kind in ("scores", "labels"):
                rows = to_mask(pc.equal(fragment.table["criterion"], name))
                before = fragment.table["score"].to_numpy()
                after = low + high - before if is_reflected else before
                after = (after - low) / (high - low) if is_scaled and high == own[1] else after
                scores = pa.array(np.where(rows, after, before), from_pandas=True)
                changed[number] = fragment.with_column("score", scores)
        if is_scaled:
            notes.append(
                f"The criterion {name!r} seems to run from {own[0]:g} to {own[1]:g}. It is scaled "
                "to run from 0 to 1, as others do."
            )
    return changed


def scale_of(seen: Range) -> Range:
    """Return the least of the usual scales that holds a range of scores."""
    low, high = seen
    top = next((end for end in (1, 5, 10, 100) if high <= end), high)
    return min(low, 1 if top in (5, 10) and low >= 1 else 0), top


def ranges(scores: pa.Table) -> dict[str | None, Range]:
    """Return each criterion's lowest and highest score."""
    given = scores.select(["criterion", "score"]).filter(scores["score"].is_valid())
    found = given.group_by("criterion", use_threads=False).aggregate([("score", "min_max")])
    return {row["criterion"]: (*row["score_min_max"].values(),) for row in found.to_pylist()}


def _ranges(fragments: Sequence[TableFragment], kind: str) -> dict[str, Range]:
    tables = [each.table.select(["criterion", "score"]) for each in fragments if each.kind == kind]
    found = ranges(pa.concat_tables(tables)) if tables else {}
    return {name: ends for name, ends in found.items() if name is not None}
