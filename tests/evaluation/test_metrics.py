import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as peer
from sklearn.isotonic import IsotonicRegression

import oddsmith as od
from oddsmith import metrics
from oddsmith.metrics import UndefinedMetricError

REFERENCE = Path(__file__).parents[1] / "data" / "reference"
CASE = json.loads((REFERENCE / "metrics_asah.json").read_text())
ASAH = pl.read_csv(REFERENCE / "asah.csv")


def close(value, tolerance=1e-12):
    return pytest.approx(value, rel=tolerance, abs=1e-15)


def binary_case(rows, weighted, decimals=None, seed=0):
    rng = np.random.default_rng(seed)
    p = rng.beta(2, 3, rows)
    y = (rng.random(rows) < p).astype(int)
    weights = rng.exponential(size=rows) * (rng.random(rows) > 0.1) if weighted else None
    return y, p if decimals is None else p.round(decimals).clip(0.01, 0.99), weights


def class_case(weighted):
    rng = np.random.default_rng(1)
    codes = rng.choice(4, 300, p=[0.4, 0.3, 0.2, 0.1])
    z = (rng.normal(size=(300, 4)) + np.eye(4)[codes]).round(1)
    weights = rng.exponential(size=300) if weighted else None
    return np.array(["a", "b", "c", "d"])[codes], z, od.softmax(z), weights


@pytest.mark.parametrize("score", ["score_a", "score_b"])
def test_metrics_match_r(score):
    y, p, r = ASAH["y"], ASAH[score], CASE["scores"][score]
    assert metrics.roc_auc(y, p) == close(r["auc"])
    assert metrics.roc_auc_std_error(y, p) == close(r["auc_se"])
    assert metrics.roc_auc_interval(y, p) == close(r["auc_ci"])
    assert metrics.average_precision(y, p) == close(r["average_precision"])
    assert metrics.brier_score(y, p) == close(r["brier"])
    assert metrics.log_loss(y, p) == close(r["log_loss"])
    assert len(metrics.precision_recall_curve(y, p).thresholds) == r["n_distinct"]


def test_paired_test_matches_r():
    found, r = metrics.compare_auc(ASAH["y"], ASAH["score_a"], ASAH["score_b"]), CASE["delong_test"]
    assert found.difference == close(r["difference"])
    assert (found.statistic, found.p_value) == close((r["z"], r["p"]))
    assert [found.conf_low, found.conf_high] == close(r["ci"])


@pytest.mark.parametrize("rows", [40, 3000, 270_000])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("decimals", [None, 1])
def test_scores_match_scikit_learn(rows, weighted, decimals):
    y, p, w = binary_case(rows, weighted, decimals)
    for ours, theirs in [
        (metrics.roc_auc, peer.roc_auc_score),
        (metrics.average_precision, peer.average_precision_score),
        (metrics.log_loss, peer.log_loss),
        (metrics.brier_score, peer.brier_score_loss),
    ]:
        assert ours(y, p, w) == close(theirs(y, p, sample_weight=w), 1e-11)
    assert metrics.log_loss_from_scores(y, od.logit(p), w) == close(metrics.log_loss(y, p, w))


AWKWARD = {
    "signed": lambda p: 40 * (p - 0.4),
    "signed zeros": lambda p: np.where(p < 0.3, -0.0, np.where(p < 0.6, 0.0, p)),
    "last bits": lambda p: 1 + np.floor(p * 5000) * 2.0**-52,
    "some last bits": lambda p: -np.floor(p * 30) - np.floor(p * 1e5 % 7) * 2.0**-46,
    "subnormal": lambda p: p * 1e-320,
    "whole range": lambda p: np.where(p < 0.5, p * 1e-300, p * 1.7e308),
    "huge": lambda p: (p + 1) * 8e307,
    "float32": lambda p: p.astype(np.float32),
    "constant": lambda p: np.full_like(p, 0.3),
}


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize("weighted", [False, True])
def test_packed_keys_lose_no_bit_of_a_score(kind, weighted):
    y, p, w = binary_case(70_000, weighted)
    scores = AWKWARD[kind](p)
    ranks = np.unique(scores, return_inverse=True)[1]
    assert metrics.roc_auc(y, scores, w) == close(peer.roc_auc_score(y, ranks, sample_weight=w))
    kept = scores if w is None else scores[w > 0]
    assert np.array_equal(metrics.sweep(y, scores, w).thresholds[:0:-1], np.unique(kept))


