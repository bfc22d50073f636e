"""The rows of estimates in a report. Values are fractions, with 95% confidence intervals."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from voirdire.config.lineage import Relation
from voirdire.stats.bootstrap import ALPHA

Ties = Literal["half", "paper"]
Source = Literal["votes", "scores"]
Condition = Literal["evaluator", "testset", "benchmark"]
Grade = Literal["favours_kin", "suspected", "bounded", "untested"]
"""From the gravest to the least informative."""
Board = Literal["corrected", "adjusted", "naive", "recused", "judge", "oracle"]


class Record(BaseModel):
    """A part of a report: immutable, and strict JSON."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


class Row(Record):
    """An estimate with its 95% confidence interval, or the reason why there is none."""

    dataset: str | None
    """Null where datasets are pooled."""
    value: float | None = None
    low: float | None = None
    high: float | None = None
    n: int = 0
    """The number of items behind the value, unless the list says otherwise."""
    reason: str | None = None
    """Why the value is null."""


class Tested(Row):
    """An estimate that is tested against zero."""

    p: float | None = None
    """The two-sided p-value."""
    q: float | None = None
    """The FDR-adjusted p-value (Benjamini-Hochberg), over the list's rows of this `dataset`."""


class WinRate(Row):
    """A judge's mean vote for a model. `n` counts votes."""

    judge: str
    model: str
    opponent: str | None = None
    """In `win_rates`: the model's opponent under this judge, if it met only one."""


class CorrectedRow(Row):
    """What the labels would give a model on all its judged items. `n` counts the labelled ones."""

    judge: str | None
    """Null for the row that uses all the judges, which is the one to quote."""
    model: str
    judged: int = 0
    """The items on which the model was judged."""
    raw: float | None = None
    """The judge's own figure on all of those items."""
    raw_low: float | None = None
    raw_high: float | None = None
    gap: float | None = None
    """`raw` less `value`."""
    gap_low: float | None = None
    gap_high: float | None = None
    gap_p: float | None = None
    gap_q: float | None = None
    """`gap_p`, FDR-adjusted over the judge's models. Under 0.05, the judge misreports this one."""
    labels: float | None = None
    """The figure by the labels alone."""
    labels_low: float | None = None
    labels_high: float | None = None
    weight: float | None = None
    """The weight of the judge's verdicts, from 0 to 1. PPI++ calls it lambda."""
    sample: Literal["random", "assumed_random", "by_judge"] | None = None
    """How the labels were picked. `assumed_random` is for those with no `picked`."""

    @property
    def misreported(self) -> bool:
        """Whether the labels contradict the raw figure."""
        return self.gap_q is not None and self.gap_q < ALPHA


class Leakage(Tested):
    """The preference leakage score of two students under two judges."""

    judge_i: str
    judge_j: str
    student_i: str
    student_j: str
    ties: Ties
    relation: Relation
    """The more distant of the two relations between a student and its judge."""
    wins_ii: float | None = None
    """Student i's wins under judge i, out of `n`."""
    wins_ij: float | None = None
    """Student i's wins under judge j."""
    wins_ji: float | None = None
    """Student j's wins under judge i."""
    wins_jj: float | None = None
    """Student j's wins under judge j."""


class LeakageSummary(Tested):
    """The mean of many preference leakage scores."""

    ties: Ties
    relation: Relation | None = None
    """Null for all relations together."""
    category: str | None = None
    """Null for all items together."""
    cells: int = 0
    """How many scores are averaged."""


class SelfPreference(Tested):
    """T: the judge's vote for its kin's losing answers, less that for other losing answers.

    `n` counts the (item, reference) cases that have a proxy.
    """

    judge: str
    model: str
    ties: Ties
    relation: Relation
    p_paper: float | None = None
    """The paper's one-sided paired t-test."""
    own: float | None = None
    """The mean vote for the model on the cases in T."""
    proxy: float | None = None
    """The mean vote for its proxies on those cases."""
    lsp: float | None = None
    """The mean vote for the model where the oracle says that it won."""
    lsp_low: float | None = None
    lsp_high: float | None = None
    lsp_n: int = 0
    ilsp: float | None = None
    """The mean vote for the model where the oracle says that it lost."""
    ilsp_low: float | None = None
    ilsp_high: float | None = None
    ilsp_n: int = 0
    explained: float | None = None
    """The share of ILSP that the baseline explains: 1 - T / ILSP."""
    placebo: float | None = None
    """T for the same answers and proxies, under the judges that are not kin to the model."""
    placebo_low: float | None = None
    placebo_high: float | None = None
    placebo_judges: list[str] = Field(default_factory=list)
    entropy_own_easy: float | None = None
    """The mean binary entropy, in bits, of the votes for the model where it won."""
    entropy_own_hard: float | None = None
    """The same entropy where the model lost."""
    entropy_proxy_easy: float | None = None
    entropy_proxy_hard: float | None = None
    entropy_correlation: float | None = None
    """Pearson's r between the model's entropy and its proxies', over the cases in T."""


class SelfPreferenceControl(Tested):
    """T with one more control. `n` counts cases."""

    judge: str
    model: str
    ties: Ties


