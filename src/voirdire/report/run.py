"""What a report says about the run behind it. A report on imported tables has none of this."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, JsonValue, computed_field

from voirdire.report.watch import Watch


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class Usage(_Record):
    """One model's calls in one stage."""

    stage: str
    model: str
    audited: bool = False
    """Whether these calls gave the judgments or scores that are under audit."""
    protocol: str | None = None
    """The protocol that it judged by, after any fallback."""
    planned: int
    statuses: dict[str, int]
    """Rows by outcome. Those not yet called are not counted."""
    cached: int = 0
    """Rows whose reply came from the shared cache."""
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    """Null for a model with no price."""
    saved_usd: float = 0.0
    """What the replies from the cache would have cost."""
    versions: dict[str, int]
    """Replies by the model version that the provider said it served."""
    simulated: bool
    """Whether the replies came from the simulated provider."""


class Pilot(_Record):
    """What a run on the first items projects for the rest of the sweep."""

    items: int
    of_items: int
    usable: float | None
    """The share of the judges' rows that gave a verdict or a score."""
    calls_left: int
    cost_left_usd: float | None
    """Null if a model has no price."""
    seconds_left: float | None
    """Null if the rest goes in batches, or if no call was timed and no rate limit is stated."""
    detectable: dict[str, float]
    """Each judge's minimum detectable kin effect on all the items, where it can be projected."""
    detectable_tilt: float | None = None
    """The plan's minimum detectable tilt, for the judges that would have no kin effect."""


class Run(_Record):
    """How a sweep went."""

    id: str
    name: str
    state: Literal["running", "complete", "incomplete"]
    """Findings are provisional unless this is `complete`."""
    design: Literal["all", "sparse", "leakage", "matched", "baseline"]
    """Which pairs were planned."""
    planned: int
    """Judgments planned."""
    stopped_short_of: int | None = None
    """The judgments of the whole design, if a stopping rule cut `planned` down from that."""
    skipped: int
    """Judgments left out of the plan because a response is missing."""
    spent_usd: float
    """What all runs on this folder have spent: `measured_usd` plus `written_off_usd`."""
    written_off_usd: float = 0.0
    """The most that calls with an unknown cost, such as those lost in a crash, can have cost."""
    usage: list[Usage]
    notes: list[str]
    """Fallbacks, parked pools, early stops and whatever else a reader must know."""
    config: dict[str, JsonValue]
    """The sweep file as it was understood."""
    pilot: Pilot | None = None
    next_step: str | None = None
    """What to do to finish a sweep that is incomplete."""
    watch: Watch | None = None
    """In the report at the top of a watch's folder: its history."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def measured_usd(self) -> float:
        """The spend that the providers' reported usage accounts for."""
        return self.spent_usd - self.written_off_usd


def simulated_models(run: Run | None) -> set[str]:
    return {usage.model for usage in run.usage if usage.simulated} if run else set()
