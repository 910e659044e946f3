"""Directions from gradients alone: L-BFGS and gradient descent."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.solvers.descent import Direction, Step
from oddsmith.solvers.factor import Solve
from oddsmith.solvers.objective import Objective, Point
from oddsmith.solvers.preconditioners.diagonal import standardizing

Secant = tuple[Floats, Floats, float]
"""A step, the change of the gradient over it, and their product."""


def secant_solve(
    secants: Sequence[Secant], right: Floats, initial: Solve, dot: Callable[..., Any] = np.vdot
) -> Floats:
    """The inverse Hessian `initial`, corrected by `secants`, times `right`. It overwrites that.

    This is the two-loop recursion (Nocedal and Wright, algorithm 7.4). With a `dot` that gives a
    column, `right` may be several vectors as rows.
    """
    shares = []
    for step, change, curvature in reversed(secants):
        shares.append(dot(right, step) / curvature)
        right -= shares[-1] * change
    result = initial(right)
    for (step, change, curvature), share in zip(secants, reversed(shares), strict=True):
        result += (share - dot(result, change) / curvature) * step
    return result


class Secants:
    """The last few steps and the changes of gradient over them."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._pairs: deque[Secant] = deque(maxlen=max(size, 1))
        self._last: Point | None = None

    def direction(self, point: Point, initial: Solve) -> Floats:
        """Learn from the step to `point`, then apply the two-loop recursion to its gradient."""
        if self._last is not None:
            step = point.coefficients - self._last.coefficients
            change = point.gradient - self._last.gradient
            if (curvature := float(np.vdot(step, change))) > 0:
                self._pairs.append((step, change, curvature))
        self._last = point

        def scaled(vector: Floats) -> Floats:
            vector = initial(vector)
            if self._pairs:
                _, change, curvature = self._pairs[-1]
                vector *= curvature / np.vdot(change, initial(change))
            return vector

        return secant_solve(self._pairs if self._size else (), -point.gradient, scaled)


class Lbfgs(Direction):
    """Limited-memory BFGS on standardised columns."""

    name = "lbfgs"
    _memory = 20
    _inexactness = 10.0

    def __init__(self) -> None:
        self._secants = Secants(self._memory)
        self._initial: Solve | None = None

    def propose(self, objective: Objective, point: Point) -> Step:
        self._initial = self._initial or standardizing(objective, point.coefficients)
        return Step(self._secants.direction(point, self._initial), self._inexactness)


class GradientDescent(Lbfgs):
    """Steepest descent on standardised columns, from Barzilai and Borwein's step length."""

    name = "gd"
    _memory = 0
    _inexactness = 100.0


class FixedRate(Direction):
    """Textbook gradient descent: the gradient times a given rate, with no line search."""

    name = "gd"

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._rises = 0

    @property
    def diverged(self) -> bool:
        """A rate that converges lowers a convex objective at all but perhaps its first steps."""
        return self._rises >= 10

    def propose(self, objective: Objective, point: Point) -> Step:
        return Step(objective.project(-self._rate * point.gradient), 100.0)

    def advance(
        self, objective: Objective, point: Point, step: Floats, slope: float
    ) -> Point | None:
        moved = objective.evaluate(point.coefficients + step)
        if not moved.value <= point.value * (1 + 1e-9):
            self._rises += 1
        return None if self.diverged else moved
