"""An L1 path over many dense columns: fit on a likely few, then verify against all."""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.solvers.objective import Objective
from oddsmith.solvers.paths.following import derivatives_at, follow
from oddsmith.solvers.penalty import Penalty
from oddsmith.solvers.problem import Problem
from oddsmith.solvers.results import Solution
from oddsmith.solvers.routes import Options

_VERIFIED_TOGETHER = 14
_SPARE_COLUMNS = 250


def screened_path(
    problem: Problem, unit: Penalty, strengths: Floats, null: Solution, options: Options
) -> list[Solution]:
    """One pass verifies several penalties. The first that fails is redone with more columns."""
    solutions: list[Solution] = []
    current, count = null.coefficients, _VERIFIED_TOGETHER
    gradient = derivatives_at(problem, [current])[0].gradient
    gradients: list[Floats] = []
    kept = unit.free if unit.l1 is None else unit.l1 == 0
    tried = kept
    while (done := len(solutions)) < len(strengths):
        chosen = tried | np.atleast_2d(current).any(axis=0)
        spare = min(int(chosen.sum()) // 2 + _SPARE_COLUMNS, len(chosen))
        urgency = _urgency(unit, current, gradient)
        if len(gradients) > 1:
            known, goal = strengths[done - len(gradients) : done], strengths[: done + count][-1]
            later = _urgency(unit, current, _gradient_ahead(gradients, known, goal))
            urgency = np.maximum(urgency, later * known[-1] / goal)
        chosen[np.argpartition(np.where(chosen, -1, urgency), -spare)[-spare:]] = True
        columns = np.flatnonzero(chosen)
        redundant = tuple(columns.searchsorted(null.redundant).tolist())
        part = Objective(problem.columns(columns), unit.columns(columns), redundant)
        past = [solution.coefficients[..., columns] for solution in solutions[-3:] or [null]]
        block = []
        for solution in follow(part, strengths[: done + count], done, past, options):
            coefficients = np.zeros(problem.shape)
            coefficients[..., columns] = solution.coefficients
            block.append(Solution(coefficients, solution.convergence, redundant=null.redundant))
        checks = derivatives_at(problem, [solution.coefficients for solution in block])
        for solution, check in zip(block, checks, strict=True):
            current, gradient = solution.coefficients, check.gradient
            urgency = _urgency(unit, current, gradient)
            if np.where(chosen, 0, urgency).max() > strengths[len(solutions)]:
                break
            solutions.append(solution)
            gradients = [*gradients[-4:], gradient]
        # Without progress no column is given up, so the search must end.
        tried = kept if len(solutions) > done else chosen
        count = min(2 * (len(solutions) - done) + 1, _VERIFIED_TOGETHER)
    return solutions


def _urgency(unit: Penalty, coefficients: Floats, gradient: Floats) -> Floats:
    """For each column at zero, the strength below which it would move."""
    urgency: Floats = np.atleast_2d(unit.pulls(coefficients, gradient)).max(axis=0) / unit.l1
    return urgency


def _gradient_ahead(gradients: list[Floats], strengths: Floats, goal: float) -> Floats:
    """The gradient at the strength `goal`, short of a straight line: columns that join bend it."""
    ahead = (strengths[-1] - goal) / (strengths[0] - strengths[-1])
    later: Floats = gradients[-1] + (gradients[-1] - gradients[0]) * (0.7 * min(ahead, 3))
    return later
