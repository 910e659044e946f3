"""The quadratic model of the loss on a working set, held as a Gram matrix."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from oddsmith.arrays import Booleans, Floats, Integers
from oddsmith.solvers.factor import cholesky
from oddsmith.solvers.objective import Objective, Point
from oddsmith.threads import scipy_linalg

Accuracy = Callable[[float], float]
"""From a step's squared length so far, to the share of its error that may be left."""

UNSOLVED = 100.0
"""The share that is left when the sweeps run out."""

_DAMPING = 1e-12
_MAX_ROUNDS = 300
_FAR = 0.1


class Quadratic(ABC):
    """A model in the flattened coefficients `coordinates`, and in the intercepts.

    The intercepts are solved for exactly at every point, which centres the columns.
    """

    coordinates: Integers
    _intercepts: Integers
    _whitener: Floats
    _links: Floats

    def __init__(self, objective: Objective, coordinates: Integers) -> None:
        problem = objective.problem
        self.coordinates = coordinates
        self._columns = coordinates % problem.shape[-1]
        self._intercepts = np.arange(problem.n_scores * problem.intercept) * problem.shape[-1]

    def _link(self, among_intercepts: Floats, with_intercepts: Floats) -> None:
        """Take in the Hessian's columns for the intercepts."""
        if len(among_intercepts) < 2:
            self._whitener = among_intercepts**-0.5
        else:
            # Moving all the intercepts together changes nothing, so the best-known one stays.
            kept = np.arange(len(among_intercepts)) != among_intercepts.diagonal().argmax()
            scales = among_intercepts.diagonal()[kept] ** -0.5
            scaled = among_intercepts[kept][:, kept] * scales * scales[:, None]
            sizes, axes = np.linalg.eigh(scaled)
            self._whitener = np.zeros((len(kept), len(sizes)))
            self._whitener[kept] = axes * scales[:, None] / np.sqrt(np.maximum(sizes, _DAMPING))
        self._links = with_intercepts.dot(self._whitener)

    def step(self, objective: Objective, point: Point, accuracy: Accuracy) -> tuple[Floats, float]:
        """The step to the model's minimum, and the share of it that may be missing."""
        penalty, columns = objective.penalty, self._columns
        terms = np.empty((len(columns), 4))
        terms[:, 0] = 0 if penalty.l1 is None else penalty.l1[columns]
        terms[:, 1] = penalty.l2[columns]
        terms[:, 2] = -np.inf if penalty.bounds is None else penalty.bounds[0][columns]
        terms[:, 3] = np.inf if penalty.bounds is None else penalty.bounds[1][columns]
        start = point.coefficients.take(self.coordinates)
        pull = point.gradient.take(self._intercepts).dot(self._whitener)
        slopes = point.gradient.take(self.coordinates) - terms[:, 1] * start - self._links.dot(pull)
        values = start.copy()
        left = self._minimize(values, slopes, terms, accuracy)
        step = np.zeros(point.coefficients.shape)
        step.put(self.coordinates, values - start)
        step.put(self._intercepts, -self._whitener.dot(pull + (values - start).dot(self._links)))
        return step, left

    @abstractmethod
    def _minimize(self, values: Floats, slopes: Floats, terms: Floats, accuracy: Accuracy) -> float:
        """Move `values`, where the loss has `slopes`, to the minimum; gives the share left."""


def penalty_change(before: Floats, after: Floats, terms: Floats) -> float:
    l1, l2 = terms[:, 0], terms[:, 1]
    return float(
        l1.dot(np.abs(after) - np.abs(before)) + (l2 / 2).dot((after - before) * (after + before))
    )


