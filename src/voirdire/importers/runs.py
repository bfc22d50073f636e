"""Names for what several runs of an evaluation hold, which no one file can settle.

Only all the files together show whether a task's argument chose its questions or changed how the
model answers, which settings tell two runs of a model apart, and whether an id kept its question.
"""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from itertools import chain, count
from typing import Any

from voirdire.importers.context import Candidate, ImportContext, Run, Settings
from voirdire.tables.raw_table import short_repr
from voirdire.textio.names import normalize_name

PROMPT = ""
"""The setting that holds a prompt's label, which is shown with no name before it."""

_MAX_SHOWN = 40
SECRET = re.compile(r"key$|token$|secret|passw|credential|authoriz|auth$|cookie", re.IGNORECASE)
_WORD = r"(?:[^\W\d_]{1,20}|[^\W_]{1,5})"
_PLAIN_WORDS = re.compile(rf"{_WORD}(?:[ _./-]{_WORD})*")


def add_runs(runs: Sequence[Run], stated: Collection[str]) -> Iterator[ImportContext]:
    """Yield each run's file with its rows. An items table has the last word on `stated` ids."""
    groups = _with_same_questions(runs)
    _name_datasets(groups)
    _name_candidates(groups)
    datasets = defaultdict[str | None, list[Run]](list)
    for run in runs:
        datasets[run.dataset].append(run)
    for members in datasets.values():
        _match_items(members, stated)
        _share_prompts(members)
    for run in runs:
        for item in run.items:
            cells = {"unit": item.unit, "prompt": item.prompt, "answer": item.answer}
            run.file.add_derived("items", item.row, dataset=run.dataset, item=item.id, **cells)
        run.add_rows(runs)
        yield run.file


def item_name(question: str) -> str:
    """Return the id of an item that has none but its text."""
    text = normalize_name(question).strip("\ufeff\u200b")
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
    return text if len(text) <= 200 else f"{text[:60]}... {digest}"


def variant_names(model: str, settings: Sequence[Settings], labels: Sequence[str]) -> list[str]:
    """Name a model's experiments by the settings in which they differ, or else by their labels."""
    names = _suffixed([model] * len(settings), settings, _distinguishing(settings))
    if len(set(names)) < len(names):
        names = [model if label == model else f"{model} ({label})" for label in labels]
    return _numbered(names)


def _with_same_questions(runs: Sequence[Run]) -> list[list[Run]]:
    """Group the runs of a task that have the same arguments, or mostly the same questions."""
    alike = defaultdict[Hashable, list[Run]](list)
    for run in runs:
        alike[run.task, _canonical(run.arguments) if run.task else id(run)].append(run)
    groups: list[tuple[list[Run], set[tuple[str, str]]]] = []
    for members in alike.values():
        asked = {(item.unit, item.question) for run in members for item in run.items}
        for group, known in groups:
            shared, fewer = len(asked & known), min(len(asked), len(known))
            if group[0].task == members[0].task and 2 * shared > fewer:
                group += members
                known |= asked
                break
        else:
            groups.append((members, asked))
    return [group for group, _ in groups]


def _name_datasets(groups: Sequence[list[Run]]) -> None:
    """Name each set of a task's questions after the arguments that chose it, if it has several."""
    tasks = defaultdict[str, list[list[Run]]](list)
    for group in groups:
        if group[0].task and any(run.items for run in group):
            tasks[group[0].task].append(group)
    for task, subsets in tasks.items():
        arguments = [_common([run.arguments for run in group]) for group in subsets]
        names = _suffixed([task] * len(subsets), arguments, _distinguishing(arguments))
        for group, name in zip(subsets, _numbered(names), strict=True):
            for run in group:
                run.dataset = name


def _name_candidates(groups: Sequence[list[Run]]) -> None:
    """Add to a candidate's name the settings in which its runs on the same questions differ."""
    by_name = defaultdict[str, list[Candidate]](list)
    keys = defaultdict[str, dict[str, None]](dict)
    for group in groups:
        rivals = defaultdict[str, list[Candidate]](list)
        for run in group:
            for candidate in run.candidates:
                rivals[run.file.resolve(candidate.name)].append(candidate)
        prompts = {each.settings.get(PROMPT) for run in group for each in run.candidates}
        for name, candidates in rivals.items():
            by_name[name] += candidates
            keys[name] |= dict.fromkeys([PROMPT] if len(prompts) > 1 else [])
            keys[name] |= dict.fromkeys(_distinguishing([each.settings for each in candidates]))
    every = [each.settings for run in chain(*groups) for each in run.candidates]
    for name, candidates in by_name.items():
        stems, settings = [each.name for each in candidates], [c.settings for c in candidates]
        names = _suffixed(stems, settings, list(keys[name]), every)
        for candidate, suffixed in zip(candidates, names, strict=True):
            candidate.name = suffixed
    for run in chain(*groups):
        names = _numbered([each.name for each in run.candidates])
        for candidate, name in zip(run.candidates, names, strict=True):
            candidate.name = run.file.add_variant(name, candidate.model)


