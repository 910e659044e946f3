"""Firth's fit against closed forms, high precision and a brute-force search."""

import mpmath
import numpy as np
import pytest
from cases import HARD, draw, hard_case
from numpy.testing import assert_allclose
from scipy import optimize, sparse

import oddsmith as od
from oddsmith.models.arrays import array_training
from oddsmith.solvers.firth.fitting import firth_applies


def fit(X, y, intercept=True, **extras):
    return od.LogisticRegressor(penalty="firth", fit_intercept=intercept).fit(X, y, **extras)


def stacked(model):
    return np.append(model.intercept_, model.coef_)


def penalized(X, y, coefficients):
    """The penalised log-likelihood of each row of `coefficients`."""
    design = np.column_stack([np.ones(len(y)), X])
    scores = np.atleast_2d(coefficients) @ design.T
    decay = np.exp(-np.minimum(np.abs(scores), 300))
    roots = np.linalg.qr((np.sqrt(decay) / (1 + decay))[..., None] * design, mode="r")
    half_log_det = np.log(np.abs(np.einsum("mpp->mp", roots)) + 1e-300).sum(axis=1)
    return (y * scores - np.logaddexp(0, scores)).sum(axis=1) + half_log_det


def adjusted_step(X, y, model, weights=1.0, offset=0.0):
    """How far a step on Firth's adjusted score equations moves any unsaturated score."""
    design = np.column_stack([np.ones(len(y)), X - X.mean(axis=0)])
    scores = X @ model.coef_ + model.intercept_ + offset
    p, q = od.sigmoid(scores), od.sigmoid(-scores)
    inverse = np.linalg.inv((design.T * (weights * p * q)) @ design)
    leverages = weights * p * q * ((design @ inverse) * design).sum(axis=1)
    step = inverse @ (design.T @ (weights * (y * q - (1 - y) * p) + leverages * (0.5 - p)))
    return np.abs(design @ step)[np.abs(scores) < 30].max()


@pytest.mark.parametrize("scale", [1, 1e-4, 0.3, 1e6])
def test_a_two_by_two_table_gets_a_half_in_each_cell(scale):
    counts = scale * np.array([7, 3, 5])
    model = fit([[0], [0], [1]], [0, 1, 1], sample_weight=counts)
    low, high = np.log((counts[1] + 0.5) / (counts[0] + 0.5)), np.log(2 * counts[2] + 1)
    assert_allclose(stacked(model), [low, high - low], atol=1e-7)


def test_trials_weights_and_repeated_rows_agree():
    x, events, trials = (
        np.arange(5.0)[:, None],
        np.array([0, 0, 1, 4, 3]),
        np.array([3, 2, 4, 4, 3]),
    )
    y = np.concatenate([np.arange(n) < k for k, n in zip(events, trials, strict=True)])
    expected = stacked(fit(x.repeat(trials, axis=0), y))
    assert_allclose(stacked(fit(x, events, trials=trials)), expected, atol=1e-8)
    weights = np.concatenate([events, trials - events])
    model = fit(np.vstack([x, x]), np.repeat([1, 0], 5), sample_weight=weights)
    assert_allclose(stacked(model), expected, atol=1e-8)


@pytest.mark.parametrize("n_rows", [60, 30_000])
def test_weights_offsets_and_a_separated_level(n_rows):
    X, y = draw(1, n_rows, 20 if n_rows > 100 else 3)
    X[:, 0] = 0
    X[np.flatnonzero(y)[:3], 0] = 1
    random = np.random.default_rng(0)
    weights, offset = random.uniform(0.2, 3, n_rows), random.normal(size=n_rows)
    model = fit(X, y, sample_weight=weights, offset=offset)
    assert adjusted_step(X, y, model, weights, offset) < 1e-7
    other = fit(sparse.csr_array(X), y, sample_weight=weights, offset=offset)
    assert_allclose(stacked(other), stacked(model), atol=1e-7)


def test_many_completely_separated_rows():
    X = draw(2, 40_000, 3)[0]
    y = X @ [1, -1, 0.5] > 0.3
    assert adjusted_step(X, y, fit(X, y)) < 1e-6


def test_without_an_intercept():
    x, y = np.array([-2.0, -1, 0.5, 1, 3]), np.array([0, 0, 1, 1, 1])

    def objective(slope):
        curvature = sum(v**2 / (2 * mpmath.cosh(slope * v / 2)) ** 2 for v in x)
        return mpmath.log(curvature) / 2 - sum(mpmath.log1p(mpmath.exp(-slope * abs(v))) for v in x)

    expected = mpmath.findroot(lambda slope: mpmath.diff(objective, slope), 1)
    assert fit(x[:, None], y, intercept=False).coef_[0] == pytest.approx(float(expected), abs=1e-8)


@pytest.mark.filterwarnings("ignore:column 0 is so far from zero")
@pytest.mark.parametrize("change", ["timestamp", "units", "collinear"])
def test_a_change_of_columns_leaves_the_probabilities(change):
    X = np.round(draw(3, 80, 3)[0] * 64) / 64
    y = X[:, 0] > X[:, 1]
    moved = {
        "timestamp": X * [64, 1, 1] + [1.7e12, 0, 0],
        "units": X * [1e-100, 1e100, 1],
        "collinear": np.column_stack([X[:, 0], X[:, 0] + X[:, 1] / 2**26, X[:, 2]]),
    }[change]
    expected, model = fit(X, y), fit(moved, y)
    assert_allclose(model.predict_proba(moved), expected.predict_proba(X), atol=1e-4)
    rows = [
        od.infer(m, x, y).coefficients().row(3)[1:7] for m, x in [(model, moved), (expected, X)]
    ]
    assert_allclose(*rows, rtol=1e-4)


