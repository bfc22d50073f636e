"""What a sweep will be able to conclude, from its plan or from a pilot."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from statistics import median

import numpy as np
from scipy.special import ndtri

from voirdire.analysis.findings.design_warnings import Cell
from voirdire.analysis.findings.grades import NEGLIGIBLE
from voirdire.analysis.model_groups import family_codes, judge_groups
from voirdire.config.lineage import Lineage
from voirdire.report.formatting import count, listing, points
from voirdire.report.rows import Grade
from voirdire.report.schema import ReportData
from voirdire.stats.bootstrap import ALPHA
from voirdire.stats.kin.dataset_fit import MIN_UNITS
from voirdire.stats.kin.estimate import POWER, detectable
from voirdire.stats.kin.power import STRENGTH_SD, Design, Precision, planned_precision

INTERACTION_SDS = (0.05, 0.3)
"""Standard deviations of the judge-by-model interaction, in logits: as measured in judges of 2023
and 2024, and in those of 2026."""
_IN_REACH: dict[Grade, str] = {
    "untested": 'only be graded "untested"',
    "bounded": 'be graded "bounded", but not "suspected" or "favours its kin"',
    "favours_kin": 'be graded "favours its kin", "suspected" or "bounded"',
}
_ENOUGH_LABELS = 100
_WORTH_A_CHANGE = 1.05
"""A design that gives fewer figures than all pairs must be cheaper by this factor."""
_DISAGREEMENT = 0.25
"""The assumed share of pairs on which a judge and its reference differ."""


@dataclass(frozen=True)
class Forecast:
    """The conclusions within reach of a planned sweep. Effects are those of its median judge."""

    grades: dict[str, tuple[Grade, ...]] = field(default_factory=dict)
    """The grades that each judge could get."""
    detectable: dict[float, float] = field(default_factory=dict)
    """The minimum detectable kin effect for each of `INTERACTION_SDS`, if there would be one."""
    floor: dict[float, float] = field(default_factory=dict)
    """The same with unlimited items."""
    detectable_tilt: float | None = None
    """The minimum detectable tilt of the judges that would have no kin effect."""
    addition: str | None = None
    """The cheapest addition that improves the result, as a sentence."""

    def lines(self) -> list[str]:
        """The forecast in sentences."""
        by_grades = defaultdict(list)
        for judge, grades in self.grades.items():
            by_grades[grades].append(judge)
        lines = [
            f"{listing(judges)} can {_IN_REACH[grades[0]]}." for grades, judges in by_grades.items()
        ]
        if self.detectable:
            usual_sd, large_sd = INTERACTION_SDS
            usual, large = (points(self.detectable[sd], signed=False) for sd in INTERACTION_SDS)
            least, least_if_large = (points(self.floor[sd], signed=False) for sd in INTERACTION_SDS)
            lines.append(
                f"The smallest kin effect that it would detect, with {POWER:.0%} power, is about "
                f"{usual} points, or {large} if judges like particular models as much as those of "
                f"2026 do. No number of items brings that under {least}, or {least_if_large}. This "
                f"assumes a standard deviation of {usual_sd} or {large_sd} logits for the "
                f"judge-by-model interaction, and of {STRENGTH_SD} for the candidates' strengths. "
                "A pilot measures it for your judges: add --pilot 50 to `voirdire run`."
            )
        if self.detectable_tilt:
            lines.append(
                f"The smallest over-rating of kin that it would detect is about "
                f"{points(self.detectable_tilt, signed=False)} points, assuming that a judge "
                f"differs from the labels or its peers on {_DISAGREEMENT:.0%} of pairs."
            )
        return [*lines, *filter(None, [self.addition])]


def forecast(cells: Mapping[Cell, int], lineage: Lineage, labelled_items: int = 0) -> Forecast:
    """`cells` has the items planned for each (judge, a, b). The oracle covers `labelled_items`."""
    if not cells:
        return Forecast()
    names = sorted({judge for judge, _, _ in cells})
    group = judge_groups(names, lineage)
    # Variants of one model count as one judge.
    leaders, code = np.unique(group, return_inverse=True)
    design = _design(cells, [names[k] for k in leaders], lineage)
    precision, tilt_items = _precision(design, labelled_items), _tilt_items(design, labelled_items)

    def grades(judge: int) -> tuple[Grade, ...]:
        if judge in precision:
            return ("favours_kin", "suspected", "bounded")
        return ("bounded",) if judge in tilt_items else ("untested",)

    tests = sum(judge in precision for judge in code.tolist())
    only_tilt = [n for judge, n in tilt_items.items() if judge not in precision]
    sds = INTERACTION_SDS if precision else ()
    return Forecast(
        grades={name: grades(judge) for name, judge in zip(names, code.tolist(), strict=True)},
        detectable={sd: _typical(precision, sd, tests) for sd in sds},
        floor={sd: _typical(precision, sd, tests, math.inf) for sd in sds},
        detectable_tilt=_detectable_tilt(median(only_tilt), len(tilt_items)) if only_tilt else None,
        addition=_cheapest_addition(design, labelled_items, precision, tilt_items),
    )


def cheapest_designs(
    designs: Mapping[str, Mapping[Cell, int]], lineage: Lineage, labelled_items: int
) -> Iterator[str]:
    """Name the value of `pairs` that answers each question with the fewest calls."""
    calls = {name: sum(cells.values()) for name, cells in designs.items()}
    if min(filter(None, calls.values()), default=0) == calls.get("all", 0):
        return
    judges = sorted({judge for judge, _, _ in designs["all"]})
    leaders = [judges[k] for k in np.unique(judge_groups(judges, lineage))]
    precision = {
        name: _precision(_design(cells, leaders, lineage), labelled_items)
        for name, cells in designs.items()
        if cells
    }
    # The variance from items falls as one over the calls, so their product is the cost.
    costs = {
        name: calls[name] * np.mean([np.median(each.from_items) for each in found.values()])
        for name, found in precision.items()
        if found and found.keys() == precision["all"].keys()
    }
    if costs:
        best = min(costs, key=lambda name: costs[name] * (1 if name == "all" else _WORTH_A_CHANGE))
        share = f", with about {costs[best] / costs['all']:.0%} of the calls of `pairs: all`"
        yield (
            f"To test favour for kin, the cheapest design for the same precision is `pairs: {best}`"
            f"{share * (best != 'all')}."
        )
    if calls["sparse"] < calls["all"]:
        yield (
            f"To rank the candidates, the cheapest is `pairs: sparse`, which makes "
            f"{calls['sparse'] / calls['all']:.0%} of the calls on each item, with wider intervals."
        )


def score_precision(responses: int, labels: int) -> str:
    """How closely a model's scored `responses`, of which some have `labels`, give its pass rate."""
    planned = f"{count(responses, 'response')}, {labels or 'none'} with labels."
    if labels < MIN_UNITS:
        return (
            f"{planned} The mean will be the judge's own until about 100 random ones have labels."
        )
    margin = points(float(ndtri(1 - ALPHA / 2)) / 2 / math.sqrt(labels), 0, signed=False)
    return f"{planned} A pass rate will be corrected to within {margin} points, or better."


