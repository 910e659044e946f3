"""An exact verdict on separation, by linear programs on a growing subset of the rows.

A *margin* is a row's score for a class that it has, less its score for another. The data are
separated when some direction makes no margin negative and at least one positive.
"""

from typing import Any, NamedTuple

import numpy as np

from oddsmith import progress
from oddsmith.arrays import Array, Floats, Integers
from oddsmith.solvers.geometry import column_scales, explicit, row_sizes
from oddsmith.solvers.objective import Objective
from oddsmith.solvers.problem import Problem
from oddsmith.solvers.results import Separation
from oddsmith.sources import Batch

_ZERO_MARGIN = 1e-12
_POSITIVE_MARGIN = 1e-10
_MAGNIFIED = 1e3
_ELIMINATED_UP_TO = 8
_NARROWED_UP_TO = 16
_LARGE_PROGRAM = 1000
_PROGRAM_SECONDS = 60.0


class UndecidedError(ArithmeticError):
    """A linear program could not be solved within its limits."""


class _Margins(NamedTuple):
    """A survey of all the margins along a direction.

    `open_sum` adds up the constraints whose margins are not positive, and `worst` holds those
    with the smallest margins, which are `smallest`.
    """

    n_open: int
    n_positive: int
    open_sum: Floats
    smallest: Floats
    worst: Any


def find_separation(objective: Objective, hint: Floats) -> Separation:
    """The verdict for the directions that no penalty or bound closes.

    `hint` is where a solver had got to. It only decides which rows are looked at first.
    """
    problem = objective.problem
    free = np.setdiff1d(np.flatnonzero(objective.penalty.free), objective.redundant)
    if len(free) <= problem.intercept:
        return Separation(None, [])
    search = _Search(objective, free)
    own = hint[..., free]
    if (
        own.size > _LARGE_PROGRAM
        and not search.separates_all(own)
        and (lone := search.lone_columns())
    ):
        return Separation("quasi", free[lone].tolist())
    margins, direction = search.widest(own)
    if not margins.n_positive:
        return Separation(None, [])
    kind = "quasi" if margins.n_open else "complete"
    sizes = np.ptp(direction, axis=0) if direction.ndim > 1 else np.abs(direction)
    sizes = sizes * search.spreads()
    order = np.argsort(-sizes[problem.intercept :], kind="stable") + problem.intercept
    ranked = free[order[sizes[order] > 1e-9 * sizes[order[0]]]].tolist()
    return Separation(kind, sorted(_narrowed(objective, ranked, margins.n_positive, hint)))


def _narrowed(objective: Objective, ranked: list[int], n_positive: int, hint: Floats) -> list[int]:
    """A short list from `ranked` that separates as many rows as all the columns do."""

    def suffices(columns: list[int]) -> bool:
        index = np.array([0] * objective.problem.intercept + sorted(columns))
        try:
            return _Search(objective, index).widest(hint[..., index])[0].n_positive >= n_positive
        except UndecidedError:
            return False

    count = 1
    while count < min(len(ranked), _NARROWED_UP_TO + 1):
        if suffices(ranked[:count]):
            ranked = ranked[:count]
        count *= 2
    if len(ranked) <= _ELIMINATED_UP_TO:
        for column in ranked[::-1]:
            rest = [other for other in ranked if other != column]
            if rest and suffices(rest):
                ranked = rest
    return ranked


