"""The look that all plots share, set on each axes so that Matplotlib's settings stay untouched."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from matplotlib.transforms import ScaledTranslation

# Okabe and Ito's colours, which colour-blind readers can tell apart, and three more.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00"),
    *("#56B4E9", "#332288", "#882255", "#999933", "#000000"),
)
BLUE, RED = COLOURS[:2]
INK, GREY, FAINT = "#24292F", "#767D86", "#E6E9ED"

GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 1, "linestyle": "--"}
"""A line that data are compared against."""

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Text that came from users, in which a dollar sign is only a dollar sign."""

SQUARE, WIDE = (5.2, 4.8), (6.6, 4.2)


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def shorten(name: object, most: int = 32) -> str:
    """One line of at most `most` characters. The middle goes, since levels differ at the end."""
    text = " ".join("".join(c if c.isprintable() else " " for c in str(name)).split())
    if len(text) > most:
        text = f"{text[: most // 2].rstrip()}…{text[1 - (most - most // 2) :].lstrip()}"
    # A legend leaves out any label that starts with an underscore.
    return f"\N{ZERO WIDTH SPACE}{text}" if text.startswith("_") else text


def prepare(
    ax: Axes | None, title: str, xlabel: str, ylabel: str, size: tuple[float, float] = WIDE
) -> Axes:
    """Style `ax`, or the axes of a new pyplot figure of `size` inches."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    ax.set_title(title, loc="left", fontsize=11, fontweight="bold", color=INK, **LITERAL)
    ax.set_xlabel(xlabel, fontsize=10, color=INK, **LITERAL)
    ax.set_ylabel(ylabel, fontsize=10, color=INK, **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["bottom", "left"]].set_color(GREY)
    ax.tick_params(which="both", labelsize=9, color=GREY, labelcolor=INK)
    ax.grid(color=FAINT, linewidth=0.8)
    ax.set_axisbelow(True)
    return ax


def next_colour(ax: Axes) -> str:
    """The colour of a new series, so that several calls can share one axes."""
    return colour(sum(line.get_gid() == "series" for line in ax.get_lines()))


def legend(ax: Axes, place: str = "best", handles: Sequence[Any] | None = None) -> None:
    """Draw the legend at one of Matplotlib's places, "outside" to the right, or "below"."""
    options: dict[str, Any] = {"loc": place}
    if place == "outside":
        options = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "borderaxespad": 0}
    shown = handles or ax.get_legend_handles_labels()[0]
    if shown and place == "below":
        longest = max(len(str(handle.get_label())) for handle in shown)
        # The drop is in inches, so that it clears the axis's label at any size.
        drop = ax.transAxes + ScaledTranslation(0, -0.5, ax.figure.dpi_scale_trans)
        options = {"loc": "upper left", "bbox_to_anchor": (0, 0), "bbox_transform": drop}
        options |= {"ncols": min(max(44 // (longest + 6), 1), 4), "borderaxespad": 0}
    if shown:
        box = ax.legend(handles=shown, fontsize=8.5, framealpha=0.85, edgecolor="none", **options)
        for text in box.get_texts():
            text.set(color=INK, **LITERAL)


def log_ticks(axis: Axis) -> None:
    """Label a logarithmic axis, once its limits are set, with a few plain numbers."""
    low, high = sorted(axis.get_view_interval())
    if high / low < 1e4:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 300 else (1, 3)))
    else:
        axis.set_major_locator(LogLocator(numticks=7))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())
    axis.set_tick_params(which="minor", length=0)
