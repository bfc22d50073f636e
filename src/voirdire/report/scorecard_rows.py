"""The report's rows on which judge to use."""

from pydantic import Field

from voirdire.report.rows import Grade, Row, Tested


class Scorecard(Row):
    """One judge beside the others. `value` is its agreement with the labels, on `n` items."""

    judge: str
    recommended: bool = False
    """Whether it is the cheapest of those that nothing rules out."""
    ruled_out: str | None = None
    """Why it is not fit to be recommended."""
    best: bool = False
    """Whether it agrees with the labels most."""
    difference: float | None = None
    """Its agreement less that of the best, on the cases that both judged."""
    difference_low: float | None = None
    difference_high: float | None = None
    grade: Grade
    kin_favour: float | None = None
    """The estimate that the grade rests on."""
    position_lean: float | None = None
    length_lean: float | None = None
    worst_probe: str | None = None
    """The probe that shows its largest weakness or, if none does, that moved it most."""
    worst_probe_change: float | None = None
    """That probe's change, as a share of the judge's scale."""
    broken_by: list[str] = Field(default_factory=list)
    flips: float | None = None
    """The share of its verdicts that a fresh call flips, from the probe `repeat`."""
    cost_usd: float | None = None
    """US dollars for 1,000 judgments or scored responses, as billed."""


class Jury(Tested):
    """A jury's agreement with the labels less the best judge's, on `n` held-out items.

    The jury is the majority of its judges, who were chosen on the other half of the items.
    """

    best: str
    judges: list[str] = Field(default_factory=list)
    recommended: bool = False
    cost_usd: float | None = None
    panel: int
    """The number of judges that have enough labels, reply usably and beat chance."""
    correlation: float | None = None
    """The mean correlation of their errors."""
    votes: float | None = None
    """The number of independent judges that they amount to."""
