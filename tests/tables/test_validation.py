import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from loans import loans
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from typer.testing import CliRunner

import oddsmith as od
from oddsmith.cli import app
from oddsmith.tables import validation
from oddsmith.tables.samples import WholeCopies

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.DataWarning", "ignore:'C' was deprecated")

ROWS, NEW = loans(), loans(300, seed=1)
FORMULA = "status ~ age + income + home"
DOSES = {"dead": [2, 8, 18, 26, 36], "n": [40] * 5, "dose": [0, 1, 2, 3, 4]}


def noise(rows, columns, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x")
    return frame.assign(y=random.integers(0, 2, rows))


@pytest.mark.parametrize(
    ("columns", "options"),
    [(80, {}), (450, {"penalties": [1.0, 0.1], "cv": 3}), (80, {"penalty": 0.01, "l1_ratio": 1})],
)
def test_pure_noise_validates_near_chance(columns, options):
    found = od.fit(noise(400, columns), target="y", **options).validate()
    assert found.training["auc"] > 0.7
    assert found.auc == pytest.approx(0.5, abs=0.07)


def test_the_order_of_the_rows_does_not_leak():
    rows = noise(1200, 1).assign(site=np.arange(1200) // 12)
    found = od.fit(rows, "y ~ C(site)", penalty=0.001).validate()
    assert found.auc == pytest.approx(0.5, abs=0.05)


def test_the_bootstrap_says_when_it_corrects_too_little():
    fit = od.fit(noise(300, 60), target="y")
    with pytest.warns(od.DataWarning, match="corrects too little"):
        found = fit.validate("bootstrap", resamples=15)
    assert found.out_of_bag["auc"] == pytest.approx(0.5, abs=0.07)
    assert found.optimism["auc"] > 0.1


def test_the_bootstrap_matches_one_written_out():
    X, y = ROWS[["age", "income"]].to_numpy(), (ROWS.status == "late").to_numpy()

    def auc(train, test):
        model = LogisticRegression(tol=1e-12, solver="newton-cholesky", C=np.inf)
        return metrics.roc_auc_score(
            y[test], model.fit(X[train], y[train]).predict_proba(X[test])[:, 1]
        )

    random, every = np.random.default_rng(3), np.arange(len(y))
    draws = [random.integers(len(y), size=len(y)) for _ in range(6)]
    expected = auc(every, every) - np.mean([auc(rows, rows) - auc(rows, every) for rows in draws])
    found = od.fit(ROWS, "status ~ age + income").validate("bootstrap", resamples=6, seed=3)
    assert found.auc == pytest.approx(expected, abs=1e-9)


def test_cross_validation_matches_scikit_learn():
    rows, y = ROWS.assign(fold=np.arange(len(ROWS)) % 4), ROWS.status == "late"
    model = LogisticRegression(tol=1e-12, solver="newton-cholesky", C=np.inf)
    folds = PredefinedSplit(rows.fold)
    p = cross_val_predict(model, rows[["age", "income"]], y, cv=folds, method="predict_proba")[:, 1]
    found = od.fit(rows, "status ~ age + income").validate(cv="fold")
    assert found.resamples == 4
    assert found.auc == pytest.approx(metrics.roc_auc_score(y, p))
    assert found.log_loss == pytest.approx(metrics.log_loss(y, p))
    assert found.baseline_accuracy == pytest.approx(max(y.mean(), 1 - y.mean()))


def test_each_fold_learns_its_own_encoding_scaling_and_penalty():
    rows = ROWS.assign(half=np.arange(len(ROWS)) % 2)
    options = {"formula": "status ~ ns(age, 3) + income", "penalty": "cv", "penalties": 6}
    losses = [
        od.fit(rows[rows.half != half], **options).evaluate(rows[rows.half == half]).log_loss
        for half in (0, 1)
    ]
    assert od.fit(rows, **options).validate(cv="half").log_loss == pytest.approx(np.mean(losses))


@pytest.mark.parametrize("method", ["cv", "bootstrap"])
def test_clusters_stay_whole(method):
    rows = noise(120, 25).reset_index().loc[np.arange(120).repeat(5)]
    whole = od.fit(rows, target="y", cluster="index").validate(method, resamples=10)
    leaky = od.fit(rows, target="y", exclude=["index"]).validate(method, resamples=10)
    honest, flattered = ((found.out_of_bag or found.metrics)["auc"] for found in (whole, leaky))
    assert honest < 0.6 < flattered


def test_a_weighted_row_does_not_test_its_own_copies():
    found = od.fit(noise(300, 50).assign(w=7), target="y", weights="w").validate()
    assert found.auc == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("method", ["cv", "bootstrap"])
def test_tables_of_counts_validate_as_their_cases_do(method):
    counts = pd.DataFrame(DOSES)
    cells = pd.concat([counts.assign(y=1, w=counts.dead), counts.assign(y=0, w=40 - counts.dead)])
    fits = (
        od.fit(cells.iloc[np.arange(10).repeat(cells.w)], "y ~ C(dose)"),
        od.fit(cells, "y ~ C(dose)", weights="w"),
        od.fit(counts, "dead ~ C(dose)", trials="n"),
    )
    seeds = range(10 if method == "cv" else 1)
    runs = [[fit.validate(method, resamples=20, seed=seed) for seed in seeds] for fit in fits]
    cases, *tables = (np.mean([run.optimism["log_loss"] for run in found]) for found in runs)
    assert tables == pytest.approx([cases] * 2, abs=0.02)
    assert max(tables) < 0
    assert [run[0].training["auc"] for run in runs] == pytest.approx([839 / 990] * 3)


def test_separated_resamples_and_lost_levels_are_counted():
    rows = pd.DataFrame({"x": np.arange(20.0), "y": [0] * 9 + [1, 0] + [1] * 9})
    found = od.fit(rows, "y ~ x", penalty=0).validate()
    assert (found.separated, found.failed, found.rows_used) in [(1, 0, 20), (2, 0, 20)]
    lone = ROWS.assign(home=["boat", *ROWS.home[1:]])
    found = od.fit(lone, FORMULA, penalty=0.01).validate()
    assert (found.lacking_level, found.rows_used) == (1, 400)
    assert "1 of 5 resamples lacked a level" in str(found)


def test_a_resample_without_a_class_is_left_out():
    fit = od.fit(ROWS.assign(grade=["z", *ROWS.grade[1:]]), "grade ~ age", penalty=0.01)
    with pytest.warns(od.DataWarning, match="1 of 5 resamples had no fit"):
        found = fit.validate()
    assert (found.failed, found.rows_used) == (1, 320)


def test_corrections_are_learned_again():
    fit = od.fit(ROWS, FORMULA, class_weight={"late": 6})
    assert fit.validate().calibration_intercept < -1
    assert abs(fit.calibrate().validate().calibration_intercept) < 0.2
    found = fit.set_base_rate(0.05).validate()
    assert found.baseline_accuracy == pytest.approx(0.95)
    assert found.calibration_error < 0.03


def test_an_offset_counts():
    rows = ROWS.assign(known=np.where(ROWS.status == "late", 1.0, -1.0))
    assert od.fit(rows, FORMULA, offset="known").validate().auc > 0.9


def test_a_large_table_holds_out_one_fold(monkeypatch):
    monkeypatch.setattr(validation, "_LARGE_ROWS", 300)
    assert od.fit(ROWS, FORMULA).validate().resamples == 5
    monkeypatch.setattr(validation, "_ENOUGH_OF_A_CLASS", 50)
    found = od.fit(ROWS, FORMULA).validate()
    assert (found.basis, found.resamples, found.rows_used) == ("held-out rows", 1, 80)


@given(st.lists(st.integers(0, 30), min_size=1, max_size=80), st.integers(0, 9))
def test_copies_share_a_fold(copies, seed):
    copies = np.array(copies)
    folds = WholeCopies(copies, seed).split(None, copies % 2)
    assert (sum(test.astype(int) for _, test in folds) == 1).all()
    assert not any(set(copies[train]) & set(copies[test]) for train, test in folds)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"method": "loo"}, "method"), ({"resamples": 0}, "resamples"), ({"cv": 1}, "cv is 1")],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        od.fit(ROWS, FORMULA).validate(**options)


