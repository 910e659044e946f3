"""Probabilities to calibrate on, when no rows can be set aside."""

from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from oddsmith.arrays import Floats, Integers
from oddsmith.checks import vector
from oddsmith.metrics.inputs import finite


def _folds(y: ArrayLike, cv: Any, seed: int) -> list[tuple[Integers, Integers]]:
    from oddsmith.models.arrays import array_training
    from oddsmith.models.folds import make_folds

    count = len(np.asarray(y))
    training = array_training(np.zeros((count, 1)), y, multiclass=None)
    rows = training.source.whole
    assert rows is not None
    folds = [(fold.train(rows), fold.test(rows)) for fold in make_folds(training, cv, seed)]
    tested = np.bincount(np.concatenate([test for _, test in folds]), minlength=count)
    if np.any(tested != 1):
        row = int(np.argmax(tested != 1))
        raise ValueError(f"cv holds out row {row} {tested[row]} times; it must hold out each once")
    return folds


def cross_fitted(
    model: Any,
    X: Any,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    offset: ArrayLike | None = None,
    cv: Any = 5,
    seed: int = 0,
) -> Floats:
    """Each row's probability from a copy of `model` that was fitted without that row's fold.

    Parameters
    ----------
    model : LogisticRegressor or SoftmaxRegressor
        Only its settings are used, and it is left as it was.
    X, y, sample_weight, offset
        As for the model's `fit`.
    cv : int, a fold's label for each row, (train, test) pairs or a splitter
        A count gives stratified folds, drawn from `seed`.
    seed : int

    Examples
    --------
    >>> from oddsmith import LogisticRegressor
    >>> cross_fitted(LogisticRegressor(0.1), [[0], [1], [2], [3]], [0, 1, 0, 1], cv=2).shape
    (4,)
    """
    folds = _folds(y, cv, seed)
    order = np.concatenate([test for _, test in folds])
    weights = np.ones(len(order))
    if sample_weight is not None:
        weights = vector(finite(sample_weight, "sample_weight"), "sample_weight", len(order), "y")
    extra, parts = {} if offset is None else {"offset": offset}, []
    for train, test in folds:
        # A row of no weight takes no part in a fit, which serves every storage of X alike.
        kept = weights * np.bincount(train, minlength=len(order))
        fitted = deepcopy(model).fit(X, y, sample_weight=kept, **extra)
        parts.append(fitted.predict_proba(X, **extra)[test])
    p: Floats = np.empty((len(order), *parts[0].shape[1:]))
    p[order] = np.concatenate(parts)
    return p
