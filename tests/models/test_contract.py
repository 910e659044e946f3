"""Worked numbers, derivatives, errors, and what a call may change."""

import doctest
import pickle
import pkgutil
from importlib import import_module
from math import inf, log, nan

import numpy as np
import pandas as pd
import polars as pl
import pytest
from cases import draw, estimator, objective
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import oddsmith as od

known = od.LogisticRegressor.from_coefficients
X, Y = [[0.0, 1.0], [1.0, 3.0], [2.0, 0.0], [3.0, 1.0]], [0, 1, 0, 1]


def test_extreme_scores_are_exact_and_silent():
    with np.errstate(all="raise"):
        assert (od.sigmoid(1000), od.sigmoid(-1000)) == (1, 0)
        assert (od.softplus(1000), od.softplus(-1000)) == (1000, 0)
        assert od.log_loss_from_logit([1000, 1000], [0, 1]).tolist() == [1000, 0]
        assert od.softmax([1e308, -1e308, 0]).tolist() == [1, 0, 0]
        assert od.logit([0, 0.5, 1]).tolist() == [-inf, 0, inf]
        assert_allclose(od.logit(od.sigmoid([-700, -1, 3])), [-700, -1, 3], rtol=1e-14)


@pytest.mark.parametrize("label", [0, 1])
def test_derivatives_are_finite_at_any_score(label):
    for z in (-1000, -700, -50, -1, 0, 1, 50, 700, 1000):
        loss, gradient, hessian = od.evaluate_batch(known(z, [0]), [[1]], [label])
        assert_allclose(loss, od.log_loss_from_logit(z, label), atol=1e-100)
        assert_allclose(gradient, od.sigmoid(-z) * -1 if label else od.sigmoid(z), atol=1e-100)
        assert_allclose(hessian, od.sigmoid(z) * od.sigmoid(-z), atol=1e-100)


def test_six_rows():
    rows, labels = [[1, 3], [2, 1], [3, 2], [4, 0], [1.5, 4], [5, 1]], [0, 0, 1, 1, 0, 1]
    model = known(-0.5, [0.8, -0.3])
    expected = [0.354344, 0.689974, 0.785835, 0.937027, 0.377541, 0.960834]
    assert_allclose(model.predict_proba(rows), expected, atol=1e-6)
    batch = od.evaluate_batch(model, rows, labels)
    assert batch.mean_loss == pytest.approx(0.404778, abs=1e-6)
    assert_allclose(batch.gradient, [0.184259, 0.201731, 0.465945], atol=1e-6)
    hessian = [
        [0.157106, 0.323032, 0.369084],
        [0.323032, 0.835464, 0.620357],
        [0.369084, 0.620357, 1.123975],
    ]
    assert_allclose(batch.hessian, hessian, atol=1e-6)
    with pytest.raises(od.SeparationError):
        od.LogisticRegressor().fit(rows, labels)


def test_slope_of_log_two():
    model = known(0, [log(2)])
    assert_allclose(model.predict_proba([[0], [1]]), [1 / 2, 2 / 3])
    batch = od.evaluate_batch(model, [[0], [1]], [0, 1])
    assert_allclose([2 * batch.mean_loss, *2 * batch.gradient], [log(3), 1 / 6, -1 / 3])
    assert_allclose(known(od.logit(0.2), [log(2)]).predict_proba([[0], [1]]), [0.2, 1 / 3])


def test_xor_with_an_interaction():
    model, rows = known(-1, [2, 2, -4]), [[0, 0, 0], [0, 1, 0], [1, 0, 0], [1, 1, 1]]
    assert model.predict_logit(rows).tolist() == [-1, 1, 1, -1]
    assert model.predict(rows).tolist() == [0, 1, 1, 0]


def test_a_threshold_moves_only_the_boundary():
    model = known(-5, [1, -1])
    for threshold in np.arange(1, 10) / 10:
        rows = [[5 + od.logit(threshold) + side, 0] for side in (-1e-9, 1e-9)]
        before = model.predict_proba(rows)
        assert model.predict(rows, threshold).tolist() == [0, 1]
        assert_array_equal(model.predict_proba(rows), before)
    assert model.predict([5, 0]) == 1


@pytest.mark.parametrize("row", [[1, 2], (1, 2), np.array([1, 2]), np.float32([1, 2])])
def test_one_row_gives_plain_numbers(row):
    model = known(0.5, [1, -1])
    outputs = model.predict_logit(row), model.predict_proba(row), model.predict(row)
    assert [type(value) for value in outputs] == [float, float, int]
    assert_allclose(outputs, [-0.5, od.sigmoid(-0.5), 0])
    assert model.predict_proba(np.array([row])).shape == (1,)
    assert model.predict_proba(np.empty((0, 2))).shape == (0,)


