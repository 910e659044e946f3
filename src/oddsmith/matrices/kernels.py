"""Compiled loops over compressed rows. Unsigned indices spare Numba a test for negative ones."""

import numpy as np

from oddsmith.arrays import Floats, Integers
from oddsmith.jit import compiled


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
        score = np.float32(0)
        for entry in range(starts[row], starts[row + 1]):
            score += values[entry] * vector[indices[entry]]
        pull = np.float32(weights[row] * (score + constant))
        total += float(pull)
        for entry in range(starts[row], starts[row + 1]):
            out[indices[entry]] += pull * values[entry]
    return total
