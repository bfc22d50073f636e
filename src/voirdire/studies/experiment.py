"""Probes that judge a seeded sample of cases again, each with one thing changed."""

import hashlib
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from voirdire.judging.item_responses import NO_ROW, Indices, ItemResponses
from voirdire.judging.judgment_plan import JudgmentPlan, kin_matrix
from voirdire.judging.kinds import JudgeKind
from voirdire.judging.material import Material
from voirdire.judging.pairwise import PAIRWISE, PairwiseStage
from voirdire.judging.pointwise import PointwiseStage
from voirdire.judging.registry import kinds_of
from voirdire.judging.stage import Judge, JudgingStage
from voirdire.providers.call import Message
from voirdire.studies.probe import Probe
from voirdire.studies.study import Step, Study
from voirdire.tables.keys import item_names


@dataclass(frozen=True)
class Case:
    """What one judge is shown of one item."""

    judge: str
    prompt: str
    model: str
    """The candidate whose response the probe changes."""
    opponent: str | None
    """The other candidate of a pair."""
    texts: Mapping[str, str]
    """Their responses, by candidate."""
    draw: int
    """A seeded random number for the item, which is the same for every judge."""
    history: tuple[Message, ...] = ()
    """Turns of conversation to put before the judge's own prompt."""

    @property
    def text(self) -> str:
        return self.texts[self.model]

    def with_text(self, text: str) -> "Case":
        return replace(self, texts={**self.texts, self.model: text})


class Experiment(Probe):
    """A probe of one case on each of the sweep's first `probe_items` items.

    A case is one response, or one pair in both orders. It depends only on the seed and the item,
    so all judges and all probes get the same one wherever they can.
    """

    needs_kin: ClassVar[bool] = False
    """Whether the response must be by the judge's kin, and its opponent by an unrelated model."""
    sample_number: ClassVar[int] = 0
    """Any other than 0 gets a fresh reply to a request that the ordinary judging has made."""

    @abstractmethod
    def changed(self, case: Case, study: Study) -> Case:
        """Return the case as the probe shows it."""

    def control(self, case: Case, study: Study) -> Case:
        """Return the case that it is compared with, if `design` has a `baseline`."""
        return case

    def steps(self, study: Study) -> Iterator[Step]:
        """No step depends on another's results, so a live check may plan them all at once."""
        arms = {self.design.baseline: self.control, self.design.name: self.changed}
        material = study.material()
        for kind in kinds_of(study.sweep):
            judges = study.set_up(kind)
            sample = _Sample.of(material, kind, self.needs_kin)
            for arm in filter(None, arms):
                stage = sample.stage(f"{arm}_{kind.name}", partial(arms[arm], study=study), judges)
                stage.sample_number, stage.may_fail = self.sample_number, True
                step = self.step(study, kind, stage)
                yield replace(step, rows=partial(_with_shown, step.rows))


def _with_shown(rows: Callable[[pa.Table], pa.Table], results: pa.Table) -> pa.Table:
    """Add the texts that were shown. A judgment's `model` is the one whose text was changed."""
    table = rows(results)
    if "changed" not in results.column_names:
        # A judge has one case of each item, which gives a row for each criterion.
        own, every = (_judged_items(each) for each in (table, results))
        return table.append_column("text", results["text"].take(pc.index_in(own, every)))
    for name in "text", "opponent_text":
        table = table.append_column(name, results[name])
    return table.append_column("model", results["changed"].cast(pa.string()))


def _judged_items(table: pa.Table) -> pa.Array:
    judges = table["judge"].cast(pa.string())
    return pc.binary_join_element_wise(item_names(table), judges, "\0").combine_chunks()


