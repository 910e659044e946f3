"""Firth's objective, and Newton's method in units where the information is the identity."""

from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.families import SATURATION
from oddsmith.matrices import Block
from oddsmith.solvers.descent import Direction, Step
from oddsmith.solvers.newton import hessian_root
from oddsmith.solvers.objective import Objective, Point
from oddsmith.solvers.penalty import Penalty
from oddsmith.solvers.problem import Order, Problem
from oddsmith.sources import Batch
from oddsmith.sources.source import BLOCK_ENTRIES

_CONDITION_LIMIT = 1e7
_EXACT_WORK = 2e8
_SECANTS = 12


def unpenalized(problem: Problem, redundant: tuple[int, ...] = ()) -> Objective:
    return Objective(problem, Penalty(np.zeros(problem.source.n_columns)), redundant)


def information_root(objective: Objective, coefficients: Floats, hessian: Floats) -> Floats:
    """A triangle R with `R.T @ R` the movable part of `hessian`: by Cholesky, else by QR."""
    system = objective.system(hessian)
    try:
        root: Floats = np.linalg.cholesky(system, upper=True)
        inflation = np.square(np.linalg.inv(root)).sum(axis=1) * system.diagonal()
    except np.linalg.LinAlgError:
        pass
    else:
        if inflation.max(initial=0.0) < _CONDITION_LIMIT:
            return root
    root = hessian_root(objective, coefficients)
    return np.pad(root, ((0, len(system) - len(root)), (0, 0)))


def whitener(objective: Objective, root: Floats) -> Floats:
    """The inverse of `root`, with a row of zeros for each coefficient that cannot move."""
    inverse: Floats = np.linalg.inv(root)
    if objective.movable is None:
        return inverse
    embedded = np.zeros((int(np.prod(objective.problem.shape)), len(root)))
    embedded[objective.movable] = inverse
    return embedded


