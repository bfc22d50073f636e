"""Shortens long names that begin alike, so that a table shows the part that differs."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from os.path import commonprefix

_LONG_NAME = 40
_LONG_PREFIX = 24
_MAX_LENGTH = 160
_LAST_WORDS = re.compile(r"[^\W_]{1,16}[\W_][^\W_]{0,16}$")


def short_names(names: Iterable[str]) -> dict[str, str]:
    """Return the names that are shortened, each with a short form that no other name has.

    The short form keeps the last whole word that the names share, as in `…2025-03` and `…2025-04`.
    """
    names = set(names)
    short: dict[str, str] = {}
    long = sorted(name for name in names if len(name) > _LONG_NAME)
    for _, members in groupby(long, key=lambda name: name[:_LONG_PREFIX]):
        if len(group := list(members)) > 1:
            shared = commonprefix(group)  # noqa: RUF071
            words = _LAST_WORDS.search(shared)
            start = words.start() if words else len(shared) - 8
            short |= {name: f"…{name[start:]}" for name in group if start > 8}
    uses = Counter(cut(short.get(name, name)) for name in names)
    return {name: form for name, form in short.items() if uses[cut(form)] == 1}


def cut(name: str) -> str:
    """Return a name that fits a cell. It loses its middle, since versions differ at the end."""
    half = _MAX_LENGTH // 2
    return name if len(name) <= _MAX_LENGTH else f"{name[:half]}…{name[1 - half :]}"
