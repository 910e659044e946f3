"""What must not change a fit; redundant columns; separation."""

import numpy as np
import pandas as pd
import pytest
from cases import draw, estimator, optimality_violation
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, sparse

import oddsmith as od

seeds, classes = st.integers(0, 10_000), st.sampled_from([2, 3])
penalties = st.sampled_from([(0.0, 0.0), (0.03, 0.0), (0.03, 0.5), (0.01, 1.0)])


@given(seeds, classes, penalties)
def test_equivalent_data_give_the_same_probabilities(seed, n_classes, penalty):
    X, y = draw(seed, 150, 3, n_classes, 0.7)
    random = np.random.default_rng(seed)
    counts, order = random.integers(0, 4, 150), random.permutation(150)

    def fitted(*data, **settings):
        model = estimator(n_classes, penalty=penalty[0], l1_ratio=penalty[1], **settings)
        return model.fit(*data).predict_proba(X)

    expected = fitted(X, y, counts)
    swapped = fitted(X, n_classes - 1 - y, counts)
    for found in (
        fitted(X[order], y[order], counts[order]),
        fitted(X.repeat(counts, axis=0), y.repeat(counts)),
        fitted(sparse.csr_array(X), y, counts * 1e-30),
        fitted(X, y, counts / np.where(y == 1, 7, 1), class_weight={1: 7}),
        1 - swapped if n_classes == 2 else swapped[:, ::-1],
    ):
        assert_allclose(found, expected, atol=1e-8)


@given(seeds, classes, st.integers(-30, 30), st.integers(0, 8), st.booleans())
def test_shift_and_scale_change_no_probability(seed, n_classes, power, shift, is_sparse):
    X, y = draw(seed, 150, 3, n_classes)
    moved = (X + np.array([10.0**shift, 0, 0])) * [10.0**power, 10.0**-power, 1]
    moved = sparse.csr_array(moved) if is_sparse else moved
    expected = estimator(n_classes).fit(X, y).predict_proba(X)
    assert_allclose(estimator(n_classes).fit(moved, y).predict_proba(moved), expected, atol=1e-6)


@given(seeds, classes)
def test_an_offset_moves_into_the_coefficients(seed, n_classes):
    X, y = draw(seed, 150, 3, n_classes)
    plain = estimator(n_classes).fit(X, y)
    offset = 20 * plain.predict_logit(X)
    model = estimator(n_classes).fit(X, y, offset=offset)
    assert_allclose(model.coef_, -19 * plain.coef_, atol=1e-7)
    assert_allclose(model.predict_proba(X, offset), plain.predict_proba(X), atol=1e-8)


def test_trials_and_balanced_weights():
    model = od.LogisticRegressor().fit([[0], [1], [2]], [1, 6, 0], trials=[4, 8, 0])
    assert_allclose(model.predict_proba([[0], [1]]), [1 / 4, 3 / 4])
    model.set_params(class_weight="balanced").fit([[0], [1]], [1, 6], trials=[4, 8])
    assert_allclose(od.logit(model.predict_proba([[0], [1]])), np.log([5 / 21, 15 / 7]))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_redundant_columns_are_named(n_classes, form):
    X, y = draw(0, 200, 2, n_classes)
    levels = np.eye(3)[np.arange(200) % 3]
    full = np.column_stack([X, np.full(200, 7), 3 * X[:, 0], levels, np.zeros(200)])
    with pytest.warns(od.DataWarning, match="2, 3, 6, 7"):
        model = estimator(n_classes).fit(form(full), y)
    assert model.redundant_ == [2, 3, 6, 7]
    assert not model.coef_[..., model.redundant_].any()
    reduced = full[:, [0, 1, 4, 5]]
    expected = estimator(n_classes).fit(reduced, y).predict_proba(reduced)
    assert_allclose(model.predict_proba(full), expected, atol=1e-9)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_more_columns_than_rows(n_classes):
    X, y = draw(1, 30, 80, n_classes)
    model = estimator(n_classes, penalty=0.01).fit(X, y)
    assert optimality_violation(model, X, y, 0.01, 0) < 1e-8
    with pytest.raises(od.SeparationError) as caught:
        estimator(n_classes).fit(X, y)
    assert caught.value.kind == "complete"


def separation_kind(X, y, n_classes):
    """The definition, as two linear programs on each row's lead over each other class."""
    design, eye = np.column_stack([np.ones(len(y)), X]), np.eye(n_classes)
    leads = np.array(
        [np.kron(eye[own] - eye[other], row)
         for row, own in zip(design, y, strict=True) for other in range(n_classes) if other != own]
    )  # fmt: skip
    ones = np.ones(len(leads))
    if optimize.linprog(0 * leads[0], -leads, -ones, bounds=(None, None)).success:
        return "complete"
    best = optimize.linprog(-leads.sum(axis=0), -leads, 0 * ones, bounds=(-1, 1))
    return "quasi" if best.fun < -1e-7 else None


@given(seeds, classes, st.integers(4, 14))
def test_the_verdict_matches_the_definition(seed, n_classes, n_rows):
    random = np.random.default_rng(seed)
    for _ in range(3):
        X, y = random.integers(-1, 2, (n_rows, 2)), random.permutation(n_rows) % n_classes
        assert od.check_separation(X * [1e-6, 1e6], y).kind == separation_kind(X, y, n_classes)


@pytest.mark.parametrize("solver", ["auto", "newton-cg", "lbfgs", "coordinate", "gd", "sgd"])
def test_every_solver_names_the_separating_column(solver):
    X, y = draw(2, 100, 2)
    table = pd.DataFrame({"a": X[:, 0], "rare": y * (np.arange(100) < 20), "b": X[:, 1]})
    with pytest.raises(od.SeparationError, match=r"'rare'.*firth") as caught:
        od.LogisticRegressor(solver=solver, max_iter=100 if solver == "sgd" else None).fit(table, y)
    assert (caught.value.kind, caught.value.columns) == ("quasi", ["rare"])


@pytest.mark.parametrize(
    ("settings", "kind"),
    [
        ({}, "complete"),
        ({"penalty_factor": [0, 1]}, "complete"),
        ({"penalty_factor": [1, 0]}, None),
        ({"bounds": (0, None)}, "complete"),
        ({"bounds": (None, [3, None])}, None),
    ],
)
@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_only_open_directions_separate(settings, kind, l1_ratio):
    X, y = [[-2, 1], [-1, 0], [1, 1], [2, 0]], [0, 0, 1, 1]
    assert od.check_separation(X, y, **settings) == (kind, [0] if kind else [])
    model = od.LogisticRegressor(0.1 * ("penalty_factor" in settings), l1_ratio, **settings)
    if kind is None:
        assert model.fit(X, y).convergence_.converged
        return
    with pytest.raises(od.SeparationError):
        model.fit(X, y)
    if "penalty_factor" in settings:
        with pytest.raises(od.SeparationError):
            od.fit_path(X, y, l1_ratio=l1_ratio, **settings)


def test_a_steep_fit_is_no_false_alarm():
    x = np.array([-900, -5, -1e-7, 1e-7, 5, 900])[:, None]
    assert od.check_separation(x, [0, 0, 1, 0, 1, 1]).kind is None
    assert od.check_separation(x, [0, 0, 1, 0, 1, 1], [1, 1, 0, 1, 1, 1]).kind == "complete"
    assert od.check_separation([[-1], [1]], [0, 1]).kind == "complete"
