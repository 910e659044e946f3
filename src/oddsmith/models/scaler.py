"""Scaling that is learned from training rows and then frozen."""

from typing import Any, Self

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.errors import NotFittedError
from oddsmith.matrices import Block, Sparse
from oddsmith.models import targets
from oddsmith.models.features import as_block, as_rows, require_finite
from oddsmith.sources import Batch, Source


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
        block, names = as_block(X)
        targets.require_shape(block)
        with np.errstate(invalid="ignore"):
            require_finite(block, names)
        weights = targets.row_weights(sample_weight, block.shape[0])
        weights = np.ones(block.shape[0]) if weights is None else weights
        if not weights.any():
            raise ValueError("every row has weight zero; a mean needs some weight")
        source = Source.of(Batch(block, weights / weights.sum()))
        mean = source.map_reduce(lambda batch: batch.matrix.rmatmul(batch.labels))
        # Moments about a first estimate keep their digits; a column of mostly zeros needs none.
        center = mean
        if isinstance(block, Sparse):
            filled = np.bincount(block.matrix.indices, minlength=len(mean)) > block.shape[0] / 2
            center = np.where(filled, mean, 0.0)

        def moments(batch: Batch) -> tuple[Floats, Floats]:
            matrix = batch.matrix.shifted(center).loaded()
            return matrix.rmatmul(batch.labels), matrix.gram_diagonal(batch.labels)

        with np.errstate(over="ignore"):
            first, second = source.map_reduce(moments)
        if np.isinf(second).any():
            raise OverflowError(
                f"the variance of column {second.argmax()} overflows; divide it by a power of ten"
            )
        variance = second - first**2
        self.scale_ = np.sqrt(np.where(variance > 1e-13 * second, variance, 1.0))
        self.mean_, self.feature_names_in_ = center + first, names
        return self

    def transform(self, X: Any) -> Any:
        """A scaled copy of one row or a matrix."""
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
        block, single = self._checked(X)
        if isinstance(block, Sparse):
            return block.matrix.multiply(self.scale_).tocsr()
        original = block.to_dense() * self.scale_ + self.mean_
        return original[0] if single else original

    def _checked(self, X: Any) -> tuple[Block, bool]:
        if not hasattr(self, "mean_"):
            raise NotFittedError("this StandardScaler is not fitted; call fit first")
        block, names, single = as_rows(X, self.feature_names_in_)
        if block.shape[1] != len(self.mean_):
            raise ValueError(
                f"X has {block.shape[1]} features, but the scaler has {len(self.mean_)}"
            )
        with np.errstate(invalid="ignore"):
            require_finite(block, names)
        return block, single
