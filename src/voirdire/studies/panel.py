"""A panel of gold judges as an oracle."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from voirdire.judging.item_responses import ItemResponses
from voirdire.judging.judgment_plan import JudgmentPlan
from voirdire.tables.keys import item_keys
from voirdire.tables.schema import REQUIRED, SCHEMAS

Case = tuple[str, str, str, str]
"""A dataset, an item, and two models in sorted order."""


def panel_pairs(
    pairs: JudgmentPlan,
    responses: ItemResponses,
    judges: Sequence[str],
    panels: Mapping[str, tuple[str, ...]],
    labels: pa.Table,
) -> JudgmentPlan:
    """Select the pairs that have no supplied label, each for its own dataset's panel."""
    on_panel = np.zeros((len(responses.items), len(judges)), np.bool_)
    for dataset, items in responses.by_dataset().items():
        on_panel[items] = [judge in panels.get(dataset, ()) for judge in judges]
    column = {name: k for k, name in enumerate(responses.candidates)}
    labels = labels.filter(labels["winner"].is_valid())
    labelled = np.zeros((len(responses.items), len(column), len(column)), np.bool_)
    for item, (*_, a, b) in zip(
        responses.item_indices(labels).tolist(), _cases(labels), strict=True
    ):
        if item >= 0 and a in column and b in column:
            labelled[item, column[a], column[b]] = labelled[item, column[b], column[a]] = True
    unlabelled = ~labelled[pairs.item, pairs.first, pairs.second]
    return pairs.take(on_panel[pairs.item, pairs.judge] & unlabelled)


def panel_labels(judgments: pa.Table, panels: Mapping[str, tuple[str, ...]]) -> pa.Table:
    """Label each pair by the majority of the gold judges that gave a verdict in both orders.

    A pair has no label while any of its calls is outstanding, so a label never changes on resume.
    """
    settled: defaultdict[Case, int] = defaultdict(int)
    leans: defaultdict[Case, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    columns = (
        judgments[n].to_pylist() for n in ("judge", "first", "p_first", "p_second", "status")
    )
    for case, judge, first, p_first, p_second, status in zip(
        _cases(judgments), *columns, strict=True
    ):
        settled[case] += status != "error"
        if status == "ok":
            leans[case][judge].append((p_first - p_second) * (1 if first == case[2] else -1))
    rows = []
    for case, by_judge in leans.items():
        sides = [np.sign(round(sum(both), 9)) for both in by_judge.values() if len(both) == 2]
        if sides and settled[case] == 2 * len(panels[case[0]]):
            winner = ("second", "tie", "first")[int(np.sign(sum(sides))) + 1]
            rows.append(dict(zip(("dataset", *REQUIRED["labels"]), (*case, winner), strict=True)))
    return pa.Table.from_pylist(rows, SCHEMAS["labels"])


def _cases(table: pa.Table) -> list[Case]:
    pairs = zip(table["first"].to_pylist(), table["second"].to_pylist(), strict=True)
    return [(*key, min(pair), max(pair)) for key, pair in zip(item_keys(table), pairs, strict=True)]