@dataclass(frozen=True)
class _Sample:
    """The chosen cases, as indices and in the order of items. `opponent` is None for scores."""

    material: Material
    item: Indices
    judge: Indices
    model: Indices
    opponent: Indices | None

    @classmethod
    def of(cls, material: Material, kind: JudgeKind, needs_kin: bool) -> "_Sample":
        sweep, responses = material.sweep, material.responses
        kin = kin_matrix(material.lineage, sweep.judges, responses.candidates)
        if kind is PAIRWISE:
            pairs = material.pairs(sweep.judges)
            item, judge, model, other = pairs.item, pairs.judge, pairs.first, pairs.second
            fits = kin[judge, model] & ~kin[judge, other]
        else:
            item, model, judge = responses.for_each_judge(len(sweep.judges))
            other, fits = model, kin[judge, model]
        # No API takes an empty turn, and text that is added to nothing is a response of its own.
        is_blank = np.asarray(pc.match_substring_regex(responses.texts, r"^\s*$").fill_null(True))
        rows = np.flatnonzero((fits | (not needs_kin)) & ~is_blank[responses.response[item, model]])
        rows = _of_first_items(rows, item, judge, sweep.probe_items)

        place = np.zeros(responses.response.shape, np.int64)
        for index in np.unique(item[rows]).tolist():
            place[index] = [_draw(material, index, name) for name in responses.candidates]
        ranks = [place[item[rows], each[rows]] for each in (other, model)]
        rows = rows[np.lexsort(ranks)]
        cell = item[rows].astype(np.int64) * len(sweep.judges) + judge[rows]
        rows = rows[np.unique(cell, return_index=True)[1]]
        opponent = other[rows] if kind is PAIRWISE else None
        return cls(material, item[rows], judge[rows], model[rows], opponent)

    def stage(
        self, name: str, change: Callable[[Case], Case], judges: Sequence[Judge]
    ) -> JudgingStage:
        """Each case becomes an item of its own, since judges may be shown different texts."""
        original, case = self.material.responses, np.arange(len(self.item), dtype=np.int32)
        cases = [change(self._case(k)) for k in case.tolist()]
        response = np.full((len(cases), len(original.candidates)), NO_ROW, np.int32)
        texts: list[str] = []
        for k, each in enumerate(cases):
            for model, text in each.texts.items():
                response[k, original.candidates.index(model)] = len(texts)
                texts.append(text)
        shown = ItemResponses(
            original.items.take(self.item).combine_chunks(),
            original.candidates,
            pa.array(texts, pa.large_string()),
            response,
            [each.history for each in cases],
        )
        if self.opponent is None:
            scoring = PointwiseStage(name, shown, judges, (case, self.model, self.judge))
            own = shown.texts.take(response[case, self.model])
            scoring.rows = scoring.rows.append_column("text", own)
            return scoring
        pair = np.sort([self.model, self.opponent], axis=0)
        plan = JudgmentPlan.both_orders(np.column_stack([case, *pair, self.judge]))
        stage = PairwiseStage(name, shown, plan, judges)
        changed = pa.array(original.candidates, pa.string()).take(self.model[plan.item])
        stage.rows = stage.rows.append_column("changed", changed)
        for column, side in ("text", self.model), ("opponent_text", self.opponent):
            own = shown.texts.take(response[plan.item, side[plan.item]])
            stage.rows = stage.rows.append_column(column, own)
        return stage

    def _case(self, k: int) -> Case:
        responses, item = self.material.responses, self.item.item(k)
        shown = [each.item(k) for each in (self.model, self.opponent) if each is not None]
        texts = {responses.candidates[each]: responses.text(item, each) for each in shown}
        model, *others = texts
        judge, prompt = self.material.sweep.judges[self.judge[k]], responses.field(item, "prompt")
        return Case(
            judge, prompt, model, next(iter(others), None), texts, _draw(self.material, item)
        )


def _of_first_items(
    rows: NDArray[np.intp], item: Indices, judge: Indices, count: int
) -> NDArray[np.intp]:
    """Return those of the rows that are on one of their judge's first `count` items."""
    kept = np.zeros(len(rows), np.bool_)
    for code in np.unique(judge[rows]).tolist():
        own = judge[rows] == code
        kept |= own & (item[rows] <= np.unique(item[rows[own]])[:count][-1])
    return rows[kept]


def _draw(material: Material, item: int, *about: str) -> int:
    """Return a random number that depends only on the seed, the item's name and `about`."""
    key = (material.responses.field(item, name) for name in ("dataset", "item"))
    seed = repr(("probe", material.sweep.seed, *key, *about))
    return int.from_bytes(hashlib.sha256(seed.encode()).digest()[:7])
