"""Warnings about weaknesses of a study that can be seen in the sweep file."""

from collections.abc import Collection, Iterator

from voirdire.config.lineage import Lineage
from voirdire.config.sweep import Sweep
from voirdire.studies.item_writing import authors
from voirdire.studies.registry import probe_warnings


def config_warnings(sweep: Sweep, lineage: Lineage, candidates: Collection[str]) -> Iterator[str]:
    for gold in sweep.gold_judges:
        if kin := ", ".join(lineage.kin_among(gold, candidates)):
            yield (
                f"The gold judge {gold} is kin to {kin}, so the oracle may share the bias that "
                "it is meant to expose. Use a panel that is unrelated to every candidate."
            )
        if gold in sweep.judges:
            yield f"{gold} is both audited and on the panel, so it is checked against itself."
    writers = authors(sweep)
    neutral = [j for j in sweep.judges if j not in writers and not lineage.kin_among(j, candidates)]
    if writers and sweep.judges and not neutral:
        yield (
            "No self-bias in the testset condition: it needs a judge that writes no items and is "
            "kin to no candidate."
        )
    yield from probe_warnings(sweep, lineage, candidates)
    for judge in sweep.judges:
        scores = sweep.judge_setup(judge, "scores")
        if scores.prompt and not scores.verdict:
            yield (
                f"The scores of {judge} are read on a scale from 1 to 9, and others are unparsed. "
                "If its prompt uses another scale, give it as `verdict.scale`."
            )
