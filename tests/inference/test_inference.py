"""Conventions, properties and finite-difference checks of inference."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from cases import HARD, draw, hard_case
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.linalg import fractional_matrix_power
from scipy.optimize import approx_fprime

import oddsmith as od
from oddsmith.inference import Clusters, Contrast, EffectRows, Inference
from oddsmith.matrices import Dense
from oddsmith.models.arrays import array_training
from oddsmith.models.fitting import fit_training
from oddsmith.models.settings import Settings
from oddsmith.sources import MemoryParts, Source

KINDS = ("model", "HC0", "HC1", "HC2", "HC3")


def infer(X, y, model=None, **extras):
    model = model or (od.SoftmaxRegressor() if np.max(y) > 1 else od.LogisticRegressor())
    return od.infer(model.fit(X, y, **extras), X, y, **extras)


def numbers(frame):
    return frame.select(pl.col(pl.Float64)).to_numpy()


def same(left, right, tolerance=1e-5):
    assert_allclose(numbers(left), numbers(right), rtol=tolerance, atol=tolerance / 10)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from(["binary", "firth", "softmax"]))
def test_whole_weights_are_repeated_rows(seed, kind):
    X, y = draw(seed, 120, 2, 2 + (kind == "softmax"))
    counts, groups = np.random.default_rng(seed).integers(0, 4, 120), np.arange(120) % 25
    model = od.LogisticRegressor(penalty="firth") if kind == "firth" else None
    weighted = infer(X, y, model, sample_weight=counts)
    repeated = infer(X.repeat(counts, axis=0), y.repeat(counts), model)
    for cov in KINDS:
        same(weighted.coefficients(cov=cov), repeated.coefficients(cov=cov))
    same(
        weighted.coefficients(cluster=groups), repeated.coefficients(cluster=groups.repeat(counts))
    )
    same(weighted.coefficients("profile"), repeated.coefficients("profile"))
    for method in ("term_tests", "marginal_effects", "vif"):
        same(getattr(weighted, method)(), getattr(repeated, method)())
    assert weighted.influence()["row"].to_list() == np.flatnonzero(counts).tolist()
    same(weighted.influence(), repeated.influence()[(counts.cumsum() - 1)[counts > 0]])
    assert_allclose(weighted.statistics[2:], repeated.statistics[2:])
    assert "repeated rows" in weighted.summary()


def test_sampling_weights_get_robust_errors_whatever_their_scale():
    X, y = draw(0, 200, 3)
    weights = np.random.default_rng(0).uniform(0.5, 2, 200)
    result, scaled = (infer(X, y, sample_weight=weights * scale) for scale in (1, 1e-6))
    same(result.coefficients(), scaled.coefficients())
    same(result.term_tests(), scaled.term_tests())
    design = np.column_stack([np.ones(200), X])
    p = od.sigmoid(design @ result.coefficients()["estimate"].to_numpy())
    bread = np.linalg.inv((design.T * weights * p * (1 - p)) @ design)
    pulls = design.T * weights * (y - p)
    assert_allclose(result.covariance(), bread @ pulls @ pulls.T @ bread, rtol=1e-7)
    assert_allclose(result.covariance("model"), bread, rtol=1e-7)
    assert_allclose(result.term_tests()["p_value"], result.coefficients()["p_value"][1:])
    with pytest.raises(ValueError, match="profile interval rests on the likelihood"):
        result.coefficients("profile")
    balanced = infer(X, y, od.LogisticRegressor(class_weight={1: 3}))
    same(balanced.coefficients(), infer(X, y, sample_weight=(1 + 2 * y) / 7).coefficients())
    assert "sampling weights" in balanced.summary()


def test_robust_errors_do_not_make_a_separated_term_certain():
    X, y = draw(1, 300, 2)
    X[:, 0] = (np.arange(300) < 60) & (y == 1)
    result = infer(X, y, od.LogisticRegressor(penalty="firth"))
    errors = [result.coefficients(cov=cov)["std_error"][1] for cov in ("model", "HC0")]
    assert errors[1] == pytest.approx(errors[0], rel=0.1)


def test_two_class_softmax_matches_binary():
    X, y = draw(2, 150, 3)
    binary, softmax = infer(X, y), infer(X, y, od.SoftmaxRegressor())
    for cov in KINDS:
        same(binary.coefficients(cov=cov), softmax.coefficients(cov=cov))
    same(binary.coefficients("profile"), softmax.coefficients("profile"))
    same(binary.term_tests(), softmax.term_tests())
    same(binary.marginal_effects(), softmax.marginal_effects()[1::2])
    same(binary.predict_interval(X), softmax.predict_interval(X)[1::2])
    same(binary.influence()[:, :3], softmax.influence()[:, :3])
    assert_allclose(abs(numbers(binary.influence())[:, 3:]), numbers(softmax.influence())[:, 3:])


@pytest.mark.parametrize(("cov", "power"), [("HC0", 0), ("HC2", 0.5), ("HC3", 1)])
def test_multinomial_sandwich(cov, power):
    X, y = draw(3, 90, 2, 3)
    model = od.SoftmaxRegressor().fit(X, y)
    shares = model.predict_proba(X)[:, 1:]
    rows = [np.kron(np.eye(2), np.append(1, x)) for x in X]
    curves = [np.diag(p) - np.outer(p, p) for p in shares]
    bread = np.linalg.inv(sum(D.T @ W @ D for D, W in zip(rows, curves, strict=True)))
    pulls = np.array(
        [
            D.T @ fractional_matrix_power(np.eye(2) - W @ D @ bread @ D.T, -power).real @ residual
            for D, W, residual in zip(rows, curves, np.eye(3)[y][:, 1:] - shares, strict=True)
        ]
    )
    expected = bread @ pulls.T @ pulls @ bread
    assert_allclose(od.infer(model, X, y).covariance(cov), expected, rtol=1e-6, atol=1e-10)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_term_tests_match_refits(n_classes):
    X, y = draw(4, 400, 4, n_classes)
    X[:, 0] += 3 * (y == 1)
    result = infer(X, y)
    tests = result.term_tests({"pair": [0, "x2"], "last": 3})
    drops = [result.log_likelihood - infer(X[:, k], y).log_likelihood for k in ([1, 3], [0, 1, 2])]
    assert_allclose(tests["statistic"], 2 * np.array(drops), atol=1e-6)
    assert tests["df"].to_list() == [2 * n_classes - 2, n_classes - 1]


@pytest.mark.parametrize("level", [0.5, 0.9999])
def test_profile_bounds_of_a_steep_fit_match_refits(level):
    X = draw(5, 40, 2)[0]
    y = X[:, 0] > 0
    y[np.argsort(np.abs(X[:, 0]))[[2, 3]]] ^= True
    result = infer(X, y)
    for bound in result.coefficients("profile", level=level).select("conf_low", "conf_high").row(1):
        held = infer(X[:, 1:], y, offset=bound * X[:, 0]).log_likelihood
        statistic = 2 * (result.log_likelihood - held)
        assert statistic == pytest.approx({0.5: 0.4549364, 0.9999: 15.136705}[level], abs=1e-5)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_effects_and_prediction_intervals_match_finite_differences(n_classes):
    X, y = draw(6, 200, 2, n_classes)
    training = array_training(X, y, multiclass=None)
    inference = Inference(training, fit_training(training, Settings()), Settings())
    estimates, shown = inference.estimates(), slice(n_classes == 2, None)

    def shares(values, X):
        table = np.vstack([np.zeros(3), values.reshape(-1, 3)])
        return od.softmax(table[:, 0] + X @ table[:, 1:].T)[:, shown]

    def check(found, function, column="estimate"):
        jacobian = np.atleast_2d(approx_fprime(estimates.values, function, 1e-6))
        errors = np.sqrt(np.diag(jacobian @ estimates.covariance() @ jacobian.T))
        assert_allclose(found[column][: len(errors)], function(estimates.values), atol=1e-7)
        assert_allclose(found["std_error"][: len(errors)], errors, rtol=1e-4)

    step = np.array([1e-4, 0])
    slope = lambda v: (shares(v, X + step) - shares(v, X - step)).mean(axis=0) / 2e-4  # noqa: E731
    check(inference.marginal_effects(), slope)
    change = Contrast(np.array([1]), Dense(np.zeros((200, 1))), Dense(np.ones((200, 1))))
    rows = MemoryParts([EffectRows(training.source.whole, [change])])
    low, high = X * [0, 1], X * [0, 1] + [1, 0]
    effects = inference.marginal_effects(["jump"], rows)
    check(effects, lambda values: (shares(values, high) - shares(values, low)).mean(axis=0))
    intervals = estimates.predict_interval(training.source.whole.matrix)
    check(intervals, lambda values: od.logit(shares(values, X[:5])).ravel(), "logit")
    assert_allclose(
        intervals["conf_low"],
        od.sigmoid(intervals["logit"] - 1.959964 * intervals["std_error"]),
        atol=1e-6,
    )


def test_vif_follows_its_definition():
    X, y = draw(7, 300, 4)
    result = infer(X, y)
    covariance = result.covariance()[1:, 1:]
    det = np.linalg.det
    expected = det(covariance[:2, :2]) * det(covariance[2:, 2:]) / det(covariance)
    assert result.vif({"pair": [0, 1]}).row(0)[1:] == pytest.approx((2, expected, expected**0.25))
    assert_allclose(result.vif()["vif"], np.diag(covariance) * np.diag(np.linalg.inv(covariance)))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_timestamps_and_near_collinear_columns(n_classes):
    X, y = draw(8, 300, 3, n_classes)
    X = np.round(X * 1024)
    change = np.array([[1, 0, 0], [0, 1, 1], [0, 0, 2.0**-26]])
    shift = np.array([1.7e12, 0, 0])
    moved = X @ change + shift
    plain, hard = infer(X, y), infer(moved, y)
    back = np.eye(4)
    back[1:, 1:] = np.linalg.inv(change)
    back[0, 1] = -shift[0]
    back = np.kron(np.eye(n_classes - 1), back)
    for cov in ("model", "HC0", "HC3"):
        errors = np.sqrt(np.diag(back @ plain.covariance(cov) @ back.T))
        assert_allclose(hard.coefficients(cov=cov)["std_error"], errors, rtol=1e-5)
    same(plain.predict_interval(X), hard.predict_interval(moved), 1e-4)
    same(plain.influence(), hard.influence(), 1e-4)
    same(plain.marginal_effects()[0], hard.marginal_effects()[0])
    profiles = [numbers(result.coefficients("profile"))[:, 4:6] for result in (plain, hard)]
    assert_allclose(profiles[1][0], -shift[0] * profiles[0][1, ::-1], rtol=1e-5)
    assert_allclose(profiles[1][3], 2.0**26 * profiles[0][3], rtol=1e-4)


def test_huge_weights_make_the_profile_walds():
    X, y = draw(9, 100, 2)
    result = infer(X, y, sample_weight=np.full(100, 1e12))
    profile, wald = (numbers(result.coefficients(kind)) for kind in ("profile", "wald"))
    assert_allclose((profile[:, 5] - profile[:, 4]) / wald[:, 1], 2 * 1.959964, rtol=1e-4)


@pytest.mark.filterwarnings("ignore::oddsmith.DataWarning")
@pytest.mark.parametrize("penalty", [0, "firth"])
def test_redundant_columns_are_not_estimable(penalty):
    X, y = draw(10, 100, 2)
    model = od.LogisticRegressor(penalty=penalty)
    padded, plain = infer(np.column_stack([X, X @ [1, 2]]), y, model), infer(X, y, model)
    for method in ("coefficients", "term_tests", "marginal_effects", "vif"):
        table = getattr(padded, method)()
        same(table[:-1], getattr(plain, method)())
        assert np.isnan(numbers(table[-1])).all()
    same(padded.coefficients("profile")[:-1], plain.coefficients("profile"))
    assert padded.aic == pytest.approx(plain.aic)
    assert "not estimable" in padded.summary()


def test_sparse_rows_and_a_refit_model():
    X, y = draw(11, 500, 6, density=0.2)
    model = od.LogisticRegressor()
    result, expected = infer(sparse.csr_array(X), y, model), infer(X, y)
    model.fit(X[:, :2], y)
    for cov in KINDS:
        same(result.coefficients(cov=cov), expected.coefficients(cov=cov))
    same(result.predict_interval(X), expected.predict_interval(X))


class Counted(MemoryParts):
    """Parts that count their passes, as a file would feel them."""

    passes = 0

    def map(self, function, light=False):
        return Counted([function(item) for item in self.items])

    def map_reduce(self, function, *args, **kwargs):
        Counted.passes += 1
        return super().map_reduce(function, *args, **kwargs)


@pytest.mark.parametrize(("n_classes", "penalty"), [(2, 0), (2, "firth"), (3, 0)])
def test_batches_give_the_same_answer_in_few_passes(n_classes, penalty):
    X, y = draw(12, 300, 3, n_classes)
    weights, groups = 1 + np.arange(300) % 3, np.arange(300) % 31
    training = array_training(X + np.array([1e9, 0, 0]), y, weights, multiclass=None)
    whole = training.source.whole._replace(groups=groups)
    batches = [whole.rows(slice(*span)) for span in [(0, 0), (0, 7), (7, 200), (200, 300)]]
    source = Source(Counted(batches), 300, 4, 1200)
    options = Settings(penalty=penalty)
    memory, stream = (
        Inference(rows, fit_training(rows, options), options)
        for rows in (training, replace(training, source=source))
    )
    problem = replace(memory.fit.problem, source=memory.fit.problem.source.resplit(200))
    split = Inference(training, memory.fit._replace(problem=problem), options)
    Counted.passes = 0
    stream.coefficients("wald"), stream.statistics
    assert Counted.passes == 1
    stream.coefficients(cov="HC3"), stream.coefficients(cluster=Clusters())
    assert Counted.passes == 3
    expected = pl.DataFrame(memory.coefficients(cluster=groups))
    for cluster in (Clusters(), Clusters(source)):
        same(pl.DataFrame(stream.coefficients(cluster=cluster)), expected)
    for call in (Inference.term_tests, Inference.marginal_effects):
        same(pl.DataFrame(call(stream)), pl.DataFrame(call(memory)))
    # What has a value for each row is served in batches, but only from memory.
    for call in (Inference.influence, lambda each: each.coefficients(cluster=groups)):
        same(pl.DataFrame(call(split)), pl.DataFrame(call(memory)))
        with pytest.raises(ValueError, match="needs the rows in memory"):
            call(stream)
    same(*(pl.DataFrame(each.coefficients("profile")) for each in (stream, memory)))


def test_a_large_firth_table_profiles_only_separated_terms(monkeypatch):
    X, y = draw(13, 3000, 4)
    X[:, 2] = (np.arange(3000) < 30) & (y == 0)
    monkeypatch.setattr("oddsmith.inference.analysis._PROFILE_WORK", 0)
    result = infer(X, y, od.LogisticRegressor(penalty="firth"))
    same(result.coefficients()[3], result.coefficients("profile")[3])
    same(result.coefficients()[:3], result.coefficients("wald")[:3])
    assert "terms ('x2')" in " ".join(str(result.summary()).split())


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"penalty": 0.1}, "shrinks"),
        ({"penalty": "cv", "l1_ratio": 1}, "shrinks"),
        ({"bounds": (-0.01, 0.01)}, "A bound holds 'x0'"),
    ],
)
def test_penalised_and_bounded_fits_have_no_errors(options, reason):
    X, y = draw(14, 200, 3)
    model = od.LogisticRegressor(**options)
    result = infer(X, y, model)
    table = result.coefficients()
    assert_allclose(table["odds_ratio"][1:], np.exp(model.coef_))
    assert table["p_value"].null_count() == table["conf_low"].null_count() == 4
    assert reason in result.summary()
    for call in (result.term_tests, lambda: result.coefficients("profile"), result.covariance):
        with pytest.raises(ValueError, match=reason):
            call()


@pytest.mark.parametrize("penalty", [0, 0.1, "firth"])
def test_other_data_are_noticed(penalty):
    X, y = draw(15, 500, 3)
    model = od.LogisticRegressor(penalty=penalty).fit(X, y)
    changed = X.copy()
    changed[7, 0] += 0.5
    others = [(changed, y), (X, y[::-1]), (X[1:], y[1:]), (X[:, ::-1], y), (X, y, np.full(500, 2))]
    for data in [*others, (X, y, None, 0.1)]:
        with pytest.raises(ValueError, match="not the data"):
            od.infer(model, *data)
    same(od.infer(model, X[::-1], y[::-1]).coefficients(), od.infer(model, X, y).coefficients())
    changed[7, 0] = np.nan
    with pytest.raises(ValueError, match="NaN at row 7, column 0"):
        od.infer(model, changed, y)


@pytest.mark.parametrize("solver", ["auto", "newton-cg", "lbfgs", "coordinate", "gd", "adam"])
def test_every_solver_is_accepted(solver):
    X, y = draw(16, 3000, 4)
    errors = infer(X, y, od.LogisticRegressor(solver=solver)).coefficients()["std_error"]
    assert_allclose(errors, infer(X, y).coefficients()["std_error"], rtol=0.02)


def test_bad_arguments():
    X, y = draw(17, 50, 2)
    result = infer(X, y)
    for message, options in {
        "interval is 'exact'": {"interval": "exact"},
        "cov is 'HC9'": {"cov": "HC9"},
        "level is 95": {"level": 95},
        "cluster has 3": {"cluster": [1, 2, 3]},
        "missing at row 49": {"cluster": ["a"] * 49 + [None]},
        "one cluster": {"cluster": np.zeros(50)},
    }.items():
        with pytest.raises(ValueError, match=message):
            result.coefficients(**options)
    with pytest.raises(ValueError, match="'z', which is not a column"):
        result.term_tests({"a": ["z"]})
    with pytest.raises(od.NotFittedError):
        od.infer(od.LogisticRegressor(), X, y)
    with pytest.raises(ValueError, match="from_coefficients"):
        od.infer(od.LogisticRegressor.from_coefficients(0, [1, 1]), X, y)


def test_the_summary_keeps_names_as_text_and_fits_a_terminal():
    X, y = draw(19, 200, 4)
    names = ["<script>x</script>", "\x1b[31mred\n\u202e", "long_" * 12, "年齢"]
    summary = infer(pd.DataFrame(X * [1e-9, 1e9, 1, 1], columns=names), y).summary()
    lines = str(summary).splitlines()
    assert lines[0].startswith("Event: y = 1")
    assert "intercept is never penalised" in " ".join(str(summary).split())
    assert all(line.isprintable() and len(line) <= 100 for line in lines)
    assert names[2] in lines
    assert "<script>" not in summary._repr_html_()
    assert "&lt;script&gt;" in summary._repr_html_()


def test_the_wald_path_imports_nothing_heavy():
    code = (
        "import sys, oddsmith as od; X, y = [[0], [0], [1], [1], [1]], [0, 1, 0, 1, 1];"
        "r = od.infer(od.LogisticRegressor().fit(X, y), X, y); r.coefficients(); str(r.summary());"
        "print(*{'scipy', 'pandas', 'numba', 'rich'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "\n"


@pytest.mark.filterwarnings("ignore::oddsmith.DataWarning")
@pytest.mark.parametrize("name", HARD)
def test_hard_cases_get_finite_intervals_around_their_estimates(name):
    case = hard_case(name)
    X, y = np.array(case["X"], dtype=case.get("dtype")), np.array(case["y"])
    extras = {key: case[key] for key in ("sample_weight", "offset") if case.get(key) is not None}
    penalty = case.get("penalty") or 0
    if not penalty and od.check_separation(X, y, extras.get("sample_weight")).kind:
        penalty = 0.1 if y.max() > 1 else "firth"
    kind = od.SoftmaxRegressor if y.max() > 1 else od.LogisticRegressor
    result = infer(X, y, kind(penalty=penalty, l1_ratio=case.get("l1_ratio") or 0), **extras)
    assert result.log_likelihood >= result.statistics.null_log_likelihood - 1e-6 or penalty
    if penalty in (0, "firth") and X.shape[1] < len(y):
        interval = "wald" if result.statistics.weighting == "sampling" else "profile"
        table = result.coefficients(interval).drop_nulls("estimate")
        ends = table.select("conf_low", "estimate", "conf_high").to_numpy()
        assert np.isfinite(ends).all()
        assert (np.diff(ends) > 0).all()
