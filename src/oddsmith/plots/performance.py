"""Plots of predictions against outcomes."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from oddsmith import decisions, metrics
from oddsmith.calibration.reliability import Strategy, reliability_table
from oddsmith.metrics.inputs import Rows, binary_rows, class_rows, finite, probabilities
from oddsmith.plots.style import (
    BLUE,
    COLOURS,
    GREY,
    GUIDE,
    RED,
    SQUARE,
    legend,
    next_colour,
    prepare,
    shorten,
)
from oddsmith.plots.thinning import largest, thin_curve

_UNIT = (-0.015, 1.015)


def _problems(
    y: ArrayLike,
    p: ArrayLike,
    sample_weight: ArrayLike | None,
    label: str | None,
    classes: ArrayLike | None,
    shown: Sequence[str] | None,
) -> Iterator[tuple[str, Rows]]:
    """The binary rows of each curve, with the start of its legend entry."""
    scores = finite(p, "p")
    if scores.ndim < 2:
        yield "" if label is None else f"{shorten(label)}: ", binary_rows(y, scores, sample_weight)
        return
    rows, names = class_rows(y, scores, sample_weight, classes)
    if shown is not None and len(shown) != len(names):
        raise ValueError(f"there are {len(shown):,} names for {len(names):,} classes")
    names = list(shown or names)
    sizes = np.bincount(rows.labels, rows.weights, len(names))
    for column in [1] if len(names) == 2 else sorted(largest(sizes, len(COLOURS)).tolist()):
        if sizes[column] or len(names) == 2:
            name = names[column] if label is None else f"{label}, {names[column]}"
            yield f"{shorten(name, 24)}: ", rows.one_vs_rest(column)


def roc(
    y: ArrayLike,
    p: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    label: str | None = None,
    classes: ArrayLike | None = None,
    names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The ROC curve, with its AUC.

    Parameters
    ----------
    y, p, sample_weight, classes
        As for `metrics.roc_auc`. Each of the ten commonest classes is drawn against the rest.
    label : str, optional
        The model's name, for comparing several on one axes.
    names : sequence of str, optional
        What the legend calls each class, instead of its label.
    ax : Axes, optional
        Where to draw; by default a new pyplot figure.

    Examples
    --------
    >>> ax = roc([0, 0, 1, 1], [0.1, 0.5, 0.4, 0.8], label="small")
    >>> ax = roc([0, 0, 1, 1], [0.1, 0.2, 0.7, 0.8], label="large", ax=ax)
    """
    curves = []
    for name, rows in _problems(y, p, sample_weight, label, classes, names):
        false, true, _ = metrics.roc_curve(*rows)
        curves.append((f"{name}AUC {metrics.roc_auc(*rows):.3f}", thin_curve(false, true)))
    ax = prepare(ax, "ROC curve", "False positive rate", "True positive rate (recall)", SQUARE)
    ax.plot([0, 1], [0, 1], **GUIDE)
    for name, points in curves:
        ax.plot(*points, color=next_colour(ax), linewidth=1.8, label=name, gid="series")
    ax.set(xlim=_UNIT, ylim=_UNIT)
    legend(ax, "lower right")
    return ax


