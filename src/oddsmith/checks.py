"""Checks on a caller's arguments, shared so that a fault reads the same in every layer."""

from collections.abc import Sequence
from math import inf
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from oddsmith.arrays import Array, Booleans
from oddsmith.errors import listing


def require_number(name: str, value: Any, low: float, high: float, rule: str) -> None:
    if not (isinstance(value, (float, Real)) and low <= float(value) <= high and value != inf):
        raise ValueError(f"{name} is {value!r}; it must be {rule}")


def require_whole(name: str, value: Any, least: int) -> None:
    if not (isinstance(value, (int, np.integer)) and value >= least):
        raise ValueError(f"{name} is {value!r}; it must be a whole number, {least} or more")


def require_choice(name: str, value: Any, choices: Sequence[Any]) -> None:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}; it must be one of {listing(choices)}")


def require_threshold(threshold: Any) -> None:
    if not (isinstance(threshold, float | Real) and 0 < float(threshold) < 1):
        raise ValueError(f"threshold is {threshold!r}; it must be strictly between 0 and 1")


def require_each(valid: Booleans, values: Array, name: str, rule: str, first_row: int = 0) -> None:
    """Raise an error that names the first of `values` that is not `valid`, if there is one."""
    if valid.all():
        return
    place = np.unravel_index(np.argmin(valid), valid.shape)
    if not place:
        raise ValueError(f"{name} is {values.item()!r}; {rule}")
    row = first_row + place[0]
    where = f"row {row}, column {place[1]}" if len(place) > 1 else f"index {row}"
    raise ValueError(f"{name} has {values.item(place)!r} at {where}; {rule}")


def unmasked(values: Any, name: str) -> Array:
    """`np.asarray`, except that it would use the values that a mask hides."""
    array = np.asarray(values)
    if array is not values and isinstance(values, np.ndarray) and hasattr(values, "mask"):
        require_each(~np.ma.getmaskarray(values), array, name, "it is masked, so drop that row")
    return array


def vector(values: Any, name: str, n_rows: int | None = None, beside: str = "X") -> Array:
    """One value for each of the `n_rows` that `beside` has. A single column counts as a vector."""
    array = unmasked(values, name)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must have one value for each row, but its shape is {array.shape}")
    if n_rows is not None and len(array) != n_rows:
        raise ValueError(f"{beside} has {n_rows} rows but {name} has {len(array)}; they must match")
    if not len(array):
        raise ValueError(f"{name} has no rows")
    return array


def refuse_outside_memory(subject: str, remedy: str) -> NoReturn:
    raise ValueError(
        f"{subject} needs the rows in memory, and these are streamed or on a cluster; {remedy}"
    )
