"""Blinded review sheets: responses or pairs for people to label, and their labels read back.

A sheet shows neither which model wrote a response nor why a pair was picked. The key to both is
stored in the output folder.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import pyarrow as pa

from voirdire.analysis.build import build_report
from voirdire.analysis.data import AnalysisData
from voirdire.analysis.labels.doubts import doubted_labels
from voirdire.config.sweep import DEFAULT_RESAMPLES
from voirdire.errors import InputError, did_you_mean
from voirdire.judging.item_responses import ItemResponses
from voirdire.pipeline.inputs import SweepInputs
from voirdire.pipeline.review_sample import Case, Sampler
from voirdire.report.formatting import count
from voirdire.report.overview import Overview
from voirdire.store.json_files import read_json_file, write_json_file
from voirdire.store.results import read_input, read_snapshot
from voirdire.store.storage import Storage
from voirdire.tables.cells import is_number, parse_ids, truth, without_missing
from voirdire.tables.files import find_files, read_raw_table
from voirdire.tables.keys import item_keys
from voirdire.tables.raw_table import RawTable, short_repr
from voirdire.tables.schema import SCHEMAS, Winner
from voirdire.tables.write_csv import csv_bytes
from voirdire.textio.names import normalize_key

Picked = Literal["random", "disputed"]
Subject = Literal["pairs", "responses"]

MAX_CELL = 32_000
"""A spreadsheet truncates a cell at 32,767 UTF-16 units."""

_KEY_FILE = "review.json"
_ANSWER = "better (A, B or tie)"
_HEADER = ("pair", "request", "response A", "response B", _ANSWER, "notes")
_WINNERS: dict[str, Winner] = {"a": "first", "b": "second", "tie": "tie", "t": "tie"}


class Label(NamedTuple):
    """One person's answer in one cell of a sheet."""

    code: str
    row: dict[str, Any]
    """Its row in a labels table."""
    pass_fail: bool


@dataclass(frozen=True)
class ReviewSheet:
    """A sheet's CSV content, its key, and warnings for the user."""

    content: bytes
    subject: Subject
    cases: dict[str, dict[str, Any]]
    """The key: the item and models behind each code on the sheet, and how it was picked."""
    notes: list[str]

    def store_key(self, folder: Storage) -> None:
        """Adds this sheet's key to those of earlier sheets in the folder."""
        _add_to_key(folder, self.subject, self.cases)


def review_data(folder: Storage, inputs: SweepInputs | None) -> AnalysisData:
    """Returns what a folder has judged, with the labels that its random sheets have brought in.

    With a sweep's `inputs`, the folder need not have been run yet.
    """
    if inputs is None:
        tables, lineage = read_snapshot(folder.location)
    else:
        kinds = ["judgments", "scores", *["items", "responses"] * inputs.adds_material]
        stored = {kind: t for kind in kinds if (t := read_input(folder, kind)) is not None}
        # A matched design picks its pairs by outcome, so they are no population to sample from.
        tables = replace(inputs.tables, matched=inputs.sweep.pairs == "matched", **stored)
        lineage = inputs.lineage
    key = read_json_file(folder, _KEY_FILE)
    cases = key.get("pairs", {}) | key.get("responses", {})
    rows = [
        cases[code] | (answer if isinstance(answer, dict) else {"winner": answer})
        for code, answers in key.get("labels", {}).items()
        for answer in answers
        if cases[code]["picked"] == "random"
    ]
    labels = pa.concat_tables([tables.labels, pa.Table.from_pylist(rows, tables.labels.schema)])
    unlisted = sorted({*item_keys(tables.responses)} - {*item_keys(tables.items)})
    rows = [{"dataset": dataset, "item": item} for dataset, item in unlisted]
    items = pa.concat_tables([tables.items, pa.Table.from_pylist(rows, tables.items.schema)])
    tables = replace(tables, labels=labels, items=items)
    data = AnalysisData(tables, lineage, seed=0, resamples=DEFAULT_RESAMPLES)
    data.doubts = doubted_labels(data)
    return data


