"""Checks on labels, scores and weights, shared by everything that judges predictions."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from oddsmith.arrays import Array, Booleans, Floats
from oddsmith.checks import require_each, unmasked, vector
from oddsmith.errors import listing
from oddsmith.metrics.labels import class_list, distinct_labels, positions_in

BLOCK_ROWS = 1 << 16
"""Rows worked on at once: a few vectors of this length stay in a core's cache."""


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


def _numbers(values: ArrayLike, name: str, rule: str) -> Array:
    array = unmasked(values, name)
    array = array[:, 0] if array.shape[1:] == (1,) else array
    if array.dtype.kind in "biuf" or not array.size:
        return array
    valid = np.array([isinstance(value, Real | np.bool_) for value in array.flat])
    require_each(valid.reshape(array.shape), array, name, rule)
    return array.astype(np.float64)


def _within(values: ArrayLike, name: str, low: float, high: float, rule: str) -> Floats:
    array = _numbers(values, name, rule).astype(np.float64, copy=False)
    if array.size and not (array.min() >= low and array.max() <= high):
        require_each((array >= low) & (array <= high), array, name, rule)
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
        rule = "a row's class probabilities must sum to 1"
        require_each(np.abs(sums - 1) <= 1e-4, sums, f"{name}.sum(axis=1)", rule)
    return array


def binary_labels(values: ArrayLike, name: str = "y", length: int | None = None) -> Booleans:
    rule = f"a label must be 0 or 1 (for other labels, pass {name} == event)"
    array = vector(_numbers(values, name, rule), name, length, "y")
    if array.dtype == bool:
        return array
    labels: Booleans = array == 1
    if np.count_nonzero(labels) + np.count_nonzero(array == 0) != len(array):
        require_each(labels | (array == 0), array, name, rule)
    return labels


def weighted(labels: Array, scores: Array, sample_weight: ArrayLike | None) -> Rows:
    """Join checked labels and scores to their weights, and drop the rows of no weight."""
    if sample_weight is None:
        return Rows(labels, scores, None)
    rule = "a weight must be a number between 0 and 1e290"
    weights = _within(sample_weight, "sample_weight", 0, 1e290, rule)
    rows = Rows(labels, scores, vector(weights, "sample_weight", len(labels), "y"))
    if weights.min() > 0:
        return rows
    if not weights.any():
        raise ValueError("every sample_weight is 0; at least one row must have weight")
    return rows.take(np.flatnonzero(weights))


def binary_rows(y: ArrayLike, scores: Floats, sample_weight: ArrayLike | None) -> Rows:
    labels = binary_labels(y)
    return weighted(labels, vector(scores, "p", len(labels), "y"), sample_weight)


def class_rows(
    y: ArrayLike, scores: Floats, sample_weight: ArrayLike | None, classes: ArrayLike | None
) -> tuple[Rows, list[Any]]:
    """Rows with one column of scores for each class, and the classes in column order."""
    if scores.ndim != 2:
        raise ValueError(f"p has shape {scores.shape}; it must have one column for each class")
    found, codes = distinct_labels(y, "y", None)
    vector(scores[:, 0], "p", len(codes), "y")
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
