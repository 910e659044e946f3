"""The likelihood away from its maximum: profile intervals and likelihood-ratio statistics.

Places are moves from the fit in whitened units, where the information at the fit is the identity.
All searches first advance together by quasi-Newton steps, a pass or two for each round. One that
does not settle is redone alone, by Newton's method with a line search.
"""

from collections.abc import Sequence
from math import inf, nan, sqrt

import numpy as np

from oddsmith import progress
from oddsmith.arrays import Floats, Integers
from oddsmith.errors import ConvergenceWarning, warn
from oddsmith.inference.estimates import Estimates, row_lengths
from oddsmith.inference.likelihood import Likelihood
from oddsmith.solvers.descent import descend
from oddsmith.solvers.firth import highest_maximum
from oddsmith.solvers.firth_objective import FirthObjective, WhitenedNewton
from oddsmith.sources import Batch

_ROUNDS = 25
_SETTLED = 1e-3
_HELD_ENTRIES = 1 << 23


class _Search:
    """A quasi-Newton search for the lowest place at which `normals.T @ place` is given.

    With a `height`, there is one normal, and the search goes along it until it has risen so far.
    """

    def __init__(self, normals: Floats, place: Floats, height: float | None = None) -> None:
        self.normals, self.place, self.height = normals, place, height
        self.rise, self.settled = nan, False
        self._inverse = np.eye(len(place))
        self._last: tuple[Floats, Floats] | None = None

    def advance(self, rise: float, gradient: Floats) -> bool:
        """Take a step from the place just evaluated. Says whether to go on."""
        if self._last is not None:
            self._learn(self.place - self._last[0], gradient - self._last[1])
        self._last = self.place, gradient
        newton, across = self._inverse.dot(gradient), self._inverse.dot(self.normals)
        spread = self.normals.T.dot(across)
        slopes = np.linalg.solve(spread, self.normals.T.dot(newton))
        step = across.dot(slopes) - newton
        self.rise = rise + gradient.dot(step) / 2
        if self.height is not None:
            slope, excess = slopes[0], self.rise - self.height
            room = slope**2 - 2 * excess / spread[0, 0]
            if not slope > 0:
                return False
            step -= across[:, 0] / spread[0, 0] * 2 * excess / (slope + sqrt(max(room, 0)))
        self.place = self.place + step
        # The result's error is the square of this step, times the error of the curvature.
        size = max(float(np.linalg.norm(step)), sqrt(abs(gradient.dot(step))) * (not self.height))
        self.settled = size < _SETTLED
        return not self.settled and size < 1e6

    def _learn(self, move: Floats, change: Floats) -> None:
        if (curve := move.dot(change)) > 1e-8 * move.dot(move):
            turned = self._inverse.dot(change)
            half = np.outer(move * (1 + change.dot(turned) / curve) / 2 - turned, move / curve)
            self._inverse += half + half.T


