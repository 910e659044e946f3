"""The likelihood away from its maximum: profile intervals and likelihood-ratio statistics.

All walks first advance together by quasi-Newton steps, a pass or two for each round. One that
does not settle is redone alone, by Newton's method with a line search.
"""

from collections.abc import Callable, Sequence
from math import inf, nan, sqrt

import numpy as np

from oddsmith import progress
from oddsmith.arrays import Floats, Integers, spans
from oddsmith.errors import ConvergenceWarning, warn
from oddsmith.inference.estimates import Estimates, row_lengths
from oddsmith.inference.likelihood import Likelihood
from oddsmith.inference.surface import Surface
from oddsmith.solvers.descent import descend
from oddsmith.solvers.firth.direction import WhitenedNewton
from oddsmith.solvers.firth.objective import FirthObjective
from oddsmith.solvers.firth.search import Search
from oddsmith.solvers.quasi_newton import Secant, secant_solve

_ROUNDS = 25
_SETTLED = 1e-3
_TOLERANCE = 1e-8
_SEARCHED_WORK = 2e7
_HELD_ENTRIES = 1 << 23


class _Walk:
    """A quasi-Newton walk to the lowest place at which `normals.T @ place` is given.

    With a `height`, there is one normal, and the walk goes along it until it has risen so far.
    """

    def __init__(self, normals: Floats, place: Floats, height: float | None = None) -> None:
        self.normals, self.place, self.height = normals, place, height
        self.rise, self.settled = nan, False
        self._secants: list[Secant] = []
        self.last: tuple[Floats, Floats] | None = None

    def advance(self, rise: float, gradient: Floats, settled: float) -> bool:
        """Take a step from the place just evaluated. Says whether to go on."""
        if self.last is not None:
            move, change = self.place - self.last[0], gradient - self.last[1]
            if (curvature := move.dot(change)) > 1e-8 * move.dot(move):
                self._secants.append((move, change, curvature))
        self.last = self.place, gradient
        rows = np.vstack([gradient, self.normals.T])
        solved = secant_solve(self._secants, rows, np.asarray, lambda a, b: a.dot(b)[:, None])
        newton, across = solved[0], solved[1:].T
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
        # A large statistic needs no more digits than a small one.
        self.settled = size < settled * (1 if self.height else sqrt(max(self.rise, 1)))
        return not self.settled and size < 1e6


def _walk_all(
    walks: list[_Walk], evaluate: Callable[[Floats], tuple[Floats, Floats]], settled: float
) -> None:
    for walk in walks:
        walk.settled, walk.last = False, None
    for _ in range(_ROUNDS):
        if not walks:
            return
        progress.note("profile", "{} restricted fits left", len(walks))
        rises, gradients = evaluate(np.array([walk.place for walk in walks]))
        walks = [
            walk
            for walk, rise, gradient in zip(walks, rises, gradients, strict=True)
            if np.isfinite(rise) and walk.advance(rise, gradient, settled)
        ]


