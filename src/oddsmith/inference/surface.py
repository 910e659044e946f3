"""Minus the log-likelihood around a fit, at many places in one visit to the rows.

A place is a move from the fit in whitened units, where the information at the fit is the identity.
"""

from collections.abc import Iterator
from functools import cached_property
from math import sqrt

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.inference.likelihood import Likelihood
from oddsmith.solvers.firth.objective import FirthObjective, FirthPoint
from oddsmith.solvers.information import unsaturated, variances_and_tilts
from oddsmith.solvers.problem import stacked_terms
from oddsmith.sources import Batch
from oddsmith.sources.source import short_spans

_SHARED_FROM = 5
"""The count of places from which they repay the products of all pairs of columns."""

_SKETCHED_UP_TO = 200


class Surface:
    """The rise of the objective above its value at the fit, with Firth's penalty if `firth`."""

    def __init__(self, likelihood: Likelihood, firth: bool) -> None:
        self._likelihood, self.factor = likelihood, likelihood.factor
        self.objective = likelihood.objective
        self._floor, gradient, self._penalty = likelihood.loss, likelihood.gradient, 0.0
        self._costly = False
        if firth:
            self.objective = FirthObjective(likelihood.problem, likelihood.objective.redundant)
            point = self.objective.evaluate(likelihood.coefficients)
            self._floor, gradient = (
                point.value * likelihood.total,
                point.gradient * likelihood.total,
            )
            self._penalty = self._floor - likelihood.loss
            self._costly = isinstance(point, FirthPoint) and not point.exact
        self._slope = gradient.ravel().dot(self.factor)
        if not (gap := float(np.linalg.norm(self._slope))) < 0.02 + 1e-6 * sqrt(self._floor):
            raise ValueError(
                f"the fit stopped {gap:.2g} standard errors short of the maximum, which profiles "
                "and likelihood-ratio tests start from; refit with solver='auto'"
            )
        self._dip = gap**2 / 2

    def coefficients(self, places: Floats) -> Floats:
        center = self._likelihood.coefficients
        moves: Floats = places.dot(self.factor.T)
        return np.asarray(center + moves.reshape(*places.shape[:-1], *center.shape))

    def place(self, coefficients: Floats) -> Floats:
        likelihood = self._likelihood
        move = coefficients - likelihood.coefficients
        if move.ndim > 1:
            move = move - move[likelihood.problem.class_totals.argmax()]
        return np.asarray(
            likelihood.root.dot(self.objective.restrict(move)) * sqrt(likelihood.total)
        )

    def rise(self, mean_objective: float) -> float:
        return mean_objective * self._likelihood.total - self._floor + self._dip

    def evaluate(self, places: Floats) -> tuple[Floats, Floats]:
        """The rise and its gradient at each place. A rise that is not to be trusted is NaN."""
        points, total = self.coefficients(places), self._likelihood.total
        if not isinstance(self.objective, FirthObjective):
            values, gradients = self._losses(points)
        elif len(places) >= _SHARED_FROM:
            values, gradients = self._losses(points)
            penalties, pulls = self._penalties(points)
            values, gradients = values + penalties, gradients + pulls
        else:
            results = [self.objective.evaluate(point) for point in points]
            values = np.array([result.value for result in results]) * total
            gradients = np.array([result.gradient for result in results]).dot(self.factor) * total
        rises = values - self._floor
        if self._floor > 1e9:
            # Rounding hides the rise, but with this much weight the surface is quadratic.
            near = np.square(places).sum(axis=1) < 1e-6 * self._floor
            rises[near] = ((gradients + self._slope) * places).sum(axis=1)[near] / 2
        return rises + self._dip, gradients

    def repays_sketch(self, n_places: int) -> bool:
        """Whether to find so many places on `sketch` before the surface itself is visited."""
        return (
            self._costly
            and 2 * n_places >= len(self._slope)
            and len(self._slope) <= _SKETCHED_UP_TO
        )

    def sketch(self, places: Floats) -> tuple[Floats, Floats]:
        """Like `evaluate`, at a fraction of the cost, with Firth's penalty to second order."""
        values, gradients = self._losses(self.coefficients(places))
        slope = self._slope - self._likelihood.gradient.dot(self.factor)
        curves = places.dot(self._penalty_hessian)
        values += ((slope + curves / 2) * places).sum(axis=1)
        return values - self._likelihood.loss, gradients + slope + curves

    @cached_property
    def _penalty_hessian(self) -> Floats:
        likelihood, factor = self._likelihood, self.factor
        center, scale = likelihood.coefficients[None], likelihood.scale

        def visit(batch: Batch) -> tuple[Floats, Floats]:
            own, shared = np.zeros(()), np.zeros(())
            for white, pairs, curvature, tilts in _pieces(batch, center, factor, np.float32):
                leverages = np.square(white).sum(axis=0) * curvature
                own = own + (white * (leverages * (0.25 - 3 * tilts**2))).dot(white.T)
                shared = shared + (white * (curvature * tilts)).dot(pairs.T)
            return own, shared

        own, shared = likelihood.problem.source.map_reduce(visit)
        counts = 2 - np.equal(*np.tril_indices(factor.shape[1]))
        return np.asarray(own * scale + 2 * scale**2 * (shared * counts).dot(shared.T))

    def _losses(self, points: Floats) -> tuple[Floats, Floats]:
        likelihood = self._likelihood
        family, flat = likelihood.problem.family, points.reshape(-1, points.shape[-1])

        def visit(batch: Batch) -> tuple[Floats, Floats]:
            losses, gradients = np.zeros(len(points)), np.zeros(flat.shape)
            for span in short_spans(len(batch.labels), len(flat) // 4):
                rows = batch.rows(span).loaded()
                loss, gradient = stacked_terms(family, rows, rows.matrix.matmul(flat))
                losses += loss
                gradients += gradient
            return losses, gradients

        values, gradients = likelihood.problem.source.map_reduce(visit)
        gradients = gradients.reshape(len(points), -1).dot(self.factor)
        return values * likelihood.scale, gradients * likelihood.scale

    def _penalties(self, points: Floats) -> tuple[Floats, Floats]:
        """Firth's penalty and its gradient.

        Each point's information, and each row's leverage under it, is linear in the products of
        pairs of whitened columns. So one large matrix product serves all the points.
        """
        source, factor = self._likelihood.problem.source, self.factor
        width, scale = factor.shape[1], self._likelihood.scale
        rows, columns = np.tril_indices(width)

        def information(batch: Batch) -> Floats:
            packed = np.zeros((len(points), len(rows)))
            for _, pairs, curvature, _ in _pieces(batch, points, factor):
                packed += curvature.dot(pairs.T)
            return packed

        matrices = np.empty((len(points), width, width))
        matrices[:, rows, columns] = matrices[:, columns, rows] = (
            source.map_reduce(information) * scale
        )
        matrices[~np.isfinite(matrices).all(axis=(1, 2))] = 0
        values = np.linalg.eigvalsh(matrices)
        trusted = values[:, 0] > 1e-7 * values[:, -1]
        matrices[~trusted] = np.eye(width)
        inverses = np.linalg.inv(matrices)[:, rows, columns] * (2 - (rows == columns))
        # The gradient only shapes a step, so it may be rounded where no digits cancel.
        dtype = (
            np.float32 if (values[trusted, 0] > 1e-2 * values[trusted, -1]).all() else np.float64
        )
        inverses = inverses.astype(dtype)

        def pulls(batch: Batch) -> Floats:
            total = np.zeros((len(points), width))
            for white, pairs, curvature, tilts in _pieces(batch, points, factor, dtype):
                total += (inverses.dot(pairs) * curvature * tilts).dot(white.T)
            return total

        penalties = np.where(trusted, self._penalty - np.log(values).sum(axis=1) / 2, np.nan)
        return penalties, source.map_reduce(pulls) * scale


def _pieces(
    batch: Batch, points: Floats, factor: Floats, dtype: type = np.float64
) -> Iterator[tuple[Floats, ...]]:
    """For a few rows at a time: whitened columns, their pairs, curvatures and tilts."""
    width = factor.shape[1]
    if len(unsaturated(batch, points[0]).labels) < len(batch.labels):
        batch = unsaturated(batch, points)
    count = width * (width + 1) // 2
    for span in short_spans(len(batch.labels), count + 4 * len(points)):
        rows = batch.rows(span).loaded()
        white: Floats = rows.matrix.matmul(factor.T).astype(dtype, copy=False)
        pairs = np.empty((count, white.shape[1]), dtype)
        for row in range(width):
            first = row * (row + 1) // 2
            np.multiply(white[: row + 1], white[row], out=pairs[first : first + row + 1])
        variances, tilts = variances_and_tilts(rows.scores(points).astype(dtype, copy=False))
        curvature = variances if rows.weights is None else variances * rows.weights
        yield white, pairs, curvature.astype(dtype, copy=False), tilts
