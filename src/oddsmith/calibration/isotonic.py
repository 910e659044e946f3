"""The best non-decreasing correction."""

from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from oddsmith.arrays import Floats
from oddsmith.calibration.correction import Correction, both_classes
from oddsmith.metrics.tally import tally


class Isotonic(Correction):
    """Isotonic regression: straight between knots, and level beyond the first and last.

    It assumes no shape, so it needs more rows than `Platt`: a thousand or so.

    Attributes
    ----------
    knots_, values_ : ndarray
        The rising probabilities at which each level stretch starts and ends, and their corrected
        values. Their number grows about as the cube root of the number of rows.

    Examples
    --------
    >>> Isotonic().fit([0.1, 0.2, 0.3, 0.4], [0, 1, 0, 1]).transform([0.1, 0.25, 0.9]).tolist()
    [0.0, 0.5, 1.0]
    """

    kind = "isotonic"
    _fields: ClassVar = {"knots": list, "values": list}

    knots_: Floats
    values_: Floats

    def fit(self, p: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from held-out or cross-fitted probabilities `p` and their 0/1 labels."""
        counts = tally(both_classes(p, y, sample_weight))
        edges, rates = counts.pooled()
        ends = np.unique(np.r_[edges[:-1], edges[1:] - 1])[::-1]
        self.knots_ = counts.scores[ends]
        self.values_ = rates[np.searchsorted(edges, ends, side="right") - 1]
        return self

    def _binary(self, p: Floats) -> Floats:
        # The exact scaling keeps the slope between subnormal knots finite.
        scale = 2.0**60
        return np.clip(np.interp(p * scale, self.knots_ * scale, self.values_), 0, 1)

    def _fault(self) -> str | None:
        if not 0 < len(self.knots_) == len(self.values_):
            return "it needs a value for each knot, and at least one knot"
        if np.any(np.diff(self.knots_) <= 0) or np.any(np.diff(self.values_) < 0):
            return "knots must rise, and values must not fall"
        both = np.r_[self.knots_, self.values_]
        return (
            "knots and values must be probabilities" if both.min() < 0 or both.max() > 1 else None
        )
