"""The sigmoid and its relatives, accurate and silent for scores of any size."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from oddsmith.arrays import Floats
from oddsmith.checks import require_each


def _result(values: Any) -> Any:
    return float(values) if np.ndim(values) == 0 else values


def _decay(scores: Floats) -> Any:
    """exp(-|z|), which cannot overflow."""
    with np.errstate(under="ignore"):
        return np.exp(-np.abs(scores))


def sigmoid(z: ArrayLike) -> Any:
    """The probability `1 / (1 + exp(-z))`: a float for a number, else an array.

    >>> sigmoid(0), sigmoid(1000), sigmoid(-1000)
    (0.5, 1.0, 0.0)
    """
    scores = np.asarray(z, dtype=np.float64)
    decay = _decay(scores)
    with np.errstate(under="ignore"):
        # The numerator is 1 for a positive score and the decay otherwise, without a branch.
        return _result(np.maximum(decay, scores >= 0) / (1 + decay))


def softplus(z: ArrayLike) -> Any:
    """`log(1 + exp(z))`.

    >>> softplus(1000), softplus(-1000)
    (1000.0, 0.0)
    """
    scores = np.asarray(z, dtype=np.float64)
    with np.errstate(under="ignore"):
        return _result(np.maximum(scores, 0) + np.log1p(_decay(scores)))


def logit(p: ArrayLike) -> Any:
    """The log-odds `log(p / (1 - p))`, infinite at 0 and 1.

    >>> logit(0.5)
    0.0
    """
    values = np.asarray(p, dtype=np.float64)
    require_each(
        (values >= 0) & (values <= 1), values, "p", "a probability must be between 0 and 1"
    )
    with np.errstate(divide="ignore", under="ignore"):
        # Near one half the ratio rounds to 1, while 2p - 1 is exact.
        central = np.log1p((2 * values - 1) / (1 - values))
        return _result(np.where(values > 0.25, central, np.log(values / (1 - values))))


def softmax(z: ArrayLike, axis: int = -1) -> Floats:
    """Class probabilities from the scores along `axis`.

    >>> softmax([1000.0, 1000.0]).tolist()
    [0.5, 0.5]
    """
    scores = np.asarray(z, dtype=np.float64)
    with np.errstate(under="ignore", over="ignore"):
        shares: Floats = np.exp(scores - scores.max(axis=axis, keepdims=True))
        shares /= shares.sum(axis=axis, keepdims=True)
    return shares


def log_loss_from_logit(z: ArrayLike, y: ArrayLike) -> Any:
    """Each row's loss from its score `z` and its label `y`, which is 0 or 1.

    >>> log_loss_from_logit(1000, 0), log_loss_from_logit(1000, 1)
    (1000.0, 0.0)
    """
    scores, labels = np.asarray(z, dtype=np.float64), np.asarray(y)
    require_each((labels == 0) | (labels == 1), labels, "y", "a label must be 0 or 1")
    return softplus(np.where(labels == 1, -scores, scores))
