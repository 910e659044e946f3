"""The four counts of a binary decision, at one threshold or at all of them, and their rates."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from oddsmith.arrays import Floats
from oddsmith.metrics.inputs import (
    Rows,
    UndefinedMetricError,
    binary_rows,
    finite,
    require_both_classes,
)
from oddsmith.metrics.tally import tally


def _ratio(part: Any, whole: Any) -> Any:
    with np.errstate(invalid="ignore", under="ignore"):
        ratio = np.divide(part, whole)
    return ratio if ratio.ndim else float(ratio)


@dataclass(frozen=True)
class Confusion:
    """The weight of true and false positives and negatives: four numbers, or four arrays.

    A rate is NaN where it is undefined, as precision is when no row is flagged.
    """

    tp: Any
    fp: Any
    fn: Any
    tn: Any

    @property
    def total(self) -> Any:
        return self.tp + self.fp + self.fn + self.tn

    @property
    def accuracy(self) -> Any:
        return _ratio(self.tp + self.tn, self.total)

    @property
    def precision(self) -> Any:
        return _ratio(self.tp, self.tp + self.fp)

    @property
    def negative_predictive_value(self) -> Any:
        return _ratio(self.tn, self.tn + self.fn)

    @property
    def recall(self) -> Any:
        return _ratio(self.tp, self.tp + self.fn)

    @property
    def specificity(self) -> Any:
        return _ratio(self.tn, self.tn + self.fp)

    @property
    def false_positive_rate(self) -> Any:
        return _ratio(self.fp, self.tn + self.fp)

    @property
    def f1(self) -> Any:
        return _ratio(2 * self.tp, 2 * self.tp + self.fp + self.fn)

    @property
    def mcc(self) -> Any:
        informed = self.recall - self.false_positive_rate
        marked = self.precision - _ratio(self.fn, self.tn + self.fn)
        return _ratio(np.sign(informed) * np.sqrt(np.abs(informed * marked)), 1)

    def cost(self, cost_fp: float, cost_fn: float) -> Any:
        """The mean cost of a row."""
        require_costs(cost_fp, cost_fn)
        total = self.total
        return cost_fp * _ratio(self.fp, total) + cost_fn * _ratio(self.fn, total)


@dataclass(frozen=True)
class Sweep(Confusion):
    """The `Confusion` of flagging rows that score at least each of `thresholds`."""

    thresholds: Floats


class RocCurve(NamedTuple):
    false_positive_rate: Floats
    true_positive_rate: Floats
    thresholds: Floats


class PrecisionRecallCurve(NamedTuple):
    precision: Floats
    recall: Floats
    thresholds: Floats


def require_costs(cost_fp: float, cost_fn: float) -> None:
    for name, cost in (("cost_fp", cost_fp), ("cost_fn", cost_fn)):
        if not 0 < cost < math.inf:
            raise ValueError(f"{name} is {cost!r}; a cost must be positive and finite")


def confusion(
    y: ArrayLike, p: ArrayLike, sample_weight: ArrayLike | None = None, *, threshold: float = 0.5
) -> Confusion:
    """The counts and rates of flagging the rows whose `p` is at least `threshold`.

    >>> confusion([0, 0, 1, 1], [0.1, 0.4, 0.3, 0.8], threshold=0.3)
    Confusion(tp=2, fp=1, fn=0, tn=1)
    """
    if math.isnan(threshold):
        raise ValueError("threshold is nan; it must be a number")
    rows = binary_rows(y, finite(p, "p"), sample_weight)
    cells = rows.labels * np.uint8(2) + (rows.scores >= threshold)
    tn, fp, fn, tp = np.bincount(cells, rows.weights, minlength=4).tolist()
    return Confusion(tp, fp, fn, tn)


def _running(weights: Floats) -> Floats:
    sums = np.zeros(len(weights) + 1)
    np.cumsum(weights, out=sums[1:])
    return sums


def _sweep(rows: Rows) -> Sweep:
    scores, events, others = tally(rows)
    tp, fp = _running(events), _running(others)
    return Sweep(tp, fp, tp[-1] - tp, fp[-1] - fp, np.concatenate([[math.inf], scores]))


def sweep(
    y: ArrayLike,
    p: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    thresholds: ArrayLike | None = None,
) -> Sweep:
    """The counts and rates at every threshold, from one sort.

    By default the thresholds are infinity, which flags no row, and then each distinct score from
    highest to lowest.

    >>> sweep([0, 1, 1], [0.2, 0.2, 0.9]).recall.tolist()
    [0.0, 0.5, 1.0]
    """
    every = _sweep(binary_rows(y, finite(p, "p"), sample_weight))
    if thresholds is None:
        return every
    chosen = np.atleast_1d(finite(thresholds, "thresholds"))
    at = np.searchsorted(-every.thresholds, -chosen, side="right") - 1
    return Sweep(every.tp[at], every.fp[at], every.fn[at], every.tn[at], chosen)


def roc_curve(y: ArrayLike, p: ArrayLike, sample_weight: ArrayLike | None = None) -> RocCurve:
    """The ROC curve from (0, 0) to (1, 1), with a point for each distinct score.

    >>> roc_curve([0, 1, 1], [0.2, 0.2, 0.9]).true_positive_rate.tolist()
    [0.0, 0.5, 1.0]
    """
    rows = binary_rows(y, finite(p, "p"), sample_weight)
    require_both_classes(rows, "the ROC curve")
    every = _sweep(rows)
    return RocCurve(every.fp / every.fp[-1], every.tp / every.tp[-1], every.thresholds)


def precision_recall_curve(
    y: ArrayLike, p: ArrayLike, sample_weight: ArrayLike | None = None
) -> PrecisionRecallCurve:
    """Precision and recall at each distinct score, from highest to lowest.

    There is no point for flagging nothing, since its precision is undefined.

    >>> precision_recall_curve([0, 1, 1], [0.5, 0.2, 0.9]).recall.tolist()
    [0.5, 0.5, 1.0]
    """
    every = sweep(y, p, sample_weight)
    if not every.tp[-1]:
        raise UndefinedMetricError("recall is undefined: no row with weight is an event")
    return PrecisionRecallCurve(
        every.precision[1:], every.tp[1:] / every.tp[-1], every.thresholds[1:]
    )
