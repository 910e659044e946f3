"""What both estimators share: scikit-learn's checks of input, and its shapes of output."""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.linear_model._base import LinearClassifierMixin, SparseCoefMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from oddsmith.arrays import Array, Floats
from oddsmith.checks import require_choice, require_each, require_number
from oddsmith.functions import sigmoid, softmax, softplus
from oddsmith.models import targets
from oddsmith.models.features import as_block, plain_frame
from oddsmith.models.one_vs_rest import normalized_sigmoid
from oddsmith.models.outputs import linear_outputs
from oddsmith.models.settings import Settings
from oddsmith.sklearn.fitting import Rows

UNSET = "deprecated"
"""scikit-learn's own default for a parameter that it is phasing out."""

_SOLVERS = (
    *("auto", "lbfgs", "liblinear", "newton-cd", "newton-cd-gram"),
    *("newton-cg", "newton-cholesky", "sag", "saga"),
)
_TIGHT = 1e-8
# Values that are not finite show in the fit's own sums, which spares a pass here.
_CHECKS = {"accept_sparse": ["csr", "csc"], "ensure_all_finite": False}


class Classifier(LinearClassifierMixin, SparseCoefMixin, BaseEstimator):
    """Predictions read `coef_`, `intercept_` and `classes_` afresh, so these may be set by hand."""

    coef_: Any
    intercept_: Any
    classes_: Array

    def decision_function(self, X: Any) -> Any:
        """The log-odds of the second of two classes; otherwise n x K scores."""
        return self._outputs(X, None)

    def predict(self, X: Any) -> Any:
        """The likeliest class of each row."""
        return self._outputs(X, self._likeliest)

    def predict_proba(self, X: Any) -> Any:
        """The n x K probabilities, in the order of `classes_`."""
        return np.ascontiguousarray(self._outputs(X, self._probabilities))

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithms of `predict_proba`, finite even where a probability rounds to 0."""
        return self._outputs(X, self._log_probabilities)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _likeliest(self, scores: Floats) -> Array:
        return np.take(self.classes_, scores > 0 if scores.ndim == 1 else scores.argmax(axis=0))

    def _probabilities(self, scores: Floats) -> Floats:
        if scores.ndim > 1:
            return normalized_sigmoid(scores) if self.multi_class == "ovr" else softmax(scores, 0)
        pairs = np.empty((len(scores), 2)).T
        pairs[1] = second = sigmoid(scores)
        pairs[0] = 1 - second
        return pairs

    def _log_probabilities(self, scores: Floats) -> Any:
        if scores.ndim == 1:
            return -softplus([scores, -scores])
        scores = -softplus(-scores) if self.multi_class == "ovr" else scores
        scores -= scores.max(axis=0)
        return scores - np.log(np.exp(scores).sum(axis=0))

    def _outputs(self, X: Any, link: Callable[[Floats], Any] | None) -> Any:
        if not hasattr(self, "coef_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first")
        coef = self._dense_coef()
        width = coef.shape[1]
        fitted = list(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None
        values, names = plain_frame(X, fitted) or (X, None)
        if _is_plain(values) and values.shape[1] == width and names == fitted:
            X = values
        else:
            X = validate_data(self, X, reset=False, **_CHECKS)
            if X.shape[1] != width:
                raise ValueError(f"X has {X.shape[1]} features, but coef_ has {width}")
        intercept = np.asarray(self.intercept_, dtype=np.float64)
        if len(coef) == 1:
            coef, intercept = coef[0], intercept.reshape(())
        return linear_outputs(as_block(X)[0], intercept, coef, link)

    def _dense_coef(self) -> Floats:
        coef = self.coef_.toarray() if hasattr(self.coef_, "toarray") else self.coef_
        return np.array(coef, dtype=np.float64, copy=None, ndmin=2)

    def _rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[Rows, Array]:
        """The checked data and their classes. It records the columns, as scikit-learn expects."""
        values, names = plain_frame(X) or (X, None)
        labels = y.to_numpy() if hasattr(y, "to_numpy") else y
        if _is_plain(values) and _are_plain_labels(labels):
            X, y, self.n_features_in_ = values, labels, values.shape[1]
            if names is not None:
                self.feature_names_in_ = np.array(names, dtype=object)
            elif hasattr(self, "feature_names_in_"):
                del self.feature_names_in_
        else:
            X, y = validate_data(self, X, y, **_CHECKS)
            if y.dtype.kind not in "iubU":
                check_classification_targets(y)
        codes, classes = targets.class_labels(y, X.shape[0])
        if len(classes) < 2:
            raise ValueError(f"y has only one class, {classes[0]}; a fit needs at least 2 classes")
        if np.isscalar(sample_weight):
            sample_weight = np.full(len(codes), sample_weight)
        weights = targets.row_weights(sample_weight, len(codes))
        if self.class_weight is not None:
            factors = self._class_factors(classes, np.bincount(codes, weights))[codes]
            weights = factors if weights is None else factors * weights
        if weights is not None and np.count_nonzero(np.bincount(codes, weights)) < 2:
            raise ValueError("the weights are zero in all classes, or all but one; a fit needs two")
        return Rows(X, codes, len(classes), weights), classes

    def _class_factors(self, classes: Array, totals: Array) -> Floats:
        if self.class_weight == "balanced":
            balanced: Floats = totals.mean() / np.where(totals > 0, totals, 1)
            return balanced
        factors: Floats = compute_class_weight(self.class_weight, classes=classes, y=classes)
        valid = (factors >= 0) & (factors < inf)
        require_each(valid, factors, "class_weight", "weights must be finite and not negative")
        return factors

    def _settings(self, l1_ratio: Any) -> Settings:
        """Check the parameters of both estimators. `penalty`, if set, decides the L1 share."""
        require_choice("penalty", self.penalty, ("l1", "l2", "elasticnet", None, "none", UNSET))
        require_choice("solver", self.solver, _SOLVERS)
        require_choice("multi_class", self.multi_class, ("auto", "ovr", "multinomial", UNSET))
        require_number("tol", self.tol, 0, inf, "a number, zero or more")
        if self.penalty == "elasticnet" and l1_ratio is None:
            raise ValueError('penalty="elasticnet" needs an l1_ratio from 0 to 1')
        share = {"l1": 1.0, "l2": 0.0}.get(self.penalty, 0.0 if l1_ratio is None else l1_ratio)
        require_number("l1_ratio", share, 0, 1, "a number from 0 to 1")
        require_choice("fit_intercept", self.fit_intercept, (True, False))
        return Settings(
            l1_ratio=float(share),
            fit_intercept=bool(self.fit_intercept),
            tol=_TIGHT if self.tol <= _TIGHT else None,
        )

    def _keep(self, coefficients: Floats, classes: Array) -> None:
        width = coefficients.shape[1] - bool(self.fit_intercept)
        self.coef_ = coefficients[:, :width].copy()
        self.intercept_ = coefficients[:, width:].sum(axis=1)
        self.classes_, self.solver_ = classes, "auto"


def _is_plain(X: Any) -> bool:
    """Whether scikit-learn's checks, which take longer than a small fit, would pass X as it is."""
    if not (type(X) is np.ndarray or (sparse.issparse(X) and X.format == "csr")):
        return False
    return bool(X.ndim == 2 and X.dtype.kind in "fiub" and 0 not in X.shape)


def _are_plain_labels(y: Any) -> bool:
    if type(y) is not np.ndarray or y.ndim != 1:
        return False
    return y.dtype.kind in "iubU" or (y.dtype.kind == "f" and bool(((y == 0) | (y == 1)).all()))
