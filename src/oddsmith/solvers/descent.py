"""The one descent loop: a direction, a line search and a stopping rule."""

from abc import ABC, abstractmethod
from math import exp, inf, isfinite, sqrt
from time import perf_counter
from typing import NamedTuple

import numpy as np

from oddsmith import progress
from oddsmith.arrays import Floats
from oddsmith.families import SATURATION
from oddsmith.solvers.objective import Objective, Point
from oddsmith.solvers.problem import Order, Reach
from oddsmith.solvers.results import Convergence, Iteration, Solution, Status

WORST_TO_TYPICAL = 30.0
"""How much further from the optimum than the tolerance any one score may be."""

_LOCAL_REACH = 0.1
_ROUNDING = 1e-6
_LEAST_LOSS = exp(10 - SATURATION)
"""Below this, saturation sets the gradient, and steps along it would never end."""


class Step(NamedTuple):
    """A proposed move. `inexactness` is the share of the error that it is expected to leave."""

    vector: Floats
    inexactness: float


class Direction(ABC):
    """A way of proposing steps. An instance may learn from one objective's iterations."""

    name: str
    order = Order.GRADIENT
    stretches = False
    """Whether to lengthen long steps. Curvature falls as scores grow, so Newton's fall short."""

    @abstractmethod
    def propose(self, objective: Objective, point: Point) -> Step | None:
        """The next step, or None to give way to a stronger method."""

    def reach(self, objective: Objective, point: Point, step: Floats, allowed: float) -> Reach:
        """How far the step moves any score. Below `allowed`, a bound will do."""
        return objective.problem.reaches(point.coefficients, (step, allowed))[0]

    def proves_finite(self, objective: Objective, point: Point) -> bool:
        """Whether a short reach of the last step shows that a finite optimum exists.

        It does for Newton's step: its change to each residual is smaller than the residual,
        so residuals with the right signs can sum to zero, which separation rules out.
        """
        return False

    def advance(
        self, objective: Objective, point: Point, step: Floats, slope: float
    ) -> Point | None:
        return line_search(objective, point, step, slope, self.order)


def descend(
    objective: Objective,
    direction: Direction,
    start: Floats | Point,
    tolerance: float,
    max_iterations: int,
) -> Solution:
    """Step until a typical score is within `tolerance` of the optimum.

    The rule looks at how far a step moves the scores. A small gradient or a small gain in the
    objective would stop early on rare events and far outliers.
    """
    began = perf_counter()
    point = start if isinstance(start, Point) else objective.evaluate(start, direction.order)
    history: list[Iteration] = []
    status, error = Status.ITERATION_LIMIT, inf
    if not isfinite(point.value) or not np.isfinite(point.gradient).all():
        status, max_iterations = Status.NOT_FINITE, 0
    for iteration in range(max_iterations):
        step = direction.propose(objective, point) if point.loss > _LEAST_LOSS else None
        if step is None:
            status = Status.STALLED
            break
        slope = float(np.vdot(point.gradient, step.vector))
        slope += objective.penalty.rough_change(point.coefficients, step.vector)
        # The loss is at least the mean curvature, which makes this a curvature-weighted mean move.
        error = sqrt(abs(slope) / point.loss)
        history.append(Iteration(iteration, point.value, error, perf_counter() - began))
        progress.note(
            "solver", "{} step {}, scores move by {:.0e}", direction.name, iteration, error
        )
        if error * (step.inexactness + error) <= tolerance:
            allowed = _allowed_reach(step.inexactness, WORST_TO_TYPICAL * tolerance)
            reach = direction.reach(objective, point, step.vector, allowed)
            if reach.felt <= allowed:
                error *= step.inexactness + reach.felt
                value = point.value + slope / 2
                record = Convergence(direction.name, Status.CONVERGED, error, value, tuple(history))
                final = objective.penalty.clip(point.coefficients + step.vector)
                finite = reach.whole <= _LOCAL_REACH and direction.proves_finite(objective, point)
                return Solution(final, record, finite)
        stretch = 1 + min(0.9 * error * error, 1.0) if direction.stretches and error > 0.1 else 1
        vector = step.vector if stretch == 1 else stretch * step.vector
        moved = direction.advance(objective, point, vector, stretch * slope) if slope < 0 else None
        if moved is None:
            status = Status.STALLED
            break
        point = moved
    record = Convergence(direction.name, status, error, point.value, tuple(history))
    return Solution(point.coefficients, record)


def forcing(move: float, tolerance: float) -> float:
    """The share of its error that an inner solve may leave, if it moves a typical score so far."""
    finishing = tolerance / (move + 1e-300) - move
    return min(finishing if finishing > move else sqrt(move), 0.6)


def _allowed_reach(inexactness: float, worst: float) -> float:
    """The reach r at which the error left, r * (inexactness + r), is `worst`."""
    return min(2 * worst / (inexactness + sqrt(inexactness**2 + 4 * worst)), _LOCAL_REACH)


def line_search(
    objective: Objective, point: Point, step: Floats, slope: float, order: Order
) -> Point | None:
    """The whole step if it lowers the objective, else a length near the best one."""
    length, short, long, shrink = 1.0, 0.0, inf, 0.1
    best = None
    for attempt in range(60):
        move = step if length == 1 else length * step
        trial = objective.evaluate(objective.penalty.clip(point.coefficients + move), order)
        gain = trial.value - point.value
        lower = gain <= 1e-4 * length * slope
        if lower and length == 1:
            return trial
        end_slope = float(np.vdot(trial.gradient, step))
        end_slope += objective.penalty.rough_change(point.coefficients, move) / length
        # Where rounding hides the gain, slopes still show it (Hager and Zhang, 2005).
        if lower or (gain <= _ROUNDING * point.value and end_slope <= -0.8 * slope):
            if length == 1 or end_slope >= 0.9 * slope or long < 2.5 * length:
                return trial
            best, short = trial, length
        else:
            long = length
        if short:
            length = sqrt(short) * sqrt(long)
            continue
        ratio = -slope * length / (2 * (gain - slope * length)) if gain > slope * length else 0.0
        # Saturated rows can make a step too long by hundreds of orders of magnitude.
        shrink = min(max(ratio, 0.1), 0.5) if attempt < 3 else max(shrink * shrink, 1e-30)
        length *= shrink
        if length == 0:
            break
    return best
