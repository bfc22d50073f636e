"""The simulated provider's settings, and the traffic that it counts."""

from typing import Literal

from pydantic import BaseModel, JsonValue

from voirdire.simulation.judges import SimulatedModel


class Scripted(BaseModel, frozen=True, extra="forbid"):
    """An exact response, which replaces the simulated one for the requests that match."""

    status: int = 200
    headers: dict[str, str] = {}
    body: JsonValue = None
    matching: str = ""
    """A regular expression for the request's path, a space, and its body."""
    after: int = 0
    """The number of matching requests that are left alone first."""
    times: int | None = None
    """The number of requests that get this response. The default is all that match."""


class Faults(BaseModel, frozen=True, extra="forbid"):
    """The share of requests that get each injected fault."""

    throttle: float = 0.0
    server_error: float = 0.0
    hang: float = 0.0
    drop: float = 0.0
    malformed: float = 0.0
    billing: float = 0.0
    refuse: float = 0.0
    block: float = 0.0
    no_verdict: float = 0.0
    """Like `refuse` and `block`, this depends on the prompt, so a retry gets the same result."""
    scripted: tuple[Scripted, ...] = ()
    models: tuple[str, ...] = ()
    """The models that are affected. If none is named, all are."""


class BatchSettings(BaseModel, frozen=True, extra="forbid"):
    """How batches behave. A change applies to the batches that are running, too."""

    seconds: float = 0.0
    """How long a batch runs."""
    ending: Literal["completed", "expired", "failed", "cancelled"] = "completed"
    ending_times: int = 1
    """The number of batches that have that ending. Later ones complete."""
    finished_share: float = 0.5
    """The share of its requests that a batch finishes if it does not complete. Gemini bills and
    counts them, and returns none."""
    failure_code: int = 13
    """The gRPC code of a Gemini batch that fails. 13 is an internal error, and 3 a bad request."""
    has_stats: bool = True
    """Whether a Gemini batch shows its `batchStats`."""
    lost_results: int = 0
    """The number of requests, over all batches, that are answered but left out of the results."""
    queued_tokens: int | None = None
    """The most prompt tokens that may wait for one model."""
    full_queue_refusals: int = 0
    """The number of batches that are turned away because other people's batches fill the queue."""
    refuses_at_create: bool = False
    """Whether OpenAI's full queue is a 400 when a batch is created, and not a batch that fails."""
    unready_creates: int = 0
    """The number of times that OpenAI cannot find each upload when a batch is created from it."""
    silent: str | None = None
    """A regular expression for a method, a space and a path. Its first match gets no response."""
    lose_create_replies: int = 0
    """The number of batches that are created, but whose creation is never confirmed."""


class CacheSettings(BaseModel, frozen=True, extra="forbid"):
    """How the prompt cache behaves."""

    min_tokens: int = 1024
    """A shorter prefix is not cached, and is billed as ordinary input."""
    lifetime_s: float = 300.0
    refuses_marks: bool = False
    """Whether a request with marks is an error, as on some compatible servers."""
    batch_hit_rate: float = 0.6
    """The share of a batch's requests that run after the others' prefixes can be read."""


class SimulatorConfig(BaseModel, frozen=True, extra="forbid"):
    """The models that the simulated provider serves, and its limits."""

    models: dict[str, SimulatedModel]
    api_key: str | None = None
    rpm: float | None = None
    """Like the other limits, it applies to each model, and is enforced second by second."""
    tpm: float | None = None
    rpd: int | None = None
    announces_limits: bool = True
    """Whether replies carry rate-limit headers."""
    context_tokens: int = 128_000
    faults: Faults = Faults()
    batches: BatchSettings = BatchSettings()
    cache: CacheSettings = CacheSettings()


class Counts(BaseModel):
    """One model's traffic."""

    requests: int = 0
    throttled: int = 0
    answered: int = 0
    batched: int = 0
    """The answers that were given in a batch."""
    scripted: int = 0
    """The requests that got a scripted response, which are not among those answered."""
    repeated: int = 0
    """Answers to a request that was answered before, which are calls paid for twice."""
    charged_tokens: int = 0
    """The tokens that were charged against the token limit."""
    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    """Like those that were read, these are among the input tokens."""
    output_tokens: int = 0
    in_flight: int = 0
    most_in_flight: int = 0
