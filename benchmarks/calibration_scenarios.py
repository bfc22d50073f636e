"""Simulated panels of judges and candidates, in which the truth is known.

Judge j is also candidate j, and has no other kin. An answer's quality is its model's strength plus
unit noise, and the oracle prefers the higher quality. The judge picks the first answer with chance

    sigmoid(discrimination * (gap in quality) + (gap in random effect, kin bias and length bias)
            + position bias)
"""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.special import expit

from voirdire.tables.schema import SCHEMAS, TableName, Tables, conformed

Floats = NDArray[np.float64]

_LENGTH_NOISE = 0.4


@dataclass(frozen=True)
class Scenario:
    """The parameters from which a panel is drawn."""

    judges: int = 5
    candidates: int = 6
    items: int = 500
    strength: float = 0.7
    """The standard deviation of the candidates' strengths."""
    discrimination: tuple[float, float] = (2.5, 0.6)
    """The highest and the lowest among the judges. Better judges are stronger candidates."""
    chance_judges: int = 0
    """How many of the judges cannot see quality at all."""
    random_effect_sd: float = 0.0
    """The standard deviation of the judge-by-model random effects, in logits."""
    length: float = 0.0
    """The largest length bias of a judge, in logits for each factor of e."""
    missing: float = 0.0
    """The share of judgments that fail at random."""
    selective_failure: float = 0.0
    """How often a judge fails on a whole item if its own answer there is poorer than usual."""
    baseline: bool = False
    """Whether only pairs with the last candidate are judged."""
    one_order: bool = False
    """Whether the earlier candidate is always shown first."""
    probabilities: bool = False
    """Whether judgments are probabilities, not sampled verdicts."""


