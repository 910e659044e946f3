"""A start from the pilot sample, which spares a source that is not in memory most of its passes."""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.models.moments import column_moments
from oddsmith.solvers.geometry import explicit, redundant_columns
from oddsmith.solvers.minimize import minimize
from oddsmith.solvers.penalty import Penalty
from oddsmith.solvers.problem import Problem
from oddsmith.solvers.routes import Options
from oddsmith.threads import serial_blas

_EVENTS_PER_COLUMN = 5
_PRIOR_ROWS = 0.1
_OPTIONS = Options(tolerance=1e-4, max_iterations=30)


def pilot_start(problem: Problem, penalty: Penalty) -> Floats | None:
    """The pilot's optimum, or None if there is no pilot or it is too small to tell."""
    pilot, width = problem.pilot, problem.source.n_columns
    if pilot is None:
        return None
    counts = problem.family.class_totals(pilot.labels, None)
    if not counts.all() or counts.sum() - counts.max() < _EVENTS_PER_COLUMN * width:
        return None
    sample, start = problem.on(pilot), penalty.clip(np.zeros(problem.shape))
    with serial_blas, np.errstate(all="ignore"):
        # A faint ridge, since a rare level can separate a sample of rows that are not separated.
        filled = np.maximum((explicit(pilot.matrix) != 0).sum(axis=0), 1)
        ridge = _PRIOR_ROWS * column_moments(sample.source).spreads ** 2 / filled
        if not np.isfinite(ridge).all():
            return None
        free = np.flatnonzero(penalty.free)
        redundant = redundant_columns(sample, free) if len(free) > problem.intercept else ()
    if not len(kept := np.delete(np.arange(width), redundant)):
        return None
    eased = Penalty(penalty.l2 + ridge, penalty.l1, penalty.bounds).columns(kept)
    solution = minimize(sample.columns(kept), eased, _OPTIONS)
    start[..., kept] = solution.coefficients
    return start if solution.convergence.converged else None
