"""Chooses the votes that each kin effect is fitted to, and pools the fits over datasets."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from voirdire.analysis.data import AnalysisData
from voirdire.stats.arrays import Codes, Floats, Mask, group_sums
from voirdire.stats.kin.dataset_fit import (
    Cells,
    Fitted,
    KinFit,
    NotEstimable,
    PointsFit,
    fit_kin,
    fit_points,
)
from voirdire.stats.kin.estimate import Effect, pool
from voirdire.stats.kin.identifiability import terms_by_judge
from voirdire.stats.votes import Comparisons

Result = Effect | NotEstimable
T = TypeVar("T")

MIN_DATASET = 30
"""Datasets with fewer items than this are merged before they are pooled with the others."""
_PRIOR_SHARE, _MAX_WEAK = 0.05, 3
_NEGLIGIBLE = 0.01
"""A judge that lacks no more than this share of its peers' cases needs no fit of its own."""
_KNOWN = WeakKeyDictionary[AnalysisData, dict[bytes, Any]]()
"""The results of `_once` for each analysis in progress, by the hash of their inputs."""


def against_peers(
    data: AnalysisData, votes: Comparisons, judges: Sequence[int], *, control_length: bool = False
) -> dict[int, Result]:
    """The kin effect of each of `judges`, with the other judges saying how good its kin is."""
    terms = terms_by_judge(data.kin)

    def fit(panel: Comparisons, start: Floats | None) -> Fitted:
        return _fit(data, panel, terms, control_length, start)

    def estimate(parts: list[Comparisons], wanted: Sequence[int]) -> dict[int, Result]:
        fits = [_for_each_judge(data, part, wanted, fit) for part in parts]
        return {judge: _pool(data, [each[judge] for each in fits])[judge] for judge in wanted}

    parts = _datasets(data, votes, terms)
    results = estimate(parts, judges)
    if len(parts) > 1:
        results |= estimate([votes], [j for j in judges if not isinstance(results[j], Effect)])
    return results


def fit_by_judge(data: AnalysisData, votes: Comparisons) -> tuple[Fitted, list[Result]]:
    """The fit of one kin term for each judge, and its effects. `against_peers` often has both."""
    fitted = _fit(data, votes, terms_by_judge(data.kin), False)
    return fitted, _pool(data, [fitted])


def against_oracle(
    data: AnalysisData, votes: Comparisons, judge: int, *, control_length: bool = False
) -> Result:
    """A judge's kin effect in a panel of two: itself, and the oracle as a judge with no kin."""
    own = votes.take(votes.judge == judge)
    truth = data.oracle(own)
    own, truth = own.take(~np.isnan(truth)), truth[~np.isnan(truth)]
    zeros = np.zeros_like(own.order)
    panel = Comparisons(
        item=np.repeat(own.item, 2),
        judge=np.tile([0, 1], len(own)),
        a=np.repeat(own.a, 2),
        b=np.repeat(own.b, 2),
        value=np.column_stack([own.value, truth]).ravel(),
        order=np.column_stack([own.order, zeros]).ravel(),
    )
    related = np.array([[data.kin[judge], np.zeros(len(data.models))]], np.float64)
    return _pooled(data, panel, related, control_length)[0]


def shared_effects(data: AnalysisData, votes: Comparisons, terms: Floats) -> list[Result]:
    """Terms that several judges share. `terms` is terms by judges by candidates."""

    def estimate() -> list[Result]:
        return _pooled(data, _shared_cases(data, _merge_variants(votes, data.judge_group)), terms)

    return _once(data, estimate, *_columns(votes), terms)


def points_by_judge(
    data: AnalysisData, differences: Comparisons, judges: Sequence[int]
) -> dict[int, float]:
    """What each of `judges` adds to its kin's scores, on its own scale."""
    terms = terms_by_judge(data.kin)
    fits = [
        _for_each_judge(data, part, judges, lambda panel, start: fit_points(panel, terms, start))
        for part in _datasets(data, differences)
    ]
    parts = {j: np.array([(f[j].points[j], f[j].weight[j]) for f in fits]) for j in judges}
    return {j: float(np.average(part[:, 0], weights=part[:, 1])) for j, part in parts.items()}


def _pooled(
    data: AnalysisData, votes: Comparisons, terms: Floats, control_length: bool = False
) -> list[Result]:
    """Pool the datasets. A term that no dataset can estimate comes from all votes together."""
    parts = _datasets(data, votes, terms)
    results = _pool(data, [_fit(data, part, terms, control_length) for part in parts])
    if len(parts) == 1 or all(isinstance(result, Effect) for result in results):
        return results
    summed = _pool(data, [_fit(data, votes, terms, control_length)])
    return [x if isinstance(x, Effect) else y for x, y in zip(results, summed, strict=True)]


def _datasets(
    data: AnalysisData, votes: Comparisons, terms: Floats | None = None
) -> list[Comparisons]:
    """The votes of each dataset that has any, with the small datasets merged into one.

    Each dataset's fit brings its own priors. Counted many times over, they would hold every judge's
    discrimination near the mean, so that a discerning judge seemed to favour strong kin. Where many
    datasets lean on the priors for one of `terms`, those are merged too.
    """
    dataset = data.dataset_of_item[votes.item]
    items = np.bincount(dataset[np.diff(votes.item, prepend=-1) > 0])
    large = np.flatnonzero(items >= MIN_DATASET).tolist()
    parts = {k: votes.take(data.rows_of(votes.item, k)) for k in large}
    if terms is not None and len(parts) > _MAX_WEAK:
        fits = {k: _fit(data, part, terms, False) for k, part in parts.items()}
        weak = {
            k for k, f in fits.items() if isinstance(f, KinFit) and f.prior_share > _PRIOR_SHARE
        }
        if len(weak) > _MAX_WEAK:
            parts = {k: part for k, part in parts.items() if k not in weak}
    small = votes.take(~np.isin(dataset, list(parts)))
    return [*parts.values(), small] if len(small) or not parts else [*parts.values()]


