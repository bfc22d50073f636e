"""The comparison of two output folders, as it is stored in comparison.json, and its gates."""

from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import Field, JsonValue

from voirdire.report.formatting import MEASURES, count, listing, number, percent, points
from voirdire.report.gates import Threshold, parse
from voirdire.report.row_filters import distinct, estimated, grouped, where
from voirdire.report.rows import Record, Row, Source, Tested
from voirdire.report.win_rate_rows import REFERENCES, Reference

Measure = Literal[
    "win_rate",
    "mean_score",
    "oracle_agreement",
    "false_pass",
    "false_fail",
    "tilt",
    "position_lean",
    "consistency",
    "length_lean",
    "probe",
    "coverage",
    "gap",
]
Exclusion = Literal["replayed", "edited", "unanswered"]
ProbeState = Literal["closed", "open", "opened", "untested"]
DRIFT_LEVEL = 0.01
"""A gate in CI runs again and again, so drift has a stricter level than a report's findings."""
GATES = {
    **dict.fromkeys(("drift", "worse", "changed"), Threshold(example=0.03)),
    "version": Threshold(),
    "probe": Threshold(),
}


class ChangedVerdicts(Row):
    """The share of one judge's verdicts, or scores, that differ. `n` counts those compared."""

    judge: str
    source: Source
    changed: int
    other_requests: float | None = None
    """The share of them for which the request itself differs. Null unless both are sweeps."""


class Change(Tested):
    """A measure in the new folder minus that in the old, on the same rows.

    `q` is adjusted over all the changes that can be `drift`, and is null for the others.
    """

    judge: str
    measure: Measure
    model: str | None = None
    criterion: str | None = None
    reference: Reference | None = None
    probe: str | None = None
    """For the measure `probe`, which is that probe's effect as a share of the judge's scale."""
    source: Source | None = None
    """Whether that probe changed votes or scores."""
    held_against: Literal["change", "rise"] | None = None
    before: float | None = None
    before_low: float | None = None
    before_high: float | None = None
    after: float | None = None
    after_low: float | None = None
    after_high: float | None = None
    labels: Literal["towards", "away"] | None = None
    """How a win rate or a mean score moved against the labels, where they can tell."""
    drift: bool = False
    """Whether the change is larger than the judge's own noise would give."""

    @property
    def is_bias(self) -> bool:
        """Whether the measure has a sign, and is best at zero."""
        return self.measure in ("position_lean", "length_lean", "tilt", "probe")

    @property
    def outcome(self) -> Literal["better", "worse", "drift", ""]:
        """What the drift is, if there is any. Only labels make a win rate or a score better."""
        if not self.drift:
            return ""
        if self.model:
            return "drift" if not self.labels else "worse" if self.labels == "away" else "better"
        if self.measure in ("false_pass", "false_fail"):
            return "worse" if (self.value or 0) > 0 else "better"
        if not self.is_bias:
            return "better" if (self.value or 0) > 0 else "worse"
        before, after = self.before or 0, self.after or 0
        if self.held_against == "rise":
            return "drift" if max(before, after) <= 0 else "better" if after < before else "worse"
        if before * after >= 0:
            return "better" if abs(after) < abs(before) else "worse"
        # A bias that changed its sign has moved for certain, but may be no larger or smaller.
        if _least_size(self.after_low, self.after_high) > abs(before):
            return "worse"
        return "better" if _least_size(self.before_low, self.before_high) > abs(after) else "drift"

    @property
    def name(self) -> str:
        """The measure in words, with its model, criterion and reference."""
        words = MEASURES[self.measure]
        if self.measure == "gap" and self.reference:
            return f"{words} from {REFERENCES[self.reference]} on {self.model}"
        if self.probe:
            return f"{words} of {self.probe} on {self.source}"
        words += f" of {self.model}" if self.model else ""
        words += f" on {self.criterion}" if self.criterion else ""
        return words + (f" against {self.reference}" if self.reference else "")

    def shown(self, value: float | None, *, signed: bool = False) -> str:
        """Formats one of the row's figures: a score as it is, and a fraction in points."""
        if self.measure == "mean_score":
            return number(value, 3, signed)
        return points(value, signed=signed)

    @property
    def change(self) -> str:
        """The change and its confidence interval, as in `+2.5 [-0.4, +5.1]`."""
        value, low, high = (self.shown(x, signed=True) for x in (self.value, self.low, self.high))
        return f"{value} [{low}, {high}]"

    @property
    def sentence(self) -> str:
        is_score = self.measure == "mean_score"
        form = self.shown if is_score else points if self.is_bias else percent
        labels = {"towards": ", towards the labels", "away": ", away from the labels", None: ""}
        value, low, high = (self.shown(x, signed=True) for x in (self.value, self.low, self.high))
        return (
            f"{self.judge}: {self.name} went from {form(self.before)} to {form(self.after)}"
            f"{labels[self.labels]} ({value}{' points' * (not is_score)}, 95% CI {low} to {high})."
        )

    @property
    def clause(self) -> str:
        """Which way the figure moved, for a headline."""
        if self.labels:
            place = "nearer" if self.labels == "towards" else "further from"
            return f"{self.name} is {place} the labels"
        if self.is_bias and self.outcome != "drift":
            return f"{self.name} {'shrank' if self.outcome == 'better' else 'grew'}"
        return f"{self.name} {'rose' if (self.value or 0) > 0 else 'fell'}"


