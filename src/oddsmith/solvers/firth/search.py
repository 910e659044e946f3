"""The search among the maxima of Firth's objective.

The determinant is a sum over sets of rows, and each set has its own concave objective. So rival
maxima differ in which rows are unsaturated: a far outlier, or the rows beside a separating plane.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.families import SATURATION
from oddsmith.solvers.descent import descend
from oddsmith.solvers.firth.direction import WhitenedNewton
from oddsmith.solvers.firth.objective import FirthObjective, FirthPoint
from oddsmith.solvers.firth.scouts import Scouts
from oddsmith.solvers.geometry import column_scales, row_sizes
from oddsmith.solvers.information import variances_and_tilts
from oddsmith.solvers.problem import Order
from oddsmith.solvers.results import Solution
from oddsmith.sources import Batch
from oddsmith.sources.source import short_spans

_LOOSE_VARIANCE = 0.7
_FLAT = 0.7
_FAR = 5.0
_ROUNDS = 10
_SCOUT_WORK = 2e6
_DECISIVE = 0.4
_MOST_SCOUTS = 64


class Search:
    """Looks for a higher maximum than a given one."""

    def __init__(self, objective: FirthObjective, tolerance: float) -> None:
        self._objective, self._tolerance = objective, tolerance

    def highest(self, found: Solution, basis: Floats | None = None) -> Solution:
        """`found`, continued to the highest maximum in reach, along the columns of `basis`."""
        objective = self._objective
        for _ in range(_ROUNDS):
            point = objective.evaluate(found.coefficients, Order.HESSIAN)
            if not isinstance(point, FirthPoint) or not self.is_loose(point.factor):
                break
            margin = 1e-7 * objective.share + 1e-12 * point.value
            for start in self._starts(point, basis):
                rival = descend(objective, WhitenedNewton(basis), start, self._tolerance, 200)
                if rival.convergence.objective < point.value - margin:
                    found = found.then(rival)
                    break
            else:
                break
        return found

    def is_loose(self, factor: Floats) -> bool:
        """Whether a score is so uncertain that the determinant could outweigh the likelihood.

        `factor` is a point's: the inverse root of the mean information.
        """
        largest = self._objective.problem.source.map_reduce(
            lambda batch: float(_variances(batch, factor).max(initial=0.0)), max
        )
        return largest * self._objective.share > _LOOSE_VARIANCE

    def _starts(self, point: FirthPoint, basis: Floats | None) -> Iterator[Floats]:
        objective = self._objective
        factor, free = point.factor * np.sqrt(objective.share), len(point.root)
        if basis is not None:
            moves = point.root.dot(basis if objective.movable is None else basis[objective.movable])
            factor, free = factor.dot(np.linalg.qr(moves, mode="complete")[0]), basis.shape[1]
        here, allowed = point.coefficients, factor[:, :free]
        if self._tempered is not None:
            yield descend(self._tempered, WhitenedNewton(basis), here, 1e-2, 40).coefficients
            yield from self._pulled_in(here, factor, allowed)
        if (scouts := self._scouts(point, factor, free)) is not None:
            count = min(int(_SCOUT_WORK / scouts.white.size / len(scouts.white)), _MOST_SCOUTS)
            assert point.hessian is not None
            calm = -here.dot(point.hessian).dot(allowed) / objective.share
            if (place := scouts.best(scouts.starts(calm, count))) is not None:
                yield here + allowed.dot(place)

    @cached_property
    def _tempered(self) -> FirthObjective | None:
        """The objective with far rows weighted down until they trap no climb, if there are any."""
        problem = self._objective.problem
        scales = column_scales(problem)
        far = _FAR * np.median(row_sizes(problem.at_hand.sample(500).matrix, scales))

        def sizes(batch: Batch) -> Floats:
            spans = short_spans(*batch.matrix.shape)
            return np.concatenate([[], *(row_sizes(batch.matrix.rows(s), scales) for s in spans)])

        def tempered(batch: Batch) -> Batch:
            # A row bends the determinant in proportion to the fourth power of its size.
            ratios = sizes(batch) / far
            shares = np.where(ratios > 1, (_FAR * ratios) ** -4.0, 1.0)
            return batch._replace(weights=shares * batch.row_weights)

        if problem.source.map_reduce(lambda batch: sizes(batch).max(initial=0.0), max) <= far:
            return None
        source = problem.source.map(tempered)
        return FirthObjective(replace(problem, source=source), self._objective.redundant)

    def _pulled_in(self, here: Floats, factor: Floats, allowed: Floats) -> list[Floats]:
        """Starts that unsaturate a row, where the determinant may gain more than the loss does."""
        scale = self._scale

        def visit(batch: Batch) -> list[tuple[float, Floats]]:
            scores, variances = batch.scores(here), _variances(batch, allowed)
            room = batch.row_weights * scale * (0.25 - variances_and_tilts(scores)[0])
            gains = 1.5 * np.log1p(room * _variances(batch, factor)) - scores**2 / variances
            starts = []
            for row in np.argsort(-np.nan_to_num(gains))[:3]:
                if gains[row] > 1 and abs(scores[row]) > 4:
                    axis = batch.matrix.rows(slice(row, row + 1)).matmul(allowed.T)[:, 0]
                    move = allowed.dot(axis) * scores[row] / variances[row]
                    starts.append((gains[row], here - move))
            return starts

        found = self._objective.problem.source.map_reduce(visit)
        return [start for _, start in sorted(found, key=lambda pair: -pair[0])[:3]]

    @property
    def _scale(self) -> float:
        return 1 / self._objective.share / self._objective.problem.source.n_rows

    def _scouts(self, point: FirthPoint, factor: Floats, free: int) -> Scouts | None:
        """The unsaturated rows, if they are few and the maximum is flat or rests on one."""
        objective, here, width = self._objective, point.coefficients, factor.shape[1]
        source, most = objective.problem.source, _SCOUT_WORK / width**2
        if source.n_rows > most:
            source = source.where(lambda b: np.flatnonzero(np.abs(b.scores(here)) < SATURATION))
            if source.n_rows > most:
                return None

        def visit(batch: Batch) -> list[Floats]:
            white = batch.matrix.matmul(factor.T)
            return [np.vstack([white, batch.scores(here), batch.labels, batch.row_weights])]

        rows = np.concatenate(source.map_reduce(visit), axis=1)
        scouts = Scouts(rows[:-3], free, rows[-3], rows[-2], rows[-1] * self._scale)
        flat = not point.exact or np.linalg.eigvalsh(point.bend)[0] < _FLAT
        return scouts if flat or scouts.leverages.max() > _DECISIVE else None


def _variances(batch: Batch, factor: Floats) -> Floats:
    spans = short_spans(len(batch.labels), factor.shape[1])
    parts = [np.square(batch.matrix.rows(span).matmul(factor.T)).sum(axis=0) for span in spans]
    return np.concatenate([[], *parts])
