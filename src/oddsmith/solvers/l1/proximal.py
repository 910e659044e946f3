"""Proximal Newton for L1 and bounds, with coordinate descent on a working set."""

from math import inf, sqrt

import numpy as np

from oddsmith.arrays import Floats, Integers
from oddsmith.solvers.descent import Direction, Step, forcing
from oddsmith.solvers.l1.column_quadratic import ColumnQuadratic, Columns
from oddsmith.solvers.l1.face import LARGEST_FACE, face
from oddsmith.solvers.l1.quadratic import UNSOLVED, GramQuadratic, Quadratic
from oddsmith.solvers.l1.working_set import WorkingSet, holds, working_set
from oddsmith.solvers.objective import Objective, Point
from oddsmith.solvers.problem import THINNING, UNBOUNDED, Derivatives, Order, Problem, Reach

GRAM_LIMIT = 5000
_STRICT = 5e-6
_FIRM = 1e-5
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
        self._may_sample = self._may_round = True
        self._noise = 0.0
        self._tolerance = tolerance
        self._tame = tame
        self._gram: GramQuadratic | None = None
        self._columns: Columns | None = None
        self._last: tuple[Objective, Floats, Floats] | None = None
        self._move = inf
        self._is_stale = self._is_tangled = False

    def propose(self, objective: Objective, point: Point) -> Step | None:
        working = working_set(objective, point)
        model, drift = self._model(objective, point, working)
        vector, left = model.step(
            objective, point, lambda square: forcing(sqrt(square / point.loss), self._tolerance)
        )
        if left == inf:
            return None
        self._is_tangled |= left == UNSOLVED
        if vector.ndim > 1:
            vector = objective.penalty.balanced(point.coefficients + vector) - point.coefficients
        slope = float(np.vdot(point.gradient, vector))
        slope += objective.penalty.rough_change(point.coefficients, vector)
        move = sqrt(abs(slope) / point.loss) + 1e-300
        # An old Gram matrix is off by about half the drift, unless its steps show worse.
        pace = drift / 2 + self._noise
        pace = max(pace, 1.5 * move / self._move) if pace else 0.0
        self._move, self._is_stale = move, pace > 0.25 and move < 0.1
        is_ending = move < 1e-3 or left > 1
        if self._share == 0 and is_ending and self._is_degenerate(objective, point, left > 1):
            return None
        return Step(vector, left + pace if working.complete else 100.0)

    def advance(
        self, objective: Objective, point: Point, step: Floats, slope: float
    ) -> Point | None:
        moved = super().advance(objective, point, step, slope)
        # A step that gains little of what it promised comes from a model that missed some rows.
        self._is_stale |= moved is not None and moved.value - point.value > 0.1 * slope
        return moved

    def _is_degenerate(self, objective: Objective, point: Point, is_stuck: bool) -> bool:
        """Whether only the active-set method can tell the columns in play apart."""
        gram, l1 = self._gram, objective.penalty.l1
        if gram is None:
            return False
        loose = np.ones(point.coefficients.shape, dtype=bool)
        if not is_stuck and l1 is not None:
            # A firm L1 penalty keeps a coefficient too small for a near dependence to matter.
            loose = l1 <= _FIRM * gram.spreads(loose.shape)
        if not loose.take(gram.coordinates).any():
            return False
        chosen = np.logical_or(*face(objective, point, 1e-3))
        is_small = np.count_nonzero(chosen) <= LARGEST_FACE
        return bool(is_small) and not gram.is_definite(chosen & loose, objective.penalty.l2, 1e9)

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

    def _model(
        self, objective: Objective, point: Point, working: WorkingSet
    ) -> tuple[Quadratic, float]:
        """The last Gram matrix while it serves, else a new model; and how far it has drifted."""
        problem, gram, last = objective.problem, self._gram, self._last
        loss_gradient = point.gradient - objective.penalty.l2 * point.coefficients
        self._last = objective, point.coefficients, loss_gradient
        if last is None or last[0] is not objective:
            self._move = inf
        work = _gram_work(problem, working.wanted)
        exact = self._share == 0 and work <= _EXACT_WORK
        is_costly = work > 10 * _EXACT_WORK
        reusable = (
            gram and not (exact or self._is_stale) and holds(gram.coordinates, working.needed)
        )
        if reusable and gram and last:
            # While steps are long, a costly Gram matrix would be out of date at once.
            leeway = 10 if 0.2 < self._move < inf else 3 if self._tame else 1
            if (drift := gram.drift(point)) <= (leeway if is_costly else 1) * _TYPICAL_DRIFT:
                gram.learn(point.coefficients - last[1], loss_gradient - last[2])
                return gram, drift
        self._gram, self._noise = None, 0.0
        count = len(working.wanted)
        if exact or self._share is None or _suits_gram(problem, count, self._is_tangled):
            quick = None
            if not (exact or self._tame):
                quick = self._sampled_gram(objective, point, working.wanted)
            if not (exact or quick) and (self._tame or is_costly):
                quick = self._rounded_gram(objective, point, working.wanted)
            self._gram = quick or GramQuadratic(objective, point, working.wanted, self._share)
            return self._gram, 0.0
        columns = np.flatnonzero(np.bincount(working.wanted % problem.shape[-1]))
        if self._columns is None or not holds(self._columns.held, columns):
            self._columns = Columns.of(problem, columns)
        self.order = Order.CURVATURE
        return ColumnQuadratic(objective, point, working.wanted, self._columns), 0.0

    def _rounded_gram(
        self, objective: Objective, point: Point, wanted: Integers
    ) -> GramQuadratic | None:
        """Single precision serves for as long as the conditioning allows."""
        if self._may_round:
            gram = GramQuadratic(objective, point, wanted, self._share, rounded=True)
            chosen = np.zeros(objective.problem.shape, dtype=bool)
            chosen.put(wanted, True)
            if chosen.ndim > 1:
                # Moving all of a column's classes together changes no loss.
                chosen[0] &= ~chosen.all(axis=0)
            if gram.is_definite(chosen, objective.penalty.l2, 1e4):
                return gram
        self._may_round = False
        return None

    def _sampled_gram(
        self, objective: Objective, point: Point, wanted: Integers
    ) -> GramQuadratic | None:
        """A sample shapes the steps of a tall fit, until they show that it missed something."""
        problem = objective.problem
        self._may_sample &= not self._is_stale and problem.source.whole is not None
        width = min(len(wanted), problem.shape[-1]) * problem.n_scores
        noise = sqrt(THINNING * width / problem.source.n_rows)
        if not self._may_sample or noise > (0.5 if self._move > 0.1 else 0.15):
            return None
        gram = GramQuadratic(objective.on(problem.thinned()), point, wanted, self._share)
        if not gram.sees_every_column:
            return None
        self._noise = noise
        return gram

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


def _gram_work(problem: Problem, coordinates: Integers) -> float:
    width = min(len(coordinates), problem.shape[-1]) * max(problem.n_scores - 1, 1)
    return float(problem.source.n_rows + width) * width * width


def _suits_gram(problem: Problem, n_coordinates: int, is_tangled: bool) -> bool:
    """Sweeps alone cannot solve a tangled model, so it gets a Gram matrix if one is affordable."""
    source = problem.source
    width = min(n_coordinates, source.n_columns) * problem.n_scores
    if source.whole is None:
        if width > GRAM_LIMIT:
            raise ValueError(
                f"the fit needs {width:,} coefficients at once, and data that are not in memory "
                f"allow {GRAM_LIMIT:,}; raise the penalty, or use l1_ratio=0"
            )
        return True
    is_cheap = source.whole.matrix.is_dense and width <= max(800, source.n_rows // 2)
    return (is_cheap or is_tangled) and width <= 2500
