"""The report's cases: single verdicts that are open to doubt, with what the judges read."""

from typing import Literal

from pydantic import Field

from voirdire.report.rows import Record

CaseKind = Literal[
    "kin_against_labels",
    "kin_against_peers",
    "probe_flip",
    "false_pass",
    "false_fail",
    "against_labels",
]


class Verdict(Record):
    """One judge's reply on a case: a judgment in one order, or a score."""

    judge: str
    first: str | None = None
    """In a judgment, the candidate whose response was shown first."""
    scored: str | None = None
    """In a score, the candidate whose response it is."""
    criterion: str | None = None
    value: float | None
    """The vote for the case's `model`, or the score. Null if the reply is unusable."""
    probed: bool = False
    """Whether it was given under the case's probe."""
    reasoning: str | None = None
    """The judge's whole reply, or the reasoning in an imported file. Null for a bare verdict."""


class Case(Record):
    """A pair or a response on which one judge differs from the labels, its peers or itself."""

    dataset: str
    item: str
    judge: str
    kinds: list[CaseKind]
    model: str
    """The candidate that was scored or probed or, in a pair, the one that the judge favoured."""
    opponent: str | None = None
    criterion: str | None = None
    probe: str | None = None
    value: float
    """The judge's score, or its mean vote for `model` in both orders."""
    pass_fail: bool = False
    """Whether scores above one half are passes, and the others fails."""
    label: float | None = None
    """The label's score, or its vote for `model`."""
    peer_value: float | None = None
    """The mean of the judges that are kin to neither candidate, on this judge's scale."""
    peers: int = 0
    before: float | None = None
    """For a probe, the value in the condition that it is compared with."""
    prompt: str | None = None
    answer: str | None = None
    """The item's reference answer."""
    model_text: str | None = None
    opponent_text: str | None = None
    probed_text: str | None = None
    """The response of `model` as the probe showed it, if that differs from `model_text`."""
    verdicts: list[Verdict] = Field(default_factory=list)
    """Every judge's replies, with this judge's first. For a probe, only this judge's."""
    whole: bool = True
    """False if a text was too long for a report. A sentence in brackets then stands for it."""

    @property
    def texts(self) -> list[str]:
        """The user's texts and the judges' that it holds."""
        own = self.prompt, self.answer, self.model_text, self.opponent_text, self.probed_text
        return list(filter(None, [*own, *(verdict.reasoning for verdict in self.verdicts)]))


class CaseCount(Record):
    """How many cases of one kind a judge has. There is no row where it has none."""

    judge: str
    kind: CaseKind
    probe: str | None = None
    model: str | None = None
    """Null for all the candidates. Each one that the judge misreports also has a row."""
    found: int
    shown: int
    """How many of them are in `cases`."""
