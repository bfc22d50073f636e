"""Reading and checking a sweep file, or the lineage in one."""

import glob
import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from voirdire.config import checks
from voirdire.config.lineage import Lineage
from voirdire.config.placeholders import unfilled_placeholders
from voirdire.config.read_yaml import Document, Key, read_document
from voirdire.config.sweep import Sweep
from voirdire.errors import InputError

_MAX_ERRORS = 10

Check = Callable[[Sweep], Iterable[checks.Problem]]


def load_sweep(path: str | os.PathLike[str], *further: Check) -> Sweep:
    """Return the validated sweep in a YAML or JSON file, with its paths made absolute.

    It does not look at the environment or the datasets, which not every command needs.
    """
    sweep = _checked(_read(path), str(path), lambda sweep: _sweep_errors(sweep, further))
    sweep = _with_absolute_paths(sweep, Path(path).absolute().parent)
    sweep._source = str(path)
    return sweep


def check_sweep(sweep: Sweep, *further: Check) -> None:
    """Raise InputError unless the sections of a sweep built in Python agree with each other."""
    if problems := list(_sweep_errors(sweep, further)):
        raise _error(problems, sweep.source, {})


def load_lineage(source: str | os.PathLike[str] | Mapping[str, Any]) -> Lineage:
    """Return the lineage in a sweep file, in a file with just `models:`, or in a mapping.

    The mapping may be what such a file holds, or what stands under its `models:`.
    """
    if isinstance(source, Mapping):
        whole = source if "models" in source else {"models": source}
        if isinstance(whole["models"], Mapping):
            whole = {**whole, "models": {k: _plain(v) for k, v in whole["models"].items()}}
        name, document = "the lineage", Document(whole, {})
    else:
        name, document = str(source), _read(source)
    sweep = _checked(document, name, checks.lineage_errors)
    return Lineage(sweep.models, sweep.kin)


def _sweep_errors(sweep: Sweep, further: Iterable[Check]) -> Iterator[checks.Problem]:
    for check in checks.sweep_errors, *further:
        yield from check(sweep)
    for name, dataset in sweep.datasets.items():
        for key in ("task", "instruction") if dataset.write else ():
            for _, problem in unfilled_placeholders(getattr(dataset.write, key) or "", ()):
                yield ("datasets", name, "write", key), problem


def _plain(model: object) -> object:
    return model.model_dump() if isinstance(model, BaseModel) else {} if model is None else model


def _read(path: str | os.PathLike[str]) -> Document:
    try:
        return read_document(Path(path), Sweep)
    except InputError as error:
        place, colon, problem = str(error).partition(": ")
        raise InputError(place + colon + checks.without_keys(problem)) from None


def _checked(document: Document, name: str, check: Check) -> Sweep:
    try:
        sweep = Sweep.model_validate(document.value)
    except ValidationError as error:
        problems = list(checks.schema_errors(error))
    else:
        problems = list(check(sweep))
    if problems:
        raise _error(problems, name, document.lines)
    return sweep


def _error(problems: list[checks.Problem], name: str, lines: Mapping[Key, int]) -> InputError:
    errors, messages = list(dict.fromkeys(problems)), []
    for key, problem in errors[:_MAX_ERRORS]:
        known = (key[:n] for n in range(len(key), 0, -1) if key[:n] in lines)
        line = next((f", line {lines[each]}" for each in known), "")
        path = "".join(f"[{s}]" if isinstance(s, int) else f".{s[:200]}" for s in key)
        messages.append(
            f"{name}{line}: " + checks.without_keys(f"{path[1:] or 'the file'}: {problem}")
        )
    if len(errors) > _MAX_ERRORS:
        messages.append(f"And {len(errors) - _MAX_ERRORS:,} more.")
    return InputError("\n".join(messages))


def _with_absolute_paths(sweep: Sweep, folder: Path) -> Sweep:
    def absolute(path: str) -> str:
        if not path or "://" in path:
            return path
        path = os.path.expanduser(path)
        # The sweep file may come from Windows, and macOS decomposes accents in file names.
        spellings = (path, unicodedata.normalize("NFD", path))
        path = next((p for p in spellings if os.path.exists(folder / p)), path.replace("\\", "/"))
        is_glob = glob.escape(path) != path and not os.path.exists(folder / path)
        return os.path.normpath(os.path.join(glob.escape(str(folder)) if is_glob else folder, path))

    located = map_inputs(sweep, lambda path, key: absolute(path))
    return located.model_copy(update={"cache": sweep.cache and absolute(sweep.cache)})


def map_inputs(sweep: Sweep, change: Callable[[str, str], str]) -> Sweep:
    """Return the sweep with `change(path, key)` in place of the path of each file that it reads."""

    def each(paths: str | tuple[str, ...], key: str) -> str | tuple[str, ...]:
        return (
            change(paths, key) if isinstance(paths, str) else tuple(change(p, key) for p in paths)
        )

    def changed(section: BaseModel, keys: Iterable[str]) -> BaseModel:
        paths = {key: each(given, key) for key in keys if (given := getattr(section, key))}
        return section.model_copy(update=paths)

    def with_own_files(setup: BaseModel) -> BaseModel:
        if scoring := getattr(setup, "scoring", None):
            setup = setup.model_copy(update={"scoring": with_own_files(scoring)})
        return changed(setup, ("system", "prompt"))

    tables = ("items", "responses", "labels", "scores", "judgments", "tests")
    datasets = {name: changed(files, tables) for name, files in sweep.datasets.items()}
    prompts = changed(sweep.prompts, type(sweep.prompts).model_fields)
    models = {name: with_own_files(model) for name, model in sweep.models.items()}
    return sweep.model_copy(update={"datasets": datasets, "prompts": prompts, "models": models})
