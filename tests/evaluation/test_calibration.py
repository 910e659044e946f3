import json
import math
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats
from sklearn.calibration import calibration_curve
from sklearn.isotonic import IsotonicRegression

import oddsmith as od
from oddsmith import calibration
from oddsmith.calibration import BaseRate, Isotonic, Platt, Temperature

REFERENCE = Path(__file__).parents[1] / "data" / "reference"
SCORES = json.loads((REFERENCE / "metrics_asah.json").read_text())["scores"]
ASAH = pl.read_csv(REFERENCE / "asah.csv")
LEARNED = [Platt, Isotonic, Temperature]


def overconfident(rows=2000, seed=0):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=rows)
    return od.sigmoid(2 * z), (rng.random(rows) < od.sigmoid(z)).astype(int)


def overconfident_classes():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(1500, 4))
    return od.softmax(3 * z), (z + rng.gumbel(size=z.shape)).argmax(axis=1)


@pytest.mark.parametrize("score", SCORES)
def test_intercept_and_slope_match_r(score):
    found, r = calibration.assess(ASAH["y"], ASAH[score]), SCORES[score]
    for name in ["intercept", "slope", "in_the_large"]:
        assert getattr(found, name) == pytest.approx(r[f"calibration_{name}"], abs=1e-8)
        error = getattr(found, f"{name}_std_error")
        assert error == pytest.approx(r[f"calibration_{name}_se"], abs=1e-8)
    platt = Platt().fit(ASAH[score], ASAH["y"])
    assert (platt.intercept_, platt.slope_) == (found.intercept, found.slope)
    assert found.notes == () and f"{found.slope:.3f}" in str(found)


@pytest.mark.parametrize("score", SCORES)
def test_hosmer_lemeshow_and_isotonic_match_r(score):
    y, p, r = ASAH["y"], ASAH[score], SCORES[score]["hosmer_lemeshow"]
    test = calibration.hosmer_lemeshow(y, p)
    assert test[:3] == pytest.approx((r["statistic"], r["df"], r["p"]), rel=1e-12)
    np.testing.assert_allclose(test[3:], [r["count"], r["observed"], r["expected"]])
    assert calibration.hosmer_lemeshow(y, p, held_out=True).df == 10
    fitted = Isotonic().fit(p, y).transform(p)
    np.testing.assert_allclose(fitted, SCORES[score]["isotonic"], atol=1e-14)


@pytest.mark.parametrize("strategy", ["quantile", "uniform"])
def test_reliability_table_matches_scikit_learn_and_wilson(strategy):
    p, y = overconfident(5003)
    table = calibration.reliability_table(y, p, strategy=strategy, level=0.9)
    expected = calibration_curve(y, p, n_bins=10, strategy=strategy)
    np.testing.assert_allclose([table.observed, table.predicted], expected)
    for row in pl.DataFrame(table.to_dict()).iter_rows(named=True):
        wilson = stats.binomtest(int(row["events"]), int(row["size"])).proportion_ci(0.9, "wilson")
        assert (row["conf_low"], row["conf_high"]) == pytest.approx(tuple(wilson))
    error = calibration.expected_calibration_error(y, p, strategy=strategy)
    assert error == pytest.approx(table.size @ np.abs(np.subtract(*expected)) / len(y))


def test_two_distinct_probabilities_get_two_bins():
    table = calibration.reliability_table([1] * 4 + [0] * 4, [0.2] * 4 + [0.8] * 4)
    assert table.expected_calibration_error == pytest.approx(0.8)


def test_multiclass_table_judges_the_likeliest_class():
    p, y = overconfident_classes()
    top = calibration.reliability_table(y == p.argmax(axis=1), p.max(axis=1))
    assert calibration.reliability_table(y, p).to_dict() == top.to_dict()


def figures(found):
    numbers = [value for value in vars(found).values() if isinstance(value, float)]
    return [*numbers, found.hosmer_lemeshow.statistic, *found.table.conf_low]


@given(st.integers(0, 10_000))
def test_whole_weights_are_repeated_rows(seed):
    p, y = overconfident(80, seed)
    p, counts = p.round(2), np.random.default_rng(seed).integers(0, 4, 80)
    many_p, many_y = np.repeat(p, counts), np.repeat(y, counts)
    expected = figures(calibration.assess(many_y, many_p))
    assert figures(calibration.assess(y, p, counts)) == pytest.approx(expected, abs=1e-7)
    for correction in LEARNED:
        expected = correction().fit(many_p, many_y).transform(p)
        assert correction().fit(p, y, counts).transform(p) == pytest.approx(expected, abs=1e-7)