@pytest.mark.parametrize("shape", [(4,), (3, 4)])
def test_derivatives_match_finite_differences(shape):
    rows, labels = draw(0, 40, 3, 2 if len(shape) == 1 else 3)
    point = np.random.default_rng(0).standard_normal(shape)
    kind = od.LogisticRegressor if len(shape) == 1 else od.SoftmaxRegressor

    def at(b):
        return od.evaluate_batch(kind.from_coefficients(b[..., 0], b[..., 1:]), rows, labels)

    batch = at(point)
    assert_allclose(batch.mean_loss, objective(rows, labels, point[..., 0], point[..., 1:]))
    for index, step in enumerate(1e-5 * np.eye(point.size).reshape(-1, *shape)):
        up, down = at(point + step), at(point - step)
        assert_allclose(batch.gradient.flat[index], (up[0] - down[0]) / 2e-5, atol=1e-9)
        assert_allclose(batch.hessian[index], (up[1] - down[1]).ravel() / 2e-5, atol=1e-9)


def test_known_classes_keep_their_order():
    model = od.SoftmaxRegressor.from_coefficients([3, 0, 0], np.zeros((3, 1)), ["z", "a", "m"])
    assert model.predict([1]) == "z"
    assert_allclose(od.evaluate_batch(model, [[1]], ["z"]).mean_loss, log(1 + 2 * np.exp(-3)))


@pytest.mark.parametrize("call", ["fit", "evaluate_batch"])
@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        (X, Y[:3], "4 rows but y has 3"),
        ([], [], "no rows"),
        (np.empty((0, 2)), [], "no rows"),
        ([[], []], [0, 1], "no columns"),
        ([[1, 2], [3, 4], [5]], [0, 1, 0], "ragged: row 2"),
        ([[1, 2], [3, nan]], [0, 1], "NaN at row 1, column 1"),
        ([[1, 2], [None, 1]], [0, 1], "NaN at row 1, column 0"),
        ([[1, -inf], [3, 4]], [0, 1], "-inf at row 0, column 1"),
        (sparse.csc_array([[0, 2], [inf, 0]]), [0, 1], "inf at row 1, column 0"),
        (pd.DataFrame({"a": [1, 2], "b": pd.array([1, None])}), [0, 1], "row 1, column 1 .'b'"),
        (pl.DataFrame({"a": [1.5, 2], "b": pl.Series([1, 2], dtype=pl.Date)}), [0, 1], "'b'"),
        ([[1, 2], [3, "4"]], [0, 1], "'4' at row 1, column 1"),
        (X, [0, 1, 2, 1], "2 at index 2"),
        (X, [0, 1, 0, nan], "nan at index 3"),
        (X, ["0", "1", "0", "1"], "'0' at index 0"),
    ],
)
def test_bad_rows(call, rows, labels, message):
    model = known(0, [1, 1])
    with pytest.raises(ValueError, match=message):
        model.fit(rows, labels) if call == "fit" else od.evaluate_batch(model, rows, labels)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [{}, {"penalty": 0.1, "l1_ratio": 1}, {"penalty": "cv"}]
    + [{"solver": name} for name in ("newton-cg", "lbfgs", "gd", "sgd")],
)
def test_every_route_names_a_missing_value(settings, n_classes):
    rows, labels = draw(0, 300, 6, n_classes)
    rows[201, 5] = nan
    with pytest.raises(ValueError, match="NaN at row 201, column 5"):
        estimator(n_classes, **settings).fit(rows, labels)


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({}, {"y": [1, 1, 1, 1]}, "only one class"),
        ({}, {"sample_weight": [1, 0, 1, 0]}, "only one class"),
        ({}, {"sample_weight": [0, 0, 0, 0]}, "weight zero"),
        ({}, {"sample_weight": [1, -1, 1, 1]}, "-1.0 at index 1"),
        ({}, {"sample_weight": [1, 1, inf, 1]}, "inf at index 2"),
        ({}, {"y": np.ma.masked_equal([0, 1, 0, 1], 1)}, "y has 1 at index 1; it is masked"),
        ({}, {"sample_weight": np.ma.masked_equal([1, 1, 99, 1], 99)}, "index 2; it is masked"),
        ({}, {"offset": np.ma.masked_equal([0, 0, 0, -99], -99)}, "index 3; it is masked"),
        ({}, {"offset": [0, 0, 0, nan]}, "nan at index 3"),
        ({}, {"y": [0, 3, 0, 1], "trials": [2, 2, 2, 2]}, "3.0 at index 1"),
        ({"penalty": 0}, {}, "complete separation"),
        ({"penalty": -1}, {}, "penalty is -1"),
        ({"penalty": np.ones(2)}, {}, "penalty is array"),
        ({"l1_ratio": 2}, {}, "l1_ratio is 2"),
        ({"seed": None}, {}, "seed is None"),
        ({"solver": "saga"}, {}, "'saga'.*'newton'"),
        ({"solver": "lbfgs", "l1_ratio": 1}, {}, "solver='coordinate'"),
        ({"class_weight": {2: 1}}, {}, "class_weight names 2"),
        ({"penalty_factor": [1, -1]}, {}, "-1.0 for column 1"),
        ({"bounds": ([0, 2], 1)}, {}, "column 1"),
        ({"penalty": "cv", "cv": 1}, {}, "cv is 1"),
    ],
)
def test_a_failed_fit_says_why_and_changes_nothing(settings, arguments, message):
    model = od.LogisticRegressor(penalty=0.1).fit(X, Y).set_params(**settings)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X, "y": Y} | arguments)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("method", ["predict_logit", "predict_proba", "predict"])