def test_redundant_columns_are_named_and_held_at_zero():
    X, y = draw(4, 50, 2)
    with pytest.warns(od.DataWarning):
        model = fit(np.column_stack([X, X.sum(axis=1), np.full(50, 3)]), y)
    assert model.redundant_ == [2, 3]
    assert_allclose(stacked(model), [*stacked(fit(X, y)), 0, 0], atol=1e-8)


def heavy_tailed(seed):
    random = np.random.default_rng(seed)
    x = random.standard_cauchy(random.integers(8, 25))
    x[0] *= 30
    y = x + random.logistic(size=len(x)) * random.choice([0.1, 1]) > np.median(x)
    return x, y.astype(float)


SLOPES = np.concatenate([-np.geomspace(1e-4, 300, 150), np.geomspace(1e-4, 300, 150)])


def best_with_slope(x, y, slope):
    """The restricted maximum, from a fine grid that brings each row to the boundary in turn."""
    grid = (-slope * x[:, None] + np.linspace(-4, 4, 17)).ravel()
    values = penalized(x, y, np.column_stack([grid, np.full(len(grid), slope)]))
    near = grid[values.argmax()]
    loss = lambda intercept: -penalized(x, y, [intercept, slope])[0]  # noqa: E731
    return -optimize.minimize_scalar(loss, bounds=(near - 0.5, near + 0.5)).fun


@pytest.mark.parametrize("seed", range(12))
def test_the_highest_of_several_maxima_and_its_profile(seed):
    x, y = heavy_tailed(seed)
    model = fit(x[:, None], y)
    top = penalized(x, y, stacked(model))[0]
    grid = [[shift - slope * at, slope] for slope in SLOPES for at in x for shift in (-1, 1)]
    assert penalized(x, y, grid).max() < top + 1e-9
    row = od.infer(model, x[:, None], y).coefficients().row(1, named=True)
    drops = [top - best_with_slope(x, y, slope) for slope in (row["conf_low"], row["conf_high"], 0)]
    assert_allclose(2 * np.array(drops), [3.841459, 3.841459, row["statistic"] ** 2], atol=1e-4)


def test_a_sentinel_in_many_rows_does_not_flatten_the_slope():
    X, y = draw(5, 25_000, 1)
    slope = fit(X, y).coef_[0]
    X[np.flatnonzero(y == (slope > 0))[:3]] = 1e12
    assert fit(X, y).coef_[0] == pytest.approx(slope, rel=0.01)


def test_the_large_path_matches_the_exact_one(monkeypatch):
    X, y = draw(6, 3000, 8)
    X[:, 0] = (np.arange(3000) < 20) & (y == 1)
    expected = od.infer(fit(X, y), X, y).coefficients()
    monkeypatch.setattr("oddsmith.solvers.firth.objective._EXACT_WORK", 0)
    monkeypatch.setattr("oddsmith.inference.profile._SEARCHED_WORK", 0)
    found = od.infer(fit(X, y), X, y).coefficients()
    assert_allclose(found[:, 1:7].to_numpy(), expected[:, 1:7].to_numpy(), atol=1e-5)


@pytest.mark.filterwarnings("ignore::oddsmith.DataWarning")
@pytest.mark.parametrize("name", HARD)
def test_hard_cases_converge_to_one_answer_in_any_row_order(name):
    case = hard_case(name)
    X, y = np.array(case["X"]), np.array(case["y"])
    if y.max() > 1:
        y = y == y.max()
    extras = {k: np.array(case[k]) for k in ("sample_weight", "offset") if case.get(k) is not None}
    model = fit(X, y, **extras)
    other = fit(X[::-1], y[::-1], **{key: values[::-1] for key, values in extras.items()})
    assert model.convergence_.objective == pytest.approx(other.convergence_.objective, rel=1e-6)


def test_bad_input_and_limits():
    with pytest.raises(ValueError, match="NaN at row 1, column 0"):
        fit([[0, 1], [np.nan, 0], [2, 0]], [0, 1, 1])
    wide, y = sparse.eye_array(3000, format="csr"), np.arange(3000) % 2
    with pytest.raises(ValueError, match=r'up to 2,000 coefficients.*penalty="cv"'):
        fit(wide, y)

    def applies(X, y):
        training = array_training(X, y, multiclass=None)
        return firth_applies(training.problem(training.source))

    assert applies(*draw(0, 50, 3))
    assert not any([applies(wide, y), applies(*draw(0, 50, 3, 3)), applies(*draw(0, 10, 30))])


@pytest.mark.parametrize(("n_rows", "events"), [(1500, 15), (5000, 20), (20_000, 100)])
def test_a_rare_reference_level_that_holds_every_event(n_rows, events):
    levels = np.where(np.arange(n_rows) < events, 0, 1 + np.arange(n_rows) % 4)
    model = fit(np.eye(5)[levels][:, 1:], levels == 0)
    assert_allclose(model.intercept_, np.log(2 * events + 1), rtol=1e-7)
