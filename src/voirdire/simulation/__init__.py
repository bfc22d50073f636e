"""Simulated models with known biases, generated data for them, and a server that hosts them."""