@pytest.mark.parametrize("kind", [od.LogisticRegressor, od.SoftmaxRegressor, od.OneVsRest])
def test_prediction_errors(kind, method):
    with pytest.raises(od.NotFittedError):
        getattr(kind(), method)(np.ones(2))
    predict = getattr(kind(penalty=1e-4).fit(X, Y), method)
    for form in (list, np.array):
        with pytest.raises(ValueError, match=r"3 features.*has 2"):
            predict(form([1.0, 2.0, 3.0]))
        with pytest.raises(ValueError, match="NaN at row 0, column 1"):
            predict(form([1.0, nan]))
        with pytest.raises(OverflowError, match="row 1"):
            predict(form([[0, 0], [1.7e308, 1.7e308]]))
    offset = 0 if kind is od.LogisticRegressor else [0, 0]
    with pytest.raises(ValueError, match="offset"):
        getattr(kind(penalty=0.1).fit(X, Y, offset=offset), method)(X)


@pytest.mark.parametrize("kind", [od.SoftmaxRegressor, od.OneVsRest])
@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", nan, "b", "a"], "nan at index 1"),
        (["a", "b", None, "a"], "None at index 2"),
        ([0, 1, 2, nan], "nan at index 3"),
        (["a"] * 4, "only one class, 'a'"),
    ],
)
def test_bad_class_labels(kind, labels, message):
    with pytest.raises(ValueError, match=message):
        kind(penalty=0.1).fit(X, labels)


def test_bad_values_outside_a_fit():
    for threshold in (0, 1, -0.1, nan, inf, "0.5"):
        with pytest.raises(ValueError, match="threshold"):
            known(0, [1]).predict([1], threshold)
    for intercept, coef, message in [(nan, [1], "intercept"), (0, [1, inf], "inf at index 1")]:
        with pytest.raises(ValueError, match=message):
            known(intercept, coef)
    with pytest.raises(ValueError, match=r"0\.5 at index 1"):
        od.log_loss_from_logit([0, 0], [1, 0.5])


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("settings", [{}, {"l1_ratio": 1.0}, {"solver": "adam"}])
def test_read_only_arrays_are_accepted_and_models_pickle(settings, n_classes):
    rows, labels = draw(1, 80, 3, n_classes)
    offset = rows[:, 0] / 2 if n_classes == 2 else rows / 2
    arrays = rows, labels, np.arange(80.0) % 3, offset, np.ones(3)
    for array in arrays:
        array.flags.writeable = False
    model = estimator(n_classes, penalty=0.01, penalty_factor=arrays[-1], **settings)
    model.fit(*arrays[:4])
    copy = pickle.loads(pickle.dumps(model))
    assert_array_equal(copy.predict_proba(rows, offset), model.predict_proba(rows, offset))
    assert copy.convergence_ == model.convergence_


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_named_columns_match_by_name(frame):
    rows, labels = draw(2, 60, 2)
    a, b = rows.T
    model = od.LogisticRegressor(bounds=({"b": 5}, None)).fit(frame({"a": a, "b": b}), labels)
    assert model.coef_[1] == 5
    shuffled = frame({"note": ["x"] * 60, "b": b, "a": a})
    assert_allclose(model.predict_proba(shuffled), model.predict_proba(rows))
    assert_allclose(model.predict_proba({"b": b[0], "a": a[0]}), model.predict_proba(rows[0]))
    with pytest.raises(ValueError, match=r"lacks.*'b'"):
        model.predict(frame({"a": a, "c": b}))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_the_scaler_is_learned_once(form):
    rows = draw(3, 50, 4, density=0.4)[0] * [1, 1e6, 0, 1] + [0, 0, 0.1, 1.7e9]
    scaler = od.StandardScaler().fit(form(rows))
    spreads = np.where([True, True, False, True], rows.std(axis=0), 1)
    assert_allclose(scaler.scale_, spreads, rtol=1e-6)
    assert_allclose(scaler.mean_, rows.mean(axis=0))
    assert_allclose(scaler.transform(rows[:2] + 1), (rows[:2] + 1 - scaler.mean_) / scaler.scale_)
    assert_allclose(scaler.inverse_transform(scaler.transform(rows)), rows, atol=1e-9)
    with pytest.raises(od.NotFittedError):
        od.StandardScaler().transform(rows)


def test_examples_in_docstrings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [m.name for m in pkgutil.walk_packages(od.__path__, "oddsmith.")]
    results = [doctest.testmod(import_module(n)) for n in names if not n.endswith("__main__")]
    assert sum(result.attempted for result in results) > 20
    assert not sum(result.failed for result in results)
