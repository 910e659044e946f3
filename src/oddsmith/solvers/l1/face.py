"""An active-set Newton method, which finishes L1 and bounded fits on nearly dependent columns.

A Gram matrix squares the condition number, so coordinate descent cannot tell such columns apart.
On one *face* of the penalty, where every sign is fixed, the objective is smooth and QR can.
"""

import numpy as np

from oddsmith.arrays import Booleans, Floats
from oddsmith.solvers.descent import Step
from oddsmith.solvers.factor import triangle
from oddsmith.solvers.newton import Newton, loss_root, solve_by_root
from oddsmith.solvers.objective import Objective, Point
from oddsmith.solvers.problem import Order

LARGEST_FACE = 1000


def face(objective: Objective, point: Point, margin: float = 0.0) -> tuple[Booleans, Booleans]:
    """The coefficients that are free to move, and those at a limit that want to leave it.

    With a `margin`, the second also holds those within that share of wanting to.
    """
    penalty, coefficients = objective.penalty, point.coefficients
    l1 = 0 * penalty.l2 if penalty.l1 is None else penalty.l1
    lower, upper = penalty.bounds or (-np.inf, np.inf)
    held = ((coefficients == 0) & (l1 > 0)) | (coefficients == lower) | (coefficients == upper)
    slack = margin * l1
    rises = -point.gradient - np.where(coefficients < 0, -l1, l1) > -slack
    falls = point.gradient - np.where(coefficients > 0, -l1, l1) > -slack
    leaving = held & ((rises & (coefficients < upper)) | (falls & (coefficients > lower)))
    if margin:
        leaving |= held & (l1 == 0) & (lower != upper)
    free = ~held
    free[..., list(objective.redundant)] = False
    if coefficients.ndim > 1:
        # Moving all of a column's classes together changes no loss, so one of them stays.
        flat = np.flatnonzero((free | leaving).all(axis=0) & (penalty.l2 == 0))
        stays = np.where(leaving, np.abs(point.gradient) - l1, np.inf)[:, flat].argmin(axis=0)
        whole = flat if margin else flat[free[:, flat].all(axis=0)]
        stays = stays[np.isin(flat, whole)]
        free[stays, whole] = leaving[stays, whole] = False
    return free, leaving


class FaceNewton(Newton):
    """Newton's step on the present face, and then along each edge that it meets."""

    name = "active-set newton"
    order = Order.GRADIENT
    stretches = False

    def proves_finite(self, objective: Objective, point: Point) -> bool:
        return False

    def propose(self, objective: Objective, point: Point) -> Step | None:
        penalty, shape = objective.penalty, point.coefficients.shape
        free, leaving = face(objective, point)
        index = np.flatnonzero(free | leaving)
        if len(index) > LARGEST_FACE:
            return None

        def picked(values: Floats | float) -> Floats:
            return np.broadcast_to(values, shape).take(index)

        start, gradient = picked(point.coefficients), picked(point.gradient)
        l1 = picked(0.0 if penalty.l1 is None else penalty.l1)
        signs = np.where(start == 0, -np.sign(gradient), np.sign(start))
        slopes = gradient + l1 * signs
        root = loss_root(objective.problem, point.coefficients, index)
        root = triangle(root, np.diag(np.sqrt(picked(penalty.l2))))
        lower, upper = map(picked, penalty.bounds or (-np.inf, np.inf))
        lower = np.where((l1 > 0) & (signs > 0), np.maximum(lower, 0), lower) - start
        upper = np.where((l1 > 0) & (signs < 0), np.minimum(upper, 0), upper) - start
        moving, total, edges = np.ones(len(index), dtype=bool), np.zeros(len(index)), 0
        # Each edge costs a factorisation of the root, and each step one of all the rows.
        while edges <= objective.problem.source.n_rows // (len(index) + 1):
            step, pulls = np.zeros(len(index)), slopes + root.dot(total).dot(root)
            step[moving], rounding, _ = solve_by_root(root[:, moving], -pulls[moving], point.loss)
            self._rounding_step = np.zeros(shape)
            self._rounding_step.put(index[moving], rounding)
            backwards = moving & picked(leaving) & (total == 0) & (step * slopes > 0)
            if backwards.any():
                moving &= ~backwards
                continue
            limits = np.where(step > 0, upper, lower)
            lengths = np.where(step == 0, np.inf, (limits - total) / step)
            length = min(lengths.min(initial=1.0), 1.0)
            total = np.where(lengths == length, limits, total + length * step)
            if not length < 1:
                break
            moving &= lengths != length
            edges += 1
        vector = np.zeros(shape)
        vector.put(index, total)
        return Step(vector, np.inf if edges else 0.0)
