"""The adapters against scikit-learn's own estimators and inside its tools."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from cases import draw, optimality_violation
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import oddsmith as od
from oddsmith.sklearn import LogisticRegression, LogisticRegressionCV

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
both_families = pytest.mark.parametrize("n_classes", [2, 3])
EXACT = {"solver": "newton-cholesky", "tol": 1e-12}
SAGA = {"solver": "saga", "tol": 1e-10, "max_iter": 100_000, "random_state": 0}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning", "ignore:The least pop")
@pytest.mark.parametrize("model", [LogisticRegression(), LogisticRegressionCV()], ids=repr)
def test_scikit_learns_own_checks(model):
    results = check_estimator(model, on_fail=None)
    assert not [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"]
    assert sum(result["status"] == "passed" for result in results) > 55


@both_families
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, EXACT),
        ({"C": 0.1, "tol": 0.5, "max_iter": 1, "solver": "sag", "n_jobs": -1}, EXACT | {"C": 0.1}),
        ({"alpha": 10, "verbose": 1, "random_state": 3}, EXACT | {"C": 0.1}),
        ({"penalty": "l2", "l1_ratio": None, "dual": True, "intercept_scaling": 5}, EXACT),
        ({"penalty": None, "C": 0.1}, EXACT | {"C": np.inf}),
        ({"penalty": "none"}, EXACT | {"C": np.inf}),
        ({"C": np.inf}, EXACT | {"C": np.inf}),
        ({"fit_intercept": False}, EXACT | {"fit_intercept": False}),
        ({"class_weight": "balanced"}, EXACT | {"class_weight": "balanced"}),
        ({"class_weight": {"b": 3}}, EXACT | {"class_weight": {"b": 3}}),
        ({"penalty": "l1", "solver": "liblinear", "C": 0.1}, SAGA | {"l1_ratio": 1, "C": 0.1}),
        ({"penalty": "elasticnet", "l1_ratio": 0.4}, SAGA | {"l1_ratio": 0.4}),
    ],
)
def test_the_same_model_as_scikit_learn(ours, theirs, n_classes):
    X, y = draw(0, 120, 4, n_classes)
    data = X, np.array(["b", "a", "c"])[y], 0.5 + np.arange(120) % 2
    model = LogisticRegression(**ours).fit(*data)
    peer = linear_model.LogisticRegression(**theirs).fit(*data)
    for name in ("coef_", "intercept_"):
        assert_allclose(getattr(model, name), getattr(peer, name), atol=1e-6, strict=True)
    for name in ("decision_function", "predict_proba", "predict_log_proba"):
        assert_allclose(getattr(model, name)(X), getattr(peer, name)(X), atol=1e-6, strict=True)
    assert_array_equal(model.predict(X), peer.predict(X), strict=True)
    assert model.n_iter_.shape == peer.n_iter_.shape


@both_families
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"Cs": [1, 0.01, np.inf], "scoring": "neg_log_loss", "use_legacy_attributes": False},
        {
            "Cs": 4,
            "scoring": "balanced_accuracy",
            "cv": 3,
            "refit": False,
            "use_legacy_attributes": False,
        },
        {"Cs": [0.2, 1], "l1_ratios": [0.2, 1], "cv": 2, "use_legacy_attributes": True},
        {"Cs": [0.2, 1], "l1_ratios": [0.2, 1], "cv": 2, "use_legacy_attributes": False},
    ],
)
def test_the_same_search_as_scikit_learn(settings, n_classes):
    X, y = draw(1, 150, 4, n_classes)
    model = LogisticRegressionCV(tol=1e-12, **settings).fit(X, y)
    solver = SAGA if "l1_ratios" in settings else EXACT
    peer = linear_model.LogisticRegressionCV(**settings, **solver).fit(X, y)
    for name in ("Cs_", "C_", "scores_", "coefs_paths_", "coef_", "intercept_"):
        found, expected = getattr(model, name), getattr(peer, name)
        if isinstance(expected, dict):
            assert list(found) == list(expected)
            found, expected = list(found.values()), list(expected.values())
        assert np.shape(found) == np.shape(expected), name
        assert_allclose(found, expected, atol=1e-5, err_msg=name)
    assert model.n_iter_.shape == peer.n_iter_.shape
    assert model.score(X, y) == pytest.approx(peer.score(X, y))


def test_groups_reach_the_splitter():
    (X, y), groups = draw(2, 90, 3), np.arange(90) % 6
    expected = LogisticRegressionCV(cv=list(GroupKFold(3).split(X, y, groups))).fit(X, y)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(LogisticRegressionCV(cv=GroupKFold(3))).fit(X, y, groups=groups)
    assert_array_equal(pipeline[-1].coef_, expected.coef_)


def test_older_multiclass_schemes():
    X, y = draw(3, 100, 3, 3)
    expected = OneVsRestClassifier(LogisticRegression()).fit(X, y).predict_proba(X)
    model = LogisticRegression(multi_class="ovr").fit(X, y)
    assert_allclose(model.predict_proba(X), expected)
    assert_allclose(model.predict_log_proba(X), np.log(expected))
    two = LogisticRegression(multi_class="multinomial", l1_ratio=0.5).fit(X, y > 0)
    expected = od.SoftmaxRegressor(penalty=0.01, l1_ratio=0.5).fit(X, y > 0).predict_proba(X)
    assert_allclose(two.predict_proba(X), expected, atol=1e-8)


@both_families
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_separation_warns_and_still_predicts(unit, n_classes):
    X, y = unit * np.arange(30.0)[:, None], np.arange(30) * n_classes // 30
    with pytest.warns(ConvergenceWarning, match="complete separation"):
        model = LogisticRegression(penalty=None).fit(X, y)
    assert model.predict_proba(X)[np.arange(30), y].min() > 0.95


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_a_class_without_weight_keeps_its_column(form, l1_ratio):
    X, y = draw(4, 90, 3, 3)
    model = LogisticRegression(class_weight={2: 0}, l1_ratio=l1_ratio).fit(form(X), y)
    assert model.predict_proba(X)[:, 2].max() < 1e-8
    assert optimality_violation(model, X[y < 2], y[y < 2], 1 / np.sum(y < 2), l1_ratio) < 1e-8
    y[y == 2], y[0] = 0, 2
    with pytest.warns(UserWarning, match="least populated"):
        search = LogisticRegressionCV(Cs=3, l1_ratios=[l1_ratio], scoring="neg_log_loss")
        assert search.fit(form(X), y).coef_.shape == (3, 3)


@both_families
def test_warm_start_and_sparse_coefficients(n_classes):
    X, y = draw(5, 100, 3, n_classes)
    model = LogisticRegression(warm_start=True).fit(X, y)
    expected, iterations = model.predict_proba(X), model.n_iter_[0]
    assert sparse.issparse(model.sparsify().coef_)
    assert_array_equal(model.predict_proba(X), expected)
    assert model.fit(X, y).n_iter_[0] == 1 < iterations
    assert_allclose(model.sparsify().densify().predict_proba(X), expected)
    assert model.fit(X[:, :2], y).coef_.shape[1] == 2


@pytest.mark.parametrize(("coef", "intercept"), [([[1, -1]], [0.5]), (np.array([1.0, -1]), 0.5)])
def test_coefficients_set_by_hand(coef, intercept):
    model = LogisticRegression()
    model.coef_, model.intercept_, model.classes_ = coef, intercept, ["no", "yes"]
    assert model.predict([[0, 1], [1, 0]]).tolist() == ["no", "yes"]
    assert_allclose(model.predict_proba([[1, 2]]), [od.sigmoid([0.5, -0.5])])
    assert model.predict_log_proba([[1000, 0.5]]).tolist() == [[-1000, 0]]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LogisticRegression(C=2, alpha=2), "only one"),
        (LogisticRegression(C=0), "C is 0"),
        (LogisticRegression("l3"), "penalty is 'l3'"),
        (LogisticRegression(solver="fast"), "solver is 'fast'"),
        (LogisticRegression("elasticnet", l1_ratio=None), "l1_ratio"),
        (LogisticRegression(class_weight={0: -1}), "class_weight"),
        (LogisticRegressionCV(Cs=[1, -1]), "Cs is"),
        (LogisticRegressionCV(l1_ratios=[2]), "l1_ratio is 2"),
    ],
)
def test_bad_parameters(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*draw(6, 40, 2))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_column_names_are_checked_as_scikit_learn_does(frame):
    X, y = draw(8, 40, 2)
    table = frame({"a": X[:, 0], "b": X[:, 1]})
    model = LogisticRegression().fit(table, pl.Series(y))
    assert_array_equal(model.feature_names_in_, np.array(["a", "b"], object), strict=True)
    with pytest.raises(ValueError, match="same order"):
        model.predict(table[["b", "a"]])
    with pytest.warns(UserWarning, match="valid feature names"):
        assert_allclose(model.predict_proba(X), model.predict_proba(table))
    assert not hasattr(model.fit(X, y), "feature_names_in_")


def test_inside_scikit_learns_tools():
    X, y = draw(7, 150, 5)
    X = pd.DataFrame(X, columns=list("abcde"))
    grid = {"logisticregression__C": [0.01, 1.0]}
    searches = [
        GridSearchCV(make_pipeline(StandardScaler(), model), grid, scoring="neg_log_loss", n_jobs=n)
        for model, n in [(LogisticRegression(), 2), (linear_model.LogisticRegression(**EXACT), 1)]
    ]
    ours, theirs = (search.fit(X, y).cv_results_["mean_test_score"] for search in searches)
    assert_allclose(ours, theirs)
    ours, theirs = (
        CalibratedClassifierCV(clone(search.best_estimator_)).fit(X, y) for search in searches
    )
    restored = pickle.loads(pickle.dumps(ours))
    assert_allclose(restored.predict_proba(X), theirs.predict_proba(X), atol=1e-6)
    selector = SelectFromModel(LogisticRegression("l1", C=0.1)).fit(X, y)
    assert_array_equal(selector.get_support(), selector.estimator_.coef_[0] != 0)
