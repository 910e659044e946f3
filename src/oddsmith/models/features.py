"""A caller's X, in any accepted form, as a block with the names of its columns."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oddsmith.arrays import Array
from oddsmith.errors import listing
from oddsmith.matrices import Block, Dense, Sparse
from oddsmith.sources.source import row_spans

Names = list[str] | None


def as_block(X: Any, wanted: Names = None) -> tuple[Block, Names]:
    """X as a block that shares its memory where it can. Named columns are put in `wanted` order."""
    block, names, single = as_rows(X, wanted)
    if single:
        raise ValueError(
            f"X must have two dimensions, not shape ({block.shape[1]},); "
            "for a single feature use X.reshape(-1, 1)"
        )
    return block, names


def as_rows(X: Any, wanted: Names = None) -> tuple[Block, Names, bool]:
    """Like `as_block`, but X may be one row, which the last result then says."""
    names = None
    if type(X) is not np.ndarray:
        if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X):
            return _sparse(X.reshape(1, -1) if X.ndim == 1 else X), None, X.ndim == 1
        if hasattr(X, "columns"):
            X, names = plain_frame(X, wanted) or _frame_values(X, wanted)
        elif wanted is not None and hasattr(X, "keys"):
            X = _named_row(X, wanted)
    values = _numbers(X)
    if values.ndim not in (1, 2):
        raise ValueError(f"X must be a matrix of rows and columns, but its shape is {values.shape}")
    if values.ndim == 2:
        return Dense(values), names, False
    return Dense(values.reshape(min(values.size, 1), values.size)), names, values.size > 0


def plain_frame(X: Any, wanted: Names = None) -> tuple[Array, Names] | None:
    """A pandas frame's values and names, if they are numbers that need no matching or casting."""
    if "pandas" not in sys.modules or type(X) is not sys.modules["pandas"].DataFrame:
        return None
    names = X.columns.tolist()
    if wanted not in (None, names) or {*map(type, names)} != {str} or len({*names}) < len(names):
        return None
    values = X.to_numpy()
    return (values, names) if values.dtype.kind in "fiub" else None


def _frame_values(X: Any, wanted: Names) -> tuple[Array, Names]:
    import narwhals as nw

    frame = nw.from_native(X, eager_only=True)
    names = frame.columns if all(isinstance(name, str) for name in frame.columns) else None
    if wanted is not None and names is not None and names != wanted:
        require_names(names, wanted)
        frame, names = frame.select(wanted), wanted
    values = frame.to_numpy()
    # Polars turns a date beside numbers into a number, where pandas gives objects.
    if values.dtype.kind not in "fiub" or not frame.implementation.is_pandas():
        for name, dtype in frame.schema.items():
            if not (dtype.is_numeric() or dtype in (nw.Boolean, nw.Object)):
                raise ValueError(
                    f"column {name!r} of X holds {dtype}, not numbers; od.fit takes tables "
                    "with text and dates"
                )
    if values.dtype.kind not in "fiub":
        values = frame.select(nw.all().cast(nw.Float64)).to_numpy()
    return values, names


def _named_row(row: Mapping[str, Any], wanted: list[str]) -> list[Any]:
    require_names(list(row.keys()), wanted)
    return [row[name] for name in wanted]


def require_names(found: Sequence[str], wanted: list[str]) -> None:
    present = set(found)
    if missing := [name for name in wanted if name not in present]:
        raise ValueError(
            f"X lacks the fitted column(s) {listing(missing)}; it has {listing(found)}"
        )


def _numbers(X: Any) -> Array:
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    try:
        values = np.asarray(X)
    except ValueError:
        _refuse_ragged(X)
        raise
    if values.dtype.kind in "fiub":
        return values
    if values.dtype.kind == "O" and values.ndim == 1:
        _refuse_ragged(values)
    cells = np.atleast_2d(np.asarray(X, dtype=object if values.dtype.kind in "US" else None))
    for place, cell in np.ndenumerate(cells):
        if cell is not None and (
            isinstance(cell, str | bytes | complex)
            or not hasattr(cell, "__float__")
            or values.dtype.kind in "mMc"
        ):
            raise ValueError(
                f"X has {cell!r} at row {place[0]}, column {place[1]}, which is not a real "
                "number; od.fit takes tables with text and dates"
            )
    return values.astype(np.float64)


def _refuse_ragged(rows: Any) -> None:
    lengths = [np.size(row) for row in rows]
    for row, length in enumerate(lengths):
        if length != lengths[0]:
            raise ValueError(
                f"X is ragged: row {row} has {length} values, but row 0 has {lengths[0]}"
            )


def _sparse(X: Any) -> Block:
    from scipy import sparse

    if X.dtype.kind not in "fiub":
        raise ValueError(f"X holds {X.dtype} values; it must hold real numbers")
    if X.dtype != np.float64:
        # Converting first keeps repeated entries of a narrow type from overflowing as they add up.
        # SciPy may sort in place while it converts, hence the copy.
        X = X.copy().astype(np.float64)
    return Sparse(sparse.csr_array(X))


def require_finite(block: Block, names: Names = None, first_row: int = 0) -> None:
    """Raise an error that names the first value that is NaN or infinite, if there is one."""
    for span in row_spans(block):
        part = block.rows(span).loaded()
        if np.isfinite(part.matmul(np.full(part.shape[1], 1e-30))).all():
            continue
        entries = part.to_sparse().tocoo()
        first = np.flatnonzero(~np.isfinite(entries.data))[0]
        row, column = first_row + span.start + entries.row[first], entries.col[first]
        value, name = entries.data[first], "" if names is None else f" ({names[column]!r})"
        raise ValueError(
            f"X has {'NaN' if np.isnan(value) else value} at row {row}, column {column}{name}; "
            "every value must be finite, so drop the row or fill the value in"
        )
