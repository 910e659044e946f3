"""Proper scoring rules: log-loss and the Brier score."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from oddsmith.arrays import Array, Floats, spans
from oddsmith.functions import softplus
from oddsmith.metrics.inputs import BLOCK_ROWS, Rows, any_rows, finite, probabilities
from oddsmith.metrics.tally import tally
from oddsmith.threads import thread_map


class BrierDecomposition(NamedTuple):
    """`score = reliability - resolution + uncertainty`."""

    score: float
    reliability: float
    """What recalibration would remove; 0 for calibrated probabilities."""
    resolution: float
    """How far recalibrated probabilities beat the base rate."""
    uncertainty: float
    """The score of always predicting the base rate."""


def _mean(rows: Rows, loss: Callable[[Array, Floats], Floats]) -> float:
    def span_total(span: slice) -> float:
        part = rows.take(span)
        with np.errstate(divide="ignore", under="ignore", over="ignore"):
            return part.total(loss(part.labels, part.scores))

    size = max(BLOCK_ROWS // rows.scores[0].size, 1)
    return math.fsum(thread_map(span_total, spans(len(rows.labels), size))) / rows.total()


def _own(labels: Array) -> tuple[Array, Array]:
    """The index of each row's own class."""
    return np.arange(len(labels)), labels


def _loss_from_probability(labels: Array, p: Floats) -> Floats:
    if p.ndim == 2:
        return np.negative(np.log(p[_own(labels)]))
    # Each row makes one of the two terms exactly 0, which costs less than a branch.
    others = (~labels).astype(np.float64)
    losses: Floats = -np.log(np.maximum(p, others)) - np.log1p(-others * p)
    return losses


def _loss_from_score(labels: Array, scores: Floats) -> Floats:
    if scores.ndim == 1:
        return np.asarray(softplus(scores * (1.0 - 2.0 * labels)))
    top = _own(scores.argmax(axis=1))
    gaps = scores - scores[top][:, None]
    shares = np.exp(gaps)
    shares[top] = 0
    losses: Floats = np.log1p(shares.sum(axis=1)) - gaps[_own(labels)]
    return losses


def _squared_error(labels: Array, p: Floats) -> Floats:
    if p.ndim == 1:
        return np.asarray(np.square(p - labels))
    errors = p.copy()
    errors[_own(labels)] -= 1
    squares: Floats = np.einsum("ij,ij->i", errors, errors)
    return squares / 2 if p.shape[1] == 2 else squares


def log_loss(
    y: ArrayLike,
    p: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    classes: ArrayLike | None = None,
) -> float:
    """The mean of minus the log of the probability given to what happened.

    Nothing is clipped: an outcome given probability 0 makes the loss infinite. Use
    `log_loss_from_scores` where probabilities may have rounded to 0 or 1.

    Parameters
    ----------
    y : array-like
        0/1 labels, or class labels when `p` is a matrix.
    p : array-like
        P(y = 1), or a column of probabilities for each class.
    sample_weight : array-like, optional
    classes : array-like, optional
        The class of each column; by default the sorted labels of `y`.

    Examples
    --------
    >>> round(log_loss([0, 1], [0.5, 0.5]), 4)
    0.6931
    """
    return _mean(any_rows(y, probabilities(p), sample_weight, classes), _loss_from_probability)


def log_loss_from_scores(
    y: ArrayLike,
    z: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    classes: ArrayLike | None = None,
) -> float:
    """`log_loss` from log-odds, or from softmax scores, and accurate for scores of any size.

    >>> log_loss_from_scores([0, 1], [1000, 1000])
    500.0
    """
    return _mean(any_rows(y, finite(z, "z"), sample_weight, classes), _loss_from_score)


def brier_score(
    y: ArrayLike,
    p: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    classes: ArrayLike | None = None,
) -> float:
    """The mean squared error of the probabilities, summed over classes if there are over two.

    The parameters are those of `log_loss`.

    >>> brier_score([0, 1], [0.5, 1.0])
    0.125
    """
    return _mean(any_rows(y, probabilities(p), sample_weight, classes), _squared_error)


def _binary_decomposition(rows: Rows) -> list[float]:
    counts = tally(rows)
    edges, rates = counts.pooled()
    shares = np.add.reduceat(counts.events + counts.others, edges[:-1]) / rows.total()
    base_rate = float(shares @ rates)
    score = _mean(rows, _squared_error)
    reliability = max(score - float(shares @ (rates * (1 - rates))), 0.0)
    resolution = float(shares @ (rates - base_rate) ** 2)
    return [score, reliability, resolution, base_rate * (1 - base_rate)]


def brier_decomposition(
    y: ArrayLike,
    p: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    classes: ArrayLike | None = None,
) -> BrierDecomposition:
    """Split the Brier score into reliability, resolution and uncertainty.

    Rows are grouped by isotonic regression in place of bins, so the parts add up exactly and
    depend on no choice of bins (Dimitriadis, Gneiting and Jordan, 2021).

    >>> brier_decomposition([0, 1], [0.25, 0.75])
    BrierDecomposition(score=0.0625, reliability=0.0625, resolution=0.25, uncertainty=0.25)
    """
    rows = any_rows(y, probabilities(p), sample_weight, classes)
    if rows.scores.ndim == 1:
        parts = [_binary_decomposition(rows)]
    else:
        count = rows.scores.shape[1]
        columns = range(count) if count > 2 else [1]
        parts = [_binary_decomposition(rows.one_vs_rest(column)) for column in columns]
    return BrierDecomposition(*np.sum(parts, axis=0).tolist())
