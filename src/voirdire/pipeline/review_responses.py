"""Review sheets on which people pass, fail or score single responses, criterion by criterion."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import numpy as np

from voirdire.analysis.data import AnalysisData
from voirdire.analysis.limits import MAX_CRITERIA
from voirdire.analysis.scores.cases import LabelledScores
from voirdire.analysis.scores.samples import doubted_models
from voirdire.analysis.scores.verdicts import is_pass_fail, scale_top
from voirdire.config.sweep import Sweep
from voirdire.config.verdict_format import DEFAULT_SCALE, OVERALL, VerdictFormat
from voirdire.judging.item_responses import ItemResponses
from voirdire.pipeline.inputs import SweepInputs
from voirdire.pipeline.review import ReviewSheet, is_too_long, request_text, sheet_notes
from voirdire.tables.write_csv import csv_bytes

PER_MODEL = 100
_PASS_OR_FAIL = "pass or fail"


class Form(NamedTuple):
    """What people are asked about each response."""

    criteria: list[str | None]
    answer: str
    """How to answer, such as `pass or fail`."""

    @property
    def pass_fail(self) -> bool:
        return self.answer == _PASS_OR_FAIL

    def heading(self, criterion: str | None) -> str:
        return f"{criterion or OVERALL} ({self.answer})"


def form_of(data: AnalysisData, sweep: Sweep | None) -> Form | None:
    """Returns what the judges were asked or, before a run, will be. None if they score nothing."""
    if len(verdicts := data.verdicts.usable()):
        codes = np.unique(verdicts.criterion).tolist()
        criteria = [data.criterion_name(code) for code in codes]
        low, high = min(verdicts.score.min(), 1), verdicts.score.max()
        high = scale_top(verdicts.score) if high <= 1 else np.ceil(high)
        ends = None if is_pass_fail(verdicts.score) else (0 if high == 1 else np.floor(low), high)
    elif sweep and sweep.judges and "scores" in sweep.tasks:
        verdict = sweep.judge_setup(sweep.judges[0], "scores").verdict or VerdictFormat()
        criteria, numbers = list(verdict.json_paths) or [None], [*(verdict.scores or {}).values()]
        ends = (min(numbers), max(numbers)) if numbers else (verdict.scale or DEFAULT_SCALE).bounds
        if ends == (0, 1) or (verdict.criteria and not verdict.scale and not numbers):
            ends = None
    else:
        return None
    answer = f"{ends[0]:g} is worst, {ends[1]:g} best" if ends else _PASS_OR_FAIL
    return Form(criteria if len(criteria) <= MAX_CRITERIA else [None], answer)


def suits_responses(data: AnalysisData, form: Form, inputs: SweepInputs | None) -> bool:
    """Whether people should label single responses. For one overall scale, pairs are easier."""
    if data.tables.judgments or (inputs and "pairs" in inputs.sweep.tasks):
        return False
    will_have_pairs = inputs is not None and not data.models and len(inputs.candidates) > 1
    return form.pass_fail or any(form.criteria) or not (len(data.differences) or will_have_pairs)


def build_response_sheet(
    data: AnalysisData, form: Form, seed: int, size: int | None, show: Sequence[str] = ()
) -> ReviewSheet:
    """Returns a shuffled sheet with up to `size` responses, in equal numbers from each model."""
    responses, rows, cases, too_long = ItemResponses.of(data.tables, seed), [], {}, []
    asked = _unlabelled(data, responses, form)

    def fits(case: tuple[int, int]) -> bool:
        if is_too_long(request_text(responses, case[0], show), responses.text(*case)):
            too_long.append(case)
        return case not in too_long

    models = sorted({model for _, model in asked})
    queues = [filter(fits, [case for case in asked if case[1] == model]) for model in models]
    drawn = filter(None, chain.from_iterable(zip_longest(*queues)))
    for item, model in islice(drawn, PER_MODEL * len(models) if size is None else size):
        case = {name: responses.field(item, name) for name in ("dataset", "item")}
        case |= {"model": responses.candidates[model], "picked": "random"}
        texts = request_text(responses, item, show), responses.text(item, model)
        code = "r" + hashlib.sha256(repr((seed, case, texts, form)).encode()).hexdigest()[:12]
        columns = {form.heading(criterion): criterion for criterion in asked[item, model]}
        cases[code] = {**case, "columns": columns, "pass_fail": form.pass_fail}
        cells = ("" if criterion in asked[item, model] else "n/a" for criterion in form.criteria)
        rows.append((code, *texts, *cells, ""))
    header = ("code", "request", "response", *map(form.heading, form.criteria), "notes")
    notes = sheet_notes([row[1:3] for row in rows], responses.candidates, len(too_long), "response")
    content = csv_bytes(header, sorted(rows))
    return ReviewSheet(content, "responses", cases, list(notes))


def _unlabelled(
    data: AnalysisData, responses: ItemResponses, form: Form
) -> dict[tuple[int, int], list[str | None]]:
    """Returns the criteria of each response that may be drawn, in the items' random order.

    Those with random labels are left out, so that each sample extends the last.
    """
    present = [(item, model) for item, model in np.argwhere(responses.response >= 0).tolist()]
    if not len(verdicts := data.verdicts.usable()):
        return dict.fromkeys(present, form.criteria)
    scored = defaultdict[tuple[int, str], set[str | None]](set)
    doubted = list(doubted_models(LabelledScores(data), data.pooled))
    known = ~np.isnan(data.correct(verdicts.item * len(data.models) + verdicts.model))
    known &= ~np.isin(verdicts.model, doubted)
    verdicts = verdicts if known.all() else verdicts.take(~known)
    names = [*data.criteria, None]
    for item, model, criterion in zip(
        verdicts.item, verdicts.model, verdicts.criterion, strict=True
    ):
        scored[int(item), data.models[model]].add(names[criterion])
    codes = data.items(responses.items).tolist()
    found = {(i, m): scored.get((codes[i], responses.candidates[m])) for i, m in present}
    return {
        case: [each for each in form.criteria if each in own] or form.criteria
        for case, own in found.items()
        if own
    }
