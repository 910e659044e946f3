"""Every solver, family, penalty and storage, against the optimality conditions."""

import numpy as np
import pytest
from cases import draw, estimator, objective, optimality_violation
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import oddsmith as od
from oddsmith.matrices import Codes, Dense, SideBySide, Sparse, with_intercept
from oddsmith.models.arrays import array_training
from oddsmith.models.fitting import fit_training
from oddsmith.models.settings import Settings
from oddsmith.models.training import Training
from oddsmith.sources import Batch, Source

SMOOTH = ["auto", "newton", "newton-cg", "lbfgs", "coordinate", "gd"]
METHODS = [(solver, penalty, 0.0) for solver in SMOOTH for penalty in (0.0, 0.05)] + [
    (solver, 0.05, l1_ratio) for solver in ("auto", "coordinate") for l1_ratio in (0.5, 1.0)
]
both_families = pytest.mark.parametrize("n_classes", [2, 3])


def untidy(X, kind, dtype=np.float64):
    """Each entry as two that add up to it, in no order."""
    compressed = sparse.csc_array(X) if kind is sparse.csc_array else sparse.csr_array(X)
    lines = np.repeat(np.arange(len(compressed.indptr) - 1), np.diff(compressed.indptr))
    order = np.lexsort((np.random.default_rng(0).random(2 * len(lines)), np.tile(lines, 2)))
    data = np.concatenate([compressed.data - 1, np.ones(len(lines))])[order].astype(dtype)
    indices = np.tile(compressed.indices, 2)[order]
    if kind is sparse.coo_array:
        return kind((data, (np.tile(lines, 2)[order], indices)), X.shape)
    return kind((data, indices, 2 * compressed.indptr), X.shape)


def wide_indices(matrix):
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


def storages(X):
    yield from (np.asfortranarray(X), X.astype(np.float32), X.astype(np.int8), X.tolist())
    yield np.repeat(X, 2, axis=1)[:, ::2]
    for kind in (sparse.csr_array, sparse.csc_array, sparse.coo_array):
        yield untidy(X, kind)
    yield from (wide_indices(sparse.csr_array(X)), wide_indices(sparse.csc_matrix(X)))
    yield sparse.csr_matrix(X, dtype=np.float32)


@both_families
@pytest.mark.parametrize(("solver", "penalty", "l1_ratio"), METHODS)
def test_solvers_agree_on_every_storage(solver, penalty, l1_ratio, n_classes):
    X, y = draw(0, 150, 4, n_classes, 0.6)
    X = np.round(2 * X)
    best = estimator(n_classes, penalty=penalty, l1_ratio=l1_ratio).fit(X, y)
    assert optimality_violation(best, X, y, penalty, l1_ratio) < 1e-9
    for stored in storages(X):
        model = estimator(n_classes, penalty=penalty, l1_ratio=l1_ratio, solver=solver)
        model.fit(stored, y)
        assert_allclose(model.predict_proba(stored), best.predict_proba(X), atol=1e-6)
        assert_array_equal(model.coef_ == 0, best.coef_ == 0)
    record = model.convergence_
    assert record.converged and record.history
    assert solver in ("auto", record.solver)


@both_families
@pytest.mark.parametrize(("solver", "penalty", "l1_ratio"), METHODS)
def test_codes_beside_other_blocks(solver, penalty, l1_ratio, n_classes):
    X, y = draw(1, 200, 4, n_classes, 0.5)
    codes = np.arange(200) % 7
    block = SideBySide([Dense(X[:, :2]), Codes(codes, 6), Sparse(sparse.csr_array(X[:, 2:]))])
    X = np.column_stack([X[:, :2], np.eye(7)[codes, :6], X[:, 2:]])
    plain = array_training(X, y, multiclass=None)
    source = Source.of(Batch(with_intercept(block), plain.source.whole.labels), 300)
    fit = fit_training(Training(source, plain.family, True), Settings(penalty, l1_ratio, solver))
    expected = fit_training(plain, Settings(penalty, l1_ratio))
    assert_allclose(fit.coefficients, expected.coefficients, atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int8])
@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_array, sparse.coo_array])
def test_untidy_sparse_input_is_left_as_it_was(kind, dtype):
    X, y = draw(2, 60, 3, density=0.5)
    X = np.round(2 * X)
    X[0, 0] = 128
    stored = untidy(X, kind, dtype)
    before = stored.data.copy()
    model = od.LogisticRegressor(penalty=0.1).fit(stored, y)
    assert_allclose(model.predict_logit(stored), model.predict_logit(X))
    assert optimality_violation(model, X, y, 0.1, 0) < 1e-8
    assert_array_equal(stored.data, before)


