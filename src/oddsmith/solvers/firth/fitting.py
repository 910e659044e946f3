"""Firth's bias-reduced fit: the highest maximum of the likelihood times Jeffreys' prior."""

from dataclasses import replace

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.solvers.descent import descend
from oddsmith.solvers.firth.direction import WhitenedNewton
from oddsmith.solvers.firth.objective import FirthObjective
from oddsmith.solvers.firth.search import Search
from oddsmith.solvers.geometry import redundant_columns
from oddsmith.solvers.problem import Problem
from oddsmith.solvers.results import Solution
from oddsmith.solvers.routes import CLOSE, TIGHT, Options, is_small
from oddsmith.threads import serial_blas

MAX_COLUMNS = 2000
MAX_WORK = 2e12
"""The most rows x columns**2 served. A step takes about five times as many operations."""

AUTO_COLUMNS = 500
AUTO_WORK = 5e10
"""The limits within which Firth's fit is quick enough to be chosen without being asked for."""

_SAMPLE_RATIO = 8
_SAMPLED_FROM = 50_000


def firth_applies(problem: Problem) -> bool:
    """Whether Firth's fit suits a problem: binary, with more rows than columns, and not too large.

    With as many columns as rows it would return each row's own label, shrunk, and predict nothing.
    """
    n_rows, width = problem.source.n_rows, problem.source.n_columns
    counted = problem.at_hand.weights is not None and problem.class_totals.sum() > n_rows >= width
    return (
        not problem.family.shape
        and (n_rows > width or bool(counted))
        and width <= AUTO_COLUMNS
        and n_rows * width**2 <= AUTO_WORK
    )


def fit_firth(problem: Problem, options: Options) -> Solution:
    """Fit a binary problem. Only its size is an error; other trouble is a status."""
    n_rows, width = problem.source.n_rows, problem.source.n_columns
    if width > MAX_COLUMNS or n_rows * width**2 > MAX_WORK:
        raise ValueError(
            f'penalty="firth" serves up to {MAX_COLUMNS:,} coefficients and {MAX_WORK:.0e} for '
            f"rows times coefficients squared; this model has {n_rows:,} rows and {width:,} "
            'coefficients, so use penalty="cv" or a number'
        )
    with serial_blas, np.errstate(all="ignore"):
        objective = FirthObjective(problem, redundant_columns(problem, np.arange(width)))
        tolerance = options.tolerance or (TIGHT if is_small(problem) else CLOSE)
        solution = _climb(objective, tolerance, options.max_iterations or 500)
        if options.max_iterations is None or solution.convergence.converged:
            solution = Search(objective, tolerance).highest(solution)
    return solution._replace(finite=True, redundant=objective.redundant)


def _climb(objective: FirthObjective, tolerance: float, max_iterations: int) -> Solution:
    problem = objective.problem
    start, sampled = problem.null_coefficients(), _sample_fit(objective)
    if sampled is not None and problem.derivatives(sampled).loss < problem.derivatives(start).loss:
        start = sampled
    return descend(objective, WhitenedNewton(), start, tolerance, max_iterations)


def _sample_fit(objective: FirthObjective) -> Floats | None:
    """The fit to a sample, if there are many rows. Under separation it spares most full passes."""
    problem = objective.problem
    size = min(problem.source.n_rows // _SAMPLE_RATIO, len(problem.at_hand.labels))
    if problem.source.n_rows < _SAMPLED_FROM or size < 30 * problem.source.n_columns:
        return None
    sample = problem.on(problem.at_hand.sample(size))
    sample = replace(sample, class_totals=problem.class_totals * size / problem.source.n_rows)
    redundant = redundant_columns(sample, np.arange(problem.source.n_columns))
    redundant = tuple(sorted({*redundant, *objective.redundant}))
    return _climb(FirthObjective(sample, redundant), 1e-2, 60).coefficients
