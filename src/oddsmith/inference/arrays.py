"""Inference for a model that was fitted to arrays."""

from copy import copy
from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.inference.analysis import Groups, Inference
from oddsmith.inference.frames import Columns, to_frame
from oddsmith.inference.likelihood import Statistics
from oddsmith.inference.summary import Summary, penalty_line
from oddsmith.matrices import with_intercept
from oddsmith.models import targets
from oddsmith.models.arrays import array_training
from oddsmith.models.features import as_rows
from oddsmith.models.fitting import Fit
from oddsmith.models.linear import LinearModel
from oddsmith.models.logistic import LogisticRegressor
from oddsmith.models.softmax import SoftmaxRegressor
from oddsmith.solvers.firth.objective import FirthObjective
from oddsmith.solvers.objective import Objective
from oddsmith.solvers.problem import Derivatives
from oddsmith.solvers.results import Solution
from oddsmith.threads import serial_blas


class ArrayInference:
    """What `infer` returns. Tables are pandas frames if X was one, and Polars frames otherwise.

    Parameters that several methods share:

    cov : {"model", "HC0", "HC1", "HC2", "HC3"}, optional
        By default "model"; "HC0" under fractional weights or class weights.
    cluster : a label for each row, optional
        Gives cluster errors, with the factor G / (G - 1).
    level : float, default 0.95
    terms : mapping from a name to columns of X, by name or position, optional
        By default each column is a term.
    """

    def __init__(self, model: LinearModel, inference: Inference, pandas: bool) -> None:
        self._model, self._inference, self._pandas = model, inference, pandas

    @property
    def statistics(self) -> Statistics:
        """Log-likelihoods, deviances, AIC and BIC."""
        return self._inference.statistics

    @property
    def log_likelihood(self) -> float:
        return self.statistics.log_likelihood

    @property
    def aic(self) -> float | None:
        return self.statistics.aic

    @property
    def bic(self) -> float | None:
        return self.statistics.bic

    def coefficients(
        self,
        interval: str | None = None,
        cov: str | None = None,
        cluster: Any = None,
        level: float = 0.95,
    ) -> Any:
        """Estimates, errors, intervals and odds ratios. `interval` is "wald" or "profile"."""
        return self._frame(self._inference.coefficients(interval, cov, cluster, level))

    def covariance(self, cov: str | None = None, cluster: Any = None) -> Floats:
        """The covariance of the estimates, in the order of `coefficients`."""
        self._inference.require_errors()
        return self._inference.estimates(cov, cluster).covariance()

    def term_tests(self, terms: Any = None, cov: str | None = None, cluster: Any = None) -> Any:
        """A likelihood-ratio test of each term; Wald's test where the covariance is robust."""
        return self._frame(self._inference.term_tests(self._groups(terms), cov, cluster))

    def marginal_effects(
        self, cov: str | None = None, cluster: Any = None, level: float = 0.95
    ) -> Any:
        """The mean derivative of the probability with respect to each column."""
        return self._frame(self._inference.marginal_effects(None, None, cov, cluster, level))

    def influence(self) -> Any:
        """Leverage, Cook's distance and residuals for each row that has weight."""
        return self._frame(self._inference.influence())

    def vif(self, terms: Any = None) -> Any:
        """The generalised variance inflation of each term."""
        return self._frame(self._inference.vif(self._groups(terms)))

    def predict_interval(
        self,
        X: Any,
        offset: Any = None,
        cov: str | None = None,
        cluster: Any = None,
        level: float = 0.95,
    ) -> Any:
        """Probabilities of new rows, with their confidence intervals."""
        self._inference.require_errors()
        model = self._model
        # A prediction raises the errors for rows and offsets that cannot be scored.
        model._outputs(X, offset)
        block = as_rows(X, model.feature_names_in_)[0]
        shift = targets.offsets(offset, block.shape[0], model.coef_.shape[:-1])
        design = with_intercept(block) if self._inference.training.intercept else block
        estimates = self._inference.estimates(cov, cluster)
        return self._frame(estimates.predict_interval(design, shift, level))

    def summary(
        self,
        interval: str | None = None,
        cov: str | None = None,
        cluster: Any = None,
        level: float = 0.95,
    ) -> Summary:
        """The coefficient table with its conventions, to print or to show in a notebook."""
        inference, fit = self._inference, self._inference.fit
        rows = f"{fit.problem.source.n_rows:,} rows"
        if fit.problem.family.shape:
            first = f"Event: each class of y against {inference.training.classes[0]!r}; {rows}"
        else:
            totals = fit.problem.class_totals
            weighted = "" if self.statistics.weighting == "none" else " by weight"
            first = f"Event: y = 1 ({totals[1] / totals.sum():.1%}{weighted}); {rows}"
        return Summary(
            [first, penalty_line(fit.penalty, self._model.l1_ratio)],
            inference.coefficients(interval, cov, cluster, level),
            self.statistics,
            inference.notes(interval, cov, cluster),
            level,
        )

    def _frame(self, columns: Columns) -> Any:
        return to_frame(columns, self._pandas)

    def _groups(self, terms: Any) -> Groups | None:
        if terms is None:
            return None
        lead = self._inference.training.intercept
        names = self._inference.terms[lead:]
        places: dict[Any, int] = {key: at for at, name in enumerate(names) for key in (at, name)}
        groups = {}
        for term, given in terms.items():
            columns = [given] if np.isscalar(given) else list(given)
            if unknown := [column for column in columns if column not in places]:
                raise ValueError(
                    f"term {term!r} has {unknown[0]!r}, which is not a column of X; give names "
                    f"or positions from 0 to {len(names) - 1}"
                )
            groups[term] = sorted({places[column] + lead for column in columns})
        return groups


