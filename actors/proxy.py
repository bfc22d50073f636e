"""Calls a Ray actor as if it were the plain object that it wraps."""

from collections.abc import Awaitable, Callable
from typing import Any

import ray
from ray.exceptions import ActorUnschedulableError, ObjectLostError, RayActorError, RayTaskError

from voirdire.engine.backend import ActorDied
from voirdire.errors import VoirdireError

NAMESPACE = "voirdire-3"
"""
The namespace of the named actors. Its number changes whenever their messages do, so that different
releases never share an actor.
"""

NO_TASK_EVENTS: dict[str, Any] = {"enable_task_events": False}
"""Ray would keep a record of each call to an actor, of which a long sweep makes very many."""


def named_actor(cls: type, name: str, **options: Any) -> Any:
    """Return an actor class whose `remote()` gets or creates the cluster's one actor `name`."""
    shared = {"namespace": NAMESPACE, "lifetime": "detached", "get_if_exists": True, "num_cpus": 0}
    return ray.remote(cls).options(name=name, **shared, **NO_TASK_EVENTS, **options)


class ActorProxy:
    """Raises ActorDied if the actor dies, and re-raises a VoirdireError without Ray's wrapper."""

    def __init__(self, handle: Any) -> None:
        self.handle = handle

    def __getattr__(self, method: str) -> Callable[..., Awaitable[Any]]:
        async def call(*arguments: Any) -> Any:
            try:
                return await getattr(self.handle, method).remote(*arguments)
            except RayTaskError as error:
                if isinstance(error.cause, VoirdireError):
                    raise error.cause from None
                raise
            except (RayActorError, ActorUnschedulableError, ObjectLostError) as error:
                raise ActorDied(str(error).strip().splitlines()[-1]) from None
            except ray.exceptions.OutOfMemoryError:
                raise ActorDied("its node ran out of memory") from None

        return call
