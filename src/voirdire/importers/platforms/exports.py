"""Turning the traces and assessments of all the files into rows of our tables."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations

from voirdire.importers.column_mapping import CONSTANT, ColumnMapping
from voirdire.importers.context import ImportContext, Importer, LoadState
from voirdire.importers.platforms.records import Assessment, Export, name_in, records
from voirdire.importers.platforms.responses import Response, Traces, name_responses
from voirdire.importers.platforms.values import verdicts_and_labels
from voirdire.tables.raw_table import short_repr
from voirdire.tables.schema import TableName

_Rated = tuple[Assessment, Response]


def add_exports(exports: Sequence[Export], mapping: ColumnMapping, state: LoadState) -> None:
    traces = Traces(exports)
    export_of = {each: export for export in exports for each in export.assessments}
    assessments = list(export_of)
    for each in assessments:
        each.trace = traces.trace_of(each.trace, each.span)
    _follow_evaluators(assessments, traces)
    verdicts, labels = verdicts_and_labels(assessments, mapping, state)
    mapping.mark_criteria_used()
    if not assessments:
        exports[0].file.note("it has traces but no assessments. Give its scores or feedback too.")
    _name_judges(verdicts, exports[0].platform, state)
    subjects, responses = _Subjects(verdicts), dict[tuple[str, str | None], Response]()
    for each in verdicts:
        if (key := subjects.of(each)) not in responses:
            responses[key] = traces.response(export_of[each], each, *key)
        responses[key].judged_by.add((each.judge, each.criterion))
    name_responses(list(responses.values()), state)
    _add_texts(list(responses.values()))
    judged = [(each, responses[subjects.of(each)]) for each in verdicts]
    labelled = [(each, found) for each in labels if (found := responses.get(subjects.of(each)))]
    if verdicts and (unmatched := len(labels) - len(labelled)):
        state.notes.append(
            f"Labels that are not used, since no judge assessed their traces: {unmatched:,}."
        )
    _set_aside_confirmations(judged, labelled, state)
    picked = mapping.of("labels").get("picked", "").removeprefix(CONSTANT)
    for each, response in (pair for pair in judged if not pair[0].comparison):
        cells = _key(response) | {"criterion": each.criterion, "judge": each.judge}
        export_of[each].file.add(
            "scores", each.row, **cells, score=each.value, reasoning=each.reasoning
        )
    for each, response in (pair for pair in labelled if not pair[0].comparison):
        how = picked or ("override" if each.is_override else None)
        cells = _key(response) | {"criterion": each.criterion, "picked": how}
        export_of[each].file.add("labels", each.row, **cells, score=each.value)
    _add_comparisons("judgments", judged, export_of)
    _add_comparisons("labels", labelled, export_of)


class _Subjects:
    """A trace is one response, unless a judge met one criterion on several of its spans."""

    def __init__(self, verdicts: Sequence[Assessment]) -> None:
        self._spans = defaultdict[str | None, set[str | None]](set)
        for each in verdicts:
            self._spans[each.trace].add(each.span)
        uses = Counter(
            key[:3] for key in {(a.trace, a.judge, a.criterion, a.span) for a in verdicts}
        )
        self._split = {trace for (trace, *_), count in uses.items() if count > 1}

    def of(self, assessment: Assessment) -> tuple[str, str | None]:
        """Return its trace, and the span whose texts were judged if that is not the root."""
        trace, spans = assessment.trace or "", self._spans.get(assessment.trace, set())
        if trace in self._split:
            return trace, assessment.span
        return trace, next(iter(spans)) if len(spans) == 1 else None


def _follow_evaluators(assessments: Sequence[Assessment], traces: Traces) -> None:
    """Name the judge in each evaluator's own trace. One that never called a model is code."""
    called = defaultdict[str | None, bool](bool)
    evaluated = [each for each in assessments if each.source == "judge" and each.judge_trace]
    for each in evaluated:
        if spans := traces.spans(each.judge_trace):
            each.judge = traces.model(each.judge_trace)
            called[each.criterion] |= bool(each.judge) or any(span.used_tokens for span in spans)
    for each in evaluated:
        each.source = "judge" if called.get(each.criterion, True) else "code"


