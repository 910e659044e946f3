"""Rows held in a NumPy array."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from oddsmith.arrays import Array, Floats, Integers, spans
from oddsmith.matrices.block import Block

_CACHED_BYTES = 1 << 19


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
        values = self.to_dense()
        left: Floats = coefficients.astype(self.dtype, copy=False)
        if left.ndim == 1 or not (height := _slab_height(values, len(left))):
            return _product(left, values.T)
        scores: Floats = np.empty((len(left), len(values)), self.dtype)
        slabs, rest = _slabs(values, height)
        slab_scores, rest_scores = _slabs(scores.T, height)
        np.matmul(np.ascontiguousarray(left), slabs.mT, out=slab_scores.mT)
        rest_scores.T[:] = _product(left, rest.T)
        return scores

    def rmatmul(self, values: Floats) -> Floats:
        own = self.to_dense()
        left: Floats = values.astype(self.dtype, copy=False)
        if left.ndim == 1 or not (height := _slab_height(own, len(left))):
            return _product(left, own)
        slabs, rest = _slabs(own, height)
        slab_left, rest_left = _slabs(np.ascontiguousarray(left).T, height)
        total: Floats = np.matmul(slab_left.mT, slabs).sum(axis=0) + _product(rest_left.T, rest)
        return total

    def gram(self, weights: Floats) -> Floats:
        if self.entries * weights.itemsize > _CACHED_BYTES:
            return self.gram_and_sums(weights)[0]
        scaled = _scaled(self.to_dense(), self._roots(weights))
        return _product(scaled.T, scaled)

    def gram_and_sums(self, weights: Floats) -> tuple[Floats, Floats]:
        values, roots, width = self.to_dense(), self._roots(weights), self.shape[1]
        gram, sums = np.zeros((width, width), roots.dtype), np.zeros(width, roots.dtype)
        # Scaled rows should still be in cache when they are multiplied.
        height = max(_CACHED_BYTES // (roots.itemsize * width + 1), 8 * width)
        for span in spans(len(roots), height):
            scaled = _scaled(values[span], roots[span])
            gram += _product(scaled.T, scaled)
            sums += roots[span].dot(scaled)
        return gram, sums

    def _roots(self, weights: Floats) -> Floats:
        roots: Floats = np.sqrt(weights, dtype=np.float32 if weights.itemsize == 4 else self.dtype)
        return roots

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


def _scaled(values: Floats, factors: Floats) -> Floats:
    """Each row times its factor, in the factors' precision."""
    if values.dtype != factors.dtype:
        scaled = values.astype(factors.dtype)
        scaled *= factors[:, None]
    elif values.flags.c_contiguous:
        # On short rows, `einsum` scales faster than broadcasting does.
        scaled = np.einsum("ij,i->ij", values, factors)
    else:
        scaled = values * factors[:, None]
    return scaled


def _slab_height(values: Floats, n_vectors: int) -> int:
    """How many rows to multiply by a few vectors at a time, or 0 for all at once.

    OpenBLAS copies the operands of a large product, which costs as much as the sums when one of
    them is thin. It leaves those of a small product in place.
    """
    if not 1 < n_vectors <= 24 or values.size < 1 << 15 or values.strides[1] != values.itemsize:
        return 0
    height = min(1200, 1_000_000 // values.shape[1]) // n_vectors // 8 * 8
    return height if 3 * n_vectors <= height < len(values) else 0


def _slabs(rows: Floats, height: int) -> tuple[Floats, Floats]:
    """Views of the rows as a stack of slabs, and of those left over."""
    count = len(rows) // height
    return rows[: count * height].reshape(count, height, rows.shape[1]), rows[count * height :]
