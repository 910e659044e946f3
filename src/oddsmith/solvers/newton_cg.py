"""Newton's method with conjugate gradients, which never forms the Hessian."""

from math import inf, sqrt

import numpy as np

from oddsmith.solvers.descent import Direction, Step
from oddsmith.solvers.factor import Solve
from oddsmith.solvers.objective import Objective, Point
from oddsmith.solvers.preconditioners import Rows, diagonal, hessian_times
from oddsmith.solvers.problem import Order

_MAX_PRODUCTS = 2000


class NewtonCg(Direction):
    """Solves Newton's equations only as closely as the next step can use.

    It gives way after `budget` products with the Hessian.
    """

    name = "newton-cg"
    order = Order.CURVATURE

    def __init__(self, tolerance: float, budget: float = inf) -> None:
        self._tolerance = tolerance
        self._budget = budget
        self.products = 0

    def propose(self, objective: Objective, point: Point) -> Step | None:
        assert point.curvature is not None
        if self.products > self._budget:
            return None
        rows = point.curvature
        return self._solve(objective, point, rows, diagonal(objective, rows))

    def _solve(self, objective: Objective, point: Point, rows: Rows, precondition: Solve) -> Step:
        step = np.zeros_like(point.gradient)
        residual = -point.gradient
        search = precondition(residual)
        first = size = float(np.vdot(residual, search))
        gained, left = 0.0, 0.0
        for _ in range(_MAX_PRODUCTS):
            if size <= 0:
                return Step(step, 0.0)
            product = hessian_times(objective, rows, search)
            self.products += 1
            curvature = float(np.vdot(search, product))
            if not curvature > 0:
                return Step(step if gained else search, 1.0)
            length = size / curvature
            step += length * search
            residual -= length * product
            gained += length * size
            preconditioned = precondition(residual)
            previous, size = size, float(np.vdot(residual, preconditioned))
            left = 2 * sqrt(max(size, 0) / first)
            if left <= self._forcing(sqrt(gained / point.loss)) or self.products > self._budget:
                break
            search *= size / previous
            search += preconditioned
        return Step(step, left)

    def _forcing(self, move: float) -> float:
        """The share of the error to leave, for a step that moves a typical score by `move`."""
        finishing = self._tolerance / (move + 1e-300) - move
        return min(max(sqrt(move), finishing), 0.6)
