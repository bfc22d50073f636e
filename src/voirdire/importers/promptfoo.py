"""promptfoo's results. Its model-graded assertions are scores, and `select-best` is judgments."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

from voirdire.importers.context import Candidate, ImportContext, Importer, Item, Run, get_nested
from voirdire.importers.conversation import as_list
from voirdire.importers.promptfoo_results import (
    UNKNOWN_AUTHOR,
    Check,
    Provider,
    Result,
    model_id,
    provider_configs,
    with_positions,
)
from voirdire.importers.runs import PROMPT, item_name
from voirdire.tables.raw_table import RawTable

DEFAULT_GRADER = "promptfoo-default"

_ROW_FIELDS = ("testIdx", "promptIdx", "provider", "prompt", "success")
_OPTIONAL_FIELDS = ("vars", "response", "gradingResult", "testCase", "failureReason")


class _Outcome(NamedTuple):
    passed: bool
    score: float


_Use = tuple[str, str | None]
"""A grader, and a type of assertion."""


def read_document(file: ImportContext) -> Run:
    file.where = lambda row: f"result {row + 1}"
    summary, config = file.cell("results", 0), file.cell("config", 0)
    records = as_list(get_nested(summary, "results"))
    if all(get_nested(record, "testIdx") is None for record in records):
        records = list(with_positions(records, get_nested(summary, "table"), config))
    return _Results(file, records, config, get_nested(summary, "prompts"))


def read_lines(file: ImportContext) -> Run:
    fields = _ROW_FIELDS + _OPTIONAL_FIELDS
    records = [dict(zip(fields, cells, strict=True)) for _, *cells in file.read(*fields)]
    return _Results(file, records)


class _Results(Run):
    def __init__(
        self, file: ImportContext, records: list[Any], config: Any = None, prompts: Any = None
    ) -> None:
        super().__init__(file)
        results = [file.validate(Result, record, row) for row, record in enumerate(records)]
        self.results = dict(sorted(enumerate(results), key=lambda r: (r[1].test, r[1].column)))
        """By their rows in the file, which has them in no fixed order."""
        self.columns = dict(sorted({each.column: each for each in results}.items()))
        self.authors = self._find_candidates(config, prompts)
        self.item_of = self._find_items()
        self.graders: set[str | None] = set()
        self.outcomes = defaultdict[_Use, set[_Outcome]](set)
        """What each grader gave to the assertions that no threshold decides."""
        for result in results:
            result.output = file.text_to_hold(result.text())
            for check in filter(Check.is_model_graded, result.checks()):
                if (score := _free_score(result, check)) is not None:
                    use = self._judge(result, check), check.type
                    self.outcomes[use].add(_Outcome(check.passed, score))

    def add_rows(self, runs: Sequence[Run]) -> None:
        scored = self._scored_uses([run for run in runs if isinstance(run, _Results)])
        contests = defaultdict[tuple[int, str], dict[int, bool]](dict)
        scores = {}
        for row, result in self.results.items():
            self.file.add_derived("responses", row, **self._key(row), text=result.text())
            scores[row] = self._add_scores(row, result, scored)
            for check in (each for each in result.checks() if each.type == "select-best"):
                contests[result.test, self._judge(result, check)][row] = check.passed
        for (_, judge), selected in contests.items():
            self._add_judgments(judge, selected)
        if not any(scores.values()):
            if not contests:
                self.file.note("it has no model-graded assertions, so it has no judge.")
        elif any(scores[row] != [result.success] for row, result in self.results.items()):
            self._note_pass_rates()
        self.results.clear()

    def _find_candidates(self, config: Any, prompts: Any) -> dict[int, Candidate]:
        """Return the candidate that wrote each row's response."""
        declared = list(provider_configs(config))
        by_column, seats = {}, Counter[tuple[Provider, str]]()
        for number, result in self.columns.items():
            provider = result.provider()
            # A provider may be declared several times, and then has a column for each.
            alike = [each for p, each in declared if _is_same(p, provider)]
            settings = get_nested(alike, seats[provider, result.prompt_label]) or {}
            seats[provider, result.prompt_label] += 1
            settings = {k: v for k, v in settings.items() if k not in ("basePath", "seed")}
            template = {"template": get_nested(prompts, number, "raw")}
            by_column[number] = _candidate(provider, result, settings | template)
        authors, others = {}, dict[tuple[Provider, str], Candidate]()
        for row, result in self.results.items():
            author, prompt = result.author(), result.prompt_label
            columns = ((n, each) for n, each in self.columns.items() if each.prompt_label == prompt)
            if author == result.provider():
                authors[row] = by_column[result.column]
            elif same := [n for n, each in columns if _is_same(each.provider(), author)]:
                authors[row] = by_column[same[0]]
            else:
                authors[row] = others.setdefault((author, prompt), _candidate(author, result, {}))
        if any(author.id == UNKNOWN_AUTHOR for author, _ in others):
            self.file.note(
                "it does not say what wrote some responses, such as a test's `providerOutput`. "
                f"Their author is called {UNKNOWN_AUTHOR!r}, and an alias gives it its real name."
            )
        used = set(map(id, authors.values()))
        self.candidates = [c for c in (*by_column.values(), *others.values()) if id(c) in used]
        return authors

    def _find_items(self) -> dict[int, Item]:
        """Return each row's item, which is named after its test's variables.

        A test's own provider answers once for each column, and those answers are repeats.
        """
        has_one_prompt = len({each.prompt_label for each in self.columns.values()}) == 1
        items: dict[tuple[int, int], Item] = {}
        item_of, repeats, answers = {}, Counter[str](), Counter[tuple[int, int]]()
        for row, result in self.results.items():
            answers[answer := (result.test, id(self.authors[row]))] += 1
            if (key := (result.test, answers[answer])) not in items:
                given = result.variables()
                text = "\n".join(v if len(given) == 1 else f"{k}: {v}" for k, v in given.items())
                unit = item_name(given.get("id", text)) or f"test {result.test + 1}"
                repeats[unit] += 1
                name = unit if repeats[unit] == 1 else f"{unit}/repeat-{repeats[unit]}"
                items[key] = Item(row, name, unit, text, result.prompt if has_one_prompt else text)
            item_of[row] = items[key]
        self.items = list(items.values())
        return item_of

    def _judge(self, result: Result, check: Check) -> str:
        if (grader := result.grader(check)) not in self.graders:
            self.graders.add(grader)
            if grader:
                # A bare model name lacks its provider, which a candidate of that name supplies.
                alike = {c.model for c in self.candidates if c.model.endswith(f":{grader}")}
                self.file.add_variant(grader, alike.pop() if len(alike) == 1 else model_id(grader))
            elif not self.file.state.judge:
                self.file.note(
                    f"it does not name its grader, which is therefore called {DEFAULT_GRADER!r} "
                    "and has no known kin. Name it with --judge."
                )
        return grader or self.file.state.judge or DEFAULT_GRADER

    def _scored_uses(self, runs: Sequence["_Results"]) -> set[_Use]:
        """Return the graders whose scores are read in place of their passes, alike in all runs."""
        scored = set()
        for use in self.outcomes:
            outcomes = set[_Outcome]().union(*(run.outcomes.get(use, ()) for run in runs))
            if _gives_no_verdict(outcomes):
                scored.add(use)
                self.file.notes.append(
                    f"{use[0]} passes nearly any score in `{use[1]}`, which has no threshold, so "
                    "its scores are used and not its passes."
                )
            elif len(outcomes) > len({each.passed for each in outcomes}):
                self.file.notes.append(
                    f"{use[0]} gave `{use[1]}` both a verdict and a score. The verdict is used, as "
                    "in promptfoo's pass rate."
                )
        return scored

    def _add_scores(self, row: int, result: Result, scored: set[_Use]) -> list[float | None]:
        """Add and return each grader's score, or else whether all its assertions passed."""
        by_judge, scores = defaultdict(list), list[float | None]()
        for check in filter(Check.is_model_graded, result.checks()):
            by_judge[self._judge(result, check)].append(check)
        for judge, checks in by_judge.items():
            free = [_free_score(result, c) if (judge, c.type) in scored else None for c in checks]
            if any(map(Check.grader_failed, checks)):
                scores.append(None)
            elif any(score is not None for score in free):
                values = [c.passed if s is None else s for c, s in zip(checks, free, strict=True)]
                weights = [1 if each.weight is None else max(each.weight, 0) for each in checks]
                scores.append(fmean(values, weights if any(weights) else None))
            else:
                # Where one grader decided the test, its outcome also obeys thresholds and weights.
                alone = len(checks) == len(result.checks())
                scores.append(float(result.success if alone else all(c.passed for c in checks)))
            said = "\n\n".join(each.reason for each in checks if isinstance(each.reason, str))
            verdict = {"score": scores[-1], "reasoning": said or None}
            self.file.add("scores", row, **self._key(row), judge=judge, **verdict)
        return scores

    def _add_judgments(self, judge: str, selected: dict[int, bool]) -> None:
        """Add the winner's pair with each loser. If none was selected, the grader failed."""
        self.file.note(
            "`select-best` does not record its order, so figures on position do not hold."
        )
        best = max(selected, key=selected.__getitem__)
        for row in (each for each in selected if each != best):
            rows = sorted((best, row), key=lambda each: self.results[each].column)
            first, second = (self.authors[each].name for each in rows)
            side = "first" if rows[0] == best else "second"
            vote = {"first": first, "second": second, "winner": side if selected[best] else None}
            self.file.add("judgments", row, item=self.item_of[best].id, judge=judge, **vote)

    def _note_pass_rates(self) -> None:
        passes = {each.name: list[bool]() for each in self.candidates}
        for row, result in self.results.items():
            passes[self.authors[row].name].append(result.success)
        rates = ", ".join(f"{name} {fmean(each):.1%}" for name, each in passes.items())
        self.file.note(
            f"promptfoo's own pass rates ({rates}) count every assertion, and count errors as "
            "fails. The mean scores here are each grader's, without errors."
        )

    def _key(self, row: int) -> dict[str, Any]:
        return self.key(self.item_of[row], self.authors[row])


