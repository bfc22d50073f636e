"""The request bodies. No value in them is ever used as a path, a URL or a variable name."""

from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from voirdire.config.lineage import Lineage, aliases, scales
from voirdire.config.section import Name, Section
from voirdire.config.sweep import Ancestry, OwnProbe, Sweep, Task
from voirdire.errors import InputError, LayoutError
from voirdire.importers.load import load_tables
from voirdire.serve.errors import check_limit
from voirdire.serve.limits import ServiceLimits
from voirdire.tables.crosscheck import distinct
from voirdire.tables.schema import REQUIRED, REQUIRED_ON_RESPONSES, SCHEMAS, TableName, Tables


def _table(kind: TableName) -> WithJsonSchema:
    """A loose schema for a table. The table loader checks the cells, and accepts many forms."""
    further = [name for name in SCHEMAS[kind].names if name not in REQUIRED[kind]]
    columns = f"Rows of {', '.join(REQUIRED[kind])}. Further columns: {', '.join(further)}."
    if kind == "labels":
        columns += f" A label on one response needs only {', '.join(REQUIRED_ON_RESPONSES)}."
    return WithJsonSchema({"type": "array", "items": {"type": "object"}, "description": columns})


Rows = Annotated[list[dict[str, Any]], Field(fail_fast=True)]
Names = Annotated[list[Name], Field(min_length=1, fail_fast=True)]


class Check(Section):
    models: dict[Name, Ancestry] | None = None
    """Lineage for this request alone. A field that it states replaces the service's."""

    def lineage(self, sweep: Sweep, limits: ServiceLimits) -> Lineage:
        stated = self.models or {}
        check_limit(limits.models, len(stated), "entries in `models`")
        named = {name for each in stated.values() for name in (*each.trained_on, *each.aliases)}
        check_limit(10 * limits.models, len(named), "names in `trained_on` and `aliases`")
        models: dict[str, Ancestry] = dict(sweep.models)
        for name, ancestry in stated.items():
            changes = {field: getattr(ancestry, field) for field in ancestry.model_fields_set}
            models[name] = models.get(name, ancestry).model_copy(update=changes)
        return Lineage(models, sweep.kin)


class LineageCheck(Check):
    """Which judges are related to which candidates."""

    judges: Names
    candidates: Names


class _TableCheck(Check):
    items: Annotated[Rows, _table("items")] | None = None
    labels: Annotated[Rows, _table("labels")] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    """The seed of the bootstrap. The default is the service's."""
    resamples: Annotated[int, Field(ge=100)] | None = None
    """Bootstrap resamples behind each confidence interval. The default is the service's."""
    texts: bool = True
    """Whether the report may hold texts. Without them it has no cases, and can be published."""

    def settings(self, sweep: Sweep, limits: ServiceLimits) -> dict[str, int]:
        check_limit(limits.resamples, self.resamples or 0, "resamples")
        seed = sweep.seed if self.seed is None else self.seed
        return {"seed": seed, "resamples": self.resamples or sweep.resamples}

    def tables(self, lineage: Lineage, limits: ServiceLimits) -> Tables:
        given: dict[str, Any] = {kind: getattr(self, kind, None) or () for kind in SCHEMAS}
        live = not given["judgments"] and not given["scores"]
        given |= {"aliases": aliases(lineage.models), "scales": scales(lineage.models)}
        try:
            tables = load_tables(**given, for_judging=live)
        except LayoutError as error:
            raise InputError(f"{error.problem}\nGive the fields our names.") from None
        rows = [tables.judgments, tables.scores, tables.responses]
        models = distinct(rows, ["judge", "first", "second", "model"])
        check_limit(limits.models, len(models), "distinct models")
        datasets = distinct(rows, ["dataset"])
        check_limit(limits.datasets, len(datasets), "datasets")
        return tables


class JudgmentsCheck(_TableCheck):
    """Compute the report on judgments or scores that already exist."""

    judgments: Annotated[Rows, _table("judgments")] | None = None
    scores: Annotated[Rows, _table("scores")] | None = None
    responses: Annotated[Rows, _table("responses")] | None = None


class LiveCheck(_TableCheck):
    """Have the service's judges score these responses now, or compare every pair in both orders."""

    responses: Annotated[Rows, _table("responses")]
    judges: Names | None = None
    """Some of the service's judges. The default is all of them."""
    rating: Task | None = None
    """The default is `scores` if that is the sweep file's `rating`, and otherwise `pairs`."""
    probes: Annotated[tuple[Name | OwnProbe, ...], Field(max_length=20, fail_fast=True)] = ()
    """Probes to run as well, as in a sweep file. Their results are in the report."""
    fresh: bool = False
    """Whether to call the judges even where their replies to the same requests are stored."""
