"""The route for tall data: spend passes, not Hessians.

Every seventh row is fitted first, in the same way. Its optimum is the start, and its Hessian is
the initial matrix of L-BFGS with exact gradients. Samples and single precision only shape the
steps, so the answer is that of all the rows.
"""

from math import inf, log, sqrt

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.solvers.descent import Direction, Step, descend
from oddsmith.solvers.factor import Solve, cholesky
from oddsmith.solvers.objective import Objective, Point
from oddsmith.solvers.quasi_newton import Secants
from oddsmith.solvers.results import Solution, Status

_THINNING = 7
_EVENTS_PER_COEFFICIENT = 15
_FRESH_CONTRACTION = 0.03
_MAX_HESSIANS = 8


def fit_sampled(
    objective: Objective, start: Floats | None, tolerance: float, max_iterations: int
) -> Solution:
    """Minimise a smooth objective on rows in memory. It stalls where exact Newton is needed."""
    solve = None
    if (sample := _thinned(objective)) is not None:
        if start is None:
            start = _pilot_optimum(sample)
        if start is not None:
            solve = _inverse_hessian(sample, start)
    if start is None:
        start = objective.problem.null_coefficients()
    return descend(objective, SampledNewton(solve, tolerance), start, tolerance, max_iterations)


def _pilot_optimum(sample: Objective) -> Floats | None:
    """The sample's optimum, to well within its own sampling error."""
    noise = sqrt(np.prod(sample.problem.shape) / sample.problem.source.n_rows)
    solution = fit_sampled(sample, None, 0.2 * noise, 15)
    return solution.coefficients if solution.convergence.status is Status.CONVERGED else None


def _thinned(objective: Objective) -> Objective | None:
    """The objective on a share of the rows, if they are enough to say something."""
    problem = objective.problem
    totals = problem.class_totals
    informative = problem.source.n_rows / _THINNING * (1 - totals.max() / totals.sum())
    if informative < max(_EVENTS_PER_COEFFICIENT * problem.source.n_columns, 300):
        return None
    return objective.on(problem.on(problem.at_hand.rows(slice(_THINNING // 2, None, _THINNING))))


def _inverse_hessian(objective: Objective, coefficients: Floats) -> Solve | None:
    """In single precision where the Hessian's conditioning allows, else in double."""
    for rounded, limit in ((True, 1e5), (False, 1e10)):
        hessian = objective.problem.hessian(coefficients, rounded)
        if (solve := cholesky(objective.system(hessian), limit)) is not None:
            break
    else:
        return None
    return lambda gradient: objective.expand(solve(objective.restrict(gradient)))


class SampledNewton(Direction):
    """L-BFGS from a Hessian that is rebuilt on all rows whenever that saves passes."""

    name = "sampled newton"

    def __init__(self, solve: Solve | None, tolerance: float) -> None:
        self._solve = solve
        self._tolerance = tolerance
        self._secants = Secants(10)
        self._moves: list[float] = []
        self._hessians = 0

    def propose(self, objective: Objective, point: Point) -> Step | None:
        if self._solve is not None:
            step = self._step(point, self._solve)
            if not self._is_slow(objective):
                return step
        self._hessians += 1
        if self._hessians > _MAX_HESSIANS:
            return None
        self._solve = _inverse_hessian(objective, point.coefficients)
        if self._solve is None:
            return None
        self._secants, self._moves = Secants(10), []
        return self._step(point, self._solve)._replace(inexactness=_FRESH_CONTRACTION)

    def _step(self, point: Point, solve: Solve) -> Step:
        vector = self._secants.direction(point, solve)
        self._moves.append(sqrt(abs(np.vdot(vector, point.gradient)) / point.loss) + 1e-300)
        return Step(vector, 1.5 * self._contraction())

    def _contraction(self) -> float:
        moves = self._moves
        if len(moves) < 2:
            return 0.3
        last = moves[-1] / moves[-2]
        return last if len(moves) < 3 else max(last, sqrt(moves[-1] / moves[-3]))

    def _is_slow(self, objective: Objective) -> bool:
        """Whether the passes still needed at this pace cost more than a new Hessian saves."""
        count, width = objective.problem.n_scores, objective.problem.source.n_columns
        hessian_passes = (1 + width / 90) * max(1, (count - 1) / 2)
        if len(self._moves) < 2 + hessian_passes // 2 or self._moves[-1] <= self._tolerance:
            return False
        pace = self._moves[-1] / self._moves[-2]
        distance = log(self._tolerance / self._moves[-1])
        needed = distance / log(pace) if pace < 1 else inf
        return needed > 1 + 1.5 * hessian_passes + distance / log(_FRESH_CONTRACTION)

    def reach(self, objective: Objective, point: Point, step: Floats, allowed: float) -> float:
        """The reach of a Newton step from the curvature of some rows at this very point.

        The Hessian behind `step` may be stale. That of a share of the rows is a lower bound on
        the true one, so a short step from it cannot hide a flat direction.
        """
        problem = objective.problem
        n_rows, reach = problem.source.n_rows, inf
        size = 500 + 4 * problem.source.n_columns
        while True:
            share = min(size / n_rows, 1.0)
            sample = (
                objective if share == 1 else objective.on(problem.on(problem.at_hand.sample(size)))
            )
            if (solve := _inverse_hessian(sample, point.coefficients)) is not None:
                reach = sample.problem.reach(point.coefficients, -solve(point.gradient))
                is_pilot = allowed > 0.01
                if reach <= allowed and (is_pilot or reach < 0.5 * share):
                    return reach
            if share == 1:
                self._solve, self._secants, self._moves = solve, Secants(10), []
                return reach
            size *= _THINNING

    def proves_finite(self, objective: Objective, point: Point) -> bool:
        return self._tolerance < 1e-5
