"""Rows held in compressed sparse form."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from oddsmith.arrays import Array, Floats, Integers
from oddsmith.matrices.block import Block
from oddsmith.threads import thread_map

_COMPILED_FROM = 100_000


class Sparse(Block):
    """A SciPy CSR array of floats, whose entries may be unsorted or repeated.

    Products need no order, and sorting would cost as much as a fit. SciPy sorts in place on
    many occasions, so anything but a product goes through `to_sparse`.
    """

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix
        self.shape = matrix.shape

    @property
    def entries(self) -> int:
        return int(self.matrix.nnz)

    def matmul(self, coefficients: Floats) -> Floats:
        columns = coefficients.T.astype(self.matrix.dtype, order="C", copy=False)
        return np.ascontiguousarray((self.matrix @ columns).T)

    def rmatmul(self, values: Floats) -> Floats:
        columns = values.T.astype(self.matrix.dtype, order="C", copy=False)
        return np.ascontiguousarray((self._transposed @ columns).T)

    def gram_diagonal(self, weights: Floats) -> Floats:
        return Sparse(self.to_sparse())._squared().rmatmul(weights)

    def moments(self, weights: Floats) -> tuple[Floats, Floats]:
        if weights.ndim > 1 or self.entries < _COMPILED_FROM:
            return self.rmatmul(weights), self._squared().rmatmul(weights)
        from oddsmith.matrices.kernels import moments

        both = np.zeros((self.shape[1], 2))
        moments(*self.unsigned, weights, both)
        return both[:, 0], both[:, 1]

    def sandwich(self, weights: Floats, vector: Floats, constant: float) -> tuple[Floats, float]:
        if self.entries < _COMPILED_FROM:
            return super().sandwich(weights, vector, constant)
        from oddsmith.matrices.kernels import sandwich

        vector = np.ascontiguousarray(vector, self.matrix.dtype)
        product = np.zeros_like(vector)
        return product, sandwich(*self.unsigned, weights, vector, constant, product)

    def rows(self, index: Integers | slice) -> "Sparse":
        if not isinstance(index, slice) or index.step is not None:
            return Sparse(self.matrix[index])
        first, last, _ = index.indices(self.shape[0])
        starts = self.matrix.indptr[first : last + 1]
        entries = slice(starts[0], starts[-1])
        arrays = self.matrix.data[entries], self.matrix.indices[entries], starts - starts[0]
        return Sparse(_view("csr", (last - first, self.shape[1]), *arrays))

    def columns(self, index: Integers) -> "Sparse":
        return self if len(index) == self.shape[1] else Sparse(self.matrix[:, index])

    def to_dense(self) -> Floats:
        values: Floats = self.matrix.toarray()
        return values

    def to_sparse(self) -> Any:
        if self.matrix.has_canonical_format:
            return self.matrix
        matrix = self.matrix.copy()
        matrix.sum_duplicates()
        return matrix

    def to_columns(self) -> Any:
        is_large = 10 * _COMPILED_FROM <= self.entries < 1 << 31
        columns = self._columns_on_threads() if is_large else self.matrix.tocsc()
        columns.sum_duplicates()
        return columns

    def _columns_on_threads(self) -> Any:
        from oddsmith.matrices.kernels import count_columns, transpose

        starts, indices, values = self.unsigned
        edges = [0, self.shape[0] // 2, self.shape[0]]
        halves = [starts[first : last + 1] for first, last in pairwise(edges)]
        counts = np.zeros((2, self.shape[1]), np.uint64)
        thread_map(
            lambda i: count_columns(indices[halves[i][0] : halves[i][-1]], counts[i]), [0, 1]
        )
        ends = counts.sum(axis=0).cumsum()
        places = ends - counts[1] - counts[0], ends - counts[1]
        rows, data = np.empty(self.entries, np.int32), np.empty(self.entries, values.dtype)
        thread_map(
            lambda i: transpose(halves[i], indices, values, edges[i], places[i], rows, data), [0, 1]
        )
        return _view("csc", self.shape, data, rows, np.insert(ends, 0, 0).astype(np.int32))

    @classmethod
    def stack(cls, blocks: Sequence[Self]) -> "Sparse":
        from scipy import sparse

        return Sparse(sparse.vstack([block.matrix for block in blocks], format="csr"))

    def rounded(self, keep: bool = False) -> "Sparse":
        return self._single if keep else self

    @cached_property
    def _single(self) -> "Sparse":
        return self._with(self.matrix.data.astype(np.float32))

    def _squared(self) -> "Sparse":
        return self._with(np.square(self.matrix.data))

    def _with(self, data: Floats) -> "Sparse":
        return Sparse(_view("csr", self.shape, data, self.matrix.indices, self.matrix.indptr))

    @cached_property
    def _transposed(self) -> Any:
        matrix = self.matrix
        return _view("csc", self.shape[::-1], matrix.data, matrix.indices, matrix.indptr)

    @cached_property
    def unsigned(self) -> tuple[Integers, Integers, Floats]:
        """The three arrays in the one form that the kernels are compiled for."""
        indices = np.ascontiguousarray(self.matrix.indices, np.int32).view(np.uint32)
        data = np.ascontiguousarray(self.matrix.data).view()
        indices.flags.writeable = data.flags.writeable = False
        return self.matrix.indptr.astype(np.uint64), indices, data


def _view(layout: str, shape: tuple[int, ...], data: Array, indices: Array, starts: Array) -> Any:
    """A compressed array on these very arrays. SciPy's constructors would copy slices."""
    from scipy import sparse

    view = getattr(sparse, f"{layout}_array")(shape, dtype=data.dtype)
    view.data, view.indices, view.indptr = data, indices, starts
    return view
