"""What the binary and softmax estimators share: their fitted state and their scores."""

from collections.abc import Callable
from copy import copy
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.checks import require_each
from oddsmith.errors import DataWarning, NotFittedError, listing, warn
from oddsmith.models import targets
from oddsmith.models.epoch import fit_epoch
from oddsmith.models.features import as_rows
from oddsmith.models.fitting import fit_training, split_intercept
from oddsmith.models.outputs import linear_outputs
from oddsmith.models.settings import Settings
from oddsmith.models.training import Training
from oddsmith.solvers.results import Convergence
from oddsmith.solvers.stochastic import Stochastic
from oddsmith.sources.cluster import is_dask

if TYPE_CHECKING:
    from oddsmith.models.cross_validation import CrossValidation
    from oddsmith.sources.store import Traffic


class Configured(Settings):
    """Settings that show and share themselves."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **parameters: Any) -> Self:
        """Change some of the constructor's arguments, for the next fit."""
        if unknown := [name for name in parameters if name not in self.get_params()]:
            raise ValueError(f"{type(self).__name__} has no parameter {listing(unknown)}")
        vars(self).update(parameters)
        return self

    def __repr__(self) -> str:
        changed = [
            f"{field.name}={value!r}"
            for field in fields(self)
            if repr(value := getattr(self, field.name)) != repr(field.default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __getattr__(self, name: str) -> Any:
        if name.endswith("_") and not name.startswith("_") and "coef_" not in self.__dict__:
            raise NotFittedError(f"this {type(self).__name__} is not fitted; call fit first")
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")


class LinearModel(Configured):
    """Scores that are linear in X."""

    coef_: Floats
    intercept_: Any
    penalty_: float | str | Floats | None
    convergence_: Convergence | None
    cv_: "CrossValidation | None"
    redundant_: list[Any]
    n_features_in_: int
    feature_names_in_: list[str] | None
    needs_offset_: bool
    traffic_: "Traffic | None"
    _stochastic: Stochastic | None = None
    _class_totals: Floats | None = None

    def _set_coefficients(self, intercept: Floats, coef: Floats) -> None:
        """The one gate for coefficients, a caller's or a solver's. It clears the other results."""
        for name, values in (("intercept", np.atleast_1d(intercept)), ("coef", coef)):
            require_each(np.isfinite(values), values, name, "every value must be finite")
        self.intercept_ = np.array(intercept) if intercept.ndim else float(intercept)
        self.coef_ = np.array(coef, order="C")
        self.n_features_in_ = coef.shape[-1]
        self.penalty_ = self.convergence_ = self.cv_ = self.feature_names_in_ = None
        self.redundant_, self.needs_offset_, self._stochastic = [], False, None
        self._class_totals = self.traffic_ = None

    def _keep(
        self, training: Training, coefficients: Floats, record: Convergence, offset: Any
    ) -> None:
        self._set_coefficients(*split_intercept(coefficients, training.intercept))
        self.convergence_, self.feature_names_in_ = record, training.names
        self.needs_offset_ = offset is not None

    def _fit(self, training: Training, offset: Any) -> Self:
        fit = fit_training(training, self)
        if fit.redundant:
            warn(
                f"column(s) {listing(fit.redundant)} are constant or combinations of earlier "
                "columns; their coefficients are 0, which changes no probability",
                DataWarning,
            )
        self._keep(training, fit.coefficients, fit.solution.convergence, offset)
        self.penalty_, self.cv_, self.redundant_ = fit.penalty, fit.cv, fit.redundant
        self._class_totals = fit.problem.class_totals
        self.traffic_ = copy(getattr(training.source.parts, "traffic", None))
        return self

    def _partial_fit(self, training: Training, offset: Any) -> Self:
        """One epoch over these rows, carrying on from the present coefficients."""
        width, earlier = training.source.n_columns, None
        start = np.zeros((*training.family.shape, width))
        if "coef_" in self.__dict__:
            self._require_width(width - training.intercept)
            start[..., 0], start[..., training.intercept :] = self.intercept_, self.coef_
            earlier = self.convergence_
        solution, state = fit_epoch(training, self, start, self._stochastic)
        record = solution.convergence if earlier is None else earlier.then(solution.convergence)
        self._keep(training, solution.coefficients, record, offset)
        self.penalty_, self._stochastic = self.penalty, state
        return self

    def _require_width(self, width: int) -> None:
        if width != self.n_features_in_:
            raise ValueError(f"X has {width} features, but the model has {self.n_features_in_}")

    def _outputs(self, X: Any, offset: Any, link: Callable[[Floats], Any] | None = None) -> Any:
        """`link` of the scores, with rows first, or for the one row if X is a single row."""
        if offset is None and self.needs_offset_:
            raise ValueError(
                "the model was fitted with an offset, so it needs one; pass offset=0 for none"
            )
        if is_dask(X):
            return self._lazy_outputs(X, offset, link)
        block, names, single = as_rows(X, self.feature_names_in_)
        self._require_width(block.shape[1])
        shift = targets.offsets(offset, block.shape[0], self.coef_.shape[:-1])
        result = linear_outputs(block, self.intercept_, self.coef_, link, shift, names)
        return result[0] if single else result

    def _lazy_outputs(self, X: Any, offset: Any, link: Callable[[Floats], Any] | None) -> Any:
        from oddsmith.models.dask_arrays import by_rows, lazily

        X, names = by_rows(X, self.feature_names_in_, sized=False)
        self._require_width(X.shape[1])
        intercept, coef = self.intercept_, self.coef_

        def outputs(rows: Any, offset: Any, first_row: int) -> Any:
            shift = targets.offsets(offset, rows.shape[0], coef.shape[:-1], first_row)
            return linear_outputs(as_rows(rows)[0], intercept, coef, link, shift, names, first_row)

        return lazily(outputs, X, offset, coef.shape[:-1])