@pytest.mark.parametrize("weighted", [False, True])
def test_curves_match_scikit_learn(weighted):
    y, p, w = binary_case(500, weighted, 2)
    expected = peer.roc_curve(y, p, sample_weight=w, drop_intermediate=False)
    np.testing.assert_allclose(metrics.roc_curve(y, p, w), expected, atol=1e-14)
    precision, recall, thresholds = peer.precision_recall_curve(y, p, sample_weight=w)
    expected = precision[-2::-1], recall[-2::-1], thresholds[::-1]
    np.testing.assert_allclose(metrics.precision_recall_curve(y, p, w), expected, atol=1e-14)


@pytest.mark.parametrize("weighted", [False, True])
def test_binary_rates_match_scikit_learn(weighted):
    y, p, w = binary_case(400, weighted, 1)
    guess, counts = p >= 0.4, metrics.confusion(y, p, w, threshold=0.4)
    for name, expected in {
        "accuracy": peer.accuracy_score(y, guess, sample_weight=w),
        "precision": peer.precision_score(y, guess, sample_weight=w),
        "recall": peer.recall_score(y, guess, sample_weight=w),
        "specificity": peer.recall_score(y, guess, sample_weight=w, pos_label=0),
        "f1": peer.f1_score(y, guess, sample_weight=w),
        "mcc": peer.matthews_corrcoef(y, guess, sample_weight=w),
    }.items():
        assert getattr(metrics, name)(y, guess, w) == close(expected)
        assert getattr(counts, name) == close(expected)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("average", ["macro", "weighted", "micro", None])
def test_class_averages_match_scikit_learn(weighted, average):
    y, _, p, w = class_case(weighted)
    classes = np.unique(y)
    guess, onehot = classes[p.argmax(axis=1)], y[:, None] == classes
    options = {"sample_weight": w, "average": average}
    for name in ["precision", "recall", "f1"]:
        expected = getattr(peer, f"{name}_score")(y, guess, **options)
        assert getattr(metrics, name)(y, guess, **options) == close(expected)
    for name in ["roc_auc", "average_precision"]:
        expected = getattr(peer, f"{name}_score")(onehot, p, **options)
        assert getattr(metrics, name)(y, p, **options) == close(expected)
        assert getattr(metrics, name)(onehot, p, **options) == close(expected)


@pytest.mark.parametrize("weighted", [False, True])
def test_multiclass_metrics_match_scikit_learn(weighted):
    y, z, p, w = class_case(weighted)
    guess = np.unique(y)[p.argmax(axis=1)].astype(object)
    for ours, theirs, given_value in [
        (metrics.log_loss, peer.log_loss, p),
        (metrics.brier_score, peer.brier_score_loss, p),
        (metrics.mcc, peer.matthews_corrcoef, guess),
        (metrics.balanced_accuracy, peer.balanced_accuracy_score, guess),
        (metrics.confusion_matrix, peer.confusion_matrix, guess),
    ]:
        assert ours(y, given_value, w) == close(theirs(y, given_value, sample_weight=w))
    loss = metrics.log_loss(y, p, w)
    assert metrics.log_loss_from_scores(y, z + 500, w) == close(loss)
    assert metrics.log_loss(y, p[:, ::-1], w, classes=list("dcba")) == close(loss)
    each = [metrics.specificity(y == k, guess == k, w) for k in "abcd"]
    assert metrics.specificity(y, guess, w, average=None) == close(each)


