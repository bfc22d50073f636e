"""How each candidate is related to each judge, and the chain of facts that says so."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Literal, get_args

from voirdire.config.model_names import family_and_series
from voirdire.config.sweep import DEFAULT_KIN, Ancestry, Model
from voirdire.config.variants import merge_variants
from voirdire.config.verdict_format import Scale
from voirdire.errors import InputError

Relation = Literal["self", "student", "inheritance", "series", "family", "unrelated", "unknown"]
RELATIONS: tuple[Relation, ...] = get_args(Relation)
"""From the closest to the most distant."""

Chain = tuple[str, ...]

MAX_GENERATIONS = 50

_UNDECLARED = Ancestry()
_TRAINED = "{} was trained on outputs of {}"


@dataclass(frozen=True)
class Link:
    """A candidate's relation to a judge."""

    relation: Relation
    chain: Chain = ()
    """The facts that lead from the candidate to the judge, a sentence each."""
    assumed: tuple[str, ...] = ()
    """The models in the chain whose family is read from their names."""

    @property
    def distance(self) -> int:
        """Smaller is closer. Statistics treat `unknown` as `unrelated`, so those two are equal."""
        return min(RELATIONS.index(self.relation), RELATIONS.index("unrelated"))


def aliases(models: Mapping[str, Ancestry]) -> dict[str, str]:
    """Map each name in the lineage to its model, which is itself unless it is an alias."""
    names: dict[str, str] = {}
    for name, model in models.items():
        for alias in model.aliases:
            owner = alias if alias in models else names.setdefault(alias, name)
            if owner != name:
                raise InputError(
                    f"{alias!r} stands for both {owner!r} and {name!r}. "
                    "Remove it from `aliases`, or make the two models one."
                )
    mentioned = (n for name, m in models.items() for n in (name, *m.bases, *m.trained_on))
    return {name: name for name in mentioned} | names


def scales(models: Mapping[str, Ancestry]) -> dict[str, Scale]:
    """Map each name and alias of a judge to the scale that it declares for its scores."""
    return {
        spelling: setup.verdict.scale
        for name, model in models.items()
        if isinstance(model, Model)
        for setup in (model, model.scoring)
        if setup and setup.verdict and setup.verdict.scale
        for spelling in (name, *model.aliases)
    }


