"""Class labels of any kind, as positions among the classes."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from oddsmith.arrays import Integers, ranked
from oddsmith.checks import require_each, vector
from oddsmith.errors import listing

MOST_CLASSES = 5000


def _is_label(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return math.isfinite(value) and value == math.floor(value)
    return isinstance(value, str | bytes | Real | np.bool_)


def distinct_labels(values: ArrayLike, name: str, length: int | None) -> tuple[list[Any], Integers]:
    """The labels that occur, and each row's position among them."""
    array = vector(values, name, length, "y")
    if array.dtype.kind == "O":
        items = array.tolist()
        positions = {label: index for index, label in enumerate(dict.fromkeys(items))}
        found, codes = list(positions), np.fromiter(map(positions.get, items), np.intp, len(items))
    else:
        codes, distinct = ranked(array)
        found = distinct.tolist()
    valid = np.array([_is_label(label) for label in found])
    if not valid.all():
        rule = "a class label must be text or a whole number, neither missing nor a probability"
        require_each(valid[codes], array, name, rule)
    return found, codes


def class_list(found: Sequence[Any], classes: ArrayLike | None) -> list[Any]:
    """`classes` if given, else the labels found, in order."""
    if classes is not None:
        listed: list[Any] = np.asarray(classes, dtype=object).tolist()
        if len(set(listed)) != len(listed):
            raise ValueError(f"classes ({listing(listed)}) repeats a class; list each once")
    elif len({isinstance(label, str) for label in found}) > 1:
        raise ValueError(f"the labels ({listing(found)}) mix text and numbers; use one kind")
    else:
        listed = sorted(set(found))
    if len(listed) > MOST_CLASSES:
        raise ValueError(f"there are {len(listed):,} classes; the limit is {MOST_CLASSES:,}")
    return listed


def positions_in(classes: list[Any], found: list[Any], codes: Integers, name: str) -> Integers:
    """Renumber `codes` from positions in `found` to positions in `classes`."""
    if found == classes:
        return codes
    positions = {label: index for index, label in enumerate(classes)}
    lookup = np.array([positions.get(label, -1) for label in found])
    if lookup.min() < 0:
        rule = f"it must be one of the classes {listing(classes)}"
        require_each(lookup[codes] >= 0, np.array(found, dtype=object)[codes], name, rule)
    return lookup[codes]
