"""Every measure of calibration at once."""

import math
from dataclasses import dataclass

from numpy.typing import ArrayLike

from oddsmith.calibration.line import (
    NO_LIMIT,
    Line,
    fit_line,
    fit_shift,
    limited_log_odds,
    std_errors,
)
from oddsmith.calibration.reliability import (
    HosmerLemeshow,
    ReliabilityTable,
    Strategy,
    hosmer_lemeshow_of,
    rising,
    table_of,
)
from oddsmith.errors import SeparationError
from oddsmith.metrics.inputs import (
    Rows,
    UndefinedMetricError,
    binary_rows,
    probabilities,
    require_both_classes,
)


@dataclass(frozen=True)
class Assessment:
    """How well probabilities match outcomes.

    Attributes
    ----------
    intercept, slope : float
        One joint fit of the outcome on the log-odds; 0 and 1 when calibrated. A slope below 1
        means that the probabilities are too extreme.
    in_the_large : float
        The intercept with the slope fixed at 1. Below 0, the probabilities are too high.
    table : ReliabilityTable
    hosmer_lemeshow : HosmerLemeshow or None
    notes : tuple of str
        Why a figure is NaN or None, and anything else that qualifies the figures.
    """

    intercept: float
    slope: float
    intercept_std_error: float
    slope_std_error: float
    in_the_large: float
    in_the_large_std_error: float
    table: ReliabilityTable
    hosmer_lemeshow: HosmerLemeshow | None
    notes: tuple[str, ...]

    @property
    def expected_calibration_error(self) -> float:
        return self.table.expected_calibration_error

    def __str__(self) -> str:
        lines = [
            f"{name.replace('_', ' '):<28}{getattr(self, name):7.3f}  "
            f"(standard error {getattr(self, name + '_std_error'):.3f}; ideal {ideal})"
            for name, ideal in (("intercept", 0), ("slope", 1), ("in_the_large", 0))
        ]
        lines.append(f"{'expected calibration error':<28}{self.expected_calibration_error:7.3f}")
        if test := self.hosmer_lemeshow:
            result = f"{test.statistic:7.3f}  ({test.df} df; p = {test.p_value:.3g})"
            lines.append(f"{'Hosmer-Lemeshow':<28}{result}")
        return "\n".join([*lines, *self.notes])


def _joint_fit(rows: Rows, notes: list[str]) -> tuple[Line, list[float]]:
    reason = "every row has the same probability"
    if rows.scores.min() < rows.scores.max():
        try:
            line = fit_line(rows)
            return line, std_errors(rows, line, slope_is_free=True)
        except SeparationError:
            reason = "the probabilities separate the two classes"
    notes.append(f"the calibration intercept and slope are undefined: {reason}")
    return Line(math.nan, math.nan), [math.nan, math.nan]


def assess(
    y: ArrayLike,
    p: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    bins: int = 10,
    strategy: Strategy = "quantile",
    level: float = 0.95,
    held_out: bool = False,
) -> Assessment:
    """Measure the calibration of binary probabilities, on rows that the model has not seen.

    The options are those of `reliability_table` and `hosmer_lemeshow`.

    >>> found = assess([0, 0, 0, 1, 0, 1, 1, 1], [0.25] * 4 + [0.75] * 4)
    >>> round(found.slope, 6), found.expected_calibration_error
    (1.0, 0.0)
    """
    rows = binary_rows(y, probabilities(p), sample_weight)
    require_both_classes(rows, "the calibration intercept")
    ordered, notes = rising(rows), []
    table = table_of(ordered, bins, strategy, level)
    rows, limits = limited_log_odds(rows)
    if limits != (-NO_LIMIT, NO_LIMIT):
        notes.append(
            "probabilities of exactly 0 or 1 enter the intercept and slope one unit of log-odds "
            "beyond the other rows"
        )
    line, (intercept_error, slope_error) = _joint_fit(rows, notes)
    shift = fit_shift(rows)
    (shift_error,) = std_errors(rows, Line(shift, 1.0), slope_is_free=False)
    try:
        test = hosmer_lemeshow_of(ordered, bins, held_out)
    except UndefinedMetricError as error:
        test = None
        notes.append(str(error))
    return Assessment(
        *line, intercept_error, slope_error, shift, shift_error, table, test, tuple(notes)
    )
