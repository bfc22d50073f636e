"""Decides which items are resampled together, within a dataset and across datasets."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from voirdire.stats.arrays import Codes


def resampling_units(
    datasets: Sequence[str], dataset: Codes, name: Codes, unit: Codes, prompt: Codes
) -> tuple[Codes, dict[str, int]]:
    """Each item's unit, and the number of units in each stratum of the bootstrap.

    The arrays give each item's dataset, id, declared `unit` and prompt as codes, with -1 for a unit
    or prompt that is not known. Items are one unit if they share a declared unit, or else an id,
    unless their prompts differ. Datasets that share a unit form one stratum.
    """
    declared = unit >= 0
    # An unknown prompt is taken to be the one that another item with the same id has.
    known = np.full(len(name), -1)
    np.maximum.at(known, name, prompt)
    text = np.where(prompt >= 0, prompt, known[name]) + 1
    key = np.where(declared, -1 - unit, name * (text.max(initial=0) + 1) + text)
    _, first, shared = np.unique(key, return_index=True, return_inverse=True)

    links = (np.ones(len(dataset)), (dataset, dataset[first][shared]))
    graph = sparse.csr_array(links, shape=(len(datasets),) * 2)
    count, stratum = connected_components(graph, directed=False)
    of_unit = stratum[dataset[first]]
    order = np.lexsort((np.where(declared, unit, name)[first], ~declared[first], of_unit))
    names = [datasets[k] for k in np.unique(stratum, return_index=True)[1]]
    sizes = np.bincount(of_unit, minlength=count).tolist()
    return np.argsort(order)[shared], dict(zip(names, sizes, strict=True))
