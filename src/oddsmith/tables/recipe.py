"""Everything that turns rows into coefficients, so that it can be done again on other rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import inf
from typing import Any

import numpy as np

from oddsmith import progress
from oddsmith.checks import refuse_outside_memory, require_number
from oddsmith.errors import SeparationError
from oddsmith.families import Binary, Softmax
from oddsmith.inference import Inference
from oddsmith.models.fitting import Fit, fit_training
from oddsmith.models.settings import Settings
from oddsmith.models.training import Training
from oddsmith.solvers.firth.fitting import firth_applies
from oddsmith.tables.classes import by_class, class_values
from oddsmith.tables.design import Design, Outcome, Plan, Request, Summary, freeze, summarize
from oddsmith.tables.folds import FOLDS, table_folds
from oddsmith.tables.reading import Table
from oddsmith.tables.storage import MemoryRows, Prepared, TrainingRows

_TRIED_COLUMNS = 100
"""Up to here, maximum likelihood is tried even on fewer rows, as most columns may be redundant."""


@dataclass(frozen=True)
class Recipe:
    """The choices that define a table model.

    In `settings`, the penalty may be "auto", and factors, bounds and class weights go by name.
    """

    request: Request
    settings: Settings
    standardize: bool = True

    def __post_init__(self) -> None:
        settings = self.settings
        if settings.penalty not in ("auto", "cv", "firth"):
            rule = 'a number, zero or more, "auto", "cv" or "firth"'
            require_number("penalty", settings.penalty, 0, inf, rule)
        replace(settings, penalty=0.0).check()
        if settings.penalty == "auto" and (
            settings.l1_ratio or settings.penalty_factor is not None
        ):
            name = "l1_ratio" if settings.l1_ratio else "penalty_factor"
            raise ValueError(
                f'{name} shapes an L1 or L2 penalty, and none was asked for; add penalty="cv" or '
                "a number"
            )

    def automatic(self) -> "Recipe":
        """The recipe for a resample that this one finds separated."""
        settings = replace(self.settings, penalty="auto", l1_ratio=0.0, penalty_factor=None)
        return replace(self, settings=settings)

    def run(
        self, rows: TrainingRows, plan: Plan | None = None, outcome: Outcome | None = None
    ) -> "Fitted":
        """Learn the encoding, choose the penalty and fit. It gives no warning about the data."""
        with progress.watching("Fitting"):
            if rows.whole is None:
                self._check_without_memory()
            plan = plan or rows.plan(self.request)
            summary = rows.tables.map_reduce(partial(summarize, plan), Summary.merge)
            setup = Setup(self, rows, plan, summary, outcome)
            if self.settings.penalty == "auto":
                return _fit_automatically(setup)
            return _fit(setup.staged(self.settings.penalty), self.settings)

    def _check_without_memory(self) -> None:
        self.settings.check_without_memory()
        if self.settings.penalty == "cv" and self.request.cluster is not None:
            refuse_outside_memory(
                "cross-validation that keeps each cluster whole", "give penalty a number"
            )


@dataclass(frozen=True)
class Setup:
    """A recipe with its rows, counted but not yet encoded."""

    recipe: Recipe
    rows: TrainingRows
    plan: Plan
    summary: Summary
    outcome: Outcome | None

    def staged(self, penalty: float | str) -> "Stage":
        """The rows encoded for a penalty: with every level under L1 or L2."""
        design = freeze(self.plan, self.summary, penalty not in (0, "firth"), self.outcome)
        outcome = design.outcome
        if outcome.event is None and design.roles.offset:
            raise ValueError(
                f"an offset serves a binary outcome, and {outcome.name!r} has "
                f"{len(outcome.classes)} classes; leave it out, or name an event"
            )
        prepared = self.rows.prepare(design, self.summary.rows_used)
        training = Training(
            prepared.source,
            Softmax(len(outcome.classes)) if outcome.event is None else Binary(),
            design.intercept,
            class_values(outcome),
            design.columns,
            design.numeric if self.recipe.standardize else None,
            kept=prepared.kept,
        )
        return Stage(self, design, prepared, training)


@dataclass(frozen=True)
class Stage:
    """Rows that are ready for a solver."""

    setup: Setup
    design: Design
    prepared: Prepared
    training: Training


@dataclass(frozen=True)
class Fitted:
    """A fit that still has its training rows.

    Attributes
    ----------
    settings
        As the solver got them: by position, and with "auto" decided.
    reason
        Why `penalty="auto"` did not give maximum likelihood, and what it gave instead.
    """

    recipe: Recipe
    rows: TrainingRows
    plan: Plan
    summary: Summary
    design: Design
    prepared: Prepared
    training: Training
    settings: Settings
    fit: Fit
    reason: str | None = None

    @cached_property
    def inference(self) -> Inference:
        return Inference(self.training, self.fit, self.settings)

    @property
    def n_levels(self) -> int:
        return sum(len(category.levels) for category in self.design.categories.values())

    def refit(self, table: Table) -> "Fitted":
        """The whole recipe again on some of the table's rows, which may repeat."""
        recipe, cv = self.recipe, self.recipe.settings.cv
        if not (isinstance(cv, str | int | np.integer) or hasattr(cv, "split")):
            # Folds that were given by position do not describe other rows.
            recipe = replace(recipe, settings=replace(recipe.settings, cv=FOLDS))
        return recipe.run(MemoryRows(table), self.plan, self.design.outcome)


