"""Label Studio's and Argilla's exports, as a row for each person's answers to one task."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from voirdire.importers.answer_columns import column_pairs
from voirdire.importers.column_mapping import ColumnMapping
from voirdire.importers.context import get_nested
from voirdire.importers.field_paths import all_verdicts
from voirdire.tables.cells import decoded, decoded_fields, decoded_list, is_number, sample
from voirdire.tables.raw_table import RawTable, short_repr
from voirdire.tables.scores import is_score
from voirdire.tables.verdicts import is_winner

MARK = b"voirdire.annotations"
"""The key, in a raw table's metadata, that says that people gave its verdicts."""

_FLAT = ".responses"


class _Answers(NamedTuple):
    row: int
    fields: Mapping[str, Any]
    annotator: Any
    by_question: Mapping[str, Any]


def with_annotations_as_rows(raw: RawTable, mapping: ColumnMapping) -> RawTable:
    """Return an annotation tool's export with its verdicts as `winner` or `score`."""
    if raw.has("annotator", "annotation_id", "lead_time"):
        # Label Studio's CSV and JSON-MIN do not say which of their columns are the questions.
        asked = raw.without(["lead_time", "agreement"]).headers
        named = [h for h in asked if not all(is_number(str(cell)) for cell in sample(raw, h))]
        named = [h for h in named if _is_about_pairs(raw, h, mapping) is not None]
        return _with_verdicts(raw, named if len(named) == 1 else [], mapping)
    if raw.has("data", "annotations") and all(map(_is_annotation, sample(raw, "annotations"))):
        found = list(_label_studio(raw))
    elif raw.has("fields", "responses") or any(h.endswith(f"{_FLAT}.users") for h in raw.headers):
        found = list(_argilla(raw))
    else:
        return raw
    records = [{**each.fields, "annotator": each.annotator, **each.by_question} for each in found]
    table = RawTable.from_records(raw.name, records, lambda row: raw.where(found[row].row))
    if not table.has("item"):
        table = table.renamed({"item": "id"}) if "item" not in mapping.of("labels") else table
    questions = list(dict.fromkeys(name for each in found for name in each.by_question))
    return _with_verdicts(replace(table, notes=raw.notes), questions, mapping)


def _label_studio(raw: RawTable) -> Iterator[_Answers]:
    tasks = zip(raw.values("data"), raw.values("annotations"), strict=True)
    for row, (data, cell) in enumerate(tasks):
        for number, annotation in enumerate(decoded_list(cell)):
            if not (get_nested(annotation, "was_cancelled") or get_nested(annotation, "skipped")):
                answers = {
                    str(get_nested(each, "from_name") or "label"): get_nested(each, "value")
                    for each in decoded_list(get_nested(annotation, "result"))
                }
                yield _Answers(row, decoded_fields(data), number, answers)


def _argilla(raw: RawTable) -> Iterator[_Answers]:
    """Read records as `to_json` nests them, or as `to_datasets` flattens them."""
    questions = [header.removesuffix(_FLAT) for header in raw.headers if header.endswith(_FLAT)]
    for row, cells in enumerate(zip(*map(raw.values, raw.headers), strict=True)):
        record = dict(zip(raw.headers, cells, strict=True))
        people = defaultdict[Any, dict[str, Any]](dict)
        for question, responses in decoded_fields(record.get("responses")).items():
            for number, each in enumerate(decoded_list(responses)):
                person = get_nested(each, "user_id") or number
                people[person][question] = _top_ranked(get_nested(each, "value"))
        for question in questions:
            users, statuses = (
                decoded_list(record.get(f"{question}{_FLAT}.{n}")) for n in ("users", "status")
            )
            for number, value in enumerate(decoded_list(record[question + _FLAT])):
                if get_nested(statuses, number) not in ("discarded", "draft"):
                    people[get_nested(users, number) or number][question] = _top_ranked(value)
        fields = {
            name: cell for name, cell in record.items() if "." not in name and name != "status"
        }
        fields |= decoded_fields(record.get("fields")) | decoded_fields(record.get("metadata"))
        yield from (_Answers(row, fields, *each) for each in people.items())


def _top_ranked(value: Any) -> Any:
    """Return the winner of a ranking of two, which is a list of names or of names and ranks."""
    if not isinstance(value, list) or len(value) != 2:
        return value
    if not all(isinstance(get_nested(each, "rank"), int) for each in value):
        is_ranking = all(isinstance(each, str) and is_winner(each) for each in value)
        return value[0] if is_ranking else value
    best, worst = sorted(value, key=lambda each: each["rank"])
    return "tie" if best["rank"] == worst["rank"] else best.get("value")


def _with_verdicts(raw: RawTable, questions: list[str], mapping: ColumnMapping) -> RawTable:
    """Take the questions whose answers are verdicts, unless the user named one."""
    raw = replace(raw, metadata={MARK: b""})
    if not questions or mapping.only_for("labels").keys() & {"winner", "score", "correct"}:
        return raw
    forms = {name: _is_about_pairs(raw, name, mapping) for name in questions}
    on_pairs = [name for name in questions if forms[name]]
    # With none known, the first is read, so that the error shows its words.
    read = on_pairs[:1] or [name for name in questions if forms[name] is False] or questions[:1]
    if unread := [name for name in questions if name not in read]:
        note = (
            f"{raw.name}: the answers to {', '.join(map(short_repr, unread[:5]))} were not read. "
            "To read one question's, add --column labels.score=NAME, or labels.winner=NAME."
        )
        raw = replace(raw, notes=(*raw.notes, note))
    # A task may also show the judge's verdict, which a mapping for all tables would take.
    judges = [mapping.only_for("").get(name) for name in ("winner", "score")]
    rest = raw.without(filter(None, judges))
    if on_pairs or (forms[read[0]] is None and _shows_pairs(raw, mapping)):
        return rest.with_column("winner", raw.values(read[0]))
    answers = zip(*map(raw.values, read), strict=True)
    cells = [
        [{"criterion": n, "value": a} for n, a in zip(read, each, strict=True)] for each in answers
    ]
    return rest.with_column("score", cells)


def _is_about_pairs(raw: RawTable, question: str, mapping: ColumnMapping) -> bool | None:
    """Whether a question's answers are winners, or else scores. Return None if they are neither."""
    cells = sample(raw, question)
    answers = {str(each).strip().casefold() for each in all_verdicts(cells)}
    if not answers:
        return None
    if any("'selected'" in repr(decoded(cell)) for cell in cells):
        return True
    unmapped = answers - {*mapping.words("labels", "winner")}
    if _shows_pairs(raw, mapping) and all(map(is_winner, unmapped)):
        return True
    return False if all(map(is_score, answers - {*mapping.words("labels", "score")})) else None


def _shows_pairs(raw: RawTable, mapping: ColumnMapping) -> bool:
    return bool(column_pairs([*raw.headers, *mapping.of("labels")]))


def _is_annotation(cell: Any) -> bool:
    return all(isinstance(each, dict) and "result" in each for each in decoded_list(cell))
