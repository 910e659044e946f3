"""Separated rows under a penalty that stands for "none", such as C=1e42."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import oddsmith as od
from oddsmith.solvers.factor import singular_axes


def wide(n_rows, n_columns, n_classes):
    random = np.random.default_rng(0)
    return random.standard_normal((n_rows, n_columns)), np.arange(n_rows) % n_classes


def pulls(model, X, y):
    """Minus the loss's gradient for each slope, in units of the penalty."""
    scores = X @ np.atleast_2d(model.coef_).T + model.intercept_
    scores = scores if scores.shape[1] > 1 else np.column_stack([0 * scores, scores])
    own = np.eye(scores.shape[1], dtype=bool)[y]
    others = np.where(own, 0, softmax(scores, axis=1))
    residuals = np.where(own, others.sum(axis=1, keepdims=True), -others) / model.penalty
    return (residuals.T @ X / len(y))[-len(np.atleast_2d(model.coef_)) :].squeeze()


@pytest.mark.parametrize("penalty", [1e-20, 1e-44, 1e-100])
@pytest.mark.parametrize("shape", [(50, 400, 2), (30, 1000, 2), (20, 30, 3), (60, 300, 3)], ids=str)
def test_a_ridge_meets_its_optimality_conditions(shape, penalty):
    X, y = wide(*shape)
    estimator = od.LogisticRegressor if shape[2] == 2 else od.SoftmaxRegressor
    model = estimator(penalty=penalty).fit(X, y)
    assert_allclose(pulls(model, X, y), model.coef_, atol=1e-5 * np.abs(model.coef_).max())


@pytest.mark.parametrize("penalty", [1e-20, 1e-100])
def test_a_lasso_meets_its_optimality_conditions(penalty):
    X, y = wide(50, 4000, 2)
    model = od.LogisticRegressor(penalty=penalty, l1_ratio=1).fit(X, y)
    found, active = pulls(model, X, y), model.coef_ != 0
    assert_allclose(found[active], np.sign(model.coef_[active]), atol=1e-5)
    assert np.abs(found).max() < 1 + 1e-5


@pytest.mark.parametrize(
    ("n_columns", "solver"), [(1000, "auto"), (60, "auto"), (25, "auto"), (60, "newton")]
)
def test_an_optimum_past_saturation_is_given_up_with_a_warning(n_columns, solver):
    X, y = wide(30, n_columns, 2)
    with pytest.warns(od.ConvergenceWarning, match="stalled.*stronger penalty"):
        model = od.LogisticRegressor(penalty=1e-300, solver=solver).fit(X, y)
    assert model.convergence_.iterations < 300
    assert_allclose(model.predict_proba(X), y, atol=1e-100)


def test_overlapping_rows_take_any_penalty():
    X, y = wide(200, 3, 2)
    plain, tiny = (od.LogisticRegressor(penalty=size).fit(X, y) for size in (0, 1e-300))
    assert_allclose(tiny.coef_, plain.coef_, rtol=1e-8)


def test_singular_values_survive_a_failure_of_the_quick_method(monkeypatch):
    def fail(_):
        raise np.linalg.LinAlgError

    monkeypatch.setattr(np.linalg, "svd", fail)
    singular, axes = singular_axes(np.array([[0.0, 3, 0], [4, 0, 0]]))
    assert_allclose(singular, [4, 3])
    assert_allclose(np.abs(axes), np.eye(3), atol=1e-15)
