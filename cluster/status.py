"""Publishing a run's status to a sweep registry, and serving that to Prometheus."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from functools import partial

import ray

from voirdire.actors.sweep_registry import RegistryClient, RegistryUnavailable, cluster_quotas
from voirdire.engine.progress import Observer
from voirdire.errors import InputError
from voirdire.metrics.exposition import exposition
from voirdire.metrics.server import DEFAULT_ADDRESS, MetricsServer, default_address
from voirdire.metrics.status_publisher import StatusPublisher
from voirdire.metrics.sweep_registry import SweepRegistry


@contextmanager
def publish_locally(
    observer: Observer, port: int | None, note: Callable[[str], None]
) -> Iterator[Observer]:
    """Keep the registry in this process, since no other run can join a private Ray."""
    registry = SweepRegistry()
    with closing(StatusPublisher(registry.post, observer)) as publisher:
        # Provisional reports cost CPU, so there are none until the first scrape.
        publisher.wants_reports = observer.wants_reports

        def render() -> bytes:
            publisher.wants_reports = True
            return exposition(registry.snapshot(), cluster_quotas())

        server = _listen(port, render) if port else _listen_by_default(render, note)
        with closing(server) if server else nullcontext():
            yield publisher
            publisher.close()
            with suppress(KeyboardInterrupt):
                if server:
                    server.linger()


@contextmanager
def publish_to_cluster(observer: Observer, port: int | None) -> Iterator[Observer]:
    """Use the registry actor, which serves metrics on the head node. `port` serves them here."""
    registry = RegistryClient()
    with ExitStack() as stack:
        if port and not _registry_listens_on(registry, port):
            server = _listen(port, partial(registry.call, "metrics"))
            stack.enter_context(closing(server))
        yield stack.enter_context(
            closing(StatusPublisher(partial(registry.call, "post"), observer))
        )


def _registry_listens_on(registry: RegistryClient, port: int) -> bool:
    with suppress(RegistryUnavailable):
        return bool(registry.call("listens_on", ray.get_runtime_context().get_node_id(), port))
    return False


def _listen_by_default(
    render: Callable[[], bytes], note: Callable[[str], None]
) -> MetricsServer | None:
    if address := default_address():
        try:
            return MetricsServer(address, render)
        except OSError as error:
            note(
                f"This run has no metrics, since it cannot listen on port {address[1]}: "
                f"{error.strerror}. --metrics-port gives it another."
            )
    return None


def _listen(port: int, render: Callable[[], bytes]) -> MetricsServer:
    host, _ = default_address() or DEFAULT_ADDRESS
    try:
        return MetricsServer((host, port), render)
    except OSError as error:
        raise InputError(
            f"--metrics-port {port}: cannot listen there: {error.strerror}. Give another port."
        ) from None
