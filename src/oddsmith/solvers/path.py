"""The optima for a decreasing sequence of penalty strengths."""

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np

from oddsmith import progress
from oddsmith.arrays import Floats, Integers
from oddsmith.solvers.descent import descend
from oddsmith.solvers.geometry import column_scales, row_sizes
from oddsmith.solvers.minimize import minimize
from oddsmith.solvers.objective import Objective
from oddsmith.solvers.penalty import Penalty
from oddsmith.solvers.problem import Problem
from oddsmith.solvers.proximal import ProximalNewton
from oddsmith.solvers.results import Convergence, Solution, Status
from oddsmith.solvers.routes import TIGHT, WIDE, Options, is_small
from oddsmith.sources import Batch
from oddsmith.threads import serial_blas

_SCREENED_FROM = 1000
_VERIFIED_TOGETHER = 10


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
    solutions: list[Solution] = []
    with serial_blas, np.errstate(all="ignore"):
        sweeps = unit.l1 is not None and options.solver in ("auto", "coordinate")
        if sweeps or (unit.is_smooth and options.solver == "auto" and _is_tall(problem)):
            solutions = _carried(problem, unit, strengths[strengths > 0], null, options)
        for strength in strengths[len(solutions) :]:
            if solutions and solutions[-1].convergence.status in (
                Status.NOT_FINITE,
                Status.SEPARATED,
            ):
                break
            progress.note("path", "penalty {} of {}", len(solutions) + 1, len(strengths))
            past = [solution.coefficients for solution in solutions[-3:]] or [null.coefficients]
            start = _extrapolated(past, strengths[: len(solutions) + 1], unit)
            solutions.append(minimize(problem, unit.scaled(strength), options, start))
    return solutions


def _is_tall(problem: Problem) -> bool:
    size = prod(problem.shape)
    dense = problem.at_hand.matrix.is_dense
    return dense and not is_small(problem) and size <= min(700, problem.source.n_rows / 5)


def _carried(
    problem: Problem, unit: Penalty, strengths: Floats, null: Solution, options: Options
) -> list[Solution]:
    """Fits that carry a Gram matrix from each penalty to the next.

    With many columns, some penalties are fitted on a screened set, and then verified against all
    the columns in one pass.
    """
    tolerance = options.tolerance or (TIGHT if is_small(problem) else WIDE)
    solutions: list[Solution] = []

    def follow(columns: Integers | None, stop: int) -> Iterator[Solution]:
        index = np.arange(problem.shape[-1]) if columns is None else columns
        part = problem if columns is None else problem.columns(index)
        penalty = unit.columns(index)
        redundant = tuple(index.searchsorted(null.redundant).tolist())
        tame = tolerance > 1e-6 and not is_small(part) and _is_tame(part)
        direction = ProximalNewton(tolerance, tame, unit.is_smooth)
        visited: list[Floats] = []
        past = [solution.coefficients[..., index] for solution in solutions[-3:] or [null]]
        for position in range(len(solutions), stop):
            progress.note("path", "penalty {} of {}", position + 1, len(strengths))
            objective = Objective(part, penalty.scaled(strengths[position]), redundant)
            start = _extrapolated(past[-3:], strengths[: position + 1], penalty)
            if tame and len(visited) > 1:
                shares = _shares(strengths[position - len(visited) : position + 1])
                start = direction.foresee(
                    objective, np.tensordot(shares, np.array(visited), 1), start
                )
            solution = descend(objective, direction, start, tolerance, options.max_iterations or 50)
            if not solution.convergence.converged and not options.max_iterations:
                solution = solution.then(
                    minimize(part, objective.penalty, options, solution.coefficients)
                )
            visited = [*visited[-2:], direction.last_visit]
            past = [*past[-2:], solution.coefficients] if position else [solution.coefficients]
            coefficients = np.zeros(problem.shape)
            coefficients[..., index] = solution.coefficients
            yield Solution(coefficients, solution.convergence, redundant=null.redundant)

    source = problem.source
    if not (source.whole and source.whole.matrix.is_dense and source.n_columns >= _SCREENED_FROM):
        return list(follow(None, len(strengths)))
    assert unit.l1 is not None
    current = null.coefficients
    urgency = _urgency(unit, current, _gradients(problem, [current])[0])
    while len(solutions) < len(strengths):
        kept = unit.free | (unit.l1 == 0) | np.atleast_2d(current).any(axis=0)
        size = min(3 * int(kept.sum()) // 2 + 200, len(kept))
        columns = np.sort(np.argpartition(np.where(kept, np.inf, urgency), -size)[-size:])
        block = list(follow(columns, min(len(solutions) + _VERIFIED_TOGETHER, len(strengths))))
        gradients = _gradients(problem, [solution.coefficients for solution in block])
        for solution, gradient in zip(block, gradients, strict=True):
            current = solution.coefficients
            urgency = _urgency(unit, current, gradient)
            if np.delete(urgency, columns).max(initial=0.0) > strengths[len(solutions)]:
                break
            solutions.append(solution)
    return solutions


def _urgency(unit: Penalty, coefficients: Floats, gradient: Floats) -> Floats:
    """For each column at zero, the strength below which it would move."""
    urgency: Floats = np.atleast_2d(unit.pulls(coefficients, gradient)).max(axis=0) / unit.l1
    return urgency


def _gradients(problem: Problem, points: Sequence[Floats]) -> Floats:
    """The mean loss's gradient at each of several points, from one pass."""
    stacked, family = np.array(points), problem.family
    flat = stacked.reshape(-1, stacked.shape[-1])
    used = np.flatnonzero(flat.any(axis=0))

    def visit(batch: Batch) -> Floats:
        matrix = batch.matrix.loaded()
        scores = matrix.columns(used).matmul(flat[:, used]).reshape(*stacked.shape[:-1], -1)
        scores += 0 if batch.offset is None else batch.offset
        residuals = [family.evaluate(one, batch.labels, batch.weights).residuals for one in scores]
        return matrix.rmatmul(np.reshape(residuals, (len(flat), -1)) / problem.source.n_rows)

    return problem.source.resplit(1 << 22).map_reduce(visit).reshape(stacked.shape)


def _extrapolated(past: list[Floats], strengths: Floats, penalty: Penalty) -> Floats:
    """A start for the last of `strengths`, from the solutions for those before it."""
    shares = _shares(strengths[-len(past[-2:]) - 1 :])
    guess = np.tensordot(shares, past[-len(shares) :], 1)
    if penalty.l1 is not None:
        guess[(guess * past[-1] <= 0) & (penalty.l1 > 0)] = 0
    return penalty.clip(guess)


def _shares(strengths: Floats) -> list[float]:
    """Lagrange's weights that carry values at the other strengths on to the last, in logarithms."""
    *known, goal = np.log(strengths).tolist()
    if len(known) < 2 or not known[-1] - goal < min(2 * (known[-2] - known[-1]), 1):
        return [0.0] * (len(known) - 1) + [1.0] * bool(known) or [1.0]
    return [
        prod((goal - other) / (own - other) for other in known if other != own) for own in known
    ]


def _is_tame(problem: Problem) -> bool:
    """Whether no row is far larger than a typical one."""

    scales = column_scales(problem)

    def largest(batch: Batch) -> float:
        return float(row_sizes(batch.matrix, scales).max(initial=0.0))

    typical = np.median(row_sizes(problem.at_hand.sample(100).matrix, scales))
    return bool(problem.source.map_reduce(largest, max) <= 300 + 10 * typical)
