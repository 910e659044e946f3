"""Replacements for scikit-learn's logistic regressions. They need the `sklearn` extra."""

from oddsmith.sklearn.cross_validation import LogisticRegressionCV
from oddsmith.sklearn.fitting import SeparationWarning
from oddsmith.sklearn.logistic import LogisticRegression

__all__ = ["LogisticRegression", "LogisticRegressionCV", "SeparationWarning"]
