"""Firth's objective and its derivatives."""

from functools import cached_property
from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.families import Family
from oddsmith.matrices import Block
from oddsmith.solvers.factor import log_volume
from oddsmith.solvers.information import (
    information_root,
    live_rows,
    unpenalized,
    variances_and_tilts,
    whitener,
)
from oddsmith.solvers.objective import Objective, Point
from oddsmith.solvers.penalty import Penalty
from oddsmith.solvers.problem import Order, Problem
from oddsmith.sources import Batch
from oddsmith.sources.source import short_spans

_EXACT_WORK = 2e8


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
        return log_volume(information_root(unpenalized(problem, self.redundant), zeros, hessian))

    def penalty_at(self, root: Floats) -> float:
        """The penalty where the mean information has this root."""
        return self.share * (self.ceiling - log_volume(root))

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
    batch = batch.loaded()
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
    batch = batch.loaded()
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


def _unsaturated(matrix: Block, scores: Floats) -> tuple[Block, Any]:
    """The rows that can add to the information, if those are few, and their index."""
    live = live_rows(scores)
    return matrix if isinstance(live, slice) else matrix.rows(live), live
