"""A regular package, so that the `tests` package which ppi-python installs cannot hide it."""
