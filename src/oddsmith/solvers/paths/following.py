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
from oddsmith.solvers.objective import Objective, Point
from oddsmith.solvers.penalty import Penalty
from oddsmith.solvers.problem import Derivatives, Problem, stacked_terms
from oddsmith.solvers.results import Solution
from oddsmith.solvers.routes import Options, is_small
from oddsmith.sources import Batch

_FORESEEN = 4
_CALM_STREAK = 2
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
    foreseen: list[Point] = []
    streak = 0
    # Sharing pays where a pass waits on memory, and the grid is fine enough to guess far ahead.
    is_fine = (strengths[1:] > 0.85 * strengths[:-1]).all()
    most = _FORESEEN if is_fine and problem.source.entries > 1 << 22 else 1
    for position in range(done, len(strengths)):
        progress.note("path", "penalty {}", position + 1)
        penalty = unit.penalty.scaled(strengths[position])
        objective = Objective(problem, penalty, unit.redundant)
        if tame and visits and not foreseen:
            # While first guesses keep proving good, one pass tests those for several penalties.
            stop = min(position + min(1 + streak // _CALM_STREAK, most), len(strengths))
            foreseen = _foreseen(unit, direction, visits, strengths[:stop], position, past[-1])
        known = past if tolerance <= 1e-6 else past[-2:]
        start = (
            foreseen.pop(0) if foreseen else extrapolated(known, strengths[: position + 1], penalty)
        )
        limit = options.max_iterations or _STEPS_BEFORE_RESTART
        solution = descend(objective, direction, start, tolerance, limit)
        if not solution.convergence.converged and not options.max_iterations:
            solution = solution.then(minimize(problem, penalty, options, solution.coefficients))
        streak = streak + 1 if solution.convergence.iterations == 1 else streak // 2
        visits = [*visits[-2:], direction.last_visit]
        past = [*past[-2:], solution.coefficients] if position else [solution.coefficients]
        yield solution


def _foreseen(
    unit: Objective,
    direction: ProximalNewton,
    visits: list[Floats],
    strengths: Floats,
    done: int,
    last: Floats,
) -> list[Point]:
    """Evaluated starts for `strengths[done:]`."""
    objectives, starts = [], []
    for position in range(done, len(strengths)):
        visits = [*visits, _carried_on(visits[-3:], strengths[: position + 1])]
        objectives.append(
            Objective(unit.problem, unit.penalty.scaled(strengths[position]), unit.redundant)
        )
        starts.append(direction.foresee(objectives[-1], visits[-1], last))
    found = derivatives_at(unit.problem, starts)
    return list(map(Objective.point, objectives, starts, found))


def derivatives_at(problem: Problem, points: Sequence[Floats]) -> list[Derivatives]:
    """The mean loss and its gradient at each of several points, from one pass."""
    stacked, family, n_rows = np.array(points), problem.family, problem.source.n_rows
    flat = stacked.reshape(-1, stacked.shape[-1])
    used = np.flatnonzero(flat.any(axis=0))
    is_wide = flat.shape[1] > max(10 * len(used), n_rows)
    if len(points) == 1 and not is_wide:
        return [problem.derivatives(points[0])]

    def visit(batch: Batch) -> tuple[Floats, Floats]:
        matrix = batch.matrix.loaded()
        scores = matrix.columns(used).matmul(flat[:, used]) if is_wide else matrix.matmul(flat)
        return stacked_terms(family, batch.with_matrix(matrix), scores)

    losses, gradients = (problem.source.resplit(1 << 22) if is_wide else problem.source).map_reduce(
        visit
    )
    return list(
        map(Derivatives, (losses / n_rows).tolist(), gradients.reshape(stacked.shape) / n_rows)
    )


def extrapolated(past: Sequence[Floats], strengths: Floats, penalty: Penalty) -> Floats:
    """A start for the last of `strengths`, from the solutions for those before it."""
    guess = _carried_on(past, strengths)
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
