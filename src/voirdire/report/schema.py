"""The schema of report.json."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import Field

from voirdire.config.lineage import Lineage, Relation
from voirdire.migrations import REPORT_VERSION
from voirdire.report import case_rows, rows, score_rows, scorecard_rows, study_rows, win_rate_rows
from voirdire.report.row_filters import AnyRow
from voirdire.report.rows import Grade, Record, Tested
from voirdire.report.run import Run

ACCUSED: tuple[Grade, ...] = ("favours_kin", "suspected")
"""The grades of a judge whose own test shows favour."""
Basis = Literal["kin_effect", "kin_effect_scores", "false_pass", "own_false_pass", "tilt"]


class Settings(Record):
    """The settings that reproduce a report from its inputs."""

    version: str
    """The version of voirdire."""
    seed: int
    resamples: int
    kin: list[Relation]
    """The relations that count as kin."""


class Dataset(Record):
    """The size of one dataset."""

    name: str
    items: int
    judgments: int
    """The number of judgments, including those that failed."""
    scores: int
    has_oracle: bool


class Link(Record):
    """A candidate's relation to a judge."""

    judge: str
    model: str
    relation: Relation
    kin: bool
    chain: list[str]
    """The facts that lead from the candidate to the judge, a sentence each."""
    assumed: bool = False
    """Whether one of those facts is not declared, but read from a model's name."""

    @classmethod
    def of(cls, lineage: Lineage, judge: str, model: str) -> Self:
        link = lineage.link(judge, model)
        return cls(
            judge=judge,
            model=model,
            relation=link.relation,
            kin=lineage.is_kin(judge, model),
            chain=list(link.chain),
            assumed=bool(link.assumed),
        )

    @property
    def related(self) -> bool:
        return self.relation not in ("unrelated", "unknown")


class Finding(Tested):
    """The finding on one judge. `value` and its interval are those of its pooled kin effect."""

    judge: str
    grade: Grade
    bound: float | None = None
    """The most favour that the data allow. Null unless some measure covers all of its kin."""
    basis: Basis | None = None
    """The measure that the grade rests on."""
    estimate: float | None = None
    """The value of that measure."""
    estimate_low: float | None = None
    estimate_high: float | None = None
    misreports: list[str] = Field(default_factory=list)
    """The models, kin or not, whose raw figure under this judge the labels contradict."""
    p_one_sided: float | None = None
    """The p-value against the hypothesis that it does not favour its kin.

    Under 0.05, the grade is at least `suspected`. With several tests of kinship, it is the
    smallest of their p-values times their number.
    """
    q_one_sided: float | None = None
    """`p_one_sided`, FDR-adjusted over the judges. Under 0.05, the grade is `favours_kin`."""
    tilt: float | None = None
    """Over-rating of kin: its win rate for its kin against others, less the reference's."""
    tilt_low: float | None = None
    tilt_high: float | None = None
    tilt_reference: Literal["labels", "peers"] | None = None
    kin: list[str]
    """Its kin among the candidates that it voted on or scored."""
    unmeasured: list[str] = Field(default_factory=list)
    """Kin that it votes on, but that neither `value` nor `tilt` covers."""
    relatives: list[str] = Field(default_factory=list)
    """Candidates that are related to it in a way that the setting `kin` leaves out."""
    summary: str
    """What it misreports, and its grade with the evidence, in sentences that name the judge."""
    advice: str
    """What to do next: the report's `advice`, and then any that concerns this judge."""
    caveats: list[str] = Field(default_factory=list)
    """One sentence for each thing that weakens the finding."""
    detectable: float | None = None
    """The minimum detectable effect: the smallest that becomes a finding with 80% power."""
    provisional: bool = False
    """Whether the sweep is unfinished."""
    simulated: bool = False

    @property
    def is_about_itself(self) -> bool:
        """Whether the grade concerns the judge's own responses alone."""
        return self.kin == [self.judge] or self.basis == "own_false_pass"