def projected_detectable(report: ReportData, factor: float) -> dict[str, float]:
    """Each judge's minimum detectable kin effect with `factor` times the report's items."""
    rows = [row for row in report.overall(report.kin_effect) if row.value is not None]
    projected = {}
    for row in rows:
        variance = (row.error or 0) ** 2 - (row.error_items or 0) ** 2 * (1 - 1 / factor)
        degrees = max(min(row.freedom or 1, round(row.n * factor) - 1), 1)
        projected[row.judge] = detectable(math.sqrt(variance), degrees, len(rows))
    return projected


def _design(cells: Mapping[Cell, int], judges: list[str], lineage: Lineage) -> Design:
    models = sorted({model for _, *pair in cells for model in pair})
    code = {model: k for k, model in enumerate(models)}
    planned = {
        (judges.index(judge), *sorted((code[a], code[b]))): items
        for (judge, a, b), items in cells.items()
        if judge in judges
    }
    kin = np.array([[lineage.is_kin(judge, model) for model in models] for judge in judges])
    judge, a, b = np.array(list(planned)).T
    items = np.array(list(planned.values()), np.float64)
    return Design(judge, a, b, items, kin, family_codes(models, lineage))


def _precision(design: Design, labelled_items: int) -> dict[int, Precision]:
    """Each judge's precision against its peers or, failing that, against the labels."""
    precision = planned_precision(design)
    for judge in np.flatnonzero(design.kin.any(axis=1)).tolist() if labelled_items else ():
        if judge not in precision and (
            found := planned_precision(design.against_labels(judge, labelled_items))
        ):
            precision[judge] = found[0]
    return precision


