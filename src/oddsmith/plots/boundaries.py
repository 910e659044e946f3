"""Plots of where thresholds cut: on the log-odds, and across two features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, ListedColormap
from numpy.typing import ArrayLike

from oddsmith import functions
from oddsmith.arrays import Array, Floats, Integers
from oddsmith.checks import vector
from oddsmith.metrics.inputs import probabilities
from oddsmith.metrics.labels import class_list, distinct_labels, positions_in
from oddsmith.plots.features import Features, is_table_model, predictor
from oddsmith.plots.style import (
    BLUE,
    GREY,
    GUIDE,
    INK,
    RED,
    colour,
    legend,
    prepare,
    shorten,
)
from oddsmith.plots.thinning import MOST_POINTS, sample

_MESH = 100


def _thresholds(thresholds: ArrayLike) -> Floats:
    values = np.unique(probabilities(thresholds, "thresholds"))
    if np.isin(values, (0, 1)).any():
        raise ValueError(f"thresholds are {values.tolist()}; each must be strictly between 0 and 1")
    return values


def sigmoid(thresholds: ArrayLike = (0.5,), *, ax: Axes | None = None) -> Axes:
    """The probability against the log-odds, with the log-odds at which each threshold cuts.

    >>> ax = sigmoid([0.2, 0.5])
    """
    cuts = _thresholds(thresholds)
    at = functions.logit(cuts)
    reach = max(6, np.abs(at).max(initial=0) + 1)
    ax = prepare(ax, "From log-odds to probability", "Log-odds (score)", "Probability")
    scores = np.linspace(-reach, reach, 301)
    ax.plot(scores, functions.sigmoid(scores), color=BLUE, linewidth=1.8)
    for rank, (score, cut) in enumerate(zip(at.tolist(), cuts.tolist(), strict=True)):
        ax.plot([-reach, score, score], [cut, cut, -1], **GUIDE)
        name = f"Threshold {cut:g}: log-odds {score:.3g}"
        ax.plot(score, cut, "o", color=colour(rank + 1), label=name)
    ax.set(xlim=(-reach, reach), ylim=(-0.015, 1.015))
    legend(ax, "lower right")
    return ax


def _mesh(values: Array, name: str, rows: int) -> Floats:
    if values.dtype.kind not in "biuf" or len(values) < rows:
        raise ValueError(f"{name!r} must hold a finite number in every row to be an axis")
    low, high = float(values.min()), float(values.max())
    pad = 0.05 * (high - low) or 1
    return np.linspace(low - pad, high + pad, _MESH)


def _draw_regions(ax: Axes, across: Floats, up: Floats, p: Floats, cuts: Floats) -> None:
    if p.ndim == 3:
        # Each class is shaded where it leads the best of the others.
        second = np.partition(p, -2, axis=2)[:, :, -2]
        for k in np.unique(p.argmax(axis=2)).tolist():
            lead = p[:, :, k] - np.where(p[:, :, k] > second, second, p.max(axis=2))
            ax.contourf(across, up, lead, [0, 1], cmap=ListedColormap([colour(k)]), alpha=0.13)
        return
    shades = LinearSegmentedColormap.from_list("probability", [BLUE, "white", RED])
    ax.contourf(across, up, p, np.linspace(0, 1, 11), cmap=shades, alpha=0.22)
    crossed = cuts[(cuts > p.min()) & (cuts < p.max())]
    if len(crossed):
        lines = ax.contour(across, up, p, crossed, colors=INK, linewidths=1.1, zorder=3)
        for text in ax.clabel(lines, fmt="%g", fontsize=9):
            text.set_bbox({"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1})


def boundary(
    model: Any,
    X: Any,
    y: ArrayLike | None = None,
    *,
    thresholds: ArrayLike = (0.2, 0.5, 0.8),
    names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The decision boundary over two features, at several thresholds, on shaded probabilities.

    Parameters
    ----------
    model : an object with `predict_proba`, or a function from rows to probabilities
        With three or more classes, the regions where each is likeliest are shaded instead.
    X : array or data frame of two numeric columns
    y : array-like, optional
        Labels, to colour the rows. Of many rows, each class's are sampled.
    thresholds : array-like
    names : two strings, optional
    ax : Axes, optional

    Examples
    --------
    >>> ax = boundary(lambda X: functions.sigmoid(X[:, 0] - X[:, 1]), [[0, 3], [3, 0]], [0, 1])
    """
    data, cuts = Features(X), _thresholds(thresholds)
    if data.shape[1] != 2:
        raise ValueError(f"X has {data.shape[1]} columns; a boundary is drawn over exactly two")
    first, second = data.column(0)[0], data.column(1)[0]
    across, up = (_mesh(v, data.name(i), data.shape[0]) for i, v in enumerate((first, second)))
    mesh = dict(enumerate(values.ravel() for values in np.meshgrid(across, up)))
    p = predictor(model)(data.with_values(np.zeros(_MESH**2, int), mesh))
    groups = _groups(model, y, len(first))
    labels = [shorten(name, 48) for name in names or (data.name(0), data.name(1))]
    title = "Decision boundary at each threshold" if p.ndim == 1 else "Likeliest class"
    ax = prepare(ax, title, labels[0], labels[1], (6.4, 4.8))
    ax.grid(False)
    _draw_regions(ax, across, up, p.reshape(_MESH, _MESH, *p.shape[1:]), cuts)
    for name, shade, rows in groups:
        shown = rows[sample(len(rows), max(MOST_POINTS * len(rows) // len(first), 50))]
        ax.plot(first[shown], second[shown], "o", c=shade, ms=4, mew=0, alpha=0.65, label=name)
    legend(ax, "outside")
    return ax


def _groups(model: Any, y: ArrayLike | None, count: int) -> list[tuple[str | None, str, Integers]]:
    """Each class's name, colour and rows."""
    if y is None:
        return [(None, GREY, np.arange(count))]
    found, codes = distinct_labels(y, "y", None)
    vector(codes, "y", count)
    known = getattr(model, "classes_", [0, 1] if set(found) <= {0, 1} else None)
    classes = class_list(found, model.classes if is_table_model(model) else known)
    codes = positions_in(classes, found, codes, "y")
    return [(shorten(k, 24), colour(i), np.flatnonzero(codes == i)) for i, k in enumerate(classes)]
