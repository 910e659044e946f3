"""A column's distribution in bounded space, the same however its rows were split."""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from oddsmith.arrays import Floats

_MAX_CELLS = 1 << 16


@dataclass(frozen=True)
class Histogram:
    """Weights at increasing values.

    These are the distinct values themselves while there are few. Otherwise they are the middles
    of the occupied cells of the finest grid, of a power of two in `width`, that has few enough.
    """

    values: Floats
    weights: Floats
    width: float = 0.0

    @classmethod
    def of(cls, values: Floats, weights: Floats, width: float = 0.0) -> "Histogram":
        """The histogram of weighted values, on a grid no finer than `width`."""
        distinct, positions = np.unique(_snapped(values, width), return_inverse=True)
        totals = np.bincount(positions, weights, len(distinct))
        if len(distinct) <= _MAX_CELLS:
            return cls(distinct, totals, width)

        def is_coarse_enough(exponent: int) -> bool:
            return bool(np.count_nonzero(np.diff(_snapped(distinct, 2.0**exponent))) < _MAX_CELLS)

        top = math.frexp(np.abs(distinct).max())[1]
        exponents = range(max(top - 900, -1000), top)
        exponent = exponents[bisect_left(exponents, True, key=is_coarse_enough)]
        return cls.of(distinct, totals, 2.0**exponent)

    def merge(self, other: "Histogram") -> "Histogram":
        return Histogram.of(
            np.concatenate([self.values, other.values]),
            np.concatenate([self.weights, other.weights]),
            max(self.width, other.width),
        )

    def quantiles(self, shares: Floats) -> Floats:
        """Quantiles as R's default gives them for the rows repeated by their weights."""
        counts = self.weights / min(self.weights.min(), 1.0)
        ends = counts.cumsum()
        ranks = np.column_stack([ends - counts, ends - 1]).ravel()
        found: Floats = np.interp(shares * ranks[-1], ranks, self.values.repeat(2))
        return found


def _snapped(values: Floats, width: float) -> Floats:
    return (np.floor(values / width) + 0.5) * width if width else values
