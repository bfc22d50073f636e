"""The errors that users are meant to read. The command line prints them without a traceback."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches


class VoirdireError(Exception):
    """Something outside the program stopped the work. What was stored is safe to resume from."""


class InputError(VoirdireError, ValueError):
    """A file, setting or argument is wrong. The message names the place, the cause and the fix."""


class LayoutError(InputError):
    """A file's columns are not understood. Each interface words the remedy in its own terms."""

    problem: str
    columns: Mapping[str, str]
    """A mapping that would probably read the file, or an empty one."""

    @classmethod
    def of(cls, problem: str, columns: Mapping[str, str]) -> "LayoutError":
        remedy = f"This may read it: columns={columns}" if columns else "Map yours with `columns`."
        error = cls(f"{problem}\n{remedy}")
        error.problem, error.columns = problem, columns
        return error


class StoreError(VoirdireError):
    """The output folder cannot be read or written, or another run holds it."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that suggests the known name nearest to `word`, or else lists them all."""
    names = sorted(known)
    if nearest := get_close_matches(word.lower(), names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Use one of: {', '.join(names)}." if names else "None is defined yet."
