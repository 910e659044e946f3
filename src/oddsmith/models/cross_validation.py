"""Choosing the penalty on held-out rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from oddsmith import progress
from oddsmith.arrays import Floats, spans
from oddsmith.families import Family
from oddsmith.functions import sigmoid, softmax
from oddsmith.models.folds import Fold, make_folds
from oddsmith.models.grid import fit_grid, fold_options, penalty_grid
from oddsmith.models.settings import ADDITIVE_SCORINGS, Settings
from oddsmith.models.training import Training
from oddsmith.solvers.penalty import Penalty
from oddsmith.solvers.problem import Problem
from oddsmith.sources import Batch, Source
from oddsmith.sources.sharing import in_step
from oddsmith.threads import serial_blas, thread_map

_SCORES_AT_ONCE = 1 << 21


class CrossValidation(NamedTuple):
    """The held-out curve. Every score is a loss: lower is better.

    Attributes
    ----------
    penalties, mean, std_error : arrays with one entry for each penalty
    scores : array, folds x penalties
    best : float
        The penalty with the least mean.
    one_se : float
        The strongest penalty whose mean is within one standard error of the least.
    scoring : str
    """

    penalties: Floats
    mean: Floats
    std_error: Floats
    scores: Floats
    best: float
    one_se: float
    scoring: str


def cross_validate(
    training: Training, problem: Problem, unit: Penalty, settings: Settings
) -> tuple[CrossValidation, float, Floats]:
    """The curve, the chosen penalty, and one fold's coefficients there, to start the final fit."""
    grid = penalty_grid(training, problem, unit, settings.penalties, every_scale=True)
    options = fold_options(problem, settings)
    folds = make_folds(training, settings.cv, settings.seed)
    tested = training.class_weighted(settings.class_weight)
    starts: list[Floats] = []

    def run(numbered: tuple[int, Fold]) -> tuple[Floats, float]:
        number, fold = numbered
        progress.note("fold", "fold {} of {}", number + 1, len(folds))
        part = replace(training, source=training.source.where(fold.train))
        try:
            rows = part.problem(part.class_weighted(settings.class_weight))
        except ValueError as error:
            raise ValueError(f"in the training rows of fold {number}, {error}") from None
        solutions = fit_grid(part, rows, part.unit_penalty(rows, settings), grid, options)
        path = np.array([rows.uncentered(solution.coefficients) for solution in solutions])
        if not number:
            starts.extend(path)
        return _held_out(tested.where(fold.test), training.family, path, settings.scoring)

    # Passes over tall dense data fill the threads by themselves.
    matrix = problem.at_hand.matrix
    serial = matrix.is_dense and matrix.entries > 1 << 22 and matrix.shape[0] > matrix.shape[1]
    numbered = list(enumerate(folds))
    with serial_blas:
        if training.source.whole is None:
            results = in_step(run, numbered)
        else:
            results = list(map(run, numbered)) if serial else thread_map(run, numbered)
    name = settings.scoring if isinstance(settings.scoring, str) else "custom"
    curve = _curve(grid, np.array([r[0] for r in results]), np.array([r[1] for r in results]), name)
    chosen = curve.best if settings.rule == "best" else curve.one_se
    return curve, chosen, starts[int(np.argmax(grid == chosen))]


def _curve(grid: Floats, scores: Floats, weights: Floats, scoring: str) -> CrossValidation:
    mean = np.average(scores, axis=0, weights=weights)
    variance = np.average((scores - mean) ** 2, axis=0, weights=weights)
    std_error = np.sqrt(variance / max(len(scores) - 1, 1))
    if not np.isfinite(mean).any():
        raise ValueError(f"scoring={scoring!r} is undefined on some fold; use fewer folds")
    best = int(np.argmax(np.where(mean == np.nanmin(mean), grid, -1)))
    one_se = float(grid[mean <= mean[best] + std_error[best]].max())
    return CrossValidation(grid, mean, std_error, scores, float(grid[best]), one_se, scoring)


def _held_out(
    source: Source, family: Family, path: Floats, scoring: str | Callable[..., float]
) -> tuple[Floats, float]:
    """The score of each point of `path` on `source`, and the weight of its rows."""
    if not source.n_rows:
        raise ValueError("a fold has no test rows with weight; use fewer folds")

    def visit(batch: Batch) -> tuple[Floats, float]:
        matrix, weights, totals = batch.matrix.loaded(), batch.row_weights, []
        step = max(1, _SCORES_AT_ONCE // max(len(weights) * family.n_classes, 1))
        for span in spans(len(path), step):
            points = path[span]
            scores = matrix.matmul(points.reshape(-1, path.shape[-1]))
            scores = scores.reshape(*points.shape[:-1], len(weights))
            scores += 0 if batch.offset is None else batch.offset
            totals += [_total(scoring, family, one, batch.labels, weights) for one in scores]
        return np.array(totals), float(weights.sum())

    additive = scoring in ADDITIVE_SCORINGS
    totals, weight = (
        visit(source.whole) if source.whole and not additive else source.map_reduce(visit)
    )
    return totals / weight, weight


def _total(scoring: Any, family: Family, scores: Floats, labels: Floats, weights: Floats) -> float:
    if scoring == "log_loss":
        return family.evaluate(scores, labels, weights).loss
    multiclass = bool(family.shape)
    probabilities = softmax(scores, axis=0).T if multiclass else sigmoid(scores)
    if scoring == "error":
        wrong = scores.argmax(axis=0) != labels if multiclass else np.abs((scores >= 0) - labels)
        return float(weights.dot(wrong))
    if scoring == "brier" and multiclass:
        own = probabilities[np.arange(len(labels)), labels]
        return float(weights.dot((probabilities**2).sum(axis=1) - 2 * own + 1))
    if scoring == "brier":
        return float(weights.dot(probabilities * (probabilities - 2 * labels) + labels))
    if not multiclass and ((labels > 0) & (labels < 1)).any():
        # A row of counts is a success and a failure, each with its share of the weight.
        weights = np.concatenate([weights * labels, weights * (1 - labels)])
        labels, probabilities = np.repeat([1.0, 0.0], len(labels)), np.tile(probabilities, 2)
    if scoring == "roc_auc":
        from oddsmith.metrics import roc_auc

        return float((1 - roc_auc(labels, probabilities, sample_weight=weights)) * weights.sum())
    return float(scoring(labels, probabilities, weights) * weights.sum())
