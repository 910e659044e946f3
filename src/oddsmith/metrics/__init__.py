"""Metrics of scores, probabilities and predicted labels, with weights and exact ties.

A function whose value is undefined raises `UndefinedMetricError`. In an array of values, or a
`Confusion`, an undefined entry is NaN.
"""

from oddsmith.metrics.classification import (
    accuracy,
    balanced_accuracy,
    baseline_accuracy,
    confusion_matrix,
    f1,
    mcc,
    precision,
    recall,
    specificity,
)
from oddsmith.metrics.counts import (
    Confusion,
    PrecisionRecallCurve,
    RocCurve,
    Sweep,
    confusion,
    precision_recall_curve,
    roc_curve,
    sweep,
)
from oddsmith.metrics.delong import AucComparison, compare_auc, roc_auc_interval, roc_auc_std_error
from oddsmith.metrics.inputs import UndefinedMetricError
from oddsmith.metrics.losses import (
    BrierDecomposition,
    brier_decomposition,
    brier_score,
    log_loss,
    log_loss_from_scores,
)
from oddsmith.metrics.ranking import average_precision, roc_auc

__all__ = [
    "AucComparison",
    "BrierDecomposition",
    "Confusion",
    "PrecisionRecallCurve",
    "RocCurve",
    "Sweep",
    "UndefinedMetricError",
    "accuracy",
    "average_precision",
    "balanced_accuracy",
    "baseline_accuracy",
    "brier_decomposition",
    "brier_score",
    "compare_auc",
    "confusion",
    "confusion_matrix",
    "f1",
    "log_loss",
    "log_loss_from_scores",
    "mcc",
    "precision",
    "precision_recall_curve",
    "recall",
    "roc_auc",
    "roc_auc_interval",
    "roc_auc_std_error",
    "roc_curve",
    "specificity",
    "sweep",
]
