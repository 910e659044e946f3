"""Proximal Newton for L1 and bounds, with coordinate descent on a working set."""

from math import inf, sqrt

import numpy as np

from oddsmith.arrays import Floats, Integers
from oddsmith.solvers.column_quadratic import ColumnQuadratic, Columns
from oddsmith.solvers.descent import Direction, Step, forcing
from oddsmith.solvers.face import LARGEST_FACE, face
from oddsmith.solvers.objective import Objective, Point
from oddsmith.solvers.problem import UNBOUNDED, Derivatives, Problem, Reach
from oddsmith.solvers.quadratic import GramQuadratic, Quadratic

GRAM_LIMIT = 5000
_STRICT = 5e-6
_EXACT_WORK = 3e7
_TYPICAL_DRIFT = 0.2
_WORST_DRIFT = 4.0


class ProximalNewton(Direction):
    """Each step looks at the optimality conditions of all columns, and models the likely ones.

    An instance can serve a whole path of penalties on one problem, and carries its Gram matrix
    along. `tame` promises that no value is a far outlier, which spares a pass for each fit.
    `smooth` is for a path of ridges, which needs no sweeps.
    """

    def __init__(self, tolerance: float, tame: bool = False, smooth: bool = False) -> None:
        self.name = "newton" if smooth else "coordinate"
        self._share = None if smooth else 0.0 if tolerance < _STRICT else 0.03
        self._may_sample = not tame
        self._noise = 0.0
        self._tolerance = tolerance
        self._tame = tame
        self._gram: GramQuadratic | None = None
        self._columns: Columns | None = None
        self._last: tuple[Objective, Floats, Floats] | None = None
        self._move = inf
        self._is_stale = False

    def propose(self, objective: Objective, point: Point) -> Step | None:
        loss_gradient = point.gradient - objective.penalty.l2 * point.coefficients
        needed, wanted, complete = _working_set(objective, point)
        gram, last = self._gram, self._last
        if last is None or last[0] is not objective:
            self._move = inf
        self._last = objective, point.coefficients, loss_gradient
        exact = self._tolerance < _STRICT and _gram_work(objective.problem, wanted) <= _EXACT_WORK
        drift = inf
        if gram and last and not (exact or self._is_stale) and _holds(gram.coordinates, needed):
            drift = gram.drift(point)
        model: Quadratic
        # While steps are long, a costly Gram matrix would be out of date at once.
        is_early = (
            0.2 < self._move < inf and _gram_work(objective.problem, wanted) > 10 * _EXACT_WORK
        )
        if gram and last and drift <= (10 if is_early else 1) * _TYPICAL_DRIFT:
            gram.learn(point.coefficients - last[1], loss_gradient - last[2])
            model = gram
        else:
            model, drift = self._build(objective, point, wanted, exact), 0.0
        vector, left = model.step(
            objective, point, lambda square: forcing(sqrt(square / point.loss), self._tolerance)
        )
        if left == inf:
            return None
        if vector.ndim > 1:
            vector = _balanced(objective, point.coefficients + vector) - point.coefficients
        slope = float(np.vdot(point.gradient, vector))
        slope += objective.penalty.rough_change(point.coefficients, vector)
        move = sqrt(abs(slope) / point.loss) + 1e-300
        # An old Gram matrix is off by about half the drift, unless its steps show worse.
        pace = drift / 2 + self._noise
        pace = max(pace, 1.5 * move / self._move) if pace else 0.0
        self._move, self._is_stale = move, pace > 0.25 and move < 0.1
        if self._share == 0 and (move < 1e-3 or left > 1) and self._is_degenerate(objective, point):
            return None
        return Step(vector, left + pace if complete else 100.0)

    def advance(
        self, objective: Objective, point: Point, step: Floats, slope: float
    ) -> Point | None:
        moved = super().advance(objective, point, step, slope)
        # A step that gains little of what it promised comes from a model that missed some rows.
        self._is_stale |= moved is not None and moved.value - point.value > 0.1 * slope
        return moved

    def _is_degenerate(self, objective: Objective, point: Point) -> bool:
        """Whether only the active-set method can tell the columns in play apart."""
        chosen = np.logical_or(*face(objective, point, 1e-3))
        if self._gram is None or np.count_nonzero(chosen) > LARGEST_FACE:
            return False
        return not self._gram.is_definite(chosen, objective.penalty.l2)

    @property
    def last_visit(self) -> Floats:
        """The last coefficients that were evaluated, stacked on the loss's gradient there."""
        return np.array(self._last[1:]) if self._last else np.zeros(0)

    def foresee(self, objective: Objective, visit: Floats, fallback: Floats) -> Floats:
        """Where a step from an imagined `visit` would lead. It costs no pass over the rows.

        Gradients extrapolate smoothly along a path, even where a coefficient joins or leaves.
        """
        if self._gram is None:
            return fallback
        point = objective.point(visit[0], Derivatives(1.0, visit[1]))
        step = self._gram.step(objective, point, lambda _: 0.0)[0]
        start = np.zeros_like(step)
        modelled = self._gram.modelled
        start.put(modelled, (visit[0] + step).take(modelled))
        return objective.penalty.clip(start)

    def _build(
        self, objective: Objective, point: Point, wanted: Integers, exact: bool
    ) -> Quadratic:
        problem = objective.problem
        self._noise = 0.0
        if exact or self._share is None or suits_gram(problem, len(wanted)):
            # A sample shapes the steps until they show that it missed something.
            self._may_sample &= not self._is_stale and problem.source.whole is not None
            noise = sqrt(
                7 * min(len(wanted), problem.shape[-1]) * problem.n_scores / problem.source.n_rows
            )
            if (
                self._may_sample
                and not exact
                and (noise < 0.15 or (noise < 0.5 and self._move > 0.1))
            ):
                self._gram = GramQuadratic(
                    objective.on(problem.thinned()), point, wanted, self._share
                )
                if self._gram.sees_every_column:
                    self._noise = noise
                    return self._gram
            self._gram = GramQuadratic(objective, point, wanted, self._share)
            return self._gram
        self._gram = None
        columns = np.flatnonzero(np.bincount(wanted % problem.shape[-1]))
        if self._columns is None or not _holds(self._columns.held, columns):
            self._columns = Columns.of(problem, columns)
        return ColumnQuadratic(objective, point, wanted, self._columns)

    def reach(self, objective: Objective, point: Point, step: Floats, allowed: float) -> Reach:
        if self._tame:
            return Reach(min(self._move, allowed), inf)
        steps = [(step, allowed)]
        if self._gram is not None and self._gram.anchor is not point.coefficients:
            steps.append((self._gram.anchor - point.coefficients, _WORST_DRIFT))
        reach, *drift = objective.problem.reaches(point.coefficients, *steps)
        self._is_stale |= any(moved.felt > _WORST_DRIFT for moved in drift)
        return UNBOUNDED if self._is_stale else reach

    def proves_finite(self, objective: Objective, point: Point) -> bool:
        is_small = self._gram is not None and len(self._gram.coordinates) < LARGEST_FACE / 2
        return self._share == 0 and is_small and not self._noise


