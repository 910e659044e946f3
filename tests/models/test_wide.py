"""Ridges on more columns than rows, against exact Newton steps, on rows that the fit never saw."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import oddsmith as od


@pytest.mark.parametrize("shape", [(40, 160, 2), (150, 311, 3), (270, 420, 2)], ids=str)
@pytest.mark.parametrize("units", ["even", "uneven", "related"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_new_rows_get_the_probabilities_of_exact_newton(shape, units, fit_intercept):
    (n_rows, width, n_classes), random = shape, np.random.default_rng(0)
    X, y = random.standard_normal((2 * n_rows, width)), np.arange(n_rows) % n_classes
    if units == "uneven":
        X = (X + random.uniform(0, 5, width)) * 10 ** random.uniform(-2, 4, width)
    if units == "related":
        X = X.cumsum(axis=1)
    # Two equal rows with different labels pull hard on anything that rounding puts between them.
    X[3] = X[2]
    estimator = od.LogisticRegressor if n_classes == 2 else od.SoftmaxRegressor
    factors = 10 ** random.uniform(-2, 2, width) if units == "uneven" else None
    settings = {"penalty": 3e-3, "penalty_factor": factors, "fit_intercept": fit_intercept}
    auto, exact = (
        estimator(solver=solver, **settings).fit(X[:n_rows], y) for solver in ("auto", "newton")
    )
    assert_allclose(auto.predict_proba(X), exact.predict_proba(X), atol=1e-5)
