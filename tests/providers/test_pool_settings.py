"""Mistakes in a pool's provider settings are named before any call, and never show a key."""

import pytest

from voirdire.config.load import load_sweep
from voirdire.errors import InputError

SECRET = "sk-proj-0123456789abcdefghij"


@pytest.mark.parametrize(
    ("pool", "message"),
    [
        (f"api: openai, headers_env: {{api-key: {SECRET}}}", "Keys never go in this file"),
        (f"api: openai, headers_env: {{api-key: {'a1' * 16}}}", "Keys never go in this file"),
        (f"api: openai, query: {{api-key: {SECRET}}}", "query: Keys never go in this file"),
        ("api: openai, headers_env: {'a b': VARIABLE}", "headers_env"),
        ("api: openai, api_version: 2024-10-21", "write `query: {api-version: VERSION}`"),
        ("api: anthropic, project: p", "needs `api: gemini`"),
        ("api: gemini, location: us-east1", "Add the `project`"),
        ("api: gemini, project: p, location: example.invalid/x", "location"),
        ("api: gemini, project: p, mode: batch", "batches are not supported"),
    ],
)
def test_a_mistake_is_named_with_its_line(write, pool, message):
    with pytest.raises(InputError, match=r"line 2: pools\.p") as raised:
        load_sweep(write(f"pools:\n  p: {{{pool}}}\n", "sweep.yaml"))
    assert message in str(raised.value)
    assert SECRET not in str(raised.value)


def test_a_date_is_a_version_with_or_without_quotes(write):
    azure = "{api: openai, query: {api-version: 2024-10-21}}"
    text = f"pools: {{a: {azure}, b: {{api: anthropic, api_version: 2023-06-01}}}}"
    sweep = load_sweep(write(text, "sweep.yaml"))
    assert sweep.pools["a"].query == {"api-version": "2024-10-21"}
    assert sweep.pools["b"].api_version == "2023-06-01"


def test_a_budget_accepts_a_listed_price_and_asks_for_an_unknown_one(write):
    text = "pools: {p: {api: openai}}\nmodels: {m: {pool: p, id: %s}}\njudges: [m]\nbudget_usd: 1"
    assert load_sweep(write(text % "gpt-6-luna", "sweep.yaml")).budget_usd == 1
    with pytest.raises(InputError, match="needs a price"):
        load_sweep(write(text % "unheard-of", "sweep.yaml"))
