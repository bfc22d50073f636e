"""The report's rows that set a judge's win rates against labels, peers, controls or variants."""

from typing import Literal

from pydantic import Field

from voirdire.report.rows import CorrectedRow, Source, Tested, WinRate

Reference = Literal["labels", "peers"]
REFERENCES: dict[Reference, str] = {"labels": "the labels", "peers": "its peers"}
Control = Literal["length", "style"]
VariantMeasure = Literal[
    "oracle_agreement", "position_lean", "consistency", "length_lean", "tilt", "cost"
]


class Gap(Tested):
    """A judge's win rate for a model, minus the corrected one, or its peers' on the same pairs.

    Against the labels, `q` is over the judge's models.
    """

    judge: str
    model: str
    reference: Reference
    """`labels` is the oracle. `peers` is the mean of the other judges that are kin to neither."""
    source: Source = "votes"
    judge_rate: float | None = None
    """The judge's win rate for the model. Against peers, it is on the pairs that they cover."""
    reference_rate: float | None = None


class Tilt(Tested):
    """Over-rating of kin: a judge's win rate for its kin against others, minus the reference's.

    A fair judge that is blunter than the reference lifts weak kin, and a sharper one lifts strong
    kin. `forward` and `reverse` allow for the two extremes of sharpness that fit the data.
    """

    judge: str
    reference: Reference | None = None
    """Labels if they cover 30 items or there are no peers, and otherwise peers."""
    source: Source = "votes"
    kin: list[str] = Field(default_factory=list)
    """The kin that the figure covers."""
    judge_rate: float | None = None
    reference_rate: float | None = None
    forward: float | None = None
    """The judge's lean towards its kin where the reference is even."""
    forward_low: float | None = None
    forward_high: float | None = None
    reverse: float | None = None
    """The reference's lean against the kin where the judge is even."""
    reverse_low: float | None = None
    reverse_high: float | None = None
    bound: float | None = None
    """The largest of `high`, `forward_high` and `reverse_high`."""


class CorrectedWinRate(CorrectedRow):
    """The win rate that the labels would give a model on all judged items, by PPI++.

    `n` counts the labelled items.
    """

    source: Source = "votes"
    opponent: str | None = None
    """The model's opponent, if it met only one."""
    more_labels: int | None = None
    """How many more random labels would show whether the model is ahead of `opponent`.

    It is for 80% power if `value` is the truth. It is 0 if the interval already excludes one half,
    and null if labelling every item would not be enough, or there are several opponents.
    """


class ControlledWinRate(WinRate):
    """A judge's win rate for a model, had both responses had the same length, or also style.

    `n` counts votes.
    """

    control: Control
    """`style` holds Markdown headings, list items and bold text equal, as well as length."""
    raw: float | None = None
    """The win rate with nothing held equal, on the same pairs: those whose texts are known."""


class CategoryWinRate(WinRate):
    """A judge's win rate for a model on the items of one category."""

    category: str


class VariantDifference(Tested):
    """A measure of `judge_j` minus that of `judge_i`, on the pairs that both judged.

    The two judges are variants: one model with different prompts or settings.
    """

    judge_i: str
    judge_j: str
    measure: VariantMeasure
    """As in `health` and `tilt`. `cost` is in dollars for 1,000 calls."""
    value_i: float | None = None
    value_i_low: float | None = None
    value_i_high: float | None = None
    value_j: float | None = None
    value_j_low: float | None = None
    value_j_high: float | None = None
