"""One more epoch of SGD or Adam, on rows that may be new."""

from copy import deepcopy

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.checks import refuse_outside_memory
from oddsmith.models.settings import Settings
from oddsmith.models.training import Training
from oddsmith.solvers.objective import Objective
from oddsmith.solvers.problem import Problem
from oddsmith.solvers.results import Solution
from oddsmith.solvers.stochastic import Stochastic
from oddsmith.threads import serial_blas


def fit_epoch(
    training: Training, settings: Settings, start: Floats, earlier: Stochastic | None
) -> tuple[Solution, Stochastic]:
    """The solution, and the solver's state for the next epoch. `earlier` is left as it was."""
    settings.check()
    if training.source.whole is None:
        refuse_outside_memory("partial_fit", "give a Dask array to fit")
    source = training.class_weighted(settings.class_weight)
    unit, strength = settings.unit_penalty(source.n_columns, training.names), settings.penalty
    if settings.solver not in ("sgd", "adam") or isinstance(strength, str) or not unit.is_smooth:
        raise ValueError(
            "partial_fit needs solver='sgd' or solver='adam', a number for penalty, and "
            "neither l1_ratio nor bounds"
        )
    if not source.n_rows:
        raise ValueError("every row has weight zero; a step needs some weight")
    if settings.class_weight == "balanced":
        raise ValueError(
            "partial_fit cannot balance classes from one batch; give class_weight as a mapping"
        )
    rate, batch_size, family = settings.learning_rate, settings.batch_size, training.family
    state = deepcopy(earlier)
    if state is None or state.name != settings.solver:
        state = Stochastic(settings.solver, rate, batch_size, settings.seed)
    state.rate, state.batch_size = rate, batch_size
    centers, totals = np.zeros(source.n_columns), np.ones(family.n_classes)
    problem = Problem(state.rescaled(source), family, training.intercept, centers, totals)
    with serial_blas, np.errstate(all="ignore"):
        solution = state.run(Objective(problem, unit.scaled(strength)), start, 0.0, 1)
    training.require_optimum(solution)
    return solution, state
