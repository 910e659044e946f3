"""Fits in scikit-learn's terms: a summed loss, the intercept last, and always an answer."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning as SklearnConvergenceWarning

from oddsmith.arrays import Floats, Integers
from oddsmith.errors import ConvergenceWarning, SeparationError, warn
from oddsmith.models.arrays import array_training
from oddsmith.models.fitting import fit_training, reported
from oddsmith.models.grid import fit_grid, fold_options
from oddsmith.models.settings import Settings
from oddsmith.models.training import Training

_SEPARATED_RIDGE = 1e-7
_TRACE_WEIGHT = 1e-10


class SeparationWarning(ConvergenceWarning, SklearnConvergenceWarning):
    """No finite optimum exists, so a very weak ridge chose the coefficients."""


class Rows(NamedTuple):
    """Checked data. `codes` are positions among the classes; `weights` hold class weights."""

    X: Any
    codes: Integers
    n_classes: int
    weights: Floats | None

    def take(self, index: Any) -> "Rows":
        weights = None if self.weights is None else self.weights[index]
        return Rows(self.X[index], self.codes[index], self.n_classes, weights)

    def completed(self) -> "Rows":
        """With a row of zeros and a trace of weight for each class that has none.

        Such a class then keeps its place, at a probability of next to nothing.
        """
        totals = np.bincount(self.codes, self.weights, self.n_classes)
        if totals.all():
            return self
        absent = np.flatnonzero(totals == 0)
        zeros = np.zeros((len(absent), self.X.shape[1]), self.X.dtype)
        weights = np.ones(len(self.codes)) if self.weights is None else self.weights
        return Rows(
            (sparse.vstack if sparse.issparse(self.X) else np.vstack)([self.X, zeros]),
            np.append(self.codes, absent),
            self.n_classes,
            np.append(weights, np.full(len(absent), _TRACE_WEIGHT * totals.sum())),
        )


def fit_alphas(
    rows: Rows, alphas: Floats, settings: Settings, multi_class: str, start: Floats | None = None
) -> tuple[Floats, Integers]:
    """Coefficients for each alpha (alphas x scores x columns), and the iterations of each.

    `start`, for a single alpha, is scores x columns.
    """
    rows = rows.completed()
    total = len(rows.codes) if rows.weights is None else rows.weights.sum()
    strengths = alphas / total
    if multi_class == "multinomial" and rows.n_classes == 2:
        # Each of two classes takes half the log-odds, which halves the ridge alone.
        share = (1 + settings.l1_ratio) / 2
        strengths, settings = (
            strengths * share,
            replace(settings, l1_ratio=settings.l1_ratio / share),
        )
    intercept = settings.fit_intercept
    if start is not None and intercept:
        start = np.roll(start, 1, axis=-1)
    if multi_class == "ovr" and rows.n_classes > 2:
        targets, multiclass = [rows.codes == code for code in range(rows.n_classes)], False
    else:
        targets, multiclass = [rows.codes], rows.n_classes > 2
    paths, iterations = [], []
    for position, labels in enumerate(targets):
        training = array_training(
            rows.X, labels, rows.weights, intercept=intercept, multiclass=multiclass
        )
        own = start if start is None or multiclass else start[position]
        points, counts = zip(*_path(training, strengths, settings, own), strict=True)
        paths.append(np.array(points).reshape(len(alphas), -1, training.source.n_columns))
        iterations.append(counts)
    path = np.concatenate(paths, axis=1)
    if intercept:
        path = np.concatenate([path[..., 1:], path[..., :1]], axis=-1)
    return path, np.array(iterations, dtype=np.int32).max(axis=0, initial=1)


def _path(
    training: Training, strengths: Floats, settings: Settings, start: Floats | None
) -> list[tuple[Floats, int]]:
    if len(strengths) == 1:
        return [_point(training, replace(settings, penalty=strengths[0]), start)]
    positive, points = strengths[strengths > 0], []
    if len(positive):
        problem = training.problem(training.source)
        unit = training.unit_penalty(problem, settings)
        points = [
            (reported(problem, unit, True, fit.coefficients), fit.convergence.iterations)
            for fit in fit_grid(training, problem, unit, positive, fold_options(problem, settings))
        ]
    for place in np.flatnonzero(strengths == 0):
        points.insert(place, _point(training, replace(settings, penalty=0.0), None))
    return points


def _point(training: Training, settings: Settings, start: Floats | None) -> tuple[Floats, int]:
    try:
        fit = fit_training(training, settings, start)
    except SeparationError as error:
        warn(
            f"{error.finding}. A very weak ridge stands in, so the predictions are usable but the "
            "size of those coefficients means nothing; set a positive alpha (a finite C)",
            SeparationWarning,
        )
        columns = np.ones(training.source.n_columns - training.intercept, dtype=bool)
        ridge = replace(settings, penalty=_SEPARATED_RIDGE, l1_ratio=0.0)
        fit = fit_training(replace(training, standardized=columns), ridge)
    return fit.coefficients, fit.solution.convergence.iterations
