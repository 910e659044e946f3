"""The route for tall data: spend passes, not Hessians.

Every seventh row is fitted first, in the same way. Its optimum is the start, and its Hessian is
the initial matrix of L-BFGS with exact gradients. Samples and single precision only shape the
steps, so the answer is that of all the rows.
"""

from math import exp, inf, log, prod, sqrt
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.solvers.descent import Direction, Step, descend
from oddsmith.solvers.factor import Solve, cholesky
from oddsmith.solvers.objective import Objective, Point
from oddsmith.solvers.problem import UNBOUNDED, Order, Problem, Reach
from oddsmith.solvers.quasi_newton import Secants
from oddsmith.solvers.results import Solution

_EVENTS_PER_COLUMN = 15
_FRESH_PACE = 0.02
_MAX_HESSIANS = 8
_MAX_DRIFT = 5.0
_MOST_SHRINKAGE = 4.0
_PILOT_TOLERANCE = 1e-3
_WILD_LOSS = 2.0


class Metric(NamedTuple):
    """The inverse of the Hessian of `rows` at `anchor`."""

    solve: Solve
    rows: Problem
    anchor: Floats


def fit_sampled(
    objective: Objective, start: Floats | None, tolerance: float, max_iterations: int
) -> Solution:
    """Minimise a smooth objective on rows in memory. It stalls where exact Newton is needed."""
    problem, metric, rounded = objective.problem, None, None
    sample = objective.on(problem.thinned())
    events = _events(sample.problem) / problem.source.n_columns
    if start is None and events >= _EVENTS_PER_COLUMN and _events(sample.problem) >= 300:
        start, rounded = _pilot(sample)
    if start is None:
        start = problem.null_coefficients()
    point = objective.evaluate(start)
    if rounded is not None and not point.loss < _WILD_LOSS * log(problem.family.n_classes):
        # The sample missed some far rows, and put them far on their wrong side.
        point = objective.evaluate(problem.null_coefficients(), Order.ROUNDED_HESSIAN)
    elif sample.problem.source.n_rows >= 5 * problem.source.n_columns:
        metric = _metric(sample, start, rounded)
    return descend(objective, SampledNewton(metric, tolerance), point, tolerance, max_iterations)


def _pilot(sample: Objective) -> tuple[Floats | None, Floats | None]:
    """A sample's optimum, to well within its own sampling error, and a rounded Hessian there."""
    problem, rows = sample.problem, sample.problem.at_hand
    # A compact copy is quicker to read than every seventh row. Column-major rows already are one.
    if not rows.matrix.is_column_major:
        sample = sample.on(problem.on(rows.with_matrix(rows.matrix.rounded())))
    noise = sqrt(prod(problem.shape) / problem.source.n_rows)
    pilot = fit_sampled(sample, None, max(0.3 * noise, _PILOT_TOLERANCE), 15)
    if not pilot.convergence.converged:
        return None, None
    return pilot.coefficients, sample.problem.hessian(pilot.coefficients, rounded=True)


def _events(problem: Problem) -> float:
    """About how many rows are outside the heaviest class."""
    totals = problem.class_totals
    return problem.source.n_rows * float(1 - totals.max() / totals.sum())


def _metric(objective: Objective, anchor: Floats, rounded: Floats | None = None) -> Metric | None:
    """From a single-precision Hessian where its conditioning allows, else from a double one."""
    problem = objective.problem
    rounded = problem.hessian(anchor, rounded=True) if rounded is None else rounded
    solve = cholesky(objective.system(rounded), 1e5)
    if solve is None and (np.diagonal(objective.system(rounded)) != 0).all():
        solve = cholesky(objective.system(problem.hessian(anchor)))
    if solve is None:
        return None
    return Metric(lambda right: objective.expand(solve(objective.restrict(right))), problem, anchor)


