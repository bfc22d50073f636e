"""The error for a file that is not understood: its columns, one row, and a likely mapping."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any

from voirdire.config.checks import without_keys
from voirdire.config.model_names import family_and_series
from voirdire.errors import InputError, LayoutError
from voirdire.importers.answer_columns import ANSWER, column_pairs
from voirdire.importers.column_mapping import CONSTANT, ROW_NUMBER, ColumnMapping
from voirdire.importers.field_paths import all_verdicts
from voirdire.importers.runs import SECRET
from voirdire.tables.cells import decoded, is_number, sample
from voirdire.tables.columns import TRUTH_WORD, missing_columns, table_of
from voirdire.tables.failures import failure_columns
from voirdire.tables.order import order_columns
from voirdire.tables.raw_table import RawTable, short_repr
from voirdire.tables.schema import COLUMNS, TableName
from voirdire.tables.scores import is_score
from voirdire.tables.verdicts import is_winner
from voirdire.textio.names import words_in

Fields = dict[str, list[Any]]
"""The first cells of each column or nested field, by its path."""

_MAX_SHOWN, _MAX_DEPTH = 25, 3
_ID = "(id|idx|index|number|no|uid|uuid)"
# Each pattern matches the words of a field's path, and the earlier ones are preferred.
_ROLES = {
    "item": (
        f"(.* )?((question|prompt|item|example|sample|task|case|ticket|query|test|pair) {_ID})",
        f"(.* )?(item|qid|ticket|(conversation|trace|row) {_ID})|{_ID}",
    ),
    "prompt": (r"(?!judge)(.* )?(question|prompt|input|instruction|query|request)( text)?",),
    "judge": ("(.* )?(judge|grader|evaluator)( model| name| llm| id)*",),
    "model": ("(.* )?(model|system|candidate|bot|generator|variant)( name| id)?",),
    "criterion": ("(.* )?(criterion|criteria|aspect|dimension|metric)( name)?",),
    "text": (f"(?!judge|ref|gold|expected)(.* )?({ANSWER.pattern})( text)?",),
}
_VERDICT = re.compile(
    "winner|verdict|prefer|choice|chosen|better|vote|decision|judg|grade|score|rating|label|pass"
)
_PERSON = re.compile(r"\b(ann|annotat|rater|reviewer|expert|person|people|manual)")
_MEASUREMENT = re.compile(
    rf"\b({_ID}|time|ms|seconds|latency|tokens?|cost|len|length|count|turn|year|seed|round|run"
    r"|temperature|confidence|version|annotator|agreement|unnamed)\b"
)


def layout_error(raw: RawTable, kind: TableName | None, mapping: ColumnMapping) -> LayoutError:
    """Describe a file that is not this table, or any. `raw` is already under the mapping."""
    lines = [f"{raw.name}: {_problem(raw, kind)}"]
    if unused := mapping.unused(raw, kind):
        lines.append(unused)
    if raw.length:
        lines += [f"Its columns, with their cells at {raw.where(0)}:", *_first_row(raw)]
    else:
        lines.append(f"It has {', '.join(map(short_repr, raw.headers[:_MAX_SHOWN])) or 'none'}.")
    is_misplaced = (
        kind and table_of(raw) and not {"judge", "model"} >= {*missing_columns(raw, kind)}
    )
    guess = {} if is_misplaced or not raw.length else _guess(raw, kind)
    return LayoutError.of(without_keys("\n".join(lines)), guess)


def _problem(raw: RawTable, kind: TableName | None) -> str:
    if kind is None:
        return "its columns are not those of any table or format that we know."
    missing = missing_columns(raw, kind)
    wanted, fix = ", ".join(f"`{name}`" for name in missing), ""
    if missing[-1] == "winner" and kind == "judgments":
        wanted += " (or `p_first` and `p_second`)"
    if kind == "labels" and {"first", "second", "winner"} <= {*missing}:
        wanted += ", or `model` and `score` if they are on single responses"
    elif missing == ["judge"]:
        fix = " If one judge gave them all, name it with --judge. If people did, use --labels."
    elif missing == ["model"]:
        fix = " If one model wrote all the responses, name it with --model."
    elif missing == ["judge", "model"]:
        fix = " If there is one of each, name them with --judge and --model."
    elif other := table_of(raw):
        fix = f" If it holds {other}, give it as {other}. Otherwise add what is missing."
    return f"{kind} need the column{'s' * (len(missing) > 1)} {wanted}.{fix}"


def _first_row(raw: RawTable) -> Iterator[str]:
    first, headers = raw.take([0]), raw.headers[:_MAX_SHOWN]
    for header in headers:
        cell = "?"
        with suppress(InputError):
            cell = short_repr(_hidden(header, first.values(header)[0]))
        yield f"  {short_repr(header):<{min(max(map(len, headers)) + 3, 30)}} {cell}"
    if more := len(raw.headers) - len(headers):
        yield f"  and {more:,} more"


def _hidden(name: str, cell: Any, depth: int = 0) -> Any:
    if SECRET.search(name) or depth > _MAX_DEPTH:
        return "[hidden]"
    if isinstance(cell := decoded(cell), dict):
        return {key: _hidden(str(key), each, depth + 1) for key, each in cell.items()}
    return [_hidden("", each, depth + 1) for each in cell[:7]] if isinstance(cell, list) else cell


def _guess(raw: RawTable, kind: TableName | None) -> dict[str, str]:
    """Return a mapping under which the file has all that a table needs, or else none."""
    marks = {*failure_columns(raw), *order_columns(raw)}
    spare = [h for h in raw.headers if h.strip() and h.lower() not in COLUMNS and h not in marks]
    fields = dict(_flattened({header: sample(raw, header) for header in spare}))
    guess = {} if kind in ("scores", "responses", "items") else _sides(raw, fields)
    on_pairs = kind == "judgments" or bool(guess) or raw.has("first") or raw.has("winner")
    roles = ("item", "prompt", "judge", *(() if on_pairs else ("model", "criterion", "text")))
    for role in (each for each in roles if not raw.has(each)):
        if path := _take(fields, role):
            guess[role] = path
    if not raw.has("item") and "item" not in guess:
        guess |= {"prompt": "prompt"} if raw.has("prompt") else {}
        guess["item"] = guess.get("prompt", ROW_NUMBER)
    if kind == "labels" and guess.get("item") == ROW_NUMBER:
        return {}  # A label's row says nothing of the verdict that it belongs to.
    needed = {"items": ["prompt"], "responses": ["text"]}.get(kind or "", [])
    if not needed:
        needed = ["winner" if on_pairs else "score"]
        models = {
            str(c) for side in ("first", "second") for c in sample(raw, guess.get(side, side))
        }
        if kind != "labels" or not raw.has(needed[0]):
            guess |= _verdict_columns(raw, fields, needed[0], models, kind == "labels")
    if not all(raw.has(name) or name in guess for name in needed):
        return {}
    names = ["first", "second"] if on_pairs else [] if kind == "items" else ["model"]
    names += ["judge"] if kind in (None, "scores", "judgments") else []
    for name in names:
        is_found = f"{name}_text" in guess or any(f"{{{name}" in each for each in guess.values())
        if not raw.has(name) and not is_found:
            guess.setdefault(name, CONSTANT + name.upper())
    return {f"labels.{key}" if kind == "labels" else key: path for key, path in guess.items()}


def _flattened(fields: Fields, depth: int = 0) -> Iterator[tuple[str, list[Any]]]:
    for path, given in fields.items():
        cells = list(map(decoded, given))
        is_nested = cells and all(isinstance(cell, Mapping) for cell in cells)
        if is_nested and depth < _MAX_DEPTH and not _is_verdict(path, cells, "score", set()):
            keys = list(cells[0])[:_MAX_SHOWN]
            inner = {f"{path}.{k}": [c[k] for c in cells if c.get(k) is not None] for k in keys}
            yield from _flattened(inner, depth + 1)
        elif cells and not SECRET.search(path):
            yield path, cells


def _sides(raw: RawTable, fields: Fields) -> dict[str, str]:
    found: dict[str, str] = {}
    for pair in column_pairs(fields):
        cells = [cell for path in pair for cell in fields.get(path, ())]
        is_text = all(isinstance(cell, str) for cell in cells)
        if is_text and not all(is_score(cell) or is_winner(cell) for cell in cells):
            is_answer = ANSWER.search(pair[0].lower()) and "model" not in pair[0].lower()
            keys = ("first_text", "second_text") if is_answer else ("first", "second")
            if keys[0] not in found and not raw.has(keys[0]):
                found |= dict(zip(keys, pair, strict=True))
    for path in found.values():
        fields.pop(path, None)
    return found


def _take(fields: Fields, role: str) -> str | None:
    """Remove and return the field that is named as this column of ours often is."""
    for pattern in _ROLES[role]:
        for path, cells in fields.items():
            is_name = not all(is_score(str(cell)) or is_winner(str(cell)) for cell in cells)
            if re.fullmatch(pattern, " ".join(words_in(path))) and (is_name or role == "item"):
                del fields[path]
                return path
    return None


def _verdict_columns(
    raw: RawTable, fields: Fields, ours: str, models: set[str], by_people: bool
) -> dict[str, str]:
    paths = [path for path, cells in fields.items() if _is_verdict(path, cells, ours, models)]
    # A column that is named as a verdict may hold the user's own words.
    named = (path for path in fields if _VERDICT.search(path.lower()) or _is_persons(path))
    paths = paths or [path for path in named if _is_few(fields[path])]
    people = list(filter(_is_persons, paths)) or (paths if by_people else [])
    judged = [] if raw.has(ours) or by_people else [path for path in paths if path not in people]
    if not judged and not raw.has(ours) and not by_people:
        judged, people = people[:1], people[1:]
    is_judges = ours == "winner" or all(map(_names_judge, judged))
    guess = {ours: _pattern(judged, "judge" if is_judges else "criterion")} if judged else {}
    if people:
        is_criteria = len(judged) > 1 and not is_judges
        is_criteria |= ours == "score" and not all(map(_is_persons, people))
        guess[ours if by_people else f"labels.{ours}"] = _pattern(
            people, "criterion" if is_criteria else "annotator"
        )
    return guess


def _is_verdict(path: str, cells: Sequence[Any], ours: str, models: set[str]) -> bool:
    values = {str(value).strip() for value in all_verdicts(cells) if value is not None}
    if not values or _MEASUREMENT.search(" ".join(words_in(path))):
        return False
    if ours == "winner":
        return all(value in models or is_winner(value) for value in values)
    is_small = all(not is_number(value) or 0 <= float(value) <= 10 for value in values)
    return all(map(is_score, values)) and (is_small or bool(_VERDICT.search(path.lower())))


def _is_few(cells: Sequence[Any]) -> bool:
    return len({*map(str, cells)}) <= 10 and all(len(str(cell)) <= 30 for cell in cells)


def _is_persons(path: str) -> bool:
    words = " ".join(words_in(path))
    return bool(TRUTH_WORD.search(words) or _PERSON.search(words)) and "judge" not in words


def _names_judge(path: str) -> bool:
    return bool(re.fullmatch(r"(judge|grader).?\w", path.lower())) or any(
        family_and_series(word)[0] or word == "gpt" for word in words_in(path)
    )


def _pattern(paths: Sequence[str], placeholder: str) -> str:
    """Write several paths as one, with a placeholder for the words in which they differ."""
    if len(paths) == 1:
        return paths[0]
    start = _shared_words(paths)
    end = _shared_words([path[::-1] for path in paths])[::-1]
    names = (path[len(start) : len(path) - len(end)] for path in paths)
    return f"{start}{{{placeholder}:{'|'.join(names)}}}{end}"


def _shared_words(paths: Sequence[str]) -> str:
    """Return the whole words with which all the paths begin."""
    words = zip(*(re.findall(r"[^ _.-]*[ _.-]", path) for path in paths), strict=False)
    return "".join(each[0] for each in takewhile(lambda each: len(set(each)) == 1, words))
