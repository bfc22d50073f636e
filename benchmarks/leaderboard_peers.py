"""Rank with one library: leaderboard_peers.py TOOL VOTES.parquet RESAMPLES. Runs in its own venv.

Each function imports its library, and returns the work to time. That gives the strengths and the
widths of their 95% intervals, in logits and in the order of the models' names.
"""

import json
import multiprocessing
import os
import sys
from importlib.metadata import version

import numpy as np
import pandas as pd


def voirdire(resamples, votes_in_item=1):
    import pyarrow as pa

    from voirdire.analysis.codes import encode
    from voirdire.stats.bootstrap import ClusterBootstrap, bootstrap_interval
    from voirdire.stats.bradley_terry import strengths
    from voirdire.stats.votes import combine_orders
    from voirdire.tables.crosscheck import distinct

    def rank(frame):
        table, row = pa.Table.from_pandas(frame), np.arange(len(frame))
        names = distinct([table], ["model_a", "model_b"])
        first, second = (encode(table[side], names) for side in ("model_a", "model_b"))
        won = 1.0 * encode(table["winner"], ["model_b", "model_a"])
        votes, unit = (
            combine_orders(row, 0 * row, first, second, won, 1 - won),
            row // votes_in_item,
        )
        draws = ClusterBootstrap({"all": int(unit[-1]) + 1}, resamples, 0)
        board = strengths(votes, unit, len(names), draws)
        found = [
            bootstrap_interval(each, units, (-10, 10))
            for each, units in zip(board.replicates, board.units, strict=True)
        ]
        return [each.value for each in found], [each.high - each.low for each in found]

    return rank


def evalica(resamples):
    from evalica import Winner, bootstrap, bradley_terry

    def rank(frame):
        winners = frame["winner"].map({"model_a": Winner.X, "model_b": Winner.Y}).tolist()
        votes = frame["model_a"].tolist(), frame["model_b"].tolist(), winners
        # Its default, BCa, also refits once for each vote.
        settings = {"n_resamples": resamples, "bootstrap_method": "percentile", "random_state": 0}
        found = bootstrap(bradley_terry, *votes, **settings)
        return np.log(found.result.scores).sort_index(), np.log(found.high / found.low).sort_index()

    return rank


def arena_rank(resamples):
    from arena_rank.models.bradley_terry import BradleyTerry
    from arena_rank.utils.data_utils import PairDataset

    multiprocessing.set_start_method("spawn")  # JAX's threads do not survive a fork.
    settings = {"ci_method": "bootstrap", "num_bootstrap": resamples, "n_jobs": 1}

    def rank(frame):
        votes = PairDataset.from_pandas(frame)
        model = BradleyTerry(len(votes.competitors), scale=1, base=np.e, init_rating=0)
        found = model.compute_ratings_and_cis(votes, **(settings if resamples else {}))
        return found["ratings"], found["rating_upper"] - found["rating_lower"]

    return rank


if __name__ == "__main__":
    tool, path, *options = sys.argv[1:]
    tools = {"voirdire": voirdire, "evalica": evalica, "arena-rank": arena_rank}
    rank, frame = tools[tool](*map(int, options)), pd.read_parquet(path)
    start = sum(os.times()[:4])
    found = [np.asarray(each).tolist() for each in rank(frame)]
    seconds = sum(os.times()[:4]) - start
    print(json.dumps([version(tool), seconds, *found]))
