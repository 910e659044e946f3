"""The loop for mini-batch SGD and Adam."""

from math import inf, isfinite, sqrt
from time import perf_counter

import numpy as np

from oddsmith import progress
from oddsmith.arrays import Floats
from oddsmith.solvers.objective import Objective
from oddsmith.solvers.preconditioners.diagonal import centered_diagonal, hessian_times
from oddsmith.solvers.problem import Order
from oddsmith.solvers.results import Convergence, Iteration, Solution, Status
from oddsmith.sources import Source

_ADAM_RATE = 0.3
_FIRST_DECAY, _SECOND_DECAY = 0.9, 0.999
_STEADY_STEPS = 200


class Stochastic:
    """Seeded mini-batch steps on standardised columns, with a rate that falls as 1 / sqrt(t).

    The answer is a running average that favours late iterates (Shamir and Zhang, 2013). The
    state outlives a call of `run`, so the next call may bring new rows.
    """

    def __init__(self, name: str, rate: float | None, batch_size: int, seed: int) -> None:
        self.name = name
        self.rate = rate
        self.batch_size = batch_size
        self._random = np.random.default_rng(seed)
        self._steps = 0
        self._rows_seen = 0
        self._weight_seen = 0.0

    def rescaled(self, source: Source) -> Source:
        """New rows, with weights that average 1 over them and all the rows before them."""
        self._weight_seen += float(source.map_reduce(lambda batch: batch.row_weights.sum()))
        factor = (self._rows_seen + source.n_rows) / self._weight_seen
        if factor == 1:
            return source
        return source.map(lambda batch: batch._replace(weights=batch.row_weights * factor))

    def run(self, objective: Objective, start: Floats, tolerance: float, epochs: int) -> Solution:
        began = perf_counter()
        if not self._steps:
            self._iterate, self._average = start.copy(), start.copy()
            self._first, self._second = np.zeros_like(start), np.zeros_like(start)
            self._means, self._variances = np.zeros_like(start), np.zeros_like(start)
        first = point = objective.evaluate(self._average)
        if not (isfinite(first.value) and np.isfinite(first.gradient).all()):
            return Solution(start, Convergence(self.name, Status.NOT_FINITE, inf, inf, ()))
        rate = self._standardize(objective)
        history, status, error = [], Status.ITERATION_LIMIT, inf
        for epoch in range(epochs):
            self._epoch(objective, rate)
            point = objective.evaluate(self._average)
            error = float(np.linalg.norm(self._scaled(point.gradient))) / sqrt(point.loss)
            history.append(Iteration(epoch, point.value, error, perf_counter() - began))
            progress.note("solver", "{} epoch {}, objective {:.6g}", self.name, epoch, point.value)
            if not point.value < 100 * (first.value + 1):
                status = Status.DIVERGED
                break
            if error <= tolerance / 10:
                status = Status.CONVERGED
                break
        record = Convergence(self.name, status, error, point.value, tuple(history))
        return Solution(self._average.copy(), record)

    def _standardize(self, objective: Objective) -> float:
        """Pool these rows' means and spreads with those seen before, and give the rate."""
        problem = objective.problem
        rows = problem.derivatives(np.zeros(problem.shape), Order.CURVATURE).curvature
        assert rows is not None
        variances, means = centered_diagonal(objective, rows)
        self._rows_seen += problem.source.n_rows
        share = problem.source.n_rows / self._rows_seen
        between = (1 - share) * (means - self._means) ** 2 * variances[..., :1]
        self._variances += share * (variances + between - self._variances)
        self._means += share * (means - self._means)
        self._inverse = np.where(self._variances > 0, self._variances**-0.5, 0.0)
        if self.rate is not None:
            return self.rate
        # A stable rate allows for the steepest direction and for the noise of one batch.
        vector, steepest = np.cos(np.arange(variances.size) ** 2.0).reshape(problem.shape), 1.0
        for _ in range(6):
            vector /= np.linalg.norm(vector)
            vector = self._scaled(hessian_times(objective, rows, self._unscaled(objective, vector)))
            steepest = float(np.linalg.norm(vector))
        if self.name == "adam":
            return _ADAM_RATE / sqrt(variances.size * steepest)
        return 1 / (steepest + variances.size / min(self.batch_size, problem.source.n_rows))

    def _scaled(self, gradient: Floats) -> Floats:
        scaled: Floats = (gradient - self._means * gradient[..., :1]) * self._inverse
        return scaled

    def _unscaled(self, objective: Objective, step: Floats) -> Floats:
        step = step * self._inverse
        step[..., 0] -= np.vecdot(self._means, step)
        return objective.project(step)

    def _epoch(self, objective: Objective, rate: float) -> None:
        rows, family = objective.problem.at_hand, objective.problem.family
        order = self._random.permutation(len(rows.labels))
        for index in np.array_split(order, -(-len(order) // self.batch_size)):
            batch = rows.rows(index)
            terms = family.evaluate(batch.scores(self._iterate), batch.labels, batch.weights)
            gradient = batch.matrix.rmatmul(terms.residuals) / len(index)
            move = self._scaled(gradient + objective.penalty.l2 * self._iterate)
            self._steps += 1
            if self.name == "adam":
                self._first += (1 - _FIRST_DECAY) * (move - self._first)
                self._second += (1 - _SECOND_DECAY) * (move * move - self._second)
                spread = np.sqrt(self._second / (1 - _SECOND_DECAY**self._steps))
                move = self._first / (1 - _FIRST_DECAY**self._steps) / (spread + 1e-8)
            self._iterate -= (
                rate / sqrt(1 + self._steps / _STEADY_STEPS) * self._unscaled(objective, move)
            )
            self._average += 4 / (self._steps + 3) * (self._iterate - self._average)
