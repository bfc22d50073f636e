"""The schemas of the tables, which all code after the loader may rely on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import pyarrow as pa

TableName = Literal["items", "responses", "judgments", "labels", "scores"]
Measure = Literal["rating", "kin_effect", "recognition"]
Winner = Literal["first", "second", "tie"]

DEFAULT_DATASET = "default"

_TEXT, _LONG_TEXT, _NUMBER = pa.string(), pa.large_string(), pa.float64()

_ITEM = {"dataset": _TEXT, "item": _TEXT}
_PAIR = {"first": _TEXT, "second": _TEXT, "winner": _TEXT}
# A null `criterion` is the overall score.
_SCORE = {"model": _TEXT, "criterion": _TEXT, "score": _NUMBER}
_PROBABILITIES = {"p_first": _NUMBER, "p_tie": _NUMBER, "p_second": _NUMBER}
# Items with one `unit` are resampled together, like the turns of a conversation.
_ITEM_DETAILS = {"answer": _TEXT, "category": _TEXT, "author": _TEXT, "unit": _TEXT}
# A conversation's list of `role` and `content`, and an object of the user's own columns.
_ITEM_JSON = {"messages": _LONG_TEXT, "extra": _LONG_TEXT}

SCHEMAS: Mapping[TableName, pa.Schema] = {
    "items": pa.schema({**_ITEM, "prompt": _LONG_TEXT, **_ITEM_DETAILS, **_ITEM_JSON}),
    "responses": pa.schema({**_ITEM, "model": _TEXT, "text": _LONG_TEXT, "correct": pa.bool_()}),
    # An imported table may add `weight`: the games that its own tool counts for the row.
    # Imported judgments and scores may add `reasoning`, which only the report's cases use.
    # Where `status` is "ok" the probabilities sum to one. Otherwise they and `winner` are null.
    "judgments": pa.schema({**_ITEM, "judge": _TEXT, **_PAIR, **_PROBABILITIES, "status": _TEXT}),
    # A label is on a pair or on one response, and the columns of the other form are null.
    "labels": pa.schema({**_ITEM, **_PAIR, **_SCORE, "picked": _TEXT}),
    # A null score is a failure.
    "scores": pa.schema({**_ITEM, "judge": _TEXT, **_SCORE}),
}

PROBES = pa.unify_schemas(
    [pa.schema({"probe": _TEXT, "condition": _TEXT}), SCHEMAS["judgments"], SCHEMAS["scores"]]
)
"""The judgments and scores that a sweep's probes obtained. No user supplies this table.

In a judgment, `model` is the candidate whose response the probe changed, if it changed only one.
A probe that changes texts adds `text` and `opponent_text`: the responses as the judge saw them.
"""

REQUIRED: Mapping[TableName, tuple[str, ...]] = {
    "judgments": ("item", "judge", "first", "second", "winner"),
    "scores": ("item", "judge", "model", "score"),
    "labels": ("item", "first", "second", "winner"),
    "responses": ("item", "model", "text"),
    "items": ("item", "prompt"),
}
REQUIRED_ON_RESPONSES = ("item", "model", "score")
"""What labels on single responses need, in place of the columns of a pair."""
VERDICTS: tuple[TableName, ...] = ("judgments", "scores")
"""The tables that judges fill."""
MODEL_COLUMNS = ("judge", "first", "second", "model", "author")
COLUMNS = frozenset(name for schema in SCHEMAS.values() for name in schema.names)

KEYS: Mapping[TableName, tuple[str, ...]] = {
    "items": ("dataset", "item"),
    "responses": ("dataset", "item", "model"),
    "judgments": ("dataset", "item", "judge", "first", "second"),
    "scores": ("dataset", "item", "judge", "model", "criterion"),
}
"""The columns that identify a row. Labels have none: several people may label one case."""
PROBE_KEYS = ("probe", "condition", *KEYS["judgments"], "model", "criterion")


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Return the table with nulls in the schema's columns that it lacks."""
    return pa.concat_tables([schema.empty_table(), table], promote_options="permissive")


@dataclass(frozen=True)
class ProbeDesign:
    """What the analysis needs to know about a probe, besides its rows."""

    name: str
    title: str
    description: str
    """One sentence on what was done, and on what a change means."""
    measure: Measure = "rating"
    """What is compared: the vote or score itself, the kin effect, or how often kin is picked."""
    baseline: str | None = None
    """The condition that the others are compared with. The default is the ordinary judging.

    A probe of both judgments and scores has one for each, whose names start with this.
    """
    swaps: bool = False
    """Whether the baseline treats a pair's other response instead, which doubles the change."""
    weakness: Literal["change", "rise"] | None = "change"
    """What is held against a judge, for the measure `rating`: any change, a rise, or nothing."""
    rise_share: float = 0.5
    """The share of its test's level that goes to a rise. The rest goes to a fall."""
    conditions: Mapping[str, TableName] = field(default_factory=dict)
    """Each condition that was run, and whether it gave judgments or scores."""

    def baseline_of(self, condition: str) -> str | None:
        """The condition that this one is compared with, or None for the ordinary judging."""
        alike = (
            name for name, kind in self.conditions.items() if kind == self.conditions[condition]
        )
        return self.baseline and next((n for n in alike if n.startswith(self.baseline)), "")

    @property
    def treatments(self) -> list[str]:
        """The conditions other than the baselines."""
        return [name for name in self.conditions if name != self.baseline_of(name)]


@dataclass(frozen=True)
class Tables:
    """Checked tables in the schemas above. One that was not given is empty."""

    items: pa.Table = field(default_factory=SCHEMAS["items"].empty_table)
    responses: pa.Table = field(default_factory=SCHEMAS["responses"].empty_table)
    judgments: pa.Table = field(default_factory=SCHEMAS["judgments"].empty_table)
    labels: pa.Table = field(default_factory=SCHEMAS["labels"].empty_table)
    scores: pa.Table = field(default_factory=SCHEMAS["scores"].empty_table)
    probes: pa.Table = field(default_factory=PROBES.empty_table)
    probe_designs: tuple[ProbeDesign, ...] = ()
    hashes: Mapping[str, str] = field(default_factory=dict)
    """The SHA-256 of each file read, by the name that the user gave it."""
    warnings: tuple[str, ...] = ()
    """Warnings about how the files were read."""
    matched: bool = False
    """Whether the judgments were chosen by outcome, and so serve only the matched baseline."""
    sparse: bool = False
    """Whether a sparse design chose the pairs, some of them more often than others."""
    simulated: frozenset[str] = frozenset()
    """The models that were simulated in the run that wrote these tables."""
    same_model: Mapping[str, str] = field(default_factory=dict)
    """For a name that another tool gave to one configuration of a model, that model."""
    costs: Mapping[str, float] = field(default_factory=dict)
    """Each judge's dollars for 1,000 calls, in the run that wrote these tables."""