class _Search:
    """Separating directions within some columns, in units of the columns' scales."""

    def __init__(self, objective: Objective, columns: Integers) -> None:
        problem = objective.problem
        self.problem = problem if len(columns) == problem.shape[-1] else problem.columns(columns)
        self.scales = column_scales(self.problem)
        bounds = objective.penalty.columns(columns).bounds or np.array([-np.inf, np.inf])
        self.box = [
            np.broadcast_to(np.where(np.isfinite(bound), 0.0, end), self.problem.shape)
            for bound, end in zip(bounds, (-1.0, 1.0), strict=True)
        ]
        self.batch_size = 200 + 4 * int(np.prod(self.problem.shape))

    def spreads(self) -> Floats:
        """How much each column varies, in its units. One that hardly does explains little."""
        sample = self.problem.at_hand.sample(2000).matrix
        shares = np.full(sample.shape[0], 1 / sample.shape[0])
        variances = sample.gram_diagonal(shares) - sample.rmatmul(shares) ** 2
        spreads: Floats = np.sqrt(np.maximum(variances, 0)) / self.scales
        return np.where(spreads > 0, spreads, 1.0)

    def separates_all(self, hint: Floats) -> bool:
        """Whether `hint` itself makes every margin positive, beyond the rounding of its terms."""
        hint = np.where(hint > 0, self.box[1], -self.box[0]) * hint
        scales = 1 / np.abs(np.atleast_2d(hint)).max(axis=0)
        return not _survey(self.problem, scales, hint * np.nan_to_num(scales, posinf=0.0), 0).n_open

    def lone_columns(self) -> list[int]:
        """Unbounded columns of one sign that are zero throughout some class, and so separate."""
        count = self.problem.family.n_classes

        def visit(batch: Batch) -> tuple[Floats, Floats]:
            labels, values = batch.labels, explicit(batch.matrix)
            has = (
                np.eye(count)[labels]
                if self.problem.family.shape
                else np.c_[labels < 1, labels > 0]
            )
            return (values > 0).T @ (has * 1.0), (values < 0).T @ (has * 1.0)

        above, below = self.problem.source.map_reduce(visit)
        is_open = np.atleast_2d(self.box[1] - self.box[0])[0] == 2
        one_sign = above.any(axis=1) != below.any(axis=1)
        return np.flatnonzero(is_open & one_sign & ~(above + below).all(axis=1)).tolist()

    def widest(self, hint: Floats) -> tuple[_Margins, Floats]:
        """A direction that makes as many margins positive as any can, and its survey."""
        from scipy import sparse

        is_complete = self.separates_all(hint)
        hint = hint * self.scales
        hint = (hint / (np.abs(hint).max() or 1)).clip(*self.box)
        survey = _survey(self.problem, self.scales, hint, 0 if is_complete else self.batch_size)
        if is_complete:
            return survey._replace(n_open=0, n_positive=survey.n_open + survey.n_positive), hint
        constraints = survey.worst
        total = np.zeros_like(hint)
        reached = _survey(self.problem, self.scales, total, 0)
        while reached.n_open:
            progress.note("solver", "checking separation on {:,} rows", constraints.shape[0])
            direction = self._program(constraints, reached.open_sum)
            if np.vdot(direction, reached.open_sum) <= _POSITIVE_MARGIN:
                break
            survey = _survey(self.problem, self.scales, direction, self.batch_size)
            if survey.smallest.min() < -_ZERO_MARGIN:
                enforced = (constraints @ direction.ravel()).min()
                if survey.smallest.min() >= 2 * min(enforced, 0):
                    raise UndecidedError("rounding hides whether the classes overlap")
                constraints = sparse.vstack([constraints, survey.worst], format="csr")
                continue
            widened = _survey(self.problem, self.scales, total + direction, 0)
            if widened.n_positive <= reached.n_positive:
                break
            total, reached = total + direction, widened
        return reached, total

    def _program(self, constraints: Any, gain: Floats) -> Floats:
        """The direction in the box that gains most while keeping `constraints` non-negative."""
        from scipy.optimize import linprog

        result = linprog(
            -gain.ravel() / (np.abs(gain).max() or 1) * _MAGNIFIED,
            A_ub=-_MAGNIFIED * constraints,
            b_ub=np.zeros(constraints.shape[0]),
            bounds=np.column_stack([end.ravel() for end in self.box]),
            options={
                "primal_feasibility_tolerance": 1e-10,
                "dual_feasibility_tolerance": 1e-9,
                "time_limit": _PROGRAM_SECONDS,
            },
        )
        if not result.success:
            raise UndecidedError(result.message)
        direction: Floats = result.x.reshape(gain.shape)
        return direction


def _survey(problem: Problem, scales: Floats, direction: Floats, keep: int) -> _Margins:
    """One pass over the margins, each relative to the size of its row."""
    from scipy import sparse

    def smallest(values: Floats) -> Integers:
        return (
            np.argpartition(values, keep)[:keep] if keep < len(values) else np.arange(len(values))
        )

    def visit(batch: Batch) -> _Margins:
        matrix = batch.matrix.loaded()
        sizes = row_sizes(matrix, scales)
        rows, own, other = _comparisons(batch.labels, direction.shape[:-1])
        scores = np.atleast_2d(matrix.matmul(direction / scales)) / sizes
        if direction.ndim == 1:
            scores = np.concatenate([0 * scores, scores])
        margins = scores[own, rows] - scores[other, rows]
        is_open = margins <= _POSITIVE_MARGIN
        pulls = np.bincount(own * len(sizes) + rows, is_open, scores.size)
        pulls -= np.bincount(other * len(sizes) + rows, is_open, scores.size)
        n_scores = len(np.atleast_2d(direction))
        open_sum = matrix.rmatmul(pulls.reshape(scores.shape)[-n_scores:] / sizes) / scales
        picked = smallest(margins)
        features = matrix.rows(rows[picked]).to_sparse().multiply(1 / scales)
        contrasts = [
            ((own[picked] == k) * 1.0 - (other[picked] == k)) / sizes[rows[picked]]
            for k in range(len(scores) - n_scores, len(scores))
        ]
        worst = sparse.hstack([features.multiply(c[:, None]) for c in contrasts], format="csr")
        worst.eliminate_zeros()
        n_open = int(is_open.sum())
        open_sum = open_sum.reshape(direction.shape)
        return _Margins(n_open, len(margins) - n_open, open_sum, margins[picked], worst)

    def combine(left: _Margins, right: _Margins) -> _Margins:
        margins = np.concatenate([left.smallest, right.smallest])
        picked = smallest(margins)
        return _Margins(
            left.n_open + right.n_open,
            left.n_positive + right.n_positive,
            left.open_sum + right.open_sum,
            margins[picked],
            sparse.vstack([left.worst, right.worst], format="csr")[picked],
        )

    return problem.source.resplit(1 << 20).map_reduce(visit, combine)


def _comparisons(labels: Array, shape: tuple[int, ...]) -> tuple[Integers, Integers, Integers]:
    """For each margin, its row, the class that the row has, and the class it is held against."""
    if not shape:
        own, rows = np.nonzero(np.stack([labels < 1, labels > 0]))
        return rows, own, 1 - own
    other, rows = np.nonzero(np.arange(shape[0])[:, None] != labels)
    return rows, labels[rows], other
