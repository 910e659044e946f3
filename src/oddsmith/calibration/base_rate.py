"""The correction for a changed mix of classes, which needs no data."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from oddsmith.arrays import Floats
from oddsmith.calibration.correction import Correction
from oddsmith.metrics.inputs import finite, probabilities


def _shares(rate: ArrayLike, name: str) -> Floats:
    values = probabilities(rate, name)
    shares = values if values.ndim else np.array([1 - values, values])
    if shares.ndim != 1 or not shares.all() or abs(shares.sum() - 1) > 1e-4:
        raise ValueError(
            f"{name} is {values.tolist()!r}; it must be an event rate strictly between 0 and 1, "
            "or each class's positive share, summing to 1"
        )
    return shares


class BaseRate(Correction):
    """Move probabilities from the base rate of the training rows to that of another population.

    This is exact when only the mix of classes differs, as after case-control sampling or
    downsampling: each class's probability is multiplied by a factor, and the row is renormalised.

    Parameters
    ----------
    old_rate, new_rate : float or array-like
        The event rate in training and in use; or each class's share, in column order.

    Attributes
    ----------
    factors_ : ndarray
        One for each class. For two classes, the log-odds move by `log(factors_[1] / factors_[0])`.

    Examples
    --------
    >>> round(BaseRate(old_rate=0.5, new_rate=0.1).transform(0.9), 6)
    0.5
    """

    kind = "base_rate"
    _fields: ClassVar = {"factors": list}

    def __init__(self, old_rate: ArrayLike, new_rate: ArrayLike) -> None:
        old, new = _shares(old_rate, "old_rate"), _shares(new_rate, "new_rate")
        if len(old) != len(new):
            raise ValueError(f"old_rate has {len(old)} classes but new_rate has {len(new)}")
        self.factors_: Floats = new / old

    @classmethod
    def from_class_weight(cls, class_weight: ArrayLike | Mapping[Any, float]) -> Self:
        """Undo the weights that a model was fitted with: one for each class, in column order.

        A mapping must hold every class, except that labels 0 and 1 default to a weight of 1.
        Undo `class_weight="balanced"` with `BaseRate(0.5, event_rate)`.

        >>> BaseRate.from_class_weight({1: 3}).transform(0.5)
        0.25
        """
        if isinstance(class_weight, Mapping):
            binary = set(class_weight) <= {0, 1}
            labels = [0, 1] if binary else sorted(class_weight)
            class_weight = [class_weight.get(label, 1.0) for label in labels]
        weights = finite(class_weight, "class_weight")
        if weights.ndim != 1 or len(weights) < 2 or weights.min() <= 0:
            raise ValueError(
                f"class_weight is {weights.tolist()!r}; it needs a positive weight for each class"
            )
        return cls.from_dict({"kind": cls.kind, "factors": (1 / weights).tolist()})

    def _classes(self, p: Floats) -> Floats:
        if p.shape[1] != len(self.factors_):
            raise ValueError(
                f"p is for {p.shape[1]} classes, but the correction is for {len(self.factors_)}"
            )
        corrected: Floats = p * self.factors_ / (p @ self.factors_)[:, None]
        return np.minimum(corrected, 1)

    def _fault(self) -> str | None:
        valid = len(self.factors_) > 1 and self.factors_.min() > 0
        return None if valid else "it needs a positive factor for each class"