class GramQuadratic(Quadratic):
    """For few coordinates. It can outlive its point, and learn from the steps taken since."""

    def __init__(
        self,
        objective: Objective,
        point: Point,
        coordinates: Integers,
        share: float | None,
        rounded: bool = False,
    ) -> None:
        """Sweeps may leave `share` of a step undone. None is for Cholesky, on a smooth model."""
        super().__init__(objective, coordinates)
        self.anchor = point.coefficients
        self._share, self._loss = share, point.loss
        self.modelled = np.concatenate([self._intercepts, coordinates])
        self._hessian = objective.problem.hessian(self.anchor, rounded, self.modelled)
        self._gram = np.empty((len(coordinates), len(coordinates)))
        self._eliminate()

    def _eliminate(self) -> None:
        count, hessian = len(self._intercepts), self._hessian
        self._link(hessian[:count, :count], hessian[count:, :count])
        np.dot(self._links, self._links.T.copy(), out=self._gram)
        np.subtract(hessian[count:, count:], self._gram, out=self._gram)
        # What is left of a constant column is rounding, of either sign.
        floor = 1e-14 * hessian.diagonal()[count:]
        np.fill_diagonal(self._gram, np.maximum(self._gram.diagonal(), floor))

    @property
    def sees_every_column(self) -> bool:
        raw = self._hessian.diagonal()[len(self._intercepts) :]
        return bool((self._gram.diagonal() > 1e-10 * raw).all())

    def spreads(self, shape: tuple[int, ...]) -> Floats:
        """The root of each modelled coefficient's curvature, in the coefficients' `shape`."""
        spreads = np.zeros(shape)
        spreads.put(self.modelled, np.sqrt(np.abs(self._hessian.diagonal())))
        return spreads

    def drift(self, point: Point) -> float:
        """How far a typical score has moved since the Hessian was exact."""
        move = (point.coefficients - self.anchor).take(self.modelled)
        return float(np.sqrt(abs(move.dot(self._hessian.dot(move))) / point.loss))

    def learn(self, step: Floats, change: Floats) -> None:
        """The BFGS update for a `change` in the loss's gradient over `step`."""
        step, change = step.take(self.modelled), change.take(self.modelled)
        expected = self._hessian.dot(step)
        found, modelled = step.dot(change), step.dot(expected)
        if 0 < 0.1 * modelled < found < 10 * modelled:
            left, right = np.array([[change / found, -expected / modelled], [change, expected]])
            # NumPy would make the product as a second matrix, which takes longer than the sums.
            add_product = scipy_linalg().blas.dgemm
            self._hessian = add_product(1, left.T, right, 1, self._hessian.T, overwrite_c=True).T
            self._eliminate()

    def is_definite(self, chosen: Booleans, ridge: Floats, limit: float) -> bool:
        """Whether the `chosen` coefficients are clearly independent, at this curvature."""
        kept = np.flatnonzero(chosen.take(self.coordinates))
        system = self._gram[np.ix_(kept, kept)] + np.diag(ridge[self._columns[kept]])
        # A column that the intercepts all but determine has lost its digits in their elimination.
        raw = self._hessian.diagonal()[len(self._intercepts) :][kept]
        return bool((system.diagonal() * limit > raw).all()) and cholesky(system, limit) is not None

    def _minimize(self, values: Floats, slopes: Floats, terms: Floats, accuracy: Accuracy) -> float:
        if self._share is None:
            solve = cholesky(self._gram + np.diag(terms[:, 1]))
            values -= 0 if solve is None else solve(slopes + terms[:, 1] * values)
            return 0.0 if solve else np.inf
        from oddsmith.solvers.l1.kernels import sweep_gram

        sweeps, start, first = 6 + len(values) // 100, values.copy(), slopes.copy()
        settled, share = None, max(self._share, 0.01)
        for _ in range(_MAX_ROUNDS):
            finished = sweep_gram(self._gram, slopes, values, terms, sweeps, share)
            if finished and self._share:
                return share
            # Far from the optimum, the next step would undo any finer work on this one.
            if (values - start).dot(slopes - first) > _FAR**2 * self._loss:
                return 1.0
            # Sweeps find the signs quickly and the values slowly, so the rest is a linear solve.
            inside = (values > terms[:, 2]) & (values < terms[:, 3])
            support = np.flatnonzero(inside & ((values != 0) | (terms[:, 0] == 0)))
            signs = np.sign(values) * (terms[:, 0] > 0) + 3 * inside
            if settled is not None and np.array_equal(signs, settled):
                return 0.0
            settled = signs if self._solve_support(values, slopes, terms, support) else None
            sweeps = 3
        return UNSOLVED

    def _solve_support(
        self, values: Floats, slopes: Floats, terms: Floats, support: Integers
    ) -> bool:
        """Newton's step for fixed signs. Says if all of it could be taken."""
        start, own = values[support], terms[support]
        rows = self._gram.take(support, axis=0)
        gram = rows.take(support, axis=1)
        system = gram.copy()
        np.fill_diagonal(system, (gram.diagonal() + own[:, 1]) * (1 + _DAMPING) + 1e-300)
        solve = cholesky(system, np.inf)
        if solve is None:
            return False
        step = -solve(slopes[support] + own[:, 1] * start + own[:, 0] * np.sign(start))
        kinked = own[:, 0] > 0
        lower = np.where(kinked & (start > 0), np.maximum(own[:, 2], 0), own[:, 2])
        upper = np.where(kinked & (start < 0), np.minimum(own[:, 3], 0), own[:, 3])
        end = (start + step).clip(lower, upper)
        blocked = np.flatnonzero(end != start + step)
        if len(blocked):
            shares = (end - start)[blocked] / step[blocked]
            first = blocked[shares.argmin()]
            stopped = (start + shares.min() * step).clip(lower, upper)
            stopped[first] = end[first]

            def change(target: Floats) -> float:
                move = target - start
                loss = move.dot(slopes[support] + gram.dot(move) / 2)
                return float(loss) + penalty_change(start, target, own)

            # Longer steps, cut off at the limits, may retire many coordinates at once.
            lengths = shares.min() ** np.linspace(0, 1, 6, endpoint=False)
            ends = [(start + length * step).clip(lower, upper) for length in lengths]
            end = min([stopped, *ends], key=change)
        values[support] = end
        slopes += (end - start).dot(rows)
        return not len(blocked)
