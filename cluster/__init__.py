"""Run sweeps and watches on Ray."""

from voirdire.cluster.run import run_sweep
from voirdire.cluster.watch import accept_round, watch_sweep

__all__ = ["accept_round", "run_sweep", "watch_sweep"]
