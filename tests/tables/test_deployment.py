"""Scoring, corrections, model files and SQL."""

import copy
import json
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
from cases import DATA, reference_case
from loans import loans
from numpy.testing import assert_allclose, assert_array_equal

import oddsmith as od

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.DataWarning")

ROWS, HELD_OUT = loans(), loans(600, seed=1)
FORMULA = "status ~ ns(age, 2) + income * home"
NEW = pd.concat(
    [
        HELD_OUT[:50],
        pd.DataFrame(
            {"age": [30, None, 30, 30], "income": [9, 9, 1e6, -1e6], "home": ["boat", *["own"] * 3]}
        ),
    ],
    ignore_index=True,
)[["home", "income", "age"]]
MODELS = {
    "plain": lambda: od.fit(ROWS, FORMULA),
    "threshold": lambda: od.fit(ROWS, FORMULA).set_threshold(cost_fp=1, cost_fn=4),
    "lasso": lambda: od.fit(ROWS, FORMULA, penalty=0.02, l1_ratio=1, missing="indicator"),
    "firth": lambda: od.fit(ROWS, "status ~ 0 + home + age", penalty="firth"),
    "platt": lambda: od.fit(ROWS, FORMULA).calibrate(HELD_OUT).set_base_rate(0.05),
    "temperature": lambda: od.fit(ROWS, FORMULA).calibrate(method="temperature"),
    "isotonic": lambda: (
        od.fit(ROWS, FORMULA).calibrate(HELD_OUT, "isotonic").set_base_rate(0.2).set_threshold(0.3)
    ),
    "multiclass": lambda: od.fit(ROWS, "grade ~ age + income + home"),
    "corrected multiclass": lambda: (
        od.fit(ROWS, "grade ~ age + income + home")
        .calibrate(HELD_OUT)
        .set_base_rate({"a": 0.7, "b": 0.2, "c": 0.1})
    ),
}


@pytest.fixture(params=MODELS, scope="module")
def model(request):
    return MODELS[request.param]()


def test_a_dict_scores_as_its_row_does(model):
    rows = NEW.to_dict("records")
    assert_allclose([model.predict_proba(row) for row in rows], model.predict_proba(NEW), 1e-9)
    assert [model.predict(row) for row in rows] == model.predict(NEW).tolist()


def test_a_loaded_model_is_the_same(model, tmp_path):
    model.save(tmp_path / "model.json")
    loaded = od.load(tmp_path / "model.json")
    assert_array_equal(loaded.predict_proba(NEW), model.predict_proba(NEW))
    assert_array_equal(loaded.predict(NEW), model.predict(NEW))
    pd.testing.assert_frame_equal(loaded.coefficients().to_pandas(), model.coefficients())
    assert (str(loaded), loaded.to_sql("t")) == (str(model), model.to_sql("t"))
    with pytest.raises(ValueError, match="needs the training rows"):
        loaded.term_tests()


@pytest.mark.parametrize("engine", ["duckdb", "sqlite"])
@pytest.mark.parametrize("unseen", ["empty", "commonest"])
def test_sql_scores_alike(model, engine, unseen):
    name = 'new "rows"; --'
    query = model.to_sql(name, unseen=unseen)
    with closing(duckdb.connect() if engine == "duckdb" else sqlite3.connect(":memory:")) as base:
        if engine == "duckdb":
            found = base.register(name, NEW).sql(query).df()
        else:
            NEW.to_sql(name, base, index=False)
            found = pd.read_sql(query, base)
    expected = model.predict_proba(NEW, unseen=unseen)
    scores = found.filter(like="probability").to_numpy(float).reshape(expected.shape)
    assert_allclose(scores, expected, rtol=1e-9, atol=1e-12)
    if model.threshold is not None:
        decisions = pd.Series(model.predict(NEW, unseen=unseen))
        assert found["prediction"].fillna("").tolist() == decisions.fillna("").tolist()


def test_unusable_rows_keep_their_places_and_are_reported():
    fit = MODELS["plain"]()
    with pytest.warns(od.DataWarning, match="2 of 54 rows.*'age'.*'boat'.*far outside"):
        assert np.flatnonzero(np.isnan(fit.predict_proba(NEW))).tolist() == [50, 51]
    assert fit.predict(NEW)[50] is None
    assert fit.predict_proba(NEW[:0]).shape == (0,)
    assert fit.predict_proba(NEW.iloc[3]) == pytest.approx(fit.predict_proba(NEW)[3])


@pytest.mark.parametrize("labels", [(0, 1), (False, True), (-1, 1), ("no", "yes")])
def test_decisions_are_the_targets_own_labels(labels):
    fit = od.fit(ROWS.assign(y=np.array(labels)[(ROWS.status == "late") * 1]), "y ~ age")
    p = fit.predict_proba(ROWS)
    assert_array_equal(fit.predict(ROWS), np.array(labels)[(p >= 0.5) * 1])
    fit.threshold = 0.3
    assert_array_equal(fit.predict(ROWS), np.array(labels)[(p >= 0.3) * 1])
    assert_array_equal(fit.predict(ROWS, p[0]), np.array(labels)[(p >= p[0]) * 1])
    with pytest.raises(ValueError, match="strictly between"):
        fit.predict(ROWS, 1)


