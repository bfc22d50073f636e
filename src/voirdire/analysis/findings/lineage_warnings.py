"""Warnings about models whose lineage is assumed, missing, or declared under another name."""

from collections.abc import Iterator, Sequence

from voirdire.config.lineage import Lineage, aliases
from voirdire.config.model_names import family_and_series, lookalike
from voirdire.report.formatting import listing

_MAX_SUGGESTIONS = 10


def lineage_warnings(
    lineage: Lineage, judges: Sequence[str], candidates: Sequence[str]
) -> Iterator[str]:
    """Yield the warnings for these judges and candidates."""
    names = sorted({*judges, *candidates})
    yield from _assumptions(lineage, judges, candidates)
    unstated = [name for name in names if not lineage.is_stated(name)]
    if unknown := [name for name in unstated if not lineage.assumed(name)]:
        yield (
            f"Nothing is stated about the origin of {listing(unknown)}, so kin may be missed. Give "
            "each a `family` in a models.yaml."
        )
    declared = aliases(lineage.models)
    stated = [name for name in declared if lineage.is_stated(name)]
    alike = ((n, lookalike(n, stated if lineage.is_known(n) else declared)) for n in unstated)
    for name, other in [(name, other) for name, other in alike if other][:_MAX_SUGGESTIONS]:
        yield (
            f"{name!r} is not declared. Did you mean {declared[other]!r}? If they are one model, "
            f"list {name!r} under its `aliases`."
        )


def _assumptions(
    lineage: Lineage, judges: Sequence[str], candidates: Sequence[str]
) -> Iterator[str]:
    """Yield the relations that rest on names, and those that names suggest and facts deny."""
    family = {name: family_and_series(name)[0] for name in (*judges, *candidates)}
    assumed, denied = set[str](), dict[frozenset[str], str]()
    for judge, model in ((judge, model) for judge in judges for model in candidates):
        link, by_name = lineage.link(judge, model), any(map(lineage.assumed, (judge, model)))
        assumed.update(link.assumed)
        if link.relation in ("unrelated", "unknown") and by_name and family[judge] == family[model]:
            denied[frozenset((judge, model))] = f"{judge} to {model}"
    if assumed:
        families = listing(sorted({lineage.family(name) or "" for name in assumed}), 6)
        yield (
            f"Kinship is assumed from the names of {listing(sorted(assumed))} (family {families}). "
            "To overrule that, give a model its `family` under `models`, in a models.yaml."
        )
    if denied:
        yield (
            f"Their names relate {listing(list(denied.values()), 3)}, but one of each is declared "
            "otherwise, so they count as unrelated. If they are related, give both one `family`."
        )
