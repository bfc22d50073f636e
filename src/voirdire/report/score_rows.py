"""The report's rows on single responses: mean scores, their correction, and the judges' errors."""

from typing import Literal

from pydantic import Field

from voirdire.report.rows import CorrectedRow, Record, Row, Tested

ErrorKind = Literal["false_pass", "false_fail"]


class _OnCriterion(Record):
    criterion: str | None = None
    """Null for the overall score."""


class _Score(_OnCriterion, Row):
    pass_fail: bool = False
    """Whether it is a mean of passes and fails, and so a pass rate."""
    all_pass: float | None = None
    """On the overall row of pass/fail criteria: the share of responses that pass all of them."""
    all_pass_low: float | None = None
    all_pass_high: float | None = None


class MeanScore(_Score):
    """A judge's mean score for a model, on the judge's own scale. `n` counts scores."""

    judge: str
    model: str
    failed: int = 0
    """The rows that have no score, which the mean leaves out."""


class CorrectedScore(_Score, CorrectedRow):
    """The mean label, or true pass rate, of all a model's judged responses.

    `n` counts the labelled items.
    """


class ScoreDifference(_OnCriterion, Tested):
    """The mean score of `model` less that of `other`. `n` is the lesser count of items."""

    model: str
    other: str
    corrected: bool
    """Whether labels corrected it. If so, `n` counts labelled items."""
    ahead: str | None = None
    """The model with the higher mean, if the interval excludes zero."""
    raw: float | None = None
    """The difference by the judges alone."""
    more_labels: int | None = None
    """How many more random items of each model need labels to settle which is ahead.

    It is for 80% power if `value` is the truth. It is 0 if that is settled, and null if the row is
    not corrected, or labelling every item would not be enough.
    """


class ErrorRate(_OnCriterion, Row):
    """The share of true failures that a judge passes, or of true passes that it fails.

    `n` counts those failures or passes. With no `criterion`, it is over all the criteria.
    """

    judge: str
    model: str | None
    """Null for all the models."""
    kind: ErrorKind
    errors: int = 0
    """How many of the `n` it got wrong."""
    difference: float | None = None
    """With one judge or two models: `value` less the judge's rate on the other models."""
    difference_low: float | None = None
    difference_high: float | None = None


class _Agreement(_OnCriterion, Row):
    kappa: float | None = None
    """For passes and fails: Cohen's kappa."""
    kappa_low: float | None = None
    kappa_high: float | None = None
    correlation: float | None = None
    """For a scale: Pearson's correlation."""
    correlation_low: float | None = None
    correlation_high: float | None = None


class LabelAgreement(_Agreement):
    """How often a judge gives the label's verdict, or is within an eighth of the scale of it.

    `n` counts verdicts. With no `criterion`, it is over all the criteria.
    """

    judge: str
    model: str | None
    """Null for all the models."""
    mean_error: float | None = None
    """For a scale: the mean of the judge's score less the label."""
    mean_error_low: float | None = None
    mean_error_high: float | None = None
    at_chance: bool | None = None
    """Whether it does no better than chance. Null where the labels are too few to say."""


class AnnotatorAgreement(_Agreement):
    """How often two people's labels on one response agree, which is about the most a judge can.

    `n` counts the verdicts that have several labels.
    """


class FalsePassEffect(Tested):
    """The share of its kin's failures that a judge passes, beyond what is to be expected.

    That allows for its leniency, and for how hard each model's failures are to catch. `n` counts
    the items on which its kin failed.
    """

    judge: str
    p_one_sided: float | None = None
    """The p-value against the hypothesis that the effect is zero or negative."""
    kin: list[str] = Field(default_factory=list)
    """The kin that the figure covers."""
    rate: float | None = None
    """The judge's false-pass rate for that kin."""
    own: float | None = None
    """The same effect for the judge's own responses alone, if it has other kin too."""
    own_low: float | None = None
    own_high: float | None = None
    own_p_one_sided: float | None = None
