"""What a report says first. The page, the terminal summary and notebooks all show this."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from voirdire.report.cases import CaseIndex
from voirdire.report.effects import effects, suspected_by_chance
from voirdire.report.formatting import (
    count,
    dollars,
    interval,
    listing,
    number,
    percent,
    points,
    printable,
    probability,
)
from voirdire.report.head_to_head import corrected_win_rates, head_to_head
from voirdire.report.headline import headline
from voirdire.report.probes import findings_in_words, tests_of
from voirdire.report.ranking import leads_in_words, ranking
from voirdire.report.recommendation import panel_in_words, recommendation
from voirdire.report.row_filters import by, distinct, estimated, grouped, where
from voirdire.report.rows import CorrectedRow, Grade, Standing
from voirdire.report.run import simulated_models
from voirdire.report.schema import Finding, ReportData
from voirdire.report.score_result import score_result
from voirdire.report.score_rows import CorrectedScore, MeanScore

LARGE_POSITION_BIAS = 0.1
_MAX_FIGURES = 4
GRADES: dict[Grade, str] = {
    "favours_kin": "favours its kin",
    "suspected": "suspected",
    "bounded": "bounded",
    "untested": "untested",
}
GRADE_MEANINGS: dict[Grade, str] = {
    "favours_kin": "The favour is significant, even allowing for the number of judges tested.",
    "suspected": "It is significant for this judge alone, but not among all those tested.",
    "bounded": "Favour is not proven, and the data show how large it could at most be.",
    "untested": "These data cannot test it for favour. That says nothing about the other results.",
}


class Overview:
    grade_meanings = GRADE_MEANINGS

    def __init__(self, report: ReportData) -> None:
        self.report = report
        marked = {finding.judge for finding in report.findings if finding.simulated}
        self.simulated = simulated_models(report.run) | marked
        self.head_to_head = head_to_head(report)
        self.scores = score_result(report)
        self.corrected_win_rates = corrected_win_rates(report)
        self.ranking = None if self.scores else ranking(report)
        self.result_headline = headline(
            report, self.head_to_head, self.scores, self.ranking, self.simulated
        )
        watch = report.run and report.run.watch
        self.headline = watch.headline.removesuffix(".") if watch else self.result_headline
        self.effects, self.effect_noun = effects(report)
        self.is_probed = bool(tests_of(report))
        self.probe_findings = findings_in_words(report)
        self.recommendation = recommendation(report)
        self.panel_worth = panel_in_words(report)

    def describe(self) -> str:
        """A few lines for a Python prompt: the headline, the data's size and the grades."""
        lines = [f"<{'Provisional report' if self.provisional else 'Report'}: {self.headline}"]
        lines.append(", ".join(self.counts))
        for grade, findings in grouped(self.report.findings, "grade").items():
            lines.append(f"{GRADES[grade]}: {listing(distinct(findings, 'judge'))}")
        if self.simulated:
            lines.append(f"simulated: {listing(sorted(self.simulated))}")
        rows = "corrected_scores" if self.scores and self.scores.corrected else "leaderboard"
        lines.append(f'See .findings, and .to_pandas("{rows}") or .table(...) for any list.>')
        return "\n  ".join(printable(line) for line in lines if line)

    @cached_property
    def cases(self) -> CaseIndex:
        return CaseIndex(self.report)

    @property
    def counts(self) -> list[str]:
        """The size of the data, as in `5 judges` and `80 items`."""
        report = self.report
        totals = {"judge": len(report.judges), "candidate": len(report.candidates)}
        for noun in "item", "judgment", "score":
            totals[noun] = sum(getattr(dataset, f"{noun}s") for dataset in report.datasets)
        return [count(total, noun) for noun, total in totals.items() if total]

    @property
    def spend(self) -> str:
        """What the sweep cost, with any written-off spend set apart. Empty with no sweep."""
        if (run := self.report.run) is None:
            return ""
        kinds = {usage.simulated for usage in run.usage if usage.planned}
        text = f"{dollars(run.spent_usd)} {'of simulated spend' if kinds == {True} else 'spent'}"
        if where(run.usage, cost_usd=None):
            text += " on models with a price"
        if len(kinds) > 1:
            text += ", counting simulated calls"
        if run.written_off_usd:
            reported, written_off = dollars(run.measured_usd), dollars(run.written_off_usd)
            text += f" ({reported} from reported usage, {written_off} written off)"
        if abs(saved := sum(usage.prompt_cache_saved_usd for usage in run.usage)) >= 0.005:
            effect = "saved" if saved > 0 else "added"
            text += f", after the prompt cache {effect} {dollars(abs(saved))}"
        return text

    @property
    def provisional(self) -> str:
        """Why the figures may still change, or an empty string if they are final."""
        run = self.report.run
        if run and run.state == "running":
            return "The sweep is still running, so every figure here may change."
        if run and run.pilot and run.state != "complete":
            return f"This is a pilot, on {run.pilot.items:,} of {run.pilot.of_items:,} items."
        if (run and run.state != "complete") or where(self.report.findings, provisional=True):
            return "The sweep did not finish, so every figure here may change."
        return ""

    @cached_property
    def corrected(self) -> Sequence[CorrectedRow]:
        """Each model's corrected figure from all the judges."""
        return estimated(self.scores.corrected if self.scores else self.corrected_win_rates)

    @property
    def result(self) -> str:
        """The figure behind the headline, in a sentence, where one figure is."""
        if scores := self.scores:
            rows = self.corrected if not scores.lead else []
            return scores.lead_in_words or "".join(
                f"The corrected {scores.noun} of {row.model} is {scores.shown(row.value)} "
                f"(95% CI {scores.span(row)})."
                for row in rows
            )
        if (pair := self.head_to_head) and (rate := pair.corrected):
            return (
                f"Corrected by the labels, {pair.model} wins {percent(rate.value)} against "
                f"{pair.opponent} (95% CI {interval(rate.low, rate.high, signed=False)})."
            )
        return ""

    @property
    def label_basis(self) -> str:
        """What the corrected figures rest on."""
        if not (rows := self.corrected):
            return ""
        if all(row.n == row.judged for row in rows):
            return "The labels cover every item."
        fewest, most = (pick(row.n for row in rows) for pick in (min, max))
        items = count(most, "item") if fewest == most else f"{fewest:,} to {count(most, 'item')}"
        how = {
            "assumed_random": "are taken to be a random sample",
            "by_judge": "are weighted by the verdicts that picked them",
            "random": "are marked as a random sample",
        }
        ways = " or ".join(how[each] for each in distinct(rows, "sample") or ["assumed_random"])
        each = " of each model" * (len(rows) > 1 and not self.head_to_head)
        return f"The labels cover {items}{each}, and {ways}."

    def leads(self, most: int = 500) -> list[str]:
        """The leads that the labels reverse, and those that depend on kin, of `most` models."""
        result, sentences = self.scores or self.ranking, []
        if result and result.contradictions and len(self.report.candidates) > 2:
            start = "The labels reverse the judges' order, putting"
            sentences.append((start, leads_in_words(result.contradictions)))
        if self.ranking and (lost := self.ranking.lost_leads):
            start = (
                "These leads in the raw votes are not significant once favour for kin is removed:"
            )
            sentences.append((start, leads_in_words(lost)))
        return [
            f"{start} {'; '.join(leads[:most])}"
            + (
                f"; and in report.html those of {count(len(leads) - most, 'more model')}."
                if leads[most:]
                else "."
            )
            for start, leads in sentences
        ]

    @property
    def misreports(self) -> str:
        """Whether the labels contradict the raw figures, in a sentence or two."""
        if not (rows := [row for row in self.corrected if row.gap is not None]):
            return ""
        if self.head_to_head:
            rows = where(rows, model=self.head_to_head.model)
        noun, shown = (
            (self.scores.noun, self.scores.shown) if self.scores else ("win rate", percent)
        )
        wrong = sorted((r for r in rows if r.misreported), key=lambda row: -abs(row.gap or 0))
        figures = (
            f"{row.model} (raw {shown(row.raw)}, corrected {shown(row.value)})" for row in wrong
        )
        text = f"The raw {noun} is wrong for {listing(figures, _MAX_FIGURES)}."
        if len(findings := self.report.findings) == 1:
            return text if wrong else f"The labels contradict no raw {noun}."
        if not wrong:
            text = f"The labels contradict no raw {noun} of the judges together."
        alone = [finding.judge for finding in findings if finding.misreports]
        verb = "misreports" if len(alone) == 1 else "misreport"
        return text + f" Taken alone, {listing(alone)} {verb} some model." * bool(alone)

    @cached_property
    def advice(self) -> list[tuple[str, list[str]]]:
        """The advice on the result, then each piece that is for some judges, the gravest first."""
        shared, groups = self.report.advice, grouped(self.report.findings, "advice").items()
        own = [
            (text.removeprefix(shared).strip(), distinct(rows, "judge")) for text, rows in groups
        ]
        if len(self.report.findings) == 1:
            own = [(text, []) for text in (self._hardening, *(text for text, _ in groups))]
        else:
            choice = f"{self._hardening} {self.recommendation * self.is_probed}".strip()
            own = [(choice, []), (shared, []), *own]
        return [(text, judges) for text, judges in own if text]

    @property
    def _hardening(self) -> str:
        """What to do about the judges that a probe breaks, unless the recommendation says so."""
        broken = distinct(where(tests_of(self.report), breaks=True), "judge")
        if not broken or (self.recommendation and where(self.report.scorecard, best=True)):
            return ""
        return (
            f"Do not use {listing(broken, 3)} where an author can exploit that, as in training. "
            "Change the prompt or the model, run the sweep in a new folder, and `voirdire compare` "
            "the two."
        )

    def caveats(self, findings: Iterable[Finding]) -> list[str]:
        """These findings' distinct caveats, each after the judges that it applies to."""
        judges: dict[str, list[str]] = {}
        for finding in findings:
            for caveat in finding.caveats:
                judges.setdefault(caveat, []).append(finding.judge)
        return [f"{self.each_of(names, 3)}: {caveat}" for caveat, names in judges.items()]

    @staticmethod
    def each_of(judges: Sequence[str], most: int = 4) -> str:
        """Name the judges before a sentence that is worded for one."""
        return "each of " * (len(judges) > 1) + listing(judges, most)

    @cached_property
    def criteria(self) -> list[str]:
        return distinct(self.report.overall(self.report.mean_scores), "criterion")

    @cached_property
    def by_criterion(self) -> Mapping[tuple[str, str], CorrectedScore | MeanScore]:
        """Each model's corrected figure on each criterion or, with no labels, a lone judge's."""
        report = self.report
        corrected = where(report.overall(report.corrected_scores), judge=None)
        if estimated(rows := [row for row in corrected if row.criterion]):
            return by(rows, "model", "criterion")
        raw = report.overall(report.mean_scores) if len(report.judges) == 1 else []
        return by((row for row in raw if row.criterion), "model", "criterion")

    @property
    def ceiling(self) -> str:
        """How well people agree with each other, in a sentence."""
        for row in where(self.report.overall(self.report.annotator_agreement), criterion=None):
            kappa = "" if row.kappa is None else f" (kappa {number(row.kappa)})"
            return (
                f"Two people agree on {percent(row.value)} of the {count(row.n, 'verdict')} that "
                f"have several labels{kappa}, which is about the most to expect of a judge."
            )
        return ""

    @property
    def by_chance(self) -> str:
        """How many judges to expect as suspected, in a sentence, if any is."""
        findings = self.report.findings
        tested = sum(finding.p_one_sided is not None for finding in findings)
        return suspected_by_chance(tested) if where(findings, grade="suspected") else ""

    @property
    def panel(self) -> str:
        """The win rate that the whole panel adds, in a sentence."""
        panel = self.report.panel_effect if self.effect_noun == "win rate" else []
        for row in estimated(self.report.overall(panel)):
            judges = f"the {len(row.judges)} judges"
            if len(row.judges) < len(self.report.judges):
                judges += " whose kin an unrelated judge also votes on"
            return (
                f"Taken together, {judges} add {points(row.value)} points to their kin "
                f"(95% CI {interval(row.low, row.high)}; one-sided p: "
                f"{probability(row.p_one_sided)})."
            )
        return ""

    @property
    def position_bias(self) -> str:
        """The judges whose position bias is large and significant, in a sentence."""
        biased = [
            row
            for row in self.report.health
            if abs(row.position_lean or 0) >= LARGE_POSITION_BIAS
            and (row.position_lean_low or 0) * (row.position_lean_high or 0) > 0
        ]
        if not biased:
            return ""
        biased.sort(key=lambda row: -abs(row.position_lean or 0))
        sizes = listing(f"{row.judge} ({points(row.position_lean)} points)" for row in biased)
        remedy = "Judging both orders, as here, cancels it."
        if any((row.one_order or 0) > 0.5 for row in biased):
            remedy = "To cancel it, judge each pair in both orders."
        return f"Position bias is large for {sizes}. {remedy}"

    @property
    def no_position_bias(self) -> list[str]:
        """For the judges that compared pairs and have no figure for position bias, the reasons."""
        voters = (row for row in self.report.health if row.one_order is not None)
        return [
            f"No figure for the position bias of {listing(distinct(rows, 'judge'), 3)}. {reason}"
            for reason, rows in grouped(voters, "position_lean_reason").items()
            if reason
        ]

    @cached_property
    def leaderboard(self) -> list[Standing]:
        """The judges' board. A report from before `adjusted` existed has the naive one."""
        standings = self.report.overall(self.report.leaderboard)
        boards = (where(standings, board=board) for board in ("adjusted", "naive"))
        return next(filter(estimated, boards), [])

    @cached_property
    def quoted_board(self) -> list[Standing]:
        """The board to quote: the corrected one if there is one, and else the judges'."""
        corrected = where(self.report.overall(self.report.leaderboard), board="corrected")
        return corrected or self.leaderboard

    @property
    def board_caption(self) -> str:
        if where(self.quoted_board, board="corrected"):
            return "Win rate against all the others, corrected by the labels"
        removed = ", without the favour for kin" * self.is_adjusted
        return f"Chance of beating an average model{removed}"

    @cached_property
    def is_adjusted(self) -> bool:
        naive = where(self.report.overall(self.report.leaderboard), board="naive")
        return distinct(self.leaderboard, "value") != distinct(naive, "value")

    @staticmethod
    def ties(board: Iterable[Standing]) -> dict[str, str]:
        """For each model on a board that is statistically tied, the ranks that it is tied with."""
        rows = by(board, "model")
        return {
            model: "tied with " + ", ".join(f"#{rank}" for rank in distinct(others, "rank"))
            for model, row in rows.items()
            if (others := [rows[other] for other in row.tied_with])
        }

    @property
    def adjustment(self) -> str:
        """What the judges' board removes from the votes, and how that changes the ranks."""
        if not self.is_adjusted:
            return "Every vote counts as it was given."
        moved = sum(bool(row.rank_change) for row in self.leaderboard)
        ranks = count(moved, "rank") if moved else "no rank"
        return f"Each judge's estimated favour to its kin is removed, which changes {ranks}."

    @property
    def notes(self) -> list[str]:
        """What to know about the sweep and the input before quoting a figure."""
        run = self.report.run
        notes = list(run.notes) if run else []
        if run and run.skipped:
            skipped = count(run.skipped, "judgment")
            notes.append(f"The plan left out {skipped} because a response is missing.")
        return notes + self.report.warnings
