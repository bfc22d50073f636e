"""Disputes: the pairs on which a judge prefers its kin and the other judges do not."""

import numpy as np

from voirdire.analysis.data import AnalysisData
from voirdire.analysis.labels.references import peer_votes
from voirdire.stats.arrays import Floats
from voirdire.stats.votes import Votes


def disputed_votes(data: AnalysisData) -> tuple[Votes, Floats, Floats]:
    """Returns each vote for a judge's kin that its peers oppose, the widest gap first.

    The two arrays are the peers' mean vote for `a`, and the number of peers.
    """
    votes = data.pooled.votes
    side, (consensus, peers) = data.kin_side(votes), peer_votes(data, votes)
    lean, peer_lean = (np.round(side * (vote - 0.5), 10) for vote in (votes.value, consensus))
    rows = np.flatnonzero((lean > 0) & (peer_lean < 0))
    rows = rows[np.lexsort((-peers[rows], np.round(peer_lean - lean, 10)[rows]))]
    return votes.take(rows), consensus[rows], peers[rows]
