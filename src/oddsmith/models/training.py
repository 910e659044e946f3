"""Training rows, wherever they live, with the names that errors and warnings need."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.arrays import Booleans, Floats
from oddsmith.errors import ConvergenceWarning, SeparationError, listing, warn
from oddsmith.families import Family
from oddsmith.models.features import Names
from oddsmith.models.moments import column_moments
from oddsmith.models.settings import Settings
from oddsmith.models.targets import without_zero_weights
from oddsmith.solvers.penalty import Penalty
from oddsmith.solvers.problem import OneClassError, Problem
from oddsmith.solvers.results import Solution, Status
from oddsmith.sources import Batch, Source


@dataclass(frozen=True)
class Training:
    """What a model is fitted to.

    Attributes
    ----------
    source
        The design, led by the column of ones if `intercept`. Weights hold no class weights.
    classes
        The classes' labels, in the family's order.
    names
        The names of the columns after the intercept, if they have any.
    standardized
        The columns after the intercept that a penalty treats as if their spread were 1.
    explain
        Raises an error that names a value that is not finite, if there is one.
    kept
        Which of the caller's rows are in `source`, if not all. Folds are given in their terms.
    """

    source: Source
    family: Family
    intercept: bool
    classes: Sequence[Any] = (0, 1)
    names: Names = None
    standardized: Booleans | None = None
    explain: Callable[[], None] | None = None
    kept: Booleans | None = None

    def class_totals(self) -> Floats:
        """The weight of each class, without class weights."""
        family = self.family
        return self.source.map_reduce(lambda rows: family.class_totals(rows.labels, rows.weights))

    def class_weighted(self, class_weight: Mapping[Any, float] | str | None) -> Source:
        """The source with class weights in its rows' weights."""
        if class_weight is None:
            return self.source
        factors = self.class_factors(class_weight)
        multiclass = bool(self.family.shape)

        def weighted(batch: Batch) -> Batch:
            labels = batch.labels
            if multiclass:
                weights = factors[labels]
            else:
                weights = labels * factors[1] + (1 - labels) * factors[0]
                labels = labels * factors[1] / weights
            weights = weights if batch.weights is None else weights * batch.weights
            return without_zero_weights(batch._replace(labels=labels, weights=weights))

        return self.source.map(weighted)

    def class_factors(self, class_weight: Mapping[Any, float] | str) -> Floats:
        """The weight that `class_weight` gives each class."""
        if isinstance(class_weight, Mapping):
            return named_factors(class_weight, self.classes)
        if class_weight != "balanced":
            raise ValueError(
                f'class_weight is {class_weight!r}; it must be "balanced" or a mapping '
                "from labels to weights"
            )
        totals = self.class_totals()
        balanced: Floats = totals.mean() / np.where(totals > 0, totals, 1)
        return balanced

    def problem(self, source: Source) -> Problem:
        """`source`, which is some form of these rows, made ready for a solver."""
        if not source.n_rows:
            raise ValueError(
                "every row has weight zero; a fit needs weight in at least two classes"
            )
        try:
            with np.errstate(all="ignore"):
                return Problem.prepare(source, self.family, self.intercept)
        except OneClassError as error:
            only = "only one class has weight: " if self.family.n_classes == 2 else ""
            raise ValueError(
                f"{only}no row with weight is of class {self.classes[error.missing]!r}, so no "
                "optimum exists; add such rows" + ("" if only else ", or leave the class out")
            ) from None

    def unit_penalty(self, problem: Problem, settings: Settings) -> Penalty:
        """The penalty of strength 1, with any standardisation learned from `problem`'s rows."""
        scales = None
        if self.standardized is not None and self.standardized.any() and settings.penalty != 0:
            chosen = np.concatenate([[False] * self.intercept, self.standardized]).astype(bool)
            spreads = column_moments(problem.source).spreads
            scales = np.where(chosen & (spreads > 0), spreads, 1.0)
        return settings.unit_penalty(problem.source.n_columns, self.names, scales)

    def labelled(self, columns: Sequence[Any]) -> list[Any]:
        """The names, or the positions in X, of some of the design's columns."""
        positions = [column - self.intercept for column in columns]
        return positions if self.names is None else [self.names[at] for at in positions]

    def require_optimum(self, solution: Solution) -> None:
        """Raise an error if the solver found that there is no answer."""
        status = solution.convergence.status
        if solution.separation is not None and solution.separation.kind is not None:
            raise SeparationError(
                solution.separation.kind, self.labelled(solution.separation.columns)
            )
        if status is Status.NOT_FINITE:
            if self.explain is not None:
                with np.errstate(invalid="ignore"):
                    self.explain()
            raise ValueError("sums over X overflow; divide its largest columns by a power of ten")
        if status is Status.DIVERGED:
            raise ValueError(
                f"solver={solution.convergence.solver!r} diverged: the objective rose instead of "
                "falling; lower learning_rate, or leave it out to have it chosen"
            )


def named_factors(class_weight: Mapping[Any, float], classes: Sequence[Any]) -> Floats:
    """The weight of each class, which is 1 unless the mapping names it."""
    if unknown := [label for label in class_weight if label not in classes]:
        raise ValueError(
            f"class_weight names {listing(unknown)}, but the classes are {listing(classes)}"
        )
    factors = np.array([class_weight.get(label, 1.0) for label in classes], dtype=float)
    if not (valid := (factors > 0) & (factors < np.inf)).all():
        raise ValueError(
            f"class_weight is {factors[valid.argmin()]} for class "
            f"{classes[int(valid.argmin())]!r}; "
            "every class needs a finite, positive weight"
        )
    return factors


def warn_unless_converged(solutions: Sequence[Solution]) -> None:
    for solution in solutions:
        if not (record := solution.convergence).converged:
            more = "raise max_iter, " if record.status is Status.ITERATION_LIMIT else ""
            error = (
                f"{record.optimality:.1g} or more" if record.optimality < np.inf else "any amount"
            )
            warn(
                f"the fit did not converge ({record.solver}: {record.status} after "
                f"{record.iterations} iterations), and scores may be off by {error}; "
                f"{more}use solver='auto' or a stronger penalty, and look for far outliers",
                ConvergenceWarning,
            )
            return
