"""Firth's objective, and Newton's method in units where the information is the identity."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from oddsmith.arrays import Floats, Integers
from oddsmith.families import SATURATION, Family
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
    problem = objective.problem
    if not problem.family.shape:
        parts = problem.source.parts.map(lambda batch: unsaturated(batch, coefficients))
        objective = objective.on(replace(problem, source=problem.source._replace(parts=parts)))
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
    """A point with the information's `root`, its inverse, and Newton's matrix in its units.

    That matrix, `bend`, is `exact` if few rows are unsaturated. Otherwise it is the Hessian of the
    data with half a leverage of each outcome added to each row, which is an upper bound.
    """

    root: Floats
    factor: Floats
    bend: Floats
    exact: bool


class FirthObjective(Objective):
    """The mean loss less half the log-determinant of the information.

    The determinant is taken relative to its largest value, which it has where every probability
    is one half. So the objective is positive, and does not depend on the columns' units.
    """

    def __init__(self, problem: Problem, redundant: tuple[int, ...] = ()) -> None:
        source = problem.source
        super().__init__(problem, Penalty(np.zeros(source.n_columns)), redundant)
        self.share = 1 / float(problem.class_totals.sum())

    @cached_property
    def ceiling(self) -> float:
        """Half the log-determinant of the mean information when every score is zero."""
        problem, zeros = self.problem, np.zeros(self.problem.shape)
        if problem.at_hand.offset is not None:
            source = problem.source.map(lambda batch: batch._replace(offset=None))
            problem = Problem(source, problem.family, False, zeros, problem.class_totals)
        if not np.isfinite(hessian := problem.hessian(zeros)).all():
            return np.nan
        return _half_log_det(information_root(unpenalized(problem, self.redundant), zeros, hessian))

    def penalty_at(self, root: Floats) -> float:
        """The penalty where the mean information has this root."""
        return self.share * (self.ceiling - _half_log_det(root))

    def evaluate(self, coefficients: Floats, order: Order = Order.GRADIENT) -> Point:
        """Two passes: one for the information, and one for the leverages."""
        source, family = self.problem.source, self.problem.family
        n_live, *sums = source.map_reduce(
            lambda batch: _likelihood_sums(family, batch, coefficients)
        )
        loss, gradient, hessian = (part / source.n_rows for part in sums)
        failed = Point(coefficients, np.inf, loss, gradient, hessian, None)
        if not (np.isfinite(loss) and np.isfinite(hessian).all()):
            return failed
        root = information_root(self, coefficients, hessian)
        if not np.isfinite(value := loss + self.penalty_at(root)):
            return failed
        factor = whitener(self, root) / np.sqrt(source.n_rows)
        exact = n_live * source.n_columns**3 <= _EXACT_WORK
        depth = 0 if order is Order.GRADIENT else 1 + exact
        pull, *curves = source.map_reduce(
            lambda batch: _penalty_sums(batch, coefficients, factor, depth)
        )
        # Where the loss vanishes, the penalty's share is what sets the scale of the curvature.
        scale = loss + self.share
        point = FirthPoint(coefficients, value, scale, gradient + self.share * pull, hessian, None)
        point.root, point.factor = root, factor * np.sqrt(source.n_rows)
        point.exact = exact
        if curves:
            curve = curves[0] if depth == 1 else curves[0] + curves[1].dot(curves[1].T) / 2
            point.bend = np.eye(len(curve)) + self.share * source.n_rows * curve
        return point


def _likelihood_sums(family: Family, batch: Batch, coefficients: Floats) -> tuple[Any, ...]:
    batch = batch.with_matrix(batch.matrix.loaded())
    scores = batch.scores(coefficients)
    loss, residuals, curvature = family.evaluate(scores, batch.labels, batch.weights, True)
    assert curvature is not None
    matrix, live = _unsaturated(batch.matrix, scores)
    gram = matrix.gram(curvature.diagonal[live])
    return matrix.shape[0], loss, batch.matrix.rmatmul(residuals), gram


def _penalty_sums(
    batch: Batch, coefficients: Floats, factor: Floats, depth: int
) -> tuple[Any, ...]:
    """The gradient of minus half the log-determinant, and `depth` whitened parts of its Hessian."""
    batch = batch.with_matrix(batch.matrix.loaded())
    scores, width = batch.scores(coefficients), factor.shape[1]
    matrix, live = _unsaturated(batch.matrix, scores)
    variances, tilts = variances_and_tilts(scores[live])
    curvature = variances if batch.weights is None else variances * batch.weights[live]
    shapes = [coefficients.shape, (width, width), (width, width * width)]
    sums = [np.zeros(shape) for shape in shapes[: depth + 1]]
    spans = short_spans(len(tilts), width ** max(depth, 1))
    for span in spans:
        rows = matrix if len(spans) == 1 else matrix.rows(span)
        white = rows.matmul(factor.T)
        leverages = np.einsum("pn,pn->n", white, white) * curvature[span]
        sums[0] += rows.rmatmul(leverages * tilts[span])
        if depth == 1:
            white *= np.sqrt(leverages * variances[span])
            sums[1] += white.dot(white.T)
        elif depth == 2:
            sums[1] += (white * (leverages * (3 * variances[span] - 0.5))).dot(white.T)
            pairs = (white[:, None] * white).reshape(width * width, -1)
            sums[2] += (white * (2 * curvature[span] * tilts[span])).dot(pairs.T)
    return tuple(sums)


def variances_and_tilts(scores: Floats) -> tuple[Floats, Floats]:
    """`p * (1 - p)` and `p - 1/2`."""
    decay = np.exp(-np.minimum(np.abs(scores), SATURATION))
    larger = 1 / (1 + decay)
    return decay * larger * larger, np.copysign(larger - 0.5, scores)


def unsaturated(batch: Batch, coefficients: Floats) -> Batch:
    """The batch, less the rows that add no information at any of `coefficients` if most do not."""
    live = _live(np.abs(np.atleast_2d(batch.scores(coefficients))).min(axis=0))
    return batch if isinstance(live, slice) else batch.rows(live)


def _live(scores: Floats) -> Integers | slice:
    live = np.abs(scores) < SATURATION
    return slice(None) if 2 * np.count_nonzero(live) >= len(scores) else np.flatnonzero(live)


def _unsaturated(matrix: Block, scores: Floats) -> tuple[Block, Any]:
    """The rows that can add to the information, if those are few, and their index."""
    live = _live(scores)
    return matrix if isinstance(live, slice) else matrix.rows(live), live


def _half_log_det(root: Floats) -> float:
    return float(np.log(np.abs(root.diagonal())).sum())


def secant_solve(
    secants: list[tuple[Floats, Floats]], right: Floats, factor: Floats | None = None
) -> Floats:
    """`right` times an inverse Hessian: `factor @ factor.T` or the identity, corrected by pairs
    of a move and its change in the gradient (Nocedal and Wright, algorithm 7.4).
    """
    shares = []
    for move, change in reversed(secants):
        shares.append(move.dot(right) / move.dot(change))
        right = right - np.multiply.outer(change, shares[-1])
    result = right if factor is None else factor.dot(factor.T.dot(right))
    for (move, change), share in zip(secants, reversed(shares), strict=True):
        result = result + np.multiply.outer(move, share - change.dot(result) / move.dot(change))
    return result


class WhitenedNewton(Direction):
    """Newton's step, within the span of the columns of `basis` if that is given.

    Negative curvature counts as positive, so the step always descends. Where the Hessian is only
    bounded, the last few steps correct it.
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
        if not isinstance(point, FirthPoint) or point.exact:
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
        self._last = point
        return Step(secant_solve(self._secants, right, factor), 0.3)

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
        if self._basis is not None:
            factor = self._basis.dot(np.linalg.inv(root))
        else:
            factor = point.factor if isinstance(point, FirthPoint) else whitener(objective, root)
        if bend is None:
            return factor
        values, vectors = np.linalg.eigh(bend)
        scaled: Floats = factor.dot(vectors) / np.sqrt(np.maximum(np.abs(values), 1e-3))
        return scaled
