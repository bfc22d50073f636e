"""Where workers and the aggregator run. The engine's code is the same in one process and on Ray."""

from typing import Protocol, TypeVar

from voirdire.engine.quota.account_limiter import LocalLimiters
from voirdire.engine.quota.permits import Limiters
from voirdire.engine.results.aggregator import Aggregator
from voirdire.engine.workers.sender import Tenant
from voirdire.engine.workers.worker import Worker
from voirdire.providers.clients import ProviderClients
from voirdire.store.call_log import CallLog
from voirdire.store.output import RunToken

T = TypeVar("T")


class ActorDied(Exception):
    """The process behind a worker or the aggregator has died."""


class Backend(Protocol):
    """Starts and stops the engine's actors."""

    can_grow: bool
    """Whether starting more workers would add CPU cores."""

    def share(self, value: T) -> T:
        """Return a reference to `value` that can be sent to workers repeatedly without a copy."""

    def read(self, shared: T) -> T:
        """Return the value behind a reference from `share`. Its arrays are the shared ones."""

    def worker(self, log: CallLog, run_token: RunToken, tenant: Tenant, autoscaled: bool) -> Worker:
        """Start a worker. An `autoscaled` one does not respond until it has a core of its own."""

    def aggregator(self, log: CallLog, run_token: RunToken) -> Aggregator: ...

    def stop_actor(self, actor: Worker | Aggregator) -> None: ...


class LocalBackend:
    """Runs everything on the caller's event loop. Pass the cluster's limiters to share quotas."""

    can_grow = False

    def __init__(self, limiters: Limiters | None = None) -> None:
        self._limiters = limiters or LocalLimiters()
        self.clients = ProviderClients()

    def share(self, value: T) -> T:
        return value

    def read(self, shared: T) -> T:
        return shared

    def worker(self, log: CallLog, run_token: RunToken, tenant: Tenant, autoscaled: bool) -> Worker:
        return Worker(log, run_token, tenant, self._limiters, self.clients)

    def aggregator(self, log: CallLog, run_token: RunToken) -> Aggregator:
        return Aggregator(log, run_token)

    def stop_actor(self, actor: Worker | Aggregator) -> None:
        """Do nothing, since no process was started."""
