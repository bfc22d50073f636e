"""A watch's history: what each round found about each judge, against the baseline round."""

from datetime import datetime
from itertools import pairwise
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from voirdire.report.formatting import listing

MISREPORT_LEVEL = 0.01 / 52
"""The level of a round's test for misreporting. With the 0.04 that 52 tests for drift share, at
most 5% of fair, unchanged judges fail either in 52 rounds, by Bonferroni's inequality."""
ROUNDS_SHOWN = 60
"""The history keeps this many rounds, so that a round's cost does not grow with it."""

Quantity = Literal[
    "raw_rate", "corrected_rate", "gap", "agreement", "false_pass", "false_fail", "probe", "changed"
]
Outcome = Literal["baseline", "unchanged", "drift", "worse", "not_compared", "failed"]

_DAY_S = 86_400.0
_RECENT_ROUNDS = 8


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class Figure(_Record):
    """One figure of a round's report, with its 95% confidence interval."""

    quantity: Quantity
    model: str | None = None
    probe: str | None = None
    source: Literal["votes", "scores"] | None = None
    is_share: bool = True
    """Whether it is a fraction, and not a score on the judge's own scale."""
    value: float
    low: float | None = None
    high: float | None = None

    @property
    def series(self) -> tuple[Quantity, str | None, str | None, str | None]:
        """What it has in common with the same figure of another round."""
        return self.quantity, self.model, self.probe, self.source


class Reading(_Record):
    """What one round found about one judge."""

    judge: str
    outcome: Outcome
    """`worse` is drift for the worse. A judge that `failed` has no figures."""
    changes: tuple[str, ...] = ()
    """A sentence for each figure that drifted, or for why there is no comparison."""
    versions: tuple[str, ...] = ()
    """The model versions that the provider said it served."""
    new_versions: tuple[str, ...] = ()
    """Those that did not serve the baseline."""
    misreports: tuple[str, ...] = ()
    """The models whose raw figure the labels contradict, at a level that suits repeated tests."""
    simulated: bool = False
    figures: tuple[Figure, ...] = ()

    @property
    def has_drifted(self) -> bool:
        return self.outcome in ("drift", "worse")

    @property
    def sentences(self) -> list[str]:
        """All that the user should hear about the judge."""
        found = list(self.changes)
        if self.new_versions:
            found.append(f"{self.judge} is now served by {listing(self.new_versions)}.")
        if self.misreports:
            found.append(f"The labels contradict {self.judge} on {listing(self.misreports)}.")
        return found


class Round(_Record):
    """One fresh judging of the whole set."""

    number: int
    started: datetime
    ended: datetime
    state: Literal["complete", "failed"]
    baseline: int | None
    """The round that it was compared with."""
    spent_usd: float
    readings: tuple[Reading, ...]
    notes: tuple[str, ...] = ()
    """What was edited or left out, and why calls failed."""


class Watch(_Record):
    """The state of a watch, with its latest rounds."""

    id: str
    baseline: int | None = None
    """The first complete round, or the one that was accepted since."""
    complete: int = 0
    """The number of complete rounds, ever."""
    failed: int = 0
    every_s: float | None = None
    """The period that was given with `--every`."""
    open_since: datetime | None = None
    """When the next round began, if it has."""
    last_complete: Round | None = None
    rounds: tuple[Round, ...] = ()
    """The latest rounds, oldest first."""

    @property
    def next_number(self) -> int:
        return self.complete + self.failed + 1

    @property
    def reported(self) -> Round:
        """The round whose report the watch shows: its last complete one, or else its last."""
        return self.last_complete or self.rounds[-1]

    @property
    def compared(self) -> list[Round]:
        """The rounds in the history that were compared with the present baseline."""
        return [
            past
            for past in self.rounds
            if self.baseline and past.baseline == self.baseline
            if any(reading.outcome != "failed" for reading in past.readings)
        ]

    @property
    def interval_s(self) -> float:
        """How soon a round is expected: `--every`, or the longest recent gap but at least a day."""
        recent = pairwise(self.rounds[-_RECENT_ROUNDS:])
        gaps = ((new.started - old.started).total_seconds() for old, new in recent)
        return self.every_s or max([_DAY_S, *gaps])

    def after(self, latest: Round) -> Self:
        """Return the watch with one more round, which is the baseline if there was none."""
        changes: dict[str, object] = {
            "rounds": (*self.rounds, latest)[-ROUNDS_SHOWN:],
            "open_since": None,
            latest.state: getattr(self, latest.state) + 1,
        }
        if latest.state == "complete":
            changes |= {"last_complete": latest, "baseline": self.baseline or latest.number}
        return self.model_copy(update=changes)

    @property
    def failing(self) -> list[str]:
        """The judges that the latest round could not finish."""
        readings = (reading for latest in self.rounds[-1:] for reading in latest.readings)
        return [reading.judge for reading in readings if reading.outcome == "failed"]

    @property
    def current(self) -> list[Reading]:
        """What is known of each judge now. A failed round leaves that as it was."""
        found = {each.judge: each for latest in self.rounds[-1:] for each in latest.readings}
        for past in self.rounds:
            for reading in past.readings:
                if reading.judge in found and reading.outcome != "failed":
                    is_accepted = past.baseline != self.baseline
                    cleared = {"outcome": "baseline", "changes": (), "new_versions": ()}
                    found[reading.judge] = reading.model_copy(update=cleared if is_accepted else {})
        return list(found.values())

    @property
    def headline(self) -> str:
        """Whether any judge has changed, in one sentence."""
        current, since = self.current, f"since round {self.baseline}, the baseline"

        def judges(*outcomes: Outcome) -> str:
            return listing(each.judge for each in current if each.outcome in outcomes)

        if worse := judges("worse"):
            others = f", and {judges('drift')} changed too" * bool(judges("drift"))
            return f"{worse} got worse {since}{others}."
        if drifted := judges("drift"):
            return f"{drifted} changed {since}."
        if renewed := listing(each.judge for each in current if each.new_versions):
            return (
                f"A new version serves {renewed}, though no figure is seen to have moved {since}."
            )
        if self.failing:
            number, names = self.rounds[-1].number, listing(self.failing)
            return f"Round {number} failed, so it shows nothing about {names}."
        if uncompared := judges("not_compared"):
            return f"{uncompared} cannot be compared with round {self.baseline}, the baseline."
        if unchanged := judges("unchanged"):
            return f"No change is seen in {unchanged} {since}."
        return f"Round {self.baseline} is the baseline, with which later rounds are compared."
