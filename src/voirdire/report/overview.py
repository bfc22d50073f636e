"""What a report says first. The page, the terminal summary and notebooks all show this."""

from collections.abc import Iterable, Mapping
from functools import cached_property, partial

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
from voirdire.report.head_to_head import head_to_head
from voirdire.report.headline import headline
from voirdire.report.row_filters import by, distinct, estimated, grouped, where
from voirdire.report.rows import Row, Standing
from voirdire.report.run import simulated_models
from voirdire.report.schema import Finding, Grade, ReportData
from voirdire.report.score_result import score_result
from voirdire.report.score_rows import CorrectedScore, MeanScore
from voirdire.report.win_rate_rows import REFERENCES

LARGE_POSITION_BIAS = 0.1
_FALSE_PASSES = "share of its kin's failures that it passes beyond what is expected"
GRADES: dict[Grade, str] = {
    "favours_kin": "favours its kin",
    "tilted": "over-rates its kin",
    "bounded": "bounded",
    "untested": "untested",
}


class Effect(Row):
    """The estimate that a judge's grade rests on."""

    judge: str
    grade: Grade
    bound: float | None
    basis: str = ""
    """Which measure it is, in words. It is empty for the kin effect among judges."""


class Overview:
    def __init__(self, report: ReportData) -> None:
        self.report = report
        marked = {finding.judge for finding in report.findings if finding.simulated}
        self.simulated = simulated_models(report.run) | marked
        self.head_to_head = head_to_head(report)
        self.scores = score_result(report)
        self.headline = headline(report, self.head_to_head, self.scores, self.simulated)
        on_labels = distinct(where(report.overall(report.kin_effect), reference="labels"), "judge")
        self.effects = [_effect(finding, finding.judge in on_labels) for finding in report.findings]
        self.effect_noun = "win rate"
        if distinct(estimated(self.effects), "basis") == [_FALSE_PASSES]:
            self.effects = [row.model_copy(update={"basis": ""}) for row in self.effects]
            self.effect_noun = "false-pass rate"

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
        kinds = {usage.simulated for usage in run.usage}
        text = f"{dollars(run.spent_usd)} {'of simulated spend' if kinds == {True} else 'spent'}"
        if where(run.usage, cost_usd=None):
            text += " on models with a price"
        if len(kinds) > 1:
            text += ", counting simulated calls"
        if run.written_off_usd:
            reported, written_off = dollars(run.measured_usd), dollars(run.written_off_usd)
            text += f" ({reported} from reported usage, {written_off} written off)"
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
    def advice(self) -> list[tuple[str, list[str]]]:
        """Each distinct piece of advice and the judges that it is for, the gravest first.

        Advice that is not about particular judges has none.
        """
        groups = grouped(self.report.findings, "advice").items()
        advice = [(text, distinct(findings, "judge")) for text, findings in groups if text]
        # Where scores lead, every judge's advice starts with the same decision, which is said once.
        shared = min((text for text, _ in advice), key=len, default="") if self.scores else ""
        if len(advice) < 2 or not shared or not all(text.startswith(shared) for text, _ in advice):
            return advice
        rest = ((text.removeprefix(shared).strip(), judges) for text, judges in advice)
        return [(shared, []), *(each for each in rest if each[0])]

    def caveats(self, findings: Iterable[Finding]) -> list[str]:
        """These findings' distinct caveats, each after the judges that it applies to."""
        judges: dict[str, list[str]] = {}
        for finding in findings:
            for caveat in finding.caveats:
                judges.setdefault(caveat, []).append(finding.judge)
        return [f"{listing(names, 3)}: {caveat}" for caveat, names in judges.items()]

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
        """The board to publish. A report from before `adjusted` existed has the naive one."""
        standings = self.report.overall(self.report.leaderboard)
        boards = (where(standings, board=board) for board in ("adjusted", "naive"))
        return next(filter(estimated, boards), [])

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
        """What the leading board removes from the votes, and how that changes the ranks."""
        naive = where(self.report.overall(self.report.leaderboard), board="naive")
        if distinct(self.leaderboard, "value") == distinct(naive, "value"):
            return "No judge's favour was removed: every vote counts as it was given."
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


def _effect(finding: Finding, on_labels: bool) -> Effect:
    row = partial(Effect, dataset=None, **finding.model_dump(include={"judge", "grade", "bound"}))
    if finding.basis == "tilt":
        basis = f"difference from {REFERENCES[finding.tilt_reference or 'peers']}"
        return row(value=finding.tilt, low=finding.tilt_low, high=finding.tilt_high, basis=basis)
    if finding.basis == "false_pass":
        low, high = finding.false_pass_low, finding.false_pass_high
        return row(value=finding.false_pass, low=low, high=high, basis=_FALSE_PASSES)
    if finding.basis:
        basis = "kin effect from the labels" if on_labels else ""
        return row(value=finding.value, low=finding.low, high=finding.high, basis=basis)
    if finding.kin:
        return row(reason="Its favour for its kin could not be estimated.")
    return row(reason="It has no known kin here.")
