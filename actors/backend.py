"""The engine's backend on Ray."""

from typing import TypeVar, cast

import ray

from voirdire.actors.proxy import NO_TASK_EVENTS, ActorProxy
from voirdire.actors.worker import WorkerActor
from voirdire.engine.results.aggregator import Aggregator
from voirdire.engine.workers.sender import Tenant
from voirdire.engine.workers.worker import Worker
from voirdire.store.call_log import CallLog
from voirdire.store.output import RunToken

T = TypeVar("T")


class RayBackend:
    """Its actors belong to the process that started them, and end when that process does."""

    can_grow = True

    def share(self, value: T) -> T:
        # Ray passes an actor's method the object itself, and keeps one copy on each node.
        return cast(T, ray.put(value))

    def read(self, shared: T) -> T:
        return ray.get(cast("ray.ObjectRef[T]", shared))

    def worker(self, log: CallLog, run_token: RunToken, tenant: Tenant, autoscaled: bool) -> Worker:
        # Base workers request no core, so a full cluster never blocks a sweep. An autoscaled worker
        # requests a whole core, which also makes Ray's autoscaler add a node. Ray places an actor
        # that requests nothing at random, so one byte of memory is what spreads them.
        as_actor = ray.remote(
            num_cpus=int(autoscaled), memory=1, scheduling_strategy="SPREAD", **NO_TASK_EVENTS
        )
        return cast(Worker, ActorProxy(as_actor(WorkerActor).remote(log, run_token, tenant)))

    def aggregator(self, log: CallLog, run_token: RunToken) -> Aggregator:
        actor = ray.remote(Aggregator).options(num_cpus=0, **NO_TASK_EVENTS)
        return cast(Aggregator, ActorProxy(actor.remote(log, run_token)))

    def stop_actor(self, actor: Worker | Aggregator) -> None:
        ray.kill(cast(ActorProxy, actor).handle)
