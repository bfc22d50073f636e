"""Validation of a sweep. Each problem is the path of a key and a message that gives the fix."""

import re
from collections.abc import Iterator, Mapping, Sequence
from types import NoneType
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from pydantic import JsonValue, ValidationError

from voirdire.config.annotations import alternatives, section_of, type_under
from voirdire.config.endpoints import is_azure
from voirdire.config.lineage import Lineage
from voirdire.config.prices import price_of, service_of
from voirdire.config.read_yaml import Key, keys_of
from voirdire.config.sweep import Panel, Pool, Sweep
from voirdire.errors import InputError, did_you_mean
from voirdire.textio.names import normalize_key

Problem = tuple[Key, str]

_KEY_NAMES = frozenset({"apikey", "key", "token", "accesstoken", "authorization", "password"})
_KEY_LIKE = re.compile(
    r"\b(?:sk-|AIza|gsk_|hf_|xai-)[\w-]{16,}|\b(?=[a-zA-Z]*\d)(?=\d*[a-zA-Z])[a-zA-Z0-9]{32,}\b"
)
_KEEP_KEYS_OUT = (
    "Keys never go in this file: put the key in an environment variable, "
    "and give the variable's name as the pool's `api_key_env`."
)
_SHAPES = {
    "dict_type": "It must be a mapping, with a `name: value` on each line.",
    "model_type": "It must be a mapping, with a `key: value` on each line.",
    "tuple_type": "It must be a list, such as [a, b].",
    "string_type": "It must be one piece of text.",
    "float_parsing": "It must be a plain number, such as 2000000 or 0.5.",
    "int_parsing": "It must be a plain whole number, such as 2000.",
    "missing": "It is missing. Add it.",
}


def without_keys(message: str) -> str:
    """Return `message` with anything that looks like an API key hidden."""
    return _KEY_LIKE.sub("[hidden]", message)


def schema_errors(error: ValidationError) -> Iterator[Problem]:
    """Reword Pydantic's errors for the user. No value is quoted, since it may be a pasted key."""
    errors: dict[Key, list[str]] = {}
    # A misspelt key explains the missing one, and a section's own check is about the union's branch
    # that was meant, so these go first.
    first = ("extra_forbidden", "value_error")
    for found in sorted(
        error.errors(), key=lambda found: (*first, found["type"]).index(found["type"])
    ):
        key, parent = _key_of(found["loc"])
        problem = _SHAPES.get(found["type"]) or found["msg"].removeprefix("Value error, ") + "."
        if found["type"] == "extra_forbidden":
            problem = _unknown_key(str(key[-1]), parent)
        elif key[-1:] == ("api_key_env",) or (
            key[-2:-1] == ("headers_env",) and key[-1] != "[key]"
        ):
            problem = f"It must be the name of a variable. {_KEEP_KEYS_OUT}"
        errors.setdefault(key, []).append(problem.replace("Input should", "It must"))
    for key, problems in errors.items():
        # Of the branches of a union, the one that got furthest is the one that was meant.
        if not any(len(other) > len(key) and other[: len(key)] == key for other in errors):
            yield key, problems[0]


def lineage_errors(sweep: Sweep) -> Iterator[Problem]:
    try:
        Lineage(sweep.models, sweep.kin)
    except InputError as error:
        named = (name for name in re.findall(r"[^\s']+", str(error)) if name in sweep.models)
        name = next(named, None)
        yield ("models", name) if name else ("models",), str(error)[0].upper() + str(error)[1:]


def sweep_errors(sweep: Sweep) -> Iterator[Problem]:
    yield from lineage_errors(sweep)
    for name, pool in sweep.pools.items():
        yield from _pool_errors(("pools", name), pool)
    for name, model in sweep.models.items():
        if model.pool is not None and model.pool not in sweep.pools:
            fix = did_you_mean(model.pool, sweep.pools)
            yield ("models", name, "pool"), f"There is no pool {model.pool!r} in `pools`. {fix}"
        if _holds_key(model.params):
            yield ("models", name, "params"), _KEEP_KEYS_OUT
    yield from dict(_role_errors(sweep)).items()
    yield from _study_errors(sweep)
    for name in dict.fromkeys((*sweep.judges, *sweep.gold_judges)):
        if name in sweep.models:
            yield from _setup_errors(sweep, name)
    if sweep.workers.min > sweep.workers.max:
        yield ("workers", "min"), f"It must be at most `max`, which is {sweep.workers.max}."


def _role_errors(sweep: Sweep) -> Iterator[Problem]:
    yield from _list_errors(sweep, ("judges",), sweep.judges, "judge")
    yield from _list_errors(sweep, ("candidates",), sweep.candidates, "candidate")
    for name, dataset in sweep.datasets.items():
        if isinstance(dataset.oracle, Panel):
            at = ("datasets", name, "oracle", "panel")
            yield from _list_errors(sweep, at, dataset.oracle.panel, "gold judge")
        if dataset.write:
            at = ("datasets", name, "write", "authors")
            yield from _list_errors(sweep, at, dataset.write.authors, "author")


def _list_errors(sweep: Sweep, at: Key, names: Sequence[str], role: str) -> Iterator[Problem]:
    for number, name in enumerate(names):
        if name in names[:number]:
            yield (*at, number), f"{name!r} is listed twice. Remove one."
        else:
            yield from model_errors(sweep, (*at, number), name, role)


