"""The keys that identify items, and the seeded order of items."""

import hashlib

import pyarrow as pa
import pyarrow.compute as pc


def item_keys(table: pa.Table) -> list[tuple[str, str]]:
    """Return the `(dataset, item)` of each row."""
    return list(zip(table["dataset"].to_pylist(), table["item"].to_pylist(), strict=True))


def item_names(table: pa.Table) -> pa.ChunkedArray:
    """Return each row's key as one string, for Arrow's look-ups."""
    dataset, item = (table[name].cast(pa.string()) for name in ("dataset", "item"))
    return pc.binary_join_element_wise(dataset, item, "\0")


def shuffled(items: pa.Table, seed: int) -> pa.Table:
    """Return the items in a seeded order. Adding or removing items does not reorder the rest."""
    hashes = [hashlib.sha256(repr((seed, *key)).encode()).digest() for key in item_keys(items)]
    order = sorted(range(len(items)), key=hashes.__getitem__)
    return items.take(pa.array(order, pa.int64())).combine_chunks()
