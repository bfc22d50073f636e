"""The most that one report takes."""

from voirdire.errors import InputError

MAX_JUDGES, MAX_CANDIDATES, MAX_MATRIX, MAX_DATASETS = 100, 500, 4000, 500
MAX_CRITERIA = 50
"""The most criteria that get rows of their own. Any others count only towards the overall score."""


def check_size(judges: int, candidates: int, datasets: int = 1) -> None:
    """Raise `InputError` if there are too many judges, candidates or datasets for one report."""
    if datasets > MAX_DATASETS:
        raise InputError(
            f"the tables name {datasets:,} datasets, and one report takes up to {MAX_DATASETS}. If "
            "the `dataset` column holds ids, drop it or rename it. A finer grouping of the items "
            "can go in the items table's `category` column."
        )
    if judges > MAX_JUDGES or candidates > MAX_CANDIDATES or judges * candidates > MAX_MATRIX:
        raise InputError(
            f"the tables name {judges:,} judges and {candidates:,} candidates. One report takes "
            f"up to {MAX_JUDGES} judges, {MAX_CANDIDATES} candidates and {MAX_MATRIX:,} pairs of "
            "the two. Check that those columns hold models' names, or analyse a part at a time."
        )
