"""The exact inverse Hessian of a design with one category of very many levels.

That category's own block is diagonal, so it can be eliminated at the cost of the other columns.
"""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.families import Curvature
from oddsmith.matrices import Block
from oddsmith.solvers.factor import Solve, cholesky
from oddsmith.solvers.objective import Objective
from oddsmith.solvers.preconditioners.diagonal import CurvedRows

_MOST_OTHERS = 600
_MOST_ENTRIES = 1 << 23
_DAMPING = 1e-8


def arrow(objective: Objective, rows: CurvedRows) -> Solve | None:
    """A preconditioner that is exact within each class, or None if the design is not so made."""
    problem, ridge = objective.problem, objective.penalty.l2
    levels = problem.at_hand.matrix.disjoint_columns()
    others = np.delete(np.arange(len(ridge)), levels)
    size = problem.n_scores * len(others) * len(levels)
    if not (0 < size <= _MOST_ENTRIES and len(others) <= min(_MOST_OTHERS, len(levels))):
        return None

    def visit(part: tuple[Block, Curvature]) -> tuple[Floats, Floats, Floats]:
        wide, narrow = part[0].columns(levels), part[0].columns(others)
        weights = np.atleast_2d(part[1].diagonal)
        grams = np.array([narrow.gram(one) for one in weights])
        return (
            wide.gram_diagonal(weights),
            np.array([narrow.cross(wide, one) for one in weights]),
            grams,
        )

    diagonals, crosses, grams = (total / problem.source.n_rows for total in rows.map_reduce(visit))
    diagonals += ridge[levels]
    inverses = np.divide(1, diagonals, out=np.zeros_like(diagonals), where=diagonals > 0)
    shares = crosses * inverses[:, None]
    solves = []
    for gram, cross, share in zip(grams, crosses, shares, strict=True):
        floor = ridge[others] + _DAMPING * gram.diagonal() + 1e-300
        if (one := cholesky(gram - share.dot(cross.T) + np.diag(floor), np.inf)) is None:
            return None
        solves.append(one)

    def solve(gradient: Floats) -> Floats:
        step = np.empty_like(gradient)
        each = zip(
            np.atleast_2d(step), np.atleast_2d(gradient), solves, shares, inverses, strict=True
        )
        for out, right, one, share, inverse in each:
            out[others] = one(right[others] - share.dot(right[levels]))
            out[levels] = inverse * right[levels] - out[others].dot(share)
        return objective.project(step)

    return solve
