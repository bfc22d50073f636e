"""Inspect's logs. A log is one task and one evaluated model, and its graders are the judges."""

import math
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from voirdire.importers.context import Candidate, ImportContext, Importer, Item, Run, get_nested
from voirdire.importers.conversation import as_list
from voirdire.importers.inspect_graders import MATCHERS, Graders, Scoring, Vote, model_names
from voirdire.importers.inspect_log import Header, Sample, Score
from voirdire.tables.cells import TRUTH
from voirdire.tables.raw_table import RawTable, short_repr

_VALUES = {**TRUTH, "c": 1.0, "p": 0.5, "partial": 0.5, "i": 0.0}
_RESPONSES_FAULTS = ("invalid_response_format", "refusal", "no_response")
"""The standard reasons for a score that blame the evaluated model, and so leave it a score."""


class _Response(NamedTuple):
    author: str
    text: str | None
    correct: bool | None


class _Grades(NamedTuple):
    """One grader's values under one scorer, by the sample's number. NaN is a failure."""

    grader: str
    name: str
    values: dict[int, float]
    explanations: dict[int, str | None]


class _Log(Run):
    def __init__(self, file: ImportContext) -> None:
        fields = {name: file.cell(name, 0) for name in ("eval", "plan", "status", "results")}
        header = file.validate(Header, fields, 0)
        super().__init__(file, header.spec.task)
        self.header, self.spec = header, header.spec
        self.responses: list[_Response] = []
        self.scorings = defaultdict[str, dict[int, Scoring]](dict)
        self.remarks = Counter[str]()
        """How many samples or scores each note is about."""
        self._read_samples()
        self.grades = list(self._all_grades())
        for remark, number in self.remarks.items():
            file.note(f"{remark}: {number:,}.")
        self.scorings.clear()
        arguments = self._without_graders(self.spec.task_args)
        self.arguments = {"dataset": self.spec.dataset} | arguments
        roles = self._without_graders(self.spec.model_roles).items()
        settings = arguments | {k: " ".join(model_names(v)) for k, v in roles} | header.settings()
        authors = dict.fromkeys(response.author for response in self.responses)
        self.candidates = [Candidate(author, author, settings) for author in authors]

    def add_rows(self, runs: Sequence[Run]) -> None:
        candidates, keys = {each.model: each for each in self.candidates}, {}
        for item, (author, text, correct) in zip(self.items, self.responses, strict=True):
            key = keys[item.row] = self.key(item, candidates[author])
            self.file.add_derived("responses", item.row, **key, text=text, correct=correct)
        self.responses.clear()
        uses = Counter(grades.grader for grades in self.grades)
        for grader, name, values, explanations in self.grades:
            # A grader with several scorers is one judge for each.
            judge = f"{grader} ({name})" if uses[grader] > 1 else grader
            self.file.add_variant(judge, grader)
            for row, value in values.items():
                verdict = {"score": value, "reasoning": explanations.get(row)}
                self.file.add("scores", row, **keys[row], judge=judge, **verdict)

    def _without_graders(self, options: dict[str, Any] | None) -> dict[str, Any]:
        """Drop the arguments or roles that name a grader, since they change no response."""
        graders = {grades.grader for grades in self.grades}
        given = (options or {}).items()
        return {k: v for k, v in given if k != "grader" and graders.isdisjoint(model_names(v))}

    def _read_samples(self) -> None:
        self.file.where = lambda row: f"sample {row + 1}"
        samples = self.file.cell("samples", 0)
        for row, record in enumerate(samples if isinstance(samples, list | Iterator) else ()):
            sample = self.file.validate(Sample, record, row)
            if sample.invalidation:
                self.remarks["samples that are left out, since they were invalidated"] += 1
            elif sample.error and sample.scores:
                self.remarks["samples that are left out, since they ended in an error"] += 1
            else:
                self._add_sample(row, sample)
        if self.header.status != "success":
            self.file.note(f"its run did not finish ({self.header.status or 'started'}).")
        if not self.scorings:
            self.file.note("it has no scored samples.")
            del self.remarks["samples with no score"]

    def _add_sample(self, row: int, sample: Sample) -> None:
        # Every log of a task repeats its prompts.
        prompt, scores = sys.intern(sample.prompt() or ""), sample.scores or {}
        answer, question = "; ".join(as_list(sample.target)), prompt.strip()
        self.items.append(Item(row, sample.item(), str(sample.id), question, prompt, answer))
        author = sample.author(self.spec.model)
        text = self.file.text_to_hold(sample.with_calls(sample.reply, sample.tool_calls))
        self.responses.append(_Response(author, text, self._correct(scores)))
        if author != self.spec.model:
            self.remarks[f"responses that {author} wrote in place of {self.spec.model}"] += 1
        if not scores:
            self.remarks["samples with no score"] += 1
        calls = sample.calls_by_scorers()
        for scorer, score in scores.items():
            scorings, given = self.scorings[scorer], score.original()
            if score.reason == "excluded":
                self.remarks[f"`{scorer}` scores that are left out, since they were excluded"] += 1
                continue
            if score.history:
                self.remarks[f"edits to `{scorer}` scores that are not used"] += 1
            if given is None:
                continue
            value = None if given.grader_failed() else given.value
            if value is not None and given.reason and given.reason not in _RESPONSES_FAULTS:
                self.remarks[f"`{scorer}` scores that count, though they have a `reason`"] += 1
            stage = given.decided_by if isinstance(given.decided_by, str) else None
            said = sample.text(given.explanation)
            scorings[row] = Scoring(value, given.votes, stage, calls.get(scorer), said)

    def _correct(self, scores: dict[str, Score]) -> bool | None:
        matcher = next((scorer for scorer in scores if scorer in MATCHERS), None)
        if matcher is None or len(scores) == 1:
            return None
        self.file.notes.append(f"Inspect's `{matcher}` scorer is taken as the ground truth.")
        return {1.0: True, 0.0: False}.get(_number(scores[matcher].value))

    def _all_grades(self) -> Iterator[_Grades]:
        graders = {
            scorer: Graders(scorer, self._options(scorer), self.spec, list(scorings.values()))
            for scorer, scorings in self.scorings.items()
        }
        votes = {name: self._votes(name, each) for name, each in graders.items() if each.models}
        if not votes and (judge := self.file.state.judge):
            votes = {scorer: self._whole_values(scorer, judge) for scorer in self.scorings}
        if self.scorings and not votes:
            self.file.note(
                f"no scorer ({', '.join(self.scorings)}) called a model, so there is no judge. To "
                "analyse those scores all the same, name one with --judge."
            )
        for scorer, by_row in votes.items():
            # A panel's explanation is not any one grader's.
            alone = (row for row, cast in by_row.items() if len({v.grader for v in cast}) == 1)
            said = {row: self.scorings[scorer][row].explanation for row in alone}
            grades = [
                _Grades(grader, name, self._numbers(scorer, values), said)
                for grader, name, values in _by_grader(scorer, by_row)
            ]
            self._compare_with_published(scorer, grades, graders[scorer].is_panel)
            yield from grades

    def _votes(self, scorer: str, graders: Graders) -> dict[int, list[Vote]]:
        found = {row: graders.votes(scoring) for row, scoring in self.scorings[scorer].items()}
        known = {row: votes for row, votes in found.items() if votes}
        unknown = sum(votes is None for votes in found.values())
        if unknown > len(known):
            name = " + ".join(sorted(graders.models))
            name += " + others" if len(graders.models) == 1 else ""
            self.file.note(
                f"it does not show which part of `{scorer}` gave which grade, so their combined "
                f"value is one judge, {name!r}, which has no known kin. To audit each grader, "
                "give it a scorer of its own."
            )
            return {r: v for r, v in self._whole_values(scorer, name).items() if found[r] != []}
        if unknown:
            remark = f"samples that are left out of `{scorer}`, since it is unclear who gave what"
            self.remarks[remark] += unknown
        for grader in graders.models:
            asked = sum(any(vote.grader == grader for vote in votes) for votes in known.values())
            if unasked := len(found) - unknown - asked:
                remark = f"samples that `{scorer}` settled without {grader}, whose mean omits them"
                self.remarks[remark] += unasked
        return known

    def _whole_values(self, scorer: str, judge: str) -> dict[int, list[Vote]]:
        return {row: [Vote(judge, each.value)] for row, each in self.scorings[scorer].items()}

    def _numbers(self, scorer: str, values: dict[int, Any]) -> dict[int, float]:
        # Beside `F`, `P` is a pass and not partial credit.
        has_f = any(str(value).lower() == "f" for value in values.values())
        numbers = {
            row: 1.0 if has_f and v in ("P", "p") else _number(v) for row, v in values.items()
        }
        unread = [values[row] for row, number in numbers.items() if math.isnan(number)]
        if words := [value for value in unread if isinstance(value, str)]:
            listed = ", ".join(map(short_repr, list(dict.fromkeys(words))[:3]))
            remark = f"`{scorer}` values that count as failed, being no known grade ({listed})"
            self.remarks[remark] += len(words)
        return numbers

    def _options(self, scorer: str) -> dict[str, Any]:
        """Return a scorer's options from the results, or by its position if there are none."""
        stated = [each.params for each in self.header.published if each.scorer == scorer]
        listed = zip(self.scorings, self.spec.scorers or (), strict=False)
        stated += [each.options for name, each in listed if name == scorer]
        return next(filter(None, stated), {})

    def _compare_with_published(self, scorer: str, grades: list[_Grades], is_panel: bool) -> None:
        """Say so if the log's own figure for a scorer is not the mean that the report shows."""
        metrics = next((each.metrics for each in self.header.published if each.name == scorer), {})
        metric = "accuracy" if "accuracy" in metrics else "mean"
        if math.isnan(published := _number(get_nested(metrics, metric, "value"))):
            return
        start = f"Inspect's own {metric} for `{scorer}` is {published:.4g}. The mean score here"
        usable = [
            value for each in grades for value in each.values.values() if math.isfinite(value)
        ]
        if is_panel and len(grades) > 1:
            self.file.note(f"{start} is for each grader, and Inspect's combines them.")
        elif not usable or not math.isclose(fmean(usable), published):
            self.file.note(
                f"{start} leaves out the grader's failures and grades that it did not give, "
                "counts every epoch, and reads words such as PASS."
            )


