"""Lookups by integer key, against a dictionary."""

import numpy as np
import pytest

from voirdire.analysis.codes import Lookup


@pytest.mark.parametrize("keys", [[], [5], [3, -1, 0, 7, 2], [40, 2, 2**40], [2**40 + 2, 2**40]])
def test_a_lookup_gives_nan_for_every_absent_key(keys):
    known = {key: place / 2 for place, key in enumerate(keys)}
    lookup = Lookup(np.array(keys, np.int64), np.array([*known.values()], float))
    asked = [near + step for near in (0, 40, 2**40, -(2**40)) for step in range(-3, 10)]
    expected = [known.get(key, np.nan) for key in asked]
    assert lookup(np.array(asked)) == pytest.approx(expected, nan_ok=True)
