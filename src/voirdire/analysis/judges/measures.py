"""What each vote contributes to a judge's biases and agreement, each of which is a mean."""

from typing import Any, Literal

import numpy as np

from voirdire.analysis.fields import prefixed_fields, tested_fields
from voirdire.analysis.labels.references import Preferences, peer_votes
from voirdire.stats.arrays import Floats
from voirdire.stats.paired import PairedMeans
from voirdire.stats.votes import round_vote

Measure = Literal["oracle_agreement", "position_lean", "consistency", "length_lean"]

BOUNDS: dict[str, tuple[float, float]] = {
    "position_lean": (-0.5, 0.5),
    "length_lean": (-0.5, 0.5),
    "gap": (-1, 1),
    "tilt": (-1, 1),
}
"""The range of each measure that is not a rate from 0 to 1."""


def vote_measures(preferences: Preferences) -> dict[Measure, Floats]:
    """Returns each measure's value for each vote, or NaN where the vote says nothing about it."""
    data, votes = preferences.data, preferences.votes
    position, consistency = np.full((2, len(votes)), np.nan)
    voted = ~preferences.by_score[votes.judge]
    position[voted], consistency[voted] = (
        preferences.position.bias,
        preferences.position.consistency,
    )
    return {
        "oracle_agreement": _vote_for(round_vote(votes.value), data.oracle(votes) - 0.5),
        "position_lean": position,
        "consistency": consistency,
        "length_lean": _vote_for(votes.value, data.length_gap(votes)) - 0.5,
    }


def peer_agreement(preferences: Preferences) -> Floats:
    """Returns whether each vote is for the side that the other judges prefer, or NaN."""
    peers, _ = peer_votes(preferences.data, preferences.votes, neutral_only=False)
    return _vote_for(round_vote(preferences.votes.value), np.round(peers - 0.5, 9))


def change_fields(
    means: PairedMeans,
    cell: int,
    reason: str,
    bounds: tuple[float, float] = (0, 1),
    names: tuple[str, str] = ("before", "after"),
    span: float | None = None,
) -> dict[str, Any]:
    """Returns the fields of a row that holds a paired change, and the two means under `names`.

    `span` is the most that one case can change, if that is less than the width of `bounds`.
    """
    return {
        "n": int(means.before.units[cell]),
        **tested_fields(means.change(cell, span or bounds[1] - bounds[0]), reason),
        **prefixed_fields(names[0], means.before.estimate(cell, bounds)),
        **prefixed_fields(names[1], means.after.estimate(cell, bounds)),
    }


def _vote_for(vote: Floats, direction: Floats) -> Floats:
    """Returns the vote for `a` if `direction` is positive, for `b` if negative, or NaN."""
    return np.where(direction > 0, vote, np.where(direction < 0, 1 - vote, np.nan))
