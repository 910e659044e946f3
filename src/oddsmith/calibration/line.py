"""Logistic regression of the outcome on the predicted log-odds."""

from typing import NamedTuple

import numpy as np

import oddsmith
from oddsmith.arrays import Floats
from oddsmith.errors import DataWarning, SeparationError, warn
from oddsmith.functions import logit, sigmoid
from oddsmith.metrics.inputs import Rows, are_counts

NO_LIMIT = 750.0
"""Beyond the log-odds of any float strictly between 0 and 1."""


class Line(NamedTuple):
    intercept: float
    slope: float


def lowest_score(scores: Floats) -> float:
    """The score that stands for minus infinity, which is a probability of exactly 0.

    It lies one unit beyond the other scores. A fixed epsilon would place such rows so far out
    that a single wrong one decided the slope.
    """
    if scores.min() > -np.inf:
        return -NO_LIMIT
    return float(scores.min(where=np.isfinite(scores), initial=0)) - 1


def limited_log_odds(rows: Rows) -> tuple[Rows, tuple[float, float]]:
    """Rows scored by log-odds, and the limits that stand for probabilities of exactly 0 and 1."""
    scores = logit(rows.scores)
    low, high = lowest_score(scores), -lowest_score(-scores)
    return rows._replace(scores=np.clip(scores, low, high, out=scores)), (low, high)


def fit_line(rows: Rows, fit_intercept: bool = True) -> Line:
    """The maximum-likelihood line, or `SeparationError` where there is none."""
    model = oddsmith.LogisticRegressor(fit_intercept=fit_intercept)
    model.fit(rows.scores[:, None], rows.labels, sample_weight=rows.weights)
    return Line(float(model.intercept_), float(model.coef_[0]))


def fit_shift(rows: Rows) -> float:
    """The intercept with the slope fixed at 1, which makes the mean probability the event rate."""
    model = oddsmith.LogisticRegressor(fit_intercept=False)
    ones = np.ones((len(rows.labels), 1))
    model.fit(ones, rows.labels, sample_weight=rows.weights, offset=rows.scores)
    return float(model.coef_[0])


def evidence(rows: Rows) -> Floats:
    """How many observations each row is: its weight if weights are counts, else one."""
    counted = rows.weights is not None and are_counts(rows.weights)
    return np.asarray(rows.weights) if counted else np.ones(len(rows.labels))


def warn_of_separation() -> None:
    warn(
        "the probabilities separate the classes of these rows, so the labels were softened to "
        "keep the correction finite; calibrate on more rows, and on rows the model has not seen",
        DataWarning,
    )


def fit_finite_line(rows: Rows, fit_intercept: bool = True) -> Line:
    """`fit_line`, but on separated rows a label is doubted by 1 / (its class's size + 2).

    These are Platt's (1999) targets, from the rule of succession.
    """
    try:
        return fit_line(rows, fit_intercept)
    except SeparationError:
        warn_of_separation()
    doubt = (1 / (np.bincount(rows.labels, evidence(rows), 2) + 2))[rows.labels.astype(np.intp)]
    weights = np.array([1 - doubt, doubt]) * (1 if rows.weights is None else rows.weights)
    both = Rows(np.r_[rows.labels, ~rows.labels], np.tile(rows.scores, 2), weights.ravel())
    return fit_line(both, fit_intercept)


def std_errors(rows: Rows, line: Line, slope_is_free: bool) -> list[float]:
    """The errors of the intercept and, if free, the slope; robust under sampling weights."""
    weights = np.ones(1) if rows.weights is None else rows.weights / rows.weights.max()
    scores = line.intercept + line.slope * rows.scores
    p, q = sigmoid(scores), sigmoid(-scores)
    curvature = weights * p * q
    # Centring on the curvature's mean makes the information matrix diagonal. Each estimate's
    # error is then a sum of residuals, each times that row's leverage on it.
    leverages = [1 / curvature.sum()]
    if slope_is_free:
        center = curvature @ rows.scores / curvature.sum()
        centered = rows.scores - center
        on_slope = centered / (curvature @ centered**2)
        leverages = [leverages[0] - center * on_slope, on_slope]
    if are_counts(rows.weights):
        variances = curvature / (1 if rows.weights is None else rows.weights.max())
    else:
        variances = (weights * np.where(rows.labels, q, p)) ** 2
    return [float(np.sqrt(np.sum(variances * leverage**2))) for leverage in leverages]
