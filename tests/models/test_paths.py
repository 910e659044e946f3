"""Paths against glmnet, and cross-validation against a plain loop."""

import numpy as np
import polars as pl
import pytest
from cases import DATA, draw, estimator, objective, reference_case
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import TimeSeriesSplit

import oddsmith as od
from oddsmith.solvers.l1.kernels import sweep_gram

PATHS = sorted(path.stem for path in (DATA / "reference").glob("path_*.json"))


@pytest.mark.parametrize("form", [np.array, sparse.csc_array])
@pytest.mark.parametrize("name", PATHS)
def test_path_matches_glmnet(name, form):
    case = reference_case(name)
    table = pl.read_csv(DATA / "reference" / case["data"], infer_schema_length=None)
    X, labels = table[case["terms"]].to_numpy(), table[case["formula"].split()[0]].to_numpy()
    classes, y = np.unique(labels, return_inverse=True)
    factors = np.array(case.get("penalty_factor", 1.0))
    settings = {
        "l1_ratio": case["alpha"],
        "penalty_factor": factors,
        "bounds": (case.get("lower_limit"), None),
    }
    path = od.fit_path(form(X), labels, case["lambda"], **settings)
    for at, penalty in enumerate(case["lambda"]):
        alone = estimator(len(classes), penalty=penalty, **settings).fit(form(X), y)
        for intercept, coef in (
            (path.intercepts[at], path.coefs[at]),
            (alone.intercept_, alone.coef_),
        ):
            reached = objective(X, y, intercept, coef, penalty, case["alpha"], factors)
            assert reached == pytest.approx(case["objective"][at], abs=1e-8)
            if case["coef_unique"][at]:
                assert np.count_nonzero(coef) == case["n_nonzero"][at]
    top = od.fit_path(form(X), labels, 1, **settings).penalties[0]
    assert top == pytest.approx(case["lambda_max"], rel=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_a_path_is_the_single_fits_in_the_given_order(l1_ratio, n_classes):
    X, y = draw(0, 150, 5, n_classes)
    rows = {"sample_weight": np.arange(150) % 4, "offset": X[:, 0] if n_classes == 2 else X[:, :3]}
    penalties = [0.01, 0.3, 0.0, 0.01, 0.05]
    path = od.fit_path(X, y, penalties, l1_ratio, **rows)
    for penalty, intercept, coef in zip(penalties, path.intercepts, path.coefs, strict=True):
        model = estimator(n_classes, penalty=penalty, l1_ratio=l1_ratio).fit(X, y, **rows)
        assert_allclose(coef, model.coef_, atol=1e-7)
        assert_allclose(intercept, model.intercept_, atol=1e-7)


def test_the_derived_grid_starts_where_the_first_column_enters():
    path = od.fit_path(*draw(1, 100, 5))
    assert path.coefs.shape == (100, 5)
    assert not path.coefs[0].any() and path.coefs[1].any()
    assert path.penalties[-1] == pytest.approx(1e-4 * path.penalties[0])


def losses(scoring, y, p, weights):
    p = np.column_stack([1 - p, p]) if p.ndim == 1 else p
    if scoring == "roc_auc":
        return 1 - roc_auc_score(y, p[:, 1], sample_weight=weights)
    rows = {
        "log_loss": -np.log(p[np.arange(len(y)), y]),
        "error": p.argmax(axis=1) != y,
        "brier": ((p - np.eye(p.shape[1])[y]) ** 2).sum(axis=1) / (2 if p.shape[1] == 2 else 1),
    }
    return np.average(rows[scoring], weights=weights)


@pytest.mark.parametrize(
    ("n_classes", "scoring"),
    [(2, "roc_auc")] + [(k, name) for k in (2, 3) for name in ("log_loss", "brier", "error")],
)
@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_cross_validation_matches_a_loop(l1_ratio, n_classes, scoring):
    X, y = draw(2, 160, 8, n_classes)
    weights, groups, grid = np.arange(160) % 3, np.arange(160) // 40, [0.05, 0.02, 0.003]
    scores = np.empty((4, 3))
    for fold, at in np.ndindex(4, 3):
        test = groups == fold
        model = estimator(n_classes, penalty=grid[at], l1_ratio=l1_ratio)
        model.fit(X[~test], y[~test], weights[~test])
        scores[fold, at] = losses(scoring, y[test], model.predict_proba(X[test]), weights[test])
    model.set_params(penalty="cv", cv=groups, penalties=grid, scoring=scoring).fit(X, y, weights)
    assert_allclose(model.cv_.scores, scores, atol=1e-5)
    mean = np.average(scores, axis=0, weights=np.bincount(groups, weights))
    assert model.penalty_ == grid[mean.round(9).argmin()]
    refit = estimator(n_classes, penalty=model.penalty_, l1_ratio=l1_ratio).fit(X, y, weights)
    assert_allclose(model.coef_, refit.coef_, atol=1e-7)


def tuned(X, y, **settings):
    return od.LogisticRegressor(**{"penalty": "cv", "penalties": 12} | settings).fit(X, y)


def test_own_folds_and_the_one_standard_error_rule():
    X, y = draw(7, 200, 10)
    pairs = list(TimeSeriesSplit(3).split(X))
    model = tuned(X, y, cv=TimeSeriesSplit(3), rule="one_se", l1_ratio=1, penalties=50)
    curve = model.cv_
    assert_array_equal(
        curve.scores, tuned(X, y, cv=iter(pairs), l1_ratio=1, penalties=50).cv_.scores
    )
    best = curve.mean.argmin()
    assert_allclose(curve.std_error, curve.scores.std(axis=0, ddof=1) / np.sqrt(3))
    within = curve.penalties[curve.mean <= curve.mean[best] + curve.std_error[best]]
    assert model.penalty_ == within.max() > curve.best
    with pytest.raises(ValueError, match="do not exist"):
        tuned(X, y, cv=[([0, 1, 500], [2])])


def test_folds_are_stratified_and_seeded():
    X, y = draw(4, 100, 2)[0], np.arange(100) >= 90
    seen = set()

    def scoring(labels, probabilities, weights):
        seen.add((len(labels), labels.sum()))
        return probabilities.mean()

    first, again, other = (tuned(X, y, seed=s, scoring=scoring).cv_.scores for s in (1, 1, 2))
    assert seen == {(20, 2)}
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("scoring", ["log_loss", "brier", "error", "roc_auc"])
def test_counts_score_as_their_rows(scoring):
    X, y = draw(5, 60, 2)
    successes, folds = y + np.arange(60) % 2, np.arange(60) // 20
    model = od.LogisticRegressor("cv", cv=folds, penalties=[0.1, 0.01], scoring=scoring)
    model.fit(X, successes, trials=np.full(60, 2))
    rows = np.tile(X, (2, 1)), np.concatenate([successes > 0, successes > 1])
    expanded = tuned(*rows, cv=np.tile(folds, 2), penalties=[0.1, 0.01], scoring=scoring)
    assert_allclose(model.cv_.scores, expanded.cv_.scores, atol=1e-6)


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_a_column_in_large_units_does_not_hide_the_others(l1_ratio):
    X, y = draw(6, 500, 4)
    scaled, raw = (tuned(X * [unit, 1, 1, 1], y, l1_ratio=l1_ratio) for unit in (1, 1e8))
    assert raw.cv_.mean.min() < scaled.cv_.mean.min() + 2e-3


def test_rounding_does_not_let_in_the_twin_of_an_active_column():
    values, slopes = np.array([1.0, 0.0]), np.array([-0.001, -np.nextafter(0.001, 1)])
    terms = np.tile([0.001, 0, -np.inf, np.inf], (2, 1))
    sweep_gram(np.ones((2, 2)), slopes, values, terms, 3, 0.01)
    assert values[1] == 0
