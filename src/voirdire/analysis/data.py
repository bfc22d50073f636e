"""The input of every statistic: the tables, converted to arrays of integer codes.

Codes follow sorted names, so results do not depend on the order of the rows.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from voirdire.analysis.codes import Lookup, encode, numbers, slices
from voirdire.analysis.judges.costs import judge_costs
from voirdire.analysis.limits import MAX_CRITERIA, check_size
from voirdire.analysis.model_groups import family_codes, judge_groups
from voirdire.analysis.oracle import Oracle
from voirdire.analysis.scores.verdicts import NO_CRITERION, Scores, is_pass_fail, usual_scale
from voirdire.analysis.units import resampling_units
from voirdire.config.lineage import Lineage
from voirdire.config.sweep import SPARSE_DESIGNS
from voirdire.report.rows import Source
from voirdire.report.run import Run
from voirdire.stats.arrays import SLICE_ROWS, Codes, Floats, Mask
from voirdire.stats.bootstrap import ClusterBootstrap
from voirdire.stats.votes import Comparisons, Votes, combine_orders, score_differences
from voirdire.tables.crosscheck import distinct
from voirdire.tables.schema import Tables

MATCHED_ONLY = (
    "A matched design picks its pairs by outcome, so only the matched baseline may use them. "
    "Run with `pairs: all`."
)

_MAX_RANGES = 32

Pairs = TypeVar("Pairs", bound=Comparisons)


class AnalysisData:
    """The judgments and scores, with their lineage, ground truth and bootstrap resamples.

    A unit is a bootstrap cluster: one item, or all the items that share a `unit`. `kin` is a table
    of judges by models.
    """

    def __init__(
        self,
        tables: Tables,
        lineage: Lineage,
        *,
        seed: int,
        resamples: int,
        run: Run | None = None,
    ) -> None:
        self.tables, self.lineage, self.run, self.seed = tables, lineage, run, seed
        self.matched = tables.matched or (run is not None and run.design == "matched")
        self.sparse = tables.sparse or (run is not None and run.design in SPARSE_DESIGNS)
        self.usage = [u for u in run.usage if u.audited] if run else []
        self.costs = judge_costs(run) if run else tables.costs
        """Each judge's dollars for 1,000 calls, where that is known."""
        judged, scored = tables.judgments, tables.scores
        self.datasets = distinct([judged, scored], ["dataset"])
        planned = {usage.model for usage in self.usage}
        self.judges = sorted(planned.union(distinct([judged, scored], ["judge"])))
        self.models = distinct([judged, scored], ["first", "second", "model"])
        self.criteria = distinct([scored, tables.labels], ["criterion"])
        check_size(len(self.judges), len(self.models), len(self.datasets))
        self.links = [[lineage.link(j, m) for m in self.models] for j in self.judges]
        kin = [[link.relation in lineage.kin for link in row] for row in self.links]
        self.kin: Mask = np.array(kin, np.bool_).reshape(len(self.judges), len(self.models))

        self.judge_group = judge_groups(self.judges, lineage)
        """For each judge, the first judge that is the same model. Such variants are not peers."""

        self.family = family_codes(self.models, lineage)
        self.doubts: dict[tuple[str, str], str] = {}
        """By dataset and model, why unmarked labels are not used. `doubted_labels` finds these."""

        self._item_names = pa.array(distinct([judged, scored], ["item"]), pa.string())
        keys = [np.unique(self._keys(part)) for each in (judged, scored) for part in slices(each)]
        self._item_keys = np.unique(np.concatenate([np.empty(0, np.int64), *keys]))
        self.dataset_of_item: Codes = self._item_keys // max(len(self._item_names), 1)
        self._first_items = self.dataset_of_item.searchsorted(range(len(self.datasets) + 1))
        self._item_labels: dict[str, tuple[list[str], Codes]] = {}
        self.unit_of_item, strata = self._units(across_datasets=True)
        self._strata = len(strata)
        self.resamples = ClusterBootstrap(strata, resamples, seed)

    def covering(self, *judgments: pa.Table) -> "AnalysisData":
        """The same data with codes that also cover these judgments, whose items it may lack."""
        joined = pa.concat_tables([self.tables.judgments, *judgments], promote_options="default")
        tables = replace(self.tables, judgments=joined)
        data = AnalysisData(tables, self.lineage, seed=self.seed, resamples=self.resamples.count)
        data.doubts = self.doubts
        return data

    def item_name(self, item: int) -> str:
        return str(self._item_names[int(self._item_keys[item]) % len(self._item_names)].as_py())

    def criterion_name(self, criterion: int) -> str | None:
        """The name of a criterion, or None for the overall score."""
        return self.criteria[criterion] if criterion >= 0 else None

    def items(self, table: pa.Table) -> Codes:
        """The code of each row's item, or -1 if no judge rated that item."""
        index = Lookup(self._item_keys, np.arange(len(self._item_keys), dtype=np.float64))
        codes = (np.nan_to_num(index(self._keys(part)), nan=-1) for part in slices(table))
        return np.concatenate([np.empty(0, np.int64), *(each.astype(np.int64) for each in codes)])

    def item_labels(self, column: str) -> tuple[list[str], Codes]:
        """The names in a column of the items table, and each item's code among them, or -1."""
        if column not in self._item_labels:
            item = self.items(self.tables.items)
            rows = self.tables.items.select([column]).filter(item >= 0)
            names, codes = distinct([rows], [column]), np.full(len(self._item_keys), -1)
            codes[item[item >= 0]] = encode(rows[column], names)
            self._item_labels[column] = names, codes
        return self._item_labels[column]

    @cached_property
    def votes(self) -> Votes:
        return self.votes_in(self.tables.judgments)

    def votes_in(self, table: pa.Table) -> Votes:
        """The votes in a table of judgments, whose items, judges and models must be known here."""
        item = self.items(table).astype(np.int32)
        judge = encode(table["judge"], self.judges).astype(np.int32)
        first, second = (
            encode(table[n], self.models).astype(np.int32) for n in ("first", "second")
        )
        ok = (encode(table["status"], ["ok"]) == 0) & (first != second)
        p_first, p_second = numbers(table["p_first"]), numbers(table["p_second"])
        # Votes are sorted by item, so those of each range of items can be combined apart.
        ranges = min(len(table) // SLICE_ROWS + 1, _MAX_RANGES)
        in_range = (item // (len(self._item_keys) // ranges + 1)).clip(0).astype(np.int8)
        # Each part is copied into place at once. The room that is left over is never touched.
        columns, size = dict[str, Any](), 0
        for rows in (np.flatnonzero(ok & (in_range == k)) for k in range(ranges)):
            i, j, a, b = (each[rows].astype(np.int64) for each in (item, judge, first, second))
            part = combine_orders(i, j, a, b, p_first[rows], p_second[rows])
            columns = columns or {k: np.empty(len(ok), x.dtype) for k, x in vars(part).items()}
            for name, values in vars(part).items():
                columns[name][size : size + len(part)] = values
            size += len(part)
        return Votes(**{name: column[:size] for name, column in columns.items()})

    def kin_side(self, votes: Comparisons) -> Floats:
        """1 where only `a` is the judge's kin, -1 where only `b` is, and otherwise NaN."""
        side = 1.0 * self.kin[votes.judge, votes.a] - self.kin[votes.judge, votes.b]
        return np.where(side == 0, np.nan, side)

    @cached_property
    def verdicts(self) -> Scores:
        """The scores of every criterion, with those that failed."""
        return self.verdicts_in(self.tables.scores)

    @cached_property
    def overall_verdicts(self) -> Scores:
        """The overall scores, with those that failed."""
        return self.verdicts.overall()

    @cached_property
    def scores(self) -> Scores:
        """The usable overall scores."""
        return self.overall_verdicts.usable()

    def verdicts_in(self, table: pa.Table) -> Scores:
        """The scores in a table, of the items, judges and models that are known here."""
        # Beyond this limit, the square of a difference would overflow.
        score = np.clip(numbers(table["score"]), -1e150, 1e150)
        judge, model = encode(table["judge"], self.judges), encode(table["model"], self.models)
        item, criterion = self.items(table), encode(table["criterion"], self.criteria)
        rated = (model * len(self.judges) + judge) * len(self._item_keys) + item
        rows = np.argsort(rated * (len(self.criteria) + 1) + criterion)
        rows = rows[np.minimum.reduce([item, judge, model])[rows] >= 0]
        return Scores(item, judge, model, criterion, score).take(rows)

    @cached_property
    def score_scales(self) -> Floats:
        """For each judge, the two ends of the scale that its scores seem to be on."""
        scores = self.verdicts.usable()
        ends = [usual_scale(scores.score[scores.judge == k]) for k in range(len(self.judges))]
        return np.array(ends, np.float64).reshape(-1, 2)

    @cached_property
    def listed_criteria(self) -> list[int]:
        """The criteria that get rows of their own: the commonest of those that were scored."""
        counts = np.bincount(self.verdicts.criterion + 1)[1:]
        commonest = np.argsort(-counts, kind="stable")[:MAX_CRITERIA]
        return sorted(commonest[counts[commonest] > 0].tolist())

    @cached_property
    def has_pass_fail_criteria(self) -> bool:
        scores = self.verdicts.score[self.verdicts.criterion != NO_CRITERION]
        return bool(len(scores)) and is_pass_fail(scores[~np.isnan(scores)])

    @cached_property
    def differences(self) -> Comparisons:
        """The difference between each two scores that one judge gave on one item."""
        scores = self.scores
        return score_differences(scores.item, scores.judge, scores.model, scores.score)

    def rows_of(self, item: Codes, dataset: int) -> slice:
        """Where one dataset's rows are in a sorted column of items."""
        return slice(*item.searchsorted(self._first_items[dataset : dataset + 2]).tolist())

    def voted_on(self, votes: Comparisons) -> Mask:
        """Judges by models: whether the judge has a vote on the model."""
        voted = np.zeros(self.kin.shape, np.bool_)
        voted[votes.judge, votes.a] = voted[votes.judge, votes.b] = True
        return voted

    @property
    def has_oracle(self) -> bool:
        return bool(len(self.labels.keys) or len(self.correct.keys))

    def oracle(self, pairs: Comparisons) -> Floats:
        """1 where the oracle prefers `a`, 0 where `b`, 0.5 for a draw and NaN if unknown."""
        item, a, b = pairs.item, pairs.a, pairs.b
        votes = self.ground_truth.votes(item, a, b)
        if self.doubts:
            doubted = np.array(
                [[(d, m) in self.doubts for m in self.models] for d in self.datasets]
            )
            either = doubted[self.dataset_of_item[item], np.array([a, b])].any(axis=0)
            votes[either & self.ground_truth.is_unmarked(item, a, b)] = np.nan
        return votes

    def length_gap(self, pairs: Comparisons) -> Floats:
        """The log of the ratio of a's length to b's, in characters. NaN if a text is missing."""
        start = pairs.item * len(self.models)
        return self.log_length(start + pairs.a) - self.log_length(start + pairs.b)

    def pair_keys(self, item: Codes, a: Codes, b: Codes) -> Codes:
        return self.ground_truth.pair_keys(item, a, b)

    @cached_property
    def ground_truth(self) -> Oracle:
        return Oracle(self.tables, self.models, self.items)

    @property
    def labels(self) -> Lookup:
        """The labels' vote for `a`, by `pair_keys`."""
        return self.ground_truth.labels

    @property
    def correct(self) -> Lookup:
        """The overall label of each response, keyed as in `by_response`."""
        return self.ground_truth.correct

    def by_response(self, values: Floats) -> Lookup:
        """Values for the rows of the responses table, keyed by item * models + model."""
        table = self.tables.responses
        item, model = self.items(table), encode(table["model"], self.models)
        known = (item >= 0) & (model >= 0) & ~np.isnan(values)
        return Lookup((item * len(self.models) + model)[known], values[known])

    @cached_property
    def pooled(self) -> "DatasetView":
        """The view of all datasets together."""
        return DatasetView(self, None)

    @cached_property
    def separately(self) -> "AnalysisData":
        """The same data with no unit shared by datasets, so that none affects another's rows."""
        unit, strata = self._units(across_datasets=False)
        if len(strata) == self._strata:
            return self
        data = copy(self)
        data.unit_of_item, data._strata = unit, len(strata)
        data.resamples = ClusterBootstrap(strata, self.resamples.count, self.seed)
        vars(data).update(votes=self.votes, pooled=DatasetView(data, None))
        return data

    def views(self) -> Iterator["DatasetView"]:
        """Each dataset, then all of them pooled if there are several."""
        yield from (DatasetView(self.separately, name) for name in self.datasets)
        if len(self.datasets) > 1:
            yield self.pooled

    @cached_property
    def roster(self) -> tuple[Mask, Mask]:
        """The judges and the models that each dataset has rows for, failed rows included."""
        judges = np.zeros((len(self.datasets), len(self.judges)), np.bool_)
        models = np.zeros((len(self.datasets), len(self.models)), np.bool_)
        tables = self.tables
        for table, columns in (tables.judgments, ["first", "second"]), (tables.scores, ["model"]):
            dataset = encode(table["dataset"], self.datasets)
            judges[dataset, encode(table["judge"], self.judges)] = True
            for column in columns:
                models[dataset, encode(table[column], self.models)] = True
        return judges, models

    @cached_property
    def log_length(self) -> Lookup:
        return self.by_response(np.log1p(numbers(pc.utf8_length(self.tables.responses["text"]))))

    def _keys(self, table: pa.Table) -> Codes:
        dataset = encode(table["dataset"], self.datasets)
        item = encode(table["item"], self._item_names)
        return np.where((dataset >= 0) & (item >= 0), dataset * len(self._item_names) + item, -1)

    def _units(self, *, across_datasets: bool) -> tuple[Codes, dict[str, int]]:
        name = self._item_keys % max(len(self._item_names), 1)
        repeated = across_datasets and len(name) > len(self._item_names)
        prompt = self.item_labels("prompt")[1] if repeated else np.full(len(name), -1)
        unit = self.item_labels("unit")[1]
        if not across_datasets:
            name = np.arange(len(name))
            unit = np.where(unit < 0, unit, unit + self.dataset_of_item * len(unit))
        return resampling_units(self.datasets, self.dataset_of_item, name, unit, prompt)


class DatasetView:
    """The part of the data that belongs to one dataset, or all of it if `dataset` is None."""

    def __init__(self, data: AnalysisData, dataset: str | None) -> None:
        self.data, self.dataset = data, dataset
        self._code = None if dataset is None else data.datasets.index(dataset)
        chosen = slice(None) if self._code is None else [self._code]
        judges, models = (table[chosen].any(axis=0) for table in data.roster)
        self.judges: list[int] = np.flatnonzero(judges | (dataset is None)).tolist()
        self.models: list[int] = np.flatnonzero(models).tolist()

    @cached_property
    def has_item(self) -> Mask:
        dataset = self.data.dataset_of_item
        return np.ones(len(dataset), np.bool_) if self._code is None else dataset == self._code

    @cached_property
    def matched_votes(self) -> Votes:
        """The votes for the matched baseline, which may use them whatever the design."""
        return self.select(self.data.votes)

    @cached_property
    def votes(self) -> Votes:
        votes = self.matched_votes
        return votes.take(np.zeros(len(votes), np.bool_)) if self.data.matched else votes

    @cached_property
    def differences(self) -> Comparisons:
        return self.select(self.data.differences)

    def select(self, pairs: Pairs) -> Pairs:
        """The rows of `pairs` that belong to this view."""
        return pairs if self._code is None else pairs.take(self.rows_of(pairs.item))

    def rows_of(self, item: Codes) -> slice:
        """Where this view's rows are in a sorted column of items."""
        return slice(None) if self._code is None else self.data.rows_of(item, self._code)

    @cached_property
    def rated_by(self) -> tuple[Mask, Mask]:
        """Whether each judge has votes here, and whether it has scores that can stand for votes."""
        voted, scored = (
            np.bincount(each.judge, minlength=len(self.data.judges)) > 0
            for each in (self.votes, self.differences)
        )
        return voted, scored

    def source(self, judge: int | slice = slice(None)) -> Source:
        """What a judge's figures, or the panel's, rest on: votes, unless there are only scores."""
        voted, scored = self.rated_by
        return "scores" if scored[judge].any() and not voted[judge].any() else "votes"

    def votes_from(self, source: Source) -> Comparisons:
        """The judges' votes or, from scores, votes in which the higher score wins."""
        if source == "votes":
            return self.votes
        return replace(self.differences, value=0.5 + np.sign(self.differences.value) / 2)

    def explain(self, reason: str) -> str:
        """Return `reason`, or the overriding one if a matched design rules out these votes."""
        return MATCHED_ONLY if self.data.matched else reason
