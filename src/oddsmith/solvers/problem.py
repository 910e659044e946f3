"""A family summed over a source: the mean loss and its derivatives."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Floats, Integers
from oddsmith.families import SATURATION, Curvature, Family
from oddsmith.matrices import Block
from oddsmith.solvers.hessians import Submatrix, block_hessian
from oddsmith.sources import Batch, Parts, Source

THINNING = 7
_PILOT_ENTRIES = 1 << 21
_PILOT_ROWS = 2000
_OFF_CENTER = 1000.0


class Order(Enum):
    """What an evaluation gives beside the loss and its gradient."""

    GRADIENT = auto()
    CURVATURE = auto()
    HESSIAN = auto()
    ROUNDED_HESSIAN = auto()


class Derivatives(NamedTuple):
    """Means over the rows, apart from `curvature`, which pairs each block with its own."""

    loss: float
    gradient: Floats
    hessian: Floats | None = None
    curvature: Parts[tuple[Block, Curvature]] | None = None


class Reach(NamedTuple):
    """The largest move of a score. `felt` leaves out moves that stay within saturation."""

    felt: float
    whole: float


UNBOUNDED = Reach(np.inf, np.inf)


class OneClassError(ValueError):
    """A class has no weight. `missing` is its position."""

    def __init__(self, missing: int) -> None:
        super().__init__(missing)
        self.missing = missing


@dataclass(frozen=True)
class Problem:
    """Rows in the form that solvers work on.

    Coefficients have the shape `(*family.shape, n_columns)`, and are flattened in that order
    for a Hessian.

    Attributes
    ----------
    source
        The rows, with `centers` taken from the design and weights scaled to a mean of 1.
    intercept
        Whether column 0 is the column of ones.
    centers
        Zero, except for columns whose values dwarf their spread and would lose their digits.
    class_totals
        The weight of each class, before scaling.
    pilot
        A sample of a source that is not in memory, where every sample would cost a pass.
    """

    source: Source
    family: Family
    intercept: bool
    centers: Floats
    class_totals: Floats
    mean_offset: Any = 0.0
    pilot: Batch | None = None

    @staticmethod
    def prepare(source: Source, family: Family, intercept: bool) -> "Problem":
        """Survey the rows in one pass. Raises `OneClassError` if a class has no weight."""
        n_rows = source.n_rows
        size = min(max(n_rows // 10, _PILOT_ROWS), _PILOT_ENTRIES * n_rows // (source.entries or 1))
        size = 0 if source.whole else max(size, 100)

        def survey(batch: Batch) -> tuple[Floats, Any, list[Batch]]:
            # Rounding each batch's share up would let the pilot grow with the count of batches.
            count = (batch.start * size % n_rows + len(batch.labels) * size) // n_rows
            pilot = [batch.sample(count)] if count else []
            offset = 0.0 if batch.offset is None else batch.offset.sum(axis=-1)
            return family.class_totals(batch.labels, batch.weights), offset, pilot

        totals, offset, pilots = survey(source.whole) if source.whole else source.map_reduce(survey)
        if not totals.all():
            raise OneClassError(int(totals.argmin()))
        rows = source.whole or Batch.stack(pilots)
        centers = _centers(rows.matrix) if intercept else np.zeros(source.n_columns)
        mean_weight = float(totals.sum()) / source.n_rows

        def conditioned(batch: Batch) -> Batch:
            weights = None if batch.weights is None else batch.weights / mean_weight
            return batch._replace(matrix=batch.matrix.shifted(centers), weights=weights)

        if rows.weights is not None or centers.any():
            source = source.map(conditioned)
        pilot = conditioned(rows) if pilots else None
        return Problem(source, family, intercept, centers, totals, offset / source.n_rows, pilot)

    def __getstate__(self) -> dict[str, Any]:
        """A function that merely mentions a problem must not carry the pilot to a worker."""
        return vars(self) | {"pilot": None}

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.family.shape, self.source.n_columns)

    @property
    def n_scores(self) -> int:
        return self.family.shape[0] if self.family.shape else 1

    @property
    def at_hand(self) -> Batch:
        """All the rows if they are in memory, else the pilot sample."""
        rows = self.source.whole or self.pilot
        assert rows is not None
        return rows

    def null_coefficients(self) -> Floats:
        """A start that uses the intercept alone."""
        coefficients = np.zeros(self.shape)
        if self.intercept:
            coefficients[..., 0] = self.family.null_scores(self.class_totals) - self.mean_offset
        return coefficients

    def uncentered(self, coefficients: Floats) -> Floats:
        """The same scores in terms of the columns as they were given."""
        result = coefficients.copy()
        result[..., 0] -= coefficients.dot(self.centers)
        return result

    def centered(self, coefficients: Floats) -> Floats:
        """The inverse of `uncentered`."""
        result = coefficients.copy()
        result[..., 0] += coefficients.dot(self.centers)
        return result

    def columns(self, index: Integers) -> "Problem":
        """The problem on the columns `index`, which keep the intercept if there is one."""
        pilot = self.pilot and self.pilot.with_matrix(self.pilot.matrix.columns(index))
        source = self.source.columns(index)
        return replace(self, source=source, centers=self.centers[index], pilot=pilot)

    def on(self, rows: Batch) -> "Problem":
        """The problem on a sample of its own rows, whose weights stay as they are."""
        return replace(self, source=Source.of(rows), pilot=None)

    def thinned(self) -> "Problem":
        """The problem on a seventh of its rows, which are in memory."""
        rows = self.at_hand
        if not rows.matrix.is_column_major:
            return self.on(rows.rows(slice(THINNING // 2, None, THINNING)))
        # Single rows of such a matrix would each cost a cache line for every column.
        runs = np.arange(0, len(rows.labels) - 15, THINNING * 16)
        return self.on(rows.rows((runs[:, None] + np.arange(16)).ravel()))

    def derivatives(self, coefficients: Floats, order: Order = Order.GRADIENT) -> Derivatives:
        """One pass over the rows."""
        evaluate, n_rows = self.family.evaluate, self.source.n_rows

        def visit(batch: Batch) -> tuple[Any, ...]:
            matrix = batch.matrix.loaded()
            scores = matrix.matmul(coefficients)
            if batch.offset is not None:
                scores += batch.offset
            loss, residuals, curvature = evaluate(
                scores, batch.labels, batch.weights, order is not Order.GRADIENT
            )
            gradient = matrix.rmatmul(residuals)
            if curvature is None or order is Order.CURVATURE:
                return loss, gradient, curvature and (batch.matrix, curvature)
            return loss, gradient, block_hessian(matrix, curvature, order is not Order.HESSIAN)

        if order is Order.CURVATURE:
            visited = self.source.parts.map(visit)
            loss, gradient = visited.map_reduce(lambda result: result[:2], light=True)
            kept = visited.map(lambda result: result[2], light=True)
            return Derivatives(loss / n_rows, gradient / n_rows, None, kept)
        source = self.source if order is Order.GRADIENT else self._coarse
        loss, gradient, hessian = source.map_reduce(visit)
        hessian = None if hessian is None else hessian / np.float64(n_rows)
        return Derivatives(loss / n_rows, gradient / n_rows, hessian)

    def hessian(
        self, coefficients: Floats, rounded: bool = False, chosen: Integers | None = None
    ) -> Floats:
        """The mean loss's Hessian, perhaps in single precision or for some coefficients."""
        family, part = self.family, None
        if chosen is not None:
            part = Submatrix(chosen, self.shape, self.at_hand.matrix.is_dense)

        def visit(batch: Batch) -> Floats:
            matrix = batch.matrix.rounded() if rounded else batch.matrix.loaded()
            curvature = row_curvature(family, batch.with_matrix(matrix), coefficients)
            return (part.of_block if part else block_hessian)(matrix, curvature)

        total = self._coarse.map_reduce(visit)
        return (part.picked(total) if part else total) / np.float64(self.source.n_rows)

    def reaches(self, coefficients: Floats, *steps: tuple[Floats, float]) -> list[Reach]:
        """How far each step moves any score, from one pass.

        Each step comes with a reach that is short enough, up to which a bound will do.
        """
        stacked = np.array([step for step, _ in steps])

        def one(batch: Batch, moves: Floats, enough: float) -> tuple[float, float]:
            largest = float(np.abs(moves).max(initial=0.0))
            if largest <= enough:
                return largest, largest
            before = batch.scores(coefficients)
            ends = np.array([before, before + moves])
            if moves.ndim > 1:
                ends -= ends.max(axis=1, keepdims=True)
            ends.clip(-2 * SATURATION, 2 * SATURATION, out=ends)
            felt = float(np.abs(ends[1] - ends[0]).max())
            return (felt, largest) if largest < np.inf else (np.inf, np.inf)

        def visit(batch: Batch) -> Floats:
            batch = batch.loaded()
            if batch.matrix.is_dense:
                moves = batch.matrix.matmul(stacked.reshape(-1, stacked.shape[-1]))
                moves = moves.reshape(*stacked.shape[:-1], moves.shape[-1])
            else:
                moves = np.array([batch.matrix.matmul(step) for step in stacked])
            return np.array(
                [one(batch, own, step[1]) for own, step in zip(moves, steps, strict=True)]
            )

        largest = self.source.map_reduce(visit, lambda left, right: np.maximum(left, right))
        return [Reach(*pair) for pair in largest.tolist()]

    @cached_property
    def _coarse(self) -> Source:
        """The source in blocks long enough for a Gram matrix to repay its own size."""
        width = self.source.n_columns
        return self.source if width < 128 else self.source.resplit(max(1 << 18, 2 * width * width))