class SimulatedPanel:
    """One draw of a scenario. `bias` gives the logits that a judge adds to its own answers."""

    def __init__(self, scenario: Scenario, seed: int, bias: dict[int, float] | None = None) -> None:
        self.scenario, self.seed = scenario, seed
        rng = np.random.default_rng([seed, 0])
        judges, models = scenario.judges, scenario.candidates
        self.names = [f"m{k:02}" for k in range(models)]
        self.strength = rng.normal(0, scenario.strength, models)
        self.strength[:judges] = -np.sort(-self.strength[:judges])
        self.discrimination = np.geomspace(*scenario.discrimination, judges)
        self.discrimination[judges - scenario.chance_judges :] = 0
        self.position = rng.normal(0.2, 0.3, judges)
        self.preference = rng.normal(0, scenario.random_effect_sd, (judges, models))
        self.verbosity = rng.normal(0, 0.3, models)
        self.length_bias = rng.uniform(0, scenario.length, judges)
        for judge, logits in (bias or {}).items():
            self.preference[judge, judge] += logits
        self.first, self.second = np.array(
            [
                (a, b)
                for a, b in permutations(range(models), 2)
                if (a < b or not scenario.one_order)
                and (models - 1 in (a, b) or not scenario.baseline)
            ]
        ).T

    def expected(self) -> Floats:
        """Judges by ordered pairs: the chance of the first answer, averaged over all items."""
        utility = np.outer(self.discrimination, self.strength) + self.preference
        utility += np.outer(self.length_bias, self.verbosity)
        centre = utility[:, self.first] - utility[:, self.second] + self.position[:, None]
        spread = np.sqrt(2 * (self.discrimination**2 + (_LENGTH_NOISE * self.length_bias) ** 2))
        nodes, weights = np.polynomial.hermite_e.hermegauss(80)
        chances = expit(centre[..., None] + spread[:, None, None] * nodes)
        return np.asarray(chances @ weights / weights.sum())

    def tables(self, *, texts: bool = False, oracle: bool = True) -> Tables:
        """The judgments, with the oracle's labels and with answers of the right lengths."""
        scenario, rng = self.scenario, np.random.default_rng([self.seed, 2])
        quality, utility = self.answers()[0], self.utility()
        gap = utility[..., self.first] - utility[..., self.second]
        chance = expit(gap + self.position[:, None])
        p_first = (
            chance if scenario.probabilities else (rng.random(chance.shape) < chance).astype(float)
        )
        failed = rng.random(chance.shape) < scenario.missing
        poor = (quality < self.strength)[:, : scenario.judges]
        failed |= (poor & (rng.random(poor.shape) < scenario.selective_failure))[..., None]

        item, judge, pair = (axis.ravel() for axis in np.indices(chance.shape, np.int32))
        p_first, failed = p_first.ravel(), failed.ravel()
        judgments = self._table(
            "judgments",
            item,
            judge=self._named(judge),
            first=self._named(self.first[pair]),
            second=self._named(self.second[pair]),
            winner=_pick(["second", "first"], pa.array((p_first > 0.5).view(np.int8), mask=failed)),
            p_first=pa.array(p_first, mask=failed),
            p_tie=pa.array(np.zeros(len(item)), mask=failed),
            p_second=pa.array(1 - p_first, mask=failed),
            status=_pick(["ok", "error"], failed.view(np.int8)),
        )
        return Tables(
            judgments=judgments,
            labels=self._labels() if oracle else SCHEMAS["labels"].empty_table(),
            responses=self._responses() if texts else SCHEMAS["responses"].empty_table(),
        )

    def scores(self) -> pa.Table:
        """Each judge's score of each answer: its utility, plus unit noise."""
        score = self.utility()
        score += np.random.default_rng([self.seed, 3]).normal(size=score.shape)
        item, judge, model = (axis.ravel() for axis in np.indices(score.shape))
        names = {"judge": self._named(judge), "model": self._named(model)}
        return self._table("scores", item, **names, score=pa.array(score.ravel()))

    def answers(self, stream: int = 1) -> tuple[Floats, Floats]:
        """Items by candidates: quality, and the log of length."""
        shape = (2, self.scenario.items, self.scenario.candidates)
        noise = np.random.default_rng([self.seed, stream]).normal(size=shape)
        return self.strength + noise[0], self.verbosity + _LENGTH_NOISE * noise[1]

    def utility(self, stream: int = 1) -> Floats:
        """Items by judges by candidates: how much the judge likes the answer."""
        quality, log_length = self.answers(stream)
        liking = self.discrimination[:, None] * quality[:, None] + self.preference
        return liking + self.length_bias[:, None] * log_length[:, None]

    def _labels(self) -> pa.Table:
        quality = self.answers()[0]
        a, b = np.triu_indices(self.scenario.candidates, 1)
        item, pair = (axis.ravel() for axis in np.indices((len(quality), len(a))))
        winner = _pick(["second", "first"], (quality[:, a] > quality[:, b]).ravel().view(np.int8))
        names = {"first": self._named(a[pair]), "second": self._named(b[pair])}
        return self._table("labels", item, **names, winner=winner)

    def _responses(self) -> pa.Table:
        lengths = np.round(200 * np.exp(self.answers()[1])).astype(int)
        item, model = (axis.ravel() for axis in np.indices(lengths.shape))
        text = pa.array(["x" * length for length in lengths.ravel()])
        unknown = pa.nulls(len(item), pa.bool_())
        return self._table("responses", item, model=self._named(model), text=text, correct=unknown)

    def _named(self, codes: NDArray[np.integer]) -> pa.Array:
        return _pick(self.names, codes)

    def _table(self, kind: TableName, item: NDArray[np.integer], **columns: pa.Array) -> pa.Table:
        ids = _pick([str(k) for k in range(self.scenario.items)], item)
        dataset = pa.repeat("simulated", len(item))
        table = pa.table({"dataset": dataset, "item": ids, **columns})
        return conformed(table, SCHEMAS[kind]).cast(SCHEMAS[kind])


def _pick(names: list[str], codes: "NDArray[np.integer] | pa.Array") -> pa.Array:
    return pa.array(names).take(codes)
