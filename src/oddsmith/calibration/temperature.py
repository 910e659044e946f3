"""Temperature scaling: one number that sharpens or softens every probability."""

import math
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from oddsmith.arrays import Floats, spans
from oddsmith.calibration.correction import Correction, both_classes
from oddsmith.calibration.line import (
    evidence,
    fit_finite_line,
    lowest_score,
    warn_of_separation,
)
from oddsmith.errors import DataWarning, warn
from oddsmith.functions import logit, sigmoid, softmax
from oddsmith.metrics.inputs import BLOCK_ROWS, Rows, class_rows, probabilities
from oddsmith.threads import thread_map

HOTTEST = 1e6


def _gaps(p: Floats) -> Floats:
    """Each class's log-probability less that of its row's likeliest, with classes as rows."""
    with np.errstate(divide="ignore"):
        logs: Floats = np.log(p.T, order="C")
    logs -= logs.max(axis=0)
    return logs


def _best_slope(gaps: Floats, targets: Floats, shares: Floats) -> float:
    """The multiplier of `gaps` that minimises the loss, given each row's mean gap under its label.

    The loss is convex, so its derivative has one root: Newton's steps, kept inside a bracket.
    """

    def derivatives(span: slice) -> tuple[float, float]:
        with np.errstate(under="ignore"):
            part = gaps[:, span]
            p = softmax(slope * part, axis=0)
            means = np.einsum("ij,ij->j", p, part)
            variances = np.einsum("ij,ij->j", p, (part - means) ** 2)
            return shares[span] @ (means - targets[span]), shares[span] @ variances

    if shares @ (gaps.mean(axis=0) - targets) >= 0:
        return 0.0
    parts = spans(len(targets), max(BLOCK_ROWS // len(gaps), 1))
    slope, low, high = 1.0, 0.0, math.inf
    while True:
        first, second = np.sum(thread_map(derivatives, parts), axis=0).tolist()
        low, high = (slope, high) if first < 0 else (low, slope)
        step = -first / second if second > 0 else math.inf
        if min(abs(step), high - low) <= 1e-12 * slope or high < 1 / HOTTEST:
            return slope
        inside = low < slope + step < high
        slope = min(slope + step if inside else (low + high) / 2, 8 * slope)


def _fit_classes(rows: Rows) -> tuple[float, float]:
    """The inverse temperature, and the limit that stands for a probability of exactly 0."""
    gaps = _gaps(rows.scores)
    limit = -lowest_score(gaps)
    np.maximum(gaps, -limit, out=gaps)
    targets = gaps[rows.labels, np.arange(len(rows.labels))]
    if not targets.any() and gaps.any():
        warn_of_separation()
        # The rule of succession, for K classes.
        targets = gaps.sum(axis=0) / (evidence(rows).sum() + len(gaps))
    weights = np.ones(len(targets)) if rows.weights is None else rows.weights
    return _best_slope(gaps, targets, weights / weights.sum()), limit


class Temperature(Correction):
    """Divide the log-odds, or every class's score, by one temperature; for any number of classes.

    The likeliest class of a row never changes.

    Attributes
    ----------
    temperature_ : float
        Above 1 if the model was overconfident.
    limit_ : float
        The most by which a class's log-probability is taken to trail the likeliest's. It stands
        for a probability of exactly 0, and binds on no other unless the calibration rows held one.

    Examples
    --------
    >>> round(Temperature().fit([0.9] * 4, [0, 1, 1, 1]).temperature_, 6)
    2.0
    """

    kind = "temperature"
    _fields: ClassVar = {"temperature": float, "limit": float}

    temperature_: float
    limit_: float

    def fit(
        self,
        p: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        classes: ArrayLike | None = None,
    ) -> Self:
        """Learn from held-out P(y = 1) and 0/1 labels, or class probabilities and class labels.

        `classes` is the class of each column of `p`; by default the sorted labels of `y`.
        """
        values = probabilities(p)
        if values.ndim == 2:
            slope, limit = _fit_classes(class_rows(y, values, sample_weight, classes)[0])
        else:
            rows = both_classes(values, y, sample_weight)
            scores = logit(rows.scores)
            limit = -lowest_score(-np.abs(scores))
            rows = rows._replace(scores=np.clip(scores, -limit, limit))
            slope = fit_finite_line(rows, fit_intercept=False).slope if rows.scores.any() else 0
        if slope < 1 / HOTTEST:
            warn(
                "the probabilities do no better on these rows than an even guess, so the "
                "correction makes them even; Platt can also move the base rate",
                DataWarning,
            )
        self.temperature_, self.limit_ = 1 / max(slope, 1 / HOTTEST), limit
        return self

    def _binary(self, p: Floats) -> Floats:
        return np.asarray(sigmoid(np.clip(logit(p), -self.limit_, self.limit_) / self.temperature_))

    def _classes(self, p: Floats) -> Floats:
        return softmax(np.maximum(_gaps(p), -self.limit_) / self.temperature_, axis=0).T

    def _fault(self) -> str | None:
        positive = self.temperature_ > 0 and self.limit_ > 0
        return None if positive else "temperature and limit must be positive"
