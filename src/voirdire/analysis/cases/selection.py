"""Reads any of the cases behind a report from its folder, for `voirdire show`."""

from collections.abc import Iterator, Sequence

import numpy as np

from voirdire.analysis.cases.details import cases_of
from voirdire.analysis.cases.disagreements import KINDS, Disagreements, probe_conditions
from voirdire.analysis.cases.replies import StoredReplies
from voirdire.analysis.data import AnalysisData
from voirdire.analysis.sweep_folders import stored_report
from voirdire.errors import InputError, did_you_mean
from voirdire.report.case_rows import Case
from voirdire.report.model import Report
from voirdire.store.call_log import CallLog
from voirdire.store.output import round_folder
from voirdire.store.results import has_snapshot, read_snapshot
from voirdire.store.storage import Storage

_BATCH = 5000
_COLUMNS = {"dataset": ["item"], "candidate": ["model", "opponent"], "probe": ["condition"]}


def read_cases(
    location: str, kind: str | None = None, limit: int | None = None, **names: str | None
) -> tuple[Report, Iterator[Case], int]:
    """Returns the report, its first `limit` cases that meet the conditions, and how many do.

    `names` may give an `item`, `dataset`, `judge`, `candidate`, `criterion` and `probe`. Texts are
    whole, and the order is the one in which the report's sample was drawn.
    """
    report = stored_report(folder := Storage(location))
    if report.redacted:
        raise InputError(
            f"{folder.location} holds a report without texts, and so no cases. Give the folder "
            "that it was made from, or run `voirdire analyze` without --no-texts."
        )
    if (watch := report.run and report.run.watch) and not has_snapshot(folder):
        folder = round_folder(folder, watch.reported.number)
    tables, lineage = read_snapshot(folder.location)
    data = AnalysisData(tables, lineage, seed=report.settings.seed, resamples=100)
    found = Disagreements.of(data)
    keep = found.are(KINDS[_codes(KINDS, "kind", kind)[0]]) if kind else np.ones(len(found), bool)
    for option, wanted in names.items():
        if wanted is not None:
            codes = _codes(_names(data, option), option, wanted)
            columns = _COLUMNS.get(option, [option])
            keep &= np.any([np.isin(getattr(found, each), codes) for each in columns], axis=0)
    rows, stored = np.flatnonzero(keep)[:limit], [StoredReplies(tables, CallLog(folder))]
    batches = (found.take(rows[k : k + _BATCH]) for k in range(0, len(rows), _BATCH))
    cases = (case for batch in batches for case in cases_of(data, batch, stored))
    return report, cases, int(keep.sum())


def _names(data: AnalysisData, option: str) -> Sequence[str]:
    """The name that each code of an option's column stands for."""
    match option:
        case "item":
            return [data.item_name(item) for item in range(len(data.dataset_of_item))]
        case "dataset":
            return [data.datasets[code] for code in data.dataset_of_item.tolist()]
        case "probe":
            return [design.name for design, _ in probe_conditions(data)]
    return {"judge": data.judges, "candidate": data.models, "criterion": data.criteria}[option]


def _codes(names: Sequence[str], option: str, wanted: str) -> list[int]:
    if not (codes := [code for code, name in enumerate(names) if name == wanted]):
        hint = "" if option == "item" else did_you_mean(wanted, set(names))
        raise InputError(f"there is no {option} {wanted!r}. {hint}".strip())
    return codes
