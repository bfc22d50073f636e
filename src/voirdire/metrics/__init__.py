"""The live status of sweeps, and the Prometheus metrics made from it."""
