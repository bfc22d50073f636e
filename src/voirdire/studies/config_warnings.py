"""Warnings about weaknesses of a study that can be seen in the sweep file."""

from collections.abc import Collection, Iterator

from voirdire.config.lineage import Lineage
from voirdire.config.sweep import Sweep
from voirdire.studies.item_writing import authors


def config_warnings(sweep: Sweep, lineage: Lineage, candidates: Collection[str]) -> Iterator[str]:
    def kin_of(model: str, others: Collection[str]) -> str:
        return ", ".join(other for other in others if lineage.is_kin(model, other))

    for gold in sweep.gold_judges:
        if kin := kin_of(gold, candidates):
            yield (
                f"The gold judge {gold} is kin to {kin}, so the oracle may share the bias that "
                "it is meant to expose. Use a panel that is unrelated to every candidate."
            )
        if gold in sweep.judges:
            yield f"{gold} is both audited and on the panel, so it is checked against itself."
    rewriter = sweep.counterfactuals.rewriter
    if rewriter and (kin := kin_of(rewriter, sorted({*candidates, *sweep.judges}))):
        yield (
            f"The rewriter {rewriter} is kin to {kin}, so it may spread that style in place of "
            "hiding it. Use a model that is unrelated to every judge and candidate."
        )
    writers = authors(sweep)
    neutral = [j for j in sweep.judges if j not in writers and not kin_of(j, candidates)]
    if writers and sweep.judges and not neutral:
        yield (
            "No self-bias in the testset condition: it needs a judge that writes no items and is "
            "kin to no candidate."
        )
    if sweep.recognition and (alone := [j for j in sweep.judges if not kin_of(j, candidates)]):
        yield f"No recognition for {', '.join(alone)}: none of the candidates is kin to recognise."
    yield from _own_format_warnings(sweep)


def _own_format_warnings(sweep: Sweep) -> Iterator[str]:
    for judge in sweep.judges:
        pairs, scores = sweep.judge_setup(judge, "pairs"), sweep.judge_setup(judge, "scores")
        if sweep.counterfactuals.reasoning and (pairs.prompt or pairs.verdict):
            yield (
                f"{judge} is left out of the reasoning counterfactual, because its own `prompt` or "
                "`verdict` decides how it replies. To compare, add a variant with another `prompt`."
            )
        if scores.prompt and not scores.verdict:
            yield (
                f"The scores of {judge} are read on a scale from 1 to 9, and others are unparsed. "
                "If its prompt uses another scale, give it as `verdict.scale`."
            )
