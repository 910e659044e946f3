"""The array types that the package passes around, and two operations that NumPy lacks."""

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


def ranked(labels: Array) -> tuple[Integers, Array]:
    """Each label's position among the sorted distinct labels, and those."""
    # Counting small whole numbers is several times quicker than sorting or hashing them.
    if labels.dtype.kind in "iub" and labels.min() >= 0 and labels.max() < 1 << 13:
        codes = labels.astype(np.intp, copy=False)
        present = np.bincount(codes) > 0
        ranks = codes if present.all() else (present.cumsum() - 1)[codes]
        return ranks, present.nonzero()[0].astype(labels.dtype)
    known = np.unique(labels)
    return known.searchsorted(labels), known
