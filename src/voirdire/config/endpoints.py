"""Where a pool's requests go."""

from urllib.parse import urlsplit

from voirdire.config.provider_specs import PROVIDER_SPECS
from voirdire.config.sweep import Pool

_VERTEX_HOSTS = {
    "global": "aiplatform.googleapis.com",
    "us": "aiplatform.us.rep.googleapis.com",
    "eu": "aiplatform.eu.rep.googleapis.com",
}


def endpoint(pool: Pool) -> str:
    """Return the pool's address. It is part of each call's key."""
    if pool.base_url:
        return pool.base_url.rstrip("/")
    if pool.project:
        regional = f"{pool.location}-aiplatform.googleapis.com"
        return f"https://{_VERTEX_HOSTS.get(pool.location, regional)}"
    return PROVIDER_SPECS[pool.api].endpoint


def host(pool: Pool) -> str:
    return urlsplit(endpoint(pool)).hostname or ""


def is_first_party(pool: Pool) -> bool:
    """Return whether the pool calls the company that made its API, in any of its regions."""
    own = urlsplit(PROVIDER_SPECS[pool.api].endpoint).hostname
    return not pool.base_url or f".{host(pool)}".endswith(f".{own}")