def model_errors(sweep: Sweep, at: Key, name: str, role: str) -> Iterator[Problem]:
    """Yield what keeps the model that is named at a key from being called in this role."""
    if name not in sweep.models:
        owners = [owner for owner, model in sweep.models.items() if name in model.aliases]
        fix = did_you_mean(name, owners or sweep.models)
        yield at, f"The {role} {name!r} is not in `models`. {fix}"
    elif sweep.models[name].pool is None:
        if role != "candidate":
            pools = ", ".join(sweep.pools) or "a pool that you add to `pools`"
            yield ("models", name), f"This {role} has no `pool`. Give it one of: {pools}."
    elif sweep.budget_usd is not None:
        yield from _price_errors(sweep, name, role)


def _price_errors(sweep: Sweep, name: str, role: str) -> Iterator[Problem]:
    price, service = price_of(sweep, name), service_of(sweep.models[name].params)
    if price is None:
        yield (
            ("models", name),
            f"`budget_usd` needs a price for every {role}. Add `price: {{input: X, output: Y}}`, "
            "in US dollars per million tokens; use 0 for a free model.",
        )
    elif not price.covers(service):
        yield (
            ("models", name, "params"),
            f"`budget_usd` needs the price of {service!r}, which is not listed for this model. Add "
            f"`price: {{input: X, output: Y, multipliers: {{{service}: Z}}}}`, with its standard "
            "rates and the multiple of them that this costs.",
        )


def _study_errors(sweep: Sweep) -> Iterator[Problem]:
    can_answer = any(m.pool for name, m in sweep.models.items() if name in sweep.candidates)
    for name, dataset in sweep.datasets.items():
        if dataset.write and not can_answer:
            problem = "Nobody would answer these items. List models with a pool as `candidates`."
            yield ("datasets", name, "write"), problem
        if dataset.tests and isinstance(dataset.oracle, str):
            problem = "`tests` and `oracle` would both say what is correct. Keep one."
            yield ("datasets", name, "tests"), problem
    if "pairs" in sweep.tasks:
        return
    if sweep.pairs != "all":
        yield ("pairs",), "With `rating: scores` no pair is judged. Remove it, or use `both`."
    for key in "target_width", "stop_when":
        if getattr(sweep, key):
            yield (key,), "It stops the judging of pairs. Remove it, or use `rating: both`."


def _setup_errors(sweep: Sweep, name: str) -> Iterator[Problem]:
    model, at = sweep.models[name], ("models", name)
    pairs, scores = (sweep.judge_setup(name, task).verdict for task in ("pairs", "scores"))
    if pairs and pairs.is_for_scores:
        problem = (
            "`criteria`, `scale` and `scores` are for scores. Set `rating: scores`, or with `both` "
            "put this judge's settings for scores under `scoring`."
        )
        yield (*at, "verdict"), problem
    if scores and scores.labels:
        problem = (
            "`labels` are for pairs. Give words their numbers, as in `scores: {pass: 1, fail: 0}`."
        )
        yield (*at, "verdict"), problem
    if model.protocol == "logprobs" and any(each and each.needs_text for each in (pairs, scores)):
        problem = "`logprobs` reads one token, but its `verdict` needs the whole reply. Remove it."
        yield (*at, "protocol"), problem


def _key_of(location: Key) -> tuple[Key, Any]:
    """Return the location without Pydantic's names for union branches, and its parent's type."""
    key: Key = ()
    parent: Any = Sweep
    wanted: Any = Sweep
    for step in location:
        if wanted is Any or wanted is JsonValue or (step == "[key]" and key):
            break
        if sum(each is not NoneType for each in alternatives(wanted)) > 1:
            wanted = section_of(wanted) or Any
        else:
            key, parent, wanted = (*key, step), wanted, type_under(wanted, step)
    return key, parent


def _unknown_key(key: str, parent: Any) -> str:
    if normalize_key(key) in _KEY_NAMES:
        return _KEEP_KEYS_OUT
    return f"Unknown key {key!r}. {did_you_mean(key, keys_of(section_of(parent)))}"


def _pool_errors(at: Key, pool: Pool) -> Iterator[Problem]:
    if pool.api_key_env and _KEY_LIKE.search(pool.api_key_env):
        yield (*at, "api_key_env"), f"This looks like a key itself. {_KEEP_KEYS_OUT}"
    if any(map(_KEY_LIKE.search, pool.headers_env.values())):
        yield (*at, "headers_env"), f"This looks like a key itself. {_KEEP_KEYS_OUT}"
    if _holds_key(pool.query):
        yield (*at, "query"), _KEEP_KEYS_OUT
    if pool.project and pool.api != "gemini":
        yield (*at, "project"), "It selects Vertex AI, which needs `api: gemini`."
    if pool.location != "global" and not pool.project:
        yield (*at, "location"), "It is a Vertex AI region. Add the `project`, or remove it."
    if pool.project and pool.mode == "batch":
        yield (*at, "mode"), "Vertex AI's batches are not supported. Use `live`."
    if pool.api_version and pool.api == "openai":
        yield (*at, "api_version"), "For Azure, write `query: {api-version: VERSION}` instead."
    if pool.base_url is None:
        return
    try:
        url = urlsplit(pool.base_url)
        valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        valid = False
    if not valid or any(map(str.isspace, pool.base_url)):
        yield (*at, "base_url"), "It must be an http(s) address, such as http://127.0.0.1:8080/v1."
    elif "@" in url.netloc or _holds_key(dict(parse_qsl(url.query))):
        yield (*at, "base_url"), f"The address holds credentials. {_KEEP_KEYS_OUT}"
    elif pool.mode == "batch" and is_azure(pool):
        problem = "Azure's batches are not supported, since a batch deployment refuses the live "
        yield (*at, "mode"), problem + "calls of preflight. Use `live`, with a standard deployment."


def _holds_key(fields: Mapping[str, Any]) -> bool:
    return any(
        _holds_key(value) if isinstance(value, Mapping) else normalize_key(name) in _KEY_NAMES
        for name, value in fields.items()
    )
