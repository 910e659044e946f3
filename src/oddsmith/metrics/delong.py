"""The uncertainty of an AUC, and of the difference between two, by DeLong's method.

The AUC is the mean placement of either class, so its variance is the sum of the variances of
those two means (DeLong, DeLong and Clarke-Pearson, 1988).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from oddsmith.arrays import Floats
from oddsmith.distributions import critical_value, two_sided_p_value
from oddsmith.metrics.inputs import (
    Rows,
    UndefinedMetricError,
    are_counts,
    binary_rows,
    finite,
    require_both_classes,
)
from oddsmith.metrics.sorting import sort_rows, sort_with_order
from oddsmith.metrics.tally import tally_sorted, tie_starts


class AucComparison(NamedTuple):
    """The first AUC minus the second, with its two-sided test and interval."""

    difference: float
    std_error: float
    statistic: float
    p_value: float
    conf_low: float
    conf_high: float


def _placements(rows: Rows) -> Floats:
    """For each sorted row, the share of the other class that it is rightly ordered against."""
    _, events, others = tally_sorted(rows)
    events_above, others_above = np.cumsum(events), np.cumsum(others)
    of_others = (events_above - events / 2) / events_above[-1]
    of_events = 1 - (others_above - others / 2) / others_above[-1]
    if len(events) < len(rows.scores):
        ties = np.diff(tie_starts(rows.scores), append=len(rows.scores))
        of_events, of_others = np.repeat(of_events, ties), np.repeat(of_others, ties)
    placements: Floats = np.where(rows.labels, of_events, of_others)
    return placements


def _mean_and_error(rows: Rows, placements: Floats) -> tuple[float, float]:
    counts, variance = are_counts(rows.weights), 0.0
    for members in (~rows.labels, rows.labels):
        values = np.compress(members, placements)
        weights = None if rows.weights is None else np.compress(members, rows.weights)
        total = len(values) if weights is None else float(weights.sum())
        size = total if counts else len(values)
        if size < 2:
            raise UndefinedMetricError(
                "the standard error of an AUC is undefined: it needs two rows of each class"
            )
        mean = float(np.average(values, weights=weights))
        # A sampling weight scales one row's influence; a count repeats the row.
        power = 1 if counts else 2
        shares = 1 / total if weights is None else (weights / total) ** power
        variance += float(np.sum(shares * (values - mean) ** 2)) * size ** (power - 1) / (size - 1)
    return mean, math.sqrt(variance)


def _auc_and_error(
    y: ArrayLike, p: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[float, float]:
    rows = sort_rows(binary_rows(y, finite(p, "p"), sample_weight))
    require_both_classes(rows, "ROC-AUC")
    return _mean_and_error(rows, _placements(rows))


def roc_auc_std_error(y: ArrayLike, p: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """DeLong's standard error of a binary AUC.

    Whole-number weights count as repeated rows, and any others as sampling weights.

    >>> round(roc_auc_std_error([0, 0, 1, 1], [0.1, 0.5, 0.4, 0.8]), 4)
    0.3536
    """
    return _auc_and_error(y, p, sample_weight)[1]


def roc_auc_interval(
    y: ArrayLike, p: ArrayLike, sample_weight: ArrayLike | None = None, *, level: float = 0.95
) -> tuple[float, float]:
    """DeLong's interval for a binary AUC: symmetric, and cut off at 0 and 1.

    >>> [round(end, 3) for end in roc_auc_interval([0, 0, 1, 1], [0.1, 0.5, 0.4, 0.8])]
    [0.057, 1.0]
    """
    critical = critical_value(level)
    auc, error = _auc_and_error(y, p, sample_weight)
    return max(auc - critical * error, 0.0), min(auc + critical * error, 1.0)


def compare_auc(
    y: ArrayLike,
    p1: ArrayLike,
    p2: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    level: float = 0.95,
) -> AucComparison:
    """DeLong's paired test that two scores of the same rows have the same AUC.

    Scores that rank the rows alike have a difference of 0 and a p-value of 1.

    >>> compare_auc([0, 0, 1, 1], [0.1, 0.2, 0.7, 0.8], [0.1, 0.5, 0.4, 0.8]).difference
    0.25
    """
    critical, placements = critical_value(level), []
    for scores in (finite(p1, "p1"), finite(p2, "p2")):
        rows = binary_rows(y, scores, sample_weight)
        require_both_classes(rows, "ROC-AUC")
        ordered, order = sort_with_order(rows)
        placements.append(np.empty(len(order)))
        placements[-1][order] = _placements(ordered)
    gaps = placements[0] - placements[1]
    # Weights added in another order leave gaps of pure rounding, which must not be tested.
    if np.abs(gaps).max() < 1e-12:
        gaps[:] = 0
    difference, error = _mean_and_error(rows, gaps)
    certain = math.copysign(math.inf, difference) if difference else 0.0
    statistic = difference / error if error else certain
    low, high = max(difference - critical * error, -1.0), min(difference + critical * error, 1.0)
    return AucComparison(difference, error, statistic, two_sided_p_value(statistic), low, high)
