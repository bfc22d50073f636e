"""promptfoo's results. Its model-graded assertions are scores, and `select-best` is judgments."""

import hashlib
from collections import Counter, defaultdict
from typing import Any

from voirdire.importers.context import ImportContext, Importer, get_nested
from voirdire.importers.conversation import as_list
from voirdire.importers.promptfoo_results import Check, Result, model_id

DEFAULT_GRADER = "promptfoo-default"

_ROW_FIELDS = ("testIdx", "promptIdx", "provider", "prompt", "success")
_OPTIONAL_FIELDS = ("vars", "response", "gradingResult", "testCase", "failureReason")


def read_document(file: ImportContext) -> None:
    file.where = lambda row: f"result {row + 1}"
    _ResultsReader(file, as_list(get_nested(file.cell("results", 0), "results"))).read()


def read_lines(file: ImportContext) -> None:
    fields = _ROW_FIELDS + _OPTIONAL_FIELDS
    records = [dict(zip(fields, cells, strict=True)) for _, *cells in file.read(*fields)]
    _ResultsReader(file, records).read()


class _ResultsReader:
    def __init__(self, file: ImportContext, records: list[Any]) -> None:
        results = [file.validate(Result, record, row) for row, record in enumerate(records)]
        self.file = file
        self.results = dict(sorted(enumerate(results), key=lambda r: (r[1].test, r[1].candidate)))
        """By their rows in the file, which has them in no fixed order."""
        self.candidates = dict(sorted({each.candidate: each for each in results}.items()))
        self.prompts = list(dict.fromkeys(each.prompt_label for each in self.candidates.values()))
        self.items, self.names = self._add_items(), self._name_candidates()

    def read(self) -> None:
        contests = defaultdict[tuple[int, str, str], dict[int, bool]](dict)
        verdicts = {}
        for row, result in self.results.items():
            self.file.add_derived("responses", row, **self._key(result), text=result.text())
            verdicts[row] = self._add_scores(row, result)
            for check in (each for each in result.checks() if each.type == "select-best"):
                contest = result.test, self._judge(result, check), str(check.criterion)
                contests[contest][row] = check.passed
        for (_, judge, _), selected in contests.items():
            self._add_judgments(judge, selected)
        if not any(verdicts.values()):
            if not contests:
                self.file.note("it has no model-graded assertions, so it has no judge.")
        elif any(verdicts[row] != [result.success] for row, result in self.results.items()):
            self._note_pass_rates()

    def _add_items(self) -> dict[int, str]:
        """Add each test as an item named after its variables, and return the ids by test."""
        items: dict[int, str] = {}
        repeats = Counter[str]()
        for row, result in self.results.items():
            if result.test in items:
                continue
            given = result.variables()
            text = "\n".join(v if len(given) == 1 else f"{name}: {v}" for name, v in given.items())
            unit = _shortened(given.get("id", text).strip()) or f"test {result.test + 1}"
            repeats[unit] += 1
            items[result.test] = unit if repeats[unit] == 1 else f"{unit}/repeat-{repeats[unit]}"
            prompt = result.prompt if len(self.prompts) == 1 else text
            self.file.add_derived("items", row, item=items[result.test], unit=unit, prompt=prompt)
        return items

    def _name_candidates(self) -> dict[int, str]:
        names: dict[int, str] = {}
        for number, result in self.candidates.items():
            name, prompt = result.label or result.provider, result.prompt_label
            if len(prompt) > 40 or not prompt.isprintable():
                prompt = f"prompt {self.prompts.index(prompt) + 1}"
            name += f" ({prompt})" if len(self.prompts) > 1 else ""
            name += f" #{number + 1}" if name in names.values() else ""
            names[number] = self.file.add_variant(name, model_id(result.provider))
        return names

    def _judge(self, result: Result, check: Check) -> str:
        if grader := result.grader(check):
            # A bare model name lacks its provider, which a candidate of that name supplies.
            models = {model_id(each.provider) for each in self.candidates.values()}
            alike = [model for model in models if model.endswith(f":{grader}")]
            return self.file.add_variant(grader, alike[0] if len(alike) == 1 else model_id(grader))
        if not self.file.state.judge:
            self.file.note(
                f"it does not name its grader, which is therefore called {DEFAULT_GRADER!r} and "
                "has no known kin. Name it with --judge."
            )
        return self.file.state.judge or DEFAULT_GRADER

    def _add_scores(self, row: int, result: Result) -> list[bool | None]:
        """Add and return, for each grader, whether the response passed all its assertions."""
        by_judge, verdicts = defaultdict(list), []
        for check in filter(Check.is_model_graded, result.checks()):
            by_judge[self._judge(result, check)].append(check)
        for judge, checks in by_judge.items():
            # Where one grader decided the test, its outcome also obeys thresholds and weights.
            alone = len(checks) == len(result.checks())
            passed = result.success if alone else all(check.passed for check in checks)
            verdicts.append(None if any(map(Check.grader_failed, checks)) else passed)
            self.file.add("scores", row, **self._key(result), judge=judge, score=verdicts[-1])
        return verdicts

    def _add_judgments(self, judge: str, selected: dict[int, bool]) -> None:
        """Add the winner's pair with each loser. If none was selected, the grader failed."""
        self.file.note(
            "`select-best` does not record its order, so figures on position do not hold."
        )
        best = max(selected, key=selected.__getitem__)
        for row in (each for each in selected if each != best):
            winner, loser = self.results[best], self.results[row]
            first, second = (self.names[n] for n in sorted((winner.candidate, loser.candidate)))
            side = "first" if winner.candidate < loser.candidate else "second"
            vote = {"first": first, "second": second, "winner": side if selected[best] else None}
            self.file.add("judgments", row, item=self.items[winner.test], judge=judge, **vote)

    def _note_pass_rates(self) -> None:
        total = Counter(each.candidate for each in self.results.values())
        passed = Counter(each.candidate for each in self.results.values() if each.success)
        rates = ", ".join(f"{name} {passed[n] / total[n]:.1%}" for n, name in self.names.items())
        self.file.note(
            f"promptfoo's own pass rates ({rates}) count every assertion, and count errors as "
            "fails. The mean scores here are each grader's, without errors."
        )

    def _key(self, result: Result) -> dict[str, Any]:
        return {"item": self.items[result.test], "model": self.names[result.candidate]}


def _shortened(text: str) -> str:
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
    return text if len(text) <= 200 else f"{text[:60]}... {digest}"


IMPORTERS = (
    Importer("scores", ("evalId", "results"), read_document),
    Importer("scores", _ROW_FIELDS, read_lines),
)