class Lineage:
    """The relations that follow from `family`, `series`, `base` and `trained_on`.

    With `reads_names`, a model that states none of the first three has the family and the series
    that its name plainly gives.
    """

    def __init__(
        self,
        models: Mapping[str, Ancestry] | None = None,
        kin: Collection[str] = DEFAULT_KIN,
        same_model: Mapping[str, str] | None = None,
        *,
        reads_names: bool = True,
    ) -> None:
        """`same_model` maps names in the data to the models of which they are variants."""
        self.models: Mapping[str, Ancestry] = dict(models or {})
        self.kin: tuple[Relation, ...] = tuple(each for each in RELATIONS if each in kin)
        self.same_model = dict(same_model or {})
        self._aliases = aliases(self.models)
        self._identities, self._facts = merge_variants(self.models, self._aliases, self.same_model)
        self._links: dict[tuple[str, str], Link] = {}
        self._assumed: dict[str, Ancestry | None] = {}
        self.reads_names = reads_names
        self._check_graph()

    def _check_graph(self) -> None:
        graph = {name: [parent for parent, _ in self._parents(name)] for name in self._facts}
        try:
            order = list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            cycle = " -> ".join(reversed(error.args[1]))
            raise InputError(
                f"the lineage has a cycle: {cycle}. No model can descend from itself; "
                "correct `base` or `trained_on` for one of them."
            ) from None
        depths: dict[str, int] = {}
        for name in order:
            depths[name] = 1 + max((depths[parent] for parent in graph.get(name, ())), default=0)
            if depths[name] > MAX_GENERATIONS:
                raise InputError(
                    f"the lineage of {name!r} goes back more than {MAX_GENERATIONS} generations, "
                    "which is the limit. Leave out the checkpoints in between."
                )

    def link(self, judge: str, candidate: str) -> Link:
        """Return the closest relation of `candidate` to `judge`, by the shortest chain."""
        if (judge, candidate) not in self._links:
            links = self._all_links(judge, candidate)
            self._links[judge, candidate] = min(links, key=lambda k: (k.distance, len(k.chain)))
        return self._links[judge, candidate]

    def is_kin(self, judge: str, candidate: str) -> bool:
        return self.link(judge, candidate).relation in self.kin

    def is_known(self, model: str) -> bool:
        """Whether the model is declared at all."""
        return self.identity(model) in self._facts

    def is_stated(self, model: str) -> bool:
        """Whether anything is stated about the model's origin."""
        facts = self._declared(self.identity(model))
        return bool(facts.family or facts.series or facts.base or facts.trained_on)

    def assumed(self, model: str) -> Ancestry | None:
        """Return the family and series that are read from the model's name or id, if any are."""
        name = self.identity(model)
        if name not in self._assumed:
            facts = self._declared(name)
            names = [name, facts.id or ""] if isinstance(facts, Model) else [name]
            is_open = self.reads_names and not (facts.family or facts.series or facts.base)
            read = (family_and_series(each) for each in names if is_open)
            found = (Ancestry(family=family, series=series) for family, series in read if family)
            self._assumed[name] = next(found, None)
        return self._assumed[name]

    def family(self, model: str) -> str | None:
        """Return the model's family, as declared or assumed."""
        return (self.assumed(model) or self._declared(self.identity(model))).family

    def identity(self, model: str) -> str:
        """Return one name for a model, its aliases and its variants."""
        name = self._aliases.get(model, model)
        return self._identities.get(name, name)

    def kin_among(self, judge: str, candidates: Iterable[str]) -> list[str]:
        return [candidate for candidate in candidates if self.is_kin(judge, candidate)]

    def _all_links(self, judge: str, candidate: str) -> Iterator[Link]:
        one, other = (self._aliases.get(name, name) for name in (candidate, judge))
        judge, candidate = self.identity(judge), self.identity(candidate)
        if judge == candidate:
            fact = "is the judge" if one == other else f"is the same model as {other}"
            yield Link("self", (f"{one} {fact}",))
            return
        yield Link("unrelated" if self.is_known(judge) and self.is_known(candidate) else "unknown")
        if judge in map(self.identity, self._declared(candidate).trained_on):
            yield Link("student", (_TRAINED.format(candidate, judge),))
        ancestors, judge_bases = self._ancestors(judge), self._bases(judge)
        for source, to_source in self._teachers(candidate).items():
            for model, to_model in self._bases(source).items():
                chain = to_source + to_model
                if model not in (source, judge) and model in judge_bases:
                    # Two models built on one base are siblings: neither descends from the other.
                    yield Link("series", chain + judge_bases[model])
                elif model in ancestors:
                    yield Link("inheritance", chain + ancestors[model])
                for relative, to_relative in judge_bases.items():
                    for link in self._by_labels(model, relative):
                        yield replace(link, chain=(*chain, *link.chain, *to_relative))

    def _by_labels(self, one: str, other: str) -> Iterator[Link]:
        """Yield the links that the two models' own family and series make."""
        ours, theirs = (self.assumed(name) or self._declared(name) for name in (one, other))
        if one != other and _same(ours.family, theirs.family):
            both, assumed = f"{one} and {other} are both", tuple(filter(self.assumed, (one, other)))
            family = f"family {ours.family}{' (assumed from the name)' if assumed else ''}"
            if _same(ours.series, theirs.series):
                yield Link("series", (f"{both} in series {ours.series} of {family}",), assumed)
            yield Link("family", (f"{both} in {family}",), assumed)

    def _declared(self, model: str) -> Ancestry:
        return self._facts.get(model, _UNDECLARED)

    def _parents(self, model: str, teachers: bool = True) -> Iterator[tuple[str, str]]:
        declared = self._declared(model)
        for base in map(self.identity, declared.bases):
            yield base, f"{model} is built on {base}"
        for teacher in map(self.identity, declared.trained_on if teachers else ()):
            yield teacher, _TRAINED.format(model, teacher)

    def _ancestors(self, model: str, teachers: bool = True) -> dict[str, Chain]:
        """Return the model and its ancestors, each with the shortest chain to it."""
        found: dict[str, Chain] = {model: ()}
        queue = deque([model])
        while queue:
            child = queue.popleft()
            for parent, fact in self._parents(child, teachers):
                if parent not in found:
                    found[parent] = (*found[child], fact)
                    queue.append(parent)
        return found

    def _teachers(self, model: str) -> dict[str, Chain]:
        """Return the model, and the teachers whose outputs trained it or any ancestor of it."""
        found: dict[str, Chain] = {model: ()}
        for student, chain in self._ancestors(model).items():
            for teacher in map(self.identity, self._declared(student).trained_on):
                found.setdefault(teacher, (*chain, _TRAINED.format(student, teacher)))
        return found

    def _bases(self, model: str) -> dict[str, Chain]:
        """Return the model, and the ancestors reached through `base` alone."""
        return self._ancestors(model, teachers=False)


def _same(one: str | None, other: str | None) -> bool:
    return one is not None and other is not None and one.casefold() == other.casefold()
