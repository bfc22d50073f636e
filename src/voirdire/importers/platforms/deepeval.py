"""DeepEval's test runs. Each file is one experiment, and each metric a criterion."""

import re
from collections.abc import Iterator
from typing import Any

from voirdire.importers.context import ImportContext, Importer
from voirdire.importers.platforms.records import Assessment, Export, Span, at, list_in, name_in
from voirdire.tables.cells import decoded_fields
from voirdire.tables.messages import as_json, render

_KINDS = ("testCases", "conversationalTestCases")
_SUFFIX = re.compile(r"\s[\[(](Conversational ?)?(GEval|DAG)[\])]$")
_CRITERIA = re.compile(r"Criteria:\n(.*?)\s*\nEvaluation Steps:", re.DOTALL)


def read(file: ImportContext) -> Export:
    run = file.cell("testRunData", 0) or {
        name: file.cell(name, 0) for name in (*_KINDS, "hyperparameters")
    }
    settings = decoded_fields(at(run, "hyperparameters"))
    cases = [case for kind in _KINDS for case in list_in(file, 0, kind, at(run, kind))]
    file.where = lambda row: f"test case {row + 1}"
    export = Export(file, "DeepEval", is_experiment=True, settings=settings)
    names = (name_in(v) for k, v in settings.items() if re.fullmatch("(?i)model.?(name)?|llm", k))
    model, is_graded = next(names, None), False
    use_scores = file.mapping.of("scores").get("score") == "score"
    for row, case in enumerate(cases):
        trace, (request, response) = export.own_id(row), _exchange(file, row, case)
        reference = case.get("expectedOutput") or case.get("expectedOutcome")
        example = name_in(case.get("name"))
        export.spans.append(
            Span(row, trace, None, True, request, response, reference, model, example=example)
        )
        for metric in list_in(file, row, "metricsData", case.get("metricsData")):
            criterion = _SUFFIX.sub("", name_in(metric.get("name")) or "")
            judge, value = name_in(metric.get("evaluationModel")), metric.get("score")
            if isinstance(passed := metric.get("success"), bool) and not use_scores:
                is_graded |= bool(judge) and value not in (None, 0, 1)
                value = "pass" if passed else "fail"
            value = None if metric.get("error") else value
            source: Any = "judge" if judge else "code"
            found = Assessment(row, trace, criterion, value, source, judge=judge)
            found.reasoning = name_in(metric.get("reason"))
            export.assessments.append(found)
            if described := _CRITERIA.match(name_in(metric.get("verboseLogs")) or ""):
                file.state.describe(criterion, described[1])
    if is_graded:
        file.notes.append(
            "DeepEval's verdicts are used, which compare each score with its threshold. To use "
            "the scores themselves, add --column score=score."
        )
    return export


def _exchange(file: ImportContext, row: int, case: dict[str, Any]) -> tuple[Any, Any]:
    """Return a case's request and response. A conversation is judged from its first reply on."""
    if turns := list_in(file, row, "turns", case.get("turns")):
        request, rest = turns[0].get("content"), turns[1:]
        said = [each for turn in rest for each in _messages(turn, turn.get("content"))]
        return request, render(said)
    request = case.get("input")
    if context := case.get("context"):
        request = {"context": context, "input": request}
    said = list(_messages(case, case.get("actualOutput")))
    return request, said if len(said) > 1 else case.get("actualOutput")


def _messages(turn: dict[str, Any], content: Any) -> Iterator[dict[str, Any]]:
    for key in ("retrievalContext", "toolsCalled"):
        if turn.get(key):
            yield {"role": "tool", "content": as_json({key: turn[key]})}
    yield {"role": str(turn.get("role") or "assistant"), "content": content or ""}


IMPORTERS = (
    Importer("scores", ("testCases",), read),
    Importer("scores", ("testRunData",), read),
)
