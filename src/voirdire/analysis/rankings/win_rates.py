"""The headline figures of other tools: each judge's raw win rates."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from voirdire.analysis.codes import encode, numbers
from voirdire.analysis.data import DatasetView
from voirdire.analysis.fields import interval_fields
from voirdire.analysis.rankings.opponent_weights import UNMET, opponent_weights
from voirdire.report.rows import WinRate
from voirdire.report.win_rate_rows import CategoryWinRate
from voirdire.stats.arrays import Floats, Mask, ratio
from voirdire.stats.bootstrap import Means
from voirdire.stats.votes import Comparisons


def win_rates(view: DatasetView) -> Iterator[WinRate]:
    """Yields each judge's win rate for each model, against the opponents that the model met."""
    if view.data.tables.judgments.num_rows:
        opponent = _only_opponents(view)
        for row in _rows(view, *raw_win_rates(view, view.votes)):
            yield row.model_copy(update={"opponent": opponent.get((row.judge, row.model))})


def win_rates_from_scores(view: DatasetView) -> Iterator[WinRate]:
    """Yields how often each of two candidates has the higher score, for the judges that score."""
    if len(view.data.models) == 2:
        votes = view.votes_from("scores")
        means = model_means(view, votes, votes.value, 1 - votes.value)
        yield from (row for row in _rows(view, means) if row.n)


def raw_win_rates(view: DatasetView, votes: Comparisons) -> tuple[Means, Mask | None]:
    """Returns the mean votes, and the cells for which a sparse design cannot give them."""
    if not view.data.sparse:
        return model_means(view, votes, votes.value, 1 - votes.value), None
    weight, unmet = opponent_weights(view.data, votes)
    return _weighted_means(view, votes, weight), unmet.ravel()


def weighted_win_rates(view: DatasetView) -> Iterator[WinRate]:
    """Yields Arena-Hard's score, if judgments have weights: their weighted mean in either order."""
    if games := _weighted_games(view):
        yield from _rows(view, _weighted_means(view, *games))


def weighted_win_rates_by_category(view: DatasetView) -> Iterator[CategoryWinRate]:
    """Yields Arena-Hard's score in each category, if no one baseline is in every judgment."""
    if not (weighted := _weighted_games(view)):
        return
    games, weight = weighted
    if np.bincount(np.append(games.a, games.b)).max() == len(games):
        return
    names, category = view.data.item_labels("category")
    for code, name in enumerate(names):
        rows = category[games.item] == code
        for row in _rows(view, _weighted_means(view, games.take(rows), weight[rows])):
            if row.n:
                yield CategoryWinRate(category=name, **row.model_dump())


def model_means(view: DatasetView, pairs: Comparisons, for_a: Floats, for_b: Floats) -> Means:
    """Returns means of a value for each side of each pair, in cell judge * models + model."""
    data = view.data
    start = pairs.judge * len(data.models)
    return data.resamples.means(
        np.tile(data.unit_of_item[pairs.item], 2),
        np.concatenate([start + pairs.a, start + pairs.b]),
        np.concatenate([for_a, for_b]),
        len(data.judges) * len(data.models),
    )


def _only_opponents(view: DatasetView) -> dict[tuple[str, str], str]:
    """Returns, by judge and model, the opponent of each model that met only one."""
    votes, judges, models = view.votes, view.data.judges, view.data.models
    met = np.zeros((len(judges), len(models), len(models)), np.bool_)
    met[votes.judge, votes.a, votes.b] = met[votes.judge, votes.b, votes.a] = True
    alone = np.argwhere(met & (met.sum(axis=2, keepdims=True) == 1))
    return {(judges[j], models[model]): models[other] for j, model, other in alone}


def _weighted_means(view: DatasetView, votes: Comparisons, weight: Floats) -> Means:
    wins = model_means(view, votes, weight * votes.value, weight * (1 - votes.value))
    weights = model_means(view, votes, weight, weight)
    return replace(wins, replicates=ratio(wins.replicates, weights.replicates))


def _weighted_games(view: DatasetView) -> tuple[Comparisons, Floats] | None:
    """Returns each usable judgment as a vote of its own, and its weight, if there are weights.

    Here `a` is the model that was shown first, and the rows are not sorted.
    """
    data, table = view.data, view.data.tables.judgments
    if "weight" not in table.column_names or table["weight"].null_count == len(table):
        return None
    table = table.filter(view.has_item[data.items(table)] & (encode(table["status"], ["ok"]) == 0))
    first, second = encode(table["first"], data.models), encode(table["second"], data.models)
    vote = 0.5 + (numbers(table["p_first"]) - numbers(table["p_second"])) / 2
    judge, order = encode(table["judge"], data.judges), np.ones(len(table), np.int8)
    games = Comparisons(data.items(table), judge, first, second, vote, order)
    return (games, np.nan_to_num(numbers(table["weight"]), nan=1)) if len(games) else None


def _rows(view: DatasetView, means: Means, unmet: Mask | None = None) -> Iterator[WinRate]:
    data, reason = view.data, view.explain("The judge has no usable vote on this model.")
    for judge, model in product(view.judges, view.models):
        cell = judge * len(data.models) + model
        estimate, why = means.estimate(cell), reason
        if unmet is not None and unmet[cell]:
            estimate, why = None, UNMET
        yield WinRate(
            dataset=view.dataset,
            judge=data.judges[judge],
            model=data.models[model],
            n=int(means.n[cell]),
            **interval_fields(estimate, why),
        )
