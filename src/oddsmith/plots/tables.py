"""Plots of result tables: odds ratios and influence."""

import math
from typing import Any

import narwhals as nw
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from oddsmith.arrays import Floats
from oddsmith.errors import listing
from oddsmith.plots.style import (
    BLUE,
    GUIDE,
    INK,
    LITERAL,
    RED,
    colour,
    log_ticks,
    prepare,
    shorten,
)
from oddsmith.plots.thinning import largest, thin_cloud

_WIDEST = math.log(1e4)
"""The forest's axis reaches at most this far, in log-odds, from an odds ratio of 1."""


def _frame(table: Any, method: str, *needed: str) -> nw.DataFrame[Any]:
    """The table, or the one that a fitted model's `method` gives."""
    if callable(getattr(type(table), method, None)):
        table = getattr(table, method)()
    frame: nw.DataFrame[Any] = nw.from_native(table, eager_only=True)
    if missing := [name for name in needed if name not in frame.columns]:
        raise ValueError(f"the table lacks {listing(missing)}; it has {listing(frame.columns)}")
    return frame


def _numbers(frame: nw.DataFrame[Any], name: str) -> Floats:
    """A column as floats: NaN where it is empty, or absent."""
    if name not in frame.columns:
        return np.full(len(frame), np.nan)
    return np.asarray(frame[name].cast(nw.Float64).to_numpy(), dtype=np.float64)


def _ratio_text(log_odds: float, digits: int) -> str:
    if abs(log_odds) > 700:
        return "∞" if log_odds > 0 else "0"
    return f"{math.exp(log_odds):#.{digits}g}".rstrip(".")


def _row_text(values: list[float]) -> str:
    """An estimate and, if it has one, its interval, from their log-odds."""
    if math.isnan(values[0]):
        return "not estimable"
    # A ratio per unit of a large-valued column needs more digits to differ from 1.
    furthest = max((abs(value) for value in values if math.isfinite(value)), default=0)
    digits = min(max(3, 2 - math.floor(math.log10(furthest or 1))), 8)
    estimate, low, high = (_ratio_text(value, digits) for value in values)
    return estimate if any(map(math.isnan, values)) else f"{estimate} ({low} to {high})"


def _draw_ratios(ax: Axes, values: Floats, colours: list[str]) -> None:
    """Draw rows of (estimate, low, high) log-odds, with an arrow for whatever runs off the axis."""
    seen = values[np.abs(values) <= _WIDEST]
    left, right = seen.min(initial=0), seen.max(initial=0)
    pad = 0.06 * (right - left) or 0.5
    left, right = left - pad, right + pad
    ratios, rows = np.exp(np.clip(values, left, right)), np.arange(len(values))
    ax.set(xscale="log", xlim=np.exp([left - pad / 2, right + pad / 2]))
    ax.axvline(1, **GUIDE)
    ax.hlines(rows, ratios[:, 1], ratios[:, 2], colors=colours, linewidth=1.6)
    inside = (values[:, 0] > left) & (values[:, 0] < right)
    for marker, where, shown in (
        ("o", ratios[:, 0], inside),
        ("<", np.full(len(rows), math.exp(left)), (values < left).any(axis=1)),
        (">", np.full(len(rows), math.exp(right)), (values > right).any(axis=1)),
    ):
        shades = [colours[row] for row in rows[shown]]
        ax.scatter(where[shown], rows[shown], s=26, color=shades, marker=marker, zorder=3)
    log_ticks(ax.xaxis)
    if right - left < math.log(8):
        ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))


