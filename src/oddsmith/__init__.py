"""Fast, exact logistic regression, from a raw table to odds ratios, decisions and a report.

Names are imported on first use, so that a program pays only for what it calls.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oddsmith import calibration as calibration
    from oddsmith import decisions as decisions
    from oddsmith import metrics as metrics
    from oddsmith import plots as plots
    from oddsmith.decisions import cost_threshold as cost_threshold
    from oddsmith.errors import ConvergenceWarning as ConvergenceWarning
    from oddsmith.errors import DataWarning as DataWarning
    from oddsmith.errors import NotFittedError as NotFittedError
    from oddsmith.errors import SeparationError as SeparationError
    from oddsmith.functions import log_loss_from_logit as log_loss_from_logit
    from oddsmith.functions import logit as logit
    from oddsmith.functions import sigmoid as sigmoid
    from oddsmith.functions import softmax as softmax
    from oddsmith.functions import softplus as softplus
    from oddsmith.inference import infer as infer
    from oddsmith.models.diagnostics import check_separation as check_separation
    from oddsmith.models.diagnostics import evaluate_batch as evaluate_batch
    from oddsmith.models.logistic import LogisticRegressor as LogisticRegressor
    from oddsmith.models.one_vs_rest import OneVsRest as OneVsRest
    from oddsmith.models.path import fit_path as fit_path
    from oddsmith.models.scaler import StandardScaler as StandardScaler
    from oddsmith.models.softmax import SoftmaxRegressor as SoftmaxRegressor
    from oddsmith.tables.fitting import fit as fit
    from oddsmith.tables.model import TableModel as TableModel
    from oddsmith.tables.model import load as load

__version__ = "0.1.0"

_MODULES = ("calibration", "decisions", "metrics", "plots")
_NAMES = {
    "decisions": ("cost_threshold",),
    "errors": ("ConvergenceWarning", "DataWarning", "NotFittedError", "SeparationError"),
    "functions": ("log_loss_from_logit", "logit", "sigmoid", "softmax", "softplus"),
    "inference": ("infer",),
    "models.diagnostics": ("check_separation", "evaluate_batch"),
    "models.logistic": ("LogisticRegressor",),
    "models.one_vs_rest": ("OneVsRest",),
    "models.path": ("fit_path",),
    "models.scaler": ("StandardScaler",),
    "models.softmax": ("SoftmaxRegressor",),
    "tables.fitting": ("fit",),
    "tables.model": ("TableModel", "load"),
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}

__all__ = sorted([*_HOMES, *_MODULES])


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"oddsmith.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'oddsmith' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"oddsmith.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
