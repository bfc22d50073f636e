"""Variants: names that stand for one model with other prompts or settings."""

from collections.abc import Mapping

from voirdire.config.sweep import Ancestry, Model

_FACTS = ("family", "series", "base", "trained_on")


def merge_variants(
    models: Mapping[str, Ancestry], aliases: Mapping[str, str], same_model: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, Ancestry]]:
    """Return the name that stands for each variant, and the merged facts under each such name.

    Names with one provider id are one model, unless their facts conflict: local servers often
    give different models the same id.
    """
    ids = {name: each.id for name, each in models.items() if isinstance(each, Model) and each.id}
    ids = {**same_model, **ids}
    groups: dict[str, list[str]] = {}
    identities: dict[str, str] = {}
    facts: dict[str, Ancestry] = {}
    # The first name stands for its group: a declared name if there is one, and a plain one first.
    names = [*sorted(models, key=ids.__contains__), *ids.values(), *same_model]
    for name in dict.fromkeys(names):
        provider_id = ids.get(name, name)
        heads = groups.setdefault(aliases.get(provider_id, provider_id), [])
        own = models.get(name, Ancestry())
        head = next((h for h in heads if _agree(h, facts.get(h, Ancestry()), name, own)), name)
        identities[name] = head
        if head == name:
            heads.append(name)
        if name in models:
            stated = {key: value for key in _FACTS if (value := getattr(own, key))}
            facts[head] = facts.get(head, own).model_copy(update=stated)
    return identities, facts


def _agree(name: str, facts: Ancestry, other_name: str, other: Ancestry) -> bool:
    if name in (*other.bases, *other.trained_on) or other_name in (*facts.bases, *facts.trained_on):
        return False
    pairs = ((getattr(facts, key), getattr(other, key)) for key in _FACTS)
    return all(str(a).casefold() == str(b).casefold() for a, b in pairs if a and b)