def _match_items(runs: Sequence[Run], stated: Collection[str]) -> None:
    """Give another id to each item whose id has another question in an earlier run."""
    questions: dict[str, str] = {}
    units = defaultdict[str, list[str]](list)
    for run in runs:
        asked = {item.unit: item.question for item in reversed(run.items)}
        moved, added = {}, []
        changed = [u for u, q in asked.items() if questions.get(u, q) != q and u not in stated]
        taken = asked.keys() - changed
        for unit in reversed(changed):
            # Shuffling a dataset that has no ids puts its questions under one another's ids.
            if not (new := next((u for u in units[asked[unit]] if u not in taken), None)):
                versions = (f"{unit}/version-{number}" for number in count(2))
                added.append(new := next(u for u in versions if u not in questions))
            moved[unit] = new
            taken.add(new)
        for unit, question in reversed(asked.items()):
            if (new := moved.get(unit, unit)) not in questions:
                questions[new] = question
                units[question].append(new)
        for item in (each for each in run.items if each.unit in moved):
            item.id, item.unit = moved[item.unit] + item.id[len(item.unit) :], moved[item.unit]
        if added:
            run.file.note(
                f"items whose id has another question in an earlier file: {len(added):,}. They "
                f"are kept apart, the first as {short_repr(added[0])}, so runs are compared only "
                "on the questions that they share."
            )


def _share_prompts(runs: Sequence[Run]) -> None:
    """Let an item's question be its prompt, if runs put it to their models in different words."""
    items = [item for run in runs for item in run.items]
    versions = Counter(item for item, _ in {(each.id, each.prompt) for each in items})
    first = {item.id: item for item in reversed(items)}
    for item in (each for each in items if versions[each.id] > 1):
        item.prompt = first[item.id].question


def _distinguishing(settings: Sequence[Settings]) -> list[str]:
    """Return the keys that differ. One with values that cannot be shown is kept only if needed."""
    keys = dict.fromkeys(key for each in settings for key in each if not SECRET.search(key))
    values = {key: [_canonical(each.get(key)) for each in settings] for key in keys}
    varied = [key for key in keys if len(set(values[key])) > 1]
    kept = [key for key in varied if all(_shown(key, each.get(key)) for each in settings)]

    def kinds(chosen: list[str]) -> int:
        return len(set(zip(*(values[key] for key in chosen), strict=True)))

    for key in varied:
        if kinds([*kept, key]) > kinds(kept):
            kept.append(key)
    return kept


def _suffixed(
    names: Sequence[str],
    settings: Sequence[Settings],
    keys: Sequence[str],
    every: Sequence[Settings] = (),
) -> list[str]:
    """Put settings after each name. A value that cannot be shown has its number among `every`."""
    order = {
        key: list(dict.fromkeys(_canonical(each[key]) for each in every or settings if key in each))
        for key in keys
    }

    def label(key: str, value: Any) -> str:
        return _shown(key, value) or f"{key or 'prompt'} {order[key].index(_canonical(value)) + 1}"

    labels = ([label(k, each[k]) for k in keys if each.get(k) is not None] for each in settings)
    return [f"{n} ({', '.join(ls)})" if ls else n for n, ls in zip(names, labels, strict=True)]


def _shown(key: str, value: Any) -> str | None:
    """Return a setting as a name shows it, or None if it is long or may be a path or a key."""
    text = str(value)
    if key == PROMPT:
        return text if len(text) <= _MAX_SHOWN and text.isprintable() else None
    is_plain = isinstance(value, int | float) or _PLAIN_WORDS.fullmatch(text[: _MAX_SHOWN + 1])
    return f"{key}={text}" if is_plain and len(text) <= _MAX_SHOWN else None


def _numbered(names: Sequence[str]) -> list[str]:
    return [f"{name} #{n + 1}" if name in names[:n] else name for n, name in enumerate(names)]


def _common(settings: Sequence[Settings]) -> Settings:
    return {k: v for k, v in settings[0].items() if all(each.get(k) == v for each in settings)}


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=str)
