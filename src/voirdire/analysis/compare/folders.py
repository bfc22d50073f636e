"""`voirdire.compare`: what changed between two output folders, with no Ray and no API keys."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib.metadata import version

import pyarrow.compute as pc

from voirdire.analysis.compare.drift import DriftTest, RoundTest
from voirdire.analysis.compare.evidence import edited_rows, replayed_rows, unanswered_rows
from voirdire.analysis.compare.figures import changed_verdicts, paired_changes
from voirdire.analysis.compare.pairing import SharedRows, match_judges, renamed
from voirdire.analysis.compare.probes import edited_probes, probe_outcomes
from voirdire.analysis.compare.settings import changed_settings
from voirdire.analysis.data import MATCHED_ONLY, AnalysisData
from voirdire.analysis.labels.doubts import doubted_labels
from voirdire.analysis.sweep_folders import stored_report
from voirdire.config.lineage import Lineage
from voirdire.errors import InputError
from voirdire.report.comparison import Comparison, LeftOut
from voirdire.report.formatting import count, listing
from voirdire.report.model import Report
from voirdire.report.redaction import RelativePaths
from voirdire.report.run import simulated_models
from voirdire.report.schema import Settings
from voirdire.store.results import read_snapshot
from voirdire.store.storage import Storage
from voirdire.tables.crosscheck import distinct
from voirdire.tables.keys import item_keys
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
    comparison = compare_folders(Storage(old), Storage(new), judges or {})
    if out is not None:
        write_comparison(comparison, Storage(out))
    return comparison


class NothingInCommon(InputError):
    """Two folders share no judgment and no score."""


def compare_folders(
    old: Storage, new: Storage, judges: Mapping[str, str], round_test: RoundTest | None = None
) -> Comparison:
    """Compare two folders. In a watch, only the same questions count, and at a stricter level."""
    folders, test, of_watch = (old, new), round_test or DriftTest(), round_test is not None
    reports = [stored_report(folder) for folder in folders]
    (before, _), (after, lineage) = (read_snapshot(folder.location) for folder in folders)
    names = match_judges(reports[0].judges, reports[1].judges, judges)
    before = renamed(before, names)
    shared = SharedRows(before, after)
    if not (compared := distinct([shared.judgments[0], shared.scores[0]], ["judge"])):
        raise NothingInCommon(
            f"{old.location} and {new.location} have no judgment or score in common. "
            f"The first has {_contents(reports[0])}, and the second {_contents(reports[1])}. If a "
            "judge was renamed, pair the two with --judge OLD=NEW."
        )
    shared.leave_out("replayed", replayed_rows(folders, [report.run for report in reports]))
    if of_watch:
        shared.leave_out("edited", edited_rows(folders))
        shared.leave_out("unanswered", unanswered_rows)
    edited = _edited(before, after)
    if of_watch or not edited:
        # Both sides get the same references, or new labels would pass for a change in the judge.
        labels, responses = after.labels or before.labels, after.responses or before.responses
        before, after = (replace(t, labels=labels, responses=responses) for t in (before, after))
    sides = _shared_data(before, after, shared, lineage, reports[1].settings)
    simulated = {*after.simulated, *simulated_models(reports[1].run)}
    simulated |= {names.get(j, "") for j in {*before.simulated, *simulated_models(reports[0].run)}}
    paired = {name: now for name, now in names.items() if now in compared}
    shown = list(
        map(RelativePaths([old.location, new.location]).name, [old.location, new.location])
    )
    effect = "Those are not compared." if of_watch else "A change may come from the texts."
    return Comparison(
        version=version("voirdire"),
        old=shown[0],
        new=shown[1],
        items=len(sides[1].unit_of_item),
        level=test.level,
        warnings=[
            *_warnings(shown, reports, paired, (before, after), of_watch),
            *(f"{sentence} {effect}" for sentence in edited),
            *edited_probes(*sides),
        ],
        simulated=[judge for judge in compared if judge in simulated],
        missing_judges=[j for j in reports[0].judges if j not in paired and not judges],
        left_out=list(_left_out(shared)),
        verdicts=list(changed_verdicts(sides[1], shared)),
        changes=paired_changes(*sides, shared, test),
        probes=list(probe_outcomes(reports[0], reports[1], paired)),
        settings=list(changed_settings(reports[0].run, reports[1].run, paired)),
    )


def _shared_data(
    before: Tables, after: Tables, shared: SharedRows, lineage: Lineage, settings: Settings
) -> tuple[AnalysisData, AnalysisData]:
    """Returns the old and the new data on the same rows, and so with the same resamples."""
    matched = before.matched or after.matched
    old, new = (
        AnalysisData(
            replace(tables, items=after.items, matched=matched),
            lineage,
            seed=settings.seed,
            resamples=settings.resamples,
        )
        for tables in shared.sides(before, after)
    )
    for data in old, new:
        data.doubts = doubted_labels(data)
    return old, new


def _left_out(shared: SharedRows) -> Iterator[LeftOut]:
    kept = shared.rows_by_judge()
    for reason, counts in shared.left_out.items():
        for judge, rows in sorted(counts.items()):
            total = kept[judge] + sum(each[judge] for each in shared.left_out.values())
            yield LeftOut(judge=judge, reason=reason, rows=rows, of_rows=total)


def write_comparison(comparison: Comparison, folder: Storage) -> None:
    from voirdire.report.page.render import render_document  # It imports Jinja.

    figures = comparison.model_dump_json(indent=1).encode() + b"\n"
    page = render_document("comparison.html", comparison=comparison, simulated=comparison.simulated)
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
                "have."
            )
    return found


def _warnings(
    folders: list[str],
    reports: list[Report],
    paired: Mapping[str, str],
    tables: tuple[Tables, Tables],
    of_watch: bool,
) -> Iterator[str]:
    for name, now in paired.items():
        if name != now:
            yield f"{name} in the old folder is compared with {now} in the new one."
    items = [{*item_keys(side.judgments), *item_keys(side.scores)} for side in tables]
    for k, (folder, report, judges) in enumerate(
        zip(folders, reports, (paired, paired.values()), strict=True)
    ):
        extra = sum(dataset.items for dataset in report.datasets) - len(items[0] & items[1])
        only = [judge for judge in report.judges if judge not in judges and not of_watch]
        only += [model for model in report.candidates if model not in reports[1 - k].candidates]
        if only := [*dict.fromkeys(only), *[count(extra, "item")] * (extra > 0)]:
            yield f"Left out, with no counterpart to those in {folder}: {listing(only)}."
        if report.run and report.run.state != "complete" and not of_watch:
            yield f"The sweep in {folder} is not complete."
    usage = reports[1].run.usage if reports[1].run else []
    if cached := sum(each.cached for each in usage if each.audited):
        yield (
            f"{cached:,} of the replies in {folders[1]} came from a cache, so they show the judge "
            "as it was when they were stored."
        )
    if tables[1].sparse:
        yield "In a sparse design these win rates are over the pairs judged, unlike the report's."
    if any(side.matched for side in tables):
        yield f"There are no win rates or biases. {MATCHED_ONLY}"
