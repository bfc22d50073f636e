"""The response bodies, other than the report."""

from typing import Literal

from voirdire.metrics.sweep_registry import SweepStatus
from voirdire.report.model import Report
from voirdire.report.rows import Record
from voirdire.report.schema import Link
from voirdire.tables.schema import Winner


class Conflicts(Record):
    """How the judges are related to the candidates."""

    relations: list[Link]
    """The relation of every candidate to every judge."""
    conflicts: dict[str, list[str]]
    """Each judge's kin among the candidates."""
    conflict_free: list[str]
    """The judges that have no kin among the candidates."""
    relatives: dict[str, list[str]]
    """Each judge's related candidates that do not count as kin, such as those of its family."""
    unstated_models: list[str]
    """Models about whose origin nothing is stated, declared or not. Their kin may be missed."""
    warnings: list[str]


class Judgment(Record):
    """One judge's reply on one pair in one order. `/v1/checks/judgments` takes these rows."""

    dataset: str
    item: str
    judge: str
    first: str
    second: str
    winner: Winner | None
    p_first: float | None
    p_tie: float | None
    p_second: float | None
    status: str
    """`ok`, or the failure. A failure is never a vote."""
    replayed: bool
    """Whether the reply was stored before this check, and so shows the judge as it was then."""


class Score(Record):
    """One judge's score of one response on one criterion. `/v1/checks/judgments` takes these."""

    dataset: str
    item: str
    judge: str
    model: str
    criterion: str | None
    """Null for the overall score."""
    score: float | None
    status: str
    """`ok`, or the failure. A criterion that a reply lacks fails alone."""
    replayed: bool
    """Whether the reply was stored before this check, and so shows the judge as it was then."""


class PairResult(Record):
    """Which of two responses is better, by the judges that are kin to neither author."""

    dataset: str
    item: str
    a: str
    b: str
    winner: Literal["a", "b", "tie"] | None
    vote: float | None
    """The mean of those judges' votes for `a`."""
    reason: str | None
    """Why there is no winner."""
    votes: dict[str, float | None]
    """Each judge's preference for `a`, averaged over both orders. Null if either order failed."""
    recused: list[str]
    """The judges that are kin to `a` or to `b`."""


class LiveResult(Conflicts):
    """The outcome of a live check."""

    verdicts: list[PairResult]
    """The result on each pair."""
    judgments: list[Judgment]
    scores: list[Score]
    replayed: int
    """How many of the check's calls, with those of its probes, had a stored reply."""
    report: Report


class Sweeps(Record):
    """The sweeps on this cluster that are running or ended within the hour."""

    sweeps: list[SweepStatus]


class Liveness(Record):
    status: Literal["ok"] = "ok"
