"""People's answers, read from filled-in sheets or a page's saved files, and kept with the key.

A spreadsheet's rows have no name on them, so each file counts as one person. A page saves the same
columns, with who answered each row and when, so that a person's later answer replaces the earlier.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, Self

from voirdire.errors import InputError
from voirdire.pipeline.review_sheet import (
    CODE_COLUMNS,
    RESPONSE_COLUMNS,
    WHICH_IS_BETTER,
    ReviewSheet,
    Subject,
)
from voirdire.report.formatting import count, listing
from voirdire.store.json_files import read_json_file, write_json_file
from voirdire.store.storage import Storage
from voirdire.tables.cells import is_number, parse_ids, truth, without_missing
from voirdire.tables.files import find_files, read_raw_table
from voirdire.tables.raw_table import RawTable, short_repr
from voirdire.tables.schema import SCHEMAS, Winner
from voirdire.textio.names import normalize_key

PAGE_SUFFIXES = (".html", ".htm")
SAVED_FORMAT = 1
"""The version of the file that a page saves, which each row has as `voirdire_format`."""

Answer = str | dict[str, Any]
"""A pair's winner, or a response's `criterion` and `score`."""

_KEY_FILE = "review.json"
_WINNERS: dict[str, Winner] = {"a": "first", "b": "second", "tie": "tie", "t": "tie"}
_HEADINGS = (
    *CODE_COLUMNS.values(),
    "request",
    *(name for names in RESPONSE_COLUMNS.values() for name in names),
    WHICH_IS_BETTER.heading,
    "notes",
)


class Entry(NamedTuple):
    """One person's answers on one case. Only a page says who that was, and when."""

    code: str
    answers: list[Answer]
    annotator: str | None = None
    time: str = ""
    """In UTC, and in one form, so that a later time sorts later. Empty if it was never answered."""
    browser: str | None = None
    """A random id, which shows that two people may have typed the same name."""

    @property
    def person(self) -> str:
        """One form for `Ada King` and `ada  king`, as on the page."""
        return " ".join((self.annotator or "").lower().split())


@dataclass
class ReviewKey:
    """A folder's review.json: the cases behind the codes, and the answers that were read so far."""

    pairs: dict[str, dict[str, Any]] = field(default_factory=dict)
    responses: dict[str, dict[str, Any]] = field(default_factory=dict)
    labels: dict[str, list[Answer]] = field(default_factory=dict)
    """The answers from spreadsheets, by code."""
    annotators: dict[str, dict[str, dict[str, Any]]] = field(default_factory=dict)
    """The latest `answers` from pages with their `time`, by person and code."""

    @classmethod
    def read(cls, folder: Storage) -> Self:
        stored = read_json_file(folder, _KEY_FILE)
        return cls(*(stored.get(name, {}) for name in vars(cls())))

    def write(self, folder: Storage) -> None:
        write_json_file(folder, _KEY_FILE, **vars(self))

    def cases(self, subject: Subject) -> dict[str, dict[str, Any]]:
        return self.pairs if subject == "pairs" else self.responses

    def case(self, code: str) -> dict[str, Any]:
        return self.pairs.get(code) or self.responses[code]

    def add_sheet(self, sheet: ReviewSheet) -> None:
        self.cases(sheet.subject).update(sheet.cases)

    def add_answers(self, entries: Sequence[Entry]) -> None:
        """Keeps the answers, so that later sheets leave their cases out."""
        unnamed = defaultdict[str, list[Answer]](list)
        for entry in entries:
            if entry.annotator and entry.time:
                own = self.annotators.setdefault(entry.person, {})
                if entry.time >= own.get(entry.code, {}).get("time", ""):
                    own[entry.code] = {"time": entry.time, "answers": entry.answers}
            elif entry.answers:
                unnamed[entry.code] += entry.answers
        self.labels |= unnamed

    def label_row(self, code: str, answer: Answer) -> dict[str, Any]:
        """Returns an answer as a row of the labels table."""
        about = {k: v for k, v in self.case(code).items() if k in SCHEMAS["labels"].names}
        return about | (answer if isinstance(answer, dict) else {"winner": answer})

    def label_rows(self) -> list[dict[str, Any]]:
        """Returns all the answers so far as rows of the labels table."""
        named = (
            (code, each["answers"])
            for own in self.annotators.values()
            for code, each in own.items()
        )
        answered = *self.labels.items(), *named
        return [self.label_row(code, each) for code, answers in answered for each in answers]


def read_sheets(
    sources: Sequence[str], key: ReviewKey, folder: Storage
) -> tuple[list[Entry], list[str]]:
    """Returns every row of the files, with only a person's latest on each case, and warnings."""
    if not key.pairs and not key.responses:
        raise InputError(
            f"{folder.location} has no {_KEY_FILE}. Give the --out that the sheet was written with."
        )
    paths = dict.fromkeys(path.resolve() for source in sources for path in find_files(source))
    found = [entry for path in paths for entry in _entries(path, key, folder)]
    entries = [entry for entry in found if not entry.annotator]
    saves = defaultdict[tuple[str, str], list[Entry]](list)
    for entry in found:
        if entry.annotator:
            saves[entry.person, entry.code].append(entry)
    entries += (max(each, key=lambda entry: entry.time) for each in saves.values())
    return entries, list(_warnings(entries, saves, key))