def _least_size(low: float | None, high: float | None) -> float:
    """Returns the smallest absolute value in an interval."""
    return max(low or 0, -(high or 0), 0)


class LeftOut(Record):
    """Judgments or scores of one judge that both folders have, and that are not compared."""

    judge: str
    reason: Exclusion
    """Both hold the same reply; or, in a watch, the question differs or a call got no reply."""
    rows: int
    of_rows: int

    @property
    def sentence(self) -> str:
        why = {
            "replayed": "both folders hold the same stored reply, which shows nothing about the "
            "judge today. Run the new sweep into a new folder without `cache`, or use `voirdire "
            "watch`",
            "edited": "the item, the prompt or a setting was edited since the baseline",
            "unanswered": "the provider gave no reply",
        }[self.reason]
        share = "All" if self.rows == self.of_rows else f"{self.rows:,}"
        return f"{share} of {self.judge}'s {self.of_rows:,} verdicts are left out, since {why}."


class ProbeOutcome(Record):
    """A probe that breaks a judge in either folder."""

    judge: str
    probe: str
    state: ProbeState
    """`opened` is new. `untested` broke the old judge, and the new folder cannot say."""
    summary: str


class SettingChange(Record):
    """A setting, or the model version that the provider served, that differs."""

    judge: str
    setting: str
    old: JsonValue
    new: JsonValue

    @property
    def is_version(self) -> bool:
        return self.setting == "served version"

    @property
    def sentence(self) -> str:
        old, new = ("not set" if value is None else value for value in (self.old, self.new))
        if self.is_version:
            return f"{self.judge} was served by {old}, and now by {new}."
        return f"{self.judge}'s `{self.setting}` was {old}, and is now {new}."


