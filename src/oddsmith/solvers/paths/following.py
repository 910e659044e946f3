"""Following the optimum from one penalty to the next."""

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np

from oddsmith import progress
from oddsmith.arrays import Floats
from oddsmith.solvers.descent import descend
from oddsmith.solvers.geometry import column_scales, row_sizes
from oddsmith.solvers.l1.proximal import ProximalNewton
from oddsmith.solvers.minimize import minimize
from oddsmith.solvers.objective import Objective
from oddsmith.solvers.penalty import Penalty
from oddsmith.solvers.problem import Problem
from oddsmith.solvers.results import Solution
from oddsmith.solvers.routes import Options, is_small
from oddsmith.sources import Batch

_STEPS_BEFORE_RESTART = 50


def follow(
    unit: Objective, strengths: Floats, done: int, past: Sequence[Floats], options: Options
) -> Iterator[Solution]:
    """Solutions for `strengths[done:]` times the penalty, with one Gram matrix carried along.

    `past` ends with the solutions for the strengths just before, or is the start if none is done.
    """
    problem, tolerance = unit.problem, options.tolerance
    assert tolerance is not None
    tame = tolerance > 1e-6 and not is_small(problem) and _is_tame(problem)
    direction = ProximalNewton(tolerance, tame, unit.penalty.is_smooth)
    visits: list[Floats] = []
    for position in range(done, len(strengths)):
        progress.note("path", "penalty {}", position + 1)
        penalty = unit.penalty.scaled(strengths[position])
        objective = Objective(problem, penalty, unit.redundant)
        start = extrapolated(past, strengths[: position + 1], penalty)
        if tame and visits:
            visit = _carried_on(visits, strengths[: position + 1])
            start = direction.foresee(objective, visit, start)
        limit = options.max_iterations or _STEPS_BEFORE_RESTART
        solution = descend(objective, direction, start, tolerance, limit)
        if not solution.convergence.converged and not options.max_iterations:
            solution = solution.then(minimize(problem, penalty, options, solution.coefficients))
        visits = [*visits[-2:], direction.last_visit]
        past = [past[-1], solution.coefficients] if position else [solution.coefficients]
        yield solution


def extrapolated(past: Sequence[Floats], strengths: Floats, penalty: Penalty) -> Floats:
    """A start for the last of `strengths`, from the solutions for those before it."""
    guess = _carried_on(past[-2:], strengths)
    if penalty.l1 is not None:
        guess[(guess * past[-1] <= 0) & (penalty.l1 > 0)] = 0
    return penalty.clip(guess)


def _carried_on(values: Sequence[Floats], strengths: Floats) -> Floats:
    """Lagrange's polynomial in log-strength through `values`, at the last of `strengths`."""
    *known, goal = np.log(strengths[-len(values) - 1 :]).tolist()
    if len(known) < 2 or not known[-1] - goal < min(2 * (known[-2] - known[-1]), 1):
        return values[-1].copy()
    result = np.zeros_like(values[-1])
    for own, value in zip(known, values, strict=True):
        result += prod((goal - other) / (own - other) for other in known if other != own) * value
    return result


def _is_tame(problem: Problem) -> bool:
    """Whether no row is far larger than a typical one."""
    scales = column_scales(problem)

    def largest(batch: Batch) -> float:
        return float(row_sizes(batch.matrix, scales).max(initial=0.0))

    typical = np.median(row_sizes(problem.at_hand.sample(100).matrix, scales))
    return bool(problem.source.map_reduce(largest, max) <= 300 + 10 * typical)
