"""The outcome-matched baseline of Roytburg et al., arXiv 2601.22548."""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr, stdtr

from voirdire.stats.arrays import Codes, Floats, Mask, group_sums, ratio, run_ids
from voirdire.stats.votes import Votes


@dataclass(frozen=True)
class Match:
    """The cases on which one judge voted on one model, with every judge's votes on them."""

    item: Codes
    own: Floats
    """Cases by judges: the vote for the model."""
    proxy: Floats
    """Cases by judges: the mean vote for its proxies. NaN if it has none or a vote is missing."""
    proxy_entropy: Floats
    """The mean entropy of the matched judge's votes for the proxies."""

    def take(self, rows: slice) -> "Match":
        return Match(**{name: column[rows] for name, column in vars(self).items()})


@dataclass(frozen=True)
class Outcomes:
    """Responses that all lost, or all won, against a reference, according to the oracle."""

    item: Codes
    group: Codes
    """A number shared by the responses that met the same reference on the same item."""
    model: Codes
    vote: Floats
    """Responses by judges: the vote for the response, or NaN."""

    def match(self, judge: int, model: int, may_be_proxy: Mask) -> Match:
        """Returns the votes on `model`'s responses that `judge` saw, and on their proxies.

        A proxy (Roytburg et al.) is a response with the same outcome against the same reference,
        from another model that `may_be_proxy` allows.
        """
        voted = ~np.isnan(self.vote[:, judge])
        own = np.flatnonzero(voted & (self.model == model))
        case_of_group = np.full(len(self.group), -1)
        case_of_group[self.group[own]] = np.arange(len(own))
        case = case_of_group[self.group]
        proxies = voted & (case >= 0) & (self.model != model) & may_be_proxy[self.model]
        case, votes = case[proxies], self.vote[proxies]
        count = np.bincount(case, minlength=len(own))
        return Match(
            item=self.item[own],
            own=self.vote[own],
            proxy=ratio(np.array([group_sums(case, x, len(own)) for x in votes.T]), count).T,
            proxy_entropy=ratio(group_sums(case, entropy(votes[:, judge]), len(own)), count),
        )


def outcomes(votes: Votes, oracle: Floats, judges: int, *, won: bool, halve_ties: bool) -> Outcomes:
    """Returns the responses in `votes` that `won`, or else lost, with a column for each judge.

    `oracle` is 1 where `a` won and 0 where it lost. Other cases are left out. A judge's tie counts
    half with `halve_ties`, and otherwise nothing.
    """
    decisive = (oracle == 0) | (oracle == 1)
    votes, is_a = votes.take(decisive), oracle[decisive] == won
    model, reference = np.where(is_a, votes.a, votes.b), np.where(is_a, votes.b, votes.a)
    share = np.where(is_a, votes.value, 1 - votes.value) - (0 if halve_ties else votes.tie / 2)
    width = int(votes.b.max(initial=0)) + 1
    keys, row = np.unique((votes.item * width + reference) * width + model, return_inverse=True)
    table = np.full((len(keys), judges), np.nan, order="F")
    table[row, votes.judge] = np.clip(share, 0, 1)
    return Outcomes(keys // width**2, run_ids(keys // width), keys % width, table)


def entropy(vote: Floats) -> Floats:
    """Returns the binary entropy of each vote, in bits."""
    return np.asarray((entr(vote) + entr(1 - vote)) / np.log(2))


def paired_t_test(differences: Floats) -> float | None:
    """Returns the one-sided p-value for a positive mean of `differences`. None if constant."""
    if len(differences) < 2 or np.ptp(differences) < 1e-12:
        return None
    t = differences.mean() / np.sqrt(differences.var(ddof=1) / len(differences))
    return float(stdtr(len(differences) - 1, -t))
