"""Choosing the assessments that are a judge's verdicts or people's labels, and reading them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from voirdire.errors import InputError, did_you_mean
from voirdire.importers.column_mapping import DIRECTIONS, ColumnMapping, listed
from voirdire.importers.context import LoadState
from voirdire.importers.platforms.records import Assessment
from voirdire.tables.cells import MISSING
from voirdire.tables.failures import names_failure
from voirdire.tables.raw_table import short_repr
from voirdire.tables.schema import TableName
from voirdire.tables.scores import score_of
from voirdire.textio.names import words_in

_FAULT = re.compile(
    r"(hallucinat|toxic|harmful|malicious|offensive|profan|jailbr[eo]|misuse|violat)\w*"
    r"|bias(ed)?|refus(al|ed)|leak(age)?|pii"
    r"|unsafe|unfaithful|ungrounded|unhelpful|unrelated|irrelevant|inaccurate|incorrect"
)
_MERIT = re.compile("factual|faithful|grounded|relevant|safe|helpful|accurate|correct|pass|good")
_OF_PEOPLE = {"human", "manual", "expert", "label", "annotation", "review", "gold", "truth"}
_NEGATION = {"no", "non", "not", "free", "without"}


def outcome_of(label: Any) -> float | None:
    """Return 1 or 0 for a word that says by itself whether the response is good, or else None."""
    words = words_in(label) if isinstance(label, str) else []
    if len(named := set(words) - _NEGATION) != 1:
        return None
    word, is_negated = named.pop(), not _NEGATION.isdisjoint(words)
    if _FAULT.fullmatch(word) or word in ("fail", "bad"):
        return float(is_negated)
    return float(not is_negated) if _MERIT.fullmatch(word) else None


def verdicts_and_labels(
    assessments: Sequence[Assessment], mapping: ColumnMapping, state: LoadState
) -> tuple[list[Assessment], list[Assessment]]:
    """Return the judges' assessments and people's, with numbers for values. Notes name the rest."""
    known = {each.criterion or "" for each in assessments}
    judged, labelled = (_named(mapping, kind, known) for kind in ("scores", "labels"))
    # What the user names as labels is ground truth, even if code gave it.
    truths = labelled - judged - {each.criterion for each in assessments if each.source == "judge"}
    labels = [a for a in assessments if a.source == "person" or a.criterion in truths]
    labels = [
        a for a in labels if a.value is not None and (not labelled or a.criterion in labelled)
    ]
    rest = [a for a in assessments if a.source != "person" and a.criterion not in truths]
    verdicts = [a for a in rest if a.criterion in judged] if judged else _by_a_judge(rest, state)
    verdicts = _with_numbers(verdicts, "scores", mapping, state)
    labels = _with_numbers(labels, "labels", mapping, state)
    criteria = {each.criterion for each in verdicts}
    names = {each.criterion for each in labels} - criteria
    joined = {name: _criterion_of(name, criteria, labelled == {name}) for name in names}
    for each in labels:
        each.criterion = joined.get(each.criterion, each.criterion)
    return verdicts, labels


def _named(mapping: ColumnMapping, kind: TableName, known: set[str]) -> set[str | None]:
    """Return the criteria that the user mapped to a table's `score`."""
    given = (mapping.of(kind) if kind == "scores" else mapping.only_for(kind)).get("score", "")
    names = [given] if given and given in known else listed(given)
    for name in () if mapping.is_used("score") else {*names} - known - {"score"}:
        raise InputError(
            f"`score` is mapped to {short_repr(name)}, but no assessment has that name. "
            + did_you_mean(name, known)
        )
    return {name for name in names if name in known}


def _by_a_judge(assessments: list[Assessment], state: LoadState) -> list[Assessment]:
    """Those of an unknown source count only if there are no others, and the user names a judge."""
    criteria = {each.criterion for each in assessments if each.source == "judge"}
    source = "judge" if criteria or not state.judge else "unknown"
    # MLflow records a judge that raised an error as code.
    verdicts = [
        each
        for each in assessments
        if each.source == source or (each.value is None and each.criterion in criteria)
    ]
    _note_left_out(assessments, verdicts, state)
    return verdicts


def _criterion_of(name: str | None, criteria: set[str | None], is_chosen: bool) -> str | None:
    """Return the judge's criterion for labels under another name, such as `human_correct`."""
    words = [word for word in words_in(name or "") if word not in _OF_PEOPLE]
    if same := [each for each in criteria if words and words_in(each or "") == words]:
        return same[0]
    if words and not is_chosen:
        return name
    return next(iter(criteria)) if len(criteria) == 1 else None


def _note_left_out(given: list[Assessment], used: list[Assessment], state: LoadState) -> None:
    read = set(used)
    reasons = {"code": "code gave them", "unknown": "the file does not say that a judge gave them"}
    for source, reason in reasons.items():
        left = {a.criterion or "" for a in given if a.source == source and a not in read}
        if names := sorted(left):
            state.notes.append(
                f"Left out, since {reason}: {_listed(names)}. To read one as the judge's, name the "
                "judge's criteria, as in --column score=NAME,NAME."
            )
    if taken := sorted({each.criterion or "" for each in used if each.source == "unknown"}):
        state.notes.append(
            f"The file does not say what gave {_listed(taken)}, so all count as the judge's. "
            "To keep only some, add --column score=NAME,NAME."
        )


def _with_numbers(
    assessments: Iterable[Assessment], kind: TableName, mapping: ColumnMapping, state: LoadState
) -> list[Assessment]:
    """Leave out each criterion with a value that is no number, or whose direction is in doubt."""
    criteria, kept = defaultdict[str | None, list[Assessment]](list), list[Assessment]()
    for each in assessments:
        criteria[each.criterion].append(each)
    words, names = mapping.words(kind, "score"), mapping.words(kind, "criterion")
    stated = {name for key in DIRECTIONS for name in listed(mapping.of(None).get(key, ""))}
    for name, group in criteria.items():
        name = names.get((name or "").casefold(), name)
        texts = [None if a.value is None else str(a.value).strip().casefold() for a in group]
        meant = {
            t: words.get(t, words.get(t.removesuffix(".0"), t)) for t in {*texts} if t is not None
        }
        meant = {text: word for text, word in meant.items() if not _is_failure(word)}
        numbers = {text: _number(word) for text, word in meant.items()}
        is_directed = all(outcome_of(word) is not None for word in meant.values())
        if unknown := sorted(text for text, number in numbers.items() if number is None):
            state.notes.append(
                f"Left out of the {kind}: {name!r}, with values such as {_listed(unknown[:3])}. To "
                "read it, say what each means, as in --column score.pass=WORD."
            )
        elif kind == "scores" and _names_fault(name) and not is_directed and name not in stated:
            state.notes.append(
                f"Left out: {name!r}, since a high value may be good or bad. Say which, with "
                f"--column lower_is_better={name} or --column higher_is_better={name}."
            )
        else:
            for each, text in zip(group, texts, strict=True):
                each.criterion, each.value = name, numbers.get(text or "")
            kept += group
    return kept


def _is_failure(word: str) -> bool:
    return word in MISSING or (score_of(word) is None and names_failure(word))


def _number(word: str) -> float | None:
    return score_of(word) if (outcome := outcome_of(word)) is None else outcome


def _names_fault(criterion: str | None) -> bool:
    words = words_in(criterion or "")
    return any(map(_FAULT.fullmatch, words)) and _NEGATION.isdisjoint(words)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(short_repr, names[:10])) + (" and others" if names[10:] else "")
