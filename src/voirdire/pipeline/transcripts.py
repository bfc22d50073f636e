"""Reads a sweep's requests, replies and readings back from its folder. It needs no Ray or key."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from voirdire.analysis.cases.replies import read_replies
from voirdire.config.verdict_format import OVERALL
from voirdire.errors import InputError, did_you_mean
from voirdire.judging.pointwise import criterion_of, score_field
from voirdire.judging.registry import KINDS
from voirdire.pipeline.request_table import SCHEMA, TABLE
from voirdire.report.formatting import listing
from voirdire.stats.arrays import Codes, Mask
from voirdire.store.call_log import CallLog
from voirdire.store.output import is_run_folder
from voirdire.store.results import open_table, reporting_damage, table_file
from voirdire.store.storage import Storage
from voirdire.tables.schema import conformed

Reference = Literal["labels", "judges", "order"]
Reading = dict[str, float | None]
Transcript = dict[str, Any]
"""A row of requests/ with its JSON parsed, and `replies`: its records in calls/, oldest first."""

_LARGE_COLUMNS = ("reader", "settings", "messages")
_STATUSES = ("ok", "failed", "unparsed", "truncated", "refused", "blocked", "too_long", "error")


@dataclass(frozen=True)
class Selection:
    """Which rows to read. A row must meet every condition that is set."""

    item: str | None = None
    dataset: str | None = None
    stage: str | None = None
    judge: str | None = None
    candidate: str | None = None
    status: str | None = None
    """A row's status, or `failed` for any but `ok`."""
    disagrees_with: Reference | None = None
    criterion: str | None = None
    """Only the calls that ask for it. `status` and `disagrees_with` are then about it alone."""


def read_transcripts(
    location: str, selection: Selection, limit: int | None = None
) -> tuple[list[Transcript], int]:
    """Return the first `limit` selected rows, with judging first, and how many were selected."""
    folder = Storage(location)
    with reporting_damage(folder, table_file(TABLE)):
        file = _open(folder)
        index = file.read([name for name in file.schema_arrow.names if name not in _LARGE_COLUMNS])
        index = conformed(index, SCHEMA)
        rows = np.flatnonzero(_selected(index, selection))
        is_audit = _is_in(index["stage"], [kind.stage_name for kind in KINDS])
        rows = rows[np.argsort(~is_audit[rows], kind="stable")]
        transcripts = _take(file, rows[:limit])
    replies = read_replies(CallLog(folder), [transcript["call"] for transcript in transcripts])
    for transcript in transcripts:
        for name in "labels", "reading", *_LARGE_COLUMNS:
            transcript[name] = orjson.loads(transcript.get(name) or "{}")
        transcript |= {"replies": replies[transcript["call"]], "call": transcript["call"].hex()}
    return transcripts, len(rows)


def _open(folder: Storage) -> pq.ParquetFile:
    if not is_run_folder(folder):
        raise InputError(
            f"{folder.location} is not the --out folder of `voirdire run`. Only a sweep keeps "
            "requests and replies; `voirdire analyze` has none. --cases shows the cases of either."
        )
    if (file := open_table(folder, TABLE)) is None:
        raise InputError(
            f"{folder.location} has no requests/ table, which a run writes when it ends. Run the "
            "sweep's command again; it does not pay again for the replies that are stored."
        )
    return file


def _selected(index: pa.Table, selection: Selection) -> Mask:
    keep = np.ones(len(index), np.bool_)
    for option, columns in {
        "item": ["item"],
        "dataset": ["dataset"],
        "stage": ["stage"],
        "judge": ["called"],
        "candidate": ["candidate_a", "candidate_b"],
    }.items():
        if (wanted := getattr(selection, option)) is not None:
            keep &= _named(index.select(columns), option, wanted)
    if (status := selection.status) is not None:
        known = {*_STATUSES, *pc.unique(index["status"]).to_pylist()}
        if status not in known:
            raise InputError(f"there is no status {status!r}. {did_you_mean(status, known)}")
        lacks = np.array([None in each.values() for each in _scores(index, selection)], np.bool_)
        lacks &= _is_in(index["status"], ["ok"])
        found = _is_in(index["status"], list(known - {"ok"}) if status == "failed" else [status])
        keep &= found | lacks if status in ("failed", "unparsed") else found & ~lacks
    if selection.criterion is not None:
        keep &= _asking_for(index, selection)
    if selection.disagrees_with == "labels" and _is_known(index["labels"]):
        on_pairs = _disagreeing(index, "labels") if _is_known(index["label_side"]) else False
        keep &= _against_labels(index, selection) | on_pairs
    elif selection.disagrees_with:
        keep &= _disagreeing(index, selection.disagrees_with)
    return keep


