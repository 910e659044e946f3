"""Solving with a positive definite matrix."""

from collections.abc import Callable

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.threads import scipy_linalg

Solve = Callable[[Floats], Floats]

RANK_CUTOFF = 1e-12
"""The singular value, for columns of length 1, below which they count as dependent."""

_INVERTED_UP_TO = 64


def cholesky(matrix: Floats, condition_limit: float = 1e10) -> Solve | None:
    """A function that solves `matrix @ x = b`, or None if `matrix` is too near singular.

    Conditioning is judged after scaling to a unit diagonal, so units do not matter.
    """
    scales = matrix.diagonal() ** -0.5
    scaled = matrix * scales
    scaled *= scales[:, None]
    if len(matrix) <= _INVERTED_UP_TO:
        # At this size an inverse costs less than the import of SciPy ever repays.
        try:
            inverse = np.linalg.inv(scaled)
        except np.linalg.LinAlgError:
            return None
        inflation = inverse.diagonal().tolist()
        if not (sum(inflation) < condition_limit and min(inflation, default=1.0) > 0.5):
            return None
        return lambda right: inverse.dot(right * scales) * scales
    lapack = scipy_linalg().lapack
    factor, failed = lapack.dpotrf(scaled.T, lower=True, overwrite_a=True, clean=False)
    if failed or not np.isfinite(factor.diagonal()).all():
        return None

    def solve(right: Floats) -> Floats:
        solution: Floats = lapack.dpotrs(factor, right, lower=True)[0]
        return solution

    # Two rounds of inverse iteration estimate the norm of the inverse.
    if condition_limit < np.inf:
        probe = solve(np.cos(np.arange(len(matrix)) ** 2.0))
        if not np.linalg.norm(solve(probe)) < condition_limit * np.linalg.norm(probe):
            return None
    return lambda right: solve(right * scales) * scales


def triangle(*pieces: Floats) -> Floats:
    """The R of a QR factorisation of the rows of all the pieces."""
    return np.asarray(np.linalg.qr(np.concatenate(pieces), mode="r"))


def singular_axes(matrix: Floats) -> tuple[Floats, Floats]:
    """The singular values, largest first, and all the right singular vectors, as rows."""
    try:
        _, singular, axes = np.linalg.svd(matrix)
    except np.linalg.LinAlgError:
        # LAPACK's quick method can fail among many equal values; its QR iteration does not.
        _, singular, axes = scipy_linalg().svd(matrix, lapack_driver="gesvd")
    return singular, axes


def log_volume(root: Floats) -> float:
    """The logarithm of a triangle's determinant, which is half that of `root.T @ root`."""
    return float(np.log(np.abs(root.diagonal())).sum())


def unit_columns(matrix: Floats) -> tuple[Floats, Floats]:
    """The matrix with columns of length 1 (or 0), and the lengths, without overflow."""
    largest = np.abs(matrix).max(axis=0, initial=0.0)
    largest[largest == 0] = 1
    lengths = np.maximum(np.linalg.norm(matrix / largest, axis=0), 1) * largest
    return matrix / lengths, lengths