def short_spans(n_rows: int, width: int) -> list[slice]:
    """Slices of rows that stay small when each row gives `width` values."""
    length = max(2 * BLOCK_ENTRIES // max(width, 1), 64)
    return [slice(start, min(start + length, n_rows)) for start in range(0, n_rows, length)]


class FirthPoint(Point):
    """A point with `root`, the information's, and `bend`, Newton's matrix in that root's units."""

    root: Floats
    bend: Floats


class FirthObjective(Objective):
    """The mean loss less `strength` times half the log-determinant of the information.

    The determinant is taken relative to its largest value, which it has where every probability
    is one half. So the objective is positive, and does not depend on the columns' units.

    Attributes
    ----------
    exact
        Whether the problem is small enough for the exact Hessian. Otherwise `bend` is that of
        the data with half a leverage of each outcome added to each row, which bounds it above.
    """

    def __init__(self, problem: Problem, redundant: tuple[int, ...] = (), strength: float = 1.0):
        source = problem.source
        super().__init__(problem, Penalty(np.zeros(source.n_columns)), redundant)
        self.share = strength / float(problem.class_totals.sum())
        self.exact = source.n_rows * source.n_columns**3 <= _EXACT_WORK
        self._ceiling: float | None = None

    @property
    def ceiling(self) -> float:
        """Half the log-determinant of the mean information when every score is zero."""
        if self._ceiling is None:
            problem, zeros = self.problem, np.zeros(self.problem.shape)
            if problem.at_hand.offset is not None:
                source = problem.source.map(lambda batch: batch._replace(offset=None))
                problem = Problem(source, problem.family, False, zeros, problem.class_totals)
            plain = unpenalized(problem, self.redundant)
            self._ceiling = _half_log_det(information_root(plain, zeros, problem.hessian(zeros)))
        return self._ceiling

    def penalty_at(self, root: Floats) -> float:
        """The penalty where the mean information has this root."""
        return self.share * (self.ceiling - _half_log_det(root))

    def evaluate(self, coefficients: Floats, order: Order = Order.GRADIENT) -> Point:
        return self.evaluate_all(coefficients[None], order)[0]

    def evaluate_all(self, places: Floats, order: Order = Order.GRADIENT) -> list[Point]:
        """Several points in two passes: one for the information, and one for the leverages."""
        source = self.problem.source
        losses, gradients, hessians = (
            total / source.n_rows
            for total in source.map_reduce(_Visit(self.problem, places).likelihood)
        )
        points, whiteners = [], {}
        for index, place in enumerate(places):
            root, value = hessians[index], np.inf
            if np.isfinite(losses[index]) and np.isfinite(root).all():
                root = information_root(self, place, root)
                value = losses[index] + self.penalty_at(root)
            if np.isfinite(value):
                whiteners[index] = whitener(self, root)
            point = FirthPoint(place, value, losses[index], gradients[index], hessians[index], None)
            point.root = root
            points.append(point)
        if whiteners:
            self._add_penalty([points[index] for index in whiteners], [*whiteners.values()], order)
        return [*points]

    def _add_penalty(self, points: list[FirthPoint], whiteners: list[Floats], order: Order) -> None:
        source = self.problem.source
        visit = _Visit(self.problem, np.array([point.coefficients for point in points]))
        depth = 0 if order is Order.GRADIENT else 1 + self.exact
        sums = source.map_reduce(lambda batch: visit.penalty(batch, whiteners, depth))
        for point, parts in zip(points, sums, strict=True):
            pull, *curves = (part / source.n_rows for part in parts)
            point.gradient[...] += self.share * pull
            if curves:
                curve = curves[0] if depth == 1 else curves[0] + curves[1].dot(curves[1].T) / 2
                point.bend = np.eye(len(curve)) + self.share * curve


class _Visit:
    """What one batch adds to the objective at each of several points."""

    def __init__(self, problem: Problem, places: Floats) -> None:
        self.family, self.places = problem.family, places

    def likelihood(self, batch: Batch) -> tuple[Floats, ...]:
        batch = batch.with_matrix(batch.matrix.loaded())
        results = []
        for place in self.places:
            scores = batch.scores(place)
            loss, residuals, curvature = self.family.evaluate(
                scores, batch.labels, batch.weights, True
            )
            assert curvature is not None
            matrix, live = _unsaturated(batch.matrix, scores)
            gram = matrix.gram(curvature.diagonal[live])
            results.append((loss, batch.matrix.rmatmul(residuals), gram))
        return tuple(np.array(part) for part in zip(*results, strict=True))

    def penalty(self, batch: Batch, whiteners: list[Floats], depth: int) -> tuple[Any, ...]:
        """The gradient of minus half the log-determinant, then `depth` parts of its Hessian."""
        batch = batch.with_matrix(batch.matrix.loaded())
        results = []
        for place, factor in zip(self.places, whiteners, strict=True):
            scores, width = batch.scores(place), factor.shape[1]
            matrix, live = _unsaturated(batch.matrix, scores)
            decay = np.exp(-np.minimum(np.abs(scores[live]), SATURATION))
            variances = decay / (1 + decay) ** 2
            tilts = np.copysign((1 - decay) / (1 + decay), scores[live])
            curvature = variances if batch.weights is None else variances * batch.weights[live]
            shapes = [place.shape, (width, width), (width, width * width)]
            sums = [np.zeros(shape) for shape in shapes[: depth + 1]]
            for span in short_spans(len(decay), width ** max(depth, 1)):
                rows = matrix.rows(span)
                white = rows.matmul(factor.T)
                leverages = np.einsum("pn,pn->n", white, white) * curvature[span]
                sums[0] += rows.rmatmul(leverages * tilts[span] / 2)
                if depth == 1:
                    white *= np.sqrt(leverages * variances[span])
                    sums[1] += white.dot(white.T)
                elif depth == 2:
                    sums[1] += (white * (leverages * (3 * variances[span] - 0.5))).dot(white.T)
                    pairs = (white[:, None] * white).reshape(width * width, -1)
                    sums[2] += (white * (curvature[span] * tilts[span])).dot(pairs.T)
            results.append(tuple(sums))
        return tuple(results)


def _unsaturated(matrix: Block, scores: Floats) -> tuple[Block, Any]:
    """The rows that can add to the information, if those are few, and their index."""
    live = np.abs(scores) < SATURATION
    if 2 * np.count_nonzero(live) >= len(scores):
        return matrix, slice(None)
    index = np.flatnonzero(live)
    return matrix.rows(index), index


def _half_log_det(root: Floats) -> float:
    return float(np.log(np.abs(root.diagonal())).sum())


class WhitenedNewton(Direction):
    """Newton's step, within the span of the columns of `basis` if that is given.

    Negative curvature counts as positive, so the step always descends. Where the Hessian is only
    bounded, the last few steps correct it (Nocedal and Wright, algorithm 7.4).
    """

    name = "newton"
    order = Order.HESSIAN

    def __init__(self, basis: Floats | None = None) -> None:
        self._basis = basis
        self._last: Point | None = None
        self._secants: list[tuple[Floats, Floats]] = []

    def propose(self, objective: Objective, point: Point) -> Step | None:
        factor = self._inverse_factor(objective, point)
        if factor is None:
            return None
        shape, right = point.gradient.shape, -point.gradient.ravel()
        if not isinstance(objective, FirthObjective) or objective.exact:
            return Step(factor.dot(right.dot(factor)).reshape(shape), 0.0)
        if self._last is not None:
            move = point.coefficients - self._last.coefficients
            change = point.gradient - self._last.gradient
            # A secant from where the curvature was much larger would only mislead.
            secants = [*self._secants[-_SECANTS:], (move, change)]
            self._secants = [
                (move, change)
                for move, change in secants
                if np.square(change.dot(factor)).sum() < 1.2 * move.dot(change)
            ]
        self._last, shares = point, []
        for move, change in reversed(self._secants):
            shares.append(move.dot(right) / move.dot(change))
            right = right - shares[-1] * change
        step = factor.dot(right.dot(factor))
        for (move, change), share in zip(self._secants, reversed(shares), strict=True):
            step += (share - change.dot(step) / move.dot(change)) * move
        return Step(step, 0.3)

    def _inverse_factor(self, objective: Objective, point: Point) -> Floats | None:
        """F such that `F @ F.T` inverts Newton's matrix on the allowed moves."""
        assert point.hessian is not None
        if isinstance(point, FirthPoint):
            root, bend = point.root, point.bend
        else:
            root, bend = information_root(objective, point.coefficients, point.hessian), None
        if self._basis is not None:
            basis = self._basis if objective.movable is None else self._basis[objective.movable]
            axes, root = np.linalg.qr(root.dot(basis))
            bend = None if bend is None else axes.T.dot(bend).dot(axes)
        if not root.diagonal().all() or not (bend is None or np.isfinite(bend).all()):
            return None
        if self._basis is None:
            factor = whitener(objective, root)
        else:
            factor = self._basis.dot(np.linalg.inv(root))
        if bend is None:
            return factor
        values, vectors = np.linalg.eigh(bend)
        scaled: Floats = factor.dot(vectors) / np.sqrt(np.maximum(np.abs(values), 1e-3))
        return scaled
