import re
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from loans import loans
from matplotlib.figure import Figure
from typer.testing import CliRunner

import oddsmith as od
from oddsmith.cli import app

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.DataWarning")

ROWS = loans()
FORMULA = "status ~ age + income + home"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def words(path="report.html"):
    page = re.sub(r"<(script|style)\b.*?</\1>", "", Path(path).read_text("utf-8"), flags=re.S)
    return " ".join(unescape(re.sub("<[^>]*>", " ", page)).split())


def test_the_commands_write_a_page_that_stands_alone():
    ROWS.assign(income=[None] * 20 + [*ROWS.income[20:]]).to_csv("loans.csv", index=False)
    fitting = ["fit", "loans.csv", "--formula", FORMULA, "--out", "model.json"]
    assert CliRunner().invoke(app, [*fitting, "--report", "report.html"]).exit_code == 0
    fit, text = od.fit("loans.csv", FORMULA), words()
    assert f"AUC {fit.validate().auc:.3f}" in text
    assert "380 rows of loans.csv" in text
    assert "5.0% of the training rows were dropped" in text
    assert f"age per 10 {np.exp(10 * fit.coefficients()['estimate'][1]):.2f}" in text
    page = Path("report.html").read_text("utf-8")
    assert not re.search(r"https?:|src=|@import|url\((?!#)|href=\"(?!#)", page)
    assert str(Path.cwd()) not in page
    judging = ["evaluate", "model.json", "loans.csv", "--report"]
    assert CliRunner().invoke(app, [*judging, "report.html"]).exit_code == 0
    assert "These figures come from the training rows" in words()
    assert "overwrite" in CliRunner().invoke(app, [*judging, "model.json"]).stderr
    with pytest.raises(ValueError, match="overwrite"):
        fit.report("loans.csv")


def test_no_cell_is_quoted():
    fit = od.fit(ROWS.assign(income=[987.654, *ROWS.income[1:]]), "status ~ income + home")
    new = loans(50, 1).astype({"income": str})
    new.loc[0, "income"], new.loc[1, "income"], new.loc[2, "home"] = "secret", "55555.5", "castle"
    fit.report("report.html", new)
    assert not re.search(r"secret|5555|castle|987\.6", words())
    assert "1 with an unreadable value in income" in words()


def test_many_long_terms_and_classes_stay_small():
    random, name = np.random.default_rng(0), "\"'<&>" * 200
    columns = {"y": 30, name: 150}
    rows = {
        key: [f"{i} {name}" for i in random.integers(n, size=1500)] for key, n in columns.items()
    }
    fit = od.fit(rows | {"x": random.normal(size=1500)}, target="y", penalty=0.1)
    fit.report("report.html", fit.validate(cv=2))
    assert Path("report.html").stat().st_size < 1_500_000
    assert "the 40 largest of 4,379 effects" in words()
    assert "not clearly better than chance" in words()


def test_a_separated_fit_says_so():
    rows = ROWS.assign(flag=(ROWS.status == "late") & (ROWS.index < 30))
    od.fit(rows, "status ~ home + flag").report("report.html")
    assert "Firth's bias-reduced method" in words()
    assert "Maximum likelihood has no answer here" in words()


def test_a_penalised_fit_shows_its_choice_and_no_intervals():
    od.fit(ROWS, "status ~ home", penalty="cv", penalties=5).report("report.html")
    assert "Choice of penalty" in words()
    assert "no intervals or p-values" in words()


def test_a_model_without_rows_says_that_it_is_not_validated():
    od.fit(ROWS, FORMULA).save("model.json")
    od.load("model.json").report("report.html", title="Loans")
    assert "has not been validated" in words()
    assert "Discrimination" not in words()
    od.fit({"x": [-1, 1], "y": [0, 1]}, target="y").report("report.html")
    assert "Validation failed" in words()


def test_one_class_and_the_bootstrap_have_reports():
    fit = od.fit(ROWS, "status ~ home")
    fit.report("report.html", ROWS[ROWS.status == "late"])
    assert "only one class occurs" in words()
    fit.report("report.html", fit.validate("bootstrap", resamples=3))
    assert "Out of bag" in words()


def axes():
    return Figure().add_subplot()


def test_plots_take_a_table_model():
    rows = ROWS.assign(income=[None] * 100 + [*ROWS.income[100:]])
    fit, plots = od.fit(rows, FORMULA), od.plots
    assert plots.forest(fit, ax=axes()).get_yticklabels()[0].get_text() == "age"
    table = fit.influence()
    worst = table.row[table.cooks_distance.idxmax()]
    assert plots.influence(fit, ax=axes()).texts[0].get_text() == f"row {worst}"
    assert len(plots.convergence(fit, ax=axes()).lines[0].get_xdata()) == fit.convergence.iterations
    tuned = od.fit(ROWS, FORMULA, penalty="cv", penalties=5)
    assert plots.validation_curve(tuned, ax=axes()).lines[1].get_xdata()[0] == tuned.penalty
    with pytest.raises(ValueError, match='penalty="cv"'):
        plots.validation_curve(fit, ax=axes())
    plane = od.fit(ROWS, "status ~ age + income")
    drawn = plots.boundary(plane, ROWS[["age", "income"]], ROWS.status, ax=axes())
    assert [line.get_label() for line in drawn.lines] == ["fine", "late"]


def test_a_feature_effect_is_the_mean_prediction():
    fit = od.fit(ROWS, "status ~ ns(age, 3) * home + offset(income / 50)")
    ages, means = od.plots.feature_effect(fit, "age", ax=axes()).lines[0].get_data()
    assert means[7] == pytest.approx(fit.predict_proba(ROWS.assign(age=ages[7])).mean())
    few, fit = ROWS.head(30), od.fit(ROWS, "grade ~ age + home")
    lines = od.plots.feature_effect(fit, few, "home", ax=axes()).lines
    expected = fit.predict_proba(few.assign(home="rent")).mean(axis=0)
    assert [line.get_xdata()[2] for line in lines] == pytest.approx(expected)


def test_a_feature_effect_of_dates():
    rows = ROWS.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(ROWS.age * 9, "D"))
    for data in (rows, rows.to_dict("list")):
        days = od.plots.feature_effect(od.fit(data, "status ~ day"), "day", ax=axes()).lines[0]
        assert str(days.get_xdata()[0]).startswith("2020-0")
