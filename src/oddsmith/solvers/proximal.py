"""Proximal Newton for L1 and bounds, with coordinate descent on a working set."""

from math import inf, sqrt

import numpy as np

from oddsmith.arrays import Floats, Integers
from oddsmith.solvers.column_quadratic import ColumnQuadratic, Columns
from oddsmith.solvers.descent import Direction, Step
from oddsmith.solvers.objective import Objective, Point
from oddsmith.solvers.problem import Problem
from oddsmith.solvers.quadratic import GramQuadratic, Quadratic

GRAM_LIMIT = 5000
_EXACT_WORK = 3e7
_SLOW_PACE = 0.2
_MAX_DRIFT = 2.0


class ProximalNewton(Direction):
    """Each step looks at the optimality conditions of all columns, and models the likely ones.

    An instance can serve a whole path of penalties on one problem, and carries its Gram matrix
    along. `tame` promises that no value is a far outlier, which spares a pass for each fit.
    """

    name = "coordinate"

    def __init__(self, tolerance: float, tame: bool = False) -> None:
        self._tolerance = tolerance
        self._tame = tame
        self._gram: GramQuadratic | None = None
        self._columns: Columns | None = None
        self._model: Quadratic | None = None
        self._last: tuple[Objective, Floats, Floats] | None = None
        self._move = inf
        self._is_stale = False

    def propose(self, objective: Objective, point: Point) -> Step:
        loss_gradient = point.gradient - objective.penalty.l2 * point.coefficients
        needed, wanted, complete = _working_set(objective, point)
        gram, last = self._gram, self._last
        if last is None or last[0] is not objective:
            self._move = inf
        exact = _gram_work(objective.problem, wanted) <= _EXACT_WORK and self._tolerance < 1e-6
        reused = (
            not (exact or self._is_stale) and gram is not None and _holds(gram.coordinates, needed)
        )
        if reused and gram is not None and last is not None:
            gram.learn(point.coefficients - last[1], loss_gradient - last[2])
            self._model = gram
        else:
            self._model = self._build(objective, point, needed, wanted, exact)
        self._last = objective, point.coefficients, loss_gradient
        share = 0.0 if exact else 0.05 if complete else 0.3
        vector, solved = self._model.step(objective, point, share)
        if vector.ndim > 1:
            vector = _balanced(objective, point.coefficients + vector) - point.coefficients
        slope = np.vdot(point.gradient, vector) + objective.penalty.rough_change(
            point.coefficients, vector
        )
        move = sqrt(abs(slope) / point.loss) + 1e-300
        pace, self._move = move / self._move, move
        self._is_stale = reused and pace > _SLOW_PACE
        if not (complete and solved):
            return Step(vector, 100.0)
        return Step(vector, 0.0 if exact else max(2 * pace, 0.1) if pace else 0.2)

    def _build(
        self, objective: Objective, point: Point, needed: Integers, wanted: Integers, exact: bool
    ) -> Quadratic:
        problem = objective.problem
        if exact or _suits_gram(problem, wanted):
            rounded = not exact and self._tame
            self._gram = GramQuadratic(objective, point, wanted, rounded)
            return self._gram
        self._gram = None
        columns = np.unique(wanted % problem.shape[-1])
        if self._columns is None or not _holds(self._columns.held, columns):
            self._columns = Columns.of(problem, columns)
        return ColumnQuadratic(objective, point, wanted, self._columns)

    def reach(self, objective: Objective, point: Point, step: Floats, allowed: float) -> float:
        if self._tame:
            return min(self._move, allowed)
        if self._gram is not None and self._gram.anchor is not point.coefficients:
            drift = objective.problem.reach(
                point.coefficients, self._gram.anchor - point.coefficients
            )
            if drift > _MAX_DRIFT:
                self._is_stale = True
                return inf
        return super().reach(objective, point, step, allowed)

    def proves_finite(self, objective: Objective, point: Point) -> bool:
        if self._tame or self._gram is None or self._tolerance > 1e-6:
            return False
        return self._gram.is_definite(objective)


def _working_set(objective: Objective, point: Point) -> tuple[Integers, Integers, bool]:
    """The coordinates that must be modelled, those with some that may soon matter, and whether
    the first hold every coordinate that breaks its optimality condition."""
    problem, penalty, coefficients = objective.problem, objective.penalty, point.coefficients
    # An urgency above 1 means that a zero coefficient wants to move.
    urgency = penalty.pulls(coefficients, point.gradient) / (
        0.0 if penalty.l1 is None else penalty.l1
    )
    urgency[(coefficients != 0) | ~(urgency < 1e300)] = np.inf
    urgency[..., [0] * problem.intercept + list(objective.redundant)] = -1
    urgency = urgency.ravel()
    n_active = np.count_nonzero(urgency == np.inf)
    n_needed = np.count_nonzero(urgency > 1)
    room = 2 * n_active + 50
    size = min(room, n_needed + n_needed // 4 + 20)
    if 2 * size >= len(urgency) and len(urgency) <= 1000:
        wanted = np.flatnonzero(urgency >= 0)
        return np.flatnonzero(urgency > 1), wanted, True
    wanted = np.flatnonzero(urgency > (1 if n_needed >= size else 0.5))
    if len(wanted) > size:
        wanted = np.sort(wanted[np.argpartition(urgency[wanted], -size)[-size:]])
    return wanted[urgency[wanted] > 1], wanted, bool(n_needed <= room)


def _holds(held: Integers, needed: Integers) -> bool:
    places = held.searchsorted(needed)
    return bool((places < len(held)).all() and (held[places] == needed).all())


def _gram_work(problem: Problem, coordinates: Integers) -> float:
    width = min(len(coordinates), problem.shape[-1]) * max(problem.n_scores - 1, 1)
    return float(problem.source.n_rows + width) * width * width


def _suits_gram(problem: Problem, coordinates: Integers) -> bool:
    source = problem.source
    width = min(len(coordinates), source.n_columns) * problem.n_scores
    if source.whole is None:
        if width > GRAM_LIMIT:
            raise ValueError(
                f"the fit needs {width:,} coefficients at once, and data that are not in memory "
                f"allow {GRAM_LIMIT:,}; raise the penalty, or use l1_ratio=0"
            )
        return True
    return width <= (1000 if source.whole.matrix.is_dense else 0)


def _balanced(objective: Objective, coefficients: Floats) -> Floats:
    """Shift each column's classes together, which changes no loss, to lower a pure L1 penalty."""
    penalty = objective.penalty
    if penalty.bounds is not None or penalty.l1 is None:
        return coefficients
    columns = np.flatnonzero((penalty.l1 > 0) & (penalty.l2 == 0) & coefficients.any(axis=0))
    ordered = np.sort(coefficients[:, columns], axis=0)
    coefficients[:, columns] -= np.clip(
        0, ordered[(len(ordered) - 1) // 2], ordered[len(ordered) // 2]
    )
    return coefficients
