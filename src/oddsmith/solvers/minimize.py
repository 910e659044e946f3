"""From a problem and a penalty to its optimum, or to the reason why there is none."""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.solvers.descent import descend
from oddsmith.solvers.dual.row_space import RowSpace
from oddsmith.solvers.geometry import redundant_columns
from oddsmith.solvers.newton import Newton
from oddsmith.solvers.objective import Objective
from oddsmith.solvers.penalty import Penalty
from oddsmith.solvers.problem import Problem
from oddsmith.solvers.results import Solution, Status
from oddsmith.solvers.routes import HESSIAN_LIMIT, Options, n_unknowns, plan
from oddsmith.solvers.separation import UndecidedError, find_separation
from oddsmith.threads import serial_blas

_AUDITED_UP_TO = 2000
_TINY_PENALTY = 1e-14
_FINAL = (Status.NOT_FINITE, Status.DIVERGED)


def minimize(
    problem: Problem,
    penalty: Penalty | None = None,
    options: Options = Options(),  # noqa: B008
    start: Floats | None = None,
) -> Solution:
    """Minimise the mean loss plus the penalty. Trouble is a status, never an error or a warning."""
    if penalty is None:
        penalty = Penalty(np.zeros(problem.source.n_columns))
    with serial_blas, np.errstate(all="ignore"):
        if start is None and options.solver == "auto":
            start = _wide_start(problem, penalty, options)
        objective = Objective(problem, penalty)
        may_separate = bool(penalty.free[problem.intercept :].any())
        if np.count_nonzero(penalty.free) > problem.source.n_rows:
            # Most columns are then redundant, but naming them only matters if an optimum exists.
            solution = _run(objective, options, start, may_separate)
            if solution.separation or solution.convergence.status in _FINAL:
                return solution
        if may_separate and (redundant := _redundant(problem, penalty)):
            if start is not None and start[..., list(redundant)].any():
                start = None
            solution = _run(Objective(problem, penalty, redundant), options, start, may_separate)
            return solution._replace(redundant=redundant)
        return _run(objective, options, start, may_separate)


def _wide_start(problem: Problem, penalty: Penalty, options: Options) -> Floats | None:
    """From an easier problem, where the columns outnumber the rows."""
    if problem.source.n_columns < problem.source.n_rows:
        return None
    options = options._replace(max_iterations=None)
    if space := RowSpace.of(problem, penalty):
        return space.expanded(minimize(space.problem, space.penalty, options).coefficients)
    strength = float(penalty.strengths.max())
    if not 0 < strength < _TINY_PENALTY or penalty.free[problem.intercept :].any():
        return None
    # Separated rows' scores grow as the penalty's logarithm, and Newton's steps add about 1 each.
    firmer = minimize(problem, penalty.scaled(strength**-0.5), options)
    is_separated = firmer.convergence.objective < 1e-3
    return penalty.clip(firmer.coefficients * (2 if is_separated else 1))


def _redundant(problem: Problem, penalty: Penalty) -> tuple[int, ...]:
    unlimited = penalty.free
    if penalty.bounds is not None:
        unlimited = unlimited & np.isinf(penalty.bounds[0]) & np.isinf(penalty.bounds[1])
    among = np.flatnonzero(unlimited)
    return redundant_columns(problem, among) if 0 < len(among) <= HESSIAN_LIMIT else ()


def _run(objective: Objective, options: Options, start: Floats | None, undecided: bool) -> Solution:
    stages = plan(objective, options)
    solution: Solution | None = None
    for stage in stages:
        left = options.max_iterations or stage.limit
        if solution is not None and options.max_iterations:
            left -= solution.convergence.iterations
        while left > 0:
            latest = stage.run(start, min(left, stage.patience) if undecided else left)
            solution = latest if solution is None else solution.then(latest)
            start, status = solution.coefficients, solution.convergence.status
            if status in _FINAL:
                return solution
            left = left - latest.convergence.iterations if status is Status.ITERATION_LIMIT else 0
            if stage.audit is not None and not left:
                solution = _audited(objective, solution, stage.audit)
            hands_over = status is Status.STALLED and latest.convergence.iterations < 4
            if undecided and not solution.finite and not (hands_over and stage is not stages[-1]):
                undecided = False
                solution = _judged(objective, solution)
            if solution.undecided and not solution.finite and solution.convergence.converged:
                return solution.with_status(Status.STALLED)
            if solution.convergence.converged or solution.separation:
                return solution
    assert solution is not None
    return solution


def _audited(objective: Objective, solution: Solution, tolerance: float) -> Solution:
    """Replace a method's own estimate of its error by the length of an exact Newton step."""
    if n_unknowns(objective.problem) > _AUDITED_UP_TO:
        return solution
    exact = descend(objective, Newton(), solution.coefficients, 1e-4, 1)
    error = next((step.optimality for step in exact.convergence.history), np.inf)
    close = error <= max(tolerance, 1e-6) and (exact.convergence.converged or tolerance > 1e-3)
    status = solution.convergence.status
    status = Status.CONVERGED if close else Status.STALLED if status is Status.CONVERGED else status
    record = solution.convergence._replace(status=status, optimality=error)
    return solution._replace(convergence=record, finite=exact.finite)


def _judged(objective: Objective, solution: Solution) -> Solution:
    try:
        separation = find_separation(objective, solution.coefficients)
    except UndecidedError:
        return solution._replace(undecided=True)
    if separation.kind is None:
        return solution
    return solution.with_status(Status.SEPARATED)._replace(separation=separation)
