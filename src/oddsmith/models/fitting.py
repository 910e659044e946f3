"""One fit, from training rows and settings to coefficients. Arrays and tables both come here."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from oddsmith import progress
from oddsmith.arrays import Floats
from oddsmith.errors import DataWarning, warn
from oddsmith.models.pilot import pilot_start
from oddsmith.models.settings import Settings
from oddsmith.models.training import Training, warn_unless_converged
from oddsmith.solvers.minimize import minimize
from oddsmith.solvers.penalty import Penalty
from oddsmith.solvers.problem import Problem
from oddsmith.solvers.results import Solution

if TYPE_CHECKING:
    from oddsmith.models.cross_validation import CrossValidation


class Fit(NamedTuple):
    """The result of `fit_training`.

    Attributes
    ----------
    coefficients
        For the design's columns as given, led by the intercept if there is one.
    redundant
        The names or positions of columns held at zero because earlier ones determine them.
    problem, solution
        The solver's own view, from which inference starts.
    """

    coefficients: Floats
    penalty: float | str
    redundant: list[Any]
    cv: "CrossValidation | None"
    problem: Problem
    solution: Solution

    @property
    def is_shrunk(self) -> bool:
        """Whether an L1 or L2 penalty applies."""
        return self.penalty not in (0, "firth")


def fit_training(training: Training, settings: Settings, start: Floats | None = None) -> Fit:
    """Reach the optimum, raise an error that says why there is none, or warn."""
    settings.check()
    if training.source.whole is None:
        settings.check_without_memory()
    with progress.watching("Fitting"):
        problem = training.problem(training.class_weighted(settings.class_weight))
        unit = training.unit_penalty(problem, settings)
        strength, cv = settings.penalty, None
        if strength == "cv":
            from oddsmith.models.cross_validation import cross_validate

            cv, strength, start = cross_validate(training, problem, unit, settings)
        if isinstance(strength, str):
            solution = _firth(problem, unit, settings)
        else:
            strength = float(strength)
            start = None if start is None else problem.centered(start)
            if start is None and settings.solver == "auto":
                start = pilot_start(problem, unit.scaled(strength))
            solution = minimize(problem, unit.scaled(strength), settings.options(), start)
    training.require_optimum(solution)
    warn_unless_converged([solution])
    coefficients = reported(problem, unit, strength != 0, solution.coefficients)
    _warn_of_lost_digits(training, problem, coefficients)
    return Fit(coefficients, strength, training.labelled(solution.redundant), cv, problem, solution)


def _warn_of_lost_digits(training: Training, problem: Problem, coefficients: Floats) -> None:
    """The intercept must cancel each column's centre, and a float holds only 16 digits of it."""
    if not problem.centers.any():
        return
    roundings = np.abs(np.atleast_2d(coefficients) * problem.centers).max(axis=0) * 2.0**-52
    if roundings.sum() > 1e-6:
        column = int(roundings.argmax())
        warn(
            f"column {training.labelled([column])[0]!r} is so far from zero for its spread that "
            f"scores round by about {roundings.sum():.0e}; "
            f"subtract {problem.centers[column]:g} from it",
            DataWarning,
        )


def _firth(problem: Problem, unit: Penalty, settings: Settings) -> Solution:
    from oddsmith.solvers.firth.fitting import fit_firth

    if problem.family.shape:
        raise ValueError('penalty="firth" serves binary outcomes; use penalty="cv" or a number')
    if unit.bounds is not None or settings.penalty_factor is not None or settings.l1_ratio:
        raise ValueError(
            'penalty="firth" takes no bounds, penalty_factor or l1_ratio; leave them out'
        )
    if settings.solver not in ("auto", "newton"):
        raise ValueError(
            f'solver={settings.solver!r} cannot serve penalty="firth"; '
            'use solver="auto" or solver="newton"'
        )
    return fit_firth(problem, settings.options())


def reported(problem: Problem, unit: Penalty, penalized: bool, coefficients: Floats) -> Floats:
    """Coefficients for the columns as given. Classes sum to zero where nothing else decides."""
    coefficients = problem.uncentered(coefficients)
    if coefficients.ndim > 1:
        undecided = unit.free | (not penalized)
        if unit.bounds is not None:
            undecided &= np.isinf(unit.bounds).all(axis=0)
        coefficients[:, undecided] -= coefficients[:, undecided].mean(axis=0)
    return coefficients


def split_intercept(coefficients: Floats, intercept: bool) -> tuple[Floats, Floats]:
    """The intercepts (zero if the model has none) and the other coefficients."""
    if intercept:
        return coefficients[..., 0], coefficients[..., 1:]
    return np.zeros(coefficients.shape[:-1]), coefficients