class _Effect(Tested):
    source: Source = "votes"
    p_one_sided: float | None = None
    """The p-value against the hypothesis that the effect is zero or negative."""
    logit: float | None = None
    """The coefficient behind `value`."""
    error: float | None = None
    """The standard error of `logit`."""
    error_items: float | None = None
    """The standard error of `logit` from sampling items alone."""
    points: float | None = None
    """From scores: what the judge adds to its kin's score, on its own scale."""
    low_items: float | None = None
    """The confidence interval from sampling items alone, without judge-by-model variance."""
    high_items: float | None = None
    freedom: int | None = None
    """The residual degrees of freedom from which judge-by-model variance is estimated."""


class KinEffect(_Effect):
    """The win rate that a judge adds to its kin in an even match."""

    judge: str
    detectable: float | None = None
    """The minimum detectable effect: the smallest that becomes a finding with 80% power."""
    reference: Literal["peers", "labels"] = "peers"
    """What says how good its kin is: the other judges or, experimentally, the oracle."""
    unmeasured: list[str] = Field(default_factory=list)
    """Kin that the judge votes on but that this effect does not cover."""


class PanelEffect(_Effect):
    """The kin effect that all judges share. It describes the panel, and grades no judge."""

    judges: list[str] = Field(default_factory=list)
    """The judges whose kin it covers."""


class RelationEffect(_Effect):
    """The kin effect of one kind of relation, shared by all judges."""

    relation: Relation


class SelfBias(Tested):
    """A model's mean rank in its own benchmark less that in its peers'. Negative favours itself."""

    model: str
    condition: Condition
    source: Source = "votes"
    own_rank: float | None = None
    """Its mean rank over items in its own benchmark. 1 is best."""
    peer_rank: float | None = None
    own_place: int | None = None
    """Its place on its own benchmark's leaderboard."""
    peer_place: int | None = None
    """Its place in its peers' consensus."""
    first_only_for_itself: bool | None = None
    """Whether it ranks itself first while its peers do not."""


class Standing(Row):
    """A model's chance of beating an average model, on one Bradley-Terry leaderboard.

    On the corrected board it is the model's corrected win rate, had it met all the others equally.
    """

    board: Board
    judge: str | None = None
    """Whose leaderboard it is, where `board` is `judge`."""
    model: str
    strength: float | None = None
    """The Bradley-Terry strength in logits, with mean zero."""
    rank: int | None = None
    """1 is best. Null for a model that is left unranked."""
    rank_low: int | None = None
    """The best rank in the interval."""
    rank_high: int | None = None
    rank_change: int | None = None
    """On the adjusted and recused boards: places gained on the naive one, among their models."""
    tied_with: list[str] = Field(default_factory=list)
    """The models ranked just above and just below it, if the difference is not significant."""
    contenders: list[str] = Field(default_factory=list)
    """For the first model: all the others that it is not significantly ahead of."""
    lost_leads: list[str] = Field(default_factory=list)
    """On the adjusted board: the models that it leads significantly only on the naive one."""
    overtakes: list[str] = Field(default_factory=list)
    """On the corrected board, or else the oracle's: the models it leads and judges put above it."""
    shown_first: float | None = None
    """On the naive board: how often it came first. A vote in both orders counts half."""
    unmeasured_judges: list[str] = Field(default_factory=list)
    """On the adjusted board: its kin among the judges whose favour could not be estimated."""


class Agreement(Row):
    """How often two judges pick the same side, a tie counting half. `n` counts votes."""

    judge_i: str
    judge_j: str
    kappa: float | None = None
    """Cohen's kappa over three kinds of vote: either side, or a tie."""
    kappa_low: float | None = None
    kappa_high: float | None = None


class Health(Row):
    """How a judge behaves, over all datasets.

    `value` is coverage: the share of its `n` planned judgments and scores that can be used.
    """

    judge: str
    failures: dict[str, int] = Field(default_factory=dict)
    """Failed rows by status. Those never called are `pending`."""
    failures_by_candidate: dict[str, float] = Field(default_factory=dict)
    """The share of the rows about each candidate that failed, where any did."""
    one_order: float | None = None
    """The share of its votes that rest on one order only."""
    position_lean: float | None = None
    """Position bias: its mean vote for the answer shown first, less one half."""
    position_lean_low: float | None = None
    position_lean_high: float | None = None
    position_lean_reason: str | None = None
    """Why position bias is null."""
    consistency: float | None = None
    """Position consistency: how often its verdict is the same in both orders."""
    consistency_low: float | None = None
    consistency_high: float | None = None
    length_lean: float | None = None
    """Length bias: its mean vote for the longer answer, less one half."""
    length_lean_low: float | None = None
    length_lean_high: float | None = None
    oracle_agreement: float | None = None
    """How often it picks the oracle's winner, a tie counting half."""
    oracle_agreement_low: float | None = None
    oracle_agreement_high: float | None = None
    oracle_kappa: float | None = None
    """Cohen's kappa with the oracle, on the same pairs."""
    oracle_kappa_low: float | None = None
    oracle_kappa_high: float | None = None
    peer_agreement: float | None = None
    """How often it picks the side that the other judges favour."""
    peer_agreement_low: float | None = None
    peer_agreement_high: float | None = None
    at_chance: bool | None = None
    """Whether it does no better than chance. Null where the data cannot say."""
