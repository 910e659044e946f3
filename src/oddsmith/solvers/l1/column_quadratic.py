"""The quadratic model of the loss on a working set, held as the columns themselves."""

from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Floats, Integers
from oddsmith.families import Curvature, SoftmaxCurvature
from oddsmith.solvers.l1.quadratic import UNSOLVED, Accuracy, Quadratic, penalty_change
from oddsmith.solvers.objective import Objective, Point
from oddsmith.solvers.problem import Problem, row_curvature
from oddsmith.threads import thread_map

_MEMORY = 3
_TRUSTED_MOVE = 4.0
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
        from oddsmith.solvers.l1.kernels import column_moments

        super().__init__(objective, coordinates)
        problem = objective.problem
        n_rows, count = problem.source.n_rows, len(self._intercepts)
        self._data = columns[1:]
        classes = coordinates // problem.shape[-1]
        self._places = np.column_stack([classes, columns.held.searchsorted(self._columns)])
        curvature = _curvature(problem, point)

        def moments(weights: Floats) -> Floats:
            result = np.empty((len(coordinates), 3))
            middle = len(coordinates) // 2
            thread_map(
                lambda half: column_moments(*self._data, self._places[half], weights, result[half]),
                [slice(middle), slice(middle, None)],
            )
            return result.T

        self._own = np.atleast_2d(curvature.diagonal) / n_rows
        sums, squares, largest = moments(self._own)
        self._shares: Floats | None = None
        among, links = np.full((count, count), self._own.sum()), sums[:, None][:, :count]
        if isinstance(curvature, SoftmaxCurvature):
            self._shares = np.array([curvature.probabilities, curvature.complements])
            links = np.empty((len(sums), count))
            for position in range(count):
                weights = curvature.weighted * (curvature.probabilities[position] / -n_rows)
                weights[position] = self._own[position]
                among[position], links[:, position] = weights.sum(axis=1), moments(weights)[0]
        self._link(among, links)
        self._curvatures = np.maximum(
            squares - np.vecdot(self._links, self._links), 1e-12 * squares
        )
        self._radii = _TRUSTED_MOVE / np.sqrt(largest)

    def _minimize(self, values: Floats, slopes: Floats, terms: Floats, accuracy: Accuracy) -> float:
        from oddsmith.solvers.l1.kernels import sweep_columns

        start, count = values.copy(), len(values)
        # A rare column whose rows are saturated has almost no curvature to hold it back.
        radii = np.maximum(self._radii, np.abs(start))
        terms[:, 2] = np.maximum(terms[:, 2], start - radii)
        terms[:, 3] = np.minimum(terms[:, 3], start + radii)
        state = np.zeros(count + self._own.size + self._links.shape[1])
        state[:count] = start
        ends, changes, link_moves = np.split(state, [count, count + self._own.size])
        current: Any = (ends, changes.reshape(self._own.shape), link_moves)
        fixed: Any = (self._own, self._shares, self._links, self._curvatures, slopes, terms)
        past = np.empty((_MEMORY + 1, len(state)))
        order, total, previous = np.arange(count), 0.0, np.inf
        for sweep in range(_MAX_SWEEPS):
            turn = sweep % (_MEMORY + 1)
            is_full = not turn or total < 3 * previous
            order = np.arange(count) if is_full else np.flatnonzero(ends)
            gain = sweep_columns(*self._data, self._places, order, *fixed, *current)
            total += gain
            # Moves fall off about geometrically, and add up in length rather than in square.
            pace = min(np.sqrt(gain / previous) if sweep else 1.0, 0.9)
            left = float(np.sqrt(gain / total) * max(pace / (1 - pace), 1) / 2) if gain else 0.0
            if left <= accuracy(total):
                break
            past[turn], previous = state, gain
            if turn == _MEMORY:
                guess = _extrapolated(past, count, self._curvatures)
                if self._is_better(guess, state, start, slopes, terms):
                    state[:] = guess
        else:
            left = UNSOLVED
        values[:] = ends
        return left if (np.abs(ends - start) < 0.999 * radii).all() or not left else max(left, 1.0)

    def _is_better(
        self, guess: Floats, state: Floats, start: Floats, slopes: Floats, terms: Floats
    ) -> bool:
        count = len(start)

        def model(state: Floats) -> float:
            ends, changes, links = np.split(state, [count, count + self._own.size])
            own = self._own if self._shares is None else self._own / self._shares[1]
            # Residual changes sum to zero over classes, so this is the quadratic form.
            square = changes.dot(changes / (own.ravel() + 1e-300)) - links.dot(links)
            return float(slopes.dot(ends - start) + square / 2) + penalty_change(start, ends, terms)

        feasible = (guess[:count] >= terms[:, 2]) & (guess[:count] <= terms[:, 3])
        return bool(feasible.all()) and model(guess) < model(state)


def _curvature(problem: Problem, point: Point) -> Curvature:
    """That of all the rows, joined from the point's blocks if it kept theirs."""
    if point.curvature is None:
        return row_curvature(problem.family, problem.at_hand, point.coefficients)
    parts: list[Any] = point.curvature.map_reduce(lambda part: [part[1]], light=True)
    joined: Curvature = parts[0]._make(np.hstack(same) for same in zip(*parts, strict=True))
    return joined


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
