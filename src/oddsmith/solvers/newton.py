"""Newton's method (IRLS) with the exact Hessian."""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.solvers.descent import Direction, Step
from oddsmith.solvers.factor import cholesky, triangle, unit_columns
from oddsmith.solvers.objective import Objective, Point
from oddsmith.solvers.problem import Order, row_curvature
from oddsmith.sources import Batch

_RANK_CUTOFF = 1e-14
_GRADIENT_ROUNDING = 2 * np.finfo(float).eps
_ROOT_ENTRIES = 1 << 20


class Newton(Direction):
    """Cholesky while the Hessian is well conditioned, else QR of the weighted design."""

    name = "newton"
    order = Order.HESSIAN
    stretches = True

    def __init__(self) -> None:
        self._rounding_step: Floats | None = None

    def propose(self, objective: Objective, point: Point) -> Step:
        assert point.hessian is not None
        right = -objective.restrict(point.gradient)
        solve = cholesky(objective.system(point.hessian))
        if solve is not None:
            self._rounding_step = None
            return Step(objective.expand(solve(right)), 0.0)
        root, lengths = unit_columns(hessian_root(objective, point.coefficients))
        _, singular, axes = np.linalg.svd(root)
        singular = np.maximum(np.pad(singular, (0, len(axes) - len(singular))), _RANK_CUTOFF)
        pulls = axes.dot(right / lengths)
        # Along a flat axis, following mere rounding in the gradient would be a huge step.
        rounding = _GRADIENT_ROUNDING * np.sqrt(point.loss)
        pulls[np.abs(pulls) <= rounding] = 0
        self._rounding_step = objective.expand(axes[-1] * (rounding / singular[-1] ** 2) / lengths)
        return Step(objective.expand((pulls / singular**2).dot(axes) / lengths), 0.0)

    def proves_finite(self, objective: Objective, point: Point) -> bool:
        if self._rounding_step is None:
            return True
        # Saturated rows count here: they are the ones that a separating direction would move.
        return objective.problem.reach(0 * point.coefficients, self._rounding_step) < 0.1


def hessian_root(objective: Objective, coefficients: Floats) -> Floats:
    """A triangle R with `R.T @ R` equal to Newton's matrix, which keeps twice its digits."""
    problem, movable = objective.problem, objective.movable
    family, size = problem.family, coefficients.size
    kept = slice(None) if movable is None else movable
    chunk = max(_ROOT_ENTRIES // size, 2 * size) // problem.n_scores + 1

    def visit(batch: Batch) -> Floats:
        root = np.zeros((0, size))[:, kept]
        for start in range(0, len(batch.labels), chunk):
            rows = batch.rows(slice(start, start + chunk))
            factors = row_curvature(family, rows, coefficients).roots()
            weighted = np.einsum("mkn,np->mnkp", factors, rows.matrix.to_dense())
            root = triangle(root, weighted.reshape(-1, size)[:, kept])
        return root

    root = problem.source.map_reduce(visit, triangle) / np.sqrt(problem.source.n_rows)
    if not objective.penalty.l2.any():
        return root
    ridge = np.kron(objective.ridge_shape(), np.diag(np.sqrt(objective.penalty.l2)))
    return triangle(root, ridge[:, kept])
