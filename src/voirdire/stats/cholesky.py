"""Linear algebra on information matrices, by Cholesky factors.

These cost a tenth of an eigendecomposition. LAPACK is called directly because SciPy's wrappers have
no pivoting, and take longer than the work does on a small matrix.
"""

import numpy as np
from scipy.linalg import lapack

from voirdire.stats.arrays import Codes, Floats

_NEGLIGIBLE = 1e-11
"""A pivot that is under this share of the first is rounding error."""


def solve(matrix: Floats, right: Floats) -> Floats:
    """Returns the solution of `matrix` x = `right`, for a positive definite matrix."""
    _, solution, failed = lapack.dposv(matrix.T, right, lower=True)
    if failed:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    return np.asarray(solution)


def rank(matrix: Floats) -> int:
    """Returns the rank of a positive semidefinite matrix."""
    return _pivoted(matrix)[2]


def null_space(matrix: Floats) -> Floats:
    """Returns orthonormal columns that span the null space of a positive semidefinite matrix."""
    factor, order, size = _pivoted(matrix)
    basis = np.zeros((len(matrix), len(matrix) - size))
    basis[order[size:]] = np.eye(len(matrix) - size)
    basis[order[:size]] = -(factor[size:, :size] @ _inverse(factor[:size, :size])).T
    return np.asarray(np.linalg.qr(basis).Q)


def whitening(matrix: Floats) -> Floats:
    """Returns a W such that W'W is a generalised inverse of a positive semidefinite matrix."""
    factor, order, size = _pivoted(matrix)
    found = np.zeros(matrix.shape)
    found[:size, order[:size]] = _inverse(factor[:size, :size])
    return found


def _pivoted(matrix: Floats) -> tuple[Floats, Codes, int]:
    """Returns the lower factor with complete pivoting (Higham, 1990), its order and its rank."""
    tolerance = _NEGLIGIBLE * matrix.diagonal().max()
    factor, order, size, _ = lapack.dpstrf(matrix.T, tol=tolerance, lower=True)
    return factor, order - 1, size


def _inverse(lower: Floats) -> Floats:
    return np.tril(lapack.dtrtri(lower, lower=True)[0]) if len(lower) else lower
