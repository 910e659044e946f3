"""Platt's correction: a new intercept and slope for the log-odds."""

from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from oddsmith.arrays import Floats
from oddsmith.calibration.correction import Correction, both_classes
from oddsmith.calibration.line import Line, fit_finite_line, fit_shift, limited_log_odds
from oddsmith.functions import logit, sigmoid


class Platt(Correction):
    """`sigmoid(intercept_ + slope_ * clip(logit(p), low_, high_))`, by maximum likelihood.

    Attributes
    ----------
    intercept_, slope_ : float
    low_, high_ : float
        The log-odds that stand for probabilities of exactly 0 and 1. They bind on no other
        probability unless the calibration rows held a 0 or a 1.

    Examples
    --------
    >>> platt = Platt().fit([0.1] * 4 + [0.9] * 4, [0, 0, 0, 1, 0, 1, 1, 1])
    >>> round(platt.transform(0.9), 6)
    0.75
    """

    kind = "platt"
    _fields: ClassVar = {"intercept": float, "slope": float, "low": float, "high": float}

    intercept_: float
    slope_: float
    low_: float
    high_: float

    def fit(self, p: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from held-out or cross-fitted probabilities `p` and their 0/1 labels."""
        rows, limits = limited_log_odds(both_classes(p, y, sample_weight))
        varies = rows.scores.min() < rows.scores.max()
        self.intercept_, self.slope_ = (
            fit_finite_line(rows) if varies else Line(fit_shift(rows), 1.0)
        )
        self.low_, self.high_ = limits
        return self

    def _binary(self, p: Floats) -> Floats:
        scores = np.clip(logit(p), self.low_, self.high_)
        return np.asarray(sigmoid(self.intercept_ + self.slope_ * scores))

    def _fault(self) -> str | None:
        return None if self.low_ < self.high_ else "low must be below high"
