"""A ridge on more dense columns than rows, as one on as many columns as rows.

The optimum is a combination of the rows. Products of rows square the condition number, so the
smaller problem only gives a start.
"""

from dataclasses import dataclass, replace

import numpy as np

from oddsmith.arrays import Floats, spans
from oddsmith.matrices import Dense, with_intercept
from oddsmith.solvers.factor import singular_axes, triangle
from oddsmith.solvers.penalty import Penalty
from oddsmith.solvers.problem import Problem
from oddsmith.sources import Source
from oddsmith.sources.parts import MemoryParts

WIDE_FROM = 1.2
"""The columns for each row from which a problem counts as wide."""

_LEAST_COLUMNS = 150
_FEW_ROWS, _MOST_ROWS = 250, 1500
_VERY_WIDE = 8
_UNEVEN = 10.0
_RANK_CUTOFF = 1e-12
_SQUARABLE = 1e4


@dataclass(frozen=True)
class RowSpace:
    """The smaller `problem` and `penalty`. Scaling both penalties alike keeps them equivalent."""

    problem: Problem
    penalty: Penalty
    _features: Dense
    _ridge: Floats
    _means: Floats
    _mixes: Floats

    @staticmethod
    def of(problem: Problem, penalty: Penalty) -> "RowSpace | None":
        """None unless the problem is of that kind, and all but the intercept is penalised."""
        rows, ridge = problem.source.whole, penalty.l2[problem.intercept :]
        n_rows = problem.source.n_rows
        if rows is None or not 1 < n_rows <= min(len(ridge) / WIDE_FROM, _MOST_ROWS):
            return None
        if not (penalty.is_smooth and ridge.all() and rows.matrix.is_dense):
            return None
        features = rows.matrix.columns(np.arange(problem.intercept, len(penalty.l2)))
        if not (isinstance(features, Dense) and _repays(features, ridge)):
            return None
        strength = float(ridge.max())

        def centered(span: slice) -> tuple[Floats, Floats]:
            values = features.columns(np.arange(span.start, span.stop)).to_dense()
            means = values.mean(axis=0) * problem.intercept
            return (values - means) * np.sqrt(strength / ridge[span]), means

        def products(span: slice) -> tuple[Floats, list[Floats]]:
            values, means = centered(span)
            return values.dot(values.T), [means]

        pieces = MemoryParts(spans(len(ridge), max((1 << 17) // n_rows, n_rows // 2)))
        kernel, means = pieces.map_reduce(products)
        if not (np.isfinite(kernel).all() and kernel.any()):
            return None
        squares, axes = np.linalg.eigh(kernel)
        kept = squares > _RANK_CUTOFF * squares[-1]
        axes, sizes = axes[:, kept], np.sqrt(squares[kept])
        if sizes[-1] > _SQUARABLE * sizes[0]:
            # The short axes have lost digits, and equal rows would no longer be equal along them.
            root = pieces.map_reduce(lambda span: triangle(centered(span)[0].T), triangle)
            sizes, axes = singular_axes(root)
            count = np.count_nonzero(kept)
            axes, sizes = axes[:count].T, sizes[:count]
        matrix = with_intercept(Dense(axes * sizes)) if problem.intercept else Dense(axes * sizes)
        l2 = np.append(penalty.l2[: problem.intercept], np.full(len(sizes), strength))
        small = replace(problem, source=Source.of(rows.with_matrix(matrix)), centers=0 * l2)
        return RowSpace(
            small, Penalty(l2), features, ridge / strength, np.concatenate(means), (axes / sizes).T
        )

    def expanded(self, coefficients: Floats) -> Floats:
        """The coefficients of the whole problem that give the same scores."""
        first = int(self.problem.intercept)
        mix = coefficients[..., first:].dot(self._mixes)
        rows = self.problem.at_hand._replace(matrix=self._features, start=0)
        sums = Source.of(rows).map_reduce(
            lambda batch: batch.matrix.rmatmul(mix[..., batch.start :][..., : len(batch.labels)])
        )
        slopes = (sums - mix.sum(axis=-1, keepdims=True) * self._means) / self._ridge
        intercepts = coefficients[..., :first] - slopes.dot(self._means)[..., None]
        return np.concatenate([intercepts, slopes], axis=-1)


def _repays(features: Dense, ridge: Floats) -> bool:
    """Whether factoring the rows' products costs less than a fit on all the columns."""
    n_rows, width = features.shape
    if n_rows <= _FEW_ROWS or width >= _VERY_WIDE * n_rows:
        return width >= _LEAST_COLUMNS
    # Where the penalty holds some columns far more firmly than others, conjugate gradients crawl.
    variances = features.rows(slice(0, None, n_rows // 32)).to_dense().var(axis=0)
    low, high = np.quantile(variances / ridge, [0.25, 0.75])
    return bool(high > _UNEVEN * low)
