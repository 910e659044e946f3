"""Multinomial logistic regression on arrays."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from oddsmith.arrays import Array
from oddsmith.functions import softmax
from oddsmith.models.arrays import array_training
from oddsmith.models.linear import LinearModel


class SoftmaxRegressor(LinearModel):
    """Multinomial logistic regression, for labels of any kind.

    It takes the parameters of `LogisticRegressor`, apart from `penalty="firth"`. Adding one
    vector to every class's coefficients changes no probability; wherever no penalty or bound
    decides, the classes sum to zero.

    Attributes
    ----------
    classes_ : array of the K sorted labels
    intercept_ : array of length K
    coef_ : array, K x d

    Examples
    --------
    >>> model = SoftmaxRegressor(penalty=0.01).fit([[0], [1], [2]], ["low", "mid", "top"])
    >>> model.predict([[0], [2]]).tolist()
    ['low', 'top']
    """

    classes_: Array

    @classmethod
    def from_coefficients(cls, intercept: ArrayLike, coef: ArrayLike, classes: Any = None) -> Self:
        """A model with known coefficients, ready to predict."""
        first, rest = np.asarray(intercept, dtype=np.float64), np.asarray(coef, dtype=np.float64)
        labels = np.arange(first.size) if classes is None else np.array(classes)
        if rest.ndim != 2 or not rest.size or not first.shape == labels.shape == rest.shape[:1]:
            raise ValueError(
                f"intercept has shape {first.shape}, coef {rest.shape} and classes "
                f"{labels.shape}; they must be (K,), (K, d) and (K,)"
            )
        if len(np.unique(labels)) < len(labels):
            raise ValueError(f"classes is {labels.tolist()}; each label may stand only once")
        model = cls()
        model._set_coefficients(first, rest)
        model.classes_ = labels
        return model

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit to a vector of labels. An offset has a column for each class."""
        training = array_training(
            X, y, sample_weight, offset, intercept=self.fit_intercept, multiclass=True
        )
        self._fit(training, offset)
        self.classes_ = np.array(training.classes)
        return self

    def partial_fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, classes: Any = None
    ) -> Self:
        """One more epoch of "sgd" or "adam". Give `classes` if the first rows may lack one."""
        classes = None if classes is None else np.unique(classes)
        training = array_training(
            X,
            y,
            sample_weight,
            offset,
            intercept=self.fit_intercept,
            multiclass=True,
            classes=self.__dict__.get("classes_", classes),
            names=self.__dict__.get("feature_names_in_"),
        )
        self._partial_fit(training, offset)
        self.classes_ = np.array(training.classes)
        return self

    def predict_logit(self, x: Any, offset: Any = None) -> Any:
        """Each class's score: K values for one row, n x K for a matrix."""
        return self._outputs(x, offset)

    def predict_proba(self, x: Any, offset: Any = None) -> Any:
        """Each class's probability: K values for one row, n x K for a matrix."""
        return self._outputs(x, offset, lambda scores: softmax(scores, axis=0))

    def predict(self, x: Any, offset: Any = None) -> Any:
        """The likeliest class."""
        classes = self.classes_
        return self._outputs(x, offset, lambda scores: classes[scores.argmax(axis=0)])
