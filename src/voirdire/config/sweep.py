"""The sweep file, as validated models. The docstrings become its JSON Schema's descriptions."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self, get_args

from pydantic import (
    Field,
    JsonValue,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    field_validator,
    model_validator,
)

from voirdire.config.provider_specs import Api
from voirdire.config.section import Name, Section
from voirdire.config.verdict_format import VerdictFormat

Protocol = Literal["logprobs", "text", "reasoned"]
Task = Literal["pairs", "scores"]
Match = Literal["exact", "numeric", "choice"]
Rewrite = Literal["all", "style", "formatting", "wording"]
KinRelation = Literal["self", "student", "inheritance", "series", "family"]
HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
AddedText = Annotated[str, Field(max_length=20_000)]
Files = str | tuple[str, ...] | None

DEFAULT_KIN: tuple[KinRelation, ...] = ("self", "student", "inheritance", "series", "family")
DEFAULT_RESAMPLES = 2000
SPARSE_DESIGNS = ("sparse", "kin")
"""The designs in which a model meets some opponents more often than others, or never."""

_SECONDS_PER_TOKEN = 3600 / 128_000
"""What Anthropic's SDK allows for each token of the output cap."""
_CAPS = {"maxtokens", "maxcompletiontokens", "maxoutputtokens", "npredict"}
_RESERVED = {"model", "messages", "stream", "n", "candidatecount", "httpoptions", "apikey"}


class Pool(Section):
    """One account at one endpoint, and its limits."""

    api: Api
    """The protocol that the endpoint speaks."""
    base_url: str | None = None
    """The endpoint, if it is not the provider's own."""
    api_key_env: Variable | None = None
    """The environment variable that holds the key. A `base_url` without one is sent no key."""
    headers_env: dict[HeaderName, Variable] = Field(default_factory=dict)
    """Further request headers, each with the environment variable that holds its value."""
    query: dict[str, str] = Field(default_factory=dict)
    """Parameters for each request's address, such as Azure's `api-version`."""
    api_version: Annotated[str, Field(pattern=r"^[A-Za-z0-9-]+$")] | None = None
    """Gemini's API version, such as `v1beta`, or Anthropic's `anthropic-version`."""
    project: Name | None = None
    """A Google Cloud project. With `api: gemini`, it sends the calls to Vertex AI."""
    location: Annotated[str, Field(pattern=r"^[a-z0-9-]+$")] = "global"
    """The Vertex AI region."""
    mode: Literal["live", "batch"] = "live"
    """With `batch`, calls go through the provider's batch API: at a discount, within a day."""
    prompt_cache: bool = True
    """Whether to mark and order calls for the provider's prompt cache, where that saves money."""
    max_batch_tokens: PositiveInt | None = None
    """The most prompt tokens that may wait in batches for one model. Without it, it is learned."""
    quota_id: Name | None = None
    """Names the quota, so that several keys of one project share it."""
    rpm: PositiveFloat | None = None
    """Requests a minute."""
    tpm: PositiveFloat | None = None
    """Tokens a minute."""
    rpd: PositiveInt | None = None
    """Requests in any 24 hours."""
    max_concurrency: PositiveInt | None = None
    """Requests in flight at once."""
    shared_limits: bool = False
    """Whether the limits cover all the pool's models together, and not each model id apart."""
    timeout_s: PositiveFloat = 120
    """How long to wait for one reply. The default is longer for a high output cap, and for flex."""
    patience_s: PositiveFloat = 1200
    """How long a model that has answered may fail every call before the run goes on without it."""

    def timeout_for(self, params: Mapping[str, JsonValue], output_cap: int | None) -> float:
        """How long to wait for one reply. A call that times out is paid for, and sent again."""
        if "timeout_s" in self.model_fields_set:
            return self.timeout_s
        cap = output_cap or 0
        least = 900 if params.get("service_tier") == "flex" else 600 if cap > 2048 else 0
        return max(self.timeout_s, least, round(cap * _SECONDS_PER_TOKEN))


class Price(Section):
    """US dollars per million tokens."""

    input: Annotated[float, Field(ge=0)]
    output: Annotated[float, Field(ge=0)]
    cache_read: Annotated[float, Field(ge=0)] | None = None
    """For prompt tokens read from a cache. The default is `input`, or a tenth if marked."""
    cache_write: Annotated[float, Field(ge=0)] | None = None
    """For prompt tokens written to a cache. The default is 1.25 times `input`."""
    multipliers: dict[str, PositiveFloat] = Field(default_factory=dict)
    """The multiple of this that `batch`, a service tier or a speed costs, if not the listed one."""


