"""Binary logistic regression on arrays."""

from math import exp, isfinite
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from oddsmith.checks import require_threshold
from oddsmith.functions import sigmoid
from oddsmith.models.arrays import array_training
from oddsmith.models.linear import LinearModel


class LogisticRegressor(LinearModel):
    """Logistic regression for labels 0 and 1, fitted to the true optimum.

    A fit minimises the weighted mean loss plus
    `penalty * sum(f * (l1_ratio * |coef| + (1 - l1_ratio) / 2 * coef**2))`.
    The intercept is never penalised, and columns need no scaling.

    Parameters
    ----------
    penalty : float, "cv" or "firth", default 0
        The strength of the penalty, a choice by cross-validation, or Firth's bias reduction.
    l1_ratio : float, default 0
        0 is ridge and 1 is the lasso.
    solver : {"auto", "newton", "newton-cg", "lbfgs", "coordinate", "gd", "sgd", "adam"}
    fit_intercept : bool, default True
    class_weight : mapping from label to weight, or "balanced", optional
    penalty_factor : one number for each column, or a mapping from names, optional
        The factors `f`, used as given.
    bounds : (lower, upper), optional
        Each is None, a number, one for each column, or a mapping from names.
    cv : int, a fold's label for each row, (train, test) pairs or a splitter, default 5
        A count gives stratified folds, drawn from `seed`.
    penalties : int or list of float, optional
        The grid for "cv", or its length. By default it is derived from the data.
    rule : {"best", "one_se"}
    scoring : {"log_loss", "brier", "error", "roc_auc"} or callable
        A callable takes `(y, probabilities, weights)` and returns a loss.
    tol : float, optional
        How far a typical score may be from its optimum.
    max_iter : int, optional
        Iterations, or epochs for "sgd" and "adam".
    learning_rate : float, optional
        For "gd" (in place of its line search), "sgd" and "adam".
    batch_size : int, default 64
    seed : int, default 0

    Attributes
    ----------
    intercept_ : float
    coef_ : array of length d
    penalty_ : float or "firth"
    convergence_ : Convergence
    cv_ : CrossValidation or None
    redundant_ : list
        Columns that earlier ones determine. Their coefficients are 0.
    traffic_ : Traffic or None
        For a Dask X, the passes and the bytes that travelled.

    Examples
    --------
    >>> model = LogisticRegressor().fit([[0], [0], [0], [1], [1], [1]], [0, 0, 1, 0, 1, 1])
    >>> round(model.predict_proba([1]), 6), model.predict([[0], [1]]).tolist()
    (0.666667, [0, 1])
    """

    @classmethod
    def from_coefficients(cls, intercept: float, coef: ArrayLike) -> Self:
        """A model with known coefficients, ready to predict."""
        values = np.asarray(coef, dtype=np.float64)
        if np.ndim(intercept) or values.ndim != 1 or not values.size:
            raise ValueError(
                f"intercept has shape {np.shape(intercept)} and coef {values.shape}; "
                "give one number, and a vector with one for each feature"
            )
        model = cls()
        model._set_coefficients(np.asarray(intercept, dtype=np.float64), values)
        return model

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, trials: Any = None
    ) -> Self:
        """Fit to labels 0 and 1, or to counts of successes out of `trials`.

        Raises `SeparationError` if no finite optimum exists. A failed fit changes nothing.
        """
        training = array_training(X, y, sample_weight, offset, trials, intercept=self.fit_intercept)
        return self._fit(training, offset)

    def partial_fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, trials: Any = None
    ) -> Self:
        """One more epoch of "sgd" or "adam", over these rows. They may all be of one class."""
        names = self.__dict__.get("feature_names_in_")
        training = array_training(
            X, y, sample_weight, offset, trials, intercept=self.fit_intercept, names=names
        )
        return self._partial_fit(training, offset)

    def predict_logit(self, x: Any, offset: Any = None) -> Any:
        """The score, or log-odds: a float for one row, a vector for a matrix."""
        score = self._row_score(x, offset)
        return _plain(self._outputs(x, offset)) if score is None else _like(x, score)

    def predict_proba(self, x: Any, offset: Any = None) -> Any:
        """P(y = 1): a float for one row, a vector for a matrix."""
        score = self._row_score(x, offset)
        if score is None:
            return _plain(self._outputs(x, offset, sigmoid))
        decay = exp(-abs(score))
        return _like(x, (1.0 if score >= 0 else decay) / (1 + decay))

    def predict(self, x: Any, threshold: float = 0.5, offset: Any = None) -> Any:
        """1 where the probability is at least `threshold`, else 0."""
        require_threshold(threshold)
        decisions = self.predict_proba(x, offset) >= threshold
        return int(decisions) if isinstance(decisions, bool) else decisions.astype(np.int64)

    def _row_score(self, x: Any, offset: Any) -> float | None:
        """The score of one plain, valid row, with no machinery; otherwise None."""
        if type(x) is not np.ndarray or offset is not None or self.needs_offset_:
            return None
        coef = self.coef_
        if (
            x.size != coef.size
            or x.shape[-1:] != coef.shape
            or x.ndim > 2
            or x.dtype.kind not in "fiub"
        ):
            return None
        # Unlike `dot`, `vdot` leaves floating-point flags alone.
        score: float = float(np.vdot(coef, x)) + self.intercept_
        return score if isfinite(score) else None


def _like(row: Any, value: float) -> Any:
    return value if row.ndim == 1 else np.array([value])


def _plain(values: Any) -> Any:
    return float(values) if isinstance(values, np.floating) else values
