"""Outcomes beside the probabilities that a model gave them, and the figures that judge them."""

from collections.abc import Callable, Iterable
from math import nan
from typing import Any, NamedTuple

import numpy as np

from oddsmith import metrics
from oddsmith.arrays import Floats, Integers
from oddsmith.calibration import assess, expected_calibration_error
from oddsmith.tables.calibrating import observations
from oddsmith.tables.scoring import Scored, Scorer

Figures = dict[str, float]


class Predictions(NamedTuple):
    """All that an evaluation or a report knows of the rows.

    The entries need not be the rows themselves: a weighted sample or bins will do, if
    `stand_in` says so.

    Attributes
    ----------
    labels
        Positions among the model's classes. A row of counts gives an entry for each outcome.
    probabilities
        Of the event, or a column for each class; after any correction.
    weights
        None stands for all ones.
    scores
        The scores behind uncorrected probabilities, which keep what rounding to 0 or 1 loses.
    stand_in
        A sentence on how the entries stand for the rows, if they are not the rows.
    """

    labels: Integers
    probabilities: Floats
    weights: Floats | None = None
    scores: Floats | None = None
    stand_in: str | None = None

    @staticmethod
    def of(scorer: Scorer, scored: Scored) -> "Predictions":
        """The labelled rows that got a score."""
        scores, labels, weights = observations(scored)
        return Predictions(
            labels.astype(np.intp),
            scorer.probabilities(scores),
            None if (weights == 1).all() else weights,
            None if scorer.corrections else scores,
        )

    @staticmethod
    def joined(parts: Iterable["Predictions"]) -> "Predictions":
        """The entries of one or more parts from models with the same corrections."""
        given = list(parts)
        weighted = any(part.weights is not None for part in given)
        scores = [part.scores for part in given if part.scores is not None]
        return Predictions(
            np.concatenate([part.labels for part in given]),
            np.concatenate([part.probabilities for part in given]),
            np.concatenate([part.sizes for part in given]) if weighted else None,
            np.concatenate(scores) if len(scores) == len(given) else None,
            given[0].stand_in,
        )

    @property
    def is_binary(self) -> bool:
        return self.probabilities.ndim == 1

    @property
    def sizes(self) -> Floats:
        return np.ones(len(self.labels)) if self.weights is None else self.weights

    @property
    def totals(self) -> Floats:
        """The weight of each class."""
        count = 2 if self.is_binary else self.probabilities.shape[1]
        return np.bincount(self.labels, self.weights, count).astype(np.float64)

    @property
    def arguments(self) -> tuple[Integers, Floats, Floats | None]:
        """`y`, `p` and `sample_weight`, as the metrics and the plots take them."""
        return self.labels, self.probabilities, self.weights

    @property
    def classes(self) -> Any:
        """`classes`, as the metrics take it, since some may have no row."""
        return None if self.is_binary else np.arange(self.probabilities.shape[1])

    def reweighted(self, shares: Floats) -> "Predictions":
        """The same total weight, spread over the classes in other shares."""
        totals = self.totals
        factors = shares * totals.sum() / np.where(totals > 0, totals, 1)
        return self._replace(weights=self.sizes * factors[self.labels])


def measure(predictions: Predictions, threshold: float) -> Figures:
    """Discrimination, calibration and decisions. A figure that is undefined is NaN."""
    y, p, weights = predictions.arguments
    scores, classes = predictions.scores, predictions.classes
    losses = {
        "log_loss": metrics.log_loss(y, p, weights, classes=classes)
        if scores is None
        else metrics.log_loss_from_scores(y, scores, weights, classes=classes),
        "brier_score": metrics.brier_score(y, p, weights, classes=classes),
    }
    if not predictions.is_binary:
        chosen, present = p.argmax(axis=1), predictions.totals > 0
        hits = np.bincount(y, predictions.sizes * (chosen == y), len(present))
        return {
            "auc": _mean_of_classes(metrics.roc_auc, predictions),
            "average_precision": _mean_of_classes(metrics.average_precision, predictions),
            **losses,
            "calibration_error": expected_calibration_error(y, p, weights, classes=classes),
            "accuracy": float(hits.sum() / predictions.totals.sum()),
            "balanced_accuracy": float(np.mean(hits[present] / predictions.totals[present])),
        }
    ranked = y, p if scores is None else scores, weights
    counts = metrics.confusion(y, p, weights, threshold=threshold)
    rates = ("accuracy", "precision", "recall", "specificity", "f1", "mcc")
    return {
        "auc": _or_nan(metrics.roc_auc, *ranked),
        "average_precision": _or_nan(metrics.average_precision, *ranked),
        **losses,
        **_calibration(predictions),
        **{name: getattr(counts, name) for name in rates},
    }


def baselines(predictions: Predictions) -> Figures:
    """The figures of giving every row the classes' shares, and so the commonest class."""
    totals = predictions.totals
    shares = totals[totals > 0] / totals.sum()
    spread, binary = float(1 - shares @ shares), predictions.is_binary
    return {
        "auc": 0.5,
        "average_precision": float(totals[1] / totals.sum()) if binary else 1 / len(shares),
        "log_loss": float(shares @ np.log(1 / shares)),
        "brier_score": spread / 2 if binary else spread,
        "accuracy": float(shares.max()),
    } | ({} if binary else {"balanced_accuracy": 1 / len(shares)})


def auc_interval(predictions: Predictions) -> tuple[float, float]:
    """DeLong's 95% interval, for two classes that each have two rows."""
    y, p, weights, scores, _ = predictions
    if not predictions.is_binary:
        return nan, nan
    try:
        return metrics.roc_auc_interval(y, p if scores is None else scores, weights)
    except metrics.UndefinedMetricError:
        return nan, nan


def _or_nan(metric: Callable[..., float], *arguments: Any) -> float:
    try:
        return metric(*arguments)
    except metrics.UndefinedMetricError:
        return nan


def _mean_of_classes(metric: Callable[..., Floats], predictions: Predictions) -> float:
    """The mean over the classes that occur, each against the rest."""
    values = metric(*predictions.arguments, average=None, classes=predictions.classes)
    return nan if np.isnan(values).all() else float(np.nanmean(values))


def _calibration(predictions: Predictions) -> Figures:
    try:
        found = assess(*predictions.arguments)
        values = found.intercept, found.slope, found.expected_calibration_error
    except metrics.UndefinedMetricError:
        values = nan, nan, expected_calibration_error(*predictions.arguments)
    names = "calibration_intercept", "calibration_slope", "calibration_error"
    return dict(zip(names, values, strict=True))
