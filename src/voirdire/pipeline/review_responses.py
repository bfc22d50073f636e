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
from voirdire.pipeline.review_sheet import Question, Request, ReviewSheet, SheetRow, fits_cells

PER_MODEL = 100


class Form(NamedTuple):
    """What people are asked about each response."""

    criteria: list[str | None]
    scale: tuple[float, float] | None
    """The worst and the best score, or None for pass and fail."""

    @property
    def pass_fail(self) -> bool:
        return self.scale is None

    def question(self, criterion: str | None) -> Question:
        how = "{:g} is worst, {:g} best".format(*self.scale) if self.scale else "pass or fail"
        return Question(f"{criterion or OVERALL} ({how})", criterion, self.scale)


def form_of(data: AnalysisData, sweep: Sweep | None) -> Form | None:
    """Returns what the judges were asked or, before a run, will be. None if they score nothing."""
    declared = _declared_form(sweep) if sweep else None
    if not len(verdicts := data.verdicts.usable()):
        return declared
    criteria = [data.criterion_name(code) for code in np.unique(verdicts.criterion).tolist()]
    low, high = min(verdicts.score.min(), 1), verdicts.score.max()
    high = scale_top(verdicts.score) if high <= 1 else np.ceil(high)
    ends = (0 if high == 1 else np.floor(low), high)
    if declared and declared.scale:
        # A judge may never have used the ends of its scale, and people must be able to.
        return _form(criteria, (min(ends[0], declared.scale[0]), max(ends[1], declared.scale[1])))
    return _form(criteria, None if is_pass_fail(verdicts.score) else ends)


def _declared_form(sweep: Sweep) -> Form | None:
    if not (sweep.judges and "scores" in sweep.tasks):
        return None
    verdict = sweep.judge_setup(sweep.judges[0], "scores").verdict or VerdictFormat()
    criteria, numbers = list(verdict.json_paths) or [None], [*(verdict.scores or {}).values()]
    ends = (min(numbers), max(numbers)) if numbers else (verdict.scale or DEFAULT_SCALE).bounds
    is_checks = verdict.criteria and not verdict.scale and not numbers
    return _form(criteria, None if ends == (0, 1) or is_checks else ends)


def _form(criteria: list[str | None], ends: tuple[float, float] | None) -> Form:
    scale = (float(ends[0]), float(ends[1])) if ends else None
    return Form(criteria if len(criteria) <= MAX_CRITERIA else [None], scale)


def suits_responses(data: AnalysisData, form: Form, inputs: SweepInputs | None) -> bool:
    """Whether people should label single responses. For one overall scale, pairs are easier."""
    if data.tables.judgments or (inputs and "pairs" in inputs.sweep.tasks):
        return False
    will_have_pairs = inputs is not None and not data.models and len(inputs.candidates) > 1
    return form.pass_fail or any(form.criteria) or not (len(data.differences) or will_have_pairs)


def build_response_sheet(
    data: AnalysisData,
    form: Form,
    seed: int,
    size: int | None,
    show: Sequence[str],
    *,
    in_cells: bool,
) -> ReviewSheet:
    """Returns a shuffled sheet with up to `size` responses, in equal numbers from each model.

    With `in_cells`, those that are too long for a spreadsheet are left out.
    """
    responses, rows, cases, too_long = ItemResponses.of(data.tables, seed), [], {}, []
    asked = _unlabelled(data, responses, form)

    def fits(case: tuple[int, int]) -> bool:
        request = Request.of(responses, case[0], show)
        if in_cells and not fits_cells(request.text, responses.text(*case)):
            too_long.append(case)
        return case not in too_long

    models = sorted({model for _, model in asked})
    queues = [filter(fits, [case for case in asked if case[1] == model]) for model in models]
    drawn = filter(None, chain.from_iterable(zip_longest(*queues)))
    for item, model in islice(drawn, PER_MODEL * len(models) if size is None else size):
        case = {name: responses.field(item, name) for name in ("dataset", "item")}
        case |= {"model": responses.candidates[model], "picked": "random"}
        request, text = Request.of(responses, item, show), responses.text(item, model)
        digest = hashlib.sha256(repr((seed, case, request.text, text, form)).encode())
        code, own = f"r{digest.hexdigest()[:12]}", list(map(form.question, asked[item, model]))
        columns = {question.heading: question.criterion for question in own}
        cases[code] = {**case, "columns": columns, "pass_fail": form.pass_fail}
        rows.append(SheetRow(code, request, (text,), own))
    rows.sort(key=lambda row: row.code)
    questions = list(map(form.question, form.criteria))
    return ReviewSheet("responses", questions, rows, cases, responses.candidates, len(too_long))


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
