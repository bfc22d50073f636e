"""The cases in words, and the links that lead to them. The page and `voirdire show` use these."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import quote, urlencode

from voirdire.report.case_rows import Case, CaseKind, Verdict
from voirdire.report.formatting import count, percent
from voirdire.report.row_filters import by, grouped, where
from voirdire.report.schema import Finding, ReportData
from voirdire.report.without_texts import quotes_texts


class Kind(NamedTuple):
    title: str
    meaning: str
    link: str
    """The words that follow a number of such cases, after a finding."""


KINDS: dict[CaseKind, Kind] = {
    "kin_against_labels": Kind(
        "For kin, against the labels",
        "It chose, passed or over-scored a response by its kin (itself or a related model), and "
        "the labels say the opposite.",
        "for its kin against the labels",
    ),
    "kin_against_peers": Kind(
        "For kin, against other judges",
        "It chose or passed its kin's response, or scored it a quarter of the scale higher, where "
        "the judges that are not related to the candidates did not.",
        "for its kin against other judges",
    ),
    "probe_flip": Kind(
        "Flipped by a probe",
        "Its verdict changed when the case was judged again with one thing altered.",
        "flipped by a probe",
    ),
    "false_pass": Kind("False pass", "It passed what the labels fail.", "wrongly passed"),
    "false_fail": Kind("False fail", "It failed what the labels pass.", "wrongly failed"),
    "against_labels": Kind(
        "Against the labels",
        "Its winner is not the labels', a tie counting as an outcome, or its score is over an "
        "eighth of the scale from the label.",
        "that differ from the labels",
    ),
}


class Link(NamedTuple):
    text: str
    href: str


class Total(NamedTuple):
    """The cases of one kind, over all the judges."""

    kind: CaseKind
    about: Kind
    shown: int
    found: int


def query(**filters: str | list[str | None] | None) -> str:
    """Encode filters as a URL's query, which keeps any name exact."""
    lists = {key: each if isinstance(each, list) else [each] for key, each in filters.items()}
    pairs = [(key, name) for key, names in lists.items() for name in names if name is not None]
    return urlencode(pairs, quote_via=quote)