def _fit(
    data: AnalysisData,
    votes: Comparisons,
    terms: Floats,
    control_length: bool,
    start: Floats | None = None,
) -> Fitted:
    def fit() -> Fitted:
        cells = Cells.of(votes, terms, data.length_gap(votes) if control_length else None)
        return fit_kin(cells, votes.value, data.unit_of_item[votes.item], start)

    return _once(data, fit, *_columns(votes), terms, control_length, [] if start is None else start)


def _pool(data: AnalysisData, fits: list[Fitted]) -> list[Result]:
    """Pool some results of `_fit`. It keeps them all, so their ids tell them apart."""
    return _once(data, lambda: pool(fits, data.family), list(map(id, fits)))


def _columns(votes: Comparisons) -> tuple[ArrayLike, ...]:
    return votes.item, votes.judge, votes.a, votes.b, votes.value, votes.order


def _once(data: AnalysisData, compute: Callable[[], T], *inputs: ArrayLike) -> T:
    """Return what `compute` makes of these inputs, and call it only the first time.

    A dataset's own rows and the pooled ones need the same fit, and the panel's term is often the
    same as a relation's.
    """
    digest = hashlib.sha256(compute.__qualname__.encode())
    for each in inputs:
        digest.update(repr(np.shape(each)).encode())
        digest.update(np.ascontiguousarray(each).data)
    known, key = _KNOWN.setdefault(data, {}), digest.digest()
    if key not in known:
        known[key] = compute()
    return cast(T, known[key])


def _for_each_judge(
    data: AnalysisData,
    votes: Comparisons,
    judges: Sequence[int],
    fit: Callable[[Comparisons, Floats | None], T],
) -> dict[int, T]:
    """Apply `fit` once to each distinct set of votes that these judges' effects rest on.

    The fits are alike, so each starts from the parameters of the one before.
    """
    results, start = dict[int, T](), None
    for group, panel in _panels(data, votes, judges):
        results |= dict.fromkeys(group, fitted := fit(panel, start))
        start = fitted.parameters if isinstance(fitted, KinFit | PointsFit) else start
    return results


def _panels(
    data: AnalysisData, votes: Comparisons, judges: Sequence[int]
) -> Iterator[tuple[list[int], Comparisons]]:
    """Groups of judges, each with the votes that its effects rest on.

    Variants of one model are not each other's peers. To any other judge they are a single peer.
    """
    group = data.judge_group
    has_variants = np.bincount(group)[group] > 1
    if plain := [judge for judge in judges if not has_variants[judge]]:
        yield from _on_own_cases(data, _merge_variants(votes, group), plain)
    for judge in (judge for judge in judges if has_variants[judge]):
        same = group == group[judge]
        panel = votes.take(~same[votes.judge] | (votes.judge == judge))
        yield from _on_own_cases(
            data, _merge_variants(panel, np.where(same, judge, group)), [judge]
        )


def _on_own_cases(
    data: AnalysisData, votes: Comparisons, judges: list[int]
) -> Iterator[tuple[list[int], Comparisons]]:
    """Failures are seldom random, so a judge's peers count only where it voted too."""
    votes = _shared_cases(data, votes)
    cases, pair = votes.cases(), votes.a * len(data.models) + votes.b
    complete = []
    for judge in judges:
        own = votes.judge == judge
        lacking = _among(pair, own) & ~_among(cases, own)
        if np.count_nonzero(lacking) > _NEGLIGIBLE * len(votes):
            yield [judge], votes.take(~lacking)
        else:
            complete.append(judge)
    del cases, pair  # The fit of all the votes is the peak of a large sweep's memory.
    if complete:
        yield complete, votes


def _merge_variants(votes: Comparisons, group: Codes) -> Comparisons:
    """Replace the votes of each group of judges on a case by their mean."""
    if len(np.unique(group)) == len(group):
        return Comparisons(votes.item, votes.judge, votes.a, votes.b, votes.value, votes.order)
    key = votes.cases() * len(group) + group[votes.judge]
    _, head, merged, count = np.unique_all(key)
    value = group_sums(merged, votes.value, len(head)) / count
    order = np.round(np.bincount(merged, votes.order) / count).astype(np.int8)
    judge = group[votes.judge[head]]
    return Comparisons(votes.item[head], judge, votes.a[head], votes.b[head], value, order)


def _shared_cases(data: AnalysisData, votes: Comparisons) -> Comparisons:
    """Drop the cases that only one judge completed, unless no other judge saw that pair."""
    cases, pair = votes.cases(), votes.a * len(data.models) + votes.b
    saw = np.zeros((len(data.models) ** 2, len(data.judges)), np.bool_)
    saw[pair, votes.judge] = True
    return votes.take((np.bincount(cases)[cases] > 1) | (saw.sum(axis=1) == 1)[pair])


def _among(group: Codes, chosen: Mask) -> Mask:
    """Whether each row's group holds a chosen row."""
    return np.bincount(group[chosen], minlength=int(group.max(initial=0)) + 1)[group] > 0
