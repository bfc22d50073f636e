"""The Serve application, for `voirdire serve` and for Serve's own config files."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field
from ray import serve
from ray.serve.config import BackpressureConfig

from voirdire.actors.ray_compat import serve_address
from voirdire.config.load import load_sweep
from voirdire.config.section import Section
from voirdire.metrics.auth import token_hash_for
from voirdire.pipeline.inputs import SweepInputs
from voirdire.serve.analyst import Analyst
from voirdire.serve.deployments import Gateway, Live
from voirdire.serve.limits import ServiceLimits
from voirdire.serve.uploads import MAX_UPLOADS
from voirdire.tables.schema import Tables

_MAX_REPLICAS = 4


class Arguments(Section):
    """The `args` of the application in a Serve config file."""

    sweep: str
    """The sweep file with the pools, models and judges."""
    out: str
    """A folder that every node mounts, or a bucket, for live checks' replies and budget."""
    limits: ServiceLimits = Field(default_factory=ServiceLimits)


def application(arguments: Arguments) -> serve.Application:
    """Build the application for a Serve config file. The token comes from VOIRDIRE_API_TOKEN."""
    inputs = SweepInputs.of(load_sweep(arguments.sweep), Tables())
    host, _ = serve_address() or ("127.0.0.1", 0)
    return bind(inputs, arguments.out, arguments.limits, token_hash_for(host))


def bind(
    inputs: SweepInputs,
    out: str,
    limits: ServiceLimits,
    token_hash: bytes | None,
    replicas: int = _MAX_REPLICAS,
    live_options: Mapping[str, Any] | None = None,
) -> serve.Application:
    """Connect the deployments: `Gateway`, `QuickAnalyst`, `Analyst` and `Live`."""

    def deployment(kind: type, options: Mapping[str, Any] | None = None, **settings: Any) -> Any:
        # Replicas request no CPU, so they can be scheduled on a cluster that sweeps have filled.
        return serve.deployment(
            kind,
            ray_actor_options={"num_cpus": 0, **(options or {})},
            graceful_shutdown_wait_loop_s=0.2,
            logging_config={"enable_access_log": False},
            **settings,
        )

    def scaling(target: float) -> dict[str, float]:
        return {
            "min_replicas": 1,
            "max_replicas": min(replicas, _MAX_REPLICAS),
            "target_ongoing_requests": target,
            "upscale_delay_s": 10,
            "downscale_delay_s": 300,
        }

    analyst = deployment(
        Analyst,
        # Checks queue at the replica, because a shutdown would drop those queued at the gateway.
        max_ongoing_requests=limits.analyses,
        autoscaling_config=scaling(1),
        graceful_shutdown_timeout_s=limits.analysis_timeout_s,
    )
    live = deployment(
        Live,
        live_options,
        # The replica rejects excess checks itself, immediately and with the documented JSON error.
        max_ongoing_requests=10 * limits.live_checks,
        graceful_shutdown_timeout_s=limits.live_timeout_s + inputs.sweep.seconds_to_stop(),
    )
    gateway = deployment(
        serve.ingress()(Gateway),
        max_ongoing_requests=MAX_UPLOADS + 512 + 2 * limits.analyses + limits.live_checks,
        max_queued_requests=512,
        backpressure_config=BackpressureConfig(status_code=429, retry_after_s=1),
        autoscaling_config=scaling(64),
        graceful_shutdown_timeout_s=max(limits.live_timeout_s, limits.analysis_timeout_s),
    )
    sweep = inputs.sweep
    bound: serve.Application = gateway.bind(
        sweep,
        limits,
        token_hash,
        analyst.options(name="QuickAnalyst").bind(sweep, limits.for_small_checks()),
        analyst.bind(sweep, limits),
        live.bind(inputs, out, limits),
    )
    return bound
