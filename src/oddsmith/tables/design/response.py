"""The columns that say what happened in each row, and how much the row counts."""

from dataclasses import dataclass

import numpy as np

from oddsmith.arrays import Booleans, Floats
from oddsmith.tables.design.expressions import Expression, columns_of
from oddsmith.tables.design.outcome import target_labels, target_numbers
from oddsmith.tables.design.plan import Roles
from oddsmith.tables.design.variables import readable
from oddsmith.tables.reading import Kind, Labels, Table, labels


@dataclass(frozen=True)
class Response:
    """Every row's label (or count of successes), trials and weight.

    `empty` marks empty cells by column, and `weightless` the rows with no weight or no trials.
    """

    target: Labels | Floats
    trials: Floats | None
    weights: Floats | None
    empty: dict[str, Booleans]
    weightless: dict[str, Booleans]


def read_response(
    table: Table, name: str, target: Expression, kind: Kind, roles: Roles
) -> Response:
    """Read and check a table's target, trials, weights and clusters."""
    sizes = {n: readable(table, n, "number") for n in (roles.weights, roles.trials) if n}
    for column, values in sizes.items():
        _refuse(table, column, values < 0, "but weights and trials cannot be negative")
    trials = sizes[roles.trials] if roles.trials else None
    found: Labels | Floats
    if trials is None:
        found = target_labels(table, target, kind)
        empty = {name: found.codes < 0}
    else:
        found = target_numbers(table, target)
        wrong = (found < 0) | (found > trials) | (found % 1 > 0)
        _refuse(table, str(roles.trials), trials % 1 > 0, "but trials are whole numbers")
        reason = f"but successes are whole numbers from 0 to the trials in {roles.trials!r}"
        _refuse(table, columns_of(target)[0], wrong, reason)
        empty = {name: np.isnan(found)}
    empty |= {column: np.isnan(values) for column, values in sizes.items()}
    if roles.cluster:
        empty[roles.cluster] = labels(table, roles.cluster).codes < 0
    weightless = {column: values == 0 for column, values in sizes.items()}
    weights = sizes[roles.weights] if roles.weights else None
    return Response(found, trials, weights, empty, weightless)


def _refuse(table: Table, name: str, wrong: Booleans, reason: str) -> None:
    if wrong.any():
        raise ValueError(f"{table.cell(int(wrong.argmax()), name)}, {reason}; correct it")
