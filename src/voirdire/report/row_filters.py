"""Selects and orders rows, for Python and for templates. Jinja's own filters fail on nulls."""

from collections.abc import Iterable
from operator import attrgetter
from typing import Any, TypeVar

from voirdire.report.rows import Row

T = TypeVar("T")
AnyRow = TypeVar("AnyRow", bound=Row)


def where(rows: Iterable[T], **fields: object) -> list[T]:
    """Return the rows whose fields have these values."""
    found = list(rows)
    for field, value in fields.items():
        found = [row for row in found if getattr(row, field) == value]
    return found


def estimated(rows: Iterable[AnyRow]) -> list[AnyRow]:
    return [row for row in rows if row.value is not None]


def first_reason(rows: Iterable[Row]) -> str:
    """Return the first reason that the rows give for a null value, or an empty string."""
    return next((row.reason for row in rows if row.reason), "")


def largest_first(rows: Iterable[AnyRow]) -> list[AnyRow]:
    """Sort by descending value, with null values last."""
    return sorted(rows, key=lambda row: (row.value is None, -(row.value or 0)))


def by(rows: Iterable[T], *fields: str) -> dict[Any, T]:
    """Index rows by one field's value, or by a tuple of several."""
    key = attrgetter(*fields)
    return {key(row): row for row in rows}


def grouped(rows: Iterable[T], *fields: str) -> dict[Any, list[T]]:
    """Group rows by key, in the order in which the keys first appear."""
    key = attrgetter(*fields)
    groups: dict[Any, list[T]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def distinct(rows: Iterable[object], field: str) -> list[Any]:
    """Return the distinct values of a field, without null."""
    return [value for value in grouped(rows, field) if value is not None]


FILTERS = by, distinct, estimated, first_reason, grouped, largest_first, where