def _warnings(
    entries: Sequence[Entry], saves: Mapping[tuple[str, str], Sequence[Entry]], key: ReviewKey
) -> Iterator[str]:
    names = {entry.person: entry.annotator for entry in entries}
    twice = Counter(
        person
        for (person, _), each in saves.items()
        if len({entry.browser for entry in each if entry.answers}) > 1
    )
    for person, cases in twice.items():
        yield (
            f"{names[person]} labelled {count(cases, 'case')} in more than one browser, and the "
            "later answers count. If those are two people, change `annotator` in one's file."
        )
    if earlier := sorted(key.annotators.keys() - names.keys()):
        yield (
            f"The figures also count the labels that were read earlier from {listing(earlier)}. "
            "To have those in the labels file too, give all the saved files at once."
        )
    if blank := sum(not entry.answers for entry in entries):
        yield f"{count(blank, 'row')} {'has' if blank == 1 else 'have'} no label yet."


def _entries(path: Path, key: ReviewKey, folder: Storage) -> Iterator[Entry]:
    """Yields each row of one file."""
    if path.suffix.lower() in PAGE_SUFFIXES:
        raise InputError(
            f"{path}: this is the page to label in, and it holds no labels. Open it in the browser "
            "that was used to label, press Save labels, and give the .json file that it downloads."
        )
    sheet, _ = read_raw_table(path, _HEADINGS, id_fields=CODE_COLUMNS.values())
    if not sheet.headers:
        raise InputError(f"{sheet.name}: it is empty. Save it again.")
    is_saved = sheet.has("voirdire_format")
    signatures = _signatures(sheet) if is_saved else [(None, "", None)] * sheet.length
    of_pairs = sheet.has("pair") or sheet.has(WHICH_IS_BETTER.heading)
    subject: Subject = "responses"
    if of_pairs or not (key.responses or sheet.has("code")):
        subject = "pairs"
    noun, known = CODE_COLUMNS[subject], key.cases(subject)
    headings = {code: _headings(case) for code, case in known.items()}
    _require(sheet, noun)
    codes, place = parse_ids(sheet, noun).to_pylist(), f"{folder.location}/{_KEY_FILE}"
    if is_saved and not known.keys() & codes:
        raise InputError(
            f"{sheet.name}: it was saved from another sheet, since none of its cases is in "
            f"{place}. Give the --out that its page was written with."
        )
    cells = {
        name: without_missing(parse_ids(sheet, name)).to_pylist()
        for name in dict.fromkeys(name for names in headings.values() for name in names)
        if sheet.has(name)
    }
    seen = set()
    for row, (code, signature) in enumerate(zip(codes, signatures, strict=True)):
        _require(sheet, *headings.get(code, ()))
        given = {name: each[row] for name, each in cells.items() if each[row]}
        if given and (code not in known or (code, signature) in seen):
            problem = "appears twice" if code in known else f"is not in {place}"
            raise sheet.error(row, f"the {noun} {short_repr(code)} {problem}. Restore that cell.")
        if given and is_saved and not signature[1]:
            raise sheet.error(row, "it has an answer and no `time`. Save it from the page again.")
        if given:
            seen.add((code, signature))
        if code in known:
            answers = [_answer(sheet, row, known[code], *each) for each in given.items()]
            yield Entry(code, answers, *signature)


def _headings(case: Mapping[str, Any]) -> list[str]:
    return list(case.get("columns", [WHICH_IS_BETTER.heading]))


def _signatures(sheet: RawTable) -> Sequence[tuple[str | None, str, str | None]]:
    """Returns the annotator, the time and the browser of each row that a page saved."""
    for row, version in enumerate(parse_ids(sheet, "voirdire_format", required=True).to_pylist()):
        if version != str(SAVED_FORMAT):
            raise sheet.error(
                row,
                f"it is in format {short_repr(version)}, and this voirdire reads format "
                f"{SAVED_FORMAT}. Upgrade voirdire.",
            )
    _require(sheet, "annotator", "time")
    times = []
    for row, time in enumerate(without_missing(parse_ids(sheet, "time")).to_pylist()):
        try:
            times.append(_in_utc(datetime.fromisoformat(time)) if time else "")
        except (ValueError, OverflowError):
            problem = f"`time` is {short_repr(time)}. Save the file from the page again."
            raise sheet.error(row, problem) from None
    people = parse_ids(sheet, "annotator", required=True).to_pylist()
    return list(zip(people, times, parse_ids(sheet, "browser").to_pylist(), strict=True))


def _in_utc(time: datetime) -> str:
    aware = time if time.tzinfo else time.replace(tzinfo=UTC)
    return aware.astimezone(UTC).isoformat(timespec="milliseconds")


def _require(sheet: RawTable, *names: str) -> None:
    if missing := next((name for name in names if not sheet.has(name)), None):
        raise InputError(f"{sheet.name}: the column {missing!r} is missing. Restore it.")


def _answer(sheet: RawTable, row: int, case: Mapping[str, Any], heading: str, cell: str) -> Answer:
    if "first" in case:
        wanted = "A, B or tie"
        if winner := _WINNERS.get(normalize_key(cell).removeprefix("response")):
            return winner
    else:
        wanted = "pass or fail" if case["pass_fail"] else "a number"
        if (score := _score(cell, case["pass_fail"])) is not None:
            criterion = case["columns"].get(heading, heading.rpartition(" (")[0])
            return {"criterion": criterion, "score": score}
    raise sheet.error(row, f"{short_repr(cell)} is not a label. Write {wanted}, or nothing.")


def _score(answer: str, pass_fail: bool) -> float | None:
    if not pass_fail:
        return float(number) if is_number(number := answer.replace(",", ".")) else None
    word = answer.lower().rstrip(".!")
    passed = {"p": True, "ok": True}.get(word, truth(word))
    return None if passed is None else float(passed)