def _fit(stage: Stage, named: Settings, reason: str | None = None) -> Fitted:
    setup, design, training = stage.setup, stage.design, stage.training
    settings = _by_position(named, design)
    if settings.penalty == "cv":
        folds = table_folds(setup.rows, stage.prepared, design, settings.cv, settings.seed)
        settings = replace(settings, cv=folds)
    fit = fit_training(training, settings)
    context = setup.recipe, setup.rows, setup.plan, setup.summary
    return Fitted(*context, design, stage.prepared, training, settings, fit, reason)


def _fit_automatically(setup: Setup) -> Fitted:
    settings, stage = setup.recipe.settings, setup.staged(0.0)
    training = stage.training
    n_rows, width = training.source.n_rows, training.source.n_columns
    if width > max(n_rows, _TRIED_COLUMNS):
        finding = (
            f"With more columns ({width:,}) than rows ({n_rows:,}), separation is all but "
            "certain, and no unique maximum-likelihood estimate exists."
        )
    else:
        try:
            return _fit(stage, replace(settings, penalty=0.0))
        except SeparationError as error:
            finding = f"The data show {error.finding}."
    if training.family.shape:
        obstacle = "serves only binary outcomes"
    elif settings.bounds is not None or settings.solver not in ("auto", "newton"):
        obstacle = "takes neither bounds nor another solver"
    elif firth_applies(training.problem(training.source)):
        reason = f"{finding} Firth's bias-reduced fit was used instead."
        return _fit(stage, replace(settings, penalty="firth"), reason)
    else:
        obstacle = f"does not suit {width:,} coefficients on {n_rows:,} rows"
    if _rarest_class_rows(training) < 2:
        ridge, chosen = replace(settings, penalty=1 / n_rows), "A ridge penalty of 1 / rows"
        obstacle += ", and a class of one row cannot be cross-validated"
    else:
        count = settings.cv
        cv = min(count, n_rows) if isinstance(count, int) else count
        ridge, chosen = replace(settings, penalty="cv", cv=cv), "Cross-validated ridge"
    reason = f"{finding} {chosen} was used instead, as Firth's fit {obstacle}."
    return _fit(setup.staged(ridge.penalty), ridge, reason)


def _rarest_class_rows(training: Training) -> float:
    family = training.family
    counts = training.source.map_reduce(lambda batch: family.class_totals(batch.labels, None))
    return float(np.ceil(counts.min()))


def _by_position(settings: Settings, design: Design) -> Settings:
    def spread(given: Any, default: float) -> Any:
        if not isinstance(given, Mapping):
            return given
        return design.by_column({k: default if v is None else v for k, v in given.items()}, default)

    bounds, weights = _as_pair(settings.bounds), settings.class_weight
    return replace(
        settings,
        fit_intercept=design.intercept,
        penalty_factor=spread(settings.penalty_factor, 1.0),
        bounds=None if bounds is None else (spread(bounds[0], -inf), spread(bounds[1], inf)),
        class_weight=by_class(design.outcome, weights) if isinstance(weights, Mapping) else weights,
    )


def _as_pair(bounds: Any) -> tuple[Any, Any] | None:
    """Lower and upper bounds, from that pair or from a pair for each name."""
    if bounds is None:
        return None
    for pair in bounds.values() if isinstance(bounds, Mapping) else [bounds]:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise ValueError(
                f"bounds has {pair!r}; give a pair (lower, upper) for each name, such as "
                "{'income': (None, 0)}"
            )
    if isinstance(bounds, Mapping):
        return {k: v[0] for k, v in bounds.items()}, {k: v[1] for k, v in bounds.items()}
    return bounds[0], bounds[1]