class Profiler:
    """Restricted maxima of the likelihood, with the whole model's penalty under Firth."""

    def __init__(self, likelihood: Likelihood, estimates: Estimates, firth: bool) -> None:
        self._likelihood, self._factor = likelihood, likelihood.factor
        self._values, self._loadings = estimates.values, estimates.loadings
        self._objective = likelihood.objective
        self._floor, self._slope = likelihood.loss, likelihood.gradient.ravel().dot(self._factor)
        if firth:
            self._objective = FirthObjective(likelihood.problem, likelihood.objective.redundant)
            floors, slopes = self._evaluate(np.zeros((1, len(self._slope))))
            self._floor, self._slope = floors[0], slopes[0]
        if not (gap := float(np.linalg.norm(self._slope))) < 0.02:
            raise ValueError(
                f"the fit stopped {gap:.2g} standard errors short of the maximum, which profiles "
                "and likelihood-ratio tests start from; refit with solver='auto'"
            )
        self._floor -= gap**2 / 2

    def bounds(self, rows: Integers, critical: float) -> Floats:
        """The lower and upper bounds of the table's `rows`, at `critical` standard errors."""
        errors = row_lengths(self._loadings[rows])
        normals = self._loadings[rows] / errors[:, None]
        height, reaches, bows = critical**2 / 2, [], np.zeros_like(normals)
        for signed in (-normals, normals):
            # To second order, both halves of a profile leave the straight line the same way.
            searches = [
                _Search(normal[:, None], critical * normal + bow, height)
                for normal, bow in zip(signed, bows, strict=True)
            ]
            self._together(searches)
            for search, normal, bow in zip(searches, signed, bows, strict=True):
                found = search.place - critical * normal
                bow[:] = found if search.settled and np.linalg.norm(found) < 0.3 * critical else 0
            reaches.append([self._reach(search, critical) for search in searches])
        return np.asarray(self._values[rows] + np.array(reaches) * errors * [[-1], [1]])

    def ratios(self, groups: Sequence[Integers]) -> Floats:
        """The likelihood-ratio statistic for each group of the table's rows being zero."""
        searches = []
        for rows in groups:
            normals, triangle = np.linalg.qr(self._loadings[rows].T)
            place = normals.dot(np.linalg.solve(triangle.T, -self._values[rows]))
            searches.append(_Search(normals, place))
        starts = [search.place for search in searches]
        self._together(searches)
        rises = [
            self._lowest(search.normals, search.place if search.settled else start, True)[0]
            if self._doubtful(search)
            else search.rise
            for search, start in zip(searches, starts, strict=True)
        ]
        return np.asarray(2 * np.maximum(rises, 0))

    def _together(self, searches: list[_Search]) -> None:
        count = max(_HELD_ENTRIES // len(self._factor) ** 2, 1)
        for first in range(0, len(searches), count):
            active = searches[first : first + count]
            for _ in range(_ROUNDS):
                if not active:
                    break
                progress.note("profile", "{} searches left", len(active))
                places = np.array([search.place for search in active])
                values, gradients = self._evaluate(places)
                rises = values - self._floor
                if self._floor > 1e10:
                    # Rounding hides the rise, but with this much weight the surface is quadratic.
                    near = np.square(places).sum(axis=1) < 1e-6 * self._floor
                    rises[near] = ((gradients + self._slope) * places).sum(axis=1)[near] / 2
                active = [
                    search
                    for search, rise, gradient in zip(active, rises, gradients, strict=True)
                    if np.isfinite(rise) and search.advance(rise, gradient)
                ]

    def _coefficients(self, places: Floats) -> Floats:
        center = self._likelihood.coefficients
        return center + places.dot(self._factor.T).reshape(*places.shape[:-1], *center.shape)

    def _evaluate(self, places: Floats) -> tuple[Floats, Floats]:
        """The objective on the true scale, and its whitened gradient, at each place."""
        likelihood, points = self._likelihood, self._coefficients(places)
        if isinstance(self._objective, FirthObjective):
            results = self._objective.evaluate_all(points)
            values = np.array([point.value for point in results])
            gradients = np.array([point.gradient for point in results])
            return values * likelihood.total, gradients.dot(self._factor) * likelihood.total
        evaluate, shape = likelihood.problem.family.evaluate, points.shape[:-1]

        def visit(batch: Batch) -> tuple[Floats, Floats]:
            matrix, losses = batch.matrix.loaded(), np.empty(len(points))
            scores = matrix.matmul(points.reshape(-1, matrix.shape[1]))
            for index, own in enumerate(scores.reshape(*shape, matrix.shape[0])):
                shifted = own if batch.offset is None else own + batch.offset
                losses[index], own[...], _ = evaluate(shifted, batch.labels, batch.weights)
            return losses, matrix.rmatmul(scores)

        values, gradients = likelihood.problem.source.map_reduce(visit)
        gradients = gradients.reshape(len(places), -1).dot(self._factor)
        return values * likelihood.scale, gradients * likelihood.scale

    def _doubtful(self, search: _Search) -> bool:
        """Whether a search failed, or may have found one of several maxima."""
        objective = self._objective
        return not search.settled or (isinstance(objective, FirthObjective) and objective.exact)

    def _lowest(self, normals: Floats, place: Floats, search: bool) -> tuple[float, Floats]:
        """The least rise, and its place, with `normals.T @ place` held; NaN if none is found."""
        free = np.linalg.qr(normals, mode="complete")[0][:, normals.shape[1] :]
        objective, start = self._objective, self._coefficients(place)
        if not free.size:
            return objective.evaluate(start).value * self._likelihood.total - self._floor, place
        basis = self._factor.dot(free)
        # The place with the smallest coefficients is a start that no saturation can spoil.
        origin = self._place(0 * start)
        calm = self._coefficients(origin + normals.dot(normals.T.dot(place - origin)))
        best = None
        for begin in (start, calm):
            solution = descend(objective, WhitenedNewton(basis), begin, 1e-9, 200)
            if best is None or solution.convergence.objective < best.convergence.objective:
                best = solution
            if best.convergence.converged and not (
                search and isinstance(objective, FirthObjective)
            ):
                break
        assert best is not None
        if search and isinstance(objective, FirthObjective):
            best = highest_maximum(objective, best, basis)
        if not best.convergence.optimality < 1e-4:
            warn("a restricted fit did not converge, so its result is empty", ConvergenceWarning)
            return nan, place
        rise = best.convergence.objective * self._likelihood.total - self._floor
        return rise, self._place(best.coefficients)

    def _place(self, coefficients: Floats) -> Floats:
        likelihood = self._likelihood
        move = likelihood.objective.restrict(coefficients - likelihood.coefficients)
        if coefficients.ndim > 1:
            move = coefficients - likelihood.coefficients
            move = likelihood.objective.restrict(
                move - move[likelihood.problem.class_totals.argmax()]
            )
        return np.asarray(likelihood.root.dot(move) * sqrt(likelihood.total))

    def _reach(self, search: _Search, critical: float) -> float:
        """How many standard errors away the profile rises by `critical**2 / 2`."""
        normal = search.normals[:, 0]
        if not self._doubtful(search):
            return float(normal.dot(search.place))
        place = search.place if search.settled else critical * normal
        inside, outside, thorough = 0.0, inf, search.settled
        for _ in range(200):
            reach = float(normal.dot(place))
            rise, place = self._lowest(search.normals, place, thorough)
            if np.isnan(rise):
                return nan
            excess = sqrt(2 * max(rise, 0)) - critical
            if abs(excess) < 1e-7 or outside - inside < 1e-9 * reach:
                if thorough or not isinstance(self._objective, FirthObjective):
                    return reach
                # A higher maximum here would move the bound outwards.
                outside, thorough = inf, True
                continue
            inside, outside = (reach, outside) if excess < 0 else (inside, reach)
            slope = normal.dot(self._evaluate(place[None])[1][0])
            target = reach - (rise - critical**2 / 2) / slope if slope > 0 else inf
            if not inside < target < min(outside, 4 * reach):
                target = min((inside + outside) / 2, 4 * reach)
            place, thorough = place * (target / reach), False
        warn("a profile bound was not found, so it is empty", ConvergenceWarning)
        return nan
