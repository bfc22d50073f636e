"""Statistical formulas, as pure functions from arrays to frozen results."""
