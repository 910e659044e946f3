"""Tables that are already in memory, as Polars frames."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from oddsmith.sources.cluster import is_dask
from oddsmith.tables.reading.labels import number_text
from oddsmith.tables.reading.table import column_names


def to_polars(data: Any) -> pl.DataFrame:
    """A pandas, Polars or Arrow table, a dict of columns or of one row, or a list of rows."""
    if is_dask(data):
        raise ValueError(
            "this needs its rows in memory, and a Dask frame's are not; pass frame.compute(), "
            "or a sample of it"
        )
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, Mapping):
        single = all(np.ndim(v) == 0 and not isinstance(v, range) for v in data.values())
        return _joined(list(data), [[value] if single else value for value in data.values()])
    if isinstance(data, Sequence) and all(isinstance(row, Mapping) for row in data):
        names = list(dict.fromkeys(name for row in data for name in row))
        return _joined(names, [[row.get(name) for row in data] for name in names])
    if library(data) == "pandas" and data.ndim == 2:
        return _joined(list(data.columns), [column for _, column in data.items()])
    if library(data) == "pyarrow" and hasattr(data, "column_names"):
        return _joined(data.column_names, [_from_arrow(column) for column in data.columns])
    if isinstance(data, pl.DataFrame) or hasattr(data, "__arrow_c_stream__"):
        frame = pl.DataFrame(data)
        return _joined(frame.columns, frame.get_columns())
    raise TypeError(
        f"cannot read a {type(data).__name__} as a table; give a path, a pandas, Polars or Arrow "
        "table, or a dict of columns. Arrays go to LogisticRegressor."
    )


def library(value: object) -> str:
    """Which of pandas and pyarrow an object belongs to, if either."""
    # Asking the class avoids importing a library that the caller does not use.
    homes = [cls.__module__.partition(".")[0] for cls in type(value).__mro__]
    return next((home for home in homes if home in ("pandas", "pyarrow")), "")


def _joined(header: Sequence[object], values: Sequence[Any]) -> pl.DataFrame:
    names = column_names(header, "the table")
    columns = []
    for name, cells in zip(names, values, strict=True):
        if np.isscalar(cells) or cells is None:
            raise ValueError(f"column {name!r} is the single value {cells!r}; give one a row")
        columns.append(_series(cells).alias(name))
        if len(columns[-1]) != len(columns[0]):
            raise ValueError(
                f"column {name!r} has {len(columns[-1])} rows, but column {names[0]!r} has "
                f"{len(columns[0])}; give columns of one length"
            )
    return pl.DataFrame(columns)


def _series(cells: Any) -> pl.Series:
    if isinstance(cells, pl.Series):
        return cells
    if library(cells) == "pandas":
        return _from_pandas(cells)
    if isinstance(cells, np.ndarray) and cells.dtype.kind == "M":
        return pl.Series(cells.astype("datetime64[us]"))
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biufU":
        return pl.Series(cells.copy())
    return _from_objects(list(cells))


def _from_objects(cells: list[Any]) -> pl.Series:
    """Python values of one type keep it. Mixed ones become text, to be typed as a file's are."""
    types = set(map(type, cells)) - {type(None)}
    if types <= {str}:
        return pl.Series(cells, dtype=pl.String)
    if types <= {int, float} and (float in types or all(abs(c or 0) < 2**63 for c in cells)):
        return pl.Series(cells, dtype=pl.Float64 if float in types else pl.Int64)
    return pl.Series([_text(cell) for cell in cells], dtype=pl.String)


def _text(cell: object) -> str | None:
    if type(cell) is str:
        return cell
    if isinstance(cell, bool | np.bool_):
        return str(cell).lower()
    if isinstance(cell, float):
        return number_text(float(cell))
    return None if cell is None or str(cell) == "NaT" else str(cell)


def _from_pandas(column: Any) -> pl.Series:
    """Convert through NumPy, since pandas may be installed without Arrow."""
    import pandas as pd

    column = column if isinstance(column, pd.Series) else pd.Series(column)
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        levels = pl.Series([_text(level) for level in dtype.categories.tolist()], dtype=pl.String)
        kind = pl.Enum(levels.unique(maintain_order=True)) if dtype.ordered else pl.Categorical()
        return _gathered(levels.cast(kind), column.cat.codes.to_numpy())
    if dtype.kind == "M":
        return _series(pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy())
    if dtype.kind == "m":
        return pl.Series(column.dt.total_seconds().to_numpy() / 86_400)
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        # A copy, since the fit goes on reading its rows after the caller has changed the frame.
        return pl.Series(column.to_numpy(copy=True))
    if dtype.kind in "iuf":
        return pl.Series(column.to_numpy(np.float64, na_value=np.nan))
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:  # Lists and dicts, which matter only if the column is used.
        return pl.Series(column.tolist(), dtype=pl.Object)
    return _gathered(_from_objects(distinct.tolist()), codes)


def _gathered(distinct: pl.Series, codes: Any) -> pl.Series:
    return distinct.extend_constant(None, 1).gather(codes.astype(np.intp))


def _from_arrow(column: Any) -> pl.Series:
    series = pl.Series(column)
    if not getattr(column.type, "ordered", False):
        return series
    chunks = getattr(column, "chunks", [column])
    levels = dict.fromkeys(str(level) for chunk in chunks for level in chunk.dictionary.to_pylist())
    return series.cast(pl.String).cast(pl.Enum(list(levels)))
