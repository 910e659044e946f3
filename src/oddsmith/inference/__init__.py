"""Standard errors, intervals, tests and diagnostics for a fitted model."""

from oddsmith.inference.analysis import Inference
from oddsmith.inference.arrays import ArrayInference, infer
from oddsmith.inference.effects import Contrast, EffectRows, Slope
from oddsmith.inference.estimates import Estimates
from oddsmith.inference.frames import Columns, to_frame, to_records
from oddsmith.inference.likelihood import Statistics
from oddsmith.inference.robust import Clusters
from oddsmith.inference.summary import Summary, penalty_line

__all__ = [
    "ArrayInference",
    "Clusters",
    "Columns",
    "Contrast",
    "EffectRows",
    "Estimates",
    "Inference",
    "Slope",
    "Statistics",
    "Summary",
    "infer",
    "penalty_line",
    "to_frame",
    "to_records",
]
