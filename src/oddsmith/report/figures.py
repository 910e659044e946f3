"""The report's plots, as SVG to set in the page."""

import io
import re
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine

from oddsmith import plots
from oddsmith.inference import to_frame
from oddsmith.plots.effects import draw_curve
from oddsmith.plots.style import legend
from oddsmith.report.subject import Subject
from oddsmith.tables.curves import effect_curve

_SQUARE, _LOW = (4.5, 3.8), (4.5, 2.9)
# Group names would repeat from plot to plot, and namespaces look like addresses to fetch.
_NEEDLESS = re.compile(r'(?<=<g) id="[^"]*"|(?<=<svg)[^>]*(?= viewBox=)| xmlns="[^"]*"(?=[^<]*>)')


def figures(subject: Subject, curves: list[str]) -> dict[str, Any]:
    """Each plot that the subject allows, by name."""
    found: dict[str, Callable[..., object]] = {}
    rows, fitted = subject.predictions, subject.fitted
    if rows is not None:
        y, p, weights = rows.arguments
        found["reliability"] = partial(plots.reliability, y, p, weights, classes=rows.classes)
    if rows is not None and (rows.totals > 0).sum() > 1:
        # Shortened names can coincide, so curves are drawn by position and named afterwards.
        named = {"classes": rows.classes, "names": None if rows.is_binary else subject.classes}
        found["roc"] = partial(plots.roc, y, p, weights, **named)
        found["precision_recall"] = partial(plots.precision_recall, y, p, weights, **named)
        if rows.is_binary:
            found["decision_curve"] = partial(plots.decision_curve, y, p, weights)
    if subject.influence is not None:
        found["influence"] = partial(plots.influence, to_frame(subject.influence))
    if fitted is not None and fitted.fit.cv is not None:
        found["validation_curve"] = partial(plots.validation_curve, fitted.fit.cv)
    if fitted is not None and len(fitted.fit.solution.convergence.history) > 1:
        found["convergence"] = partial(plots.convergence, fitted.fit.solution.convergence)
    table = None if fitted is None else fitted.rows.whole
    many = not subject.scorer.is_binary
    drawn: dict[str, Any] = {
        name: _svg(name, draw, _SQUARE, many and name in ("roc", "precision_recall"))
        for name, draw in found.items()
    }
    drawn["curves"] = [
        _svg(
            f"curve{at}", partial(draw_curve, effect_curve(subject.scorer, table, name)), _LOW, many
        )
        for at, name in enumerate(curves)
    ]
    return drawn


def _svg(
    name: str, draw: Callable[..., object], size: tuple[float, float], by_class: bool
) -> Markup:
    """Matplotlib escapes the text. The caller's own settings play no part."""
    settings: Any = {k: v for k, v in matplotlib.rcParamsDefault.items() if k != "backend"}
    settings |= {"svg.fonttype": "none", "svg.hashsalt": name}
    text = io.StringIO()
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        # The browser sets the text, in fonts that have the glyphs.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=size)
        ax = figure.add_subplot()
        draw(ax=ax)
        if by_class:
            # A legend of classes would cover the curves, or squeeze them.
            legend(ax, "below")
            box = ax.get_legend()
            figure.set_figheight(
                size[1] + (box.get_window_extent().height / figure.dpi if box else 0)
            )
        # A layout that stays with the figure would have it drawn twice.
        TightLayoutEngine(pad=0.4).execute(figure)
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", metadata=blank)
    svg = text.getvalue()
    return Markup(_NEEDLESS.sub("", svg[svg.index("<svg") :]))
