"""The information matrix as a triangular root, which Firth's fit and inference share."""

from dataclasses import replace

import numpy as np

from oddsmith.arrays import Floats, Integers
from oddsmith.families import SATURATION
from oddsmith.solvers.newton import hessian_root
from oddsmith.solvers.objective import Objective
from oddsmith.solvers.penalty import Penalty
from oddsmith.solvers.problem import Problem
from oddsmith.sources import Batch

_CONDITION_LIMIT = 1e7


def unpenalized(problem: Problem, redundant: tuple[int, ...] = ()) -> Objective:
    return Objective(problem, Penalty(np.zeros(problem.source.n_columns)), redundant)


def information_root(objective: Objective, coefficients: Floats, hessian: Floats) -> Floats:
    """A triangle R with `R.T @ R` the movable part of `hessian`: by Cholesky, else by QR."""
    system = objective.system(hessian)
    try:
        root: Floats = np.linalg.cholesky(system, upper=True)
        inflation = np.square(np.linalg.inv(root)).sum(axis=1) * system.diagonal()
    except np.linalg.LinAlgError:
        pass
    else:
        if inflation.max(initial=0.0) < _CONDITION_LIMIT:
            return root
    problem = objective.problem
    if not problem.family.shape:
        parts = problem.source.parts.map(lambda batch: unsaturated(batch, coefficients))
        objective = objective.on(replace(problem, source=problem.source._replace(parts=parts)))
    root = hessian_root(objective, coefficients)
    return np.pad(root, ((0, len(system) - len(root)), (0, 0)))


def whitener(objective: Objective, root: Floats) -> Floats:
    """The inverse of `root`, with a row of zeros for each coefficient that cannot move."""
    inverse: Floats = np.linalg.inv(root)
    if objective.movable is None:
        return inverse
    embedded = np.zeros((int(np.prod(objective.problem.shape)), len(root)))
    embedded[objective.movable] = inverse
    return embedded


def variances_and_tilts(scores: Floats) -> tuple[Floats, Floats]:
    """`p * (1 - p)` and `p - 1/2`."""
    decay = np.exp(-np.minimum(np.abs(scores), SATURATION))
    larger = 1 / (1 + decay)
    return decay * larger * larger, np.copysign(larger - 0.5, scores)


def unsaturated(batch: Batch, coefficients: Floats) -> Batch:
    """The batch, less the rows that add no information at any of `coefficients` if most do not."""
    live = live_rows(np.abs(np.atleast_2d(batch.scores(coefficients))).min(axis=0))
    return batch if isinstance(live, slice) else batch.rows(live)


def live_rows(scores: Floats) -> Integers | slice:
    """The positions of the unsaturated scores if those are few, else a slice of them all."""
    live = np.abs(scores) < SATURATION
    return slice(None) if 2 * np.count_nonzero(live) >= len(scores) else np.flatnonzero(live)
