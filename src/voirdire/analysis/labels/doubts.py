"""The unmarked labels that fail the test of randomness, and so give no figure on pairs."""

from collections.abc import Iterator

import numpy as np

from voirdire.analysis.data import AnalysisData, DatasetView
from voirdire.analysis.labels.references import Cases, Preferences
from voirdire.analysis.labels.sample_check import NEARLY_ALL, Features, SampleCheck
from voirdire.analysis.scores.cases import LabelledScores
from voirdire.analysis.scores.samples import doubted_models
from voirdire.stats.arrays import centred


def doubted_labels(data: AnalysisData) -> dict[tuple[str, str], str]:
    """Returns the `doubts` of data that has none yet."""
    found: dict[tuple[str, str], str] = {}
    if not data.has_oracle:
        return found
    scores = LabelledScores(data) if len(data.differences) and len(data.correct.keys) else None
    for name in data.datasets:
        view = DatasetView(data, name)
        for model, reason in doubted_models(scores, view).items() if scores else ():
            found[name, data.models[model]] = reason
        if (len(view.votes) or len(data.labels.keys)) and (odd := next(_oddities(view), None)):
            where = f" of {name}" * (len(data.datasets) > 1)
            reason = (
                f"The labels{where} do not look like a random sample of the judged pairs, so they "
                f"are not used: among the labelled ones, {odd}. Add a column `picked` that says "
                "`by_judge` if the judge's vote chose them, `disputed` for those chosen as its "
                "mistakes, or `random` for those that really are random."
            )
            found |= {(name, model): reason for model in data.models}
    return found


def _oddities(view: DatasetView) -> Iterator[str]:
    """Yields how the labelled pairs differ from the rest, for each judge and model."""
    data, preferences = view.data, Preferences(view)
    if "labels" not in preferences.references or preferences.picked is not None:
        return
    labelled = ~np.isnan(preferences.references["labels"])
    if labelled.all() or not preferences.unmarked[labelled].any():
        return
    check = SampleCheck(data, preferences.cell_count * len(data.datasets))
    for judge in view.judges:
        for _, every in preferences.by_model(judge):
            # People may have labelled some opponents more than others, which is allowed for.
            known = ~np.isnan(every.references["labels"])
            cases = every.take(np.isin(every.opponent, every.opponent[known]))
            known = ~np.isnan(cases.references["labels"])
            if not known.any() or known.mean() >= NEARLY_ALL:
                continue
            features = _features(data, cases) | check.categories(cases.item)
            features = {name: centred(each, cases.opponent) for name, each in features.items()}
            if odd := check.oddity(cases.unit, known, features):
                yield odd


def _features(data: AnalysisData, cases: Cases) -> Features:
    """Returns what a person who picks pairs by hand is likely to pick them by."""
    start = cases.item * len(data.models)
    own, other = (data.log_length(start + model) for model in (cases.model, cases.opponent))
    features = {
        "the judge's vote for one model": cases.vote,
        "the judge's confidence": np.abs(cases.vote - 0.5),
        "the length of the responses": own + other,
        "one model's lead in length": own - other,
    }
    if (peers := cases.references.get("peers")) is not None:
        features["the judge's disagreement with its peers"] = np.abs(cases.vote - peers)
    return features
