"""Checking, before the first call, that every node sees the same output folder."""

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from voirdire.errors import VoirdireError
from voirdire.store.output import RunToken

_TIMEOUT_S = 30


def check_nodes(run_token: RunToken) -> None:
    """Raise InputError if a node cannot see the folder. Actors check again when they start."""
    here = ray.get_runtime_context().get_node_id()
    others = [node["NodeID"] for node in ray.nodes() if node["Alive"] and node["NodeID"] != here]
    verify = ray.remote(num_cpus=0, max_retries=0, max_calls=1)(_verify)
    pinned = (NodeAffinitySchedulingStrategy(node, soft=False) for node in others)
    checks = [verify.options(scheduling_strategy=node).remote(run_token) for node in pinned]
    for check in ray.wait(checks, num_returns=len(checks), timeout=_TIMEOUT_S)[0] if checks else ():
        try:
            ray.get(check)
        except RayTaskError as error:
            raise (error.cause if isinstance(error.cause, VoirdireError) else error) from None
        except RayError:
            continue


def _verify(run_token: RunToken) -> None:
    run_token.verify()