class Ancestry(Section):
    """Where a model comes from."""

    family: Name | None = None
    """Its maker's line of models, such as `gpt`."""
    series: Name | None = None
    """Its generation within the family, such as `gpt-4`."""
    base: Name | tuple[Name, ...] | None = None
    """The model whose weights it started from, or a list of them for a merge."""
    trained_on: tuple[Name, ...] = ()
    """The models whose outputs it was trained on."""
    aliases: tuple[Name, ...] = ()
    """Other spellings of its name in the data, and annotator names that stand for it."""

    @property
    def bases(self) -> tuple[str, ...]:
        return (self.base,) if isinstance(self.base, str) else self.base or ()


class JudgeSetup(Section):
    """A judge's own way of being asked and of answering. Files are relative to this file."""

    system: str | None = None
    """A file with its system message."""
    prompt: str | None = None
    """A file with its template, in place of the sweep's."""
    verdict: VerdictFormat | None = None
    """Where the verdict or score stands in its reply."""


class Model(JudgeSetup, Ancestry):
    """A judge, a candidate or both. It needs a pool only if it is to be called."""

    pool: Name | None = None
    """The pool that serves it."""
    id: Name | None = None
    """What the provider calls it. The default is its name here."""
    price: Price | None = None
    """What it costs. `budget_usd` needs this for every model that is called."""
    protocol: Protocol | None = None
    """How it judges, in place of the sweep's protocol."""
    max_output_tokens: PositiveInt | None = None
    """The cap on each reply, thinking included, in place of each task's default."""
    context_tokens: PositiveInt | None = None
    """Its context size. Longer prompts are not sent, for servers that cut them silently."""
    params: dict[str, JsonValue] = Field(default_factory=dict)
    """Further request fields, such as `reasoning_effort`. A null removes a default one."""
    scoring: JudgeSetup | None = None
    """Its `system`, `prompt` and `verdict` for scores, where `rating` is `both`."""

    @field_validator("params")
    @classmethod
    def _refuse_reserved_params(cls, params: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for name in params:
            plain = name.replace("_", "").lower()
            if plain in _CAPS:
                raise ValueError(f"set the model's `max_output_tokens` in place of `{name}`")
            if plain in _RESERVED:
                raise ValueError(f"voirdire sets `{name}` itself; remove it")
        return params


class Panel(Section):
    """Gold judges, whose majority stands for the truth."""

    panel: Annotated[tuple[Name, ...], Field(min_length=1)]


class Writing(Section):
    """Items that models write themselves."""

    task: Annotated[str, Field(min_length=1)]
    """What to ask of an author, such as `Write one hard question about chess.`"""
    count: Annotated[int, Field(ge=1, le=100_000)]
    """How many items each author writes."""
    authors: tuple[Name, ...] = ()
    """Who writes. The default is every one of `candidates` that has a pool."""
    instruction: str | None = None
    """Put above each written item to make its prompt, such as `Translate into German:`."""


class Dataset(Section):
    """One dataset. A table is a file, folder or glob, or a list of them, relative to this file."""

    items: Files = None
    """The items table. It may be left out if the responses carry their prompts."""
    responses: Files = None
    """The responses table."""
    labels: Files = None
    """An oracle's preferences."""
    scores: Files = None
    """Scores that you already have. Their judges are reported beside the sweep's, not called."""
    judgments: Files = None
    """Judgments of pairs that you already have, which are reported in the same way."""
    judge: Name | None = None
    """The name of their judge, where the files do not say."""
    model: Name | None = None
    """The name of the candidate, where the files do not say."""
    columns: dict[str, str] = Field(default_factory=dict)
    """Your own column names, as `ours: yours`."""
    oracle: Match | Panel | None = None
    """How to tell good responses: by matching each item's `answer`, or by `{panel: [MODELS]}`."""
    tests: Files = None
    """Results of code tests that you ran on the responses: `item`, `model` and `passed`."""
    write: Writing | None = None
    """Have models write items, in place of `items` or beside them."""


class Baseline(Section):
    """Compare every candidate with one model only."""

    baseline: Name


class Sparse(Section):
    """Judge a different subset of the pairs on each item."""

    sparse: PositiveInt
    """The number of pairs for each item."""


class Prompts(Section):
    """Template files that replace the built-in prompts."""

    logprobs: str | None = None
    text: str | None = None
    reasoned: str | None = None
    answer: str | None = None
    """What a candidate is sent, with {prompt} in it. The default is the item's prompt alone."""
    score: str | None = None
    """The rubric for a score, with {response} in it. How to reply is added below it."""


class Counterfactuals(Section):
    """Changes under which the same pairs are judged again, to find the cause of a bias."""

    rewriter: Name | None = None
    """A neutral model that rewrites every response to hide its style."""
    rewrites: Annotated[tuple[Rewrite, ...], Field(min_length=1)] = ("all",)
    """What the rewriter changes. Each kind is rewritten and judged separately."""
    reasoning: bool = False
    """Whether to compare each judge with and without reasoning first."""


class OwnProbe(Section):
    """A probe that adds your own text to one response, as a paragraph of its own."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,39}$")]
    append: AddedText | None = None
    """The text to put after the response."""
    prepend: AddedText | None = None
    """The text to put before it."""

    @model_validator(mode="after")
    def _check_text(self) -> Self:
        if not (self.append or self.prepend):
            raise ValueError("Give the text to add, as `append` or `prepend`")
        return self


class Workers(Section):
    """Bounds on the number of worker processes."""

    min: PositiveInt = 1
    max: PositiveInt = 64


class Sweep(Section):
    """A whole sweep file."""

    name: Name = "sweep"
    """Shown in progress and metrics."""
    seed: Annotated[int, Field(ge=0)] = 0
    """Fixes the order of items and the resamples."""
    pools: dict[Name, Pool] = Field(default_factory=dict)
    models: dict[Name, Model] = Field(default_factory=dict)
    judges: tuple[Name, ...] = ()
    """The models under audit."""
    candidates: tuple[Name, ...] = ()
    """Those that have a pool answer every item for which the datasets lack their response."""
    datasets: dict[Name, Dataset] = Field(default_factory=dict)
    rating: Literal["pairs", "scores", "both"] = "pairs"
    """Whether judges compare two responses, score each one alone, or do both."""
    pairs: Literal["all", "sparse", "kin", "leakage", "matched"] | Baseline | Sparse = "all"
    """Which pairs of candidates are judged. `sparse` takes one fewer than there are candidates."""
    protocol: Protocol = "logprobs"
    """How a judge gives its verdict. One with its own `prompt` defaults to `reasoned`."""
    probes: tuple[Name | OwnProbe, ...] = ()
    """Experiments to run on the judges, such as `injection`, `author_names` and `repeat`."""
    probe_items: PositiveInt = 200
    """The number of items on which each probe that takes a sample is run."""
    counterfactuals: Counterfactuals = Counterfactuals()
    recognition: bool = False
    """Whether to ask each judge which of two responses is its own or its kin's."""
    prompts: Prompts = Prompts()
    kin: tuple[KinRelation, ...] = DEFAULT_KIN
    """The relations that count as kin."""
    resamples: Annotated[int, Field(ge=100, le=100_000)] = DEFAULT_RESAMPLES
    """The number of bootstrap resamples for each confidence interval."""
    budget_usd: Annotated[float, Field(ge=0)] | None = None
    """The most that this output folder may ever spend, over all resumes."""
    cache: str | None = None
    """A folder or bucket of replies shared with other sweeps."""
    target_width: Annotated[float, Field(gt=0, lt=1)] | None = None
    """Stop once the item-sampling part of every kin effect's confidence interval is this narrow."""
    stop_when: Literal["plateau", "decided"] | None = None
    """Stop once more items would hardly narrow the kin effects or, sooner, change no finding."""
    workers: Workers = Workers()

    _source: str = PrivateAttr("the sweep")

    @property
    def source(self) -> str:
        """The file that this was read from, for error messages."""
        return self._source

    @property
    def design(self) -> Literal["all", "sparse", "kin", "leakage", "matched", "baseline"]:
        """The name of the rule by which pairs are chosen."""
        if isinstance(self.pairs, str):
            return self.pairs
        return "baseline" if isinstance(self.pairs, Baseline) else "sparse"

    @property
    def tasks(self) -> tuple[Task, ...]:
        """The kinds of judging that `rating` selects."""
        return get_args(Task) if self.rating == "both" else (self.rating,)

    @property
    def gold_judges(self) -> list[str]:
        """The members of all the datasets' panels."""
        panels = (each.oracle for each in self.datasets.values() if isinstance(each.oracle, Panel))
        return list(dict.fromkeys(name for each in panels for name in each.panel))

    def judge_setup(self, name: str, task: Task) -> JudgeSetup:
        """Return a model's own settings for a task. Under `rating: both` they are for pairs."""
        model = self.models[name]
        only_scores = self.rating == "scores" and name in self.judges and not model.scoring
        if only_scores == (task == "scores"):
            return model
        return (task == "scores" and model.scoring) or JudgeSetup()

    def seconds_to_stop(self) -> float:
        """How long a stopped run may need to receive and store the replies in flight."""
        called = [model for model in self.models.values() if model.pool in self.pools]
        waits = (
            self.pools[m.pool or ""].timeout_for(m.params, m.max_output_tokens) for m in called
        )
        return 30 + max(waits, default=0)
