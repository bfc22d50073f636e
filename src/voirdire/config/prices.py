"""A model's price: the one in the sweep file, or else the one in genai-prices' bundled table."""

from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

from voirdire.config.endpoints import endpoint
from voirdire.config.sweep import Price, Sweep

_FIELDS = ("input", "output", "cache_read", "cache_write")


class ListedPrice(Price):
    """A price from the table."""

    source: str
    tiers: tuple[tuple[int, Price], ...] = ()
    """The prices of calls whose prompts have more than so many tokens, in rising order."""


def price_of(sweep: Sweep, name: str) -> Price | None:
    """Return the price of the sweep's model `name`, or None if it is not known."""
    model = sweep.models[name]
    if model.price or model.pool not in sweep.pools:
        return model.price
    # The provider is found from the address alone. A model's name says nothing about what a
    # local server or a proxy charges for it.
    url = endpoint(sweep.pools[model.pool])
    return _listed_price(url, model.id or name) if url.startswith("https://") else None


@cache
def _listed_price(url: str, model_id: str) -> ListedPrice | None:
    import genai_prices  # Its table takes half a second to load.

    now, usage = datetime.now(UTC), genai_prices.Usage()
    try:
        found = genai_prices.calc_price(
            usage, model_id.removeprefix("models/"), provider_api_url=url
        )
    except LookupError:
        return None
    # Some providers charge less at night. A budget must hold at the day's highest price.
    hourly = (found.model.get_prices(now + timedelta(hours=hour)) for hour in range(24))
    rates = max(hourly, key=lambda rates: _rate(rates.input_mtok, 0) or 0)
    if rates.input_mtok is None or rates.output_mtok is None:
        return None
    starts = sorted({tier.start for tier in getattr(rates.input_mtok, "tiers", ())})
    return ListedPrice(
        **_rates_above(rates, 0),
        tiers=tuple((start, Price(**_rates_above(rates, start))) for start in starts),
        source=f"genai-prices {genai_prices.__version__}, {found.provider.id} {found.model.id}",
    )


def _rates_above(rates: Any, tokens: int) -> dict[str, Any]:
    return {name: _rate(getattr(rates, f"{name}_mtok"), tokens) for name in _FIELDS}


def _rate(listed: Any, tokens: int) -> float | None:
    if listed is None:
        return None
    reached = [tier.price for tier in getattr(listed, "tiers", ()) if tier.start <= tokens]
    return float(reached[-1] if reached else getattr(listed, "base", listed))
