"""Fits for a whole sequence of penalties."""

from typing import Any, NamedTuple

import numpy as np

from oddsmith import progress
from oddsmith.arrays import Array, Floats
from oddsmith.models.arrays import array_training
from oddsmith.models.fitting import reported, split_intercept
from oddsmith.models.grid import fit_grid, penalty_grid
from oddsmith.models.settings import Settings
from oddsmith.solvers.results import Convergence


class Path(NamedTuple):
    """The result of `fit_path`, with one entry for each of L penalties.

    Attributes
    ----------
    penalties : array of length L
    intercepts : array, L or L x K
    coefs : array, L x d or L x K x d
    classes : array
        For two classes, the second is the event.
    names : list of str or None
    convergence : list of Convergence
    """

    penalties: Floats
    intercepts: Floats
    coefs: Floats
    classes: Array
    names: list[str] | None
    convergence: list[Convergence]


def fit_path(
    X: Any,
    y: Any,
    penalties: Any = None,
    l1_ratio: float = 1.0,
    penalty_factor: Any = None,
    bounds: tuple[Any, Any] | None = None,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    trials: Any = None,
    class_weight: Any = None,
    fit_intercept: bool = True,
    min_ratio: float | None = None,
    tol: float | None = None,
) -> Path:
    """Fit a binary or softmax model at each of many penalties, each from the one before.

    Parameters
    ----------
    penalties : list of float, or int, optional
        The penalties, or how many to derive from the data: 100 by default, evenly spaced in
        logarithm, from the least that leaves every coefficient at zero.
    min_ratio : float, optional
        The last derived penalty over the first: 1e-4, or 1e-2 with more columns than rows.

    The other parameters are those of `LogisticRegressor` and its `fit`.

    Examples
    --------
    >>> path = fit_path([[0], [1], [2], [3]], [0, 1, 0, 1], penalties=3)
    >>> path.coefs.round(2).tolist()
    [[0.0], [0.9], [0.91]]
    """
    settings = Settings(
        "cv", l1_ratio, "auto", fit_intercept, class_weight, penalty_factor, bounds, tol=tol
    )
    settings.check()
    training = array_training(
        X, y, sample_weight, offset, trials, intercept=fit_intercept, multiclass=None
    )
    with progress.watching("Fitting"):
        problem = training.problem(training.class_weighted(class_weight))
        unit = training.unit_penalty(problem, settings)
        grid = penalty_grid(training, problem, unit, penalties, min_ratio)
        solutions = fit_grid(training, problem, unit, grid, settings.options())
    points = [
        reported(problem, unit, strength > 0, solution.coefficients)
        for strength, solution in zip(grid, solutions, strict=True)
    ]
    intercepts, coefs = split_intercept(np.array(points), fit_intercept)
    records = [solution.convergence for solution in solutions]
    return Path(grid, intercepts, coefs, np.array(training.classes), training.names, records)
