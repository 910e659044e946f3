"""One face for the arrays, sparse matrices and data frames that models predict from."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import narwhals as nw
import numpy as np

from oddsmith.arrays import Array, Floats, Integers
from oddsmith.errors import listing


def is_table_model(model: Any) -> bool:
    """Whether `od.fit` or `od.load` gave the model. Plots lie below tables, so cannot import it."""
    return hasattr(type(model), "effect_curve")


def predictor(model: Any) -> Callable[[Any], Floats]:
    """A function from rows to P(y = 1), or to a column for each of three or more classes."""
    function = getattr(model, "predict_proba", model)
    if not callable(function):
        raise TypeError(
            "model must have predict_proba, or be a function from rows to probabilities"
        )

    def predict(rows: Any) -> Floats:
        p = np.asarray(function(rows), dtype=np.float64)
        return p[:, 1] if p.shape[1:] == (2,) else p

    return predict


def class_names(model: Any, count: int) -> list[Any]:
    return list(getattr(model, "classes_", range(count)))


class Features:
    """Rows of features, whose columns can be read and replaced without changing the original."""

    def __init__(self, data: Any) -> None:
        frame = nw.from_native(data, eager_only=True, pass_through=True)
        self._is_frame, self._is_sparse = isinstance(frame, nw.DataFrame), hasattr(data, "tocsr")
        self._data: Any = frame
        if not self._is_frame:
            self._data = data.tocsr() if self._is_sparse else np.asarray(data)
        self.shape: tuple[int, ...] = self._data.shape
        if len(self.shape) != 2 or not self.shape[0]:
            raise ValueError(f"the data have shape {self.shape}; they need rows and columns")

    def position(self, feature: str | int) -> int:
        names = self._data.columns if self._is_frame else []
        if feature in names:
            return int(names.index(feature))
        if isinstance(feature, Integral) and 0 <= int(feature) < self.shape[1]:
            return int(feature)
        known = listing(names) if names else f"numbered 0 to {self.shape[1] - 1}"
        raise ValueError(f"there is no column {feature!r}; the columns are {known}")

    def name(self, column: int) -> str:
        return str(self._data.columns[column]) if self._is_frame else f"column {column}"

    def column(self, column: int) -> tuple[Array, Integers]:
        """The column's values that are not missing, and their rows."""
        if self._is_frame:
            series = self._data.get_column(self._data.columns[column])
            values, rows = (
                series.drop_nulls().to_numpy(),
                np.flatnonzero(~series.is_null().to_numpy()),
            )
        else:
            values = self._data[:, [column]]
            values = (values.toarray() if self._is_sparse else values).ravel()
            rows = np.arange(len(values))
        present = np.isfinite(values) if values.dtype.kind == "f" else slice(None)
        return values[present], rows[present]

    def with_values(self, rows: Integers, values: dict[int, Array]) -> Any:
        """The given rows, of the original type, with some columns replaced by numbers."""
        part = self._data[rows]
        if self._is_frame:
            backend = nw.get_native_namespace(part)
            series = [nw.new_series(part.columns[c], v, backend=backend) for c, v in values.items()]
            return part.with_columns(*series).to_native()
        part = part.astype(np.float64).tolil() if self._is_sparse else part.astype(np.float64)
        for column, numbers in values.items():
            part[:, [column]] = numbers[:, None]
        return part.tocsr() if self._is_sparse else part

    def with_cell(self, rows: Integers, column: int, source: int) -> Any:
        """The given rows, all with row `source`'s value in `column`, which keeps its type."""
        if not self._is_frame:
            return self.with_values(rows, {column: np.full(len(rows), self._data[source, column])})
        cells = self._data.get_column(self._data.columns[column])[np.full(len(rows), source)]
        return self._data[rows].with_columns(cells).to_native()