def row_curvature(family: Family, batch: Batch, coefficients: Floats) -> Curvature:
    scores = batch.scores(coefficients).astype(np.float64, copy=False)
    curvature = family.evaluate(scores, batch.labels, batch.weights, True).curvature
    assert curvature is not None
    return curvature


def stacked_terms(family: Family, batch: Batch, scores: Floats) -> tuple[Floats, Floats]:
    """Several points' summed losses and gradients. Their `scores` lack the offset, and are spent.

    Scores and gradients have one row for each score of each point.
    """
    scores = np.ascontiguousarray(scores)
    count = len(scores) // prod(family.shape)
    stacked = scores.reshape(count, *family.shape, len(batch.labels))
    if batch.offset is not None:
        stacked += batch.offset
    return family.losses(stacked, batch.labels, batch.weights), batch.matrix.rmatmul(scores)


def _centers(matrix: Block) -> Floats:
    """The medians of columns that lie far from zero for their spread, from a few rows."""
    n_rows, width = matrix.shape
    count = 32 if width < 10_000 else 5
    values = matrix.rows(slice(0, None, -(-n_rows // count))).to_dense()
    if width > 1000:
        # Most columns of a wide design are mostly zero, and sorting them all would be slow.
        centers, full = np.zeros(width), np.count_nonzero(values, axis=0) > len(values) // 2
        centers[full] = _far_medians(values[:, full])
        return centers
    return _far_medians(values)


def _far_medians(values: Floats) -> Floats:
    values = np.sort(values, axis=0)
    quarter = len(values) // 4
    medians = values[len(values) // 2]
    spreads = values[-1 - quarter] - values[quarter]
    # Without a visible spread, only a large value counts: an indicator is left alone.
    far = np.abs(medians) > _OFF_CENTER * (spreads + (spreads == 0))
    return np.where(far & np.isfinite(medians), medians, 0.0)
