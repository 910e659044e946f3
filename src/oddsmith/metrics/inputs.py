"""Checks on labels, scores and weights, shared by everything that judges predictions."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from oddsmith.arrays import Array, Booleans, Floats, Integers
from oddsmith.errors import listing

BLOCK_ROWS = 1 << 16
"""Rows worked on at once: a few vectors of this length stay in a core's cache."""

MOST_CLASSES = 5000


class UndefinedMetricError(ValueError):
    """The input is valid, but the metric has no value on it, such as an AUC without events."""


class Rows(NamedTuple):
    """Checked rows of positive weight.

    Binary rows have boolean labels and a vector of scores. Multiclass rows have a column of
    scores for each class, and each label is the position of its column.
    """

    labels: Array
    scores: Floats
    weights: Floats | None

    def take(self, index: slice | Array) -> "Rows":
        weights = None if self.weights is None else self.weights[index]
        return Rows(self.labels[index], self.scores[index], weights)

    def one_vs_rest(self, column: int) -> "Rows":
        scores = np.ascontiguousarray(self.scores[:, column])
        return Rows(self.labels == column, scores, self.weights)

    def total(self, values: Array | None = None) -> float:
        """The weighted sum of `values`, or the total weight."""
        if self.weights is None:
            return float(len(self.labels) if values is None else values.sum())
        return float((self.weights if values is None else self.weights * values).sum())


def are_counts(weights: Floats | None) -> bool:
    """Whole-number weights are repeated rows; any others are sampling weights."""
    return weights is None or bool(np.all(weights == np.floor(weights)))


def _refuse(name: str, values: Array, valid: Array, rule: str) -> ValueError:
    index = int(np.argmin(valid))
    place = f" at index {index}" if values.ndim else ""
    if values.ndim == 2:
        place = " at row {}, column {}".format(*divmod(index, values.shape[1]))
    return ValueError(f"{name}{place} is {values.item(index)!r}; {rule}")


def _array(values: ArrayLike, name: str) -> Array:
    array = np.asarray(values)
    if isinstance(values, np.ndarray) and np.any(getattr(values, "mask", False)):
        raise _refuse(name, array, ~np.ma.getmaskarray(values), "it is masked, so drop that row")
    return array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array


def _numbers(values: ArrayLike, name: str, rule: str) -> Array:
    array = _array(values, name)
    if array.dtype.kind in "biuf" or not array.size:
        return array
    valid = np.array([isinstance(value, Real | np.bool_) for value in array.flat])
    if not valid.all():
        raise _refuse(name, array, valid, rule)
    return array.astype(np.float64)


def vector(array: Array, name: str, length: int | None = None) -> Array:
    """`array`, once it is known to hold one value for each row."""
    if array.ndim != 1:
        raise ValueError(f"{name} has shape {array.shape}; it must hold one value for each row")
    if length is not None and len(array) != length:
        raise ValueError(f"y has {length:,} rows but {name} has {len(array):,}; they must match")
    if not len(array):
        raise ValueError(f"{name} has no rows")
    return array


def _within(values: ArrayLike, name: str, low: float, high: float, rule: str) -> Floats:
    array = _numbers(values, name, rule).astype(np.float64, copy=False)
    if array.size and not (array.min() >= low and array.max() <= high):
        raise _refuse(name, array, (array >= low) & (array <= high), rule)
    return array


def finite(values: ArrayLike, name: str) -> Floats:
    largest = float(np.finfo(np.float64).max)
    return _within(values, name, -largest, largest, "it must be a finite number")


def probabilities(values: ArrayLike, name: str = "p") -> Floats:
    """A probability, a vector of them, or a matrix whose rows sum to 1."""
    array = _within(values, name, 0, 1, "a probability must be a number between 0 and 1")
    if array.ndim > 2:
        raise ValueError(f"{name} has shape {array.shape}; it must be a vector or a matrix")
    if array.ndim == 2:
        sums = array @ np.ones(array.shape[1])
        valid = np.abs(sums - 1) <= 1e-4
        if not valid.all():
            rule = "a row's class probabilities must sum to 1"
            raise _refuse(f"the sum of {name}", sums, valid, rule)
    return array