def _working_set(objective: Objective, point: Point) -> tuple[Integers, Integers, bool]:
    """The coordinates that must be modelled, those with some that may soon matter, and whether
    the first hold every coordinate that breaks its optimality condition."""
    problem, penalty, coefficients = objective.problem, objective.penalty, point.coefficients
    # An urgency above 1 means that a zero coefficient wants to move.
    urgency = penalty.pulls(coefficients, point.gradient)
    urgency /= 0.0 if penalty.l1 is None else penalty.l1
    urgency[(coefficients != 0) | np.isnan(urgency)] = np.inf
    urgency[..., [0] * problem.intercept + list(objective.redundant)] = -1
    urgency = urgency.ravel()
    needed = np.flatnonzero(urgency > 1)
    # A sparse column costs little, while each dense one costs a read of all the rows.
    is_dense = problem.at_hand.matrix.is_dense
    room = 2 * int(np.count_nonzero(urgency[needed] == np.inf)) + (100 if is_dense else 3000)
    size = min(room, len(needed) + len(needed) // 5 + 20)
    if len(urgency) <= min(2 * len(needed) + 40, 1200, problem.source.n_rows / 5):
        return needed, np.flatnonzero(urgency >= 0), True
    wanted = needed if len(needed) >= size else np.flatnonzero(urgency > 0.5)
    if len(wanted) > size:
        wanted = np.sort(wanted[np.argpartition(urgency[wanted], -size)[-size:]])
    return (needed, wanted, True) if len(needed) <= room else (wanted, wanted, False)


def _holds(held: Integers, needed: Integers) -> bool:
    places = held.searchsorted(needed)
    return bool((places < len(held)).all() and (held[places] == needed).all())


def _gram_work(problem: Problem, coordinates: Integers) -> float:
    width = min(len(coordinates), problem.shape[-1]) * max(problem.n_scores - 1, 1)
    return float(problem.source.n_rows + width) * width * width


def suits_gram(problem: Problem, n_coordinates: int) -> bool:
    source = problem.source
    width = min(n_coordinates, source.n_columns) * problem.n_scores
    if source.whole is None:
        if width > GRAM_LIMIT:
            raise ValueError(
                f"the fit needs {width:,} coefficients at once, and data that are not in memory "
                f"allow {GRAM_LIMIT:,}; raise the penalty, or use l1_ratio=0"
            )
        return True
    return source.whole.matrix.is_dense and width <= max(800, min(source.n_rows // 2, 2500))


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
