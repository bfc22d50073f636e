"""The sparse design, which judges a different connected subset of the pairs on each item."""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from voirdire.judging.item_responses import NO_ROW, Indices, ItemResponses
from voirdire.tables.keys import item_keys

KIN_WEIGHT = 4.0
"""How much sooner a pair is drawn if it sets some judge's kin against an unrelated model."""


def sparse_pairs(
    responses: ItemResponses, kin: NDArray[np.bool_], seed: int, per_item: int | None
) -> Indices:
    """Return rows of (item, a, b) with a < b. `kin` is indexed by judge and candidate.

    Each item draws its pairs in a weighted random order. It first takes those that connect its
    candidates, which is a random spanning tree, and then the others until it has `per_item`.
    The default is the tree alone. The order comes from hashes of the names, so adding items or
    raising `per_item` only adds pairs.
    """
    a, b = np.triu_indices(len(responses.candidates), 1)
    weight = np.where((kin[:, a] != kin[:, b]).any(axis=0), KIN_WEIGHT, 1.0)
    names = responses.candidates
    pair_hashes = _hashes([(names[i], names[j]) for i, j in zip(a, b, strict=True)])
    item_hashes = _hashes([(seed, *key) for key in item_keys(responses.items)])
    blocks = [np.empty((0, 3), np.int32)]
    for item, has in enumerate(responses.response != NO_ROW):
        waits = -np.log(_uniform(pair_hashes ^ item_hashes[item])) / weight
        order = np.argsort(waits)
        order = order[has[a[order]] & has[b[order]]]
        tree = _spanning_tree(a[order].tolist(), b[order].tolist(), int(has.sum()))
        taken = np.concatenate([order[tree], np.delete(order, tree)])[: per_item or len(tree)]
        blocks.append(np.column_stack([np.full(len(taken), item), a[taken], b[taken]]))
    return np.concatenate(blocks).astype(np.int32)


def _spanning_tree(a: Sequence[int], b: Sequence[int], nodes: int) -> list[int]:
    """Return the indices of the edges that Kruskal's algorithm keeps, given in this order."""
    parent: dict[int, int] = {}

    def root(node: int) -> int:
        while node in parent:
            node = parent[node]
        return node

    kept: list[int] = []
    for edge, ends in enumerate(zip(a, b, strict=True)):
        one, other = map(root, ends)
        if one != other:
            parent[one] = other
            kept.append(edge)
            if len(kept) == nodes - 1:
                break
    return kept


def _hashes(keys: Sequence[object]) -> NDArray[np.uint64]:
    digests = (hashlib.sha256(f"sparse {key!r}".encode()).digest()[:8] for key in keys)
    return np.frombuffer(b"".join(digests), "<u8")


def _uniform(bits: NDArray[np.uint64]) -> NDArray[np.float64]:
    """Mix the bits with SplitMix64's finaliser, and scale them to lie between 0 and 1."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(((bits >> np.uint64(12)) + 0.5) / 2**52, np.float64)
