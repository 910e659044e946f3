"""Rows held in a NumPy array."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from oddsmith.arrays import Array, Floats, Integers
from oddsmith.matrices.block import Block


class Dense(Block):
    """A view of a two-dimensional array of any real type and layout.

    The array is not copied. Conversion to `dtype` and the subtraction of `centers` happen on
    each use, which costs little memory as long as the block has few rows.
    """

    def __init__(
        self, values: Array, centers: Floats | None = None, dtype: type = np.float64
    ) -> None:
        self.values = values
        self.centers = centers
        self.dtype = dtype
        self.shape = values.shape
        self.is_column_major = values.strides[0] < values.strides[1]
        # BLAS needs neighbours along one axis at least.
        self._ready = (
            centers is None and values.dtype == dtype and values.itemsize in values.strides
        )
        self._single: Dense | None = None

    @property
    def entries(self) -> int:
        return self.values.size

    def to_dense(self) -> Floats:
        if self._ready:
            return self.values
        values: Floats = self.values.astype(self.dtype)
        if self.centers is not None:
            values -= self.centers
        return values

    def matmul(self, coefficients: Floats) -> Floats:
        return _product(coefficients.astype(self.dtype, copy=False), self.to_dense().T)

    def rmatmul(self, values: Floats) -> Floats:
        return _product(values.astype(self.dtype, copy=False), self.to_dense())

    def gram(self, weights: Floats) -> Floats:
        values, roots = self.to_dense(), np.sqrt(weights, dtype=self.dtype)
        # On short rows, `einsum` scales faster than broadcasting does.
        by_rows = values.flags.c_contiguous
        scaled = np.einsum("ij,i->ij", values, roots) if by_rows else values * roots[:, None]
        return _product(scaled.T, scaled)

    def gram_diagonal(self, weights: Floats) -> Floats:
        return _product(weights.astype(self.dtype, copy=False), np.square(self.to_dense()))

    def rows(self, index: Integers | slice) -> "Dense":
        values = self.values
        if isinstance(index, slice) or not values.flags.f_contiguous or index.dtype.kind == "b":
            return Dense(values[index], self.centers, self.dtype)
        picked = values.T.take(index, axis=1).T
        return Dense(picked, self.centers, self.dtype)

    def columns(self, index: Integers) -> "Dense":
        if len(index) == self.shape[1]:
            return self
        centers = None if self.centers is None else self.centers[index]
        values = self.values
        picked = values.take(index, axis=1) if values.flags.c_contiguous else values[:, index]
        return Dense(picked, centers, self.dtype)

    def to_sparse(self) -> Any:
        from scipy import sparse

        return sparse.csr_array(self.to_dense())

    @classmethod
    def stack(cls, blocks: Sequence[Self]) -> "Dense":
        return Dense(np.concatenate([block.values for block in blocks]), blocks[0].centers)

    def shifted(self, centers: Floats) -> "Dense":
        if not centers.any():
            return self
        return Dense(self.values, centers if self.centers is None else self.centers + centers)

    def loaded(self) -> "Dense":
        return self if self._ready else Dense(self.to_dense(), dtype=self.dtype)

    def rounded(self, keep: bool = False) -> "Dense":
        if self._single is not None:
            return self._single
        values = self.values if self.centers is None else self.to_dense()
        single = Dense(values.astype(np.float32, copy=False), dtype=np.float32)
        self._single = single if keep else None
        return single


def _product(left: Floats, right: Floats) -> Floats:
    # `dot` always releases the interpreter lock, but copies an operand that has gaps.
    product: Floats = left.dot(right) if right.flags.forc else left @ right
    return product