def _name_judges(verdicts: Sequence[Assessment], platform: str, state: LoadState) -> None:
    """A failure, or an evaluator whose trace is missing, has its criterion's only judge."""
    named, default = defaultdict[str | None, set[str]](set), f"{platform.lower()}-judge"
    for each in verdicts:
        named[each.criterion].update(filter(None, [each.judge]))
    for each in (each for each in verdicts if not each.judge):
        only = named[each.criterion] if each.value is None or each.judge_trace else ()
        each.judge = min(only) if len(only) == 1 else state.judge or default
    if any(each.judge == default for each in verdicts):
        state.notes.append(
            f"The file does not name its judge, which is therefore called {default!r} and has no "
            "known kin. Name it with --judge."
        )


def _add_texts(responses: Sequence[Response]) -> None:
    """An item's prompt has the system message only if all its candidates had the same one."""
    prompts = defaultdict[str, set[str | None]](set)
    for each in responses:
        prompts[each.item].add(each.prompt)
    for each in responses:
        file = each.export.file
        if prompt := (each.prompt if len(prompts[each.item]) == 1 else each.question):
            cells = {"unit": each.unit, "prompt": prompt, "answer": each.reference}
            file.add_derived("items", each.row, item=each.item, **cells)
        if prompt or not file.state.for_judging:
            file.add_derived("responses", each.row, **_key(each), text=each.text)


def _set_aside_confirmations(
    judged: list[_Rated], labelled: list[_Rated], state: LoadState
) -> None:
    """Where people override a judge's errors, their other labels may be just its right verdicts."""
    said = {(response, each.criterion, each.value) for each, response in judged}
    for criterion in {each.criterion for each, _ in labelled if each.is_override}:
        rest = [(a, r) for a, r in labelled if a.criterion == criterion and not a.is_override]
        if rest and all((response, criterion, each.value) in said for each, response in rest):
            for each, _ in rest:
                each.is_override = True
            state.notes.append(
                f"People's labels on {short_repr(criterion)} all agree with the judge, but for "
                "their overrides, so neither kind is a random sample. If the two together are one, "
                "add --column picked=value:random."
            )


def _add_comparisons(
    kind: TableName, rated: list[_Rated], export_of: dict[Assessment, Export]
) -> None:
    """Add a vote for each two responses that were compared. The higher value wins."""
    groups = defaultdict[tuple[str, str | None], list[_Rated]](list)
    for each, response in rated:
        if each.comparison:
            groups[each.comparison, each.criterion].append((each, response))
    has_criteria = len({criterion for _, criterion in groups}) > 1
    for group in groups.values():
        group.sort(key=lambda each: each[1].candidate)
        for (one, first), (other, second) in combinations(group, 2):
            file, judge = export_of[one].file, one.judge or ""
            if judge and has_criteria:
                judge = file.add_variant(f"{judge} ({one.criterion})", judge)
            winner = _winner(one.value, other.value)
            pair = {"first": first.candidate, "second": second.candidate, "winner": winner}
            file.add(kind, one.row, item=first.item, judge=judge, **pair)


def _winner(first: float | None, second: float | None) -> str | None:
    if first is None or second is None:
        return None
    return "first" if first > second else "second" if first < second else "tie"


def _key(response: Response) -> dict[str, str | None]:
    return {"item": response.item, "model": response.candidate}


def _read_sheet(file: ImportContext) -> Export:
    rows = records(file.source, "trace_id", "criterion", "score")
    found = [
        Assessment(
            row, name_in(cells["trace_id"]), name_in(cells["criterion"]), cells["score"], "person"
        )
        for row, cells in rows
    ]
    return Export(file, "sheet", assessments=found)


LABELS_OF_TRACES = Importer("labels", ("trace_id", "score"), _read_sheet)
"""People's labels in a file of their own, which names each response by the id of its trace."""