@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_pairwise_auc_matches_scikit_learn(average):
    y, _, p, _ = class_case(False)
    options = {"multi_class": "ovo", "average": average}
    assert metrics.roc_auc(y, p, **options) == close(peer.roc_auc_score(y, p, **options))


SCORED = [metrics.roc_auc, metrics.average_precision, metrics.log_loss, metrics.brier_score]


@pytest.mark.parametrize("metric", [*SCORED, metrics.brier_decomposition])
def test_two_columns_give_the_binary_value(metric):
    y, p, w = binary_case(80, True)
    assert metric(np.array(["no", "yes"])[y], np.c_[1 - p, p], w) == close(metric(y, p, w))


@given(st.integers(0, 10_000))
def test_whole_weights_are_repeated_rows(seed):
    y, p, _ = binary_case(60, False, 1, seed)
    counts = np.random.default_rng(seed).integers(0, 4, 60)
    many = np.repeat(y, counts), np.repeat(p, counts)
    for metric in [*SCORED, metrics.roc_auc_interval, metrics.brier_decomposition]:
        assert metric(y, p, counts) == close(metric(*many))
    paired = metrics.compare_auc(*many, np.repeat(p[::-1], counts))
    assert metrics.compare_auc(y, p, p[::-1], counts) == close(paired, 1e-10)


@pytest.mark.parametrize("scale", [1e-250, 0.37, 1e250])
def test_the_scale_of_weights_does_not_matter(scale):
    y, p, w = binary_case(200, True)
    for metric in SCORED:
        assert metric(y, p, w * scale) == close(metric(y, p, w))
    assert metrics.mcc(y, p > 0.5, w * scale) == close(metrics.mcc(y, p > 0.5, w))


def test_equal_sampling_weights_give_the_unweighted_interval():
    y, p, _ = binary_case(200, False, 2)
    expected = metrics.roc_auc_interval(y, p)
    assert metrics.roc_auc_interval(y, p, np.full(200, 7.5)) == close(expected)


def test_scores_that_rank_alike_do_not_differ():
    y, p, w = binary_case(300, True, 1)
    found = metrics.compare_auc(y, p, od.logit(p), w)
    assert (found.difference, found.p_value) == (0, 1)


def test_brier_parts_add_up_and_follow_the_isotonic_fit():
    y, p, w = binary_case(500, True, 2)
    parts = metrics.brier_decomposition(y, p**2, w)
    best = IsotonicRegression(out_of_bounds="clip").fit(p, y, w).predict(p)
    assert parts.score - parts.reliability == close(peer.brier_score_loss(y, best, sample_weight=w))
    y, _, p, w = class_case(True)
    parts = metrics.brier_decomposition(y, p, w)
    total = parts.reliability - parts.resolution + parts.uncertainty
    assert total == close(metrics.brier_score(y, p, w))


def test_log_loss_is_exact_at_the_ends():
    assert metrics.log_loss([0, 1], [0.0, 1.0]) == 0
    assert metrics.log_loss([0, 1], [1.0, 1.0]) == math.inf
    assert metrics.log_loss([0, 1], [1.0, 1.0], [0, 1]) == 0
    assert metrics.log_loss([0], [1e-30]) == 1e-30
    assert metrics.log_loss_from_scores([0, 1], [[0, 1000], [0, 1000]]) == 500


