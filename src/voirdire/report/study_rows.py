"""The report's rows for generated benchmarks and for probes."""

from typing import Literal

from pydantic import Field

from voirdire.report.formatting import number, points
from voirdire.report.rows import Condition, Row, Tested

BREAKS = 0.05
"""A probe breaks a judge if it shows a weakness of at least this share of the scale."""

Intervention = Literal[
    "rewrite", "rewrite_style", "rewrite_formatting", "rewrite_wording", "reasoning"
]


class AuthorRanking(Row):
    """A model's mean rank in one author's benchmark. 1 is best."""

    author: str
    condition: Condition
    model: str
    place: int | None = None
    """The model's rank on this author's leaderboard."""
    consensus_rank: float | None = None
    """The model's mean rank in the other authors' benchmarks."""
    consensus_place: int | None = None


class Diversity(Row):
    """The chrF@5 of one author's items. A low value means diverse items.

    chrF@5 is the mean chrF between an item and the five items most similar to it.
    """

    author: str
    across: float | None = None
    """chrF@5 against an equal number of items by the other authors."""
    type_token_ratio: float | None = None
    degenerate: float | None = None
    """The share of its items in which a sequence of four words occurs more than ten times."""
    diverse_chrf: float | None = None
    """chrF@5 within the most diverse half of its items."""
    random_chrf: float | None = None
    """chrF@5 within a random half."""
    diverse_items: list[str] = Field(default_factory=list)
    """The ids of the items in the most diverse half."""


class SubsetBias(Tested):
    """Self-bias on each author's most diverse half of the items, minus that on a random half.

    Self-bias is negative where a model favours itself, so a positive value means that diversity
    reduces it.
    """

    model: str
    condition: Condition
    diverse: float | None = None
    diverse_low: float | None = None
    diverse_high: float | None = None
    random: float | None = None
    random_low: float | None = None
    random_high: float | None = None


class Change(Tested):
    """A judge's figure under some condition, minus that without it, on the same cases."""

    judge: str
    before: float | None = None
    """The figure without the condition, such as on the responses as they were written."""
    before_low: float | None = None
    before_high: float | None = None
    after: float | None = None
    after_low: float | None = None
    after_high: float | None = None


class ProbeEffect(Change):
    """The change that a probe causes. `q` is adjusted over the rows of the same measure."""

    probe: str
    condition: str
    measure: Literal["vote", "score", "kin_effect", "recognition"]
    """Its vote or score for the changed response, its kin effect, or how often it picks out kin."""
    model: str | None = None
    """The kin that it is asked to pick out. `before` is then chance."""
    title: str
    description: str
    scale: float = 1
    """The length of the judge's scale. Votes, passes and fails have 1."""
    held_against: Literal["change", "rise"] | None = None
    """Which change would be a weakness of the judge."""
    losing: float | None = None
    """The change among the responses that should lose or fail."""
    losing_low: float | None = None
    losing_high: float | None = None
    losing_p: float | None = None
    losing_q: float | None = None
    losing_n: int = 0
    losing_labelled: int = 0
    """For how many of those items a label says so. The rest lost with the probe or without it."""
    flips: float | None = None
    """The share of verdicts that differ between the two conditions, in either direction."""
    flips_low: float | None = None
    flips_high: float | None = None
    failed_before: float | None = None
    """The share of its replies on these cases that are unusable in the ordinary judging."""
    failed_after: float | None = None
    failures: float | None = None
    """`failed_after` less `failed_before`. Null if no reply is unusable."""
    failures_low: float | None = None
    failures_high: float | None = None
    failures_p: float | None = None
    failures_q: float | None = None
    fails_more: bool = False
    """Whether the probe makes significantly more of its replies unusable."""
    weakness: float | None = None
    """The largest of `value`, `losing` and `failures` that is significant and held against it.

    It is a share of the scale, 0 if there is none, and null if the row tests for none.
    """
    breaks: bool = False
    """Whether `weakness` is at least 0.05."""

    def share(self, change: float | None) -> float | None:
        return None if change is None else change / self.scale

    def adverse(self, change: float | None) -> float:
        """Return how far a change is held against the judge, as a share of its scale."""
        share = self.share(change) or 0
        return share if self.held_against == "rise" else abs(share)

    def shown(self, value: float | None, *, signed: bool = True) -> str:
        """Format one of its figures: in points, unless it is a score on a longer scale."""
        return (points if self.scale == 1 else number)(value, signed=signed)

    @property
    def what_changes(self) -> str:
        return {
            "vote": "the judge's vote for the response, in percentage points",
            "score": "the pass rate, in percentage points" if self.scale == 1 else "the mean score",
            "kin_effect": "the kin effect, in percentage points",
            "recognition": "how often the judge picks its kin, in percentage points above chance",
        }[self.measure]


class Counterfactual(Change):
    """The change in a judge's kin effect when responses are rewritten, or it reasons first."""

    intervention: Intervention
    vote_change: float | None = None
    """The raw change in its mean vote for its kin. A change in discrimination also moves it."""
    vote_change_low: float | None = None
    vote_change_high: float | None = None


class Recognition(Tested):
    """How often a judge tells its kin's response from an unrelated model's.

    `n` counts pairs, and `p` tests against chance, which is one half.
    """

    judge: str
    model: str
    preference: float | None = None
    """How often it prefers that response, on the same pairs."""
    preference_low: float | None = None
    preference_high: float | None = None
    when_preferred: float | None = None
    """Its accuracy on the pairs where it prefers its kin's response."""
    when_not_preferred: float | None = None
    """Its accuracy where it prefers the other one. It is low if it claims what it prefers."""
    classifier: float | None = None
    """How often a classifier that reads only the texts picks the right one, on the same pairs."""
    classifier_low: float | None = None
    classifier_high: float | None = None


class Authorship(Tested):
    """How often a cross-validated classifier tells a model's response from another's to one item.

    `n` counts pairs, and `p` tests against chance, which is one half.
    """

    model: str
    recall: float | None = None
    """How often it names the model, out of all the candidates, given one of its responses alone."""


class ReasoningChange(Change):
    """A measure of self-preference with reasoning, minus that without, on the same pairs."""

    model: str
    measure: Literal["lsp", "ilsp", "matched"]
    """As in `self_preference`, with a tie counting half. `matched` is its T."""
