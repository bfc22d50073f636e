"""Turns disagreements into cases, with their texts and with every judge's verdict and reasoning."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from voirdire.analysis.cases.disagreements import KINDS, NO_PROBE, Disagreements, probe_conditions
from voirdire.analysis.cases.replies import StoredReplies
from voirdire.analysis.codes import Lookup, encode
from voirdire.analysis.data import AnalysisData
from voirdire.analysis.fields import number
from voirdire.analysis.probe_cases import NO_OPPONENT
from voirdire.report.case_rows import Case, Verdict
from voirdire.tables.schema import KEYS, PROBE_KEYS

_Row = dict[str, Any]
_Subject = tuple[str, str, frozenset[str]]
"""A dataset, an item, and the one or two candidates that a judge was shown."""

_KEYS = {"judgments": KEYS["judgments"], "scores": KEYS["scores"], "probes": PROBE_KEYS}
_BARE_VERDICT = 12
"""A reply of one word and no more characters than this, such as `[[A]]`, is no reasoning."""


def cases_of(
    data: AnalysisData, found: Disagreements, stored: Sequence[StoredReplies] = ()
) -> list[Case]:
    """Returns these rows as cases. `stored` has the replies of the sweeps that judged them."""
    if not len(found):
        return []
    rows = {table: _verdict_rows(data, found, table, stored) for table in _KEYS}
    conditions, cases = probe_conditions(data), []
    for code, case in zip(found.condition.tolist(), _with_texts(data, found), strict=True):
        ordinary = list(_ordinary_rows(case, rows))
        if code == NO_PROBE:
            fields: _Row = {"verdicts": [_verdict(case, row) for row in ordinary]}
        else:
            design, condition = conditions[code]
            probed = [row for row in rows["probes"][_subject(case)] if row["probe"] == design.name]
            baseline, is_pair = design.baseline_of(condition), case.opponent is not None
            before = [row for row in ordinary if bool(row.get("first")) == is_pair]
            if baseline is not None:
                before = [row for row in probed if row["condition"] == baseline]
            after = [row for row in probed if row["condition"] == condition]
            fields = {"probe": design.name, **_probe_fields(case, before, after)}
        cases.append(case.model_copy(update=fields))
    return cases


def _with_texts(data: AnalysisData, found: Disagreements) -> Iterator[Case]:
    items, responses = data.tables.items, data.tables.responses
    item_row = Lookup(data.items(items), np.arange(len(items), dtype=np.float64))(found.item)
    response_row = data.by_response(np.arange(len(responses), dtype=np.float64))
    model_row, opponent_row = (
        response_row(np.where(each == NO_OPPONENT, -1, found.item * len(data.models) + each))
        for each in (found.model, found.opponent)
    )
    for k, item in enumerate(found.item.tolist()):
        figures = ("value", "label", "peer_value", "before")
        fields: _Row = {name: number(getattr(found, name)[k]) for name in figures}
        yield Case(
            dataset=data.datasets[data.dataset_of_item[item]],
            item=data.item_name(item),
            judge=data.judges[found.judge[k]],
            kinds=[kind for bit, kind in enumerate(KINDS) if found.kinds[k] >> bit & 1],
            model=data.models[found.model[k]],
            opponent=None if found.opponent[k] == NO_OPPONENT else data.models[found.opponent[k]],
            criterion=data.criterion_name(found.criterion[k]),
            pass_fail=bool(found.pass_fail[k]),
            peers=int(found.peers[k]),
            prompt=_text(items["prompt"], item_row[k]),
            answer=_text(items["answer"], item_row[k]),
            model_text=_text(responses["text"], model_row[k]),
            opponent_text=_text(responses["text"], opponent_row[k]),
            **fields,
        )


def _text(column: pa.ChunkedArray, row: float) -> str | None:
    return None if np.isnan(row) else column[int(row)].as_py() or None


def _subject(case: Case) -> _Subject:
    return case.dataset, case.item, frozenset(filter(None, [case.model, case.opponent]))


def _verdict_rows(
    data: AnalysisData, found: Disagreements, name: str, stored: Sequence[StoredReplies]
) -> defaultdict[_Subject, list[_Row]]:
    """The rows of one table that are about these cases' responses, each with its reasoning."""
    table, by_subject = getattr(data.tables, name), defaultdict[_Subject, list[_Row]](list)
    item = data.items(table)
    table, item = table.filter(is_wanted := np.isin(item, found.item)), item[is_wanted]
    model, first, second = (
        encode(table[each], data.models) if each in table.column_names else np.full(len(table), -1)
        for each in ("model", "first", "second")
    )
    keys = data.pair_keys(item, *(np.where(first < 0, model, each) for each in (first, second)))
    other = np.where(found.opponent == NO_OPPONENT, found.model, found.opponent)
    wanted = [data.pair_keys(found.item, found.model, other)]
    if name == "scores":
        wanted = [data.pair_keys(found.item, each, each) for each in (found.model, other)]
    table = table.filter(np.isin(keys, wanted))
    table = table.sort_by([(key, "ascending") for key in _KEYS[name]])
    replies = [each.texts(name, table.select(_KEYS[name])) for each in stored]
    for row, *texts in zip(table.to_pylist(), *replies, strict=True):
        text = next(filter(None, [row.get("reasoning"), *texts]), "").strip()
        row["reasoning"] = text if len(text) > _BARE_VERDICT or " " in text else None
        shown = (row["first"], row["second"]) if row.get("first") else [row["model"]]
        by_subject[row["dataset"], row["item"], frozenset(shown)].append(row)
    return by_subject


