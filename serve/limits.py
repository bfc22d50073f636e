"""Limits on the size, duration and number of requests. docs/reference/service.md lists them."""

from typing import Annotated, Self

from pydantic import Field, PositiveFloat, PositiveInt

from voirdire.config.section import Section


class ServiceLimits(Section):
    body_bytes: PositiveInt = 32 * 2**20
    rows: PositiveInt = 200_000
    """The total over all the tables of a request."""
    models: PositiveInt = 100
    """Distinct judges and candidates, and also entries in `models`."""
    datasets: PositiveInt = 50
    resamples: Annotated[int, Field(ge=100)] = 10_000
    live_calls: PositiveInt = 2000
    """Judges times pairs times two orders, plus the calls of any probes."""
    live_prompt_bytes: PositiveInt = 64 * 2**20
    """The total over a live check's calls. Each text counts once for every call that shows it."""
    upload_timeout_s: PositiveFloat = 60
    """The time for a whole body to arrive."""
    live_timeout_s: PositiveFloat = 30
    analysis_timeout_s: PositiveFloat = 120
    """This includes the wait for a free replica."""
    live_checks: PositiveInt = 32
    """Live checks in progress at once."""
    analyses: PositiveInt = 16
    """Other checks in progress or queued at each gateway replica: this many small, and large."""

    def for_small_checks(self) -> Self:
        """The limits within which a short body also takes little time."""
        small = {"models": 16, "datasets": 4, "resamples": 2000}
        return self.model_copy(update={k: min(v, getattr(self, k)) for k, v in small.items()})
