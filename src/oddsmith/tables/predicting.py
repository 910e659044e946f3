"""Scoring what a caller passes, be it a table or one dict, and warning of its problems."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from oddsmith import progress
from oddsmith.arrays import Floats
from oddsmith.errors import DataWarning, warn
from oddsmith.inference import Columns, Estimates
from oddsmith.matrices import with_intercept
from oddsmith.sources.cluster import default_client, is_dask
from oddsmith.sources.store import Store
from oddsmith.tables.budget import Budget
from oddsmith.tables.design import Problem, Unseen
from oddsmith.tables.reading import ReadOptions, Table, read_table
from oddsmith.tables.scoring import Scored, Scorer, account, merged

R = TypeVar("R")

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


class Account(NamedTuple):
    """What there is to say of some scored tables."""

    problems: list[Problem]
    notes: list[str]
    unscored: int
    total: int

    @staticmethod
    def of(table: Table, scored: Scored) -> "Account":
        first = scored.scores if scored.scores.ndim == 1 else scored.scores[:, 0]
        unscored = int(np.count_nonzero(np.isnan(first))) if scored.problems else 0
        return Account(scored.problems, list(table.notes), unscored, len(table))

    def merge(self, later: "Account") -> "Account":
        return Account(
            merged(self.problems + later.problems),
            list(dict.fromkeys(self.notes + later.notes)),
            self.unscored + later.unscored,
            self.total + later.total,
        )

    def warn(self) -> None:
        for note in self.notes:
            warn(note, DataWarning)
        _warn_of(self.problems, self.unscored, self.total)


def read_options(reading: dict[str, Any], labelled: bool = True) -> ReadOptions:
    """A caller's keyword arguments, apart from `memory`."""
    chosen = {name: value for name, value in reading.items() if name != "memory"}
    return ReadOptions(**chosen, keep_blank_rows=not labelled)


def over_tables(
    new: Any,
    reading: dict[str, Any],
    labelled: bool,
    function: Callable[[Table], R],
    combine: Callable[[R, R], R],
) -> R:
    """`function` of a table, of each batch of a large file, or of each partition, combined."""
    options = read_options(reading, labelled)
    if is_dask(new):
        from oddsmith.tables.dask_frames import DaskFrame

        frame = DaskFrame(new, options, default_client())
        new = frame.tables(frame.names)
    with progress.watching("Scoring"):
        if isinstance(new, Store):
            return new.map_reduce(function, combine)
        return reduce(combine, map(function, Budget.of(reading.get("memory")).tables(new, options)))


def outputs(
    scorer: Scorer, new: Any, unseen: Unseen, reading: dict[str, Any], link: Callable[[Any], Any]
) -> Any:
    """`link` of the scores of a table's rows or of the one row; lazy for a Dask frame."""
    if (row := as_row(new)) is not None:
        scores, problems = scorer.score_row(row, unseen, read_options(reading) if reading else None)
        if problems:
            _warn_of(problems, 1, 1)
        return link(scores)

    def score(table: Table) -> tuple[list[Floats], Account]:
        scored = scorer.score(table, unseen)
        return [scored.scores], Account.of(table, scored)

    if is_dask(new):
        from oddsmith.tables.dask_frames import DaskFrame

        def warned(table: Table) -> Floats:
            (scores,), told = score(table)
            told.warn()
            return scores

        return DaskFrame(new, read_options(reading), None).lazily(warned, link)
    parts, told = over_tables(
        new, reading, False, score, lambda a, b: (a[0] + b[0], a[1].merge(b[1]))
    )
    told.warn()
    return link(parts[0] if len(parts) == 1 else np.concatenate(parts))


def score_table(
    scorer: Scorer, new: Any, unseen: Unseen, reading: dict[str, Any], labelled: bool = False
) -> Scored:
    """The scores of a table that is read whole, with its encoded rows."""
    options = read_options(reading, labelled)
    if not Budget.of(reading.get("memory")).holds(new, options):
        raise ValueError(
            f"intervals and calibration need their rows in memory, and {new} does not fit; "
            "give a sample of it"
        )
    table = read_table(new, options)
    scored = scorer.score(table, unseen, labelled)
    Account.of(table, scored).warn()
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