def forest(coefficients: Any, *, most_terms: int = 30, ax: Axes | None = None) -> Axes:
    """Odds ratios with their intervals, on a logarithmic axis, without the intercept.

    Parameters
    ----------
    coefficients : a table model, or a data frame
        `term` and `estimate`; and, if there are any, `conf_low`, `conf_high` and `class`.
    most_terms : int
        From a longer table, the terms most standard errors from no effect are shown, or the
        largest if there are no intervals. The title says so.
    ax : Axes, optional

    Examples
    --------
    >>> import polars as pl
    >>> ax = forest(pl.DataFrame({"term": ["smoker", "age"], "estimate": [0.7, -0.1]}))
    """
    frame = _frame(coefficients, "coefficients", "term", "estimate").filter(
        nw.col("term") != "Intercept"
    )
    if not len(frame) or most_terms < 1:
        raise ValueError("there is no term to draw besides the intercept")
    values = np.stack([_numbers(frame, n) for n in ("estimate", "conf_low", "conf_high")], axis=1)
    strength, has_intervals = np.abs(values[:, 0]), not np.isnan(values[:, 1:]).all()
    if has_intervals:
        with np.errstate(divide="ignore", invalid="ignore"):
            strength /= np.fmin(values[:, 0] - values[:, 1], values[:, 2] - values[:, 0])
    kept = np.sort(largest(strength, most_terms))
    names, colours = [shorten(t, 38) for t in frame["term"][kept]], [BLUE] * len(kept)
    if "class" in frame.columns:
        classes = frame["class"][kept].to_list()
        order = list(dict.fromkeys(classes))
        names = [f"{shorten(k, 14)}: {shorten(n, 30)}" for k, n in zip(classes, names, strict=True)]
        colours = [colour(order.index(k)) for k in classes]
    title = "Odds ratios"
    if len(kept) < len(frame):
        title += f": the {len(kept)} {'clearest' if has_intervals else 'largest'} of {len(frame):,}"
    size = (5.6 + 0.07 * max(map(len, names)), 1.2 + 0.27 * len(kept))
    ax = prepare(ax, title, "Odds ratio (log scale)", "", size)
    _draw_ratios(ax, values[kept], colours)
    ax.set_yticks(range(len(kept)), names, **LITERAL)
    ax.set_ylim(len(kept) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    for row, text in enumerate(map(_row_text, values[kept].tolist())):
        ax.text(1.02, row, text, transform=ax.get_yaxis_transform(), va="center", size=8.5, c=INK)
    return ax


def influence(table: Any, *, labelled: int = 5, ax: Axes | None = None) -> Axes:
    """Cook's distance against leverage, with the most influential rows named by position.

    `table` is a table model, or a data frame with `leverage`, `cooks_distance` and perhaps `row`.
    Of many rows, those that would hide behind another are left out.

    >>> import polars as pl
    >>> ax = influence(pl.DataFrame({"leverage": [0.1, 0.4], "cooks_distance": [0.02, 0.6]}))
    """
    frame = _frame(table, "influence", "leverage", "cooks_distance")
    leverage, distance = _numbers(frame, "leverage"), _numbers(frame, "cooks_distance")
    # A row of leverage 1 has no finite distance, and cannot be placed.
    placed = np.flatnonzero(np.isfinite(leverage) & np.isfinite(distance))
    leverage, distance = leverage[placed], distance[placed]
    rows = frame["row"].to_numpy()[placed] if "row" in frame.columns else placed
    title = "Influence of each row"
    if len(placed) < len(frame):
        title += f" ({len(frame) - len(placed):,} undefined)"
    ax = prepare(ax, title, "Leverage", "Cook's distance")
    ax.plot(*thin_cloud(leverage, distance), "o", color=BLUE, ms=4, alpha=0.5, mew=0)
    worst = largest(distance, labelled)
    ax.plot(leverage[worst], distance[worst], "o", color=RED, markersize=5)
    # Labels stand in a column beside the axes, where they cannot overlap.
    for rank, row in enumerate(worst.tolist()):
        ax.annotate(
            f"row {rows[row]}",
            (leverage[row], distance[row]),
            (1.03, 0.95 - rank * min(0.075, 0.9 / len(worst))),
            textcoords="axes fraction",
            arrowprops={"arrowstyle": "-", "color": RED, "alpha": 0.3, "relpos": (0, 0.5)},
            va="center",
            size=8.5,
            color=INK,
        )
    ax.set(xlim=(0, None), ylim=(0, None))
    ax.ticklabel_format(scilimits=(-3, 4))
    return ax
