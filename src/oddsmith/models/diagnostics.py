"""Looking at a model and its data without keeping a fit."""

from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.errors import SeparationError
from oddsmith.models.arrays import array_training
from oddsmith.models.linear import LinearModel
from oddsmith.models.one_vs_rest import OneVsRest
from oddsmith.models.settings import Settings
from oddsmith.solvers.minimize import minimize
from oddsmith.solvers.problem import Order, Problem
from oddsmith.solvers.results import Separation
from oddsmith.threads import serial_blas


class BatchEvaluation(NamedTuple):
    """The mean loss, without any penalty, and its derivatives. Index 0 is the intercept.

    For K classes the gradient is K x (d + 1), and the Hessian is over its flattened entries.
    """

    mean_loss: float
    gradient: Floats
    hessian: Floats


def evaluate_batch(
    model: LinearModel, X: Any, y: Any, sample_weight: Any = None, offset: Any = None
) -> BatchEvaluation:
    """The loss of a binary or softmax model on some rows, which may all be of one class.

    >>> from oddsmith import LogisticRegressor
    >>> model = LogisticRegressor.from_coefficients(0.0, [0.0])
    >>> evaluate_batch(model, [[2.0]], [1]).gradient.tolist()
    [-0.5, -1.0]
    """
    if isinstance(model, OneVsRest):
        raise TypeError("a OneVsRest has no single loss; evaluate each of its models_")
    coefficients = np.concatenate([np.asarray(model.intercept_)[..., None], model.coef_], axis=-1)
    classes = getattr(model, "classes_", None)
    training = array_training(
        X,
        y,
        sample_weight,
        offset,
        multiclass=classes is not None,
        classes=classes,
        names=model.feature_names_in_,
    )
    model._outputs(X, offset)
    source, totals = training.source, training.class_totals()
    if not totals.any():
        raise ValueError("every row has weight zero; a mean needs some weight")
    problem = Problem(source, training.family, True, np.zeros(source.n_columns), totals)
    with serial_blas, np.errstate(under="ignore"):
        loss, gradient, hessian, _ = problem.derivatives(coefficients, Order.HESSIAN)
    assert hessian is not None
    scale = source.n_rows / float(totals.sum())
    return BatchEvaluation(loss * scale, gradient * scale, hessian * scale)


def check_separation(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    trials: Any = None,
    fit_intercept: bool = True,
    penalty_factor: Any = None,
    bounds: tuple[Any, Any] | None = None,
) -> Separation:
    """Whether the classes are separated, so that no finite unpenalised optimum exists.

    Labels may be binary or multiclass. With `penalty_factor`, only columns whose factor is zero
    can separate; with `bounds`, only directions that they leave open.

    Returns
    -------
    Separation
        `.kind` is None, "complete" or "quasi", and `.columns` are those responsible.

    Examples
    --------
    >>> check_separation([[-1], [1]], [0, 1])
    Separation(kind='complete', columns=[0])
    """
    training = array_training(
        X, y, sample_weight, None, trials, intercept=fit_intercept, multiclass=None
    )
    problem = training.problem(training.source)
    settings = Settings(fit_intercept=fit_intercept, penalty_factor=penalty_factor, bounds=bounds)
    penalty = training.unit_penalty(problem, settings).scaled(penalty_factor is not None)
    solution = minimize(problem, penalty)
    try:
        training.require_optimum(solution)
    except SeparationError as error:
        return Separation(error.kind, error.columns)
    if solution.undecided:
        raise ArithmeticError(
            "separation could not be decided: the linear program is too large or too close to "
            "call; try fewer columns"
        )
    return Separation(None, [])