class Profiler:
    """Restricted maxima of the likelihood, with the whole model's penalty under Firth."""

    def __init__(self, likelihood: Likelihood, estimates: Estimates, firth: bool) -> None:
        self._surface = Surface(likelihood, firth)
        self._values, self._loadings = estimates.values, estimates.loadings
        objective = self._surface.objective
        self._rivals = (
            Search(objective, _TOLERANCE) if isinstance(objective, FirthObjective) else None
        )
        source = objective.problem.source
        self._rugged = (
            self._rivals is not None
            and source.n_rows * source.n_columns**3 <= _SEARCHED_WORK
            and self._rivals.is_loose(likelihood.factor * sqrt(likelihood.total))
        )

    def intervals(self, rows: Integers, critical: float, tested: bool) -> Floats:
        """The lower and upper bounds of the table's `rows`, at `critical` standard errors.

        A third row has the `ratios` of each if `tested`, which share the passes, or else NaN.
        """
        errors = row_lengths(self._loadings[rows])
        normals = self._loadings[rows] / errors[:, None]
        walks = [
            _Walk(normal[:, None], critical * normal, critical**2 / 2)
            for normal in (*-normals, *normals)
        ]
        ratios = self.ratios(list(rows[:, None]) if tested else [], walks)
        reaches = np.reshape([self._reach(walk, critical) for walk in walks], (2, -1))
        bounds = self._values[rows] + reaches * errors * [[-1], [1]]
        return np.vstack([bounds, ratios if tested else rows * nan])

    def ratios(self, groups: Sequence[Integers], company: Sequence[_Walk] = ()) -> Floats:
        """The likelihood-ratio statistic for each group of the table's rows being zero."""
        walks = []
        for rows in groups:
            normals, triangle = np.linalg.qr(self._loadings[rows].T)
            place = normals.dot(np.linalg.solve(triangle.T, -self._values[rows]))
            walks.append(_Walk(normals, place))
        starts = [walk.place for walk in walks]
        self._together([*company, *walks])
        rises = [
            self._lowest(walk.normals, walk.place if walk.settled else start, True)[0]
            if self._rugged or not walk.settled
            else walk.rise
            for walk, start in zip(walks, starts, strict=True)
        ]
        return np.asarray(2 * np.maximum(rises, 0))

    def _together(self, walks: list[_Walk]) -> None:
        # Firth's penalty needs a matrix for each place.
        surface, count = self._surface, max(_HELD_ENTRIES // self._loadings.shape[1] ** 2, 1)
        count = count if self._rivals else 256
        for span in spans(len(walks), count):
            group = walks[span]
            if surface.repays_sketch(len(walks)):
                _walk_all(group, surface.sketch, 10 * _SETTLED)
            _walk_all(group, surface.evaluate, _SETTLED)

    def _lowest(self, normals: Floats, place: Floats, thorough: bool) -> tuple[float, Floats]:
        """The least rise, and its place, with `normals.T @ place` held; NaN if none is found."""
        surface, objective = self._surface, self._surface.objective
        free = np.linalg.qr(normals, mode="complete")[0][:, normals.shape[1] :]
        start = surface.coefficients(place)
        if not free.size:
            return surface.rise(objective.evaluate(start).value), place
        basis = surface.factor.dot(free)
        # The allowed place nearest to all scores being zero is a start that is least saturated.
        origin = surface.place(0 * start)
        calm = surface.coefficients(origin + normals.dot(normals.T.dot(place - origin)))
        best = descend(objective, WhitenedNewton(basis), start, _TOLERANCE, 200)
        if not best.convergence.converged:
            other = descend(objective, WhitenedNewton(basis), calm, _TOLERANCE, 200)
            best = min(other, best, key=lambda solution: solution.convergence.objective)
        if thorough and self._rivals is not None:
            best = self._rivals.highest(best, basis)
        if not best.convergence.optimality < 1e-4:
            warn("a restricted fit did not converge, so its result is empty", ConvergenceWarning)
            return nan, place
        return surface.rise(best.convergence.objective), surface.place(best.coefficients)

    def _reach(self, walk: _Walk, critical: float) -> float:
        """How many standard errors away the profile rises by `critical**2 / 2`."""
        normal = walk.normals[:, 0]
        if walk.settled and not self._rugged:
            return float(normal.dot(walk.place))
        place = walk.place if walk.settled else critical * normal
        inside, outside, thorough = 0.0, inf, walk.settled
        anchor = None
        for _ in range(200):
            reach = float(normal.dot(place))
            rise, place = self._lowest(walk.normals, place, thorough)
            if np.isnan(rise):
                return nan
            excess = sqrt(2 * max(rise, 0)) - critical
            if excess > 1e-7 and anchor is not None and outside - inside < 1e-9 * reach:
                place, outside = anchor, inf
                continue
            if abs(excess) < 1e-7 or outside - inside < 1e-9 * reach:
                if thorough or self._rivals is None:
                    return reach
                # A higher maximum here would move the bound outwards.
                outside, thorough = inf, True
                continue
            if excess < 0:
                inside, anchor = reach, place
            else:
                outside = reach
            slope = normal.dot(self._surface.evaluate(place[None])[1][0])
            target = reach - (rise - critical**2 / 2) / slope if slope > 0 else inf
            if not inside < target < min(outside, 4 * reach):
                target = min((inside + outside) / 2, 4 * reach)
            # A place outside may lie on a worse ridge, so go on from the last one inside.
            place = place * (target / reach) if anchor is None else anchor * (target / inside)
            thorough = False
        warn("a profile bound was not found, so it is empty", ConvergenceWarning)
        return nan
