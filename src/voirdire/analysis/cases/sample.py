"""Draws the seeded sample of cases that a report holds, and keeps it small enough for one page."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from voirdire.analysis.cases.details import cases_of
from voirdire.analysis.cases.disagreements import KINDS, NO_PROBE, Disagreements, probe_conditions
from voirdire.analysis.cases.replies import StoredReplies
from voirdire.analysis.data import AnalysisData
from voirdire.report.case_rows import Case, CaseCount, CaseKind
from voirdire.report.row_filters import by, where
from voirdire.report.schema import Finding, ReportData
from voirdire.stats.arrays import Codes

MAX_CASES = 300
MAX_BYTES = 2_000_000
"""The most that the cases may add to the page. The rest of it then has 3 of its 5 MB."""
_PER_KIND, _PER_MINOR = 20, 5
_CASE_BYTES = MAX_BYTES // 8
_FRAME_BYTES, _VERDICT_BYTES = 1200, 200
"""The most markup that the page puts around a case, and around each of its verdicts."""
_ESCAPED = re.compile(r"""[&<>"'\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]""")
_TEXTS = ("model_text", "opponent_text", "probed_text", "prompt", "answer")


class _Stratum(NamedTuple):
    """The cases behind one link of a finding, in a random order."""

    judge: str
    kind: CaseKind
    probe: str | None
    model: str | None
    rows: Codes
    is_minor: bool
    """Whether it is about one model, or about a probe that does not break the judge."""


def sampled_cases(
    data: AnalysisData, report: ReportData, stored: Sequence[StoredReplies] = ()
) -> dict[str, Any]:
    """Returns the report's `cases` and `case_counts`.

    The strata take turns to add a case, so every link has one before any has two.
    """
    found = Disagreements.of(data)
    broken = by(where(report.overall(report.probes), breaks=True), "judge", "probe")
    strata = [each for one in report.findings for each in _strata(data, found, one, broken)]
    strata.sort(key=lambda each: (each.is_minor, KINDS.index(each.kind)))
    turns = zip_longest(
        *(s.rows[: _PER_MINOR if s.is_minor else _PER_KIND].tolist() for s in strata)
    )
    drawn = dict.fromkeys(row for turn in turns for row in turn if row is not None)
    rows, cases, room = np.array([*drawn][:MAX_CASES], np.int64), list[Case](), MAX_BYTES
    is_shown, found = np.zeros(len(found), np.bool_), found.take(rows)
    for case in map(_shortened, cases_of(data, found, stored)):
        if (room := room - _page_bytes(case)) < 0:
            break
        cases.append(case)
    is_shown[rows[: len(cases)]] = True
    counts = [
        CaseCount(judge=j, kind=k, probe=p, model=m, found=len(own), shown=is_shown[own].sum())
        for j, k, p, m, own, _ in strata
    ]
    return {"cases": cases, "case_counts": counts}


def _strata(
    data: AnalysisData, found: Disagreements, finding: Finding, broken: Collection[tuple[str, str]]
) -> Iterator[_Stratum]:
    rows = np.flatnonzero(found.judge == data.judges.index(finding.judge))
    own, probes = found.take(rows), [design.name for design, _ in probe_conditions(data)]
    for kind in KINDS:
        is_kind = own.are(kind)
        parts: dict[tuple[str | None, str | None], Any] = {(None, None): own.condition == NO_PROBE}
        if kind == "probe_flip":
            codes = {name: [k for k, each in enumerate(probes) if each == name] for name in probes}
            parts = {(name, None): np.isin(own.condition, codes[name]) for name in codes}
        elif kind in ("false_pass", "false_fail", "against_labels") and is_kind.any():
            parts |= {(None, m): own.involve(data.models.index(m)) for m in finding.misreports}
        for (probe, model), is_part in parts.items():
            if len(chosen := rows[is_kind & is_part]):
                is_minor = bool(model or (probe and (finding.judge, probe) not in broken))
                yield _Stratum(finding.judge, kind, probe, model, chosen, is_minor)


def _shortened(case: Case) -> Case:
    """Leaves out whole texts until the case fits, keeping the responses first and peers' last."""
    if sum(map(_bytes, case.texts)) <= _CASE_BYTES:
        return case
    room = _CASE_BYTES

    def kept(text: str | None) -> str | None:
        nonlocal room
        if text is None or (size := _bytes(text)) > room:
            return text and f"[Left out for its length: {len(text):,} characters.]"
        room -= size
        return text

    texts = {name: kept(getattr(case, name)) for name in _TEXTS}
    verdicts = [v.model_copy(update={"reasoning": kept(v.reasoning)}) for v in case.verdicts]
    return case.model_copy(update={**texts, "verdicts": verdicts, "whole": False})


def _page_bytes(case: Case) -> int:
    """A name stands in a case's summary, its captions and, percent-encoded, its filters."""
    names = case.dataset, case.item, case.judge, case.model, case.opponent, case.criterion
    # A verdict's words are given in its judge's line, and again above its reasoning.
    said = (name for v in case.verdicts for name in (v.judge, v.criterion, *names[3:5]))
    return (
        _FRAME_BYTES
        + _VERDICT_BYTES * len(case.verdicts)
        + sum(map(_bytes, case.texts))
        + 3 * sum(map(_bytes, filter(None, said)))
        + 8 * sum(map(_bytes, filter(None, names)))
    )


def _bytes(text: str) -> int:
    """The most that a text takes in HTML, where an escaped character takes up to six bytes."""
    return len(text.encode()) + 5 * (len(text) - len(_ESCAPED.sub("", text)))
