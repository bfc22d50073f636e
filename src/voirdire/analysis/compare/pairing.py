"""Pairs the judges of two folders, and the rows that both have."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from voirdire.analysis.codes import encode, numbers
from voirdire.errors import InputError, did_you_mean
from voirdire.report.comparison import Exclusion
from voirdire.stats.arrays import Mask
from voirdire.tables.schema import KEYS, PROBE_KEYS, Tables

Both = tuple[pa.Table, pa.Table]
"""The old folder's rows and the new one's, row for row."""


def match_judges(
    old: Sequence[str], new: Sequence[str], given: Mapping[str, str]
) -> dict[str, str]:
    """Returns the new name of each old judge that has one.

    Only the `given` pairs count, if there are any. Otherwise judges are paired by name, and so are
    two that are the only ones left over.
    """
    for side, names, known in ("old", given, old), ("new", given.values(), new):
        if unknown := next((name for name in names if name not in known), None):
            hint = did_you_mean(unknown, known)
            raise InputError(f"--judge: the {side} folder has no judge {unknown!r}. {hint}")
    if len(set(given.values())) < len(given):
        raise InputError("--judge: two old judges are paired with one new one. Compare each alone.")
    gone, added = ([name for name in a if name not in b] for a, b in ((old, new), (new, old)))
    same = {name: name for name in old if name in new}
    return dict(given) or same | ({gone[0]: added[0]} if len(gone) == len(added) == 1 else {})


def renamed(tables: Tables, names: Mapping[str, str]) -> Tables:
    """Returns the rows of the judges in `names`, under their new names."""

    def rename(table: pa.Table) -> pa.Table:
        code = encode(table["judge"], list(names))
        judge = pa.array(names.values(), pa.string()).take(code[code >= 0])
        return _with(table.filter(code >= 0), "judge", judge)

    judged = {name: rename(getattr(tables, name)) for name in ("judgments", "scores", "probes")}
    return replace(tables, **judged)


class SharedRows:
    """The judgments and scores that both folders have, whether or not they failed."""

    def __init__(self, old: Tables, new: Tables) -> None:
        self.judgments = _aligned(old.judgments, new.judgments, KEYS["judgments"])
        self.scores = _aligned(old.scores, new.scores, KEYS["scores"])
        self.probes = _aligned(old.probes, new.probes, PROBE_KEYS)
        self.judged: Mask = np.array([encode(t["status"], ["ok"]) == 0 for t in self.judgments])
        """Whether each judgment is usable, in the old folder and in the new."""
        self.scored: Mask = np.isfinite([numbers(table["score"]) for table in self.scores])
        self.left_out: dict[Exclusion, Counter[str]] = {}
        """For each reason, how many judgments and scores of each judge are not compared."""

    def rows_by_judge(self) -> Counter[str]:
        counts = (pc.value_counts(rows[1]["judge"]) for rows in (self.judgments, self.scores))
        found = ({row["values"]: row["counts"] for row in each.to_pylist()} for each in counts)
        return sum(map(Counter, found), Counter())

    def leave_out(self, reason: Exclusion, applies: Callable[[Both], Mask]) -> None:
        def without(rows: Both, dropped: Mask) -> Both:
            return rows[0].filter(~dropped), rows[1].filter(~dropped)

        before, votes, scores = self.rows_by_judge(), applies(self.judgments), applies(self.scores)
        self.judgments, self.judged = without(self.judgments, votes), self.judged[:, ~votes]
        self.scores, self.scored = without(self.scores, scores), self.scored[:, ~scores]
        self.probes = without(self.probes, applies(self.probes))
        self.left_out[reason] = before - self.rows_by_judge()

    def sides(self, old: Tables, new: Tables) -> Iterator[Tables]:
        """Yields both folders' tables on these rows, with a row failed if it failed on either."""
        judged, scored = self.judged.all(axis=0), self.scored.all(axis=0)
        for tables, votes, scores, probes in zip(
            (old, new), self.judgments, self.scores, self.probes, strict=True
        ):
            yield replace(
                tables,
                judgments=_with(votes, "status", pc.if_else(judged, votes["status"], "failed")),
                scores=_with(scores, "score", pc.if_else(scored, scores["score"], None)),
                probes=probes,
            )


def _aligned(old: pa.Table, new: pa.Table, keys: Sequence[str]) -> Both:
    left, right = (
        # A null criterion, which is the overall score, would match nothing.
        pa.table({key: table[key].fill_null("") for key in keys} | {name: np.arange(len(table))})
        for table, name in ((old, "old"), (new, "new"))
    )
    rows = left.join(right, list(keys), join_type="inner").sort_by("new")
    return old.take(rows["old"]), new.take(rows["new"])


def _with(table: pa.Table, name: str, column: pa.ChunkedArray) -> pa.Table:
    return table.drop_columns(name).append_column(name, column)
