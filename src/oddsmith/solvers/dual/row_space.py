"""A ridge on far more dense columns than rows, as one on as many columns as rows.

The optimum is a combination of the rows. Products of rows square the condition number, so the
smaller problem only gives a start.
"""

from dataclasses import dataclass, replace

import numpy as np

from oddsmith.arrays import Floats, spans
from oddsmith.matrices import Dense, WithIntercept, with_intercept
from oddsmith.solvers.penalty import Penalty
from oddsmith.solvers.problem import Problem
from oddsmith.sources import Source
from oddsmith.sources.parts import MemoryParts

_COLUMNS_PER_ROW = 10
_MOST_ROWS = 1500
_RANK_CUTOFF = 1e-12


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
        if rows is None or not 1 < n_rows <= min(len(ridge) / _COLUMNS_PER_ROW, _MOST_ROWS):
            return None
        features = rows.matrix.features if isinstance(rows.matrix, WithIntercept) else rows.matrix
        is_ridge = penalty.is_smooth and ridge.all()
        if not (is_ridge and isinstance(features, Dense) and features.shape[1] == len(ridge)):
            return None
        strength = float(ridge.max())

        def products(span: slice) -> tuple[Floats, list[Floats]]:
            values = features.columns(np.arange(span.start, span.stop)).to_dense()
            means = values.mean(axis=0) * problem.intercept
            values = (values - means) * np.sqrt(strength / ridge[span])
            return values.dot(values.T), [means]

        pieces = MemoryParts(spans(len(ridge), max((1 << 17) // n_rows, n_rows // 2)))
        kernel, means = pieces.map_reduce(products)
        if not (np.isfinite(kernel).all() and kernel.any()):
            return None
        squares, axes = np.linalg.eigh(kernel)
        kept = squares > _RANK_CUTOFF * squares[-1]
        axes, sizes = axes[:, kept], np.sqrt(squares[kept])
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