@both_families
@pytest.mark.parametrize("l1_ratio", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("bounds", [(-np.inf, np.inf), (0, np.inf), (-0.1, 0.2), (0.05, 1)])
def test_factors_and_bounds(bounds, l1_ratio, n_classes):
    X, y = draw(3, 120, 8, n_classes)
    factors = np.array([0, 0.5, 1, 1, 2, 3, 1, 100])
    model = estimator(
        n_classes, penalty=0.02, l1_ratio=l1_ratio, penalty_factor=factors, bounds=bounds
    ).fit(X, y)
    assert optimality_violation(model, X, y, 0.02, l1_ratio, factors, bounds) < 1e-8
    assert_array_equal(model.coef_, model.coef_.clip(*bounds))
    if l1_ratio:
        assert (model.coef_[..., -1] == max(bounds[0], 0)).all()


@both_families
@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_without_an_intercept(l1_ratio, n_classes):
    X, y = draw(4, 120, 3, n_classes)
    model = estimator(n_classes, penalty=0.02, l1_ratio=l1_ratio).fit(X, y)
    bare = estimator(
        n_classes, penalty=0.02, l1_ratio=l1_ratio, fit_intercept=False, penalty_factor=[1, 1, 1, 0]
    ).fit(np.column_stack([X, np.ones(120)]), y)
    assert not np.any(bare.intercept_)
    assert_allclose(bare.coef_[..., :3], model.coef_, atol=1e-7)
    assert_allclose(bare.coef_[..., 3], model.intercept_, atol=1e-7)


def excess(model, X, y, penalty, n_classes):
    best = estimator(n_classes, penalty=penalty).fit(X, y)
    reached, least = (objective(X, y, m.intercept_, m.coef_, penalty) for m in (model, best))
    return reached - least


@both_families
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("solver", ["sgd", "adam"])
def test_stochastic_solvers_come_close_and_are_seeded(solver, form, n_classes):
    X, y = draw(5, 1000, 6, n_classes)
    first, again, other = (
        estimator(n_classes, penalty=0.01, solver=solver, seed=seed).fit(form(X), y)
        for seed in (1, 1, 2)
    )
    assert 0 <= excess(first, X, y, 0.01, n_classes) < 1e-4
    assert_array_equal(first.coef_, again.coef_)
    assert not np.array_equal(first.coef_, other.coef_)
    assert first.convergence_.solver == solver


@both_families
@pytest.mark.parametrize(("rows", "epochs", "weight"), [(100, 15, 1.0), (100, 15, 50.0), (1, 1, 1)])
@pytest.mark.parametrize("solver", ["sgd", "adam"])
def test_partial_fit_approaches_the_optimum(solver, rows, epochs, weight, n_classes):
    X, y = draw(6, 400, 4, n_classes)
    model = estimator(n_classes, penalty=0.1, solver=solver)
    known = {"classes": [2, 0, 1]} if n_classes > 2 else {}
    for start in list(range(0, 400, rows)) * epochs:
        part = slice(start, start + rows)
        model.partial_fit(X[part], y[part], np.full(rows, weight), **known)
    assert excess(model, X, y, 0.1, n_classes) < (1e-3 if epochs > 1 else 2e-2)
    assert model.convergence_.iterations == 400 // rows * epochs
    before = model.coef_.copy()
    with pytest.raises(ValueError, match="NaN at row 0"):
        model.partial_fit(X[:2] * np.nan, y[:2])
    assert_array_equal(model.coef_, before)


@pytest.mark.parametrize("solver", ["gd", "sgd", "adam"])
def test_a_rate_that_is_too_large_is_an_error(solver):
    with pytest.raises(ValueError, match=r"diverged.*learning_rate"):
        od.LogisticRegressor(penalty=0.1, solver=solver, learning_rate=1e4).fit(*draw(7, 200, 3))


def test_gradient_descent_takes_the_given_rate():
    X, y = draw(7, 200, 3)
    model = od.LogisticRegressor(solver="gd", learning_rate=0.5, max_iter=1, fit_intercept=False)
    with pytest.warns(od.ConvergenceWarning, match="raise max_iter"):
        model.fit(X, y)
    assert_allclose(model.coef_, 0.5 * X.T @ (y - 0.5) / 200)
    assert (
        optimality_violation(
            model.set_params(max_iter=None, fit_intercept=True).fit(X, y), X, y, 0, 0
        )
        < 1e-6
    )


def test_softmax_conventions():
    X, y = draw(8, 200, 3, 3)
    names = np.array(["c", "a", "b"])[y]
    model = od.SoftmaxRegressor().fit(X, names)
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert_allclose([model.intercept_.sum(), *model.coef_.sum(axis=0)], 0, atol=1e-12)
    assert_array_equal(model.predict(X), model.classes_[model.predict_proba(X).argmax(axis=1)])
    two = od.SoftmaxRegressor().fit(X, y > 0).predict_proba(X)[:, 1]
    assert_allclose(two, od.LogisticRegressor().fit(X, y > 0).predict_proba(X), atol=1e-9)


def test_one_vs_rest_is_independent_binary_fits():
    X, y = draw(9, 200, 3, 3)
    indicators = np.eye(3, dtype=int)[y]
    alone = [od.LogisticRegressor(penalty=0.01).fit(X, column) for column in indicators.T]
    expected = np.column_stack([model.predict_proba(X) for model in alone])
    labels = od.OneVsRest(penalty=0.01).fit(X, np.array(["a", "b", "c"])[y])
    assert_allclose(labels.predict_proba(X), expected / expected.sum(axis=1, keepdims=True))
    multilabel = od.OneVsRest(penalty=0.01).fit(X, sparse.csr_array(indicators))
    assert_allclose(multilabel.predict_proba(X), expected)
    assert_array_equal(multilabel.predict(X, 0.3), expected >= 0.3)
    weighted = od.OneVsRest(class_weight={0: 3}).fit(X, y)
    assert_allclose(weighted.coef_, od.OneVsRest().fit(X, y, np.where(y == 0, 3, 1)).coef_)
    with pytest.raises(TypeError, match="models_"):
        od.evaluate_batch(labels, X, y)
