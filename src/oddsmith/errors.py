"""The package's own errors and warnings."""

import sys
import warnings
from collections.abc import Sequence
from typing import Any


class NotFittedError(ValueError, AttributeError):
    """A model was used before it was fitted."""


class ConvergenceWarning(UserWarning):
    """A fit stopped before it reached the optimum."""


class DataWarning(UserWarning):
    """The data needed a decision that the caller should know of."""


class SeparationError(ValueError):
    """The classes are separated, so no finite optimum exists.

    Attributes
    ----------
    kind : {"complete", "quasi"}
    columns : list
        The columns responsible: names where the data have them, else zero-based positions.
    """

    def __init__(self, kind: str, columns: Sequence[Any]) -> None:
        super().__init__(kind, columns)
        self.kind = kind
        self.columns = list(columns)

    @property
    def finding(self) -> str:
        """What was found, without the remedies."""
        noun = "column" if len(self.columns) == 1 else "columns"
        rows = "every row" if self.kind == "complete" else "some rows"
        degree = "complete" if self.kind == "complete" else "quasi-complete"
        return (
            f"{degree} separation: the outcome of {rows} is predicted without error by "
            f"{noun} {listing(self.columns)}, so no finite maximum-likelihood estimate exists"
        )

    def __str__(self) -> str:
        return (
            f'{self.finding}. Use penalty="firth" (binary outcomes) or a positive penalty, merge '
            "rare levels, or remove a column that gives the outcome away."
        )


def warn(message: str, category: type[Warning]) -> None:
    """Warn, pointing at the first caller outside this package."""
    frame: Any = sys._getframe()
    level = 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("oddsmith."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def listing(items: Sequence[Any], most: int = 8) -> str:
    """Quote the first few of `items` for a message, and count the rest."""
    shown = ", ".join(repr(str(i)) if isinstance(i, str) else str(i) for i in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"
