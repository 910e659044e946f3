"""How well scores put events above other rows: ROC-AUC and average precision."""

import math
from collections.abc import Callable
from itertools import combinations
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from oddsmith.arrays import Floats
from oddsmith.checks import require_choice
from oddsmith.metrics.averaging import AVERAGES, Average, averaged
from oddsmith.metrics.inputs import (
    Rows,
    UndefinedMetricError,
    binary_rows,
    class_rows,
    finite,
    require_both_classes,
)
from oddsmith.metrics.tally import Tally, sum_over_tally


def _unit(total: float) -> float:
    """A power of two near `total`: dividing by it is exact, and keeps products in range."""
    return math.ldexp(1, math.frexp(total)[1])


def _binary_auc(rows: Rows) -> float:
    def ordered_pairs(piece: Tally, above: Floats, totals: Floats) -> float:
        events_above = np.cumsum(piece.events)
        events_above += above[0] - piece.events / 2
        return float(events_above @ (piece.others / _unit(totals[1])))

    require_both_classes(rows, "ROC-AUC")
    pairs, (events, others) = sum_over_tally(rows, ordered_pairs)
    return min(float(pairs / (events * (others / _unit(others)))), 1.0)


def _binary_average_precision(rows: Rows) -> float:
    def precisions(piece: Tally, above: Floats, _: Floats) -> float:
        found = np.cumsum(piece.events) + above[0]
        flagged = np.cumsum(piece.events + piece.others) + above.sum()
        return float(piece.events @ (found / flagged))

    if not rows.labels.any():
        raise UndefinedMetricError("average precision is undefined: no row with weight is an event")
    total, (events, _) = sum_over_tally(rows, precisions)
    return min(float(total / events), 1.0)


def _or_nan(measure: Callable[[Rows], float], rows: Rows) -> float:
    try:
        return measure(rows) if len(rows.labels) else math.nan
    except UndefinedMetricError:
        return math.nan


def _one_vs_rest(
    measure: Callable[[Rows], float],
    metric: str,
    y: ArrayLike,
    scores: Floats,
    sample_weight: ArrayLike | None,
    average: Average,
    classes: ArrayLike | None,
) -> Any:
    require_choice("average", average, AVERAGES)
    if scores.ndim < 2:
        return measure(binary_rows(y, scores, sample_weight))
    if np.shape(y) == scores.shape:
        pairs = zip(np.asarray(y).T, scores.T, strict=True)
        columns = [binary_rows(labels, column, sample_weight) for labels, column in pairs]
        names = list(range(len(columns)))
    else:
        rows, names = class_rows(y, scores, sample_weight, classes)
        if len(names) == 2 and average is not None:
            return measure(rows.one_vs_rest(1))
        columns = [rows.one_vs_rest(column) for column in range(len(names))]
    if average == "micro":
        weights = columns[0].weights
        return measure(
            Rows(
                np.concatenate([column.labels for column in columns]),
                np.concatenate([column.scores for column in columns]),
                None if weights is None else np.tile(weights, len(columns)),
            )
        )
    values = np.array([_or_nan(measure, column) for column in columns])
    sizes = np.array([column.total(column.labels) for column in columns])
    return averaged(values, sizes, average, names, metric)


def _one_vs_one(rows: Rows, classes: list[Any], average: Average) -> Any:
    """Hand and Till's AUC: the mean over pairs of classes, each judged on its own rows."""
    if average not in ("macro", "weighted"):
        raise ValueError(f"average is {average!r}; with 'ovo' it must be 'macro' or 'weighted'")
    values, sizes, names = [], [], []
    for pair in combinations(range(len(classes)), 2):
        both = rows.take(np.flatnonzero((rows.labels == pair[0]) | (rows.labels == pair[1])))
        values.append(sum(_or_nan(_binary_auc, both.one_vs_rest(k)) for k in pair) / 2)
        sizes.append(both.total())
        names.append(f"{classes[pair[0]]} against {classes[pair[1]]}")
    return averaged(np.array(values), np.array(sizes), average, names, "ROC-AUC")


def roc_auc(
    y: ArrayLike,
    p: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    average: Average = "macro",
    multi_class: Literal["ovr", "ovo"] = "ovr",
    classes: ArrayLike | None = None,
) -> Any:
    """The chance that an event outscores another row, with a tie counting one half.

    Parameters
    ----------
    y : array-like
        0/1 labels, class labels, or an n x K multilabel indicator matrix.
    p : array-like
        Probabilities or any finite scores: a vector, or a column for each class.
    sample_weight : array-like, optional
    average : {"macro", "weighted", "micro", None}
        How classes are combined. None gives each class's value, NaN where it is undefined.
    multi_class : {"ovr", "ovo"}
        Each class against the rest, or every pair of classes.
    classes : array-like, optional
        The class of each column; by default the sorted labels of `y`.

    Examples
    --------
    >>> roc_auc([0, 0, 1, 1], [0.1, 0.4, 0.4, 0.8])
    0.875
    """
    require_choice("multi_class", multi_class, ("ovr", "ovo"))
    scores = finite(p, "p")
    if multi_class == "ovo" and scores.ndim == 2:
        return _one_vs_one(*class_rows(y, scores, sample_weight, classes), average)
    return _one_vs_rest(_binary_auc, "ROC-AUC", y, scores, sample_weight, average, classes)


def average_precision(
    y: ArrayLike,
    p: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    average: Average = "macro",
    classes: ArrayLike | None = None,
) -> Any:
    """The mean, over events, of the precision at each event's score, without interpolation.

    The parameters are those of `roc_auc`.

    >>> average_precision([0, 1, 0, 1], [0.1, 0.8, 0.4, 0.1])
    0.75
    """
    measure, scores = _binary_average_precision, finite(p, "p")
    return _one_vs_rest(measure, "average precision", y, scores, sample_weight, average, classes)
