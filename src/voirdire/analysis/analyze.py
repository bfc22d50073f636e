"""`voirdire.analyze`: a report from existing tables, with no Ray and no API keys."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from voirdire.analysis.build import build_report
from voirdire.analysis.papers.authorship import with_authorship
from voirdire.analysis.sweep_folders import (
    stored_costs,
    stored_replies,
    stored_report,
    sweep_folders,
    with_reply_ids,
    with_stored_tables,
)
from voirdire.config.lineage import Lineage, aliases, scales
from voirdire.config.load import load_lineage
from voirdire.config.read_yaml import read_document
from voirdire.config.sweep import Sweep
from voirdire.errors import InputError
from voirdire.importers.load import load_tables
from voirdire.importers.sources import Progress, Sources, as_list
from voirdire.report.files import REPORT_FILES, write_report
from voirdire.report.formatting import listing
from voirdire.report.model import Report
from voirdire.report.without_texts import without_texts
from voirdire.store.output import is_run_folder
from voirdire.store.results import SNAPSHOT_FILES, check_outputs, read_snapshot, write_snapshot
from voirdire.store.storage import Storage

_FILES = (*REPORT_FILES, *SNAPSHOT_FILES)


def analyze(
    judgments: Sources = (),
    *,
    scores: Sources = (),
    labels: Sources = (),
    responses: Sources = (),
    items: Sources = (),
    data: Sources = (),
    judge: str | None = None,
    model: str | None = None,
    models: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    columns: Mapping[str, str] | None = None,
    seed: int | None = None,
    resamples: int | None = None,
    out: str | os.PathLike[str] | None = None,
    classifier: bool = False,
    texts: bool = True,
    progress: Progress | None = None,
) -> Report:
    """Audit the judges behind existing judgments or scores.

    Each table is a file, a folder, a glob, an s3:// or gs:// URL, an Arrow table, a data frame, a
    Hugging Face dataset, a list of rows, or a list of those. `data` is any such tables, told apart
    by their names and columns. `judge` and `model` name the judge and the candidate where a table
    does not.
    `models` is the lineage: a mapping, a file with a `models:` key, or a sweep file, whose `seed`
    and `resamples` then become the defaults. It defaults to the models.yaml in a folder of tables.
    A sweep's whole output folder brings its probes, and its lineage, settings and other tables
    unless they are given. `columns` maps our column names to yours. With `out`, the report's files
    are written to that folder, which must not be a sweep's or have a user's files of the same
    names. `classifier` also measures how well a response's text tells its author. Without `texts`,
    neither the report nor `out` holds any of them. `progress` is called with the number of files
    read and the number in all. Bad input raises `InputError`.
    """
    notes: list[str] = []
    if models is None:
        models, notes = _lineage_file(data, judgments, scores)
    lineage = Lineage() if models is None else load_lineage(models)
    stated, hashes = _read_sweep(models)
    sweeps = sweep_folders(judgments, data)
    stored = list(map(read_snapshot, sweeps))
    reports = [stored_report(Storage(location)) for location in sweeps]
    if len(sweeps) == 1:
        lineage = stored[0][1] if models is None else lineage
        stated = reports[0].settings.model_dump(include={"seed", "resamples"}) | dict(stated)
    settings = _settings(stated, seed=seed, resamples=resamples)
    folder = None if out is None else Storage(out)
    if folder:
        _check_folder(folder)
        folder.check_replaceable(_FILES)
    tables = load_tables(
        judgments=judgments,
        scores=scores,
        labels=labels,
        responses=responses,
        items=items,
        aliases=aliases(lineage.models),
        scales=scales(lineage.models),
        columns=columns,
        data=data,
        judge=judge,
        model=model,
        progress=progress,
    )
    tables = with_stored_tables(tables, [each for each, _ in stored], aliases(lineage.models))
    tables = replace(tables, costs=stored_costs(reports, aliases(lineage.models)))
    if not tables.judgments.num_rows and not tables.scores.num_rows:
        problem = "there is nothing to analyse. Give judgments or scores, with some rows."
        if not judge and (tables.labels or tables.responses):
            problem += " If your table has no `judge` column, name its judge with --judge."
        raise InputError("\n".join([problem, *tables.warnings[:5]]))
    same_model = {**lineage.same_model, **tables.same_model}
    lineage = Lineage(lineage.models, lineage.kin, same_model, reads_names=lineage.reads_names)
    tables = replace(
        tables, hashes={**tables.hashes, **hashes}, warnings=(*tables.warnings, *notes)
    )
    replies = [
        stored_replies(location, each, aliases(lineage.models))
        for location, (each, _) in zip(sweeps, stored, strict=True)
        if texts
    ]
    # The matrices are so small that further BLAS threads spend their time waiting in a busy loop.
    with threadpool_limits(1, "blas"):
        report = build_report(
            tables, lineage, seed=settings.seed, resamples=settings.resamples, replies=replies
        )
    if classifier:
        report = with_authorship(report, tables, lineage)
    if not texts:
        report = without_texts(report)
    if folder:
        _check_folder(folder)  # It may have changed during a long analysis.
        check_outputs(folder, _FILES, tables)
        if texts:
            write_snapshot(folder, with_reply_ids(tables, replies), lineage)
        # The copy of an earlier analysis's inputs holds texts, and is not this report's.
        for name in () if texts else reversed(SNAPSHOT_FILES):
            folder.delete(name)
        write_report(report, folder.write)
    return report


def _lineage_file(*given: Sources) -> tuple[Path | None, list[str]]:
    """Return the models.yaml in the given folders, and a note on any that is another tool's."""
    paths = (each for sources in given for each in as_list(sources))
    folders = [
        each for each in paths if isinstance(each, str | os.PathLike) and os.path.isdir(each)
    ]
    files = [file for folder in folders for file in sorted(Path(folder).glob("models.y*ml"))]
    distinct = {file.read_bytes(): file for file in files}.values()
    ours = [file for file in distinct if isinstance(_read_sweep(file)[0].get("models"), Mapping)]
    if len(ours) > 1:
        found = listing(map(str, ours))
        raise InputError(
            f"{found} each give a lineage. Name one, or a file of them all, as --models."
        )
    others = (file for file in distinct if file not in ours)
    notes = [f"{file} has no mapping under `models`, so it is not used." for file in others]
    return next(iter(ours), None), notes


