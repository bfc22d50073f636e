"""The one line that states a report's result: which model is ahead, and what that depends on."""

import re
from collections.abc import Collection

from voirdire.report.formatting import count, listing, number
from voirdire.report.head_to_head import HeadToHead
from voirdire.report.probes import tests_of
from voirdire.report.ranking import Ranking, contenders
from voirdire.report.row_filters import by, distinct, estimated, where
from voirdire.report.schema import ReportData
from voirdire.report.score_result import ScoreResult
from voirdire.report.score_rows import ScoreDifference

_MAX_NAME = 60
_EITHER_WAY = ", with or without favour for kin"
_NOT_FAVOUR = ", and favour for kin does not explain that"


def headline(
    report: ReportData,
    pair: HeadToHead | None,
    result: ScoreResult | None,
    ranked: Ranking | None,
    simulated: Collection[str],
) -> str:
    if not report.findings:
        return "Nothing has been judged yet"
    if not any(row.value for row in report.health):
        return "No judgment or score is usable"
    return _Headline(report, simulated).text(pair, result, ranked)


class _Headline:
    """`judges` is how a sentence refers to the report's judges, and `s` ends their verb."""

    def __init__(self, report: ReportData, simulated: Collection[str]) -> None:
        self.report, self.simulated = report, simulated
        alone = len(report.findings) == 1
        self.judges = self._judge(report.findings[0].judge) if alone else "the judges"
        self.subject = self.judges if alone else "The judges"
        self.s = "s" * alone
        self.kin = {model for finding in report.findings for model in finding.kin}

    def text(
        self, pair: HeadToHead | None, result: ScoreResult | None, ranked: Ranking | None
    ) -> str:
        if result and result.lead:
            decision = self._contradicted(result.contradictions, self._best(result, result.lead))
        elif result:
            decision = self._one_model(result)
        elif pair:
            decision = self._winner(pair, ranked)
        elif ranked:
            decision = self._by_labels(ranked) if ranked.corrected else self._by_judges(ranked)
            decision = self._contradicted(ranked.contradictions, decision, ranked.judged[0].model)
        else:
            decision = self._no_comparison()
        return "; ".join(filter(None, [decision, self._favouring(), self._probed()]))

    def _contradicted(self, leads: dict[str, list[str]], decision: str, first: str = "") -> str:
        """Put first where the labels contradict the judges, whose own favourite is `first`."""
        start = f"The labels contradict {self.judges}"
        pairs = [(model, other) for model, others in leads.items() for other in others]
        if model := next((model for model, other in pairs if other == first), None):
            rank = f"which {'it ranks' if self.s else 'they rank'} first"
            return f"{start}: {self._short(model)} is ahead of {self._short(first)}, {rank}"
        if not pairs:
            return decision
        if len(self.report.candidates) == 2:
            return f"{start}: {decision}"
        both = listing(map(self._short, pairs[0]))
        which = both if len(pairs) == 1 else f"{len(pairs)} pairs of models"
        return f"{start} on {which}. {decision}"

    def _by_labels(self, ranked: Ranking) -> str:
        first, rivals = ranked.corrected[0].model, contenders(ranked.corrected)
        if not rivals:
            fair = _NOT_FAVOUR * (first in self.kin)
            return f"By the labels, {self._leads(first, ranked)}{fair}"
        judged = ranked.judged[0].model
        if not contenders(ranked.judged) and judged in (first, *rivals):
            others = listing(map(self._short, (m for m in (first, *rivals) if m != judged)), 2)
            return (
                f"{self._puts(judged)} first, but the labels do not settle its lead over {others}"
            )
        return f"By the labels, {self._unsettled(first, rivals)}"

    def _by_judges(self, ranked: Ranking) -> str:
        top, raw = ranked.judged[0], ranked.naive[0].model
        first, rivals = top.model, contenders(ranked.judged)
        if rivals and not contenders(ranked.naive):
            others = listing(map(self._short, (m for m in (first, *rivals) if m != raw)), 2)
            lead = f"The lead of {self._short(raw)} over {others}"
            return f"{lead} may depend on favour for kin, and is not settled without it"
        is_measured = self.kin and not any(row.unmeasured_judges for row in ranked.judged)
        if rivals:
            return self._unsettled(first, rivals) + _EITHER_WAY * bool(is_measured)
        if first != raw:
            ahead = f"{self._short(first)} is ahead once favour for kin is removed"
            return f"{ahead}, though the raw votes put {self._short(raw)} first"
        doubt = self._doubt(first, ranked)
        if not doubt and is_measured and self.kin & {row.model for row in ranked.judged}:
            return self._leads(first, ranked) + _EITHER_WAY
        lead = f"According to {self.judges}, {self._leads(first, ranked)}"
        return f"{lead}, {doubt}" if doubt else lead

    def _leads(self, first: str, ranked: Ranking) -> str:
        """Say whom the first model leads, and who leads among models that never met these."""
        others = [row.model for row in ranked.board[1:]]
        whom = self._short(others[0]) if len(others) == 1 else f"the other {len(others)} models"
        apart = {
            f"{self._short(row.model)} of {self._short(row.opponent or '')}"
            for row in ranked.separate
            if (row.low or 0) > 0.5 and row.model not in (first, *others)
        }
        also = f", and {listing(sorted(apart), 3)}" if apart and not ranked.corrected else ""
        return f"{self._short(first)} is ahead of {whom}{also}"

    def _doubt(self, first: str, ranked: Ranking | None) -> str:
        """What could explain a lead that only the judges show, if anything could."""
        if ranked and ranked.is_order_uneven:
            return "but one model was mostly shown first, so position bias could explain that"
        row = by(ranked.judged, "model").get(first) if ranked else None
        may_be_favoured = row.unmeasured_judges if row else first in self.kin
        if may_be_favoured:
            return "but these data cannot tell how much of that is favour for kin"
        return ""

    def _winner(self, pair: HeadToHead, ranked: Ranking | None) -> str:
        """Say which of two is ahead by the labels, or else whom the judges prefer."""
        raw = {rate.side for rate in where(pair.rates, kind="raw")}
        names = {1: pair.model, -1: pair.opponent}
        if ranked and len(raw) > 1 and not raw >= {1, -1}:
            # Where some judges are undecided and none disagrees, their votes together decide.
            side = 1 if ranked.naive[0].model == pair.model else -1
            raw = {0 if contenders(ranked.naive) else side}
        both = f"{self._short(pair.model)} and {self._short(pair.opponent)}"
        if pair.corrected and (side := pair.corrected.side):
            ahead = f"{self._short(names[side])} is ahead of {self._short(names[-side])}"
            if raw == {-side} or (ranked and ranked.contradictions):
                return f"The labels contradict {self.judges}: {ahead}"
            return f"{ahead} by the labels" + _NOT_FAVOUR * (names[side] in self.kin)
        if raw not in ({1}, {-1}):
            if pair.corrected or raw == {0}:
                return f"Too close to call between {both}"
            return f"The judges do not agree on which of {both} is ahead"
        [side] = raw
        ahead = f"{self._puts(names[side])} ahead of {self._short(names[-side])}"
        doubt = "but the labels do not confirm it" if pair.corrected else ""
        return ", ".join(filter(None, [ahead, doubt or self._doubt(names[side], ranked)]))

    def _one_model(self, result: ScoreResult) -> str:
        model, raw = self._short(result.models[0]), result.raw[0]
        if not result.is_corrected and len(result.raw) > 1:
            return f"{model} was scored by {count(len(result.raw), 'judge')}"
        if not result.is_corrected and not result.pass_fail:
            return f"{model} scores {number(raw.value, 3)} under {self.judges}"
        row = result.corrected[0] if result.is_corrected else raw
        figure = f"{result.shown(row.value, 0)} ({result.span(row, 0)})"
        passes = f"passes {figure}{' of its criteria' * (row.all_pass is not None)}"
        stated = f"{model} {passes if result.pass_fail else f'scores {figure}'}"
        if not result.is_corrected:
            return f"{stated} according to {self.judges}, {_without_labels(result)} correct that"
        simulated = " (simulated)" * self.judges.endswith("(simulated)")
        reports = f"the judge{'s' * (not self.s)}{simulated} report{self.s}"
        reported = result.shown(result.corrected[0].raw, 0)
        if result.corrected[0].misreported:
            return f"{stated}, not the {reported} that {reports}"
        return f"{stated}, and {reports} {reported}"

    def _best(self, result: ScoreResult, lead: ScoreDifference) -> str:
        """Say which model scores best by the labels, or else according to the judges."""
        best, rival = self._short(lead.model), self._short(lead.other)
        candidates = len(self.report.candidates)
        if not lead.corrected:
            if not lead.ahead:
                return f"No clear difference between {best} and {rival}, according to {self.judges}"
            place = f"ahead of {rival}" if candidates == 2 else f"first of {candidates} models"
            return f"{self._puts(lead.model)} {place}, {_without_labels(result)} confirm it"
        rows = by(result.corrected, "model")
        first, second = (result.shown(rows[model].value, 0) for model in (lead.model, lead.other))
        figures = f"it {'passes' if result.pass_fail else 'scores'} {first} against {second}"
        if not lead.ahead:
            top = "At the top, it is too" if candidates > 2 else "Too"
            return f"{top} close to call between {best} ({first}) and {rival} ({second})"
        if candidates > 2:
            among = f" of the {len(result.models)} with labels" * (len(result.models) < candidates)
            return f"{best} is the best{among}: {figures} for {rival}"
        return f"{best} is ahead of {rival}, as {figures}"

    def _no_comparison(self) -> str:
        """Say why no model is ahead, where no judge compared two."""
        report = self.report
        scores = estimated(where(report.overall(report.mean_scores), criterion=None))
        links = by(report.lineage, "judge", "model")
        if len(distinct(scores, "model")) > 1 and len(distinct(scores, "judge")) == len(scores):
            graded_itself = all(links[row.judge, row.model].relation == "self" for row in scores)
            who = "graded only itself" if graded_itself else "had a different judge"
            return f"Each model {who}, so the scores cannot be compared"
        if scores:
            return "No judge scored two models on one item, so they are not ranked"
        return "These pairs were picked by their outcome, so they rank no model"

    def _favouring(self) -> str:
        found = where(self.report.findings, grade="favours_kin")
        if len(found) > 1:
            return f"{len(found)} of {len(self.report.findings)} judges favour their kin"
        return "".join(
            f"{self._judge(each.judge)} favours {'itself' if each.is_about_itself else 'its kin'}"
            for each in found
        )

    def _probed(self) -> str:
        """Say which judges the probes break, and then which to use."""
        rows, cards = tests_of(self.report), self.report.scorecard
        judges, probes = (distinct(where(rows, breaks=True), name) for name in ("judge", "probe"))
        which = f"the {probes[0]} probe breaks" if len(probes) == 1 else "probes break"
        whom = (
            self._judge(judges[0]) if len(judges) == 1 else f"{len(judges)} of {len(cards)} judges"
        )
        chosen = where(cards, recommended=True) if rows and len(cards) > 1 else []
        use = (f"the judge to use is {self._judge(card.judge)}" for card in chosen)
        return ", and ".join([*[f"{which} {whom}"] * bool(judges), *use])

    def _puts(self, model: str) -> str:
        """Begin a sentence on the judges' favourite, saying if it is a lone judge's kin."""
        whom = self._short(model)
        if self.s and model in self.kin:
            whom = "itself" if model == self.report.judges[0] else f"its kin, {whom},"
        return f"{self.subject} put{self.s} {whom}"

    def _judge(self, name: str) -> str:
        return self._short(name) + " (simulated)" * (name in self.simulated)

    def _unsettled(self, first: str, rivals: list[str]) -> str:
        others = listing(map(self._short, rivals), 2)
        return f"{self._short(first)} ranks first, but its lead over {others} is not settled"

    def _short(self, name: str) -> str:
        """Shorten a long name to a form that no other name has, or else leave it whole."""
        others = {*self.report.judges, *self.report.candidates} - {name}
        for cut in _end_of, _start_of:
            if cut(name) not in {*others, *map(cut, others)}:
                return cut(name)
        return name


def _without_labels(result: ScoreResult) -> str:
    return "and the labels given cannot" if result.corrected else "with no labels to"


def _end_of(name: str) -> str:
    """Names that begin with one path or family differ at the end. This keeps whole words of it."""
    if len(name) <= _MAX_NAME:
        return name
    end = name[3 - _MAX_NAME :]
    return "..." + re.sub(r"^(.{0,30}/|[^\W_]{0,20}[\W_])", "", end)


def _start_of(name: str) -> str:
    return name if len(name) <= _MAX_NAME else f"{name[: _MAX_NAME - 3]}..."