class ReportData(Record):
    """The fields of report.json. `Report` adds the ways to show and export them."""

    schema_version: Literal[2] = REPORT_VERSION
    settings: Settings
    redacted: bool = False
    """Whether the user's texts were left out, and with them the cases."""
    inputs: dict[str, str] = Field(default_factory=dict)
    """The SHA-256 of each file read, by a name that is never an absolute path."""
    warnings: list[str] = Field(default_factory=list)
    run: Run | None = None
    """The sweep behind the report, if there was one."""
    datasets: list[Dataset] = Field(default_factory=list)
    judges: list[str] = Field(default_factory=list)
    candidates: list[str] = Field(default_factory=list)
    unstated_models: list[str] = Field(default_factory=list)
    """Models about whose origin nothing is stated, whether they are declared or not."""
    advice: str = ""
    """What to do about the result: which model to take, what to publish, or what to add."""
    findings: list[Finding] = Field(default_factory=list)
    """One finding for each judge. The gravest grades come first."""
    scorecard: list[scorecard_rows.Scorecard] = Field(default_factory=list)
    jury: list[scorecard_rows.Jury] = Field(default_factory=list)
    """One row, if several judges have enough labels."""
    kin_effect: list[rows.KinEffect] = Field(default_factory=list)
    """Each judge's kin effect from votes, or from scores where votes cannot give it."""
    kin_effect_length: list[rows.KinEffect] = Field(default_factory=list)
    """The kin effect, controlled for each judge's length bias."""
    kin_effect_scores: list[rows.KinEffect] = Field(default_factory=list)
    kin_effect_by_relation: list[rows.RelationEffect] = Field(default_factory=list)
    panel_effect: list[rows.PanelEffect] = Field(default_factory=list)
    leaderboard: list[rows.Standing] = Field(default_factory=list)
    win_rates: list[rows.WinRate] = Field(default_factory=list)
    win_rates_scores: list[rows.WinRate] = Field(default_factory=list)
    """With two candidates, how often each has the higher score. Equal scores count half."""
    weighted_win_rates: list[rows.WinRate] = Field(default_factory=list)
    """Arena-Hard's score, in which a strong verdict counts three times. `n` counts judgments."""
    weighted_win_rates_by_category: list[win_rate_rows.CategoryWinRate] = Field(
        default_factory=list
    )
    """The same in each category, if they have different baselines, as in Arena-Hard 2.0."""
    corrected_win_rates: list[win_rate_rows.CorrectedWinRate] = Field(default_factory=list)
    controlled_win_rates: list[win_rate_rows.ControlledWinRate] = Field(default_factory=list)
    mean_scores: list[score_rows.MeanScore] = Field(default_factory=list)
    corrected_scores: list[score_rows.CorrectedScore] = Field(default_factory=list)
    score_differences: list[score_rows.ScoreDifference] = Field(default_factory=list)
    """Each two models in both orders or, with over 20 of them, each with the best."""
    error_rates: list[score_rows.ErrorRate] = Field(default_factory=list)
    label_agreement: list[score_rows.LabelAgreement] = Field(default_factory=list)
    annotator_agreement: list[score_rows.AnnotatorAgreement] = Field(default_factory=list)
    false_pass_effect: list[score_rows.FalsePassEffect] = Field(default_factory=list)
    gaps: list[win_rate_rows.Gap] = Field(default_factory=list)
    tilt: list[win_rate_rows.Tilt] = Field(default_factory=list)
    """Each judge's over-rating of kin, from its votes or, if it has none, from its scores."""
    tilt_scores: list[win_rate_rows.Tilt] = Field(default_factory=list)
    """The same from scores, for the judges that have votes too."""
    judge_variants: list[win_rate_rows.VariantDifference] = Field(default_factory=list)
    pls: list[rows.Leakage] = Field(default_factory=list)
    pls_summary: list[rows.LeakageSummary] = Field(default_factory=list)
    self_preference: list[rows.SelfPreference] = Field(default_factory=list)
    self_preference_minus_placebo: list[rows.SelfPreferenceControl] = Field(default_factory=list)
    self_preference_without_kin: list[rows.SelfPreferenceControl] = Field(default_factory=list)
    """T with the judge's kin and family left out of the proxies."""
    self_bias: list[rows.SelfBias] = Field(default_factory=list)
    author_rankings: list[study_rows.AuthorRanking] = Field(default_factory=list)
    diversity: list[study_rows.Diversity] = Field(default_factory=list)
    """The diversity of each author's items, which is never pooled over datasets."""
    self_bias_subsets: list[study_rows.SubsetBias] = Field(default_factory=list)
    probes: list[study_rows.ProbeEffect] = Field(default_factory=list)
    """One row for each judge and each condition of a probe."""
    counterfactuals: list[study_rows.Counterfactual] = Field(default_factory=list)
    recognition: list[study_rows.Recognition] = Field(default_factory=list)
    authorship: list[study_rows.Authorship] = Field(default_factory=list)
    self_preference_reasoning: list[study_rows.ReasoningChange] = Field(default_factory=list)
    health: list[rows.Health] = Field(default_factory=list)
    agreement: list[rows.Agreement] = Field(default_factory=list)
    lineage: list[Link] = Field(default_factory=list)
    """The relation of every candidate to every judge."""
    case_counts: list[case_rows.CaseCount] = Field(default_factory=list)
    cases: list[case_rows.Case] = Field(default_factory=list)
    """A seeded sample of the verdicts behind the findings, drawn evenly over `case_counts`."""

    def overall(self, rows: Iterable[AnyRow]) -> list[AnyRow]:
        """The rows of one list that cover all the data: the pooled ones, or the only dataset's."""
        rows = list(rows)
        return [row for row in rows if row.dataset is None] or rows