def precision_recall(
    y: ArrayLike,
    p: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    label: str | None = None,
    classes: ArrayLike | None = None,
    names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Precision against recall, as steps whose area is the average precision (AP).

    The parameters are those of `roc`.

    >>> ax = precision_recall([0, 0, 1, 1], [0.1, 0.5, 0.4, 0.8])
    """
    curves = []
    for name, rows in _problems(y, p, sample_weight, label, classes, names):
        precision, recall, _ = metrics.precision_recall_curve(*rows)
        name += f"AP {metrics.average_precision(*rows):.3f}"
        curves.append((name, thin_curve(recall, precision)))
    ax = prepare(ax, "Precision and recall", "Recall", "Precision", SQUARE)
    if len(curves) == 1 and not ax.get_lines():
        ax.axhline(precision[-1], label=f"Event rate {precision[-1]:.3g}", **GUIDE)
    for name, (recall, precision) in curves:
        points = np.r_[0, recall], np.r_[precision[0], precision]
        ax.step(*points, where="pre", color=next_colour(ax), lw=1.8, label=name, gid="series")
    ax.set(xlim=_UNIT, ylim=_UNIT)
    legend(ax)
    return ax


def reliability(
    y: ArrayLike,
    p: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    bins: int = 10,
    strategy: Strategy = "quantile",
    label: str | None = None,
    classes: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The `calibration.reliability_table`, with 95% intervals and its mean gap (ECE).

    >>> ax = reliability([0, 1, 1, 1], [0.2, 0.4, 0.6, 0.8], bins=2)
    """
    table = reliability_table(y, p, sample_weight, bins=bins, strategy=strategy, classes=classes)
    labels = "Predicted probability", "Observed event rate"
    if np.asarray(p).shape[1:] > (2,):
        labels = "Probability of the likeliest class", "Share of rows in that class"
    ax = prepare(ax, "Calibration", *labels, SQUARE)
    if not ax.get_lines():
        ax.plot([0, 1], [0, 1], label="Perfect calibration", scalex=False, scaley=False, **GUIDE)
    name = "" if label is None else f"{shorten(label)}: "
    name += f"ECE {table.expected_calibration_error:.3g}"
    shade = next_colour(ax)
    ax.vlines(table.predicted, table.conf_low, table.conf_high, color=shade, lw=1.4, alpha=0.5)
    ax.plot(table.predicted, table.observed, "o-", color=shade, ms=4.5, label=name, gid="series")
    # Rare events would fill only a corner of the unit square.
    drawn = [
        np.asarray(line.get_xydata()).max() for line in ax.get_lines() if line.get_gid() == "series"
    ]
    top = min(1.1 * max(*drawn, table.conf_high.max()), 1)
    limits = np.multiply(_UNIT, top if top < 0.7 else 1)
    ax.set(xlim=limits, ylim=limits)
    legend(ax, "upper left")
    return ax


def cost_curve(
    y: ArrayLike,
    p: ArrayLike,
    cost_fp: float,
    cost_fn: float,
    sample_weight: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """The mean cost of a row at each threshold, with the threshold that the costs imply.

    >>> ax = cost_curve([0, 0, 1, 1], [0.1, 0.5, 0.4, 0.8], cost_fp=1, cost_fn=4)
    """
    implied = decisions.cost_threshold(cost_fp, cost_fn)
    every = metrics.sweep(y, probabilities(p), sample_weight)
    thresholds, costs = np.minimum(every.thresholds[::-1], 1), every.cost(cost_fp, cost_fn)[::-1]
    thresholds, costs = thin_curve(thresholds, costs)
    title = f"Cost when a false positive costs {cost_fp:g} and a false negative {cost_fn:g}"
    ax = prepare(ax, title, "Threshold", "Mean cost of a row")
    ax.step(np.r_[0, thresholds], np.r_[costs[0], costs], where="pre", color=BLUE, linewidth=1.8)
    ax.axvline(implied, label=f"Threshold from the costs: {implied:.3g}", **GUIDE)
    best = int(np.argmin(costs))
    name = f"Cheapest on these rows: {costs[best]:.3g} at {thresholds[best]:.3g}"
    ax.plot(thresholds[best], costs[best], "o", color=RED, markersize=6, label=name, clip_on=False)
    ax.set(xlim=_UNIT, ylim=(0, None))
    legend(ax)
    return ax


def decision_curve(
    y: ArrayLike,
    p: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    thresholds: ArrayLike | None = None,
    label: str = "Model",
    ax: Axes | None = None,
) -> Axes:
    """`decisions.net_benefit` against the threshold, beside acting on all rows and on none.

    >>> ax = decision_curve([0, 0, 1, 1], [0.1, 0.5, 0.4, 0.8])
    """
    if thresholds is None:
        thresholds = np.linspace(0, min(1.1 * probabilities(p).max(initial=0), 0.99), 200)
    grid = np.sort(np.atleast_1d(probabilities(thresholds, "thresholds")))
    curve = decisions.net_benefit(y, p, grid, sample_weight)
    ax = prepare(ax, "Net benefit", "Threshold", "True positives a row, net of false ones")
    if not ax.get_lines():
        ax.plot(*thin_curve(grid, curve.act_on_all), label="Act on all", **GUIDE)
        ax.axhline(0, color=GREY, linewidth=1, label="Act on none")
    points = thin_curve(grid, curve.model)
    ax.plot(*points, color=next_colour(ax), linewidth=1.8, label=shorten(label), gid="series")
    top = max(curve.model.max(), curve.act_on_all.max())
    if top > 0:
        ax.set_ylim(-0.2 * top, 1.08 * top)
    legend(ax, "upper right")
    return ax
