"""Predicted against observed rates in groups of rows with similar probabilities."""

from bisect import bisect_right
from dataclasses import dataclass
from numbers import Integral
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from oddsmith.arrays import Floats
from oddsmith.checks import require_choice
from oddsmith.distributions import chi_squared_tail, critical_value
from oddsmith.metrics.inputs import (
    Rows,
    UndefinedMetricError,
    any_rows,
    are_counts,
    binary_rows,
    probabilities,
)
from oddsmith.metrics.sorting import sort_rows

Strategy: TypeAlias = Literal["quantile", "uniform"]

MOST_BINS = 100_000


@dataclass(frozen=True)
class ReliabilityTable:
    """One entry for each bin that holds a row, from the lowest probabilities to the highest.

    Attributes
    ----------
    lower, upper : the lowest and highest probability in the bin
    size, events : the weight of its rows, and of its events
    predicted, observed : its mean probability, and its event rate
    conf_low, conf_high : Wilson's interval for the event rate
    """

    lower: Floats
    upper: Floats
    size: Floats
    events: Floats
    predicted: Floats
    observed: Floats
    conf_low: Floats
    conf_high: Floats

    @property
    def expected_calibration_error(self) -> float:
        return float(np.average(np.abs(self.observed - self.predicted), weights=self.size))

    def to_dict(self) -> dict[str, list[float]]:
        """The columns as lists, ready for JSON or a data frame."""
        return {name: column.tolist() for name, column in vars(self).items()}


class HosmerLemeshow(NamedTuple):
    """The test, with each group's weight and its observed and expected events."""

    statistic: float
    df: int
    p_value: float
    size: Floats
    observed: Floats
    expected: Floats


class _Groups(NamedTuple):
    lower: Floats
    upper: Floats
    size: Floats
    events: Floats
    expected: Floats
    effective: Floats
    """The number of unweighted rows that would be as informative (Kish)."""


def rising(rows: Rows) -> Rows:
    """Binary rows by rising probability. Over two classes, a row's event is that its likeliest
    class came true."""
    if rows.scores.ndim == 2 and rows.scores.shape[1] == 2:
        rows = rows.one_vs_rest(1)
    elif rows.scores.ndim == 2:
        likeliest = rows.scores.argmax(axis=1)
        rows = Rows(rows.labels == likeliest, rows.scores.max(axis=1), rows.weights)
    return sort_rows(rows).take(slice(None, None, -1))


def _quantiles(rows: Rows, bins: int) -> Floats:
    """R's default quantiles at 0, 1 / bins, ... 1, with weights as repeats of a row."""
    size = rows.total() if are_counts(rows.weights) else len(rows.scores)
    below, part = np.divmod((size - 1) * np.arange(bins + 1), bins)
    ranks = np.array([below, below + 1])
    if rows.weights is not None:
        ends = np.cumsum(rows.weights) * (size / rows.total())
        ranks = np.searchsorted(ends, ranks + 0.5)
    low, high = rows.scores[np.minimum(ranks, len(rows.scores) - 1).astype(np.intp)]
    quantiles: Floats = low + (high - low) * (part / bins)
    return quantiles


def _cuts(rows: Rows, bins: int, strategy: Strategy) -> Floats:
    if not isinstance(bins, Integral) or not 1 <= bins <= MOST_BINS:
        raise ValueError(f"bins is {bins!r}; it must be a whole number from 1 to {MOST_BINS:,}")
    require_choice("strategy", strategy, ("quantile", "uniform"))
    return np.arange(1, bins) / bins if strategy == "uniform" else _quantiles(rows, bins)[1:-1]


def _groups(rows: Rows, cuts: Floats) -> _Groups:
    """Sum rising rows between cuts. A group is closed on the right, so ties stay together."""
    # Bisection reads the reversed view in place, where searchsorted would copy it.
    ends = {bisect_right(rows.scores, cut) for cut in cuts.tolist()}
    edges = np.array(sorted({0, len(rows.scores)} | ends))
    starts, sizes = edges[:-1], np.diff(edges).astype(np.float64)

    def sums(values: Floats) -> Floats:
        return np.add.reduceat(values, starts, dtype=np.float64)

    if rows.weights is None:
        size, events, expected = sizes, sums(rows.labels), sums(rows.scores)
    else:
        size, events, expected = (sums(rows.weights * v) for v in (1, rows.labels, rows.scores))
    effective = size
    if rows.weights is not None and not are_counts(rows.weights):
        effective = 1 / sums((rows.weights / np.repeat(size, np.diff(edges))) ** 2)
    return _Groups(
        rows.scores[starts], rows.scores[edges[1:] - 1], size, events, expected, effective
    )


