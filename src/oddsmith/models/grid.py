"""The penalties of a path, and its fits."""

from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.models.moments import column_moments
from oddsmith.models.settings import Settings
from oddsmith.models.training import Training, warn_unless_converged
from oddsmith.solvers.paths.solving import largest_strength, null_solution, solve_path
from oddsmith.solvers.penalty import Penalty
from oddsmith.solvers.problem import Problem
from oddsmith.solvers.results import Solution, Status
from oddsmith.solvers.routes import WIDE, Options, is_small
from oddsmith.threads import serial_blas

_SMALL_FOLD_TOLERANCE = 2e-6


def penalty_grid(
    training: Training,
    problem: Problem,
    unit: Penalty,
    penalties: Any,
    min_ratio: float | None = None,
    every_scale: bool = False,
) -> Floats:
    """The caller's penalties, or that many (100; 40 for a ridge) derived from the data.

    The column in the largest units sets the top. With `every_scale`, a grid for tall data goes
    low enough to free the column in the smallest units too.
    """
    if penalties is not None and not isinstance(penalties, int | np.integer):
        grid = np.atleast_1d(np.array(penalties, dtype=np.float64))
        valid = (grid >= 0) & (grid < np.inf)
        if grid.ndim != 1 or not grid.size or not valid.all():
            raise ValueError(
                f"penalties is {penalties!r}; "
                "give a count, or a list of finite numbers, zero or more"
            )
        return grid
    is_ridge = unit.l1 is None
    count = (40 if is_ridge else 100) if penalties is None else int(penalties)
    if count < 1 or not (min_ratio is None or 0 < min_ratio < 1):
        raise ValueError(
            f"penalties is {count} and min_ratio is {min_ratio}; the count must be 1 or more, "
            "and the ratio between 0 and 1"
        )
    null = null_solution(problem, unit)
    training.require_optimum(null)
    largest = largest_strength(problem, unit, null.coefficients)
    if not np.isfinite(largest):
        training.require_optimum(null.with_status(Status.NOT_FINITE))
    if min_ratio is None:
        is_wide = problem.source.n_rows < problem.source.n_columns
        min_ratio = 1e-8 if is_ridge else 1e-2 if is_wide else 1e-4
    largest = largest or 1.0
    if every_scale and problem.source.n_rows >= 10 * problem.source.n_columns:
        min_ratio = min(min_ratio, _negligible_strength(problem, unit) / largest)
    return largest * np.geomspace(1, min_ratio, count)


def _negligible_strength(problem: Problem, unit: Penalty) -> float:
    """A strength that hardly shrinks any column's coefficient."""
    with serial_blas:
        spreads = column_moments(problem.source).spreads
    felt, weights = (1e-4 * spreads**2, unit.l2) if unit.l1 is None else (1e-3 * spreads, unit.l1)
    shrunk = (felt > 0) & (weights > 0)
    return float((felt[shrunk] / weights[shrunk]).min(initial=np.inf))


def fold_options(problem: Problem, settings: Settings) -> Options:
    """A fit that only ranks penalties needs fewer digits than the one that is reported."""
    options = settings.options()
    if settings.tol is not None or settings.solver in ("sgd", "adam"):
        return options
    return options._replace(tolerance=_SMALL_FOLD_TOLERANCE if is_small(problem) else WIDE)


def fit_grid(
    training: Training, problem: Problem, unit: Penalty, grid: Floats, options: Options
) -> list[Solution]:
    """A solution for each penalty of `grid`, in its order."""
    null = null_solution(problem, unit)
    training.require_optimum(null)
    strengths, places = np.unique(-grid, return_inverse=True)
    solutions = solve_path(problem, unit, -strengths, null, options)
    for solution in solutions:
        training.require_optimum(solution)
    warn_unless_converged(solutions)
    return [solutions[place] for place in places]
