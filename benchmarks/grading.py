"""Grades judges as a report does, without the statistics that a grade does not use."""

from copy import copy
from pathlib import Path

import numpy as np

from voirdire.analysis.data import AnalysisData
from voirdire.analysis.fields import add_q_values
from voirdire.analysis.findings.grades import Evidence, weigh
from voirdire.analysis.kin.effects import judge_effects
from voirdire.analysis.labels.gaps import tilts
from voirdire.analysis.labels.references import Preferences
from voirdire.config.lineage import Lineage
from voirdire.config.load import load_lineage
from voirdire.importers.load import load_tables


def grade(data: AnalysisData, *, with_tilt: bool = True) -> list[Evidence]:
    """Each judge's evidence, in the order of `data.judges`."""
    view, voted = data.pooled, data.voted_on(data.votes) & data.kin
    kin = {
        j: np.array(data.models)[row].tolist() for j, row in zip(data.judges, voted, strict=True)
    }
    tilt = add_q_values(tilts(Preferences(view))) if with_tilt else []
    scored = judge_effects(view, "scores") if len(data.differences) else ()
    return list(weigh(judge_effects(view, "votes"), tilt, kin, from_scores=scored).values())


def altered(data: AnalysisData, **attributes) -> AnalysisData:
    """A copy of `data` with other `kin` or `votes`, which saves reading the tables again."""
    changed = copy(data)
    for view in "pooled", "separately":
        vars(changed).pop(view, None)
    vars(changed).update(attributes)
    return changed


def load(folders: str | Path, resamples: int = 400) -> AnalysisData:
    """Read folders, whose names are joined by commas, with the first one's models.yaml."""
    paths = [Path(name) for name in str(folders).split(",")]
    kinds = ("judgments", "scores", "labels", "responses")
    files = {kind: [str(file) for file in paths[0].glob(f"{kind}.*")] for kind in kinds}
    files["labels"] += [str(file) for path in paths[1:] for file in path.glob("labels.*")]
    tables = load_tables(**files) if any(files.values()) else load_tables(data=paths[0])
    models = paths[0] / "models.yaml"
    lineage = load_lineage(models) if models.exists() else Lineage()
    return AnalysisData(tables, lineage, seed=0, resamples=resamples)


def per_cent(values) -> str:
    return f"{100 * np.mean(values):.1f}" if len(values) else "-"
