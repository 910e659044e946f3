import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oddsmith as od
from oddsmith import decisions


def case(seed):
    rng = np.random.default_rng(seed)
    p = rng.uniform(0.05, 0.95, 60).round(1)
    return rng.random(60) < p, p, rng.integers(1, 4, 60)


def test_worked_number_5():
    assert od.cost_threshold(1, 4) == 0.2
    assert decisions.expected_costs(0.3, 1, 4) == pytest.approx((0.7, 1.2))
    assert decisions.action_costs([0.7, 0.3], [[0, 1], [4, 0]]) == pytest.approx([1.2, 0.7])


@pytest.mark.parametrize("costs", [(0, 1), (1, -2), (math.nan, 1), (1, math.inf)])
def test_costs_must_be_positive(costs):
    with pytest.raises(ValueError, match="must be positive and finite"):
        od.cost_threshold(*costs)


def test_extreme_costs_give_a_usable_threshold():
    assert od.cost_threshold(1e308, 1e308) == 0.5
    assert 0 < od.cost_threshold(1e-300, 1e300) < od.cost_threshold(1e30, 1) < 1


@given(st.integers(0, 10_000))
def test_thresholds_match_a_search_of_every_score(seed):
    y, p, w = case(seed)
    cuts = np.unique(p)[::-1]
    tp, fp = ((p >= cuts[:, None]) @ (w * members) for members in (y, ~y))
    events = w @ y
    every = decisions.sweep(y, p, w)
    assert np.array_equal(every.tp[1:], tp) and np.array_equal(every.fp[1:], fp)
    costs = fp + 4 * (events - tp)
    assert every.cost(1, 4)[1:] == pytest.approx(costs / w.sum())
    assert decisions.cheapest_threshold(y, p, 1, 4, w) == cuts[costs.argmin()]
    assert decisions.threshold_for_recall(y, p, 0.8, w) == cuts[tp / events >= 0.8].max()
    enough = tp / (tp + fp) >= 0.55
    best = cuts[enough & (tp == tp[enough].max())].max()
    assert decisions.threshold_for_precision(y, p, 0.55, w) == best


def test_a_requirement_met_exactly_survives_rounding():
    p = np.arange(10, 0, -1) / 11
    assert decisions.threshold_for_recall(np.ones(10), p, 0.8, np.full(10, 0.7)) == p[7]


def test_an_unreachable_precision_says_what_is_reachable():
    with pytest.raises(ValueError, match=r"highest on these rows is 0\.5"):
        decisions.threshold_for_precision([0, 1], [0.9, 0.1], 0.8)


def test_thresholds_at_the_ends():
    assert decisions.cheapest_threshold([0, 0, 1], [0.9, 0.8, 0.1], 5, 1) == math.inf
    assert 0.5 < decisions.threshold_for_recall([0, 1], [0.5, 1.0], 1) < 1


def test_net_benefit_follows_its_definition():
    y, p, w = case(0)
    curve = decisions.net_benefit(y, p, [0.2, 0.5, 0.99], w)
    for threshold, model, everyone in zip(*curve, strict=True):
        gains = np.where(y, 1, -threshold / (1 - threshold))
        assert model == pytest.approx(np.average(gains * (p >= threshold), weights=w))
        assert everyone == pytest.approx(np.average(gains, weights=w))


def test_a_cost_matrix_may_hold_more_actions_than_classes():
    costs = np.c_[10 * (1 - np.eye(3)), [2, 2, 2]]
    p = [[0.9, 0.05, 0.05], [0.4, 0.3, 0.3], [0, 0.1, 0.9]]
    assert decisions.best_action(p, costs).tolist() == [0, 3, 2]
    assert decisions.best_action(p[1], costs) == 3
    with pytest.raises(ValueError, match="a row for each class"):
        decisions.best_action(p, costs.T)
