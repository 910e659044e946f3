"""Compiled loops over compressed rows. Unsigned indices spare Numba a test for negative ones."""

import numpy as np

from oddsmith.arrays import Floats, Integers
from oddsmith.jit import compiled

_ONE, _TWO, _THREE, _FOUR = np.arange(1, 5, dtype=np.uint64)


@compiled
def sandwich(
    starts: Integers,
    indices: Integers,
    values: Floats,
    weights: Floats,
    vector: Floats,
    constant: float,
    out: Floats,
) -> float:
    """Add `v @ X` to `out` and return `sum(v)`, for `v = weights * (X @ vector + constant)`."""
    total = 0.0
    for row in range(len(weights)):
        # Four sums at once hide the latency of each addition.
        first = second = third = fourth = out.dtype.type(0)
        entry, stop = starts[row], starts[row + 1]
        while entry + _FOUR <= stop:
            first += values[entry] * vector[indices[entry]]
            second += values[entry + _ONE] * vector[indices[entry + _ONE]]
            third += values[entry + _TWO] * vector[indices[entry + _TWO]]
            fourth += values[entry + _THREE] * vector[indices[entry + _THREE]]
            entry += _FOUR
        for rest in range(entry, stop):
            first += values[rest] * vector[indices[rest]]
        pull = out.dtype.type(weights[row] * (first + second + third + fourth + constant))
        total += pull
        for entry in range(starts[row], starts[row + 1]):
            out[indices[entry]] += pull * values[entry]
    return total


@compiled
def moments(
    starts: Integers, indices: Integers, values: Floats, weights: Floats, out: Floats
) -> None:
    """Add each column's weighted sum and sum of squares to its row of `out`."""
    for row in range(len(weights)):
        for entry in range(starts[row], starts[row + 1]):
            column, product = indices[entry], weights[row] * values[entry]
            out[column, 0] += product
            out[column, 1] += product * values[entry]


@compiled
def count_columns(indices: Integers, out: Integers) -> None:
    """Add each column's count of entries to `out`."""
    for column in indices:
        out[column] += 1


@compiled
def transpose(
    starts: Integers,
    indices: Integers,
    values: Floats,
    first_row: int,
    places: Integers,
    out_rows: Integers,
    out_values: Floats,
) -> None:
    """Write each entry and its row at its column's place, which then moves on."""
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            place = places[indices[entry]]
            out_rows[place], out_values[place] = first_row + row, values[entry]
            places[indices[entry]] = place + _ONE
