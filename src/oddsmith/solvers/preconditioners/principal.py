"""A preconditioner for dense rows, in the principal axes of the design.

Each class gets its own Gram matrix on the leading axes, from the rows where it has curvature.
On the other axes, the classes share the design's variances.
"""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.solvers.factor import Solve
from oddsmith.solvers.objective import Objective
from oddsmith.solvers.preconditioners.diagonal import CurvedRows
from oddsmith.sources import Batch, Source
from oddsmith.threads import scipy_linalg, thread_map

_WIDEST = 1500
_LEADING = 64
_ROWS_PER_AXIS = 16


def products_before_axes(source: Source) -> float:
    """How many products with the Hessian to spend under a diagonal before finding the axes."""
    width = source.n_columns
    if not (source.whole and source.whole.matrix.is_dense):
        return np.inf
    if width > min(_WIDEST, 2 * source.n_rows):
        return np.inf
    # On wide rows the axes can cost more than the whole fit, so they wait until that has too.
    return width**3 / (7 * source.entries + 1e6) if width >= source.n_rows else 0


class PrincipalAxes:
    """The axes of a problem whose rows are in memory. Finding them is the costly part."""

    def __init__(self, objective: Objective, variances: Floats, means: Floats) -> None:
        """`variances` and `means` are those of `centered_diagonal`, at any point."""
        problem, ridge = objective.problem, objective.penalty.l2
        variances, self._means = (np.atleast_2d(part).mean(axis=0) for part in (variances, means))
        used = self._used = np.flatnonzero(variances > ridge)
        self._unused = np.divide(variances <= ridge, ridge, out=0 * ridge, where=ridge > 0)
        # Units are evened out, but a rare column, such as a corner pixel, stays minor.
        variances = variances[used]
        scales = np.clip(np.quantile(variances, 0.9), variances, 1000 * variances) ** -0.5

        def products(batch: Batch) -> Floats:
            centered = (batch.matrix.to_dense() - self._means).take(used, axis=1)
            values = np.multiply(centered, scales, dtype=np.float32)
            gram: Floats = values.T.dot(values)
            return gram

        sample = problem.at_hand.sample(1000 + 5 * len(used))
        gram = Source.of(sample, 1 << 19).map_reduce(products) / len(sample.labels)
        sizes, axes = scipy_linalg().eigh(gram, driver="evd", check_finite=False)
        self._sizes = np.maximum(sizes[::-1], 1e-6 * sizes[-1]).astype(np.float64)
        self._axes, self._scales = np.ascontiguousarray(axes[:, ::-1]), scales
        self._ridge = (ridge[used] * scales**2).dot(self._axes**2)
        self._count = min(_LEADING, len(sizes))
        self.cost = (_ROWS_PER_AXIS + 6) * self._count**3 / (2 * problem.source.entries + 3e5)
        """About how many products with the Hessian take as long as one `preconditioner`."""
        leading = np.zeros((self._count, len(ridge)))
        leading[:, used] = self._axes[:, : self._count].T * scales
        self._leading_ridge = (leading * ridge).dot(leading.T)
        leading[:, 0] -= leading.dot(self._means)
        self._coordinates = np.concatenate(
            problem.source.map_reduce(lambda b: [b.matrix.matmul(leading).T.astype(np.float32)])
        )

    def preconditioner(self, objective: Objective, rows: CurvedRows) -> Solve:
        """For the curvature of `rows`."""
        axes, sizes, count = self._axes, self._sizes, self._count
        parts = rows.map_reduce(lambda part: [np.atleast_2d(part[1].diagonal)], light=True)
        curvatures = np.concatenate(parts, axis=1)
        levels = curvatures.mean(axis=1)

        def inverse(position: int) -> Floats:
            gram = self._gram(curvatures[position]) + self._leading_ridge
            # A class may rest on a few rows, which say nothing of most axes.
            gram[np.diag_indices(count)] += 0.003 * levels[position] * sizes[:count] + 1e-300
            return np.asarray(np.linalg.inv(gram))

        inverses = np.array(thread_map(inverse, range(len(levels))))
        tail = 1 / (levels[:, None] * sizes + self._ridge)

        def solve(gradient: Floats) -> Floats:
            centered = np.atleast_2d(gradient - self._means * gradient[..., :1])
            rotated = (centered[:, self._used] * self._scales).astype(np.float32).dot(axes)
            scaled = rotated * tail
            scaled[:, :count] = (inverses @ rotated[:, :count, None])[..., 0]
            step = centered * self._unused
            step[:, self._used] = scaled.astype(np.float32).dot(axes.T) * self._scales
            step[:, 0] -= step.dot(self._means)
            return objective.project(step.reshape(gradient.shape))

        return solve

    def _gram(self, curvatures: Floats) -> Floats:
        """The mean Gram matrix on the leading axes, from rows drawn in proportion to curvature."""
        draws = _ROWS_PER_AXIS * self._count
        if len(curvatures) <= draws:
            gram: Floats = (self._coordinates.T * curvatures).dot(self._coordinates)
            return gram / len(curvatures)
        sums = np.cumsum(curvatures)
        drawn = self._coordinates[sums.searchsorted((np.arange(draws) + 0.5) / draws * sums[-1])]
        return np.asarray(drawn.T.dot(drawn) * (sums[-1] / len(sums) / draws))