def infer(
    model: LinearModel,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    offset: Any = None,
    trials: Any = None,
) -> ArrayInference:
    """Standard errors, intervals, tests and diagnostics for a fitted array model.

    Parameters
    ----------
    model : LogisticRegressor or SoftmaxRegressor
    X, y, sample_weight, offset, trials
        What the model was fitted to. Other data raise `ValueError`. X is not copied.

    Examples
    --------
    >>> X, y = [[0], [0], [0], [1], [1], [1]], [0, 0, 1, 0, 1, 1]
    >>> table = infer(LogisticRegressor().fit(X, y), X, y).coefficients()
    >>> table["odds_ratio"].round(3).to_list()
    [0.5, 4.0]
    """
    if not isinstance(model, LogisticRegressor | SoftmaxRegressor):
        raise TypeError(
            f"infer takes a LogisticRegressor or a SoftmaxRegressor, not a {type(model).__name__}; "
            "for OneVsRest, pass one of its models_"
        )
    record, totals, penalty = model.convergence_, model._class_totals, model.penalty_
    if record is None or totals is None or not isinstance(penalty, float | str):
        raise ValueError("infer needs a model from fit, not from from_coefficients or partial_fit")
    classes = model.classes_ if isinstance(model, SoftmaxRegressor) else None
    if trials is not None and classes is not None:
        raise ValueError("trials serve binary outcomes; leave them out for a SoftmaxRegressor")
    training = array_training(
        X,
        y,
        sample_weight,
        offset,
        trials,
        intercept=model.fit_intercept,
        multiclass=classes is not None,
        classes=classes,
        names=model.feature_names_in_,
    )
    model._require_width(training.source.n_columns - training.intercept)
    problem = training.problem(training.class_weighted(model.class_weight))
    coefficients = model.coef_.copy()
    if training.intercept:
        coefficients = np.insert(coefficients, 0, model.intercept_, axis=-1)
    names = model.feature_names_in_
    redundant = [(names.index(c) if names else c) + training.intercept for c in model.redundant_]
    solution = Solution(problem.centered(coefficients), record, redundant=tuple(redundant))
    fit = Fit(coefficients, penalty, model.redundant_, model.cv_, problem, solution)
    inference = Inference(training, fit, model)
    if not (np.allclose(problem.class_totals, totals, 1e-9, 0) and _reproduces(inference, model)):
        if training.explain is not None:
            training.explain()
        raise ValueError(
            "these are not the data that the model was fitted to; pass the same X, y, "
            "sample_weight, offset and trials as to fit"
        )
    return ArrayInference(copy(model), inference, type(X).__module__.startswith("pandas"))


def _reproduces(inference: Inference, model: LinearModel) -> bool:
    """Whether the rows give the objective that the fit recorded."""
    fit, likelihood = inference.fit, inference.likelihood
    problem, coefficients, record = fit.problem, fit.solution.coefficients, fit.solution.convergence
    value = likelihood.loss / likelihood.total
    if not np.isfinite(value):
        return False
    with serial_blas, np.errstate(all="ignore"):
        if isinstance(fit.penalty, str):
            firth = FirthObjective(problem, fit.solution.redundant)
            value += firth.penalty_at(likelihood.root)
        else:
            penalty = inference.training.unit_penalty(problem, model).scaled(fit.penalty)
            derivatives = Derivatives(value, likelihood.gradient)
            value = Objective(problem, penalty).point(coefficients, derivatives).value
        # Large terms that cancel in a score leave their rounding in the objective.
        rows = problem.at_hand.sample(200).matrix
        sizes = np.sqrt(rows.gram_diagonal(np.ones(rows.shape[0])) / rows.shape[0])
        rounding = 1e-15 * float((np.abs(coefficients) * (sizes + np.abs(problem.centers))).sum())
    return bool(abs(value - record.objective) <= (1e-9 + record.optimality) * value + rounding)
