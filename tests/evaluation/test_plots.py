import io
import subprocess
import sys
from types import SimpleNamespace

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy import sparse

import oddsmith as od
from oddsmith import plots
from oddsmith.plots.thinning import MOST_POINTS, thin_cloud, thin_curve

TEXT = r"_$\frac{1$"
RNG = np.random.default_rng(0)
X = RNG.normal(size=(100_000, 2))


def model(rows):
    rows = rows.toarray() if sparse.issparse(rows) else np.asarray(rows, dtype=float)
    return od.sigmoid(rows[:, 0] - 2 * rows[:, 1])


def three_classes(rows):
    return od.softmax(np.c_[np.asarray(rows), np.zeros(len(rows))])


P = model(X)
Y = RNG.random(len(X)) < P
CLASSES = np.array([TEXT, "b", "c"])
LABELS = CLASSES[RNG.integers(0, 3, len(X))]
NAMED = pl.DataFrame(X, schema=[TEXT, "b"])
ESTIMATES = RNG.normal(size=500)
TERMS = {
    "term": [f"{TEXT}{'long' * 40}{i}" for i in range(500)],
    "estimate": ESTIMATES,
    "conf_low": ESTIMATES - 1,
    "conf_high": ESTIMATES + 1,
}
PATH = SimpleNamespace(penalties=np.geomspace(1, 1e-3, 20), coefs=RNG.normal(size=(20, 3, 500)))


def axes():
    return Figure(layout="constrained").add_subplot()


def series(ax):
    return [line.get_xydata() for line in ax.get_lines() if line.get_gid() == "series"]


WITH_TEXT = {
    "roc": lambda ax: plots.roc(Y, P, label=TEXT, ax=ax),
    "classes": lambda ax: plots.precision_recall(LABELS, three_classes(X), ax=ax),
    "reliability": lambda ax: plots.reliability(Y, P, label=TEXT, ax=ax),
    "benefit": lambda ax: plots.decision_curve(Y, P, label=TEXT, ax=ax),
    "forest": lambda ax: plots.forest(pl.DataFrame(TERMS), ax=ax),
    "path": lambda ax: plots.coefficient_path(PATH, TERMS["term"], ax=ax),
    "effect": lambda ax: plots.feature_effect(model, NAMED, TEXT, ax=ax),
    "levels": lambda ax: plots.feature_effect(
        lambda rows: model(rows[["x", "x"]]), pd.DataFrame({"k": LABELS, "x": P}), "k", ax=ax
    ),
    "boundary": lambda ax: plots.boundary(three_classes, NAMED, LABELS, ax=ax),
}
WITHOUT_TEXT = {
    "cost": lambda ax: plots.cost_curve(Y, P, 1, 4, ax=ax),
    "influence": lambda ax: plots.influence(
        pd.DataFrame({"leverage": P, "cooks_distance": X[:, 0] ** 2}), ax=ax
    ),
    "sigmoid": lambda ax: plots.sigmoid([0.1, 0.5], ax=ax),
}


@pytest.mark.parametrize("name", [*WITH_TEXT, *WITHOUT_TEXT])
def test_a_plot_is_small_and_keeps_text_as_text(name):
    ax, picture = axes(), io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        settings = matplotlib.rcParams.copy()
        assert (WITH_TEXT | WITHOUT_TEXT)[name](ax) is ax
        assert matplotlib.rcParams.copy() == settings
        ax.figure.savefig(picture, format="svg")
    assert len(picture.getvalue()) < 350_000
    assert (TEXT in picture.getvalue()) == (name in WITH_TEXT)