def table_of(rows: Rows, bins: int, strategy: Strategy, level: float) -> ReliabilityTable:
    """The reliability table of rising rows."""
    lower, upper, size, events, expected, effective = _groups(rows, _cuts(rows, bins, strategy))
    observed, pull = events / size, critical_value(level) ** 2 / effective
    center = (observed + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * (observed * (1 - observed) + pull / 4)) / (1 + pull)
    low, high = np.clip(center - reach, 0, observed), np.clip(center + reach, observed, 1)
    return ReliabilityTable(lower, upper, size, events, expected / size, observed, low, high)


def hosmer_lemeshow_of(rows: Rows, bins: int, held_out: bool) -> HosmerLemeshow:
    """The Hosmer-Lemeshow test of rising rows."""
    cuts = _cuts(rows, bins, "quantile")
    # By the test's convention, the first group is closed on both sides.
    groups = _groups(rows, cuts[cuts > rows.scores[0]])
    df = len(groups.size) - (0 if held_out else 2)
    if df < 1:
        raise UndefinedMetricError(
            "the Hosmer-Lemeshow test is undefined: it needs three groups of distinct "
            f"probabilities, and these rows form {len(groups.size)}"
        )
    predicted = groups.expected / groups.size
    gaps = groups.events / groups.size - predicted
    missed = gaps != 0
    with np.errstate(divide="ignore", over="ignore", under="ignore"):
        terms = gaps[missed] ** 2 / (predicted * (1 - predicted))[missed]
        statistic = float(np.sum(groups.effective[missed] * terms))
    p_value = chi_squared_tail(statistic, df)
    return HosmerLemeshow(statistic, df, p_value, groups.size, groups.events, groups.expected)


def reliability_table(
    y: ArrayLike,
    p: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    bins: int = 10,
    strategy: Strategy = "quantile",
    level: float = 0.95,
    classes: ArrayLike | None = None,
) -> ReliabilityTable:
    """The observed event rate, with its interval, against the mean probability of each bin.

    Parameters
    ----------
    y, p : array-like
        0/1 labels and P(y = 1); or class labels and a column for each class, in which case the
        table judges the probability of each row's likeliest class.
    sample_weight : array-like, optional
        Whole numbers count as repeated rows, and any others as sampling weights.
    bins : int
        The most bins. Tied probabilities stay together, and empty bins are left out.
    strategy : {"quantile", "uniform"}
        Bins of equal weight, or of equal width.
    level : float
    classes : array-like, optional
        The class of each column; by default the sorted labels of `y`.

    Examples
    --------
    >>> reliability_table([0, 1, 1, 1], [0.2, 0.4, 0.6, 0.8], bins=2).observed.tolist()
    [0.5, 1.0]
    """
    rows = any_rows(y, probabilities(p), sample_weight, classes)
    return table_of(rising(rows), bins, strategy, level)


def expected_calibration_error(
    y: ArrayLike,
    p: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    bins: int = 10,
    strategy: Strategy = "quantile",
    classes: ArrayLike | None = None,
) -> float:
    """The mean gap between predicted and observed rates in the `reliability_table`.

    >>> expected_calibration_error([0, 1, 1, 1], [0.5, 0.5, 0.75, 0.75], bins=2)
    0.125
    """
    table = reliability_table(y, p, sample_weight, bins=bins, strategy=strategy, classes=classes)
    return table.expected_calibration_error


def hosmer_lemeshow(
    y: ArrayLike,
    p: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    bins: int = 10,
    held_out: bool = False,
) -> HosmerLemeshow:
    """The chi-squared test of observed against expected events in quantile groups.

    It has `groups - 2` degrees of freedom, as is usual for the rows a model was fitted on, or
    `groups` if `held_out`. On many rows it rejects gaps too small to matter.

    >>> hosmer_lemeshow([0, 0, 1, 0, 1, 1], [0.1, 0.2, 0.4, 0.6, 0.8, 0.9], bins=3).df
    1
    """
    return hosmer_lemeshow_of(
        rising(binary_rows(y, probabilities(p), sample_weight)), bins, held_out
    )