def _check_folder(folder: Storage) -> None:
    if folder.is_local and Path(folder.path).is_file():
        raise InputError(f"{folder.location}: this is a file. Name a folder for the report.")
    if is_run_folder(folder):
        raise InputError(
            f"{folder.location} is a sweep's folder, whose report and inputs this would replace. "
            "Give another --out. To make the sweep's own report again, repeat `voirdire run`, "
            "which does not pay for stored replies."
        )


def _read_sweep(
    models: str | os.PathLike[str] | Mapping[str, Any] | None,
) -> tuple[Mapping[str, Any], dict[str, str]]:
    """Return all the keys of an already checked source of lineage, and its hash if a file."""
    if isinstance(models, Mapping):
        return models if "models" in models else {}, {}
    if models is None or not (file := Path(models)).is_file():
        return {}, {}
    content = read_document(file, Sweep).value
    digest = hashlib.sha256(file.read_bytes()).hexdigest()
    return content if isinstance(content, Mapping) else {}, {os.fspath(models): digest}


def _settings(stated: Mapping[str, Any], **given: int | None) -> Sweep:
    chosen = {name: stated.get(name) if value is None else value for name, value in given.items()}
    try:
        return Sweep.model_validate({k: v for k, v in chosen.items() if v is not None})
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{first['loc'][0]}: {first['msg']}.") from None