@pytest.mark.parametrize(
    ("formula", "text", "scored"),
    [
        ("status ~ age", 'age\n30\n\n""\n40\n\n\n', [True, False, False, True]),
        ("status ~ age", 'age\r\n30\r\n""\r\n', [True, False]),
        ("status ~ age + income", "age,income\n30,9\n,\n\n40,9\n,\n\n", [True, False, True, False]),
        ("status ~ age + income", "age,income\n30,9\n\n40,9\n", [True, True]),
    ],
)
def test_a_files_row_of_empty_cells_is_a_row(formula, text, scored, tmp_path):
    (tmp_path / "new.csv").write_bytes(text.encode())
    found = od.fit(ROWS, formula).predict_proba(tmp_path / "new.csv")
    assert np.isfinite(found).tolist() == scored


def test_intervals_for_predictions(tmp_path):
    fit = od.fit(ROWS, "status ~ age")
    fit.save(tmp_path / "model.json")
    row = np.array([1, 30])
    reach = 1.959963984540054 * np.sqrt(row @ fit.covariance() @ row)
    expected = od.sigmoid(fit.predict_logit({"age": 30}) + np.array([-reach, reach]))
    for model in (fit, od.load(tmp_path / "model.json")):
        found = model.predict_interval({"age": [None, 30]})
        ends = np.array([found["conf_low"], found["conf_high"]])
        assert_allclose(ends, np.column_stack([[np.nan] * 2, expected]))


def test_calibration_matches_the_held_out_rate_and_replaces_the_last():
    fit = od.fit(ROWS, FORMULA, class_weight={"late": 5})
    rate = (HELD_OUT.status == "late").mean()
    assert fit.predict_proba(HELD_OUT).mean() > rate + 0.2
    fit.calibrate(ROWS, "isotonic").calibrate(HELD_OUT)
    assert fit.predict_proba(HELD_OUT).mean() == pytest.approx(rate)


def test_cross_fitting_finds_that_noise_predicts_nothing():
    random = np.random.default_rng(0)
    noise = pd.DataFrame(random.normal(size=(300, 60))).assign(y=random.integers(0, 2, 300))
    fit = od.fit(noise, target="y")
    spread = fit.predict_proba(noise).std()
    assert fit.calibrate().predict_proba(noise).std() < spread / 3


def test_a_base_rate_moves_the_log_odds():
    fit = MODELS["plain"]()
    shift = od.logit(0.02) - od.logit((ROWS.status == "late").mean())
    found = fit.set_base_rate(0.5).set_base_rate(0.02).predict_proba(ROWS)
    assert_allclose(od.logit(found), fit.predict_logit(ROWS) + shift)


def test_a_version_1_file_still_loads():
    model, case = od.load(DATA / "models" / "version_1.json"), reference_case("glm_birthwt")
    assert_allclose(model.coefficients()["std_error"], case["se"], rtol=1e-5)
    shift = od.logit(0.1) - od.logit(59 / 189)
    found = model.predict_proba(DATA / "reference" / "birthwt.csv")
    assert_allclose(found, od.sigmoid(od.logit(case["fitted"]) + shift), rtol=1e-6)
    assert model.threshold == 0.2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:500], "cut short"),
        (lambda text: "", "cut short"),
        (lambda text: '{"a": 1}', "not an oddsmith model"),
        (lambda text: "[" * 100_000, "not an oddsmith model"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "newer oddsmith"),
    ],
)
def test_other_files_are_refused(change, message, tmp_path):
    (tmp_path / "model.json").write_text(change((DATA / "models" / "version_1.json").read_text()))
    with pytest.raises(ValueError, match=message):
        od.load(tmp_path / "model.json")


@pytest.mark.parametrize("wrong", ["text", [[]], {"a": []}, float("nan")])
def test_every_damaged_field_is_a_clear_error(wrong, tmp_path):
    data = json.loads((DATA / "models" / "version_1.json").read_text())
    for key in data.keys() - {"written_by"}:
        (tmp_path / "model.json").write_text(json.dumps(data | {key: wrong}))
        with pytest.raises(ValueError, match=r"model\.json"):
            od.load(tmp_path / "model.json")


def test_saving_never_replaces_the_training_file(tmp_path):
    ROWS.to_csv(tmp_path / "loans.csv", index=False)
    with pytest.raises(ValueError, match="overwrite the input"):
        od.fit(tmp_path / "loans.csv", FORMULA).save(tmp_path / "loans.csv")


def test_held_out_rows_need_neither_clusters_nor_weights():
    fit = od.fit(ROWS.assign(w=2, branch=ROWS.index % 40), FORMULA, weights="w", cluster="branch")
    with pytest.warns(od.DataWarning, match="weight 1"):
        fit.calibrate(HELD_OUT)
    assert fit.predict_proba(HELD_OUT).mean() == pytest.approx((HELD_OUT.status == "late").mean())


def test_a_copy_is_corrected_apart_and_keeps_the_rows():
    fit = MODELS["plain"]()
    other = copy.deepcopy(fit).set_threshold(0.1)
    assert (fit.threshold, other.threshold) == (None, 0.1)
    pd.testing.assert_frame_equal(other.term_tests(), fit.term_tests())
