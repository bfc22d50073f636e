"""A model's prices: those in the sweep file, or else those in genai-prices' bundled table."""

import re
import statistics
from collections.abc import Mapping
from datetime import UTC, date, datetime, time
from functools import cache
from typing import Any, NamedTuple

from voirdire.config.endpoints import endpoint
from voirdire.config.provider_specs import PROVIDER_SPECS
from voirdire.config.sweep import Pool, Price, Sweep

STANDARD, BATCH = "standard", "batch"

_SERVICE_KEYS = ("processing", "service_tier", "speed")
"""The conditions under which the table lists a model's other prices."""
_STANDARD_NAMES = {"auto", "default", "on_demand", "standard", "standard_only", "unspecified"}
_NEVER_DEARER = {BATCH, "flex"}
CACHE_READ_FACTOR, CACHE_WRITE_FACTOR, _HOUR_CACHE_WRITE_FACTOR = 0.1, 1.25, 2.0
"""Multiples of the input price, for a price that has no rates for marked prefixes."""
_VERTEX_REGIONAL_FACTOR = 1.1
"""The table has Vertex AI's global prices, and says that other endpoints may cost this multiple."""


class Rates(NamedTuple):
    """US dollars per million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    hour_cache_write: float

    def times(self, factor: float) -> "Rates":
        return Rates(*(factor * rate for rate in self))


Tiers = tuple[tuple[int, Rates], ...]
"""The rates of the calls whose prompts have more than so many tokens, in rising order from -1."""


class Pricing(NamedTuple):
    """
    All of a model's rates: by date, by the size of the prompt, and by *service*, which is
    `standard`, `batch`, or the name of a service tier or speed.
    """

    source: str
    periods: tuple[tuple[date, Mapping[str, Tiers]], ...]
    """Each service's rates from that day on, in order, starting at `date.min`."""
    estimated: frozenset[str] = frozenset()
    """The dearer services for which only other models have a price. The highest is used."""
    stated: Price | None = None
    """The sweep file's price, if these rates come from one."""

    def tiers(self, service: str = STANDARD, day: date | None = None) -> Tiers:
        """Return the rates on that day, or today. An unknown service has the standard ones."""
        day = day or today()
        services = next(each for start, each in reversed(self.periods) if start <= day)
        return services.get(service, services[STANDARD])

    def rates(self, service: str = STANDARD, input_tokens: float = 0) -> Rates:
        """Return today's rates for a prompt of this size."""
        return next(rates for above, rates in reversed(self.tiers(service)) if input_tokens > above)

    def covers(self, service: str) -> bool:
        """Return whether no call to this service can cost more than its rates here say."""
        is_priced = service in self.periods[-1][1] and service not in self.estimated
        return is_priced or service in _NEVER_DEARER


def today() -> date:
    return datetime.now(UTC).date()


def service_of(fields: Mapping[str, Any]) -> str:
    """Return the speed or service tier that a request's `params` or a reply's usage names."""
    names = (fields.get(key) for key in ("speed", "service_tier", "serviceTier"))
    stated = (str(name).lower() for name in names if name)
    return next((name for name in stated if name not in _STANDARD_NAMES), STANDARD)


def price_of(sweep: Sweep, name: str) -> Pricing | None:
    """Return the prices of the sweep's model `name`, or None if they are not known."""
    model = sweep.models[name]
    pool = sweep.pools.get(model.pool or "")
    return pricing(pool, model.id or name, model.price) if pool else None


def pricing(pool: Pool, model_id: str, stated: Price | None) -> Pricing | None:
    """
    Return a model's prices at this pool. A stated price is the standard one, and the table says
    what multiple of it the other services cost.
    """
    is_regional = pool.project is not None and pool.location != "global"
    stated_json = stated and stated.model_dump_json()
    return _pricing(pool.api, endpoint(pool), is_regional, model_id, stated_json)


@cache
def _pricing(
    api: str, url: str, is_regional: bool, model_id: str, stated_json: str | None
) -> Pricing | None:
    spec = PROVIDER_SPECS[api]
    provider, model = _look_up(url, spec.endpoint, model_id.removeprefix("models/").lower())
    read_factor = CACHE_READ_FACTOR if spec.takes_cache_marks(model_id) else 1.0
    if stated_json:
        stated = Price.model_validate_json(stated_json)
        own = _multipliers(model) | stated.multipliers
        rates = _complete(read_factor, **stated.model_dump(exclude={"multipliers"}))
        others = _multipliers_of_other_models(provider, is_listed=model is not None)
        factors = others | own | {STANDARD: 1.0}
        services = {service: ((-1, rates.times(factor)),) for service, factor in factors.items()}
        estimated = frozenset(others.keys() - own.keys())
        return Pricing("stated in the sweep file", ((date.min, services),), estimated, stated)
    # A model's name says nothing about what a local server or a proxy charges for it.
    if model is None or not (url.startswith("https://") and re.match(provider.api_pattern, url)):
        return None
    return _listed(provider, model, read_factor, is_regional)


