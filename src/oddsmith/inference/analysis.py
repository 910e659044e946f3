"""Inference for one fit. Arrays and tables both come here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

from oddsmith import progress
from oddsmith.arrays import Floats, Integers
from oddsmith.checks import refuse_outside_memory, require_choice
from oddsmith.distributions import chi_squared_tail, critical_value, two_sided_p_value
from oddsmith.errors import DataWarning, listing, warn
from oddsmith.inference import effects
from oddsmith.inference.collinearity import variance_inflation
from oddsmith.inference.estimates import Estimates, row_lengths, with_odds_ratios
from oddsmith.inference.frames import Columns
from oddsmith.inference.influence import influence
from oddsmith.inference.likelihood import Likelihood, Statistics
from oddsmith.inference.notes import WEIGHTING, caveats, methods, obstacle
from oddsmith.inference.profile import Profiler
from oddsmith.inference.robust import POWERS, Clusters, cluster_codes, cluster_factor, robust_factor
from oddsmith.models.fitting import Fit
from oddsmith.models.settings import Settings
from oddsmith.models.training import Training
from oddsmith.solvers.routes import n_unknowns
from oddsmith.sources import Batch, Parts, Source
from oddsmith.threads import serial_blas

P = ParamSpec("P")
R = TypeVar("R")

Groups = Mapping[str, Sequence[int]]
"""Terms by name, each with its positions in the design, where the intercept is column 0."""

_PROFILE_WORK = 1e10
_NEARLY_SEPARATED = 0.2


def _numerical(method: Callable[P, R]) -> Callable[P, R]:
    @wraps(method)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        with serial_blas, np.errstate(all="ignore"), progress.watching("Inference"):
            return method(*args, **kwargs)

    return run


class Inference:
    """Errors, tests and diagnostics for `fit_training(training, settings)`, as dicts of columns.

    Nothing is computed until it is asked for. `cov` is "model" or "HC0" to "HC3". `cluster` is
    a label for each of the caller's rows, or `Clusters`.

    Attributes
    ----------
    obstacle : str or None
        Why there are no standard errors, if there are none.
    """

    def __init__(self, training: Training, fit: Fit, settings: Settings) -> None:
        self.training, self.fit = training, fit
        self._class_weight = settings.class_weight
        self.firth = fit.penalty == "firth"
        width = training.source.n_columns - training.intercept
        names = training.names or [f"x{column}" for column in range(width)]
        self.terms = ["Intercept"] * training.intercept + list(names)
        bounds = settings.unit_penalty(len(self.terms), training.names).bounds
        self.obstacle = obstacle(fit, self.terms, bounds)
        self._factors: dict[str, Floats] = {}
        self._profiles: dict[tuple[bool, float], Floats] = {}

    def require_errors(self) -> None:
        if self.obstacle is not None:
            raise ValueError(self.obstacle)

    @cached_property
    @_numerical
    def likelihood(self) -> Likelihood:
        return Likelihood(self.fit, self._class_weight is not None, self.obstacle is None)

    @cached_property
    @_numerical
    def statistics(self) -> Statistics:
        problem, redundant = self.fit.problem, self.fit.solution.redundant
        count = n_unknowns(problem) // len(self.terms) * (len(self.terms) - len(redundant))
        return self.likelihood.statistics(None if self.fit.is_shrunk else count)

    def cov_kind(self, cov: str | None = None, cluster: Any = None) -> str:
        """The covariance that these arguments mean. Sampling weights make HC0 the default."""
        if cov is None:
            robust = cluster is not None or self.likelihood.weighting == "sampling"
            return "HC0" if robust else "model"
        kind = "model" if str(cov).lower() == "model" else str(cov).upper()
        choices = ["model", *POWERS] if cluster is None else ["HC0", "HC1"]
        if kind not in choices:
            given = "" if cluster is None else "with cluster, "
            raise ValueError(f"cov is {cov!r}; {given}it must be one of {listing(choices)}")
        return kind

    @_numerical
    def estimates(self, cov: str | None = None, cluster: Any = None) -> Estimates:
        """The coefficients and their covariance, as plain data."""
        fit, factor = self.fit, None
        if cov is not None or cluster is not None:
            self.require_errors()
        if self.obstacle is None:
            factor = self._factor(self.cov_kind(cov, cluster), cluster)
        classes, redundant = list(self.training.classes), list(fit.solution.redundant)
        return Estimates(
            self.terms, classes, fit.coefficients, redundant, fit.problem.centers, factor
        )

    def _factor(self, kind: str, cluster: Any) -> Floats:
        likelihood = self.likelihood
        if cluster is not None:
            factor, count = cluster_factor(likelihood, self._clustered(cluster), kind, self.firth)
            if count < 10 or count <= factor.shape[1]:
                warn(
                    f"there are only {count} clusters for {factor.shape[1]} coefficients, so "
                    "cluster errors are likely to be too small",
                    DataWarning,
                )
            return factor
        if kind != "model" and kind not in self._factors:
            self._factors[kind] = robust_factor(likelihood, kind, self.firth)
        return self._factors.get(kind, likelihood.factor)

    def _clustered(self, cluster: Any) -> Source:
        """The problem's rows, with their clusters as groups."""
        problem, scale = self.fit.problem, self.likelihood.scale
        if not isinstance(cluster, Clusters):
            if problem.source.whole is None:
                refuse_outside_memory("cluster with a label for each row", "name a table's column")
            codes = cluster_codes(cluster, problem.source.n_rows, self.training.kept)
            return problem.source.map(lambda whole: whole._replace(groups=codes))
        if cluster.source is None:
            return problem.source
        centers = problem.centers

        def conditioned(batch: Batch) -> Batch:
            weights = None if batch.weights is None else batch.weights / scale
            return batch._replace(matrix=batch.matrix.shifted(centers), weights=weights)

        grouped = replace(self.training, source=cluster.source)
        return grouped.class_weighted(self._class_weight).map(conditioned)

    @_numerical
    def coefficients(
        self,
        interval: str | None = None,
        cov: str | None = None,
        cluster: Any = None,
        level: float = 0.95,
        estimates: Estimates | None = None,
    ) -> Columns:
        """The coefficient table. Under Firth, profiled rows have likelihood-ratio tests too.

        A caller who holds the `estimates` for `cov` and `cluster` saves a pass by giving them.
        """
        critical = critical_value(level)
        rows = self.profiled(interval, cov, cluster)
        table = (estimates or self.estimates(cov, cluster)).table(level)
        if not len(rows):
            return table
        if (key := (interval is None, level)) not in self._profiles:
            self._profiles[key] = self._profiler.intervals(rows, critical, self.firth)
        table["conf_low"][rows], table["conf_high"][rows], ratios = self._profiles[key]
        if self.firth:
            table["statistic"][rows] = np.copysign(np.sqrt(ratios), table["estimate"][rows])
            table["p_value"][rows] = two_sided_p_value(np.sqrt(ratios))
        return with_odds_ratios(table)

    @_numerical
    def profiled(
        self, interval: str | None = None, cov: str | None = None, cluster: Any = None
    ) -> Integers:
        """The rows of the coefficient table whose intervals come from the profile."""
        require_choice("interval", interval, ("wald", "profile", None))
        robust = self.cov_kind(cov, cluster) != "model"
        if interval == "wald" or (interval is None and (robust or not self.firth)):
            return np.arange(0)
        self.require_errors()
        if robust:
            raise ValueError(
                "a profile interval rests on the likelihood, which robust errors, clusters and "
                'sampling weights set aside; use interval="wald", or cov="model" without cluster'
            )
        estimates, source = self.estimates("model"), self.fit.problem.source
        work = source.n_rows * source.n_columns * (source.n_columns**2 + 2000)
        if interval == "profile" or work <= _PROFILE_WORK:
            return np.flatnonzero(np.isfinite(estimates.values))
        # Newton's step towards maximum likelihood is this long only where the penalty decides.
        pull = self.likelihood.gradient.dot(self.likelihood.factor)
        steps = estimates.loadings.dot(pull) / row_lengths(estimates.loadings)
        return np.flatnonzero(np.abs(steps) > _NEARLY_SEPARATED)

    @cached_property
    def _profiler(self) -> Profiler:
        return Profiler(self.likelihood, self.estimates("model"), self.firth)

    def _groups(self, groups: Groups | None) -> list[tuple[str, list[int]]]:
        """Each term's estimable columns. By default, each column but the intercept is a term."""
        lead, redundant = self.training.intercept, set(self.fit.solution.redundant)
        plain = [(term, [column]) for column, term in enumerate(self.terms)][lead:]
        pairs = plain if groups is None else groups.items()
        return [(term, [c for c in columns if c not in redundant]) for term, columns in pairs]

    @_numerical
    def term_tests(
        self, groups: Groups | None = None, cov: str | None = None, cluster: Any = None
    ) -> Columns:
        """A likelihood-ratio test of each term; Wald's test where the covariance is robust."""
        self.require_errors()
        estimates, terms = self.estimates(cov, cluster), self._groups(groups)
        table = np.arange(len(estimates.values)).reshape(-1, len(self.terms))
        rows = [table[:, columns].ravel() for _, columns in terms]
        degrees = np.array([len(part) for part in rows], dtype=np.int64)
        tested, statistics = [part for part in rows if len(part)], np.full(len(rows), np.nan)
        if robust := self.cov_kind(cov, cluster) != "model":
            statistics[degrees > 0] = estimates.wald_statistics(tested)
        else:
            statistics[degrees > 0] = self._profiler.ratios(tested)
        return {
            "term": [term for term, _ in terms],
            "df": degrees,
            "statistic": statistics,
            "p_value": chi_squared_tail(statistics, np.maximum(degrees, 1)),
        } | ({"test": ["robust Wald"] * len(rows)} if robust else {})

    @_numerical
    def marginal_effects(
        self,
        names: Sequence[str] | None = None,
        rows: Parts[effects.EffectRows] | None = None,
        cov: str | None = None,
        cluster: Any = None,
        level: float = 0.95,
    ) -> Columns:
        """Average effects on the probabilities, by default of each column but the intercept.

        Otherwise `rows` pairs the batches of the training source with a change for each of `names`.
        """
        if names is None or rows is None:
            columns = np.arange(self.training.intercept, len(self.terms))
            slopes = [effects.Slope(column) for column in columns[:, None]]
            names = [self.terms[column] for column in columns]
            rows = self.training.source.parts.map(lambda batch: effects.EffectRows(batch, slopes))
        return effects.marginal_effects(self.estimates(cov, cluster), names, rows, level)

    @_numerical
    def influence(self) -> Columns:
        """Diagnostics for each row that has weight. `row` is its position among the caller's."""
        self.require_errors()
        if self.training.source.whole is None:
            refuse_outside_memory("influence, with its results for each row,", "fit a sample")
        kept = self.training.kept
        places = np.arange(self.fit.problem.source.n_rows) if kept is None else np.flatnonzero(kept)
        return {"row": places} | influence(self.likelihood)

    @_numerical
    def vif(self, groups: Groups | None = None) -> Columns:
        """The generalised variance inflation of each term."""
        self.require_errors()
        return variance_inflation(
            self.estimates("model"), self._groups(groups), self.training.intercept
        )

    def notes(
        self, interval: str | None = None, cov: str | None = None, cluster: Any = None
    ) -> list[str]:
        """Sentences that say how the coefficient table with these arguments was made."""
        notes = [WEIGHTING[self.likelihood.weighting], self.obstacle]
        if self.obstacle is None:
            kind, rows = self.cov_kind(cov, cluster), self.profiled(interval, cov, cluster)
            wald = interval == "wald" or kind != "model"
            notes.append(methods(self.fit, self.terms, kind, cluster is not None, rows, wald))
        return [note for note in notes if note] + caveats(self.fit, self.terms)
