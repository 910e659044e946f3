"""Average marginal effects on the probabilities, with delta-method errors."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats, Integers
from oddsmith.functions import sigmoid, softmax
from oddsmith.inference.estimates import Estimates, row_lengths, wald
from oddsmith.inference.frames import Columns
from oddsmith.matrices import Block
from oddsmith.sources import Batch, Parts


class Slope(NamedTuple):
    """The derivative of the design's `columns` with respect to one variable.

    `columns` are increasing positions. `values` has a row for each row, or is None for ones.
    """

    columns: Integers
    values: Block | None = None


class Contrast(NamedTuple):
    """The design's `columns`, at increasing positions, with a variable set to two values."""

    columns: Integers
    before: Block
    after: Block


class EffectRows(NamedTuple):
    """Training rows, with one change for each effect. `changes` is read once."""

    batch: Batch
    changes: Iterable[Slope | Contrast]


def marginal_effects(
    estimates: Estimates, names: Sequence[str], parts: Parts[EffectRows], level: float
) -> Columns:
    """The weighted mean of each change's effect, from one pass."""
    coefficients = estimates.coefficients
    weight, totals, gradients = parts.map_reduce(lambda rows: _sums(coefficients, *rows))
    effects, errors = totals.ravel() / weight, np.full(totals.size, np.nan)
    if estimates.factor is not None and effects.size:
        gradients = gradients - gradients[..., :1] * estimates.centers
        errors = row_lengths(gradients.reshape(len(effects), -1).dot(estimates.factor)) / weight
    # An effect that only columns held at zero could carry is not estimable.
    effects[errors == 0] = errors[errors == 0] = np.nan
    labels: Columns = {"term": list(names)}
    if coefficients.ndim > 1:
        classes = estimates.classes
        labels = {"class": [*classes] * len(names), "term": [n for n in names for _ in classes]}
    return labels | wald(effects, errors, level)


def _sums(
    coefficients: Floats, batch: Batch, changes: Iterable[Slope | Contrast]
) -> tuple[float, Floats, Floats]:
    """The rows' weight, each effect's sum for each class, and its gradient."""
    batch, table = batch.loaded(), np.atleast_2d(coefficients)
    matrix, weights = batch.matrix, batch.row_weights
    scores = np.atleast_2d(batch.scores(coefficients))
    shares, first = _probabilities(scores, weights)
    totals, gradients = [], []
    for change in changes:
        own = table[:, change.columns]
        if isinstance(change, Slope):
            values = change.values
            moves = own.sum(axis=1, keepdims=True) if values is None else values.matmul(own)
            effects = (first * moves).sum(axis=1)
            if len(scores) == 1:
                second = (effects * (1 - 2 * shares))[None]
            else:
                centered = moves - (shares * moves).sum(axis=0)
                second = first * centered[:, None] - shares[:, None] * effects
            total, gradient = effects.sum(axis=1), _summed(matrix, second)
            direct = first.sum(axis=-1, keepdims=True) if values is None else _summed(values, first)
            gradient[..., change.columns] += direct
        else:
            rest = scores - matrix.columns(change.columns).matmul(own)
            low, low_first = _probabilities(rest + change.before.matmul(own), weights)
            high, high_first = _probabilities(rest + change.after.matmul(own), weights)
            total, gradient = (high - low).dot(weights), _summed(matrix, high_first - low_first)
            direct = _summed(change.after, high_first) - _summed(change.before, low_first)
            gradient[..., change.columns] = direct
        totals.append(total)
        gradients.append(gradient)
    return float(weights.sum()), np.array(totals), np.array(gradients)


def _probabilities(scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The probabilities, and the weighted derivative of each with respect to each score."""
    if len(scores) == 1:
        shares = sigmoid(scores)
        return shares, (shares * sigmoid(-scores) * weights)[None]
    shares = softmax(scores, axis=0)
    return shares, (np.eye(len(scores))[:, :, None] - shares) * (shares * weights)[:, None]


def _summed(matrix: Block, values: Floats) -> Floats:
    count = len(values)
    return matrix.rmatmul(values.reshape(count * count, matrix.shape[0])).reshape(count, count, -1)
