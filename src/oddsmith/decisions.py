"""From probabilities to actions. Nothing here changes a fit or a probability."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from oddsmith.arrays import Floats
from oddsmith.metrics.counts import precision_recall_curve, require_costs, sweep
from oddsmith.metrics.inputs import finite, probabilities

__all__ = [
    "ExpectedCosts",
    "NetBenefit",
    "action_costs",
    "best_action",
    "cheapest_threshold",
    "cost_threshold",
    "expected_costs",
    "net_benefit",
    "sweep",
    "threshold_for_precision",
    "threshold_for_recall",
]


class ExpectedCosts(NamedTuple):
    """The expected cost of each action: two floats for one probability, else two arrays."""

    acting: Any
    not_acting: Any


class NetBenefit(NamedTuple):
    """Net benefit at each threshold, in true positives per row. Acting on none scores 0."""

    thresholds: Floats
    model: Floats
    act_on_all: Floats


def cost_threshold(cost_fp: float, cost_fn: float) -> float:
    """The probability from which acting costs least: `cost_fp / (cost_fp + cost_fn)`.

    It assumes that right decisions cost nothing and that the probabilities are calibrated for
    the population being scored.

    >>> cost_threshold(1, 4)
    0.2
    """
    require_costs(cost_fp, cost_fn)
    fp, fn = float(cost_fp), float(cost_fn)
    share = fp / (fp + fn) if fp + fn < math.inf else 1 / (1 + fn / fp)
    return min(max(share, math.ulp(0)), math.nextafter(1, 0))


def expected_costs(p: ArrayLike, cost_fp: float, cost_fn: float) -> ExpectedCosts:
    """The expected cost of acting, and of not acting, on rows with event probability `p`.

    >>> expected_costs(0.3, cost_fp=1, cost_fn=4)
    ExpectedCosts(acting=0.7, not_acting=1.2)
    """
    require_costs(cost_fp, cost_fn)
    values = probabilities(p)
    if values.ndim == 2:
        raise ValueError("p has a column for each class; use action_costs with a cost matrix")
    chance = values if values.ndim else float(values)
    return ExpectedCosts((1 - chance) * cost_fp, chance * cost_fn)


def action_costs(p: ArrayLike, costs: ArrayLike) -> Floats:
    """The expected cost of every action, for each row.

    Parameters
    ----------
    p : array-like
        n x K class probabilities, or K of them for one row.
    costs : array-like
        K x A: `costs[k][a]` is the cost of action `a` when the class is `k`, laid out as a
        confusion matrix is. There may be more actions than classes, such as "refer".

    Examples
    --------
    >>> action_costs([0.75, 0.25], [[0, 1], [4, 0]]).tolist()
    [1.0, 0.75]
    """
    values, matrix = probabilities(np.atleast_2d(p)), finite(costs, "costs")
    if values.ndim != 2 or matrix.ndim != 2 or len(matrix) != values.shape[1]:
        raise ValueError(
            f"p has shape {np.shape(p)} and costs {np.shape(costs)}; p needs a column for each "
            "class, and costs a row for each class and a column for each action"
        )
    expected: Floats = values @ matrix
    return expected if np.ndim(p) == 2 else expected.ravel()


def best_action(p: ArrayLike, costs: ArrayLike) -> Any:
    """The column of `costs` with the least expected cost; see `action_costs`.

    The last of equally cheap actions wins, as a row at the threshold is flagged.

    >>> best_action([[0.9, 0.1], [0.7, 0.3]], [[0, 1], [4, 0]]).tolist()
    [0, 1]
    """
    expected = action_costs(p, costs)
    best = expected.shape[-1] - 1 - np.argmin(expected[..., ::-1], axis=-1)
    return best if best.ndim else int(best)


def _threshold(thresholds: Floats, index: int) -> float:
    """One of the falling `thresholds`, moved off exactly 1 so that `predict` accepts it."""
    below_one = math.nextafter(1, 0)
    if thresholds[index] == 1 and below_one not in thresholds[index : index + 2]:
        return below_one
    return float(thresholds[index])


def cheapest_threshold(
    y: ArrayLike,
    p: ArrayLike,
    cost_fp: float,
    cost_fn: float,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The highest threshold that costs least on these rows; infinite if that is never to act.

    Prefer `cost_threshold` for calibrated probabilities, since it has no sampling noise.

    >>> cheapest_threshold([0, 1, 0, 1], [0.1, 0.3, 0.6, 0.8], cost_fp=1, cost_fn=4)
    0.3
    """
    require_costs(cost_fp, cost_fn)
    every = sweep(y, p, sample_weight)
    return _threshold(every.thresholds, int(np.argmin(cost_fp * every.fp + cost_fn * every.fn)))


def _reaches(values: Floats, required: float, name: str) -> Any:
    if not 0 < required <= 1:
        raise ValueError(f"{name} is {required!r}; it must be above 0 and at most 1")
    # Sums of weights round, so a rate that equals the requirement can fall just short of it.
    return values >= (required * (1 - 1e-12) if required < 1 else 1)


def threshold_for_recall(
    y: ArrayLike, p: ArrayLike, recall: float, sample_weight: ArrayLike | None = None
) -> float:
    """The highest threshold that flags at least the share `recall` of these rows' events.

    >>> threshold_for_recall([0, 1, 0, 1], [0.1, 0.3, 0.6, 0.8], 0.9)
    0.3
    """
    curve = precision_recall_curve(y, p, sample_weight)
    return _threshold(curve.thresholds, int(np.argmax(_reaches(curve.recall, recall, "recall"))))


def threshold_for_precision(
    y: ArrayLike, p: ArrayLike, precision: float, sample_weight: ArrayLike | None = None
) -> float:
    """The threshold with the most recall, and then the fewest false alarms, at `precision`.

    >>> threshold_for_precision([0, 1, 0, 1], [0.1, 0.3, 0.6, 0.8], 0.9)
    0.8
    """
    curve = precision_recall_curve(y, p, sample_weight)
    enough = _reaches(curve.precision, precision, "precision")
    if not enough.any():
        raise ValueError(
            f"no threshold gives a precision of {precision}; "
            f"the highest on these rows is {curve.precision.max():.6g}"
        )
    return _threshold(curve.thresholds, int(np.argmax(curve.recall * enough)))


def net_benefit(
    y: ArrayLike,
    p: ArrayLike,
    thresholds: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> NetBenefit:
    """The decision curve: true positives less false positives priced at each threshold's odds.

    The thresholds are 0.01, 0.02, ... 0.99 by default (Vickers and Elkin, 2006).

    >>> net_benefit([0, 1, 0, 1], [0.1, 0.3, 0.6, 0.8], 0.2).model.tolist()
    [0.4375]
    """
    grid = np.arange(1, 100) / 100 if thresholds is None else thresholds
    chosen = np.atleast_1d(probabilities(grid, "thresholds"))
    if np.any(chosen == 1):
        raise ValueError("a threshold is 1, whose odds are infinite; each must be below 1")
    at = sweep(y, probabilities(p), sample_weight, thresholds=chosen)
    odds = chosen / (1 - chosen)
    everyone = (at.tp + at.fn) - (at.fp + at.tn) * odds
    return NetBenefit(chosen, (at.tp - at.fp * odds) / at.total, everyone / at.total)
