"""Problems built to slip past a solver, against answers known by construction or at 120 digits."""

import numpy as np
import pytest
from cases import draw, optimality_violation
from scipy import sparse
from search import outcome, problem

import oddsmith as od


@pytest.mark.parametrize("seed", [*range(12), 27, 85, 431, 471, 976])
def test_generated_problems_have_their_exact_answer(seed):
    assert outcome(seed) in ("optimum", "complete", "quasi")


@pytest.mark.parametrize("n_rows", [40, 60_000])
def test_rows_thrown_far_into_saturation_are_still_separated(n_rows):
    X, y = draw(0, n_rows, 20 if n_rows > 40 else 2)
    X[:, 1], offset = 0, np.zeros(n_rows)
    rare = np.flatnonzero(y == 0)[:2]
    X[rare, 1], offset[rare] = 1, 8
    with pytest.raises(od.SeparationError) as caught:
        od.LogisticRegressor().fit(X, y, offset=offset)
    assert (caught.value.kind, caught.value.columns) == ("quasi", [1])


def test_an_offset_that_saturates_every_row():
    model = od.LogisticRegressor(fit_intercept=False).fit([[1], [1]], [0, 1], offset=-100)
    assert model.coef_[0] == pytest.approx(100, abs=1e-8)


def test_bounds_on_columns_that_differ_by_1e_8():
    X, y = draw(1, 200, 2)
    X = np.round(X * 1024) / 1024
    close = np.column_stack([X[:, 0], X[:, 0] + X[:, 1] / 2**27])
    model = od.LogisticRegressor(bounds=(-1e12, 1e12)).fit(close, y)
    expected = od.LogisticRegressor().fit(X, y).predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(close), expected, atol=1e-6)


@pytest.mark.parametrize(("conflicts", "kind"), [(0, "complete"), (3, "quasi")])
def test_wide_sparse_data_are_diagnosed_without_a_huge_program(conflicts, kind):
    X = sparse.random_array((1500, 9000), density=0.002, rng=0, format="csr")
    y = np.arange(1500) % 2
    X, y = sparse.vstack([X, X[:conflicts]]), np.r_[y, 1 - y[:conflicts]]
    assert od.check_separation(X, y).kind == kind


def test_a_screened_path_ends_among_many_equal_columns():
    X, y = draw(2, 60, 3)
    path = od.fit_path(np.tile(X, 400), y, penalties=8)
    model = od.LogisticRegressor.from_coefficients(path.intercepts[-1], path.coefs[-1])
    assert optimality_violation(model, np.tile(X, 400), y, path.penalties[-1], 1.0) < 1e-8


def test_a_column_too_far_from_zero_for_an_intercept_is_named():
    X, y = draw(3, 100, 2)
    with pytest.warns(od.DataWarning, match="column 1 is so far from zero"):
        od.LogisticRegressor().fit(X + np.array([0, 1e13]), y)


def test_folds_of_sorted_noise_find_no_signal():
    sites = np.repeat(np.eye(100), 12, axis=0)
    y = np.random.default_rng(0).integers(0, 2, len(sites))
    curve = od.LogisticRegressor(penalty="cv", penalties=np.geomspace(1, 1e-3, 7)).fit(sites, y).cv_
    assert curve.mean.min() > 0.69


def test_a_fit_that_rounding_decides_does_not_pass_for_converged():
    first, second, noise = np.random.default_rng(0).standard_normal((3, 150))
    X = np.column_stack([first, first + 5e-12 * second])
    with pytest.warns(od.ConvergenceWarning, match="stalled"):
        od.LogisticRegressor().fit(X, second + 2 * noise > 0)


def test_a_tall_path_that_shares_its_passes_is_optimal_throughout():
    X, y = draw(4, 110_000, 40)
    path = od.fit_path(X, y, l1_ratio=0.5, penalties=70)
    for at in range(3, 70, 6):
        model = od.LogisticRegressor.from_coefficients(path.intercepts[at], path.coefs[at])
        assert optimality_violation(model, X, y, path.penalties[at], 0.5) < 2e-5


def test_classes_do_not_drift_together_away_from_a_bound():
    X, y, weights, offset, settings, _, _ = problem(471)
    model = od.SoftmaxRegressor(**settings).fit(X, y, weights, offset)
    assert 0 <= model.coef_[:, 1].min() < 100
