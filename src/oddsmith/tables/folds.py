"""Folds of a table's rows that keep each cluster together."""

from typing import Any

import numpy as np

from oddsmith.arrays import Integers
from oddsmith.checks import refuse_outside_memory
from oddsmith.tables.design import Design
from oddsmith.tables.reading import Table
from oddsmith.tables.storage import Prepared, TrainingRows, group_codes, used_rows

FOLDS = 5
_MOST_NAMED_FOLDS = 20


def table_folds(rows: TrainingRows, prepared: Prepared, design: Design, cv: Any, seed: int) -> Any:
    """`cv` as the array models take it.

    A column's values are the folds if they are few. Many values, or the model's clusters, are
    groups that are dealt to the folds whole, since a group on both sides would leak.
    """
    is_count = isinstance(cv, int | np.integer)
    column = cv if isinstance(cv, str) else design.roles.cluster if is_count else None
    if column is None:
        return cv
    table, used = in_memory(rows, f"making folds from column {column!r}"), used_rows(prepared)
    groups = group_codes(table, used, column)
    found = int(groups.max()) + 1
    count = min(cv, found) if is_count else found if found <= _MOST_NAMED_FOLDS else FOLDS
    if count < 2:
        raise ValueError(
            f"cv is {cv!r} and column {column!r} has {found} distinct value(s); "
            "cross-validation needs at least two folds"
        )
    folds: Integers = np.full(len(table), 0)
    folds[used] = (np.random.default_rng(seed).permutation(found) % count)[groups]
    return folds


def in_memory(rows: TrainingRows, subject: str) -> Table:
    """The whole table, for work that cannot do without it."""
    if rows.whole is None:
        refuse_outside_memory(subject, "use held-out rows, or fit a sample that is small enough")
    return rows.whole
