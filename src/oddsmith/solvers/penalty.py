"""Penalties and bounds on the coefficients."""

from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Booleans, Floats, Integers


class Penalty(NamedTuple):
    """`sum(l1 * |b| + l2 / 2 * b**2)` for `lower <= b <= upper`, with one entry for each column.

    `l1` is None when it would be all zeros, and `bounds` when there are none.
    """

    l2: Floats
    l1: Floats | None = None
    bounds: tuple[Floats, Floats] | None = None

    @property
    def is_smooth(self) -> bool:
        return self.l1 is None and self.bounds is None

    @property
    def strengths(self) -> Floats:
        """Each column's L1 and L2 weights together."""
        return self.l2 if self.l1 is None else self.l2 + self.l1

    @property
    def free(self) -> Booleans:
        """The columns that carry no penalty."""
        free: Booleans = self.strengths == 0
        return free

    def scaled(self, strength: float) -> "Penalty":
        l1 = None if self.l1 is None or strength == 0 else self.l1 * strength
        return Penalty(self.l2 * strength, l1, self.bounds)

    def columns(self, index: Integers) -> "Penalty":
        bounds = self.bounds and (self.bounds[0][index], self.bounds[1][index])
        return Penalty(self.l2[index], None if self.l1 is None else self.l1[index], bounds)

    def rough_change(self, coefficients: Floats, step: Floats) -> float:
        """The change in the L1 part over `step`, without the rounding of two large sums."""
        if self.l1 is None:
            return 0.0
        changed = np.flatnonzero(step)
        coefficients, step = coefficients.take(changed), step.take(changed)
        moved = coefficients + step
        changes = np.where(
            moved * coefficients > 0, np.sign(moved) * step, np.abs(moved) - np.abs(coefficients)
        )
        return float(changes.dot(self.l1.take(changed, mode="wrap")))

    def clip(self, coefficients: Floats) -> Floats:
        return coefficients if self.bounds is None else coefficients.clip(*self.bounds)

    def balanced(self, coefficients: Floats) -> Floats:
        """Shift each column's classes together towards zero, in place, which changes no loss.

        That lowers a pure L1 penalty, and stops a drift away from a bound that would cost digits.
        """
        crowded = (coefficients != 0).sum(axis=0, dtype=np.int32) > len(coefficients) // 2
        loose = np.zeros_like(crowded) if self.l1 is None else self.l1 > 0
        if self.bounds is not None:
            loose |= np.isfinite(self.bounds).any(axis=0)
        columns = np.flatnonzero(loose & crowded & (self.l2 == 0))
        if not len(columns):
            return coefficients
        ordered = np.sort(coefficients[:, columns], axis=0)
        shifts = np.clip(0, ordered[(len(ordered) - 1) // 2], ordered[len(ordered) // 2])
        if self.bounds is not None:
            lower, upper = (bound[columns] for bound in self.bounds)
            shifts = shifts.clip(ordered[-1] - upper, ordered[0] - lower)
        coefficients[:, columns] -= shifts
        return coefficients

    def pulls(self, coefficients: Floats, gradient: Floats) -> Floats:
        """The size of the gradient, or zero where a bound stops a move against it."""
        pulls: Floats = np.abs(gradient)
        if self.bounds is not None:
            pulls[np.where(gradient > 0, *self.bounds) == coefficients] = 0
        return pulls
