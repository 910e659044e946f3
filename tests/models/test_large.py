"""The routes that only large data take, against the optimality conditions."""

import tracemalloc

import numpy as np
import pytest
from cases import draw, estimator, optimality_violation, split_into_copies
from scipy import sparse
from scipy.special import expit
from search import problem
from threadpoolctl import threadpool_limits

import oddsmith as od


def newton_distance(model, X, y):
    """How far a plain Newton step would move any probability."""
    design = np.column_stack([np.ones(len(y)), X])
    p = expit(design @ np.append(model.intercept_, model.coef_))
    hessian = design.T @ (design * (p * (1 - p))[:, None])
    return np.abs(p * (1 - p) * (design @ np.linalg.solve(hessian, design.T @ (p - y)))).max()


def text(n_rows, n_columns, n_classes):
    random = np.random.default_rng(0)
    words = (n_columns * random.random((n_rows, 20)) ** 6).astype(int)
    entries = random.random(words.size), words.ravel(), np.arange(n_rows + 1) * 20
    X = sparse.csr_array(entries, (n_rows, n_columns))
    scores = X @ random.standard_normal((n_columns, n_classes))
    return X, (scores + random.gumbel(size=scores.shape)).argmax(axis=1)


@pytest.mark.parametrize("trouble", ["none", "sorted", "rare column", "outlier", "float32"])
def test_tall_data_that_a_sample_misjudges(trouble):
    X, y = draw(0, 60_000, 24)
    if trouble == "sorted":
        X, y = np.asfortranarray(X[y.argsort()]), np.sort(y)
    elif trouble == "rare column":
        X[:, 0] = 0
        X[101:106, 0], y[101:106] = 1, [0, 1, 1, 1, 1]
    elif trouble == "outlier":
        X[777, :2] = 1e5, -1e5
    elif trouble == "float32":
        X = (X * np.geomspace(1e-3, 1e4, 24)).astype(np.float32)
    model = od.LogisticRegressor().fit(X, y)
    assert "sampled" in model.convergence_.solver
    assert newton_distance(model, X, y) < 1e-5


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_outliers_that_the_sample_misses_do_not_end_a_fit_early(n_classes, seed):
    X, y = draw(seed, 10_000, 70, n_classes)
    rows = [np.flatnonzero(y[::7] == label)[seed] * 7 for label in (0, 1)]
    X[rows, 5] = 1e11, 2e11
    model = estimator(n_classes, penalty=1e-8).fit(X, y)
    exact = estimator(n_classes, penalty=1e-8, solver="newton").fit(X, y)
    assert np.abs(model.predict_proba(X) - exact.predict_proba(X)).max() < 1e-5


@pytest.mark.parametrize("size", [1e5, 1e9])
def test_outliers_that_tie_some_of_many_classes_together(size):
    X, y = draw(5, 1000, 70, 8)
    X[[y.argmin(), y.argmax()], 0] = size, 3 * size
    model = od.SoftmaxRegressor(penalty=1e-3).fit(X, y)
    exact = od.SoftmaxRegressor(penalty=1e-3, solver="newton").fit(X, y)
    assert "newton-cg" in model.convergence_.solver
    assert np.abs(model.predict_proba(X) - exact.predict_proba(X)).max() < 1e-5


def test_rounding_does_not_hide_a_separated_reference_level():
    X, y, weights, offset, *_ = problem(5427)
    assert y[X[:, 1] == 0].all()
    with pytest.raises(od.SeparationError) as caught:
        od.LogisticRegressor().fit(*split_into_copies(X, y, weights, offset))
    assert (caught.value.kind, caught.value.columns) == ("quasi", [1])


def test_a_few_rows_separate_tall_data():
    X, y = draw(0, 60_000, 24)
    X[:, 3] = 0
    X[101:104, 3], y[101:104] = 1, 1
    with pytest.raises(od.SeparationError) as caught:
        od.LogisticRegressor().fit(X, y)
    assert (caught.value.kind, caught.value.columns) == ("quasi", [3])


@pytest.mark.parametrize(
    ("l1_ratio", "shape", "solver"),
    [(0.0, (3000, 250, 8), "newton-cg"), (0.9, (8000, 40, 4), "coordinate")],
)
def test_many_dense_classes(l1_ratio, shape, solver):
    X, y = draw(1, *shape)
    model = od.SoftmaxRegressor(penalty=2e-3, l1_ratio=l1_ratio).fit(X, y)
    assert optimality_violation(model, X, y, 2e-3, l1_ratio) < 1e-5
    assert solver in model.convergence_.solver


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "n_classes"), [(2000, 1_000_000, 2), (20_000, 9000, 2), (4000, 5000, 3)]
)
@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_sparse_text(n_rows, n_columns, n_classes, l1_ratio):
    X, y = text(n_rows, n_columns, n_classes)
    penalty = 0.5 / n_rows
    model = estimator(n_classes, penalty=penalty, l1_ratio=l1_ratio).fit(X, y)
    assert optimality_violation(model, X, y, penalty, l1_ratio) < 1e-6
    assert model.coef_.any()


