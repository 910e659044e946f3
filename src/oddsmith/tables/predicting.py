"""Scoring what a caller passes, be it a table or one dict, and warning of its problems."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from oddsmith.errors import DataWarning, warn
from oddsmith.inference import Columns, Estimates
from oddsmith.matrices import with_intercept
from oddsmith.tables.design import Problem, Unseen
from oddsmith.tables.reading import ReadOptions, read_table
from oddsmith.tables.scoring import Scored, Scorer, account

_CELLS = frozenset([float, int, str, bool, type(None)])


def as_row(new: Any) -> Mapping[str, Any] | None:
    """The one row that a dict of cells or a pandas Series is, or None for a table."""
    if type(new) is dict and _CELLS.issuperset(map(type, new.values())):
        return new
    if type(new).__name__ == "Series" and hasattr(new, "iloc"):
        return dict(new.items())
    if not isinstance(new, Mapping):
        return None
    cells = (isinstance(cell, str) or not hasattr(cell, "__len__") for cell in new.values())
    return new if all(cells) else None


def scores_of(scorer: Scorer, new: Any, unseen: Unseen, reading: dict[str, Any]) -> Any:
    """The scores of a table's rows, or of the one row."""
    row = as_row(new)
    if row is None:
        return score_table(scorer, new, unseen, reading).scores
    scores, problems = scorer.score_row(row, unseen, ReadOptions(**reading) if reading else None)
    if problems:
        _warn_of(problems, 1, 1)
    return scores


def score_table(
    scorer: Scorer, new: Any, unseen: Unseen, reading: dict[str, Any], labelled: bool = False
) -> Scored:
    table = read_table(new, ReadOptions(**reading, keep_blank_rows=not labelled))
    scored = scorer.score(table, unseen, labelled)
    for note in table.notes:
        warn(note, DataWarning)
    if scored.problems:
        first = scored.scores if scorer.is_binary else scored.scores[:, 0]
        _warn_of(scored.problems, int(np.isnan(first).sum()), len(table))
    return scored


def _warn_of(problems: list[Problem], unscored: int, total: int) -> None:
    # Filling empty cells is what the caller asked of the model, on every call.
    if problems := [problem for problem in problems if problem.cause != "filled"]:
        warn(" ".join(account(problems, unscored, total)), DataWarning)


def intervals(scorer: Scorer, estimates: Estimates, scored: Scored, level: float) -> Columns:
    """Each row's probability with its interval. Rows that cannot be scored keep their places."""
    encoded, count = scored.encoded, len(scored.scores)
    if scorer.corrections and not scorer.is_binary:
        raise ValueError("a corrected multiclass model has no intervals; use the model as fitted")
    block = with_intercept(encoded.block) if scorer.design.intercept else encoded.block
    found = estimates.predict_interval(block, encoded.offset, level)
    width = 1 if scorer.is_binary else len(scorer.classes)
    table: Columns = {}
    if not scorer.is_binary:
        table = {"row": np.arange(count).repeat(width), "class": scorer.classes * count}
    for name in ("probability", "conf_low", "conf_high", "logit", "std_error"):
        values, spread = found[name], np.full((count, width), np.nan)
        if name not in ("logit", "std_error") and len(values):
            for correction in scorer.corrections:
                values = correction.transform(values)
        spread[encoded.rows] = values.reshape(-1, width)
        table[name] = spread.ravel()
    ends = table["conf_low"], table["conf_high"]
    return table | {"conf_low": np.minimum(*ends), "conf_high": np.maximum(*ends)}