def test_evaluation_matches_scikit_learn():
    fit = od.fit(ROWS.assign(w=1.0), FORMULA, weights="w")
    new = NEW.assign(w=np.random.default_rng(0).random(len(NEW)))
    y, p, found = new.status == "late", fit.predict_proba(new), fit.evaluate(new, 0.3)
    for name, metric, predicted in [
        ("auc", metrics.roc_auc_score, p),
        ("average_precision", metrics.average_precision_score, p),
        ("log_loss", metrics.log_loss, p),
        ("brier_score", metrics.brier_score_loss, p),
        ("f1", metrics.f1_score, p >= 0.3),
    ]:
        assert found[name] == pytest.approx(metric(y, predicted, sample_weight=new.w))
    assert found.confusion == pytest.approx(
        metrics.confusion_matrix(y, p >= 0.3, sample_weight=new.w)
    )
    assert found.table().columns == ["metric", "evaluated_rows", "baseline"]


def test_multiclass_evaluation():
    fit = od.fit(ROWS, "grade ~ age + income + home")
    p, found = fit.predict_proba(NEW), fit.evaluate(NEW)
    assert found.auc == pytest.approx(metrics.roc_auc_score(NEW.grade, p, multi_class="ovr"))
    assert found.accuracy == pytest.approx(np.mean(fit.predict(NEW) == NEW.grade))
    assert "No row is of class 'c'" in str(fit.evaluate(NEW[NEW.grade != "c"]))


