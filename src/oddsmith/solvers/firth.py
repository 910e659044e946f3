"""Firth's bias-reduced fit: the highest maximum of the likelihood times Jeffreys' prior."""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.solvers.descent import descend
from oddsmith.solvers.firth_objective import FirthObjective, WhitenedNewton
from oddsmith.solvers.geometry import redundant_columns
from oddsmith.solvers.problem import Problem
from oddsmith.solvers.results import Solution
from oddsmith.solvers.routes import CLOSE, TIGHT, Options, is_small
from oddsmith.threads import serial_blas

MAX_COLUMNS = 1000


def firth_applies(problem: Problem) -> bool:
    return not problem.family.shape and problem.source.n_columns <= MAX_COLUMNS


def fit_firth(problem: Problem, options: Options) -> Solution:
    with serial_blas, np.errstate(all="ignore"):
        redundant = redundant_columns(problem, np.arange(problem.source.n_columns))
        objective = FirthObjective(problem, redundant)
        tolerance = options.tolerance or (TIGHT if is_small(problem) else CLOSE)
        start = problem.null_coefficients()
        solution = descend(
            objective, WhitenedNewton(), start, tolerance, options.max_iterations or 300
        )
        return solution._replace(redundant=redundant)


def highest_maximum(objective: FirthObjective, found: Solution, basis: Floats | None) -> Solution:
    return found
