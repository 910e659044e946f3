"""Plots. Each draws on the Matplotlib axes `ax`, or on a new pyplot figure, and returns the axes.

Given `ax`, a plot touches neither pyplot nor Matplotlib's settings.
"""

from oddsmith.plots.boundaries import boundary, sigmoid
from oddsmith.plots.effects import feature_effect
from oddsmith.plots.fitting import coefficient_path, convergence, validation_curve
from oddsmith.plots.performance import (
    cost_curve,
    decision_curve,
    precision_recall,
    reliability,
    roc,
)
from oddsmith.plots.tables import forest, influence

__all__ = [
    "boundary",
    "coefficient_path",
    "convergence",
    "cost_curve",
    "decision_curve",
    "feature_effect",
    "forest",
    "influence",
    "precision_recall",
    "reliability",
    "roc",
    "sigmoid",
    "validation_curve",
]
