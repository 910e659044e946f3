import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from loans import loans
from numpy.testing import assert_allclose

import oddsmith as od
from oddsmith.tables.resampling import splits

ROWS = loans()
FORMULA = "status ~ age + income + home"


def estimates(fit):
    table = fit.coefficients()
    return dict(zip(table["term"], table["estimate"], strict=True))


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_a_penalty_acts_on_scaled_numbers_and_every_level(l1_ratio):
    fit = od.fit(ROWS, FORMULA, penalty=0.01, l1_ratio=l1_ratio)
    numbers = ROWS[["age", "income"]]
    X = (numbers / numbers.std(ddof=0)).join(pd.get_dummies(ROWS.home, dtype=float))
    model = od.LogisticRegressor(0.01, l1_ratio).fit(X, ROWS.status == "late")
    assert_allclose(fit.predict_proba(ROWS), model.predict_proba(X), atol=1e-6)
    assert estimates(fit)["age"] == pytest.approx(model.coef_[0] / ROWS.age.std(ddof=0), 1e-5)
    assert fit.coefficients()["p_value"].isna().all()


def test_factors_bounds_and_class_weights_go_by_name():
    lasso = od.fit(ROWS, FORMULA, penalty=10, l1_ratio=1, penalty_factor={"Age": 0})
    assert estimates(lasso)["age"] == pytest.approx(estimates(od.fit(ROWS, "status ~ age"))["age"])
    assert estimates(od.fit(ROWS, FORMULA, bounds={"income": (0, None)}))["income"] == 0
    weighted = ROWS.assign(w=np.where(ROWS.status == "late", 3, 1))
    expected = estimates(od.fit(weighted, FORMULA, weights="w"))
    assert estimates(od.fit(ROWS, FORMULA, class_weight={"Late": 3})) == pytest.approx(expected)


@given(st.integers(0, 1000))
def test_whole_weights_are_repeated_rows(seed):
    counts = np.random.default_rng(seed).integers(0, 4, len(ROWS))
    weighted = od.fit(ROWS.assign(w=counts), FORMULA, weights="w").coefficients()
    repeated = od.fit(ROWS.loc[ROWS.index.repeat(counts)], FORMULA).coefficients()
    pd.testing.assert_frame_equal(weighted, repeated, rtol=1e-6)


def test_auto_takes_ridge_where_firth_does_not_apply():
    marked = ROWS.assign(flag=(ROWS.grade == "c") & (ROWS.age < 40))
    with pytest.warns(od.DataWarning, match="separation.*ridge.*binary"):
        fit = od.fit(marked, "grade ~ age + flag")
    assert fit.penalty == fit.cv.best > 0
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 150))).assign(y=[0, 1] * 10)
    with pytest.warns(od.DataWarning, match="more columns.*ridge"):
        assert od.fit(wide, target="y").cv is not None
    lone = {"x": [1.0, 2.5, 3, 4, 9], "y": list("ababc")}
    with pytest.warns(od.DataWarning, match="one row"):
        assert od.fit(lone, target="y").penalty == 1 / 5


def test_decisions_about_the_data_are_warned_of_and_summarised():
    rows = ROWS.drop(columns="grade").assign(id=range(len(ROWS)), months=ROWS.age * 12)
    with pytest.warns(od.DataWarning) as caught:
        text = str(od.fit(rows, target="status").summary())
    assert ["'id'" in str(caught[0].message), "'months'" in str(caught[1].message)] == [True] * 2
    assert text.startswith("Event: status = late")
    assert "'id' was left out" in text
    assert "not estimable" in text


def test_influence_counts_rows_as_the_table_does():
    rows = ROWS.assign(age=ROWS.age.where(ROWS.index != 1))
    assert od.fit(rows, FORMULA).influence()["row"][:3].tolist() == [0, 2, 3]


def test_results_are_polars_frames_unless_the_data_were_pandas():
    assert isinstance(od.fit(pl.from_pandas(ROWS), FORMULA).vif(), pl.DataFrame)
    assert isinstance(od.fit(ROWS, FORMULA).vif(), pd.DataFrame)


def test_changing_the_frame_afterwards_changes_nothing():
    rows = ROWS.copy()
    fit = od.fit(rows, "status ~ log(income)")
    before = fit.marginal_effects()
    rows.loc[:, "income"] = 1.0
    pd.testing.assert_frame_equal(fit.marginal_effects(), before)


def test_a_refit_learns_everything_from_its_own_rows():
    formula, options = "status ~ ns(age, 3) + income + home", {"penalty": "cv", "penalties": 5}
    whole = od.fit(ROWS, formula, **options)._origin
    refit = whole.refit(whole.rows.whole.take(np.arange(150)))
    direct = od.fit(ROWS[:150], formula, **options)
    assert refit.fit.penalty == direct.penalty
    assert_allclose(refit.fit.coefficients, direct.coefficients()["estimate"])


def test_clusters_stay_whole_in_folds():
    rows = ROWS.assign(branch=ROWS.index % 40)
    for train, test in splits(od.fit(rows, FORMULA, cluster="branch")._origin, 5, 0)[1]:
        assert len(train) + len(test) == len(rows)
        assert not set(train % 40) & set(test % 40)


def test_a_summary_warns_once_of_few_clusters():
    fit = od.fit(ROWS.assign(branch=ROWS.index % 4), FORMULA)
    with pytest.warns(od.DataWarning, match="only 4 clusters") as caught:
        fit.summary(cluster="branch")
    assert len(caught) == 1


def test_a_pickle_predicts_alike_and_holds_no_rows():
    fit = od.fit(loans(5000), FORMULA)
    data = pickle.dumps(fit)
    assert len(data) < 10_000
    assert_allclose(pickle.loads(data).predict_proba(ROWS), fit.predict_proba(ROWS), rtol=0)


def test_names_stay_text_in_a_notebook():
    html = od.fit(ROWS.rename(columns={"age": "<b>"}), "status ~ `<b>`")._repr_html_()
    assert "<b>" not in html
    assert "&lt;b&gt;" in html


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": FORMULA, "penalty": "ridge"}, '"auto", "cv" or "firth"'),
        ({"formula": FORMULA, "l1_ratio": 1}, 'add penalty="cv"'),
        ({"formula": FORMULA, "bounds": {"age": 0}}, "pair"),
        ({"formula": FORMULA, "penalty": 1, "penalty_factor": {"agee": 0}}, "Did you mean 'age'"),
        ({"formula": "grade ~ age", "offset": "income"}, "binary outcome"),
        ({"target": "income"}, "'income' is continuous"),
        ({"target": "staus"}, "Did you mean 'status'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        od.fit(ROWS, **options)