def binary_labels(values: ArrayLike, name: str = "y", length: int | None = None) -> Booleans:
    rule = f"a label must be 0 or 1 (for other labels, pass {name} == event)"
    array = vector(_numbers(values, name, rule), name, length)
    if array.dtype == bool:
        return array
    labels: Booleans = array == 1
    if np.count_nonzero(labels) + np.count_nonzero(array == 0) != len(array):
        raise _refuse(name, array, labels | (array == 0), rule)
    return labels


def weighted(labels: Array, scores: Array, sample_weight: ArrayLike | None) -> Rows:
    """Join checked labels and scores to their weights, and drop the rows of no weight."""
    if sample_weight is None:
        return Rows(labels, scores, None)
    rule = "a weight must be a number between 0 and 1e290"
    weights = _within(sample_weight, "sample_weight", 0, 1e290, rule)
    rows = Rows(labels, scores, vector(weights, "sample_weight", len(labels)))
    if weights.min() > 0:
        return rows
    if not weights.any():
        raise ValueError("every sample_weight is 0; at least one row must have weight")
    return rows.take(np.flatnonzero(weights))


def binary_rows(y: ArrayLike, scores: Floats, sample_weight: ArrayLike | None) -> Rows:
    labels = binary_labels(y)
    return weighted(labels, vector(scores, "p", len(labels)), sample_weight)


def _is_label(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return math.isfinite(value) and value == math.floor(value)
    return isinstance(value, str | bytes | Real | np.bool_)


def distinct_labels(values: ArrayLike, name: str, length: int | None) -> tuple[list[Any], Integers]:
    """The labels that occur, and each row's position among them."""
    array = vector(_array(values, name), name, length)
    if array.dtype.kind in "biu" and array.min() >= 0 and array.max() < MOST_CLASSES:
        whole = array.astype(np.intp, copy=False)
        occurs = np.bincount(whole) > 0
        found = np.flatnonzero(occurs).astype(array.dtype).tolist()
        return found, whole if occurs.all() else (np.cumsum(occurs) - 1)[whole]
    if array.dtype.kind == "O":
        items = array.tolist()
        positions = {label: index for index, label in enumerate(dict.fromkeys(items))}
        found, codes = list(positions), np.fromiter(map(positions.get, items), np.intp, len(items))
    else:
        distinct = np.unique(array)
        found, codes = distinct.tolist(), np.searchsorted(distinct, array)
    valid = np.array([_is_label(label) for label in found])
    if not valid.all():
        rule = "a class label must be text or a whole number, neither missing nor a probability"
        raise _refuse(name, array, valid[codes], rule)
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
        raise _refuse(name, np.array(found, dtype=object)[codes], lookup[codes] >= 0, rule)
    return lookup[codes]


def class_rows(
    y: ArrayLike, scores: Floats, sample_weight: ArrayLike | None, classes: ArrayLike | None
) -> tuple[Rows, list[Any]]:
    """Rows with one column of scores for each class, and the classes in column order."""
    if scores.ndim != 2:
        raise ValueError(f"p has shape {scores.shape}; it must have one column for each class")
    found, codes = distinct_labels(y, "y", None)
    vector(scores[:, 0], "p", len(codes))
    listed = class_list(found, classes)
    if len(listed) != scores.shape[1]:
        raise ValueError(
            f"p has {scores.shape[1]} columns for {len(listed)} classes ({listing(listed)}); "
            "pass classes= with the class of each column, such as model.classes_"
        )
    return weighted(positions_in(listed, found, codes, "y"), scores, sample_weight), listed


def any_rows(
    y: ArrayLike, scores: Floats, sample_weight: ArrayLike | None, classes: ArrayLike | None
) -> Rows:
    """Binary rows for a vector of scores, multiclass rows for a matrix."""
    if scores.ndim < 2:
        return binary_rows(y, scores, sample_weight)
    return class_rows(y, scores, sample_weight, classes)[0]


def require_both_classes(rows: Rows, metric: str) -> None:
    if rows.labels.all() or not rows.labels.any():
        raise UndefinedMetricError(
            f"{metric} is undefined: every row with weight has label {int(rows.labels[0])}, "
            "and it needs both classes"
        )
