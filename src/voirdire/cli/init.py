"""`voirdire init`: a starter sweep file, with a lineage to fill in and a second opinion."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from voirdire.cli.load_progress import load_progress
from voirdire.cli.options import (
    Columns,
    DataFiles,
    Judge,
    Model,
    arguments,
    column_mapping,
    layout_hints,
)
from voirdire.cli.starter_lineage import lineage_lines, scalar, scalar_or_list
from voirdire.cli.terminal import say, warn
from voirdire.config.json_schema import schema_text
from voirdire.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa

    from voirdire.cli.second_opinion import SecondOpinion
    from voirdire.tables.schema import TableName, Tables

_SCHEMA_FILE = "sweep.schema.json"
_MAX_NOTES = 10

_TOP = f"""\
# yaml-language-server: $schema={_SCHEMA_FILE}
# Paths are relative to this file. Keys stay in the environment variables named here.
name: sweep

# A pool is one account at one endpoint. Set rpm and tpm to your account's limits.
pools:
  openai: {{api: openai, api_key_env: OPENAI_API_KEY, rpm: 500, tpm: 30000}}
  anthropic: {{api: anthropic, api_key_env: ANTHROPIC_API_KEY, rpm: 50}}
  gemini: {{api: gemini, api_key_env: GEMINI_API_KEY, rpm: 150}}
  local: {{api: openai, base_url: "http://127.0.0.1:8080/v1", max_concurrency: 4}}

# Say where each model comes from.
#   family:      its maker's line of models, such as gpt
#   series:      its generation within the family, such as gpt-4
#   base:        the model whose weights it started from, or a list for a merge
#   trained_on:  the models whose outputs it was trained on, which only you can know
#   aliases:     its other names in your data, annotators' names among them
# Remove the # before a line marked "proposed" to declare it. Until then, a proposed family
# and series are shown as assumed, and a proposed base does not count.
models:
"""
_EXAMPLE = """\
  luna: {pool: openai, id: gpt-6-luna, family: gpt, series: gpt-6}
  flash: {pool: gemini, id: gemini-3.5-flash-lite, family: gemini}
  student-a: {base: mistral-7b, trained_on: [luna]}
  student-b: {base: mistral-7b, trained_on: [flash]}

# The models under audit. The candidates are the models that have responses,
# and any with a pool that you list as `candidates`, to have them answer.
judges: [luna, flash]
"""
_NO_JUDGES = """
# The models that `voirdire run` is to call. Each needs a `pool` above,
# and an `id` if the provider has another name for it. `analyze` needs none.
judges: []
"""
_PAIRS = """
pairs: all          # or: sparse, kin, leakage, matched, {baseline: MODEL}
protocol: logprobs  # or: text, reasoned"""
_BUDGET = """
# budget_usd: 50    # a model with no listed price needs `price: {input: X, output: Y}`
"""

Files = list[str] | None