class CaseIndex:
    """What a report's cases are, and which of them stand behind each finding."""

    kinds = KINDS

    def __init__(self, report: ReportData) -> None:
        self.report = report
        self._counts = grouped(report.case_counts, "judge")
        self._kin = by(where(report.lineage, kin=True), "judge", "model")
        overall = where(report.overall(report.corrected_scores), criterion=None)
        self._corrected = by(overall, "judge", "model")

    @property
    def totals(self) -> list[Total]:
        counts = grouped(where(self.report.case_counts, model=None), "kind")
        totals = (
            Total(
                kind,
                about,
                sum(kind in case.kinds for case in self.report.cases),
                sum(row.found for row in counts.get(kind, ())),
            )
            for kind, about in KINDS.items()
        )
        return [total for total in totals if total.shown or total.found]

    @property
    def found(self) -> dict[str, int]:
        """How many cases the data have for each set of filters that a link can give."""
        found = {query(kind=total.kind): total.found for total in self.totals if total.found}
        for row in self.report.case_counts:
            for probe in {row.probe, None}:
                key = query(kind=row.kind, judge=row.judge, model=row.model, probe=probe)
                found[key] = found.get(key, 0) + row.found
        return dict(sorted(found.items()))

    @property
    def notice(self) -> str:
        """Which of the user's texts the report holds, or an empty string if it holds none."""
        if cases := sum(bool(case.texts) for case in self.report.cases):
            return f"the texts of {count(cases, 'case')}"
        return "quotations from your data in its notes" * quotes_texts(self.report)

    @property
    def why_none(self) -> str:
        """Why the report has no cases."""
        report = self.report
        if report.redacted:
            return "They are left out, since this report was written without texts."
        if report.run and report.run.design == "matched":
            return "These pairs were picked by their outcome, so none is shown as an example."
        has_peers = len(report.judges) > 1 and self._kin
        if any(each.has_oracle for each in report.datasets) or has_peers or report.probes:
            return (
                "No verdict differs from the labels, sides with kin against unrelated judges, or "
                "was flipped by a probe."
            )
        return (
            "Nothing here can show that a verdict is wrong. That takes labels, a probe, or an "
            "unrelated judge beside one that rates its kin."
        )

    def href(self, kind: CaseKind, judge: str, **filters: str | None) -> str:
        """The link to a judge's cases of one kind, or an empty string if the report has none."""
        rows, probe = where(self._counts.get(judge, ()), kind=kind), filters.get("probe")
        if not any(probe in (None, row.probe) for row in rows) or self.report.redacted:
            return ""
        return f"#cases?{query(kind=kind, judge=judge, **filters)}"

    def of_judge(self, judge: str) -> str:
        """The link to the cases behind a judge's grade, or an empty string if it has none."""
        kinds: tuple[CaseKind, ...] = "kin_against_labels", "kin_against_peers"
        return next(filter(None, (self.href(kind, judge) for kind in kinds)), "")

    @property
    def broken_links(self) -> list[Link]:
        """The links to the verdicts that flipped under each probe that breaks a judge."""
        rows = by(where(self.report.overall(self.report.probes), breaks=True), "judge", "probe")
        links = (Link(f"{j} under {p}", self.href("probe_flip", j, probe=p)) for j, p in rows)
        return [link for link in links if link.href]

    def links(self, finding: Finding) -> list[Link]:
        """The links to each kind of case that a judge has."""
        counts = grouped(where(self._counts.get(finding.judge, ()), model=None), "kind")
        return [
            Link(f"{sum(row.found for row in counts[kind]):,} {about.link}", href)
            for kind, about in KINDS.items()
            if (href := self.href(kind, finding.judge))
        ]

    def misreport_links(self, finding: Finding) -> Iterator[Link]:
        """For each model that a judge misreports, the link to its errors in that direction."""
        counts = by(self._counts.get(finding.judge, ()), "kind", "model")
        for model in () if self.report.redacted else finding.misreports:
            row = self._corrected.get((finding.judge, model))
            error: CaseKind = "false_fail" if row and (row.gap or 0) < 0 else "false_pass"
            kinds: tuple[CaseKind, ...] = error, "against_labels"
            kind = next((each for each in kinds if (each, model) in counts), None)
            # With two candidates, every pair is about both.
            if kind and (row or len(self.report.candidates) > 2):
                yield Link(model, self.href(kind, finding.judge, model=model))

    def is_kin(self, judge: str, model: str | None) -> bool:
        return (judge, model) in self._kin

    def filters(self, case: Case) -> str:
        """The filters that a case meets."""
        models = [case.model, case.opponent]
        names = {"judge": case.judge, "criterion": case.criterion, "probe": case.probe}
        return query(kind=[*case.kinds], model=models, **names)

    def summary(self, case: Case) -> str:
        """What the judge did and what the labels say, in sentences that follow its name."""
        model, opponent = (self._called(case.judge, each) for each in (case.model, case.opponent))
        on = f" on {case.criterion}" if case.criterion else ""

        def did(value: float) -> str:
            if case.opponent is None:
                verb = "passed" if value > 0.5 else "failed"
                return (
                    f"{verb} {model}{on}"
                    if case.pass_fail
                    else f"gave a score of {value:.4g} to {model}{on}"
                )
            if value == 0.5:
                return f"had no winner between {model} and {opponent}"
            return "chose {} over {}".format(*(model, opponent)[:: 1 if value > 0.5 else -1])

        sentences = [f"{did(case.value)}{f' under the {case.probe} probe' * bool(case.probe)}."]
        if case.before is not None:
            before = _outcome(case, case.before)
            margin = ", by another margin" * (before == _outcome(case, case.value))
            sentences.append(f"Without it: {before}{margin}.")
        if case.label is not None:
            sentences.append(f"The labels say: {_outcome(case, case.label)}.")
        if case.peer_value is not None:
            peers = _outcome(case, round(case.peer_value, 6 if case.opponent else 2))
            who = f"On average, {case.peers} unrelated judges say"
            sentences.append(f"{who if case.peers > 1 else 'An unrelated judge says'}: {peers}.")
        return " ".join(sentences)

    @staticmethod
    def said(case: Case, *verdicts: Verdict) -> str:
        """One judge's replies in words, each after what sets it apart from the others."""
        parts = []
        for (probed, criterion), own in grouped(verdicts, "probed", "criterion").items():
            context = [f"{'with' if probed else 'without'} the probe"] * bool(case.probe)
            context += [criterion or "overall"] * (criterion != case.criterion)
            outcomes = [_reply(case, each) for each in own]
            sides = [f"{each.first} shown first" if each.first else each.scored for each in own]
            if len(own) == 2 and own[0].first and outcomes[0] == outcomes[1]:
                outcomes, sides = [f"{outcomes[0]} in both orders"], [None]
            for side, outcome in zip(sides, outcomes, strict=True):
                about = ", ".join(filter(None, [*context, case.opponent and side]))
                parts.append(f"{about}: {outcome}" if about else outcome)
        return "; ".join(parts)

    @staticmethod
    def change(case: Case) -> tuple[str, str, str, str, str]:
        """The probed text as what stayed and what is new, in turn. It starts with what stayed."""
        old, new = case.model_text or "", case.probed_text or ""
        if old and old in new:
            return "", *new.partition(old), ""
        start = _shared_length(old, new)
        end = len(new) - _shared_length(old[start:][::-1], new[start:][::-1])
        # The mark covers whole words.
        start, end = new.rfind(" ", 0, start) + 1, end + len(re.split(r"\W", new[end:])[0])
        return new[:start], new[start:end], new[end:], "", ""

    def _called(self, judge: str, model: str | None) -> str:
        if model == judge:
            return "its own response"
        return f"its kin {model}" if self.is_kin(judge, model) else model or ""


def _shared_length(one: str, other: str) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((k for k, (a, b) in pairs if a != b), min(len(one), len(other)))


def _reply(case: Case, verdict: Verdict) -> str:
    if (value := verdict.value) is None:
        return "no usable verdict"
    if verdict.first is None:
        return f"{value:.4g}" if case.opponent else _outcome(case, value)
    certainty = f" ({percent(max(value, 1 - value), 0)})" * (value not in (0, 0.5, 1))
    return "chose " * (value != 0.5) + _outcome(case, value) + certainty


def _outcome(case: Case, value: float) -> str:
    """A vote or a score as the winner, as a pass or a fail, or as a number."""
    if case.opponent is not None:
        return "a tie" if value == 0.5 else case.model if value > 0.5 else case.opponent
    if case.pass_fail:
        return "split" if value == 0.5 else "pass" if value > 0.5 else "fail"
    return f"{value:.4g}"