def what_is_settled(data: AnalysisData) -> list[str]:
    """Returns what the labels show so far and what to do, in the words of `voirdire analyze`."""
    if not data.has_oracle or not (len(data.votes) or len(data.verdicts)):
        return []
    overview = Overview(report := build_report(data.tables, data.lineage))
    if not overview.corrected:
        return list(dict.fromkeys(data.doubts.values()))[:1]
    return list(filter(None, [f"{overview.headline}.", overview.result, report.advice]))


def build_sheet(
    sampler: Sampler, random: int, disputed: int, show: Sequence[str] = ()
) -> ReviewSheet:
    """Returns a shuffled sheet with up to `random` random and `disputed` disputed pairs.

    `show` names columns of the items, such as a rubric, to put below each request.
    """
    responses, chosen, too_long = sampler.responses, dict[Case, Picked](), set()

    def texts(case: Case) -> tuple[str, str, str]:
        item, a, b = case
        return request_text(responses, item, show), responses.text(item, a), responses.text(item, b)

    def pick(cases: Iterator[Case], wanted: int, picked: Picked) -> None:
        goal = len(chosen) + wanted
        while len(chosen) < goal and (case := next(cases, None)):
            if is_too_long(*texts(case)):
                too_long.add(case)
            else:
                chosen.setdefault(case, picked)

    # Random pairs are drawn first, so that being disputed does not change a pair's chance.
    pick(sampler.random_cases(), random, "random")
    pick(sampler.disputed_cases(), disputed, "disputed")
    rows, pairs = [], {}
    for (item, a, b), picked in chosen.items():
        dataset, name = responses.field(item, "dataset"), responses.field(item, "item")
        models = responses.candidates[a], responses.candidates[b]
        identity = (sampler.seed, dataset, name, *models, picked)
        digest = hashlib.sha256(repr((identity, texts((item, a, b)))).encode()).digest()
        a, b = (a, b) if digest[-1] % 2 else (b, a)
        code = f"p{digest[:6].hex()}"
        sides = {"first": responses.candidates[a], "second": responses.candidates[b]}
        pairs[code] = {"dataset": dataset, "item": name, **sides, "picked": picked}
        rows.append((code, *texts((item, a, b)), None, None))
    notes = sheet_notes(list(map(texts, chosen)), responses.candidates, len(too_long), "pair")
    content = csv_bytes(_HEADER, sorted(rows, key=lambda row: row[0]))
    return ReviewSheet(content, "pairs", pairs, list(notes))


def is_too_long(*texts: str) -> bool:
    return max(len(text.encode("utf-16-le")) for text in texts) > 2 * MAX_CELL


def request_text(responses: ItemResponses, item: int, show: Sequence[str]) -> str:
    columns = responses.columns(item)
    if absent := next((name for name in show if name not in columns), None):
        hint = did_you_mean(absent, columns)
        raise InputError(f"--show: the item {columns['item']!r} has no {absent!r}. {hint}")
    shown = (f"{name}:\n{columns[name]}" for name in show)
    return "\n\n".join(filter(None, [responses.field(item, "prompt"), *shown]))


def sheet_notes(
    rows: Sequence[Sequence[str]], models: list[str], too_long: int, noun: str
) -> Iterator[str]:
    """Yields warnings about a sheet, each of whose `rows` is a request and its responses."""
    if too_long:
        yield f"Left out as too long for a spreadsheet: {count(too_long, noun)}."
    if bare := sum(not row[0] for row in rows):
        yield f"There is no request to show for {count(bare, noun)}. Give the items table too."
    name = re.compile(rf"\b(?:{'|'.join(map(re.escape, models))})\b", re.IGNORECASE)
    if named := sum(bool(name.search(" ".join(row[1:]))) for row in rows):
        place = count(named, noun.replace("response", "row"))
        yield f"In {place} a response names a candidate, and so perhaps its author."


