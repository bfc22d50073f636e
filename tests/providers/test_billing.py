"""What a call costs, and where its price comes from."""

import genai_prices
import pytest

from tests.providers.canned import call, choice
from voirdire.config.prices import price_of
from voirdire.config.sweep import Pool, Price, Sweep
from voirdire.providers.billing import Usage, bill
from voirdire.providers.call import Target

PRICE = Price(input=2, output=10)
USAGE = {"prompt_tokens": 1000, "completion_tokens": 100}
FLEX = {"service_tier": "flex"}


def sweep(model_id, price=None, **pool):
    return Sweep(pools={"p": pool}, models={"m": {"pool": "p", "id": model_id, "price": price}})


@pytest.mark.parametrize(
    ("usage", "body", "headers", "cost"),
    [
        ({}, {}, {}, 0.003),
        ({"completion_tokens_details": {"reasoning_tokens": 90}}, {}, {}, 0.003),
        ({"completion_tokens_details": {"reasoning_tokens": 900}}, {}, {}, 0.012),
        ({"prompt_tokens_details": {"cached_tokens": 800}}, {}, {}, 0.003),
        ({}, FLEX, {}, 0.0015),
        ({}, {"service_tier": "default"}, {}, 0.003),
        ({"cost": 0.5}, FLEX, {}, 0.5),
        (
            {"cost": 0.01, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.2}},
            {},
            {},
            0.21,
        ),
        ({"cost": {"total": 9}}, {}, {}, 0.003),
        ({}, {}, {"x-litellm-response-cost": "0.25"}, 0.25),
        ({}, {}, {"x-litellm-response-cost": "0.0"}, 0.003),
        ({"prompt_tokens": None}, {}, {}, None),
    ],
)
def test_the_bill_follows_what_the_provider_reports(usage, body, headers, cost):
    reply = choice(usage=USAGE | usage, content="A") | body
    attempt, _ = call("openai", reply, 200, headers, price=PRICE, params=FLEX)
    assert attempt.result.cost_usd == pytest.approx(cost)


@pytest.mark.parametrize("tier", [{"serviceTier": "flex"}, {"trafficType": "ON_DEMAND_FLEX"}])
def test_geminis_flex_tier_and_a_stated_cache_price(tier):
    usage = {"promptTokenCount": 1000, "cachedContentTokenCount": 500, "candidatesTokenCount": 100}
    body = {"candidates": [{"finishReason": "STOP"}], "usageMetadata": usage | tier}
    attempt, _ = call("gemini", body, price=Price(input=2, output=10, cache_read=0.2))
    assert attempt.result.cost_usd == pytest.approx(0.0021 / 2)


def test_flex_is_planned_at_half_price_and_waits_longer_but_is_reserved_in_full():
    target = Target("m", "m", "p", Pool(api="openai"), 100, params=FLEX, price=PRICE)
    assert (target.cost(1000, 100), target.timeout_s) == (0.0015, 900)
    assert target.max_cost(1000, 100) == pytest.approx(0.0035)
    assert Target("m", "m", "p", Pool(api="openai", timeout_s=5), 1, params=FLEX).timeout_s == 5


@pytest.mark.parametrize("prompt", [4000, 900_000])
@pytest.mark.parametrize(
    ("api", "provider", "model"),
    [
        ("openai", "openai", "gpt-6-luna"),
        ("anthropic", "anthropic", "claude-haiku-5-5"),
        ("gemini", "google", "gemini-3.5-flash-lite"),
    ],
)
def test_a_listed_price_gives_the_bill_that_genai_prices_works_out(api, provider, model, prompt):
    target = Target.of(sweep(model, api=api), "m", 300)
    cache = {"cache_read_tokens": 1000, "cache_write_tokens": 2000 * (api != "gemini")}
    theirs = genai_prices.Usage(input_tokens=prompt, output_tokens=300, **cache)
    expected = float(genai_prices.calc_price(theirs, model, provider_id=provider).total_price)
    assert bill(Usage(prompt, 300, **cache), target.price, 1, batch=False) == pytest.approx(
        expected
    )
    assert target.max_cost(prompt, 300) >= expected
    assert target.price.source.endswith(f"{provider} {model}")


def test_a_stated_price_wins_and_a_local_servers_is_never_guessed():
    assert price_of(sweep("gpt-6-luna", PRICE, api="openai"), "m") == PRICE
    assert price_of(sweep("no-such-model", api="openai"), "m") is None
    for url in ("http://127.0.0.1:8080/v1", "https://llm.example.invalid/v1"):
        assert price_of(sweep("gpt-6-luna", api="openai", base_url=url), "m") is None
    groq = sweep("openai/gpt-oss-20b", api="openai", base_url="https://api.groq.com/openai/v1")
    assert "groq" in price_of(groq, "m").source
