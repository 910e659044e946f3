"""The likelihood at a fit, from one pass over the rows."""

from functools import cached_property
from math import lgamma, log
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.models.fitting import Fit
from oddsmith.solvers.hessians import block_hessian
from oddsmith.solvers.information import information_root, unpenalized, whitener
from oddsmith.solvers.minimize import minimize
from oddsmith.sources import Batch


class Statistics(NamedTuple):
    """Figures for the whole fit, as plain data.

    Attributes
    ----------
    n_observations
        The rows, with whole-number weights counted as repeats.
    weighting : {"none", "frequency", "sampling"}
    n_parameters, aic, bic
        None under an L1 or L2 penalty, where a coefficient is less than a free parameter.
    """

    n_observations: float
    weighting: str
    n_parameters: int | None
    log_likelihood: float
    null_log_likelihood: float
    deviance: float
    null_deviance: float
    aic: float | None
    bic: float | None


class Likelihood:
    """The log-likelihood at a fit and, if `curved`, the information there.

    Attributes
    ----------
    scale
        What the weights of the problem's rows must be multiplied by to have their true size.
    loss, gradient
        Of minus the log-likelihood without its constants, on the true scale.
    """

    def __init__(self, fit: Fit, class_weighted: bool, curved: bool) -> None:
        self.problem = problem = fit.problem
        self.coefficients = coefficients = fit.solution.coefficients
        self.objective = unpenalized(problem, fit.solution.redundant)
        self.total = float(problem.class_totals.sum())
        self.scale = scale = self.total / problem.source.n_rows
        evaluate = problem.family.evaluate

        def visit(batch: Batch) -> tuple[Any, ...]:
            matrix = batch.matrix.loaded()
            scores = batch.with_matrix(matrix).scores(coefficients)
            loss, residuals, curvature = evaluate(scores, batch.labels, batch.weights, curved)
            hessian = None if curvature is None else block_hessian(matrix, curvature)
            return loss, matrix.rmatmul(residuals), hessian, _tally(batch, scale, class_weighted)

        loss, gradient, self._hessian, tally = problem.source.map_reduce(visit)
        self.loss, self.gradient = float(loss * scale), gradient * scale
        repeats, fractional, unequal, self._constant, self._saturated = tally.tolist()
        self.weighting = "frequency" if unequal else "none"
        if class_weighted or fractional:
            self.weighting, repeats = "sampling", problem.source.n_rows
        self.n_observations: float = round(repeats)

    @cached_property
    def root(self) -> Floats:
        """R such that `R.T @ R` is the mean information for the movable coefficients."""
        hessian = self._hessian / self.problem.source.n_rows
        return information_root(self.objective, self.coefficients, hessian)

    @cached_property
    def factor(self) -> Floats:
        """F such that `F @ F.T` is the inverse information, for all the flattened coefficients."""
        return np.asarray(whitener(self.objective, self.root) / np.sqrt(self.total))

    def statistics(self, n_parameters: int | None) -> Statistics:
        own, null = self._constant - self.loss, self._constant - self._null_loss()
        best = self._constant + self._saturated
        aic = bic = None
        if n_parameters is not None:
            aic = 2 * n_parameters - 2 * own
            bic = log(self.n_observations) * n_parameters - 2 * own
        deviances = 2 * (best - own), 2 * (best - null)
        return Statistics(
            self.n_observations, self.weighting, n_parameters, own, null, *deviances, aic, bic
        )

    def _null_loss(self) -> float:
        """The loss with the intercept and the offset alone."""
        problem = self.problem
        if not problem.intercept:
            return problem.derivatives(np.zeros(problem.shape)).loss * self.total
        if problem.at_hand.offset is None:
            return -float(problem.class_totals.dot(np.log(problem.class_totals / self.total)))
        return minimize(problem.columns(np.arange(1))).convergence.objective * self.total


def repeats(batch: Batch, scale: float) -> Any:
    """Each row's weight on the true scale, without its trials."""
    weights = 1.0 if batch.weights is None else batch.weights * scale
    return weights if batch.trials is None else weights / batch.trials


def negative_entropy(shares: Floats) -> Floats:
    """The log-likelihood of one trial under its row's own share of successes."""
    both = np.stack([shares, 1 - shares])
    return np.asarray((both * np.log(np.where(both > 0, both, 1))).sum(axis=0))


def _tally(batch: Batch, scale: float, class_weighted: bool) -> Floats:
    """Repeats, counts of fractional and of unequal weights, and the likelihood's constants."""
    if batch.weights is None:
        return np.array([len(batch.labels), 0.0, 0.0, 0.0, 0.0])
    counts = repeats(batch, scale)
    whole = np.round(counts)
    fractional = np.count_nonzero(np.abs(counts - whole) > 1e-12 * counts)
    constant = saturated = 0.0
    if batch.trials is not None:
        saturated = scale * batch.weights.dot(negative_entropy(batch.labels))
        # Class weights make the counts fractional, and then no binomial coefficient applies.
        if not class_weighted:
            events = np.round(batch.labels * batch.trials)
            logs = _log_factorials(np.stack([batch.trials, events, batch.trials - events]))
            constant = counts.dot(logs[0] - logs[1] - logs[2])
    return np.array([counts.sum(), fractional, np.count_nonzero(whole != 1), constant, saturated])


def _log_factorials(counts: Floats) -> Floats:
    distinct, places = np.unique(counts, return_inverse=True)
    return np.array([lgamma(count + 1) for count in distinct.tolist()])[places]