@pytest.mark.parametrize("extra", ["none", "weights", "offset", "trials", "no intercept"])
def test_dual_sweeps_start_near_the_optimum(extra):
    X, y = text(6000, 30_000, 2)
    random, penalty = np.random.default_rng(1), 1 / len(y)
    weights = random.lognormal(size=len(y)) if extra == "weights" else np.ones(len(y))
    offset = random.standard_normal(len(y)) * (extra == "offset")
    trials = 3 if extra == "trials" else 1
    events = y * random.integers(1, trials + 1, len(y))
    model = od.LogisticRegressor(penalty=penalty, fit_intercept=extra != "no intercept")
    with threadpool_limits(1):
        model.fit(X, events, weights, offset, np.full(len(y), 3) if trials > 1 else None)
    shares = expit(X @ model.coef_ + model.intercept_ + offset)
    residuals = weights * (shares - events / trials) / weights.sum()
    assert np.abs(X.T @ residuals + penalty * model.coef_).max() < 1e-6
    assert abs(residuals.sum()) < 1e-6 or extra == "no intercept"
    assert model.convergence_.history[0].optimality < 0.01


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_a_very_wide_ridge_starts_at_its_optimum(n_classes, fit_intercept, dtype):
    X, y = draw(6, 90, 4000, n_classes)
    X[-1] = X[0]
    X, factors = (X + np.linspace(-9, 9, 4000)).astype(dtype), np.geomspace(0.1, 10, 4000)
    weights, options = (
        np.arange(90) % 4,
        {"fit_intercept": fit_intercept, "penalty_factor": factors},
    )
    model = estimator(n_classes, penalty=0.5, **options).fit(X, y, weights)
    other = estimator(n_classes, penalty=0.5, solver="newton-cg", tol=1e-9, **options)
    np.testing.assert_allclose(model.coef_, other.fit(X, y, weights).coef_, atol=1e-8)
    assert model.convergence_.iterations == 1
    path = od.fit_path(X, y, [5, 0.5], 0, sample_weight=weights, **options)
    np.testing.assert_allclose(path.coefs[1], other.coef_, atol=1e-6)


def test_dual_sweeps_that_diverge_do_no_harm():
    X, y = text(1500, 30_000, 2)
    # Each entry comes in eight pieces, so the rows look much shorter than they are.
    pieces = sparse.csr_array((X.data.repeat(8) / 8, X.indices.repeat(8), X.indptr * 8), X.shape)
    with threadpool_limits(1):
        model = od.LogisticRegressor(penalty=0.01 / len(y)).fit(pieces, y)
    assert optimality_violation(model, X, y, 0.01 / len(y), 0) < 1e-7


@pytest.mark.parametrize("gap", [1.0, 1e-3, 1e-6])
def test_a_costly_lasso_with_nearly_equal_columns(gap):
    X, y = draw(4, 3000, 130, 4)
    X[:, 1] = X[:, 0] + gap * (X[:, 1] + (y == 1))
    factors = np.append([0, 0], np.ones(128))
    model = od.SoftmaxRegressor(penalty=1e-3, l1_ratio=1, penalty_factor=factors)
    found = model.fit(X, y).predict_proba(X)
    X[:, 1] = (X[:, 1] - X[:, 0]) / gap
    assert np.abs(found - model.fit(X, y).predict_proba(X)).max() < 1e-5
    assert optimality_violation(model, X, y, 1e-3, 1, factors) < 1e-5


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "n_classes", "l1_ratio"),
    [(100, 12_000, 2, 1.0), (60, 1500, 3, 1.0), (20_000, 60, 2, 0.5)],
)
def test_long_paths(n_rows, n_columns, n_classes, l1_ratio):
    X, y = draw(2, n_rows, n_columns, n_classes)
    path = od.fit_path(X, y, 30, l1_ratio)
    for penalty, intercept, coef in zip(*path[:3], strict=True):
        model = type(estimator(n_classes)).from_coefficients(intercept, coef)
        assert optimality_violation(model, X, y, penalty, l1_ratio) < 2e-5


@pytest.mark.parametrize(("dtype", "order"), [("f8", "C"), ("f8", "F"), ("f4", "C"), ("f4", "F")])
def test_a_fit_adds_little_memory(dtype, order):
    random = np.random.default_rng(3)
    X = np.asarray(random.random((200_000, 50), np.float32), dtype, order=order)
    y = random.random(len(X)) < X[:, 0]
    od.LogisticRegressor().fit(X[:30_000], y[:30_000])
    tracemalloc.start()
    try:
        od.LogisticRegressor().fit(X, y, np.arange(len(y)) % 9 if order == "F" else None)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes / 4 + 6 * 8 * len(y)


def test_newton_refuses_a_hessian_that_would_not_fit():
    with pytest.raises(ValueError, match="newton-cg"):
        od.LogisticRegressor(penalty=0.1, solver="newton").fit(*text(100, 100_000, 2))
