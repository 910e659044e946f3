"""What a model predicts as one feature changes."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import narwhals as nw
import numpy as np
from matplotlib.axes import Axes

from oddsmith.arrays import Array, Floats
from oddsmith.plots.features import Features, class_names, is_table_model, predictor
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


def _draw_classes(ax: Axes, values: Array, means: Floats, names: list[Any], by_level: bool) -> None:
    for rank, k in enumerate(sorted(largest(means.mean(axis=0), len(COLOURS)).tolist())):
        points = (means[:, k], np.arange(len(values)), "o") if by_level else (values, means[:, k])
        ax.plot(*points, color=colour(rank), linewidth=1.8, label=shorten(names[k], 24))
    legend(ax, "outside")


def _draw_spread(ax: Axes, values: Array, figures: Floats, by_level: bool) -> None:
    means, low, high = figures
    if by_level:
        places = np.arange(len(values))
        ax.plot(means, places, "o", color=BLUE, label="Mean of rows")
        ax.hlines(places, low, high, color=BLUE, alpha=0.2, linewidth=7, label=_SPREAD)
    else:
        ax.plot(values, means, color=BLUE, linewidth=1.8, label="Mean of rows")
        ax.fill_between(values, low, high, color=BLUE, alpha=0.15, linewidth=0, label=_SPREAD)
    if (low < high).any():
        legend(ax, "outside" if by_level else "best")


def _draw(
    ax: Axes | None, name: str, values: Array, figures: Floats, classes: list[Any], levels: int
) -> Axes:
    """`figures` are the mean, low and high probability of each value, and of each class."""
    title = f"Effect of {shorten(name)}"
    if levels:
        shown = f"The {len(values)} commonest levels" if len(values) < levels else ""
        ax = prepare(ax, title, "Probability", shown, (7.4, 1.6 + 0.27 * len(values)))
        texts = [f"{v:g}" if isinstance(v, float) else shorten(v, 28) for v in values.tolist()]
        ax.set_yticks(range(len(values)), texts, **LITERAL)
        ax.set_ylim(len(values) - 0.4, -0.6)
    else:
        ax = prepare(ax, title, shorten(name, 48), "Probability")
        if values.dtype.kind == "M":
            ax.tick_params(axis="x", labelrotation=30)
    if figures.ndim == 3:
        _draw_classes(ax, values, figures[0], classes, bool(levels))
    else:
        _draw_spread(ax, values, figures, bool(levels))
    (ax.set_xlim if levels else ax.set_ylim)(0, None)
    return ax


def draw_curve(curve: Mapping[str, Any], ax: Axes | None = None) -> Axes:
    """Draw the columns of a table model's `effect_curve`."""
    classes = list(dict.fromkeys(curve.get("class", ())))
    values = list(curve["value"])[:: len(classes) or 1]
    figures = np.array([curve[key] for key in ("probability", "low", "high")], dtype=float)
    figures = figures.reshape(3, len(values), -1) if classes else figures
    points = np.array(values, "datetime64[D]" if isinstance(values[0], date) else None)
    levels = curve["levels"][0]
    return _draw(ax, curve["feature"][0], points, figures, classes, levels)


def feature_effect(
    model: Any, data: Any = None, feature: str | int | None = None, *, ax: Axes | None = None
) -> Axes:
    """The mean probability when every row is given each value of one feature.

    The other features keep their values, in up to 1,000 sampled rows. The band is the spread
    between those rows, and not a confidence interval.

    Parameters
    ----------
    model : an object with `predict_proba`, or a function from rows to probabilities
    data : array, sparse matrix or data frame
        Rows as the model takes them. A table model has its own: `feature_effect(fit, "age")`.
    feature : str or int
        A column's name or position. Of a text column, the twenty commonest levels are shown.
    ax : Axes, optional

    Examples
    --------
    >>> ax = feature_effect(lambda X: 1 / (1 + np.exp(-X[:, 0])), [[-1], [0], [2]], 0)
    """
    if is_table_model(model):
        if feature is None:
            data, feature = None, data
        curve = nw.from_native(model.effect_curve(feature, data), eager_only=True)
        return draw_curve(curve.to_dict(as_series=False), ax)
    if data is None or feature is None:
        raise TypeError("give the model, rows as it takes them, and a feature's name or position")
    features, predict = Features(data), predictor(model)
    column = features.position(feature)
    values, settings, levels = _settings(features, column)
    p = np.array([predict(rows) for rows in settings])
    figures = np.array([np.nanmean(p, axis=1), *np.nanquantile(p, [0.1, 0.9], axis=1)])
    return _draw(
        ax, features.name(column), values, figures, class_names(model, p.shape[-1]), levels
    )
