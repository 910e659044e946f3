"""Products with the Hessian, and its diagonal as a preconditioner."""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.families import Curvature
from oddsmith.matrices import Block
from oddsmith.solvers.factor import Solve
from oddsmith.solvers.objective import Objective
from oddsmith.solvers.problem import Order
from oddsmith.sources import Parts

CurvedRows = Parts[tuple[Block, Curvature]]


def hessian_times(
    objective: Objective, rows: CurvedRows, vector: Floats, rounded: bool = False
) -> Floats:
    """The Hessian's product with `vector`, in single precision if `rounded` and that pays."""

    def visit(part: tuple[Block, Curvature]) -> Floats:
        matrix, curvature = part
        # A binary fit on dense rows promises to make no copy of them.
        copied = rounded and (vector.ndim > 1 or not matrix.is_dense)
        matrix = matrix.rounded(keep=True) if copied else matrix.loaded()
        if vector.ndim == 1:
            return matrix.sandwich(curvature.diagonal, vector, 0.0)[0]
        return matrix.rmatmul(curvature.times(matrix.matmul(vector)))

    product: Floats = rows.map_reduce(visit)
    product *= 1 / objective.problem.source.n_rows
    product += objective.penalty.l2 * vector
    return product


def standardizing(objective: Objective, coefficients: Floats) -> Solve:
    """`diagonal` for the curvature at `coefficients`."""
    rows = objective.problem.derivatives(coefficients, Order.CURVATURE).curvature
    assert rows is not None
    return diagonal(objective, *centered_diagonal(objective, rows))


def centered_diagonal(objective: Objective, rows: CurvedRows) -> tuple[Floats, Floats]:
    """The Hessian's diagonal once each column has lost its curvature-weighted mean; the means."""

    def visit(part: tuple[Block, Curvature]) -> tuple[Floats, Floats]:
        return part[0].loaded().moments(part[1].diagonal)

    sums, squares = rows.map_reduce(visit)
    means = np.zeros_like(sums)
    if objective.problem.intercept:
        means[..., 1:] = sums[..., 1:] / np.maximum(sums[..., :1], 1e-300)
    variances = np.maximum(squares - sums * means, 1e-7 * squares)
    return variances / objective.problem.source.n_rows + objective.penalty.l2, means


def diagonal(objective: Objective, variances: Floats, means: Floats) -> Solve:
    """The inverse diagonal in centred columns, where the intercept is coupled to nothing."""
    inverse = np.divide(1, variances, out=np.zeros_like(variances), where=variances > 0)

    def solve(gradient: Floats) -> Floats:
        step: Floats = gradient - means * gradient[..., :1]
        step *= inverse
        step[..., 0] -= np.vecdot(means, step)
        return objective.project(step)

    return solve
