"""Plots of how a model was fitted: its path, its choice of penalty and its convergence."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from oddsmith.arrays import Floats
from oddsmith.checks import require_choice
from oddsmith.plots.features import is_table_model
from oddsmith.plots.style import (
    BLUE,
    COLOURS,
    GREY,
    GUIDE,
    RED,
    colour,
    legend,
    log_ticks,
    next_colour,
    prepare,
    shorten,
)
from oddsmith.plots.thinning import largest, thin_curve

_MOST_LINES = 100


def _penalty_axis(ax: Axes, penalties: Floats) -> None:
    """The strongest penalty is on the left, so models grow more complex to the right."""
    positive = penalties[penalties > 0]
    if len(positive) == len(penalties):
        ax.set_xscale("log")
        log_ticks(ax.xaxis)
    elif len(positive):
        ax.set_xscale("symlog", linthresh=positive.min(), linscale=0.5)
        ax.set_xlim(0, 1.2 * positive.max())
    ax.xaxis.set_inverted(True)


def coefficient_path(
    path: Any,
    names: Sequence[str] | None = None,
    *,
    classes: Sequence[Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each coefficient against the penalty. The ten largest are named, and ninety more drawn.

    Parameters
    ----------
    path : the result of `fit_path`
    names : sequence of str, optional
        The name of each column; by default those that the path was fitted on.
    classes : sequence, optional
        The name of each class of a softmax path.
    ax : Axes, optional

    Examples
    --------
    >>> from oddsmith import fit_path
    >>> ax = coefficient_path(fit_path([[0], [1], [2], [3]], [0, 1, 0, 1]), ["age"])
    """
    penalties, coefs = np.asarray(path.penalties, dtype=float), np.asarray(path.coefs)
    columns, order = coefs.shape[-1], np.argsort(penalties)
    names = getattr(path, "names", None) if names is None else names
    classes = getattr(path, "classes", None) if classes is None else classes
    if names is not None and len(names) != columns:
        raise ValueError(f"there are {len(names):,} names for the path's {columns:,} columns")
    lines = coefs.reshape(len(penalties), -1)
    sizes = np.maximum(lines.max(axis=0), -lines.min(axis=0))
    shown = [line for line in largest(sizes, _MOST_LINES).tolist() if sizes[line] > 0]
    title, active = "Coefficient path", np.count_nonzero(sizes)
    if len(shown) < active:
        title += f": the {len(shown)} largest of {active:,}"
    ax = prepare(ax, title, "Penalty", "Coefficient", (7.8, 4.2))
    ax.axhline(0, color=GREY, linewidth=1)
    rest = [np.c_[penalties[order], lines[order, line]] for line in shown[len(COLOURS) :]]
    ax.add_collection(LineCollection(rest, colors=GREY, linewidths=0.6, alpha=0.4))
    for rank, line in enumerate(shown[: len(COLOURS)]):
        group, column = divmod(line, columns)
        name = f"column {column}" if names is None else shorten(list(names)[column], 26)
        if coefs.ndim == 3:
            name = f"{f'class {group}' if classes is None else shorten(classes[group], 14)}: {name}"
        marker = "o" if len(penalties) < 5 else None
        ax.plot(penalties[order], lines[order, line], c=colour(rank), marker=marker, label=name)
    _penalty_axis(ax, penalties)
    legend(ax, "outside")
    return ax


def validation_curve(model: Any, *, ax: Axes | None = None) -> Axes:
    """The cross-validated score of each penalty, within one standard error.

    `model` was fitted with `penalty="cv"`; its `cv_` will do as well.
    """
    cv = model if hasattr(model, "one_se") else getattr(model, "cv_", None)
    if is_table_model(model):
        cv = model.cv
    if cv is None:
        raise ValueError('the model has no validation curve; fit it with penalty="cv"')
    order = np.argsort(cv.penalties)
    penalties, mean, error = (np.asarray(v)[order] for v in (cv.penalties, cv.mean, cv.std_error))
    scoring = shorten(cv.scoring).replace("_", " ")
    ax = prepare(ax, "Choice of penalty", "Penalty", f"Cross-validated {scoring}")
    band = "One standard error"
    ax.fill_between(penalties, mean - error, mean + error, color=BLUE, alpha=0.15, lw=0, label=band)
    ax.plot(penalties, mean, color=BLUE, linewidth=1.8)
    ax.axvline(cv.best, color=RED, linewidth=1.2, label=f"Best: {cv.best:.3g}")
    ax.axvline(cv.one_se, label=f"Strongest within one standard error: {cv.one_se:.3g}", **GUIDE)
    _penalty_axis(ax, penalties)
    legend(ax)
    return ax


def convergence(
    *models: Any, against: Literal["iteration", "seconds"] = "iteration", ax: Axes | None = None
) -> Axes:
    """Each fitted model's distance from optimality as its solver ran.

    Pass several models to compare their solvers. A model's `convergence_` will do as well.
    """
    require_choice("against", against, ("iteration", "seconds"))
    runs = [m.convergence if is_table_model(m) else getattr(m, "convergence_", m) for m in models]
    if not runs or not all(hasattr(run, "history") for run in runs):
        raise ValueError("pass models that have been fitted, since only they have a history")
    ax = prepare(ax, "Convergence", against.capitalize(), "Optimality (0 at the optimum)")
    ax.set_yscale("log")
    for run in runs:
        steps = np.array([getattr(record, against) for record in run.history], dtype=float)
        optimality = np.array([record.optimality for record in run.history], dtype=float)
        # An exact 0 has no place on the axis, so it is drawn at rounding error.
        points = thin_curve(steps, np.maximum(optimality, 1e-17))
        name, marker = f"{run.solver} ({run.status})", "o" if len(steps) <= 40 else None
        ax.plot(*points, color=next_colour(ax), marker=marker, ms=4, label=name, gid="series")
    ax.xaxis.set_major_locator(MaxNLocator(8, integer=against == "iteration", steps=[1, 2, 5, 10]))
    log_ticks(ax.yaxis)
    legend(ax, "upper right")
    return ax
