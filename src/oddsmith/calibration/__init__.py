"""Measure whether probabilities match outcomes, and correct them where they do not."""

from oddsmith.calibration.assessment import Assessment, assess
from oddsmith.calibration.base_rate import BaseRate
from oddsmith.calibration.correction import Correction
from oddsmith.calibration.cross_fitting import cross_fitted
from oddsmith.calibration.isotonic import Isotonic
from oddsmith.calibration.platt import Platt
from oddsmith.calibration.reliability import (
    HosmerLemeshow,
    ReliabilityTable,
    expected_calibration_error,
    hosmer_lemeshow,
    reliability_table,
)
from oddsmith.calibration.saved import from_dict
from oddsmith.calibration.temperature import Temperature

__all__ = [
    "Assessment",
    "BaseRate",
    "Correction",
    "HosmerLemeshow",
    "Isotonic",
    "Platt",
    "ReliabilityTable",
    "Temperature",
    "assess",
    "cross_fitted",
    "expected_calibration_error",
    "from_dict",
    "hosmer_lemeshow",
    "reliability_table",
]
