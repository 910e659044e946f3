"""Compiled loops over compressed rows, for the dual of a binary ridge."""

from math import exp

import numpy as np

from oddsmith.arrays import Floats, Integers
from oddsmith.jit import compiled, vectorized

_ONE, _TWO, _THREE, _FOUR = np.arange(1, 5, dtype=np.uint64)
_STIFFNESS = 0.8
"""Below 1, each move overshoots a little, which saves about a sweep in six."""


@vectorized
def round_rows(starts: Integers, values: Floats, rounded: Floats, squares: Floats) -> None:
    """Copy the rows' values to `rounded`, and their sums of squares to `squares`."""
    for row in range(len(squares)):
        total = 0.0
        for entry in range(starts[row], starts[row + 1]):
            rounded[entry] = values[entry]
            total += values[entry] * values[entry]
        squares[row] = total


@compiled
def sweep_rows(
    spans: Integers, indices: Integers, values: Floats, rows: Floats, slopes: Floats, lift: float
) -> tuple[float, float]:
    """Bring each row's own score to the one that the coefficients give it, as they respond.

    `rows` has each row's own score, its probability, its offset, its pull on the coefficients
    and the resulting pull on its score. The intercept responds like a column whose square is
    `lift`. Gives the intercept's move, and the sum of score moves times coefficient pulls.
    """
    shift = gain = 0.0
    for row in range(len(rows)):
        first = second = third = fourth = np.float32(0)
        entry, stop = spans[row, 0], spans[row, 1]
        while entry + _FOUR <= stop:
            first += values[entry] * slopes[indices[entry]]
            second += values[entry + _ONE] * slopes[indices[entry + _ONE]]
            third += values[entry + _TWO] * slopes[indices[entry + _TWO]]
            fourth += values[entry + _THREE] * slopes[indices[entry + _THREE]]
            entry += _FOUR
        for rest in range(entry, stop):
            first += values[rest] * slopes[indices[rest]]
        goal = first + second + third + fourth + shift + rows[row, 2]
        score, share, stiffness = rows[row, 0], rows[row, 1], _STIFFNESS * rows[row, 4]
        for _ in range(20):
            miss = goal - score - stiffness * (share - rows[row, 1])
            move = min(max(miss / (1 + stiffness * share * (1 - share)), -2.0), 2.0)
            score += move
            share = 1 / (1 + exp(-score))
            if abs(move) < 0.3:
                break
        pull = rows[row, 3] * (rows[row, 1] - share)
        gain += pull * (rows[row, 0] - score)
        shift += pull * lift
        rows[row, 0], rows[row, 1] = score, share
        for entry in range(spans[row, 0], stop):
            slopes[indices[entry]] += np.float32(pull) * values[entry]
    return shift, gain
