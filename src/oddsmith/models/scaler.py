"""Scaling that is learned from training rows and then frozen."""

from typing import Any, Self

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.errors import NotFittedError
from oddsmith.matrices import Block, Sparse
from oddsmith.models import targets
from oddsmith.models.features import Names, as_block, as_rows, require_finite
from oddsmith.models.moments import column_moments
from oddsmith.sources import Batch, Source
from oddsmith.sources.cluster import is_dask


class StandardScaler:
    """Subtracts each column's mean and divides by its standard deviation (over n, not n - 1).

    Fits need no scaling; it serves to give a penalty the same meaning for every column.
    A constant column is only centred. Sparse data are only divided, so that they stay sparse.

    Attributes
    ----------
    mean_, scale_ : arrays of length d

    Examples
    --------
    >>> StandardScaler().fit([[1.0], [3.0]]).transform([[2.0], [5.0]]).tolist()
    [[0.0], [3.0]]
    """

    mean_: Floats
    scale_: Floats
    feature_names_in_: list[str] | None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the means and deviations. `y` is ignored."""
        source, names = (_lazy_rows if is_dask(X) else _rows)(X, sample_weight)
        total, sums, filled = source.map_reduce(_sums) if source.n_rows else (0.0, 0.0, 0.0)
        if not total:
            raise ValueError("every row has weight zero; a mean needs some weight")
        # Moments about a first estimate keep their digits; a column of mostly zeros needs none.
        center = np.where(filled > source.n_rows / 2, sums / total, 0.0)
        with np.errstate(over="ignore"):
            moments = column_moments(source, total, center)
        if np.isinf(moments.squares).any():
            column = moments.squares.argmax()
            raise OverflowError(
                f"the variance of column {column} overflows; divide it by a power of ten"
            )
        self.scale_ = np.where(moments.spreads > 0, moments.spreads, 1.0)
        self.mean_, self.feature_names_in_ = center + moments.means, names
        return self

    def transform(self, X: Any) -> Any:
        """A scaled copy of one row or a matrix; lazy for a Dask array."""
        if is_dask(X):
            return (self._checked_lazily(X) - self.mean_) / self.scale_
        block, single = self._checked(X)
        if isinstance(block, Sparse):
            return block.matrix.multiply(1 / self.scale_).tocsr()
        scaled = block.to_dense() - self.mean_
        scaled /= self.scale_
        return scaled[0] if single else scaled

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        return self.fit(X, y, sample_weight).transform(X)

    def inverse_transform(self, X: Any) -> Any:
        """Scaled values in their original units."""
        if is_dask(X):
            return self._checked_lazily(X) * self.scale_ + self.mean_
        block, single = self._checked(X)
        if isinstance(block, Sparse):
            return block.matrix.multiply(self.scale_).tocsr()
        original = block.to_dense() * self.scale_ + self.mean_
        return original[0] if single else original

    def _checked(self, X: Any) -> tuple[Block, bool]:
        self._require_fit()
        block, names, single = as_rows(X, self.feature_names_in_)
        self._require_width(block.shape[1])
        with np.errstate(invalid="ignore"):
            require_finite(block, names)
        return block, single

    def _checked_lazily(self, X: Any) -> Any:
        from oddsmith.models.dask_arrays import by_rows

        self._require_fit()
        X = by_rows(X, self.feature_names_in_, sized=False)[0]
        self._require_width(X.shape[1])
        if not isinstance(X._meta, np.ndarray):
            raise ValueError("a Dask array of sparse chunks would turn dense; divide it by scale_")
        return X

    def _require_fit(self) -> None:
        if not hasattr(self, "mean_"):
            raise NotFittedError("this StandardScaler is not fitted; call fit first")

    def _require_width(self, width: int) -> None:
        if width != len(self.mean_):
            raise ValueError(f"X has {width} features, but the scaler has {len(self.mean_)}")


def _rows(X: Any, sample_weight: Any) -> tuple[Source, Names]:
    block, names = as_block(X)
    targets.require_shape(block)
    with np.errstate(invalid="ignore"):
        require_finite(block, names)
    weights = targets.row_weights(sample_weight, block.shape[0])
    return Source.of(Batch(block, np.zeros(block.shape[0]), weights)), names


def _lazy_rows(X: Any, sample_weight: Any) -> tuple[Source, Names]:
    import dask.array as da

    from oddsmith.models.dask_arrays import by_rows, dask_training, explain

    X, names = by_rows(X)
    labels = da.zeros(len(X), chunks=X.chunks[:1])
    source = dask_training(X, labels, sample_weight, None, None, False, False, None, None).source
    with np.errstate(invalid="ignore"):
        explain(source, names)
    return source, names


def _sums(batch: Batch) -> tuple[float, Floats, Any]:
    """The rows' weight, each column's weighted sum, and its count of stored values."""
    matrix, weights = batch.matrix, batch.row_weights
    filled: Any = matrix.shape[0]
    if isinstance(matrix, Sparse):
        filled = np.bincount(matrix.matrix.indices, minlength=matrix.shape[1])
    return float(weights.sum()), matrix.rmatmul(weights), filled
