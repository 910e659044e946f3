"""What a model predicts as one feature changes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from oddsmith.arrays import Array, Floats
from oddsmith.plots.features import Features, class_names, predictor
from oddsmith.plots.style import (
    BLUE,
    COLOURS,
    LITERAL,
    colour,
    legend,
    prepare,
    shorten,
)
from oddsmith.plots.thinning import largest, sample

_GRID, _MOST_LEVELS, _AVERAGED_ROWS = 50, 20, 1000
_SPREAD = "Middle 80% of rows"


def _grid(values: Array) -> Array:
    """Even steps over the middle 98%, so that an outlier does not flatten the rest."""
    low, high = np.quantile(values, [0.01, 0.99], method="nearest")
    grid = np.linspace(low, high, _GRID) if low < high else np.linspace(values.min(), values.max())
    return grid if values.dtype.kind == "f" else np.unique(grid.round().astype(np.int64))


def _settings(data: Features, column: int) -> tuple[Array, list[Any], int]:
    """The values to try, the averaged rows at each, and the number of levels (0 for a scale)."""
    values, present = data.column(column)
    if not len(values):
        raise ValueError(f"{data.name(column)!r} has no values to plot")
    rows = present[sample(len(present), _AVERAGED_ROWS)]
    if values.dtype.kind in "iuf" and np.any((values > values.min()) & (values < values.max())):
        grid = _grid(values)
        return grid, [data.with_values(rows, {column: np.full(len(rows), v)}) for v in grid], 0
    seen = sample(len(values), 100_000)
    levels, first, sizes = np.unique(values[seen], return_index=True, return_counts=True)
    dated = values.dtype.kind in "Mm"
    kept = np.sort(largest(sizes, _MOST_LEVELS))
    if dated:
        kept = np.unique(np.linspace(0, len(levels) - 1, _GRID).astype(int))
    sources = present[seen[first[kept]]].tolist()
    return (
        levels[kept],
        [data.with_cell(rows, column, s) for s in sources],
        0 if dated else len(levels),
    )


def _draw_effect(ax: Axes, values: Array, p: Floats, names: list[Any], by_level: bool) -> None:
    """`p` is values x rows, or values x rows x classes."""
    means, places = np.nanmean(p, axis=1), np.arange(len(values))
    if p.ndim == 3:
        for rank, k in enumerate(sorted(largest(means.mean(axis=0), len(COLOURS)).tolist())):
            points = (means[:, k], places, "o") if by_level else (values, means[:, k])
            ax.plot(*points, color=colour(rank), linewidth=1.8, label=shorten(names[k], 24))
        legend(ax, "outside")
        return
    low, high = np.nanquantile(p, [0.1, 0.9], axis=1)
    if by_level:
        ax.plot(means, places, "o", color=BLUE, label="Mean of rows")
        ax.hlines(places, low, high, color=BLUE, alpha=0.2, linewidth=7, label=_SPREAD)
    else:
        ax.plot(values, means, color=BLUE, linewidth=1.8, label="Mean of rows")
        ax.fill_between(values, low, high, color=BLUE, alpha=0.15, linewidth=0, label=_SPREAD)
    legend(ax, "outside" if by_level else "best")


def feature_effect(model: Any, data: Any, feature: str | int, *, ax: Axes | None = None) -> Axes:
    """The mean probability when every row is given each value of one feature.

    The other features keep their values, in up to 1,000 sampled rows. The band is the spread
    between those rows, and not a confidence interval.

    Parameters
    ----------
    model : an object with `predict_proba`, or a function from rows to probabilities
    data : array, sparse matrix or data frame
        Rows as the model takes them.
    feature : str or int
        A column's name or position. Of a text column, the twenty commonest levels are shown.
    ax : Axes, optional

    Examples
    --------
    >>> ax = feature_effect(lambda X: 1 / (1 + np.exp(-X[:, 0])), [[-1], [0], [2]], 0)
    """
    features, predict = Features(data), predictor(model)
    column = features.position(feature)
    values, settings, levels = _settings(features, column)
    p = np.array([predict(rows) for rows in settings])
    name = features.name(column)
    title = f"Effect of {shorten(name)}"
    if levels:
        shown = f"The {len(values)} commonest levels" if len(values) < levels else ""
        ax = prepare(ax, title, "Probability", shown, (7.4, 1.6 + 0.27 * len(values)))
        texts = [f"{v:g}" if isinstance(v, float) else shorten(v, 28) for v in values.tolist()]
        ax.set_yticks(range(len(values)), texts, **LITERAL)
        ax.set_ylim(len(values) - 0.4, -0.6)
    else:
        ax = prepare(ax, title, shorten(name, 60), "Probability")
        if values.dtype.kind == "M":
            ax.tick_params(axis="x", labelrotation=30)
    _draw_effect(ax, values, p, class_names(model, p.shape[-1]), bool(levels))
    (ax.set_xlim if levels else ax.set_ylim)(0, None)
    return ax
