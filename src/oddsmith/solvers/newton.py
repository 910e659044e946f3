"""Newton's method (IRLS) with the exact Hessian."""

import numpy as np

from oddsmith.arrays import Floats, Integers, spans
from oddsmith.solvers.descent import Direction, Step
from oddsmith.solvers.factor import RANK_CUTOFF, cholesky, singular_axes, triangle, unit_columns
from oddsmith.solvers.objective import Objective, Point
from oddsmith.solvers.problem import UNBOUNDED, Order, Problem, Reach, row_curvature
from oddsmith.sources import Batch

_DECIDED = 1e-5
_FLOOR = 1e-14
_GRADIENT_ROUNDING = 2 * np.finfo(float).eps
_ROOT_ENTRIES = 1 << 20


class Newton(Direction):
    """Cholesky while the Hessian is well conditioned, else QR of the weighted design."""

    name = "newton"
    order = Order.HESSIAN
    stretches = True

    def __init__(self) -> None:
        self._rounding_step: Floats | None = None
        self._is_full_rank, self._is_lost = True, False

    def propose(self, objective: Objective, point: Point) -> Step | None:
        assert point.hessian is not None
        right = -objective.restrict(point.gradient)
        solve = cholesky(objective.system(point.hessian))
        if solve is not None:
            self._rounding_step = None
            return Step(objective.expand(solve(right)), 0.0)
        root = hessian_root(objective, point.coefficients)
        step, rounding_step, self._is_full_rank = solve_by_root(root, right, point.loss)
        self._rounding_step = objective.expand(rounding_step)
        return Step(objective.expand(step), 0.0)

    def reach(self, objective: Objective, point: Point, step: Floats, allowed: float) -> Reach:
        """Unbounded, so that the fit cannot converge, if mere rounding decides a probability."""
        rounding, family, here = self._rounding_step, objective.problem.family, point.coefficients

        def change(batch: Batch) -> float:
            curvature = row_curvature(family, batch._replace(weights=None), here)
            moves = batch.matrix.matmul(np.asarray(rounding))
            return float(np.abs(curvature.times(moves)).max(initial=0.0))

        if rounding is not None and objective.problem.source.map_reduce(change, max) > _DECIDED:
            self._is_lost = True
            return UNBOUNDED
        return super().reach(objective, point, step, allowed)

    def advance(
        self, objective: Objective, point: Point, step: Floats, slope: float
    ) -> Point | None:
        return None if self._is_lost else super().advance(objective, point, step, slope)

    def proves_finite(self, objective: Objective, point: Point) -> bool:
        if self._rounding_step is None:
            return True
        reach = objective.problem.reaches(point.coefficients, (self._rounding_step, np.inf))[0]
        # Long sums can round by far more than the estimate, and cancel a separated row's pull.
        return self._is_full_rank and reach.whole < 1e-5


def solve_by_root(root: Floats, right: Floats, loss: float) -> tuple[Floats, Floats, bool]:
    """The solution of `root.T @ root @ x = right`, the most that rounding could add to it along
    an axis that counts, and whether every axis counts."""
    root, lengths = unit_columns(root)
    singular, axes = singular_axes(root)
    singular = np.maximum(np.pad(singular, (0, len(axes) - len(singular))), _FLOOR)
    pulls = axes.dot(right / lengths)
    # Along a flat axis, following mere rounding in the gradient would be a huge step.
    rounding = _GRADIENT_ROUNDING * np.sqrt(loss)
    pulls[np.abs(pulls) <= rounding] = 0
    rank = int(np.count_nonzero(singular > RANK_CUTOFF))
    slack = axes[rank - 1] * (rounding / singular[rank - 1] ** 2) / lengths
    return (pulls / singular**2).dot(axes) / lengths, slack, rank == len(axes)


def hessian_root(objective: Objective, coefficients: Floats) -> Floats:
    """A triangle R with `R.T @ R` equal to Newton's matrix, which keeps twice its digits."""
    kept = np.arange(coefficients.size) if objective.movable is None else objective.movable
    root = loss_root(objective.problem, coefficients, kept)
    if not objective.penalty.l2.any():
        return root
    ridge = np.kron(objective.ridge_shape(), np.diag(np.sqrt(objective.penalty.l2)))
    return triangle(root, ridge[:, kept])


def loss_root(problem: Problem, coefficients: Floats, kept: Integers) -> Floats:
    """The like for the mean loss's Hessian in the flattened coefficients `kept`."""
    family = problem.family
    classes, columns = np.divmod(kept, coefficients.shape[-1])
    used, places = np.unique(columns, return_inverse=True)
    chunk = max(_ROOT_ENTRIES // len(kept), 2 * len(kept)) // problem.n_scores + 1

    def visit(batch: Batch) -> Floats:
        root = np.zeros((0, len(kept)))
        for span in spans(len(batch.labels), chunk):
            rows = batch.rows(span)
            factors = row_curvature(family, rows, coefficients).roots()
            values = rows.matrix.columns(used).to_dense()[:, places]
            weighted = factors[:, classes].transpose(0, 2, 1) * values
            root = triangle(root, weighted.reshape(-1, len(kept)))
        return root

    root: Floats = problem.source.map_reduce(visit, triangle) / np.sqrt(problem.source.n_rows)
    return root