def _candidate(provider: Provider, result: Result, settings: dict[str, Any]) -> Candidate:
    settings = {PROMPT: result.prompt_label, "model": provider.model, **settings}
    return Candidate(provider.label or provider.id, provider.model, settings)


def _is_same(one: Provider, other: Provider) -> bool:
    return (one.model, one.label) == (other.model, other.label)


def _free_score(result: Result, check: Check) -> float | None:
    """Return the grader's score, unless it failed or a threshold made a verdict of the score."""
    has_threshold = check.threshold is not None or result.threshold is not None
    return None if has_threshold or check.grader_failed() else check.score


def _gives_no_verdict(outcomes: set[_Outcome]) -> bool:
    """Whether the passes are promptfoo's: it passes a bare score, or any that is above zero."""
    passes = {each.score for each in outcomes if each.passed}
    fails = {each.score for each in outcomes if not each.passed}
    if fails - {0}:
        return False
    return any(not 0.5 <= score <= 1 for score in passes) or (len(passes) > 1 and not fails)


def _has_results(raw: RawTable) -> bool:
    summary = raw.values("results")[0] if raw.length == 1 else None
    return isinstance(summary, dict) and summary.keys() >= {"version", "results"}


IMPORTERS = (
    Importer("scores", ("evalId", "results"), read_document),
    # Older files have no id. Naming `results` as one would make a row of any object around a list.
    Importer("scores", (), read_document, _has_results),
    Importer("scores", _ROW_FIELDS, read_lines),
)
