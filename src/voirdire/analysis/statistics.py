"""The list of statistics that a report contains.

To add one, write a function from `AnalysisData` to its rows by report field, add that field to
`Report`, and add the function to `STATISTICS`. `build_report` fills in the q-values.
"""

from collections.abc import Callable, Iterable, Mapping

from voirdire.analysis.data import AnalysisData, DatasetView
from voirdire.analysis.judges.health import reliability
from voirdire.analysis.kin.disputes import disputes
from voirdire.analysis.kin.effects import kin_effect_rows
from voirdire.analysis.labels.gaps import reference_rows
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


def _scores_and_health(data: AnalysisData) -> Rows:
    """The health of a judge that scores responses has its agreement with their labels."""
    rows = score_rows(data)
    return {**rows, **reliability(data, rows["label_agreement"])}


STATISTICS: tuple[Statistic, ...] = (
    kin_effect_rows,
    by_dataset("leaderboard", leaderboards),
    by_dataset("win_rates", win_rates),
    by_dataset("win_rates_scores", win_rates_from_scores),
    _leakage,
    self_preference,
    by_dataset("weighted_win_rates", weighted_win_rates),
    by_dataset("weighted_win_rates_by_category", weighted_win_rates_by_category),
    lambda data: {"controlled_win_rates": controlled_win_rates(data)},
    reference_rows,
    by_dataset("self_bias", self_biases),
    by_dataset("author_rankings", author_rankings),
    _diversity,
    probe_rows,
    _scores_and_health,
    lambda data: {"disputes": disputes(data)},
)