def test_sampling_weights_get_sandwich_errors_whatever_their_scale():
    p, y = overconfident(300)
    w = np.random.default_rng(1).exponential(size=300)
    found, design = calibration.assess(y, p, w), np.c_[np.ones(300), od.logit(p)]
    fitted = od.sigmoid(design @ [found.intercept, found.slope])
    bread = np.linalg.inv(design.T * (w * fitted * (1 - fitted)) @ design)
    sandwich = bread @ (design.T * (w * (y - fitted)) ** 2 @ design) @ bread
    errors = [found.intercept_std_error, found.slope_std_error]
    assert errors == pytest.approx(np.sqrt(sandwich.diagonal()))
    assert figures(calibration.assess(y, p, w * 1000)) == pytest.approx(figures(found))


@pytest.mark.parametrize(
    ("p", "reason"), [([0.1, 0.2, 0.7, 0.9], "separate"), ([0.3] * 4, "same probability")]
)
def test_an_undefined_slope_is_nan_with_its_reason(p, reason):
    found = calibration.assess([0, 0, 1, 1], p)
    assert math.isnan(found.slope) and math.isnan(found.intercept) and reason in str(found)
    assert od.sigmoid(od.logit(p) + found.in_the_large).mean() == pytest.approx(0.5)


def test_isotonic_matches_scikit_learn_and_is_compact():
    p, y = overconfident(50_000)
    w, grid = np.random.default_rng(1).exponential(size=len(y)), np.linspace(0, 1, 500)
    isotonic = Isotonic().fit(p, y, w)
    expected = IsotonicRegression(out_of_bounds="clip").fit(p, y, w).predict(grid)
    np.testing.assert_allclose(isotonic.transform(grid), expected, atol=1e-10)
    assert len(isotonic.knots_) < 300


def test_isotonic_interpolates_between_subnormal_knots():
    assert Isotonic().fit([0, 4e-323], [0, 1]).transform(2e-323) == 0.5


@pytest.mark.parametrize("power", [0.01, 1, 20])
def test_temperature_is_the_optimum(power):
    p, y = overconfident_classes()
    z, w = power * np.log(p), np.random.default_rng(1).exponential(size=len(y))

    def derivative(slope):
        return w @ ((special.softmax(slope * z, axis=1) - np.eye(4)[y]) * z).sum(axis=1)

    best = optimize.brentq(derivative, 1e-4, 1e3, xtol=1e-14)
    temperature = Temperature().fit(od.softmax(z), np.array(list("abcd"))[y], w)
    assert temperature.temperature_ == pytest.approx(1 / best, rel=1e-9)
    assert temperature.transform(od.softmax(z)) == pytest.approx(od.softmax(best * z))


@pytest.mark.parametrize("correction", LEARNED)
def test_two_columns_are_corrected_as_a_vector_is(correction):
    p, y = overconfident()
    p = p.round(2)
    both = np.c_[1 - p, p]
    expected = correction().fit(p, y).transform(p)
    assert correction().fit(both, y).transform(both) == pytest.approx(np.c_[1 - expected, expected])


@pytest.mark.parametrize("correction", [Platt, Temperature])
def test_wrong_certainties_do_not_wreck_a_correction(correction):
    p, y = overconfident()
    grid = np.linspace(0.01, 0.99, 50)
    clean = correction().fit(p, y).transform(grid)
    spoiled = correction().fit(np.r_[p, 0, 0, 1, 1], np.r_[y, 1, 0, 0, 1])
    assert spoiled.transform(grid) == pytest.approx(clean, abs=0.01)
    assert 0 < spoiled.transform(0) < spoiled.transform(1e-3) < spoiled.transform(1) < 1


def test_hard_votes_become_their_event_rates():
    p, y = [0] * 4 + [1] * 5, [0, 0, 0, 1, 0, 1, 1, 1, 1]
    assert Platt().fit(p, y).transform([0, 1]) == pytest.approx([0.25, 0.8])
    assert "exactly 0 or 1" in calibration.assess(y, p).notes[0]
    votes = np.eye(3)[[0, 0, 1, 1, 2, 2]]
    softened = Temperature().fit(votes, [0, 0, 1, 1, 2, 0]).transform(votes)
    assert softened[0] == pytest.approx([5 / 6, 1 / 12, 1 / 12])


def test_separated_rows_get_platts_targets_and_a_warning():
    p, y = [0.2] * 3 + [0.8] * 8, [0] * 3 + [1] * 8
    with pytest.warns(od.DataWarning, match="separate") as caught:
        assert Platt().fit(p, y).transform([0.2, 0.8]) == pytest.approx([1 / 5, 9 / 10])
    with pytest.warns(od.DataWarning, match="separate"):
        assert 0.8 < Temperature().fit(p, y).transform(0.8) < 0.9
    sure = 0.2 + 0.4 * np.eye(3)
    with pytest.warns(od.DataWarning, match="separate") as also:
        assert Temperature().fit(sure, [0, 1, 2]).transform(sure)[0, 0] == pytest.approx(4 / 6)
    assert caught[0].filename == also[0].filename == __file__


