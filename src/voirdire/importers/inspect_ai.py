"""Inspect's logs. A log is one task and one evaluated model, and its graders are the judges."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import Any, NamedTuple

from voirdire.importers.context import ImportContext, Importer, get_nested
from voirdire.importers.conversation import as_list
from voirdire.importers.inspect_log import Header, Sample, Score
from voirdire.tables.raw_table import RawTable

_VALUES = {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0, "yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_MATCHERS = ("match", "includes", "exact", "pattern", "answer", "choice")
"""The scorers that compare a response with its target, and so say whether it is correct."""


class _Grades(NamedTuple):
    """One grader's values under one scorer, by the sample's number. NaN is a failure."""

    grader: str
    name: str
    values: dict[int, float]


def read_log(file: ImportContext) -> None:
    fields = {name: file.cell(name, 0) for name in ("eval", "status", "results")}
    _LogReader(file, file.validate(Header, fields, 0)).read()


class _LogReader:
    def __init__(self, file: ImportContext, header: Header) -> None:
        self.file, self.header, self.spec = file, header, header.spec
        self.items: list[str] = []
        self.scores = defaultdict[str, dict[int, Score]](dict)
        self.calls: set[tuple[str, str]] = set()

    def read(self) -> None:
        self.file.where = lambda row: f"sample {row + 1}"
        samples = self.file.cell("samples", 0)
        for row, record in enumerate(samples if isinstance(samples, list | Iterator) else ()):
            self._add_sample(row, self.file.validate(Sample, record, row))
        if self.header.status != "success":
            self.file.note(f"its run did not finish ({self.header.status or 'started'}).")
        if not self.scores:
            self.file.note("it has no scored samples.")
        elif unscored := len(self.items) - len(set().union(*self.scores.values())):
            self.file.note(f"samples with no score: {unscored:,}.")
        every = list(self._all_grades())
        uses = Counter(grades.grader for grades in every)
        for grader, name, values in every:
            # A grader with several scorers is one judge for each.
            judge = self.file.add_variant(
                f"{grader} ({name})" if uses[grader] > 1 else grader, grader
            )
            for row, value in values.items():
                self.file.add("scores", row, **self._key(row), judge=judge, score=value)

    def _add_sample(self, row: int, sample: Sample) -> None:
        self.items.append(sample.item())
        self.calls |= sample.calls_by_scorers()
        scores = sample.scores or {}
        for scorer, score in scores.items():
            self.scores[scorer][row] = score
        details = {
            "unit": str(sample.id),
            "prompt": sample.prompt(),
            "answer": "; ".join(as_list(sample.target)),
        }
        self.file.add_derived("items", row, dataset=self.spec.task, item=sample.item(), **details)
        response = {
            "text": sample.text(sample.reply),
            "correct": self._correct(scores),
        }
        self.file.add_derived("responses", row, **self._key(row), **response)

    def _correct(self, scores: dict[str, Score]) -> bool | None:
        matcher = next((scorer for scorer in scores if scorer in _MATCHERS), None)
        if matcher is None or len(scores) == 1:
            return None
        self.file.notes.append(f"Inspect's `{matcher}` scorer is taken as the ground truth.")
        return {1.0: True, 0.0: False}.get(_number(scores[matcher].value))

    def _all_grades(self) -> Iterator[_Grades]:
        graded = {scorer: graders for scorer in self.scores if (graders := self._graders(scorer))}
        if not graded and (judge := self.file.state.judge):
            graded = {scorer: [judge] for scorer in self.scores}
        if self.scores and not graded:
            self.file.note(
                f"no scorer ({', '.join(self.scores)}) called a model, so there is no judge. To "
                "analyse those scores all the same, name one with --judge."
            )
        for scorer, graders in graded.items():
            split = _by_member if self._is_panel(scorer) else _by_part
            grades = list(split(scorer, graders, self.scores[scorer]))
            self._compare_with_published(scorer, grades)
            yield from grades

    def _graders(self, scorer: str) -> list[str]:
        """Return the model that a scorer called, or else its `model`, its role's, or the task's."""
        called = sorted(model for caller, model in self.calls if caller == scorer)
        if len(called) == 1 and not self._is_panel(scorer):
            return called
        if not called and "model_graded_" not in scorer:
            return []
        options = self._options(scorer)
        role = str(options.get("model_role") or "grader")
        models = as_list(options.get("model") or get_nested(self.spec.model_roles, role))
        stated = [str(get_nested(model, "model") or model) for model in models]
        return stated or called or [self.spec.model]

    def _options(self, scorer: str) -> dict[str, Any]:
        """Return a scorer's options from the results, or by its position if there are none."""
        stated = [each.params for each in self.header.published if each.scorer == scorer]
        listed = zip(self.scores, self.spec.scorers or (), strict=False)
        stated += [each.options for name, each in listed if name == scorer]
        return next(filter(None, stated), {})

    def _compare_with_published(self, scorer: str, grades: list[_Grades]) -> None:
        """Say so if the log's own figure for a scorer is not the mean that the report shows."""
        metrics = next((each.metrics for each in self.header.published if each.name == scorer), {})
        metric = "accuracy" if "accuracy" in metrics else "mean"
        if math.isnan(published := _number(get_nested(metrics, metric, "value"))):
            return
        start = f"Inspect's own {metric} for `{scorer}` is {published:.4g}. The mean score here"
        usable = [
            value for each in grades for value in each.values.values() if math.isfinite(value)
        ]
        if self._is_panel(scorer):
            self.file.note(f"{start} is for each grader, and Inspect's is for their majority.")
        elif not usable or not math.isclose(fmean(usable), published):
            self.file.note(f"{start} leaves out the grader's failures, and counts every epoch.")

    def _is_panel(self, scorer: str) -> bool:
        return any(score.votes for score in self.scores[scorer].values())

    def _key(self, row: int) -> dict[str, Any]:
        return {"dataset": self.spec.task, "item": self.items[row], "model": self.spec.model}


def _by_member(scorer: str, graders: list[str], scores: dict[int, Score]) -> Iterator[_Grades]:
    for n, grader in enumerate(graders):
        votes = {row: _number(get_nested(score.votes, n)) for row, score in scores.items()}
        yield _Grades(grader, f"{scorer}/{n + 1}" if graders.count(grader) > 1 else scorer, votes)


def _by_part(scorer: str, graders: list[str], scores: dict[int, Score]) -> Iterator[_Grades]:
    """Split values that are lists or dictionaries. A sample that lacks a part failed in it."""
    parts = {row: score.parts() for row, score in scores.items()}
    names = dict.fromkeys(name for each in parts.values() for name in each if name)
    for name in names or [""]:
        values = {row: _number(each.get(name)) for row, each in parts.items()}
        yield _Grades(" + ".join(graders), f"{scorer}/{name}" if name else scorer, values)


def _number(value: Any) -> float:
    try:
        return float(_VALUES.get(str(value).lower(), value))
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _is_log(raw: RawTable) -> bool:
    return raw.length == 1 and isinstance(raw.values("eval")[0], dict)


IMPORTERS = (Importer("scores", ("eval", "plan"), read_log, _is_log),)
