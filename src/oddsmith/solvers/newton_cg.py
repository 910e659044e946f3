"""Newton's method with conjugate gradients, which never forms the Hessian."""

from functools import partial
from math import inf, sqrt

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.families import Curvature
from oddsmith.matrices import Block
from oddsmith.solvers.descent import Direction, Step, forcing
from oddsmith.solvers.factor import Solve
from oddsmith.solvers.objective import Objective, Point
from oddsmith.solvers.preconditioners.arrow import arrow
from oddsmith.solvers.preconditioners.diagonal import (
    CurvedRows,
    centered_diagonal,
    diagonal,
    hessian_times,
)
from oddsmith.solvers.preconditioners.principal import PrincipalAxes, products_before_axes
from oddsmith.solvers.problem import UNBOUNDED, Order, Reach

_MAX_PRODUCTS = 2000
_ROUNDED_PRODUCTS = 150
_FAR_PRODUCTS = 15
_MAX_DRIFT = 5.0
_FAR_REACH = 1e4
_HIDDEN_REACH = 0.1
_PROGRAM_COLUMNS = 1000


class NewtonCg(Direction):
    """Solves Newton's equations only as closely as the next step can use.

    It gives way after `budget` products with the Hessian, or where it cannot judge its own error.
    A finite budget means that a stronger method follows, so any doubt is then enough.
    """

    name = "newton-cg"
    order = Order.CURVATURE
    stretches = True

    def __init__(self, tolerance: float, budget: float = inf) -> None:
        self._tolerance = tolerance
        self._budget = budget
        self._products, self._renewal = 0, 0.0
        self._rounded = tolerance >= 1e-7
        self._axes: PrincipalAxes | None = None
        self._precondition: Solve | None = None
        self._last_move, self._travelled = inf, 0.0
        self._is_wary = self._is_blind = False

    def propose(self, objective: Objective, point: Point) -> Step | None:
        assert point.curvature is not None
        if self._products > self._budget or self._is_blind:
            return None
        # A diagonal costs a pass, so it is renewed only once the long steps are over.
        has_settled = self._last_move < 0.25 and self._travelled > 0.5
        # The axes' Gram matrices are renewed once the products since have cost as much.
        is_due = self._products >= self._renewal or (has_settled and not self._axes)
        if self._precondition is None or self._is_wary or is_due:
            self._renewal = inf
            self._precondition = self._preconditioner(objective, point.curvature)
            self._travelled, self._anchor = 0.0, point.coefficients
        return self._solve(objective, point, point.curvature, self._precondition)

    def _preconditioner(self, objective: Objective, rows: CurvedRows) -> Solve:
        if (solve := arrow(objective, rows)) is not None:
            return solve
        if self._axes is None:
            variances, means = centered_diagonal(objective, rows)
            varies = np.isfinite(variances).all() and (variances > objective.penalty.l2).any()
            may_help = varies and self._rounded and not self._is_wary
            self._renewal = products_before_axes(objective.problem.source) if may_help else inf
            if self._products < self._renewal:
                return diagonal(objective, variances, means)
            self._axes = PrincipalAxes(objective, variances, means)
            # Among several classes, steps this exact already tend to overshoot.
            self.stretches = not objective.problem.family.shape
        self._renewal = self._products + self._axes.cost
        return self._axes.preconditioner(objective, rows)

    def reach(self, objective: Objective, point: Point, step: Floats, allowed: float) -> Reach:
        reach = self._reach(objective, point, step, allowed)
        far = _FAR_REACH * self._last_move
        if step.ndim > 1 and reach.felt <= allowed and reach.whole > far:
            # A far outlier that is contested by some classes, and saturated in others, ties their
            # coefficients more tightly than any preconditioner here can undo.
            assert point.curvature is not None
            self._is_blind = (
                self._budget < inf
                or point.curvature.map_reduce(partial(_contested_move, step), max) > far
            )
        return UNBOUNDED if self._is_blind else reach

    def _reach(self, objective: Objective, point: Point, step: Floats, allowed: float) -> Reach:
        """The step's reach, provided that a fresh diagonal finds nothing left in the residual.

        An old preconditioner is blind along a column whose curvature has since collapsed.
        """
        assert point.curvature is not None
        if self._axes is None:
            moves = (step, allowed), (self._anchor - point.coefficients, _MAX_DRIFT)
            reach, drift = objective.problem.reaches(point.coefficients, *moves)
            if drift.whole <= _MAX_DRIFT:
                return reach
        left = diagonal(objective, *centered_diagonal(objective, point.curvature))(self._residual)
        steps = [(step, allowed), (left, _HIDDEN_REACH)]
        reach, hidden = objective.problem.reaches(point.coefficients, *steps)
        if hidden.felt <= _HIDDEN_REACH:
            return reach._replace(whole=max(reach.whole, hidden.whole))
        self._axes, self._is_wary = None, True
        return UNBOUNDED

    def proves_finite(self, objective: Objective, point: Point) -> bool:
        """Taken as proof only where the linear program would be far larger than the fit."""
        return point.coefficients.size > _PROGRAM_COLUMNS

    def _solve(
        self, objective: Objective, point: Point, rows: CurvedRows, precondition: Solve
    ) -> Step:
        step = np.zeros_like(point.gradient)
        residual = self._residual = -point.gradient
        search = precondition(residual)
        first = size = float(np.vdot(residual, search))
        gained = left = 0.0
        for count in range(_MAX_PRODUCTS if size > 0 else 0):
            product = hessian_times(objective, rows, search, self._rounded)
            self._products += 1
            curvature = float(np.vdot(search, product))
            if not 0 < curvature < inf or (self._rounded and count == _ROUNDED_PRODUCTS):
                self._rounded, self._axes, self._is_wary = False, None, True
                return Step(step if gained else search, 100.0)
            length = size / curvature
            step += length * search
            residual -= length * product
            gained += length * size
            preconditioned = precondition(residual)
            previous, size = size, float(np.vdot(residual, preconditioned))
            left = 1.5 * sqrt(max(size, 0) / first)
            # Long steps will be redone anyway, and on separated data they never get exact.
            if gained > (1.5 if count < _FAR_PRODUCTS else 0.1) * point.loss:
                break
            if (
                left <= forcing(sqrt(gained / point.loss), self._tolerance)
                or self._products > self._budget
            ):
                break
            search *= size / previous
            search += preconditioned
        self._last_move = sqrt(gained / point.loss)
        self._travelled += self._last_move
        return Step(step, left)


def _contested_move(step: Floats, part: tuple[Block, Curvature]) -> float:
    """The largest move of any score in a row whose class is still in doubt."""
    contested = part[1].diagonal.sum(axis=0) > 1e-12
    return float(np.abs(part[0].matmul(step))[:, contested].max(initial=0.0))