@pytest.mark.parametrize(
    "options",
    [{}, {"penalty": "firth"}, {"penalty": 0.1}, {"class_weight": "balanced"}, {"weights": "age"}],
)
def test_training_rows_are_labelled_even_by_a_loaded_model(options, tmp_path):
    od.fit(ROWS, "status ~ income + home", **options).save(tmp_path / "model.json")
    model = od.load(tmp_path / "model.json")
    assert "flatter" in str(model.evaluate(ROWS[::-1]))
    assert model.evaluate(loans(seed=5)).basis == "evaluated rows"
    with pytest.raises(ValueError, match="needs the training rows"):
        model.validate()


def test_a_repeated_experiment_is_not_the_training_table():
    fit = od.fit(DOSES, "dead ~ dose", trials="n")
    assert fit.evaluate(DOSES).basis == "training rows"
    assert fit.evaluate(DOSES | {"dead": [3, 8, 17, 30, 35]}).basis == "evaluated rows"


def test_the_command_gives_valid_json_for_undefined_and_infinite_figures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    od.fit(ROWS, FORMULA).calibrate(NEW, "isotonic").save("model.json")
    rows = {"status": "late", "age": [70, 30, 30], "income": [200, 9, 9]}
    pd.DataFrame(rows | {"home": ["own", "rent", "boat"]}).to_csv("new.csv", index=False)
    result = CliRunner().invoke(app, ["evaluate", "model.json", "new.csv", "--json"])
    found = json.loads(result.stdout, parse_constant=pytest.fail)
    assert (found["auc"], found["log_loss"]) == (None, None)
    assert (found["rows_used"], found["rows_dropped"]) == (2, 1)
    assert "'boat'" in result.stderr
    NEW.drop(columns="status").to_csv("new.csv", index=False)
    result = CliRunner().invoke(app, ["evaluate", "model.json", "new.csv"], catch_exceptions=False)
    assert result.exit_code == 1
    assert "'status'" in result.stderr