@pytest.mark.parametrize("columns", [False, True])
def test_a_temperature_never_reverses_the_ranking(columns):
    p, y = overconfident()
    with pytest.warns(od.DataWarning, match="even guess"):
        temperature = Temperature().fit(np.c_[1 - p, p] if columns else p, 1 - y)
    assert 0.5 < temperature.transform(0.99) < 0.5001


def test_a_constant_probability_becomes_the_event_rate():
    for correction in (Platt(), Isotonic()):
        assert correction.fit([0.9] * 4, [0, 0, 0, 1]).transform(0.9) == pytest.approx(0.25)


def test_base_rate_undoes_class_weights():
    groups, y = np.repeat([[0.0], [1.0]], 10, axis=0), np.r_[np.arange(10) < 2, np.arange(10) < 6]
    p = od.LogisticRegressor(class_weight={0: 1, 1: 5}).fit(groups, y).predict_proba([[0], [1]])
    assert BaseRate.from_class_weight({1: 5}).transform(p) == pytest.approx([0.2, 0.6])


def test_base_rate_follows_bayes_rule():
    likelihoods = np.random.default_rng(0).random((5, 3))
    old, new = np.array([0.2, 0.3, 0.5]), np.array([0.9, 0.07, 0.03])
    before, after = (likelihoods * rates / (likelihoods @ rates)[:, None] for rates in (old, new))
    assert BaseRate(old, new).transform(before) == pytest.approx(after)
    assert BaseRate(0.5, 0.01).transform([0, 0.5, 1]) == pytest.approx([0, 0.01, 1])


@pytest.mark.parametrize("kind", [*LEARNED, BaseRate])
def test_a_correction_survives_json_exactly(kind):
    p, y = overconfident(300)
    correction = BaseRate(0.4, 0.03) if kind is BaseRate else kind().fit(p.round(2), y)
    restored = calibration.from_dict(json.loads(json.dumps(correction.to_dict(), allow_nan=False)))
    assert repr(restored) == repr(correction)
    assert np.array_equal(restored.transform(p), correction.transform(p))


@pytest.mark.parametrize(
    "state",
    [
        [],
        {"kind": ["platt"]},
        {"kind": "platt", "slope": 1},
        {"kind": "platt", "intercept": 0, "slope": "1", "low": -1, "high": 1},
        {"kind": "platt", "intercept": 0, "slope": 1, "low": 1, "high": -1},
        {"kind": "temperature", "temperature": math.nan, "limit": 1},
        {"kind": "temperature", "temperature": 10**400, "limit": 1},
        {"kind": "temperature", "temperature": [1], "limit": 1},
        {"kind": "temperature", "temperature": 0, "limit": 1},
        {"kind": "isotonic", "knots": [], "values": []},
        {"kind": "isotonic", "knots": [0.5, 0.4], "values": [0, 1]},
        {"kind": "isotonic", "knots": [0.4, 0.5], "values": [0, 2]},
        {"kind": "base_rate", "factors": 2},
        {"kind": "base_rate", "factors": [1, 0]},
    ],
)
def test_damaged_state_is_refused(state):
    with pytest.raises(ValueError, match="correction"):
        calibration.from_dict(state)


@pytest.mark.parametrize("correction", LEARNED)
def test_misuse_of_a_correction_is_explained(correction):
    with pytest.raises(od.NotFittedError):
        correction().transform([0.5])
    with pytest.raises(ValueError, match="both classes"):
        correction().fit([0.2, 0.4], [1, 1])
    with pytest.raises(ValueError, match=r"y has 0\.2 at index 0"):
        correction().fit([0, 1], [0.2, 0.4])
    with pytest.raises(ValueError, match=r"p has 1\.2 at index 1"):
        correction().fit(*overconfident(100)).transform([0.5, 1.2])


@pytest.mark.parametrize("model", [od.LogisticRegressor, od.SoftmaxRegressor])
def test_cross_fitted_rows_never_see_their_own_fold(model):
    rng = np.random.default_rng(0)
    X, w, groups = rng.normal(size=(90, 3)), rng.random(90), np.arange(90) % 3
    y = rng.integers(0, 2 if model is od.LogisticRegressor else 3, 90)
    p = calibration.cross_fitted(model(0.01, class_weight="balanced"), X, y, w, cv=groups)
    for out in groups == np.arange(3)[:, None]:
        alone = model(0.01, class_weight="balanced").fit(X[~out], y[~out], w[~out])
        assert p[out] == pytest.approx(alone.predict_proba(X[out]), abs=1e-7)


def test_cross_fitting_on_noise_finds_no_signal():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 100)), rng.integers(0, 2, 400)
    p = calibration.cross_fitted(od.LogisticRegressor(0.01), X, y)
    assert od.metrics.roc_auc(y, p) == pytest.approx(0.5, abs=0.08)
    with pytest.raises(ValueError, match="row 0 0 times"):
        calibration.cross_fitted(od.LogisticRegressor(), X, y, cv=[(range(200), range(200, 400))])
