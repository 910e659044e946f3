"""Result tables. Inside the package they are dicts of columns, where NaN means no value."""

from math import isfinite
from typing import Any, TypeAlias

import numpy as np

Columns: TypeAlias = dict[str, Any]
"""Columns of one length, by name: arrays of numbers, or lists of labels."""


def to_frame(columns: Columns, pandas: bool = False) -> Any:
    """A Polars frame with nulls for missing values, or a pandas frame."""
    if pandas:
        from pandas import DataFrame

        return DataFrame(columns)
    import polars as pl

    return pl.DataFrame(columns, nan_to_null=True)


def to_records(columns: Columns) -> list[dict[str, Any]]:
    """One dict for each row, fit for JSON: None stands for every number that is not finite."""
    lists = [part.tolist() if isinstance(part, np.ndarray) else part for part in columns.values()]
    return [
        {
            name: None if isinstance(value, float) and not isfinite(value) else value
            for name, value in zip(columns, row, strict=True)
        }
        for row in zip(*lists, strict=True)
    ]
