"""Numbers as a reader wants them."""

from collections.abc import Sequence
from math import exp, floor, isfinite, isnan, log10

from oddsmith.plots.style import shorten


def percent(share: float) -> str:
    if isnan(share):
        return "n/a"
    if 0 < share < 0.01:
        return f"{100 * share:.2g}%"
    return "over 99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def decimal(value: float, places: int = 3) -> str:
    if not isfinite(value):
        return "n/a" if isnan(value) else "∞"
    return f"{round(value, places) + 0:.{places}f}" if abs(value) < 1e4 else f"{value:.3g}"


def amount(weight: float) -> str:
    """A count, or a sum of weights."""
    return f"{weight:,.0f}" if weight % 1 == 0 or weight >= 100 else f"{weight:.3g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def p_value(value: float) -> str:
    return "" if isnan(value) else "<0.001" if value < 0.001 else f"{value:.3f}"


def ratio(log_odds: float) -> str:
    """An odds ratio, with enough digits to tell it from 1."""
    if abs(log_odds) > 700:
        return "∞" if log_odds > 0 else "0"
    value = exp(log_odds)
    if abs(log_odds) > 2.3:
        return (
            f"{value:,.0f}" if 100 <= value < 1e6 else f"{value:#.{3 if 1 < value < 100 else 2}g}"
        )
    places = 2 if not log_odds else min(max(2, -floor(log10(abs(log_odds)))), 4)
    return f"{value:.{places}f}"


def some(names: Sequence[str], most: int = 4) -> str:
    """Such as "a, b and c", or "a, b and 12 more"."""
    shown = [shorten(name, 60) for name in names[:most]]
    shown += [f"{len(names) - most:,} more"] * (len(names) > most)
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
