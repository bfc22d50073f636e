"""The list of statistics that a report contains.

To add one, write a function from `AnalysisData` to its rows by report field, add that field to
`Report`, and add the function to `STATISTICS`. `build_report` fills in the q-values.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from voirdire.analysis.data import AnalysisData, DatasetView
from voirdire.analysis.judges.health import reliability
from voirdire.analysis.kin.effects import kin_effect_rows
from voirdire.analysis.labels.corrections import CorrectedWinRates
from voirdire.analysis.labels.gaps import gaps_from_labels, gaps_from_peers, tilts
from voirdire.analysis.labels.references import Preferences
from voirdire.analysis.papers.authors import author_rankings, subset_biases
from voirdire.analysis.papers.diversity import diversity
from voirdire.analysis.papers.leakage import leakage
from voirdire.analysis.papers.self_bias import self_biases
from voirdire.analysis.papers.self_preference import self_preference
from voirdire.analysis.probes import probe_rows
from voirdire.analysis.rankings.controlled_win_rates import controlled_win_rates
from voirdire.analysis.rankings.leaderboard import leaderboards
from voirdire.analysis.rankings.win_rates import (
    weighted_win_rates,
    weighted_win_rates_by_category,
    win_rates,
    win_rates_from_scores,
)
from voirdire.analysis.scores.rows import score_rows
from voirdire.report.rows import Record

Rows = Mapping[str, Iterable[Record]]
Statistic = Callable[[AnalysisData], Rows]


def by_dataset(field: str, rows: Callable[[DatasetView], Iterable[Record]]) -> Statistic:
    """The statistic that fills `field` with the rows of each dataset, then the pooled rows."""
    return lambda data: {field: [row for view in data.views() for row in rows(view)]}


def _leakage(data: AnalysisData) -> Rows:
    """The pooled scores are means of the datasets' scores, so they need resamples of their own."""
    pooled = leakage(data)
    apart = pooled if data.separately is data else leakage(data.separately)
    return {
        field: [row for row in apart[field] if row.dataset is not None]
        + [row for row in rows if row.dataset is None]
        for field, rows in pooled.items()
    }


def _diversity(data: AnalysisData) -> Rows:
    found = diversity(data)
    subsets = [row for view in data.views() for row in subset_biases(view, found)]
    return {"diversity": found.rows, "self_bias_subsets": subsets}


def _against_references(data: AnalysisData) -> Rows:
    """The lists that set the judges against labels or peers, each of which needs the one before.

    A judge's health has its agreement on single responses. Corrected win rates leave out the judges
    that are at chance, and give the corrected leaderboard.
    """
    lists = defaultdict[str, list[Any]](list, score_rows(data))
    lists |= {
        name: list(rows) for name, rows in reliability(data, lists["label_agreement"]).items()
    }
    at_chance = [judge for judge, row in enumerate(lists["health"]) if row.at_chance]
    for view in data.views():
        preferences = Preferences(view)
        corrected = CorrectedWinRates(preferences, at_chance)
        lists["corrected_win_rates"] += corrected.rows
        lists["leaderboard"] += leaderboards(view, corrected)
        lists["gaps"] += [*gaps_from_labels(corrected.rows), *gaps_from_peers(preferences)]
        lists["tilt"] += tilts(preferences)
        if preferences.has_both.any():
            scored = zip(view.judges, tilts(Preferences(view, from_scores=True)), strict=True)
            lists["tilt_scores"] += [row for judge, row in scored if preferences.has_both[judge]]
    return lists


STATISTICS: tuple[Statistic, ...] = (
    kin_effect_rows,
    by_dataset("win_rates", win_rates),
    by_dataset("win_rates_scores", win_rates_from_scores),
    _leakage,
    self_preference,
    by_dataset("weighted_win_rates", weighted_win_rates),
    by_dataset("weighted_win_rates_by_category", weighted_win_rates_by_category),
    lambda data: {"controlled_win_rates": controlled_win_rates(data)},
    by_dataset("self_bias", self_biases),
    by_dataset("author_rankings", author_rankings),
    _diversity,
    probe_rows,
    _against_references,
)
