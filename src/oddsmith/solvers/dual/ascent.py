"""A start for a binary ridge on short sparse rows, such as tf-idf.

Each row keeps a probability of its own, and the coefficients are the sum of the rows' residuals
over the penalty. A sweep costs about one product with the Hessian and gains as much as four, but
runs on one thread. It works in single precision, and Newton's method finishes and judges the fit.
"""

import numpy as np

from oddsmith import progress
from oddsmith.arrays import Floats, Integers
from oddsmith.matrices import Sparse, WithIntercept
from oddsmith.solvers.objective import Objective
from oddsmith.solvers.problem import Problem
from oddsmith.threads import thread_map

_ENTRIES = range(100_000, 8_000_000)
"""Fewer entries do not repay loading Numba, and more are slow to read in a random order."""

_LEAST_PULL, _MOST_PULL = 0.5, 150.0
"""A typical row's pull on its own score. Outside this range, conjugate gradients are quicker."""

_LIFT = 0.1
_MAX_SWEEPS = 30
_RUN = 3
_NEAR = 0.01


def dual_start(objective: Objective, tolerance: float) -> Floats | None:
    """Coefficients near the optimum, or None where sweeps would be slow to find them."""
    problem, batch = objective.problem, objective.problem.source.whole
    if batch is None or problem.family.shape or batch.matrix.entries not in _ENTRIES:
        return None
    matrix = batch.matrix.features if isinstance(batch.matrix, WithIntercept) else batch.matrix
    ridge, n_rows = objective.penalty.l2[problem.intercept :], matrix.shape[0]
    if not isinstance(matrix, Sparse) or matrix.shape[1] != len(ridge):
        return None
    if not 0 < ridge.min() == ridge.max() or len(ridge) < 2 * n_rows:
        return None
    from oddsmith.solvers.dual.kernels import round_rows

    starts, indices, values = matrix.unsigned
    rounded, squares = np.empty(len(values), np.float32), np.empty(n_rows)
    thread_map(
        lambda half: round_rows(starts[half.start :], values, rounded, squares[half]),
        [slice(0, n_rows // 2), slice(n_rows // 2, None)],
    )
    pulls = batch.row_weights / (ridge[0] * n_rows)
    lift = _LIFT / float(pulls.mean()) * problem.intercept
    own_pulls = pulls * (squares + lift)
    if not (_LEAST_PULL <= own_pulls.mean() <= _MOST_PULL and own_pulls.max() <= 10 * _MOST_PULL):
        return None
    offsets = np.zeros(n_rows) if batch.offset is None else batch.offset
    scores = np.log((batch.labels + 0.02) / (1.02 - batch.labels))
    rows = np.column_stack([scores, batch.labels, offsets, pulls, own_pulls])
    spans = np.column_stack([starts[:-1], starts[1:]])
    return _swept(problem, (spans, indices, rounded), rows, lift, tolerance)


def _swept(
    problem: Problem,
    matrix: tuple[Integers, Integers, Floats],
    rows: Floats,
    lift: float,
    tolerance: float,
) -> Floats | None:
    """The coefficients after some sweeps, if those came near the optimum."""
    from oddsmith.solvers.dual.kernels import sweep_rows

    (spans, indices, rounded), n_rows = matrix, len(rows)
    labels, _, pulls, own_pulls = rows[:, 1:].T.copy()
    slopes = np.zeros(problem.source.n_columns - problem.intercept, np.float32)
    random = np.random.default_rng(0)
    intercept, imbalance, gains = problem.null_coefficients()[0], 0.0, []
    for sweep in range(_MAX_SWEEPS):
        progress.note("solver", "dual sweep {}", sweep)
        # Neighbouring rows are quicker to read, but long runs of them converge slowly.
        order = (random.permutation(np.arange(0, n_rows, _RUN))[:, None] + np.arange(_RUN)).ravel()
        order = order[order < n_rows]
        if sweep > 1:
            # A row of little curvature hardly moves the others, and can wait for its turn.
            sway = own_pulls * rows[:, 1] * (1 - rows[:, 1])
            sway /= min(1.5 * sway.mean(), 1.5)
            sway[sweep % 3 :: 3] = 1
            order = order[(sway > random.random(n_rows))[order]]
        # The intercept has no penalty, so it moves on by what the residuals still sum to.
        intercept += imbalance
        chosen = rows.take(order, axis=0)
        chosen[:, 2] += intercept
        shift, gain = sweep_rows(spans.take(order, axis=0), indices, rounded, chosen, slopes, lift)
        rows[order, 0], rows[order, 1] = chosen[:, 0], chosen[:, 1]
        intercept, imbalance = intercept + shift, imbalance + shift
        gains.append(gain)
        loss = pulls.dot(np.abs(rows[:, 1] - labels))
        is_stuck = sweep > 4 and not gain < gains[-4] / 2
        if is_stuck or (sweep and abs(gain) <= 30 * tolerance**2 * loss):
            break
    if not abs(gain) < _NEAR * loss:
        return None
    return np.concatenate([[intercept][: problem.intercept], slopes], dtype=np.float64)