def read_sheets(sources: Sequence[str], folder: Storage) -> tuple[list[Label], int]:
    """Returns every label on the sheets, and the number of rows that were left blank."""
    key = read_json_file(folder, _KEY_FILE)
    if not key.get("pairs") and not key.get("responses"):
        raise InputError(
            f"{folder.location} has no {_KEY_FILE}. Give the --out that the sheet was written with."
        )
    labels, blank, place = list[Label](), 0, f"{folder.location}/{_KEY_FILE}"
    for path in dict.fromkeys(path.resolve() for source in sources for path in find_files(source)):
        sheet, _ = read_raw_table(path, (*_HEADER, "code", "response"))
        of_pairs = sheet.has("pair") or sheet.has(_ANSWER) or not key.get("responses")
        noun, known = ("pair", key["pairs"]) if of_pairs else ("code", key["responses"])
        headings = {name for case in known.values() for name in case.get("columns", ())}
        cells = {
            name: without_missing(parse_ids(sheet, name)).to_pylist()
            for name in ([_ANSWER] if of_pairs else filter(sheet.has, headings))
        }
        _require(sheet, noun, *([_ANSWER] if of_pairs else []))
        seen: Counter[str] = Counter()
        for row, code in enumerate(parse_ids(sheet, noun).to_pylist()):
            _require(sheet, *known.get(code, {}).get("columns", ()))
            if not (answers := {name: each[row] for name, each in cells.items() if each[row]}):
                blank += code is not None
                continue
            seen[code] += 1
            if code not in known or seen[code] > 1:
                problem = "appears twice" if code in known else f"is not in {place}"
                raise sheet.error(
                    row, f"the {noun} {short_repr(code)} {problem}. Restore that cell."
                )
            found = _rows(sheet, row, known[code], answers)
            labels += (Label(code, each, known[code].get("pass_fail", False)) for each in found)
    return labels, blank


def _require(sheet: RawTable, *names: str) -> None:
    if missing := next((name for name in names if not sheet.has(name)), None):
        raise InputError(f"{sheet.name}: the column {missing!r} is missing. Restore it.")


def _rows(
    sheet: RawTable, row: int, case: Mapping[str, Any], answers: Mapping[str, str]
) -> Iterator[dict[str, Any]]:
    """Yields a row of the labels table for each answer on one row of a sheet."""
    about = {name: value for name, value in case.items() if name in SCHEMAS["labels"].names}
    for heading, answer in answers.items():
        if "first" in case:
            wanted = "A, B or tie"
            read = {"winner": _WINNERS.get(normalize_key(answer).removeprefix("response"))}
            found: dict[str, Any] | None = read if read["winner"] else None
        else:
            wanted = "pass or fail" if case["pass_fail"] else "a number"
            score = _score(answer, case["pass_fail"])
            criterion = case["columns"].get(heading, heading.rpartition(" (")[0])
            found = None if score is None else {"criterion": criterion, "score": score}
        if found is None:
            problem = f"{short_repr(answer)} is not a label. Write {wanted}, or nothing."
            raise sheet.error(row, problem)
        yield about | found


def _score(answer: str, pass_fail: bool) -> float | None:
    if not pass_fail:
        return float(number) if is_number(number := answer.replace(",", ".")) else None
    word = answer.lower().rstrip(".!")
    passed = {"p": True, "ok": True}.get(word, truth(word))
    return None if passed is None else float(passed)


def store_labels(folder: Storage, labels: Sequence[Label]) -> None:
    """Keeps the labels beside the key, so that later sheets leave their cases out."""
    answers = defaultdict(list)
    for code, row, _ in labels:
        answers[code].append(row.get("winner") or {k: row[k] for k in ("criterion", "score")})
    _add_to_key(folder, "labels", answers)


def _add_to_key(folder: Storage, part: str, entries: Mapping[str, object]) -> None:
    stored = read_json_file(folder, _KEY_FILE)
    key = {name: stored.get(name, {}) for name in ("pairs", "responses", "labels")}
    write_json_file(folder, _KEY_FILE, **key | {part: key[part] | dict(entries)})
