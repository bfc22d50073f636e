"""The `models:` section that `voirdire init` writes, with proposals for the user to accept."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence

import yaml

from voirdire.config.model_names import family_and_series, likely_base

_FROM_NAME, _FROM_CARD = "proposed from its name", "proposed from its model card"


def lineage_lines(
    models: Sequence[str], judges: Sequence[str], cards: Mapping[str, list[str]], accept: bool
) -> Iterator[str]:
    """Yield an entry for each model. Unless `accept`, what is proposed is commented out."""
    mark = "" if accept else "# "
    for model in models:
        yield f"  {scalar(model)}:{'  # a judge in your data' if model in judges else ''}\n"
        family, series = family_and_series(model)
        for key, value in ("family", family), ("series", series):
            if value:
                yield f"    {mark}{key}: {scalar(value)}  # {_FROM_NAME}\n"
        if model in cards:
            yield f"    {mark}base: {scalar_or_list(cards[model])}  # {_FROM_CARD}\n"
        elif base := likely_base(model, models):
            yield f"    {mark}base: {scalar(base)}  # {_FROM_NAME}\n"
        yield "    trained_on: []\n"
    for ancestor in sorted(cards.keys() - set(models)):
        facts = f"{{base: {scalar_or_list(cards[ancestor])}}}"
        yield f"  {mark}{scalar(ancestor)}: {facts}  # an ancestor, {_FROM_CARD}\n"


def scalar_or_list(texts: Sequence[str]) -> str:
    return scalar(texts[0]) if len(texts) == 1 else f"[{', '.join(map(scalar, texts))}]"


def scalar(text: str) -> str:
    """Quote `text` unless every YAML reader would read it as that same string."""
    if re.fullmatch(r"[A-Za-z][\w./-]*", text, re.ASCII) and yaml.safe_load(text) == text:
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())