def test_pyplot_is_used_only_without_axes():
    code = (
        "import sys, matplotlib; from matplotlib.figure import Figure; from oddsmith import plots; "
        "plots.roc([0, 1], [0.1, 0.9], ax=Figure().add_subplot()); "
        "assert 'matplotlib.pyplot' not in sys.modules; matplotlib.use('agg'); "
        "assert plots.sigmoid() is sys.modules['matplotlib.pyplot'].gca()"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_areas_under_the_drawn_curves_are_the_metrics():
    (points,) = series(plots.roc(Y, P, ax=axes()))
    area = np.trapezoid(points[:, 1], points[:, 0])
    assert area == pytest.approx(od.metrics.roc_auc(Y, P), abs=1e-4)
    (points,) = series(plots.precision_recall(Y[:300], P[:300], ax=axes()))
    area = np.diff(points[:, 0]) @ points[1:, 1]
    assert area == pytest.approx(od.metrics.average_precision(Y[:300], P[:300]))


def test_the_cost_curve_marks_both_thresholds():
    _, implied, cheapest = plots.cost_curve(Y, P, 1, 4, ax=axes()).get_lines()
    assert implied.get_xdata()[0] == 0.2
    assert cheapest.get_xdata()[0] == pytest.approx(od.decisions.cheapest_threshold(Y, P, 1, 4))


def test_thinning_keeps_spikes_and_outliers():
    x, y = np.linspace(0, 1, len(X)), X[:, 0].copy()
    y[[123, 77_777]] = 50, -50
    for thin, most in ((thin_curve, MOST_POINTS), (thin_cloud, 4000)):
        kept = thin(x, y)[1]
        assert len(kept) <= most and (kept.min(), kept.max()) == (-50, 50)


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_the_forest_states_every_kind_of_row(frame):
    table = {
        "term": ["Intercept", "smoker", "income", "separated", "aliased"],
        "estimate": [1.0, np.log(2), 1.2e-4, 900.0, None],
        "conf_low": [0.0, 0.0, 1e-4, np.log(3), None],
        "conf_high": [2.0, np.log(4), 1.4e-4, np.inf, None],
    }
    ax = plots.forest(frame(table), ax=axes())
    assert [label.get_text() for label in ax.get_yticklabels()] == table["term"][1:]
    assert [text.get_text() for text in ax.texts] == [
        "2.00 (1.00 to 4.00)",
        "1.00012 (1.00010 to 1.00014)",
        "∞ (3.00 to ∞)",
        "not estimable",
    ]


def test_a_long_forest_shows_the_clearest_terms():
    ax = plots.forest(pd.DataFrame(TERMS), most_terms=1, ax=axes())
    assert ax.get_yticklabels()[0].get_text().endswith(f"g{np.abs(ESTIMATES).argmax()}")
    assert "of 500" in ax.get_title("left")


def test_influence_names_rows_by_their_place_in_the_table():
    table = pl.DataFrame({"leverage": [1.0, 0.1, 0.3], "cooks_distance": [None, 0.1, 0.7]})
    ax = plots.influence(table, labelled=1, ax=axes())
    assert [text.get_text() for text in ax.texts] == ["row 2"]
    assert "1 undefined" in ax.get_title("left")


@pytest.mark.parametrize("kind", [np.array, sparse.coo_matrix, pd.DataFrame, pl.DataFrame])
def test_the_effect_is_the_mean_prediction(kind):
    rows = X[:200]
    grid, means = plots.feature_effect(model, kind(rows), 0, ax=axes()).get_lines()[0].get_data()
    assert means == pytest.approx(od.sigmoid(grid[:, None] - 2 * rows[:, 1]).mean(axis=1))


@pytest.mark.parametrize(
    "table",
    [
        pl.DataFrame({"k": ["b", None, "a", "b"]}, schema={"k": pl.Enum(["b", "a"])}),
        pd.DataFrame({"k": pd.Categorical(["b", None, "a", "b"])}, index=[7, 7, 2, 0]),
    ],
)
def test_the_effect_of_levels_keeps_the_column_type(table):
    def by_level(rows):
        assert rows["k"].dtype == table["k"].dtype
        return np.where(rows["k"] == "a", 0.2, 0.7)

    ax = plots.feature_effect(by_level, table, "k", ax=axes())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["a", "b"]
    assert ax.get_lines()[0].get_xdata() == pytest.approx([0.2, 0.7])


def test_each_boundary_lies_at_its_threshold():
    ax = plots.boundary(model, X[:200], Y[:200], thresholds=[0.1, 0.5, 0.9], ax=axes())
    for path, threshold in zip(ax.collections[-1].get_paths(), [0.1, 0.5, 0.9], strict=True):
        assert model(path.vertices) == pytest.approx(threshold, abs=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plots.forest(pl.DataFrame({"term": ["a"]})), "lacks 'estimate'"),
        (lambda: plots.feature_effect(model, NAMED, "age"), "no column 'age'"),
        (lambda: plots.boundary(model, np.ones((4, 3))), "exactly two"),
        (lambda: plots.boundary(model, X, Y[:5]), "y has 5"),
        (lambda: plots.sigmoid([0.5, 1]), "strictly between"),
        (lambda: plots.coefficient_path(PATH, ["a"]), "1 names"),
        (lambda: plots.validation_curve(model), 'penalty="cv"'),
        (lambda: plots.convergence(model), "fitted"),
    ],
)
def test_misuse_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_plots_of_fitted_models_draw_their_records():
    rows, y = NAMED[:300], Y[:300]
    fitted = od.LogisticRegressor(penalty="cv", penalties=8).fit(rows, y)
    curve, best, _ = plots.validation_curve(fitted, ax=axes()).get_lines()
    assert curve.get_ydata().min() == fitted.cv_.mean.min()
    assert best.get_xdata()[0] == fitted.penalty_
    models = [od.LogisticRegressor(solver=name).fit(rows, y) for name in ("newton", "gd")]
    drawn = series(plots.convergence(*models, ax=axes()))
    assert [len(points) for points in drawn] == [m.convergence_.iterations for m in models]
    path = od.fit_path(rows, y, penalties=5)
    largest = plots.coefficient_path(path, ax=axes()).get_lines()[1]
    assert largest.get_label() == "b"
    assert np.array_equal(largest.get_ydata()[::-1], path.coefs[:, 1])
