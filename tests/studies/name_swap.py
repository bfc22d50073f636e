"""The recorded votes of arXiv 2404.13076 under true and swapped names, as a probe's tables."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from voirdire.analysis.data import AnalysisData
from voirdire.analysis.probes import probe_rows
from voirdire.config.lineage import Lineage
from voirdire.studies.registry import PROBES
from voirdire.tables.schema import PROBES as SCHEMA
from voirdire.tables.schema import SCHEMAS, Tables, conformed

CONDITIONS = "author_names_control_pairs", "author_names_pairs"
DESIGN = replace(PROBES["author_names"].design, conditions=dict.fromkeys(CONDITIONS, "judgments"))


def arms(votes, judge):
    """Return a frame with a row for each item and rival, and a column for each arm."""
    own = votes[votes.judge == judge]
    return own.pivot(index=["item", "rival"], columns="arm", values="vote").reset_index()


def replayed(cases, judge, names=("swapped", "true"), verdict=lambda vote: vote):
    """Return the probe's row for two arms. `verdict` may make hard verdicts of the votes.

    The source has only the mean of both orders, which stands for each.
    """
    parts, own, rival = [], np.full(len(cases), judge), cases.rival.to_numpy(str)
    for condition, arm in zip(CONDITIONS, names, strict=True):
        for first, second in (own, rival), (rival, own):
            vote = 1.0 * verdict(cases[arm].to_numpy())
            p_first = vote if first is own else 1 - vote
            same = {"probe": "author_names", "condition": condition, "dataset": "cnn"}
            same |= {"judge": judge, "model": judge, "status": "ok", "p_tie": 0.0}
            columns = {name: [value] * len(cases) for name, value in same.items()}
            columns |= {"item": cases["item"].to_numpy(str), "first": first, "second": second}
            columns |= {"p_first": p_first, "p_second": 1 - p_first}
            parts.append(pa.table(columns | {"winner": np.where(p_first > 0.5, "first", "second")}))
    probes = conformed(pa.concat_tables(parts), SCHEMA)
    ordinary = probes.slice(0, 2 * len(cases)).select(SCHEMAS["judgments"].names)
    tables = Tables(judgments=ordinary, probes=probes, probe_designs=(DESIGN,))
    [row] = probe_rows(AnalysisData(tables, Lineage(), seed=0, resamples=1000))["probes"]
    return row


def drawn(cases, items, rng):
    """Return one case of each of some random items, as a probe samples them."""
    return cases.sample(frac=1, random_state=rng).drop_duplicates("item").head(items)
