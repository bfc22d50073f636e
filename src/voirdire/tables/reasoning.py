"""The optional column `reasoning` of judgments and scores: why the judge gave its verdict."""

from contextlib import suppress

import pyarrow as pa

from voirdire.errors import InputError
from voirdire.tables.cells import parse_texts
from voirdire.tables.raw_table import RawTable

_WORDS = ("reasoning", "rationale", "explanation", "justification", "critique", "reason")
REASONING_NAMES = tuple(name for word in _WORDS for name in (word, f"judge_{word}"))


def read_reasoning(raw: RawTable) -> pa.Array | None:
    """Return the first column with such a name that holds texts."""
    for name in filter(raw.has, REASONING_NAMES):
        # No figure needs the column, so a file is not refused for one that holds something else.
        with suppress(InputError):
            if (texts := parse_texts(raw, name)).null_count < raw.length:
                return texts
    return None
