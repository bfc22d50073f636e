"""Converts estimates to the fields of report rows, and adds q-values."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from voirdire.report.rows import CorrectedRow, Record, Tested
from voirdire.stats.bootstrap import IntervalEstimate
from voirdire.stats.false_discovery import benjamini_hochberg
from voirdire.stats.influence import Linearised
from voirdire.stats.ppi import Corrected

AnyRecord = TypeVar("AnyRecord", bound=Record)
AnyCorrected = TypeVar("AnyCorrected", bound=CorrectedRow)
Key = TypeVar("Key")


def number(value: float | np.floating[Any] | None) -> float | None:
    """Round off the last bits, which vary with the number of BLAS threads. NaN becomes None."""
    if value is None or not math.isfinite(value):
        return None
    # Rounding to an integer is several times quicker than rounding to ten places.
    return round(exact * 1e10) / 1e10 if abs(exact := float(value)) < 1e5 else exact


def probability(p: float | None) -> float | None:
    """Round a p-value to eight significant digits, however small it is."""
    return None if p is None else float(f"{p:.8g}")


def interval_fields(estimate: IntervalEstimate | None, reason: str) -> dict[str, Any]:
    """The fields of a `Row`: the estimate, or else the reason."""
    if estimate is None:
        return {"reason": reason}
    return {
        "value": number(estimate.value),
        "low": number(estimate.low),
        "high": number(estimate.high),
    }


def tested_fields(estimate: IntervalEstimate | None, reason: str) -> dict[str, Any]:
    """The fields of a `Tested` row, except `q`."""
    return {**interval_fields(estimate, reason), "p": probability(estimate.p) if estimate else None}


def prefixed_fields(
    name: str, estimate: IntervalEstimate | None, shift: float = 0
) -> dict[str, Any]:
    """The fields `name`, `name_low` and `name_high` of an additional estimate in a row."""
    if estimate is None:
        return {}
    parts = {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
    return {field: number(value + shift) for field, value in parts.items()}


def corrected_fields(
    found: Corrected | None, raw: Linearised, reason: str, *, unmarked: bool
) -> dict[str, Any]:
    """The fields of a `CorrectedRow` that rest on the labels, or else the reason."""
    if found is None:
        return {"reason": reason}
    gap = found.gap(raw)
    fields = interval_fields(found.estimate, "") | prefixed_fields("gap", gap)
    fields |= {"gap_p": probability(gap.p), "sample": "by_judge"}
    if found.weight is not None:
        fields |= prefixed_fields("labels", found.from_labels)
        fields["weight"] = number(found.weight)
        fields["sample"] = "assumed_random" if unmarked else "random"
    return fields


def with_gap_q(rows: list[AnyCorrected]) -> list[AnyCorrected]:
    """Fills in the q-values of one judge's gaps, whose family is its models."""
    q = q_values({k: row.gap_p for k, row in enumerate(rows) if row.gap_p is not None})
    return [row.model_copy(update={"gap_q": probability(q.get(k))}) for k, row in enumerate(rows)]


def q_values(p: Mapping[Key, float]) -> dict[Key, float]:
    """The Benjamini-Hochberg q-value of each p-value in one family."""
    return dict(zip(p, benjamini_hochberg(np.array([*p.values()])).tolist(), strict=True))


def add_q_values(listed: Iterable[AnyRecord]) -> list[AnyRecord]:
    """Fills in q-values. Each dataset's rows are a family, and the pooled rows another."""
    rows = list(listed)
    families: dict[str | None, dict[int, float]] = defaultdict(dict)
    for k, row in enumerate(rows):
        if isinstance(row, Tested) and row.p is not None and row.q is None:
            families[row.dataset][k] = row.p
    for family in families.values():
        for k, q in q_values(family).items():
            rows[k] = rows[k].model_copy(update={"q": probability(q)})
    return rows