class SampledNewton(Direction):
    """L-BFGS from a Hessian that is rebuilt on all rows whenever that saves passes."""

    name = "sampled newton"
    stretches = True

    def __init__(self, metric: Metric | None, tolerance: float) -> None:
        self._tolerance = tolerance
        self._hessians = 0
        self._use(metric)

    def _use(self, metric: Metric | None) -> None:
        self._metric = metric
        self._secants = Secants(10)
        self._moves: list[float] = []

    def propose(self, objective: Objective, point: Point) -> Step | None:
        previous = self._moves[-1] if self._moves else inf
        if point.hessian is not None or self._metric is None:
            self._hessians += 1
            self._use(_metric(objective, point.coefficients, point.hessian))
        if self._metric is None or self._hessians > _MAX_HESSIANS:
            return None
        vector = self._secants.direction(point, self._metric.solve)
        moves = self._moves
        moves.append(sqrt(abs(np.vdot(vector, point.gradient)) / point.loss) + 1e-300)
        if len(moves) > 1:
            pace = max(moves[-1] / previous, sqrt(moves[-1] / moves[-3]) if len(moves) > 2 else 0)
        else:
            # A Hessian is about as far off as the point that it comes with.
            pace = max(moves[0], _FRESH_PACE)
        # A secant from a far outlier's cliff shrinks every step, and then they prove nothing.
        plain = sqrt(abs(np.vdot(self._metric.solve(point.gradient), point.gradient)) / point.loss)
        if plain > _MOST_SHRINKAGE * moves[-1]:
            self.order = Order.ROUNDED_HESSIAN
            return Step(vector, plain / moves[-1])
        rebuilds = self._is_slow(objective.problem, pace)
        self.order = Order.ROUNDED_HESSIAN if rebuilds else Order.GRADIENT
        # Until a step has tested it, nothing says that a sample's Hessian fits all the rows.
        is_untested = len(moves) == 1 and self._metric.rows is not objective.problem
        return Step(vector, 3.0 if is_untested else 1.5 * pace)

    def _is_slow(self, problem: Problem, pace: float) -> bool:
        """Whether a Hessian at the next point saves more passes than it costs."""
        cost = (0.6 + problem.source.n_columns / 110) * max(1, (problem.n_scores - 1) / 2)
        move = self._moves[-1] * min(pace, 1)
        # A Hessian from far away would soon need rebuilding.
        if move > 0.03 and len(self._moves) < 2 + 2 * cost:
            return False
        distance = log(self._tolerance / move)
        saved = distance / log(pace) - distance / log(_FRESH_PACE) if pace < 1 else inf
        return move > self._tolerance and saved > cost

    def reach(self, objective: Objective, point: Point, step: Floats, allowed: float) -> Reach:
        """The reach on the Hessian's own rows, provided that their curvature has held.

        That Hessian, times its share of the rows, is then a lower bound on the true one, so a
        short step cannot hide a flat direction.
        """
        assert self._metric is not None
        rows, here = self._metric.rows, point.coefficients
        if self._tolerance >= _PILOT_TOLERANCE:
            # A rough fit only has to show that no coefficient is running away.
            return Reach(objective.problem.reaches(here, (step, allowed))[0].felt / 10, inf)
        reach, drift = rows.reaches(here, (step, allowed), (self._metric.anchor - here, _MAX_DRIFT))
        share = rows.source.n_rows / objective.problem.source.n_rows
        held = drift.felt <= _MAX_DRIFT and reach.felt * exp(drift.felt) < 0.5 * share
        if reach.felt <= allowed and not held:
            metric = _metric(objective.on(rows), here)
            reach = (
                UNBOUNDED
                if metric is None
                else rows.reaches(here, (-metric.solve(point.gradient), allowed))[0]
            )
            if reach.felt > allowed:
                self._use(metric)
        return reach

    def proves_finite(self, objective: Objective, point: Point) -> bool:
        return self._tolerance < _PILOT_TOLERANCE