def _scores(index: pa.Table, selection: Selection, column: str = "reading") -> Iterator[Reading]:
    """Yield each row's scores, or its labels, on the selected criterion or else on all."""
    wanted = selection.criterion
    fields = wanted and {score_field(None if wanted.lower() == OVERALL else wanted)}
    for cell in index[column].to_pylist():
        values = orjson.loads(cell) if cell and cell.startswith('{"score') else {}
        yield {name: value for name, value in values.items() if not fields or name in fields}


def _asking_for(index: pa.Table, selection: Selection) -> Mask:
    found = np.array(list(map(bool, _scores(index, selection))), np.bool_)
    if not found.any():
        names = {
            criterion_of(name) or OVERALL for row in _scores(index, Selection()) for name in row
        }
        hint = did_you_mean(selection.criterion or "", names)
        raise InputError(f"no call was made for the criterion {selection.criterion!r}. {hint}")
    return found


def _against_labels(index: pa.Table, selection: Selection) -> Mask:
    """Return the scored rows on which some score is half a point or more from its label."""

    def differs(scores: Reading, labels: Reading) -> bool:
        given = [value for value in scores.values() if value is not None]
        if "score" not in scores and given:
            scores = scores | {"score": min(given) if {*given} <= {0, 1} else fmean(given)}
        both = ((scores.get(name), label) for name, label in labels.items())
        return any(a is not None and b is not None and abs(a - b) >= 0.5 for a, b in both)

    rows = map(differs, _scores(index, selection), _scores(index, selection, "labels"))
    return np.array(list(rows), np.bool_)


def _named(columns: pa.Table, option: str, wanted: str) -> Mask:
    """Return the rows that have `wanted` in any of the columns. A name in no row is an error."""
    found: Mask = np.any([_is_in(column, [wanted]) for column in columns.columns], axis=0)
    if not found.any():
        names = {name for c in columns.columns for name in pc.unique(c).drop_null().to_pylist()}
        hint = f"Some that were: {listing(sorted(names), 8)}."
        if len(names) <= 8:
            hint = did_you_mean(wanted, names)
        raise InputError(f"no call was made for the {option} {wanted!r}. {hint}")
    return found


def _disagreeing(index: pa.Table, reference: Reference) -> Mask:
    """Return the verdicts on pairs that differ from the reference's, where it has one."""
    side, label = (np.asarray(index[name], float) for name in ("side", "label_side"))
    has_verdict = ~np.isnan(side)
    if not _is_known(index["candidate_b"]):
        if reference == "labels":
            raise InputError(
                "no scored response has a label or a `correct` value to disagree with."
            )
        raise InputError("only verdicts on pairs can disagree, and this sweep has none.")
    if reference == "labels":
        if not _is_known(index["label_side"]):
            raise InputError("no judged pair has a label or a `correct` value to disagree with.")
        return np.asarray(has_verdict & ~np.isnan(label) & (side != label))
    a, b = index["candidate_a"], index["candidate_b"]
    # `vote` is for the candidate whose name sorts first, whichever was shown first.
    vote = np.nan_to_num(side) * np.where(pc.less(a, b).fill_null(True), 1, -1)
    pair = (pc.min_element_wise(a, b), pc.max_element_wise(a, b))
    case = _group_codes(index["stage"], index["dataset"], index["item"], *pair)
    own = _group_codes(pa.array(case), index["called"])

    def others(values: NDArray[Any]) -> NDArray[Any]:
        by_judge, by_case = np.bincount(own, values)[own], np.bincount(case, values)[case]
        return np.asarray(by_judge - values if reference == "order" else by_case - by_judge)

    return np.asarray(has_verdict & (others(has_verdict) > 0) & (vote != np.sign(others(vote))))


def _group_codes(*columns: pa.ChunkedArray) -> Codes:
    texts = (column.cast(pa.string()) for column in columns)
    keys = pc.binary_join_element_wise(*texts, "\0", null_handling="replace")
    return np.asarray(pc.index_in(keys, pc.unique(keys)), np.int64)


def _is_in(column: pa.ChunkedArray, values: Sequence[str]) -> Mask:
    return np.asarray(pc.is_in(column, pa.array(values, pa.string())), np.bool_)


def _is_known(column: pa.ChunkedArray) -> bool:
    return bool(column.null_count < len(column))


def _take(file: pq.ParquetFile, rows: Codes) -> list[Transcript]:
    """Read these rows, in their order, decompressing only the row groups that hold them."""
    sizes = [file.metadata.row_group(k).num_rows for k in range(file.num_row_groups)]
    starts = np.cumsum([0, *sizes])
    groups = np.searchsorted(starts, rows, "right") - 1
    found: dict[int, Transcript] = {}
    for group in np.unique(groups).tolist():
        within = rows[groups == group]
        records = file.read_row_group(group).take(within - starts[group]).to_pylist()
        found.update(zip(within.tolist(), records, strict=True))
    return [found[row] for row in rows.tolist()]
