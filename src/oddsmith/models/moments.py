"""Weighted means and spreads of columns, from one pass."""

from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.sources import Batch, Source


class Moments(NamedTuple):
    """Each column's mean, and the mean of its squares."""

    means: Floats
    squares: Floats

    @property
    def spreads(self) -> Floats:
        """The standard deviations; zero for a column that varies by rounding alone."""
        variances = self.squares - self.means**2
        return np.sqrt(np.where(variances > 1e-13 * self.squares, variances, 0.0))


def column_moments(
    source: Source, total_weight: float | None = None, centers: Floats | None = None
) -> Moments:
    """Of the columns less `centers`. By default the weights average 1, as a problem's do."""
    total = total_weight or source.n_rows

    def visit(batch: Batch) -> tuple[Floats, Floats]:
        matrix = batch.matrix if centers is None else batch.matrix.shifted(centers)
        matrix, shares = matrix.loaded(), batch.row_weights / total
        return matrix.rmatmul(shares), matrix.gram_diagonal(shares)

    return Moments(*source.map_reduce(visit))
