"""Metrics of predicted labels, for two classes or more."""

import math
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from oddsmith.arrays import Array
from oddsmith.checks import require_choice
from oddsmith.errors import listing
from oddsmith.metrics.averaging import AVERAGES, Average, averaged
from oddsmith.metrics.counts import Confusion
from oddsmith.metrics.inputs import UndefinedMetricError, weighted
from oddsmith.metrics.labels import class_list, distinct_labels, positions_in

LabelAverage: TypeAlias = Literal["binary"] | Average

_UNDEFINED_WHEN = {
    "precision": "no row with weight is predicted to be an event",
    "recall": "no row with weight is an event",
    "specificity": "every row with weight is an event",
    "f1": "no row with weight is an event or predicted to be one",
}


def _matrix(
    y: ArrayLike,
    predicted: ArrayLike,
    sample_weight: ArrayLike | None,
    classes: ArrayLike | None = None,
) -> tuple[Array, list[Any]]:
    actual_found, actual = distinct_labels(y, "y", None)
    guess_found, guess = distinct_labels(predicted, "predicted", len(actual))
    listed = class_list([*actual_found, *guess_found], classes)
    if classes is None and set(listed) <= {0, 1}:
        listed = [0, 1]
    count = len(listed)
    cells = positions_in(listed, actual_found, actual, "y") * count
    cells += positions_in(listed, guess_found, guess, "predicted")
    rows = weighted(cells, cells, sample_weight)
    return np.bincount(rows.labels, rows.weights, count * count).reshape(count, count), listed


def _each_class(matrix: Array) -> Confusion:
    """Each class's counts against the rest, as shares of all rows."""
    errors = matrix / matrix.sum()
    tp = errors.diagonal().copy()
    np.fill_diagonal(errors, 0)
    fp, fn = errors.sum(axis=0), errors.sum(axis=1)
    sizes = tp + fn
    # Summing the other classes, and not subtracting from 1, keeps an empty rest exactly 0.
    rest = (1 - np.eye(len(sizes))) @ sizes
    return Confusion(tp, fp, fn, np.maximum(rest - fp, 0))


def _rate(
    name: str,
    y: ArrayLike,
    predicted: ArrayLike,
    sample_weight: ArrayLike | None,
    average: LabelAverage,
    classes: ArrayLike | None,
) -> Any:
    matrix, listed = _matrix(y, predicted, sample_weight, classes)
    if average == "binary":
        if listed != [0, 1]:
            raise ValueError(
                f"the labels are {listing(listed)}, not 0 and 1; pass y == event and "
                "predicted == event, or average='macro', 'weighted', 'micro' or None"
            )
        (tn, fp), (fn, tp) = matrix.tolist()
        counts = Confusion(tp, fp, fn, tn)
    else:
        require_choice("average", average, AVERAGES)
        each = _each_class(matrix)
        if average != "micro":
            return averaged(getattr(each, name), each.tp + each.fn, average, listed, name)
        counts = Confusion(each.tp.sum(), each.fp.sum(), each.fn.sum(), each.tn.sum())
    value = getattr(counts, name)
    if math.isnan(value):
        raise UndefinedMetricError(f"{name} is undefined: {_UNDEFINED_WHEN[name]}")
    return value


def confusion_matrix(
    y: ArrayLike,
    predicted: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    classes: ArrayLike | None = None,
) -> Array:
    """The weight of each actual class (rows) and predicted class (columns).

    Classes are in the order of `classes`, or sorted; 0/1 labels give `[[tn, fp], [fn, tp]]`.

    >>> confusion_matrix([0, 0, 1], [0, 1, 1]).tolist()
    [[1, 1], [0, 1]]
    """
    return _matrix(y, predicted, sample_weight, classes)[0]


def accuracy(y: ArrayLike, predicted: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The share of rows predicted rightly. Read it beside `baseline_accuracy`.

    >>> accuracy(["a", "b"], ["a", "a"])
    0.5
    """
    matrix = confusion_matrix(y, predicted, sample_weight)
    return min(float(matrix.trace() / matrix.sum()), 1.0)


def baseline_accuracy(y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The accuracy of always predicting the commonest class.

    >>> baseline_accuracy([0, 0, 0, 1])
    0.75
    """
    _, codes = distinct_labels(y, "y", None)
    rows = weighted(codes, codes, sample_weight)
    sizes = np.bincount(rows.labels, rows.weights)
    return float(sizes.max() / sizes.sum())


def balanced_accuracy(
    y: ArrayLike, predicted: ArrayLike, sample_weight: ArrayLike | None = None
) -> float:
    """The mean recall of the classes that occur in `y`.

    >>> balanced_accuracy([0, 0, 0, 1], [0, 0, 0, 0])
    0.5
    """
    return float(np.nanmean(recall(y, predicted, sample_weight, average=None)))


def precision(
    y: ArrayLike,
    predicted: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    average: LabelAverage = "binary",
    classes: ArrayLike | None = None,
) -> Any:
    """The share of flagged rows that are events.

    Parameters
    ----------
    y, predicted : array-like
        Actual and predicted labels.
    sample_weight : array-like, optional
    average : {"binary", "macro", "weighted", "micro", None}
        "binary" judges label 1 of 0/1 labels. The others judge each class against the rest;
        None gives each class's value, NaN where it is undefined.
    classes : array-like, optional
        Every class, in the order wanted; by default the sorted labels.

    Examples
    --------
    >>> precision([0, 0, 1], [0, 1, 1])
    0.5
    """
    return _rate("precision", y, predicted, sample_weight, average, classes)


def recall(
    y: ArrayLike,
    predicted: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    average: LabelAverage = "binary",
    classes: ArrayLike | None = None,
) -> Any:
    """The share of events that are flagged (sensitivity), with the parameters of `precision`.

    >>> recall([0, 1, 1], [0, 0, 1])
    0.5
    """
    return _rate("recall", y, predicted, sample_weight, average, classes)


def specificity(
    y: ArrayLike,
    predicted: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    average: LabelAverage = "binary",
    classes: ArrayLike | None = None,
) -> Any:
    """The share of other rows that are not flagged, with the parameters of `precision`.

    >>> specificity([0, 0, 1], [0, 1, 1])
    0.5
    """
    return _rate("specificity", y, predicted, sample_weight, average, classes)


def f1(
    y: ArrayLike,
    predicted: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    average: LabelAverage = "binary",
    classes: ArrayLike | None = None,
) -> Any:
    """The harmonic mean of precision and recall, with the parameters of `precision`.

    >>> f1([0, 0, 1, 1], [0, 1, 0, 1])
    0.5
    """
    return _rate("f1", y, predicted, sample_weight, average, classes)


def mcc(y: ArrayLike, predicted: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """Matthews' correlation between actual and predicted labels, for any number of classes.

    >>> mcc([0, 0, 1, 1], [0, 0, 1, 1])
    1.0
    """
    each = _each_class(confusion_matrix(y, predicted, sample_weight))
    actual, guessed = each.tp + each.fn, each.tp + each.fp
    if min(np.count_nonzero(actual), np.count_nonzero(guessed)) < 2:
        raise UndefinedMetricError("MCC is undefined: y or predicted holds only one class")
    covariance = each.tp @ each.tn - each.fp @ each.fn
    spread = math.sqrt((actual @ (each.fp + each.tn)) * (guessed @ (each.fn + each.tn)))
    return float(np.clip(covariance / spread, -1, 1))
