"""The quadratic model of the loss on a working set, held as the columns themselves."""

from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats, Integers
from oddsmith.families import SoftmaxCurvature
from oddsmith.solvers.objective import Objective, Point
from oddsmith.solvers.problem import Problem, row_curvature
from oddsmith.solvers.quadratic import Quadratic, penalty_change

_MEMORY = 5
_MAX_SWEEPS = 500


class Columns(NamedTuple):
    """The design's columns `held`, one after another. Dense ones need no row `indices`."""

    held: Integers
    starts: Integers
    indices: Integers | None
    data: Floats

    @staticmethod
    def of(problem: Problem, needed: Integers) -> "Columns":
        matrix = problem.at_hand.matrix
        if matrix.is_dense:
            data = np.ascontiguousarray(matrix.columns(needed).to_dense().T).ravel()
            starts = np.arange(len(needed) + 1, dtype=np.uint64) * np.uint64(matrix.shape[0])
            return Columns(needed, starts, None, data)
        # Picking some sparse columns costs as much as transposing them all.
        held = np.arange(problem.intercept, matrix.shape[1])
        columns = matrix.columns(held).to_columns()
        indices = columns.indices.astype(np.int32, copy=False).view(np.uint32)
        data = columns.data.astype(np.float64, copy=False)
        return Columns(held, columns.indptr.astype(np.uint64), indices, data)


class ColumnQuadratic(Quadratic):
    """For many coordinates, on rows in memory. Sweeps are sped up by Anderson's extrapolation."""

    def __init__(
        self, objective: Objective, point: Point, coordinates: Integers, columns: Columns
    ) -> None:
        from oddsmith.solvers.kernels import column_moments

        super().__init__(objective, coordinates)
        problem = objective.problem
        n_rows, count = problem.source.n_rows, len(self._intercepts)
        self._data = columns[1:]
        classes = coordinates // problem.shape[-1]
        self._places = np.column_stack([classes, columns.held.searchsorted(self._columns)])
        curvature = row_curvature(problem.family, problem.at_hand, point.coefficients)

        def moments(weights: Floats) -> Floats:
            result = np.empty((2, len(coordinates)))
            column_moments(*self._data, self._places, np.atleast_2d(weights) / n_rows, *result)
            return result

        squares, sums = moments(curvature.diagonal)
        if isinstance(curvature, SoftmaxCurvature):
            self._own = curvature.weighted / n_rows
            self._shared: Floats | None = np.sqrt(self._own * curvature.probabilities)
            among, links = np.empty((count, count)), np.empty((len(sums), count))
            for position in range(count):
                weights = -curvature.weighted * curvature.probabilities[position]
                weights[position] = curvature.diagonal[position]
                among[position], links[:, position] = weights.mean(axis=1), moments(weights)[1]
            self._link(among, links)
        else:
            self._own, self._shared = curvature.diagonal[None] / n_rows, None
            self._link(np.full((count, count), self._own.sum()), sums[:, None][:, :count])
        self._curvatures = np.maximum(
            squares - np.vecdot(self._links, self._links), 1e-12 * squares
        )

    def _minimize(self, values: Floats, slopes: Floats, terms: Floats, share: float) -> bool:
        from oddsmith.solvers.kernels import sweep_columns

        n_means = 0 if self._shared is None else self._own.shape[1]
        edges = np.cumsum([len(values), self._own.size, n_means, self._links.shape[1]])
        state = np.zeros(edges[-1])
        start = values.copy()

        def views(state: Floats) -> list[Floats]:
            parts = np.split(state, edges[:-1])
            return [parts[0], parts[1].reshape(self._own.shape), *parts[2:]]

        def model(state: Floats) -> float:
            end, moves, means, links = views(state)
            square = np.vdot(moves * self._own, moves) - means.dot(means) - links.dot(links)
            return float(slopes.dot(end - start) + square / 2) + penalty_change(start, end, terms)

        current = views(state)
        current[0][:] = start
        fixed = (self._own, self._shared, self._links, self._curvatures, slopes, terms)
        everything = np.arange(len(values))
        past = np.empty((_MEMORY + 1, len(state)))
        solved, total = False, 0.0
        for sweep in range(_MAX_SWEEPS):
            turn = sweep % (_MEMORY + 1)
            order = np.flatnonzero(current[0]) if turn else everything
            gain = sweep_columns(*self._data, self._places, order, *fixed, *current)
            total += gain
            if solved := gain <= 0.1 * max(share, 1e-3) ** 2 * total:
                break
            past[turn] = state
            if turn == _MEMORY:
                guess = _extrapolated(past, len(values), self._curvatures)
                ends = guess[: len(values)]
                if (
                    (ends >= terms[:, 2]).all()
                    and (ends <= terms[:, 3]).all()
                    and model(guess) < model(state)
                ):
                    state[:] = guess
        values[:] = current[0]
        return solved


def _extrapolated(past: Floats, count: int, curvatures: Floats) -> Floats:
    """The mix of past states whose moves in the first `count` entries cancel best."""
    moves = np.diff(past[:, :count], axis=0)
    products = (moves * curvatures).dot(moves.T)
    products += np.eye(len(moves)) * (1e-12 * products.trace() + 1e-300)
    shares = np.linalg.solve(products, np.ones(len(moves)))
    guess: Floats = (shares / shares.sum()).dot(past[1:])
    # A coefficient that never moved, such as one at a bound, must not move by rounding.
    np.copyto(guess[:count], past[-1, :count], where=~moves.any(axis=0))
    return guess