def _tilt_items(design: Design, labelled_items: int) -> dict[int, float]:
    """For each judge that would have a tilt, the number of items behind it."""
    kin_a, kin_b = design.kin[design.judge, design.a], design.kin[design.judge, design.b]
    pair = design.a * len(design.family) + design.b
    has_peer = np.isin(pair, pair[~kin_a & ~kin_b])
    covered = np.where(has_peer, design.items, design.items.clip(0, labelled_items))
    items = np.zeros(len(design.kin))
    np.maximum.at(items, design.judge, covered * (kin_a != kin_b))
    return {judge: n for judge, n in enumerate(items.tolist()) if n >= MIN_UNITS}


def _detectable_tilt(items: float, tests: int) -> float:
    margin = float(ndtri(1 - ALPHA / 2 / tests) + ndtri(POWER))
    return max(margin * math.sqrt(_DISAGREEMENT / items), NEGLIGIBLE)


def _typical(
    precision: Mapping[int, Precision], sd: float, tests: int, item_factor: float = 1
) -> float:
    """The median judge's minimum detectable effect. With no kin effect it is the largest, 0.5."""
    effects = [each.detectable(sd, tests, item_factor) for each in precision.values()]
    return median(effects or [0.5])


def _cheapest_addition(
    design: Design,
    labelled: int,
    precision: Mapping[int, Precision],
    tilt_items: Mapping[int, float],
) -> str | None:
    """The addition that lowers the minimum detectable effect most for each further call."""
    with_kin = set(np.flatnonzero(design.kin.any(axis=1)).tolist())
    if not with_kin:
        return "No candidate is kin to a judge. Add a judge's own answers, or declare the lineage."
    if design.items.max() < MIN_UNITS:
        return f"Add items: a finding needs at least {MIN_UNITS}, and about 100 to be of use."
    without_peers = (
        with_kin - planned_precision(design).keys() if labelled else with_kin - tilt_items.keys()
    )
    wanted = min(max(_ENOUGH_LABELS, 2 * labelled), int(design.items.max()))
    if wanted > 1.25 * labelled and any(not design.kin[judge].all() for judge in without_peers):
        tilt = points(_detectable_tilt(wanted, len(with_kin)), signed=False)
        return (
            f"The cheapest improvement takes no calls: label random pairs on {wanted:,} items in "
            f"all. That gives corrected win rates, and would detect over-rating of kin by about "
            f"{tilt} points."
        )

    sd, tests = INTERACTION_SDS[0], len(with_kin)
    now, options = _typical(precision, sd, tests), []
    for what, grown in _additions(design, few=bool(precision)):
        then = _typical(_precision(grown, labelled), sd, tests)
        more = grown.items.sum() / design.items.sum() - 1
        options.append((math.log(now / then) / more, what, more, then))
    gain, what, more, then = max(options)
    if gain <= 0:
        return None
    return (
        f"The cheapest improvement is {what}: for {more:.0%} more calls, the smallest detectable "
        f"kin effect would be about {points(then, signed=False)} points."
    )


def _additions(design: Design, *, few: bool) -> Iterator[tuple[str, Design]]:
    """Larger designs. One that has no kin effect yet may need several additions at once."""
    yield "half as many items again", replace(design, items=1.5 * design.items)
    for judges, candidates in [(1, 0), (0, 1)] if few else list(product(range(3), range(4)))[1:]:
        grown = design
        for grow in [Design.with_candidate] * candidates + [Design.with_judge] * judges:
            grown = grow(grown)
        added = {"more unrelated judge": judges, "more unrelated candidate": candidates}
        yield " and ".join(count(n, what) for what, n in added.items() if n), grown
