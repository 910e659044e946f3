"""The optima for a decreasing sequence of penalty strengths."""

from math import prod

import numpy as np

from oddsmith import progress
from oddsmith.arrays import Floats
from oddsmith.solvers.dual.row_space import RowSpace
from oddsmith.solvers.minimize import minimize
from oddsmith.solvers.objective import Objective
from oddsmith.solvers.paths.following import extrapolated, follow
from oddsmith.solvers.paths.screening import screened_path
from oddsmith.solvers.penalty import Penalty
from oddsmith.solvers.problem import Problem
from oddsmith.solvers.results import Convergence, Solution, Status
from oddsmith.solvers.routes import CLOSE, TIGHT, WIDE, Options, is_small
from oddsmith.threads import serial_blas

_SCREENED_FROM = 1000
_HOPELESS = (Status.NOT_FINITE, Status.SEPARATED)


def null_solution(problem: Problem, unit: Penalty) -> Solution:
    """The limit of ever stronger penalties: only the unpenalised columns are fitted."""
    free = np.flatnonzero(unit.free)
    coefficients = unit.clip(problem.null_coefficients())
    if len(free) <= problem.intercept and (not len(free) or problem.at_hand.offset is None):
        return Solution(coefficients, Convergence("newton", Status.CONVERGED, 0.0, np.nan, ()))
    solution = minimize(problem.columns(free), unit.columns(free).scaled(0))
    coefficients[..., free] = solution.coefficients
    if (separation := solution.separation) is not None:
        separation = separation._replace(columns=free[separation.columns].tolist())
    redundant = tuple(free[list(solution.redundant)].tolist())
    return solution._replace(coefficients=coefficients, separation=separation, redundant=redundant)


def largest_strength(problem: Problem, unit: Penalty, null: Floats) -> float:
    """The least strength at which `null` is optimal; for a ridge, one at which it nearly is."""
    with serial_blas, np.errstate(all="ignore"):
        gradient = problem.derivatives(null).gradient
        weights = 1e-3 * np.sqrt(unit.l2) if unit.l1 is None else unit.l1
        ratios = (unit.pulls(null, gradient) / weights)[..., weights > 0]
    return float(ratios.max(initial=0.0)) * (1 + 1e-12)


def solve_path(
    problem: Problem, unit: Penalty, strengths: Floats, null: Solution, options: Options
) -> list[Solution]:
    """One solution for each strength times `unit`. It ends early at one that has no optimum."""
    with serial_blas, np.errstate(all="ignore"):
        solutions = _followed(problem, unit, strengths[strengths > 0], null, options)
        for strength in strengths[len(solutions) :]:
            if solutions and solutions[-1].convergence.status in _HOPELESS:
                break
            progress.note("path", "penalty {}", len(solutions) + 1)
            past = [solution.coefficients for solution in solutions[-2:] or [null]]
            start = extrapolated(past, strengths[: len(solutions) + 1], unit)
            solutions.append(minimize(problem, unit.scaled(strength), options, start))
    return solutions


def _followed(
    problem: Problem, unit: Penalty, strengths: Floats, null: Solution, options: Options
) -> list[Solution]:
    """The solutions, where sharing work along the path beats fitting each penalty afresh."""
    source, small = problem.source, is_small(problem)
    dense = problem.at_hand.matrix.is_dense
    screened = source.whole and dense and source.n_columns >= _SCREENED_FROM
    default = WIDE if not small else CLOSE / 2 if screened else TIGHT
    options = options._replace(tolerance=options.tolerance or default)
    if options.solver == "auto" and (space := RowSpace.of(problem, unit)):
        first = null_solution(space.problem, space.penalty)
        smaller = solve_path(space.problem, space.penalty, strengths, first, options)
        return [
            minimize(problem, unit.scaled(strength), options, space.expanded(found.coefficients))
            for strength, found in zip(strengths, smaller, strict=False)
        ]
    if unit.l1 is None:
        tall = dense and not small and prod(problem.shape) <= min(700, source.n_rows / 5)
        if not (tall and unit.is_smooth and options.solver == "auto"):
            return []
    elif options.solver not in ("auto", "coordinate"):
        return []
    elif screened:
        return screened_path(problem, unit, strengths, null, options)
    objective = Objective(problem, unit, null.redundant)
    return list(follow(objective, strengths, 0, [null.coefficients], options))
