"""Programs written against a release keep working: nothing that it offered is removed."""

from pathlib import Path

import pytest

from tests.releases.surface import surface

RELEASED = sorted(Path(__file__).parent.glob("*/surface.txt"))


@pytest.mark.parametrize("listing", RELEASED, ids=lambda path: path.parent.name)
def test_the_released_surface_is_still_there(listing):
    assert set(listing.read_text().splitlines()) - surface() == set()


def test_the_first_release_is_pinned():
    assert "0.1.0" in [path.parent.name for path in RELEASED]
