"""The fitted table model: a facade over the modules beside it."""

import os
from collections.abc import Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from oddsmith import progress
from oddsmith.files import refuse_overwriting
from oddsmith.inference import Columns, Estimates, Statistics, Summary, to_frame
from oddsmith.tables import effects, predicting
from oddsmith.tables.design import Unseen
from oddsmith.tables.reading import ReadOptions, read_table
from oddsmith.tables.recipe import Fitted
from oddsmith.tables.record import Facts, Record, clusters, make_record, render
from oddsmith.tables.resampling import cross_fitted
from oddsmith.tables.scoring import Scorer, chosen_threshold

if TYPE_CHECKING:
    from oddsmith.models.cross_validation import CrossValidation
    from oddsmith.solvers.results import Convergence
    from oddsmith.sources.store import Traffic
    from oddsmith.tables.evaluation import Evaluation
    from oddsmith.tables.validation import Validation


class TableModel:
    """What `fit` and `load` return. Inference is computed when it is first asked for.

    Result tables are pandas frames if the data were one, and Polars frames otherwise.
    Parameters that several methods share:

    new : a path, a table, or one dict
        Its columns match by name. One dict gives one value instead of an array, and a Dask frame
        gives a lazy Dask array.
    unseen : {"empty", "reference", "commonest"}
        Whether a row with a level that training did not see gets NaN, or scores as that level.
    **reading
        `separator`, `encoding`, `decimal`, `day_first`, `sheet` and `memory`, as for `fit`.
    interval : {"wald", "profile"}, optional
        By default Wald's; under Firth's penalty, the profile.
    cov : {"model", "HC0", "HC1", "HC2", "HC3"}, optional
        By default "model"; "HC0" under fractional weights or class weights.
    cluster : str, optional
        Any column of the training table. By default the one given to `fit`.
    level : float, default 0.95

    Attributes
    ----------
    target, event : str
        The event is None for a multiclass target.
    classes : list
        The other label and then the event, or every class in the order of the probabilities.
    rows_used, rows_dropped : int
    empty_cells : dict
        By column, the empty cells that dropped a row.
    penalty : float or "firth"
        The penalty used.
    """

    def __init__(
        self, scorer: Scorer, facts: Facts, origin: Fitted | Record, pandas: bool = False
    ) -> None:
        self._scorer, self._facts, self._origin, self._pandas = scorer, facts, origin, pandas
        self._records: dict[tuple[Any, ...], Record] = {}
        if isinstance(origin, Record):
            self._records[None, None, None, 0.95] = origin
        outcome = scorer.design.outcome
        self.target, self.event, self.classes = outcome.name, outcome.event, list(scorer.classes)
        self.rows_used, self.rows_dropped = facts.rows_used, facts.rows_dropped
        self.empty_cells, self.penalty = dict(facts.empty_cells), facts.penalty

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds what a model file does, and so no training rows."""
        return TableModel, (self._scorer, self._facts, self.record(), self._pandas)

    def __copy__(self) -> "TableModel":
        return TableModel(self._scorer, self._facts, self._origin, self._pandas)

    def __deepcopy__(self, memo: object) -> "TableModel":
        """The parts are never changed, only replaced, so copies can share them."""
        return self.__copy__()

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _fitted(self, subject: str) -> Fitted:
        if not isinstance(self._origin, Fitted):
            raise ValueError(
                f"{subject} needs the training rows, which a saved model lacks; fit it again"
            )
        return self._origin

    def record(
        self,
        interval: str | None = None,
        cov: str | None = None,
        cluster: Any = None,
        level: float = 0.95,
    ) -> Record:
        """The contents of `summary` as plain data: lines of text, and a dict of columns."""
        key = interval, cov, cluster, level
        if not isinstance(cluster, str | None):
            return make_record(self._fitted("cluster"), *key)
        if key not in self._records:
            fitted = self._fitted("another interval, cov, cluster or level")
            self._records[key] = make_record(fitted, *key)
        return self._records[key]

    def _estimates(self, cov: str | None, cluster: Any) -> Estimates:
        if cov is None and cluster is None and isinstance(self._origin, Record):
            if self._origin.estimates.factor is None:
                raise ValueError(
                    "this model was saved without a covariance, so it has no intervals"
                )
            return self._origin.estimates
        fitted = self._fitted("another cov or cluster")
        fitted.inference.require_errors()
        return fitted.inference.estimates(cov, clusters(fitted, cluster, cov))

    def _frame(self, columns: Columns) -> Any:
        return to_frame(columns, self._pandas)

    @property
    def statistics(self) -> Statistics:
        """Log-likelihoods, deviances, AIC and BIC."""
        origin = self._origin
        return origin.inference.statistics if isinstance(origin, Fitted) else origin.statistics

    @property
    def log_likelihood(self) -> float:
        return self.statistics.log_likelihood

    @property
    def aic(self) -> float | None:
        """None under an L1 or L2 penalty, as is `bic`."""
        return self.statistics.aic

    @property
    def bic(self) -> float | None:
        return self.statistics.bic

    @property
    def convergence(self) -> "Convergence":
        """Which solver ran, and how close it got."""
        return self._fitted("convergence").fit.solution.convergence

    @property
    def traffic(self) -> "Traffic | None":
        """The passes and bytes so far, if the rows are streamed or on a cluster."""
        traffic = self._fitted("traffic").rows.traffic
        return traffic and copy(traffic)

    @property
    def cv(self) -> "CrossValidation | None":
        """The held-out curve, if the penalty was chosen by cross-validation."""
        return self._fitted("cv").fit.cv

    def summary(
        self,
        interval: str | None = None,
        cov: str | None = None,
        cluster: Any = None,
        level: float = 0.95,
    ) -> Summary:
        """The event, the rows, the penalty and the coefficients, for a terminal or a notebook."""
        return render(self.record(interval, cov, cluster, level), self._scorer)

    def coefficients(
        self,
        interval: str | None = None,
        cov: str | None = None,
        cluster: Any = None,
        level: float = 0.95,
    ) -> Any:
        """Estimates, errors, tests, intervals and odds ratios; each class against the first."""
        return self._frame(self.record(interval, cov, cluster, level).table)

    def covariance(self, cov: str | None = None, cluster: Any = None) -> Any:
        """The covariance matrix of the estimates, in the order of `coefficients`."""
        return self._estimates(cov, cluster).covariance()

    def term_tests(self, cov: str | None = None, cluster: Any = None) -> Any:
        """A likelihood-ratio test of each term that is inside no interaction, as R's drop1.

        Where the covariance is robust, the test is Wald's.
        """
        fitted = self._fitted("term_tests")
        groups = effects.term_columns(fitted.design, fitted.design.droppable)
        return self._frame(fitted.inference.term_tests(groups, cov, clusters(fitted, cluster, cov)))

    def marginal_effects(
        self, cov: str | None = None, cluster: Any = None, level: float = 0.95
    ) -> Any:
        """The mean change in probability for a unit of each number, and for each level."""
        fitted = self._fitted("marginal_effects")
        names, rows = effects.effect_rows(fitted)
        groups = clusters(fitted, cluster, cov)
        return self._frame(fitted.inference.marginal_effects(names, rows, cov, groups, level))

    def influence(self) -> Any:
        """Leverage, Cook's distance and residuals. `row` is a used row's position in the table."""
        return self._frame(self._fitted("influence").inference.influence())

    def vif(self) -> Any:
        """The generalised variance inflation of each term."""
        fitted = self._fitted("vif")
        groups = effects.term_columns(fitted.design, fitted.design.terms)
        return self._frame(fitted.inference.vif(groups))

    def predict_logit(self, new: Any, *, unseen: Unseen = "empty", **reading: Any) -> Any:
        """The linear score, or log-odds, before any correction; n x K for a multiclass model."""
        return predicting.outputs(self._scorer, new, unseen, reading, lambda scores: scores)

    def predict_proba(self, new: Any, *, unseen: Unseen = "empty", **reading: Any) -> Any:
        """The probability of the event, or n x K of `classes`.

        A row that cannot be scored gets NaN, and a warning gives the causes.
        """
        return predicting.outputs(self._scorer, new, unseen, reading, self._scorer.probabilities)

    def predict(
        self, new: Any, threshold: float | None = None, *, unseen: Unseen = "empty", **reading: Any
    ) -> Any:
        """The event's label where its probability reaches the threshold, or the likeliest class.

        A row that cannot be scored gets None, or NaN among numbers.
        """
        scorer = self._scorer
        scorer.cut(threshold)

        def decide(scores: Any) -> Any:
            probabilities = scorer.probabilities(scores)
            if np.ndim(probabilities) < scorer.coefficients.ndim:
                return scorer.label(probabilities, threshold)
            return scorer.labels(scorer.decisions(probabilities, threshold))

        return predicting.outputs(scorer, new, unseen, reading, decide)

    def predict_interval(
        self,
        new: Any,
        cov: str | None = None,
        cluster: Any = None,
        level: float = 0.95,
        *,
        unseen: Unseen = "empty",
        **reading: Any,
    ) -> Any:
        """Probabilities with confidence intervals, which take any correction as known."""
        estimates = self._estimates(cov, cluster)
        scored = predicting.score_table(
            self._scorer, predicting.as_row(new) or new, unseen, reading
        )
        return self._frame(predicting.intervals(self._scorer, estimates, scored, level))

    def evaluate(
        self, new: Any, threshold: float | None = None, *, unseen: Unseen = "empty", **reading: Any
    ) -> "Evaluation":
        """Discrimination, calibration and accuracy on labelled rows, beside a baseline."""
        from oddsmith.tables.evaluation import evaluate

        return evaluate(self._scorer, self._facts, self._origin, new, threshold, unseen, reading)

    def validate(
        self,
        method: str = "auto",
        *,
        cv: Any = None,
        resamples: int = 200,
        seed: int = 0,
        threshold: float | None = None,
    ) -> "Validation":
        """Estimate the figures on new rows, by running the whole recipe again on resamples.

        Parameters
        ----------
        method : {"auto", "cv", "holdout", "bootstrap"}
            "holdout" tests one fold alone. "auto" is "cv", or "holdout" on over 100,000 rows
            with 5,000 of every class. "bootstrap" corrects the training figures for optimism.
        cv : int or str, optional
            The number of folds, 5 by default, or a column of folds or of groups to keep together.
        resamples : int
            For the bootstrap.
        """
        from oddsmith.tables.validation import validate

        fitted = self._fitted("validate")
        return validate(fitted, self._scorer, method, cv, resamples, seed, threshold)

    def effect_curve(self, feature: str, data: Any = None, **reading: Any) -> Any:
        """The mean probability, with its spread, when rows are given each value of a variable.

        The rows are a sample of `data` or of the training rows; for a loaded model, a typical row.
        """
        from oddsmith.tables.curves import effect_curve

        own = self._origin.rows.whole if isinstance(self._origin, Fitted) else None
        table = own if data is None else read_table(data, ReadOptions(**reading))
        return self._frame(effect_curve(self._scorer, table, feature))

    def report(
        self,
        path: str | os.PathLike[str],
        new: Any = None,
        *,
        title: str | None = None,
        interval: str | None = None,
        cov: str | None = None,
        cluster: Any = None,
        level: float = 0.95,
        unseen: Unseen = "empty",
        **reading: Any,
    ) -> None:
        """Write one self-contained HTML page on the model.

        It is judged by `validate()`, unless `new` is labelled rows, or a result of `evaluate` or
        `validate`.
        """
        from oddsmith.report import Subject, write_report

        record = self.record(interval, cov, cluster, level)
        fitted = self._origin if isinstance(self._origin, Fitted) else None
        subject = Subject(self._scorer, self._facts, record, fitted, cov, cluster)
        write_report(path, subject, new, title, unseen, reading)

    def calibrate(
        self,
        held_out: Any = None,
        method: str | None = None,
        *,
        cv: Any = 5,
        seed: int = 0,
        unseen: Unseen = "empty",
        **reading: Any,
    ) -> Self:
        """Learn a correction for the probabilities, in place of any earlier ones.

        Parameters
        ----------
        held_out : a path or a table, optional
            Labelled rows that the fit did not see. Without them, each of `cv` folds of the
            training rows is scored by the whole recipe run on the others.
        method : {"platt", "isotonic", "temperature"}, optional
            By default "platt", or "temperature" for a multiclass model.
        """
        from oddsmith.tables.calibrating import calibrated

        with progress.watching("Calibrating"):
            parts = (
                cross_fitted(self._fitted("calibrating without held-out rows"), cv, seed)
                if held_out is None
                else [predicting.score_table(self._scorer, held_out, unseen, reading, True)]
            )
            self._scorer = calibrated(self._scorer, method, parts)
        return self

    def set_base_rate(self, rate: Any) -> Self:
        """Correct the probabilities for a population with another mix of classes.

        `rate` is its event rate, or a mapping from each class to its share; None undoes it. This
        also undoes class weights, given the true rate.
        """
        from oddsmith.tables.calibrating import with_base_rate

        self._scorer = with_base_rate(self._scorer, rate)
        return self

    @property
    def threshold(self) -> float | None:
        """The threshold kept with the model. If it is None, decisions use 0.5."""
        return self._scorer.threshold

    @threshold.setter
    def threshold(self, threshold: float | None) -> None:
        self.set_threshold(threshold)

    def set_threshold(
        self,
        threshold: float | None = None,
        *,
        cost_fp: float | None = None,
        cost_fn: float | None = None,
    ) -> Self:
        """Keep a threshold, or the one that costs least. With no argument, forget it."""
        self._scorer = self._scorer.with_threshold(chosen_threshold(threshold, cost_fp, cost_fn))
        return self

    def save(
        self,
        path: str | os.PathLike[str],
        interval: str | None = None,
        cov: str | None = None,
        cluster: Any = None,
        level: float = 0.95,
    ) -> None:
        """Write the model and this coefficient table as JSON, without any training rows."""
        from oddsmith.tables.saved import save

        if isinstance(self._origin, Fitted):
            refuse_overwriting(path, self._origin.rows.files)
        save(path, self._scorer, self._facts, self.record(interval, cov, cluster, level))

    def to_sql(self, table: str | Sequence[str], *, unseen: Unseen = "empty") -> str:
        """A SELECT that adds `probability` to a table, and `prediction` if a threshold is kept.

        Dots in `table` part a schema from a name; pass a list of the parts to keep them.
        """
        from oddsmith.tables.export import to_sql

        return to_sql(self._scorer, table, unseen)


def load(path: str | os.PathLike[str]) -> TableModel:
    """Read a model that `save` wrote. A cut, foreign or newer file raises ValueError."""
    from oddsmith.tables.saved import read

    return TableModel(*read(path))
