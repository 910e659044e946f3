"""Newton's method in units where the information is the identity."""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.solvers.descent import Direction, Step
from oddsmith.solvers.firth.objective import FirthPoint
from oddsmith.solvers.information import information_root, whitener
from oddsmith.solvers.objective import Objective, Point
from oddsmith.solvers.problem import Order
from oddsmith.solvers.quasi_newton import Secant, secant_solve

_SECANTS = 12
_LEAST_KEPT = 1e-3


class WhitenedNewton(Direction):
    """Newton's step, within the span of the columns of `basis` if that is given.

    Negative curvature counts as positive, so the step always descends. Where the Hessian is only
    bounded, the last few steps correct it.
    """

    name = "newton"
    order = Order.HESSIAN

    def __init__(self, basis: Floats | None = None) -> None:
        self._basis = basis
        self._last: Point | None = None
        self._secants: list[Secant] = []

    def propose(self, objective: Objective, point: Point) -> Step | None:
        factor = self._inverse_factor(objective, point)
        if factor is None:
            return None
        shape, right = point.gradient.shape, -point.gradient.ravel()
        if not isinstance(point, FirthPoint) or point.exact:
            return Step(factor.dot(right.dot(factor)).reshape(shape), 0.0)
        if self._last is not None:
            move = point.coefficients - self._last.coefficients
            change = point.gradient - self._last.gradient
            # A secant from where the curvature was much larger would only mislead.
            secants = [*self._secants[-_SECANTS:], (move, change, move.dot(change))]
            self._secants = [
                (move, change, curvature)
                for move, change, curvature in secants
                if np.square(change.dot(factor)).sum() < 1.2 * curvature
            ]
        self._last = point
        step = secant_solve(self._secants, right, lambda vector: factor.dot(vector.dot(factor)))
        return Step(step, 0.3)

    def advance(
        self, objective: Objective, point: Point, step: Floats, slope: float
    ) -> Point | None:
        moved = super().advance(objective, point, step, slope)
        # A leap that saturates all the rows behind a coefficient leaves its information to
        # rounding, and the penalty then shows no way back.
        if isinstance(moved, FirthPoint) and isinstance(point, FirthPoint):
            kept = np.abs(moved.root.diagonal() / point.root.diagonal())
            if kept.min(initial=1) < _LEAST_KEPT:
                return self.advance(objective, point, step / 4, slope / 4)
        return moved

    def _inverse_factor(self, objective: Objective, point: Point) -> Floats | None:
        """F such that `F @ F.T` inverts Newton's matrix on the allowed moves."""
        assert point.hessian is not None
        if isinstance(point, FirthPoint):
            root, bend = point.root, point.bend
        else:
            root, bend = information_root(objective, point.coefficients, point.hessian), None
        if self._basis is not None:
            basis = self._basis if objective.movable is None else self._basis[objective.movable]
            axes, root = np.linalg.qr(root.dot(basis))
            bend = None if bend is None else axes.T.dot(bend).dot(axes)
        if not root.diagonal().all() or not (bend is None or np.isfinite(bend).all()):
            return None
        if self._basis is not None:
            factor: Floats = self._basis.dot(np.linalg.inv(root))
        else:
            factor = point.factor if isinstance(point, FirthPoint) else whitener(objective, root)
        if bend is None:
            return factor
        values, vectors = np.linalg.eigh(bend)
        scaled: Floats = factor.dot(vectors) / np.sqrt(np.maximum(np.abs(values), 1e-3))
        return scaled