def _by_grader(
    scorer: str, by_row: dict[int, list[Vote]]
) -> Iterator[tuple[str, str, dict[int, Any]]]:
    """Yield a grader, a name and values for each of its seats, and each part of its values."""
    seats = defaultdict[tuple[str, int], dict[int, dict[str, Any]]](dict)
    for row, votes in by_row.items():
        taken = Counter[str]()
        for grader, value in votes:
            taken[grader] += 1
            seats[grader, taken[grader]][row] = _parts(value)
    for (grader, seat), parts in seats.items():
        stem = f"{scorer}/{seat}" if (grader, 2) in seats else scorer
        names = dict.fromkeys(name for each in parts.values() for name in each if name)
        for name in names or [""]:
            # A sample that lacks a part failed in it.
            values = {row: each.get(name) for row, each in parts.items()}
            yield grader, f"{stem}/{name}" if name else stem, values


def _parts(value: Any) -> dict[str, Any]:
    """Return the named parts of a value. A plain value is one part with an empty name."""
    if isinstance(value, list):
        return {str(number): part for number, part in enumerate(value, 1)}
    return value if isinstance(value, dict) else {"": value}


def _number(value: Any) -> float:
    try:
        return float(_VALUES.get(str(value).strip(" \n.!*").lower(), value))
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _is_log(raw: RawTable) -> bool:
    return raw.length == 1 and isinstance(raw.values("eval")[0], dict)


IMPORTERS = (Importer("scores", ("eval", "plan"), _Log, _is_log),)