def _look_up(url: str, api_url: str, model_id: str) -> tuple[Any, Any]:
    """
    Return the table's provider at this address, and its entry for the model or None. Any other
    address is taken for a proxy to the model's maker, or else to the maker of the API.
    """
    from genai_prices.data import providers  # It takes a quarter of a second to load.

    at_url = (each for each in providers if re.match(each.api_pattern, url))
    by_name = (
        each
        for each in providers
        if each.model_match and each.model_match.is_match(model_id) and each.find_model(model_id)
    )
    of_api = (each for each in providers if re.match(each.api_pattern, api_url))
    provider = next(at_url, None) or next(by_name, None) or next(of_api)
    model = provider.find_model(model_id, all_providers=providers)
    return provider, model if model and _is_priced_by_token(model) else None


def _listed(provider: Any, model: Any, cache_read_factor: float, is_regional: bool) -> Pricing:
    import genai_prices

    source = f"genai-prices {genai_prices.__version__}, {provider.id} {model.id}"
    if is_regional:
        source += f", times {_VERTEX_REGIONAL_FACTOR:g} outside the global endpoint"
    factor = _VERTEX_REGIONAL_FACTOR if is_regional else 1.0
    own = _multipliers(model)
    others = _multipliers_of_other_models(provider, is_listed=True)

    def tiers(day: date, service: str, multiplier: float = 1.0) -> Tiers:
        listed = _prices(model, day, service)
        starts = sorted({tier.start for tier in getattr(listed.input_mtok, "tiers", ())})
        rates = (_complete(cache_read_factor, **_rates_above(listed, n)) for n in (0, *starts))
        scaled = (each.times(factor * multiplier) for each in rates)
        return tuple(zip((-1, *starts), scaled, strict=True))

    def services(day: date) -> dict[str, Tiers]:
        guessed = {name: tiers(day, STANDARD, multiplier) for name, multiplier in others.items()}
        return guessed | {name: tiers(day, name) for name in (STANDARD, *own)}

    entries = [*(model.prices if isinstance(model.prices, list) else ()), *_variants(model)]
    days = {getattr(entry.constraint, "start_date", date.min) for entry in entries} | {date.min}
    periods = tuple((day, services(day)) for day in sorted(days))
    return Pricing(source, periods, frozenset(others.keys() - own.keys()))


def _multipliers(model: Any) -> dict[str, float]:
    """Return the multiple of its standard price that each of the model's other services costs."""
    names = {each.when.get(key) for each in _variants(model) for key in _SERVICE_KEYS}
    return {
        name: _output_rate(model, name) / _output_rate(model, STANDARD)
        for name in names - _STANDARD_NAMES - {None}
    }


def _multipliers_of_other_models(provider: Any, is_listed: bool) -> dict[str, float]:
    """
    Return the provider's highest premium for each dearer service. A model that the table does not
    know also gets its usual discounts; one that it lists without a discount has none.
    """
    found: dict[str, list[float]] = {}
    for model in provider.models:
        if _variants(model) and _is_priced_by_token(model):
            for name, multiplier in _multipliers(model).items():
                found.setdefault(name, []).append(multiplier)
    return {
        name: statistics.median(each) if name in _NEVER_DEARER else max(each)
        for name, each in found.items()
        if not (is_listed and name in _NEVER_DEARER)
    }


def _variants(model: Any) -> list[Any]:
    return (model and model.price_variants) or []


def _is_priced_by_token(model: Any) -> bool:
    listed = model.get_prices(datetime.now(UTC))
    return listed.input_mtok is not None and listed.output_mtok is not None


def _output_rate(model: Any, service: str) -> float:
    listed = model.get_prices(datetime.now(UTC), dict.fromkeys(_SERVICE_KEYS, service))
    return _rate(listed.output_mtok, 0) or 1.0


def _prices(model: Any, day: date, service: str) -> Any:
    """Some providers charge less at night. A budget must hold at the day's highest price."""
    context = dict.fromkeys(_SERVICE_KEYS, service)
    hours = (datetime.combine(day, time(hour), UTC) for hour in range(24))
    hourly = (model.get_prices(hour, context) for hour in hours)
    return max(hourly, key=lambda listed: _rate(listed.input_mtok, 0) or 0)


def _rates_above(listed: Any, tokens: int) -> dict[str, Any]:
    names = {name: f"{name}_mtok" for name in Rates._fields}
    names["hour_cache_write"] = "cache_write_1h_mtok"
    return {ours: _rate(getattr(listed, theirs), tokens) for ours, theirs in names.items()}


def _rate(listed: Any, tokens: int) -> float | None:
    if listed is None:
        return None
    reached = [tier.price for tier in getattr(listed, "tiers", ()) if tier.start <= tokens]
    return float(reached[-1] if reached else getattr(listed, "base", listed))


def _complete(cache_read_factor: float, **known: Any) -> Rates:
    """Return the known rates, with the usual multiples of the input price for the others."""
    factors = Rates(1, 0, cache_read_factor, CACHE_WRITE_FACTOR, _HOUR_CACHE_WRITE_FACTOR)
    usual = factors.times(known["input"] or 0.0)
    return usual._replace(**{name: rate for name, rate in known.items() if rate is not None})
