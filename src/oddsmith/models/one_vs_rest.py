"""One binary model for each class or label."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.checks import require_each, require_threshold, unmasked
from oddsmith.functions import sigmoid, softmax, softplus
from oddsmith.models import targets
from oddsmith.models.features import as_block
from oddsmith.models.linear import LinearModel
from oddsmith.models.logistic import LogisticRegressor
from oddsmith.models.training import named_factors
from oddsmith.sources.cluster import is_dask


class OneVsRest(LinearModel):
    """One independent binary fit for each class or label.

    It takes the parameters of `LogisticRegressor`, which apply to each fit. A mapping for
    `class_weight` names the labels in `y`: classes, or 0 and 1 for a multilabel target.

    Attributes
    ----------
    classes_ : array
        The sorted labels, or the columns of a multilabel target.
    models_ : list of LogisticRegressor
    multilabel_ : bool
    penalty_ : float or "firth"; under "cv", an array of length K

    Examples
    --------
    >>> model = OneVsRest(penalty=0.01).fit([[0], [1], [2]], [[1, 0], [1, 1], [0, 1]])
    >>> model.predict([[0], [2]]).tolist()
    [[1, 0], [0, 1]]
    """

    classes_: Array
    models_: list[LogisticRegressor]
    multilabel_: bool

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit to a vector of labels, or to an n x K matrix of 0 and 1."""
        given, classes, shifts = (_lazy_targets if is_dask(X) else _targets)(X, y, offset)
        multilabel = given.ndim == 2
        parameters = self.get_params()
        if hasattr(self.cv, "__next__"):
            parameters["cv"] = list(self.cv)
        if not multilabel and isinstance(self.class_weight, Mapping):
            factors = named_factors(parameters.pop("class_weight"), classes.tolist())
            sample_weight = _with_factors(sample_weight, factors, given)
        models = []
        for position, label in enumerate(classes.tolist()):
            labels = given[:, position] if multilabel else given == position
            shift = None if shifts is None else shifts[position]
            try:
                models.append(LogisticRegressor(**parameters).fit(X, labels, sample_weight, shift))
            except ValueError as error:
                error.add_note(f"This was the fit of {label!r} against the rest.")
                raise
        self._set_coefficients(
            np.array([m.intercept_ for m in models]), np.array([m.coef_ for m in models])
        )
        self.classes_, self.models_, self.multilabel_ = classes, models, multilabel
        chosen = [model.penalty_ for model in models]
        self.penalty_ = np.array(chosen) if self.penalty == "cv" else chosen[0]
        self.feature_names_in_, self.needs_offset_ = models[0].feature_names_in_, offset is not None
        return self

    def predict_logit(self, x: Any, offset: Any = None) -> Any:
        """Each binary model's score: K values for one row, n x K for a matrix."""
        return self._outputs(x, offset)

    def predict_proba(self, x: Any, offset: Any = None) -> Any:
        """Each binary model's probability; for a label vector, scaled to sum to 1."""
        return self._outputs(x, offset, sigmoid if self.multilabel_ else normalized_sigmoid)

    def predict(self, x: Any, threshold: float = 0.5, offset: Any = None) -> Any:
        """The class with the highest score; for multilabel, 1 for each that reaches `threshold`."""
        require_threshold(threshold)
        if self.multilabel_:
            return (self.predict_proba(x, offset) >= threshold).astype(np.int64)
        classes = self.classes_
        return self._outputs(x, offset, lambda scores: classes[scores.argmax(axis=0)])


def _targets(X: Any, y: Any, offset: Any) -> tuple[Any, Array, Any]:
    """Positions of classes or a multilabel matrix, the classes, and each class's offset."""
    block = as_block(X)[0]
    targets.require_shape(block)
    given = unmasked(y.toarray() if hasattr(y, "toarray") else y, "y")
    if given.ndim == 2 and given.shape[1] > 1:
        classes = np.array(list(getattr(y, "columns", range(given.shape[1]))))
        valid = (given == 0) | (given == 1)
        require_each(valid, given, "y", "a multilabel target holds 0 and 1")
    else:
        given, classes = targets.class_labels(y, block.shape[0])
        targets.require_classes(classes.tolist())
    return given, classes, targets.offsets(offset, block.shape[0], classes.shape)


def _lazy_targets(X: Any, y: Any, offset: Any) -> tuple[Any, Array, Any]:
    """`_targets` as Dask arrays. Each binary fit checks its own labels and offset."""
    from oddsmith.models.dask_arrays import aligned, by_rows, distinct_labels

    X = by_rows(X)[0]
    targets.require_shape(X)
    given = aligned(y, "y", X)
    if given.ndim == 2 and given.shape[1] > 1:
        classes = np.array(list(getattr(y, "columns", range(given.shape[1]))))
    else:
        classes = distinct_labels(given, X)
        targets.require_classes(classes.tolist())
        given = given.ravel().map_blocks(classes.searchsorted, meta=np.arange(0))
    if offset is not None and np.shape(offset) not in (classes.shape, (len(X), len(classes))):
        raise ValueError(f"offset has shape {np.shape(offset)}; it needs a column for each class")
    return given, classes, None if offset is None else np.transpose(offset)


def _with_factors(sample_weight: Any, factors: Floats, codes: Any) -> Any:
    """The weights times the factor of each row's class."""
    if not is_dask(codes):
        weights = targets.row_weights(sample_weight, len(codes))
        return factors[codes] if weights is None else factors[codes] * weights
    from oddsmith.models.dask_arrays import aligned

    own = codes.map_blocks(factors.take, meta=factors[:0])
    return own if sample_weight is None else own * aligned(sample_weight, "sample_weight", codes)


def normalized_sigmoid(scores: Floats) -> Floats:
    """K x n binary probabilities, scaled to sum to 1 even where all of them underflow."""
    return softmax(-softplus(-scores), axis=0)