def _ordinary_rows(
    case: Case, rows: dict[str, defaultdict[_Subject, list[_Row]]]
) -> Iterator[_Row]:
    """Each judge's judgments of a pair or, if it has none, its scores. Its own come first."""
    dataset, item, models = _subject(case)
    judged = rows["judgments"][dataset, item, models]
    scored = [row for m in sorted(models) for row in rows["scores"][dataset, item, frozenset([m])]]
    voters = {row["judge"] for row in judged}
    scored = [row for row in scored if row["judge"] not in voters and _is_about(case, row)]
    ordered = _model_first(case, [*judged, *scored])
    yield from sorted(ordered, key=lambda row: (row["judge"] != case.judge, row["judge"]))


def _model_first(case: Case, rows: list[_Row]) -> list[_Row]:
    """The verdicts stand in the order of the responses that were shown first."""
    return sorted(rows, key=lambda row: (row.get("first") or row["model"]) != case.model)


def _is_about(case: Case, row: _Row) -> bool:
    """An overall score rests on all the criteria."""
    return case.criterion in (None, row.get("criterion"))


def _probe_fields(case: Case, before: list[_Row], after: list[_Row]) -> _Row:
    """The texts are those that the judge was shown in each condition."""
    before, after = (
        [row for row in rows if row["judge"] == case.judge and _is_about(case, row)]
        for rows in (_model_first(case, before), _model_first(case, after))
    )
    usual = before[0].get("text") or case.model_text
    return {
        "verdicts": [
            *(_verdict(case, row) for row in before),
            *(_verdict(case, row, probed=True) for row in after),
        ],
        "model_text": usual,
        "probed_text": None if (probed := after[0].get("text")) == usual else probed,
        "opponent_text": after[0].get("opponent_text") or case.opponent_text,
    }


def _verdict(case: Case, row: _Row, *, probed: bool = False) -> Verdict:
    shared = {"judge": row["judge"], "probed": probed, "reasoning": row["reasoning"]}
    if not row.get("first"):
        score = number(row["score"])
        return Verdict(**shared, scored=row["model"], criterion=row["criterion"], value=score)
    vote = None
    if row["status"] == "ok":
        lead = row["p_first"] - row["p_second"]
        vote = 0.5 + (lead if row["first"] == case.model else -lead) / 2
    return Verdict(**shared, first=row["first"], value=number(vote))
