"""The array types that the package passes around, and the cutting of their rows into spans."""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, Any]
"""A NumPy array. Signatures use the aliases below to say what it holds."""

Floats: TypeAlias = Array
Integers: TypeAlias = Array
Booleans: TypeAlias = Array


def spans(count: int, length: int) -> list[slice]:
    """Slices that cut `count` items into runs of `length`, and a shorter last one."""
    return [slice(start, min(start + length, count)) for start in range(0, count, length)]
