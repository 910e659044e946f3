"""The design in units where every column and every row counts alike, and its rank."""

from typing import Any

import numpy as np

from oddsmith.arrays import Floats, Integers, spans
from oddsmith.matrices import Block
from oddsmith.solvers.factor import RANK_CUTOFF, cholesky, singular_axes, triangle, unit_columns
from oddsmith.solvers.problem import Problem
from oddsmith.sources import Batch

_IDENTITY_TOLERANCE = 1e-10


def explicit(matrix: Block) -> Any:
    """The block as a NumPy or a SciPy sparse array, whichever is smaller."""
    return matrix.to_dense() if matrix.is_dense else matrix.to_sparse()


def column_scales(problem: Problem) -> Floats:
    """The typical size of each column's non-zero values, which no outlier can sway much."""

    def logarithms(batch: Batch) -> tuple[Floats, Floats]:
        sizes = abs(explicit(batch.matrix))
        present = sizes != 0
        values = sizes if isinstance(sizes, np.ndarray) else sizes.data
        np.log(values, out=values, where=values > 0)
        return sizes.sum(axis=0), present.sum(axis=0)

    sums, counts = logarithms(problem.at_hand.sample(2000))
    if not counts.all():
        sums, counts = problem.source.map_reduce(logarithms)
    scales: Floats = np.exp2(np.round(sums / np.maximum(counts, 1) / np.log(2)))
    return scales


def row_sizes(matrix: Block, scales: Floats) -> Floats:
    """Each row's sum of absolute values, in units of `scales`; 1 for a row of zeros."""
    sizes: Floats = abs(explicit(matrix)) @ (1 / scales)
    return np.where(sizes > 0, sizes, 1.0)


def redundant_columns(problem: Problem, among: Integers) -> tuple[int, ...]:
    """The columns of `among` that are combinations of earlier ones on every row.

    Identities are found on a sample and tried on all the rows. Rows that break one join the
    sample, until those that are left hold everywhere.
    """
    sample = problem.at_hand.sample(300 + 2 * len(among)).matrix
    if len(among) < sample.shape[1]:
        sample = sample.columns(among)
    if cholesky(sample.gram(np.ones(sample.shape[0]))) is not None:
        return ()
    scales = column_scales(problem)
    root = _equilibrated(sample, scales[among])
    while np.isfinite(root).all():
        root = triangle(root)
        unit, lengths = unit_columns(root)
        singular, axes = singular_axes(unit)
        null = axes[np.count_nonzero(singular > RANK_CUTOFF * singular[0]) :]
        if not len(null):
            break
        null = _echelon(null)
        identities = np.zeros((len(null), len(scales)))
        identities[:, among] = null / lengths / np.abs(null / lengths).max(axis=1, keepdims=True)
        breaking = _breaking_rows(problem, identities / scales, scales, among)
        if not len(breaking):
            return tuple(sorted(int(among[np.flatnonzero(row)[-1]]) for row in null))
        root = np.concatenate([root, breaking])
    return ()


def _equilibrated(matrix: Block, scales: Floats) -> Floats:
    rows: Floats = matrix.to_dense() / scales / row_sizes(matrix, scales)[:, None]
    return rows


def _echelon(null: Floats) -> Floats:
    """The same span, with each vector's last non-zero entry in a column of its own."""
    pending, done = null.copy(), []
    for column in reversed(range(null.shape[1])):
        sizes = np.abs(pending[:, column])
        if len(sizes) and sizes.max() > 1e-7:
            pivot = pending[sizes.argmax()].copy()
            pending = np.delete(pending, sizes.argmax(), axis=0)
            touched = np.flatnonzero(pending[:, column])
            pending[touched] -= np.outer(pending[touched, column] / pivot[column], pivot)
            pivot[column + 1 :] = 0
            done.append(pivot)
    return np.array(done)


def _breaking_rows(problem: Problem, identities: Floats, scales: Floats, among: Integers) -> Floats:
    """For each identity that fails somewhere, a row that breaks it, equilibrated."""
    chunk = max(1, (1 << 21) // len(identities))
    used = np.where(np.isin(np.arange(len(scales)), among), scales, np.inf)

    def visit(batch: Batch) -> dict[int, Floats]:
        found: dict[int, Floats] = {}
        for span in spans(len(batch.labels), chunk):
            matrix = batch.matrix.rows(span).loaded()
            errors = np.abs(matrix.matmul(identities)) / row_sizes(matrix, used)
            failing = np.flatnonzero(errors.max(axis=1) > _IDENTITY_TOLERANCE)
            worst = matrix.rows(errors[failing].argmax(axis=1)).columns(among)
            found |= dict(zip(failing.tolist(), _equilibrated(worst, scales[among]), strict=True))
        return found

    found = problem.source.map_reduce(visit, lambda left, right: left | right)
    return np.array(list(found.values()))
