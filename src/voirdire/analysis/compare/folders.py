"""`voirdire.compare`: what changed between two output folders, with no Ray and no API keys."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import pyarrow.compute as pc

from voirdire.analysis.compare.figures import changed_verdicts, paired_changes
from voirdire.analysis.compare.pairing import SharedRows, match_judges, renamed
from voirdire.analysis.compare.probes import edited_probes, probe_outcomes
from voirdire.analysis.compare.settings import changed_settings
from voirdire.analysis.data import MATCHED_ONLY, AnalysisData
from voirdire.analysis.labels.doubts import doubted_labels
from voirdire.config.lineage import Lineage
from voirdire.errors import InputError
from voirdire.report.comparison import DRIFT_LEVEL, Comparison
from voirdire.report.files import parse_report
from voirdire.report.formatting import count, listing
from voirdire.report.model import Report
from voirdire.report.redaction import RelativePaths
from voirdire.report.run import simulated_models
from voirdire.report.schema import Settings
from voirdire.store.results import read_snapshot
from voirdire.store.storage import Storage
from voirdire.tables.crosscheck import distinct
from voirdire.tables.schema import KEYS, TableName, Tables


def compare(
    old: str | os.PathLike[str],
    new: str | os.PathLike[str],
    *,
    judges: Mapping[str, str] | None = None,
    out: str | os.PathLike[str] | None = None,
) -> Comparison:
    """Compare two folders from `run` or `analyze`, on the rows that both have.

    Judges are paired by name. `judges` maps a name in `old` to the one that it has in `new`. With
    `out`, comparison.json and comparison.html are written to that folder. Bad input raises
    `InputError`.
    """
    folders = Storage(old), Storage(new)
    reports = [_read_report(folder) for folder in folders]
    (before, _), (after, lineage) = (read_snapshot(folder.location) for folder in folders)
    names = match_judges(reports[0].judges, reports[1].judges, judges or {})
    before = renamed(before, names)
    shared = SharedRows(before, after)
    if not (compared := distinct([shared.judgments[0], shared.scores[0]], ["judge"])):
        raise InputError(
            f"{folders[0].location} and {folders[1].location} have no judgment or score in common. "
            f"The first has {_contents(reports[0])}, and the second {_contents(reports[1])}. If a "
            "judge was renamed, pair the two with --judge OLD=NEW."
        )
    edited = _edited(before, after)
    if not edited:
        # Both sides get the same references, or new labels would pass for a change in the judge.
        labels, responses = after.labels or before.labels, after.responses or before.responses
        before, after = (replace(t, labels=labels, responses=responses) for t in (before, after))
    sides = _shared_data(before, after, shared, lineage, reports[1].settings)
    simulated = {*after.simulated, *simulated_models(reports[1].run)}
    simulated |= {names.get(j, "") for j in {*before.simulated, *simulated_models(reports[0].run)}}
    paired = {name: now for name, now in names.items() if now in compared}
    locations = [folder.location for folder in folders]
    shown = list(map(RelativePaths(locations).name, locations))
    comparison = Comparison(
        version=version("voirdire"),
        old=shown[0],
        new=shown[1],
        items=len(sides[1].unit_of_item),
        warnings=[*_warnings(shown, reports, paired, sides[1]), *edited, *edited_probes(*sides)],
        simulated=[judge for judge in compared if judge in simulated],
        missing_judges=[j for j in reports[0].judges if j not in paired and not judges],
        verdicts=list(changed_verdicts(sides[1], shared)),
        changes=paired_changes(sides[0], sides[1], shared),
        probes=list(probe_outcomes(reports[0], reports[1], paired)),
        settings=list(changed_settings(reports[0].run, reports[1].run, paired)),
    )
    if out is not None:
        _write(comparison, Storage(out))
    return comparison


def _shared_data(
    before: Tables, after: Tables, shared: SharedRows, lineage: Lineage, settings: Settings
) -> list[AnalysisData]:
    """Returns the old and the new data on the same rows, and so with the same resamples."""
    matched = before.matched or after.matched
    both = [
        AnalysisData(
            replace(tables, judgments=judged, scores=scored, items=after.items, matched=matched),
            lineage,
            seed=settings.seed,
            resamples=settings.resamples,
        )
        for tables, judged, scored in zip((before, after), *shared.usable(), strict=True)
    ]
    for data in both:
        data.doubts = doubted_labels(data)
    return both


def _read_report(folder: Storage) -> Report:
    if Path(folder.location).is_file() or (content := folder.read("report.json")) is None:
        raise InputError(
            f"{folder.location} is not a folder with a report.json. Give the --out folder of "
            "`voirdire run` or `voirdire analyze`."
        )
    return parse_report(content, f"{folder.location}/report.json")


def _write(comparison: Comparison, folder: Storage) -> None:
    from voirdire.report.page.render import render_document  # It imports Jinja.

    figures = comparison.model_dump_json(indent=1).encode() + b"\n"
    page = render_document(
        "comparison.html", comparison=comparison, simulated=comparison.simulated, level=DRIFT_LEVEL
    )
    folder.write_all({"comparison.json": figures, "comparison.html": page.encode()})


def _contents(report: Report) -> str:
    datasets = listing(dataset.name for dataset in report.datasets)
    return f"{listing(report.judges)} on {listing(report.candidates)} in {datasets}"


def _edited(before: Tables, after: Tables) -> list[str]:
    """Returns a warning for each kind of text that differs under the same id."""
    texts: dict[TableName, str] = {"items": "prompt", "responses": "text"}
    found = []
    for name, column in texts.items():
        keys = list(KEYS[name])
        old, new = (getattr(side, name).select([*keys, column]) for side in (before, after))
        both = old.join(new, keys, join_type="inner", right_suffix=" new")
        if differ := pc.sum(pc.not_equal(both[column], both[f"{column} new"])).as_py():
            found.append(
                f"The {column} differs in {differ:,} of the {len(both):,} {name} that both folders "
                "have, so a change may come from the texts and not from the judge."
            )
    return found


def _warnings(
    folders: list[str],
    reports: list[Report],
    paired: Mapping[str, str],
    data: AnalysisData,
) -> Iterator[str]:
    for name, now in paired.items():
        if name != now:
            yield f"{name} in the old folder is compared with {now} in the new one."
    for folder, report, judges in zip(folders, reports, (paired, paired.values()), strict=True):
        extra = sum(dataset.items for dataset in report.datasets) - len(data.unit_of_item)
        only = [judge for judge in report.judges if judge not in judges]
        only += [model for model in report.candidates if model not in data.models]
        if only := [*dict.fromkeys(only), *[count(extra, "item")] * (extra > 0)]:
            yield f"Left out, with no counterpart to those in {folder}: {listing(only)}."
        if report.run and report.run.state != "complete":
            yield f"The sweep in {folder} is not complete."
    if data.sparse:
        yield "In a sparse design these win rates are over the pairs judged, unlike the report's."
    if data.matched:
        yield f"There are no win rates or biases. {MATCHED_ONLY}"