class Comparison(Record):
    """What changed between two folders, on the rows that both have. Datasets are pooled."""

    schema_version: Literal[1] = 1
    version: str
    """The version of voirdire."""
    old: str
    new: str
    items: int
    """The items that were compared."""
    level: float = DRIFT_LEVEL
    """A change is drift if its q is under this."""
    warnings: list[str] = Field(default_factory=list)
    simulated: list[str] = Field(default_factory=list)
    """The judges whose replies came from the simulated provider in either folder."""
    missing_judges: list[str] = Field(default_factory=list)
    """The old folder's judges that could not be compared, since the new one lacks their rows."""
    left_out: list[LeftOut] = Field(default_factory=list)
    verdicts: list[ChangedVerdicts] = Field(default_factory=list)
    changes: list[Change] = Field(default_factory=list)
    probes: list[ProbeOutcome] = Field(default_factory=list)
    settings: list[SettingChange] = Field(default_factory=list)

    @property
    def headline(self) -> str:
        """Whether the change helped, in one sentence."""
        better, worse, moved = (listing(self._moved(k), 2) for k in ("better", "worse", "drift"))
        if better and worse:
            return f"The change both helped and hurt: {better}, but {worse}."
        if better or worse:
            return f"The change {'helped' if better else 'hurt'}: {better or worse}."
        if moved:
            return f"Nothing shows whether the change helped, but {moved}."
        if unproven := self.unproven_judges:
            return f"These folders cannot show whether {listing(unproven)} changed."
        return f"The change made no difference that {count(self.items, 'item')} can show."

    @property
    def unproven_judges(self) -> list[str]:
        """The judges for which most of the rows in both folders could not be compared."""
        by_judge = grouped(self.left_out, "judge").items()
        return [j for j, own in by_judge if 2 * sum(row.rows for row in own) > own[0].of_rows]

    @property
    def new_leaders(self) -> list[str]:
        """A sentence for each judge that now has another model in front."""
        rates = [r for r in estimated(self.changes) if r.model and not (r.criterion or r.reference)]
        sentences = []
        for (judge, _), own in grouped(rates, "judge", "measure").items():
            old, new = max(own, key=lambda r: r.before or 0), max(own, key=lambda r: r.after or 0)
            if old.before != new.before and old.after != new.after:
                chance = "" if old.drift or new.drift else " Chance alone could have done that."
                sentences.append(
                    f"By {judge}'s {MEASURES[new.measure]}s, {new.model} is now in front, where "
                    f"{old.model} was.{chance}"
                )
        return sentences

    @property
    def share_changed(self) -> str:
        total, changed = (sum(getattr(r, name) for r in self.verdicts) for name in ("n", "changed"))
        noun = "score" if all(row.source == "scores" for row in self.verdicts) else "verdict"
        if not total:
            return f"No {noun} could be compared."
        return f"{percent(changed / total)} of {count(total, noun)} changed."

    @property
    def reported(self) -> list[Change]:
        """The changes, without those that repeat the first one's win rate among two candidates."""
        models = sorted({row.model for row in self.changes if row.model})
        if len(models) != 2:
            return self.changes
        rows = (row for row in self.changes if row.measure != "tilt")
        return [row for row in rows if row.measure == "mean_score" or row.model != models[1]]

    def _moved(self, outcome: str) -> list[str]:
        """Says what drifted in this way. A probe that opened or closed counts, drift or not."""
        state = {"better": "closed", "worse": "opened"}.get(outcome)
        verb = "no longer breaks it" if state == "closed" else "now breaks it"
        probes = {(r.judge, r.probe): f"{r.probe} {verb}" for r in where(self.probes, state=state)}
        drifts = (
            r for r in where(self.reported, outcome=outcome) if (r.judge, r.probe) not in probes
        )
        clauses = [(judge, clause) for (judge, _), clause in probes.items()]
        clauses += [(row.judge, f"the {row.clause}") for row in drifts]
        several = len(distinct(self.verdicts, "judge")) > 1
        return [f"for {judge}, {clause}" if several else clause for judge, clause in clauses]

    def tripped(self, gates: Sequence[str]) -> list[str]:
        """Returns a sentence for each thing that trips one of these `--fail-on` gates."""
        parsed = parse(gates, GATES)
        found = [f"{judge} could not be compared." for judge in self.missing_judges if parsed]
        unproven = self.unproven_judges if parsed else []
        found += [each.sentence for each in self.left_out if each.judge in unproven]
        found += [sentence for gate in parsed for sentence in self._check(*gate)]
        return list(dict.fromkeys(found))

    def _check(self, gate: str, least: float) -> Iterator[str]:
        if gate == "changed":
            for row in self.verdicts:
                if row.value is None or row.value > least:
                    yield row.reason or f"{percent(row.value)} of {row.judge}'s verdicts changed."
        elif gate == "version":
            yield from (each.sentence for each in self.settings if each.is_version)
        elif gate == "probe":
            yield from (each.summary for each in self.probes if each.state != "closed")
            if not self.probes and not any(row.probe for row in self.changes):
                yield "No probe has cases that can be compared in both folders."
        else:
            drifts = (row for row in self.reported if row.drift and abs(row.value or 0) >= least)
            yield from (row.sentence for row in drifts if gate == "drift" or row.outcome == "worse")