@pytest.mark.parametrize(
    "call",
    [
        lambda: metrics.roc_auc([1, 1], [0.2, 0.4]),
        lambda: metrics.roc_auc([0, 1], [0.2, 0.4], [1, 0]),
        lambda: metrics.roc_auc([0, 1], [[0.2, 0.3, 0.5]] * 2, classes=[0, 1, 2]),
        lambda: metrics.roc_auc_interval([0, 0, 1], [0.2, 0.4, 0.5]),
        lambda: metrics.roc_curve([0, 0], [0.2, 0.4]),
        lambda: metrics.average_precision([0, 0], [0.2, 0.4]),
        lambda: metrics.precision_recall_curve([0, 0], [0.2, 0.4]),
        lambda: metrics.precision([0, 1], [0, 0]),
        lambda: metrics.precision(["a", "b"], ["a", "a"], average="macro"),
        lambda: metrics.recall([0, 0], [0, 1]),
        lambda: metrics.specificity([1, 1], [0, 1]),
        lambda: metrics.f1([0, 0], [0, 0]),
        lambda: metrics.mcc([0, 1], [1, 1]),
    ],
)
def test_an_undefined_metric_says_so(call):
    with pytest.raises(UndefinedMetricError, match="undefined"):
        call()


def test_an_undefined_entry_is_nan():
    each = metrics.precision(["a", "b"], ["a", "a"], average=None)
    np.testing.assert_array_equal(each, [0.5, np.nan])
    counts = metrics.confusion([0, 1], [0.1, 0.2])
    assert math.isnan(counts.precision) and math.isnan(counts.mcc) and counts.recall == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 2], [0.1, 0.2]), "y has 2 at index 1"),
        (([0, np.nan], [0.1, 0.2]), "y has nan at index 1"),
        ((["no", "yes"], [0.1, 0.2]), "y has 'no' at index 0"),
        ((pd.Series([True, None], dtype="boolean"), [0.1, 0.2]), "y has <NA> at index 1"),
        (([0, 1], [0.1, np.nan]), "p has nan at index 1"),
        (([0, 1], [0.1, np.inf]), "p has inf at index 1"),
        (([0, 1], [0.1, None]), "p has None at index 1"),
        (([0, 1], np.ma.array([0.1, 0.2], mask=[0, 1])), "at index 1; it is masked"),
        (([0, 1], [0.1, 0.2, 0.3]), "y has 2 rows but p has 3"),
        (([], []), "no rows"),
        (([0, 1], [0.1, 0.2], [1, -1]), "sample_weight has -1.0 at index 1"),
        (([0, 1], [0.1, 0.2], [0, 0]), "every sample_weight is 0"),
        (([0, 1], [0.1, 0.2], [1]), "sample_weight has 1"),
        (([0, 1], [[0.2, 0.3, 0.5]] * 2), "3 columns for 2 classes"),
        ((["a", None], [[0.5, 0.5]] * 2), "y has None at index 1"),
        (([0, 1], [[0.5, 0.5], [0.5, np.nan]]), "nan at row 1, column 1"),
    ],
)
@pytest.mark.parametrize("metric", SCORED)
def test_bad_input_names_its_place(metric, arguments, message):
    with pytest.raises(ValueError, match=message):
        metric(*arguments)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.log_loss([0, 1], [0.5, 1.5]), "p has 1.5 at index 1"),
        (
            lambda: metrics.log_loss([0, 1], [[0.5, 0.5], [0.5, 0.4]]),
            r"p.sum\(axis=1\) has 0.9 at index 1",
        ),
        (lambda: metrics.accuracy([0, 1], [0.2, 0.9]), "predicted has 0.2 at index 0"),
        (lambda: metrics.accuracy([0, 1], ["0", "1"]), "mix text and numbers"),
        (lambda: metrics.recall([1, 2], [1, 2]), "not 0 and 1"),
        (lambda: metrics.f1([0, 1], [0, 1], average="mean"), "average is 'mean'"),
        (lambda: metrics.confusion_matrix([1, 5], [1, 1], classes=[1, 2]), "y has 5 at index 1"),
        (lambda: metrics.accuracy(range(6000), range(6000)), "limit is 5,000"),
    ],
)
def test_misuse_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_inputs_are_left_unchanged():
    arrays = binary_case(5000, True)
    for array in arrays:
        array.setflags(write=False)
    y, p, w = arrays
    assert all(0 < metric(y, p, w) < 1 and 0 < metric(y, p) < 1 for metric in SCORED)