def init(
    data: DataFiles = None,
    judgments: Annotated[Files, typer.Option(metavar="F", help="A judgments table.")] = None,
    scores: Annotated[Files, typer.Option(metavar="F", help="A scores table.")] = None,
    labels: Annotated[Files, typer.Option(metavar="F", help="A labels table.")] = None,
    responses: Annotated[Files, typer.Option(metavar="F", help="A responses table.")] = None,
    items: Annotated[Files, typer.Option(metavar="F", help="An items table.")] = None,
    judge: Judge = None,
    model: Model = None,
    column: Columns = None,
    model_cards: Annotated[
        bool, typer.Option("--model-cards", help="Propose `base` from Hugging Face's model cards.")
    ] = False,
    accept: Annotated[bool, typer.Option("--accept", help="Accept every proposal.")] = False,
    path: Annotated[Path, typer.Option("--out", help="The file to write.")] = Path("sweep.yaml"),
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a sweep file with your data's lineage, and a second opinion on its verdicts."""
    # Arrow is slow to import, and `voirdire --help` should not wait for it.
    from voirdire.cli.second_opinion import SecondOpinion
    from voirdire.importers.loader import TableLoader
    from voirdire.importers.model_cards import bases_from_cards
    from voirdire.tables.schema import DEFAULT_DATASET, REQUIRED

    if os.path.isdir(path):
        path /= "sweep.yaml"
    rubric = path.with_name(f"{path.stem}-rubric.txt")
    if (taken := next(filter(os.path.exists, (path, rubric)), None)) and not force:
        raise InputError(f"{taken} exists. Choose another file with --out, or add --force.")
    files = judgments, scores, labels, responses, items
    given: dict[str, Files] = dict(zip(REQUIRED, files, strict=True))
    columns = column_mapping(column)
    names = {"judge": judge, "model": model, "column": column}
    flags = {"model_cards": model_cards, "accept": accept, "out": path, "force": force}
    with load_progress() as progress, layout_hints("init", {"": data, **given, **names, **flags}):
        loader = TableLoader(
            {}, judge, model, progress=progress, keep_texts=False, finds_texts=True
        )
        loader.add_dataset(given | {"data": data}, DEFAULT_DATASET, columns)
        tables = loader.tables()
    for note in tables.warnings[:_MAX_NOTES]:
        warn(note)
    if len(tables.warnings) > _MAX_NOTES:
        warn(f"The report will list {len(tables.warnings) - _MAX_NOTES:,} more such notes.")
    judges, models = _models(tables)
    cards = bases_from_cards(models) if model_cards else {}
    if model_cards and not cards:
        warn("No model card names a base. Only names of the form owner/model are looked up.")
    planned = SecondOpinion.on(tables, models) if judges else None
    opinion = planned if isinstance(planned, SecondOpinion) else None
    entry = {"judge": judge, "model": model, "columns": columns}
    lines = [
        *(lineage_lines(models, judges, cards, accept) if models else [_EXAMPLE]),
        *(opinion.sweep_lines(rubric.name) if opinion else [_NO_JUDGES] * bool(models)),
        *_datasets(loader.paths, entry, tables, path.parent),
        "" if opinion and opinion.scales else _PAIRS,
    ]
    texts = {path: _TOP + "".join(lines) + _BUDGET}
    texts |= {rubric: opinion.rubric(loader.criteria)} if opinion and opinion.scales else {}
    _write(texts, force)
    say(f"Wrote {' and '.join(map(str, texts))}, with {_SCHEMA_FILE} for your editor.")
    if not judges:
        _say_command("Fill in its models, judges and datasets, then run", "plan", str(path))
        return
    # A lone table is named in the command, which shows how its file was understood.
    sources: Mapping[Any, Files] = loader.paths if len(loader.paths) == 1 else {**given, "": data}
    options = arguments({**sources, **names, "models": path, "out": "report"})
    _say_command(f"Check the lineage of its {len(models)} models, then run", "analyze", *options)
    if opinion:
        _offer(opinion, path, rubric)
    else:
        say(f"\nIt has no second opinion: {planned}")


def _offer(opinion: SecondOpinion, path: Path, rubric: Path) -> None:
    from voirdire.cli.second_opinion import key_of

    steps = f"describe your criteria in {rubric}, " * bool(opinion.scales)
    _say_command(
        f"\nFor a second opinion from {' and '.join(opinion.judges)} on the same responses, "
        f"{steps}set {' and '.join(map(key_of, opinion.judges))}, and run the command below. "
        "`voirdire plan` gives its price",
        *("run", str(path), "--out", "second-opinion"),
    )
    if opinion.candidates == 1:
        say(
            "With one candidate, a stricter judge and a fairer one look alike. An unrelated "
            f"model's answers are the control, and {path} says how to add them."
        )


def _say_command(text: str, *command: str) -> None:
    say(f"{text}:\n  voirdire {shlex.join(command)}")


def _models(tables: Tables) -> tuple[list[str], list[str]]:
    """Return the judges, and all models with the judges first. A variant gives way to its model."""
    from voirdire.tables.crosscheck import distinct
    from voirdire.tables.schema import MODEL_COLUMNS

    def named(sources: list[pa.Table], columns: Iterable[str]) -> list[str]:
        return sorted({tables.same_model.get(name, name) for name in distinct(sources, columns)})

    rated = [tables.judgments, tables.scores]
    judges = named(rated, ["judge"])
    # A model that nobody judged has no part in the report.
    others = named(
        [*(rated if judges else [tables.labels, tables.responses]), tables.items], MODEL_COLUMNS
    )
    return judges, list(dict.fromkeys([*judges, *others]))


def _datasets(
    paths: Mapping[TableName, list[str]], entry: Mapping[str, Any], tables: Tables, folder: Path
) -> Iterator[str]:
    """Yield the `datasets` section: the user's files if they make a dataset, or an example."""
    example = "datasets:\n  main: {items: items.jsonl, responses: responses.jsonl}\n"
    yield "\n# Each is a file, a folder or a glob, or a list of them.\n"
    if not paths:
        yield example
    elif tables.items:
        yield "datasets:\n  main:\n"
        for kind, sources in paths.items():
            yield f"    {kind}: {scalar_or_list([_relative(each, folder) for each in sources])}\n"
        yield from (
            f"    {key}: {scalar(entry[key])}\n" for key in ("judge", "model") if entry[key]
        )
        if mapped := [
            f"{scalar(ours)}: {scalar(yours)}" for ours, yours in entry["columns"].items()
        ]:
            yield f"    columns: {{{', '.join(mapped)}}}\n"
    else:
        yield "".join(f"# {line}" for line in example.splitlines(keepends=True))


def _relative(source: str, folder: Path) -> str:
    return source if "://" in source else os.path.relpath(os.path.expanduser(source), folder)


def _write(texts: Mapping[Path, str], force: bool) -> None:
    from voirdire.store.storage import Storage

    folder = Storage(next(iter(texts)).parent)
    folder.check_replaceable([_SCHEMA_FILE])
    for path, text in texts.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("w" if force else "x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise InputError(f"{path}: it cannot be written: {error.strerror}.") from None
    folder.write(_SCHEMA_FILE, schema_text().encode())
