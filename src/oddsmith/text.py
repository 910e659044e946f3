"""Users' text and numbers, made fit for a terminal."""

from collections.abc import Sequence
from math import inf, isnan
from shutil import get_terminal_size
from textwrap import wrap
from unicodedata import combining, east_asian_width

_PROSE_WIDTH = 88


def printable(text: object) -> str:
    """The text with control and direction characters written as escapes."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def text_width(text: str) -> int:
    """The cells that the text takes in a terminal."""
    if text.isascii():
        return len(text)
    return sum(0 if combining(c) else 1 + (east_asian_width(c) in "WF") for c in text)


def line_width(most: int) -> int:
    """The terminal's width, from 40 to `most`."""
    return max(min(get_terminal_size((most, 0)).columns, most), 40)


def paragraphs(texts: Sequence[str]) -> list[str]:
    """The lines of the texts, each wrapped with a hanging indent."""
    return [
        line
        for text in texts
        for line in wrap(
            printable(text),
            line_width(_PROSE_WIDTH),
            subsequent_indent="  ",
            break_on_hyphens=False,
        )
    ]


def number(value: float | None) -> str:
    """About four significant digits in at most ten characters; nothing for a missing value."""
    if value is None or isnan(value):
        return ""
    size = abs(value)
    if size in (0, inf):
        return f"{value + 0:g}"
    if not 1e-3 <= size < 1e6:
        return f"{value:.2e}"
    return f"{value:.{5 if size < 0.1 else 4 if size < 100 else 1}f}"


def ratio(value: float | None) -> str:
    """An odds ratio. One very near 1, as for a unit of money, keeps the digits that matter."""
    return f"{value:.6f}" if value is not None and 0 < abs(value - 1) < 1e-3 else number(value)
